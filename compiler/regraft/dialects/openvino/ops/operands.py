"""What OpenVINO's ops take their integer operands for."""

from __future__ import annotations

from regraft.ir.nodes import Node
from regraft.ir.operands import OperandUse, distinct_numbers, shape_or_empty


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
