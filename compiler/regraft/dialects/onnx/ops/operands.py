"""What ONNX's ops take their integer operands for, and which of their sizes must fit."""

from __future__ import annotations

from collections.abc import Iterable

from regraft.dialects.onnx.ops import vendor
from regraft.ir.nodes import Node
from regraft.ir.operands import OperandUse, distinct_numbers, shape_or_empty
from regraft.ir.sizes import Dim


def operand_use(node: Node, port: int) -> OperandUse | None:
    if node.domain == vendor.DOMAIN and node.op in vendor.TRAITS:
        return _vendor_operand_use(node, port)
    shape = shape_or_empty(node.inputs[0])
    match node.op, port:
        case (("Gather" | "GatherElements" | "Scatter" | "ScatterElements"), 1):
            return OperandUse("index", shape[node.attribute("axis", 0) :][:1])
        case "RotaryEmbedding", 3:
            return OperandUse("index", shape_or_empty(node.inputs[1])[:1])
        case (("GatherND" | "ScatterND"), 1):
            depth = next(reversed(shape_or_empty(node.inputs[1])), None)
            indexed = shape[node.attribute("batch_dims", 0) :]
            return OperandUse("index", indexed[:depth] if isinstance(depth, int) else indexed)
        case (("SoftmaxCrossEntropyLoss" | "NegativeLogLikelihoodLoss"), 1):
            return OperandUse("index", shape[1:2])
        case "OneHot", 0:
            return OperandUse("index", [int(depth) for depth in distinct_numbers(node.inputs[1])])
        case "EmbeddingSegmentsMean", (1 | 2 | 3):
            return (OperandUse("index", shape[:1]), OperandUse("segments"), OperandUse("count"))[port - 1]
        case "Slice", (1 | 2):
            return OperandUse("bound", shape if len(shape) == 1 else ())
        case "Range", (0 | 1):
            return OperandUse("bound")
        case (("LSTM" | "GRU" | "RNN"), 4):
            return OperandUse("length", shape[node.attribute("layout", 0) :][:1])
        case "ReverseSequence", 1:
            return OperandUse("length", shape[node.attribute("time_axis", 0) :][:1])
    return None


def _vendor_operand_use(node: Node, port: int) -> OperandUse | None:
    shapes = [shape_or_empty(value) for value in (*node.inputs, *[None] * 8)]
    match node.op, port:
        case "GatherBlockQuantized", 1:
            return OperandUse("index", shapes[0][node.attribute("gather_axis", 0) :][:1])
        case (("EmbedLayerNormalization" | "QEmbedLayerNormalization"), (0 | 1 | 8)):
            return OperandUse("index", shapes[{0: 2, 1: 4, 8: 3}[port]][:1])
        case (
            (("EmbedLayerNormalization" | "QEmbedLayerNormalization"), 7)
            | ("Attention", 3)
            | ("QAttention", 5)
            | ("MultiHeadAttention", 4)
        ):
            return OperandUse("length", shapes[0][1:2]) if len(shapes[port]) == 1 else OperandUse("mask")
        case "RotaryEmbedding", 1:
            # A single number is the position of the first token.
            later = [length - 1 for length in shapes[0][-2:-1]] if len(shapes[1]) < 2 else [0]
            return OperandUse("index", [rows - count for rows in shapes[2][:1] for count in later])
        case "GroupQueryAttention", 9:
            return OperandUse("index", shapes[7][:1])
        case "GroupQueryAttention", (5 | 6):  # the position of the last token, and the number of all tokens
            totals = [sum(shapes[3][2:3], length) for length in shapes[0][1:2]] + list(shapes[7][:1])
            return OperandUse("size", [total - 1 if port == 5 else total for total in totals])
        case "DynamicQuantizeLSTM", 4:
            return OperandUse("length", shapes[0][:1])
    return None


def equal_sizes(node: Node) -> Iterable[tuple[Dim, Dim]]:
    first, second, *others = [shape_or_empty(value) for value in (*node.inputs, None, None, None, None)]
    if node.op in ("QLinearMatMul", "QLinearConv"):
        second = others[1]
    if node.attribute("channels_last"):
        return ()
    match node.op:
        case "MatMul" | "MatMulInteger" | "QLinearMatMul" | "DynamicQuantizeMatMul" | "MatMulIntegerToFloat":
            return zip(first[-1:], second[-2:], strict=False)
        case "MatMulNBits":
            return zip(first[-1:], [node.attribute("K", 0)], strict=False)
        case "Gemm":
            summed = first[:1] if node.attribute("transA") else first[1:]
            return zip(summed, second[1:] if node.attribute("transB") else second, strict=False)
        case "Conv" | "ConvInteger" | "QLinearConv" | "FusedConv":
            return zip(first[1:2], [size * node.attribute("group", 1) for size in second[1:2]], strict=False)
        case "ConvTranspose" | "BatchNormalization" | "InstanceNormalization":
            return zip(first[1:2], second, strict=False)
        case "LayerNormalization" | "RMSNormalization" | "PRelu":
            return (pair for pair in zip(first[::-1], second[::-1], strict=False) if 1 not in pair)
        case "LSTM" | "GRU" | "RNN":
            states = [shape for shape in others[3:5] if len(shape) == 3]
            batch = 0 if node.attribute("layout") else 1
            rows = [*others[2], *(state[batch] for state in states)]
            return [
                *zip(first[-1:], second[-1:], strict=False),
                *((state[-1], units) for state in states for units in others[0][-1:]),
                *((size, own) for size in rows for own in first[batch : batch + 1]),
            ]
    return ()
