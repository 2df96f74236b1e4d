"""What is known about each claim so far, and how one difference is judged."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from regraft.execute.feeds.files import Feed
from regraft.execute.sessions.opener import Opener
from regraft.execute.sessions.probe import Probe
from regraft.execute.sessions.scene import NodeRunner, Scene
from regraft.execute.sessions.state import Episode
from regraft.execute.sessions.subgraph import state_types
from regraft.execute.verification.cones import Cone, cone_of
from regraft.execute.verification.coverage import Obstacle
from regraft.execute.verification.obstacles import REACHING, REAL_FEEDS, hardly_varies, not_run
from regraft.execute.verification.reference import Reference
from regraft.execute.verification.tolerance import Gap, measure
from regraft.execute.verification.variety import Variety, add_elements
from regraft.execute.verification.witness import Claim, Witness
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value


@attrs.frozen
class Difference:
    """A rewrite's result is wrong. `part` is what it replaced, if that has nodes, and `feed` what reached that."""

    claim: Claim
    label: str  # of the episode
    episode: Episode
    problem: str
    part: Model | None = None
    feed: Feed = attrs.field(factory=dict)
    is_retyped: bool = False  # the two results have different types or shapes


@attrs.define
class Evidence:
    elements: set[Any] = attrs.field(factory=set)  # some different ones, from results that agreed
    count: int = 0  # of all their elements
    is_compared: bool = False  # on values that tell something
    differing: dict[str, bool] = attrs.field(factory=dict)  # by episode, and whether all of the original ran there
    failure: Difference | None = None  # the new nodes fail where the old ones run
    obstacle: Obstacle | None = None
    excused: float = 0.0  # the largest difference that rounding has accounted for, in tolerances
    differs_on_random: bool = False  # operands, which the model may never bring there
    needs_other_feeds: bool = False
    suspicion: Obstacle | None = None  # it stands even if the results agree, or a later rewrite has taken this one out


class Examiner:
    """`runs_whole` says that the original has run on every episode."""

    def __init__(
        self,
        witness: Witness,
        claims: Iterable[Claim],
        numerics: str,
        states: Mapping[str, str],
        seconds: float,
        runs_whole: bool,
    ) -> None:
        self.witness, self.seconds, self.runs_whole = witness, seconds, runs_whole
        self._numerics, self._states = numerics, states
        self.evidence = {claim: Evidence() for claim in claims}
        self.differences: dict[Claim, Difference] = {}
        self._runner, self.variety = NodeRunner(seconds), Variety()

    def close_sessions(self) -> None:
        self._runner = NodeRunner(self.seconds)

    def measure(self, want: Any, got: Any) -> Gap:
        gap, limit = measure(want, got, self._numerics), self.witness.original.dialect.runtime.exact_integers
        if gap.problem and gap.comparable and limit and isinstance(want, np.ndarray) and want.dtype.kind in "iu":
            # Such as the largest int64, which exporters write for the end of a slice.
            want, got = (np.clip(side.astype(np.float64), -limit, limit).astype(np.int64) for side in (want, got))
            return measure(want, got, self._numerics)
        return gap

    def probe(self, watches: Iterable[Any], claims: Iterable[Claim]) -> Probe[Any]:
        forced = self.witness.graphs_to_run(claims)
        witness, is_whole = self.witness, not self.runs_whole
        return Probe(
            witness.original,
            self._runner,
            watches,
            witness.added,
            forced=forced,
            is_whole=is_whole,
            states=self._states,
        )

    def cones(self, claims: Collection[Claim]) -> list[Cone]:
        places = {graph: {*graph.nodes, *self.witness.added.get(graph, ())} for graph in {c.graph for c in claims}}
        return [cone_of(claim, places[claim.graph]) for claim in claims]

    def sightings(self, probe: Probe[Cone], episode: Episode, scale: float = 1.0) -> Iterable[tuple[Cone, Scene]]:
        for cone, scene in probe.play(episode, scale):
            if all(map(scene.has, cone.values)) and not self.is_beside_the_point(cone.claim):
                yield cone, scene

    def is_beside_the_point(self, claim: Claim) -> bool:
        """Whether an earlier rewrite is wrong for certain, so that this one will not be named."""
        known = (other for other in self.differences if not other.is_by_plugin_pass)
        return claim in self.differences or any(other.number < claim.number for other in known)

    def note_agreement(self, claim: Claim, result: Any) -> None:
        evidence, expected = self.evidence[claim], self.variety.expected(claim.old)
        if expected > 1:
            add_elements(evidence.elements, result)
            evidence.count += np.size(result) if isinstance(result, np.ndarray) else expected
            expected = max(2, min(expected, evidence.count))
        is_always_empty = 0 in (claim.old.shape or ())
        has_elements = isinstance(result, list) or np.size(result) > 0
        evidence.is_compared = is_always_empty or (
            has_elements if expected == 1 else len(evidence.elements) >= expected
        )
        evidence.needs_other_feeds = not evidence.is_compared
        evidence.obstacle = hardly_varies(claim, evidence.differs_on_random)

    def examine(self, cone: Cone, scene: Scene, label: str, episode: Episode, is_sound: bool) -> None:
        """Judge a difference by what rounding does to the nodes that were replaced, on the same operands."""
        claim, evidence = cone.claim, self.evidence[cone.claim]
        want, got = scene.data(claim.old), scene.data(claim.new)
        if self.measure(want, got).problem and not scene.made_up.keys() & cone.nodes:
            # Each side alone: OpenVINO computes a dequantization otherwise in a model that also has a quantizer.
            want, got = self.run_alone(claim, cone.sides, scene, {}) or (want, got)
        gap = self.measure(want, got)
        if not gap.problem or self._agrees_after_earlier_folds(cone, scene):
            if not evidence.is_compared:
                self.note_agreement(claim, want)
            return
        if obstacle := _why_no_evidence(cone, scene, gap, is_sound):
            evidence.is_compared, evidence.needs_other_feeds, evidence.obstacle = False, False, obstacle
            return
        if gap.comparable and not gap.unequal and gap.worst <= evidence.excused:
            return
        part, feed = old_part(cone, {value: scene.data(value) for value in cone.leaves})
        is_wrong, is_telling = True, True
        if part is not None:
            reference = Reference(Opener(part, self.seconds), [[feed]], [[{claim.old.name: want}]], {}, self._numerics)
            verdict = reference.judge(_Recorded({claim.old.name: got}))
            is_wrong, is_telling = bool(verdict.problem), not verdict.unstable
        if is_telling and not is_wrong:
            evidence.excused = gap.worst
        if is_wrong:
            self.differences[claim] = Difference(claim, label, episode, gap.problem, part, feed, not gap.comparable)
        elif is_telling and not evidence.is_compared:
            self.note_agreement(claim, want)
        elif not evidence.is_compared:
            evidence.obstacle = Obstacle(f"rounding alone changes the result '{claim.name}'", REAL_FEEDS)

    def run_alone(
        self, claim: Claim, groups: Iterable[Sequence[Node]], scene: Scene, operands: Mapping[Value, Any]
    ) -> tuple[Any, Any] | None:
        """The old and the new result, from a session for each group, with `operands` in the place of some values."""
        trial = scene.inner(operands.items(), is_forced=True)
        for nodes in groups:
            wanted = [value for value in claim.values if value.producer in nodes]
            trial.forget(wanted)
            self._runner.run(nodes, wanted, trial)
            if not all(map(trial.has, wanted)) or trial.made_up.keys() & nodes:
                return None
        return trial.data(claim.old), trial.data(claim.new)

    def _agrees_after_earlier_folds(self, cone: Cone, scene: Scene) -> bool:
        """A rewrite that read folded constants does not answer for their last bits, which a step may magnify."""
        folded = self.witness.folded_before(cone.claim, cone.sides[0])
        sides = [[node for node in side if folded.keys().isdisjoint(node.outputs)] for side in cone.sides]
        results = self.run_alone(cone.claim, sides, scene, folded) if folded else None
        return results is not None and not self.measure(*results).problem


class _Recorded:
    """Stands for a model whose outputs are known already."""

    def __init__(self, outputs: Mapping[str, Any]) -> None:
        self._outputs = outputs

    def run(self, feeds: Mapping[str, Any]) -> Mapping[str, Any]:
        return self._outputs

    def reset(self) -> None:
        pass


def old_part(cone: Cone, operands: Mapping[Value, Any]) -> tuple[Model | None, Feed]:
    """The old side as a model, if it has nodes, and its feed."""
    if (part := cone.old_model()) is None:
        return None, {}
    names = {value.name for value in part.graph.inputs}
    feed = {value.name: data for value, data in operands.items() if value.name in names}
    state_types(part, feed)
    return part, feed


def _why_no_evidence(cone: Cone, scene: Scene, gap: Gap, is_sound: bool) -> Obstacle | None:
    """Why a difference here may come from values that the model could never bring to the rewrite."""
    claim = cone.claim
    for node, failure in scene.made_up.items():
        # A built-in rule may know more about a standard op than its pattern shows.
        if node in cone.nodes or node in claim.matched or (claim.is_built_in and node.facts.known):
            return not_run(failure, claim, scene)
    if not is_sound and not gap.comparable and not claim.is_by_plugin_pass:
        return Obstacle(f"the original does not run as a whole on the values that reach '{claim.name}'", REACHING)
    return None
