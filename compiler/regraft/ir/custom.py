"""Ops that a plugin defines."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from regraft.errors import PatternError
from regraft.ir.dialect import OpFacts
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
