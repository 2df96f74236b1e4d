"""What the default pipeline must do with any valid model. As a script, the long run over numbered models.

python tests/support/pipeline_properties.py FIRST COUNT
"""

import hashlib
import random
import sys
from pathlib import Path

import onnx

import regraft
from regraft.dialects.onnx import to_proto
from regraft.testing import assert_equivalent
from regraft.testing.generate.growth import seeded_model


def optimized(model):
    """The result as a file would hold it, and whether all rewrites were exact."""
    model = regraft.load(to_proto(model))
    report = regraft.optimize(model, verify=False)
    return to_proto(model), all(rewrite.numerics == "exact" for rewrite in report.rewrites)


def check_pipeline(case):
    before = to_proto(case.model)
    after, is_exact = optimized(case.model)
    onnx.checker.check_model(after, full_check=True)
    assert (after.graph.input, after.graph.output) == (before.graph.input, before.graph.output), "the interface changed"
    assert after.opset_import == before.opset_import, "the opset changed"
    result = regraft.load(after)
    assert_equivalent(case.model, result, inputs=case.feeds, numerics="exact" if is_exact else "rounding")
    again = regraft.optimize(result, verify=False).rewrites
    assert not again, f"a second run fires {', '.join(rewrite.rule for rewrite in again)}"


def steps_of(number):
    return list(range(random.Random(number).randint(1, 10)))


def digest(count):
    """One hash of the results for the first models."""
    cases = filter(None, (seeded_model(number, steps_of(number)) for number in range(count)))
    return hashlib.sha256(b"".join(optimized(case.model)[0].SerializeToString() for case in cases)).hexdigest()


def _fault(case):
    try:
        return case and check_pipeline(case)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def _report(number, steps):
    """Leave out the steps that the fault does not need."""
    for step in steps[::-1]:
        fewer = [other for other in steps if other != step]
        steps = fewer if _fault(seeded_model(number, fewer)) else steps
    case = seeded_model(number, steps)
    path = Path("regraft-failures", f"model-{number}.onnx")
    path.parent.mkdir(exist_ok=True)
    regraft.save(case.model, path)
    print(f"=== model {number}, saved as {path}\n{_fault(case)}", flush=True)


def _examine(number):
    """The model's ops, or None if it came out invalid; and whether it shows a fault."""
    case = seeded_model(number, steps_of(number))
    if faulty := bool(_fault(case)):
        _report(number, steps_of(number))
    return case and {node.op for node in case.model.nodes()}, faulty


def main(first, count):
    number, checked, faults, ops = first, 0, 0, set()
    while checked < count:
        found, faulty = _examine(number)
        checked += bool(found) or faulty
        faults += faulty
        ops.update(found or ())
        number += 1
    print(f"{checked:,} models with {len(ops)} kinds of op: {faults} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
