"""Whether a rebuilt node computes something else, according to plain ONNX Runtime or OpenVINO.

The old and the new node are cut out. They run on the operands that the model's feeds bring there, and then on random
ones of the same shapes. Any difference counts, however small. Nothing of regraft's verification takes part.
"""

from __future__ import annotations

import tempfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import regraft
from mistakes import address
from regraft import DType, Model, Node, TensorType, Value

Feed = Mapping[str, Any]
Runner = Callable[[Feed], list[Any] | None]  # None: it fails

_SCALES = (1.0, 1e3, 1e-3, 1e-6)  # of the random floats


def judge(before: Model, after: Model, place: tuple[Any, ...], feeds: Sequence[Feed]) -> str:
    """Gives "wrong", "equivalent", or "unreached" if no feed comes to the node at that address."""
    old, new = (_node_at(model, place) for model in (before, after))
    names = list(dict.fromkeys(value.name for node in (old, new) for value in _computed_operands(node)))
    samples, varying = _operands_on(feeds, before, place, names)
    if not samples:
        assert old.graph.owner, f"{before.path} does not run as far as {old} on its feeds"
        return "unreached"
    run_old, run_new = (_cut_out(model, place, samples[0]) for model in (before, after))
    assert run_old(samples[0]) is not None, f"{old} does not run when it is cut out"
    for operands in (*samples, *(item for sample in samples for item in _randomized(sample, varying))):
        if (want := run_old(operands)) is not None and not _are_equal(want, run_new(operands)):
            return "wrong"
    return "equivalent"


def _node_at(model: Model, place: tuple[Any, ...]) -> Node:
    return next(node for node in model.graph.walk() if address(node) == place)


def _computed_operands(node: Node) -> list[Value]:
    return [value for value in node.dependencies() if value.weight is None]


def _lifted(model: Model, place: tuple[Any, ...]) -> tuple[Node, dict[str, Value], dict[Value, bool]]:
    """The node in a copy of the model in which the bodies around it are inlined.

    With it come the values of that copy under their old names, and what the conditions on the way to it must be.
    """
    graph, conditions = model.copy().graph, {}
    values = {value.name: value for value in (*graph.inputs, *(v for node in graph.nodes for v in node.outputs))}
    for name, index in zip(place[:-1:2], place[1::2], strict=True):
        owner, known = values[name].producer, set(graph.nodes)
        if owner is None or owner.op not in ("If", "Loop") or model.dialect.name != "onnx":
            raise SystemExit(f"{model.path}: only the bodies of ONNX's If and Loop can be judged, not that of {owner}")
        body, arguments = owner.bodies[index], []
        if owner.op == "If":
            conditions[owner.dependencies()[0]] = body is owner.attribute("then_branch")
        else:
            arguments = [*(graph.add_constant(np.array(first)) for first in (0, True)), *owner.inputs[2:]]
        graph.inline(body, arguments, owner)
        copies = [node for node in graph.nodes if node not in known]
        values |= {value.name: argument for value, argument in zip(body.inputs, arguments, strict=True)}
        for node, copy in zip(body.nodes, copies, strict=True):
            values |= {value.name: twin for value, twin in zip(node.outputs, copy.outputs, strict=True)}
    node = values[place[-1]].producer
    assert node is not None
    return node, values, conditions


def _operands_on(
    feeds: Sequence[Feed], model: Model, place: tuple[Any, ...], names: Sequence[str]
) -> tuple[list[Feed], set[str]]:
    """Those values on each feed that reaches the node, and the names of those that sizes alone do not decide."""
    node, values, conditions = _lifted(model, place)
    varying = set(node.graph.inputs)
    for other in node.graph.nodes:
        if not other.facts.reads_only_shape and not varying.isdisjoint(other.dependencies()):
            varying.update(other.outputs)
    wanted = list(dict.fromkeys([*(values[name] for name in names), *conditions, node.output]))
    run, samples = _runner(node.graph.model, wanted), list[Feed]()
    for results in filter(None, map(run, feeds)):
        data = dict(zip(wanted, results, strict=True))
        if all(bool(data[value]) == needed for value, needed in conditions.items()):
            samples.append({name: data[values[name]] for name in names})
    return samples, {name for name in names if values[name] in varying}


def _cut_out(model: Model, place: tuple[Any, ...], sample: Feed) -> Runner:
    node, values, _ = _lifted(model, place)
    graph, inputs = node.graph, {}
    for name, array in sample.items():
        ports = [port for port, value in enumerate(node.inputs) if value is values.get(name)]
        if ports and isinstance(array, np.ndarray):
            value = graph.add_input(
                graph.model.fresh_name("cut"), TensorType(DType.of(array.dtype), (None,) * array.ndim)
            )
            inputs[value.name] = name
            for port in ports:
                graph.set_input(node, port, value)
    run = _runner(graph.model, [value for value in node.outputs if value.name])
    return lambda operands: run({own: operands[name] for own, name in inputs.items()})


def _randomized(sample: Feed, varying: set[str]) -> Iterator[Feed]:
    """Operands that were equal stay equal, since exporters compute many a value twice."""
    for number, scale in enumerate(_SCALES):
        operands = dict(sample)
        for name in varying:
            array = sample[name]
            if isinstance(array, np.ndarray) and array.size:
                dice = np.random.default_rng([number, zlib.crc32(array.tobytes())])
                if array.dtype.kind == "f":
                    data: Any = dice.standard_normal(array.shape) * scale
                else:
                    data = dice.integers(min(int(array.min()), 0), max(int(array.max()), 1) + 1, array.shape)
                operands[name] = np.asarray(data).astype(array.dtype)
        yield operands


def _are_equal(want: list[Any], got: list[Any] | None) -> bool:
    return got is not None and all(np.array_equal(a, b, equal_nan=True) for a, b in zip(want, got, strict=True))


def _runner(model: Model, outputs: Sequence[Value]) -> Runner:
    """Runs as much of the model as those values need. The model is cut down to that."""
    graph = model.graph
    graph.set_outputs(outputs)
    graph.prune(graph.nodes)
    for node in reversed(graph.nodes):  # pruning spares ops that regraft does not know
        if not node.removed and not any(value.uses for value in node.outputs):
            graph.remove(node)
    for value in [value for value in graph.inputs if not value.uses]:
        graph.remove_input(value)
    names = [value.name for value in graph.inputs]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "part.onnx" if model.dialect.name == "onnx" else "part.xml")
        regraft.save(model, path)
        try:
            session = _onnx_runtime(path) if model.dialect.name == "onnx" else _openvino(path)
        except Exception:  # the runtimes' errors have no common class
            return lambda feed: None

    def run(feed: Feed) -> list[Any] | None:
        try:
            return session({name: feed[name] for name in names if name in feed})
        except Exception:
            return None

    return run


def _onnx_runtime(path: Path) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return lambda feed: list(session.run(None, feed))


def _openvino(path: Path) -> Runner:
    import openvino

    compiled = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda feed: list(compiled(dict(feed)).to_tuple())
