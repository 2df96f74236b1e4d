"""Orders the ways to spend bytes on precision, so that a search needs only to find how far to go."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Generic, TypeVar

_Part = TypeVar("_Part", bound=Hashable)


class Ladder(Generic[_Part]):
    """Each part has choices of (cost, noise), from the cheapest to the most exact.

    Version 0 has the first choice everywhere. Each later one moves the part on that loses the most noise for its cost.
    """

    def __init__(self, choices: Mapping[_Part, Sequence[tuple[float, float]]]) -> None:
        self._parts, steps = list(choices), []
        for part, own in choices.items():
            index = 0
            while index < len(own) - 1:  # a choice that gains less than a later one is passed over
                gains = {later: _gain(own[index], own[later]) for later in range(index + 1, len(own))}
                index = max(gains, key=gains.__getitem__)
                steps.append((gains[index], part, index))
        self._steps = [(part, index) for _, part, index in sorted(steps, key=lambda step: -step[0])]

    def __len__(self) -> int:
        return 1 + len(self._steps)

    def narrowing(self, is_as_it_was: Callable[[_Part, int], bool]) -> int:
        """The number of versions, less a last one that changes nothing and so would keep any budget."""
        is_idle = all(is_as_it_was(part, index) for part, index in self.version(len(self._steps)).items())
        return max(len(self) - is_idle, 1)

    def version(self, number: int) -> dict[_Part, int]:
        """The index of each part's choice."""
        chosen = dict.fromkeys(self._parts, 0)
        for part, index in self._steps[:number]:
            chosen[part] = max(chosen[part], index)
        return chosen


def _gain(earlier: tuple[float, float], later: tuple[float, float]) -> float:
    return math.inf if math.isinf(earlier[1]) else (earlier[1] - later[1]) / max(later[0] - earlier[0], 1e-9)


def cost_in_words(noise: float) -> str:
    """For the reason why a layer stayed wide."""
    if math.isinf(noise):
        return "would give results that are not finite"
    return f"would take {noise:.0%} of the budget" if 0.01 <= noise < 10 else _EXTREMES[noise >= 10]


_EXTREMES = ("would save too little for its error", "would take over ten times the budget")
