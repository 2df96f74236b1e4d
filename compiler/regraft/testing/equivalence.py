"""Whether two models give the same results, and the counterexample if they do not."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from regraft.errors import RegraftError, UsageError
from regraft.execute.episodes import is_stateful
from regraft.execute.feeds import Feed
from regraft.execute.seeding import Seeds, is_random
from regraft.execute.tolerance import measure
from regraft.execute.verification import Comparison
from regraft.ir.dialect import Session
from regraft.ir.expr import generic
from regraft.ir.model import Model
from regraft.ir.types import Array, DType
from regraft.testing.cases import feeds_for
from regraft.testing.counterexample import Counterexample
from regraft.testing.noise import Jitter, all_values, is_unspecified, overflows

_UNITS = {"exact": 1, "rounding": 4}  # how far each value is moved, in units of its last place
_MARGIN = 4  # a difference may be this many times what that does
_SMOOTH = 1e-3  # more noise than this share of a result means that a step was crossed
# Rounding rewrites move overflow and underflow about; that counts only for inputs of ordinary size.
_ORDINARY = 1e4
_HALF_UNDERFLOW = 1e-4


class NotJudged(Exception):
    """The runtime cannot tell: it refuses the original, or lacks a kernel for the result."""

    def __init__(self, reason: str, lacks_kernel: bool = False) -> None:
        super().__init__(reason)
        self.lacks_kernel = lacks_kernel


def assert_equivalent(before: Model, after: Model, *, inputs: Any = None, numerics: str = "rounding") -> None:
    """Raise AssertionError, with both graphs and the values, unless `after` gives the results of `before`.

    `inputs` are feeds, as for `optimize`; without them, feeds are generated. It also fails if `before` does not run.
    """
    __tracebackhide__ = True
    if not isinstance(before, Model) or not isinstance(after, Model):
        raise UsageError("assert_equivalent takes two models, as regraft.load returns them")
    if numerics not in _UNITS:
        raise UsageError(f"numerics is 'exact' or 'rounding', not {numerics!r}")
    ports = [[[value.name for value in side] for side in (m.graph.inputs, m.graph.outputs)] for m in (before, after)]
    if ports[0] != ports[1]:
        raise AssertionError(f"the inputs and outputs were {ports[0]}, and are {ports[1]}")
    try:
        found = compare(before, after, feeds_for(before, inputs), numerics)
    except NotJudged as reason:
        raise AssertionError(f"the models cannot be compared: {reason}") from None
    if found is not None:
        raise AssertionError(str(found))


def compare(before: Model, after: Model, feeds: Sequence[Feed], numerics: str) -> Counterexample | None:
    """The first feed on which the original runs and the other model differs. Raises NotJudged if there is none to try."""
    if is_stateful(before, {}):
        return compare_as_verification(before, after, feeds[:1], numerics, {})
    with np.errstate(all="ignore"):
        return _Pair(before, after, numerics).first_difference(feeds)


def compare_as_verification(
    before: Model, after: Model, feeds: Sequence[Feed] | None, numerics: str, states: Mapping[str, str]
) -> Counterexample | None:
    """For models with state or with different interfaces."""
    verification = Comparison(before, after, feeds, numerics, states, False).run()
    if verification.status == "unverified":
        raise NotJudged(verification.summary)
    if verification.difference is None:
        return None
    return Counterexample(verification.difference, before, after, verification.feed)


def open_safely(model: Model, seeds: Seeds | None = None) -> Session:
    """A session that raises an error where the lowest integer is divided by -1, which would end the process."""
    if any(map(_may_trap, model.nodes())):
        model = model.copy()
        with model.transaction():
            for node in list(filter(_may_trap, model.nodes())):
                a, b = node.inputs
                assert a is not None and b is not None and a.dtype is not None
                lowest, minus_one = (generic.Equal(v, n) for v, n in ((a, a.dtype.limits[0]), (b, -1)))
                both = generic.Cast(lowest, to=a.dtype) * generic.Cast(minus_one, to=a.dtype)
                node.graph.set_input(node, 1, node.graph.add(b + both, before=node))
    return (seeds or Seeds(model)).open(model)


def _may_trap(node: Any) -> bool:
    if node.op != "Div" or node.domain or node.inputs[0].dtype not in (DType.I32, DType.I64):
        return False
    return node.inputs[1].const is None or bool((node.inputs[1].const.array == -1).any())


@attrs.define(slots=False)
class _Pair:
    before: Model
    after: Model
    numerics: str

    def first_difference(self, feeds: Sequence[Feed]) -> Counterexample | None:
        try:
            original = self._open(self.before)
        except RegraftError as error:
            raise NotJudged(f"the original does not run: {error}") from None
        rewritten: Session | None = None
        refusal = None
        for feed in feeds:
            if rewritten is not None and self.numerics != "exact" and not _is_ordinary(feed):
                continue
            try:
                want = original.run(feed)
            except RegraftError as error:
                refusal = refusal or error
                if is_random(self.before):
                    break  # it has used up draws that the other model has not
                continue
            try:
                rewritten = rewritten or self._open(self.after)
                got = rewritten.run(feed)
            except RegraftError as error:
                if "Could not find an implementation" in str(error):
                    raise NotJudged(str(error), lacks_kernel=True) from None
                if rewritten is None or not (self._is_excused(feed) or None in self._trials(0, feed)):
                    return Counterexample(f"the rewritten model does not run: {error}", self.before, self.after, feed)
                continue
            if found := self._difference(feed, want, got):
                return found
        if rewritten is None:
            raise NotJudged(f"the original does not run: {refusal}")
        return None

    def _open(self, model: Model) -> Session:
        return open_safely(model, self._seeds)

    @functools.cached_property
    def _seeds(self) -> Seeds:
        return Seeds(self.before)

    @functools.cached_property
    def _has_halves(self) -> bool:
        """The runtime may keep float16 results in float32 from one node to the next, so nothing about them is exact."""
        return any(
            value.dtype is DType.F16 for node in self.before.nodes() for value in (*node.outputs, *node.inputs) if value
        )

    @functools.cached_property
    def _jitters(self) -> list[Jitter | None]:
        jitters: list[Jitter | None] = []
        for model in (self.before, self.after):
            try:
                jitters.append(None if is_random(model) else Jitter(model, _UNITS[self.numerics], self._open))
            except RegraftError:
                jitters.append(None)
        return jitters

    def _trials(self, side: int, feed: Feed) -> Iterator[Mapping[str, Any] | None]:
        jitter = self._jitters[side]
        return jitter.results(feed) if jitter else iter(())

    def _difference(self, feed: Feed, want: Mapping[str, Any], got: Mapping[str, Any]) -> Counterexample | None:
        for name in want:
            if _identical(want[name], got[name]) or not (gap := measure(want[name], got[name], self.numerics)).problem:
                continue
            problem: str | None = gap.problem
            if gap.comparable and isinstance(want[name], np.ndarray):
                problem = self._beyond_rounding(feed, name, want[name], got[name])
            elif self.numerics != "exact" and any(
                trial and not measure(want[name], trial[name], "rounding").comparable for trial in self._trials(0, feed)
            ):
                problem = None
            if problem and self._is_excused(feed):
                return None
            if problem:
                return Counterexample(
                    f"output '{name}': {problem}", self.before, self.after, feed, want[name], got[name]
                )
        return None

    def _beyond_rounding(self, feed: Feed, name: str, want: Array, got: Array) -> str | None:
        """How the arrays differ in the elements that rounding does not account for."""
        dtype = DType.of(want.dtype)
        if dtype.kind in ("string", "complex"):
            return measure(want, got, self.numerics).problem
        a, b = want.astype(np.float64), got.astype(np.float64)
        rounds = self.numerics != "exact" or self._has_halves
        excused = np.zeros(a.shape, bool)
        if dtype.is_float:
            # A Clip without a bound, and a saturating op, give the largest number for infinity.
            top = min(dtype.limits[1], DType.F32.limits[1])
            excused = (np.minimum(np.abs(a), np.abs(b)) >= top) & (np.isinf(a) | np.isinf(b)) & (a * b > 0)
            if rounds:  # regrouping a sum turns infinity into NaN, and back
                excused |= ~np.isfinite(a) & ~np.isfinite(b) & (np.isnan(a) | np.isnan(b))
            if rounds and self._has_halves:
                excused |= np.abs(a - b) <= _HALF_UNDERFLOW
        noise = np.zeros(a.shape)
        for side, base in enumerate((a, b)):
            if not measure(want, np.where(excused, want, got), self.numerics).problem:
                return None
            for trial in self._trials(side, feed):
                if trial is not None and trial[name].shape == base.shape:
                    noise = np.maximum(noise, _distance(base, trial[name].astype(np.float64)))
            if not rounds:
                noise = np.where(noise <= _SMOOTH * np.abs(a[np.isfinite(a)]).max(initial=0), noise, 0)
            if dtype.is_float or rounds:
                excused |= (noise > 0) & ((_distance(a, b) <= _MARGIN * noise) | (not dtype.is_float))
        return measure(want, np.where(excused, want, got), self.numerics).problem

    def _is_excused(self, feed: Feed) -> bool:
        try:
            values = all_values(self.before, feed, self._open)
        except RegraftError:
            return False
        if is_unspecified(self.before, values):
            return True
        is_finite = all(
            np.isfinite(item).all() for item in feed.values() if getattr(item, "dtype", "O") in _NUMPY_FLOATS
        )
        return is_finite and overflows(self.before, values, DType.F16)


_NUMPY_FLOATS = (np.float16, np.float32, np.float64)


def _is_ordinary(feed: Feed) -> bool:
    floats = (item for item in feed.values() if isinstance(item, np.ndarray) and item.dtype.kind == "f")
    return not any((np.isfinite(item) & (np.abs(item) > _ORDINARY)).any() for item in floats)


def _identical(want: Any, got: Any) -> bool:
    if not isinstance(want, np.ndarray) or not isinstance(got, np.ndarray) or want.dtype == object:
        return False
    return want.dtype == got.dtype and want.shape == got.shape and want.tobytes() == got.tobytes()


def _distance(a: Array, b: Array) -> Array:
    """Infinite where only one is a number."""
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf))
