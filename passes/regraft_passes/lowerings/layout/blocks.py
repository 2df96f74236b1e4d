"""SpaceToDepth and DepthToSpace, and the ways in which exporters write them out."""

from __future__ import annotations

import contextlib

import numpy as np

from regraft import Crop, Decline, DType, Node, Permute, Replacement, Value, Var, rule, shapes
from regraft.dialects.onnx import op
from regraft_passes.prelude.axes import shape_of
from regraft_passes.prelude.permuting import merged_transpose
from regraft_passes.prelude.producers import made_by, operand
from regraft_passes.prelude.regrouping import Shape
from regraft_passes.prelude.reshaping import all_fixed, built, fixed_size, reshaped

x = Var("x")
_BLOCK_TYPES = (DType.F32, DType.F64)  # ONNX Runtime has kernels for these


def _check_type(image: Value) -> None:
    if image.dtype not in _BLOCK_TYPES:
        raise Decline(f"ONNX Runtime may have no SpaceToDepth or DepthToSpace for {image.dtype}")


def _phase(part: Value | None, block: int) -> tuple[Value, int]:
    """For `image[:, :, i::block, j::block]`, in one Slice or two: the image, and the place of (i, j) in a block."""
    offsets: dict[int, int] = {}
    while len(offsets) < 2:
        cut = made_by(part, "Slice")
        if cut is None or not isinstance(view := cut.view, Crop) or operand(cut).rank != 4:
            raise Decline("a part is not a Slice of an image")
        part = operand(cut)
        for axis, (start, end, step) in view.cuts.items():
            size = shape_of(part)[axis]
            reaches_end = end is not None and (shapes.at_least(end, size) or shapes.at_least(end, 2**31 - 1))
            if reaches_end and (start, step) == (0, 1):
                continue
            if axis < 2 or axis in offsets or not reaches_end or step != block or start not in range(block):
                raise Decline(f"{cut} does not take one pixel of each block")
            if shapes.exact_quotient(size, block) is None:
                raise Decline(f"the image may not consist of whole blocks of {block}")
            assert isinstance(start, int)
            offsets[axis] = start
    assert part is not None
    return part, offsets[2] * block + offsets[3]


def _joined_phases(concat: Node) -> tuple[Value, int, list[int]]:
    """The image, the size of a block, and the place in a block that each part of the Concat takes."""
    block = round(len(concat.inputs) ** 0.5)
    if block < 2 or block**2 != len(concat.inputs) or concat.attribute("axis") not in (1, -3):
        raise Decline("it does not join a square number of parts as channels")
    images, places = zip(*(_phase(part, block) for part in concat.inputs), strict=True)
    if len(set(images)) > 1:
        raise Decline("the parts are of different images")
    _check_type(images[0])
    if sorted(places) != list(places) or len(set(places)) < len(places):
        fixed_size(images[0], 1)
    return images[0], block, list(places)


def is_part_of_blocks(cut: Node) -> bool:
    """Whether `slices_as_space_to_depth` is about this Slice."""
    readers = cut.output.consumers
    readers += [reader for node in readers if node.op == "Slice" for reader in node.output.consumers]
    for node in readers:
        if node.op == "Concat" and node.graph.model.dialect.name == "onnx":
            with contextlib.suppress(Decline):
                return bool(_joined_phases(node))
    return False


_FOCUS = """g (float[n, 2, 4, 6] x) => (float[n, 8, 2, 3] y) <int64[2] s00 = {0, 0}, int64[2] s01 = {0, 1},
    int64[2] s10 = {1, 0}, int64[2] s11 = {1, 1}, int64[2] end = {9, 9}, int64[2] axes = {2, 3}, int64[2] k = {2, 2}> {
    a = Slice(x, s00, end, axes, k)  b = Slice(x, s10, end, axes, k)  c = Slice(x, s01, end, axes, k)
    d = Slice(x, s11, end, axes, k)  y = Concat<axis = 1>(a, b, c, d) }"""


@rule(op.Concat(op.Slice(...), ...).named("concat"), numerics="exact", lowers=True, examples=[_FOCUS])
def slices_as_space_to_depth(concat: Node) -> Replacement:
    """Strided Slices of an image, joined as channels, are a SpaceToDepth, and a Gather if their order differs."""
    image, block, places = _joined_phases(concat)
    stacked = op.SpaceToDepth(image, blocksize=block)
    if places == list(range(block**2)):
        return stacked
    channels = np.arange(block**2 * fixed_size(image, 1), dtype=np.int64).reshape(block**2, -1)
    return op.Gather(stacked, channels[places].ravel(), axis=1)


def _as_transpose(name: str, mode: str, flat: Shape, block: int) -> tuple[Shape, tuple[int, ...]]:
    """The shape in which an op sees its input, and how it permutes that. `flat` has the fewer channels and pixels."""
    n, c, h, w = flat
    if name == "SpaceToDepth":
        return (n, c, h, block, w, block), (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4)
    if mode == "DCR":
        return (n, block, block, c, h, w), (0, 3, 4, 1, 5, 2)
    return (n, c, block, block, h, w), (0, 1, 4, 2, 5, 3)


_SHUFFLES = """g (float[n, 8, 2, 3] x) => (float[n, 2, 4, 6] y, float[n, 8, 2, 3] z)
    <int64[6] cut = {0, 2, 2, 2, 2, 3}, int64[4] wide = {0, 2, 4, 6}, int64[6] blocks = {0, 2, 2, 2, 3, 2},
    int64[4] deep = {0, 8, 2, 3}> {
    a = Reshape(x, cut)  b = Transpose<perm = [0, 1, 4, 2, 5, 3]>(a)  y = Reshape(b, wide)
    r = Neg(y)  c = Reshape(r, blocks)  d = Transpose<perm = [0, 1, 3, 5, 2, 4]>(c)  z = Reshape(d, deep) }"""


@rule(
    op.Reshape(op.Transpose(op.Reshape(x, ...)).named("move"), ...).named("node"),
    numerics="exact",
    lowers=True,
    examples=[_SHUFFLES],
)
def shuffle_as_block_op(x: Value, move: Node, node: Node) -> Replacement:
    """A pixel shuffle is a DepthToSpace, and its reverse a SpaceToDepth, if need be with the channels as a batch."""
    old, new, view = shape_of(x), shape_of(node.output), move.view
    if len(old) != 4 or len(new) != 4 or not isinstance(view, Permute):
        raise Decline("it does not turn an image into an image")
    for name, wide, deep in (("SpaceToDepth", old, new), ("DepthToSpace", new, old)):
        (n, c, *_), (*_, h, w) = wide, deep
        area = all_fixed([shapes.exact_quotient(deep[1], c)]) or (0,)
        block = round(area[0] ** 0.5)
        if block < 2 or (wide, deep) != ((n, c, h * block, w * block), (n, c * block**2, h, w)):
            continue
        for mode in ("DCR", "CRD"):
            wanted = merged_transpose(*_as_transpose(name, mode, (n, c, h, w), block))
            if wanted != merged_transpose(shape_of(operand(move)), view.perm):
                continue
            _check_type(x)
            if name == "DepthToSpace":
                return op.DepthToSpace(x, blocksize=block, mode=mode)
            planes = x if mode == "DCR" else reshaped(x, [n * c, 1, *wide[2:]], node)
            return reshaped(built(op.SpaceToDepth(planes, blocksize=block), node), new, node, [x])
    raise Decline("it does not move pixels between blocks and channels")


_BLOCK_OPS = """g (float[n, 8, 2, 4] x) => (float[n, 2, 4, 8] y, float[n, 2, 4, 8] z, float[n, 32, 1, 2] w) {
    y = DepthToSpace<blocksize = 2>(x)  z = DepthToSpace<blocksize = 2, mode = "CRD">(x)
    w = SpaceToDepth<blocksize = 2>(x) }"""


@rule((op.SpaceToDepth | op.DepthToSpace)(x).named("node"), numerics="exact", lowers=True, examples=[_BLOCK_OPS])
def block_op_as_transpose(x: Value, node: Node) -> Replacement:
    """A SpaceToDepth or DepthToSpace is a Reshape, a Transpose and a Reshape."""
    old, new = shape_of(x), shape_of(node.output)
    if len(old) != 4 or len(new) != 4:
        raise Decline("it does not turn an image into an image")
    wide, deep = (old, new) if node.op == "SpaceToDepth" else (new, old)
    shape, perm = _as_transpose(
        node.op, node.attribute("mode", "DCR"), (*wide[:2], *deep[2:]), node.attribute("blocksize")
    )
    return reshaped(built(op.Transpose(reshaped(x, shape, node), perm=list(perm)), node), new, node, [x])
