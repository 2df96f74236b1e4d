"""Ops that move, repeat and pad elements, for targets that lack them."""

import numpy as np
import pytest

import regraft
from regraft_passes.lowerings.layout import blocks, pieces, repeats, reshapes
from support import normal, ops, parse, rewritten
from support.lowered_cases import check_lowered
from support.rule_cases import Case, label

END = 2**63 - 1
OPEN, IMAGE = "float[n,1,m] x", "float[n,8,4,6] x"


def focus(order="00 10 01 11", inputs=IMAGE, end=END):
    rows = "r0 = Slice(x, k0, end, k2, k2)  r1 = Slice(x, k1, end, k2, k2)"
    parts = " ".join(f"p{i}{j} = Slice(r{i}, k{j}, end, k3, k2)" for i, j in order.split())
    body = f"{rows} {parts} y = Concat<axis=1>({', '.join(f'p{place}' for place in order.split())})"
    return Case(body, inputs, k0=(0,), k1=(1,), k2=(2,), k3=(3,), end=(end,))


def shuffle(cut, perm, result, inputs=IMAGE):
    return Case(f"a = Reshape(x, s) b = Transpose<perm={perm}>(a) y = Reshape(b, t)", inputs, s=cut, t=result)


LOWERED = [
    (reshapes.regrouping_as_reshape, Case("y = Flatten<axis=2>(x)", IMAGE), "Flatten"),
    (reshapes.regrouping_as_reshape, Case("y = Squeeze(x, a)", OPEN, a=(1,)), "Squeeze"),
    (reshapes.unsqueeze_by_transpose, Case("y = Unsqueeze(x, a)", OPEN, opset=13, a=(0,)), "Unsqueeze"),
    (reshapes.squeeze_by_transpose, Case("y = Squeeze(x, a)", OPEN, opset=13, a=(1,)), "Squeeze"),
    (reshapes.identity_as_reshape, Case("y = Identity(x)", OPEN), "Identity"),
    (reshapes.identity_as_cast, Case("y = Identity(x)"), "Identity Reshape"),
    (reshapes.identity_as_concat, Case("y = Identity(x)"), "Identity Reshape Cast"),
    (reshapes.transpose_as_reshape, Case("y = Transpose<perm=[1,0,2]>(x)", OPEN), "Transpose"),
    (pieces.split_as_slices, Case("y, z = Split<axis=-1>(x, s)", outputs="y z", s=(1, 5)), "Split"),
    (pieces.split_as_slices, Case("y, z = Split(x)", "float[n,3] x", "y z", 14), "Split"),
    (pieces.split_as_slices, Case("y, z = Split<axis=1, split=[4,2]>(x)", outputs="z", opset=11), "Split"),
    (pieces.gather_as_slices, Case("y = Gather<axis=1>(x, i)", i=((5, 0), (1, -4))), "Gather"),
    (pieces.gather_as_slices, Case("y = Gather(x, i)", "float[n,3] x", i=(-2, -1, 0)), "Gather"),
    (pieces.slice_as_gather, Case("y = Slice(x, s, e, a, k)", s=(-1,), e=(-9,), a=(1,), k=(-2,)), "Slice"),
    (pieces.pad_as_concat, Case("y = Pad(x, p, v)", "float[n,6] x", p=(1, -2, 0, 3), v=7), "Pad"),
    *(
        (pieces.pad_from_borders, Case(f'y = Pad<mode="{mode}">(x, p)', opset=19, p=(1, 3, 0, 2)), "Pad Gather")
        for mode in ("edge", "reflect")
    ),
    (repeats.expand_as_product, Case("y = Expand(x, s)", OPEN, s=(70, 1, 60, 1)), "Expand"),
    (repeats.expand_as_product, Case("y = Expand(x, s)", "bool[3,1] x", s=(3, 2)), "Expand"),
    (repeats.expand_as_product, Case("s = Shape(z) y = Expand(x, s)", "float[3] x, float[n,3] z"), "Expand"),
    (repeats.expand_as_tile, Case("y = Expand(x, s)", "int8[3,1] x", s=(2, 3, 2)), "Expand Tile"),
    (repeats.tile_as_concat, Case("y = Tile(x, s)", OPEN, s=(2, 35, 1)), "Tile"),
    (repeats.tile_as_gather, Case("y = Tile(x, s)", s=(2, 3)), "Tile Concat"),
    (repeats.fill_as_expand, Case("s = Shape(x) y = ConstantOfShape(s)", OPEN), "ConstantOfShape"),
    (blocks.slices_as_space_to_depth, focus(), "Slice"),
    (blocks.slices_as_space_to_depth, focus("00 01 10 11"), "Slice Gather"),
    (blocks.slices_as_space_to_depth, focus(), "Slice SpaceToDepth"),
    (blocks.shuffle_as_block_op, shuffle((0, 2, 2, 2, 4, 6), [0, 1, 4, 2, 5, 3], (0, 2, 8, 12)), "Transpose"),
    (blocks.shuffle_as_block_op, shuffle((0, 2, 2, 2, 4, 6), [0, 3, 4, 1, 5, 2], (0, 2, 8, 12)), "Transpose"),
    (blocks.shuffle_as_block_op, shuffle((0, 8, 2, 2, 3, 2), [0, 1, 3, 5, 2, 4], (0, 32, 2, 3)), "Transpose"),
    (blocks.shuffle_as_block_op, shuffle((0, 8, 2, 2, 3, 2), [0, 3, 5, 1, 2, 4], (0, 32, 2, 3)), "Transpose"),
    (blocks.block_op_as_transpose, Case("y = SpaceToDepth<blocksize=2>(x)", IMAGE), "SpaceToDepth"),
    (blocks.block_op_as_transpose, Case('y = DepthToSpace<blocksize=2, mode="CRD">(x)', IMAGE), "DepthToSpace"),
]


@pytest.mark.parametrize(("rule", "case", "without"), LOWERED, ids=label)
def test_it_is_lowered(rule, case, without):
    check_lowered(rule, case, without)


DECLINED = [
    (reshapes.regrouping_as_reshape, Case("y = Flatten<axis=2>(x)", "float[n,k,m] x", opset=13), "a size is 0"),
    (reshapes.identity_as_concat, Case("y = Identity(x)", "float[] x"), "a scalar"),
    (reshapes.transpose_as_reshape, Case("y = Transpose(x)"), "moves elements"),
    (pieces.gather_as_slices, Case("y = Gather(x, i)", i=(0,) * 300), "300 Slices"),
    (pieces.slice_as_gather, Case("y = Slice(x, s, e)", OPEN, s=(1,), e=(9,)), "not fixed"),
    (pieces.pad_as_concat, Case("y = Pad(x, p)", "float[2,6] x, int64[4] p"), "not constant"),
    (pieces.pad_as_concat, Case("y = Pad(x, p)", "float[n,6] x", p=(-1, 0, 2, 0)), "cut away a whole axis"),
    (pieces.pad_from_borders, Case('y = Pad<mode="reflect">(x, p)', p=(2, 0, 0, 0)), "reflects more"),
    (repeats.expand_as_product, Case("y = Expand(x, s)", "int8[1] x", s=(2,)), "no product of int8"),
    (repeats.expand_as_tile, Case("s = Shape(z) y = Expand(x, s)", "float[1] x, float[n] z"), "a fixed number"),
    (blocks.slices_as_space_to_depth, focus(end=4, inputs="float[1,3,6,6] x"), "one pixel of each block"),
    (blocks.slices_as_space_to_depth, focus(inputs="float[1,3,h,w] x"), "whole blocks"),
    (blocks.slices_as_space_to_depth, focus(inputs="int32[1,3,4,4] x"), "for int32"),
    (blocks.shuffle_as_block_op, shuffle((0, 2, 2, 2, 4, 6), [0, 1, 4, 3, 5, 2], (0, 2, 8, 12)), "does not move"),
]


@pytest.mark.parametrize(("rule", "case", "reason"), DECLINED, ids=label)
def test_it_declines(rule, case, reason):
    case.check_declined(rule, reason)


@pytest.mark.parametrize("opset", [13, 18])
def test_open_sizes_may_be_zero(opset):
    proto = Case("s = Squeeze(x, a) r = Relu(s) y = Unsqueeze(r, b)", OPEN, opset=opset, a=(1,), b=(0,)).proto()
    feeds = ({"x": normal(n, 1, m)} for n, m in [(0, 3), (3, 0), (2, 3)])
    rewritten(proto, None, *feeds, exact=True, without=["Squeeze", "Unsqueeze"])


def test_a_split_takes_lengths_that_come_at_run_time():
    text = "g (float[2,6] x, int64[3] s) => (float[2,?] y, float[2,?] z, float[2,?] w)"
    proto = parse(text + "{ y, z, w = Split<axis = 1>(x, s) }")
    feeds = ({"x": normal(2, 6), "s": np.array(lengths)} for lengths in [(1, 2, 3), (0, 6, 0)])
    rewritten(proto, None, *feeds, exact=True, without=["Split"])


def test_the_clean_up_brings_no_identity_back():
    model = regraft.load(Case("y = Relu(x) z = Identity(y)", outputs="y z").proto())
    regraft.optimize(model, without=["Identity"])
    assert ops(model) == ["Relu", "Reshape"]
