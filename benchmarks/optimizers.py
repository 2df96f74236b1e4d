"""Nodes left, time and peak memory of regraft and of other ONNX optimizers, each run as a whole process.

The published models are fetched into FOLDER. Every other NAME.onnx there takes part too, with its feeds in NAME.npz.
ONNX Runtime, with its optimizations off, judges each result. Install the extra `benchmarks` first.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnx.inliner

from measuring import Command, Cost, costs, optimize, print_table, program, python
from published import MODELS, fetch

OTHERS = ("onnxslim", "onnxsim", "onnxscript", "ORT basic")
RAISED, VERIFIED = "regraft, opset 23", "regraft, verified"
_ONNXSCRIPT = "import onnx_ir, onnxscript.optimizer as o; onnx_ir.save(o.optimize(onnx_ir.load(paths[0])), paths[1])"
_ORT_BASIC = (
    "import onnxruntime as ort; options = ort.SessionOptions(); options.optimized_model_filepath = paths[1];"
    "options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC;"
    "ort.InferenceSession(paths[0], options)"
)
TOOLS = {
    "regraft": lambda source, target: optimize(source, target, "--no-verify"),
    VERIFIED: optimize,
    RAISED: lambda source, target: optimize(source, target, "--no-verify", "--target-opset", "23"),
    "onnxslim": lambda source, target: [program("onnxslim"), source, target],
    "onnxsim": lambda source, target: [program("onnxsim"), source, target],
    "onnxscript": lambda source, target: python(_ONNXSCRIPT, source, target),
    "ORT basic": lambda source, target: python(_ORT_BASIC, source, target),
}


class Result(NamedTuple):
    cost: Cost
    nodes: int | None  # None: it failed, refused, or changed the results
    remark: str
    growth: float = 0


def nodes_in(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            for body in (attribute.g, *attribute.graphs):
                yield from nodes_in(body)


def count_nodes(path: Path) -> int:
    model = onnx.inliner.inline_local_functions(onnx.load(path, load_external_data=False))
    return sum(node.op_type != "Constant" for node in nodes_in(model.graph))


def outputs_of(path: Path, feeds: Path) -> list[Any]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(path, options)
    samples: dict[str, dict[str, Any]] = {}
    with np.load(feeds) as arrays:
        for key in arrays:
            number, _, name = key.partition("/")
            samples.setdefault(number, {})[name] = arrays[key]
    return [output for sample in samples.values() for output in session.run(None, sample)]


def agrees(want: Any, got: Any) -> bool:
    if want.shape != got.shape or want.dtype.kind != "f":
        return np.array_equal(want, got)
    scale = min(1, np.abs(want[np.isfinite(want)]).mean()) if want.size else 0
    return np.allclose(got, want, rtol=1e-3, atol=1e-3 * scale + 1e-6, equal_nan=True)


def judge(source: Path, target: Path, cost: Cost, wanted: list[Any]) -> Result:
    if cost.error:
        return Result(cost, None, "refused")
    try:
        outputs = outputs_of(target, source.with_suffix(".npz"))
    except Exception:  # ONNX Runtime's errors have no base class of their own
        return Result(cost, None, "does not run")
    if len(outputs) != len(wanted) or not all(map(agrees, wanted, outputs)):
        return Result(cost, None, "wrong")
    return Result(cost, nodes := count_nodes(target), str(nodes), target.stat().st_size / source.stat().st_size - 1)


def measure(source: Path, runs: int) -> dict[str, Result]:
    print(source.stem, file=sys.stderr)
    wanted = outputs_of(source, source.with_suffix(".npz"))
    with tempfile.TemporaryDirectory() as scratch:
        targets = {tool: Path(scratch, f"{number}.onnx") for number, tool in enumerate(TOOLS)}
        commands: dict[str, Command] = {tool: TOOLS[tool](source, targets[tool]) for tool in TOOLS}
        return {tool: judge(source, targets[tool], cost, wanted) for tool, cost in costs(commands, runs).items()}


def print_nodes(results: dict[Path, dict[str, Result]]) -> None:
    tools = [tool for tool in TOOLS if tool != VERIFIED]
    rows: list[list[object]] = []
    ratios: dict[str, list[float]] = {tool: [] for tool in tools}
    for source, row in results.items():
        rows.append([source.stem, count_nodes(source), *(row[tool].remark for tool in tools)])
        fewest = min(filter(None, (row[tool].nodes for tool in OTHERS)), default=count_nodes(source))
        for tool in tools:
            ratios[tool] += [nodes / fewest] if (nodes := row[tool].nodes) else []
    means = [f"{statistics.geometric_mean(ratios[tool] or [np.nan]):.2f}" for tool in tools]
    growth = [f"{max(row[tool].growth for row in results.values()):+.1%}" for tool in tools]
    rows += [["Geometric mean, to the fewest of the others", "", *means], ["Largest growth of a file", "", *growth]]
    print_table(["Nodes", "input", *tools], rows)


def print_costs(results: dict[Path, dict[str, Result]]) -> None:
    tools = [tool for tool in TOOLS if tool != RAISED]
    rows = [
        [source.stem, *(f"{row[tool].cost.seconds:.2f} / {row[tool].cost.mib:.0f}" for tool in tools)]
        for source, row in results.items()
    ]
    totals = {tool: sum(row[tool].cost.seconds for row in results.values()) for tool in tools}
    rows.append(["Total time, to onnxslim's", *(f"{totals[tool] / totals['onnxslim']:.2f}" for tool in tools)])
    print_table(["Seconds / peak MiB", *tools], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    parser.add_argument("--runs", type=int, default=1, help="take the median of this many runs")
    parser.add_argument("--no-fetch", action="store_true", help="use only the models that are in the folder")
    arguments = parser.parse_args()
    for name in () if arguments.no_fetch else MODELS:
        fetch(name, arguments.folder)
    sources = sorted(arguments.folder.glob("*.onnx"), key=lambda path: path.stem)
    if missing := [path.name for path in sources if not path.with_suffix(".npz").exists()]:
        parser.error(f"there is no .npz with feeds for {', '.join(missing)}")
    if not sources:
        parser.error(f"there is no .onnx file in {arguments.folder}")
    results = {source: measure(source, arguments.runs) for source in sources}
    print_nodes(results)
    print_costs(results)


if __name__ == "__main__":
    main()
