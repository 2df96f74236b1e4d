"""The graph algorithms of partitioning. A graph is, for each vertex, the list of its predecessors.

networkx has union-find and strongly connected components too. They are written out here because `collapse` runs several
times on the whole model, and on plain lists it takes about a third of the time. It also spares importing networkx.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import attrs


@attrs.frozen
class Collapsed:
    """An acyclic graph whose vertices are groups of another's. Every edge leads to a higher number."""

    group_of: Sequence[int]
    predecessors: Sequence[Sequence[int]]


def collapse(predecessors: Sequence[Sequence[int]], groups: Iterable[Sequence[int]]) -> Collapsed:
    """Make one vertex of each group. Groups that overlap become one, and so does all that would lie on a cycle.

    In `predecessors`, every edge must lead to a higher number.
    """
    count = len(predecessors)
    leader = _leaders(count, groups)
    if leader is None:
        return Collapsed(range(count), predecessors)
    edges: dict[int, list[int]] = {}
    for own, earlier in zip(leader, predecessors, strict=True):
        edges.setdefault(own, []).extend([leader[other] for other in earlier if leader[other] != own])
    number, merged = [0] * count, []
    for place, component in enumerate(_components(edges, count)):
        for vertex in component:
            number[vertex] = place
        merged.append(list({number[other] for vertex in component for other in edges[vertex]} - {place}))
    return Collapsed([number[own] for own in leader], merged)


def _leaders(count: int, groups: Iterable[Sequence[int]]) -> list[int] | None:
    """For each vertex the lowest one that it is grouped with; None if each is alone."""
    parent, joined = list(range(count)), False

    def root(vertex: int) -> int:
        while parent[vertex] != vertex:
            parent[vertex] = parent[parent[vertex]]
            vertex = parent[vertex]
        return vertex

    for group in groups:
        if len(group) > 1:
            roots, joined = [root(vertex) for vertex in group], True
            lowest = min(roots)
            for vertex in roots:
                parent[vertex] = lowest
    for vertex in range(count):
        parent[vertex] = parent[parent[vertex]]
    return parent if joined else None


def _components(edges: dict[int, list[int]], count: int) -> list[list[int]]:
    """The strongly connected components, each after its predecessors: Tarjan's algorithm without recursion."""
    unseen, finished = -1, count
    low, pending, components = [unseen] * count, [], []
    for start in edges:
        if low[start] != unseen:
            continue
        low[start] = 0
        pending.append(start)
        path = [(start, 0, iter(edges[start]))]
        while path:
            vertex, depth, others = path[-1]
            for other in others:
                if low[other] == unseen:
                    low[other] = len(pending)
                    path.append((other, len(pending), iter(edges[other])))
                    pending.append(other)
                    break
                low[vertex] = min(low[vertex], low[other])
            else:
                path.pop()
                if low[vertex] == depth:
                    components.append(pending[depth:])
                    del pending[depth:]
                    for member in components[-1]:
                        low[member] = finished
                else:
                    low[path[-1][0]] = min(low[path[-1][0]], low[vertex])
    return components


def fewest_groups(
    predecessors: Sequence[Sequence[int]], chosen: Sequence[bool], late: Sequence[bool]
) -> list[list[int]]:
    """Split the chosen vertices into as few groups as can be collapsed without a cycle, in running order.

    Even stages hold the other vertices and odd ones the chosen, and no edge leads to an earlier stage, so there is no
    cycle. With each vertex as early as it can be, one path passes through all odd stages and the even ones between
    them, so fewer groups are impossible and no two can be merged. `late` vertices then move up to their readers.
    """
    stages = _earliest(predecessors, chosen, first=0)
    if 0 in stages:
        # Starting with the chosen ones may save a stage of the others.
        other = _earliest(predecessors, chosen, first=1)
        stages = min(stages, other, key=_cost)
    if any(late):
        _postpone(predecessors, stages, late)
    groups: dict[int, list[int]] = {}
    for vertex, stage in enumerate(stages):
        if stage % 2:
            groups.setdefault(stage, []).append(vertex)
    return [groups[stage] for stage in sorted(groups)]


def _earliest(predecessors: Sequence[Sequence[int]], chosen: Sequence[bool], first: int) -> list[int]:
    stages: list[int] = []
    for earlier, is_chosen in zip(predecessors, chosen, strict=True):
        stage = first
        for other in earlier:
            if stages[other] > stage:
                stage = stages[other]
        stages.append(stage + (stage % 2 != is_chosen))
    return stages


def _cost(stages: Sequence[int]) -> tuple[int, int]:
    used = set(stages)
    return sum(stage % 2 for stage in used), len(used)


def _postpone(predecessors: Sequence[Sequence[int]], stages: list[int], late: Sequence[bool]) -> None:
    needed_by: dict[int, int] = {}
    for vertex in reversed(range(len(stages))):
        if vertex in needed_by:
            stages[vertex] += (needed_by[vertex] - stages[vertex]) // 2 * 2
        for other in predecessors[vertex]:
            if late[other]:
                needed_by[other] = min(needed_by.get(other, stages[vertex]), stages[vertex])
