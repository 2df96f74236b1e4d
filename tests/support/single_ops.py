"""Random single ONNX ops with awkward attributes and sizes. Many are invalid on purpose; the runtime is the judge."""

import math
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper, numpy_helper

from regraft.dialects.onnx.ops import schemas

OPSETS = (7, 9, 10, 11, 12, 13, 17, 18, 19, 21, 22, 23)
FLOATS = ("float32", "float32", "float64", "float16")
NUMBERS = (*FLOATS, "int64", "int64", "int32", "uint8", "int8")
FAR = (2**31 - 1, 2**63 - 1, -(2**63), -(2**31), 1000, -1000)
MAKERS = {}


@dataclass
class Case:
    """`inputs` are in the op's newest form; a list stands for an int64 operand."""

    inputs: list
    attributes: dict = field(default_factory=dict)
    outputs: int = 1


class Dice:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def ints(self, count, low, high):
        return [self.int(low, high) for _ in range(count)]

    def pick(self, *items):
        return items[self.int(0, len(items) - 1)]

    def maybe(self, item, chance=0.5):
        return item if self.rng.random() < chance else None

    def shape(self, low=0, high=3):
        return [self.pick(0, 1, 1, 2, 2, 3, 3, 4, 5) for _ in range(self.int(low, high))]

    def axis(self, rank):
        return self.int(-rank, max(rank - 1, 0))

    def axes(self, rank):
        chosen = self.rng.permutation(rank)[: self.int(0, rank)].tolist()
        return [axis - self.pick(0, rank) for axis in chosen + chosen[: self.pick(*[0] * 9, 1)]]

    def partner(self, shape):
        """A shape that broadcasts against `shape`."""
        return [self.pick(dim, dim, 1) if dim != 1 else self.int(0, 3) for dim in shape][self.int(0, len(shape)) :]

    def array(self, shape, dtype="float32", extreme=False):
        dtype = np.dtype(dtype)
        if dtype.kind == "f":
            data = np.asarray(self.rng.integers(-12, 13, shape) / self.pick(1, 2, 3.7), dtype)
            special = [np.nan, np.inf, -np.inf, -0.0, 6e4, 1e-4]
        elif dtype.kind == "b":
            return np.asarray(self.rng.random(shape) < 0.5)
        else:
            data = np.asarray(self.rng.integers(0 if dtype.kind == "u" else -7, 8, shape), dtype)
            special = [np.iinfo(dtype).max, np.iinfo(dtype).max // 3, np.iinfo(dtype).min + 1]
        if extreme and data.size and self.maybe(True, 0.4):
            data.flat[self.int(0, data.size - 1)] = self.pick(*special)
        return data

    def tensor(self, low=0, high=3, dtypes=("float32", "int64"), extreme=False):
        return self.array(self.shape(low, high), self.pick(*dtypes), extreme)

    def indices(self, shape, length):
        return np.asarray(self.rng.integers(-length, max(length, 1) + self.pick(*[0] * 9, 1), shape), np.int64)


def makes(names):
    def register(maker):
        MAKERS.update(dict.fromkeys(names.split(), maker))
        return maker

    return register


def types_for(op):
    return ("bool",) if op in ("And", "Or", "Xor", "Not") else ("uint8", "uint32") if "Bit" in op else NUMBERS


@makes(" ".join(sorted(schemas.UNARY - {"Expm1", "Log1p", "Swish"})) + " IsNaN IsInf NonZero Size")
def _unary(d, op):
    return Case([d.tensor(dtypes=types_for(op), extreme=True)])


@makes(" ".join(sorted(schemas.ARITHMETIC | schemas.COMPARISONS)) + " PRelu")
def _binary(d, op):
    a = d.tensor(dtypes=types_for(op), extreme=True)
    b = d.array(d.partner(a.shape), d.pick(a.dtype, "float32", "int64") if op == "Pow" else a.dtype, True)
    attributes = {"Mod": {"fmod": d.int(0, 1)}, "BitShift": {"direction": d.pick("LEFT", "RIGHT")}}
    return Case(list(d.pick((a, b), (b, a))), attributes.get(op, {}))


@makes("Where")
def _where(d, op):
    a = d.tensor()
    return Case([d.array(d.partner(a.shape), "bool"), a, d.array(d.partner(a.shape), a.dtype)])


@makes("Clip")
def _clip(d, op):
    x = d.tensor(dtypes=NUMBERS, extreme=True)
    return Case([x, d.maybe(d.array((), x.dtype, True)), d.maybe(d.array((), x.dtype, True))])


@makes("Cast")
def _cast(d, op):
    types = (*NUMBERS, "bool", "uint64", "uint16")
    return Case(
        [d.tensor(dtypes=types, extreme=True)], {"to": helper.np_dtype_to_tensor_dtype(np.dtype(d.pick(*types)))}
    )


@makes("QuantizeLinear DequantizeLinear")
def _quantize(d, op):
    shape, stored = d.shape(1), d.pick("uint8", "int8", "int16")
    axis, block = d.axis(len(shape)), d.maybe(2, 0.2)
    scales = d.pick((), (shape[axis],))
    if block:
        scales = [-(-n // block) if i == axis % len(shape) else n for i, n in enumerate(shape)]
    x = d.array(shape, "float32" if op == "QuantizeLinear" else stored, True)
    inputs = [x, np.abs(d.array(scales)) + np.float32(0.5), d.maybe(d.array(scales, stored))]
    return Case(inputs, {"axis": axis if scales else None, "block_size": block})


@makes("Shape")
def _shape(d, op):
    return Case([d.tensor()], {"start": d.maybe(d.int(-5, 5)), "end": d.maybe(d.int(-5, 5))})


@makes("Reshape")
def _reshape(d, op):
    x = d.tensor()
    dims = d.pick(list(x.shape), list(x.shape[::-1]), [x.size], [math.prod(x.shape[:2]), 1, *x.shape[2:]], d.shape())
    return Case([x, [d.pick(dim, dim, dim, 0, -1) for dim in dims]], {"allowzero": d.maybe(1, 0.3)})


@makes("Flatten Softmax LogSoftmax Hardmax")
def _along_axis(d, op):
    x = d.tensor(dtypes=FLOATS, extreme=True)
    return Case([x], {"axis": d.maybe(d.int(-x.ndim, x.ndim), 0.8)})


@makes("Squeeze Unsqueeze")
def _squeeze(d, op):
    x = d.array([d.pick(1, 1, 1, 0, 2) for _ in range(d.int(0, 3))])
    return Case([x, d.maybe(d.axes(x.ndim), 0.7) if op == "Squeeze" else d.axes(x.ndim + d.int(1, 2))])


@makes("Transpose")
def _transpose(d, op):
    x = d.tensor()
    return Case([x], {"perm": d.pick(None, d.rng.permutation(x.ndim).tolist(), d.axes(x.ndim))})


@makes("Concat")
def _concat(d, op):
    shape, dtype = d.shape(1), d.pick("float32", "int64")
    axis = d.axis(len(shape))
    parts = [[d.int(0, 3) if i == axis % len(shape) else n for i, n in enumerate(shape)] for _ in range(d.int(1, 3))]
    return Case([d.array(part, dtype) for part in parts], {"axis": axis})


@makes("Split")
def _split(d, op):
    x, count = d.tensor(1), d.int(1, 3)
    axis = d.axis(x.ndim)
    lengths = d.pick(
        None, None, [], *[np.diff([0, *sorted(d.ints(count - 1, 0, x.shape[axis])), x.shape[axis]]).tolist()] * 3
    )
    return Case([x, lengths], {"axis": axis, "num_outputs": d.maybe(count) if not lengths else None}, count)


@makes("Slice")
def _slice(d, op):
    x = d.tensor(1)
    axes = d.axes(x.ndim)
    starts, ends = ([d.pick(d.int(-6, 6), d.int(-2, 2), d.pick(*FAR)) for _ in axes] for _ in range(2))
    steps = [d.pick(1, 1, 2, 3, -1, -1, -2, d.pick(*FAR)) for _ in axes]
    return Case([x, starts, ends, d.maybe(axes, 0.8), d.maybe(steps, 0.7)])


@makes("Gather")
def _gather(d, op):
    x = d.tensor(1)
    axis = d.axis(x.ndim)
    return Case([x, d.indices(d.shape(0, 2), x.shape[axis])], {"axis": axis})


@makes("GatherElements ScatterElements")
def _elements(d, op):
    x = d.tensor(1)
    axis = d.axis(x.ndim)
    indices = d.indices([d.pick(dim, dim, d.int(0, 3)) for dim in x.shape], x.shape[axis])
    if op == "GatherElements":
        return Case([x, indices], {"axis": axis})
    reduction = d.pick(None, None, "add", "mul", "max", "min")
    return Case([x, indices, d.array(indices.shape, x.dtype)], {"axis": axis, "reduction": reduction})


@makes("GatherND ScatterND")
def _tuples(d, op):
    x = d.tensor(1)
    batch = d.int(0, x.ndim - 1) if op == "GatherND" else 0
    depth, leading = d.int(1, x.ndim - batch), [*x.shape[:batch], *d.shape(0, 2)]
    indices = d.indices([*leading, depth], min(x.shape[batch : batch + depth]))
    if op == "GatherND":
        return Case([x, indices], {"batch_dims": batch or None})
    updates = d.array([*leading, *x.shape[depth:]], x.dtype)
    return Case([x, indices, updates], {"reduction": d.pick(None, None, "add", "mul", "max", "min")})


@makes("Expand Tile")
def _repeat(d, op):
    x = d.tensor()
    return Case([x, d.ints(x.ndim, 0, 3) if op == "Tile" else d.pick(d.partner(x.shape), [*d.shape(0, 1), *x.shape])])


@makes("Pad")
def _pad(d, op):
    x = d.tensor(1)
    axes = d.maybe(d.axes(x.ndim), 0.3)
    pads = [d.pick(0, 0, 1, 2, 4, -1, -2) for _ in range(2 * (x.ndim if axes is None else len(axes)))]
    return Case([x, pads, d.maybe(d.array((), x.dtype)), axes], {"mode": d.pick(None, None, "edge", "reflect", "wrap")})


@makes("Trilu")
def _trilu(d, op):
    return Case([d.tensor(2), d.maybe(np.int64(d.int(-6, 6)))], {"upper": d.int(0, 1)})


@makes("EyeLike")
def _eye(d, op):
    return Case([d.tensor(2, 2)], {"k": d.int(-6, 6), "dtype": d.maybe(onnx.TensorProto.INT32)})


@makes("Range")
def _range(d, op):
    dtype = d.pick("int64", "int32", "float32", "float64")
    return Case([d.array((), dtype), d.array((), dtype), np.asarray(d.pick(1, 2, -1, -3, 0.1, -0.3), dtype)])


@makes("ConstantOfShape")
def _fill(d, op):
    return Case([d.shape()], {"value": d.maybe(numpy_helper.from_array(d.array([1], d.pick(*NUMBERS, "bool"))))})


@makes("CumSum")
def _cumsum(d, op):
    x = d.tensor(1, extreme=True)
    return Case([x, np.int64(d.axis(x.ndim))], {"exclusive": d.int(0, 1), "reverse": d.int(0, 1)})


@makes(" ".join(sorted(schemas.REDUCTIONS)))
def _reduce(d, op):
    x = d.tensor(dtypes=(*FLOATS, "int64", "int32"), extreme=True)
    return Case([x, d.maybe(d.axes(x.ndim), 0.7)], {"keepdims": d.int(0, 1), "noop_with_empty_axes": d.maybe(1, 0.3)})


@makes("ArgMax ArgMin")
def _arg(d, op):
    x = d.tensor(1, extreme=True)
    return Case([x], {"axis": d.axis(x.ndim), "keepdims": d.int(0, 1), "select_last_index": d.maybe(1)})


@makes("TopK")
def _top_k(d, op):
    x = d.tensor(1, extreme=True)
    return Case([x, [d.int(0, 3)]], {"axis": d.axis(x.ndim), "largest": d.maybe(0), "sorted": d.maybe(0, 0.2)}, 2)


@makes("Compress Unique")
def _select(d, op):
    x = d.tensor(1)
    inputs = [x, d.array([d.int(0, 4)], "bool")] if op == "Compress" else [x + 0 if x.size else d.array([2] * x.ndim)]
    return Case(inputs, {"axis": d.maybe(d.axis(x.ndim))}, 1 if op == "Compress" else 4)


@makes("OneHot")
def _one_hot(d, op):
    indices = d.tensor(dtypes=["int64"])
    return Case([indices, np.int64(d.int(1, 5)), d.array([2])], {"axis": d.axis(indices.ndim + 1)})


@makes("MatMul")
def _matmul(d, op):
    a = d.tensor(1, 4)
    right = d.pick([a.shape[-1]], *[[*d.partner(a.shape[:-2]), a.shape[-1], d.int(0, 3)]] * 3)
    return Case([a, d.array(right, a.dtype)])


@makes("Gemm")
def _gemm(d, op):
    (m, k, n), flip_a, flip_b = d.shape(3, 3), d.int(0, 1), d.int(0, 1)
    a, b = d.array((k, m) if flip_a else (m, k)), d.array((n, k) if flip_b else (k, n))
    attributes = {"transA": flip_a, "transB": flip_b, "alpha": d.maybe(0.5), "beta": d.pick(None, 0.0, 2.0)}
    return Case([a, b, d.maybe(d.array(d.partner((m, n)), extreme=True), 0.8)], attributes)


@makes("Einsum")
def _einsum(d, op):
    equation = d.pick(
        "ij,jk", "ij,jk->ki", "...ij,...jk->...ik", "ii->i", "ji", "i...->...", "bi, bj -> bij", "Ba", "i,i"
    )
    lengths = {letter: d.int(1, 3) for letter in "ijkbBa."}  # a size of 0 can abort the runtime
    terms = equation.replace(" ", "").replace("...", ".").partition("->")[0].split(",")
    return Case([d.array([d.pick(*[lengths[c]] * 5, 1) for c in term]) for term in terms], {"equation": equation})


def _window(d, count):
    mode = d.pick(None, None, None, "VALID", "SAME_UPPER", "SAME_LOWER")
    pads = None if mode else d.maybe([d.pick(0, 0, 1, 2) for _ in range(2 * count)])
    strides, dilations = d.maybe(d.ints(count, 1, 4), 0.8), d.maybe(d.ints(count, 1, 2), 0.3)
    return {"auto_pad": mode, "pads": pads, "strides": strides, "dilations": dilations}


@makes("MaxPool AveragePool LpPool")
def _pool(d, op):
    count = d.int(1, 2)
    attributes = _window(d, count) | {"kernel_shape": d.ints(count, 1, 4), "ceil_mode": d.maybe(1)}
    return Case([d.array([d.pick(0, 1, 1, 2), 2, *d.ints(count, 1, 8)])], attributes)


@makes("Conv ConvTranspose")
def _conv(d, op):
    count, group = d.int(1, 2), d.int(1, 2)
    x, attributes = d.array([d.int(1, 2), 2, *d.ints(count, 1, 7)]), _window(d, count) | {"group": group}
    if op == "ConvTranspose":
        attributes |= {
            "output_padding": d.maybe(d.ints(count, 0, 1)),
            "output_shape": d.maybe(d.ints(count, 1, 9), 0.2),
        }
    return Case([x, d.array([2, 2 // group, *d.ints(count, 1, 3)])], attributes)


@makes("GlobalAveragePool GlobalMaxPool")
def _global_pool(d, op):
    return Case([d.tensor(3, 4, ["float32"], True)])


@makes("Resize Upsample")
def _resize(d, op):
    x = d.array([1, 2, *d.ints(2, 1, 10)])
    scales = np.array([1, 1, *(d.pick(1, 2, 0.5, 1.5, 0.7, 1.1, 1 / 3, 2.3) for _ in range(2))], np.float32)
    axes = d.maybe([2, d.pick(3, -1)], 0.3)
    first = 2 if axes else 0
    if op == "Upsample" or d.maybe(True, 0.15):
        return Case([x, scales])
    none, policy = np.zeros(0, np.float32), d.pick(None, None, "not_larger", "not_smaller")
    if d.maybe(True):
        return Case([x, d.maybe(none), scales[first:]], {"axes": axes})
    target = [1, 2, *d.ints(2, 1, 9)][first:]
    return Case([x, d.maybe(none), d.maybe(none), target], {"axes": axes, "keep_aspect_ratio_policy": policy})


@makes("DepthToSpace SpaceToDepth")
def _blocks(d, op):
    mode = d.pick(None, "CRD") if op == "DepthToSpace" else None
    return Case(
        [d.array([d.int(0, 2), *(d.pick(2, 4, 4, 8) for _ in range(3))])], {"blocksize": d.int(1, 2), "mode": mode}
    )


@makes("GridSample")
def _grid_sample(d, op):
    batch = d.int(0, 2)
    return Case([d.array([batch, *d.ints(3, 1, 3)]), d.array([batch, *d.shape(2, 2), 2])])


@makes("LayerNormalization")
def _layer_normalization(d, op):
    x = d.tensor(1, dtypes=["float32"])
    axis = d.axis(x.ndim)
    return Case([x, d.array(x.shape[axis:])], {"axis": axis}, 3)


@makes("LSTM GRU RNN")
def _recurrent(d, op):
    gates, both, hidden = {"LSTM": 4, "GRU": 3, "RNN": 1}[op], d.int(0, 1), d.int(1, 3)
    weights = [d.array([1 + both, gates * hidden, width]) for width in (2, hidden)]
    attributes = {"hidden_size": hidden, "direction": "bidirectional" if both else d.maybe("reverse")}
    return Case([d.array([*d.ints(2, 1, 3), 2]), *weights], attributes, 2 + (op == "LSTM"))


def make_case(op, dice):
    """A NodeProto, its inputs by name, and an opset that has all that the node uses."""
    while True:
        case, opset = MAKERS[op](dice, op), dice.pick(*OPSETS)
        found = schemas.signature(op, "", opset)
        inputs = [np.array(item, np.int64) if isinstance(item, list) else item for item in case.inputs]
        attributes = {name: value for name, value in case.attributes.items() if value is not None}
        since, moved = schemas.MOVED_TO_INPUTS.get(op, (0, ()))
        for index, name in enumerate(moved if opset < since else (), 1):
            if index < len(inputs) and inputs[index] is not None:
                value, inputs[index] = inputs[index], None
                attributes[name] = float(value) if name in ("min", "max", "value") else value.tolist()
                attributes[name] = attributes[name][0] if name == "k" else attributes[name]
        while inputs[-1] is None:
            inputs.pop()
        if found is None or found.schema.deprecated or not attributes.keys() <= found.attribute_kinds.keys():
            continue
        if len(inputs) not in found.input_counts or any(inputs[i] is None for i in found.required_inputs):
            continue
        names = ["" if item is None else f"in{index}" for index, item in enumerate(inputs)]
        node = helper.make_node(op, names, [f"out{index}" for index in range(case.outputs)])
        for name, value in attributes.items():
            node.attribute.append(helper.make_attribute(name, value, attr_type=found.attribute_kinds[name]))
        return node, {name: np.asarray(item) for name, item in zip(names, inputs, strict=True) if name}, opset


def make_model(node, arrays, opset, dice=None):
    """A model and its feeds. Without dice every operand is a constant; with them some are inputs or computed sizes."""
    graph, feeds = helper.make_graph([], "case", [], [onnx.ValueInfoProto(name=name) for name in node.output]), {}

    def feed(name, array, shape):
        graph.input.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape))
        feeds[name] = array

    for name, array in arrays.items():
        is_sizes = array.dtype == np.int64 and array.ndim <= 1 and array.size > 0 and np.abs(array + 0.0).max() < 16
        way = (
            "constant" if dice is None else dice.pick("fed", *["fed" if name == "in0" else "constant"] * 3, "computed")
        )
        if way == "computed" and is_sizes:
            # Each element is a size of an input, plus a number that may be 0.
            lengths = np.maximum(array.ravel(), 0) + dice.pick(0, 0, 1)
            feed(
                f"{name}_source", np.zeros([*lengths, 0], np.float32), [*(f"{name}_{i}" for i in range(array.size)), 0]
            )
            for suffix, data in (("places", np.arange(array.size)), ("offset", array.ravel() - lengths)):
                graph.initializer.append(numpy_helper.from_array(data.reshape(array.shape), f"{name}_{suffix}"))
            graph.node.append(helper.make_node("Shape", [f"{name}_source"], [f"{name}_shape"]))
            graph.node.append(helper.make_node("Gather", [f"{name}_shape", f"{name}_places"], [f"{name}_sizes"]))
            graph.node.append(helper.make_node("Add", [f"{name}_sizes", f"{name}_offset"], [name]))
        elif way == "constant":
            graph.initializer.append(numpy_helper.from_array(array, name))
        else:
            dims = [dice.pick(dim, dim, f"{name}_{axis}", f"size{dim}") for axis, dim in enumerate(array.shape)]
            feed(name, array, dice.maybe(dims, 0.95))
    graph.node.append(node)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10), feeds
