"""A pattern on any op can be drawn as a model that the runtime runs."""

import contextlib
import random

import pytest

from regraft import RegraftError, Var, rule
from regraft.dialects.onnx.ops.schemas import op_names
from regraft.ir.expr import Call, Op
from regraft.testing.generate.cases import OPSETS
from regraft.testing.generate.choices import Choices, Tape
from regraft.testing.generate.matches import draw_match
from regraft.testing.generate.samplers import common_ops
from regraft.testing.generate.samplers.schemas import is_runnable
from regraft.testing.generate.sites import Unfit
from regraft.testing.judge.equivalence import opener_for

# The runtime expands SwiGLU to an op that it has no kernel for.
ONNX_OPS = sorted(name for name in op_names() - {"SwiGLU"} if any(is_runnable(name, opset) for opset in OPSETS))


def can_be_drawn(name, format):
    anything = rule(Call((Op(name, "", format),), (...,), {}), numerics="exact")(lambda: None)
    for seed in range(200):
        with contextlib.suppress(Unfit, RegraftError):
            case = draw_match(anything, format, Choices(Tape(random.Random(seed))))
            opener_for(case.model).open(case.model).run(case.feeds[0])
            return any(node.op == name for node in case.model.nodes())
    return False


def test_every_onnx_op_that_the_runtime_runs():
    assert len(ONNX_OPS) > 190
    assert [name for name in ONNX_OPS if not can_be_drawn(name, "onnx")] == []


def test_every_openvino_op_with_a_sampler():
    pytest.importorskip("openvino")
    names = sorted(set(common_ops("openvino")) - {"EmbeddingSegmentsMean"})  # no opset has that one
    assert [name for name in names if not can_be_drawn(name, "openvino")] == []


@pytest.mark.parametrize("name", ["Einsum", "GatherND", "InstanceNormalization", "ScatterND"])
def test_an_op_that_crashes_the_runtime_when_empty_gets_no_empty_feed(name):
    anything = rule(Call((Op(name, "", "onnx"),), (...,), {}), numerics="exact")(lambda: None)
    sizes = []
    for seed in range(30):
        with contextlib.suppress(Unfit):
            case = draw_match(anything, "onnx", Choices(Tape(random.Random(seed))))
            sizes += [item.size for feed in case.feeds for item in feed.values()]
    assert min(sizes) > 0


@pytest.mark.parametrize("format", ["onnx", "openvino"])
def test_no_sampler_breaks_on_an_operand_with_many_axes(format):
    drawn = set()
    for name in ONNX_OPS if format == "onnx" else sorted(common_ops(format)):
        pattern = Call((Op(name, "", format),), (Var("x", rank=8), ...), {})
        anything = rule(pattern, numerics="exact")(lambda: None)
        for seed in range(6):
            with contextlib.suppress(Unfit):
                draw_match(anything, format, Choices(Tape(random.Random(seed))))
                drawn.add(name)
    assert "Gather" in drawn
