"""Calibration: from a model and its samples to the scales and codes of every layer that can have them."""

from __future__ import annotations

import math
from collections.abc import Collection

from regraft import Graph, Model, Node, Value
from regraft.execute import Budget
from regraft_passes.precision.int8.channels import equalize, groups_of
from regraft_passes.precision.int8.codes import Codes, encode, kernel_of
from regraft_passes.precision.int8.ranges import Site, choose_codings, telling_range
from regraft_passes.precision.int8.steps import (
    HUGE,
    Step,
    bounds_of,
    is_layer,
    joined,
    obstacle_to,
    steps_of,
    values_of,
)
from regraft_passes.precision.int8.writer import Writer
from regraft_passes.precision.layers import Layer, Moments, moments_of


class Plan:
    """`obstacles` says why the other layers have to stay in float."""

    def __init__(self, model: Model, budget: Budget, by_channel: bool, may_multiply: bool) -> None:
        layers = [node for node in model.graph.walk() if is_layer(node)]
        self.obstacles = {node: why for node in layers if (why := obstacle_to(node))}
        self.steps = steps_of(model, dict.fromkeys(node for node in layers if node not in self.obstacles))
        self.reached: set[Graph] = {model.graph}
        self.sites: dict[Value, Site] = {}
        groups = groups_of(self.steps)
        self._measure(model, budget, {value: group.channels for group in groups for value in group.values})
        self._drop_unfit_steps()
        equalize(groups, self.steps, self.sites, may_multiply)
        self.steps = joined([step for step in self.steps if step.node.op != "Concat" or self._is_plain(step)])
        self.sites = {value: self.sites[value] for value in values_of(self.steps)}
        choose_codings(self.sites, budget)
        for step in self.steps:
            if step.picks and step.result:
                self.sites[step.result].coding = self.sites[step.operands[0]].coding
        self.readers: dict[Value, list[Step]] = {}  # by weight
        for step in self.steps:
            if step.kernel is not None:
                self.readers.setdefault(step.kernel.weight, []).append(step)
        firsts = [kernel_of(steps[0]).layer for steps in self.readers.values()]
        self.moments: dict[Layer, Moments] = moments_of(firsts, budget)
        self.codes: dict[Node, Codes] = {}
        for steps in budget.each(self.readers.values(), "rounding"):
            codes = encode(steps, self.sites, self.moments.get(kernel_of(steps[0]).layer), by_channel)
            self.codes.update(dict.fromkeys((step.node for step in steps), codes))

    def write(self, layers: Collection[Node]) -> None:
        """Make these layers compute on integers."""
        steps = joined([step for step in self.steps if not step.is_layer or step.node in layers])
        Writer(self.sites, self.codes).write(steps)

    def _measure(self, model: Model, budget: Budget, channels: dict[Value, tuple[int, int] | None]) -> None:
        clamps = {step.result: bounds_of(step.clamp) for step in self.steps if step.clamp}
        for value in values_of(self.steps):
            limits = clamps.get(value) or ((-math.inf, math.inf) if value.const else telling_range(value))
            self.sites[value] = site = Site(value, channels[value], limits)
            if value.const is not None:
                site.measure(value.const.array)
        signs = [graph.nodes[0].outputs[0] for graph in model.graph.graphs() if graph.owner and graph.nodes]
        for value, data in budget.activations([*(value for value in self.sites if value.const is None), *signs]):
            self.reached.add(value.graph)
            if value in self.sites:
                self.sites[value].measure(data)

    def _drop_unfit_steps(self) -> None:
        axes: dict[Value, int] = {}
        fit = []
        for step in self.steps:
            why = self._obstacle(step)
            if not why and step.kernel and axes.setdefault(step.kernel.weight, step.kernel.axis) != step.kernel.axis:
                why = "another layer reads its weight along another axis"
            if not why:
                fit.append(step)
            elif step.is_layer:
                self.obstacles[step.node] = why
        self.steps = joined(fit)
        self.sites = {value: self.sites[value] for value in values_of(self.steps)}

    def _obstacle(self, step: Step) -> str | None:
        sites = [self.sites[value] for value in values_of([step])]
        if step.node.graph not in self.reached:
            return "no sample reaches its branch"
        if not all(site.count for site in sites):
            return "no sample gives it numbers to work on"
        if any(site.span(None)[0] < -HUGE for site in sites):
            return "it meets huge numbers, as of a mask"
        return None

    def _is_plain(self, step: Step) -> bool:
        return all(self.sites[value].factors is None for value in values_of([step]))
