"""Finds the stretches of a model that cause its error, by halving the worst one again and again."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import attrs

from regraft import Node
from regraft.execute import Budget

MOST_STRETCHES = 24
_SLIGHT = 0.05  # a share of the budget that is not worth a further run


@attrs.define(eq=False)
class Stretch:
    """Nodes that follow each other, with the noise of having them in float16, and of only their weights."""

    nodes: Sequence[Node]
    noise: float
    weight_noise: float = 0.0


def stretches_of(
    nodes: Sequence[Node], noise_of: Callable[[Sequence[Node], bool], float], budget: Budget
) -> list[Stretch]:
    """`noise_of(nodes, computes)` measures the model with only those nodes, or only their weights, in float16."""
    stretches = [Stretch(nodes, noise_of(nodes, True))]
    for _ in budget.each(range(min(len(nodes), MOST_STRETCHES) - 1), "looking for sensitive layers"):
        worst = max((s for s in stretches if len(s.nodes) > 1), key=lambda s: (s.noise, len(s.nodes)))
        middle, place = len(worst.nodes) // 2, stretches.index(worst)
        first, second = worst.nodes[:middle], worst.nodes[middle:]
        noise = noise_of(first, True)
        # Small errors add up, so the rest need not be run unless it is too small to tell.
        is_plain = math.isfinite(worst.noise) and noise < worst.noise / 2
        rest = worst.noise - noise if is_plain else noise_of(second, True)
        stretches[place : place + 1] = Stretch(first, noise), Stretch(second, rest)
    for stretch in budget.each(stretches, "weighing"):
        is_slight = stretch.noise < _SLIGHT
        stretch.weight_noise = stretch.noise / 2 if is_slight else min(noise_of(stretch.nodes, False), stretch.noise)
    return stretches
