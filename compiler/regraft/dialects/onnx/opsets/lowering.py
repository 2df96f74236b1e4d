"""Lowers a model's opset, and says which nodes stand in the way."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator

from regraft.dialects.onnx.io.types import schema_name
from regraft.dialects.onnx.ops.schemas import signature
from regraft.dialects.onnx.opsets.downgrades import EARLIEST_OPSET, downgraded
from regraft.dialects.onnx.opsets.drafts import Draft, apply_draft, set_opset
from regraft.errors import Decline, UsageError
from regraft.ir import inference
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.types import ContainerType, DType

_FIRST_OPSET_OF = {"sequence": 11, "optional": 15}


def opset_problem(node: Node, opset: int) -> str | None:
    """Why the node cannot be restated as one node of that opset with the same meaning."""
    if opset < EARLIEST_OPSET or opset >= node.graph.opsets.get("", node.graph.model.opsets.get("", 0)):
        return None  # an opset that is out of reach is no fault of a node
    try:
        _draft(node, opset)
    except Decline as decline:
        return str(decline)
    return None


def lower_opset(model: Model, opset: int) -> None:
    """Restate the graph, its bodies and the local functions in an earlier standard opset, with the same meaning.

    Functions that nothing calls and domains that nothing uses are dropped. Raises UsageError, with the model as it
    was, if a node has no equal there: `regraft.optimize(model, target_opset=...)` replaces such nodes first.
    """
    current = model.opsets.get("", opset)
    if opset > current:
        raise UsageError(f"the model has opset {current}, which cannot be lowered to {opset}")
    if opset == current:
        return
    if opset < EARLIEST_OPSET:
        raise UsageError(
            f"opset {opset} is out of reach: the earliest that a model can be lowered to is {EARLIEST_OPSET}"
        )
    with model.transaction():
        model.update(functions=model.called_functions())
        try:
            drafts = list(_drafts(model, opset))
        except Decline as decline:
            raise UsageError(f"opset {opset} is out of reach: {decline}") from None
        _drop_unused_domains(model)
        set_opset(model, opset)
        for draft in drafts:
            operands = list(filter(None, draft.node.inputs))
            apply_draft(draft)
            draft.node.graph.prune(value for value in operands if value.const is not None)
        inference.infer_model(model)


def _drafts(model: Model, opset: int) -> Iterator[Draft]:
    for node in model.nodes():
        try:
            if draft := _draft(node, opset):
                yield draft
        except Decline as decline:
            raise Decline(f"at {node}, {decline}") from None
    for graph in model.graphs():
        for value in (*graph.inputs, *graph.outputs):
            if lacking := _lacking_type([value], opset):
                raise Decline(f"it has no {lacking}, the type of {value}")


def _draft(node: Node, opset: int) -> Draft | None:
    """None for a node that is no standard op."""
    is_standard = not node.domain and ("", node.op) not in node.graph.model.functions
    draft = downgraded(node, opset) if is_standard else None
    if lacking := _lacking_type((*node.inputs, *node.outputs), opset):
        raise Decline(f"opset {opset} has no {lacking}")
    if draft and node.facts.known:
        _check_runtime(node, opset)
    return draft


def _check_runtime(node: Node, opset: int) -> None:
    """A schema may have had a type for longer than ONNX Runtime has a kernel for it."""
    data = node.inputs[0] if node.inputs else None
    if data is None or data.dtype in (None, DType.F32, DType.F16):  # it runs float16 as float32 if it must
        return
    name = schema_name(data.type)
    if _runs(node.op, node.graph.opsets[""], name) and not _runs(node.op, opset, name):
        raise Decline(f"in opset {opset}, ONNX Runtime lacks the op for {data.dtype}")


@functools.cache
def _runs(op: str, opset: int, type_name: str) -> bool:
    """Whether the runtime has a kernel for that type of first input, or can run the op's definition in its place."""
    from regraft.dialects.onnx.sessions import RUNTIME

    found = signature(op, "", opset)
    assert found is not None
    schema, variable = found.schema, found.input_types[0]
    kernels = [kernel for kernel in RUNTIME.kernels.get(op, ()) if schema.since_version in kernel.versions]
    if any(type_name in kernel.types.get(variable, [type_name]) for kernel in kernels):
        return True
    definitions = (*schema.function_opset_versions, *schema.context_dependent_function_opset_versions)
    # It has no arithmetic on bfloat16 for a definition to use.
    return type_name != "tensor(bfloat16)" and any(since <= opset for since in definitions)


def _lacking_type(values: Iterable[Value | None], opset: int) -> str | None:
    """The first of their types that a file of that opset cannot hold."""
    for value in filter(None, values):
        type = value.type
        while isinstance(type, ContainerType) and type.element is not None:
            if opset < _FIRST_OPSET_OF.get(type.kind, 0):
                return type.kind
            type = type.element
        if (name := schema_name(type)) and name not in _tensor_types(opset):
            return str(getattr(type, "dtype", name))
    return None


@functools.cache
def _tensor_types(opset: int) -> frozenset[str]:
    found = [signature(name, "", opset) for name in ("Constant", "Cast")]
    return frozenset(name for item in found if item for names in item.allowed.values() for name in names)


def _drop_unused_domains(model: Model) -> None:
    """A runtime for an early opset would refuse the import of a version that it does not know."""
    used = {"", *(node.domain for node in model.nodes())}
    model.update(opsets={domain: version for domain, version in model.opsets.items() if domain in used})
    for function in model.functions.values():
        own = {domain: version for domain, version in function.opsets.items() if domain in used}
        model.log.set(function, "own_opsets", own)
