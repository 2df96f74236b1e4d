"""What OpenVINO's ops take their integer operands for, and which of their sizes must fit."""

from __future__ import annotations

from collections.abc import Iterable

from regraft.ir.nodes import Node
from regraft.ir.operands import OperandUse, distinct_numbers, shape_or_empty
from regraft.ir.sizes import Dim


def operand_use(node: Node, port: int) -> OperandUse | None:
    shape = shape_or_empty(node.inputs[0])
    match node.op, port:
        case "Gather", 1:
            axes = distinct_numbers(node.inputs[2]) if len(node.inputs) > 2 else []
            return OperandUse("index", shape[int(axes[0]) if axes else 0 :][:1])
        case "GatherElements", 1:
            return OperandUse("index", shape[int(node.attribute("axis", 0)) :][:1])
        case (("GatherND" | "ScatterNDUpdate"), 1):
            depth = next(reversed(shape_or_empty(node.inputs[1])), None)
            indexed = shape[int(node.attribute("batch_dims", 0)) :]
            return OperandUse("index", indexed[:depth] if isinstance(depth, int) else indexed)
        case "OneHot", 0:
            return OperandUse("index", [int(depth) for depth in distinct_numbers(node.inputs[1])])
        case op, 1 if op.startswith(("EmbeddingBag", "EmbeddingSegments")):
            return OperandUse("index", shape[:1])
        case (("EmbeddingBagOffsets" | "EmbeddingBagOffsetsSum"), 2):
            return OperandUse("offsets", shape_or_empty(node.inputs[1]))
        case (("EmbeddingSegmentsSum" | "EmbeddingSegmentsMean"), (2 | 3)):
            return OperandUse("segments" if port == 2 else "count")
        case "Slice", (1 | 2):
            return OperandUse("bound", shape if len(shape) == 1 else ())
        case "Range", (0 | 1):
            return OperandUse("bound")
        case "ReverseSequence", 1:
            return OperandUse("length", shape[int(node.attribute("seq_axis", 1)) :][:1])
    return None


def equal_sizes(node: Node) -> Iterable[tuple[Dim, Dim]]:
    first, second, *_ = [shape_or_empty(value) for value in (*node.inputs, None, None)]
    match node.op:
        case "MatMul":
            summed = first[-2:-1] if node.attribute("transpose_a") else first[-1:]
            return zip(summed, second[-1:] if node.attribute("transpose_b") else second[-2:], strict=False)
        case "Convolution":
            return zip(first[1:2], second[1:2], strict=False)
        case "GroupConvolution" | "GroupConvolutionBackpropData" if len(second) > 2:
            return zip(first[1:2], [second[0] * second[2 if node.op == "GroupConvolution" else 1]], strict=False)
        case "ConvolutionBackpropData" | "BatchNormInference" | "GroupNormalization":
            return zip(first[1:2], second, strict=False)
    return ()
