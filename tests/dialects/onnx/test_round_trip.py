"""ONNX files come back whole, and ordinary oddities just work."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import regraft
from regraft.dialects.onnx import to_proto
from regraft.dialects.onnx.io import writer
from support import cli, load, normal, ops, parse, rewritten, run


def annotated():
    """A model with a doc string and metadata on everything that can have them, and each unusual kind of data."""
    proto = parse(
        """g (float[n, 2] x, seq(float[2]) s, optional(float[2]) o, bool c)
        => (float[n, 2] y, int64 k, bool h, string[2] t)
        <string[2] words = {"a", "größe"}, float[n, 2] a> {
            copy = Identity(x)
            a = local.twice<gain = 2.0>(copy)
            v = vendor.Mix<mode = "fast">(a, packed, sparse)
            y = If(c) <then_branch = t () => (float[n, 2] p) { p = Relu(v) },
                       else_branch = e () => (float[n, 2] q) { q = Neg(a) }>
            k = SequenceLength(s)  h = OptionalHasElement(o)  t = StringConcat(words, words)
        }
        <domain: "local", opset_import: ["": 21]>
        twice <gain> (u) => (w) { g = Constant<value_float: float = @gain>()  w = Mul(u, g) }""",
        opset=21,
        domains='"local": 1, "vendor": 3',
    )
    graph, branch = proto.graph, proto.graph.node[3].attribute[0].g
    graph.initializer.append(helper.make_tensor("packed", TensorProto.INT4, [3], [1, -2, 7]))
    values, indices = numpy_helper.from_array(normal(1), "sparse"), numpy_helper.from_array(np.array([3]))
    graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2, 2]))
    holders = [proto, graph, branch, *branch.node, *graph.node, *graph.input, *graph.output, *graph.value_info]
    for number, item in enumerate([*holders, *graph.initializer, *proto.functions, *proto.functions[0].node]):
        item.doc_string = f"doc {number}"
        item.metadata_props.add(key="number", value=str(number))
    graph.node[2].attribute[0].doc_string = "an attribute"
    graph.input[0].type.denotation = "IMAGE"
    proto.producer_name, proto.model_version, proto.domain = "exporter", 7, "org.example"
    return proto


def test_reading_and_writing_changes_nothing(tmp_path):
    regraft.save(regraft.load(annotated()), tmp_path / "out.onnx")
    assert onnx.load(tmp_path / "out.onnx") == annotated() == to_proto(regraft.load(annotated()).copy())


def test_an_edit_loses_nothing_else():
    model = regraft.load(annotated())
    regraft.optimize(model, ["remove-identities"], verify=False)
    result, expected = to_proto(model), annotated()
    del expected.graph.node[0]
    expected.graph.node[0].input[0] = "x"
    for proto in (result, expected):
        proto.graph.value_info.sort(key=lambda info: info.name)
    assert result == expected


def test_a_doc_string_that_is_not_utf8_is_kept():
    data = annotated().SerializeToString().replace(b"doc 0", b"do\xe7 0").replace(b"doc 2", b"do\xe7 2")
    assert to_proto(regraft.load(onnx.ModelProto.FromString(data))).SerializeToString() == data


def test_text_files(tmp_path):
    proto = parse("g (float[n, 3] x) => (float[n, 3] y) { a = Identity(x)  y = Mul(a, w) }", w=normal(3) / 3)
    onnx.save(proto, tmp_path / "in.onnx")
    assert cli("optimize", tmp_path / "in.onnx", "-o", tmp_path / "a.onnxtxt").exit_code == 0
    (tmp_path / "a.onnxtxt").write_text((tmp_path / "a.onnxtxt").read_text(), encoding="utf-8-sig", newline="\r\n")
    model, feed = regraft.load(tmp_path / "a.onnxtxt"), {"x": normal(2, 3)}
    assert ops(model) == ["Mul"]
    np.testing.assert_array_equal(run(model, feed), run(proto, feed))


def test_the_proto_that_was_loaded_is_left_alone():
    proto = annotated()
    regraft.optimize(regraft.load(proto), verify=False)
    assert proto == annotated()


def test_weights_before_ir_version_4_are_constants_and_stay_listed():
    text = "g (float[2] x, float[2] w = {1, 2}) => (float[2] y) { n = Neg(w)  y = Max(x, n) }"
    assert ops(rewritten(parse(text, opset=7, ir_version=3), None, {"x": normal(2)})) == ["Max"]


def test_an_opset_from_the_future_is_carried_along():
    model = regraft.load(parse("g (float[2] x) => (float[2] y) { a = Relu(x)  y = Relu(a) }", opset=999))
    assert not regraft.optimize(model, verify=False).rewrites


def test_a_deprecated_op_that_runtimes_still_run_is_accepted():
    body = "a = Identity(x)  y = GroupNormalization<num_groups = 2>(a, s, s)"
    model = regraft.load(parse(f"g (float[1, 4, 3] x) => (float[1, 4, 3] y) {{ {body} }}", s=normal(2)))
    regraft.optimize(model, verify=True)
    assert ops(model) == ["GroupNormalization"]


def test_inference_ends_when_a_function_shows_a_size_to_be_positive():
    text = """g (float[n, m] x) => (float[?, ?] y) { a = NonZero(x)  y = local.f(x, a) }
        <domain: "local", opset_import: ["": 18]>
        f (u, i) => (v) { s = Constant<value_ints = [0, -1]>()  r = Reshape(u, s)  v = Compress<axis = 1>(r, keep)
                          keep = Constant<value = bool[1] {1}>()  k = NonZero(r) }"""
    assert load(text, domains='"local": 1').graph.outputs[0].rank == 2


def test_inference_ends_when_a_size_that_a_function_makes_is_shown_to_be_positive():
    text = """g (float[n, m] x) => (float[?, ?] y) { a = local.f(x)  y = Reshape(a, s) }
        <domain: "local", opset_import: ["": 18]>
        f (u) => (v) { k = Constant<value = bool[2] {1, 1}>()  v = Compress<axis = 0>(u, k) }"""
    assert load(text, domains='"local": 1', s=np.array([0, -1])).graph.outputs[0].rank == 2


def test_nodes_out_of_order_are_sorted():
    proto = parse("g (float[2] x) => (float[2] y) { y = Neg(b)  b = Sin(a)  a = Identity(x) }")
    assert ops(rewritten(proto, None, {"x": normal(2)})) == ["Sin", "Neg"]


@pytest.mark.parametrize("size", [{"dim_value": -1}, {"dim_param": "?"}, {"dim_param": ""}, {}])
def test_placeholder_sizes_are_dynamic_and_unrelated(size):
    proto = parse("g (float[n] a, float[n] b) => (float[?] y) { s = Shape(b)  y = Expand(a, s) }")
    for value in proto.graph.input:
        value.type.tensor_type.shape.dim[0].CopyFrom(onnx.TensorShapeProto.Dimension(**size))
    model = regraft.load(proto)
    regraft.optimize(model, verify=False)
    assert run(model, {"a": normal(1), "b": normal(4)})[0].shape == (4,)
    assert to_proto(model).graph.input == proto.graph.input


def test_stale_shapes_on_inner_values_are_not_believed():
    text = "g (float[n, 3] x) => (int64[2] y) <float[1, 3] a> { i = Identity(x)  a = Relu(i)  y = Shape(a) }"
    model = regraft.load(parse(text))
    regraft.optimize(model, verify=False)
    assert run(model, {"x": normal(5, 3)})[0].tolist() == [5, 3]


def test_a_stale_element_type_on_an_inner_value_is_corrected():
    text = "g (float[2] x) => (float[2] y) <float16[2] a> { i = Identity(x)  a = Relu(i)  y = Neg(a) }"
    model = regraft.load(parse(text))
    regraft.optimize(model, verify=False)
    assert run(model, {"x": np.float32([1, -1])})[0].tolist() == [-1, 0]


def test_missing_shapes_odd_names_and_upper_case(tmp_path):
    proto = parse("g (float[] x) => (float[] y) { a = Identity(x)  y = Relu(a) }")
    proto.graph.input[0].name = proto.graph.node[0].input[0] = "вход/图像 :0"
    (folder := tmp_path / "größe 模型").mkdir()
    (folder / "IN.ONNX").write_bytes(proto.SerializeToString())
    assert cli("optimize", folder / "IN.ONNX", "-o", folder / "ÄUS.ONNX").exit_code == 0
    assert [(node.op, node.inputs[0].name) for node in regraft.load(folder / "ÄUS.ONNX").nodes()] == [
        ("Relu", "вход/图像 :0")
    ]


def test_a_result_past_the_protobuf_limit_moves_its_weights_out(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "INLINE_LIMIT", 4096)
    weight = normal(64, 64)
    onnx.save(parse("g (float[1, 64] x) => (float[1, 64] y) { y = MatMul(x, w) }", w=weight), tmp_path / "in.onnx")
    result = cli("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx")
    assert "out.onnx.data, because one ONNX file cannot pass 2 GiB" in result.output
    assert (tmp_path / "out.onnx").stat().st_size < 1024
    np.testing.assert_array_equal(numpy_helper.to_array(onnx.load(tmp_path / "out.onnx").graph.initializer[0]), weight)
