"""Whole valid models, grown step by step. A step is one op, a chain that real models have, or a node with bodies."""

from __future__ import annotations

import contextlib
import functools
import math
import random
from collections.abc import Sequence
from typing import TYPE_CHECKING

from regraft.errors import Decline, RegraftError, UsageError
from regraft.ir.building import Builder
from regraft.ir.expr import Call, Op, generic
from regraft.ir.graph import Graph
from regraft.ir.nodes import Value
from regraft.ir.types import DType
from regraft.match.patterns import Const, Var
from regraft.match.specs import Spec
from regraft.pipeline.registry import Registry
from regraft.pipeline.schedule import make_schedule, stages
from regraft.rewrite.rules import Rule
from regraft.testing.generate.builder import Drawing, grants
from regraft.testing.generate.cases import OPSETS, Case, empty_model, finish
from regraft.testing.generate.choices import Choices, Tape
from regraft.testing.generate.palette import Palette
from regraft.testing.generate.samplers import common_ops, containers, motifs
from regraft.testing.generate.samplers.schemas import is_runnable
from regraft.testing.generate.samplers.shadowing import with_shadowed_names
from regraft.testing.generate.sites import Unfit, Wish, dims
from regraft.testing.generate.specs import as_expression
from regraft.testing.judge.equivalence import opener_for

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

_STYLES = ("plain", "positive", "ties")
_TRIES = 4
_SMALL_STEPS = 5
_MOST_ELEMENTS = 2000


def models(*, max_steps: int = 8, opsets: Sequence[int] | None = None) -> SearchStrategy[Case]:
    """A Hypothesis strategy for valid ONNX models that ONNX Runtime runs, each with its feeds.

    A step adds one op or a short chain. `opsets` limits the choice of opset, which is otherwise from 9 up.
    """
    from hypothesis import strategies

    if max_steps < 1 or (opsets is not None and (not opsets or min(opsets) < min(OPSETS) or max(opsets) > max(OPSETS))):
        raise UsageError(f"models() needs at least one step, and opsets from {min(OPSETS)} to {max(OPSETS)}")
    seeds = strategies.integers(0, 2**32)
    drawn = strategies.builds(
        functools.partial(seeded_model, opsets=opsets), seeds, strategies.lists(seeds, min_size=1, max_size=max_steps)
    )
    return drawn.filter(lambda case: case is not None)  # type: ignore[return-value]


def seeded_model(seed: int, steps: Sequence[int], opsets: Sequence[int] | None = None) -> Case | None:
    """Each step has a seed of its own, so that leaving one out changes the others little. None: it came out invalid."""
    draw, *rest = (Choices(Tape(random.Random(f"{seed} {own}"))) for own in (None, *steps))
    try:
        case = with_shadowed_names(_grown("onnx", draw, rest, opsets), draw.at("shadows"))
        opener_for(case.model).open(case.model).run(case.feeds[0])
    except (Unfit, RegraftError):
        return None
    return None if case.model.dialect.problems(case.model) else Case(case.model, list(case.feeds))


def draw_small_model(format: str, draw: Choices) -> Case:
    """For the test of a whole-graph pass. The simplest choice for each step is to leave it out."""
    steps = [draw.at(f"step{number}") for number in range(_SMALL_STEPS)]
    return _grown(format, draw, [step for step in steps if step.at("taken").chance(0.75)], None)


def _grown(format: str, draw: Choices, steps: Sequence[Choices], opsets: Sequence[int] | None) -> Case:
    model = empty_model(format, draw.at("opset"), opsets)
    growth = Growth(model.graph, draw, Palette(draw.at("palette"), gentle=True))
    for step in steps:
        growth.step(step)
    made = [value for node in model.graph.nodes for value in node.outputs if value.shape is not None]
    own = draw.at("outputs")
    outputs = [value for value in made if not value.uses or own.chance(0.04)]
    if not outputs:
        raise Unfit("no step could be made")
    case = finish(growth, outputs, draw.at("finish"), _STYLES)
    if draw.at("dead").chance(0.15):
        motifs.add_dead_node(case.model.graph)
    return case


@functools.cache
def _default_rules() -> list[Rule]:
    return [rule for stage in stages(make_schedule(Registry(), ["default"])) for rule in stage.pass_.rules]


@functools.cache
def _single_ops(format: str, opset: int) -> list[Op]:
    names = sorted(common_ops(format))
    return [Op(name, "", format) for name in names if format != "onnx" or is_runnable(name, opset)]


class Growth(Drawing):
    """A drawing whose operands are mostly values that are there already, the latest first."""

    def __init__(self, graph: Graph, draw: Choices, palette: Palette) -> None:
        super().__init__(graph, draw, palette)
        self.pool: list[Value] = []
        self._is_attached = False

    def step(self, draw: Choices) -> None:
        for attempt in range(_TRIES):
            self.draw, self.bound, self._is_attached = draw.at(attempt), {}, False
            self._scopes.clear()
            known = set(self.graph.nodes)
            with contextlib.suppress(Unfit, Decline), self.graph.model.transaction():
                self._add(self.draw)
                new = [node for node in self.graph.nodes if node not in known]
                if any(
                    (value.shape is None and not value.uses) or node.fault for node in new for value in node.outputs
                ):
                    raise Unfit("the rank of a result is not known")
                fresh = [
                    value for value in self.graph.inputs if value.name not in self.pinned and value not in self.pool
                ]
                self.pool += filter(_is_usable, [*fresh, *(value for node in new for value in node.outputs)])
                return

    def existing(self, var: Var, wish: Wish, draw: Choices) -> Value | None:
        if wish.data is not None:
            return None
        if isinstance(var, Const) or wish.stored > 0.5:
            shared = [value for value in self.graph.constants if wish.shape and grants(value, wish)]
            shared = [value for value in shared if self._fits(var, value) and wish.style != "positive"]
            return draw.pick(shared) if shared and draw.chance(0.15) else None
        # A sampler works from the sizes that its first operand turns out to have, so that one need not be as wished.
        loose = wish if self._is_attached or draw.chance(0.2) else wish.ranked(0)
        fitting = [value for value in reversed(self.pool) if grants(value, loose) and self._fits(var, value)]
        if not fitting or draw.chance(0.3 if self._is_attached else 0.03):
            return None
        self._is_attached = True
        return draw.pick(fitting) if draw.chance(0.3) else fitting[0]

    def operand(self, draw: Choices, wish: Wish) -> Value:
        """A value to build on."""
        return self.value(Var(self.name("x")), wish, f"operand{draw.below(1000)}")

    def _add(self, draw: Choices) -> None:
        format = self.graph.model.dialect.name
        kinds = {"op": 6, "rule": 6, "chain": 4, "again": 0.5} | ({"motif": 7, "body": 1.2} if self.is_onnx else {})
        kind = draw.weighted(kinds)
        if kind == "op":
            self.results(Call((draw.pick(_single_ops(format, self.opset)),), (...,), {}))
        elif kind == "rule":
            pattern = draw.pick([rule for rule in _default_rules() if rule.runs_on(format)]).pattern
            if isinstance(pattern, Spec):
                pattern = as_expression(pattern, self.graph.model.dialect, draw.at("spec"))
            self.results(pattern)
        elif kind == "chain":
            self.results(motifs.chain(draw.at("chain"), self.is_onnx))
        elif kind == "motif":
            x = self.operand(draw, Wish(frozenset({DType.F32, DType.F16}), ranks=range(1, 5)))
            self.graph.add(draw.pick(motifs.MOTIFS)(x, self.palette, draw.at("motif")))
        elif kind == "body":
            self._add_bodies(draw.pick(containers.WITH_BODIES))
        elif nodes := [node for node in self.graph.nodes if not node.bodies]:
            node = draw.pick(nodes)
            Builder(self.graph, None).build_node(node.with_inputs(*node.inputs), len(node.outputs))
        else:
            raise Unfit("there is no node to repeat")

    def _add_bodies(self, op: Op) -> None:
        node = self.results(Call((op,), (...,), {}))[0].producer
        assert node is not None
        for source, result in zip(node.inputs[-len(node.outputs) :], node.outputs, strict=True):
            if source and result.shape is None:  # nothing proves that a loop keeps the shape of what it carries
                self.graph.add(generic.Reshape(result, generic.Shape(source)))


def _is_usable(value: Value) -> bool:
    with contextlib.suppress(Unfit):
        return len(dims(value)) <= 5 and math.prod(dims(value)) <= _MOST_ELEMENTS
    return False
