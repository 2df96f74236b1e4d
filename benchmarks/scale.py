"""How the time of `regraft optimize --no-verify` grows when a model becomes ten times as large, in several ways."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import onnx

import synthetic
from measuring import costs, optimize, print_table, succeeded
from synthetic_ir import write_deep_ir


class Kind(NamedTuple):
    title: str
    size: int
    write: Callable[[Path, int], None]
    suffix: str = ".onnx"


def saving(make: Callable[[int], onnx.ModelProto]) -> Callable[[Path, int], None]:
    return lambda path, size: onnx.save(make(size), path)


KINDS = [
    Kind("nodes in a chain", 100_000, saving(synthetic.deep)),
    Kind("IR layers in a chain", 100_000, write_deep_ir, ".xml"),
    Kind("consumers of one value", 50_000, saving(synthetic.many_consumers)),
    Kind("inputs of one node", 10_000, saving(synthetic.many_inputs)),
    Kind("nodes of a growing Concat", 10_000, saving(synthetic.growing_concat)),
    Kind("If bodies", 1_000, saving(synthetic.many_bodies)),
]


def measure(kind: Kind, folder: Path, runs: int) -> list[str]:
    small, large, output = (folder / f"{name}{kind.suffix}" for name in ("small", "large", "output"))
    kind.write(small, kind.size // 10)
    kind.write(large, kind.size)
    commands = {path.stem: optimize(path, output, "--no-verify") for path in (small, large)}
    tenth, whole = succeeded(costs(commands, runs)).values()
    figures = f"{whole.seconds:.2f}", f"{whole.seconds / tenth.seconds:.1f}", f"{whole.mib:,.0f}"
    return [f"{kind.size:,} {kind.title}", *figures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="take the median of this many runs")
    parser.add_argument("--million", action="store_true", help="add a chain of a million nodes, which takes minutes")
    arguments = parser.parse_args()
    kinds = [*KINDS, *[KINDS[0]._replace(size=1_000_000)] * arguments.million]
    with tempfile.TemporaryDirectory() as folder:
        header = ["Model", "seconds", "to a tenth of the size", "peak MiB"]
        print_table(header, (measure(kind, Path(folder), arguments.runs) for kind in kinds))


if __name__ == "__main__":
    main()
