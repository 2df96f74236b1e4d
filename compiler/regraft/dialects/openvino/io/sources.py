"""What a file says beyond the graph, kept in `source` fields so that it is written back."""

from __future__ import annotations

from collections.abc import Mapping

import attrs

from regraft.dialects.openvino.io.markup import Markup
from regraft.ir.tensors import Tensor
from regraft.ir.types import UNKNOWN, TensorType


@attrs.frozen(eq=False)
class Net:
    """The source of a model or a body."""

    version: int = 11
    attributes: Mapping[str, str] = attrs.field(factory=dict)
    extras: tuple[Markup, ...] = ()  # rt_info and the like
    notes: tuple[str, ...] = ()  # of a model: what the reader passed over


@attrs.define(eq=False)
class Layer:
    """The source of a node, or the Parameter, Const or Result layer that a value or an output stands for."""

    attributes: Mapping[str, str]  # of the element: name, type, version and any others
    data: Mapping[str, str]
    extras: tuple[Markup, ...]
    input_extras: tuple[tuple[Markup, ...], ...]
    input_types: tuple[TensorType, ...]
    output_types: tuple[TensorType, ...]
    settings: tuple[Tensor | None, ...] = ()  # its short constant operands, on which those types may rest


@attrs.frozen(eq=False)
class Port:
    """The source of a value."""

    name: str  # the name that the reader gave the value, by which a later change shows
    names: tuple[str, ...] = ()  # its tensor names
    extras: tuple[Markup, ...] = ()
    layer: Layer | None = None  # of an input or a constant
    declared: TensorType = UNKNOWN  # of an input: what its layer says


@attrs.frozen(eq=False)
class Result:
    """The source of a Declaration."""

    layer: Layer
    names: tuple[str, ...] | None  # None: it goes by the names of the tensor
    legacy_name: str | None  # version 10 also names an output after the layer that makes it


@attrs.frozen
class Link:
    """One entry of a port map: an input or output of a layer, and the one of its body that it is tied to."""

    direction: str  # "input" or "output"
    outer: int | None  # None: the trip counter or the condition
    inner: int
    options: tuple[tuple[str, str], ...] = ()  # axis, stride, purpose and so on, as the file gives them
