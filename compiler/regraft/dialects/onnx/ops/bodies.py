"""How ONNX's nodes with bodies hand values to them and take their results."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from regraft.errors import PatternError
from regraft.ir.dialect import Spelling
from regraft.ir.graph import Graph
from regraft.ir.nodes import Node, Value
from regraft.ir.types import DType, TensorType, Type, without_shape


def with_bodies(spelling: Spelling, names: Sequence[str], build: Callable[[str, Sequence[Type]], Graph]) -> Spelling:
    op, types = spelling.facts.name, list[Type]()
    if spelling.facts.domain or op not in ("If", "Loop"):
        raise PatternError(f"only the bodies of If and Loop can be given as functions, and not {names[0]} of {op}")
    if op == "Loop":  # the shape of what it carries may change from one trip to the next
        starts = filter(None, spelling.inputs[2:])
        carried = [without_shape(item.type) if isinstance(item, Value) else TensorType(item.dtype) for item in starts]
        types = [TensorType(DType.I64, ()), TensorType(DType.BOOL, ()), *carried]
    bodies = {name: build(name, types) for name in names}
    counts = {len(body.outputs) for body in bodies.values()}
    if len(counts) > 1:
        raise PatternError("both branches of an If must return as many values")
    if op == "Loop" and min(counts) < max(len(types) - 1, 2):
        raise PatternError("a Loop's body must return a tuple: whether to go on, what it carries, and what to stack")
    outputs = min(counts) - (op == "Loop")
    return attrs.evolve(spelling, attributes={**spelling.attributes, **bodies}, outputs=outputs)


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


def body_arguments(
    body: Graph, operands: Sequence[Any], trip: int, results: Sequence[Any], is_forced: bool
) -> list[Any] | None:
    node = body.owner
    assert node is not None
    match node.domain or node.op:
        case "If":
            is_taken = body is node.attribute("then_branch" if np.all(operands[0]) else "else_branch")
            return [] if trip == 0 and (is_taken or is_forced) else None
        case "Loop":
            limit, going = (*operands, None, None)[:2]
            going = results[0] if trip and going is not None else going
            if not is_forced and not ((limit is None or np.all(trip < limit)) and (going is None or np.all(going))):
                return None
            counter_shape, flag_shape = (declared_scalar_shape(value) for value in body.inputs[:2])
            carried = results[1 : len(body.inputs) - 1] if trip else operands[2:]
            return [np.full(counter_shape, trip, np.int64), np.full(flag_shape, True), *carried]
        case "Scan" if node.version >= 9:
            count = len(operands) - node.attribute("num_scan_inputs")
            pieces = []
            for index, array in enumerate(operands[count:]):
                axis, is_backward = (_scan_setting(node, name, index) for name in ("axes", "directions"))
                if trip >= array.shape[axis]:
                    return None
                pieces.append(np.asarray(np.take(array, -1 - trip if is_backward else trip, axis)))
            return [*(results if trip else operands)[:count], *pieces]
        case "SequenceMap" if trip < len(operands[0]):
            return [item[trip] if isinstance(item, list) else item for item in operands]
    return None


def _scan_setting(node: Node, name: str, index: int) -> int:
    settings = node.attribute(f"scan_input_{name}")
    return int(settings[index]) if settings else 0


def declared_scalar_shape(value: Value) -> tuple[int, ...]:
    """ONNX Runtime gives a Loop's counter and condition the rank that the body declares."""
    return (1,) if value.source is not None and value.source.type.tensor_type.shape.dim else ()
