"""What ONNX's ops take their integer operands for."""

from __future__ import annotations

from regraft.ir.nodes import Node
from regraft.ir.operands import OperandUse, distinct_numbers, shape_or_empty


def operand_use(node: Node, port: int) -> OperandUse | None:
    shape = shape_or_empty(node.inputs[0])
    match node.op, port:
        case (("Gather" | "GatherElements" | "Scatter" | "ScatterElements"), 1):
            return OperandUse("index", shape[node.attribute("axis", 0) :][:1])
        case "GatherBlockQuantized", 1:
            return OperandUse("index", shape[node.attribute("gather_axis", 0) :][:1])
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
