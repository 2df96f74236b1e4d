"""Shared by the benchmarks: the cost of a whole process, and Markdown tables."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

Command = Sequence[str | Path]

# A forked child counts its parent's memory as its own, so each command is started by a fresh, small Python.
_STARTER = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(status, time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    mib: float
    error: str | None = None


def program(name: str) -> Path:
    """A command that is installed beside this Python."""
    return Path(sys.executable).with_name(name)


def optimize(source: Path, target: Path, *options: str) -> Command:
    return [program("regraft"), "optimize", source, "-o", target, *options]


def python(code: str, *arguments: Path) -> Command:
    return [sys.executable, "-c", f"import sys; paths = sys.argv[1:]; {code}", *arguments]


def cost(command: Command) -> Cost:
    done = subprocess.run([sys.executable, "-c", _STARTER, *command], capture_output=True, text=True, errors="replace")
    status, seconds, peak = done.stdout.split() or (1, "nan", "nan")
    error = (done.stderr.strip().splitlines() or ["it failed"])[-1] if int(status) else None
    return Cost(float(seconds), float(peak) / (2**20 if sys.platform == "darwin" else 2**10), error)


def costs(commands: Mapping[str, Command], runs: int) -> dict[str, Cost]:
    """The median time and the highest peak of each command. They take turns, so that all meet the same noise."""
    rounds = [{name: cost(command) for name, command in commands.items()} for _ in range(runs)]
    return {
        name: Cost(
            statistics.median(each[name].seconds for each in rounds),
            max(each[name].mib for each in rounds),
            next(filter(None, (each[name].error for each in rounds)), None),
        )
        for name in commands
    }


def succeeded(results: dict[str, Cost]) -> dict[str, Cost]:
    for name, result in results.items():
        if result.error:
            sys.exit(f"{name}: {result.error}")
    return results


def print_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    print(f"| {' | '.join(map(str, header))} |\n|---{'|--:' * (len(header) - 1)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
