"""Models for the generated tests, with weights that are large enough to be worth making smaller."""

from __future__ import annotations

_NUMBERS = ", ".join(str((index * 7919 % 201 - 100) / 100) for index in range(1024))

LAYERS = [
    f"g (float[n, 32] x) => (float[n, 32] y) <float[32, 32] w = {{{_NUMBERS}}}> {{ p = MatMul(x, w)  y = Tanh(p) }}"
]
