"""Computes ahead of time what does not depend on the inputs, without inflating the file."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

import numpy as np

from regraft import Array, Context, Decline, DType, Graph, Model, Node, Pass, Tensor, Value, graph_pass, shapes
from regraft_passes.prelude.constants import check_loads, known_sizes, rounds

# A result this small takes about the room of the nodes that it replaces.
_SMALL_BYTES = 256
# The most that a fold may add to the file for each node that it removes, out of what the run has saved.
_BYTES_PER_NODE = 64 * 1024
_ANY_GROWTH = "any_growth=true"


@graph_pass(
    numerics="rounding",
    rewrites={
        "constant": "Values that depend on constants alone are stored.",
        "known_sizes": "Sizes that are all known numbers become a constant.",
    },
)
def fold_constants(model: Model, context: Context, *, max_bytes: int = 64 * 2**20, any_growth: bool = False) -> None:
    """Replace what can be computed ahead of time by its result.

    A result that is larger than what it replaces is stored only out of the bytes that the run has saved, unless
    `any_growth` is set. Random ops, quantizers and the expansion of compact weights stay. No result grows past
    `max_bytes`, even on the way.
    """
    kept: dict[Value, str] = {}
    for graph in model.graphs():
        kept |= _Folder(graph, context, max_bytes, any_growth).run()
    if kept:
        first, others = next(iter(kept)), f" and {len(kept) - 1:,} more" if len(kept) > 1 else ""
        options = " ".join(f"--set fold-constants.{option}" for option in dict.fromkeys(kept.values()))
        context.note(
            f"The limit on growth kept the constant subgraph of {first}{others}. {options} lifts it.", provisional=True
        )


class _Folder:
    """Folds the constants of one graph, in one sweep over its nodes."""

    def __init__(self, graph: Graph, context: Context, max_bytes: int, any_growth: bool) -> None:
        self._graph, self._context, self._max_bytes, self._any_growth = graph, context, max_bytes, any_growth
        self._kept: dict[Value, str] = {}  # the values that are too large to store, each with the option for that
        # Results that are too large to store at once. What is computed from them may be small again.
        self._held: dict[Value, Array] = {}
        self._held_bytes = 0
        self._rounded: set[Node] = set()
        # The bytes by which folds may still grow the file; None until that is first needed. An IR model gets none,
        # since what removed layers save in its .xml is not to be spent in its .bin.
        self._budget: int | None = 0 if graph.model.dialect.name == "openvino" else None

    def run(self) -> dict[Value, str]:
        """Returns the values that a limit has kept from being stored, each with the option that lifts it."""
        for node in self._graph:
            if node.is_pure and node.outputs and not self._fold_sizes(node):
                self._fold(node)
        for group in self._groups():
            self._store_held(group)
        return {value: option for value, option in self._kept.items() if value.uses}

    def _fold_sizes(self, node: Node) -> bool:
        """Replace a node whose results are sizes that are all known numbers. Returns whether it did."""
        arrays = [array for value in node.outputs if (array := known_sizes(value)) is not None]
        if len(arrays) < len(node.outputs):
            return False
        with self._context.rewrite("known_sizes", node, "exact") as rewrite:
            for value, array in zip(node.outputs, arrays, strict=True):
                check_loads(value, array)
            self._graph.replace(node, arrays)
        return rewrite.done

    def _fold(self, node: Node) -> None:
        """Compute a node whose operands are known. A small result is stored at once, and a large one is held."""
        held = self._held
        for value in node.inputs:
            if value is not None and value.const is None and value not in held:
                return
        needed = node.dependencies()
        if not _is_foldable(node) or any(value.const is None and value not in held for value in needed):
            return
        if rounds(node) and not self._context.may_round(node):
            return  # each runtime approximates in its own way, so that floor(log(8) / log(2)) is 2 or 3
        given = sum(_nbytes(value) for value in needed)
        room = min(self._max_bytes, 4 * self._max_bytes - self._held_bytes)  # for one result, and for all held ones
        if (size := sum(map(_nbytes, node.outputs))) > max(given, room):
            self._kept[node.output] = (
                f"max_bytes={max(size, (size + self._held_bytes) // 4 + 1)}" if self._any_growth else _ANY_GROWTH
            )
            return
        known = {value: held[value] if value.const is None else value.const.array for value in needed}
        results = self._graph.model.dialect.fold(node, known)
        if results is None or len(results) < len(node.outputs) or _overflows_half(node, known, results[0]):
            return
        if rounds(node) or any(value.producer in self._rounded for value in needed):
            self._rounded.add(node)
        arrays = {value: array for value, array in zip(node.outputs, results, strict=False) if value.uses}
        size = sum(_nbytes(value) or array.nbytes for value, array in arrays.items())
        if arrays and size <= max(_SMALL_BYTES, _freed_bytes([node])) and self._store(arrays):
            return
        held.update(arrays)
        self._held_bytes += size

    def _store(self, arrays: dict[Value, Array]) -> bool:
        numerics: Literal["exact", "rounding"] = "exact"
        if any(value.producer in self._rounded for value in arrays):
            numerics = "rounding"
        with self._context.rewrite("constant", next(iter(arrays)).producer, numerics) as rewrite:
            for value, array in arrays.items():
                if value.shape is not None and any(map(shapes.differ, value.shape, array.shape)):
                    raise Decline(f"the result has the shape {array.shape}, and {value} is {value.type}")
                check_loads(value, array)
                self._graph.replace(value, Tensor.of(array, value.dtype))
        return rewrite.done

    def _groups(self) -> list[list[Value]]:
        """The held values that something else reads, grouped by the large tensors that they come from."""
        alive = [value for value in self._held if value.uses and value.producer and not value.producer.removed]
        leaders: dict[Value, Value] = {}

        def leader(value: Value) -> Value:
            """The value that stands for its group, as in a union-find."""
            while leaders.setdefault(value, value) is not value:
                leaders[value] = leaders[leaders[value]]
                value = leaders[value]
            return value

        for value in alive:
            for source in value.producer.dependencies() if value.producer else ():
                if _nbytes(source) > _SMALL_BYTES:
                    leaders[leader(value)] = leader(source)
        producers = {value.producer for value in alive}
        groups: dict[Value, list[Value]] = {}
        for value in alive:
            if any(reader not in producers for reader, _ in value.uses):
                groups.setdefault(leader(value), []).append(value)
        return list(groups.values())

    def _store_held(self, group: list[Value]) -> None:
        """Store the whole group; failing that each value, or what it is computed from."""
        if len(group) > 1 and self._store_if_affordable(group):
            return
        pending, seen, results = group[::-1], set(group), set(group)
        while pending:
            value = pending.pop()
            if value.uses and value.producer and not self._store_if_affordable([value], is_result=value in results):
                sources = [source for source in value.producer.dependencies() if source in self._held]
                pending += [source for source in sources if source not in seen]
                seen.update(sources)

    def _store_if_affordable(self, values: list[Value], is_result: bool = False) -> bool:
        nodes = self._freed_nodes(values)
        growth = sum(_nbytes(value) or self._held[value].nbytes for value in values) - _freed_bytes(nodes)
        if not nodes:
            return False
        if not self._spend(growth, len(nodes)):
            if is_result:
                self._kept[values[0]] = _ANY_GROWTH
            return False
        return self._store({value: self._held[value] for value in values})

    def _spend(self, growth: int, freed_nodes: int) -> bool:
        """Take the bytes out of the budget, if it has them."""
        if growth <= 0 or self._any_growth:
            return True
        if growth > _BYTES_PER_NODE * freed_nodes:
            return False
        self._budget = self._context.saved_bytes() if self._budget is None else self._budget
        if growth > self._budget:
            return False
        self._budget -= growth
        return True

    def _freed_nodes(self, values: list[Value]) -> list[Node]:
        """The nodes that nothing needs any more once these values are stored."""
        stored = set(values)
        freed: dict[Node, None] = {}
        pending = [value.producer for value in values]
        while pending:
            node = pending.pop()
            if node is None or node in freed:
                continue
            if all(value in stored or all(reader in freed for reader, _ in value.uses) for value in node.outputs):
                freed[node] = None
                pending += (value.producer for value in node.dependencies())
        return list(freed)


def _is_foldable(node: Node) -> bool:
    facts = node.facts
    if not facts.known or not facts.matchable or facts.definition or node.fault or facts.quantizes or facts.dequantizes:
        return False
    source, result = node.inputs[0] if node.inputs else None, node.output
    if facts.converts and source and source.const and result.dtype and result.dtype.is_float:
        # A compact weight and its expansion: integer codes of any size, and more than a few narrow floats.
        compact = source.const.dtype
        is_code = compact.bits <= 8 and compact.kind != "bool" and source.const.size > 1
        is_widened = compact.is_float and compact.bits < result.dtype.bits and _nbytes(result) > _SMALL_BYTES
        return not is_code and not is_widened
    return True


def _overflows_half(node: Node, known: dict[Value, Array], result: Array) -> bool:
    """Whether a float16 op makes an infinity of finite numbers.

    Runtimes may run a chain of such ops in float32, where the next op brings the number back into range.
    """
    if node.output.dtype is not DType.F16 or any(value.dtype is not DType.F16 for value in known):
        return False
    return bool(np.isinf(result).any()) and all(np.isfinite(array).all() for array in known.values())


def _nbytes(value: Value) -> int:
    """Its size in a file; 0 if that is not known."""
    if value.const is not None:
        return value.const.nbytes
    count = None if value.shape is None else shapes.product(value.shape)
    return (count * value.dtype.bits + 7) // 8 if isinstance(count, int) and value.dtype else 0


def _freed_bytes(nodes: Iterable[Node]) -> int:
    """The size of the constants that only these nodes read."""
    inside = set(nodes)
    constants = {value for node in inside for value in node.inputs if value is not None and value.const is not None}
    return sum(_nbytes(value) for value in constants if all(reader in inside for reader, _ in value.uses))


PASSES = [Pass("fold-constants", [fold_constants])]
