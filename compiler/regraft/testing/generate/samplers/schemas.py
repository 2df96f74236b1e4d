"""What ONNX's schemas and a plugin's kernel say about an op, and the sampler for ops that have none of their own."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Mapping
from typing import Any

from regraft.dialects import load_onnx_text
from regraft.dialects.onnx.io.attributes import Kind
from regraft.dialects.onnx.io.types import schema_name
from regraft.dialects.onnx.io.versions import ir_version_for
from regraft.dialects.onnx.ops import traits as onnx_traits
from regraft.dialects.onnx.ops.schemas import ARITHMETIC, facts_for, newest_opset, signature
from regraft.dialects.onnx.ops.spelling import move_to_operands
from regraft.dialects.onnx.sessions import RUNTIME
from regraft.dialects.openvino.ops import facts as openvino_facts
from regraft.dialects.openvino.ops import opsets
from regraft.dialects.openvino.ops import traits as openvino_traits
from regraft.errors import RuntimeRefusal
from regraft.ir.expr import Op
from regraft.ir.ops import defined_op
from regraft.ir.traits import Traits
from regraft.ir.types import DType, TensorType
from regraft.testing.generate.palette import partner_shape
from regraft.testing.generate.sites import Site, Wish, dims, only

# The types that a runtime can be fed, the most usual first.
USUAL_TYPES = {
    DType.F32: 16,
    DType.I32: 2.5,
    DType.I64: 2,
    DType.F16: 2.5,
    DType.F64: 1.5,
    DType.I8: 0.6,
    DType.U8: 0.8,
    DType.BOOL: 0.4,
}
_WITH_OPTIONAL_OUTPUTS = frozenset("LSTM GRU RNN MaxPool LayerNormalization Unique SoftmaxCrossEntropyLoss".split())
_NAMES = {dtype: schema_name(TensorType(dtype)) for dtype in USUAL_TYPES}


@functools.cache
def runnable_types(name: str, opset: int, index: int) -> frozenset[DType] | None:
    """The types that the schema allows for an input, less those for which ONNX Runtime has no kernel."""
    found = signature(name, "", opset)
    variable = found and found.input_type(index)
    if not found or not variable:
        return None
    allowed, version = set(found.allowed.get(variable, {variable})), found.schema.since_version
    kernels = [k for k in RUNTIME.kernels.get(name, ()) if version in k.versions]
    if served := {type for kernel in kernels for type in kernel.types.get(variable, ())}:
        allowed &= served | ({"tensor(float16)"} if "tensor(float)" in served else set())
    return frozenset(dtype for dtype, text in _NAMES.items() if text in allowed) or None


def is_runnable(name: str, opset: int) -> bool:
    """Whether the opset has the op, and ONNX Runtime a kernel for that version or a function to expand it to."""
    found = signature(name, "", opset)
    if found is None or found.schema.deprecated:
        return False
    kernels, version = RUNTIME.kernels.get(name, ()), found.schema.since_version
    expands = found.schema.has_function or found.schema.has_context_dependent_function
    return bool(expands) or any(version in k.versions for k in kernels)


@functools.cache
def is_usable_opset(opset: int) -> bool:
    """Whether the installed onnx knows the opset, and the installed ONNX Runtime loads a model of it."""
    if opset > newest_opset():
        return False
    model = load_onnx_text(
        f'<ir_version: {ir_version_for(opset)}, opset_import: ["": {opset}]> g (float x) => (float y) {{ y = Neg(x) }}'
    )
    try:
        RUNTIME.load(model)()
    except RuntimeRefusal as refusal:
        return refusal.kind != "invalid"
    return True


def has_attribute(name: str, opset: int, attribute: str) -> bool:
    found = signature(name, "", opset)
    return found is None or attribute in found.attribute_kinds


def defaults_of(name: str, opset: int) -> Mapping[str, Any]:
    return facts_for(name, "", {"": opset}, (), {}).defaults


def in_newest_form(op: Op, operands: list[Any], attributes: dict[str, Any]) -> None:
    """Turn the attributes that newer versions of an ONNX op take as inputs into operands."""
    if op.dialect == "onnx" and not op.domain:
        move_to_operands(op.name, operands, attributes)


def has_alike_operands(op: Op) -> bool:
    """Whether a value fits as the op's second operand as readily as its first."""
    traits = _traits(op)
    return op.name in ARITHMETIC | openvino_facts.ARITHMETIC | {"Concat", "MatMul"} or traits.commutative


def breaks_down_if_empty(site: Site) -> bool:
    """Whether the runtime may crash or hang if an operand of the node that is being drawn is empty."""
    weight = site.inputs.get(1) if site.op.name in ("Conv", "ConvTranspose") else None
    return _traits(site.op).on_empty == "may crash" or (weight is not None and weight.const is None)


def _traits(op: Op) -> Traits:
    table = openvino_traits.STANDARD if op.dialect == "openvino" else onnx_traits.STANDARD
    return table.get(op.name, Traits())


def required_inputs(site: Site) -> int:
    """How many inputs the op has at least."""
    op = site.op
    if op.dialect == "openvino":
        return min((version.inputs.start for version in opsets.versions_of(op.name)), default=1)
    if found := signature(op.name, op.domain, site.opset if not op.domain else 1):
        return max(found.required_inputs, default=0) + 1
    facts = defined_op(op.dialect or "", op.domain, op.name)
    if not site.is_open or facts is None or facts.definition is None:
        return 1
    parameters = inspect.signature(facts.definition.kernel or facts.definition.type_rule).parameters.values()
    return max(sum(p.kind is p.POSITIONAL_OR_KEYWORD and p.default is p.empty for p in parameters), 1)


def required_outputs(op: Op, opset: int) -> int:
    found = signature(op.name, op.domain, opset) if op.dialect == "onnx" else None
    return found.output_counts.start if found else 1


def most_outputs(op: Op, opset: int) -> int:
    """How many outputs an op can have, if it has optional ones that leave its meaning as it is. Else 0."""
    found = signature(op.name, "", opset) if op.name in _WITH_OPTIONAL_OUTPUTS and op.dialect == "onnx" else None
    return found.output_counts[-1] if found and not op.domain else 0


def vary_attributes(site: Site, floats_only: bool = False) -> None:
    """Give values to the attributes that the sampler has not set, as far as their kinds and defaults suggest any."""
    op = site.op
    found = signature(op.name, op.domain, site.opset) if op.dialect != "openvino" else None
    defaults: dict[str, Any] = {}  # `...` stands for an attribute that is required
    if found:
        defaults.update(dict.fromkeys(found.required_attributes, ...))
        defaults.update(facts_for(op.name, op.domain, {op.domain: site.opset}, (), {}).defaults)
    elif (facts := defined_op(op.dialect or "", op.domain, op.name)) and facts.definition:
        parameters = inspect.signature(facts.definition.kernel or facts.definition.type_rule).parameters
        for parameter in list(parameters.values())[len(site.inputs) :]:
            if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                defaults[parameter.name] = ... if parameter.default is parameter.empty else parameter.default
    for name, default in sorted(defaults.items()):
        kind = found.attribute_kinds[name] if found else _guessed_kind(name, default)
        absent = [] if default is ... else [None]
        if name in site.attributes or (floats_only and not (isinstance(default, float) and default)):
            continue
        if "eps" in name:
            site.attribute(name, [*absent, 0.1, 1e-3])
        elif floats_only:  # the runtime ends the process on a negative deviation, for one
            site.attribute(name, [None, default * 2, default / 2])
        elif isinstance(default, float) or (default is ... and kind in (None, Kind.FLOAT)):
            site.number(name, [*absent, 0.5, 1.0, 2.0, 0.1, 0.0, -0.5])
        elif kind == Kind.INT:
            site.attribute(name, [*absent, 1, 0, *([2, -1] if default not in (0, 1) or "axis" in name else [])])


def _guessed_kind(name: str, default: Any) -> int | None:
    """The kind of an attribute that no schema describes."""
    return Kind.INT if "axis" in name or type(default) is int else None


def unknown(site: Site) -> None:
    """Operands of one type, mostly of one shape. The search keeps what the runtime accepts."""
    required = required_inputs(site)
    first = site.operand(0, site.wish.at_least(site.draw.pick((0, 2, 4))))
    shape = dims(first)
    for index in range(1, max(required, len(site.patterns))):
        if index < required or site.has(index):
            draw = site.draw.at(index)
            other = {
                "same": shape,
                "partner": partner_shape(draw, site.palette, shape, grows=False, small=True),
                "matrix": (*shape[-1:], site.palette.size(draw)),
                "channels": shape[1:2],
            }[draw.weighted({"same": 3, "partner": 3, "matrix": 1, "channels": 1})]
            accepted = site.drawing.accepted(site.op, index)
            if accepted and accepted <= only(DType.I32, DType.I64):
                site.parameter(index, lambda d: d.pick((0, [0], 1, [1], list(shape))), max(accepted, key=str))
            else:
                site.operand(index, Wish(only(first.dtype), other, stored=0.3))
    vary_attributes(site)
