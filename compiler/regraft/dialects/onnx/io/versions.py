"""Which IR version an ONNX file states."""

from __future__ import annotations

from collections.abc import Iterator

from regraft.ir.model import Model
from regraft.ir.types import ContainerType, DType, Type

# For each domain, the first opset of each IR version. This is `onnx.helper.VERSION_TABLE`, which is slow to import.
_IR_VERSIONS = {
    "": {1: 3, 9: 4, 10: 5, 11: 6, 12: 7, 15: 8, 19: 9, 21: 10, 23: 11, 24: 12, 25: 13, 28: 14},
    "ai.onnx.ml": {1: 3, 2: 6, 3: 8, 4: 9, 5: 10},
    "ai.onnx.training": {1: 7},
    "ai.onnx.preview.training": {1: 7},
}
_LAST_LISTED_OPSETS = {"": 29, "ai.onnx.ml": 5}
_NEW_TYPES: dict[int, tuple[DType | str, ...]] = {
    4: (DType.BF16,),
    6: ("sequence", "map"),
    8: ("optional", "sparse"),
    9: (DType.F8E4M3FN, DType.F8E4M3FNUZ, DType.F8E5M2, DType.F8E5M2FNUZ),
    10: (DType.I4, DType.U4),
    11: (DType.F4E2M1,),
    12: (DType.F8E8M0,),
    13: (DType.I2, DType.U2),
    14: (DType.F6E2M3, DType.F6E3M2),
}
_TYPE_VERSIONS = {type: version for version, types in _NEW_TYPES.items() for type in types}


def ir_version_for(opset: int) -> int:
    """For a new model, whose initializers need not be inputs."""
    return max(4, _listed_version("", opset))


def lowest_ir_version(model: Model) -> int:
    """That of its opsets, or a later one if something else in the model needs it."""
    roots = (model.graph, *model.functions.values())
    versions = [_listed_version(domain, opset) for graph in roots for domain, opset in graph.opsets.items()]
    return max(*versions, *_versions_of_parts(model), *_versions_of_graphs(model))


def _listed_version(domain: str, opset: int) -> int:
    version = max((version for first, version in _IR_VERSIONS.get(domain, {}).items() if first <= opset), default=3)
    if opset > _LAST_LISTED_OPSETS.get(domain, opset):
        from onnx.helper import OP_SET_ID_VERSION_MAP

        return OP_SET_ID_VERSION_MAP.get((domain or "ai.onnx", opset), version)
    return version


def _versions_of_parts(model: Model) -> Iterator[int]:
    yield 3
    for (_, name), function in model.functions.items():
        yield 10 if ":" in name else 8  # a colon marks an overload
        if getattr(function.source, "attribute_proto", None):
            yield 9
    if model.source.training_info:
        yield 7
    if model.source.configuration:
        yield 11


def _versions_of_graphs(model: Model) -> Iterator[int]:
    for graph in model.graphs():
        if model.source.ir_version >= 4 and (graph._constants or any(value.default for value in graph.inputs)):
            yield 4  # before that, every initializer is a constant that is listed as an input
        if getattr(graph.source, "quantization_annotation", None):
            yield 5
        if getattr(graph.source, "sparse_initializer", None):
            yield 6
        # An op of another domain may work on types that the standard opset does not have.
        types = {value.dtype or value.type for value in graph._values.values()}
        types.update(declaration.type for declaration in graph.declarations)
        yield from map(_version_of_type, types)


def _version_of_type(type: Type | DType | None) -> int:
    if isinstance(type, ContainerType):
        return max(_TYPE_VERSIONS.get(type.kind, 3), _version_of_type(type.element))
    dtype = type if type is None or isinstance(type, DType) else type.dtype
    return 3 if dtype is None else _TYPE_VERSIONS.get(dtype, 3)
