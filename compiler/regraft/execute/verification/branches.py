"""Which bodies of a model its feeds reach, and feeds that reach the others."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import attrs

from regraft.errors import FileError, RegraftError
from regraft.execute.feeds.files import Feed
from regraft.execute.feeds.generator import Found, Generator, Recipe
from regraft.execute.sessions.probe import Arrival, Probe
from regraft.execute.sessions.scene import NodeRunner
from regraft.ir.flow import Flow, may_run
from regraft.ir.graph import Graph
from regraft.ir.model import Model
from regraft.ir.operands import distinct_numbers
from regraft.ir.runtime import Session
from regraft.ir.sizes import Atom, symbols
from regraft.ir.types import DType

_MOST_TRIES = 48  # feeds whose way through the model is traced, in all
_TRIES_PER_BODY = 16
_OTHER_SHAPES = 12  # that are tried for a feed which takes the branch and then fails
_MOST_KNOBS, _MOST_NUMBERS = 4, 9
_LARGEST_SIZE = 4096
_REACH = 200  # values followed upstream from a condition

_Knob = str | Atom  # an input, or a size of the inputs


def describe_body(body: Graph) -> str:
    if body.owner is None:
        return f"the function '{body.name}'"
    name = next((name for name, item in body.owner.attributes.items() if item is body), "body")
    return f"the {name} of {body.owner}"


def possible_bodies(model: Model) -> list[Graph]:
    """The bodies that some feed might reach, each after those around it."""
    found: dict[Graph, None] = {}
    for graph in (graph for root in (model.graph, *model.called_functions().values()) for graph in root.graphs()):
        owner = graph.owner
        is_inside = owner is not None and (owner.graph.owner is None or owner.graph in found)
        if owner is not None and is_inside and owner.facts.known and may_run(graph):
            found[graph] = None
    return list(found)


class Branches:
    """Keeps track of some bodies of one model. Only what leads up to their nodes is run for that."""

    def __init__(self, model: Model, bodies: Iterable[Graph], seconds: float, states: Mapping[str, str]) -> None:
        self._model, self.unreached = model, list(bodies)
        self._probe = Probe(model, NodeRunner(seconds), map(Arrival, self.unreached), states=states)
        self._leads: dict[Graph, Recipe] = {}  # a feed that reaches each body
        self._pioneers: list[Feed] = []  # each started the first episode to reach some body
        self._tries = 0

    def note(self, episode: Sequence[Feed], recipe: Recipe | None = None) -> None:
        """Both models have been run on this episode."""
        reached = self._reached(episode) if self.unreached else set()
        if not reached.isdisjoint(self.unreached):
            self._pioneers.append(episode[0])
        self.unreached = [body for body in self.unreached if body not in reached]
        self._leads = dict.fromkeys(reached, recipe) | self._leads if recipe else self._leads

    def was_first_into_a_body(self, episode: Sequence[Feed]) -> bool:
        return any(feed is episode[0] for feed in self._pioneers)

    def outermost_unreached(self) -> list[Graph]:
        return [body for body in self.unreached if body.parent not in self.unreached]

    def steer(self, generator: Generator, session: Session, start: Recipe) -> Iterator[Found]:
        """Feeds that run, and reach bodies which none has reached. The caller is to `note` each one."""
        for body in list(self.unreached):
            assert body.owner is not None
            if body in self.unreached and body.owner.graph not in self.unreached:
                base = self._leads.get(body.owner.graph, start)
                if found := self._steer_to(body, generator, session, base):
                    yield found

    def _steer_to(self, body: Graph, generator: Generator, session: Session, base: Recipe) -> Found | None:
        source = generator.shapes
        for changes in itertools.islice(_changes(body, set(source.symbols)), _TRIES_PER_BODY):
            sizes = {knob: int(number) for knob, number in changes.items() if isinstance(knob, Atom)}
            settings = {**base.settings, **{knob: n for knob, n in changes.items() if isinstance(knob, str)}}
            shapes = source.shapes(source.sizes_in(base.shapes), sizes) if sizes else base.shapes
            recipe = Recipe(base.number, shapes, base.style, settings)
            if self._leads_to(body, generator, recipe):
                others = itertools.islice(source.candidates(base.number, sizes), _OTHER_SHAPES)
                recipes = itertools.chain([recipe], (attrs.evolve(recipe, shapes=other) for other in others))
                found = generator.first_to_run(session, recipes)
                if found and (found.recipe is recipe or self._leads_to(body, generator, found.recipe)):
                    return found
        return None

    def _leads_to(self, body: Graph, generator: Generator, recipe: Recipe) -> bool:
        self._tries += 1
        try:
            return self._tries <= _MOST_TRIES and body in self._reached([generator.feed(recipe)])
        except RegraftError:
            return False  # the feed is too large

    def _reached(self, episode: Sequence[Feed]) -> set[Graph]:
        try:
            return {arrival.graph for arrival, _ in self._probe.play(episode)}
        except FileError:
            raise
        except RegraftError:
            return set()


def _changes(body: Graph, open_sizes: Collection[Atom]) -> Iterator[dict[_Knob, float]]:
    """Settings for what the body's condition depends on, those with the fewest changes first."""
    knobs, constants = _knobs(body, open_sizes)
    near = [number + step for step in (0, 1, -1) for number in constants]
    options: dict[_Knob, list[float]] = {}
    for knob, dtype in itertools.islice(knobs.items(), _MOST_KNOBS):
        numbers = list(dict.fromkeys([*near[: _MOST_NUMBERS - 3], 1, 0, 2]))
        if dtype is DType.BOOL:
            numbers = [1, 0]
        elif dtype is None:
            numbers = [number for number in numbers if 0 <= number <= _LARGEST_SIZE and number == int(number)]
        else:
            numbers = [number for number in numbers if dtype.limits[0] <= number <= dtype.limits[1]]
        options[knob] = numbers
    combinations: list[dict[_Knob, float]] = []
    for count in range(1, len(options) + 1):
        for chosen in itertools.combinations(options, count):
            settings = itertools.product(*(options[knob] for knob in chosen))
            combinations += (dict(zip(chosen, numbers, strict=True)) for numbers in settings)
    # A knob's first numbers are the likeliest, also together with another knob's.
    yield from sorted(combinations, key=lambda item: sum(1 + options[k].index(n) for k, n in item.items()))


def _knobs(body: Graph, open_sizes: Collection[Atom]) -> tuple[dict[_Knob, DType | None], list[float]]:
    """The inputs with their types and the sizes that decide whether the body runs, and the constants on the way."""
    assert body.owner is not None
    model, flow = body.model, Flow(body.model)
    knobs: dict[_Knob, DType | None] = {}
    constants: list[float] = []
    values = [value for value in body.owner.inputs[:2] if value is not None and value.dtype is not None]
    values = [value for value in values if value.dtype and not value.dtype.is_float]
    for value in itertools.islice(values, _REACH):
        node, sources = value.producer, flow.sources(value)
        if value.weight is not None:
            constants += distinct_numbers(value) if value.weight.size <= _MOST_NUMBERS else []
        elif value.is_input and value.graph is model.graph:
            if value.dtype is not None and value.dtype.kind not in ("string", "complex") and value.default is None:
                knobs[value.name] = value.dtype
        elif value.sizes is not None and None not in value.sizes:
            atoms = [atom for dim in value.sizes for atom in symbols(dim)]
            # A size that is computed from data is no symbol of the inputs, but most likely follows one of them.
            knobs |= dict.fromkeys(atoms if set(atoms) <= set(open_sizes) else sorted(open_sizes, key=_serial))
            constants += [dim for dim in value.sizes if isinstance(dim, int)]
        elif node is not None and node.facts.reads_only_shape:
            knobs |= dict.fromkeys(sorted(open_sizes, key=_serial))
        elif node is not None:
            sources = [*sources, *filter(None, node.inputs)]
        values += [source for source in sources if source not in values]
    return knobs, [number for number in dict.fromkeys(constants) if math.isfinite(number)]


def _serial(atom: Atom) -> int:
    return atom.serial
