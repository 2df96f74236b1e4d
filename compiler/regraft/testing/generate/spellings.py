"""A pattern such as `x[:, :1]` fits every spelling of its node. This gives one of them, or a near miss."""

from __future__ import annotations

import attrs

from regraft.ir.expr import Call
from regraft.testing.generate.choices import Choices


def respelled(call: Call, draw: Choices) -> Call:
    """The same call, at times without its steps or axes. With operands left open, the sampler spells them its way."""
    kind = draw.weighted({"as written": 6, "short": 3, "open": 1})
    inputs = call.inputs
    if kind == "open" and call.alike is not None:
        return attrs.evolve(call, inputs=(*inputs[: call.alike.operands], ...), attributes={})
    if kind == "short" and call.ops[0].name == "Slice" and set(inputs[4]) == {1}:
        return attrs.evolve(call, inputs=inputs[: 3 if inputs[3] == list(range(len(inputs[3]))) else 4])
    return call
