"""Keeps what each rewrite put in the place of what, so that both can be run side by side afterwards.

The witness is the original model plus a copy of every node that a rewrite made. Nothing in it is ever replaced, and a
copy reads the original's values wherever those exist. So one run of it gives each rewrite's old and new result on the
same operands, and a difference is not handed on to later rewrites.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs

from regraft.ir.copying import copy_apart, copy_model, without_nodes
from regraft.ir.flow import Flow
from regraft.ir.graph import Graph
from regraft.ir.inference import infer_node
from regraft.ir.model import Model
from regraft.ir.nodes import RESULTS, Node, Value
from regraft.rewrite.journal import Edits

_MEANING = frozenset({"facts", "op", "attributes"})  # the fields of a node that say what it computes


@attrs.define(eq=False)
class Claim:
    """A rewrite says that two values of the witness are equal whenever `graph` runs."""

    number: int  # of the rewrite
    graph: Graph
    name: str  # of the replaced value, for messages
    old: Value
    new: Value
    matched: Sequence[Node]  # the nodes that its rule looked at; a whole-graph pass has none
    is_built_in: bool
    heir: int | None = None  # the later rewrite that left the new value unread, and so took it out of the model

    @property
    def values(self) -> tuple[Value, Value]:
        return self.old, self.new

    @property
    def is_by_plugin_pass(self) -> bool:
        """Unlike a rule, such a pass may change an inner value and make up for that elsewhere."""
        return not self.matched and not self.is_built_in


class Witness:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._twins: dict[Any, Any] = {}  # what stands here for each graph, node and value of the model
        self.original = copy_model(model, self._twins)
        self.claims: list[Claim] = []
        self.added: dict[Graph, list[Node]] = {}  # the copies, by the graph that they run with
        self.makers: dict[Node | None, int] = {}  # for each copy, the number of the rewrite that made it
        self.obstacles: dict[int, str] = {}  # the rewrites that cannot be stated as claims, and why
        self._carriers: dict[Value, list[Claim]] = {}  # the value of the model that holds each claim's result now
        self._opsets = {function: function.opsets for function in (model.graph, *model.functions.values())}
        self._functions, self._main_opsets = model.functions, model.opsets  # as the last rewrite left them
        self._later_settings: dict[object, Model] = {}
        self._serials = itertools.count()
        self._number, self._position = 0, 0.0

    def record(self, edits: Edits) -> None:
        changes, self._number = edits.changes, edits.rewrite.number
        pairs, changed = self._read(edits)
        # The old sides are looked up first, since copying a node that was changed in place moves its twins.
        claimed = [(old, self._twin(old), new) for old, new in pairs]
        for value in (item for item, field in changes.assigned if field == "const" and item in self._twins):
            assert isinstance(value, Value)
            claimed.append((value, self._twins.pop(value), value))
        replaced = {old for old, _ in pairs}
        fresh = {new for _, _, new in claimed if new not in self._twins and new.producer is not None}
        for node, is_whole in changed.items():
            olds = [(value, self._twin(value)) for value in node.outputs if value.name and value.uses]
            self._position = self._twins[node].position
            twin = self._copy(node, with_inner_twins=is_whole)
            if not edits.is_trusted and not node.bodies:  # its results' types may not have caught up with its operands
                infer_node(twin, forget=True, spread=False)
            for value, old in olds:
                if value in replaced:
                    self._twins[value] = twin.outputs[value.index]
                else:
                    self._claim(edits, value, old, value, twin.outputs[value.index])
        for value, old, new in claimed:
            self._position = old.producer.position if old.producer else 0.0
            self._claim(edits, value, old, new, self._twin(new))
        if all(node.facts.known for node in changes.removed):  # else the old value may never be computed
            self._twins.update((new, old) for _, old, new in claimed if new in fresh)
        touched = (*changes.added, *changed)
        if any(node.has_effects and not any(value.uses for value in node.outputs) for node in touched):
            self.obstacles[self._number] = "it made a node that has effects and no result to compare"
        self._note_redefinitions(edits)
        self._bury(edits)

    def graphs_to_run(self, claims: Iterable[Claim]) -> set[Graph]:
        """The graphs of those claims that are still in the model, with the graphs around them and their callers."""
        homes = {node: home for home, nodes in self.added.items() for node in nodes if node.bodies}
        flow, found = Flow(self.original), list({claim.graph: None for claim in claims if claim.heir is None})
        for inner in found:
            runners = flow.calls(inner) if inner.owner is None else [inner.owner]
            found += [outer for node in runners if (outer := homes.get(node, node.graph)) not in found]
        return set(found)

    def folded_before(self, claim: Claim, nodes: Iterable[Node]) -> dict[Value, Any]:
        """The constants that earlier rewrites have put in the place of these nodes' results."""
        results = {value for node in nodes for value in node.outputs} - {claim.old}
        earlier = (other for other in self.claims if other.number < claim.number and other.old in results)
        return {other.old: other.new.const.array for other in earlier if other.new.const is not None}

    def _read(self, edits: Edits) -> tuple[dict[tuple[Value, Value], None], dict[Node, bool]]:
        """The values that were replaced, and the nodes that were changed in place, with or without their bodies."""
        changes, twins = edits.changes, self._twins
        pairs: dict[tuple[Value, Value], None] = {}
        changed = {item: False for item, field in changes.assigned if field in _MEANING and isinstance(item, Node)}
        reshaped = {item for item, field in changes.assigned if field == "inputs" and isinstance(item, Graph)}
        for (reader, port), old in edits.ports.items():
            new = reader.inputs[port] if port < len(reader.inputs) else None
            is_result = reader.facts is RESULTS
            if old is new or (reader.graph if is_result else reader) not in twins:
                continue
            if old is None or new is None:
                if is_result:
                    reshaped.add(reader.graph)
                else:
                    changed[reader] = False
            elif not edits.matched and not edits.is_trusted and _skips_a_node(reader, old, new):
                changed[reader] = False  # `Graph.remove` promises no equal value, so the reader's result is compared
            elif new is _last_successor(old, edits.successors) or new.name == changes.renamed.get(old, old.name):
                pairs[old, new] = None
            elif not is_result:
                changed[reader] = False
            elif reader.graph is not self._model.graph:  # the main graph's outputs go by their names
                pairs[old, new] = None
        # A node that was changed in place may have handed its result's name on to a node that finishes its work.
        for old, name in changes.renamed.items():
            if old.producer in changed and old in twins and (finished := old.graph._values.get(name, old)) is not old:
                pairs[old, finished] = None
        # Where a body has other inputs or outputs than before, only its node can be compared.
        for graph in (graph for graph in reshaped if graph in twins and graph is not self._model.graph):
            inside = set(graph.graphs())
            pairs = {pair: None for pair in pairs if inside.isdisjoint(value.graph for value in pair)}
            changed = {node: is_whole for node, is_whole in changed.items() if node.graph not in inside}
            if graph.owner is not None:
                changed[graph.owner] = True
            else:
                self.obstacles[self._number] = "it changed the inputs or outputs of a function"
                twins.update((inner, Graph(self.original)) for inner in inside)  # nothing calls these
        ordered = sorted((node for node in changed if node in twins and not node.removed), key=_place)
        return pairs, {node: changed[node] for node in ordered}

    def _claim(self, edits: Edits, value: Value, old: Value, carrier: Value, new: Value) -> None:
        """The model's `value` was `old` here, and its readers now read `carrier`, which is `new` here."""
        graph = max(value.graph, carrier.graph, key=_depth)
        matched = [self._twins[node] for node in edits.matched if node in self._twins]
        name = edits.changes.renamed.get(value, value.name)
        claim = Claim(self._number, self._twin_graph(graph), name, old, new, matched, edits.is_trusted)
        self.claims.append(claim)
        earlier = self._carriers.pop(value, [])
        self._carriers.setdefault(carrier, []).extend([*earlier, claim])

    def _note_redefinitions(self, edits: Edits) -> None:
        """Some edits change what nodes mean without touching them, which leaves no two values to compare."""
        functions, opsets = self._model.functions, self._model.opsets
        if functions is not self._functions and any(
            functions.get(k, old) is not old for k, old in self._functions.items()
        ):
            self.obstacles[self._number] = "it exchanged a whole function"
        if not edits.is_trusted and any(opsets.get(k, old) != old for k, old in self._main_opsets.items()):
            self.obstacles[self._number] = "it changed the version of an opset"
        self._functions, self._main_opsets = functions, opsets

    def _bury(self, edits: Edits) -> None:
        removed = [inner for node in edits.changes.removed for inner in (node, *node.nested())]
        constants = [value for node in removed for body in node.bodies for value in body._constants]
        constants += [value for value in edits.changes.released if value and value.const is not None and not value.uses]
        for value in (*constants, *(value for node in removed for value in node.outputs)):
            for claim in self._carriers.pop(value, ()):
                claim.heir = self._number

    def _twin_graph(self, graph: Graph) -> Graph:
        """A function that a pass has added has no twin that anything calls."""
        twin: Graph = self._twins.get(graph) or self._twins.setdefault(graph, Graph(self.original))
        return twin

    def _twin(self, wanted: Value) -> Value:
        """Copies whatever the value needs that is not here yet."""
        twins, pending = self._twins, [wanted]
        while pending:
            value = pending[-1]
            if value in twins:
                pending.pop()
            elif value.producer is None:
                twins[value] = copy_apart(value, {}, self.original, self._suffix())
            elif missing := [read for read in value.producer.dependencies() if read not in twins]:
                pending += missing
            else:
                twin = self._copy(value.producer, with_inner_twins=True)
                for output, copied in zip(value.producer.outputs, twin.outputs, strict=True):
                    twins.setdefault(output, copied)
        found: Value = twins[wanted]
        return found

    def _copy(self, node: Node, with_inner_twins: bool) -> Node:
        local: dict[Any, Any] = {value: self._twin(value) for value in node.dependencies()}
        twin: Node = copy_apart(node, local, self._setting(node), self._suffix())
        twin.position = max([self._position, *_positions(twin.dependencies())])
        self._twins[node] = twin
        if with_inner_twins and node.bodies:
            self._twins.update((item, copied) for item, copied in local.items() if item not in node.outputs)
        self.added.setdefault(self._twin_graph(node.graph), []).append(twin)
        self.makers[twin] = self._number
        return twin

    def _setting(self, node: Node) -> Model:
        """The model whose opsets and functions give the node its meaning. Mostly, those are still the original's."""
        model, opsets = self._model, node.graph.opsets
        first = self._opsets.get(node.graph.root, opsets)
        is_as_before = opsets is first or all(opsets.get(domain, number) == number for domain, number in first.items())
        if is_as_before and model.functions.keys() <= self.original.functions.keys():
            return self.original
        key = (tuple(model.opsets.items()), tuple(model.functions))
        if key not in self._later_settings:
            self._later_settings[key] = without_nodes(model)
        return self._later_settings[key]

    def _suffix(self) -> str:
        return f"~{next(self._serials)}"


def without_suffixes(text: str) -> str:
    """The text with the names of copies as the model had them."""
    return re.sub(r"~\d+'", "'", text)


def _skips_a_node(reader: Node, old: Value, new: Value) -> bool:
    """Whether a plain op now reads what went into a node that is gone."""
    is_plain = reader.facts is not RESULTS and reader.facts.known and not reader.bodies and reader.graph is old.graph
    return is_plain and old.producer is not None and old.producer.removed and new in old.producer.inputs[:1]


def _last_successor(value: Value, successors: Mapping[Value, Value]) -> Value:
    for _ in successors:
        if value not in successors:
            break
        value = successors[value]
    return value


def _positions(values: Iterable[Value]) -> list[float]:
    return [value.producer.position for value in values if value.producer is not None]


def _depth(graph: Graph) -> int:
    return 0 if graph.parent is None else 1 + _depth(graph.parent)


def _place(node: Node) -> tuple[int, float, int]:
    """Inner nodes come first, so that they still find their old twins."""
    return -_depth(node.graph), node.position, node.serial
