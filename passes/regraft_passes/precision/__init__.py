"""Passes that give up precision for size, within an error budget. Their work is imported only when they run."""

from __future__ import annotations

from typing import Literal

from regraft import Context, Model, Pass, graph_pass
from regraft.execute import within_budget
from regraft_passes.precision import examples


@graph_pass(numerics="changes", changes_interface=True, check=within_budget(40), examples=examples.LAYERS)
def convert_to_float16(model: Model, context: Context, *, interface: bool = False) -> None:
    """Store weights and compute in float16, except where that would overflow, underflow or spoil the budget.

    Inputs and outputs become float16 only with `interface`. In IR, only the weights change.
    """
    from regraft_passes.precision.float16.conversion import convert

    convert(model, context, interface)


@graph_pass(numerics="changes", check=within_budget(30), examples=examples.LAYERS)
def quantize_weights(model: Model, context: Context, *, form: Literal["fast", "small"] = "fast") -> None:
    """Store each weight in 4, 8 or 16 bits, as its measured effect on the outputs allows.

    ONNX Runtime expands the `fast` form on loading, and the `small` form on each run, which also saves memory.
    """
    from regraft_passes.precision.weights import quantize

    quantize(model, context, is_small=form == "small")


@graph_pass(numerics="changes", check=within_budget(25), examples=examples.LAYERS)
def quantize_int8(model: Model, context: Context) -> None:
    """Make convolutions and matrix products compute on 8-bit integers, with ranges that the samples show.

    The layers that this would harm the most stay in float, until the budget holds. It is for ONNX.
    """
    from regraft_passes.precision.int8.conversion import quantize

    quantize(model, context)


PASSES = [Pass.of(convert_to_float16), Pass.of(quantize_weights), Pass.of(quantize_int8)]
