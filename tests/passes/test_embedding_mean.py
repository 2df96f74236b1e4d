"""decompose-embedding-mean, judged by the runtimes and by a mean in NumPy, one bag at a time.

The files in data/ are torch.nn.EmbeddingBag as torch 2.13 exports it: "older" without dynamo, "newer" with it.
"""

from pathlib import Path

import numpy as np
import onnx
import openvino as ov
import openvino.opset15 as ops15
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import regraft
from regraft import DType, TensorType
from regraft.dialects.onnx import to_proto
from regraft.dialects.openvino import new_model
from regraft.dialects.openvino import op as ov_op
from regraft_passes import embedding_mean as rules
from regraft_passes.embedding_mean.examples import APPENDING_LOOP, STACKING_LOOP
from support import load, normal, ops, reasons, rewritten, run
from support.judges import CASES, FEWER, apply, load_ir, optimized_file, run_ir

PASS = "decompose-embedding-mean"
DATA = Path(__file__).parents[1] / "data" / "embedding-mean"
ROWS = 6  # every table has at least these
BAGS = st.lists(st.lists(st.integers(0, ROWS - 1), max_size=4), min_size=1, max_size=4)
ROW_SHAPES = st.lists(st.integers(1, 4), min_size=1, max_size=2).map(tuple)
CORNERS = pytest.mark.parametrize(
    ("bags", "row"),
    [
        pytest.param([[0, 1], [2], [3, 4, 5]], (2,), id="more bags than columns"),
        pytest.param([[0, 1], [2], [3, 4, 5]], (3,), id="as many bags as columns"),
        pytest.param([[0, 1], [2], [3, 4, 5]], (1,), id="one column"),
        pytest.param([[0, 1], [2, 2, 5]], (2, 2), id="rank 3"),
        pytest.param([[], [1, 4], []], (3,), id="empty first and last bags"),
        pytest.param([[], []], (3,), id="no ids"),
    ],
)


def means(table, bags, default=None):
    empty = np.zeros_like(table[0]) if default in (None, -1) else table[default]
    return np.array([table[bag].astype(np.float64).mean(0) if bag else empty for bag in bags], table.dtype)


def flattened(bags, dtype=np.int64):
    """The ids, the offset of each bag, and the bag of each id."""
    lengths = [len(bag) for bag in bags]
    parts = [i for bag in bags for i in bag], np.cumsum([0, *lengths[:-1]]), np.repeat(range(len(bags)), lengths)
    return [np.array(part, dtype) for part in parts]


def assert_close(got, want):
    tolerance = 2e-3 if want.itemsize == 2 else 1e-6
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, strict=True)


def table_of(model):
    return next(value.const.array for value in model.graph.constants if value.rank == 2 and value.shape[0] >= ROWS)


def assert_standard(model):
    proto = to_proto(model)
    onnx.checker.check_model(proto, full_check=True)
    assert [entry.domain for entry in proto.opset_import] == [""]
    assert not any(node.bodies or node.domain for node in model.nodes() if node.op != "If")
    assert "Div" in ops(model)


@pytest.mark.parametrize("name", ["embedding-mean.onnx", "embedding-mean-dynamo.onnx", "embedding-mean.xml"])
@pytest.mark.parametrize("passes", [PASS, f"default,{PASS}"])
def test_the_sample_files(name, passes, tmp_path):
    target, _ = optimized_file(CASES / name, tmp_path, passes)
    table, model = table_of(regraft.load(CASES / name)), regraft.load(target)
    assert not {"Loop", "If", "EmbeddingBagOffsets"} & set(ops(model))
    bags = [[14, 0], [], [19, 15, 3, 16, 17], [15]]
    ids, offsets, _ = flattened(bags)
    got = run_ir(target, ids, offsets) if name.endswith("xml") else run(model, {"ids": ids, "offsets": offsets})[0]
    assert_close(got, means(table, bags))


# The loops


@pytest.mark.parametrize(
    "path",
    [
        *(CASES / f"embedding-mean{end}.onnx" for end in ("", "-dynamo")),
        *(DATA / f"{name}.onnx" for name in ("older-opset11", "newer-half", "newer-unoptimized")),
        *(DATA / f"{exporter}-{kind}.onnx" for exporter in ("older", "newer") for kind in ("last-offset", "matrix")),
    ],
    ids=lambda path: path.stem,
)
def test_exported_loops_keep_their_results(path):
    original, model = onnx.load(path), regraft.load(path)
    table = table_of(model)
    apply(model, PASS)
    assert_standard(model)
    proto = to_proto(model)

    @given(BAGS)
    @example([[], [1, 4], []])
    @example([[], []])
    def agrees(bags):
        if "matrix" in path.stem:
            feed = {"ids": np.array(bags := [[*bag, 1, 0, 2][:3] for bag in bags])}
        else:
            ids, offsets, _ = flattened(bags)
            feed = {"ids": ids, "offsets": np.append(offsets, len(ids)) if "last" in path.stem else offsets}
        got = run(proto, feed)[0]
        assert_close(got, means(table, bags))
        assert_close(got, run(original, feed)[0])

    agrees()


@pytest.mark.parametrize("text", [STACKING_LOOP, APPENDING_LOOP], ids=["stacking", "appending"])
def test_loop_before_and_after(text):
    feed = {"table": normal(6, 3), "ids": np.int64([5, 0, 2, 2, 1, 3, 3])}
    model = rewritten(onnx.parser.parse_model(text), [PASS], feed)
    assert_standard(model)
    regraft.optimize(model, verify=False)
    assert [op for op in ops(model) if op in ("Gather", "ScatterElements", "Div")] == [
        "Gather",
        "ScatterElements",
        "Div",
    ]


@given(ROW_SHAPES, BAGS, st.sampled_from([STACKING_LOOP, APPENDING_LOOP]), st.integers(0, 2), st.integers(0, 2))
def test_loops_of_any_size_with_ids_outside_all_bags(row, bags, text, before, after):
    ids, offsets, _ = flattened([[0] * before, *bags, [1] * after])
    bounds, rest = offsets[1:], ", ".join(map(str, row))
    for old, new in {
        "int64[7]": "int64[n]",
        "int64[5] bounds = {0, 2, 2, 3, 7}": f"int64[{len(bounds)}] bounds = {{{', '.join(map(str, bounds))}}}",
        "trips = {4}": f"trips = {{{len(bags)}}}",
        "[6, 3]": f"[6, {rest}]",
        "[4, 3]": f"[{len(bags)}, {rest}]",
        "float[3]": f"float[{rest}]",
    }.items():
        text = text.replace(old, new)
    feed = {"table": normal(ROWS, *row), "ids": ids}
    model = rewritten(onnx.parser.parse_model(text), [PASS], feed)
    assert_standard(model)
    assert_close(run(model, feed)[0], means(feed["table"], bags))


def test_an_infinite_row_spoils_only_its_own_bag():
    table = normal(6, 3)
    table[5] = np.inf
    feed = {"table": table, "ids": np.int64([5, 0, 2, 2, 1, 3, 3])}
    model = rewritten(onnx.parser.parse_model(STACKING_LOOP), [PASS], feed)
    assert np.isfinite(run(model, feed)[0]).all(1).tolist() == [False, True, True, True]


def edited(text, *changes):
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return regraft.load(onnx.parser.parse_model(text))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        (("ReduceMean", "ReduceSum"), "takes no mean"),
        (("ReduceMean", "ReduceMax"), "not a mean of its rows"),
        (("(rows, first)", "(rows, second)", "<int64[5]", "<int64[1] second = {1}, int64[5]"), "not a mean of its"),
        (("keepdims = 0", "keepdims = 1"), "not stacked as rows"),
        (("float", "int32"), "not a float tensor"),
        (("int64[7] ids", "int64[7, 1] ids"), "not a vector"),
        (("trips = {4}", "trips = {3}"), "one trip for each bag"),
        (("one = {1}", "one = {2}"), "does not end where the next one starts"),
        (("from = Gather(bounds, i)", "from = Gather(bounds, j)"), "does not lie between two offsets"),
        (("from = Gather(bounds, i)", "from = Gather(bounds, one)"), "does not lie between two offsets"),
        (("Add(i, one)", "Add(i, i)"), "not read at the trip number"),
        (("Add(i, one)", "Mul(i, i)"), "not a trip number, an offset or a size"),
        (("0, 2, 2, 3, 7", "0, 3, 2, 3, 7"), "negative or decrease"),
        (("0, 2, 2, 3, 7", "-1, 2, 2, 3, 7"), "negative or decrease"),
        (("start, end)", "start, end, first, two)", "<int64[5]", "<int64[1] two = {2}, int64[5]"), "consecutive rows"),
        (("bag = Slice(ids, start, end)", "bag = Identity(ids)"), "not a slice between two offsets"),
        (("again = Identity(go)", "again = Less(i, one)"), "number of its trips is not known"),
        (("rows = Gather(table,", "own = Neg(table) rows = Gather(own,"), "lies inside the loop"),
        (("j = Add", "noise = RandomNormalLike(table) j = Add"), "has effects or is random"),
        (('"": 18', '"": 15', "(rows, first)", "(rows)", "<keepdims", "<axes = [0], keepdims"), "--target-opset 16"),
    ],
)
def test_a_stacking_loop_that_is_something_else_is_declined(changes, reason):
    assert reason in reasons(edited(STACKING_LOOP, *changes), rules.stacking_loop)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        (("axis = 0> (means)", "axis = 1> (means)"), "does not join along the first axis"),
        (("axis = 0> (means)", "axis = 0, new_axis = 1> (means)"), "not stacked as rows"),
        (("SequenceEmpty()", "SequenceConstruct(table)"), "does not start empty"),
        (("(some, mean)", "(some, mean, i)"), "does not append one element"),
        (("rows = Gather(table, ids)", "g = Gather(table, ids) rows = Mul(g, g)"), "weights the rows"),
        (("rows = Gather(table, ids)", "g = Gather(table, ids) rows = Relu(g)"), "not from a lookup in a table"),
        (("3] y)", "3] y, int64 n)", "    y = Concat", "n = SequenceLength(means) y = Concat"), "further readers"),
    ],
)
def test_an_appending_loop_that_is_something_else_is_declined(changes, reason):
    assert reason in reasons(edited(APPENDING_LOOP, *changes), rules.appending_loop)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("{0,0,0,0}", "{0,0,1,0}", "not a mean of its rows"),
        ("Equal (start, end)", "Equal (start, start)", "not one row of zeros"),
        ("Sub (tmp_33, start)", "Add (tmp_33, start)", "not divided by its length"),
        ("Sub (num_bag, int64_1_13)", "Sub (num_bag, int64_2)", "not divided by its length"),
        ("Add (index_tensor_12, int64_1_55_cast)", "Add (index_tensor_12, int64_2)", "does not count the trips"),
        ("Less (index_tensor_56, num_bag)", "Less (index_tensor_12, num_bag)", "number of its trips is not known"),
        ("ReduceMean (weight_rows_27", "ReduceMean (new_weight_0", "not a slice between two offsets"),
    ],
)
def test_each_branch_of_the_newer_loop_is_read(old, new, reason):
    text = onnx.printer.to_text(onnx.load(CASES / "embedding-mean-dynamo.onnx"))
    assert reason in reasons(edited(text, old, new), rules.appending_loop)


@pytest.mark.parametrize("name", ["newer-sum", "older-max", "newer-padding"])
def test_other_kinds_of_bag_are_left_with_a_reason(name):
    report = apply(regraft.load(DATA / f"{name}.onnx"), PASS)
    assert not report.rewrites
    assert report.notes[0].startswith(f"{PASS} changed nothing")


# EmbeddingSegmentsMean in ONNX


def onnx_segments(table, opset=18, default=None, kind="int64"):
    operands = {} if default is None else {"default": np.array(default, kind)}
    element = {"float32": "float", "float64": "double"}.get(table.dtype.name, table.dtype.name)
    text = f"""g ({kind}[n] ids, {kind}[n] segments, {kind} count) => ({element}[{", ".join("?" * table.ndim)}] y) {{
        y = regraft.EmbeddingSegmentsMean({", ".join(["table, ids, segments, count", *operands])})
    }}"""
    return load(text, opset=opset, domains='"regraft": 1', table=table, **operands)


def check_onnx_segments(table, bags, opset=18, default=None, kind="int64"):
    model, (ids, _, segments) = onnx_segments(table, opset, default, kind), flattened(bags, kind)
    apply(model, PASS)
    assert_standard(model)
    order = np.random.default_rng(0).permutation(len(ids))  # the segments need not be sorted
    feed = {"ids": ids[order], "segments": segments[order], "count": np.array(len(bags), kind)}
    assert_close(run(model, feed)[0], means(table, bags, default))


@CORNERS
@pytest.mark.parametrize("default", [None, 4])
def test_the_divisor_lines_up_with_the_rows_in_onnx(bags, row, default):
    check_onnx_segments(normal(ROWS, *row), bags, default=default)


@given(BAGS, ROW_SHAPES, st.sampled_from([np.float16, np.float32, np.float64]), st.data())
def test_onnx_segments_follow_the_formula(bags, row, dtype, data):
    opset = data.draw(st.sampled_from([16, 18, 23, 11, 13, 15][: 6 if len(row) == 1 else 3]))
    default, kind = data.draw(st.sampled_from([None, -1, 0, 4])), data.draw(st.sampled_from(["int32", "int64"]))
    check_onnx_segments(normal(ROWS, *row, dtype=dtype), bags, opset, default, kind)


@pytest.mark.parametrize(
    ("table", "opset", "reason"),
    [
        (np.ones((6, 2), np.int32), 18, "int32"),
        (np.full((6, 2), np.inf, np.float32), 15, "a constant, finite matrix"),
        (normal(6, 2, 2), 15, "a constant, finite matrix"),
    ],
)
def test_onnx_segments_decline(table, opset, reason):
    assert reason in reasons(onnx_segments(table, opset), rules.segments_mean)


def test_a_weighted_onnx_node_does_not_end_the_pass():
    mean = "regraft.EmbeddingSegmentsMean(table, ids, ids, count"
    model = load(
        f"""g (float[6,2] table, int64[3] ids, int64 count, float[3] w) => (float[?,2] a, float[?,2] b, float[?,2] c) {{
            a = {mean}) b = {mean}, "", w) c = {mean})
        }}""",
        domains='"regraft": 1',
    )
    apply(model, PASS)
    assert [value.producer.op for value in model.graph.outputs] == ["Div", "EmbeddingSegmentsMean", "Div"]
    assert "it has the weights 'w'" in reasons(model, rules.segments_mean)
    assert "regraft" in model.opsets


# OpenVINO IR


def ir_segments(table, default=None, weighted=(False,)):
    """No opset has this layer, so OpenVINO cannot write it."""
    model = new_model()
    shapes = {"ids": (None,), "segments": (None,), "count": ()}
    operands = [table, *(model.graph.add_input(name, TensorType(DType.I32, shape)) for name, shape in shapes.items())]
    operands += [] if default is None else [np.int32(default)]
    nodes = (ov_op.EmbeddingSegmentsMean(*operands, *[normal(3)] * weights) for weights in weighted)
    model.graph.set_outputs([model.graph.add(node) for node in nodes])
    return model


def ir_offsets(table, bags, default=None, kind=np.int32, static=False, half=False, reduction="mean"):
    ids, offsets, _ = flattened(bags, kind)
    inputs = [ops15.parameter(array.shape if static else [-1], kind) for array in (ids, offsets)]
    row = None if default is None else ops15.constant(kind(default))
    node = ops15.embedding_bag_offsets(ops15.constant(table), *inputs, row, reduction=reduction)
    return load_ir([node], inputs, half=half)


def check_ir_segments(table, bags, default):
    model, (ids, _, segments) = ir_segments(table, default), flattened(bags, np.int32)
    apply(model, PASS)
    assert_close(run_ir(model, ids, segments, np.array(len(bags), np.int32)), means(table, bags, default))


def test_ir_before_and_after():
    model = ir_offsets(normal(ROWS, 3), [[0]])
    apply(model, PASS, verify=True)
    lengths = ["ShapeOf", "Convert", "Concat", "Slice", "Subtract", "Unsqueeze", "Convert", "Maximum"]
    assert sorted(ops(model)) == sorted(["EmbeddingBagOffsetsSum", *lengths, "Divide"])


@CORNERS
@pytest.mark.parametrize("default", [None, 4])
def test_the_divisor_lines_up_with_the_rows_in_ir(bags, row, default):
    check_ir_segments(normal(ROWS, *row), bags, default)


@FEWER
@given(BAGS, ROW_SHAPES, st.sampled_from([None, -1, 0, 4]))
def test_ir_segments_follow_the_formula(bags, row, default):
    check_ir_segments(normal(ROWS, *row), bags, default)


@FEWER
@given(BAGS, ROW_SHAPES, st.sampled_from([None, -1, 4]), st.sampled_from([np.int32, np.int64]), st.data())
def test_ir_offsets_keep_their_results(bags, row, default, kind, data):
    bags = [*bags[:-1], [*bags[-1], 3]]  # OpenVINO throws on an empty last bag
    table = normal(ROWS, *row, dtype=np.float16).astype(np.float32)
    model = ir_offsets(table, bags, default, kind, static=data.draw(st.booleans()), half=data.draw(st.booleans()))
    inputs = flattened(bags, kind)[:2]
    before = run_ir(model, *inputs)
    assert apply(model, PASS).rewrites
    assert_close(after := run_ir(model, *inputs), before)
    assert_close(after, means(table, bags, default))


@CORNERS
def test_ir_offsets_also_where_openvino_throws(bags, row):
    """OpenVINO computes all but the sums, which come from NumPy."""
    table, (ids, offsets, _) = normal(ROWS, *row), flattened(bags, np.int32)
    model = ir_offsets(table, bags)
    apply(model, PASS)
    (node,) = (node for node in model.nodes() if node.op == "EmbeddingBagOffsetsSum")
    assert [node.inputs[0].const.array.tolist(), *node.inputs[1:]] == [table.tolist(), *model.graph.inputs]
    model.graph.redirect(node.output, model.graph.add_constant(np.array([table[bag].sum(0) for bag in bags])))
    model.graph.remove(node)
    assert_close(run_ir(model, ids, offsets), means(table, bags))


@FEWER
@given(st.integers(1, 4), st.integers(1, 4), ROW_SHAPES, st.booleans())
def test_ir_packed_bags_keep_their_results(count, width, row, static):
    table, ids = normal(ROWS, *row), np.random.default_rng(count).integers(0, ROWS, (count, width), np.int32)
    parameter = ops15.parameter(ids.shape if static else [-1, -1], np.int32)
    model = load_ir([ops15.embedding_bag_packed(ops15.constant(table), parameter, reduction="mean")], [parameter])
    before = run_ir(model, ids)
    apply(model, PASS)
    assert [op for op in ops(model) if "Embedding" in op or op == "Divide"] == ["EmbeddingBagPackedSum", "Divide"]
    assert_close(after := run_ir(model, ids), before)
    assert_close(after, means(table, ids.tolist()))


def test_a_layer_that_openvino_lacks_is_verified_against_numpy(monkeypatch):
    assert apply(ir_segments(normal(ROWS, 2)), PASS, verify=True).rewrites
    monkeypatch.setattr(rules.lowering, "_divided", lambda sums, *_: sums)
    feed = {"ids": np.int32([1, 2]), "segments": np.int32([0, 0]), "count": np.array(1, np.int32)}
    with pytest.raises(regraft.VerificationError, match="differs"):
        apply(ir_segments(normal(ROWS, 2)), PASS, verify=True, inputs=feed)


def test_a_weighted_layer_does_not_end_the_pass():
    model = ir_segments(normal(ROWS, 2), default=0, weighted=(False, True, False))
    apply(model, PASS)
    assert [value.producer.op for value in model.graph.outputs] == ["Divide", "EmbeddingSegmentsMean", "Divide"]
    assert "it has the weights" in reasons(model, rules.ir_segments_mean)


def test_ir_declines_integer_tables_and_sums():
    assert "int32" in reasons(ir_offsets(np.ones((ROWS, 2), np.int32), [[0]]), rules.ir_offsets_mean)
    assert "reduction" in reasons(ir_offsets(normal(ROWS, 2), [[0]], reduction="sum"), rules.ir_offsets_mean)


def test_ir_declines_a_table_of_unknown_rank():
    inputs = [ops15.parameter(ov.PartialShape.dynamic(), np.float32), *(ops15.parameter([3], np.int32) for _ in "ab")]
    model = load_ir([ops15.embedding_bag_offsets(*inputs, reduction="mean")], inputs)
    assert "its rank must be known" in reasons(model, rules.ir_offsets_mean)
