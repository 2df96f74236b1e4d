#!/usr/bin/env python3
"""How fast ONNX Runtime runs what regraft writes, against the models that it was given.

    python benchmarks/runtime.py FOLDER [NAME ...]

Each NAME.onnx has feeds beside it in NAME.npz, keyed "<feed number>/<input name>". The runtime has its default
settings, so its own graph optimizations are on. The exit status is 1 if a default output is more than 5% slower.
"""

from __future__ import annotations

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime

import regraft

ALLOWED = 1.05
FUSING_OPSET = 23
# The feeds are tiny. For these models, every input is stretched to these sizes along these axes.
REALISTIC: dict[str, dict[int, int]] = {
    **{name: {0: 2, 1: 128} for name in ("llama", "minilm", "minilm-int8", "t5")},
    "gpt2": {0: 4, 1: 64},
    "magika": {0: 4},
    "ppocr-det": {0: 1, 2: 480, 3: 640},
    "ppocr-rec": {0: 4, 3: 320},
    "resnet50": {0: 1, 2: 224, 3: 224},
    "swin": {0: 4},
}


def realistic_feed(path: Path) -> dict[str, Any]:
    """The last of the model's feeds, repeated along the axes that are free to grow."""
    with np.load(path.with_suffix(".npz")) as arrays:
        last = max(key.split("/")[0] for key in arrays)
        feed = {key.split("/", 1)[1]: arrays[key] for key in arrays if key.startswith(f"{last}/")}
    for value in regraft.load(path).graph.inputs:
        for axis, size in REALISTIC.get(path.stem, {}).items():
            if value.shape and not isinstance(value.shape[axis], int):
                feed[value.name] = feed[value.name].take(range(size), axis, mode="wrap")
    return feed


def optimized(source: Path, target: Path, opset: int | None) -> Path | None:
    """None if the model cannot have that opset."""
    model = regraft.load(source)
    try:
        regraft.optimize(model, verify=False, target_opset=opset)
    except regraft.UsageError:
        if opset is None:
            raise
        return None
    regraft.save(model, target)
    return target


def interleaved(jobs: Sequence[Callable[[], Any]], seconds: float, clock: Callable[[], float]) -> list[list[float]]:
    """The times of each job, over rounds in which they take turns at going first."""
    times: list[list[float]] = [[] for _ in jobs]
    deadline = time.monotonic() + seconds
    while len(times[0]) < len(jobs) or time.monotonic() < deadline:
        for index in np.roll(range(len(jobs)), len(times[0])):
            start = clock()
            jobs[index]()
            times[index].append(clock() - start)
    return times


def measure(paths: Sequence[Path], feed: dict[str, Any], args: argparse.Namespace) -> list[list[list[float]]]:
    """The times of runs, and of start-ups."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # An idle session's threads would spin, and take the cores from the session that is being timed.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.intra_op_num_threads = 1 if args.cpu_time else 0
    clock = time.process_time if args.cpu_time else time.perf_counter

    def start(path: Path) -> Any:
        return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

    runs: list[list[float]] = [[] for _ in paths]
    for _ in range(args.sessions):  # where a session's buffers happen to lie can be worth several percent
        jobs = [lambda session=start(path): session.run(None, feed) for path in paths]  # noqa: B008
        interleaved(jobs, 0, clock)
        for known, times in zip(runs, interleaved(jobs, args.seconds / args.sessions, clock), strict=True):
            known += times
    return [runs, interleaved([lambda path=path: start(path) for path in paths], args.seconds / 4, clock)]


def ratio(times: Sequence[float], original: Sequence[float]) -> float:
    return statistics.median(own / other for own, other in zip(times, original, strict=True))


def cells(times: Sequence[Sequence[float]]) -> list[str]:
    ratios = [f"{ratio(own, times[0]):.2f}" for own in times[1:]]
    return [f"{statistics.median(times[0]) * 1000:.2f} ms", *ratios, "refused"][:3]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="only these models")
    parser.add_argument("--seconds", type=float, default=8, help="how long to run each model's variants")
    parser.add_argument("--sessions", type=int, default=3, help="how many fresh sessions share that time")
    parser.add_argument("--cpu-time", action="store_true", help="one thread and CPU time, for a busy machine")
    args = parser.parse_args()
    sources = [args.folder / f"{name}.onnx" for name in args.names] or sorted(args.folder.glob("*.onnx"))
    missing = [path for source in sources for path in (source, source.with_suffix(".npz")) if not path.is_file()]
    if missing or not sources:
        parser.error(f"there is no {missing[0]}" if missing else f"there are no models in {args.folder}")
    if args.sessions < 1:
        parser.error("--sessions must be at least 1")

    variants = f"default | opset {FUSING_OPSET}"
    print(f"| Model | First input | Run | {variants} | Start-up | {variants} |\n|---|---|{'---:|' * 6}")
    slower = []
    for source in sources:
        feed = realistic_feed(source)
        with tempfile.TemporaryDirectory() as folder:
            outputs = [optimized(source, Path(folder, f"{opset}.onnx"), opset) for opset in (None, FUSING_OPSET)]
            runs, starts = measure([source, *filter(None, outputs)], feed, args)
        shape = "x".join(map(str, next(iter(feed.values())).shape))
        print(f"| {' | '.join([source.stem, shape, *cells(runs), *cells(starts)])} |", flush=True)
        if ratio(runs[1], runs[0]) > ALLOWED:
            slower.append(source.stem)
    print(f"\nTimes are the original's; ratios are medians against it. ONNX Runtime {onnxruntime.__version__}.")
    if slower:
        print(f"More than {ALLOWED - 1:.0%} slower by default: {', '.join(slower)}")
    return bool(slower)


if __name__ == "__main__":
    sys.exit(main())
