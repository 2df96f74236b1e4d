#!/usr/bin/env python3
"""How fast OpenVINO runs the IR that regraft writes, and what it still recognises there.

    python benchmarks/ir_runtime.py FOLDER [NAME ...]

Each NAME.xml has the steps of one stream beside it in NAME.npz, as ir_exports.py writes them. "Default" is the default
pipeline, and "named" has the same passes given by name, so that they rewrite wherever they can. The exit status is 1
if a default output is more than 5% slower, or gets another paged attention.
"""

# ruff: noqa: E402 (telemetry is turned off ahead of the imports)
from __future__ import annotations

import argparse
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

sys.modules["openvino_telemetry"] = None

import numpy as np
import openvino
from openvino._offline_transformations import paged_attention_transformation

import regraft
from measuring import print_table
from regraft_passes import DEFAULT_PIPELINE, PASSES

ALLOWED = 1.05
FEWEST_ROUNDS = 6
THREADS = (1, 2)
ATTENTION_SETTINGS = {"sliding window": 10, "ALiBi slopes": 11}  # by their inputs of PagedAttention
CORE, RANDOM = openvino.Core(), np.random.default_rng(0)


def steps_of(path: Path) -> list[dict[str, Any]]:
    steps: dict[int, dict[str, Any]] = {}
    with np.load(path.with_suffix(".npz")) as arrays:
        for key in arrays:
            step, name = key.split("/", 1)
            steps.setdefault(int(step), {})[name] = arrays[key]
    return [steps[number] for number in sorted(steps)]


def for_ir(entries: Sequence[Any]) -> list[Any]:
    """The entries of a pipeline, without the passes that are for ONNX only."""
    others = [item.name for item in PASSES if "openvino" not in item.formats]
    return [for_ir(entry) if isinstance(entry, list) else entry for entry in entries if entry not in others]


def optimized(source: Path, target: Path, passes: Sequence[Any] | None) -> regraft.Report:
    model = regraft.load(source)
    report = regraft.optimize(model, passes, verify=False)
    regraft.save(model, target)
    return report


def compiled(path: Path, threads: int) -> Any:
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
    return CORE.compile_model(path, "CPU", settings)


def kernel_count(model: Any) -> int:
    kinds = (node.get_rt_info()["layerType"].astype(str) for node in model.get_runtime_model().get_ops())
    return sum(kind not in ("Const", "Input", "Output") for kind in kinds)


def paged_attention(path: Path) -> set[str]:
    """What OpenVINO finds when it prepares the model for serving."""
    model = CORE.read_model(path)
    try:
        paged_attention_transformation(model)
    except RuntimeError:
        return set()
    nodes = [node for node in model.get_ops() if "PagedAttention" in node.get_type_name()]
    found = {name for name, port in ATTENTION_SETTINGS.items() if any(is_set(node, port) for node in nodes)}
    return {"paged attention", *found} if nodes else set()


def is_set(node: Any, port: int) -> bool:
    """A setting that was not found is an empty constant, or 0."""
    source = node.input_value(port).node
    return source.get_type_name() != "Constant" or bool(source.get_data().any())


def race(models: Sequence[Any], steps: Sequence[dict[str, Any]], seconds: float, clock: Any) -> Any:
    """The times by round, model and step. Each round has an order of its own, as a place in it can be worth 10%."""
    requests, rounds, deadline = [model.create_infer_request() for model in models], [], time.monotonic() + seconds
    while len(rounds) <= FEWEST_ROUNDS or time.monotonic() < deadline:
        rounds.append(np.zeros((len(models), len(steps))))
        for side in RANDOM.permutation(len(models)):
            request = requests[side]
            request.reset_state()
            for step, feed in enumerate(steps):
                start = clock()
                request.infer(feed, share_outputs=True)
                rounds[-1][side, step] = clock() - start
    return np.array(rounds[1:])  # the first round fills OpenVINO's caches


def ratios(times: Any, side: int) -> list[float]:
    """To the original: for the first step, and for the later ones if there are any."""
    parts = [times[:, :, 0], times[:, :, 1:].sum(2)][: times.shape[2]]
    return [float(np.median(part[:, side] / part[:, 0])) for part in parts]


def measure(source: Path, folder: Path, args: argparse.Namespace) -> tuple[list[object], bool]:
    """The model's row, and whether the default output is worse. An unchanged model is not timed against itself."""
    default, named = folder / "default.xml", folder / "named.xml"
    reports = [optimized(source, default, None), optimized(source, named, for_ir(DEFAULT_PIPELINE))]
    paths = [source, named, default] if reports[0].rewrites else [source, named]
    clock = time.process_time if args.cpu_time else time.perf_counter
    races = []
    for threads in THREADS[:1] if args.cpu_time else THREADS:
        models = [compiled(path, threads) for path in paths]
        races.append(race(models, steps_of(source), args.seconds, clock))
    found = paged_attention(source)
    slowest = max(max(ratios(times, 2)) for times in races) if reports[0].rewrites else None
    row = [
        source.stem,
        f"{np.median(races[0][:, 0, 0]) * 1000:.1f}",
        "unchanged" if slowest is None else f"{slowest:.2f}",
        f"{reports[1].before.nodes} / {reports[1].after.nodes}",
        f"{kernel_count(models[0])} / {kernel_count(models[1])}",
        *(" / ".join(f"{ratio:.2f}" for ratio in ratios(times, 1)) for times in races),
        ", ".join(sorted(found - paged_attention(named))),
    ]
    return row, (slowest or 1) > ALLOWED or paged_attention(default) != found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="only these models")
    parser.add_argument("--seconds", type=float, default=1, help="how long to run a model's variants, for each setting")
    parser.add_argument("--cpu-time", action="store_true", help="one thread and CPU time, for a busy machine")
    args = parser.parse_args()
    sources = [args.folder / f"{name}.xml" for name in args.names]
    sources = sources or sorted(args.folder.glob("*.xml"), key=lambda path: path.stem)
    missing = [path for source in sources for path in (source, source.with_suffix(".npz")) if not path.is_file()]
    if missing or not sources:
        parser.error(f"there is no {missing[0]}" if missing else f"there are no models in {args.folder}")
    worse = []

    def row(source: Path) -> list[object]:
        with tempfile.TemporaryDirectory() as folder:
            cells, is_worse = measure(source, Path(folder), args)
        worse.extend([source.stem] * is_worse)
        return cells

    timed = ["Named, 1 thread"] if args.cpu_time else ["Named, 1 thread", "Named, 2 threads"]
    header = ["Model", "First step, ms", "Default", "Nodes / named", "Kernels / named", *timed, "Named loses"]
    print_table(header, map(row, sources))
    print(f"Ratios are medians against the original, first step / later steps. OpenVINO {openvino.__version__}.")
    if worse:
        print(f"Worse by default: {', '.join(worse)}")
    return bool(worse)


if __name__ == "__main__":
    sys.exit(main())
