"""Tries other values on a rewrite whose result hardly varied on the feeds.

First on made-up operands. If those show a difference, on much larger and much smaller feeds, since only values that the
model itself can bring to a rewrite are held against it.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection
from typing import Any

import numpy as np

from regraft.execute.sessions.probe import Probe
from regraft.execute.sessions.scene import Scene
from regraft.execute.sessions.state import Episode
from regraft.execute.verification.cones import Cone
from regraft.execute.verification.examiner import Examiner
from regraft.execute.verification.obstacles import hardly_varies
from regraft.execute.verification.variety import add_elements, scaled, scrambled
from regraft.execute.verification.witness import Claim
from regraft.ir.types import DType

_SCALES = (100.0, -100.0, 1e-3, 1e4, -1e4, 1e-6, 1e7)  # of the feeds, where a result stayed flat
_PLAIN_SHARE = 0.02  # on such feeds, only a difference of this much counts
_SCRAMBLE_SCALES = (1.0, 30.0, 0.03, 1000.0)
_BISECTED_CLAIMS, _BISECTIONS = 3, 22


class FlatResults:
    def __init__(self, examiner: Examiner) -> None:
        self._examiner, self._random = examiner, np.random.default_rng(0)

    def scramble(self, cone: Cone, scene: Scene) -> bool:
        """Try both sides on random operands. Agreement counts; a difference does not, as facts may be broken.

        False if that tells nothing on this episode.
        """
        claim, evidence = cone.claim, self._examiner.evidence[cone.claim]
        free = [
            value
            for value in cone.values
            if value.producer not in cone.nodes and self._examiner.variety.expected(value) > 1
        ]
        if not free or not all(np.size(scene.data(value)) for value in free if not isinstance(scene.data(value), list)):
            return False
        elements = set(evidence.elements)
        for scale in _SCRAMBLE_SCALES:
            operands = {value: scaled(scrambled(scene.data(value), self._random), scale) for value in free}
            results = self._examiner.run_alone(claim, [cone.nodes], scene, operands)
            if results is None or self._examiner.measure(*results).problem:
                evidence.differs_on_random = results is not None
                evidence.obstacle = hardly_varies(claim, evidence.differs_on_random)
                return True
            add_elements(elements, results[0])
            if len(elements) >= self._examiner.variety.expected(claim.old):
                break
        evidence.is_compared = bool(elements)
        evidence.needs_other_feeds = len(elements) < 2 and self._examiner.variety.expected(claim.old) > 2
        return True

    def vary_feeds(self, probe: Probe[Cone], claims: Collection[Claim], label: str, episode: Episode) -> None:
        """Much larger or smaller floats may get past a dead Relu or out of saturation."""
        if self._examiner.runs_whole and all(scaled(item, 1) is item for feed in episode for item in feed.values()):
            return
        usual = {claim: set(self._examiner.evidence[claim].elements) for claim in claims}

        def is_open(claim: Claim) -> bool:
            return self._examiner.evidence[claim].needs_other_feeds and not self._examiner.is_beside_the_point(claim)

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
        louder = [{name: scaled(item, scale) for name, item in feed.items()} for feed in episode]
        seen: dict[Claim, set[Any]] = {}
        for cone, scene in self._examiner.sightings(probe, louder, scale):
            claim, evidence = cone.claim, self._examiner.evidence[cone.claim]
            if claim in claims:
                want, got = scene.data(claim.old), scene.data(claim.new)
                add_elements(seen.setdefault(claim, set()), want)
                gap, was_compared = self._examiner.measure(want, got), evidence.is_compared
                if not gap.problem or (gap.share > _PLAIN_SHARE and _is_finite(want) and _is_finite(got)):
                    evidence.is_compared = False
                    self._examiner.examine(
                        cone, scene, f"{label} with its floats times {scale:g}", louder, is_sound=False
                    )
                    # Made-up operands have raised a doubt, so one scale on which the two agree does not end it.
                    evidence.needs_other_feeds = not was_compared or not evidence.is_compared
                    evidence.is_compared |= was_compared
        return seen


def _is_finite(item: Any) -> bool:
    return not isinstance(item, np.ndarray) or not DType.of(item.dtype).is_float or bool(np.isfinite(item).all())
