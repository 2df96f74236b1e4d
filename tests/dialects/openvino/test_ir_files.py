"""Reading and writing IR. OpenVINO writes the files, and judges what regraft writes."""

import re
import xml.etree.ElementTree as ElementTree

import numpy as np
import openvino as ov
import openvino.opset16 as opset
import pytest

import regraft
from regraft import DType, shapes
from regraft.dialects.openvino import new_model, op
from support import cli, normal
from support.openvino_models import CORE, const, interface, layers, parameter, rewritten, run, saved

NUMBERS = "boolean bf16 f16 f32 f64 f8e4m3 f8e5m2 f8e8m0 f4e2m1 i4 i8 i16 i32 i64 u1 u2 u3 u4 u6 u8 u16 u32 u64".split()


def constants(path):
    return [node for node in CORE.read_model(path).get_ordered_ops() if node.get_type_name() == "Constant"]


def test_a_model_whose_only_constant_is_empty(tmp_path):
    model = new_model()
    x = model.graph.add_input("x", regraft.TensorType(DType.F32, (2, 3)))
    model.graph.set_outputs([model.graph.add(op.Transpose(x, np.zeros(0, np.int64)), name="y")])
    regraft.save(model, tmp_path / "m.xml")
    assert list(CORE.read_model(tmp_path / "m.xml").output().shape) == [3, 2]


@pytest.mark.parametrize("name", [*NUMBERS, "nf4"])
def test_every_element_type(name, tmp_path):
    type = getattr(ov.Type, name)
    numbers = [1, 0, 1, 1, 0, 0, 1, 0, 1] if name in ("boolean", "u1") else [1, 2, 2, 1, 1, 1, 2, 1, 2]
    numbers[2] *= -1 if type.is_signed() and name not in ("boolean", "f8e8m0") else 1
    stored = ov.op.Constant(type, ov.Shape([3, 3]), numbers)
    path = saved(tmp_path / "m.xml", [stored], [])
    model = regraft.load(path)
    (value,) = model.graph.constants
    if name != "nf4":  # regraft holds its codes
        assert value.const.array.astype(float).ravel().tolist() == numbers
    model.graph.store(value, regraft.Tensor.of(value.const.array, value.dtype))  # so that it is encoded, not copied
    regraft.save(model, tmp_path / "out.xml")
    (read,) = constants(tmp_path / "out.xml")
    assert read.get_element_type() == type
    assert read.get_value_strings() == stored.get_value_strings()


def test_strings(tmp_path):
    texts = np.array([["a", ""], ["grüße", "x,y"]])
    model = regraft.load(saved(tmp_path / "m.xml", [ov.op.Constant(ov.Tensor(texts))], []))
    assert model.graph.constants[0].const.array.tolist() == texts.tolist()
    regraft.save(model, tmp_path / "out.xml")
    assert constants(tmp_path / "out.xml")[0].get_value_strings() == texts.ravel().tolist()


def test_dynamic_and_bounded_sizes(tmp_path):
    x, anything = parameter("x", "[?, 2..8, ..5, 3.., 4]"), parameter("anything", "[...]")
    path = saved(tmp_path / "m.xml", [opset.relu(x), opset.relu(anything)], [x, anything])
    shape, any_rank = (value.shape for value in regraft.load(path).graph.inputs)
    assert any_rank is None
    assert shapes.at_least(shape[1], 2) and shapes.at_least(8, shape[1]) and not shapes.at_least(shape[0], 1)
    result = rewritten(path, None)
    assert interface(result)[0][2] == "[?,2..8,..5,3..,4]"


def test_names_and_rt_info_are_kept(tmp_path):
    x = parameter("x", (2,))
    x.output(0).set_names({"x", "a,b", 'é<&">'})
    x.set_layout(ov.Layout("N"))
    inner = opset.relu(x, name="inner layer")
    inner.output(0).set_names({"inner", "alias"})
    inner.get_rt_info()["note"] = "mine"
    y = opset.identity(opset.exp(inner))
    y.output(0).set_names({"y", "result:0"})
    model = ov.Model([y], [x], "net")
    model.set_rt_info("a b", ["labels", "names"])
    model.set_rt_info("plain", "kind")
    ov.save_model(model, tmp_path / "m.xml")
    assert regraft.load(tmp_path / "m.xml").metadata["kind"] == "plain"
    result = rewritten(tmp_path / "m.xml", None, {"x": normal(2)})
    assert layers(result) == ["ReLU", "Exp"]
    old, new = CORE.read_model(tmp_path / "m.xml"), CORE.read_model(result)
    assert new.get_rt_info(["labels", "names"]).astype(str) == "a b"
    assert new.get_parameters()[0].get_layout() == ov.Layout("N")
    before, after = ({n.get_friendly_name(): n for n in m.get_ops()}["inner layer"] for m in (old, new))
    assert after.output(0).get_names() == {"inner", "alias"}
    assert sorted(after.get_rt_info()) == sorted(before.get_rt_info())


def test_version_10_names_outputs_after_their_layers(tmp_path):
    x = parameter("x", (2,))
    path = saved(tmp_path / "m.xml", [opset.identity(opset.relu(x), name="last")], [x])
    path.write_text(re.sub(r' (output_)?names="\w+"', "", path.read_text()).replace('version="11"', 'version="10"'))
    result = rewritten(path, None, {0: normal(2)})
    assert ElementTree.parse(result).getroot().get("version") == "10"
    assert layers(result) == ["ReLU"]
    assert [names for names, _, _ in interface(result)] == [{"x"}, {"last"}]


def wasteful(x):
    """x + 3, with an Identity and a sum of constants to clean up."""
    return opset.add(opset.identity(x), opset.add(const(1, "f"), const(2, "f")))


def test_if(tmp_path):
    flag, x, a, b = parameter("flag", (), bool), parameter("x", (-1,)), parameter("a", (-1,)), parameter("b", (-1,))
    node, results = opset.if_op(flag.output(0)), [opset.result(wasteful(a)), opset.result(opset.identity(b))]
    node.set_then_body(ov.Model([results[0]], [a]))
    node.set_else_body(ov.Model([results[1]], [b]))
    node.set_input(x.output(0), a, b)
    path = saved(tmp_path / "m.xml", [node.set_output(*results)], [flag, x])
    result = rewritten(path, None, *({"flag": np.array(flag), "x": normal(3)} for flag in (True, False)))
    assert layers(result).count("Add") == 1


@pytest.mark.parametrize("kind", ["Loop", "TensorIterator"])
def test_loops(kind, tmp_path):
    rows, start = parameter("rows", (4, 3)), parameter("start", (1, 3))
    row, carried = parameter("row", (1, 3)), parameter("carried", (1, 3))
    total = opset.result(opset.add(wasteful(row), carried))
    if kind == "Loop":
        node = opset.loop(const(4).output(0), const(True).output(0))
        node.set_function(ov.Model([opset.result(const(True)), total], [row, carried]))
        node.set_special_body_ports([-1, 0])
    else:
        node = opset.tensor_iterator()
        node.set_function(ov.Model([total], [row, carried]))
    node.set_sliced_input(row, rows.output(0), -1, -1, 1, 0, 0)
    node.set_merged_input(carried, start.output(0), total.output(0))
    outputs = [node.get_concatenated_slices(total.output(0), 0, 1, 1, -1, 0), node.get_iter_value(total.output(0), -1)]
    node.validate_and_infer_types()
    path = saved(tmp_path / "m.xml", outputs, [rows, start])
    assert layers(rewritten(path, None, {"rows": normal(4, 3), "start": normal(1, 3)})) == [kind, "Add", "Add"]


def test_cast_that_only_returns_a_bodys_input_settles(tmp_path):
    flag, x, a, b = parameter("flag", (), bool), parameter("x", (2,)), parameter("a", (2,)), parameter("b", (2,))
    node, results = opset.if_op(flag.output(0)), [opset.result(opset.convert(a, "f32")), opset.result(opset.exp(b))]
    node.set_then_body(ov.Model([results[0]], [a]))
    node.set_else_body(ov.Model([results[1]], [b]))
    node.set_input(x.output(0), a, b)
    rewritten(saved(tmp_path / "m.xml", [node.set_output(*results)], [flag, x]), None, {"flag": True, "x": normal(2)})


def test_state_is_kept(tmp_path):
    x = parameter("x", (1,))
    reads = [opset.read_value(const([0], "f"), name) for name in ("first", "second")]  # alike, yet not to be merged
    total = opset.add(wasteful(x), reads[0])
    sinks = [opset.assign(total, "first"), opset.assign(opset.negative(x), "second")]
    path = saved(tmp_path / "m.xml", [opset.add(total, reads[1])], [x], sinks)
    feeds = [{"x": np.array([n], "f")} for n in (1, 2, 3)]
    assert [y.item() for y in run(rewritten(path, None, *feeds), *feeds)] == [4, 8, 13]


def test_constants_go_on_sharing_bytes(tmp_path):
    data = normal(64)
    path = saved(tmp_path / "m.xml", [const(data), const(data.reshape(8, 8)), const(data[8:24])], [])
    text = re.sub(r'offset="\d+" size="256"', 'offset="0" size="256"', path.read_text())
    path.write_text(re.sub(r'offset="\d+" size="64"', 'offset="32" size="64"', text))
    path.with_suffix(".bin").write_bytes(data.tobytes())
    assert rewritten(path, [], {}).with_suffix(".bin").read_bytes() == data.tobytes()


def test_short_integer_lists_overlap(tmp_path):
    lists = [[0, 2, 1, 3], [2, 1], [0, 2], [3, 7], [0], 7, [], [2**40], [256]]
    path = saved(tmp_path / "m.xml", [const(item, np.int64) for item in lists], [])
    result = rewritten(path, [], {})
    assert result.with_suffix(".bin").stat().st_size < path.with_suffix(".bin").stat().st_size
    places = {(item.get("offset"), item.get("size")) for item in ElementTree.parse(result).iter("data")}
    offsets = [offset for offset, size in places if size != "0"]
    assert len(offsets) == len(set(offsets))


@pytest.mark.parametrize("version", ["extension", "opset1", "opset99"])
def test_unknown_layers_are_opaque_and_keep_their_ports(version, tmp_path):
    x = parameter("x", (2, 3))
    twins = [opset.elu(x, 0.5) for _ in range(2)]
    path = saved(tmp_path / "m.xml", [opset.add(*twins), opset.shape_of(twins[0])], [x])
    path.write_text(path.read_text().replace('type="Elu" version="opset1"', f'type="Mine" version="{version}" a="b"'))
    result = cli("optimize", path, "-o", tmp_path / "out.xml", "--input-shape", "x=2,3")
    assert result.exit_code == 0 and "not verified" in result.output
    assert layers(tmp_path / "out.xml") == ["Mine", "Mine", "Add"]
    layer = ElementTree.parse(tmp_path / "out.xml").find(".//layer[@type='Mine']")
    assert (layer.get("version"), layer.get("a"), layer.find("data").attrib) == (version, "b", {"alpha": "0.5"})
    assert regraft.load(tmp_path / "out.xml").graph.outputs[0].type == regraft.TensorType(DType.F32, (2, 3))


@pytest.fixture
def small(tmp_path):
    x = parameter("x", (-1, 3))
    y = opset.relu(opset.matmul(wasteful(x), const(normal(3, 2)), False, False))
    return saved(tmp_path / "m.xml", [y], [x], f16=True)


def test_without_the_openvino_package(small, without_openvino):
    result = cli("optimize", small, "-o", small.with_name("out.xml"))
    assert result.exit_code == 0
    assert "not verified" in result.output and "regraft[openvino]" in result.output
    assert "Identity" not in layers(small.with_name("out.xml"))
    assert cli("optimize", small, "-o", small.with_name("other.xml"), "--verify").exit_code == 1
    assert cli("check", small).exit_code == cli("show", small).exit_code == 0


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("optimize m.xml -o o.xml --report r.html --dump-after steps", "verified in OpenVINO"),
        ("optimize m.xml -o o.xml --input-shape x=5,3", "verified in OpenVINO"),
        ("show m.xml", "MatMul"),
        ("check m.xml", "m.xml"),
        ("verify m.xml m.xml", "OpenVINO"),
        ("explain m.xml fuse-conv-bias", "ir_conv_bias"),
        ("run m.xml", "y0"),
        ("dump m.xml -o tensors", "tensors"),
        ("stats m.xml", "MatMul"),
        ("compare m.xml m.xml", "0 not equal"),
        ("partition m.xml --target openvino -o parts.xml", "xp0"),
    ],
)
def test_every_command(small, monkeypatch, command, shown):
    monkeypatch.chdir(small.parent)
    result = cli(*command.split())
    assert result.exit_code == 0, result.output
    assert shown in result.output


def test_verify_sees_a_changed_weight(small):
    other = small.with_name("other.xml")
    other.write_bytes(small.read_bytes())
    other.with_suffix(".bin").write_bytes(bytes(small.with_suffix(".bin").stat().st_size))
    assert cli("verify", small, other).exit_code == 1


def test_constants_are_aligned_and_survive_being_saved_by_openvino(tmp_path):
    lists = [[0, 2, 1], [2, 1, 0, 3], [1], [256, 0], [0], [1 << 24]]
    arrays = [np.array(values, dtype) for values in lists for dtype in (np.int32, np.int64)]
    arrays = [np.uint8([1, 2, 3]), np.float16([4]), np.float32([5]), np.float64([6]), *arrays]
    model = new_model()
    model.graph.set_outputs([model.graph.add_constant(array) for array in arrays])
    regraft.save(model, tmp_path / "ours.xml")
    for layer in ElementTree.parse(tmp_path / "ours.xml").iterfind(".//layer[@type='Const']/data"):
        assert int(layer.get("offset")) % (int(layer.get("element_type")[1:]) // 8) == 0
    assert (tmp_path / "ours.bin").stat().st_size < sum(array.nbytes for array in arrays)
    ov.save_model(ov.Core().read_model(tmp_path / "ours.xml"), tmp_path / "theirs.xml", compress_to_fp16=False)
    results = ov.Core().read_model(tmp_path / "theirs.xml").get_results()
    assert [result.input_value(0).node.data.tolist() for result in results] == [array.tolist() for array in arrays]
