"""Operands that hold one number however large they are, as the mask of a batch without padding does."""

from __future__ import annotations

from regraft import Array, Decline, DType, Node, Replacement, Value, Var, rule
from regraft.dialects.onnx import op
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.constants import rounds
from regraft_passes.prelude.producers import fill_number, operand

_MOST_NODES = 16  # that the search for the number looks at
_LARGEST_CONSTANT = 2**22  # in elements
_BINARY = op.Add | op.Sub | op.Mul | op.Div | op.And | op.Or

_MASKED = """g (float[n, 2, m] x) => (float[n, 2, m] y, float[n, 2, m] z)
    <int64[1] one = {1}, float zero = {0}, float low = {-1000}> {
    n = Shape<end = 1>(x)  m = Shape<start = 2>(x)  s = Concat<axis = 0>(n, m)
    ones = ConstantOfShape<value = int64[1] {1}>(s)  wide = Unsqueeze(ones, one)  flags = Cast<to = 9>(wide)
    bias = Where(flags, zero, low)  y = Sub(x, bias)  z = Where(flags, x, low) }"""


def _may_be_uniform(value: Value) -> bool:
    """A quick look along first operands, which spares nearly every node the search for a proof."""
    for _ in range(_MOST_NODES):
        node = value.producer
        if node is None or node.op == "ConstantOfShape":
            return node is not None or value.const is not None
        if not (node.facts.elementwise or node.facts.moves) or not node.inputs:
            break
        computed = [source for source in node.inputs if source and source.const is None]
        value = computed[0] if computed and node.facts.elementwise else operand(node)
    return False


_uniform = Var("uniform", where=lambda value: value.const is None and _may_be_uniform(value))


@rule(
    _BINARY(_uniform, Var("other")).named("node") | (op.Sub | op.Div)(Var("other"), _uniform).named("node"),
    numerics="exact",
    examples=[_MASKED],
)
def uniform_operand(uniform: Value, other: Value, node: Node) -> Replacement:
    """A computed operand that holds one number is that number, if the other operand has the result's shape."""
    if other.shape is None or other.shape != node.output.shape:
        raise Decline(f"the shape of the result may depend on {uniform}")
    if (number := _number_in(uniform, [])) is None:
        raise Decline(f"{uniform} does not provably hold one number")
    return node.with_inputs(*((number, other) if node.inputs[0] is uniform else (other, number)))


@rule(op.Where(...).named("node"), numerics="exact", examples=[_MASKED])
def uniform_condition(node: Node) -> Replacement:
    """A Where whose condition is the same everywhere is the operand that it chooses, if that has the result's shape."""
    flag = _number_in(operand(node), [])
    if flag is None:
        raise Decline("the condition is not provably the same everywhere")
    chosen = operand(node, 1 if flag else 2)
    if chosen.shape is None or chosen.shape != node.output.shape:
        raise Decline("the shape of the result depends on the other operands")
    return chosen


_ATTENDED = """<ir_version: 11, opset_import: ["": 23]>
    g (float[1, 2, n, 2] x) => (float[1, 2, n, 2] y) { n = Shape<start = 2, end = 3>(x)  s = Concat<axis = 0>(n, n)
    all = ConstantOfShape<value = bool[1] {1}>(s)  y = Attention(x, x, x, all) }"""


@rule(
    op.Attention(Var("q"), Var("k"), Var("v"), Var("mask"), ...).named("node"),
    numerics="rounding",
    examples=[_ATTENDED],
)
def idle_mask(q: Value, k: Value, mask: Value, node: Node) -> Replacement:
    """An Attention needs no mask that is all true, or all zeros, if that covers every key."""
    number = _number_in(mask, [])
    if number is None or bool(number) != (mask.dtype is DType.BOOL):
        raise Decline("the mask may hide a key")
    past = (*node.inputs, None)[4]
    if shape_of(mask)[-1:] != (shape_of(k)[-2] + (0 if past is None else shape_of(past)[-2]),):
        raise Decline("the mask may be shorter than the keys, and then hides the rest")
    heads = shape_of(q)[1] if q.rank == 4 else node.attribute("q_num_heads")
    rows = (shape_of(q)[0], heads, shape_of(q)[-2])
    if any(size not in (1, own) for size, own in zip(shape_of(mask)[-2::-1], rows[::-1], strict=False)):
        raise Decline("the mask could make the result larger")
    return node.with_inputs(*node.inputs[:3], None, *node.inputs[4:])


def _number_in(value: Value, seen: list[Node]) -> Array | None:
    """The number that every element of the value is, if there is a proof of that."""
    if value.const is not None:
        return _only_number(value.const.array) if 0 < value.const.size <= _LARGEST_CONSTANT else None
    node = value.producer
    if node is None or node.domain or node.fault or not node.facts.matchable or len(seen) >= _MOST_NODES:
        return None
    seen.append(node)
    if node.op == "ConstantOfShape":
        return fill_number(node)
    if node.facts.only_moves:
        return _number_in(operand(node), seen) if node.inputs else None
    if node.op != "Concat" and (not node.facts.elementwise or rounds(node)):
        return None
    numbers: list[Array] = []
    for source in node.operands:
        if source is None or (number := _number_in(source, seen)) is None:
            return None
        numbers.append(number)
    if node.op == "Concat":
        return numbers[0] if len({number.tobytes() for number in numbers}) == 1 else None
    results = node.graph.model.dialect.evaluate(node, numbers)
    if results is None:
        return None
    # Runtimes keep float32 between float16 ops. That changes nothing in the arithmetic of a mask.
    is_mask = results[0] in (0, 1) and any(number in (0, 1) for number in numbers)
    return results[0] if node.output.dtype is not DType.F16 or node.facts.rounds == "never" or is_mask else None


def _only_number(array: Array) -> Array | None:
    """Bits are compared, since 0.0 and -0.0 are two numbers."""
    flat = array.reshape(-1)
    if array.dtype.kind not in "fiub" or flat[:1].tobytes() != flat[-1:].tobytes():
        return None
    bits = flat.view(f"u{array.itemsize}")
    return flat[0].reshape(()) if (bits == bits[0]).all() else None
