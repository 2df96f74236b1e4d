#!/usr/bin/env python3
"""How fast ONNX Runtime runs what regraft writes, against the models that it was given.

    python benchmarks/runtime.py FOLDER [FOLDER ...] [--only NAME,NAME]

Each NAME.onnx has feeds beside it in NAME.npz, keyed "<feed number>/<input name>". The runtime's own graph
optimizations are on. The exit status is 1 if a default output is more than 5% slower.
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

Feed = dict[str, Any]
Times = list[list[float]]  # for the original and then each variant

ALLOWED = 1.05
THREADS = (1, 2)
VARIANTS = {"default": None, "`--for`": "onnxruntime"}
# These models have feeds of a realistic size, and each is timed.
STEPS = {"smollm2": ("prompt of 64", "token after 1,000"), "whisper-decoder": ("first step", "later step")}
# The other feeds are mostly tiny. For these models, every input is stretched to these sizes along these axes.
REALISTIC: dict[str, dict[int, int]] = {
    **{name: {0: 2, 1: 128} for name in ("llama", "minilm", "minilm-int8", "t5")},
    "gpt2": {0: 4, 1: 64},
    "magika": {0: 4},
    "ppocr-det": {0: 1, 2: 480, 3: 640},
    "ppocr-rec": {0: 4, 3: 320},
    "resnet50": {0: 1, 2: 224, 3: 224},
    "swin": {0: 4},
}


def realistic_feeds(path: Path) -> dict[str, Feed]:
    """By label: each step of a decoder, or else the last feed, repeated along the axes that are free to grow."""
    feeds: dict[str, Feed] = {}
    with np.load(path.with_suffix(".npz")) as arrays:
        for key in arrays:
            number, _, name = key.partition("/")
            feeds.setdefault(number, {})[name] = arrays[key]
    if path.stem in STEPS:
        return dict(zip(STEPS[path.stem], feeds.values(), strict=True))
    feed = feeds[max(feeds)]
    if sizes := REALISTIC.get(path.stem):
        for value in regraft.load(path).graph.inputs:
            for axis, size in sizes.items():
                if value.shape and not isinstance(value.shape[axis], int):
                    feed[value.name] = feed[value.name].take(range(size), axis, mode="wrap")
    return {"x".join(map(str, next(iter(feed.values())).shape)): feed}


def optimized(source: Path, output: Path, target: str | None) -> Path:
    model = regraft.load(source)
    regraft.optimize(model, verify=False, target=target)
    regraft.save(model, output)
    return output


def start(path: Path, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, threads
    # An idle session's threads would spin, and take the cores from the session that is being timed.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def take_turns(sessions: Sequence[Any], feed: Feed, seconds: float, clock: Callable[[], float], times: Times) -> None:
    """Add the times of rounds in which the sessions take turns at going first."""
    for session in sessions:
        session.run(None, feed)
    deadline, rounds = time.monotonic() + seconds, 0
    while rounds < len(sessions) or time.monotonic() < deadline:
        for index in np.roll(range(len(sessions)), rounds):
            before = clock()
            sessions[index].run(None, feed)
            times[index].append(clock() - before)
        rounds += 1


def measure(
    paths: Sequence[Path], feeds: dict[str, Feed], args: argparse.Namespace
) -> tuple[dict[tuple[str, int], Times], Times]:
    """The times of runs by feed and number of threads, and those of start-ups."""
    runs: dict[tuple[str, int], Times] = {(label, count): [[] for _ in paths] for label in feeds for count in THREADS}
    starts: Times = [[] for _ in paths]
    # Where a session's buffers happen to lie can be worth several percent, so there are several, in changing order.
    for number, threads in enumerate(THREADS * args.sessions):
        sessions = [None] * len(paths)
        for index in np.roll(range(len(paths)), number):
            before = time.perf_counter()
            sessions[index] = start(paths[index], threads)
            starts[index].append(time.perf_counter() - before)
        clock = time.process_time if threads == 1 else time.perf_counter  # CPU time minds a busy machine less
        for label, feed in feeds.items():
            take_turns(sessions, feed, args.seconds / args.sessions, clock, runs[label, threads])
    return runs, starts


def ratio(times: Sequence[float], original: Sequence[float]) -> float:
    return statistics.median(own / other for own, other in zip(times, original, strict=True))


def cells(times: Times) -> list[str]:
    milliseconds = statistics.median(times[0]) * 1000
    figure = f"{milliseconds:,.{2 if milliseconds < 100 else 0}f} ms"
    return [figure, *(f"{ratio(own, times[0]):.2f}" for own in times[1:])]


def print_row(row: Sequence[str]) -> None:
    print(f"| {' | '.join(row)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--only", type=lambda text: text.split(","), default=[], help="only these models")
    parser.add_argument("--seconds", type=float, default=2, help="for each feed and number of threads")
    parser.add_argument("--sessions", type=int, default=2, help="how many fresh sessions share that time")
    args = parser.parse_args()
    for folder in args.folders:
        if not any(folder.glob("*.onnx")):
            parser.error(f"there are no models in {folder}")
    sources = [path for folder in args.folders for path in sorted(folder.glob("*.onnx"))]
    if unknown := set(args.only) - {source.stem for source in sources}:
        parser.error(f"there is no model {min(unknown)}.onnx")
    sources = [source for source in sources if source.stem in args.only or not args.only]
    if missing := [source for source in sources if not source.with_suffix(".npz").is_file()]:
        parser.error(f"there is no {missing[0].with_suffix('.npz')}")
    if args.sessions < 1:
        parser.error("--sessions must be at least 1")

    titles = [*(f"{count} thread{'s' * (count > 1)}" for count in THREADS), "Start-up"]
    print_row(["Model", "Feed", *(cell for title in titles for cell in (title, *VARIANTS))])
    print(f"|---|---|{'--:|' * len(titles) * (1 + len(VARIANTS))}")
    slower = []
    for source in sources:
        feeds = realistic_feeds(source)
        with tempfile.TemporaryDirectory() as folder:
            outputs = [optimized(source, Path(folder, f"{target}.onnx"), target) for target in VARIANTS.values()]
            runs, starts = measure([source, *outputs], feeds, args)
        for label in feeds:
            groups = [*(runs[label, count] for count in THREADS), starts]
            print_row([source.stem, label, *(cell for times in groups for cell in cells(times))])
        if any(ratio(times[1], times[0]) > ALLOWED for times in runs.values()):
            slower.append(source.stem)
    print(f"\nTimes are the original's; ratios are medians against it. ONNX Runtime {onnxruntime.__version__}.")
    if slower:
        print(f"More than {ALLOWED - 1:.0%} slower by default: {', '.join(slower)}")
    return bool(slower)


if __name__ == "__main__":
    sys.exit(main())
