"""What an edited model must take with it: the data of sparse tensors, and the types of inner values."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import regraft
from regraft.dialects.onnx import to_proto
from support import normal, parse, rewritten, run

_BRANCHES = "then_branch = t () => (float[4] p) { p = Add(a, w) }, else_branch = e () => (float[4] q) { q = Neg(a) }"
_MAIN = "g (float[4] x, bool c) => (float[4] y) {{ a = Identity(x)  {} }}"


def in_function(nodes):
    header = '<domain: "local", opset_import: ["": 18]>'
    return parse(f"{_MAIN.format('y = local.f(a, c)')} {header} f (a, c) => (y) {{ {nodes} }}", domains='"local": 1')


def sparse():
    values, indices = numpy_helper.from_array(normal(2), "w"), numpy_helper.from_array(np.array([0, 3]), "places")
    return helper.make_sparse_tensor(values, indices, [4])


def with_initializer(proto, graph):
    graph.sparse_initializer.append(sparse())
    return proto, graph.sparse_initializer[0]


def with_constant(proto, graph):
    graph.node.insert(0, helper.make_node("Constant", [], ["w"], sparse_value=sparse()))
    return proto, graph.node[0].attribute[0].sparse_tensor


def placed(place, add):
    """A model that reads a sparse tensor, and that tensor."""
    if place == "main":
        return add(proto := parse(_MAIN.format("y = Add(a, w)")), proto.graph)
    if place == "body":
        return add(proto := parse(_MAIN.format(f"y = If(c) <{_BRANCHES}>")), proto.graph.node[-1].attribute[0].g)
    if place == "function":
        return add(proto := in_function("y = Add(a, w)"), proto.functions[0])
    proto = in_function(f"yes = Constant<value = bool {{1}}>()  y = If(yes) <{_BRANCHES}>")
    return add(proto, proto.functions[0].node[-1].attribute[0].g)


def move_out(tensor, path):
    path.write_bytes(tensor.raw_data)
    onnx.external_data_helper.set_external_data(tensor, path.name)
    tensor.ClearField("raw_data")


@pytest.mark.parametrize("passes", [[], None])
@pytest.mark.parametrize(
    ("place", "add"),
    [
        *((place, with_initializer) for place in ("main", "body")),
        *((place, with_constant) for place in ("main", "body", "function", "decided body in a function")),
    ],
)
def test_sparse_data_in_side_files_comes_along(tmp_path, place, add, passes):
    proto, tensor = placed(place, add)
    feed = {"x": normal(4), "c": np.array(True)}
    (want,) = run(proto, feed)
    move_out(tensor.values, tmp_path / "values.bin")
    move_out(tensor.indices, tmp_path / "indices.bin")
    (tmp_path / "in.onnx").write_bytes(proto.SerializeToString())
    model = regraft.load(tmp_path / "in.onnx")
    regraft.optimize(model, passes, verify=False)
    (tmp_path / "elsewhere").mkdir()
    regraft.save(model, path := tmp_path / "elsewhere" / "out.onnx")
    np.testing.assert_array_equal(run(onnx.load(path), feed)[0], want)


def test_a_sparse_initializer_that_is_inlined_into_a_function_becomes_a_node():
    model = regraft.load(placed("decided body in a function", with_initializer)[0])
    regraft.optimize(model, verify=False)
    feed = {"x": normal(4), "c": np.array(True)}
    np.testing.assert_array_equal(run(model, feed)[0], run(placed("main", with_initializer)[0], feed)[0])


def test_a_default_of_a_function_in_a_side_file_comes_along(tmp_path):
    proto = in_function("w = Constant<value: tensor = @term>()  y = Add(a, w)")
    proto.functions[0].attribute_proto.append(helper.make_attribute("term", numpy_helper.from_array(normal(4))))
    feed = {"x": normal(4, seed=1), "c": np.array(True)}
    (want,) = run(proto, feed)
    move_out(proto.functions[0].attribute_proto[0].t, tmp_path / "term.bin")
    (tmp_path / "in.onnx").write_bytes(proto.SerializeToString())
    np.testing.assert_array_equal(run(regraft.load(tmp_path / "in.onnx"), feed)[0], want)


_CHAIN = """g (float[n,3] x) => (float[n,3] y) <float s = {2}, float t = {3}, float u = {4}> {
    a = Mul(x, s)  b = Add(a, t)  y = Mul(b, u) }"""


@pytest.mark.parametrize("typed", ["", "a", "a b", "a b s t u"])
def test_a_file_that_typed_all_its_values_still_does(typed):
    proto = parse(_CHAIN)
    for name in typed.split():
        shape = ["n", 3] if name in "ab" else []
        proto.graph.value_info.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
    graph = to_proto(rewritten(proto, None, {"x": normal(2, 3)})).graph
    stated = {
        info.name: [d.dim_param or d.dim_value for d in info.type.tensor_type.shape.dim] for info in graph.value_info
    }
    wanted = {graph.node[0].output[0]: ["n", 3]} if "b" in typed else {}
    wanted |= {item.name: [] for item in graph.initializer if "s" in typed}
    assert len(graph.node) == 2
    assert stated == wanted
