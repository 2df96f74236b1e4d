"""Feeds made up from a model's graph, and the search for some on which it runs."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from regraft.errors import RegraftError, RuntimeRefusal
from regraft.execute.feeds.files import Feed
from regraft.execute.feeds.footprint import MEMORY_LIMIT, size_of
from regraft.execute.feeds.roles import usage_of
from regraft.execute.feeds.shapes import Shapes, ShapeSource
from regraft.execute.feeds.values import Drawer, Style, has_faint_form
from regraft.ir.model import Model
from regraft.ir.nodes import Value
from regraft.ir.runtime import Session
from regraft.ir.shapes import element_count
from regraft.ir.types import Array, DType

# From the values that show most to those that are most likely to run.
STYLES: tuple[Style, ...] = ("varied", "positive", "ones", "zeros")

_MOST_OVERRIDDEN_BYTES = 1 << 24
_PATIENCE = 20.0  # seconds that a search may spend on feeds that fail
_MOST_HANGS = 2
# The numbers of past and new tokens. Those after the first are for models with few positions or one token at a time.
_FIRST_STEPS, _LATER_STEPS = ((0, 6), (0, 1)), ((130, 1), (30, 1), (9, 1))
_FEW_ELEMENTS = 8


def generate_feeds(model: Model, count: int = 2, seed: int = 0) -> list[Feed]:
    """Feeds with different dynamic sizes. Nothing is run; `runnable_feeds` tries others until some work."""
    generator = Generator(model, seed=seed)
    return [generator.feed(Recipe(number, next(generator.shapes.candidates(number)))) for number in range(count)]


def runnable_feeds(model: Model, session: Session, count: int = 2, seed: int = 0) -> list[Feed]:
    """Up to `count` generated feeds that run in the model's session. Raises RegraftError if none does."""
    found = list(Generator(model, seed=seed).search(session, count))
    session.reset()
    return [item.feed for item in found]


@attrs.frozen
class Recipe:
    number: int
    shapes: Shapes
    style: Style = "varied"
    settings: Mapping[str, float] = attrs.field(factory=dict)  # inputs that are to hold one number
    pads_start: bool = False  # its masks hide the start of a row, and not the end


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

    def __init__(self, model: Model, other: Model | None = None, seed: int = 0, memory: int = MEMORY_LIMIT) -> None:
        self._model, self._seed, self._memory = model, seed, memory
        own = {value.name: value for value in model.graph.inputs}
        others = {value.name: value for value in (other or model).graph.inputs}
        values = others | own
        self._inputs = {name: value for name, value in values.items() if value.default is None}
        self._overridable = [value for name, value in own.items() if value.default is not None and name in others]
        self._usages = {name: usage_of(value) for name, value in self._inputs.items()}
        self.shapes = ShapeSource(model, self._inputs, others, self._usages)
        for name in self.shapes.decoder_masks():
            self._usages[name].note("mask")  # also where it is only summed, to give the length of each row
        self._wasted, self._first_error = 0.0, ""
        self.breakdowns: list[str] = []  # how the runtime crashed or hung on feeds that were tried
        self._hung: set[Style] = set()  # other sizes of such values would most likely hang too

    def check_memory(self) -> None:
        """Raises RuntimeRefusal if even the smallest feed is too large."""
        self.shapes.footprint.check(self.shapes.shapes(dict.fromkeys(self.shapes.symbols, 1)), self._memory)

    def search(self, session: Session, count: int) -> Iterator[Found]:
        """Feeds that run and, where that can be had, give numbers in every output. Raises RegraftError if none does."""
        earlier: Recipe | None = None
        self.check_memory()
        for number in range(count if self._inputs or self._overridable else 1):
            if found := self._search_one(session, number, earlier):
                earlier = found.recipe
                yield found
                del found  # a large feed must be gone before the next is made
        if earlier is None:
            message = f"{self._first_error} (on generated feeds; give real ones with --inputs)"
            raise RuntimeRefusal(message, "timeout" if self._hung else "failed")

    def best_effort(self, session: Session | None, count: int) -> list[Feed]:
        """Feeds that run in the session; failing that, the first that would be tried, unless they are too large."""
        with contextlib.suppress(RegraftError):
            if session is not None:
                return [found.feed for found in self.search(session, count)]
        with contextlib.suppress(RegraftError):
            return [self.feed(Recipe(number, next(self.shapes.candidates(number)))) for number in range(count)]
        return []

    def faint(self, session: Session, like: Recipe) -> Found | None:
        """That feed with small floats, if it has any and still runs. An epsilon shows only on those."""
        if like.style != "varied" or not any(
            has_faint_form(v.type, self._usages[v.name]) for v in self._inputs.values()
        ):
            return None
        found = self.attempt(session, attrs.evolve(like, style="faint"))
        return found if found and not found.blank else None

    def decoder_steps(self, session: Session) -> Iterator[Found]:
        """For a decoder: a first step of two prompts, one padded at its start, and a single token after a long past."""
        for number, lengths in enumerate((_FIRST_STEPS, _LATER_STEPS), 2):
            usual, opposite = self.past_flags(lengths is _LATER_STEPS), self.past_flags(lengths is _FIRST_STEPS)
            batches = (2, 1) if lengths is _FIRST_STEPS else (1,)
            choices = itertools.product([usual, opposite] if usual else [usual], lengths, self.shapes.layouts, batches)
            recipes = (
                Recipe(number, self.shapes.decoder_shapes(layout, batch, *pair), settings=flag, pads_start=True)
                for flag, pair, layout, batch in choices
            )
            if found := self.first_to_run(session, recipes):
                yield found

    def past_flags(self, has_past: bool) -> dict[str, float]:
        """A merged decoder has a flag that says whether there is a past."""
        flags = (name for name, value in self._inputs.items() if value.dtype is DType.BOOL and _is_single(value))
        return dict.fromkeys(flags, has_past)

    def first_to_run(self, session: Session, recipes: Iterable[Recipe]) -> Found | None:
        return next(filter(None, (self.attempt(session, recipe) for recipe in recipes)), None)

    def feed(self, recipe: Recipe, frame: int = 0) -> Feed:
        """Each frame has other values."""
        self.shapes.footprint.check(recipe.shapes, self._memory)
        random = np.random.default_rng([self._seed, recipe.number, frame])
        known = self.shapes.footprint.sizes_in(recipe.shapes)
        feed = {}
        for name, value in self._inputs.items():
            usage = self._usages[name]
            limits = [size for limit in usage.limits if (size := size_of(limit, known)) is not None and size >= 0]
            limit = min(limits) if limits else self._guessed_limit(name, recipe.shapes)
            drawer = Drawer(random, recipe.number, recipe.style, usage, limit)
            feed[name] = drawer.draw(value.type, recipe.shapes[name], name)
            if recipe.pads_start and "mask" in usage.kinds and np.ndim(feed[name]):
                feed[name] = np.ascontiguousarray(feed[name][..., ::-1])
            if name in recipe.settings:
                feed[name] = _set_to(feed[name], recipe.settings[name])
        if recipe.style == "varied" and recipe.number % 2:
            feed.update(self._overrides(random))
        return feed

    def _search_one(self, session: Session, number: int, earlier: Recipe | None) -> Found | None:
        best: Found | None = None
        for style in STYLES:
            blanks = 0
            for shapes in itertools.chain([best.recipe.shapes] if best else [], self.shapes.candidates(number)):
                found = self.attempt(session, Recipe(number, shapes, style))
                if found and not found.blank:
                    return found
                if found:
                    best = found if best is None or len(found.blank) < len(best.blank) else best
                    blanks += 1
                    # Larger sizes may fill an empty output, but they do not cure NaN.
                    if blanks > (2 if any(np.size(found.outputs[name]) == 0 for name in found.blank[:1]) else 0):
                        break
            if earlier and best is None and style == earlier.style:
                return self.attempt(session, Recipe(number, earlier.shapes, style))
        return best

    def attempt(self, session: Session, recipe: Recipe) -> Found | None:
        """None if the feed does not run, or if the search has used up its time."""
        if self._wasted >= _PATIENCE or recipe.style in self._hung or len(self._hung) >= _MOST_HANGS:
            return None
        start = time.monotonic()
        try:
            feed = self.feed(recipe)
        except RuntimeRefusal as refusal:
            self._first_error = self._first_error or str(refusal)
            return None
        try:
            session.reset()
            outputs = session.run(feed)
        except RuntimeRefusal as refusal:
            if refusal.is_at_loading:
                raise
            if refusal.is_breakdown:
                self.breakdowns.append(str(refusal))
            if refusal.kind == "timeout":
                self._hung.add(recipe.style)
            else:
                self._wasted += time.monotonic() - start
            self._first_error = self._first_error or str(refusal)  # the error itself would keep the session in memory
            return None
        except RegraftError as error:
            self._first_error = self._first_error or str(error)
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
                for dim, size in zip((self.shapes.dims[other] or ())[1:], shape[1:], strict=False)
                if not isinstance(dim, int)
            ]
            return min(dynamic or [shape[1] for shape in others.values() if len(shape) > 1] or [3])
        if "index" not in kinds:
            return None
        return min(2, *shapes[name]) if len(shapes[name]) == 1 else 2  # a vector of them may reorder the batch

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


def _is_single(value: Value) -> bool:
    return element_count(value.shape) == 1


def _set_to(item: Any, number: float) -> Any:
    """Many floats keep their noise around the number, so that they still show something."""
    if not isinstance(item, np.ndarray):
        return item
    keeps_noise = DType.of(item.dtype).is_float and item.size > _FEW_ELEMENTS
    with np.errstate(all="ignore"):
        return np.asarray(item + number if keeps_noise else np.full(item.shape, number)).astype(item.dtype)


def _may_vary(value: Value) -> bool:
    """Whether an input with a default is data, as opposed to sizes or axes."""
    dtype, readers = value.dtype, value.consumers
    if dtype is None or dtype.kind not in ("float", "int", "uint", "bool"):
        return False
    if dtype.is_integer:
        return all(node.facts.elementwise for node in readers)
    return not any(port in node.facts.settings and port in node.facts.steps for node, port in value.uses)
