"""How ONNX's nodes with bodies hand values to them and take their results."""

from __future__ import annotations

from collections.abc import Iterator

from regraft.ir.graph import Graph
from regraft.ir.nodes import Node, Value
from regraft.ir.shapes import numbers


def handovers(node: Node) -> Iterator[tuple[Value, Value]]:
    for body in node.bodies:
        # A Scan of opset 8 has one input more than its body, in front; a Loop's body has one output more.
        given = node.inputs[1:] if node.op == "Scan" and node.version < 9 else node.inputs
        results = body.outputs[1:] if node.op == "Loop" else body.outputs
        pairs = [*zip(given, body.inputs, strict=False), *zip(results, node.outputs, strict=False)]
        if node.op == "Loop":
            pairs += zip(body.outputs, body.inputs[1:], strict=False)
        elif node.op == "Scan" and isinstance(scanned := node.attribute("num_scan_inputs"), int):
            pairs += zip(body.outputs, body.inputs[: len(body.inputs) - scanned], strict=False)
        yield from ((source, target) for source, target in pairs if source is not None)


def may_run(body: Graph) -> bool:
    owner = body.owner
    condition = numbers(owner.inputs[0]) if owner is not None and owner.op == "If" and owner.inputs else None
    if owner is None or not condition:
        return True
    return body is not owner.attribute("else_branch" if condition[0] else "then_branch")
