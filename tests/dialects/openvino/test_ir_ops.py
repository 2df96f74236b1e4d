"""Kernels, type rules and the table of ops, each judged by OpenVINO."""

import numpy as np
import openvino.opset16 as o
import pytest

import regraft
import regraft.shapes
from regraft import DType
from regraft.dialects.openvino import kernels
from regraft.dialects.openvino.ops import opsets
from regraft.dialects.openvino.shapes import general as shapes
from support import normal
from support.openvino_models import CORE, const, parameter, run, saved

F, SMALL, POSITIVE = normal(2, 3, 4) * 2, np.tanh(normal(2, 3, 4)), np.abs(normal(2, 3, 4)) + 1
N, M = np.array([[7, -7, 0], [5, -9, 12]], np.int32), np.array([2, -3, 5], np.int32)
B, IMAGE, TABLE = N > 0, normal(1, 4, 7, 6), normal(5, 3)
HALVES = np.array([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 0.49, -3.7], np.float32)
ROWS, FAR = const([0, 2, 4, 1]), 2**62


def slice_(x, *lists):
    return o.slice(x, *map(const, lists))


def window(**changed):
    return {"strides": [2, 1], "pads_begin": [1, 0], "pads_end": [0, 2], "dilations": [1, 2]} | changed


def pooling(**changed):
    return window(dilations=[1, 1], pads_end=[0, 1], kernel_shape=[3, 2], **changed)


def each(names, *arguments):
    return [(getattr(o, name), *arguments) for name in names.split()]


# A function, then its arguments. Arrays among them are inputs of the model.
KERNELS = [
    *each("absolute atan asinh ceiling cos cosh erf exp floor identity negative relu sigmoid sign sin sinh", F),
    *each("softplus tanh shape_of", F),
    *each("acos asin atanh tan", SMALL),
    *each("acosh log sqrt", POSITIVE),
    *each("is_nan is_finite", np.array([np.nan, np.inf, 1], np.float32)),
    *each("add subtract multiply divide minimum maximum squared_difference less greater", F, F[0, :, :1]),
    *each("add subtract multiply minimum maximum mod floor_mod equal not_equal less_equal greater_equal", N, M),
    *each("logical_and logical_or logical_xor", B, B[1]),
    (o.logical_not, B),
    (o.divide, abs(N), abs(M)),
    (o.power, POSITIVE, SMALL),
    (o.select, B, N, M),
    (o.clamp, F, -1, 0.5),
    *((o.gelu, F, mode) for mode in ("erf", "tanh")),
    *((o.round, HALVES, mode) for mode in ("half_to_even", "half_away_from_zero")),
    *((o.convert, HALVES, type) for type in ("i32", "boolean", "f16")),
    (o.convert_like, N, F),
    (o.softmax, F, -2),
    *each("reduce_sum reduce_prod reduce_mean reduce_min reduce_max", F, [0, -1], True),
    *each("reduce_sum reduce_max", N, 1, False),
    *each("reduce_logical_and reduce_logical_or", B, [0]),
    (o.matmul, F, normal(5, 3), True, True),
    (o.matmul, F, normal(4), False, True),
    (o.reshape, F, [0, -1], True),
    (o.reshape, F, [4, 6], False),
    (o.squeeze, IMAGE, [0]),
    (o.unsqueeze, F, [-1, 1]),
    (o.transpose, F, [2, 0, 1]),
    (o.transpose, F, const([], np.int64)),
    (slice_, F, [-1, 1], [-FAR, FAR], [-2, 1], [2, 1]),
    (slice_, F, [1], [-9], [1]),
    (o.strided_slice, F, [1, 0, -1], [2, 0, 0], [1, 1, -2], [0, 0, 0], [0, 1, 1], [], [1, 0, 0]),
    (o.strided_slice, F, [0, 0, 1], [0, 0, 3], [1, 1, 1], [0, 0, 0], [0, 0, 0], [1, 0, 0], [], [0, 1, 0]),
    (o.gather, F, const([[-1, 0]]), -2),
    (o.broadcast, M, [2, 2, 3]),
    (o.broadcast, N, const([4, 1, 1]), None, "BIDIRECTIONAL"),
    (o.broadcast, M, const([3, 2]), const([0]), "EXPLICIT"),
    (o.tile, N, [2, 1, 2]),
    (lambda a, b: o.concat([a, b], -1), F, F[..., :1]),
    (o.split, F, -1, 2),
    (o.variadic_split, F, 2, [1, -1, 1]),
    *((o.pad, F, [0, 1, 2], [1, 0, 1], mode) for mode in ("constant", "edge", "reflect", "symmetric")),
    (lambda x: o.range(const(5), o.gather(o.shape_of(x), 0, 0), const(-2), "i32"), F),
    (o.fake_quantize, F, *(const(limit, "f") for limit in (-1, 2, 0, 3)), 5),
    *((o.scatter_elements_update, TABLE, const([[4, 0, -2]]), normal(1, 3), 0, how) for how in ("none", "sum")),
    *((o.embedding_bag_offsets, TABLE, ROWS, const([0, 2, 2]), None, None, how) for how in ("sum", "mean")),
    (o.embedding_bag_offsets_sum, TABLE, ROWS, const([0, 2, 2]), const(3), normal(4)),
    (o.embedding_bag_packed, TABLE, const([[0, 2], [4, 1]]), None, "mean"),
    (o.embedding_bag_packed_sum, TABLE, const([[0, 2], [4, 1]]), normal(2, 2)),
    (o.embedding_segments_sum, TABLE, ROWS, const([0, 0, 2, 2]), const(4), const(1)),
]


def windowed(function, **settings):
    return lambda *operands: function(*operands, **settings)


TYPES_ONLY = [
    *((windowed(o.convolution, **window(auto_pad=p)), IMAGE, normal(3, 4, 3, 2)) for p in ("explicit", "same_upper")),
    (windowed(o.group_convolution, **window(auto_pad="valid")), IMAGE, normal(2, 3, 2, 3, 2)),
    (windowed(o.convolution_backprop_data, **window(output_padding=[1, 0])), IMAGE, normal(4, 3, 3, 2)),
    (windowed(o.group_convolution_backprop_data, **window()), IMAGE, normal(2, 2, 3, 3, 2)),
    *((windowed(o.max_pool, **pooling(rounding_type=way)), IMAGE) for way in ("floor", "ceil")),
    (windowed(o.avg_pool, **pooling(rounding_type="ceil", exclude_pad=True)), IMAGE),
    (windowed(o.interpolate, mode="nearest", shape_calculation_mode="sizes", axes=[2, 3]), IMAGE, [3, 9]),
    (o.gather, F, const([[0], [2]]), 1, 1),
    (o.gather_elements, TABLE, const([[0, 1, 4]]), 0),
    (o.gather_nd, F, const([[1], [2]]), 1),
    (o.reduce_l2, F, [1]),
    (o.mvn, F, const([2]), True, 1e-5, "inside_sqrt"),
    (o.cum_sum, F, const(1)),
    (o.prelu, IMAGE, normal(4)),
    (o.is_inf, F),
    (o.topk, F, 2, 1, "max", "value"),  # no rule: the file's ports tell
]


def build(case, folder, dynamic=False):
    """The file of a case, and its feed."""
    function, *arguments = case
    feed = {f"x{i}": np.ascontiguousarray(item) for i, item in enumerate(arguments) if isinstance(item, np.ndarray)}
    inputs = {name: parameter(name, [-1] * a.ndim if dynamic else a.shape, a.dtype) for name, a in feed.items()}
    node = function(*(inputs.get(f"x{i}", item) for i, item in enumerate(arguments)))
    return saved(folder / f"{dynamic}.xml", node.outputs(), inputs.values()), feed


def label(case):
    return case[0].__name__


@pytest.mark.parametrize("case", KERNELS, ids=label)
def test_kernel(case, tmp_path):
    path, feed = build(case, tmp_path)
    model = regraft.load(path)
    known = {value: feed[value.name] for value in model.graph.inputs}
    known |= {value: value.const.array for value in model.graph.constants}
    for node in model.graph:
        known.update(zip(node.outputs, model.dialect.evaluate(node, [known[v] for v in node.inputs]), strict=True))
    for value, want in zip(model.graph.outputs, run(path, feed), strict=True):
        assert value.type == regraft.TensorType(DType.of(want.dtype), want.shape)
        np.testing.assert_allclose(known[value], want, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize("case", KERNELS + TYPES_ONLY, ids=label)
def test_types_follow_from_the_inputs(case, tmp_path):
    """The file has no fixed size, so it is our rules that must arrive at those of OpenVINO's."""
    static, feed = build(case, tmp_path)
    model = regraft.load(build(case, tmp_path, dynamic=True)[0])
    wanted = CORE.read_model(static).outputs
    for value, port in zip(model.graph.outputs, wanted, strict=True):
        for own, size in zip(value.shape or (), port.shape, strict=False):
            assert not regraft.shapes.differ(own, size)
    regraft.optimize(model, [], input_shapes={name: array.shape for name, array in feed.items()}, verify=False)
    for value, port in zip(model.graph.outputs, wanted, strict=True):
        assert value.dtype is DType.of(port.element_type.to_dtype())
        assert value.shape == tuple(port.shape) or (value.producer.op not in shapes.RULES and value.rank == 3)


def test_each_kernel_has_a_case(tmp_path):
    tested = {node.op for case in KERNELS for node in regraft.load(build(case, tmp_path)[0]).graph}
    assert set(kernels._KERNELS) - tested == {"EmbeddingSegmentsMean"}  # OpenVINO cannot run that one


@pytest.mark.parametrize(
    "case",
    [
        (o.divide, N, -M),  # plugins differ on the rounding of a negative quotient
        (o.divide, N, M * 0),
        (o.multiply, N, M * 0 + 2**30),
        (o.convert, F * 1e3, "i8"),
        (o.maximum, F, F * np.nan),
        (o.gather, F, const([7]), 0),
    ],
    ids=label,
)
def test_no_kernel_where_the_result_depends_on_the_device(case, tmp_path):
    path, feed = build(case, tmp_path)
    (node,) = (model := regraft.load(path)).graph
    assert model.dialect.evaluate(node, [v.const.array if v.const else feed[v.name] for v in node.inputs]) is None


def test_the_table_has_each_op_in_the_opsets_that_openvino_has_it_in():
    from openvino.utils.node_factory import NodeFactory

    def exists(factory, name):
        try:
            return factory.create(name) is not None
        except RuntimeError:
            return False

    for number in range(1, opsets.NEWEST + 1):
        factory = NodeFactory(f"opset{number}")
        assert [n for n in opsets.op_names() if exists(factory, n) and not opsets.signature(n, number)] == []
