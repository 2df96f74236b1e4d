"""The shapes that a file declares for the results of an op that nothing describes."""

import onnx
import pytest

import regraft
from regraft import DType, TensorType
from regraft.dialects.onnx import to_proto
from support import cli, normal, ops, parse, rewritten

DOMAINS = '"com.microsoft": 1'


def flattened(given, declared, source="x"):
    """regraft knows nothing of this Trilu, and the runtime can run it."""
    text = f"""g (float[{given}] x) => (float[?, ?] y) <int64[1] rest = {{-1}}, {declared}> {{
        r = Relu(x)  h = com.microsoft.Trilu({source})  n = Shape<end = 1>(h)  to = Concat<axis = 0>(n, rest)
        y = Reshape(h, to) }}"""
    return parse(text, domains=DOMAINS)


def declaration(model):
    (info,) = (info for info in to_proto(model).graph.value_info if info.name == "h")
    return onnx.helper.printable_type(info.type)


@pytest.mark.parametrize(("shape", "written"), [("2, 5, 8", "FLOAT, 2x5x8"), ("b, 5, 8", "FLOAT, bx5x8")])
def test_a_declared_shape_is_believed_and_kept(shape, written):
    model = rewritten(flattened(shape, f"float[{shape}] h"), None, {"x": normal(2, 5, 8)})
    assert ops(model) == ["Trilu", "Reshape"]
    assert declaration(model) == written


def test_a_name_that_no_input_has_says_nothing():
    graph = regraft.load(flattened("b, s, 8", "float[n, n, 8] h")).graph
    first, second, last = graph.value("h").shape
    assert len({first, second, *graph.inputs[0].shape[:2]}) == 4
    assert last == 8


@pytest.mark.parametrize(
    ("given", "declared", "source"),
    [
        ("b, 5, 8", "float[1, 5, 8] h", "x"),
        ("b, s, 8", "float[1, s, 8] h", "x"),
        ("4, 5, 8", "float[1, 5, 8] r, float[1, 5, 8] h", "r"),
        ("4, 5, 8", "float h", "x"),
    ],
)
@pytest.mark.parametrize("sizes", [None, {"x": [4, 5, 8]}])
def test_a_stale_shape_is_not_believed_nor_handed_on(given, declared, source, sizes):
    model = regraft.load(flattened(given, declared, source))
    for _ in range(2):
        assert model.graph.value("h").type == TensorType(DType.F32)
        regraft.optimize(model, input_shapes=sizes, verify=False)
        assert "Shape" in ops(model)
        model = regraft.load(to_proto(model))


def test_a_shape_with_which_a_reader_could_not_run_is_not_believed():
    text = "g (float[2, 3] x) => (float[?, ?] y) <float[2, 4] h> { h = com.microsoft.Trilu(x)  y = Add(h, x) }"
    graph = regraft.load(parse(text, domains=DOMAINS)).graph
    assert graph.value("h").shape is None
    assert not any(node.fault for node in graph)


@pytest.mark.parametrize(
    ("sizes", "written"), [([2, 3, 8], "FLOAT, 2x3x8"), (["s", "b", 8], "FLOAT, sxbx8"), (["n", 3, 8], "FLOAT, nx3x8")]
)
def test_names_follow_the_sizes_of_the_inputs(sizes, written):
    proto = flattened("b, s, 8", "float[b, s, 8] h")
    model = rewritten(proto, None, {"x": normal(2, 3, 8)}, input_shapes={"x": sizes})
    assert model.graph.value("h").shape == model.graph.inputs[0].shape
    assert declaration(model) == written


def test_a_new_name_of_an_input_does_not_revive_a_stale_one():
    model = regraft.load(flattened("b, s, 8", "float[b, n, 8] h"))
    regraft.optimize(model, input_shapes={"x": ["n", "s", 8]}, verify=False)
    assert declaration(model) == "FLOAT, nx?x8"


def test_nothing_is_believed_once_an_input_has_another_size():
    graph = regraft.load(flattened("2, 5, 8", "float[2, 5, 8] h")).graph
    graph.set_input_types({graph.inputs[0]: TensorType(DType.F32, (3, 5, 8))})
    assert graph.value("h").shape is None
    assert declaration(graph.model) == "FLOAT"


@pytest.mark.parametrize("asked", ["constant_reshape_target", "fold-constants"])
@pytest.mark.parametrize(("declared", "lacking"), [("float[1] unused", "type"), ("float[] h", "shape")])
def test_explain_names_the_op_at_which_types_were_lost(tmp_path, asked, declared, lacking):
    onnx.save(flattened("b, 5, 8", declared), tmp_path / "model.onnx")
    said = f"types were lost at Trilu 'h', an unknown op of the domain com.microsoft: the {lacking} of 'h' is not known"
    assert said in cli("explain", tmp_path / "model.onnx", asked).output


def test_explain_traces_a_failed_condition_upstream(tmp_path):
    text = "g (float[2, 3] x) => (float[?, ?] y) { h = com.microsoft.Trilu(x)  r = Relu(h)  y = Neg(r)  z = Neg(x) }"
    onnx.save(parse(text, domains=DOMAINS), tmp_path / "model.onnx")
    (tmp_path / "negation.py").write_text(
        "from regraft import Pass, Var, rule\n"
        "from regraft.dialects.onnx import op\n"
        "@rule(op.Neg(Var('x', rank=3)), numerics='exact')\n"
        "def negation(x):\n"
        "    return x * -1\n"
        "PASSES = [Pass('negations', [negation])]\n"
    )
    command = ("explain", tmp_path / "model.onnx", "negation", "--plugin", tmp_path / "negation.py", "--node")
    assert "types were lost at Trilu 'h'" in cli(*command, "y").output
    assert "lost" not in cli(*command, "z").output.replace(str(tmp_path), "")
