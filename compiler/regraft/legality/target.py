"""What a target is."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, TypeAlias

import attrs

from regraft.errors import RegraftError, UsageError, describe_error, suggestion
from regraft.ir.model import Model
from regraft.ir.nodes import Node
from regraft.ir.types import DType
from regraft.match.machine import Program
from regraft.match.search import compile_pattern

CPU = "cpu"  # the target of what stays behind
OTHER_OPS = "*"

# True takes the node. False refuses it, and so does raising Decline, which also says why.
Check: TypeAlias = Callable[[Node], object]
Run: TypeAlias = Callable[[Mapping[str, Any]], Mapping[str, Any]]


def _checks(ops: Iterable[str] | Mapping[str, Check | None]) -> Mapping[str, Check | None]:
    if isinstance(ops, str):
        raise UsageError(f"ops is a list of names or a mapping to checks, not the text {ops!r}")
    checks = dict(ops) if isinstance(ops, Mapping) else dict.fromkeys(ops)
    for name, check in checks.items():
        if not isinstance(name, str):
            raise UsageError(f"ops are given by name, such as 'Conv' or 'com.example::Fused', not as {name!r}")
        if check is not None and not callable(check):
            raise UsageError(f"the check for {name} is a function of a node, or None; not {check!r}")
    return MappingProxyType(checks)


def _listed(items: Any) -> tuple[Any, ...]:
    return tuple(items) if isinstance(items, list | tuple) else (items,)


def _names(names: Any) -> tuple[str, ...]:
    """A text may list several, with commas."""
    items = names.split(",") if isinstance(names, str) else list(names)
    if not all(isinstance(item, str) for item in items):
        raise UsageError(f"ops are given by name, such as 'Conv' or 'com.example::Fused', not as {names!r}")
    return tuple(item.strip() for item in items if item.strip())


def _dtypes(names: Iterable[Any] | None) -> frozenset[DType] | None:
    if names is None:
        return None
    known = {dtype.value: dtype for dtype in DType} | {"string": DType.STRING}
    items = [names] if isinstance(names, str) else list(names)
    for name in items:
        if isinstance(name, str) and name not in known:
            raise UsageError(f"there is no type '{name}'.{suggestion(name, known)}")
    return frozenset(known[item] if isinstance(item, str) else DType.of(item) for item in items)


def _allowed_values(table: Mapping[str, Mapping[str, Any]]) -> Mapping[str, Mapping[str, tuple[Any, ...]]]:
    if not all(isinstance(item, Mapping) for item in table.values()):
        raise UsageError("attributes has a table for each op, such as {'Conv': {'group': [1]}}")
    return MappingProxyType({op: {name: _listed(values) for name, values in own.items()} for op, own in table.items()})


def _is_count(_: object, field: attrs.Attribute[Any], number: object) -> None:
    if number is not None and (type(number) is not int or number < 1):
        raise UsageError(f"{field.name} is a whole number from 1, not {number!r}")


@attrs.frozen(eq=False, repr=False)
class Target:
    """Something that can run a model, or parts of one.

    `ops` names the ops that it takes, or maps each to a check (None: always); "*" stands for all other ops.
    `annotator(model)` returns the check for the ops that `ops` does not name, for a target that looks at a model whole.
    A match of one of the `patterns` is taken whole or not at all.
    It takes no node that is `without`, or breaks `attributes`, `dtypes`, `max_rank`, `static_shapes` or `opset`.
    Its `lowerings` are tried on such nodes before any others.
    `passes` run on each piece, then `build(piece, **options)`; `runner(built)` gives a function of the feeds.
    """

    name: str = attrs.field()
    ops: Mapping[str, Check | None] = attrs.field(default=(), converter=_checks)
    patterns: tuple[Any, ...] = attrs.field(default=(), converter=_listed, kw_only=True)
    annotator: Callable[[Model], Check] | None = attrs.field(default=None, kw_only=True)
    passes: tuple[Any, ...] = attrs.field(default=(), converter=_listed, kw_only=True)
    build: Callable[..., Any] | None = attrs.field(default=None, kw_only=True)
    runner: Callable[[Any], Run] | None = attrs.field(default=None, kw_only=True)
    formats: tuple[str, ...] | None = attrs.field(
        default=None, converter=attrs.converters.optional(_listed), kw_only=True
    )
    without: tuple[str, ...] = attrs.field(default=(), converter=_names, kw_only=True)
    attributes: Mapping[str, Mapping[str, tuple[Any, ...]]] = attrs.field(
        factory=dict, converter=_allowed_values, kw_only=True
    )
    dtypes: frozenset[DType] | None = attrs.field(default=None, converter=_dtypes, kw_only=True)
    max_rank: int | None = attrs.field(default=None, validator=_is_count, kw_only=True)
    static_shapes: bool = attrs.field(default=False, kw_only=True)
    opset: int | None = attrs.field(default=None, validator=_is_count, kw_only=True)
    lowerings: tuple[Any, ...] = attrs.field(default=(), converter=_listed, kw_only=True)
    _programs: tuple[Program, ...] = attrs.field(init=False)

    @name.validator
    def _fits_a_file_name(self, _: object, name: object) -> None:
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
            raise UsageError(f"a target's name is up to 64 letters, digits and `_.-`, not {name!r}")
        if name.lower() == CPU:
            raise UsageError(f"no target can be named '{name}': that is the name of what stays behind")

    @_programs.default
    def _compile(self) -> tuple[Program, ...]:
        return tuple(map(compile_pattern, self.patterns))

    def __attrs_post_init__(self) -> None:
        if self.annotator is not None and OTHER_OPS in self.ops:
            raise UsageError(f"the target '{self.name}' has both an annotator and a check for '*'; keep one")

    def __repr__(self) -> str:
        return f"Target('{self.name}')"


def failure(target: Target, doing: str, error: Exception) -> RegraftError:
    """An error in a target's own code, saying whose it is."""
    kind = UsageError if isinstance(error, UsageError) else RegraftError
    return kind(f"the target '{target.name}' failed {doing}: {describe_error(error)}")


@contextlib.contextmanager
def blaming(target: Target, doing: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise failure(target, doing, error) from error
