"""Compares each rewrite's own result with the one that it replaced.

First on the values that the feeds bring there. A difference is then put to the original's own sensitivity at that
place. A result that hardly varied is tried on made-up operands, and if those show a difference, on much larger and
much smaller feeds: only values that the model itself can bring to a rewrite are ever held against it. The one
exception is a changed epsilon, where that alone keeps the two sides from agreeing on smaller operands.
"""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from regraft.errors import FileError, RegraftError
from regraft.execute.feeds.files import Feed
from regraft.execute.feeds.footprint import bytes_held
from regraft.execute.sessions.opener import Opener
from regraft.execute.sessions.probe import Probe
from regraft.execute.sessions.scene import Failure, NodeRunner, Scene
from regraft.execute.sessions.state import Episode
from regraft.execute.sessions.subgraph import state_types
from regraft.execute.verification.cones import Cone, cone_of
from regraft.execute.verification.coverage import Coverage, Obstacle
from regraft.execute.verification.epsilons import EpsilonChange
from regraft.execute.verification.obstacles import REACHING, REAL_FEEDS, hardly_varies, not_reached, not_run
from regraft.execute.verification.reference import Reference
from regraft.execute.verification.tolerance import Gap, measure
from regraft.execute.verification.variety import Variety, add_elements, scrambled
from regraft.execute.verification.witness import Claim, Witness
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.types import DType

_SCALES = (100.0, -100.0, 1e-3, 1e4, -1e4, 1e-6, 1e7)  # of the feeds, where a result stayed flat
_PLAIN_SHARE = 0.02  # on such feeds, only a difference of this much counts
_SCRAMBLE_SCALES = (1.0, 30.0, 0.03, 1000.0)
_SHRINKING_SCALES = (1e-3, 1e-6, 1e-9, 1e-12)  # of the operands, where an epsilon has changed
_BISECTED_CLAIMS, _BISECTIONS = 3, 22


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


def first_wrong(differences: Iterable[Difference], unrecorded_from: int | None) -> Difference | None:
    """The earliest difference, unless a plugin's whole-graph pass may have changed inner values on purpose.

    Such a pass can scale one layer up and the next one down, or run a node in another layout. That shows as several
    differences, as a new type or shape, or as edits outside its numbered rewrites. All that is rewritten after it then
    differs from the original's values too.
    """
    ordered = sorted(differences, key=lambda difference: difference.claim.number)
    if not ordered or (unrecorded_from is not None and unrecorded_from <= ordered[0].claim.number):
        return None
    by_passes = [item for item in ordered if item.claim.is_by_plugin_pass]
    may_be_meant = ordered[0].claim.is_by_plugin_pass and (len(by_passes) > 1 or ordered[0].is_retyped)
    return None if may_be_meant else ordered[0]


@attrs.define
class _Evidence:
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


class RewriteChecker:
    """Checks the rewrites with these numbers. `runs_whole` says that the original has run on every episode."""

    def __init__(
        self,
        witness: Witness,
        numbers: range,
        numerics: str,
        states: Mapping[str, str],
        seconds: float,
        runs_whole: bool,
    ) -> None:
        self._witness, self._numbers, self._numerics = witness, numbers, numerics
        self._states, self._seconds, self._runs_whole = states, seconds, runs_whole
        self._evidence = {claim: _Evidence() for claim in witness.claims if claim.number in numbers}
        self._runner, self._variety = NodeRunner(seconds), Variety()
        self._random = np.random.default_rng(0)
        self.differences: dict[Claim, Difference] = {}

    def check(self, episodes: Mapping[str, Episode]) -> None:
        computed = [claim for claim in self._evidence if not self._compare_stored(claim, episodes)]
        # The stretches are cut to fit the first episode.
        episodes = dict(sorted(episodes.items(), key=lambda item: -bytes_held(item[1][:1])))
        try:
            probe = self._probe(computed, computed)
            for label, episode in episodes.items() if computed else ():
                self._compare(probe, label, episode)
            del probe
            self._runner = NodeRunner(self._seconds)
            self._look_closer(computed, episodes)
            self._weigh_epsilons(computed, episodes)
        except FileError:
            raise
        except RegraftError as error:
            for evidence in self._evidence.values():
                if evidence.differing or not evidence.is_compared:
                    evidence.is_compared, evidence.obstacle = False, Obstacle(str(error))

    def coverage(self) -> Coverage:
        """A rewrite needs no check of its own if a later one that was checked has taken its result out of the model."""
        by_number: dict[int, list[Claim]] = collections.defaultdict(list)
        for claim in self._evidence:
            by_number[claim.number].append(claim)
        unchecked = {n: Obstacle(why) for n, why in self._witness.obstacles.items() if n in self._numbers}
        for number in reversed(self._numbers):
            for claim in reversed(by_number.get(number, ())):
                is_covered = claim.heir is not None and claim.heir in self._numbers and claim.heir not in unchecked
                if claim in self.differences:
                    unchecked[number] = Obstacle(f"the inner value '{claim.name}' has changed, though no output has")
                elif suspicion := self._evidence[claim].suspicion:
                    unchecked[number] = suspicion
                elif not is_covered and not self._evidence[claim].is_compared:
                    unchecked.setdefault(number, self._evidence[claim].obstacle or not_reached(claim.graph))
        return Coverage(len(self._numbers), dict(sorted(unchecked.items())))

    def _measure(self, want: Any, got: Any) -> Gap:
        gap, limit = measure(want, got, self._numerics), self._witness.original.dialect.runtime.exact_integers
        if gap.problem and gap.comparable and limit and isinstance(want, np.ndarray) and want.dtype.kind in "iu":
            # Such as the largest int64, which exporters write for the end of a slice.
            want, got = (np.clip(side.astype(np.float64), -limit, limit).astype(np.int64) for side in (want, got))
            return measure(want, got, self._numerics)
        return gap

    def _probe(self, watches: Iterable[Any], claims: Iterable[Claim]) -> Probe[Any]:
        forced = self._witness.graphs_to_run(claims)
        witness, is_whole = self._witness, not self._runs_whole
        return Probe(
            witness.original,
            self._runner,
            watches,
            witness.added,
            forced=forced,
            is_whole=is_whole,
            states=self._states,
        )

    def _compare_stored(self, claim: Claim, episodes: Mapping[str, Episode]) -> bool:
        """Two constants need no run, and no feed that reaches them."""
        old, new = claim.old.weight, claim.new.weight
        if old is None or new is None:
            return False
        gap = Gap() if old is new or old.digest == new.digest else self._measure(old.array, new.array)
        if gap.problem and claim.old.producer is not None:
            return False  # a weight that a node expands is judged like any other result
        if gap.problem:
            self.differences[claim] = Difference(
                claim, *next(iter(episodes.items())), gap.problem, is_retyped=not gap.comparable
            )
        self._evidence[claim].is_compared = True
        return True

    def _compare(self, probe: Probe[Claim], label: str, episode: Episode) -> None:
        doubts: list[tuple[Claim, Scene, Failure | None]] = []  # only the end of the run shows what these count for
        for claim, scene in probe.play(episode):
            evidence = self._evidence[claim]
            if cause := self._why_missing(claim, scene):
                evidence.obstacle = evidence.obstacle or not_run(cause, claim, scene)
                is_own = self._witness.makers.get(cause.node) == claim.number
                if is_own and scene.has(claim.old) and np.size(scene.data(claim.old)):
                    doubts.append((claim, scene.without_data(), cause))
            elif self._measure(scene.data(claim.old), scene.data(claim.new)).problem:
                doubts.append((claim, scene.without_data(), None))
            elif not evidence.is_compared:
                self._note_agreement(claim, scene.data(claim.old))
        for claim, scene, failure in doubts:
            evidence = self._evidence[claim]
            if failure is None:
                evidence.differing[label] = self._is_sound(scene) and evidence.differing.get(label, True)
            elif self._is_at_fault(claim, scene, failure):
                evidence.failure = Difference(claim, label, episode, f"it cannot be computed: {failure.reason}")

    def _why_missing(self, claim: Claim, scene: Scene) -> Failure | None:
        """A result that was made up for one of the rewrite's own nodes is as good as missing."""
        if lost := next((value for value in claim.values if not scene.has(value)), None):
            return scene.why_lost(lost)
        own = [failure for node, failure in scene.made_up.items() if self._witness.makers.get(node) == claim.number]
        needed = self._cones([claim])[0].sides[1] if own else ()
        return next((failure for failure in own if failure.node in needed), None)

    def _is_sound(self, scene: Scene) -> bool:
        """Whether all of the original has run."""
        return not scene.made_up and all(item.node in self._witness.makers for item in scene.failures)

    def _is_at_fault(self, claim: Claim, scene: Scene, failure: Failure) -> bool:
        """Whether a new node's failure is held against its rewrite here, as running the whole result would miss it."""
        if scene.is_forced or not self._runs_whole:
            return self._is_sound(scene) and claim.heir is None and not failure.is_at_loading
        if claim.is_built_in or not claim.matched or failure.node is None:
            return False
        is_replaced = any(other.old is claim.old and other.number > claim.number for other in self._evidence)
        # To be taken out again may be the plan, if it is an op that the runtime does not have.
        is_known = _signature(failure.node) in map(_signature, self._witness.original.graph.walk())
        is_gone = claim.heir is not None or is_replaced
        return is_gone and is_known and scene.made_up.keys() <= self._witness.makers.keys()

    def _note_agreement(self, claim: Claim, result: Any) -> None:
        evidence, expected = self._evidence[claim], self._variety.expected(claim.old)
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

    def _look_closer(self, claims: Iterable[Claim], episodes: Mapping[str, Episode]) -> None:
        doubted = []
        for claim in claims:
            evidence = self._evidence[claim]
            if evidence.differing or evidence.needs_other_feeds:
                doubted.append(claim)
            elif evidence.failure and not evidence.is_compared:
                self.differences[claim] = evidence.failure
        if not doubted:
            return
        probe = self._probe(self._cones(doubted), doubted)
        open_flat = {claim for claim in doubted if self._evidence[claim].needs_other_feeds}  # not yet scrambled
        for label, episode in episodes.items():
            if open_flat or any(label in self._evidence[claim].differing for claim in doubted):
                for cone, scene in self._sightings(probe, episode):
                    if label in self._evidence[cone.claim].differing:
                        self._examine(cone, scene, label, episode, self._evidence[cone.claim].differing[label])
                    elif cone.claim in open_flat and self._scramble(cone, scene):
                        open_flat.remove(cone.claim)
        self._vary_feeds(probe, doubted, *next(iter(episodes.items())))

    def _cones(self, claims: Collection[Claim]) -> list[Cone]:
        places = {graph: {*graph.nodes, *self._witness.added.get(graph, ())} for graph in {c.graph for c in claims}}
        return [cone_of(claim, places[claim.graph]) for claim in claims]

    def _weigh_epsilons(self, claims: Iterable[Claim], episodes: Mapping[str, Episode]) -> None:
        """Where a plugin has changed a small number, try operands that are small enough to show it."""
        cones = self._cones([claim for claim in claims if not (claim.is_built_in or self._is_beside_the_point(claim))])
        changes = {cone: change for cone in cones if (change := EpsilonChange.of(cone))}
        if not changes:
            return
        probe = self._probe(changes, [cone.claim for cone in changes])
        for label, episode in episodes.items():
            for cone, scene in self._sightings(probe, episode) if changes else ():
                if cone in changes and np.size(scene.data(cone.claim.old)):
                    self._shrink(changes.pop(cone), scene, label, episode)

    def _shrink(self, change: EpsilonChange, scene: Scene, label: str, episode: Episode) -> None:
        """Small operands may break a fact that the rule rests on, but not if the old epsilon makes the sides agree."""
        cone, claim = change.cone, change.cone.claim
        for scale in _SHRINKING_SCALES:
            operands = {value: _scaled(scene.data(value), scale) for value in cone.leaves}
            results = self._run_alone(claim, cone.sides, scene, operands)
            if results is None or not (gap := self._measure(*results)).problem:
                continue
            restored = change.result_without_it(operands, self._seconds)
            if restored is None or self._measure(results[0], restored).problem:
                reason = f"the result '{claim.name}' differs on smaller operands than the feeds bring there"
                self._evidence[claim].suspicion = Obstacle(reason, "give such feeds with --inputs")
            else:
                problem = f"{change}, which shows with its operands times {scale:g}: {gap.problem}"
                self.differences[claim] = Difference(claim, label, episode, problem, *_old_part(cone, operands))
            return

    def _sightings(self, probe: Probe[Cone], episode: Episode, scale: float = 1.0) -> Iterable[tuple[Cone, Scene]]:
        for cone, scene in probe.play(episode, scale):
            if all(map(scene.has, cone.values)) and not self._is_beside_the_point(cone.claim):
                yield cone, scene

    def _is_beside_the_point(self, claim: Claim) -> bool:
        """Whether an earlier rewrite is wrong for certain, so that this one will not be named."""
        known = (other for other in self.differences if not other.is_by_plugin_pass)
        return claim in self.differences or any(other.number < claim.number for other in known)

    def _examine(self, cone: Cone, scene: Scene, label: str, episode: Episode, is_sound: bool) -> None:
        """Judge a difference by what rounding does to the nodes that were replaced, on the same operands."""
        claim, evidence = cone.claim, self._evidence[cone.claim]
        want, got = scene.data(claim.old), scene.data(claim.new)
        if self._measure(want, got).problem and not scene.made_up.keys() & cone.nodes:
            # Each side alone: OpenVINO computes a dequantization otherwise in a model that also has a quantizer.
            want, got = self._run_alone(claim, cone.sides, scene, {}) or (want, got)
        gap = self._measure(want, got)
        if not gap.problem or self._agrees_after_earlier_folds(cone, scene):
            if not evidence.is_compared:
                self._note_agreement(claim, want)
            return
        if obstacle := _why_no_evidence(cone, scene, gap, is_sound):
            evidence.is_compared, evidence.needs_other_feeds, evidence.obstacle = False, False, obstacle
            return
        if gap.comparable and not gap.unequal and gap.worst <= evidence.excused:
            return
        part, feed = _old_part(cone, {value: scene.data(value) for value in cone.leaves})
        is_wrong, is_telling = True, True
        if part is not None:
            reference = Reference(Opener(part, self._seconds), [[feed]], [[{claim.old.name: want}]], {}, self._numerics)
            verdict = reference.judge(_Recorded({claim.old.name: got}))
            is_wrong, is_telling = bool(verdict.problem), not verdict.unstable
        if is_telling and not is_wrong:
            evidence.excused = gap.worst
        if is_wrong:
            self.differences[claim] = Difference(claim, label, episode, gap.problem, part, feed, not gap.comparable)
        elif is_telling and not evidence.is_compared:
            self._note_agreement(claim, want)
        elif not evidence.is_compared:
            evidence.obstacle = Obstacle(f"rounding alone changes the result '{claim.name}'", REAL_FEEDS)

    def _agrees_after_earlier_folds(self, cone: Cone, scene: Scene) -> bool:
        """A rewrite that read folded constants does not answer for their last bits, which a step may magnify."""
        folded = self._witness.folded_before(cone.claim, cone.sides[0])
        sides = [[node for node in side if folded.keys().isdisjoint(node.outputs)] for side in cone.sides]
        results = self._run_alone(cone.claim, sides, scene, folded) if folded else None
        return results is not None and not self._measure(*results).problem

    def _scramble(self, cone: Cone, scene: Scene) -> bool:
        """Try both sides on random operands. Agreement counts; a difference does not, as facts may be broken.

        False if that tells nothing on this episode.
        """
        claim, evidence = cone.claim, self._evidence[cone.claim]
        free = [
            value for value in cone.values if value.producer not in cone.nodes and self._variety.expected(value) > 1
        ]
        if not free or not all(np.size(scene.data(value)) for value in free if not isinstance(scene.data(value), list)):
            return False
        elements = set(evidence.elements)
        for scale in _SCRAMBLE_SCALES:
            operands = {value: _scaled(scrambled(scene.data(value), self._random), scale) for value in free}
            results = self._run_alone(claim, [cone.nodes], scene, operands)
            if results is None or self._measure(*results).problem:
                evidence.differs_on_random = results is not None
                evidence.obstacle = hardly_varies(claim, evidence.differs_on_random)
                return True
            add_elements(elements, results[0])
            if len(elements) >= self._variety.expected(claim.old):
                break
        evidence.is_compared = bool(elements)
        evidence.needs_other_feeds = len(elements) < 2 and self._variety.expected(claim.old) > 2
        return True

    def _run_alone(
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

    def _vary_feeds(self, probe: Probe[Cone], claims: Collection[Claim], label: str, episode: Episode) -> None:
        """Much larger or smaller floats may get past a dead Relu or out of saturation."""
        if self._runs_whole and all(_scaled(item, 1) is item for feed in episode for item in feed.values()):
            return
        usual = {claim: set(self._evidence[claim].elements) for claim in claims}

        def is_open(claim: Claim) -> bool:
            return self._evidence[claim].needs_other_feeds and not self._is_beside_the_point(claim)

        def awakened(scale: float) -> list[Claim]:
            seen = self._try_scale(probe, set(filter(is_open, claims)), label, episode, scale)
            return [claim for claim, elements in seen.items() if not elements <= usual[claim]]

        waking: dict[Claim, float] = {}
        for scale in _SCALES:
            if any(map(is_open, claims)):
                waking = dict.fromkeys(awakened(scale), scale) | waking
        # A result that has gone from dead to saturated is in between near the scale at which it wakes.
        for claim, scale in itertools.islice(waking.items(), _BISECTED_CLAIMS):
            asleep, awake = 1.0, abs(scale)
            for _ in range(_BISECTIONS):
                if is_open(claim):
                    middle = math.sqrt(asleep * awake)
                    is_awake = claim in awakened(math.copysign(middle, scale))
                    asleep, awake = (asleep, middle) if is_awake else (middle, awake)

    def _try_scale(
        self, probe: Probe[Cone], claims: Collection[Claim], label: str, episode: Episode, scale: float
    ) -> dict[Claim, set[Any]]:
        """Judge the claims with the feeds' floats scaled, and return some elements of their old results."""
        scaled = [{name: _scaled(item, scale) for name, item in feed.items()} for feed in episode]
        seen: dict[Claim, set[Any]] = {}
        for cone, scene in self._sightings(probe, scaled, scale):
            claim, evidence = cone.claim, self._evidence[cone.claim]
            if claim in claims:
                want, got = scene.data(claim.old), scene.data(claim.new)
                add_elements(seen.setdefault(claim, set()), want)
                gap, was_compared = self._measure(want, got), evidence.is_compared
                if not gap.problem or (gap.share > _PLAIN_SHARE and _is_finite(want) and _is_finite(got)):
                    evidence.is_compared = False
                    self._examine(cone, scene, f"{label} with its floats times {scale:g}", scaled, is_sound=False)
                    # Made-up operands have raised a doubt, so one scale on which the two agree does not end it.
                    evidence.needs_other_feeds = not was_compared or not evidence.is_compared
                    evidence.is_compared |= was_compared
        return seen


class _Recorded:
    """Stands for a model whose outputs are known already."""

    def __init__(self, outputs: Mapping[str, Any]) -> None:
        self._outputs = outputs

    def run(self, feeds: Mapping[str, Any]) -> Mapping[str, Any]:
        return self._outputs

    def reset(self) -> None:
        pass


def _old_part(cone: Cone, operands: Mapping[Value, Any]) -> tuple[Model | None, Feed]:
    """The old side as a model, if it has nodes, and its feed."""
    if (part := cone.old_model()) is None:
        return None, {}
    names = {value.name for value in part.graph.inputs}
    feed = {value.name: data for value, data in operands.items() if value.name in names}
    state_types(part, feed)
    return part, feed


def _signature(node: Node) -> tuple[object, ...]:
    return node.facts, *(value and value.dtype for value in node.inputs)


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


def _scaled(item: Any, scale: float) -> Any:
    if not isinstance(item, np.ndarray) or not DType.of(item.dtype).is_float:
        return item
    with np.errstate(all="ignore"):
        return np.asarray(item * scale).astype(item.dtype, copy=False)


def _is_finite(item: Any) -> bool:
    return not isinstance(item, np.ndarray) or not DType.of(item.dtype).is_float or bool(np.isfinite(item).all())
