"""What is known about each op."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from typing import Any

import attrs

from regraft.dialects.openvino.io.attributes import read_attribute
from regraft.dialects.openvino.io.types import has_dtype
from regraft.dialects.openvino.ops import opsets, traits
from regraft.ir.model import Model
from regraft.ir.nodes import MAX_SIZES, Node
from regraft.ir.ops import OpFacts, defined_op, facts_with
from regraft.ir.tensors import Tensor
from regraft.ir.traits import FIRST, Axes
from regraft.ir.types import DType


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Families of ops that share a type rule or a sampler.
UNARY = _names(
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceiling Clamp Cos Cosh Elu Erf ErfInv Exp Floor Gelu HSigmoid"
    " HSwish Identity Log LogicalNot Mish Negative Relu Round Sigmoid Sign Sin Sinh SoftPlus SoftSign Sqrt Tan Tanh"
)
ARITHMETIC = _names(
    "Add Subtract Multiply Divide Power Minimum Maximum Mod FloorMod SquaredDifference LogicalAnd LogicalOr LogicalXor"
    " Xor BitwiseAnd BitwiseOr BitwiseXor BitwiseLeftShift BitwiseRightShift"
)
COMPARISONS = _names("Equal NotEqual Less LessEqual Greater GreaterEqual")
REDUCTIONS = frozenset(f"Reduce{name}" for name in _names("L1 L2 LogicalAnd LogicalOr Max Mean Min Prod Sum"))
REGROUPING = _names("Identity Reshape Squeeze Unsqueeze")
OPS_BY_ROLE = {
    **{
        name: name for name in _names("Add Relu Equal Identity Transpose Reshape Squeeze Unsqueeze Slice Concat Gather")
    },
    **{name: name for name in _names("MatMul Less Greater")},
    "LessOrEqual": "LessEqual",
    "GreaterOrEqual": "GreaterEqual",
    "Sub": "Subtract",
    "Mul": "Multiply",
    "Div": "Divide",
    "Pow": "Power",
    "Neg": "Negative",
    "Mod": "FloorMod",
    "Min": "Minimum",
    "Max": "Maximum",
    "Where": "Select",
    "Not": "LogicalNot",
    "Cast": "Convert",
    "Expand": "Broadcast",
    "Shape": "ShapeOf",
}
_ROLES = {name: role for role, name in OPS_BY_ROLE.items()}
# Model Optimizer kept this op to itself, so no opset has it.
OUTSIDE_OPSETS = "EmbeddingSegmentsMean"


@functools.cache
def layer_facts(type: str, version: str) -> OpFacts | None:
    """The facts of a layer of the standard opsets, before `refined`; None for any other version."""
    name = opsets.standard_name(type)
    number = re.fullmatch(r"opset([0-9]{1,4})", version)
    if name == OUTSIDE_OPSETS:
        return standard_facts(name, opsets.NEWEST)
    return number and standard_facts(name, int(number[1]))


def foreign_facts(name: str, domain: str) -> OpFacts:
    return defined_op("openvino", domain, name) or _opaque(name, domain, 1)


@functools.cache
def _opaque(name: str, domain: str, version: int) -> OpFacts:
    return facts_with(traits.FOREIGN.get(name, traits.UNKNOWN), name, domain, version, known=False, effects=True)


@functools.cache
def standard_facts(name: str, opset: int) -> OpFacts:
    found = opsets.signature(name, opset)
    if found is None:
        return _opaque(name, "", opset)
    if found.since != opset:
        return standard_facts(name, found.since)
    own = traits.STANDARD[name]
    return facts_with(
        own,
        name,
        "",
        opset,
        role=_ROLES.get(name),
        effects=own.state is not None,  # a read stays too, since its write is not valid without it
        defaults={"opset": opset, **{key: read_attribute(key, text) for key, text in found.defaults.items()}},
    )


def refined(facts: OpFacts, attributes: Mapping[str, Any], dtype: DType | None, const: Tensor | None) -> OpFacts:
    """The facts of one node. `dtype` and `const` are those of its first input."""
    if facts.domain or not facts.known:
        return facts
    given = {**facts.defaults, **attributes}
    if given.get("auto_broadcast", "numpy") != "numpy":
        return _variant(facts, role=None, commutative=False, elementwise=False, axes=None)
    match facts.name:
        case "Convert":
            target = given.get("destination_type")
            if dtype is not None and target is dtype:
                return identity_convert()
            return _variant(facts, dequantizes=True) if const and _expands(const, target) else facts
        case "GridSample":
            return facts if given.get("mode") == "nearest" else _variant(facts, steps=())
        case "Einsum":
            return facts if "," in str(given.get("equation")) else _variant(facts, layer=None)
        case "Reshape":
            return _with_default(facts, "allowzero", int(not given["special_zero"]))
        case "Divide":
            fills_role = not given["m_pythondiv"] or (dtype is not None and dtype.kind in ("float", "uint"))
        case "FloorMod":
            fills_role = dtype is not None and dtype.is_integer
        case "Gather":
            return _variant(facts, role=None, axes=None) if given.get("batch_dims") else facts
        case "StridedSlice":
            changes_rank = any(any(given[f"{name}_mask"]) for name in ("new_axis", "shrink_axis", "ellipsis"))
            return _variant(facts, axes=None) if changes_rank else facts
        case "Interpolate":
            if facts.version < 4 or any(given.get("pads_begin", ())) or any(given.get("pads_end", ())):
                return _variant(facts, axes=None)
            return facts if facts.version >= 11 else _variant(facts, axes=Axes(named_by=3, listed_in=(1, 2)))
        case "MatMul":
            fills_role = not (given.get("transpose_a") or given.get("transpose_b"))
        case "Squeeze":
            fills_role = not given.get("allow_axis_skip")
        case "Broadcast":
            fills_role = facts.version >= 3 and given["mode"] in ("numpy", "bidirectional")
        case "ShapeOf":
            fills_role = given.get("output_type", DType.I64) is DType.I64
        case _:
            return facts
    return facts if fills_role else _variant(facts, role=None)


def identity_convert() -> OpFacts:
    """A Convert to the type that its input has: the Identity of opsets before 16."""
    return _variant(
        standard_facts("Convert", 1), role="Identity", cheap=True, moves=FIRST, loses_nan=(), exact_integers=None
    )


def _expands(const: Tensor, target: Any) -> bool:
    if not isinstance(target, DType) or target.bits <= const.dtype.bits:
        return False
    return const.size > MAX_SIZES or (target.is_float and const.dtype.bits <= 16)


@functools.cache
def _variant(facts: OpFacts, **changes: Any) -> OpFacts:
    return attrs.evolve(facts, **changes)


@functools.cache
def _with_default(facts: OpFacts, name: str, value: int) -> OpFacts:
    """Lets a generic rule read an attribute under the name that the role gives it."""
    return attrs.evolve(facts, defaults={**facts.defaults, name: value})


def op_problem(node: Node) -> str | None:
    facts = node.facts
    if None in node.inputs:
        return "a layer cannot leave out an input before its last"
    if facts.domain or not facts.known:
        return None
    found = opsets.signature(facts.name, facts.version)
    assert found is not None
    if len(node.inputs) not in found.inputs:
        return f"{facts.name} takes {opsets.counted(found.inputs)}, not {len(node.inputs)}"
    for name in found.required:
        if name not in node.attributes:
            return f"{facts.name} needs the attribute '{name}'"
    if node.source is not None:
        return None  # OpenVINO ignores attributes that it does not know, and files have them
    for name in node.attributes:
        if name not in found.attributes:
            return f"{facts.name} of opset {facts.version} has no attribute '{name}'"
    for value in node.inputs:
        if value and value.dtype and not has_dtype(value.dtype):
            return f"OpenVINO has no element type {value.dtype}"
    return None


def state_problem(model: Model) -> tuple[Node, str] | None:
    reads: dict[str, Node] = {}
    writes: dict[str, Node] = {}
    for graph in model.graphs():
        for node in [node for node in graph._nodes if node.facts.effects and node.facts.known]:
            if node.op in ("ReadValue", "Assign") and not node.domain:
                name = node.attribute("variable_id")
                if (reads if node.op == "ReadValue" else writes).setdefault(name, node) is not node:
                    return node, f"the variable '{name}' has a second {node.op}"
    for own, others, missing in ((reads, writes, "Assign"), (writes, reads, "ReadValue")):
        for name, node in own.items():
            if name not in others:
                return node, f"the variable '{name}' has no {missing}"
    return None
