"""Cuts the main graph into regions."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Mapping, Sequence

import attrs

from regraft.errors import UsageError
from regraft.ir import printer
from regraft.ir.inputs import with_own_symbols
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.types import Type
from regraft.legality.annotation import Support, find_support
from regraft.legality.judge import is_weight
from regraft.legality.registry import resolve
from regraft.legality.target import CPU, Target
from regraft.plugins.definitions import bind_definitions
from regraft.targets.constraints import can_cross, deduce_types, find_constraints
from regraft.targets.grouping import Collapsed, collapse, fewest_groups

_COLOURS = ("#8dd3c7", "#fdb462", "#bebada", "#b3de69", "#fb8072", "#80b1d3", "#fccde5", "#ffed6f")


@attrs.frozen(eq=False, repr=False)
class Region:
    """Nodes that run together, on a target or on "cpu". Constants are neither nodes nor inputs."""

    name: str
    target: str
    nodes: tuple[Node, ...]
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    forced_by: tuple[Node, ...]  # its nodes that share a value with a region of a preferred target

    def __repr__(self) -> str:
        return f"Region('{self.name}', on {self.target}, {len(self.nodes)} nodes)"


@attrs.frozen(eq=False, repr=False)
class Partition:
    """A model's regions, in running order. It refers to the model's own nodes, and holds until the model is edited."""

    model: Model
    targets: tuple[Target, ...]
    regions: tuple[Region, ...]
    reasons: Mapping[str, Mapping[Node, str]]  # by target: why it left a node that no preferred target has
    _deduced: Mapping[Value, Type]
    _version: int

    @property
    def offloaded(self) -> float:
        """The share of the main graph's nodes that do not stay on the cpu."""
        total = sum(len(region.nodes) for region in self.regions)
        return sum(len(region.nodes) for region in self.regions if region.target != CPU) / (total or 1)

    @property
    def crossing(self) -> dict[Value, Type]:
        """The values that one region hands to another, with the types that they are declared with."""
        values = (value for region in self.regions for value in region.inputs if value.producer is not None)
        return {value: with_own_symbols(self._deduced.get(value, value.type), {}) for value in values}

    def to_dot(self) -> str:
        """Graphviz source, with a colour for each region of a target. What stays on the cpu is white."""
        styles: dict[Node, dict[str, str]] = {}
        for number, region in enumerate(region for region in self.regions if region.target != CPU):
            for node in region.nodes:
                lines = (printer.printable(node.op), printer.printable(node.label), f"{region.name}: {region.target}")
                styles[node] = {"fillcolor": _COLOURS[number % len(_COLOURS)], "label": "\n".join(lines)}
        return printer.to_dot(self.model.graph, lambda node: styles.get(node, {}))

    def __repr__(self) -> str:
        return f"Partition({len(self.regions)} regions, {self.offloaded:.0%} offloaded)"


def partition(
    model: Model, targets: Target | str | Iterable[Target | str], *, min_size: int = 1, largest_only: bool = False
) -> Partition:
    """Cut a model into as few regions as each target allows, taking the targets in order. The model does not change.

    A target gives up its regions of fewer than `min_size` nodes, and with `largest_only` all but its largest.
    """
    chosen = resolve(model, targets)
    if not isinstance(min_size, int) or min_size < 1:
        raise UsageError(f"the minimum size of a region is 1 or more, not {min_size!r}")
    bind_definitions(model)
    cutter = _Cutter(model)
    reasons = {
        target.name: cutter.take(target.name, find_support(model, target), min_size, largest_only) for target in chosen
    }
    regions = cutter.finish([*reasons, CPU])
    return Partition(model, chosen, regions, reasons, cutter.deduced, model.log.version)


class _Cutter:
    """Hands out the nodes to one target after another. Nodes are known by their place in the graph's order."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._nodes: list[Node] = []
        self._place: dict[Node, int] = {}
        self._reads: list[tuple[Value, ...]] = []  # without constants
        self._predecessors: list[tuple[int, ...]] = []
        self._varies: list[bool] = []  # False: it is computed from constants alone
        untyped: list[Value] = []
        for node in model.graph.nodes:
            if not is_weight(node):
                self._add(node)
                untyped += [value for value in node.outputs if value.dtype is None and not can_cross(value.type)]
        self.deduced = deduce_types(model, untyped)
        self._constraints = [
            (self._places(constraint.nodes), constraint.reason)
            for constraint in find_constraints(model, untyped, self.deduced)
        ]
        self._regions: list[list[int]] = []
        self._target: list[str | None] = [None] * len(self._nodes)

    def _add(self, node: Node) -> None:
        place, varies = self._place, node.facts.effects
        reads, earlier = [], []
        for value in node.dependencies():
            if value.producer in place:
                reads.append(value)
                earlier.append(place[value.producer])
                varies = varies or self._varies[earlier[-1]]
            elif value.is_input:
                reads.append(value)
                varies = True
        place[node] = len(self._nodes)
        self._nodes.append(node)
        self._reads.append(tuple(reads))
        self._predecessors.append(tuple(earlier))
        self._varies.append(varies)

    def _places(self, nodes: Iterable[Node]) -> list[int]:
        return [self._place[node] for node in nodes if node in self._place]

    def take(self, target: str, support: Support, min_size: int, largest_only: bool) -> dict[Node, str]:
        """Form the target's regions from the nodes that are left. Returns why it leaves the others."""
        alone = [
            owner is None and node not in support.refused for node, owner in zip(self._nodes, self._target, strict=True)
        ]
        matches = [places for match in support.matches if (places := self._places(match))]
        matches = [match for match in matches if all(self._target[place] is None for place in match)]
        while True:
            supported = list(alone)
            for match in matches:
                for place in match:
                    supported[place] = True
            units = self._units(matches)
            eligible = _all_by_unit(units, supported)
            whole = [match for match in matches if eligible[units.group_of[match[0]]]]
            if len(whole) == len(matches):
                break
            matches = whole  # the others are caught up with a refused node, and must not hold their own back

        left = (node for node, owner in zip(self._nodes, self._target, strict=True) if owner is None)
        reasons = {node: support.refused[node] for node in left if node in support.refused}
        reason_by_unit = {units.group_of[places[0]]: reason for places, reason in reversed(self._constraints)}
        for place, unit in enumerate(units.group_of if reason_by_unit else ()):
            if supported[place] and not eligible[unit]:
                reasons[self._nodes[place]] = f"it must stay with a node that is not taken: {reason_by_unit[unit]}"
        regions = self._fewest_regions(units, eligible)
        largest = max(regions, key=len, default=None)
        for region in regions:
            members = [self._nodes[place] for place in region]
            if len(region) < min_size:
                reasons.update(dict.fromkeys(members, f"its region has fewer than {min_size} nodes"))
            elif largest_only and region is not largest:
                reasons.update(dict.fromkeys(members, "its region is not the largest"))
            else:
                self._keep(region, target)
                for node in members if matches else ():
                    reasons.pop(node, None)
        return reasons

    def _units(self, matches: Iterable[Sequence[int]] = ()) -> Collapsed:
        """The graph of units: each constraint, finished region and match is one vertex, which no cut divides."""
        return collapse(self._predecessors, [*(places for places, _ in self._constraints), *self._regions, *matches])

    def _fewest_regions(self, units: Collapsed, eligible: Sequence[bool]) -> list[list[int]]:
        # What depends on constants alone goes as near to its readers as it can, like a constant.
        late = _all_by_unit(units, [not varies for varies in self._varies])
        groups = fewest_groups(units.predecessors, eligible, late)
        regions: list[list[int]] = [[] for _ in groups]
        region_of: list[list[int] | None] = [None] * len(eligible)
        for region, group in zip(regions, groups, strict=True):
            for unit in group:
                region_of[unit] = region
        for place, unit in enumerate(units.group_of):
            if (found := region_of[unit]) is not None:
                found.append(place)
        return regions

    def _keep(self, region: list[int], target: str) -> None:
        self._regions.append(region)
        for place in region:
            self._target[place] = target

    def finish(self, preference: Sequence[str]) -> tuple[Region, ...]:
        """Give the rest to the cpu, and put all regions in running order."""
        units = self._units()
        for region in self._fewest_regions(units, _all_by_unit(units, [owner is None for owner in self._target])):
            self._keep(region, CPU)
        if not self._regions:
            return (Region(f"{CPU}0", CPU, (), (), (), ()),)  # a model without nodes still has outputs to hand out
        step = self._units().group_of
        ranks = {name: rank for rank, name in enumerate(preference)}
        rank = [ranks[owner or CPU] for owner in self._target]
        handed_on, forcing = set(self._model.graph.outputs), set()
        inputs: list[dict[Value, None]] = [{} for _ in self._regions]
        for place, reads in enumerate(self._reads):
            for value in reads:
                source = None if value.producer is None else self._place[value.producer]
                if source is None or step[source] != step[place]:
                    inputs[step[place]][value] = None
                    handed_on.add(value)
                    if source is not None and rank[source] != rank[place]:
                        forcing.add(source if rank[source] > rank[place] else place)
        counts: collections.Counter[str] = collections.Counter()
        regions = []
        for places, read in zip(sorted(self._regions, key=lambda places: step[places[0]]), inputs, strict=True):
            target, nodes = preference[rank[places[0]]], tuple([self._nodes[place] for place in places])
            stem = CPU if target == CPU else "xp"
            outputs = tuple([value for node in nodes for value in node.outputs if value in handed_on])
            forced_by = tuple([self._nodes[place] for place in places if place in forcing])
            regions.append(Region(f"{stem}{counts[stem]}", target, nodes, tuple(read), outputs, forced_by))
            counts[stem] += 1
        return tuple(regions)


def _all_by_unit(units: Collapsed, flags: Sequence[bool]) -> list[bool]:
    result = [True] * len(units.predecessors)
    for unit, flag in zip(units.group_of, flags, strict=True):
        if not flag:
            result[unit] = False
    return result
