import numpy as np
import pytest

import regraft
from regraft_passes.lowerings.control import ir
from support import normal, reasons
from support.openvino_models import const, layers, opset, ov, parameter, rewritten, saved

FEED = {"rows": normal(4, 3), "start": normal(1, 3)}


def iterating(kind, end=0):
    """Goes backwards through the rows, and returns each result and the last."""
    rows, start = parameter("rows", (4, 3)), parameter("start", (1, 3))
    piece, carried = parameter("piece", (1, 3)), parameter("carried", (1, 3))
    total = opset.result(opset.subtract(opset.exp(piece), carried))
    if kind == "Loop":
        node = opset.loop(const(4).output(0), const(True).output(0))
        node.set_function(ov.Model([opset.result(const(True)), total], [piece, carried]))
        node.set_special_body_ports([-1, 0])
    else:
        node = opset.tensor_iterator()
        node.set_function(ov.Model([total], [piece, carried]))
    node.set_sliced_input(piece, rows.output(0), -1, -1, 1, end, 0)
    node.set_merged_input(carried, start.output(0), total.output(0))
    way = (0, 1, 1, -1) if kind == "Loop" else (-1, -1, 1, 0)  # OpenVINO joins a Loop's results in one way only
    outputs = [node.get_concatenated_slices(total.output(0), *way, 0), node.get_iter_value(total.output(0), -1)]
    node.validate_and_infer_types()
    return outputs, [rows, start]


def counting(limit):
    """Adds its counter on each trip, while that is below 2."""
    start, counter, carried = parameter("start", (1, 3)), parameter("i", (), np.int64), parameter("carried", (1, 3))
    total = opset.result(opset.add(opset.exp(carried), opset.convert(counter, "f32")))
    node = opset.loop(limit.output(0), const(True).output(0))
    node.set_function(ov.Model([opset.result(opset.less(counter, const(2))), total], [counter, carried]))
    node.set_special_body_ports([0, 0])
    node.set_merged_input(carried, start.output(0), total.output(0))
    output = node.get_iter_value(total.output(0), -1)
    node.validate_and_infer_types()
    return [output], [start]


def choosing(flag, first, dtype=np.float32):
    x, a, b = (parameter(name, (2, 3), dtype) for name in "xab")
    node, results = opset.if_op(flag.output(0)), [opset.result(first(a)), opset.result(opset.negative(b))]
    node.set_then_body(ov.Model([results[0]], [a]))
    node.set_else_body(ov.Model([results[1]], [b]))
    node.set_input(x.output(0), a, b)
    return [node.set_output(*results)], [x]


@pytest.mark.parametrize("kind", ["Loop", "TensorIterator"])
def test_a_loop_over_pieces_is_unrolled(kind, tmp_path):
    path = saved(tmp_path / "m.xml", *iterating(kind))
    assert layers(rewritten(path, None, FEED, without=[kind], input_shapes={"rows": [4, 3]})).count("Exp") == 4


def test_a_loop_that_its_counter_ends_is_unrolled(tmp_path):
    path = saved(tmp_path / "m.xml", *counting(const(-1)))
    assert layers(rewritten(path, None, {"start": FEED["start"] - 3}, without=["Loop"])).count("Exp") == 3


def test_an_if_becomes_a_select(tmp_path):
    flag = parameter("flag", (), bool)
    outputs, inputs = choosing(flag, opset.exp)
    path = saved(tmp_path / "m.xml", outputs, [*inputs, flag])
    feeds = [{"x": normal(2, 3), "flag": answer} for answer in (True, False)]
    assert sorted(layers(rewritten(path, None, *feeds, without=["If"]))) == ["Exp", "Negative", "Select"]


def test_a_decided_if_becomes_its_branch(tmp_path):
    path = saved(tmp_path / "m.xml", *choosing(const(False), opset.exp))
    assert layers(rewritten(path, None, {"x": normal(2, 3)}, without=["If"])) == ["Negative"]


def test_what_cannot_be_known_or_could_fail_stays(tmp_path):
    def why(rule, built, *inputs):
        return reasons(regraft.load(saved(tmp_path / "m.xml", built[0], [*built[1], *inputs])), rule)

    limit, flag = parameter("limit", (), np.int64), parameter("flag", (), bool)
    assert "number of trips" in why(ir.ir_unrolled_loop, counting(limit), limit)
    assert "whole axis" in why(ir.ir_unrolled_loop, iterating("TensorIterator", end=1))
    assert "safe" in why(ir.ir_branches, choosing(flag, lambda a: opset.divide(a, a), np.int32), flag)
