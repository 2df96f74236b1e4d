"""Varies an author's example: its sizes, types, constants and attributes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from types import MappingProxyType
from typing import Any

import attrs
import numpy as np

from regraft.dialects import as_from_a_file
from regraft.errors import Decline, RegraftError
from regraft.ir.graph import Graph
from regraft.ir.inference import infer_model
from regraft.ir.nodes import Node, Value
from regraft.ir.sizes import symbol
from regraft.ir.tensors import Tensor
from regraft.ir.types import Array, DType, TensorType
from regraft.testing.generate.cases import Case, LazyFeeds, declare_outputs, feeds_for, suits_openvino
from regraft.testing.generate.choices import Choices
from regraft.testing.generate.mentions import Mentions
from regraft.testing.generate.palette import Palette, cast, generator
from regraft.testing.generate.sites import Unfit

_TRIES = 8
_MOST_ELEMENTS = 1 << 22  # of a tensor that has grown
_LONGEST_PARAMETER = 12  # a longer list of integers is data, and no shape or list of axes
# These name types, or must agree with the number of outputs.
_KEPT_ATTRIBUTES = frozenset(
    "to dtype output_dtype output_datatype stash_type precision num_outputs training_mode sorted".split()
)
_ALTERNATIVES = (
    ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"),
    ("constant", "edge", "reflect"),
    ("DCR", "CRD"),
    ("forward", "reverse"),
    ("nearest", "linear"),
    ("half_pixel", "asymmetric", "align_corners"),
    ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
    ("none", "add", "mul", "tanh"),
)


def varied(case: Case, mentions: Mentions, draw: Choices) -> Case:
    """The case with one or two changes. Raises Unfit if they leave no valid model."""
    model = case.model.copy()
    graph, is_onnx = model.graph, model.dialect.name == "onnx"
    types = [value.type for value in graph.inputs]
    declared = [getattr(item.type, "shape", None) for item in graph.declarations]
    ranks = [None if shape is None else len(shape) for shape in declared]  # for outputs whose rank is not proven
    palette = Palette(draw.at("palette"), mentions, rounds=True)
    changes: dict[Callable[[Graph, Palette, Choices], None], float] = {_resize: 5, _fix_or_open: 3, _refill: 3}
    if is_onnx:  # OpenVINO may read past its buffers where a node makes no sense, instead of refusing it
        changes |= {_nudge_parameter: 1.5, _change_attribute: 3, _retype: 0.7}
    version = model.log.version
    try:
        left = draw.weighted({1: 3, 2: 1})
        for number in range(_TRIES):  # a change may find nothing of its kind
            own, earlier = draw.at(number), model.log.version
            own.weighted(changes)(graph, palette, own)
            left -= model.log.version != earlier
            if not left:
                break
        if model.log.version == version:
            raise Unfit("there was nothing to change")
        infer_model(model)
        values = [*graph.inputs, *(value for node in graph.nodes for value in node.outputs)]
        if any(node.fault for node in graph.nodes) or not (is_onnx or suits_openvino(graph)):
            raise Unfit("the changes do not fit together")
        if any(_count(value) > _MOST_ELEMENTS or min(_fixed_sizes(value), default=1) < 1 for value in values):
            raise Unfit("a tensor has become empty or too large")
        declare_outputs(
            graph, [old if new.rank is None else new.rank for new, old in zip(graph.outputs, ranks, strict=True)]
        )
        model = as_from_a_file(model)
    except (RegraftError, Decline) as error:
        raise Unfit(str(error)) from None
    if is_onnx and (problems := model.dialect.problems(model)) and problems != model.dialect.problems(case.model):
        raise Unfit(problems[0])
    if [value.type for value in graph.inputs] == types:
        return attrs.evolve(case, model=model)
    return attrs.evolve(case, model=model, feeds=LazyFeeds(None, functools.partial(feeds_for, model, None)))


def _fixed_sizes(value: Value) -> list[int]:
    return [size for size in value.shape or () if isinstance(size, int)]


def _count(value: Value) -> int:
    return math.prod(_fixed_sizes(value))


def _is_parameter(value: Value) -> bool:
    return value.dtype is DType.I64 and (value.rank or 0) <= 1 and _count(value) <= _LONGEST_PARAMETER


def _stored(graph: Graph) -> list[tuple[Value, Array]]:
    usable = (value for value in graph.constants if value.uses and not value.is_output)
    return [(v, v.const.array) for v in usable if v.const and v.const.size and v.const.array.dtype.kind in "fiu"]


def _put(graph: Graph, old: Value, data: Array) -> None:
    name, new = old.name, graph.add_constant(Tensor.of(data))
    for reader, port in list(old.uses):
        reader.graph.set_input(reader, port, new)
    graph.prune([old])
    graph.rename(new, name)


def _resize(graph: Graph, palette: Palette, draw: Choices) -> None:
    """Give one size another value: wherever it occurs, at times in its multiples too, or at one axis of the inputs."""
    stored = _stored(graph)
    holders = [*graph.inputs, *(value for value, _ in stored if not _is_parameter(value))]
    if not (sizes := sorted({size for value in holders for size in _fixed_sizes(value) if size})):
        return
    old = draw.pick(sizes)
    others = [old + 1, old - 1, old + 2, 2 * old, 2 * old + 1, old // 2, old + old // 2, 3 * old, 1, old + 3, old + 8]
    new = max(draw.pick([*others, palette.size(draw), palette.size(draw)]), 1)
    reach = draw.weighted({"everywhere": 5, "multiples": 2, "one axis": 2} if old > 1 else {"one axis": 1})

    def changed(size: Any) -> Any:
        is_reached = type(size) is int and size > 0 and (size == old or (reach == "multiples" and size % old == 0))
        return size // old * new if is_reached else size

    if reach == "one axis":
        places = [axis for value in graph.inputs for axis, size in enumerate(value.shape or ()) if size == old]
        axes = {draw.pick(places)} if places else set()
    else:
        axes = set(range(max((value.rank or 0) for value in holders)))
        for value, data in stored:
            if _is_parameter(value) and not draw.chance(0.2):
                _put(graph, value, np.reshape([changed(number) for number in data.ravel().tolist()], data.shape))
            elif not _is_parameter(value) and (shape := tuple(map(changed, data.shape))) != data.shape:
                if math.prod(shape) > _MOST_ELEMENTS:
                    raise Unfit("a constant would be too large")
                _put(graph, value, _resized(data, shape, generator(value.name, draw.below(4))))
        for node in graph.nodes if graph.model.dialect.name == "onnx" else ():
            for name in ("group", "hidden_size"):
                if name in node.attributes and old > 1:
                    _set_attribute(node, name, changed(node.attributes[name]))
    graph.set_input_types(
        {
            value: TensorType(value.dtype, tuple(changed(n) if a in axes else n for a, n in enumerate(value.shape)))
            for value in graph.inputs
            if value.shape and value.default is None and isinstance(value.type, TensorType)
        }
    )


def _resized(data: Array, shape: tuple[int, ...], random: np.random.Generator) -> Array:
    """A sorted list of integers keeps its order and its ends, since it may hold offsets or the ids of segments."""
    if data.ndim == 1 and data.dtype.kind != "f" and (data[:-1] <= data[1:]).all():
        return np.asarray(data[np.linspace(0, len(data) - 1, shape[0]).round().astype(int)])
    return random.choice(data.ravel(), shape)


def _fix_or_open(graph: Graph, palette: Palette, draw: Choices) -> None:
    """Give a symbolic size of the inputs a number, or leave a fixed one open."""
    inputs = [value for value in graph.inputs if value.shape and value.default is None]
    if not inputs:
        return
    old = draw.pick([size for value in inputs for size in value.shape or ()])
    if isinstance(old, int) and not draw.chance(0.3):
        return
    new = symbol(f"size{old}") if isinstance(old, int) else draw.pick((2, 3, 1, 4, 5, 6, 7, 8, 9, 12, 16))
    graph.set_input_types(
        {v: TensorType(v.dtype, tuple(new if size == old else size for size in v.shape or ())) for v in inputs}
    )


def _retype(graph: Graph, palette: Palette, draw: Choices) -> None:
    """Another type of float in the place of float32."""
    dtype = draw.pick((DType.F16, DType.F64))
    for value, data in _stored(graph):
        if value.dtype is DType.F32:
            _put(graph, value, cast(data, dtype))
    inputs = [value for value in graph.inputs if value.dtype is DType.F32 and value.default is None]
    graph.set_input_types({value: TensorType(dtype, value.shape) for value in inputs})


def _refill(graph: Graph, palette: Palette, draw: Choices) -> None:
    """Give some weights other numbers. Positive ones stay so, since they may be scales or variances."""
    weights = [(v, data) for v, data in _stored(graph) if data.dtype.kind == "f" or data.dtype.itemsize == 1]
    for value, data in draw.some(weights) if weights else ():
        own, style = draw.at(value.name), "positive" if (data > 0).all() else "weight"
        numbers = palette.constant(own, f"{value.name} {own.below(1000)}", DType.of(data.dtype), data.shape, style)
        _put(graph, value, numbers)


def _nudge_parameter(graph: Graph, palette: Palette, draw: Choices) -> None:
    if parameters := [(value, data) for value, data in _stored(graph) if _is_parameter(value)]:
        value, data = draw.pick(parameters)
        _put(graph, value, cast(_nudged(data.ravel().tolist(), draw), DType.I64).reshape(data.shape))


def _nudged(numbers: list[int], draw: Choices) -> list[int]:
    if len(set(numbers)) > 1 and draw.chance(0.3):
        return draw.shuffled(numbers)
    at, step = draw.below(len(numbers)), draw.pick((1, -1, 2))
    return [n + step if place == at and abs(n) < 2**31 else n for place, n in enumerate(numbers)]


def _change_attribute(graph: Graph, palette: Palette, draw: Choices) -> None:
    """Change one that is given or has a default, or leave one out. Only the standard's ops are checked for sense."""
    nodes = [node for node in graph.nodes if not node.domain and not node.bodies]
    places = [(n, name) for n in nodes for name in sorted({*n.attributes, *n.facts.defaults} - _KEPT_ATTRIBUTES)]
    if not places:
        return
    node, name = draw.pick(places)
    old: Any = node.attributes.get(name, node.facts.defaults.get(name))
    new: Any = None
    if name in node.attributes and draw.chance(0.15):
        pass
    elif isinstance(old, float):
        new = old * draw.pick((2.0, 0.5, 10.0)) or 0.5
    elif isinstance(old, int):
        new = 1 - old if old in (0, 1) and name not in ("axis", "group") else _nudged([old], draw)[0]
    elif isinstance(old, tuple) and old and all(isinstance(number, int) for number in old):
        lowest = min(*old, 1 if name in ("strides", "dilations", "kernel_shape") else 0)
        new = tuple(max(number, lowest) for number in _nudged(list(old), draw))
    elif isinstance(old, str):
        new = draw.pick(next((words for words in _ALTERNATIVES if old in words), (old,)))
    _set_attribute(node, name, new)


def _set_attribute(node: Node, name: str, value: Any) -> None:
    """In place, so that the node and its outputs keep their names."""
    attributes = {key: item for key, item in {**node.attributes, name: value}.items() if item is not None}
    log = node.graph.model.log
    log.set(node, "source", None)
    log.set(node, "attributes", MappingProxyType(attributes))
