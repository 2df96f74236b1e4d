"""A model: its graphs, its format, and its edit log."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from regraft.ir import inference
from regraft.ir.dialect import Dialect
from regraft.ir.edits import Changes, Log
from regraft.ir.graph import Graph
from regraft.ir.nodes import Node, Value
from regraft.ir.sizes import Atom, Size
from regraft.ir.tensors import Tensor


class Model:
    """Get one from `regraft.load`. Its fields are for reading; `update` changes them."""

    def __init__(self, dialect: Dialect, opsets: Mapping[str, int]) -> None:
        self.dialect = dialect
        self.opsets: Mapping[str, int] = MappingProxyType(dict(opsets))  # "" is the standard domain
        self.metadata: Mapping[str, str] = MappingProxyType({})
        self.functions: Mapping[tuple[str, str], Graph] = MappingProxyType({})  # by the domain and op of a call
        self.kept: frozenset[Node | Value] = frozenset()  # what passes must leave alone
        self.open_sizes = False  # whether symbols hide the sizes of its inputs, as they may while passes run
        self.path: Path | None = None
        self._side_files: tuple[Path, ...] = ()  # the further files that the one at `path` needs
        self.source: Any = None
        self._is_marked = False  # whether any value may have marks
        self._has_chosen_opset = False  # whether the user asked for its opset, be that the file's own
        self.log = Log()
        self._store: Callable[[Tensor], Tensor] = _as_it_is  # may move a new constant out of memory
        self._names: set[str] = set()  # every name that a node or value has had
        self._name_counter = 0
        self._stems: dict[str, str] = {}  # for each name that was derived from another, the first of that line
        self._assumed: set[Atom] = set()
        self._learned = False
        self._calls: dict[tuple[str, str], list[Node]] = {}
        self._new_faults: list[tuple[Node, bool]] = []
        self._suspects: list[Node] = []  # nodes with an operand that has become something else
        self._successors: list[tuple[Value, Value]] = []
        self.graph = Graph(self, "main")

    @property
    def edited(self) -> bool:
        """Whether it has changed since it was read."""
        return self.log.version > 0

    def graphs(self) -> Iterator[Graph]:
        """The main graph, the functions, and all bodies in them."""
        for graph in (self.graph, *self.functions.values()):
            yield from graph.graphs()

    def nodes(self) -> Iterator[Node]:
        """Every node, as `Graph.walk` gives them, in functions too."""
        for graph in (self.graph, *self.functions.values()):
            yield from graph.walk()

    def called_functions(self) -> dict[tuple[str, str], Graph]:
        """The functions that the main graph reaches."""
        from regraft.ir.copying import called_functions

        called = called_functions(self, self.graph.nodes)
        return {key: function for key, function in self.functions.items() if key in called}

    def update(
        self,
        *,
        metadata: Mapping[str, str] | None = None,
        opsets: Mapping[str, int] | None = None,
        functions: Mapping[tuple[str, str], Graph] | None = None,
    ) -> None:
        """Replace any of these mappings, as an edit that can be undone."""
        for field, mapping in (("metadata", metadata), ("opsets", opsets), ("functions", functions)):
            if mapping is not None:
                self.log.set(self, field, MappingProxyType(dict(mapping)))

    def transaction(self) -> Transaction:
        """`with model.transaction() as edits:` undoes the edits inside on an exception, or on `edits.undo()`."""
        return Transaction(self)

    @contextlib.contextmanager
    def trial(self) -> Iterator[None]:
        """Undoes the edits inside, and also forgets the names that they took and the faults that they found.

        Nothing is settled at its end, so a type rule may use it in the middle of inference.
        """
        counter, names, learned, faults = self._name_counter, self._names, self._learned, len(self._new_faults)
        self._names = _TrialNames(names)
        self.log.depth += 1  # only the outermost transaction settles
        try:
            with self.transaction() as edits:
                yield
                edits.undo()
        finally:
            self.log.depth -= 1
            self._name_counter, self._names, self._learned = counter, names, learned
            del self._new_faults[faults:]

    def copy(self) -> Model:
        """An independent model that shares the weights, which never change."""
        from regraft.ir.copying import copy_model

        return copy_model(self)

    def fresh_name(self, stem: str) -> str:
        """A name that no node or value has."""
        while True:
            self._name_counter += 1
            name = f"{stem}_{self._name_counter}"
            if name not in self._names:
                return name

    def derived_name(self, origin: str, what: str) -> str:
        """A fresh name that says where something came from. It does not grow when that is replaced in its turn."""
        stem = self._stems.get(origin, origin)
        name = self.fresh_name(f"{stem}/{what}" if stem else what)
        self._stems[name] = stem
        return name

    def import_domain(self, graph: Graph, domain: str, version: int) -> None:
        root = graph.root
        if root.own_opsets is not None:
            self.log.set(root, "own_opsets", {**root.own_opsets, domain: version})
        self.update(
            opsets={domain: version, **self.opsets} if domain in self.opsets else {**self.opsets, domain: version}
        )

    def replaced(self, old: Value, new: Value) -> None:
        """Remember that `new` stands for `old`, for reports."""
        if self.log.depth:
            self._successors.append((old, new))
        else:
            self.settle()

    def settle(self) -> None:
        """Bring all types up to date. Outside a transaction they always are."""
        while True:
            for graph in (self.graph, *self.functions.values()):
                if graph._queue and not graph._in_order:
                    _ = graph.nodes  # inference would not end on a cycle
                inference.settle(graph)
            if not self._learned:
                return
            self._learned = False
            for node in self.graph.walk():
                if any(_is_vague(value) for value in node.outputs):
                    inference.mark_stale(node)

    def finish_reading(self) -> None:
        """For readers, once all nodes are in place: infer the types, and count edits from here."""
        inference.infer_model(self)
        self.log.version = 0
        self._new_faults.clear()

    def __str__(self) -> str:
        return "\n\n".join(str(graph) for graph in (self.graph, *self.functions.values()))


class _TrialNames(set[str]):
    """The names that a trial takes, kept apart from the model's so that they are free again afterwards."""

    def __init__(self, taken: set[str]) -> None:
        self._taken = taken

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or name in self._taken


def _as_it_is(tensor: Tensor) -> Tensor:
    return tensor


def _is_vague(value: Value) -> bool:
    """Whether a better lower limit on some symbol might simplify what is known about the value."""
    if value._sizes is not None and None in value._sizes:
        return True
    dims = (*(value.shape or ()), *(value._sizes or ()))
    return any(atom.name is None for dim in dims if isinstance(dim, Size) for term in dim.terms for atom in term)


class Transaction:
    """A span of edits. Transactions nest; types are settled when the outermost one ends."""

    __slots__ = ("_mark", "_model", "_version")

    def __init__(self, model: Model) -> None:
        self._model = model
        self._mark = len(model.log.entries)
        self._version = model.log.version

    @property
    def changed(self) -> bool:
        return self._model.log.version != self._version

    @property
    def _count(self) -> int:
        return len(self._model.log.entries) - self._mark

    def changes(self) -> Changes:
        return Changes(self._model.log, self._mark)

    def undo(self) -> None:
        self._model.log.undo(self._mark)
        self._model.log.version = self._version

    def __enter__(self) -> Transaction:
        self._model.log.depth += 1
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        model, log = self._model, self._model.log
        try:
            if error is not None:
                self.undo()
            elif log.depth == 1:
                model.settle()
        except BaseException:
            self.undo()
            raise
        finally:
            log.depth -= 1
            if not log.depth:
                log.entries.clear()
                model._successors.clear()
                model._new_faults.clear()
                model._suspects.clear()
