"""Which rewrites were checked, and how to say so in one line."""

from __future__ import annotations

import collections
from collections.abc import Mapping

import attrs

from regraft.errors import counted


@attrs.frozen
class Obstacle:
    """Why a rewrite was not checked, and what would help."""

    reason: str
    advice: str = ""

    def __str__(self) -> str:
        return f"{self.reason} ({self.advice})" if self.advice else self.reason


@attrs.frozen
class Coverage:
    total: int = 0
    unchecked: Mapping[int, Obstacle] = attrs.field(factory=dict)  # by the number of the rewrite

    @staticmethod
    def none(numbers: range, obstacle: Obstacle) -> Coverage:
        return Coverage(len(numbers), dict.fromkeys(numbers, obstacle))

    def __add__(self, other: Coverage) -> Coverage:
        return Coverage(self.total + other.total, {**self.unchecked, **other.unchecked})

    def __str__(self) -> str:
        if not self.unchecked:
            return "its 1 rewrite checked" if self.total == 1 else f"all {counted(self.total, 'rewrite')} checked"
        line = f"{len(self.unchecked):,} of {counted(self.total, 'rewrite')} not checked"
        obstacle, count = collections.Counter(self.unchecked.values()).most_common(1)[0]
        if count == len(self.unchecked):
            return f"{line}, because {obstacle}"
        return f"{line}, {count:,} of them because {obstacle}; --report lists them all"
