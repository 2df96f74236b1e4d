"""Puts QuantizeLinear and DequantizeLinear around the steps, in the forms that runtimes fuse.

Activations are uint8, since ONNX Runtime leaves an int8 activation with two readers in float.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from regraft import Array, Context, DType, Expression, Graph, Node, Value
from regraft.dialects.onnx import op
from regraft_passes.precision.int8.codes import Codes, kernel_of
from regraft_passes.precision.int8.ranges import Site
from regraft_passes.precision.int8.steps import Step, is_layer


class Writer:
    """For one version of the model. It builds the new nodes beside the old ones, and then lets them take over."""

    def __init__(self, sites: Mapping[Value, Site], codes: Mapping[Node, Codes]) -> None:
        self._sites, self._codes = sites, codes
        self._coded: dict[tuple[Graph, Value], Value] = {}  # after DequantizeLinear, and still divided by the factors
        self._stored: dict[Value, Value] = {}

    def write(self, steps: Sequence[Step]) -> None:
        nodes = [self._build(step) for step in steps]
        for step, node in zip(reversed(steps), reversed(nodes), strict=True):
            graph, name = node.graph, step.node.name
            graph.rename(step.node, graph.model.fresh_name("restore"))  # what replaces its result takes this name
            if step.result is None:
                self._replace_added_bias(step)
                graph.replace(step.node.output, node.output)
            elif step.result.uses:
                graph.replace(step.result, self._restored(step.result))
            graph.prune([step.result])
            if name:
                graph.rename(node, name)
        for step in steps:
            if step.kernel is not None and step.kernel.weight.uses:
                self._serve_other_readers(step)

    def _build(self, step: Step) -> Node:
        old, graph = step.node, step.node.graph
        inputs: list[Value | None] = [self._operand(value, old) for value in step.operands]
        inputs += old.inputs[len(inputs) :] if step.kernel is None else self._weight_and_bias(step)
        node = graph.add_node(old.facts, inputs, old.attributes, before=old)
        if step.result is not None:
            self._coded[graph, step.result] = self._through_codes(node.output, self._sites[step.result], old)
        return node

    def _operand(self, value: Value, reader: Node) -> Value:
        if (reader.graph, value) not in self._coded:
            site = self._sites[value]
            even = value if site.factors is None else value * _along_channels(1 / site.factors, site)
            self._coded[reader.graph, value] = self._through_codes(even, site, reader)
        return self._coded[reader.graph, value]

    def _through_codes(self, real: Any, site: Site, before: Node) -> Value:
        graph = before.graph
        scale, zero = graph.add_constant(np.float32(site.coding.scale)), graph.add_constant(np.uint8(site.coding.zero))
        return graph.add(op.DequantizeLinear(op.QuantizeLinear(real, scale, zero), scale, zero), before=before)

    def _restored(self, value: Value) -> Expression:
        site, coded = self._sites[value], self._coded[value.graph, value]
        return coded if site.factors is None else coded * _along_channels(site.factors, site)

    def _stored_codes(self, step: Step) -> Value:
        weight = kernel_of(step).weight
        if weight not in self._stored:
            name = weight.graph.model.fresh_name(f"{weight.name}/codes")
            self._stored[weight] = weight.graph.add_constant(self._codes[step.node].tensor, name)
        return self._stored[weight]

    def _weight_and_bias(self, step: Step) -> list[Value]:
        node, kernel, codes = step.node, kernel_of(step), self._codes[step.node]
        stored: Any = self._stored_codes(step)
        stored = op.Transpose(stored, perm=[1, 0]) if kernel.is_transposed else stored
        zeros = np.zeros(codes.scales.shape, np.int8)
        weight = op.DequantizeLinear(stored, codes.scales, zeros, **_axis(codes, kernel.axis ^ kernel.is_transposed))
        parts = [weight] if node.op == "MatMul" else [weight, self._bias(step, rank=1)]
        return [node.graph.add(part, before=node) for part in parts]

    def _bias(self, step: Step, rank: int) -> Expression:
        """In int32, with the scale of the products that it is added to."""
        codes = self._codes[step.node]
        scales = codes.scales * np.float32(self._sites[step.operands[0]].coding.scale)
        scales = np.tile(scales, kernel_of(step).repeats) if scales.ndim else np.asarray(scales)
        bias = np.rint(codes.biases[step.node] / scales).astype(np.int32).reshape(*[1] * (rank - 1), -1)
        return op.DequantizeLinear(bias, scales, **_axis(codes, rank - 1))

    def _replace_added_bias(self, step: Step) -> None:
        """Where sizes are fixed, ONNX Runtime joins MatMul and Add as a Gemm. With a float bias that runs in float."""
        if step.node.op == "MatMul" and (place := step.bias_port):
            add, port = place
            old = add.inputs[port]
            assert old is not None and old.rank is not None
            add.graph.set_input(add, port, add.graph.add(self._bias(step, old.rank), before=add))
            add.graph.prune([old])

    def _serve_other_readers(self, step: Step) -> None:
        """A tied embedding is looked up in the same codes."""
        kernel, scales = kernel_of(step), self._codes[step.node].scales
        shape = [-1 if axis == kernel.axis else 1 for axis in range(len(kernel.shape))]
        real = op.Cast(self._stored_codes(step), to=DType.F32) * scales.reshape(shape)
        kernel.weight.graph.replace(kernel.weight, real)


def _axis(codes: Codes, axis: int) -> dict[str, int]:
    return {"axis": axis} if codes.scales.ndim else {}


def _along_channels(numbers: Array, site: Site) -> Array:
    assert site.axis is not None
    return numbers.astype(np.float32).reshape(-1, *[1] * (-site.axis - 1))


def shield_float_layers(graph: Graph, context: Context) -> None:
    """ONNX Runtime itself quantizes the weight of a layer that it finds between DequantizeLinear and QuantizeLinear.

    A Clip that changes nothing keeps it from that.
    """
    for node in list(filter(is_layer, graph.walk())):
        if node.op != "MatMul" and _is_dequantized(node.inputs[0]) and not _is_dequantized(node.inputs[1]):
            with graph.model.transaction() as edits:
                node.graph.insert(node, 0, lambda value: op.Clip(value, np.finfo(np.float32).min))
                if not all(map(context.is_legal, edits.changes().added)):
                    edits.undo()


def _is_dequantized(value: Value | None) -> bool:
    """The runtime moves a DequantizeLinear past nodes that only pick elements."""
    while value and value.producer and (value.producer.facts.only_moves or value.producer.op == "MaxPool"):
        value = value.producer.inputs[0]
    return bool(value and value.producer and value.producer.facts.dequantizes)
