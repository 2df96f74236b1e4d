"""Quantization annotations and sharding specs follow their values."""

import numpy as np
import onnx
import pytest

import regraft
from regraft.dialects.onnx import to_proto
from support import normal, parse

HEAD = "g (float[2, 4] x) => (float[2, 4] y) "
GRIDS = {"s": np.float32(0.1), "s2": np.float32(0.5)}
CHOICE = """{ c = Constant<value = bool {1}>()  a = Sin(x)  r = If(c) <
    then_branch = t () => (float[2, 4] p) <float inner = {0.25}> { i = Identity(a)  m = Tanh(i)  p = Cos(m) },
    else_branch = e () => (float[2, 4] q) { q = Neg(a) }>  y = Exp(r) }"""


def graphs(graph):
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs(attribute.g)


def optimized(proto, passes=None, **options):
    model = regraft.load(proto).copy()
    regraft.optimize(model, passes, verify=False, **options)
    result = to_proto(model)
    onnx.checker.check_model(result, full_check=True)
    return result


def annotate(graph, **scales):
    for name, scale in scales.items():
        graph.quantization_annotation.add(tensor_name=name).quant_parameter_tensor_names.add(
            key="SCALE_TENSOR", value=scale
        )


def scales(proto):
    """The scale of each annotated value, by the op that makes it, or else by its name."""
    parts = list(graphs(proto.graph))
    makers = {value.name: value.name for graph in parts for value in (*graph.input, *graph.initializer)}
    makers |= {name: node.op_type for graph in parts for node in graph.node for name in node.output}
    stored = {item.name: onnx.numpy_helper.to_array(item) for graph in parts for item in graph.initializer}
    notes = [note for graph in parts for note in graph.quantization_annotation]
    return sorted(
        (makers[note.tensor_name], round(float(stored[note.quant_parameter_tensor_names[0].value]), 2))
        for note in notes
    )


@pytest.mark.parametrize(
    ("body", "annotated", "wanted"),
    [
        ("a = Sin(x)  b = Identity(a)  y = Tanh(b)", {"b": "s"}, [("Sin", 0.1)]),
        ("a = Sin(x)  y = Identity(a)", {"a": "s"}, [("Sin", 0.1)]),
        ("a = Identity(x)  y = Sin(a)", {"a": "s"}, [("x", 0.1)]),
        ("a = Sin(x)  b = Sin(x)  y = Mul(a, b)", {"b": "s"}, [("Sin", 0.1)]),
        ("a = Sin(x)  b = Sin(x)  y = Mul(a, b)", {"a": "s", "b": "s"}, [("Sin", 0.1)]),
        ("a = Sin(x)  b = Identity(a)  y = Tanh(b)", {"a": "s", "b": "s2"}, [("Identity", 0.5), ("Sin", 0.1)]),
        ("unread = Sin(x)  y = Tanh(x)", {"unread": "s", "y": "s2"}, [("Tanh", 0.5)]),
    ],
)
def test_annotations_follow_merged_values(body, annotated, wanted):
    proto = parse(f"{HEAD}{{ {body} }}", **GRIDS)
    annotate(proto.graph, **annotated)
    assert scales(optimized(proto)) == wanted


def test_annotations_leave_an_inlined_body():
    proto = parse(HEAD + CHOICE)
    annotate(proto.graph.node[2].attribute[0].g, i="inner", m="inner", p="inner")
    result = optimized(proto)
    assert len(list(graphs(result.graph))) == 1
    assert scales(result) == [("Cos", 0.25), ("Sin", 0.25), ("Tanh", 0.25)]


def test_annotation_in_a_body_follows_to_an_outer_value():
    proto = parse(HEAD.replace("x)", "x, bool c)") + CHOICE.replace("c = Constant<value = bool {1}>()", ""))
    annotate(proto.graph.node[1].attribute[0].g, i="inner")
    assert scales(optimized(proto)) == [("Sin", 0.25)]


def test_annotations_follow_new_names():
    proto = parse(HEAD + "{ a = Sin(x)  b = Cos(a)  y = Tanh(b) }", **GRIDS)
    annotate(proto.graph, a="s", x="s2")
    result = optimized(proto, rename={"a": "b", "b": "a", "x": "image", "s": "s2", "s2": "s"})
    assert scales(result) == [("Sin", 0.1), ("image", 0.5)]
    assert {
        note.quant_parameter_tensor_names[0].value: note.tensor_name for note in result.graph.quantization_annotation
    } == {"s2": "b", "s": "image"}


def shard(proto, node, **axes):
    proto.ir_version = 11
    if not proto.configuration:
        proto.configuration.add(name="two", num_devices=2)
    configuration = node.device_configurations.add(configuration_id="two", pipeline_stage=1)
    for name, axis in axes.items():
        spec = configuration.sharding_spec.add(tensor_name=name, device=[0, 1])
        spec.sharded_dim.add(axis=axis).simple_sharding.add(num_shards=2)


def shardings(proto):
    """For each node that has a configuration: its op, and the axis at each place among its inputs and outputs."""
    found = []
    for node in (node for graph in graphs(proto.graph) for node in graph.node):
        ports = [*node.input, *node.output]
        for configuration in node.device_configurations:
            assert (configuration.configuration_id, configuration.pipeline_stage) == ("two", 1)
            specs = configuration.sharding_spec
            found.append((node.op_type, {ports.index(spec.tensor_name): spec.sharded_dim[0].axis for spec in specs}))
    return found


@pytest.mark.parametrize(
    ("body", "specs", "wanted"),
    [
        ("b = Identity(x)  c = Tanh(b)  y = Identity(c)", {1: {"b": 0, "c": 1}}, [("Tanh", {0: 0, 1: 1})]),
        ("a = Sin(x)  b = Identity(a)  y = Tanh(b)", {1: {"a": 0, "b": 1}}, []),
        (
            "a = Sin(x)  b = Sin(x)  y = Sub(a, b)",
            {1: {"x": 0, "b": 1}, 2: {"a": 0, "b": 0}},
            [("Sin", {0: 0, 1: 1}), ("Sub", {0: 0})],
        ),
        (
            "m = MatMul(x, w)  y = Add(m, v)",
            {0: {"x": 0, "w": 1, "m": 1}, 1: {"m": 1, "y": 1}},
            [("Gemm", {0: 0, 1: 1, 3: 1})],
        ),
        ("t = Transpose(x)  r = Tanh(t)  y = Transpose(r)", {1: {"t": 0, "r": 0}, 2: {"y": 1}}, [("Tanh", {1: 1})]),
    ],
)
def test_specs_follow_their_values(body, specs, wanted):
    proto = parse(f"{HEAD}{{ {body} }}", w=normal(4, 4), v=normal(4))
    for index, axes in specs.items():
        shard(proto, proto.graph.node[index], **axes)
    assert shardings(optimized(proto)) == wanted


def test_specs_follow_new_names_and_another_opset():
    proto = parse("g (float[2, 4] x) => (float[2, 1] y) { a = Sin(x)  y = ReduceMean<axes = [1]>(a) }", 13)
    shard(proto, proto.graph.node[1], a=1, y=0)
    result = optimized(proto, rename={"a": "y", "y": "a"}, target_opset=18)
    assert (shardings(result), result.ir_version) == ([("ReduceMean", {0: 1, 2: 0})], 11)


def test_specs_leave_an_inlined_body():
    proto = parse(HEAD + CHOICE)
    shard(proto, proto.graph.node[2].attribute[0].g.node[1], i=0, m=1)
    assert shardings(optimized(proto)) == [("Tanh", {0: 0, 1: 1})]


def test_specs_leave_a_function_for_each_call():
    calls = "{ a = Sin(x)  b = own.F(x, a)  c = own.F(a, x)  y = Mul(b, c) }"
    function = '<domain: "own", opset_import: ["": 18]> F (a, x) => (r) { r = Sub(a, x) }'
    proto = parse(HEAD + calls + function, domains='"own": 1')
    shard(proto, proto.functions[0].node[0], a=0, x=1, r=0)
    assert shardings(optimized(proto, ["inline-functions"])) == [("Sub", {0: 0, 1: 1, 2: 0})] * 2
