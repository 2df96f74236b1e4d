"""What is known about an op, and the ops that plugins define."""

from __future__ import annotations

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs
import numpy as np

from regraft.errors import PatternError
from regraft.ir.expr import Op
from regraft.ir.traits import Traits
from regraft.ir.types import Array, Type

if TYPE_CHECKING:
    from regraft.ir.nodes import Node


@attrs.frozen(eq=False)
class OpDefinition:
    """The meaning of a plugin's op."""

    type_rule: Callable[..., Type | Sequence[Type]]
    kernel: Callable[..., Any] | None
    outputs: int

    def infer(self, node: Node) -> Sequence[Type]:
        types = self.type_rule(*(value and value.type for value in node.inputs), **node.attributes)
        return types if isinstance(types, Sequence) else [types]

    def run(self, inputs: Sequence[Array | None], attributes: Mapping[str, Any]) -> list[Array]:
        assert self.kernel is not None
        with np.errstate(all="ignore"):
            results = self.kernel(*inputs, **attributes)
        return [np.asarray(result) for result in (results if isinstance(results, list | tuple) else [results])]


@attrs.frozen(eq=False)
class OpFacts(Traits):
    """What is known about an op. A dialect hands out one shared object for each kind of node."""

    name: str
    domain: str = ""
    version: int = 0
    role: str | None = None  # the generic op that it is, from expr.ROLES
    known: bool = True  # False: nothing here says what it computes
    effects: bool = False  # it must run even if nothing reads it; true of every unknown op
    typed_by_file: bool = False  # it is opaque, and the shapes that the file declares for its outputs are believed
    matchable: bool = True  # False: its attributes are not all known, as in a function's body
    implied_operands: tuple[str, ...] = ()  # its attributes that newer versions take as further inputs
    defaults: Mapping[str, Any] = attrs.field(factory=dict)
    definition: OpDefinition | None = None
    keys: frozenset[str] = attrs.field(init=False)

    @keys.default
    def _keys(self) -> frozenset[str]:
        own = f"{self.domain}::{self.name}" if self.domain else self.name
        return frozenset({own, f"*{self.role}"} if self.role else {own})

    @property
    def is_opaque(self) -> bool:
        """Whether not even its traits can be relied on. A runtime's own op may have those without being `known`."""
        return self.effects and not self.known


def facts_with(traits: Traits | None, name: str, domain: str, version: int, **others: Any) -> OpFacts:
    """The facts of an op with these traits, or with the default ones."""
    return OpFacts(name, domain, version, **attrs.asdict(traits or Traits(), recurse=False), **others)


@functools.cache
def call_facts(name: str, domain: str, effects: bool, random: bool) -> OpFacts:
    """The facts of a call of a local function."""
    return OpFacts(name, domain, known=False, effects=effects, random=random)


def facts_of_call(name: str, domain: str, inside: Iterable[Node]) -> OpFacts:
    """The facts of a call of the function that holds these nodes."""
    kinds = {node.facts for node in inside}
    return call_facts(name, domain, any(kind.effects for kind in kinds), any(kind.random for kind in kinds))


OpKey: TypeAlias = tuple[str, str, str]  # dialect, domain and name
_defined: dict[OpKey, OpFacts] = {}
_collectors: contextvars.ContextVar[tuple[dict[OpKey, OpFacts], ...]] = contextvars.ContextVar("ops", default=())


def define_op(
    name: str,
    *,
    domain: str,
    type_rule: Callable[..., Type | Sequence[Type]],
    kernel: Callable[..., Any] | None = None,
    outputs: int = 1,
    version: int = 1,
    dialect: str = "onnx",
) -> Op:
    """Define a pure op, for patterns and replacements, and for the models that hold it.

    `type_rule` gets the inputs' types and `kernel` their arrays, and both get the attributes as keywords.
    The kernel stands in where the format's runtime lacks the op.
    """
    if not domain:
        raise PatternError(f"the op '{name}' needs a domain of its own, such as 'com.example'")
    definition = OpDefinition(type_rule, kernel, outputs)
    put_in_force({(dialect, domain, name): OpFacts(name, domain, version, definition=definition)})
    return Op(name, domain, dialect)


def defined_op(dialect: str, domain: str, name: str) -> OpFacts | None:
    return _defined.get((dialect, domain, name))


def defined_ops() -> dict[OpKey, OpFacts]:
    """The definitions that are in force."""
    return dict(_defined)


def put_in_force(definitions: Mapping[OpKey, OpFacts]) -> None:
    for table in (_defined, *_collectors.get()):
        table.update(definitions)


@contextlib.contextmanager
def collecting_definitions() -> Iterator[dict[OpKey, OpFacts]]:
    """Fills a dict with the definitions that the block puts in force."""
    collected: dict[OpKey, OpFacts] = {}
    token = _collectors.set((*_collectors.get(), collected))
    try:
        yield collected
    finally:
        _collectors.reset(token)
