"""Puts as much of a model in float16 as is safe and as the budget allows, and says what stayed wide."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Mapping, Sequence

from regraft import Context, Decline, DType, Model, Node, UsageError
from regraft_passes.precision.float16.scope import Scope
from regraft_passes.precision.float16.stretches import (
    AIM,
    HALF,
    Stretch,
    affordable_stretches,
    ladder_of,
    roomy_step,
    stretches_of,
)
from regraft_passes.precision.float16.terms import elements_of, is_layer, touches_float32, weights_of
from regraft_passes.precision.float16.writing import Plan, Writer
from regraft_passes.precision.ladder import Ladder

_GLANCED_SAMPLES = 8  # the most that `Budget.noise` runs, unless it is thorough


def convert(model: Model, context: Context, interface: bool) -> None:
    nodes = list(filter(touches_float32, model.graph.walk()))
    if interface and model.dialect.name != "onnx":
        raise UsageError("only the weights of IR become float16, so its inputs and outputs cannot")
    if why := _why_there_is_no_work(model, nodes, interface):
        raise Decline(why)
    scope = Scope(model, context, nodes, interface)
    if scope.fullest.is_idle:
        wide = next((node for node in sorted(nodes, key=is_layer, reverse=True) if node in scope.reasons), None)
        why = f"{wide} stays float32, as {scope.reasons[wide].text}" if wide else "no layer would pay for the Casts"
        raise Decline(f"nothing gains from float16: {why}")
    versions, layers = _Versions(model, scope, _is_stream(model, context)), list[tuple[Node, int, int, str]]()

    def build(number: int) -> None:
        plan, costs = versions[number]
        layers[:] = _layers(nodes, plan, scope, costs)
        versions.writer.write(plan)

    with model.transaction() as edits:
        number = scope.budget.search(len(versions), build)
        edits.undo()  # the report names the layers as the user knows them
    for layer in layers:
        scope.budget.describe(*layer)
    build(number)
    for body in scope.unreached:
        name = next(name for name, item in body.owner.attributes.items() if item is body) if body.owner else ""
        outcome = "it computes in float32, and " if scope.has_arithmetic else ""
        context.note(f"No sample reaches the {name} of {body.owner}: {outcome}its error is not measured.")


class _Versions:
    """The plans for the search, from the one with most in float16 on.

    Stretches are measured only if the budget is near, since that takes many runs.
    """

    def __init__(self, model: Model, scope: Scope, is_stream: bool) -> None:
        self._model, self._scope, self.writer = model, scope, Writer(model)
        noise = self._noise_of(scope.fullest, thorough=True)
        is_near = noise > AIM and bool(scope.free)
        self._is_thorough = is_near and (is_stream or self._glance_misses(noise))
        # A thorough trial runs the calibration samples and half as many more, so there can be fewer trials.
        samples = len(scope.budget.samples) * 3 // 2 if self._is_thorough else _GLANCED_SAMPLES
        self._stretches = affordable_stretches(scope.free, scope.spans, samples)
        self._first = roomy_step(self._ladder, noise) if is_near else 0

    def __len__(self) -> int:
        """Each stretch has two steps. The last version is all float32 and would keep any budget, so it is left out."""
        return max(2 * self._stretches - self._first, 1)

    def __getitem__(self, number: int) -> tuple[Plan, Mapping[Node, str]]:
        """With the reason for each node that the budget keeps wide."""
        for step in range(self._first + number, 0, -1):
            levels = self._ladder.version(step).items()
            plan = self._scope.plan({node: level for stretch, level in levels for node in stretch.nodes})
            if not plan.is_idle:
                return plan, {node: s.cost_in_words(level) for s, level in levels if level != HALF for node in s.nodes}
        return self._scope.fullest, {}

    @functools.cached_property
    def _ladder(self) -> Ladder[Stretch]:
        scope = self._scope
        before = scope.budget.noise(thorough=self._is_thorough)

        def added_by(nodes: Sequence[Node], level: int) -> float:
            plan = scope.trial(dict.fromkeys(nodes, level))
            added = 0.0 if plan.is_idle else abs(self._noise_of(plan, self._is_thorough) - before)
            return math.inf if math.isnan(added) else added

        return ladder_of(stretches_of(scope.free, self._stretches, added_by, scope.budget))

    def _glance_misses(self, noise: float) -> bool:
        """Whether most of the noise comes from a few samples that a glance does not run."""
        trial = self._scope.trial(dict.fromkeys(self._scope.free, HALF))
        return self._noise_of(trial, thorough=False) < min(noise / 4, 1)

    def _noise_of(self, plan: Plan, thorough: bool) -> float:
        with self._model.transaction() as edits:
            self.writer.write(plan)
            noise = self._scope.budget.noise(thorough=thorough)
            edits.undo()
        return noise


def _is_stream(model: Model, context: Context) -> bool:
    """The samples of such a model are played from the first on, so a glance is no quicker than a thorough trial."""
    return bool(context.states) or any(node.facts.random for node in model.graph.walk())


def _layers(
    nodes: Sequence[Node], plan: Plan, scope: Scope, costs: Mapping[Node, str]
) -> Iterator[tuple[Node, int, int, str]]:
    """For the report: the layers, and the first of each run of other nodes that stayed wide for one reason."""
    texts = {**costs, **{node: reason.text for node, reason in scope.reasons.items()}}
    reasons: dict[Node | None, str] = {node: why for node, why in texts.items() if node not in plan.switches}
    for node in nodes:
        weights = weights_of(node)
        is_stored, why = bool(weights) and all(map(plan.stores_half, weights)), reasons.get(node, "")
        if scope.has_arithmetic:
            is_first = why and all(value is None or reasons.get(value.producer) != why for value in node.inputs)
            if is_layer(node) or is_first:
                why += "; its weights are float16" if why and is_stored else ""
                yield node, elements_of([node]), 16 if node in plan.switches or is_stored else 32, why
        elif is_stored:
            yield node, elements_of([node]), 16, ""
        elif weights:
            yield node, elements_of([node]), 32, why or "another reader of its weight needs float32"


def _why_there_is_no_work(model: Model, nodes: Sequence[Node], interface: bool) -> str | None:
    """Where all layers are float16, the exporter has had its reasons for what it left in float32."""
    has_weights = any(map(weights_of, nodes))
    reading_half = [node for node in model.graph.walk() if any(x and x.dtype is DType.F16 for x in node.inputs)]
    if model.dialect.name != "onnx":
        why = "its weights are in float16 already" if reading_half else "it has no float32 weights worth a Convert"
        return None if has_weights else why
    is_half = any(map(is_layer, reading_half)) and not any(map(is_layer, nodes)) and not interface
    if is_half or (reading_half and not nodes):
        return "the model is in float16 already"
    return None if nodes else "the model has no float32 tensors"
