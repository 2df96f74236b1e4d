"""How the time of partitioning a model in memory grows when the model becomes ten times as large."""

from __future__ import annotations

import argparse
import gc
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import regraft
import synthetic
from measuring import print_table
from regraft.dialects.onnx import op
from regraft.targets import Target, partition

LIMIT = 12
_CONV = op.Conv(regraft.Var("x"), regraft.Const("w"))
TARGETS = {
    "a list of ops": [Target("chip", ["Conv", "Relu", "Add", "Mul", "MatMul"])],
    "a pattern, then a second target": [
        Target("chip", patterns=[_CONV + regraft.Const("b")]),
        Target("dsp", ["Transpose", "Reshape", "Tanh"]),
    ],
}


def seconds(work: Callable[[], object]) -> float:
    gc.collect()
    began = time.process_time()
    result = work()  # held, so that freeing it is not timed
    elapsed = time.process_time() - began
    del result
    return elapsed


def measure(small: regraft.Model, large: regraft.Model, targets: list[Target], runs: int) -> list[float]:
    """The median for each model. They take turns, so that both meet the same noise."""
    rounds = [[seconds(lambda m=model: partition(m, targets)) for model in (small, large)] for _ in range(runs)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="a model and one ten times as large (default: chains)")
    parser.add_argument("--runs", type=int, default=7, help="take the median of this many runs")
    arguments = parser.parse_args()
    if len(arguments.models) not in (0, 2):
        parser.error("give two models, or none")
    small, large = map(regraft.load, arguments.models or map(synthetic.deep, (10_000, 100_000)))
    times = {name: measure(small, large, targets, arguments.runs) for name, targets in TARGETS.items()}
    sizes = [f"CPU seconds, {len(model.graph.nodes):,} nodes" for model in (small, large)]
    rows = [[name, f"{short:.3f}", f"{long:.3f}", f"{long / short:.1f}"] for name, (short, long) in times.items()]
    print_table(["Targets", *sizes, "ratio"], rows)
    if any(long > LIMIT * short for short, long in times.values()):
        sys.exit(f"a ratio is above {LIMIT}")


if __name__ == "__main__":
    main()
