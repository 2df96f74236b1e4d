"""How the time of `regraft optimize --no-verify` grows when a model becomes ten times as large, in four ways."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import onnx

import synthetic
from measuring import costs, optimize, print_table, python, succeeded

KINDS: dict[str, tuple[Callable[[int], onnx.ModelProto], int]] = {
    "nodes in a chain": (synthetic.deep, 100_000),
    "consumers of one value": (synthetic.many_consumers, 50_000),
    "inputs of one node": (synthetic.many_inputs, 10_000),
    "If bodies": (synthetic.many_bodies, 1_000),
}


def measure(kind: str, folder: Path, runs: int) -> list[str]:
    make, size = KINDS[kind]
    small, large, output = (folder / f"{name}.onnx" for name in ("small", "large", "output"))
    onnx.save(make(size // 10), small)
    onnx.save(make(size), large)
    commands = {
        "small": optimize(small, output, "--no-verify"),
        "large": optimize(large, output, "--no-verify"),
        "onnx": python("import onnx; onnx.save(onnx.load(paths[0]), paths[1])", large, output),
    }
    tenth, whole, plain = (cost.seconds for cost in succeeded(costs(commands, runs)).values())
    return [f"{size:,} {kind}", f"{whole:.2f}", f"{whole / tenth:.1f}", f"{whole / plain:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="take the median of this many runs")
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as folder:
        header = ["Model", "seconds", "to a tenth of the size", "to loading and saving with onnx"]
        print_table(header, (measure(kind, Path(folder), runs) for kind in KINDS))


if __name__ == "__main__":
    main()
