"""Compares each rewrite's own result with the one that it replaced, on the values that the feeds bring there.

Claims that differ, hardly vary or change an epsilon then get a closer look.
"""

from __future__ import annotations

import collections
from collections.abc import Iterable, Mapping

import numpy as np

from regraft.errors import FileError, RegraftError
from regraft.execute.feeds.footprint import bytes_held
from regraft.execute.sessions.probe import Probe
from regraft.execute.sessions.scene import Failure, Scene, kind_of
from regraft.execute.sessions.state import Episode
from regraft.execute.verification.coverage import Coverage, Obstacle
from regraft.execute.verification.epsilons import weigh_epsilons
from regraft.execute.verification.examiner import Difference, Examiner
from regraft.execute.verification.flat_results import FlatResults
from regraft.execute.verification.obstacles import not_reached, not_run
from regraft.execute.verification.tolerance import Gap
from regraft.execute.verification.witness import Claim, Witness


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
        claims = (claim for claim in witness.claims if claim.number in numbers)
        self._witness, self._numbers = witness, numbers
        self._examiner = Examiner(witness, claims, numerics, states, seconds, runs_whole)
        self._evidence, self.differences = self._examiner.evidence, self._examiner.differences
        self._flat = FlatResults(self._examiner)

    def check(self, episodes: Mapping[str, Episode]) -> None:
        computed = [claim for claim in self._evidence if not self._compare_stored(claim, episodes)]
        # The stretches are cut to fit the first episode.
        episodes = dict(sorted(episodes.items(), key=lambda item: -bytes_held(item[1][:1])))
        try:
            probe = self._examiner.probe(computed, computed)
            for label, episode in episodes.items() if computed else ():
                self._compare(probe, label, episode)
            del probe
            self._examiner.close_sessions()
            self._look_closer(computed, episodes)
            weigh_epsilons(self._examiner, computed, episodes)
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

    def _compare_stored(self, claim: Claim, episodes: Mapping[str, Episode]) -> bool:
        """Two constants need no run, and no feed that reaches them."""
        old, new = claim.old.weight, claim.new.weight
        if old is None or new is None:
            return False
        gap = Gap() if old is new or old.digest == new.digest else self._examiner.measure(old.array, new.array)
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
            elif self._examiner.measure(scene.data(claim.old), scene.data(claim.new)).problem:
                doubts.append((claim, scene.without_data(), None))
            elif not evidence.is_compared:
                self._examiner.note_agreement(claim, scene.data(claim.old))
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
        needed = self._examiner.cones([claim])[0].sides[1] if own else ()
        return next((failure for failure in own if failure.node in needed), None)

    def _is_sound(self, scene: Scene) -> bool:
        """Whether all of the original has run."""
        return not scene.made_up and all(item.node in self._witness.makers for item in scene.failures)

    def _is_at_fault(self, claim: Claim, scene: Scene, failure: Failure) -> bool:
        """Whether a new node's failure is held against its rewrite here, as running the whole result would miss it."""
        if scene.is_forced or not self._examiner.runs_whole:
            return self._is_sound(scene) and claim.heir is None and not failure.is_at_loading
        if claim.is_built_in or not claim.matched or failure.node is None:
            return False
        is_replaced = any(other.old is claim.old and other.number > claim.number for other in self._evidence)
        # To be taken out again may be the plan, if it is an op that the runtime does not have.
        is_known = kind_of(failure.node) in map(kind_of, self._witness.original.graph.walk())
        is_gone = claim.heir is not None or is_replaced
        return is_gone and is_known and scene.made_up.keys() <= self._witness.makers.keys()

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
        probe = self._examiner.probe(self._examiner.cones(doubted), doubted)
        open_flat = {claim for claim in doubted if self._evidence[claim].needs_other_feeds}  # not yet scrambled
        unexamined = {(claim, label) for claim in doubted for label in self._evidence[claim].differing}
        for label, episode in episodes.items():
            if open_flat or any(label in self._evidence[claim].differing for claim in doubted):
                for cone, scene in self._examiner.sightings(probe, episode):
                    if label in self._evidence[cone.claim].differing:
                        self._examiner.examine(cone, scene, label, episode, self._evidence[cone.claim].differing[label])
                        unexamined.discard((cone.claim, label))
                    elif cone.claim in open_flat and self._flat.scramble(cone, scene):
                        open_flat.remove(cone.claim)
        for claim, _ in unexamined:
            reason = f"the result '{claim.name}' differs on a feed, and its nodes could not be run again to see why"
            self._evidence[claim].suspicion = Obstacle(reason)
        self._flat.vary_feeds(probe, doubted, *next(iter(episodes.items())))
