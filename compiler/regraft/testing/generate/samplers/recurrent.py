"""LSTM, GRU and RNN."""

from __future__ import annotations

import numpy as np

from regraft.ir.types import DType
from regraft.testing.generate.sites import Samplers, Site, Unfit, Wish, dims, like, only

SAMPLERS = Samplers()
_GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}
_ACTIVATIONS = {"LSTM": ["Sigmoid", "Relu", "Tanh"], "GRU": ["Sigmoid", "Relu"], "RNN": ["Relu"]}


@SAMPLERS.of(_GATES)
def recurrent(site: Site) -> None:
    name, draw = site.op.name, site.draw
    site.drawing.may_be_empty = False  # ONNX Runtime aborts on an empty batch in a GRU
    wanted = [size or 1 for size in site.palette.shape(draw, 3)]
    wanted[0] = 1 if draw.chance(0.2) else wanted[0]
    x = site.operand(0, Wish(only(DType.F32), tuple(wanted)))
    if len(dims(x)) != 3 or 0 in dims(x):
        raise Unfit(f"{name} is drawn on 3 axes that are not empty")
    steps, batch, width = dims(x)
    hidden = site.attribute("hidden_size", lambda own: site.palette.size(own) or 2)
    direction = site.attribute("direction", [None, "forward", "reverse", "bidirectional"], "forward")
    ways, rows = 1 + (direction == "bidirectional"), _GATES[name] * hidden
    shapes = {1: (ways, rows, width), 2: (ways, rows, hidden), 3: (ways, 2 * rows), 5: (ways, batch, hidden)}
    if name == "LSTM":
        shapes |= {6: shapes[5], 7: (ways, 3 * hidden)}
    for index, shape in shapes.items():
        if index < 3 or site.has(index, {3: 0.7, 7: 0.15}.get(index, 0.5)):
            site.operand(index, like(x, shape, stored=0.3 if index in (5, 6) else 0.9))
    if site.has(4, 0.2):
        site.parameter(4, lambda own: np.array([steps - own.below(steps) for _ in range(batch)]), DType.I32)
    site.attribute("clip", [*[None] * 6, 0.5])
    site.attribute("activations", [*[None] * 6, _ACTIVATIONS[name] * ways])
    if name == "GRU":
        site.attribute("linear_before_reset", [None, 1, 0, 1], 0)
    if name == "LSTM":
        site.attribute("input_forget", [*[None] * 8, 1], 0)
