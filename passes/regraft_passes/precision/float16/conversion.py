"""Puts as much of a model in float16 as is safe and as the budget allows, and says what stayed wide."""

from __future__ import annotations

import functools
import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from regraft import Context, Decline, DType, Graph, Model, Node, UsageError, Value, generic
from regraft.execute import Budget
from regraft_passes.precision.float16.borders import with_few_casts
from regraft_passes.precision.float16.hazards import Hazards, Reason, is_heavy, is_weight, pole_of
from regraft_passes.precision.float16.ranges import measure
from regraft_passes.precision.float16.stretches import MOST_STRETCHES, Stretch, stretches_of
from regraft_passes.precision.float16.switches import (
    TARGET_REFUSES,
    Switch,
    is_float32,
    returning,
    switch_of,
    touches_float32,
)
from regraft_passes.precision.float16.writing import Plan, Writer
from regraft_passes.precision.ladder import Ladder, cost_in_words

# How much larger than the samples other inputs may be. Generated numbers are near 1, and pixels may reach 255.
_HEADROOM, _HEADROOM_IF_GENERATED = 4, 64
_UNREACHED = Reason("no sample reaches its branch")
_HALF, _STORED, _WIDE = range(3)  # what is in float16: a node's arithmetic and weights; its weights; nothing


def convert(model: Model, context: Context, interface: bool) -> None:
    nodes = list(filter(touches_float32, model.graph.walk()))
    is_onnx = model.dialect.name == "onnx"
    if interface and not is_onnx:
        raise UsageError("only the weights of IR become float16, so its inputs and outputs cannot")
    if not any(is_onnx or is_weight(value) for node in nodes for value in node.inputs or [None]):
        raise Decline(_why_nothing_is_left(model))
    _Conversion(model, context, nodes, interface).run()


class _Conversion:
    def __init__(self, model: Model, context: Context, nodes: Sequence[Node], interface: bool) -> None:
        self._model, self._context, self._nodes = model, context, nodes
        self._is_onnx, self._writer = model.dialect.name == "onnx", Writer(model)
        self._switches: dict[Node, Switch] = {}
        obstacles: dict[Node, Reason] = {}
        for node in nodes if self._is_onnx else ():
            try:
                self._switches[node] = switch_of(node, context, checks_casts=not interface)
            except Decline as decline:
                obstacles[node] = Reason(str(decline), is_exact=not node.facts.known and not node.facts.layer)
        may_store = self._can_expand_weights()
        is_refused = not self._is_onnx or Reason(TARGET_REFUSES) in obstacles.values()
        if is_refused and not self._switches and not may_store:
            raise UsageError("the target takes none of this model in float16, or lacks the Cast that leads there")
        self._budget = Budget.of(context)
        hazards, self._unreached = self._survey()
        self._reasons = obstacles | {node: _UNREACHED for body in self._unreached for node in body.walk()}
        self._reasons |= hazards.reasons
        for node, reason in list(self._reasons.items()):
            if node in self._switches and self._switches[node].is_demanded and not reason.is_firm:
                del self._reasons[node]
            else:
                self._switches.pop(node, None)
        self._storing = {
            node
            for node in nodes
            if may_store and any(map(is_weight, node.inputs)) and not self._reasons.get(node, _UNREACHED).is_exact
            if not any(is_weight(value) and value in hazards.unfit for value in node.inputs)
        }
        self._inputs, self._outputs = self._half_interface(hazards) if interface else ([], [])
        self._demanded = [node for node, switch in self._switches.items() if switch.is_demanded]
        able = (node for node in nodes if node in self._switches or node in self._storing)
        self._free = [node for node in able if node not in self._switches or not self._switches[node].is_demanded]

    def run(self) -> None:
        if self._is_idle(self._plan(dict.fromkeys(self._free, _HALF))):
            reason = next((self._reasons[node].text for node in self._nodes if node in self._reasons), None)
            why = f"a node stays in float32 as {reason}" if reason else "it has no layer that would pay for the Casts"
            raise Decline(f"nothing gains from float16: {why}")
        # With everything back in float32 any budget would hold, so that version is left out.
        count = max(2 * min(len(self._free), MOST_STRETCHES), 1)
        layers: list[tuple[Node, int, int, str]] = []

        def build(number: int) -> None:
            plan, costs = self._version(number)
            layers[:] = self._layers(plan, costs)
            self._writer.write(plan)

        self._budget.search(count, build)
        for layer in layers:
            self._budget.describe(*layer)
        for body in self._unreached:
            name = next(name for name, item in body.owner.attributes.items() if item is body) if body.owner else ""
            outcome = "it computes in float32, and " if self._is_onnx else ""
            self._context.note(f"No sample reaches the {name} of {body.owner}: {outcome}its error is not measured.")

    def _can_expand_weights(self) -> bool:
        graph = self._model.graph
        with self._model.transaction() as edits:
            expanded = graph.add(generic.Cast(graph.add_constant(np.zeros(2, np.float16)), to=DType.F32))
            is_legal = expanded.producer is not None and self._context.is_legal(expanded.producer)
            edits.undo()
        return is_legal

    def _survey(self) -> tuple[Hazards, list[Graph]]:
        """Also gives the outermost bodies that no sample reaches."""
        budget, main = self._budget, self._model.graph
        values = [value for node in self._nodes for value in (*node.inputs, *node.outputs) if is_float32(value)]
        watched = [v for v in values if v and v.name and v.weight is None and (self._is_onnx or v.graph is not main)]
        poles = {pole for node in self._nodes if node.facts.has_pole and (pole := pole_of(node))}
        spans = measure(watched, poles, budget) if watched else {}
        reached = {main}
        for graph in {value.graph for value in spans}:
            while graph not in reached and graph.parent is not None:
                reached.add(graph)
                graph = graph.parent
        bodies = dict.fromkeys(value.graph for value in watched)
        unreached = [body for body in main.graphs() if body not in reached and body.parent in reached]
        unreached = [body for body in unreached if any(inner in bodies for inner in body.graphs())]
        headroom = _HEADROOM_IF_GENERATED if budget.is_generated else _HEADROOM
        return Hazards(self._model, spans if self._is_onnx else {}, headroom), unreached

    def _half_interface(self, hazards: Hazards) -> tuple[list[Value], list[tuple[Node, int]]]:
        graph = self._model.graph
        ports = [value for value in dict.fromkeys((*graph.inputs, *graph.outputs)) if is_float32(value)]
        problems = {value: hazards.unfit[value] for value in ports if value in hazards.unfit}
        problems |= {value: "has a default" for value in ports if value.default is not None}
        problems |= {value: "is to be kept" for value in ports if value in self._model.kept}
        problems |= {
            v: "has no known rank" for v in graph.outputs if v in ports and (v.rank is None or not graph.inputs)
        }
        for pair in self._context.states.items():
            if not problems.keys().isdisjoint(ends := list(map(graph.value, pair))):
                problems = dict.fromkeys(ends, "shares its type with the other end of its state") | problems
        for value, problem in problems.items():
            self._context.note(f"The {'input' if value.is_input else 'output'} {value} stays float32: it {problem}.")
        outputs = [value for value in dict.fromkeys(graph.outputs) if value in ports and value not in problems]
        inputs = [value for value in graph.inputs if value in ports and value not in problems]
        return inputs, [port for value in outputs for port in returning(value) if port[0].graph is graph]

    def _plan(self, levels: Mapping[Node, int], is_trial: bool = False) -> Plan:
        """A trial is only there to measure the error of some nodes."""
        chosen = [node for node, level in levels.items() if level == _HALF and node in self._switches]
        storing = {node for node, level in levels.items() if level != _WIDE and node in self._storing}
        if is_trial:
            return Plan({node: self._switches[node] for node in chosen}, storing)
        switches = {node: self._switches[node] for node in (*self._demanded, *chosen)}
        switches = with_few_casts(switches, self._inputs, self._outputs) if switches else {}
        return Plan(switches, storing, self._inputs, self._outputs)

    def _is_idle(self, plan: Plan) -> bool:
        weights = (value for node in plan.storing for value in node.inputs if value and is_weight(value))
        return not (plan.switches or plan.inputs or plan.outputs or any(map(plan.stores_half, weights)))

    def _version(self, number: int) -> tuple[Plan, Mapping[Node, str]]:
        """With the reason for each node that the budget keeps wide. Nothing is measured unless version 0 fails."""
        for step in range(number, 0, -1):
            chosen = self._ladder.version(step)
            plan = self._plan({node: level for stretch, level in chosen.items() for node in stretch.nodes})
            if not self._is_idle(plan):
                return plan, {n: _cost_of(s, level) for s, level in chosen.items() if level for n in s.nodes}
        return self._plan(dict.fromkeys(self._free, _HALF)), {}

    @functools.cached_property
    def _ladder(self) -> Ladder[Stretch]:
        budget, thorough = self._budget, False
        before = functools.cache(lambda thorough: budget.noise(thorough=thorough))

        @functools.cache
        def measured(nodes: tuple[Node, ...], computes: bool, thorough: bool) -> float:
            plan, earlier = self._plan(dict.fromkeys(nodes, _HALF if computes else _STORED), True), before(thorough)
            if self._is_idle(plan):
                return 0.0
            with self._model.transaction() as edits:
                self._writer.write(plan)
                noise = abs(budget.noise(thorough=thorough) - earlier)
                edits.undo()
            return math.inf if math.isnan(noise) else noise

        # If a few samples do not show why version 0 failed, it takes all of them.
        thorough = measured(tuple(self._free), True, False) < 0.25
        stretches = stretches_of(self._free, lambda nodes, computes: measured(tuple(nodes), computes, thorough), budget)
        layers, numbers = _shares(self._free)
        choices = {}
        for stretch in stretches:
            computing, storing = (
                share / (whole or 1) for share, whole in zip(_shares(stretch.nodes), (layers, numbers), strict=True)
            )
            choices[stretch] = [(0.0, stretch.noise), (computing, stretch.weight_noise), (computing + 2 * storing, 0.0)]
        return Ladder(choices)

    def _layers(self, plan: Plan, costs: Mapping[Node, str]) -> list[tuple[Node, int, int, str]]:
        """For the report: the layers, and the first node of each other run that stayed wide for one reason."""
        reasons = {node: reason.text for node, reason in self._reasons.items()}
        reasons = {node: why for node, why in {**costs, **reasons}.items() if node not in plan.switches}
        layers = []
        for node in self._nodes:
            weights = [value for value in node.inputs if value and is_weight(value)]
            is_stored, why = bool(weights) and all(map(plan.stores_half, weights)), reasons.get(node, "")
            if not self._is_onnx:
                if weights:
                    why = "" if is_stored else why or "another reader of its weight needs float32"
                    layers.append((node, _elements([node]), 16 if is_stored else 32, why))
                continue
            is_first = why and all(value is None or reasons.get(value.producer) != why for value in node.inputs)  # type: ignore[arg-type]
            if is_heavy(node) or is_first:
                why += "; its weights are float16" if why and is_stored else ""
                layers.append((node, _elements([node]), 16 if node in plan.switches else 32, why))
        return layers


def _elements(nodes: Collection[Node]) -> int:
    return sum(
        value.const.size for node in nodes for value in node.inputs if value and value.const and is_weight(value)
    )


def _shares(nodes: Collection[Node]) -> tuple[float, int]:
    """What is lost if these nodes compute in float32, and if their weights are stored so."""
    return sum(1 if is_heavy(node) else 0.1 for node in nodes), _elements(nodes)


def _cost_of(stretch: Stretch, level: int) -> str:
    others = f" with {len(stretch.nodes) - 1} of its neighbours," if len(stretch.nodes) > 1 else ""
    what, noise = ("float16 weights", stretch.weight_noise) if level == _WIDE else ("float16", stretch.noise)
    return f"{others} {what} {cost_in_words(noise)}".strip()


def _why_nothing_is_left(model: Model) -> str:
    types = {value.dtype for node in model.graph.walk() for value in (*node.inputs, *node.outputs) if value}
    if DType.F16 in types:
        return "the model is in float16 already"
    return "the model has no float32 weights" if DType.F32 in types else "the model has no float32 tensors"
