"""What the default pipeline must do with any valid model. As a script, the long run over numbered models.

python tests/support/pipeline_properties.py FIRST COUNT [TARGET_OPSET]
"""

import hashlib
import random
import sys
from pathlib import Path

import numpy as np
import onnx

import regraft
from regraft.dialects.onnx import to_proto
from regraft.testing import assert_equivalent
from regraft.testing.generate.cases import OPSETS
from regraft.testing.generate.growth import seeded_model
from regraft.testing.generate.samplers.schemas import is_usable_opset
from regraft.testing.judge.equivalence import opener_for


def optimized(model, target_opset=None):
    """The result as a file would hold it, and whether all rewrites were exact."""
    model = regraft.load(to_proto(model))
    report = regraft.optimize(model, verify=False, target_opset=target_opset)
    return to_proto(model), all(rewrite.numerics == "exact" for rewrite in report.rewrites)


def check_pipeline(case, target_opset=None):
    before = to_proto(case.model)
    try:
        after, is_exact = optimized(case.model, target_opset)
    except regraft.UsageError as refusal:
        if "is out of reach" not in str(refusal):
            raise
        return False
    onnx.checker.check_model(after, full_check=True)
    assert (after.graph.input, after.graph.output) == (before.graph.input, before.graph.output), "the interface changed"
    result = regraft.load(after)
    assert result.opsets == {**case.model.opsets, "": target_opset or case.model.opsets[""]}, "the opset changed"
    assert_equivalent(case.model, result, inputs=case.feeds, numerics="exact" if is_exact else "rounding")
    _check_steps(case, result)
    again = regraft.optimize(result, verify=False).rewrites
    assert not again, f"a second run fires {', '.join(rewrite.rule for rewrite in again)}"
    return True


def _check_steps(case, result):
    """Where every runtime computes the same bits ahead of a step, rounding is no excuse for another result."""
    steps = [value.name for value in case.model.graph.outputs if _is_step(value.producer) and _has_certain_bits(value)]
    if steps:
        want, got = (opener_for(model).open(model).run(case.feeds[0]) for model in (case.model, result))
        for name in steps:
            np.testing.assert_array_equal(got[name], want[name], f"the step to '{name}' moved")


def _is_step(node):
    return node is not None and (node.facts.steps or (node.facts.converts and node.output.dtype.is_integer))


def _has_certain_bits(value):
    values = [value]
    for node in filter(None, (item.producer for item in values)):
        if node.bodies or node.facts.rounds not in ("never", "correctly"):
            return False
        values += [source for source in node.inputs if source is not None and source not in values]
    return all(item.dtype is not regraft.DType.F16 for item in values)


def numbered_model(number, steps, target_opset=None):
    """With a target opset, the model has an older one."""
    older = target_opset and [opset for opset in OPSETS if opset < target_opset and is_usable_opset(opset)]
    return seeded_model(number, steps, older)


def steps_of(number):
    return list(range(random.Random(number).randint(1, 10)))


def digest(count):
    """One hash of the results for the first models."""
    cases = filter(None, (seeded_model(number, steps_of(number)) for number in range(count)))
    return hashlib.sha256(b"".join(optimized(case.model)[0].SerializeToString() for case in cases)).hexdigest()


def _fault(case, target_opset):
    """What is wrong; None if nothing is, and False if there was nothing to check."""
    try:
        return None if case and check_pipeline(case, target_opset) else False
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def _report(number, steps, target_opset):
    """Leave out the steps that the fault does not need."""
    for step in steps[::-1]:
        fewer = [other for other in steps if other != step]
        steps = fewer if _fault(numbered_model(number, fewer, target_opset), target_opset) else steps
    case = numbered_model(number, steps, target_opset)
    path = Path("regraft-failures", f"model-{number}.onnx")
    path.parent.mkdir(exist_ok=True)
    regraft.save(case.model, path)
    print(f"=== model {number}, saved as {path}\n{_fault(case, target_opset)}", flush=True)


def _examine(number, target_opset):
    """The model's ops, or None if it came out invalid or cannot be raised; and whether it shows a fault."""
    case = numbered_model(number, steps_of(number), target_opset)
    if fault := _fault(case, target_opset):
        _report(number, steps_of(number), target_opset)
    return None if fault is False else {node.op for node in case.model.nodes()}, bool(fault)


def main(first, count, target_opset=None):
    number, checked, faults, ops = first, 0, 0, set()
    while checked < count:
        found, faulty = _examine(number, target_opset)
        checked += bool(found) or faulty
        faults += faulty
        ops.update(found or ())
        number += 1
    print(f"{checked:,} models with {len(ops)} kinds of op: {faults} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
