"""What a rule's pattern and code mention. Its conditions are likely to turn on those numbers, lists and words."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from regraft.ir.expr import Call, Op
from regraft.match.patterns import Approx, Var, parts
from regraft.match.specs import Spec
from regraft.rewrite.rules import Rule

_DEEPEST_CALL = 3
_LONGEST_COLLECTION = 64


@attrs.frozen
class Mentions:
    numbers: tuple[float, ...] = ()
    lists: tuple[tuple[int, ...], ...] = ()  # such as a permutation, or the sizes of a kernel
    words: tuple[str, ...] = ()
    ops: tuple[Op, ...] = ()  # those of the pattern


@functools.lru_cache(maxsize=4)
def mentions_of(rule: Rule) -> Mentions:
    sources: list[Any] = [rule.function]
    ops: list[Op] = []
    roots = rule.pattern if isinstance(rule.pattern, tuple) else (rule.pattern,)
    for item in (item for root in roots for item in parts(root)):
        if isinstance(item, Spec):
            sources += item.nodes.values()
        elif isinstance(item, Call):
            sources.append(item.attributes)
            ops += item.ops
        elif isinstance(item, Var):
            sources += [item.where, item.shape, getattr(item, "value", None)]
        else:
            sources.append(item.number if isinstance(item, Approx) else item)
    found = {literal for source in sources for literal in _literals(source, 0)}
    return Mentions(
        tuple(sorted(float(item) for item in found if isinstance(item, int | float) and abs(item) < 1e6)),
        tuple(sorted(item for item in found if isinstance(item, tuple))),
        tuple(sorted(item for item in found if isinstance(item, str))),
        tuple(ops),
    )


def _literals(item: Any, depth: int) -> Iterator[float | str | tuple[int, ...]]:
    """Those in a constant, or in a function and in what it refers to."""
    if isinstance(item, np.ndarray | np.generic) and item.size <= _LONGEST_COLLECTION:
        item = item.tolist()
    if isinstance(item, int | float | str) and not isinstance(item, bool):
        yield item
    elif isinstance(item, types.CodeType):
        yield from (literal for inner in item.co_consts for literal in _literals(inner, depth))
    elif depth > _DEEPEST_CALL:
        return
    elif isinstance(item, tuple | list | set | frozenset | Mapping) and len(item) <= _LONGEST_COLLECTION:
        if isinstance(item, tuple | list) and item and all(type(inner) is int for inner in item):
            yield tuple(item)
        members = [*item, *item.values()] if isinstance(item, Mapping) else item
        yield from (literal for inner in members for literal in _literals(inner, depth + 1))
    elif isinstance(item, functools.partial):
        yield from (literal for inner in (item.func, item.args, item.keywords) for literal in _literals(inner, depth))
    elif isinstance(item, types.FunctionType) and not (depth and (item.__module__ or "").startswith("regraft.")):
        yield from _literals(item.__code__, depth)
        yield from (literal for inner in _referred_to(item) for literal in _literals(inner, depth + 1))


def _referred_to(function: types.FunctionType) -> list[Any]:
    """Its defaults, the variables that it reads, and the fields that it may read of those, as in `CHIP.tile`."""
    names = list(_names(function.__code__))
    found = [function.__globals__.get(name) for name in names]
    for cell in function.__closure__ or ():
        try:
            found.append(cell.cell_contents)
        except ValueError:  # the variable has no value yet
            continue
    holders = [item for item in found if item is not None and item is not np]
    fields = [_field(holder, name) for holder in holders for name in names]
    return [*found, *fields, *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]


def _field(holder: Any, name: str) -> Any:
    """A number that an object stores. No code of the object's runs for it."""
    field = inspect.getattr_static(holder, name, None)
    if isinstance(field, types.MemberDescriptorType) and not isinstance(holder, type):
        field = getattr(holder, name, None)
    return field if type(field) in (int, tuple) else None


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _names(inner)
