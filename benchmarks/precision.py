"""Size, error and run time of models in float16 and in integers, from regraft, ONNX Runtime, NNCF and onnxsim.

The published models are fetched into FOLDER, and samples.py makes their samples there. Each tool runs as a process of
its own and gets the calibration samples. ONNX Runtime judges its file on the test samples. Install the extra
`benchmarks` first.
"""

from __future__ import annotations

import argparse
import contextlib
import math
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnx.inliner
import onnx.parser
import onnx.version_converter
from onnx import TensorProto, helper, numpy_helper

from measuring import Command, cost, optimize, print_table, python
from optimizers import nodes_in
from published import Feed, fetch
from samples import MAKERS, make_samples, read_samples

Tool = Callable[[Path, Path, Path], Command]  # from the model, its calibration samples, and the file to write

TRANSFORMERS = ("minilm",)  # NNCF asks to be told.
# ONNX Runtime's advice for x86 without VNNI, where products of full-range weights saturate.
ORT_SETTINGS = {"per_channel": True, "reduce_range": True}


# The other tools. Each of these functions runs in a process of its own.


def prepared(source: Path) -> onnx.ModelProto:
    """The model as quantizers need it: weights are initializers, and the opset allows a scale for each channel."""
    model = onnx.load(source)
    if next(entry.version for entry in model.opset_import if not entry.domain) < 13:
        model = onnx.version_converter.convert_version(model, 13)
        model.ir_version = max(model.ir_version, 7)
    for index, node in reversed(list(enumerate(model.graph.node))):
        if node.op_type == "Constant" and node.attribute[0].t.data_type == TensorProto.FLOAT:
            node.attribute[0].t.name = node.output[0]
            model.graph.initializer.append(node.attribute[0].t)
            del model.graph.node[index]
    return model


def with_ort_preprocessing(source: Path, target: Path, quantize: Callable[[onnx.ModelProto], None]) -> None:
    """Quantize after the preprocessing that ONNX Runtime recommends, or after as much of it as works."""
    from onnxruntime.quantization import quant_pre_process

    for skip_symbolic_shape in (False, True):
        # Its errors are of any class, and with them it leaves copies of the model in the working directory.
        with contextlib.suppress(Exception), tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            quant_pre_process(prepared(source), target, skip_symbolic_shape=skip_symbolic_shape)
            return quantize(onnx.load(target))
    quantize(prepared(source))


def ort_float16(source: Path, samples: Path, target: Path) -> None:
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = OnnxModel(onnx.load(source))
    model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    model.save_model_to_file(str(target))


def ort_dynamic(source: Path, samples: Path, target: Path) -> None:
    from onnxruntime.quantization import quantize_dynamic

    with_ort_preprocessing(source, target, lambda model: quantize_dynamic(model, target, **ORT_SETTINGS))


def ort_static(source: Path, samples: Path, target: Path) -> None:
    from onnxruntime.quantization import QuantType, quantize_static

    def quantize(model: onnx.ModelProto) -> None:
        feeds = iter(read_samples(samples))
        reader = SimpleNamespace(get_next=lambda: next(feeds, None))
        quantize_static(model, target, reader, activation_type=QuantType.QUInt8, **ORT_SETTINGS)

    with_ort_preprocessing(source, target, quantize)


def nncf_weights(source: Path, samples: Path, target: Path) -> None:
    import nncf

    onnx.save(nncf.compress_weights(prepared(source)), target)


def nncf_static(source: Path, samples: Path, target: Path) -> None:
    import nncf

    feeds, kind = read_samples(samples), nncf.ModelType.TRANSFORMER if source.stem in TRANSFORMERS else None
    onnx.save(nncf.quantize(prepared(source), nncf.Dataset(feeds), subset_size=len(feeds), model_type=kind), target)


def onnxsim_search(source: Path, samples: Path, target: Path) -> None:
    import onnxsim

    simplified, _ = onnxsim.simplify(prepared(source))
    relative_error = 10 ** (-30 / 20)
    found = onnxsim.recommend_quantization(simplified, relative_error, calibration_data=read_samples(samples))
    # It leaves the float weights in the file, unused.
    graph = found.quantized_model.graph
    used = {name for node in nodes_in(graph) for name in node.input}
    for index, tensor in reversed(list(enumerate(graph.initializer))):
        if tensor.name not in used:
            del graph.initializer[index]
    onnx.save(found.quantized_model, target)


def other(function: Callable[[Path, Path, Path], None]) -> Tool:
    # Importing this file imports measuring.py, which turns telemetry off.
    code = f"sys.path.insert(0, paths.pop()); import precision as p; p.{function.__name__}(*map(p.Path, paths))"
    return lambda source, samples, target: python(code, source, samples, target, Path(__file__).parent)


def regraft(precision: str, *options: str) -> Tool:
    return lambda source, samples, target: optimize(
        source, target, "--precision", precision, "--inputs", str(samples), *options
    )


TOOLS = {
    "regraft float16, 40 dB": regraft("float16", "--min-qsnr", "40"),
    "ORT float16": other(ort_float16),
    "regraft weights, 30 dB": regraft("weights", "--min-qsnr", "30"),
    "onnxsim search, 30 dB": other(onnxsim_search),
    "NNCF int8 weights": other(nncf_weights),
    "regraft int8, 25 dB": regraft("int8", "--min-qsnr", "25"),
    "regraft int8, all layers": regraft("int8", "--min-qsnr", "0"),
    "ORT dynamic int8": other(ort_dynamic),
    "ORT static int8": other(ort_static),
    "NNCF static int8": other(nncf_static),
}


# The judge


def graphs_in(model: onnx.ModelProto) -> list[onnx.GraphProto]:
    """The main graph and all bodies, each after the graph that holds it."""
    attributes = (attribute for node in nodes_in(model.graph) for attribute in node.attribute)
    return [model.graph, *(attribute.g for attribute in attributes if attribute.HasField("g"))]


def tensors_in(model: onnx.ModelProto) -> Iterator[TensorProto]:
    for graph in graphs_in(model):
        yield from graph.initializer
        yield from (attribute.t for node in graph.node for attribute in node.attribute if attribute.HasField("t"))


def has_narrow_weights(model: onnx.ModelProto) -> bool:
    weights = (tensor for tensor in tensors_in(model) if math.prod(tensor.dims) > 100)
    return any(helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize < 4 for tensor in weights)


def strictly_rounded(model: onnx.ModelProto) -> onnx.ModelProto | None:
    """A float32 copy in which each float16 result goes through float16 and back; None if there is no such result.

    ONNX Runtime's CPU provider runs float16 nodes in float32 and does not round between them, which hides overflow.
    """
    model = onnx.shape_inference.infer_shapes(onnx.inliner.inline_local_functions(model))
    rounded, untyped = 0, []
    for graph in reversed(graphs_in(model)):
        types = {}
        for value in (*graph.input, *graph.value_info, *graph.output):
            types[value.name] = types.get(value.name) or value.type.tensor_type.elem_type
            if value.type.tensor_type.elem_type == TensorProto.FLOAT16:
                value.type.tensor_type.elem_type = TensorProto.FLOAT
        for index, node in reversed(list(enumerate(graph.node))):
            for attribute in node.attribute:
                if attribute.name in ("to", "dtype", "output_dtype") and attribute.i == TensorProto.FLOAT16:
                    attribute.i = TensorProto.FLOAT
            untyped += [name for name in node.output if name and not types.get(name)]
            for position, name in enumerate(node.output):
                if types.get(name) == TensorProto.FLOAT16:
                    node.output[position], half = f"{name}/unrounded", f"{name}/rounded"
                    down = helper.make_node("Cast", [node.output[position]], [half], to=TensorProto.FLOAT16)
                    graph.node.insert(index + 1, down)
                    graph.node.insert(index + 2, helper.make_node("Cast", [half], [name], to=TensorProto.FLOAT))
                    rounded += 1
    if rounded and untyped:
        raise ValueError(f"{untyped[0]} has no known type, so it might escape rounding")
    for tensor in tensors_in(model):
        if tensor.data_type == TensorProto.FLOAT16:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name))
    return model if rounded else None


def unoptimized_session(model: onnx.ModelProto) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def judge_sees_overflow() -> bool:
    """Some versions of ONNX Runtime remove a pair of Casts even with their optimizations off."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]> root_of_square (float x) => (float y) {
            half = Cast<to = 10>(x)  square = Mul(half, half)  root = Sqrt(square)  y = Cast<to = 1>(root)
        }""")
    (result,) = unoptimized_session(strictly_rounded(model) or model).run(None, {"x": np.array(300, np.float32)})
    return bool(np.isinf(result))


def worst_qsnr(original: Any, session: Any, feeds: list[Feed]) -> float:
    """In decibels, with each output pooled over the feeds. It is NaN or -inf if a result is not finite."""
    names = [output.name for output in original.get_outputs()]
    signal, noise = np.zeros((2, len(names)))
    with np.errstate(all="ignore"):
        for feed in feeds:
            for index, (want, got) in enumerate(zip(original.run(names, feed), session.run(names, feed), strict=True)):
                if want.shape != got.shape:
                    raise ValueError(f"{names[index]} has the shape {got.shape} instead of {want.shape}")
                signal[index] += np.square(want, dtype=np.float64).sum()
                noise[index] += np.square(want.astype(np.float64) - got).sum()
        return float(np.min(10 * np.log10(signal / noise)))


def judge(source: Path, target: Path, samples: Path) -> str:
    from runtime import ratio, start, take_turns

    model, feeds = onnx.load(target), read_samples(samples)
    original, session = start(source, threads=1), start(target, threads=1)
    qsnr = worst_qsnr(original, session, feeds)
    if not has_narrow_weights(model):
        return "untouched"
    if strict := strictly_rounded(model):
        qsnr = np.minimum(qsnr, worst_qsnr(original, unoptimized_session(strict), feeds))
    times: list[list[float]] = [[], []]
    for feed in feeds[:4]:
        take_turns([original, session], feed, 0.5, time.process_time, times)
    size = sum(path.stat().st_size for path in target.parent.iterdir()) / source.stat().st_size
    return f"{size:.2f} / {f'{qsnr:.1f}' if qsnr > -np.inf else 'not finite'} / {ratio(times[1], times[0]):.2f}"


# The run


class Result(NamedTuple):
    figures: str
    cpu_seconds: float
    error: str | None = None


def cpu_seconds_of_children() -> float:
    return os.times().children_user + os.times().children_system


def measure(tool: Tool, source: Path, calibration: Path, test: Path) -> Result:
    with tempfile.TemporaryDirectory() as scratch:
        target, before = Path(scratch, "model.onnx"), cpu_seconds_of_children()
        error = cost(tool(source, calibration, target)).error
        seconds = cpu_seconds_of_children() - before
        if error:
            return Result("fails", seconds, error)
        # A broken model can crash the runtime, so the judge has a process of its own too.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            try:
                return Result(process.submit(judge, source, target, test).result(), seconds)
            except Exception as problem:  # ONNX Runtime's errors have no base class of their own
                return Result("does not run", seconds, " ".join(str(problem).split()))


def main() -> None:
    makers = sorted({tool.split()[0] for tool in TOOLS})
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="FOLDER", type=lambda text: Path(text).absolute())
    parser.add_argument("--only", type=lambda text: text.split(","), default=list(MAKERS), help=",".join(MAKERS))
    parser.add_argument("--tools", type=lambda text: text.split(","), default=makers, help=",".join(makers))
    arguments = parser.parse_args()
    for given, known in ((arguments.only, MAKERS), (arguments.tools, makers)):
        if unknown := set(given) - set(known):
            parser.error(f"{min(unknown)!r} is not one of {', '.join(known)}")
    if not judge_sees_overflow():
        sys.exit("This ONNX Runtime drops the Casts that round to float16, so float16 cannot be judged.")
    results: dict[str, list[Result]] = {tool: [] for tool in TOOLS if tool.split()[0] in arguments.tools}
    for name in arguments.only:
        source, samples = fetch(name, arguments.folder), make_samples(name, arguments.folder)
        for tool, row in results.items():
            row.append(result := measure(TOOLS[tool], source, *samples))
            print(
                f"{name}, {tool}: {result.figures} ({result.error or f'{result.cpu_seconds:.0f} s'})", file=sys.stderr
            )
    figures = [[tool, *(result.figures for result in row)] for tool, row in results.items()]
    print_table(["Size / dB / time", *arguments.only], figures)
    seconds = [[tool, *(f"{result.cpu_seconds:.1f}" for result in row)] for tool, row in results.items()]
    print_table(["CPU seconds", *arguments.only], seconds)


if __name__ == "__main__":
    main()
