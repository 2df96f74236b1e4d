"""A number on a port is only an upper bound where the size depends on data."""

import xml.etree.ElementTree as ElementTree

import numpy as np
import openvino as ov
import openvino.opset16 as o
import pytest

import regraft
from support.openvino_models import const, parameter, rewritten, saved

FEED = {"x": np.array([2, 0, 2, 0, 0, 1], np.float32)}
BOUND = 6


def count(x):
    return o.gather(o.shape_of(o.non_zero(x)), 1, 0)


def first(x):
    return o.convert(o.gather(x, 0, 0), "i64")


def boxes_and_scores(x):
    return o.broadcast(const([0, 0, 1, 1], "f"), [1, 6, 4]), o.reshape(x, [1, 1, 6], False)


def loop(x, trips, step, collect):
    inner, goes_on = parameter("inner", [1, 6] if collect else [-1]), const(True)
    results = [o.result(step(inner)), o.result(goes_on)]
    node = o.loop(trips, const(True))
    node.set_function(ov.Model(results, [inner]))
    node.set_special_body_ports([-1, 1])
    node.set_merged_input(inner, x.output(0), results[0].output(0))
    if collect:
        return node.get_concatenated_slices(results[0].output(0), 0, 1, 1, -1, 0)
    return node.get_iter_value(results[0].output(0), -1)


def positives(x):
    return o.gather(x, o.squeeze(o.non_zero(x), 0), 0)


def branches(x):
    inner, other = parameter("a", [6]), parameter("b", [6])
    results = [o.result(o.slice(inner, [0], [2], [1], [0])), o.result(o.relu(other))]
    node = o.if_op(o.greater(first(x), const(0)).output(0))
    node.set_then_body(ov.Model(results[:1], [inner]))
    node.set_else_body(ov.Model(results[1:], [other]))
    node.set_input(x.output(0), inner, other)
    return node.set_output(*results)


CASES = {
    "NonZero": o.non_zero,
    "Unique": lambda x: o.unique(x).output(0),
    "counts of Unique": lambda x: o.unique(x).output(3),
    "NonMaxSuppression": lambda x: o.non_max_suppression(*boxes_and_scores(x), const(6), const(0.5, "f")).output(0),
    "MulticlassNms": lambda x: o.multiclass_nms(*boxes_and_scores(x), iou_threshold=0.5).output(0),
    "MatrixNms": lambda x: o.matrix_nms(*boxes_and_scores(x), score_threshold=0.5).output(0),
    "op without a rule after NonZero": lambda x: o.bucketize(positives(x), const([1, 2], "f")),
    "TopK of a count": lambda x: o.topk(x, count(x), 0, "max", "value").output(0),
    "OneHot as deep as a count": lambda x: o.one_hot(const([0, 1]), count(x), const(1, "f"), const(0, "f"), 1),
    "Range up to an element": lambda x: o.range(const(0), first(x), const(1), "i64"),
    "Slice up to an element": lambda x: o.slice(x, [0], o.unsqueeze(first(x), 0), [1], [0]),
    "Broadcast to an element": lambda x: o.broadcast(const(1, "f"), o.unsqueeze(first(x), 0)),
    "If": branches,
    "Loop that filters": lambda x: loop(x, const(2), positives, collect=False),
    "Loop that collects": lambda x: loop(o.unsqueeze(x, 0), first(x), o.relu, collect=True),
}


def with_bounds(function, version, folder):
    """A model that returns the shape of the function's result, with a bound on each port for each dynamic size."""
    x = parameter("x", [6])
    path = saved(folder / "m.xml", [o.shape_of(function(x))], [x])
    text = path.read_text().replace('version="11"', f'version="{version}"')
    assert "<dim>-1</dim>" in text
    path.write_text(text.replace("<dim>-1</dim>", f"<dim>{BOUND}</dim>"))
    return path


@pytest.mark.parametrize("version", [10, 11])
@pytest.mark.parametrize("name", CASES)
def test_bound_is_not_folded(name, version, tmp_path):
    path = with_bounds(CASES[name], version, tmp_path)
    assert not all(isinstance(size, int) for size in regraft.load(path).graph.outputs[0].sizes or [None])
    rewritten(path, None, FEED, input_shapes={"x": [6]})


@pytest.mark.parametrize("name", ["NonZero", "NonMaxSuppression", "op without a rule after NonZero", "TopK of a count"])
def test_bounds_are_written_back(name, tmp_path):
    path = with_bounds(CASES[name], 10, tmp_path)
    before, after = (
        {layer.get("name"): [dim.text for dim in layer.iterfind("output/port/dim")] for layer in tree.iter("layer")}
        for tree in map(ElementTree.parse, (path, rewritten(path, None)))
    )
    assert "-1" not in [dim for dims in after.values() for dim in dims]
    assert all(after[name] == before[name] for name in after.keys() & before.keys())


def test_sizes_that_do_not_depend_on_data_are_believed(tmp_path):
    x = parameter("x", [6])
    half = o.convert(o.multiply(o.convert(o.gather(o.shape_of(x), 0, 0), "f32"), const(0.5, "f")), "i64")
    outputs = [o.topk(x, half, 0, "max", "value").output(0), CASES["NonMaxSuppression"](x)]
    top, selected = regraft.load(saved(tmp_path / "m.xml", outputs, [x])).graph.outputs
    assert (top.shape, selected.shape[1]) == ((3,), 3)
