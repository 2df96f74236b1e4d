"""quantize-weights: gives each weight the fewest bits that its measured effect on the outputs allows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

import attrs
import numpy as np

from regraft import Array, Context, Decline, DType, Model, RegraftError, Value, generic
from regraft.dialects.onnx import raise_opset
from regraft.execute import Budget, open_model
from regraft_passes.precision.forms import Form, OpenVinoForm, Packed, SmallForm, halved
from regraft_passes.precision.ladder import Ladder, cost_in_words
from regraft_passes.precision.layers import Layer, Moments, moments_of, readers_of
from regraft_passes.precision.rounding import Grid, energy, rounded

_FEWEST_ELEMENTS = 256
_NODE_BYTES = 150  # about what a node or a constant takes in a file, with its names
_PROBE_CODES = 31  # a grid whose error stands clear of float32's, and is still small enough to add up with others


@attrs.define(eq=False)
class _Weight:
    value: Value
    layer: Layer
    choices: list[Packed | None] = attrs.field(factory=list)  # from the smallest on; None: as it is
    noises: list[float] = attrs.field(factory=list)  # what each is expected to take of the budget
    obstacle: str = ""  # to the choices that it lacks

    @property
    def stored_bits(self) -> int:
        source = self.value.producer.inputs[0] if self.value.producer else self.value
        return source.dtype.bits if source and source.dtype else 32

    @property
    def elements(self) -> int:
        return self.layer.outer * self.layer.length * self.layer.inner

    def nbytes(self, choice: Packed | None) -> int:
        if choice is None:
            return self.elements * self.stored_bits // 8
        return choice.nbytes + _NODE_BYTES * (1 + 2 * (choice.scales is not None) + 2 * (choice.columns is not None))

    def array(self) -> Array:
        assert self.value.weight is not None
        return np.asarray(self.value.weight.array, np.float32)


def quantize(model: Model, context: Context, is_small: bool) -> None:
    if not any(_weights_of(model)):
        raise Decline(f"the model has no float weight with {_FEWEST_ELEMENTS} numbers or more")
    budget, opset = Budget.of(context), model.opsets.get("", 0)
    kind = OpenVinoForm if model.dialect.name == "openvino" else SmallForm if is_small else Form
    form = kind(may_reshape=_target_takes_reshape(model, context))
    tie_transposed_copies(model, context)
    weights = list(_weights_of(model))
    lacking = {bits: why for bits in (4, 8, 16) if (why := _obstacle(model, context, budget, form, bits))}
    if len(lacking) == 3:
        raise Decline(f"weights cannot have fewer bits: {lacking[8]}")
    moments = {} if budget.is_generated else moments_of((weight.layer for weight in weights), budget)
    baselines = _Baselines(budget)
    for weight in budget.each(weights, "weighing"):
        _weigh(weight, form, moments.pop(weight.layer, None), lacking, baselines)
    ladder = Ladder({w: list(zip(map(w.nbytes, w.choices), w.noises, strict=True)) for w in weights})

    def build(number: int) -> None:
        chosen = {w.value: packed for w, index in ladder.version(number).items() if (packed := w.choices[index])}
        _write(model, form, chosen)

    count = ladder.narrowing(lambda weight, index: weight.choices[index] is None)
    for weight, index in ladder.version(budget.search(count, build)).items():
        bits = [packed.bits if packed else weight.stored_bits for packed in weight.choices]
        narrower = bits.index(bits[index]) - 1
        why = f"{bits[narrower]} bits {cost_in_words(weight.noises[narrower])}" if narrower >= 0 else weight.obstacle
        budget.describe(weight.layer.node, weight.elements, bits[index], why)
    for width, why in lacking.items():
        context.note(f"No weight has {width} bits: {why}.")
    if model.opsets.get("", 0) != opset:
        context.note(f"The opset was raised from {opset} to {model.opsets['']}, which these weights need.")


def _weights_of(model: Model) -> Iterator[_Weight]:
    """In the order of their first use."""
    operands = (value for node in model.graph.walk() for value in node.inputs if value and not node.facts.dequantizes)
    for value in dict.fromkeys(operands):
        tensor = value.weight
        if tensor is None or tensor.dtype not in (DType.F32, DType.F16) or tensor.size < _FEWEST_ELEMENTS:
            continue
        if _scales_codes(value) or value in model.kept or value.is_output:
            continue
        layers = readers_of(value)
        is_bias = len(tensor.shape) == 1 and tensor.size < 16 * _FEWEST_ELEMENTS
        if layers and not is_bias and not any(layer.node in model.kept for layer in layers):
            yield _Weight(value, layers[0])


def _scales_codes(value: Value) -> bool:
    """Whether it belongs to a weight that is compact already, or is the stored half of one that IR has compressed."""
    for node in value.consumers:
        sources = (other.producer for other in node.inputs if other is not None and other.producer is not None)
        expands = node.facts.elementwise and any(
            source.facts.converts and _is_codes(source.inputs[0]) for source in sources
        )
        is_stored_half = node.facts.converts and value.dtype is DType.F16
        if expands or is_stored_half or node.facts.dequantizes or any(map(_is_codes, node.inputs)):
            return True
    return False


def _is_codes(value: Value | None) -> bool:
    return value is not None and value.const is not None and value.const.dtype.bits <= 8 and value.const.size > 16


def tie_transposed_copies(model: Model, context: Context) -> None:
    """An exporter stores a tied embedding a second time, turned over, for the last layer."""
    matrices = [weight.value for weight in _weights_of(model) if weight.value.rank == 2]
    for table in (value for value in matrices if any(node.op == "Gather" for node in value.consumers)):
        for copy in (v for v in matrices if v.uses and v.shape == table.shape[::-1] and v.dtype is table.dtype):  # type: ignore[index]
            if copy is table or not copy.graph.sees(table) or not table.weight or not copy.weight:
                continue
            if np.array_equal(table.weight.array.T, copy.weight.array):
                with model.transaction() as edits:
                    copy.graph.replace(copy, generic.Transpose(table, perm=[1, 0]))
                    if not all(map(context.is_legal, edits.changes().added)):
                        edits.undo()


def _target_takes_reshape(model: Model, context: Context) -> bool:
    with model.transaction() as edits:
        model.graph.add(generic.Reshape(model.graph.add_constant(np.ones((2, 2, 2), np.float32)), [4, 2]))
        is_legal = all(map(context.is_legal, edits.changes().added))
        edits.undo()
    return is_legal


def _obstacle(model: Model, context: Context, budget: Budget, form: Form, bits: int) -> str | None:
    """Why no weight can have that many bits. One is tried."""
    if bits == 4 and budget.is_generated:
        return "that takes real samples, given with --inputs"
    needed = _opset_for(form, bits)
    if model.dialect.name == "onnx" and needed > model.opsets[""] and not budget.may_raise_opset:
        return f"that needs opset {needed}, and {model.opsets['']} was asked for"
    usable = [weight for weight in _weights_of(model) if form.grids(bits, weight.layer)]
    if not usable:
        return None
    weight = min(usable, key=lambda weight: weight.elements)
    zeros, grid = np.zeros_like(weight.array()), form.grids(bits, weight.layer)[-1]
    result = rounded(weight.layer.rows(zeros), grid, None)
    packed = halved(zeros) if bits == 16 else form.packed(bits, result, weight.layer, zeros.shape)
    with model.transaction() as edits:
        try:
            _write(model, form, {weight.value: packed})
            if refused := [node for node in edits.changes().added if not node.removed and not context.is_legal(node)]:
                return f"the target would not take the {refused[0].op} that expands it"
            open_model(model)
        except RegraftError as error:
            return str(error).rstrip(".")
        finally:
            edits.undo()
    return None


def _opset_for(form: Form, bits: int) -> int:
    return {4: form.opsets[0], 8: form.opsets[1]}.get(bits, 1)


def _write(model: Model, form: Form, chosen: Mapping[Value, Packed]) -> None:
    needed = max((_opset_for(form, packed.bits) for packed in chosen.values()), default=1)
    if model.dialect.name == "onnx" and needed > model.opsets[""]:
        raise_opset(model, needed)
    for value, packed in chosen.items():
        form.write(value, packed)


class _Baselines:
    """Measures what a change adds to the noise that the model has already."""

    def __init__(self, budget: Budget) -> None:
        self._budget, self._before = budget, {thorough: budget.noise(thorough=thorough) for thorough in (False, True)}

    def added_by(self, value: Value, data: Array) -> float:
        """0 only if no sample of the search shows the change."""
        with value.graph.model.transaction() as edits:
            value.graph.replace(value, data.astype(value.dtype.numpy if value.dtype else np.float32))
            noises = (abs(self._budget.noise(thorough=key) - before) for key, before in self._before.items())
            added = next(filter(None, noises), 0.0)
            edits.undo()
        return math.inf if math.isnan(added) else added


def _weigh(
    weight: _Weight, form: Form, moments: Moments | None, lacking: Mapping[int, str], baselines: _Baselines
) -> None:
    """Round the weight in each way, and estimate each one's noise from that of a single run with a coarse copy."""
    array, layer = weight.array(), weight.layer
    if not np.abs(array).max() <= DType.F16.limits[1]:
        weight.choices, weight.noises, weight.obstacle = [None], [0.0], "it holds huge numbers, as a mask does"
        return
    rows, products = layer.rows(array), moments.products() if moments else None
    coarse = rounded(rows, Grid(-_PROBE_CODES, _PROBE_CODES, layer.length), None).real()
    coarse_error = energy(coarse - rows, products)
    noise = baselines.added_by(weight.value, layer.stored(coarse).reshape(array.shape)) if coarse_error else 0.0
    del coarse
    # An activation from outside a branch has moments even if the branch never runs.
    is_reached = moments is not None and layer.source is not None and layer.source.graph is layer.node.graph
    is_unseen = coarse_error and not noise and not is_reached
    if is_unseen:
        weight.obstacle = "no sample shows its effect" + (
            ", as none may reach its branch" if layer.node.graph.owner else ""
        )

    def offer(packed: Packed, real: Array) -> None:
        error = energy(real - rows, products)
        _offer(weight, packed, noise * error / coarse_error if coarse_error and error else 0.0)

    for bits in () if is_unseen else (bits for bits in (4, 8) if bits not in lacking):
        for grid in form.grids(bits, layer):
            result = rounded(rows, grid, products)
            offer(form.packed(bits, result, layer, array.shape), result.real())
    if 16 not in lacking:
        offer(halved(array), rows.astype(np.float16))
    if not weight.choices or weight.choices[-1] is None or weight.choices[-1].bits < 16 or weight.noises[-1] > 0.01:
        _offer(weight, None, 0.0)


def _offer(weight: _Weight, packed: Packed | None, noise: float) -> None:
    """Add a choice with more bits. It displaces those that would be no smaller."""
    if packed is not None and weight.nbytes(packed) >= weight.nbytes(None):
        return
    while weight.choices and weight.nbytes(weight.choices[-1]) >= weight.nbytes(packed):
        del weight.choices[-1], weight.noises[-1]
    weight.choices.append(packed)
    weight.noises.append(noise)
