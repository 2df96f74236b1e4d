"""The format-neutral passes, on IR."""

import numpy as np
import openvino as ov
import openvino.opset16 as o
import pytest

import regraft
from support import normal
from support.openvino_models import const, convolution, layers, parameter, rewritten, saved

FEED = {"x": normal(2, 3, 8)}


def bin_size(path):
    return path.with_suffix(".bin").stat().st_size


def heads(x):
    """Splits the last axis in two, as exporters spell that."""
    sizes = [o.unsqueeze(o.gather(o.shape_of(x), axis, 0), 0) for axis in (0, 1)]
    return o.reshape(x, o.concat([*sizes, const([2]), const([4])], 0), True)


@pytest.mark.parametrize(
    ("name", "function", "left"),
    [
        ("remove-identities", lambda x: o.relu(o.convert(o.transpose(o.identity(x), [0, 1, 2]), "f32")), "ReLU"),
        ("fold-constants", lambda x: o.add(x, o.sqrt(o.convert(o.gather(o.shape_of(x), 2, 0), "f32"))), "Add"),
        ("merge-common-nodes", lambda x: o.add(o.exp(x), o.exp(x)), "Exp Add"),
        ("simplify-sizes", heads, "Reshape"),
        ("simplify-layout", lambda x: o.transpose(o.transpose(x, [1, 0, 2]), [0, 2, 1]), "Transpose"),
        ("simplify-layout", lambda x: o.unsqueeze(o.unsqueeze(x, 0), 2), "Unsqueeze"),
    ],
)
def test_pass_does_its_work(name, function, left, tmp_path):
    x = parameter("x", (-1, -1, 8))
    path = saved(tmp_path / "m.xml", [function(x)], [x])
    assert layers(rewritten(path, [name], FEED, input_shapes={"x": ["?", "?", 8]})) == left.split()


def test_duplicate_constants_and_dead_layers_go(tmp_path):
    x = parameter("x", (2, 3, 8))
    path = saved(tmp_path / "m.xml", [o.multiply(o.add(x, const(normal(8))), const(normal(8)))], [x])
    dead = '<layer id="99" name="dead" type="Exp" version="opset1"><input><port id="0"/></input>'
    dead += '<output><port id="1" precision="FP32"/></output></layer></layers>'
    edge = '<edge from-layer="0" from-port="0" to-layer="99" to-port="0"/></edges>'
    path.write_text(path.read_text().replace("</layers>", dead).replace("</edges>", edge))
    result = rewritten(path, ["remove-dead-code", "merge-constants"], FEED)
    assert layers(result, but=("Parameter", "Result")) == ["Const", "Add", "Multiply"]


@pytest.mark.parametrize("name", ["f16", "bf16", "i8", "u8", "i4", "u4", "nf4", "f8e4m3"])
def test_compressed_weights_stay_compressed(name, tmp_path):
    x, numbers = parameter("x", (2, 3, 8)), np.random.default_rng(0).integers(0, 2 if name == "nf4" else 8, 16 * 8)
    codes = o.convert(ov.op.Constant(getattr(ov.Type, name), ov.Shape([16, 2, 4]), numbers.tolist()), "f32")
    weight = o.multiply(o.subtract(codes, const(np.full((16, 2, 1), 3), "f")), const(normal(16, 2, 1)))
    path = saved(tmp_path / "m.xml", [o.matmul(x, o.reshape(weight, [16, 8], False), False, True)], [x])
    result = rewritten(path, None, FEED)
    assert layers(result) == layers(path)
    assert bin_size(result) <= bin_size(path)


def scaled_convolution(x):
    y = o.add(convolution(x, const(normal(64, 3, 1))), const(normal(1, 64, 1)))
    return o.add(o.multiply(y, const(0.3, "f")), const(0.7, "f"))


def computed_table(x):
    """Many layers, which take room in the `.xml` only, make a table that would take room in the `.bin`."""
    steps = o.range(const(0), const(72), const(1), "f32")
    for _ in range(20):
        x = o.identity(x)
    return o.add(o.reshape(x, [-1, 1, 1], False), o.add(o.unsqueeze(steps, 1), steps))


def attention_layout(x):
    return o.transpose(heads(x), [0, 2, 1, 3])


@pytest.mark.parametrize("f16", [False, True])
@pytest.mark.parametrize("function", [scaled_convolution, computed_table, attention_layout])
def test_bin_never_grows(function, f16, tmp_path):
    x = parameter("x", (-1, 3, 8))
    path = saved(tmp_path / "m.xml", [function(x)], [x], f16=f16)
    result = rewritten(path, None, FEED)
    assert bin_size(result) <= bin_size(path)
    assert len(layers(result, but=())) <= len(layers(path, but=()))


def test_indices_are_narrowed_only_where_any_integer_type_will_do(tmp_path):
    x, shared = parameter("x", (2, 3, 8)), const([6, 8])
    outputs = [
        o.transpose(x, [2, 0, 1]),
        o.reshape(x, shared, False),
        o.concat([shared, o.shape_of(x)], 0),
        o.gather(x, const([0, 2**40]), 0),
    ]
    model = regraft.load(rewritten(saved(tmp_path / "m.xml", outputs, [x]), ["narrow-indices"], FEED))
    assert [v.const.array.tolist() for v in model.graph.constants if v.dtype is regraft.DType.I32] == [[2, 0, 1]]
