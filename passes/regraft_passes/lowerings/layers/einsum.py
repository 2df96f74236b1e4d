"""Einsum as Transposes, Reshapes, sums and matrix products."""

from __future__ import annotations

import collections
from collections.abc import Collection, Sequence
from typing import NamedTuple

from regraft import Decline, DType, Node, Replacement, Value, Var, rule, shapes
from regraft.dialects.onnx import op
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.onnxruntime import GEMM_TYPES
from regraft_passes.prelude.reshaping import built, fixed_size, reshaped, sliced, transposed

_ATTENTION = """
g (float[n, 2, 3, 4] q, float[n, 2, 5, 4] k) => (float[n, 2, 3, 5] y) {
    y = Einsum<equation = "...id,...jd->...ij">(q, k)
}"""


class _Term(NamedTuple):
    """A tensor with a label for each axis: a letter, or for the axes of an ellipsis their number from its end."""

    value: Value
    labels: list[str]

    def sizes(self, labels: Sequence[str]) -> list[shapes.Dim]:
        return [shape_of(self.value)[self.labels.index(label)] for label in labels]


@rule(
    op.Einsum(Var("x", dtype=(*GEMM_TYPES, DType.I32, DType.I64)), ...).named("node"),
    numerics="rounding",
    lowers=True,
    examples=[_ATTENTION],
)
def einsum_as_matmuls(node: Node) -> Replacement:
    """An Einsum joins its operands two at a time: by a MatMul where it sums over a shared axis, or else by a Mul."""
    terms, wanted = _parsed(node)
    terms = [_without_repeats(term, node) for term in terms]
    result, *rest = (_without_stretched(term, terms, node) for term in terms)
    while rest:
        # An operand that shares no axis would make an outer product, which is large.
        other = rest.pop(max(range(len(rest)), key=lambda index: len({*rest[index].labels} & {*result.labels})))
        needed = [*wanted, *(label for term in rest for label in term.labels if label not in wanted)]
        left, right = _summed(result, [*needed, *other.labels], node), _summed(other, [*needed, *result.labels], node)
        result = _product(left, right, list(dict.fromkeys(needed)), node)
    return _ordered(_summed(result, wanted, node), wanted, node)


def _parsed(node: Node) -> tuple[list[_Term], list[str]]:
    """The operands, and the labels of the result."""
    given, arrow, result = node.attribute("equation").replace(" ", "").partition("->")
    if given.count(",") + 1 != len(node.inputs):
        raise Decline("its equation is for another number of operands")
    terms = [
        _Term(value, _labels(text, len(shape_of(value))))
        for text, value in zip(given.split(","), node.dependencies(), strict=True)
    ]
    counts = collections.Counter(label for term in terms for label in term.labels)
    if not arrow:
        result = "..." + "".join(sorted(label for label, count in counts.items() if count == 1 and label.isalpha()))
        if result not in (result.lower(), result.upper()):
            raise Decline("runtimes differ in how they order the upper-case and lower-case axes of its result")
    rank = sum(map(str.isalpha, result)) + (sum(map(str.isdigit, counts)) if "..." in result else 0)
    wanted = _labels(result, rank)
    if len(set(wanted)) < len(wanted) or not counts.keys() >= set(wanted):
        raise Decline("its equation gives the result an axis twice, or one that no operand has")
    return terms, wanted


def _labels(text: str, rank: int) -> list[str]:
    before, ellipsis, after = text.partition("...")
    hidden = rank - len(before + after)
    if hidden < 0 or (hidden and not ellipsis) or not all(map(str.isalpha, before + after)):
        raise Decline(f"'{text}' in its equation does not fit {rank} axes")
    return [*before, *map(str, reversed(range(hidden))), *after]


def _without_repeats(term: _Term, node: Node) -> _Term:
    """A label that occurs twice takes a diagonal: every (n + 1)th element of the flattened square."""
    label = next((label for label in term.labels if term.labels.count(label) > 1), None)
    if label is None:
        return term
    pair = [axis for axis, other in enumerate(term.labels) if other == label][:2]
    others = [axis for axis in range(len(term.labels)) if axis not in pair]
    size = fixed_size(term.value, pair[0])
    if size != fixed_size(term.value, pair[1]):
        raise Decline(f"the axes '{label}' of {term.value} differ in size")
    square = built(transposed(term.value, others + pair), node)
    flat = reshaped(square, [*shape_of(square)[:-2], size * size], node)
    diagonal = built(sliced(flat, len(others), 0, size * size, size + 1), node)
    return _without_repeats(_Term(diagonal, [*(term.labels[axis] for axis in others), label]), node)


def _without_stretched(term: _Term, terms: Sequence[_Term], node: Node) -> _Term:
    """Drop the axes of size 1 that are broadcast against a longer one."""
    long = {label for other in terms for label in other.labels if other.sizes([label]) != [1]}
    kept = [label for label in term.labels if label not in long or term.sizes([label]) != [1]]
    return _Term(reshaped(term.value, term.sizes(kept), node), kept)


def _summed(term: _Term, needed: Collection[str], node: Node) -> _Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in needed]
    if not axes:
        return term
    total = built(op.ReduceSum(term.value, axes=axes, keepdims=0), node)
    return _Term(total, [label for label in term.labels if label in needed])


def _ordered(term: _Term, labels: Sequence[str], node: Node) -> Value:
    return built(transposed(term.value, [term.labels.index(label) for label in labels]), node)


def _grouped(term: _Term, groups: Sequence[Sequence[str]], node: Node) -> Value:
    """The tensor with one axis for each group of labels. An empty group is an axis of size 1."""
    ordered = _ordered(term, [label for group in groups for label in group], node)
    return reshaped(ordered, [shapes.product(term.sizes(group)) for group in groups], node)


def _product(left: _Term, right: _Term, needed: Sequence[str], node: Node) -> _Term:
    """`needed` has the labels that are not summed over, in the order that is best for what follows."""
    labels = [label for label in needed if label in left.labels or label in right.labels]
    inner = [label for label in left.labels if label not in needed]
    if not inner:
        factors = (_grouped(t, [[label] if label in t.labels else [] for label in labels], node) for t in (left, right))
        return _Term(built(op.Mul(*factors), node), labels)
    if left.sizes(inner) != right.sizes(inner):
        raise Decline(f"the axes that it sums over are not provably of one size in {left.value} and {right.value}")
    batch = [label for label in labels if label in left.labels and label in right.labels]
    free = [label for label in labels if label not in batch]
    if free and free[0] in right.labels:
        left, right = right, left
    rows, columns = ([label for label in free if label in term.labels] for term in (left, right))
    stacked = [[label] for label in batch]
    # Against a plain matrix, the axes of the rows can stay apart.
    row_groups = [rows] if batch or not rows else [[label] for label in rows]
    matrices = _grouped(left, [*stacked, *row_groups, inner], node), _grouped(right, [*stacked, inner, columns], node)
    product = built(op.MatMul(*matrices), node)
    shape = [*shape_of(product)[: len(batch)], *left.sizes(rows), *right.sizes(columns)]
    return _Term(reshaped(product, shape, node, [left.value, right.value]), batch + rows + columns)


RULES = [einsum_as_matmuls]
