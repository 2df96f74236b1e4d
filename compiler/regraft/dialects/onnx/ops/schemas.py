"""What ONNX's schemas say about each op, joined with its traits, and whether a node keeps to them."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from regraft.dialects.onnx.io.attributes import CallerAttribute, has_kind, read_attribute
from regraft.dialects.onnx.io.protos import defs, pb, serialized_default
from regraft.dialects.onnx.io.tensors import TensorReader
from regraft.dialects.onnx.io.types import schema_name
from regraft.dialects.onnx.ops import traits
from regraft.dialects.onnx.ops.vendor import vendor_facts
from regraft.errors import suggestion
from regraft.ir.expr import ROLES
from regraft.ir.nodes import Node, Value
from regraft.ir.ops import OpFacts, defined_op, facts_with

OLDEST_OPSET = 7


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Families of ops that share a type rule or a sampler.
UNARY = _names(
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Celu Cos Cosh Elu Erf Exp Expm1 Floor Gelu HardSigmoid"
    " HardSwish Identity LeakyRelu Log Log1p Mish Neg Not Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh"
    " Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu"
)
ARITHMETIC = _names("Add Sub Mul Div Mod Pow Min Max Sum Mean BitShift BitwiseAnd BitwiseOr BitwiseXor And Or Xor")
COMPARISONS = _names("Equal Less LessOrEqual Greater GreaterOrEqual")
REDUCTIONS = frozenset(f"Reduce{name}" for name in _names("L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"))
REGROUPING = _names("Identity Reshape Squeeze Unsqueeze Flatten")

# Attributes that became inputs: the first version that takes inputs, and the attributes in the order of those inputs.
MOVED_TO_INPUTS: Mapping[str, tuple[int, tuple[str, ...]]] = {
    **dict.fromkeys(REDUCTIONS, (18, ("axes",))),
    **dict.fromkeys(("ReduceSum", "Squeeze", "Unsqueeze"), (13, ("axes",))),
    "Split": (13, ("split",)),
    "Slice": (10, ("starts", "ends", "axes")),
    "Clip": (11, ("min", "max")),
    "Pad": (11, ("pads", "value")),
    "TopK": (10, ("k",)),
    "Dropout": (12, ("ratio",)),
    "Upsample": (9, ("scales",)),
}

# Attributes that came after onnx 1.18, the oldest that is supported. A rule may name them whatever is installed.
_RECENT_ATTRIBUTES = {
    "Attention": ("left_window_size", "right_window_size"),
    "Cast": ("round_mode",),
    "CastLike": ("round_mode",),
    "HammingWindow": ("alpha", "beta"),
    "MeanVarianceNormalization": ("epsilon",),
    "Range": ("stash_type",),
    "SpaceToDepth": ("mode",),
}


@attrs.frozen
class Signature:
    """A schema, read once into plain Python."""

    schema: Any
    input_names: tuple[str, ...]
    input_types: tuple[str, ...]  # a type variable, or a type such as tensor(int64)
    required_inputs: tuple[int, ...]
    homogeneous: bool  # whether the repeats of a last, variadic input share their type
    input_counts: range
    output_counts: range
    allowed: Mapping[str, frozenset[str]]
    attribute_kinds: Mapping[str, int]
    required_attributes: frozenset[str]

    def input_type(self, index: int) -> str | None:
        if index >= len(self.input_types) - 1 and not self.homogeneous:
            return None
        return self.input_types[min(index, len(self.input_types) - 1)] if self.input_types else None


@functools.cache
def newest_opset() -> int:
    return int(defs.schema_version_map()[""][1])


@functools.cache
def signature(name: str, domain: str, version: int) -> Signature | None:
    """The schema of an op in an opset; None if it has none there."""
    try:
        schema = defs.get_schema(name, version, domain)
    except (defs.SchemaError, TypeError, OverflowError):
        return None
    if schema.since_version != version:
        return signature(name, domain, schema.since_version)
    inputs, attributes, options = schema.inputs, schema.attributes, defs.OpSchema.FormalParameterOption
    return Signature(
        schema,
        tuple(item.name for item in inputs),
        tuple(item.type_str for item in inputs),
        tuple(index for index, item in enumerate(inputs) if item.option == options.Single),
        not inputs or inputs[-1].option != options.Variadic or inputs[-1].is_homogeneous,
        range(schema.min_input, schema.max_input + 1),
        range(schema.min_output, schema.max_output + 1),
        {item.type_param_str: frozenset(item.allowed_type_strs) for item in schema.type_constraints},
        {key: int(item.type) for key, item in attributes.items()},  # type: ignore[call-overload]
        frozenset(key for key, item in attributes.items() if item.required),
    )


@functools.cache
def op_names() -> frozenset[str]:
    """The standard ops, with those that only a later onnx has: a rule that names one of them never fires."""
    return frozenset(schema.name for schema in defs.get_all_schemas() if not schema.domain).union(traits.STANDARD)


def is_standard(name: str) -> bool:
    """Whether `op_names` has it, without the time that reading every schema takes."""
    return name in traits.STANDARD or bool(versions_of(name))


def attribute_names(name: str) -> frozenset[str] | None:
    """The attributes of every version of a standard op; None if the installed onnx lacks the op."""
    versions = versions_of(name)
    installed = frozenset(key for version in versions for key in version.attribute_kinds)
    return installed.union(_RECENT_ATTRIBUTES.get(name, ())) if versions else None


@functools.cache
def versions_of(name: str, domain: str = "") -> tuple[Signature, ...]:
    """Every version of an op, newest first."""
    found: list[Signature] = []
    version = newest_opset()
    while version > 0 and (older := signature(name, domain, version)):
        found.append(older)
        version = older.schema.since_version - 1
    return tuple(found)


def facts_for(
    name: str, domain: str, opsets: Mapping[str, int], inputs: Sequence[object], attributes: Mapping[str, Any]
) -> OpFacts:
    """The facts of a node. `inputs` need only be true where an input is given."""
    facts = defined_op("onnx", domain, name) if domain else None
    version = opsets.get(domain, 0)
    facts = facts or vendor_facts(name, domain, version, attributes) or _schema_facts(name, domain, version)
    for value in attributes.values():
        if type(value) is CallerAttribute:
            return _variant(
                facts, matchable=False, role=None, definition=None, random=facts.random or name == "Dropout"
            )
    if name == "Dropout" and len(inputs) > 2 and inputs[2]:
        return _variant(facts, random=True)  # unless a rule shows that it is not in training mode
    if name == "Mod" and attributes.get("fmod"):
        return _variant(facts, role=None)
    if name == "Einsum" and len(inputs) < 2:
        return _variant(facts, layer=None)  # it only moves or sums the elements of one tensor
    if name == "GridSample" and attributes.get("mode") != "nearest":
        return _variant(facts, steps=())
    if facts.axes and (attributes.get("block_size") or (name.endswith("Softmax") and facts.version < 13)):
        return _variant(facts, axes=None)  # blocks have scales of their own, and an old Softmax joins the later axes
    return facts


@functools.cache
def _variant(facts: OpFacts, **changes: Any) -> OpFacts:
    return attrs.evolve(facts, **changes)


@functools.cache
def _schema_facts(name: str, domain: str, version: int) -> OpFacts:
    found = signature(name, domain, version)
    if found is None or (domain not in ("", "ai.onnx.ml")) or (not domain and version > newest_opset()):
        # A standard op in an opset that is not known here may mean something else, so no pattern takes it.
        matchable = bool(domain) or not is_standard(name)
        return facts_with(
            traits.FOREIGN.get(name), name, domain, version, known=False, effects=True, matchable=matchable
        )
    since = found.schema.since_version
    if since != version:
        return _schema_facts(name, domain, since)
    defaults = {key: serialized_default(item) for key, item in found.schema.attributes.items()}
    defaults = {key: _default(data) for key, data in defaults.items() if data}
    if domain:
        return facts_with(traits.MACHINE_LEARNING.get(name), name, domain, since, defaults=defaults)
    moved_in, moved = MOVED_TO_INPUTS.get(name, (0, ()))
    return facts_with(
        traits.STANDARD.get(name),
        name,
        domain,
        since,
        role=name if name in ROLES else None,
        implied_operands=moved if since < moved_in else (),
        defaults=defaults,
    )


def _default(data: bytes) -> Any:
    return read_attribute(pb.AttributeProto.FromString(data), TensorReader(None).read, NotImplemented)


def op_problem(node: Node) -> str | None:
    opsets, facts = node.graph.opsets, node.facts
    if facts.domain not in opsets:
        return f"the model does not import the domain '{facts.domain}'"
    if facts.domain or ("", facts.name) in node.graph.model.functions or opsets[""] > newest_opset():
        return None
    found = signature(facts.name, "", opsets[""])
    if found is None or (found.schema.deprecated and node.source is None):  # runtimes still run some that files hold
        return None if facts.quantizes else missing_op(facts.name, opsets[""])
    if found.schema.since_version != facts.version:
        return f"opset {opsets['']} has version {found.schema.since_version} of {facts.name}, not {facts.version}"
    return _form_problem(found, node) or _type_problem(found, node.inputs)


def is_well_formed(node: Node) -> bool:
    """Whether type rules and kernels can read the node: it fits its schema, and nothing in it is left open.

    A model is not refused for what is left open: an attribute that comes from a caller, or a gap in a list of inputs.
    """
    facts, inputs = node.facts, node.inputs
    found = signature(facts.name, facts.domain, facts.version)
    if found is None or _form_problem(found, node):
        return False
    if node.attributes and CallerAttribute in map(type, node.attributes.values()):
        return False
    is_variadic = found.input_counts.stop > len(found.input_names) + 1
    return not is_variadic or None not in inputs[len(found.input_names) - 1 :]


def _form_problem(found: Signature, node: Node) -> str | None:
    """Why the node's attributes, or its number of inputs or outputs, do not fit the schema."""
    op, inputs, attributes = node.facts.name, node.inputs, node.attributes
    if len(inputs) not in found.input_counts or (
        None in inputs and any(inputs[i] is None for i in found.required_inputs)
    ):
        return f"{op} takes the inputs ({', '.join(found.input_names)}) in opset {node.graph.opsets.get(node.domain)}"
    if len(node.outputs) not in found.output_counts:
        return f"{op} cannot have {len(node.outputs)} outputs"
    for name, value in attributes.items():
        if name not in found.attribute_kinds:
            if not str(name).startswith("__"):
                return f"{op} has no attribute '{name}' in opset {node.graph.opsets.get(node.domain)}"
        elif not has_kind(value, found.attribute_kinds[name]):
            return f"the attribute '{name}' of {op} cannot be {value!r}"
    if found.required_attributes and (missing := found.required_attributes.difference(attributes)):
        return f"{op} needs the attribute '{min(missing)}'"
    return None


def missing_op(name: str, opset: int) -> str:
    versions = versions_of(name)
    if not is_standard(name) and vendor_facts(name, "", opset, {}):
        return f"ONNX has no op '{name}', which is ONNX Runtime's own"
    if not is_standard(name):
        return f"ONNX has no op '{name}'.{suggestion(name, op_names())}"
    if not versions:
        return f"{name} needs a later opset than {newest_opset()}, the newest that the installed onnx knows"
    first = versions[-1].schema.since_version
    return (
        f"{name} needs opset {first}, and the model has {opset}"
        if first > opset
        else f"opset {opset} has dropped {name}"
    )


def _type_problem(found: Signature, inputs: Sequence[Value | None]) -> str | None:
    bound: dict[str, str] = {}
    for index, value in enumerate(inputs):
        variable, actual = found.input_type(index), None if value is None else schema_name(value.type)
        if variable is None or actual is None:
            continue
        if actual not in found.allowed.get(variable, (variable,)):
            return f"{found.schema.name} does not take {actual} as input {index}"
        if bound.setdefault(variable, actual) != actual:
            return f"{found.schema.name} needs inputs of one type, not {bound[variable]} and {actual}"
    return None


def typed_alike(node: Node) -> list[list[Value]]:
    """The inputs and outputs that the op's schema gives one type variable."""
    found = signature(node.op, node.domain, node.version) if node.facts.known and not node.bodies else None
    if found is None:
        return []
    groups: dict[str, list[Value]] = {}
    for index, value in enumerate(node.inputs):
        if value is not None and (variable := found.input_type(index)):
            groups.setdefault(variable, []).append(value)
    outputs = found.schema.outputs
    for index, value in enumerate(node.outputs if outputs else ()):
        formal = outputs[min(index, len(outputs) - 1)]
        if formal.is_homogeneous:
            groups.setdefault(formal.type_str, []).append(value)
    return list(groups.values())


def fixes_type(node: Node, port: int) -> bool:
    found = signature(node.op, node.domain, node.version) if node.facts.known else None
    variable = found.input_type(port) if found else None
    return found is not None and variable is not None and len(found.allowed.get(variable, (variable,))) == 1
