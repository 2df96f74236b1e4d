"""Keeps one rewrite of each rule, as boxes to draw."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import attrs

from regraft.cli.pages.drawings import Box
from regraft.ir.edits import Changes
from regraft.ir.nodes import RESULTS, Node, Value
from regraft.pipeline.observers import Observer
from regraft.rewrite.journal import Rewrite

_MOST_NODES = 14
_MOST_LEAVES = 6  # of one node


@attrs.frozen
class Example:
    rewrite: Rewrite
    before: list[Box]
    after: list[Box]
    is_whole: bool


class Examples(Observer):
    """`found` has the first rewrite of each (pass, rule) that is small enough to draw whole, or else the first."""

    def __init__(self) -> None:
        self.found: dict[tuple[str, str], Example] = {}

    def after_rewrite(self, rewrite: Rewrite, changes: Changes) -> None:
        key = rewrite.pass_name, rewrite.rule
        is_whole = max(len(changes.removed), len(changes.added)) <= _MOST_NODES
        if key not in self.found or (is_whole and not self.found[key].is_whole):
            self.found[key] = _example(rewrite, changes, is_whole)


def _example(rewrite: Rewrite, changes: Changes, is_whole: bool) -> Example:
    before, after = _Sketch(changes.renamed), _Sketch({})
    removed, added = (
        sorted(nodes, key=lambda n: n.position)[:_MOST_NODES] for nodes in (changes.removed, changes.added)
    )
    before.add_nodes(removed, "removed")
    after.add_nodes(added, "added")
    read = {value for node in removed for value in node.inputs}
    for value in (value for node in removed for value in node.outputs if value.name):
        name = changes.renamed.get(value, value.name)
        heir = value.graph._values.get(rewrite.renames.get(name, name))
        if value not in read or heir is not None:
            before.add_result(value)
        if heir is not None and heir.producer not in changes.added:
            after.source(heir)
    for value in (value for node in added for value in node.outputs if value.name):
        if any(reader not in added for reader, _ in value.uses):
            after.add_result(value)
    if not removed:  # the rewrite only changed what some nodes read
        readers = [node for node in changes.rewired if not node.removed and node.facts is not RESULTS]
        after.add_nodes([node for node in readers if node not in added][: _MOST_NODES // 4], "kept")
        for gone in [value for value in dict.fromkeys(changes.released) if value is not None][:_MOST_LEAVES]:
            before.source(gone)
    return Example(rewrite, before.boxes, after.boxes, is_whole)


class _Sketch:
    def __init__(self, names: Mapping[Value, str]) -> None:
        self.boxes: list[Box] = []
        self._names = names
        self._sources: dict[Value, Box] = {}

    def add_nodes(self, nodes: Sequence[Node], kind: str) -> None:
        for node in nodes:
            inputs = [value for value in node.inputs if value is not None]
            leaves = [value for value in inputs if value not in self._sources][_MOST_LEAVES:]
            box = Box(kind, node.op, node.name, [self.source(value) for value in inputs if value not in leaves])
            if leaves:
                self.boxes.append(Box("value", f"{len(leaves)} more"))
                box.sources.append(self.boxes[-1])
            self.boxes.append(box)
            self._sources.update(dict.fromkeys(node.outputs, box))

    def add_result(self, value: Value) -> None:
        self.boxes.append(Box("value", self._names.get(value, value.name), str(value.type), [self._sources[value]]))

    def source(self, value: Value) -> Box:
        if value not in self._sources:
            title, const = self._names.get(value, value.name), value.const
            if const is not None and const.size <= 4 and (const.dtype.is_float or const.dtype.is_integer):
                numbers = ", ".join(
                    f"{item:.4g}" if const.dtype.is_float else str(item) for item in const.array.ravel().tolist()
                )
                title = f"[{numbers}]" if const.shape else numbers
            self._sources[value] = Box("value" if const is None else "constant", title, str(value.type))
            self.boxes.append(self._sources[value])
        return self._sources[value]
