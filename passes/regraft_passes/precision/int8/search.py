"""Leaves in float the layers that int8 would harm the most, until the budget holds."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence

from regraft import Context, Model, Node
from regraft.execute import Budget
from regraft_passes.precision.forms import Form, Packed, halved
from regraft_passes.precision.int8.codes import activation_error
from regraft_passes.precision.int8.parts import INTEGERS, Part
from regraft_passes.precision.int8.plan import Plan
from regraft_passes.precision.int8.writer import shield_float_layers
from regraft_passes.precision.ladder import Ladder, cost_in_words
from regraft_passes.precision.rounding import energy, rounded

_NOISE_OF_16_BITS = 0.005  # as a share of that of 8
# Layers that together take this little of the budget stay in int8 while weights elsewhere can still be widened.
_HARMLESS_NOISE, _RELUCTANCE = 0.02, 1000


class Search:
    def __init__(self, model: Model, context: Context, budget: Budget, plan: Plan, parts: Sequence[Part]) -> None:
        self._model, self._context, self._budget, self._plan, self._parts = model, context, budget, plan, parts
        self._narrow: dict[Part, tuple[Packed, float]] = {}  # a weight in 8 bits, with its error

    def run(self) -> None:
        """If the first version keeps the budget, nothing has to be weighed."""
        ladder = functools.cache(self._ladder)

        def version(number: int) -> dict[Part, int]:
            if not number:
                return dict.fromkeys(self._parts, 0)
            return ladder().version(min(number, ladder().narrowing(lambda part, index: part.choices[index] == 32) - 1))

        def build(number: int) -> None:
            self._write({part: part.choices[index] for part, index in version(number).items()})

        count = 1 + sum(len(part.choices) - 1 for part in self._parts)
        with self._model.transaction() as edits:
            number = self._budget.search(count, build)
            edits.undo()  # the report names the layers as the user knows them
        self._describe(version(number))
        build(number)

    def _write(self, choices: Mapping[Part, int]) -> None:
        layers = {step.node for part, choice in choices.items() if choice == INTEGERS for step in part.steps}
        narrow = {part: self._packed(part, bits) for part, bits in choices.items() if bits in (8, 16)}
        self._plan.write(layers)
        for part, packed in narrow.items():
            assert part.weight is not None
            Form().write(part.weight, packed)
        shield_float_layers(self._model.graph, self._context)

    def _packed(self, part: Part, bits: int) -> Packed:
        assert part.weight is not None and part.weight.const is not None and part.layer is not None
        array, layer = part.weight.const.array, part.layer
        if bits == 16:
            return halved(array)
        if part not in self._narrow:
            grid, rows, moments = Form().grids(8, layer)[0], layer.rows(array), self._plan.moments.get(layer)
            products = moments.products() if moments else None
            result = rounded(rows, grid, products)
            self._narrow[part] = Form().packed(8, result, layer, array.shape), energy(result.real() - rows, products)
        return self._narrow[part][0]

    def _ladder(self) -> Ladder[Part]:
        """A layer in float costs speed, and a wide weight bytes. Both count as shares of the whole."""
        before, elements = self._budget.noise(), 1 + sum(part.elements for part in self._parts)
        for part in self._budget.each(self._parts, "weighing"):
            self._weigh(part, before)
        costs, total = {}, 0.0
        for part in sorted(self._parts, key=lambda part: part.noises[0]):
            share = part.elements / elements
            slower = (share + 1 / len(self._parts)) / 2 if part.steps else 0
            total += part.noises[0] if part.steps else 0
            slower *= _RELUCTANCE if total < _HARMLESS_NOISE else 1
            costs[part] = [slower + share * (choice / 8 - 1) if choice else 0 for choice in part.choices]
        return Ladder({part: list(zip(costs[part], part.noises, strict=True)) for part in self._parts})

    def _weigh(self, part: Part, before: float) -> None:
        """One run measures the first choice. The others follow from their errors in the layer's own result."""
        with self._model.transaction() as edits:
            self._write({part: part.choices[0]})
            self._model.settle()
            noise = abs(self._budget.noise() - before)
            edits.undo()
        noise = of_weight = math.inf if math.isnan(noise) else noise
        if part.steps and 8 in part.choices:
            self._packed(part, 8)
            local = self._plan.codes[part.steps[0].node].error + activation_error(part.steps[0], self._plan.sites)
            of_weight = min(noise, 1e6) * min(self._narrow[part][1] / (local + 1e-100), 1)
        noises = {8: of_weight, 16: min(of_weight, 1e6) * _NOISE_OF_16_BITS, 32: 0.0}
        noises[part.choices[0]] = noise
        part.noises = [noises[choice] for choice in part.choices]

    def _describe(self, version: Mapping[Part, int]) -> None:
        obstacles, stored = self._plan.obstacles, {}
        for part, index in version.items():
            bits, why = 8 if part.choices[index] == INTEGERS else part.choices[index], ""
            if index:
                narrower = part.choices[index - 1]
                option = "it computes in float; int8" if narrower == INTEGERS else f"{narrower} bits"
                why = f"{option} {cost_in_words(part.noises[index - 1])}"
            for node in [step.node for step in part.steps] or ([part.layer.node] if part.layer else []):
                if node in obstacles:
                    stored[node] = bits
                else:
                    self._budget.describe(node, part.elements, bits, why)
        for node, why in obstacles.items():
            self._budget.describe(node, _elements(node), stored.get(node, 32), why)
        count = sum(len(part.steps) for part, index in version.items() if not index)
        total = sum(len(part.steps) for part in version) + len(obstacles)
        self._context.note(f"Convolutions and matrix products that compute in int8: {count} of {total}.")


def _elements(node: Node) -> int:
    return sum(value.const.size for value in node.inputs[:2] if value and value.const)
