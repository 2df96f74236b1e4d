"""Choosing between MatMul and Gemm, so that the nodes around a product go into it."""

from __future__ import annotations

from regraft import Decline, Node, Permute, Replacement, Value, Var, rule, shapes
from regraft.dialects.onnx import op
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.layers import check_not_quantized
from regraft_passes.prelude.onnxruntime import GEMM_TYPES, check_not_scaled
from regraft_passes.prelude.regrouping import REGROUPS
from regraft_passes.prelude.speed import check_separate_bias

a, b = Var("a", dtype=GEMM_TYPES, rank=2), Var("b", rank=2)
c = Var("c", optional=True)


@rule((op.MatMul | op.Gemm)(a, b).named("product") + Var("c", rank={0, 1, 2}), numerics="rounding")
def product_plus_term(a: Value, b: Value, c: Value, product: Node) -> Replacement:
    """MatMul(a, b) + c is Gemm(a, b, c) for float matrices, if c does not make the result larger."""
    check_not_quantized(a, b)
    if shapes.broadcast_shapes([product.output.shape, c.shape]) != product.output.shape:
        raise Decline(f"{c} could make the result larger")
    return op.Gemm(a, b, c, **{**product.attributes, "beta": None})


@rule(
    (op.MatMul | op.Gemm)(op.Transpose(a).named("transpose"), b, ...).named("product")
    | (op.MatMul | op.Gemm)(a, op.Transpose(b).named("transpose"), ...).named("product"),
    numerics="rounding",
)
def transpose_into_gemm(a: Value, b: Value, transpose: Node, product: Node) -> Replacement:
    """A product of float matrices, one of which is transposed, is a Gemm with transA or transB."""
    check_not_quantized(a, b)
    if transpose.view != Permute((1, 0)):
        raise Decline("the Transpose moves nothing")
    check_not_scaled(product)
    flag = "transA" if product.inputs[0] is transpose.output and product.inputs[0] is not a else "transB"
    return op.Gemm(a, b, *product.inputs[2:], **{**product.attributes, flag: int(not product.attribute(flag))})


_rows = (op.Reshape | op.Flatten)(Var("x", dtype=GEMM_TYPES), ...).named("flatten")


@rule(
    op.Reshape(
        op.MatMul(_rows, b).named("product") | op.Gemm(_rows, b, c, alpha=1.0, transA=0, transB=0).named("product"), ...
    ).named("restore"),
    numerics="rounding",
    examples=[
        """<ir_version: 10, opset_import: ["": 18]>
        rows (float[2, 3, 2] x, float[2, 4] w, float[4] c) => (float[2, 3, 4] y)
        <int64[2] flat = {-1, 2}, int64[3] back = {2, 3, 4}> {
            rows = Reshape(x, flat)
            product = Gemm(rows, w, c)
            y = Reshape(product, back)
        }"""
    ],
)
def product_of_flattened(
    x: Value, b: Value, c: Value | None, flatten: Node, product: Node, restore: Node
) -> Replacement:
    """A Gemm between a Reshape of x to rows and a Reshape that restores its leading axes is MatMul(x, b) + c."""
    check_not_quantized(x, b)
    if not x.shape or not b.shape or flatten.output.rank != 2 or x.shape[-1] != b.shape[0]:
        raise Decline(f"the rows are not provably the last axis of {x}")
    if restore.output.shape != (*x.shape[:-1], b.shape[1]):
        raise Decline(f"{restore} does not provably restore the leading axes of {x}")
    if c is None:
        return op.MatMul(x, b)
    if product.attribute("beta") != 1 or c.shape is None or c.shape[:-1] not in ((), (1,)):
        raise Decline(f"{c} is scaled, or differs from row to row")
    check_separate_bias(restore.output)
    return op.MatMul(x, b) + c


_BATCHED = """g (float[2, 3, 2, n] p, float[2, 3, n, 1] q) => (float[2, 3, 2, 1] y)
    <int64[1] six = {6}, int64[4] back = {2, 3, 2, 1}> {
    u = Shape<start = 2>(p)  s = Concat<axis = 0>(six, u)  a = Reshape<allowzero = 1>(p, s)
    v = Shape<start = 2>(q)  t = Concat<axis = 0>(six, v)  b = Reshape<allowzero = 1>(q, t)
    m = MatMul(a, b)  y = Reshape(m, back) }"""
_of_regrouped = op.MatMul(REGROUPS(Var("a"), ...).named("left"), REGROUPS(Var("b"), ...).named("right"))


@rule(REGROUPS(_of_regrouped, ...).named("restore"), numerics="rounding", examples=[_BATCHED])
def product_of_regrouped(a: Value, b: Value, left: Node, right: Node, restore: Node) -> Replacement:
    """A MatMul needs no reshapes that join the batch axes of both operands and part them again in the result."""
    check_not_quantized(a, b)
    first, second, rows, columns = map(shape_of, (a, b, left.output, right.output))
    if min(map(len, (first, second, rows, columns))) < 2 or (first[-2:], second[-2:]) != (rows[-2:], columns[-2:]):
        raise Decline("a reshape changes the matrices")
    if first[:-2] != second[:-2] or rows[:-2] != columns[:-2]:
        raise Decline("the operands do not provably have the same batch axes")
    if restore.output.shape != (*first[:-1], second[-1]):
        raise Decline(f"{restore} does not provably restore the batch axes")
    return op.MatMul(a, b)


RULES = [product_plus_term, transpose_into_gemm, product_of_flattened, product_of_regrouped]
