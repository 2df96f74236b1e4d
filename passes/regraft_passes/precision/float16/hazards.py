"""The nodes that should stay in float32 whatever the budget, since other inputs than the samples may ruin them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping

import attrs

from regraft import DType, Model, Node, Value
from regraft_passes.precision.float16.ranges import SMALLEST, Span
from regraft_passes.precision.float16.terms import is_float32, is_layer, is_weight, returning

_MASK_SIZE = 8192  # a term of this size swallows a score in float16, and leaves little room for a second one
_LONGEST_WALK = 8

_LONG_SUMS = ("ReduceSum", "ReduceL1", "ReduceProd", "ReduceSumSquare")
_GROWING = ("Exp", "Expm1", "Sinh", "Cosh")
_PERIODIC = ("Sin", "Cos", "Tan")
_TO_WHOLE_NUMBERS = ("Floor", "Ceil", "Ceiling", "Round", "Mod", "FloorMod")
_SIZE_OPERANDS = {"Range": slice(3), "ConstantOfShape": slice(1), "Expand": slice(1, 2), "Tile": slice(1, 2)}
_KEEPING_SCALE = ("Add", "Sub", "Mul", "Neg", "Sum", "Cast", "ScatterND", "ScatterElements")


@attrs.frozen
class Reason:
    """Why a node stays in float32. If it `is_exact`, its weights do too. If it `is_firm`, no target overrules it."""

    text: str
    is_exact: bool = False
    is_firm: bool = False


_KEPT = Reason("it is to be kept", is_exact=True, is_firm=True)
_QUANTIZED = Reason("it is part of a quantized layer", is_exact=True)
_MASK = Reason("it works on a mask or other huge numbers")
_POSITIONS = Reason("it works on sizes, positions or angles", is_exact=True)
_LENGTH = Reason("it leads to a length that the model predicts", is_exact=True)
_ACCUMULATING = Reason("it adds to what a loop or a state carries")
_NORM = Reason("it is part of a spelled-out norm, root or logarithm")


def pole_of(node: Node) -> Value | None:
    """The computed operand in which numbers near 0 count as much as large ones."""
    power = _exponent(node)
    if node.facts.has_pole or node.op == "Sqrt" or (power is not None and power < 1):
        operand = node.inputs[-1 if node.facts.has_pole else 0]
        return operand if operand is not None and is_float32(operand) and operand.weight is None else None
    return None


class Hazards:
    """`reasons` has the first that was found for each node, and `unfit` the values that float16 cannot hold."""

    def __init__(self, model: Model, states: Mapping[str, str], spans: Mapping[Value, Span], headroom: float) -> None:
        self.reasons: dict[Node, Reason] = {}
        self.unfit: dict[Value, str] = {}
        self._nodes = nodes = list(model.graph.walk())
        constants = [value for graph in model.graph.graphs() for value in graph.constants if is_float32(value)]
        self._constants = {value: Span().add(value.const.array) for value in constants if value.const is not None}
        self._mark((node for node in nodes if not model.kept.isdisjoint((node, *node.outputs))), _KEPT)
        self._mark((node for value in constants if value in model.kept for node in value.consumers), _KEPT)
        self._mark(self._quantized(), _QUANTIZED)
        self._mark(self._masking(), _MASK)
        self._mark(self._counting(), _POSITIONS)
        self._mark(self._placing(), _POSITIONS)
        self._mark(self._predicting_lengths(), _LENGTH)
        self._mark(self._normalizing(), _NORM)
        self._mark((node for pair in _carried(model, states) for node in _accumulating(*pair)), _ACCUMULATING)
        for value, span in self._constants.items():
            if problem := span.problem():
                self._mark_value(value, problem, is_firm=True)
        for value, span in spans.items():
            if problem := span.problem(headroom**2 if value.producer and _grows(value.producer) else headroom):
                self._mark_value(value, problem, is_firm=False)

    def _mark(self, nodes: Iterable[Node], reason: Reason) -> None:
        for node in nodes:
            old = self.reasons.get(node, reason)
            self.reasons[node] = Reason(old.text, old.is_exact or reason.is_exact, old.is_firm or reason.is_firm)

    def _mark_value(self, value: Value, problem: str, is_firm: bool) -> None:
        self.unfit[value] = problem
        holders = [results.graph.owner for results, _ in returning(value)]
        self._mark(filter(None, [value.producer, *holders]), Reason(f"its result {problem}"))
        kind = "an operand" if value.const is None else "a constant"
        self._mark(value.consumers, Reason(f"{kind} {problem}", is_firm=is_firm))

    def _quantized(self) -> Iterator[Node]:
        """Runtimes fuse such layers only in float32, and a rounded scale would move the grid."""
        for node in self._nodes:
            if node.facts.quantizes:
                yield node
            elif node.facts.dequantizes and node.output.weight is None:
                yield from (node, *node.output.consumers)

    def _masking(self) -> Iterator[Node]:
        """All that a mask reaches, up to its Softmax. The samples may have no padding, so their numbers prove nothing.

        No number of float16 would do in its place: a wholly masked row gets the average only because the mask swallows
        each score.
        """
        pending = [value for value, span in self._constants.items() if span.peak >= _MASK_SIZE]
        pending += (value for node in self._nodes for value in _given_masks(node))
        for node in self._nodes:
            fill = node.attribute("value") if node.op == "ConstantOfShape" else None
            if fill and fill.dtype is DType.F32 and Span().add(fill.array).peak >= _MASK_SIZE:
                yield node
                pending.append(node.output)
        seen = set(pending)
        while pending:
            value, onward = pending.pop(), list[Value]()
            if value.is_input and value.graph.owner is None:
                self.unfit[value] = "is a mask"
            for node in value.consumers:
                if node.facts.reads_only_shape or (value.const is not None and is_layer(node) and node.facts.layer):
                    continue
                yield node
                is_bound = node.facts.picks and value.const is not None
                if _keeps_scale(node) or (node.facts.picks and not is_bound):
                    onward += node.outputs
                for body in node.bodies:
                    onward += (inner for inner, outer in zip(body.inputs, node.inputs, strict=False) if outer is value)
            for results, port in returning(value):
                if (holder := results.graph.owner) is not None:
                    yield holder
                    onward += holder.outputs[port - len(results.inputs) :][:1]
            pending += (item for item in dict.fromkeys(onward) if item not in seen and item.dtype in (None, DType.F32))
            seen.update(onward)

    def _counting(self) -> Iterator[Node]:
        """What is computed from whole numbers alone. float16 holds those only up to 2048."""
        counts: set[Value] = set()
        sizes: set[Value] = set()  # the counts that grow with the inputs' sizes
        for node in self._nodes:
            source = node.inputs[0] if node.inputs else None
            floats = [value for value in node.inputs if value and is_float32(value) and value.weight is None]
            if node.facts.converts and source and source.dtype and source.dtype.is_integer and source.const is None:
                is_count, is_size = source.dtype.bits > 16, source.sizes is not None
            elif node.op in ("Range", "CumSum", "CumProd"):
                is_count, is_size = not floats or node.op == "Range", False
                yield node
            else:
                is_count = bool(floats) and counts.issuperset(floats) and not is_layer(node) and not node.bodies
                is_size = not sizes.isdisjoint(floats) and not is_layer(node)
            if is_count or is_size:
                yield node
            if is_count and node.op not in _PERIODIC:
                counts.update(node.outputs)
                sizes.update(node.outputs if is_size and node.op != "Sqrt" else ())

    def _placing(self) -> Iterator[Node]:
        """What leads to a whole number, a place in an image or an angle. There the absolute error counts."""
        for node in self._nodes:
            kind = node.outputs[0].dtype if node.outputs else None
            to_integer = node.facts.converts and kind is not None and kind.is_integer
            is_whole = to_integer or node.op in (*_PERIODIC, *_TO_WHOLE_NUMBERS, "NonMaxSuppression")
            steers = not node.facts.elementwise and node.op not in ("NonZero", "Hardmax", "Unique")
            for port, value in enumerate(node.inputs):
                if value is not None and is_float32(value) and (is_whole or (steers and port in node.facts.steps)):
                    if port not in node.facts.settings:  # those keep their type anyway
                        yield node
                    yield from _leading_to(value, lambda _: True, lambda other: not other.facts.layer)

    def _predicting_lengths(self) -> list[Node]:
        """All before a rounding that sizes a tensor, as a voice's durations do. The least error may change a shape."""
        sizes = (value for node in self._nodes for value in node.inputs[_SIZE_OPERANDS.get(node.op, slice(0))])
        roundings = (node for node in _all_before(sizes, _is_light) if node.op in _TO_WHOLE_NUMBERS)
        rounded = (node.output for node in roundings if is_float32(node.output))
        return _all_before(rounded, lambda node: not node.facts.reads_only_shape)

    def _normalizing(self) -> Iterator[Node]:
        """From squares, exponentials or a tiny guard to the root, quotient or logarithm that brings them back."""

        def is_start(node: Node) -> bool:
            spans = (self._constants.get(value) for value in node.inputs if value is not None)
            is_guard = _name(node) in ("Add", "Max", "Clip") and any(s and 0 < s.peak < SMALLEST for s in spans)
            return is_guard or _is_square(node) or node.op in (*_GROWING, "ReduceL2", "ReduceSumSquare")

        for node in self._nodes:
            if (operand := pole_of(node)) is None:
                continue
            # The logarithm of a spectrum has a product with its filters before it.
            found = _leading_to(operand, is_start, _is_linear if node.op == "Log" else _is_light, _is_square)
            if found:
                yield from (node, *found)
                yield from (other for square in found if _is_square(square) for other in _centring(square))
                if node.op != "Log" and node.op != "Sqrt" and _is_only_operand(operand, node):
                    yield from _applying(node.output)


def _leading_to(
    value: Value,
    is_start: Callable[[Node], bool],
    passes: Callable[[Node], bool],
    is_first: Callable[[Node], bool] = lambda _: False,
) -> list[Node]:
    """The nodes on short paths to the value that begin at a start. No path goes back beyond a node that `is_first`."""
    depths: dict[Node, int] = {}
    level = [value]
    for depth in range(_LONGEST_WALK):
        makers = (item.producer for item in level if is_float32(item) and item.producer is not None)
        new = [node for node in dict.fromkeys(makers) if node not in depths and not node.bodies and passes(node)]
        depths |= dict.fromkeys(new, depth)
        level = [item for node in new if not is_first(node) for item in node.inputs if item is not None]
    found: dict[Node, None] = {}
    for node in sorted(depths, key=lambda node: node.position):
        if is_start(node) or any(item is not None and item.producer in found for item in node.inputs):
            found[node] = None
    return list(found)


def _all_before(values: Iterable[Value | None], passes: Callable[[Node], bool]) -> list[Node]:
    """The nodes on paths of any length to the values."""
    found: dict[Node, None] = {}
    pending = list(values)
    while pending:
        value = pending.pop()
        if value is not None and (node := value.producer) is not None and node not in found and passes(node):
            found[node] = None
            pending += node.inputs
    return list(found)


def _carried(model: Model, states: Mapping[str, str]) -> Iterator[tuple[Value, Value]]:
    """What a stream or a loop hands from one turn to the next, as it comes in and as it goes out."""
    yield from ((model.graph.value(old), model.graph.value(new)) for old, new in states.items())
    for node in model.graph.walk() if model.dialect.name == "onnx" else ():
        for body in node.bodies:
            if node.op == "Loop":
                yield from zip(body.inputs[2:], body.outputs[1:], strict=False)
            elif node.op == "Scan":
                yield from zip(body.inputs[: -node.attribute("num_scan_inputs")], body.outputs, strict=False)


def _accumulating(old: Value, new: Value) -> list[Node]:
    """In float16 a sum stops growing after some 2,000 turns, which the samples seldom take."""
    path = _leading_to(new, lambda node: old in node.inputs, _keeps_scale)
    return path if any(node.op in ("Add", "Sub", "Sum") for node in path) else []


def _given_masks(node: Node) -> list[Value]:
    """The float inputs of the model that are added to the scores of this node."""
    if node.op == "Attention" and not node.domain:
        terms = node.inputs[3:4]
    elif node.op == "Softmax" and node.inputs[0] is not None:
        path = _leading_to(node.inputs[0], lambda _: True, lambda other: bool(other.facts.moves or other.facts.adds))
        terms = [term for other in path if _name(other) == "Add" for term in other.inputs]
        terms = terms if not any(is_weight(term) and term and term.rank == 1 for term in terms) else []
    else:
        return []
    paths = (_leading_to(term, lambda _: True, lambda other: bool(other.facts.moves)) for term in terms if term)
    sources = [*terms, *(item for path in paths for other in path for item in other.inputs)]
    return [item for item in sources if item and item.is_input and is_float32(item) and item.graph.owner is None]


def _centring(square: Node) -> Iterator[Node]:
    """The mean that is squared, or is taken away before the squaring."""
    maker = square.inputs[0].producer if square.inputs[0] else None
    if maker is not None and maker.op == "ReduceMean":
        yield maker
    elif maker is not None and _name(maker) == "Sub" and maker.inputs[1] is not None:
        mean = _leading_to(maker.inputs[1], _is_mean, lambda node: _is_mean(node) or node.facts.only_moves, _is_mean)
        yield from (maker, *mean) if mean else ()


def _applying(reciprocal: Value) -> Iterator[Node]:
    """The reciprocal of a tiny number is huge until it has met the data."""
    level = [reciprocal]
    for _ in range(_LONGEST_WALK):
        readers = [node for value in level for node in value.consumers if _is_light(node)]
        yield from readers
        passing = ((node, value) for node in readers for value in level if value in node.inputs)
        level = [node.output for node, value in passing if node.facts.only_moves or _is_only_operand(value, node)]


def _is_only_operand(value: Value, node: Node) -> bool:
    return all(other is None or other is value or other.weight is not None for other in node.inputs)


def _is_mean(node: Node) -> bool:
    return node.op == "ReduceMean"


def _keeps_scale(node: Node) -> bool:
    return bool(node.facts.moves) or _name(node) in _KEEPING_SCALE


def _is_light(node: Node) -> bool:
    return not node.facts.layer and not node.bodies and not node.facts.reads_only_shape


def _is_linear(node: Node) -> bool:
    return _is_light(node) or node.op == "MatMul"


def _is_square(node: Node) -> bool:
    return (_name(node) == "Mul" and node.inputs[0] is node.inputs[1]) or (_exponent(node) or 0) >= 2


def _grows(node: Node) -> bool:
    """Whether its result grows faster than the model's inputs."""
    return _is_square(node) or node.op in (*_GROWING, *_LONG_SUMS)


def _exponent(node: Node) -> float | None:
    power = node.inputs[1].weight if _name(node) == "Pow" and node.inputs[1] is not None else None
    return float(power.array.ravel()[0]) if power is not None and power.size == 1 else None


def _name(node: Node) -> str:
    """The same in both formats."""
    return node.facts.role or node.op
