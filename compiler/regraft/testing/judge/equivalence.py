"""Whether two models give the same results, and the counterexample if they do not."""

from __future__ import annotations

import collections
import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from regraft.errors import RegraftError, RuntimeRefusal, UsageError
from regraft.execute.feeds.files import Feed
from regraft.execute.sessions.opener import Opener
from regraft.execute.sessions.scene import NodeRunner, Scene
from regraft.execute.sessions.seeding import is_random
from regraft.execute.sessions.state import is_stateful
from regraft.execute.verification.jitter import Jitter
from regraft.execute.verification.tolerance import measure
from regraft.execute.verification.verifier import Verifier
from regraft.ir.census import estimated_bytes
from regraft.ir.model import Model
from regraft.ir.nodes import Node
from regraft.ir.runtime import Session
from regraft.ir.types import Array, DType
from regraft.testing.counterexample import Counterexample
from regraft.testing.generate.cases import feeds_for
from regraft.testing.judge import exactness, excuses

_UNITS = {"exact": 1, "rounding": 4}  # how far a value is moved on average, in units of its last place
_MARGIN = 4  # a difference may be this many times as large as the one that moving the values makes
_SMOOTH = 1e-3  # if moving them changes a result by more than this share, a step such as Floor's was crossed
# Rounding rewrites move overflow and underflow about; that counts only for inputs of ordinary size.
_ORDINARY = 1e-20, 1e4
_HALF_UNDERFLOW = 1e-4
_SECONDS, _TINY_BYTES = 10, 1 << 20


class NotJudged(Exception):
    """The runtime refuses the original, so nothing can be said about a rewrite of it."""


@attrs.define
class FeedTally:
    judged: int = 0
    set_aside: collections.Counter[str] = attrs.field(factory=collections.Counter)  # by the reason


class _SetAside(Exception):
    """A feed tells nothing about the rewrite, for this reason."""


def opener_for(model: Model) -> Opener:
    """An opener with a short time limit if the model is tiny, since a run of it that takes seconds will never end."""
    return Opener(model, _SECONDS if estimated_bytes(model) < _TINY_BYTES else None)


def assert_equivalent(before: Model, after: Model, *, inputs: Any = None, numerics: str = "rounding") -> None:
    """Raise AssertionError, with both graphs and the values, unless `after` gives the results of `before`.

    `inputs` are feeds, as for `optimize`; without them, feeds are generated. It also fails if `before` does not run.
    """
    __tracebackhide__ = True
    if not isinstance(before, Model) or not isinstance(after, Model):
        raise UsageError("assert_equivalent takes two models, as regraft.load returns them")
    if numerics not in _UNITS:
        raise UsageError(f"numerics is 'exact' or 'rounding', not {numerics!r}")
    if _port_names(before) != _port_names(after):
        raise AssertionError(f"the inputs and outputs were {_port_names(before)}, and are {_port_names(after)}")
    try:
        found = compare(before, after, feeds_for(before, inputs), numerics)
    except NotJudged as reason:
        raise AssertionError(f"the models cannot be compared: {reason}") from None
    if found is not None:
        raise AssertionError(str(found))


def compare(
    before: Model,
    after: Model,
    feeds: Sequence[Feed],
    numerics: str,
    *,
    bit_for_bit: bool = False,
    on_refusal: Callable[[RegraftError], None] = lambda error: None,
    tally: FeedTally | None = None,
) -> Counterexample | None:
    """The first feed that the original runs on and the other model differs on. May raise NotJudged.

    `on_refusal` is told whenever the original does not load, or does not run on a feed. `tally` counts the feeds.
    """
    if is_stateful(before, {}):
        return compare_as_verification(before, after, feeds[:1], numerics, {}, tally)
    with np.errstate(all="ignore"):
        return _Pair(before, after, numerics, bit_for_bit, on_refusal, tally or FeedTally()).first_difference(feeds)


def compare_as_verification(
    before: Model,
    after: Model,
    feeds: Sequence[Feed] | None,
    numerics: str,
    states: Mapping[str, str],
    tally: FeedTally | None = None,
) -> Counterexample | None:
    """Compare as `verify` does, which can follow state from run to run and pair up different interfaces."""
    verifier = Verifier(before, after, feeds, numerics, states, False)
    verification = verifier.run()
    if tally is not None:
        tally.judged += verifier.frames_compared
    if verification.status == "unverified":
        raise NotJudged(verification.summary)
    if verification.difference is None:
        return None
    return Counterexample(verification.difference, before, after, verification.feed)


@attrs.define(slots=False)
class _Pair:
    """A model and its rewritten version, while they are being compared."""

    before: Model
    after: Model
    numerics: str
    bit_for_bit: bool
    on_refusal: Callable[[RegraftError], None]
    tally: FeedTally

    def first_difference(self, feeds: Sequence[Feed]) -> Counterexample | None:
        try:
            original = self._opener.open(self.before)
        except RegraftError as error:
            self.on_refusal(error)
            raise NotJudged(f"the original does not run: {error}") from None
        rewritten: Session | None = None
        refusal, limited, aside = None, None, self.tally.set_aside
        for feed in feeds:
            if rewritten is not None and self.numerics != "exact" and not _is_ordinary(feed):
                aside["a rule that rounds is not held to numbers at the ends of the range"] += 1
                continue
            try:
                want = original.run(feed)
            except RegraftError as error:
                self.on_refusal(error)
                refusal = refusal or error
                aside["the original does not run on them"] += 1
                if is_random(self.before):
                    break  # it has used up draws that the other model has not
                continue
            try:
                rewritten = rewritten or self._opener.open(self.after)
                got = rewritten.run(feed)
            except RegraftError as error:
                is_fragile = not (excuse := self._excuse(feed)) and None in self._jittered(self.before, feed)
                if excuse or is_fragile:
                    aside[excuse or "rounding decides whether the original runs"] += 1
                    continue
                found = Counterexample(f"the rewritten model does not run: {error}", self.before, self.after, feed)
                if not self._is_limit_of_runtime(feed, error):
                    return found
                aside["the runtime cannot run the result, though that is valid"] += 1
                limited = limited or attrs.evolve(found, runtime_limit=str(error))
                if rewritten is None:
                    break
                continue
            try:
                difference = self._difference(feed, want, got)
            except _SetAside as reason:
                aside[str(reason)] += 1
                continue
            self.tally.judged += 1
            if difference:
                return difference
        if rewritten is None and limited is None:
            raise NotJudged(f"the original does not run: {refusal}")
        return limited

    @functools.cached_property
    def _opener(self) -> Opener:
        return opener_for(self.before)

    @functools.cached_property
    def _has_halves(self) -> bool:
        return bool(excuses.computed_halves(self.before))

    @functools.cached_property
    def _jitters(self) -> dict[Model, Jitter]:
        jitters = {}
        for model in (self.before, self.after):
            if not is_random(model):
                with contextlib.suppress(RegraftError):
                    jitters[model] = Jitter(model, _UNITS[self.numerics], self._opener.open)
        return jitters

    def _jittered(self, model: Model, feed: Feed) -> Iterator[Mapping[str, Any] | None]:
        """The model's results with its floats moved in their last bits, several times; None where it does not run."""
        if model in self._jitters:
            yield from self._jitters[model].results(feed)

    def _difference(self, feed: Feed, want: Mapping[str, Any], got: Mapping[str, Any]) -> Counterexample | None:
        for name in want:
            if _identical(want[name], got[name]):
                continue
            problem = self._beyond_tolerance(feed, name, want[name], got[name])
            if problem is None and self.bit_for_bit:
                problem = self._in_last_bits(feed, want[name], got[name])
            if problem is None:
                continue
            is_comparable = measure(want[name], got[name], self.numerics).comparable
            is_tamer = is_comparable and _is_tamer(got[name], want[name])
            excuse = self._excuse(feed, is_tamer) or self._quirk(feed, want, got)
            if excuse := excuse or self._fluke(feed) or self._fusion(feed, name):
                raise _SetAside(excuse)
            return Counterexample(f"output '{name}': {problem}", self.before, self.after, feed, want[name], got[name])
        return None

    def _beyond_tolerance(self, feed: Feed, name: str, want: Any, got: Any) -> str | None:
        """How an output differs by more than the tolerance and the models' own rounding allow."""
        gap = measure(want, got, self.numerics)
        if gap.problem is None:
            return None
        if gap.comparable and isinstance(want, np.ndarray):
            return self._beyond_rounding(feed, name, want, got)
        if self.numerics != "exact":
            for results in self._jittered(self.before, feed):
                if results and not measure(want, results[name], "rounding").comparable:
                    return None  # rounding decides the original's very shape, as it may after NonZero
        return gap.problem

    def _in_last_bits(self, feed: Feed, want: Any, got: Any) -> str | None:
        """How an output that is within the tolerance differs at all, unless the runtime accounts for that."""
        before, after = self.before, self.after
        problem = exactness.unequal_bits(want, got)
        if problem is None or self._has_halves or exactness.folds_an_approximation(before, after):
            return None
        if exactness.picks_another_kernel(before, self._values(before, feed), after, self._values(after, feed)):
            return None
        return problem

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
        spread = np.zeros(a.shape)
        for model, base in ((self.before, a), (self.after, b)):
            if not measure(want, np.where(excused, want, got), self.numerics).problem:
                return None
            for trial in self._jittered(model, feed):
                if trial is not None and trial[name].shape == base.shape:
                    spread = np.maximum(spread, _distance(base, trial[name].astype(np.float64)))
            if not rounds:
                spread = np.where(spread <= _SMOOTH * np.abs(a[np.isfinite(a)]).max(initial=0), spread, 0)
            if dtype.is_float or rounds:
                excused |= (spread > 0) & ((_distance(a, b) <= _MARGIN * spread) | (not dtype.is_float))
        return measure(want, np.where(excused, want, got), self.numerics).problem

    def _excuse(self, feed: Feed, is_tamer: bool = False) -> str | None:
        """What the original does with this feed on which runtimes differ, if anything.

        The rewritten model has no say, or a rule could excuse its own fault. `is_tamer` says that its result has no
        new NaN or infinity.
        """
        before, values = self.before, self._values(self.before, feed)
        if is_tamer and self.numerics != "exact" and excuses.exponential_leaves_range(before, values):
            return "an exponential of the original leaves the range of its type"
        return next((reason for applies, reason in excuses.REASONS.items() if applies(before, values)), None)

    def _quirk(self, feed: Feed, want: Mapping[str, Any], got: Mapping[str, Any]) -> str | None:
        """Which model the runtime miscomputes, if the second judge finds the two equal."""

        def agree(a: Mapping[str, Any], b: Mapping[str, Any]) -> bool:
            return not any(measure(a[name], b[name], "rounding").problem for name in want)

        judge = self.before.dialect.runtime.second_opinion
        if agree(want, got) or (old := judge(self.before, feed)) is None:
            return None
        if not all(measure(want[name], old[name], "rounding").comparable for name in want):
            return None
        if (new := judge(self.after, feed)) is None or not agree(old, new):
            return None
        if agree(old, want):
            # The standard leaves open what ReduceMax makes of a NaN, so a rule must not bring one there.
            if excuses.may_lose_nan(self.after, self._values(self.after, feed), only_by_comparing=True):
                return None
            return "the runtime miscomputes the result, and ONNX's reference evaluator finds both models equal"
        return "the runtime miscomputes the original, and ONNX's reference evaluator finds both models equal"

    def _fluke(self, feed: Feed) -> str | None:
        """Whether fresh sessions agree. OpenVINO may keep the shape that an output had in the run before."""
        if is_random(self.before):
            return None
        try:
            want, got = (self._opener.open(model).run(feed) for model in (self.before, self.after))
        except RegraftError:
            return None
        is_same = all(_identical(want[name], got[name]) for name in want)
        return "the runtime's results depend on its earlier runs" if is_same else None

    def _fusion(self, feed: Feed, name: str) -> str | None:
        """Whether the output agrees once every tensor is asked for, so that the runtime can fuse no nodes.

        OpenVINO rounds a product and the sum after it only once, and multiplies out `(x + a) * b`.
        """
        if self._has_halves:
            return None  # each float16 tensor would then be rounded, which is not what the models do
        old, new = (self._values(model, feed).get(name) for model in (self.before, self.after))
        if old is None or new is None or measure(old, new, self.numerics).problem:
            return None
        if self.bit_for_bit and exactness.unequal_bits(old, new):
            return None
        return "the results differ only where the runtime fuses nodes"

    def _values(self, model: Model, feed: Feed) -> dict[str, Array]:
        try:
            return excuses.all_values(model, feed, self._opener.open)
        except RegraftError:
            return {}

    def _is_limit_of_runtime(self, feed: Feed, error: RegraftError) -> bool:
        """Whether the result is valid, and the runtime only lacks a kernel for its types or for empty tensors."""
        if not isinstance(error, RuntimeRefusal):
            return False
        if error.kind in ("no kernel", "crash"):
            return True
        if all(item.size for item in self._values(self.before, feed).values()):
            return False
        # Where a pool fails on an empty tensor, it is its kernel that does. Where a Reshape does, it is the model.
        touchy = [node for node in self.after.nodes() if node.facts.on_empty != "runs"]
        return any(node.op == error.op for node in touchy) or (bool(touchy) and self._failing_node(feed) in touchy)

    def _failing_node(self, feed: Feed) -> Node | None:
        """The runtime's message may name another op: one in the definition that it runs in the place of a kernel."""
        graph, scene = self.after.graph, Scene()
        scene.learn({value: feed[value.name] for value in graph.inputs if value.name in feed})
        NodeRunner(self._opener.seconds).run(graph.nodes, graph.outputs, scene)
        return scene.failures[0].node if scene.failures else None


def _port_names(model: Model) -> list[list[str]]:
    return [[value.name for value in side] for side in (model.graph.inputs, model.graph.outputs)]


def _floats(feed: Feed) -> list[Array]:
    return [item for item in feed.values() if isinstance(item, np.ndarray) and item.dtype.kind == "f"]


def _is_ordinary(feed: Feed) -> bool:
    sizes = (np.abs(item[np.isfinite(item) & (item != 0)].astype(np.float64)) for item in _floats(feed))
    return all(((size > _ORDINARY[0]) & (size < _ORDINARY[1])).all() for size in sizes)


def _is_tamer(got: Any, want: Any) -> bool:
    """Whether `got` is finite wherever `want` is."""
    is_float = isinstance(got, np.ndarray) and got.dtype.kind == "f"
    return is_float and bool((np.isfinite(got) | ~np.isfinite(want)).all())


def _identical(want: Any, got: Any) -> bool:
    if not isinstance(want, np.ndarray) or not isinstance(got, np.ndarray) or want.dtype == object:
        return False
    return want.dtype == got.dtype and want.shape == got.shape and want.tobytes() == got.tobytes()


def _distance(a: Array, b: Array) -> Array:
    """The absolute difference of each pair of elements. It is infinite where only one of the two is NaN."""
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf))
