"""ONNX: its ops for patterns and replacements, and the way back to a ModelProto."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

from regraft.dialects.onnx.io.encoder import to_proto
from regraft.dialects.onnx.ops import schemas, spelling
from regraft.dialects.onnx.ops.outlining import outline
from regraft.dialects.onnx.opsets.definitions import expand_call
from regraft.dialects.onnx.opsets.lowering import lower_opset
from regraft.dialects.onnx.opsets.raising import raise_opset
from regraft.errors import PatternError, UsageError, suggestion
from regraft.ir.expr import Op
from regraft.ir.model import Model

if TYPE_CHECKING:
    from regraft.dialects.onnx.op_stubs import Ops

__all__ = ["expand_call", "lower_opset", "new_model", "op", "outline", "raise_opset", "to_proto"]


def _prepare(op: Op, inputs: list[Any], attributes: dict[str, Any]) -> None:
    versions = schemas.versions_of(op.name)
    known = schemas.attribute_names(op.name)
    if known is None:
        return  # the installed onnx lacks the op, so nothing will be matched or made
    for name in attributes:
        if name not in known:
            raise PatternError(f"{op.name} has no attribute '{name}'.{suggestion(name, known)}")
    spelling.move_to_operands(op.name, inputs, attributes)
    count = sum(item is not ... for item in inputs)
    too_few = count == len(inputs) and all(count < version.input_counts.start for version in versions)
    if too_few or all(count >= version.input_counts.stop for version in versions):
        raise PatternError(f"{op.name} takes the inputs ({', '.join(versions[0].input_names)}), not {count}")


class _Ops:
    """`op.Conv` is a standard op; `op("com.example", "Fused")` is one of another domain."""

    def __getattr__(self, name: str) -> Op:
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "Constant":
            raise PatternError("constants are values, not nodes: match one with Const, and make one from an array")
        if not schemas.is_standard(name):
            raise PatternError(schemas.missing_op(name, 0))
        found = self.__dict__[name] = Op(name, "", "onnx", _prepare)
        return found

    def __call__(self, domain: str, name: str) -> Op:
        return Op(name, domain, "onnx")


op = cast("Ops", _Ops())


def new_model(opset: int = 21) -> Model:
    """An empty model, to fill through `model.graph`."""
    from regraft.dialects.onnx.dialect import DIALECT

    if not isinstance(opset, int) or not 1 <= opset <= schemas.newest_opset():
        raise UsageError(f"an opset is a number from 1 to {schemas.newest_opset()}, not {opset!r}")
    return DIALECT.new_model(opset)
