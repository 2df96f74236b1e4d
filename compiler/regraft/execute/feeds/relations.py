"""What a model's graph and names say about sizes that its inputs leave open."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from regraft.execute.feeds.footprint import size_of
from regraft.ir.model import Model
from regraft.ir.nodes import Node
from regraft.ir.operands import shape_or_empty
from regraft.ir.shapes import element_count
from regraft.ir.sizes import Atom, Dim, Size, symbols

_LARGEST_DICTATED = 1 << 20
_LONGEST_FORMULA = 200
_OPERATORS: Mapping[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}


def dictated_sizes(model: Model, open_sizes: Collection[Atom], fixed: Mapping[Atom, int]) -> dict[Atom, int]:
    """The sizes that must fit a weight. Several in one such size, as a height and a width are, are taken for equal."""
    known = dict(fixed)
    for node in model.graph.nodes if open_sizes else ():
        for pair in _pairs_that_must_fit(node):
            for dim, wanted in (pair, pair[::-1]):
                if isinstance(dim, Size) and isinstance(wanted, int):
                    unknown = [atom for atom in symbols(dim) if atom not in known]
                    if unknown and all(atom in open_sizes for atom in unknown):
                        known |= _solution(dim, wanted, unknown, known)
    return {atom: size for atom, size in known.items() if atom not in fixed}


def _pairs_that_must_fit(node: Node) -> Iterator[tuple[Dim, Dim]]:
    yield from node.graph.model.dialect.equal_sizes(node)
    if node.facts.elementwise and len(node.inputs) > 1:
        for shape in map(shape_or_empty, node.inputs):
            pairs = zip(shape[::-1], shape_or_empty(node.output)[::-1], strict=False)
            yield from (pair for pair in pairs if 1 not in pair)
    elif node.facts.role == "Reshape" and node.inputs[0] is not None:
        counts = element_count(node.inputs[0].shape), element_count(node.output.shape)
        if counts[0] is not None and counts[1] is not None and len(set(symbols(counts[0]))) == 1:
            yield counts[0], counts[1]


def _solution(dim: Size, wanted: int, unknown: Collection[Atom], known: Mapping[Atom, int]) -> dict[Atom, int]:
    """The smallest size that does it, by bisection: the sizes inside a model grow with those of its inputs."""

    def result(size: int) -> int:
        return size_of(dim, {**known, **dict.fromkeys(unknown, size)}) or 0

    low, high = 1, _LARGEST_DICTATED
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if result(middle) >= wanted else (middle + 1, high)
    return dict.fromkeys(unknown, low) if result(low) == wanted else {}


def size_by_name(atom: Atom, named: Mapping[str, int]) -> int | None:
    """What a name such as `past + sequence` comes to, given the other sizes. A term that no input has counts as 0."""
    if atom.name is None or atom.name.isidentifier() or len(atom.name) > _LONGEST_FORMULA:
        return None
    try:
        formula = ast.parse(atom.name.strip(), mode="eval").body
        if not any(isinstance(part, ast.Name) and part.id in named for part in ast.walk(formula)):
            return None
        size = _computed(formula, named)
    except (SyntaxError, ValueError, ZeroDivisionError):
        return None
    return size if size >= 0 else None


def _computed(formula: ast.expr, named: Mapping[str, int]) -> int:
    match formula:
        case ast.Name(name):
            return named.get(name, 0)
        case ast.Constant(int(number)):
            return number
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return int(_OPERATORS[type(sign)](_computed(left, named), _computed(right, named)))
    raise ValueError("it is no formula")
