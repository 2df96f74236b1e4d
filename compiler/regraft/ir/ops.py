"""What is known about an op, and the ops that plugins define."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from regraft.errors import PatternError
from regraft.ir.expr import Op
from regraft.ir.types import Array, Type

if TYPE_CHECKING:
    from regraft.ir.nodes import Node


@attrs.frozen(eq=False)
class OpDefinition:
    """The meaning of a plugin's op."""

    type_rule: Callable[..., Type | Sequence[Type]]
    kernel: Callable[..., Any]
    outputs: int

    def infer(self, node: Node) -> Sequence[Type]:
        types = self.type_rule(*(value and value.type for value in node.inputs), **node.attributes)
        return types if isinstance(types, Sequence) else [types]

    def run(self, inputs: Sequence[Array | None], attributes: Mapping[str, Any]) -> list[Array]:
        with np.errstate(all="ignore"):
            results = self.kernel(*inputs, **attributes)
        return [np.asarray(result) for result in (results if isinstance(results, list | tuple) else [results])]


_defined: dict[tuple[str, str, str], OpFacts] = {}


def define_op(
    name: str,
    *,
    domain: str,
    type_rule: Callable[..., Type | Sequence[Type]],
    kernel: Callable[..., Any],
    outputs: int = 1,
    version: int = 1,
    dialect: str = "onnx",
) -> Op:
    """Define a pure op, for patterns and replacements, and for models that are loaded from now on.

    `type_rule` gets the inputs' types and `kernel` their arrays, and both get the attributes as keywords.
    """
    if not domain:
        raise PatternError(f"the op '{name}' needs a domain of its own, such as 'com.example'")
    definition = OpDefinition(type_rule, kernel, outputs)
    _defined[dialect, domain, name] = OpFacts(name, domain, version, definition=definition)
    return Op(name, domain, dialect)


def defined_op(dialect: str, domain: str, name: str) -> OpFacts | None:
    return _defined.get((dialect, domain, name))


@attrs.frozen(eq=False)
class OpFacts:
    """What is known about an op. A dialect hands out one shared object for each kind of node."""

    name: str
    domain: str = ""
    version: int = 0
    role: str | None = None  # the generic op that it is, from expr.ROLES
    known: bool = True  # False: nothing here says what it computes, so it is opaque
    effects: bool = False  # it must run even if nothing reads it; true of every unknown op
    random: bool = False  # two runs may differ; it may still be dropped when unused
    matchable: bool = True  # False: its attributes are not all known, as in a function's body
    commutative: bool = False
    elementwise: bool = False  # each output element depends only on the broadcast inputs' elements at its place
    cheap: bool = False  # running it twice repeats no real work
    reads_only_shape: bool = False
    quantizes: bool = False  # it rounds its first input to a grid
    dequantizes: bool = False  # it expands a compact weight, so folding it would undo that
    implied_operands: tuple[str, ...] = ()  # its attributes that newer versions take as further inputs
    defaults: Mapping[str, Any] = attrs.field(factory=dict)
    definition: OpDefinition | None = None
    keys: frozenset[str] = attrs.field(init=False)

    @keys.default
    def _keys(self) -> frozenset[str]:
        own = f"{self.domain}::{self.name}" if self.domain else self.name
        return frozenset({own, f"*{self.role}"} if self.role else {own})
