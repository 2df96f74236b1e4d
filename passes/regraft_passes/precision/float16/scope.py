"""All that may become float16 if the budget allows it, and why the rest may not."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from regraft import Context, Decline, Graph, Model, Node, UsageError, Value
from regraft.execute import Budget
from regraft_passes.precision.float16.borders import with_few_casts
from regraft_passes.precision.float16.hazards import Hazards, Reason, pole_of
from regraft_passes.precision.float16.ranges import Span, measure
from regraft_passes.precision.float16.stretches import HALF, WIDE
from regraft_passes.precision.float16.switches import TARGET_REFUSES, Switch, can_expand_weights, switch_of
from regraft_passes.precision.float16.terms import Port, is_float32, returning, weights_of
from regraft_passes.precision.float16.writing import Plan

# How much larger than the samples other inputs may be. Generated numbers are near 1, and pixels may reach 255.
_HEADROOM, _HEADROOM_IF_GENERATED = 4, 64
_UNREACHED = Reason("no sample reaches its branch")


class Scope:
    """The budget decides about the nodes that are `free`. `reasons` are of those that compute in float32 anyway."""

    def __init__(self, model: Model, context: Context, nodes: Sequence[Node], interface: bool) -> None:
        self.has_arithmetic = model.dialect.name == "onnx"  # OpenVINO picks the type of its arithmetic itself
        self.reasons: dict[Node, Reason] = {}
        self._switches: dict[Node, Switch] = {}
        for node in nodes if self.has_arithmetic else ():
            try:
                self._switches[node] = switch_of(node, context, checks_casts=not interface)
            except Decline as decline:
                self.reasons[node] = Reason(str(decline), is_exact=not node.facts.known and not node.facts.layer)
        expanding = [node for node in nodes if weights_of(node) and can_expand_weights(node, context)]
        is_refused = not self.has_arithmetic or Reason(TARGET_REFUSES) in self.reasons.values()
        if is_refused and not self._switches and not expanding:
            raise UsageError("the target takes none of this model in float16, or lacks the Cast that leads there")

        self.budget = Budget.of(context)
        self.spans, self.unreached = self._survey(model.graph, nodes)
        headroom = _HEADROOM_IF_GENERATED if self.budget.is_generated else _HEADROOM
        hazards = Hazards(model, context.states, self.spans if self.has_arithmetic else {}, headroom)
        self._heed({node: _UNREACHED for body in self.unreached for node in body.walk()} | hazards.reasons)
        self._storing = {node for node in expanding if self._may_store(node, hazards)}
        self._inputs, self._outputs = _half_interface(model, context, hazards) if interface else ([], [])
        self._demanded = {node: switch for node, switch in self._switches.items() if switch.is_demanded}
        able = (node for node in nodes if node in self._switches or node in self._storing)
        self.free = [node for node in able if node not in self._demanded]
        self.fullest = self.plan(dict.fromkeys(self.free, HALF))

    def trial(self, levels: Mapping[Node, int]) -> Plan:
        """With only these nodes changed, to measure their error."""
        switches = {node: own for node, own in self._switches.items() if levels.get(node) == HALF}
        return Plan(switches, {node for node, level in levels.items() if level != WIDE and node in self._storing})

    def plan(self, levels: Mapping[Node, int]) -> Plan:
        """As it would be written: with what the target and the user demand, and with few Casts."""
        trial = self.trial(levels)
        switches = with_few_casts({**self._demanded, **trial.switches}, self._inputs, self._outputs)
        return Plan(switches, trial.storing, self._inputs, self._outputs)

    def _survey(self, main: Graph, nodes: Sequence[Node]) -> tuple[dict[Value, Span], list[Graph]]:
        """Also gives the outermost bodies that no sample reaches."""
        values = (value for node in nodes for value in (*node.inputs, *node.outputs) if value and is_float32(value))
        watched = [v for v in values if v.name and v.weight is None and (self.has_arithmetic or v.graph is not main)]
        poles = {pole for node in nodes if node.facts.has_pole and (pole := pole_of(node))}
        spans = measure(watched, poles, self.budget) if watched else {}
        seen, looked_at = {value.graph for value in spans}, {value.graph for value in watched}
        unreached = [g for g in main.graphs() if seen.isdisjoint(g.graphs()) and not looked_at.isdisjoint(g.graphs())]
        unreached = [graph for graph in unreached if graph is not main]
        return spans, [body for body in unreached if body.parent not in unreached]

    def _heed(self, reasons: Mapping[Node, Reason]) -> None:
        """A target that takes a node only in float16 leaves no room for caution. The budget still judges it."""
        for node, reason in reasons.items():
            if reason.is_firm or node not in self._switches or not self._switches[node].is_demanded:
                self._switches.pop(node, None)
                if reason.is_exact or node not in self.reasons:
                    self.reasons[node] = reason

    def _may_store(self, node: Node, hazards: Hazards) -> bool:
        is_exact = node in self.reasons and self.reasons[node].is_exact
        return not is_exact and hazards.unfit.keys().isdisjoint(weights_of(node))


def _half_interface(model: Model, context: Context, hazards: Hazards) -> tuple[list[Value], list[Port]]:
    """The inputs and outputs that become float16. The user is told of those that cannot."""
    graph = model.graph
    ends = [value for value in dict.fromkeys((*graph.inputs, *graph.outputs)) if is_float32(value)]
    problems = {value: hazards.unfit[value] for value in ends if value in hazards.unfit}
    problems |= {value: "holds stored numbers" for value in ends if value.default or value.const}
    problems |= {value: "is to be kept" for value in ends if value in model.kept}
    problems |= {v: "has no known shape" for v in ends if v.is_output and (v.shape is None or not graph.inputs)}
    for names in context.states.items():
        if not problems.keys().isdisjoint(pair := list(map(graph.value, names))):
            problems = dict.fromkeys(pair, "shares its type with the other end of its state") | problems
    for value, problem in problems.items():
        context.note(f"The {'input' if value.is_input else 'output'} {value} stays float32: it {problem}.")
    halves = [value for value in ends if value not in problems]
    outputs = [port for value in halves for port in returning(value) if port[0].graph is graph]
    return [value for value in halves if value.is_input], outputs
