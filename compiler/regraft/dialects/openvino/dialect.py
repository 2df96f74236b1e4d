"""OpenVINO IR as a Dialect."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

import attrs
import numpy as np

from regraft.dialects.openvino.io import reader, writer
from regraft.dialects.openvino.io.encoder import layer_of
from regraft.dialects.openvino.io.sources import Layer, Net
from regraft.dialects.openvino.ops import bodies, facts, opsets, sizes, spelling, state, views
from regraft.dialects.openvino.ops.miscomputed import objection
from regraft.dialects.openvino.ops.operands import equal_sizes, operand_use
from regraft.dialects.openvino.ops.recognised import recognised
from regraft.dialects.openvino.shapes import inference
from regraft.ir.dialect import Dialect, WeightsPlace, Written
from regraft.ir.inspection import Inspection
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.runtime import Runtime
from regraft.ir.tensors import Tensor
from regraft.ir.types import Array, DType, Type


class _Decompressed(Tensor):
    """What a Convert makes of a 16-bit weight."""

    __slots__ = ("_stored",)

    def __init__(self, stored: Tensor, dtype: DType) -> None:
        super().__init__(dtype, stored.shape)
        self._stored = stored

    def read(self) -> Array:
        return np.asarray(self._stored.array.astype(self.dtype.numpy))


class OpenVino(Dialect):
    name = "openvino"
    suffixes = (".xml",)
    captures = False
    branches = ("then_body", "else_body")
    reshapeable = True
    not_nodes = opsets.NOT_NODES

    spell = staticmethod(spelling.spell)
    op_names = staticmethod(opsets.op_names)
    op_problem = staticmethod(facts.op_problem)
    state_problem = staticmethod(facts.state_problem)
    objection = staticmethod(objection)
    recognised = staticmethod(recognised)
    view = staticmethod(views.view)
    infer = staticmethod(inference.infer)
    infer_sizes = staticmethod(sizes.infer_sizes)
    body_input_types = staticmethod(inference.body_input_types)
    operand_use = staticmethod(operand_use)
    equal_sizes = staticmethod(equal_sizes)
    handovers = staticmethod(bodies.handovers)
    body_arguments = staticmethod(bodies.body_arguments)
    variable = staticmethod(state.variable)
    bound_to_write = staticmethod(state.bound_to_write)

    @property
    def runtime(self) -> Runtime:
        from regraft.dialects.openvino.sessions import RUNTIME

        return RUNTIME

    @property
    def inspection(self) -> Inspection:
        from regraft.dialects.openvino.ops.inspection import INSPECTION

        return INSPECTION

    def read(self, path: Path, lazy: bool = False) -> Model:
        return reader.read(self, path)

    def side_files(self, path: Path) -> list[Path]:
        return list(reader.side_files_of(path))

    def write(self, model: Model, path: Path, weights: WeightsPlace = None) -> Written:
        return writer.write(model, path)

    def check_weights(self, model: Model, path: Path, weights: WeightsPlace) -> None:
        writer.check_weights(path, weights)

    def new_model(self, opset: int | None = None) -> Model:
        model = Model(self, {"": opset or opsets.NEWEST})
        model.source = Net()
        return model

    def problems(self, model: Model) -> list[str]:
        from regraft.dialects.openvino.sessions import reader_problems

        return reader_problems(model)

    def reading_notes(self, model: Model) -> list[str]:
        return list(model.source.notes)

    def has_fixed_name(self, value: Value) -> bool:
        """Version 10 names the outputs of a layer with several after it: `split.0`, `split.1` and so on."""
        model, node = value.graph.model, value.producer
        is_one_of_several = node is not None and len(node.outputs) > 1 and value.source is not None
        return is_one_of_several and value.graph is model.graph and model.source.version == 10

    def retyped(self, source: Any, type: Type) -> Any:
        """The writer takes types from the values, and sees from the source that they have changed."""
        return source

    def with_notes_of(self, node: Node, other: Node) -> Any:
        if not isinstance(other.source, Layer) or not other.source.extras or node.bodies:
            return None
        return attrs.evolve(layer_of(node), extras=other.source.extras)

    def attribute_names(self, op: str) -> frozenset[str] | None:
        return opsets.attribute_names(op)

    def constant(self, value: Value) -> Tensor | None:
        node = value.producer
        if node is None or node.op != "Convert" or node.domain or value.dtype not in (DType.F32, DType.F64):
            return None
        stored = node.inputs[0].const if node.inputs and node.inputs[0] else None
        return _Decompressed(stored, value.dtype) if stored and stored.dtype in (DType.F16, DType.BF16) else None

    def seed(self, node: Node, seed: int) -> None:
        if not any(int(node.attributes.get(name, 0)) for name in ("global_seed", "op_seed")):
            node.attributes = MappingProxyType({**node.attributes, "global_seed": 1, "op_seed": seed})

    def evaluate(self, node: Node, operands: Sequence[Array | None]) -> Sequence[Array] | None:
        from regraft.dialects.openvino.kernels import evaluate

        return evaluate(node, operands)

    def fold(self, node: Node, known: Mapping[Value, Array]) -> Sequence[Array] | None:
        from regraft.dialects.openvino.kernels import fold

        return fold(node, known)


DIALECT = OpenVino()
