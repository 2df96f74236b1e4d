"""Feeds made up from a model's graph, and the search for some on which it runs."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from regraft.errors import RegraftError, RuntimeRefusal
from regraft.execute.feeds.files import Feed
from regraft.execute.feeds.roles import usage_of
from regraft.execute.feeds.values import Drawer, Style
from regraft.ir.model import Model
from regraft.ir.nodes import Value
from regraft.ir.runtime import Session
from regraft.ir.sizes import Atom, Dim, Size, evaluate, symbols
from regraft.ir.types import Array, ContainerType, DType, TensorType, Type

# From the values that show most to those that are most likely to run.
STYLES: tuple[Style, ...] = ("varied", "positive", "ones", "zeros")
Shapes: TypeAlias = Mapping[str, tuple[int, ...]]

_LARGE_SIZES = ((32, 64), (48, 96), (224, 256), (512, 256), (128, 16), (1024, 640), (16000, 8000))
_MOST_ELEMENTS = 1 << 22
_MOST_OVERRIDDEN_BYTES = 1 << 24
_MOST_TOKENS = 1024  # attention takes the square of this in memory
_PATIENCE = 20.0  # seconds that a search may spend on feeds that fail
_MOST_HANGS = 2


def generate_feeds(model: Model, count: int = 2, seed: int = 0) -> list[Feed]:
    """Feeds with different dynamic sizes. Nothing is run; `runnable_feeds` tries others until some work."""
    generator = Generator(model, seed=seed)
    return [generator.feed(Recipe(number, generator.shape_candidates(number)[0])) for number in range(count)]


def runnable_feeds(model: Model, session: Session, count: int = 2, seed: int = 0) -> list[Feed]:
    """Up to `count` generated feeds that run in the model's session. Raises RegraftError if none does."""
    found = Generator(model, seed=seed).search(session, count)
    session.reset()
    return [item.feed for item in found]


@attrs.frozen
class Recipe:
    number: int
    shapes: Shapes
    style: Style = "varied"


@attrs.frozen
class Found:
    """A feed that runs. `blank` names the outputs that show nothing on it."""

    recipe: Recipe
    feed: Feed
    outputs: Mapping[str, Any]
    blank: Sequence[str]


def blank_outputs(model: Model, outputs: Mapping[str, Any], or_infinite: bool = False) -> list[str]:
    """The outputs that are empty or all NaN, unless no feed could change that."""
    fixed = {value.name for value in model.graph.outputs if value.const is not None or 0 in (value.shape or ())}
    varying = [name for name in outputs if name not in fixed] if model.graph.inputs else []
    return [name for name in varying if _is_blank(outputs[name], or_infinite)]


def _is_blank(item: Any, or_infinite: bool) -> bool:
    if isinstance(item, list):
        return all(_is_blank(element, or_infinite) for element in item)
    if not isinstance(item, np.ndarray):
        return False
    if not DType.of(item.dtype).is_float:
        return not item.size
    return bool((~np.isfinite(item) if or_infinite else np.isnan(item)).all())


class Generator:
    """Makes feeds for `model` that also suit `other`, a version of it that may have fixed sizes or fewer defaults."""

    def __init__(self, model: Model, other: Model | None = None, seed: int = 0) -> None:
        self._model, self._seed = model, seed
        own = {value.name: value for value in model.graph.inputs}
        others = {value.name: value for value in (other or model).graph.inputs}
        values = others | own
        self._inputs = {name: value for name, value in values.items() if value.default is None}
        self._overridable = [value for name, value in own.items() if value.default is not None and name in others]
        self._usages = {name: usage_of(value) for name, value in self._inputs.items()}
        self._dims = {name: _tensor_type(value.type).shape for name, value in self._inputs.items()}
        self._has_image = any("image" in usage.kinds for usage in self._usages.values())
        self.runs, self._wasted, self._first_error = 0, 0.0, ""
        self.breakdowns: list[str] = []  # how the runtime crashed or hung on feeds that were tried
        self._hung: set[Style] = set()  # other sizes of such values would most likely hang too
        self._fixed: dict[Atom, int] = {}
        for name in self._inputs.keys() & others.keys():
            self._narrow(name, _tensor_type(others[name].type).shape)
        self._axes: dict[Atom, tuple[bool, bool]] = {}  # whether a symbol is ever a batch size, and a last size
        for name, dims in self._dims.items():
            for axis, dim in enumerate(dims or ()):
                is_list = dims is not None and len(dims) == 1 and self._usages[name].kinds & {"index", "segments"}
                for atom in (atom for atom in symbols(dim) if atom not in self._fixed):
                    batch, last = self._axes.get(atom, (False, False))
                    self._axes[atom] = (batch or (axis == 0 and not is_list), last or axis + 1 == len(dims or ()))

    def search(self, session: Session, count: int) -> list[Found]:
        """Feeds that run and, where that can be had, give numbers in every output. `runs` counts the attempts."""
        found: list[Found] = []
        for number in range(count if self._inputs or self._overridable else 1):
            if best := self._search_one(session, number, found[-1].recipe if found else None):
                found.append(best)
        if not found:
            raise RegraftError(f"{self._first_error} (on generated feeds; give real ones with --inputs)")
        return found

    def faint(self, session: Session, like: Found) -> list[Found]:
        """That feed with small floats, if it has any and still runs. An epsilon shows only on those."""
        recipe = attrs.evolve(like.recipe, style="faint")
        pairs = ((item, like.feed[name]) for name, item in self.feed(recipe).items() if isinstance(item, np.ndarray))
        if like.recipe.style != "varied" or all(np.array_equal(*pair) for pair in pairs):
            return []
        found = self._attempt(session, recipe)
        return [found] if found and not found.blank else []

    def shape_candidates(self, number: int) -> list[Shapes]:
        """Shapes for the inputs, the most telling first."""
        candidates: list[Shapes] = []
        for sizes, rank in self._size_candidates(number):
            known = {atom: min(max(size, atom.low), atom.high) for atom, size in sizes.items()} | self._fixed
            shapes = {
                name: (3 + number,) * rank if dims is None else tuple(_size(dim, known, 3 + number) for dim in dims)
                for name, dims in self._dims.items()
            }
            largest = max(map(math.prod, shapes.values()), default=0)
            if not candidates or largest <= max(_MOST_ELEMENTS, *map(math.prod, candidates[0].values()), 0):
                candidates += [shapes] if shapes not in candidates else []
        return candidates

    def feed(self, recipe: Recipe, frame: int = 0) -> Feed:
        """Each frame has other values of the same shapes."""
        random = np.random.default_rng([self._seed, recipe.number, frame])
        known = {
            dim.atom: size
            for name, value in self._inputs.items()
            for dim, size in zip(value.shape or (), recipe.shapes[name], strict=False)
            if isinstance(dim, Size) and dim.atom
        }
        feed = {}
        for name, value in self._inputs.items():
            usage = self._usages[name]
            limits = [size for limit in usage.limits if (size := _size(limit, known, -1)) >= 0]
            limit = min(limits) if limits else self._guessed_limit(name, recipe.shapes)
            drawer = Drawer(random, recipe.number, recipe.style, usage, limit)
            feed[name] = drawer.draw(value.type, recipe.shapes[name], name)
        if recipe.style == "varied" and recipe.number % 2:
            feed.update(self._overrides(random))
        return feed

    def _narrow(self, name: str, others: tuple[Dim | None, ...] | None) -> None:
        dims = self._dims[name]
        if dims is None or others is None or len(dims) != len(others):
            self._dims[name] = others if dims is None else dims
            return
        for dim, other in zip(dims, others, strict=True):
            if isinstance(dim, Size) and dim.atom and isinstance(other, int):
                self._fixed[dim.atom] = other
        self._dims[name] = tuple(
            dim if isinstance(dim, int) or not isinstance(other, int) else other
            for dim, other in zip(dims, others, strict=True)
        )
        for dim, other in zip(dims, others, strict=True):
            if isinstance(other, Size) and isinstance(dim, Size) and _is_tighter(other, dim):
                self._dims = {k: d and tuple(other if x == dim else x for x in d) for k, d in self._dims.items()}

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

    def _search_one(self, session: Session, number: int, earlier: Recipe | None) -> Found | None:
        candidates = self.shape_candidates(number)
        best: Found | None = None
        for style in STYLES:
            blanks = 0
            for shapes in [best.recipe.shapes, *candidates] if best else candidates:
                found = self._attempt(session, Recipe(number, shapes, style))
                if found and not found.blank:
                    return found
                if found:
                    best = found if best is None or len(found.blank) < len(best.blank) else best
                    blanks += 1
                    if blanks > (2 if any(np.size(found.outputs[name]) == 0 for name in found.blank[:1]) else 0):
                        break
            if earlier and best is None and style == earlier.style:
                return self._attempt(session, Recipe(number, earlier.shapes, style))
        return best

    def _attempt(self, session: Session, recipe: Recipe) -> Found | None:
        if self._wasted >= _PATIENCE or recipe.style in self._hung or len(self._hung) >= _MOST_HANGS:
            return None
        feed, start = self.feed(recipe), time.monotonic()
        self.runs += 1
        try:
            session.reset()
            outputs = session.run(feed)
        except RegraftError as error:
            if isinstance(error, RuntimeRefusal) and error.is_breakdown:
                self.breakdowns.append(str(error))
            if isinstance(error, RuntimeRefusal) and error.kind == "timeout":
                self._hung.add(recipe.style)
            else:
                self._wasted += time.monotonic() - start
            self._first_error = self._first_error or str(error)  # the error itself would keep the session in memory
            return None
        return Found(recipe, feed, outputs, blank_outputs(self._model, outputs, or_infinite=True))

    def _guessed_limit(self, name: str, shapes: Shapes) -> int | None:
        """Lengths and offsets that do not say what they measure belong to some other input."""
        kinds = self._usages[name].kinds
        others = {other: shape for other, shape in shapes.items() if other != name and shape}
        if "offsets" in kinds:
            return min((shape[0] for other, shape in others.items() if "index" in self._usages[other].kinds), default=1)
        if "length" in kinds:
            dynamic = [
                size
                for other, shape in others.items()
                for dim, size in zip((self._dims[other] or ())[1:], shape[1:], strict=False)
                if not isinstance(dim, int)
            ]
            return min(dynamic or [shape[1] for shape in others.values() if len(shape) > 1] or [3])
        return 2 if "index" in kinds else None

    def _overrides(self, random: np.random.Generator) -> Iterator[tuple[str, Array]]:
        """Values near the defaults, which keeps variances positive and scales sane."""
        room = _MOST_OVERRIDDEN_BYTES
        for value in self._overridable:
            default = value.default
            if default is None or default.nbytes > room or not _may_vary(value):
                continue
            room -= default.nbytes
            array = default.array
            if default.dtype.is_float:
                wide = array.astype(np.float64)
                with np.errstate(all="ignore"):
                    varied = np.where(wide == 0, 0.05, wide) * random.uniform(0.6, 0.95, array.shape)
            else:
                varied = ~array if default.dtype is DType.BOOL else np.where(array > 1, array - 1, array + 1)
            yield value.name, np.asarray(varied).astype(array.dtype)


def _may_vary(value: Value) -> bool:
    """Whether an input with a default is data, as opposed to sizes or axes."""
    dtype, readers = value.dtype, value.consumers
    if dtype is None or dtype.kind not in ("float", "int", "uint", "bool"):
        return False
    if dtype.is_integer:
        return all(node.facts.elementwise for node in readers)
    return not any(port in node.facts.settings and port in node.facts.steps for node, port in value.uses)


def _is_tighter(size: Size, than: Size) -> bool:
    return size.atom is not None and than.atom is not None and size.atom.high < than.atom.high


def _tensor_type(type: Type | None) -> TensorType:
    while isinstance(type, ContainerType):
        type = type.element
    return type or TensorType()


def _size(dim: Dim | None, known: Mapping[Atom, int], otherwise: int) -> int:
    if dim is None or any(atom not in known for atom in symbols(dim)):
        return otherwise
    return evaluate(dim, known)
