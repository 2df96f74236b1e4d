"""Finds the stretches of a model that cause its error, and the order in which they go back to float32."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

import attrs

from regraft import Node, Value
from regraft.execute import Budget
from regraft_passes.precision.float16.ranges import Span
from regraft_passes.precision.float16.terms import elements_of, is_layer, is_weight
from regraft_passes.precision.ladder import Ladder, cost_in_words

HALF, STORED, WIDE = range(3)  # what is in float16: a node's arithmetic and its weights; only its weights; nothing

# Most of a classifier's error comes from a few doubtful inputs, which the samples may lack. So the noise is brought
# down to this share of the budget, as long as that takes no more than these shares of the layers and of the weights.
AIM, _SPARE_LAYERS, _SPARE_WEIGHTS = 1 / 8, 0.25, 0.05
_SLIGHT = 0.02  # a share of the budget that is not worth a further run
_WEIGHTS_WORTH = 4  # of all weights in float16, where that of all arithmetic is 1

_FEWEST_STRETCHES, _MOST_STRETCHES = 6, 24
# Work is counted in elements of results, and not timed, so that the same samples give the same model.
_MOST_WORK = 8e9
_WORK_OF_A_NODE, _PRODUCTS_PER_ELEMENT = 2e5, 50


@attrs.define(eq=False)
class Stretch:
    """Nodes that follow each other, with the noise of having them in float16, and of only their weights."""

    nodes: Sequence[Node]
    noise: float
    weight_noise: float = 0.0

    def cost_in_words(self, level: int) -> str:
        what, noise = ("float16 weights", self.weight_noise) if level == WIDE else ("float16", self.noise)
        place = f" in it and {len(self.nodes) - 1} more" if len(self.nodes) > 1 else ""
        return f"{what}{place} {cost_in_words(noise)}"


def affordable_stretches(nodes: Sequence[Node], spans: Mapping[Value, Span], samples: int) -> int:
    """How many stretches to tell apart, if each trial runs so many samples."""
    work = 0.0
    for node in nodes:
        span, weight = spans.get(node.outputs[0]), next(filter(is_weight, node.inputs[1:]), None)
        shape = weight.const.shape if weight is not None and weight.const is not None and is_layer(node) else (1,)
        products = math.prod(shape) / shape[0 if node.facts.layer == "convolution" else -1]
        results = span.elements / span.count if span else 0
        work += _WORK_OF_A_NODE + samples * (results * (1 + products / _PRODUCTS_PER_ELEMENT) + elements_of([node]) / 4)
    return min(len(nodes), max(_FEWEST_STRETCHES, min(_MOST_STRETCHES, int(_MOST_WORK / (2 * work + 1)))))


def stretches_of(
    nodes: Sequence[Node], count: int, noise_of: Callable[[Sequence[Node], int], float], budget: Budget
) -> list[Stretch]:
    """Halves the worst one again and again. `noise_of(nodes, level)` measures with all other nodes in float32."""
    stretches = [Stretch(nodes, noise_of(nodes, HALF))]
    for _ in budget.each(range(count - 1), "looking for sensitive layers"):
        worst = max((s for s in stretches if len(s.nodes) > 1), key=lambda s: (s.noise, len(s.nodes)))
        middle, place = len(worst.nodes) // 2, stretches.index(worst)
        first, second = worst.nodes[:middle], worst.nodes[middle:]
        noise = noise_of(first, HALF)
        # Small errors add up, so the rest need not be run unless it is too small to tell.
        is_plain = math.isfinite(worst.noise) and noise < worst.noise / 2
        rest = worst.noise - noise if is_plain else noise_of(second, HALF)
        stretches[place : place + 1] = Stretch(first, noise), Stretch(second, rest)
    for stretch in budget.each(stretches, "weighing"):
        is_slight = stretch.noise < _SLIGHT and elements_of(stretch.nodes)
        stretch.weight_noise = stretch.noise / 2 if is_slight else min(noise_of(stretch.nodes, STORED), stretch.noise)
    return stretches


def ladder_of(stretches: Sequence[Stretch]) -> Ladder[Stretch]:
    choices = {}
    for stretch, (layers, weights) in _shares(stretches).items():
        choices[stretch] = [(0, stretch.noise), (layers, stretch.weight_noise), (layers + _WEIGHTS_WORTH * weights, 0)]
    return Ladder(choices)


def roomy_step(ladder: Ladder[Stretch], noise: float) -> int:
    """The first version that is expected to reach the `AIM`, or the last that is cheap. Version 0 has that `noise`."""
    shares = _shares(list(ladder.version(0)))
    total = sum(stretch.noise for stretch in shares)
    scale = max(noise / total, 1) if 0 < total < math.inf and noise < math.inf else 1
    for step in range(1, len(ladder) - 1):
        levels = ladder.version(step).items()
        layers = sum(shares[stretch][0] for stretch, level in levels if level != HALF)
        weights = sum(shares[stretch][1] for stretch, level in levels if level == WIDE)
        if layers > _SPARE_LAYERS or weights > _SPARE_WEIGHTS:
            return step - 1
        if scale * sum((stretch.noise, stretch.weight_noise, 0)[level] for stretch, level in levels) <= AIM:
            return step
    return 0


def _shares(stretches: Sequence[Stretch]) -> dict[Stretch, tuple[float, float]]:
    """Of the arithmetic, and of the weights."""
    layers = [sum(1 if is_layer(node) else 0.05 for node in stretch.nodes) for stretch in stretches]
    weights = [elements_of(stretch.nodes) for stretch in stretches]
    return {
        stretch: (own_layers / sum(layers), own_weights / (sum(weights) or 1))
        for stretch, own_layers, own_weights in zip(stretches, layers, weights, strict=True)
    }
