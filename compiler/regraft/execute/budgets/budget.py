"""An error budget: what a pass that gives up precision measures by, and what holds it to its word."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import attrs

from regraft.errors import BudgetError, RuntimeRefusal, SamplesError, UsageError, VerificationError, counted, suggestion
from regraft.execute.budgets.check import USUAL_QSNR, within_budget
from regraft.execute.budgets.errors import Errors
from regraft.execute.budgets.samples import FEWEST_SAMPLES, Lazy, Samples, Stored
from regraft.execute.budgets.strict import strict_copy
from regraft.execute.feeds.files import Feed
from regraft.execute.sessions.probe import Arrival, Probe
from regraft.execute.sessions.scene import NodeRunner
from regraft.files.scratch import Scratch
from regraft.ir.census import weight_bytes
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.rewrite.sampling import LayerBits, Precision, Sampling

if TYPE_CHECKING:
    from regraft.execute.verification.trial import Trial
    from regraft.rewrite.context import Context

_Item = TypeVar("_Item")
_FEWEST_GLANCES, _MOST_GLANCES = 2, 8
_FINEST_SHARE = 32  # of the versions; two that lie closer are not worth running all samples again
_GLANCE_BYTES = 1 << 30  # `noise` runs about as many samples as take this many bytes of weights through the processor


@attrs.frozen
class _Verdict:
    qsnr: Mapping[str, float]
    holds: bool
    has_room: bool  # it would also hold on samples that are somewhat worse
    refusal: str = ""

    @property
    def lowest(self) -> float:
        return min(self.qsnr.values(), default=-math.inf if self.refusal else math.inf)


class Budget:
    """The samples that a pass may look at, and the error that it may cause. Get it with `Budget.of(context)`."""

    def __init__(self, sampling: Sampling, model: Model, default: float) -> None:
        self._sampling, self._model = sampling, model
        self._limits = _limits(sampling, default)
        if sampling.samples is None:
            sampling.progress("running the original on the samples")
            sampling.samples = Samples(sampling, model)
        self._samples: Samples = sampling.samples
        self._tried: list[tuple[int, float]] = []

    @staticmethod
    def of(context: Context, *, needs_inputs: bool = False) -> Budget:
        """The budget of the running pass. With `needs_inputs`, a run without the user's samples is refused."""
        record, own = context.record, context._step and context._step.check
        sampling = record.journal.sampling
        if needs_inputs and sampling is not None and sampling.inputs is None:
            raise SamplesError("it calibrates on real samples, so give some with --inputs")
        sampling = sampling or Sampling(record.model.copy(), states=context.states)
        budget = Budget(sampling, record.model, own.qsnr if isinstance(own, within_budget) else USUAL_QSNR)
        if copies := budget._samples.count_copies():
            context.note(
                f"The search has seen copies of {copies} of the {counted(len(budget._samples.held_back), 'sample')}"
                " held back, so the figures may be too good. Give samples that differ."
            )
        return budget

    @property
    def samples(self) -> Sequence[Feed]:
        """The feeds to calibrate on."""
        return Lazy(self._samples.fit, lambda number: self._samples.feed(number, self._model))

    @property
    def is_generated(self) -> bool:
        """Whether the user gave no samples, so that activations say little about real ones."""
        return self._samples.is_generated

    @property
    def may_raise_opset(self) -> bool:
        """False if the user or the target has named an opset."""
        return self._sampling.may_raise_opset

    def each(self, items: Collection[_Item], doing: str) -> Iterator[_Item]:
        """The items, with progress shown."""
        for count, item in enumerate(items, 1):
            self._sampling.progress(f"{doing}: {count} of {len(items)}")
            yield item

    def activations(self, values: Iterable[Value]) -> Iterator[tuple[Value, Any]]:
        """The data of these values of the model, each time that one is computed on `samples`, in bodies too."""
        watches = [Arrival(value.graph, (value,)) for value in dict.fromkeys(values)]
        runner = NodeRunner(self._samples.opener.seconds)
        probe = Probe(self._model, runner, watches, states=self._samples.states)
        for watch, scene in probe.play(self.each(self.samples, "calibrating")):
            if scene.has(value := watch.values[0]) and not scene.made_up:
                yield value, scene.data(value)

    def noise(self, *, thorough: bool = False) -> float:
        """The energy of the model's error as it is now, where 1 is all that the budget allows.

        Small errors add up. It runs a few samples, or if `thorough` all that the search may see.
        """
        samples = self._samples
        count = min(max(_GLANCE_BYTES // (1 + weight_bytes(samples.reference)), _FEWEST_GLANCES), _MOST_GLANCES)
        part = [*samples.fit, *samples.judge] if thorough else samples.judge[:count]
        try:
            ratios = self._errors(strict_copy(self._model) or self._model, part, False).ratios()
        except RuntimeRefusal as refusal:
            _check_is_models_fault(refusal)
            return math.inf
        limits = self._limits or dict.fromkeys(ratios, USUAL_QSNR)
        return max((ratio * 10 ** (limits[name] / 10) for name, ratio in ratios.items()), default=0.0)

    def search(self, count: int, build: Callable[[int], object]) -> int:
        """Leave the model as the first of `count` versions that keeps the budget, and return its number.

        `build(number)` edits the model into one. They go from the smallest to the most exact. Raises RegraftError if
        none will do.
        """
        model, samples = self._model, self._samples

        def judged(number: int, judge: Callable[[Model], _Verdict]) -> _Verdict:
            self._sampling.progress(f"trying version {number + 1} of {count}")
            with model.transaction() as edits:
                build(number)
                model.settle()
                verdict = judge(model)
                edits.undo()
            return verdict

        def glance(model: Model) -> _Verdict:
            verdict = self._verdict(model, samples.judge)
            self._tried.append((weight_bytes(model), verdict.lowest))
            return verdict

        def confirm(model: Model) -> _Verdict:
            # The samples that were fitted flatter the model, but a rare case may be among them alone.
            fitted = self._verdict(model, samples.fit)
            if not fitted.holds:
                return fitted
            held = self._confirm(model)
            unfitted = [*samples.judge, *samples.held_back]
            has_room = held.holds and fitted.has_room and self._verdict(model, unfitted).has_room
            return attrs.evolve(held, has_room=has_room)

        low, high, stride = 0, count - 1, 1
        while low < high:
            middle = (low + high) // 2 if self._tried else 0
            low, high = (low, middle) if judged(middle, glance).has_room else (middle + 1, high)
        failed = low
        while not (verdict := judged(low, confirm)).has_room and low < count - 1:
            failed, low, stride = low, min(low + stride, count - 1), 2 * stride
        while verdict.has_room and low - failed > max(1, count // _FINEST_SHARE):  # the last stride may have been long
            if (between := judged(middle := (failed + low) // 2, confirm)).has_room:
                low, verdict = middle, between
            else:
                failed = middle
        if not verdict.holds:
            raise BudgetError(f"the budget cannot be met: at best, {self._shortfall(verdict)}")
        build(low)
        self._sampling.outcome = None
        self._report(model, verdict)
        return low

    def describe(self, node: Node, elements: int, bits: int, why: str = "") -> None:
        """After `search`, tell the report the bits of a layer and, if it stayed wide, why."""
        outcome = self._sampling.outcome
        if outcome is None:
            raise UsageError("describe the layers after the search")
        layer = LayerBits(node.label, node.op, elements, bits, why)
        self._sampling.outcome = attrs.evolve(outcome, layers=(*outcome.layers, layer))

    def _report(self, model: Model, verdict: _Verdict) -> None:
        samples, earlier = self._samples, self._sampling.outcome
        counts = len(samples.numbers), len(samples.held_back), self.is_generated, weight_bytes(model)
        tried, layers = (earlier.tried, earlier.layers) if earlier else (sorted(self._tried), ())
        self._sampling.outcome = Precision(verdict.qsnr, self._limits, *counts, tried, layers)

    def _confirm(self, model: Model) -> _Verdict:
        """On the samples that were held back. A float16 model must do as well when the runtime runs it its own way."""
        verdict = self._verdict(model, self._samples.held_back)
        if verdict.holds and strict_copy(model) is not None:
            as_run = self._verdict(model, self._samples.held_back, is_strict=False)
            return verdict if as_run.holds else as_run
        return verdict

    def _verdict(self, model: Model, part: Sequence[int], is_strict: bool = True) -> _Verdict:
        strict, limit = strict_copy(model) if is_strict else None, self._sampling.limit
        kept = Scratch() if callable(limit) else None
        try:
            errors = self._errors(strict or model, part, strict is None, kept)
        except RuntimeRefusal as refusal:
            _check_is_models_fault(refusal)
            return _Verdict({}, False, False, str(refusal))
        if kept is not None and callable(limit):
            holds = bool(limit(*(Lazy(part, side.__getitem__) for side in (self._samples.wanted, Stored(kept, ())))))
            return _Verdict(errors.qsnr, holds, holds)
        unfitted = len(self._samples.judge) + len(self._samples.held_back)
        holds, has_room = (
            all(_is_within(ratio, self._limits[name]) for name, ratio in ratios.items())
            for ratios in (errors.ratios(), errors.cautious_ratios(unfitted))
        )
        return _Verdict(errors.qsnr, holds, has_room)

    def _errors(self, model: Model, part: Sequence[int], optimizing: bool, kept: Scratch | None = None) -> Errors:
        samples, errors = self._samples, Errors()
        for number, outputs in samples.run(samples.opener.open(model, optimizing), model, part):
            errors.add(samples.wanted[number], outputs)
            if kept is not None:
                Stored(kept, [(number, outputs)])
        return errors

    def _shortfall(self, verdict: _Verdict) -> str:
        if verdict.refusal:
            return f"the result does not run: {verdict.refusal}"
        name = min(verdict.qsnr, key=lambda name: verdict.qsnr[name] - self._limits.get(name, 0))
        asked = f"{self._limits[name]:g} dB were asked for" if self._limits else "the budget's function refuses that"
        return f"the output '{name}' has {verdict.qsnr[name]:.1f} dB, and {asked}"


def check(before: Model, after: Model, trial: Trial, default: float) -> None:
    """Raises VerificationError unless the result keeps the budget on the samples that were held back."""
    given = trial._given if trial._given is not None and len(trial._given) >= FEWEST_SAMPLES else None
    budget = Budget(trial._sampling or Sampling(before, given, states=trial.states), before, default)
    verdict = budget._confirm(after)
    if not verdict.holds:
        raise VerificationError(f"on the samples that were held back, {budget._shortfall(verdict)}")
    budget._report(after, verdict)


def _is_within(ratio: float, decibels: float) -> bool:
    """A budget of 0 allows any finite error."""
    return math.isfinite(ratio) if decibels <= 0 else ratio <= 10 ** (-decibels / 10)


def _check_is_models_fault(refusal: RuntimeRefusal) -> None:
    if refusal.kind in ("missing", "memory", "timeout"):
        raise BudgetError(f"the error could not be measured: {refusal}") from refusal


def _limits(sampling: Sampling, default: float) -> dict[str, float]:
    """The decibels for each output; nothing if the budget is a function."""
    names, limit = [value.name for value in sampling.reference.graph.outputs], sampling.limit
    if callable(limit):
        return {}
    given = dict(limit) if isinstance(limit, Mapping) else {"": default if limit is None else limit}
    return {name: float(given.get(name, given.get("", default))) for name in names}


def check_limit(limit: object, model: Model) -> None:
    """Refuse a budget that is no budget, before any work is done."""
    names = [value.name for value in model.graph.outputs]
    for name, decibels in limit.items() if isinstance(limit, Mapping) else () if callable(limit) else [("", limit)]:
        if name and name not in names:
            raise UsageError(f"--min-qsnr: the model has no output '{name}'.{suggestion(name, names)}")
        if isinstance(decibels, bool) or not isinstance(decibels, int | float) or not 0 <= decibels <= 300:
            raise UsageError(f"--min-qsnr takes decibels from 0 to 300, not {decibels!r}")
