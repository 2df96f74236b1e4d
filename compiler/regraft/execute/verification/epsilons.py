"""Small numbers that a rewrite has changed. Beside ordinary operands, a wrong one looks like rounding."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from regraft.errors import FileError, RegraftError
from regraft.execute.sessions.opener import Opener
from regraft.execute.sessions.scene import Scene
from regraft.execute.sessions.state import Episode
from regraft.execute.sessions.subgraph import state_types
from regraft.execute.verification.cones import Cone
from regraft.execute.verification.coverage import Obstacle
from regraft.execute.verification.examiner import Difference, Examiner, old_part
from regraft.execute.verification.variety import scaled
from regraft.execute.verification.witness import Claim
from regraft.ir.copying import extract
from regraft.ir.nodes import Node, Value

_SHRINKING_SCALES = (1e-3, 1e-6, 1e-9, 1e-12)  # of the operands, where an epsilon has changed

_SMALL = 0.01
_ALIKE = 1e-3  # float16 holds a number about this closely


@attrs.frozen
class EpsilonChange:
    """The small numbers that only the old side of a cone has, and those that only the new side has."""

    cone: Cone
    old: Collection[float]
    new: Collection[float]

    @staticmethod
    def of(cone: Cone) -> EpsilonChange | None:
        old, new = ({number for node in side for _, number in _epsilons(node)} for side in cone.sides)
        change = EpsilonChange(cone, _without(old, new), _without(new, old))
        return change if change.old or change.new else None

    def result_without_it(self, operands: Mapping[Value, Any], seconds: float) -> Any:
        """What the new side gives with the old number in the place of its own. None if there is no such pair."""
        nodes, result = self.cone.sides[1], self.cone.claim.new
        if len(self.old) != 1 or len(self.new) != 1:
            return None
        [restored] = self.old
        try:
            part = extract(nodes[-1].graph.model, nodes, [result])
            for node in list(part.graph.nodes):
                places = [place for place, number in _epsilons(node) if number in self.new]
                inputs = [
                    np.full_like(value.weight.array, restored) if value and value.weight and port in places else value
                    for port, value in enumerate(node.inputs)
                ]
                if places:
                    changed = {place: restored for place in places if isinstance(place, str)}
                    part.graph.replace(node, node.with_inputs(*inputs, **changed))
            names = {value.name for value in part.graph.inputs}
            feed = {value.name: data for value, data in operands.items() if value.name in names}
            state_types(part, feed)
            return Opener(part, seconds).open(part).run(feed)[result.name]
        except FileError:
            raise
        except RegraftError:
            return None

    def __str__(self) -> str:
        old, new = (" and ".join(f"{number:g}" for number in side) or "none" for side in (self.old, self.new))
        return f"its epsilon is {new}, not {old}"


def _epsilons(node: Node) -> Iterator[tuple[int | str, float]]:
    """Each with its port or the name of its attribute. A rule that forgets an attribute gets the op's default."""
    numbers: dict[int | str, Any] = {name: node.attribute(name) for name in (*node.facts.defaults, *node.attributes)}
    for port, value in enumerate(node.inputs):
        if value is not None and (weight := value.weight) is not None and weight.size == 1 and weight.dtype.is_float:
            numbers[port] = float(weight.array.item())
    return ((place, item) for place, item in numbers.items() if isinstance(item, float) and 0 < abs(item) < _SMALL)


def _without(numbers: Iterable[float], others: Collection[float]) -> list[float]:
    return sorted(item for item in numbers if not any(math.isclose(item, other, rel_tol=_ALIKE) for other in others))


def weigh_epsilons(examiner: Examiner, claims: Iterable[Claim], episodes: Mapping[str, Episode]) -> None:
    """Where a plugin has changed a small number, try operands that are small enough to show it."""
    cones = examiner.cones(
        [claim for claim in claims if not (claim.is_built_in or examiner.is_beside_the_point(claim))]
    )
    changes = {cone: change for cone in cones if (change := EpsilonChange.of(cone))}
    if not changes:
        return
    probe = examiner.probe(changes, [cone.claim for cone in changes])
    for label, episode in episodes.items():
        for cone, scene in examiner.sightings(probe, episode) if changes else ():
            if cone in changes and np.size(scene.data(cone.claim.old)):
                _shrink(examiner, changes.pop(cone), scene, label, episode)


def _shrink(examiner: Examiner, change: EpsilonChange, scene: Scene, label: str, episode: Episode) -> None:
    """Small operands may break a fact that the rule rests on, but not if the old epsilon makes the sides agree."""
    cone, claim = change.cone, change.cone.claim
    for scale in _SHRINKING_SCALES:
        operands = {value: scaled(scene.data(value), scale) for value in cone.leaves}
        results = examiner.run_alone(claim, cone.sides, scene, operands)
        if results is None or not (gap := examiner.measure(*results)).problem:
            continue
        restored = change.result_without_it(operands, examiner.seconds)
        if restored is None or examiner.measure(results[0], restored).problem:
            reason = f"the result '{claim.name}' differs on smaller operands than the feeds bring there"
            examiner.evidence[claim].suspicion = Obstacle(reason, "give such feeds with --inputs")
        else:
            problem = f"{change}, which shows with its operands times {scale:g}: {gap.problem}"
            examiner.differences[claim] = Difference(claim, label, episode, problem, *old_part(cone, operands))
        return
