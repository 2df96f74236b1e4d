"""A weight as rows of numbers, each of which is multiplied with the same run of an activation."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable

import attrs
import numpy as np

from regraft import Array, Node, Permute, Value
from regraft.execute import Budget

_MOST_RUNS = 1024  # that are taken from one activation
_LONGEST_RUN = 4096  # for which the products of all pairs are kept
_HUGE = 1e12  # such a number is a mask, or else has overflowed
_MOST_MOMENT_BYTES = 1 << 30


@attrs.frozen(eq=False)
class Layer:
    """One use of a weight. Its elements lie as [outer, length, inner], and a row runs along the middle axis.

    The rows fall evenly into `groups`, each of which reads runs of its own. `source` is the activation that they are
    from, if that is known.
    """

    node: Node
    outer: int
    length: int
    inner: int
    source: Value | None = None
    groups: int = 1
    run_axis: int = -1  # of the source of a matrix product
    window: tuple[int, ...] | None = None  # of a convolution

    @staticmethod
    def of(node: Node, port: int, shape: tuple[int, ...], is_transposed: bool = False) -> Layer:
        """`shape` is that of the stored weight. If it `is_transposed`, the node reads that matrix turned over."""
        op, size = ("" if node.domain else node.op), math.prod(shape)
        if op in ("MatMul", "Gemm") and port < 2 and len(shape) > 1:
            flips = [bool(node.attribute(f"trans{x.upper()}", 0) or node.attribute(f"transpose_{x}", 0)) for x in "ab"]
            is_last = (port == 0) ^ flips[port] ^ is_transposed
            length, inner = (shape[-1], 1) if is_last else shape[-2:]
            run_axis = -1 if (port == 1) ^ flips[1 - port] else -2
            return Layer(node, size // (length * inner), length, inner, node.inputs[1 - port], run_axis=run_axis)
        if op in ("Conv", "Convolution", "GroupConvolution") and port == 1 and not is_transposed:
            leading = 2 if op == "GroupConvolution" else 1
            groups = shape[0] if leading == 2 else node.attribute("group", 1)
            rows = math.prod(shape[:leading])
            return Layer(node, rows, size // rows, 1, node.inputs[0], groups, window=shape[leading + 1 :])
        if op in ("LSTM", "GRU", "RNN") and port == 1:
            return Layer(node, size // shape[-1], shape[-1], 1, node.inputs[0])
        length = size // shape[0] if node.facts.layer == "convolution" else shape[-1]
        return Layer(node, size // length, length, 1)

    def rows(self, weight: Array) -> Array:
        """As [groups, rows, length]."""
        return weight.reshape(self.outer, self.length, self.inner).swapaxes(1, 2).reshape(self.groups, -1, self.length)

    def stored(self, rows: Array) -> Array:
        """The inverse of `rows`, as [outer, any length, inner]."""
        return rows.reshape(self.outer, self.inner, -1).swapaxes(1, 2)

    def runs(self, activation: Array) -> Array | None:
        """Some of the runs that the rows are multiplied with, as [groups, runs, length]."""
        if self.window is None:
            data = np.moveaxis(activation, self.run_axis, -1) if activation.ndim > 1 else activation
            flat = data.reshape(-1, self.length) if data.size and data.shape[-1] == self.length else None
            return None if flat is None else flat[None, _some(len(flat))].astype(np.float32)
        count = len(self.window)
        strides, dilations = (self.node.attribute(name) or (1,) * count for name in ("strides", "dilations"))
        spans = [(size - 1) * dilation + 1 for size, dilation in zip(self.window, dilations, strict=True)]
        padded = np.pad(activation, [(0, 0), (0, 0), *self._pads(spans)])
        if not activation.size or any(size < span for size, span in zip(padded.shape[2:], spans, strict=True)):
            return None
        views = np.lib.stride_tricks.sliding_window_view(padded, spans, tuple(range(2, 2 + count)))
        cuts = tuple(slice(None, None, step) for step in (1, 1, *strides, *dilations))
        views = np.moveaxis(views[cuts], 1, 1 + count)
        places = views.shape[: 1 + count]
        taken = views[np.unravel_index(_some(math.prod(places)), places)]
        return np.asarray(taken.reshape(-1, self.groups, self.length).swapaxes(0, 1), np.float32)

    def _pads(self, spans: list[int]) -> list[tuple[int, int]]:
        node, count = self.node, len(spans)
        if str(node.attribute("auto_pad", "")).lower().startswith("same"):
            return [(span // 2, span // 2) for span in spans]
        pads = node.attribute("pads") or (*node.attribute("pads_begin", ()), *node.attribute("pads_end", ()))
        return [(max(pads[axis], 0), max(pads[count + axis], 0)) if pads else (0, 0) for axis in range(count)]

    @property
    def _reading(self) -> Hashable:
        """Equal for layers that read the same runs."""
        return self.node if self.window is not None else (self.source, self.length, self.run_axis)


def _some(count: int) -> Array:
    if count <= _MOST_RUNS:
        return np.arange(count)
    return np.sort(np.random.default_rng(count).choice(count, _MOST_RUNS, replace=False))


def readers_of(weight: Value) -> list[Layer]:
    """Each use of a weight, also through a Transpose, as a tied embedding has. Those with a source come first."""
    assert weight.weight is not None
    shape, found = weight.weight.shape, []
    for node, port in weight.uses:
        if node.view == Permute((1, 0)):
            found += [Layer.of(reader, at, shape, True) for reader, at in node.output.uses]
        elif not node.facts.reads_only_shape:
            found.append(Layer.of(node, port, shape))
    return sorted(found, key=lambda layer: (layer.source is None, layer.node.position))


class Moments:
    """Sums over the runs of one activation: of the runs, and of the products of their elements."""

    def __init__(self, groups: int, length: int, keeps_pairs: bool) -> None:
        self.count = 0
        self._sums = np.zeros((groups, length))
        self._products = np.zeros((groups, length, length) if keeps_pairs else (groups, length), np.float32)

    def add(self, runs: Array) -> None:
        runs = np.ascontiguousarray(runs)
        if not max(runs.max(), -runs.min()) < _HUGE:
            runs = np.where(np.abs(runs) < _HUGE, runs, 0)
        self.count += runs.shape[1]
        self._sums += runs.sum(axis=1)
        self._products += runs.swapaxes(1, 2) @ runs if self._products.ndim == 3 else np.square(runs).sum(axis=1)

    @property
    def mean(self) -> Array:
        """As [groups, length]."""
        return self._sums / self.count

    def products(self) -> Array:
        """The mean products, as [groups, length, length]; or only the squares, as [groups, length].

        The squares are raised, since few runs overstate how much one element says about another, and an element that
        the samples leave at zero may not always be.
        """
        products = self._products.astype(np.float64) / self.count
        squares = products if products.ndim == 2 else np.einsum("gkk->gk", products)
        squares *= 1 + min(squares.shape[1] / self.count, 2) / 4
        squares += 0.01 * np.median(squares, axis=1, keepdims=True) + 1e-4 * squares.mean(axis=1, keepdims=True) + 1e-30
        return products


def moments_of(layers: Iterable[Layer], budget: Budget) -> dict[Layer, Moments]:
    """For the layers whose source the samples reach."""
    shared: dict[Hashable, Moments] = {}
    readers: dict[Value, list[Layer]] = {}
    layers, room = [layer for layer in layers if layer.source is not None], _MOST_MOMENT_BYTES
    for layer in sorted(layers, key=lambda layer: layer.length):
        if layer._reading not in shared and layer.source is not None:
            room -= 4 * layer.groups * layer.length**2
            shared[layer._reading] = Moments(layer.groups, layer.length, room > 0 and layer.length <= _LONGEST_RUN)
            readers.setdefault(layer.source, []).append(layer)
    for value, data in budget.activations(readers):
        for layer in readers[value]:
            if (runs := layer.runs(data)) is not None:
                shared[layer._reading].add(runs)
    return {layer: shared[layer._reading] for layer in layers if shared[layer._reading].count}
