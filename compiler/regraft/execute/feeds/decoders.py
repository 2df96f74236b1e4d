"""Recognizes a decoder by its cache, and says which sizes of its inputs count past, new and all tokens."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence

import attrs

from regraft.execute.feeds.roles import Usage
from regraft.ir.flow import Flow
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.ir.operands import shape_or_empty
from regraft.ir.sizes import Atom, Dim, Size, symbols

_OTHER_SIZE = 7  # such as the length of an encoder's output
_HEAD_SIZES = (64, 128, 32, 16, 96, 80, 256, 8)
_MOST_LAYOUTS = 8
_CACHE_RANK = 3


@attrs.frozen
class Layout:
    """One guess at what each symbol counts. Only running the model tells whether it is right."""

    batch: frozenset[Atom]
    past: frozenset[Atom]
    new: frozenset[Atom]
    total: frozenset[Atom]
    others: frozenset[Atom]
    head: frozenset[Atom]  # the last size of the cache, if the model leaves even that open
    head_size: int

    def counts_with(self, fixed: Mapping[Atom, int], batch: int, past: int, new: int) -> tuple[int, int, int]:
        """The batch size and the numbers of past and new tokens, changed to suit the sizes that are fixed."""

        def count(atoms: frozenset[Atom], otherwise: int) -> int:
            return max((fixed[atom] for atom in atoms if atom in fixed), default=otherwise)

        past, new = count(self.past, past), count(self.new, new)
        total = count(self.total, past + new)
        past = count(self.past, max(total - new, 0))
        return count(self.batch, batch), past, count(self.new, max(total - past, 1))

    def sizes(self, batch: int, past: int, new: int) -> dict[Atom, int]:
        groups = (self.others, self.batch, self.past, self.new, self.total, self.head)
        numbers = (_OTHER_SIZE, batch, past, new, past + new, self.head_size)
        return {atom: size for group, size in zip(groups, numbers, strict=True) for atom in group}


def layouts_of(model: Model, dims: Mapping[str, Sequence[Dim | None]], usages: Mapping[str, Usage]) -> list[Layout]:
    """The likeliest first; none if the model has no cache that grows. `dims` are those of the inputs to be fed."""
    flow = Flow(model)
    values = {value.name: value for value in model.graph.inputs if value.name in dims}
    axes = {name: axis for name, value in values.items() if (axis := _growing_axis(value, flow)) is not None}
    rest = {name: shape for name, shape in dims.items() if name not in axes and shape}
    past = _atoms([dims[name][axis] for name, axis in axes.items()]) - _atoms(*rest.values())
    reads = (node.output for node in model.graph.nodes if node.facts.state == "reads")
    if not past and all(_growing_axis(value, flow) is None for value in reads):
        return []
    inner = _atoms(*(shape[1:] for shape in dims.values()))
    batch = _atoms(*(shape[:1] for shape in dims.values())) - inner
    lengths = _atoms(*(shape[1:] for shape in rest.values())) | (inner & _atoms(*rest.values()))
    tokens = _atoms(*(shape[1:] for name, shape in rest.items() if "index" in usages[name].kinds))
    features = _atoms(*(shape[1:] for name, shape in rest.items() if _holds_features(values.get(name), usages[name])))
    masks = _atoms(*(shape[-1:] for name, shape in rest.items() if "mask" in usages[name].kinds))
    free = sorted(lengths - tokens - features, key=lambda atom: atom.serial)
    totals = [masks.intersection(free), *(frozenset([atom]) for atom in free), frozenset[Atom]()]
    head = _atoms(*(dims[name][-1:] for name in axes)) - past - lengths
    layouts = []
    for total, apart in itertools.product(totals if totals[0] else totals[1:], (features - tokens, frozenset[Atom]())):
        new = lengths - total - (apart if tokens else frozenset())
        others = inner - past - new - total - head
        layouts += [Layout(batch, past, new, total, others, head, size) for size in (_HEAD_SIZES if head else [0])]
    return list(dict.fromkeys(layouts))[:_MOST_LAYOUTS]


def growing_axis(value: Value) -> int | None:
    """The axis along which the model appends to a cache; None if the value is no cache."""
    return _growing_axis(value, Flow(value.graph.model))


def _growing_axis(cache: Value, flow: Flow) -> int | None:
    shape = shape_or_empty(cache)
    if len(shape) < _CACHE_RANK:
        return None
    for node in _readers(cache, flow):
        if node.facts.role == "Concat" and any(value and value.producer for value in node.inputs[1:]):
            axis = int(node.attribute("axis", 0)) % len(shape)
        elif len(node.outputs) > 2 and not node.bodies and any(value.is_output for value in node.outputs[1:]):
            axis = len(shape) - 2  # an attention op that appends to the cache itself
        else:
            continue
        if axis and isinstance(shape[axis], Size):
            return axis
    return None


def _readers(cache: Value, flow: Flow) -> Iterator[Node]:
    """What reads it, also after it has been converted, reordered for beam search or handed to a body."""
    values = [cache]
    for value in values:
        for node, port in value.uses:
            yield node
            keeps_it = port == 0 and (node.facts.converts or node.facts.role in ("Gather", "Identity"))
            followers = [*flow.targets(node, port), *(node.outputs if keeps_it else ())]
            values += [other for other in followers if other not in values and other.rank == cache.rank]


def _holds_features(value: Value | None, usage: Usage) -> bool:
    return value is not None and value.dtype is not None and value.dtype.is_float and "mask" not in usage.kinds


def _atoms(*shapes: Sequence[Dim | None]) -> frozenset[Atom]:
    return frozenset(atom for shape in shapes for dim in shape for atom in symbols(dim))
