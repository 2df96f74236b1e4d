"""What a run gives the passes that work to an error budget, and what they report back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import attrs

from regraft.ir.model import Model

Outputs: TypeAlias = Mapping[str, Any]
# Decibels for all outputs; decibels by output, with "" for the others; or a verdict on both models' outputs.
Limit: TypeAlias = float | Mapping[str, float] | Callable[[Sequence[Outputs], Sequence[Outputs]], bool]


@attrs.define
class Sampling:
    """`reference` is the model whose results count as right. Without `inputs`, feeds are generated."""

    reference: Model
    inputs: Any = None
    limit: Limit | None = None
    states: Mapping[str, str] = attrs.field(factory=dict)
    time_limit: float | None = None
    may_raise_opset: bool = True
    progress: Callable[[str], None] = lambda text: None
    samples: Any = None  # the feeds with the reference's results, once a pass has asked for them
    outcome: Precision | None = None


@attrs.frozen
class LayerBits:
    """`why` says what kept it from having fewer bits, and is empty if nothing did."""

    name: str
    op: str
    elements: int
    bits: int
    why: str = ""


@attrs.frozen
class Precision:
    """What a pass reached within its budget."""

    qsnr: Mapping[str, float]  # by output, on the samples that were held back
    budget: Mapping[str, float]  # by output; empty if it was a function
    samples: int
    held_back: int
    is_generated: bool
    weight_bytes: int
    tried: Sequence[tuple[int, float]] = ()  # of each model in the search: its bytes of weights and its lowest QSNR
    layers: Sequence[LayerBits] = ()
