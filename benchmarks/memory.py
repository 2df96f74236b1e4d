"""Peak memory and time on gigabytes of weights, against copying the files plus regraft's start-up."""

from __future__ import annotations

import argparse
import functools
import os
import shutil
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from measuring import Command, Cost, cost, optimize, print_table, succeeded
from synthetic import write_heavy, write_single
from synthetic_ir import write_heavy_ir

EXAMPLE = Path(__file__).parent.parent / "examples/model.onnx"


def cost_in_empty(folder: Path, command: Command) -> Cost:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    os.sync()  # so that no command pays for writing back the files of the one before
    return succeeded({str(command[0]): cost(command)})[str(command[0])]


def measure(title: str, name: str, write: Callable[[Path, int], object], gib: int, runs: int) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        source, out = Path(scratch, name), Path(scratch, "out")
        write(source, gib)
        commands = [
            optimize(source, out / name, "--no-verify"),
            ["cp", *Path(scratch).iterdir(), out],
            optimize(EXAMPLE, out / EXAMPLE.name, "--no-verify"),
        ]
        rounds = [[cost_in_empty(out, command) for command in commands] for _ in range(runs)]
        verified = cost_in_empty(out, optimize(source, out / name, "--verify"))
    ours, copying, start_up = (statistics.median(each.seconds for each in tries) for tries in zip(*rounds, strict=True))
    peak = max(each[0].mib for each in rounds)
    return [f"{gib} GiB, {title}", f"{peak:.0f}", f"{ours / (copying + start_up):.2f}", f"{verified.mib:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gib", type=int, default=3, help="of the models with a side file")
    parser.add_argument("--runs", type=int, default=3, help="take the median of this many runs")
    arguments = parser.parse_args()
    models = [
        ("in a side file", "model.onnx", write_heavy, arguments.gib),
        ("IR", "model.xml", write_heavy_ir, arguments.gib),
        ("in one file", "model.onnx", write_single, 1),
        ("in one file, every weight changed", "model.onnx", functools.partial(write_single, is_scaled=True), 1),
    ]
    header = ["Model", "peak MiB", "time, to copying plus start-up", "peak MiB with verification"]
    print_table(header, (measure(*model, arguments.runs) for model in models))


if __name__ == "__main__":
    main()
