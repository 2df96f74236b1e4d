"""ONNX: its ops for patterns and replacements, and the way back to a ModelProto."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

from regraft.dialects.onnx.io.encoder import to_proto
from regraft.dialects.onnx.ops import schemas, spelling
from regraft.errors import PatternError, UsageError, suggestion
from regraft.ir.expr import Op
from regraft.ir.model import Model
from regraft.lazy import lazy_exports

if TYPE_CHECKING:
    from regraft.dialects.onnx.op_stubs import Ops
    from regraft.dialects.onnx.ops.outlining import outline
    from regraft.dialects.onnx.opsets.definitions import expand_call
    from regraft.dialects.onnx.opsets.lowering import lower_opset
    from regraft.dialects.onnx.opsets.raising import raise_opset

__all__ = ["expand_call", "lower_opset", "new_model", "op", "outline", "raise_opset", "to_proto"]
_HOMES = {
    "regraft.dialects.onnx.ops.outlining": "outline",
    "regraft.dialects.onnx.opsets.definitions": "expand_call",
    "regraft.dialects.onnx.opsets.lowering": "lower_opset",
    "regraft.dialects.onnx.opsets.raising": "raise_opset",
}

if not TYPE_CHECKING:
    __getattr__, __dir__ = lazy_exports(globals(), _HOMES)


def _prepare(op: Op, inputs: list[Any], attributes: dict[str, Any]) -> None:
    newest = None if attributes else schemas.signature(op.name, "", schemas.newest_opset())
    is_open = bool(inputs) and inputs[-1] is ...
    if newest and (len(inputs) <= newest.input_counts.stop if is_open else len(inputs) in newest.input_counts):
        return  # reading the older versions of every op that a rule names would slow the start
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
