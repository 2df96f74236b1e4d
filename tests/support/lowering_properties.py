"""What lowering must do with any valid model and any target. As a script, the long run over numbered models.

python tests/support/lowering_properties.py FIRST COUNT
"""

import collections
import random
import sys

import onnx

import regraft
from regraft.dialects.onnx import to_proto
from regraft.targets import Target
from regraft.testing import assert_equivalent
from regraft.testing.generate.growth import seeded_model

_BASICS = "Add Sub Mul Div MatMul Reshape Transpose Slice Concat Gather Cast Where Equal Greater ReduceSum Shape"


def draw_limits(model, rng):
    """Some of the model's own ops are ruled out, so that there is something to lower."""
    present = sorted({node.op for node in model.nodes()})
    limits = {"ops": ["*"], "without": rng.sample(present, min(len(present), rng.randint(1, 3)))}
    if rng.random() < 0.3:
        limits["ops"] = [*_BASICS.split(), *rng.sample(present, len(present) * 4 // 5)]
        limits["without"] = []
    if rng.random() < 0.25:
        limits["max_rank"] = 4
    if rng.random() < 0.25:
        limits["opset"] = rng.choice([11, 13, 17])
    return limits


def nodes_in(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_in(attribute.g)


def assert_legal(proto, ops, without, max_rank=None, opset=None):
    """By the file and ONNX's own inference, without regraft."""
    onnx.checker.check_model(proto, full_check=True)
    left = {node.op_type for node in nodes_in(proto.graph)} - {"Constant"}
    assert not left & set(without) and ("*" in ops or left <= set(ops)), f"{left} is not legal"
    assert opset in (None, proto.opset_import[0].version)
    if max_rank is not None:
        inner = onnx.shape_inference.infer_shapes(proto).graph.value_info
        made = {name for node in proto.graph.node for name in node.output}
        assert all(len(info.type.tensor_type.shape.dim) <= max_rank for info in inner if info.name in made)


def check_lowering(number):
    """Returns "legal", "refused" or "no model"."""
    rng = random.Random(number)
    case = seeded_model(number, list(range(rng.randint(1, 5))))
    if case is None:
        return "no model"
    before, limits = to_proto(case.model), draw_limits(case.model, rng)
    model, target = regraft.load(before), Target("drawn", **limits)
    try:
        report = regraft.optimize(model, target=target, verify=False)
    except regraft.UsageError as refusal:
        assert "is out of reach" in str(refusal)
        return "refused"
    except regraft.RegraftError as refusal:
        head, *listed = str(refusal).splitlines()
        assert "that no lowering could replace" in head and listed, str(refusal)
        assert to_proto(model) == before
        return "refused"
    after = to_proto(model)
    assert_legal(after, **limits)
    assert (after.graph.input, after.graph.output) == (before.graph.input, before.graph.output)
    is_exact = all(rewrite.numerics == "exact" for rewrite in report.rewrites)
    result = regraft.load(after)
    assert_equivalent(case.model, result, inputs=case.feeds, numerics="exact" if is_exact else "rounding")
    again = regraft.optimize(result, target=target, verify=False).rewrites
    assert not again, f"a second run fires {', '.join(rewrite.rule for rewrite in again)}"
    return "legal"


def main(first, count):
    outcomes = collections.Counter()
    for number in range(first, first + count):
        try:
            outcomes[check_lowering(number)] += 1
        except Exception as error:
            outcomes["faults"] += 1
            print(f"=== model {number}\n{type(error).__name__}: {error}", flush=True)
    print(", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items()))
    return bool(outcomes["faults"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
