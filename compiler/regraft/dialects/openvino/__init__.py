"""OpenVINO IR: its ops for patterns and replacements, and an empty model to build in."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

from regraft.dialects.openvino.ops import opsets
from regraft.errors import PatternError, suggestion
from regraft.ir.expr import Op
from regraft.ir.model import Model

if TYPE_CHECKING:
    from regraft.dialects.openvino.op_stubs import Ops

__all__ = ["new_model", "op"]


def _prepare(op: Op, inputs: list[Any], attributes: dict[str, Any]) -> None:
    known = opsets.attribute_names(op.name) or ()
    if "exclude_pad" in attributes:  # Python has no keyword with a hyphen
        attributes["exclude-pad"] = attributes.pop("exclude_pad")
    for name in attributes:
        if name not in known:
            raise PatternError(f"{op.name} has no attribute '{name}'.{suggestion(name, known)}")
    counts = [version.inputs for version in opsets.versions_of(op.name)]
    count = sum(item is not ... for item in inputs)
    too_few = count == len(inputs) and all(count < allowed.start for allowed in counts)
    if too_few or all(count >= allowed.stop for allowed in counts):
        raise PatternError(f"{op.name} takes {opsets.counted(counts[0])}, not {count}")


class _Ops:
    """`op.Convolution` is a standard op; `op("extension", "Fused")` is a layer with that version and type."""

    def __getattr__(self, name: str) -> Op:
        if name.startswith("_"):
            raise AttributeError(name)
        if not opsets.versions_of(name):
            raise PatternError(opsets.NOT_NODES.get(name) or opsets.missing_op(name))
        found = self.__dict__[name] = Op(name, "", "openvino", _prepare)
        return found

    def __call__(self, domain: str, name: str) -> Op:
        return Op(name, domain, "openvino")


op = cast("Ops", _Ops())


def new_model() -> Model:
    """An empty IR model, to fill through `model.graph`. IR has no text syntax to write small models in."""
    from regraft.dialects.openvino.dialect import DIALECT

    return DIALECT.new_model()
