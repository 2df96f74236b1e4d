"""ONNX as a Dialect."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

from regraft.dialects.onnx import installation
from regraft.dialects.onnx.io import reader, writer
from regraft.dialects.onnx.io.encoder import encode_node
from regraft.dialects.onnx.io.protos import pb
from regraft.dialects.onnx.io.side_files import side_files_of
from regraft.dialects.onnx.io.types import read_type, write_type
from regraft.dialects.onnx.io.versions import ir_version_for
from regraft.dialects.onnx.ops import bodies, functions, schemas, sizes, spelling, views
from regraft.dialects.onnx.ops.implied import implied_attribute
from regraft.dialects.onnx.ops.objections import objection
from regraft.dialects.onnx.ops.operands import equal_sizes, operand_use
from regraft.dialects.onnx.shapes import inference
from regraft.ir.dialect import Dialect, RunBody, WeightsPlace, Written
from regraft.ir.inspection import Inspection
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.runtime import Runtime
from regraft.ir.types import Array, Type

DEFAULT_OPSET = 21


class Onnx(Dialect):
    name = "onnx"
    suffixes = (".onnx", ".onnxtxt")
    captures = True
    branches = ("then_branch", "else_branch")
    not_nodes = ("Constant",)

    spell = staticmethod(spelling.spell)
    operands = staticmethod(spelling.operands)
    moved_attribute = staticmethod(spelling.moved_attribute)
    op_names = staticmethod(schemas.op_names)
    op_problem = staticmethod(schemas.op_problem)
    objection = staticmethod(objection)
    fixes_type = staticmethod(schemas.fixes_type)
    view = staticmethod(views.view)
    infer = staticmethod(inference.infer)
    infer_sizes = staticmethod(sizes.infer_sizes)
    body_input_types = staticmethod(inference.body_input_types)
    operand_use = staticmethod(operand_use)
    equal_sizes = staticmethod(equal_sizes)
    typed_alike = staticmethod(schemas.typed_alike)
    with_bodies = staticmethod(bodies.with_bodies)
    handovers = staticmethod(bodies.handovers)
    body_arguments = staticmethod(bodies.body_arguments)
    expand_call = staticmethod(functions.expand_call)

    @property
    def runtime(self) -> Runtime:
        from regraft.dialects.onnx.sessions import RUNTIME

        return RUNTIME

    @property
    def inspection(self) -> Inspection:
        from regraft.dialects.onnx.ops.inspection import INSPECTION

        return INSPECTION

    def read(self, path: Path, lazy: bool = False) -> Model:
        return reader.read(self, path, lazy)

    def side_files(self, path: Path) -> list[Path]:
        return side_files_of(path)

    def write(self, model: Model, path: Path, weights: WeightsPlace = None) -> Written:
        return writer.write(model, path, weights)

    def check_weights(self, model: Model, path: Path, weights: WeightsPlace) -> None:
        writer.check_weights(model, path, weights)

    def new_model(self, opset: int | None = None) -> Model:
        opset = opset or DEFAULT_OPSET
        model = Model(self, {"": opset})
        model.source = pb.ModelProto(ir_version=ir_version_for(opset), producer_name="regraft")
        return model

    def problems(self, model: Model) -> list[str]:
        from regraft.dialects.onnx.io.checker import checker_problems

        return checker_problems(model)

    def retyped(self, source: Any, type: Type) -> Any:
        info = pb.ValueInfoProto()
        if source is not None:
            info.CopyFrom(source)
        write_type(type, info.type)
        return info

    def stated_type(self, source: Any) -> Type | None:
        return None if source is None else read_type(source.type, {})

    def with_notes_of(self, node: Node, other: Node) -> Any:
        if other.source is None or node.bodies or not (other.source.doc_string or other.source.metadata_props):
            return None
        proto = encode_node(node)
        proto.ClearField("metadata_props")
        proto.MergeFrom(
            pb.NodeProto(doc_string=other.source.doc_string or None, metadata_props=other.source.metadata_props)
        )
        return proto

    def opset_problem(self, node: Node, opset: int) -> str | None:
        from regraft.dialects.onnx.opsets.lowering import opset_problem

        return opset_problem(node, opset)

    def attribute_names(self, op: str) -> Collection[str] | None:
        return schemas.attribute_names(op)

    def implied_attribute(self, node: Node, name: str) -> Any:
        return implied_attribute(node, name)

    def installation_notes(self, model: Model) -> list[str]:
        return installation.notes(model)

    def seed(self, node: Node, seed: int) -> None:
        if "seed" not in node.attributes:
            node.attributes = MappingProxyType(
                {**node.attributes, "seed": seed if node.op == "Dropout" else float(seed)}
            )
            node.source = None

    def run_bodies(self, node: Node, operands: Sequence[Any], run_body: RunBody) -> list[Any]:
        from regraft.dialects.onnx.kernels.control_flow import run_bodies

        return run_bodies(node, operands, run_body)

    def evaluate(self, node: Node, operands: Sequence[Array | None]) -> Sequence[Array] | None:
        from regraft.dialects.onnx.kernels import evaluate

        return evaluate(node, operands)

    def fold(self, node: Node, known: Mapping[Value, Array]) -> Sequence[Array] | None:
        from regraft.dialects.onnx.kernels.folding import fold

        return fold(node, known)


DIALECT = Onnx()
