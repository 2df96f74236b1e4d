"""LSTM, GRU and RNN over a fixed length become the products and activations of each step."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from regraft import Decline, Expression, Node, Replacement, Value, rule, shapes
from regraft.dialects.onnx import op
from regraft_passes.lowerings.control.unrolling import MAX_TRIPS, check_trips, stacked
from regraft_passes.prelude.axes import fixed_length
from regraft_passes.prelude.producers import operand

_Activation: TypeAlias = Callable[[Expression], Expression]

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
_USUAL_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
# For each activation: how many of alpha and beta it takes, and its formula.
_ACTIVATIONS: dict[str, tuple[int, Callable[..., Any]]] = {
    "relu": (0, op.Relu),
    "tanh": (0, op.Tanh),
    "sigmoid": (0, op.Sigmoid),
    "softsign": (0, op.Softsign),
    "softplus": (0, op.Softplus),
    "leakyrelu": (1, lambda x, alpha: op.LeakyRelu(x, alpha=alpha)),
    "elu": (1, lambda x, alpha: op.Elu(x, alpha=alpha)),
    "hardsigmoid": (2, lambda x, alpha, beta: op.HardSigmoid(x, alpha=alpha, beta=beta)),
    "affine": (2, lambda x, alpha, beta: x * alpha + beta),
    "scaledtanh": (2, lambda x, alpha, beta: op.Tanh(x * beta) * alpha),
}
# The ports of the three ops.
_X, _WEIGHTS, _RECURRENCE, _BIAS, _LENGTHS, _HIDDEN, _CELL, _PEEPHOLES = range(8)


def _example(name: str) -> str:
    rows = 2 * _GATES[name]
    inputs = f"float[3, n, 4] x, float[2, {rows}, 4] w, float[2, {rows}, 2] r, float[2, {2 * rows}] b"
    layer = f'{name}<hidden_size = 2, direction = "bidirectional">(x, w, r, b)'
    return f"g ({inputs}) => (float[3, 2, n, 2] y, float[2, n, 2] h) {{ y, h = {layer} }}"


@rule(
    (op.LSTM | op.GRU | op.RNN)(...).named("layer"),
    numerics="rounding",
    lowers=True,
    examples=[_example(name) for name in _GATES],
)
def unrolled_recurrence(layer: Node, *, max_trips: int = MAX_TRIPS) -> Replacement:
    """An LSTM, GRU or RNN over a fixed length is its formula, written out for each step and direction."""
    if layer.version < 7:
        raise Decline("below opset 7 its formula differs (see --target-opset)")
    is_batch_first = bool(layer.attribute("layout"))
    length = fixed_length(operand(layer), 1 if is_batch_first else 0)
    check_trips(length, max_trips)
    ways = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}.get(
        _text(layer.attribute("direction"))
    )
    if ways is None:
        raise Decline(f"its direction {layer.attribute('direction')!r} is not known")
    activations = _activations(layer, len(ways))
    runs = [_Direction(layer, index, activations[index]).run(length, way) for index, way in enumerate(ways)]
    # The axes are step, direction, batch and unit; or with the batch first.
    steps = stacked([stacked(outputs, int(is_batch_first)) for outputs, _ in runs], 1 + is_batch_first)
    finals = [stacked(states, int(is_batch_first)) for states in zip(*(states for _, states in runs), strict=True)]
    return [result if old.name else None for old, result in zip(layer.outputs, [steps, *finals], strict=False)]


def _text(name: str | bytes) -> str:
    return (name.decode() if isinstance(name, bytes) else name).lower()


def _activations(layer: Node, directions: int) -> list[list[_Activation]]:
    """The activations of each direction. Those that have an alpha or a beta take the next one of the layer's list."""
    count = len(_USUAL_ACTIVATIONS[layer.op])
    names = [_text(name) for name in layer.attributes.get("activations") or _USUAL_ACTIVATIONS[layer.op] * directions]
    names = names[:directions] if layer.op == "RNN" else names  # it may list two for one direction
    if len(names) != count * directions:
        raise Decline(f"it lists {len(names)} activations, and needs {count * directions}")
    if unknown := [name for name in names if name not in _ACTIVATIONS]:
        raise Decline(f"the activation {unknown[0]} is not one that can be written out")
    lists = [list(layer.attribute(f"activation_{name}") or ()) for name in ("alpha", "beta")]
    for index, numbers in enumerate(lists):
        takers = sum(_ACTIVATIONS[name][0] > index for name in names)
        if takers and takers != len(numbers):
            raise Decline("it does not list one alpha and beta for each activation that takes them, so runtimes differ")

    def bound(name: str) -> _Activation:
        taken, formula = _ACTIVATIONS[name]
        settings = [numbers.pop(0) for numbers in lists[:taken]]
        return lambda x: formula(x, *settings)

    functions = [bound(name) for name in names]
    return [functions[start : start + count] for start in range(0, len(functions), count)]


class _Direction:
    """Builds the steps of one direction of a layer. A state has the axes batch and unit."""

    def __init__(self, layer: Node, index: int, activations: Sequence[_Activation]) -> None:
        self._layer, self._index, self._activations = layer, index, activations
        self._inputs = [*layer.inputs, *[None] * _PEEPHOLES]
        self._size = fixed_length(operand(layer, _RECURRENCE), 2)
        self._gates = _GATES[layer.op]
        self._is_batch_first = bool(layer.attribute("layout"))
        self._part = functools.cache(self._build_part)  # all steps share one copy of each weight
        dtype = operand(layer).dtype
        if dtype is None:
            raise Decline("the type of its input is not known")
        self._zeros = self._constant(np.zeros((1, self._size), dtype.numpy))

    def run(self, length: int, is_backward: bool) -> tuple[list[Any], list[Any]]:
        """The output of each step, in the order of the input, and the last states."""
        formulas: dict[str, Callable[..., list[Any]]] = {"RNN": self._rnn, "GRU": self._gru, "LSTM": self._lstm}
        step = formulas[self._layer.op]
        states = [self._first_state(port) for port in ((_HIDDEN, _CELL) if self._layer.op == "LSTM" else (_HIDDEN,))]
        lengths = self._lengths(length)
        projected = self._projected()
        outputs: list[Any] = [None] * length
        for place in reversed(range(length)) if is_backward else range(length):
            new = step(op.Gather(projected, place, axis=int(self._is_batch_first)), *states)
            outputs[place] = new[0]
            if lengths is not None:
                # Beyond the end of its own sequence, a row keeps its states and gives zeros.
                is_inside = op.Greater(lengths, place)
                outputs[place] = op.Where(is_inside, new[0], self._zeros)
                new = [op.Where(is_inside, *pair) for pair in zip(new, states, strict=True)]
            states = new
        if lengths is not None:  # for an empty sequence, ONNX Runtime gives zeros and not the first states
            states = [op.Where(op.Greater(lengths, 0), state, self._zeros) for state in states]
        return outputs, states

    def _rnn(self, given: Any, hidden: Any) -> list[Any]:
        return [self._activated(0, given + op.MatMul(hidden, self._part(_RECURRENCE, 0, 1)))]

    def _gru(self, given: Any, hidden: Any) -> list[Any]:
        gates = self._activated(0, self._cut(given, 0, 2) + op.MatMul(hidden, self._part(_RECURRENCE, 0, 2)))
        update, reset = self._cut(gates, 0, 1), self._cut(gates, 1, 2)
        weights = self._part(_RECURRENCE, 2, 3)
        resets_last = self._layer.attribute("linear_before_reset")
        recalled = op.MatMul(hidden if resets_last else reset * hidden, weights)
        if self._inputs[_BIAS] is not None:
            recalled += self._part(_BIAS, 5, 6)
        candidate = self._activated(1, self._cut(given, 2, 3) + (reset * recalled if resets_last else recalled))
        return [(1.0 - update) * candidate + update * hidden]

    def _lstm(self, given: Any, hidden: Any, cell: Any) -> list[Any]:
        sums = given + op.MatMul(hidden, self._part(_RECURRENCE, 0, 4))

        def gate(index: int, seen: Any) -> Expression:
            total = self._cut(sums, index, index + 1)
            if self._inputs[_PEEPHOLES] is not None:
                total += seen * self._part(_PEEPHOLES, index, index + 1)
            return self._activated(0, total)

        admit = gate(0, cell)
        keep = 1.0 - admit if self._layer.attribute("input_forget") else gate(2, cell)
        cell = keep * cell + admit * self._activated(1, self._cut(sums, 3, 4))
        return [gate(1, cell) * self._activations[2](cell), cell]  # runtimes do not clip the cell

    def _projected(self) -> Expression:
        """What the input and the biases add to the gates, for all steps at once."""
        gates = self._gates
        product = op.MatMul(operand(self._layer, _X), self._part(_WEIGHTS, 0, gates))
        if self._inputs[_BIAS] is None:
            return product
        second = self._part(_BIAS, gates, 2 * gates)
        if self._layer.op == "GRU":  # the last gate's second bias is added in each step, where the reset may scale it
            second = op.Concat(self._part(_BIAS, 3, 5), op.Reshape(self._zeros, [-1]), axis=0)
        return product + (self._part(_BIAS, 0, gates) + second)

    def _activated(self, index: int, x: Any) -> Expression:
        limit = self._layer.attribute("clip")
        return self._activations[index](x if limit is None else op.Clip(x, -limit, limit))

    def _cut(self, x: Any, first: int, end: int) -> Expression:
        """The columns of these gates."""
        return op.Slice(x, [first * self._size], [end * self._size], [1])

    def _build_part(self, port: int, first: int, end: int) -> Expression:
        """This direction's weights for these gates. A matrix is transposed, ready to be a right-hand factor."""
        value, start, stop = operand(self._layer, port), first * self._size, end * self._size
        if value.const is not None:
            return self._constant(np.ascontiguousarray(value.const.array[self._index, start:stop].T))
        if value.graph.opsets[""] == 10:
            # In this opset, ONNX Runtime takes the slice of a named size to have that size, and mixes up its buffers.
            fixed_length(value, 1)
        rows = op.Slice(op.Gather(value, self._index, axis=0), [start], [stop], [0])
        return op.Transpose(rows, perm=[1, 0]) if port in (_WEIGHTS, _RECURRENCE) else rows

    def _first_state(self, port: int) -> Expression:
        given = self._inputs[port]
        return self._zeros if given is None else op.Gather(given, self._index, axis=int(self._is_batch_first))

    def _lengths(self, length: int) -> Expression | None:
        """The length of each row's sequence as a column, unless all have the full length."""
        lengths = self._inputs[_LENGTHS]
        if lengths is None or set(shapes.numbers(lengths) or ()) == {length}:
            return None
        return op.Unsqueeze(lengths, [1])

    def _constant(self, array: Any) -> Value:
        return self._layer.graph.add(array, before=self._layer)


RULES = [unrolled_recurrence]
