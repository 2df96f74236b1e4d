"""A case is a model with feeds. This turns a finished drawing into one, and an author's example too."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from regraft.dialects import as_from_a_file, dialect_named, load, load_onnx_text
from regraft.errors import RegraftError, UsageError
from regraft.execute.feeds.files import Feed
from regraft.ir.graph import Declaration, Graph
from regraft.ir.model import Model
from regraft.ir.nodes import Value
from regraft.ir.sizes import Dim, symbol
from regraft.ir.types import DType, TensorType
from regraft.testing.generate.builder import Drawing
from regraft.testing.generate.choices import Choices, NamedChoice
from regraft.testing.generate.palette import Dims, elements, generator
from regraft.testing.generate.samplers.schemas import is_usable_opset
from regraft.testing.generate.sites import Unfit

# The feeds of a case, the most readable first.
STYLES = ("plain", "positive", "ties", "small", "wide", "zeros", "nan", "infinite", "extreme")
# Each of the older ones is the last before some op changed its form or its meaning.
OPSETS = {21: 5, 18: 3, 17: 2, 13: 2, 12: 2, 11: 1, 10: 0.7, 9: 0.7, 23: 3, 24: 1, 28: 0.7}
SYMBOLS = NamedChoice("symbols", {"none": 12, "batch": 2.5, "shared": 2.5, "separate": 2, "unnamed": 1})


@attrs.frozen
class Case:
    """A model, and feeds to run it on. The first feed runs; the others hold edge values and other sizes."""

    model: Model
    feeds: Sequence[Feed] = attrs.field(default=(), repr=False)
    _arguments: Mapping[str, Any] = attrs.field(factory=dict, repr=False)  # for `optimize`

    def __repr__(self) -> str:
        return f"Case(\n{self.model}\n)"


class LazyFeeds(Sequence[Feed]):
    """Most drawn cases are declined, so their feeds, or those after the first, are made only on demand."""

    def __init__(self, first: Feed | None, later: Callable[[], list[Feed]]) -> None:
        self._first, self._later = first, later

    @functools.cached_property
    def _all(self) -> list[Feed]:
        return ([] if self._first is None else [self._first]) + self._later()

    def __len__(self) -> int:
        return len(self._all)

    def __getitem__(self, index: Any) -> Any:
        return self._first if index == 0 and self._first is not None else self._all[index]


def empty_model(format: str, draw: Choices, opsets: Sequence[int] | None = None) -> Model:
    """Without `opsets`, an ONNX model gets any of OPSETS that the installed packages can handle."""
    if format != "onnx":
        return dialect_named(format).new_model()
    if opsets:
        weights = dict.fromkeys(opsets, 1.0)
    else:
        weights = {opset: weight for opset, weight in OPSETS.items() if is_usable_opset(opset)}
    return dialect_named(format).new_model(draw.weighted(weights))


def finish(drawing: Drawing, outputs: Sequence[Value], draw: Choices, styles: Sequence[str] = STYLES) -> Case:
    """Make these values the outputs, make some sizes symbolic, and draw the feeds."""
    graph = drawing.graph
    graph.set_outputs(list(dict.fromkeys(outputs)))
    graph.prune([*graph.nodes, *graph.constants])
    for value in graph.inputs:
        if not value.uses:
            graph.remove_input(value)
    if not drawing.is_onnx and not suits_openvino(graph):
        raise Unfit("OpenVINO is not to be trusted with empty tensors")
    _name_plainly(drawing)
    ranks = [value.rank for value in graph.outputs]
    free = [value for value in graph.inputs if value.name not in drawing.pinned]
    open_axes = _open_sizes(graph, free, draw.at("symbols"))
    declare_outputs(graph, ranks)

    first = {value.name: drawing.feed[value.name] for value in graph.inputs}
    seed = draw.below(4)

    def feed(style: str, sizes: Mapping[Dim, int]) -> Feed:
        drawn = {}
        for value in free:
            shape = _resized(first[value.name].shape, open_axes.get(value.name, {}), sizes)
            rng = generator(f"{value.name} {style}", seed)
            drawn[value.name] = elements(rng, DType.of(first[value.name].dtype), shape, style)
        return first | drawn

    symbols = list(dict.fromkeys(size for axes in open_axes.values() for size in axes.values()))
    groups = [symbols] if symbols else []  # the symbols get another size all at once, and the first few one by one
    if len(symbols) > 1:
        groups += [[item] for item in symbols[:3]]
    others = (1, 7, 0) if drawing.may_be_empty else (1, 7)

    def later_feeds() -> list[Feed]:
        resized = [feed("plain", dict.fromkeys(group, size)) for size in others for group in groups]
        suitable = [item for item in resized if drawing.is_onnx or suits_openvino(_at_sizes(graph, item))]
        return [*(feed(style, {}) for style in styles if free), *suitable]

    feeds = LazyFeeds(first, later_feeds)
    return Case(as_from_a_file(graph.model), feeds)  # so that a saved counterexample behaves as the drawn one did


def suits_openvino(graph: Graph) -> bool:
    """On empty tensors and on sizes that do not fit, OpenVINO may read past its buffers instead of refusing."""
    values = [*graph.inputs, *graph.constants, *(value for node in graph.nodes for value in node.outputs)]
    has_empty = any(0 in (value.shape or ()) for value in values if value.dtype is not DType.I64)
    return not has_empty and not any(node.fault for node in graph.nodes)


def _at_sizes(graph: Graph, feed: Feed) -> Graph:
    graph = graph.model.copy().graph
    graph.set_input_types({value: TensorType(value.dtype, feed[value.name].shape) for value in graph.inputs})
    return graph


def _resized(shape: Dims, axes: Mapping[int, Dim], sizes: Mapping[Dim, int]) -> Dims:
    return tuple(sizes.get(axes[axis], size) if axis in axes else size for axis, size in enumerate(shape))


def _name_plainly(drawing: Drawing) -> None:
    graph = drawing.graph
    for value in [value for node in graph.nodes for value in node.outputs]:
        if value in drawing.left_out:
            graph.model.log.remove_value(value)
            graph.model.log.set(value, "name", "")
        else:
            graph.rename(value, drawing.name("out" if value.is_output else "t"))


def _open_sizes(graph: Graph, inputs: Sequence[Value], draw: Choices) -> dict[str, dict[int, Dim]]:
    """Make some sizes of the inputs symbolic, and return their symbols by input and axis."""
    kind = draw.named(SYMBOLS)
    symbols: dict[object, Dim] = {}
    opened: dict[str, dict[int, Dim]] = {}
    types = {}
    for value in inputs if kind != "none" else ():
        axes = opened[value.name] = {}
        for axis, size in enumerate(value.shape or ()):
            key = size if kind in ("batch", "shared") else (value.name, axis)
            is_open = axis == 0 if kind == "batch" else not draw.at(key).chance(0.4)
            if is_open:
                name = None if kind == "unnamed" else _symbol_name(len(symbols))
                axes[axis] = symbols.setdefault(key, symbol(name))
        types[value] = TensorType(value.dtype, tuple(axes.get(a, size) for a, size in enumerate(value.shape or ())))
    graph.set_input_types(types)
    return opened


def _symbol_name(number: int) -> str:
    """n, m, k, p, q, r, then n2, m2 and so on."""
    lap, place = divmod(number, 6)
    return "nmkpqr"[place] + "2" * lap


def declare_outputs(graph: Graph, ranks: Sequence[int | None]) -> None:
    """Declare the outputs as exporters do: with the sizes that are fixed, and nothing about the others."""
    declarations = []
    for value, rank in zip(graph.outputs, ranks, strict=True):
        type = value.type
        if isinstance(type, TensorType) and rank is not None:
            sizes = (None,) * rank if value.shape is None else value.shape
            type = TensorType(value.dtype, tuple(size if isinstance(size, int) else None for size in sizes))
        declarations.append(Declaration(type))
    graph.set_outputs(graph.outputs, declarations)


def from_example(example: Any) -> Case:
    """An example is a Case, a model, a path, ONNX text or a function that makes one; alone or with arguments."""
    arguments: dict[str, Any] = {}
    if callable(example):
        example = example()
    if isinstance(example, tuple):
        if len(example) != 2 or not isinstance(example[1], Mapping):
            raise UsageError("an example with arguments is (model, {keywords of optimize})")
        example, arguments = example[0], dict(example[1])
        if callable(example):
            example = example()
    if isinstance(example, Case):
        return attrs.evolve(example, arguments=arguments)
    if isinstance(example, str) and "=>" in example:
        example = load_onnx_text(example)
    if not isinstance(example, Model | str | os.PathLike) and not hasattr(example, "ir_version"):
        raise UsageError(f"an example is a model, a path or ONNX text, not {type(example).__name__}")
    model = example if isinstance(example, Model) else load(example)
    return Case(model, feeds_for(model, arguments.pop("inputs", None)), arguments)


def feeds_for(model: Model, inputs: Any) -> list[Feed]:
    """The given feeds; or generated ones, which are repeated with edge values in their float inputs."""
    from regraft.execute.feeds.files import load_feeds
    from regraft.execute.feeds.generator import generate_feeds, runnable_feeds
    from regraft.execute.sessions.opener import Opener

    if inputs is not None:
        return list(load_feeds(inputs, model))
    try:
        feeds = runnable_feeds(model, Opener(model).open(model))
    except RegraftError:
        return generate_feeds(model, 1)  # whoever runs them reports why they do not run
    floats = {name: item for name, item in feeds[0].items() if isinstance(item, np.ndarray) and item.dtype.kind == "f"}
    for style in STYLES[1:] if floats else ():
        edges = {n: elements(generator(n, 0), DType.of(item.dtype), item.shape, style) for n, item in floats.items()}
        feeds.append(feeds[0] | edges)
    return feeds
