"""The strategy for whole models, and the default pipeline on those."""

import os
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from hypothesis import assume, given, settings

from regraft import UsageError
from regraft.dialects.onnx import to_proto
from regraft.testing import models
from regraft.testing.generate.growth import seeded_model
from support import run
from support.pipeline_properties import check_pipeline, digest, steps_of


@settings(max_examples=3 * settings().max_examples)
@given(models())
def test_the_default_pipeline_keeps_results_and_interface_and_settles(case):
    check_pipeline(case)


@pytest.mark.parametrize("target_opset", [13, 21])
@given(models(opsets=[9, 10, 11, 12]))
def test_so_it_does_after_an_old_opset_is_raised(target_opset, case):
    assume(check_pipeline(case, target_opset))


def test_another_hash_seed_gives_the_same_bytes():
    code = "from support.pipeline_properties import digest; print(digest(40))"
    environment = {**os.environ, "PYTHONHASHSEED": "12345", "PYTHONPATH": str(Path(__file__).parent.parent)}
    other = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True)
    assert other.stdout.strip() == digest(40)


def test_models_are_valid_and_varied():
    cases = list(filter(None, (seeded_model(number, steps_of(number)) for number in range(100))))
    assert len(cases) >= 90
    for case in cases:
        onnx.checker.check_model(to_proto(case.model), full_check=True)
        run(case.model, case.feeds[0])
    graphs = [case.model.graph for case in cases]
    nodes = [node for graph in graphs for node in graph.walk()]
    assert len({node.op for node in nodes}) >= 60
    assert {"If", "Loop", "Scan", "Conv", "MatMul", "Shape"} <= {node.op for node in nodes}
    assert len({graph.opsets[""] for graph in graphs}) >= 6
    assert sum(any(not isinstance(size, int) for v in graph.inputs for size in v.shape) for graph in graphs) >= 20
    assert sum(any(len(node.output.consumers) > 1 for node in graph.nodes) for graph in graphs) >= 30
    assert any(node.op == "Add" and node.inputs[0].rank > node.inputs[1].rank > 0 for node in nodes)
    assert any(node.op == "Floor" and _maker(node) in ("Mul", "Sub", "Pad", "Concat", "Abs") for node in nodes)
    for name in ("Reshape", "Concat"):
        assert any(node.op == name and any(0 in (v.shape or ()) for v in node.inputs) for node in nodes)
    assert any("Softmax" in node.op and "Softmax" in _maker(node) and node.version < 13 for node in nodes)
    assert any(_shadows(body) for node in nodes for body in node.bodies)


def _maker(node):
    return node.inputs[0].producer.op if node.inputs[0].producer else ""


def _shadows(body):
    outer = body.parent
    names = {value.name for value in (*outer.inputs, *outer.constants, *(node.output for node in outer.nodes))}
    return any(value.name in names for value in (*body.inputs, *body.constants))


@settings(max_examples=5)
@given(models(max_steps=2, opsets=[11]))
def test_the_opset_can_be_chosen(case):
    assert case.model.opsets[""] == 11


@pytest.mark.parametrize("arguments", [{"max_steps": 0}, {"opsets": []}, {"opsets": [3]}])
def test_impossible_models_are_refused(arguments):
    with pytest.raises(UsageError, match="opsets from 9"):
        models(**arguments)
