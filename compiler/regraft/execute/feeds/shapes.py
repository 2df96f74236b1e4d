"""Shapes for generated feeds."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias

from regraft.execute.feeds.decoders import Layout, layouts_of
from regraft.execute.feeds.footprint import Footprint, size_of
from regraft.execute.feeds.relations import dictated_sizes, size_by_name
from regraft.execute.feeds.roles import Usage
from regraft.ir.model import Model
from regraft.ir.nodes import Value
from regraft.ir.sizes import Atom, Dim, Size, symbols
from regraft.ir.types import ContainerType, TensorType, Type

Shapes: TypeAlias = Mapping[str, tuple[int, ...]]
Sizes: TypeAlias = Mapping[Atom, int]

_LARGE_SIZES = ((32, 64), (48, 96), (224, 256), (512, 256), (128, 16), (1024, 640), (16000, 8000))
_MOST_ELEMENTS = 1 << 22
_MOST_INNER_BYTES = 1 << 27  # of one tensor inside the model, unless the first shapes need more
_MOST_TOKENS = 1024  # attention takes the square of this in memory
_MANY_SYMBOLS = 4


class ShapeSource:
    """`inputs` are those to be fed. `others` are the same inputs in a version of the model that may be narrower."""

    def __init__(
        self, model: Model, inputs: Mapping[str, Value], others: Mapping[str, Value], usages: Mapping[str, Usage]
    ) -> None:
        self._model, self._usages = model, usages
        self.footprint = Footprint(model, inputs)
        self.dims = {name: _tensor_type(value.type).shape for name, value in inputs.items()}
        self._declared = dict(self.dims)
        self._has_image = any("image" in usage.kinds for usage in usages.values())
        self._fixed: dict[Atom, int] = {}
        for name in (name for name in inputs if name in others):
            self._narrow(name, _tensor_type(others[name].type).shape)
        self._axes: dict[Atom, tuple[bool, bool]] = {}  # whether a symbol is ever a batch size, and a last size
        for name, dims in self.dims.items():
            for axis, dim in enumerate(dims or ()):
                is_list = dims is not None and len(dims) == 1 and usages[name].kinds & {"index", "segments"}
                for atom in (atom for atom in symbols(dim) if atom not in self._fixed):
                    batch, last = self._axes.get(atom, (False, False))
                    self._axes[atom] = (batch or (axis == 0 and not is_list), last or axis + 1 == len(dims or ()))
        self._dictated = dictated_sizes(model, self._axes, self._fixed)

    @property
    def symbols(self) -> Iterable[Atom]:
        """The sizes that are open."""
        return self._axes

    @functools.cached_property
    def layouts(self) -> list[Layout]:
        """If the model is a decoder, the guesses at what its sizes count."""
        dims = {name: self._with_fixed_symbols(name, shape) for name, shape in self.dims.items() if shape is not None}
        return layouts_of(self._model, dims, self._usages) if self._axes else []

    def decoder_masks(self) -> list[str]:
        """The inputs that most likely have an element for each past and each new token."""
        total = self.layouts[0].total if self.layouts else frozenset()
        return [name for name, dims in self.dims.items() if dims and not total.isdisjoint(symbols(dims[-1]))]

    def candidates(self, number: int, pinned: Sizes | None = None) -> Iterator[Shapes]:
        """Shapes for the inputs, the most telling first. None after the first is large, unless that one is."""
        seen: list[Shapes] = []
        most_elements, most_bytes = _MOST_ELEMENTS, _MOST_INNER_BYTES
        for shapes in self._all_candidates(number, pinned or {}):
            if shapes in seen:
                continue
            elements, inner_bytes = max(map(math.prod, shapes.values()), default=0), self.footprint.largest(shapes)
            if not seen:
                most_elements, most_bytes = max(most_elements, elements), max(most_bytes, inner_bytes)
            seen.append(shapes)
            if elements <= most_elements and inner_bytes <= most_bytes:
                yield shapes

    def shapes(self, sizes: Sizes, pinned: Sizes | None = None, rank: int = 2, otherwise: int = 3) -> Shapes:
        """The shapes for these sizes, once weights and names such as `past + sequence` have had their say."""
        known = self._within_bounds({**sizes, **self._dictated, **(pinned or {})})
        named = {atom.name: size for atom, size in known.items() if atom.name and atom.name.isidentifier()}
        computed = {atom: size for atom in self._axes if (size := size_by_name(atom, named)) is not None}
        return self.exactly({**known, **computed, **(pinned or {})}, rank, otherwise)

    def exactly(self, sizes: Sizes, rank: int = 2, otherwise: int = 3) -> Shapes:
        """`rank` and `otherwise` are for inputs whose types leave even their rank or their symbols open."""
        known = self._within_bounds(sizes)

        def size(dim: Dim | None) -> int:
            found = size_of(dim, known)
            return otherwise if found is None else found

        return {
            name: (otherwise,) * rank if dims is None else tuple(map(size, dims)) for name, dims in self.dims.items()
        }

    def sizes_in(self, shapes: Shapes) -> dict[Atom, int]:
        pairs = (zip(dims or (), shapes[name], strict=False) for name, dims in self.dims.items())
        return {dim.atom: size for pair in pairs for dim, size in pair if isinstance(dim, Size) and dim.atom}

    def decoder_shapes(self, layout: Layout, batch: int, past: int, new: int, pinned: Sizes | None = None) -> Shapes:
        """Exporters call a mask's length `past + 1` whatever the number of new tokens, so the layout has the say."""
        sizes = layout.sizes(*layout.counts_with(self._fixed, batch, past, new))
        return self.shapes(sizes, {**{atom: sizes[atom] for atom in layout.total}, **(pinned or {})})

    def _with_fixed_symbols(self, name: str, dims: tuple[Dim | None, ...]) -> tuple[Dim | None, ...]:
        """A size that only the narrower version fixes still counts what its symbol counts."""
        declared = self._declared[name] or dims
        return tuple(old if isinstance(dim, int) else dim for old, dim in zip(declared, dims, strict=True))

    def _all_candidates(self, number: int, pinned: Sizes) -> Iterator[Shapes]:
        for new, layout in itertools.product((3 + number, 1), self.layouts):
            yield self.decoder_shapes(layout, 2 - number % 2, 5 + 3 * number, new, pinned)
        for sizes, rank in self._size_candidates(number):
            yield self._thinned(sizes, pinned, rank, 3 + number)
        for sizes, rank in self._size_candidates(number):  # in case a name or a weight has been misread
            yield self.exactly({**sizes, **pinned}, rank, 3 + number)

    def _thinned(self, sizes: Sizes, pinned: Sizes, rank: int, otherwise: int) -> Shapes:
        """With many open sizes, even small ones multiply to a huge input. Then they shrink, and still alternate."""
        shapes = self.shapes(sizes, pinned, rank, otherwise)
        widest = max((len(set(dims or ()) - set(shapes[name])) for name, dims in self.dims.items()), default=0)
        for most in (6, 4, 3, 2) if widest > _MANY_SYMBOLS else ():
            if max(map(math.prod, shapes.values())) > _MOST_ELEMENTS // 4:
                smaller = {atom: min(size, most - place % 2) for place, (atom, size) in enumerate(sizes.items())}
                shapes = self.shapes(smaller, pinned, rank, otherwise)
        return shapes

    def _within_bounds(self, sizes: Sizes) -> dict[Atom, int]:
        return {atom: min(max(size, atom.low), atom.high) for atom, size in sizes.items()} | self._fixed

    def _narrow(self, name: str, others: tuple[Dim | None, ...] | None) -> None:
        dims = self.dims[name]
        if dims is None or others is None or len(dims) != len(others):
            self.dims[name] = others if dims is None else dims
            return
        for dim, other in zip(dims, others, strict=True):
            if isinstance(dim, Size) and dim.atom and isinstance(other, int):
                self._fixed[dim.atom] = other
        self.dims[name] = tuple(
            dim if isinstance(dim, int) or not isinstance(other, int) else other
            for dim, other in zip(dims, others, strict=True)
        )
        for dim, other in zip(dims, others, strict=True):
            if isinstance(other, Size) and isinstance(dim, Size) and _is_tighter(other, dim):
                self.dims = {k: d and tuple(other if x == dim else x for x in d) for k, d in self.dims.items()}

    def _size_candidates(self, number: int) -> Iterator[tuple[dict[Atom, int], int]]:
        """A size for each symbol, and the rank of inputs that state none."""
        batch, small = (2, 1, 3)[number % 3], 5 + 3 * number
        leading = [atom for atom, (is_batch, _) in self._axes.items() if is_batch]
        inner = [atom for atom in self._axes if atom not in leading]
        last = [atom for atom in inner if self._axes[atom][1]]
        # Sizes that the model does not call equal differ first, so that taking one for another shows.
        first = 3 if number % 3 == 1 and all(self._axes[atom][1] for atom in leading) else batch
        distinct = {atom: first + place % 8 for place, atom in enumerate(leading)}
        distinct |= {atom: small + 2 * (place % 8) for place, atom in enumerate(inner)}
        batches = dict.fromkeys(self._axes, batch)
        large = [pair[number % 2] for pair in _LARGE_SIZES] + [pair[1 - number % 2] for pair in _LARGE_SIZES]
        if any("index" in usage.kinds for usage in self._usages.values()):
            large = [size for size in large if size <= _MOST_TOKENS]
        if number % 2 and self._has_image:  # a few pixels would leave the deep layers nothing but padding
            yield distinct | {atom: 64 + 32 * (place % 2) for place, atom in enumerate(inner)}, 2
        yield distinct, 2
        yield distinct | dict.fromkeys(leading, batch), 2
        yield batches | dict.fromkeys(inner, small), 2
        yield batches | dict.fromkeys(last, small), 2
        yield batches | dict.fromkeys(inner or leading, large[0]), 2
        for size in (small, 4 + 4 * number, 12 + 12 * number):
            yield dict.fromkeys(self._axes, size), 2
        for atom, size in itertools.product(inner[:4] if len(inner) > 1 else (), (small, 1)):
            yield batches | dict.fromkeys(inner, size) | {atom: 2 * size}, 2  # a past length plus a new one
        for size in large:
            few = batches if size <= 96 else dict.fromkeys(self._axes, 1)
            yield few | dict.fromkeys(inner or leading, size), 2
            yield few | dict.fromkeys(last, size), 2
            if len(inner) > 2:
                yield few | dict.fromkeys(inner, size) | {inner[0]: 3}, 2  # an image whose channels are dynamic too
        yield dict.fromkeys(self._axes, 1) | dict.fromkeys(inner, small), 2
        for rank in (2, 1, 3, 4, 0):
            yield dict.fromkeys(self._axes, 1), rank


def _is_tighter(size: Size, than: Size) -> bool:
    return size.atom is not None and than.atom is not None and size.atom.high < than.atom.high


def _tensor_type(type: Type | None) -> TensorType:
    while isinstance(type, ContainerType):
        type = type.element
    return type or TensorType()
