"""Where OpenVINO's CPU device departs from the specification, a rewrite must keep what the device computes."""

import numpy as np
import openvino.opset16 as o
import pytest

from support import normal
from support.openvino_models import const, layers, parameter, rewritten, saved

CHANNELS = np.arange(1, 9, dtype=np.float32)
FEED = {"x": normal(3, 8, 4)}


def between_reshapes(function, reduce=o.reduce_sum, axis=2):
    return lambda x: o.unsqueeze(function(o.squeeze(reduce(x, [axis], True), axis)), axis)


def with_second_reader(x):
    """The ShapeOf, which could read x instead, keeps the device from fusing the Reduce."""
    total = o.reduce_sum(x, [2], False)
    batch = o.convert(o.gather(o.shape_of(total), [0], 0), "f32")
    return o.add(o.exp(o.multiply(total, const(CHANNELS / 20))), batch)


REDUCED = {
    "add": between_reshapes(lambda y: o.add(y, const(CHANNELS[None]))),
    "multiply after a mean": between_reshapes(lambda y: o.multiply(const(CHANNELS), y), o.reduce_mean),
    "subtract behind an activation": between_reshapes(lambda y: o.subtract(o.abs(y), const(CHANNELS)), o.reduce_max),
    "divide after the first axis": between_reshapes(lambda y: o.divide(y, const(CHANNELS[:, None])), axis=0),
    "transposes that cancel": lambda x: o.transpose(
        o.add(o.transpose(o.reduce_sum(x, [2], False), [1, 0]), const(CHANNELS[:, None])), [1, 0]
    ),
    "reshapes that cancel": lambda x: o.add(
        o.unsqueeze(o.squeeze(o.reduce_sum(x, [2], True), 2), 2), const(CHANNELS[:, None])
    ),
    "second reader": with_second_reader,
}


@pytest.mark.parametrize("fixed", [None, {"x": [3, 8, 4]}, {"x": ["?", 8, 4]}])
@pytest.mark.parametrize("name", REDUCED)
def test_no_constant_per_channel_comes_to_follow_a_reduce(name, fixed, tmp_path):
    x = parameter("x", (3 if fixed and fixed["x"][0] == 3 else -1, 8, 4))
    rewritten(saved(tmp_path / "m.xml", [REDUCED[name](x)], [x]), None, FEED, input_shapes=fixed)


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (between_reshapes(lambda y: o.add(y, const(2, "f"))), (3, 8, 4)),
        (between_reshapes(lambda y: o.add(y, const(CHANNELS[:4])), axis=1), (3, 8, 4)),
        (REDUCED["add"], (1, 8, 4)),
    ],
)
def test_what_the_device_gets_right_is_still_made(function, shape, tmp_path):
    x = parameter("x", shape)
    path = saved(tmp_path / "m.xml", [function(x)], [x])
    assert layers(rewritten(path, None, {"x": normal(*shape)}, input_shapes={"x": shape})) == ["ReduceSum", "Add"]


RANGES = {
    "away from a lower end": lambda n: (n, const(-2), const(1)),
    "away from a higher end": lambda n: (const(0), n, const(-1)),
    "by a fixed distance": lambda n: (n, o.subtract(n, const(2)), const(1)),
    "only for short inputs": lambda n: (const(5), n, const(1)),
    "of constants": lambda n: (const(3), o.negative(const(2)), const(1)),
}


@pytest.mark.parametrize("length", [-1, 3])
@pytest.mark.parametrize("name", RANGES)
def test_range_that_steps_away_from_its_end(name, length, tmp_path):
    x = parameter("x", [length])
    steps = o.range(*RANGES[name](o.gather(o.shape_of(x), 0, 0)), "i64")
    longer = o.maximum(o.shape_of(steps), o.multiply(o.shape_of(x), const([2])))
    outputs = [o.convert(steps, "f32"), longer, o.less(o.shape_of(steps), o.shape_of(x))]
    rewritten(saved(tmp_path / "m.xml", outputs, [x]), None, {"x": normal(3)})
