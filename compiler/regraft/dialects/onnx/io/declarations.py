"""The shapes that a file declares for the results of ops that nothing describes, and when to believe them.

People change the inputs of a model and leave its inner declarations as they were. So one sign of that is enough to
believe none of them.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

import attrs

from regraft.dialects.onnx.io.protos import pb
from regraft.dialects.onnx.io.types import is_real_name, read_type, write_type
from regraft.ir.flow import function_of
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.ops import OpFacts
from regraft.ir.sizes import Dim, Size, symbols
from regraft.ir.types import UNKNOWN, TensorType, Type


def finish_reading(model: Model) -> None:
    """Infer the types of a model that was just read, with the declared shapes unless they prove to be stale."""
    graphs = list(model.graph.graphs())  # a function's declarations need not hold for every call
    opaque = (node for graph in graphs for node in graph._nodes if node.facts.is_opaque and not function_of(node))
    declared = {node: node.facts for node in opaque if any(_declared_shape(value.source) for value in node.outputs)}
    for node, facts in declared.items():
        node.facts = _believed(facts)
    model.finish_reading()
    if not declared:
        return
    is_stale = _contradicts_itself(model)
    if is_stale or any(map(_lacks_dynamic_sizes, declared)) or any(node.fault for node in model.graph.walk()):
        for node, facts in declared.items():
            node.facts = facts
            for value in node.outputs if is_stale else ():
                value.source = _without_shape(value.source)  # writing repairs the others, and so removes the sign
        model.finish_reading()


def declared_types(node: Node) -> Sequence[Type]:
    """A size counts if it is a number, or has the name of a size of the model's inputs."""
    named = _sizes_by_declared_name(node.graph.model)
    return () if named is None else [_declared_type(value, named) for value in node.outputs]


def has_retyped_inputs(model: Model) -> bool:
    return any(value.source is not None and value.source.type != info.type for info, value in _inputs(model))


def restate(info: pb.ValueInfoProto, value: Value) -> None:
    """Bring the declaration of an inner value up to date with the changed inputs of the model."""
    if _declared_shape(info):
        write_type(value.type, info.type)
        taken = {dim.name for port in value.graph.model.graph.inputs for dim in _dynamic_sizes(port)}
        for dim, size in zip(info.type.tensor_type.shape.dim, value.shape or (), strict=True):
            if isinstance(size, Size) and not size.name and dim.dim_param in taken:
                dim.ClearField("dim_param")


@functools.cache
def _believed(facts: OpFacts) -> OpFacts:
    return attrs.evolve(facts, typed_by_file=True)


def _declared_shape(info: pb.ValueInfoProto | None) -> Sequence[Dim | None]:
    """Empty if there is none. That includes a scalar's, which many tools write for a shape that they do not know."""
    return () if info is None else getattr(read_type(info.type), "shape", None) or ()


def _without_shape(info: pb.ValueInfoProto | None) -> pb.ValueInfoProto | None:
    if info is None or not _declared_shape(info):
        return info
    copy = pb.ValueInfoProto()
    copy.CopyFrom(info)
    copy.type.tensor_type.ClearField("shape")
    return copy


def _declared_type(value: Value, named: dict[str, Dim | None]) -> Type:
    if not (shape := _declared_shape(value.source)):
        return UNKNOWN
    dims = zip(shape, value.source.type.tensor_type.shape.dim, strict=True)
    return TensorType(value.dtype, tuple(named.get(dim.dim_param) if size is None else size for size, dim in dims))


def _inputs(model: Model) -> Iterator[tuple[pb.ValueInfoProto, Value]]:
    """The inputs that the model still has, each with what the file declared for it."""
    # A renamed input has its old name in its source.
    values = {getattr(value.source, "name", "") or value.name: value for value in model.graph.inputs}
    infos = model.source.graph.input if model.source is not None else ()
    return ((info, values[info.name]) for info in infos if info.name in values)


def _sizes_by_declared_name(model: Model) -> dict[str, Dim | None] | None:
    """What has become of each size that the file's inputs name. None if an input no longer fits its declaration."""
    named: dict[str, Dim | None] = {}
    for info, value in _inputs(model):
        dims = info.type.tensor_type.shape.dim
        if dims and len(dims) != value.rank:
            return None
        for dim, size in zip(dims, value.shape or (), strict=False):
            if dim.HasField("dim_value") and dim.dim_value >= 0 and dim.dim_value != size:
                return None
            if is_real_name(dim.dim_param) and named.setdefault(dim.dim_param, size) != size:
                named[dim.dim_param] = None
    return named


def _dynamic_sizes(value: Value) -> list[Size]:
    return [dim for dim in value.shape or () if isinstance(dim, Size)]


def _contradicts_itself(model: Model) -> bool:
    """Whether a declaration has another rank than was inferred, or a number for another size or for a free one."""
    free = {atom for value in model.graph.inputs for dim in _dynamic_sizes(value) for atom in symbols(dim)}
    for graph in model.graph.graphs():
        pairs = [(value, value.source) for node in graph._nodes for value in node.outputs]
        pairs += zip(graph.outputs, (declaration.source for declaration in graph.declarations), strict=True)
        for value, info in pairs:
            if value.shape is None or not (shape := _declared_shape(info)):
                continue
            if len(shape) != value.rank or any(
                number not in (None, dim) and free.issuperset(symbols(dim))
                for number, dim in zip(shape, value.shape, strict=True)
            ):
                return True
    return False


def _lacks_dynamic_sizes(node: Node) -> bool:
    """Whether its results are declared with fewer dynamic sizes than its data has, as if the model were static."""
    data = next((value for value in node.inputs if value and value.const is None and value.default is None), None)
    if data is None:
        return False
    if data.shape is None:
        is_dynamic = any(value.shape is None or _dynamic_sizes(value) for value in node.graph.model.graph.inputs)
        return is_dynamic and not any(map(_dynamic_sizes, node.outputs))
    count = len(_dynamic_sizes(data))
    # Each axis that the op drops may take a dynamic size along, though hardly the last of them.
    needed = {value: max(count - max(len(data.shape) - value.rank, 0), 1) for value in node.outputs if value.rank}
    return count > 0 and all(len(_dynamic_sizes(value)) < least for value, least in needed.items())
