"""ONNX's own node cases: nothing is lost, folding gives the expected outputs, and inferred types hold."""

import warnings
from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

import regraft
from regraft.dialects.onnx import lower_opset, to_proto
from regraft.dialects.onnx.io.tensors import decode
from regraft.dialects.onnx.io.types import DTYPES
from regraft.dialects.onnx.ops.schemas import OLDEST_OPSET
from regraft.ir.types import DType
from support.type_oracle import Witness


@dataclass
class Case:
    name: str
    proto: onnx.ModelProto
    inputs: list
    outputs: list
    rtol: float
    atol: float


def plain(data):
    if isinstance(data, onnx.TensorProto):
        return numpy_helper.to_array(data)
    return np.asarray(data) if isinstance(data, np.generic) else data


def collect():
    with warnings.catch_warnings(action="ignore"):
        from onnx.backend.test.case.node import collect_testcases

        return collect_testcases(None)


@pytest.fixture(scope="module")
def cases():
    found = [
        Case(
            case.name, case.model, *([plain(item) for item in side] for side in case.data_sets[0]), case.rtol, case.atol
        )
        for case in collect()
        if all(item.version >= OLDEST_OPSET for item in case.model.opset_import if not item.domain)
    ]
    assert len(found) > 1500
    return found


def failures(cases, check):
    found = []
    for case in cases:
        try:
            check(case)
        except Exception as error:
            found.append(f"{case.name}: {type(error).__name__}: {' '.join(str(error).split())[:300]}")
    return found


def test_nothing_is_lost(cases, tmp_path):
    def check(case):
        model = regraft.load(case.proto)
        assert to_proto(model) == case.proto
        regraft.save(model, tmp_path / "case.onnx")
        assert onnx.load(tmp_path / "case.onnx") == case.proto

    assert not (found := failures(cases, check)), "\n".join(found)


def with_constant_inputs(case):
    proto = onnx.ModelProto()
    proto.CopyFrom(case.proto)
    proto.ir_version = max(proto.ir_version, 4)
    del proto.graph.input[:]
    for info, data in zip(case.proto.graph.input, case.inputs, strict=True):
        if info.type.HasField("tensor_type"):
            proto.graph.initializer.append(numpy_helper.from_array(data, info.name))
        else:
            proto.graph.input.append(info)
    return proto


def with_symbolic_inputs(case):
    proto = onnx.ModelProto()
    proto.CopyFrom(case.proto)
    for info in proto.graph.input:
        for axis, dim in enumerate(info.type.tensor_type.shape.dim):
            dim.dim_param = f"{info.name}_{axis}"
    return proto


@pytest.mark.parametrize("variant", [lambda case: case.proto, with_symbolic_inputs, with_constant_inputs])
def test_inferred_types_hold(cases, variant):
    confirmed = []

    def check(case):
        model, witness = regraft.load(variant(case)), Witness()
        feeds = {info.name: data for info, data in zip(case.proto.graph.input, case.inputs, strict=True)}
        assert [node.fault for node in model.graph.nodes if node.fault] == []
        for value in model.graph.inputs:
            witness.check(value, feeds[value.name])
        for value, expected in zip(model.graph.outputs, case.outputs, strict=True):
            witness.check(value, expected)
        confirmed.append(witness.confirmed)

    assert not (found := failures(cases, check)), "\n".join(found)
    assert sum(map(bool, confirmed)) > len(cases) / 2


def in_runtime(proto, case):
    """The outputs in ONNX Runtime; None if it cannot run the model."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    given = {info.name: data for info, data in zip(case.proto.graph.input, case.inputs, strict=True)}
    try:
        session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
        if proto.graph.input or not all(info.type.HasField("tensor_type") for info in proto.graph.output):
            return session.run(None, {info.name: given[info.name] for info in proto.graph.input})
        values = session.run_with_ort_values(None, {})
    except Exception:
        return None
    return [as_array(value) for value in values]


def as_array(value):
    import ctypes

    dtype = DTYPES[value.element_type()]
    if dtype.numpy.isbuiltin == 1:
        return np.array(value.numpy())
    data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return decode(np.frombuffer(data, np.uint8), dtype, tuple(value.shape()))


def assert_same(got, want, case):
    if not isinstance(want, np.ndarray):
        assert (got is None) == (want is None)
        for pair in zip(got or (), want or (), strict=True):
            assert_same(*pair, case)
        return
    dtype = DType.of(want.dtype)
    assert (DType.of(got.dtype), got.shape) == (dtype, want.shape)
    if dtype.is_float:
        # As in ONNX's own test runner, bfloat16 may be off by two steps.
        rtol = max(case.rtol, 2**-6) if dtype is DType.BF16 else case.rtol
        np.testing.assert_allclose(got.astype(np.float64), want.astype(np.float64), rtol, case.atol)
    else:
        assert got.tolist() == want.tolist()


def test_constant_cases_fold_to_the_expected_outputs(cases):
    runnable, folded = set(), set()

    def check(case):
        proto = with_constant_inputs(case)
        model = regraft.load(proto)
        report = regraft.optimize(model, verify=False)
        before = in_runtime(proto, case)
        if before is not None:
            runnable.add(case.name)
        results = [constant_behind(value) for value in model.graph.outputs]
        if all(result is not None for result in results):
            folded.add(case.name)
        elif report.rewrites and before is not None and all(node.is_pure for node in model.graph.nodes):
            after = in_runtime(to_proto(model), case)
            assert after is not None, "it no longer runs"
            assert_same(after, before, case)
        for result, expected in zip(results, case.outputs, strict=True):
            if result is not None:
                assert_same(result, expected, case)

    found = failures(cases, check)
    print(f"{len(folded & runnable)} of {len(runnable)} runnable cases fold; {len(folded)} of {len(cases)} in all")
    assert not found, "\n".join(found)
    assert len(folded & runnable) >= 0.7 * len(runnable) > 0


def constant_behind(value):
    """An output that equals another one has an Identity before it."""
    while value.producer is not None and value.producer.op == "Identity":
        value = value.producer.inputs[0]
    return value.const and value.const.array


def test_small_losses_stay_as_the_runtime_computes_them(cases):
    small = [case for case in cases if "small_loss" in case.name and case.name.endswith("_expanded")]
    if not small:
        pytest.skip("the installed onnx has no such cases")
    for case in small:
        model = regraft.load(proto := with_constant_inputs(case))
        regraft.optimize(model, verify=False)
        if (before := in_runtime(proto, case)) is not None:
            for got, want in zip(in_runtime(to_proto(model), case), before, strict=True):
                np.testing.assert_allclose(got, want, rtol=1e-5 if want.itemsize > 2 else 1e-2)


def with_constant_settings(case):
    """Only the first input stays one, so that the op is not folded."""
    proto = with_constant_inputs(case)
    if proto.graph.initializer and proto.graph.initializer[0].name == case.proto.graph.input[0].name:
        del proto.graph.initializer[0]
        proto.graph.input.append(case.proto.graph.input[0])
    return proto


@pytest.mark.parametrize("opset", [11, 13])
def test_an_earlier_opset_is_refused_or_gives_the_expected_outputs(cases, opset):
    confirmed = []

    def check(case):
        model = regraft.load(proto := with_constant_settings(case))
        if model.opsets.get("", 0) <= opset or not all(node.is_pure for node in model.graph.nodes):
            return
        try:
            lower_opset(model, opset)
        except regraft.UsageError:
            return
        onnx.checker.check_model(result := to_proto(model), full_check=True)
        if (after := in_runtime(result, case)) is None:
            assert in_runtime(proto, case) is None, "it no longer runs"
            return
        try:
            assert_same(after, case.outputs, case)
        except AssertionError:  # the runtime may be wrong about the original too
            assert_same(after, in_runtime(proto, case), case)
        confirmed.append(case.name)

    assert not (found := failures([case for case in cases if "expanded" not in case.name], check)), "\n".join(found)
    assert len(confirmed) > 400
