"""Times dumping against ONNX Runtime with every tensor as an output plus numpy.save, and compares the tensors.

    python benchmarks/dump.py FOLDER [NAME ...]

FOLDER holds NAME.onnx with its feeds in NAME.npz. Both sides are timed from the model's file to the last tensor
written: once inside this process with everything imported, and once as a process of their own.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

LIMIT = 3.0


def plain_dump(model: Path, feeds: Path, folder: Path) -> None:
    import onnx
    import onnxruntime

    proto = onnx.load(model)
    names = [name for node in proto.graph.node if node.op_type != "Constant" for name in node.output if name]
    declared = {output.name for output in proto.graph.output}
    proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in declared)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    inputs = {item.name for item in proto.graph.input}
    samples: dict[int, dict[str, np.ndarray]] = {}
    for key, array in np.load(feeds).items():
        number, name = ("0", key) if key in inputs else key.split("/", 1)
        samples.setdefault(int(number), {})[name] = array
    for sample, number in enumerate(sorted(samples)):
        (folder / str(sample)).mkdir(parents=True)
        for index, array in enumerate(session.run(names, samples[number])):
            np.save(folder / str(sample) / f"{index}.npy", array)
    (folder / "tensors.json").write_text(json.dumps({name: index for index, name in enumerate(names)}))


def regraft_dump(model: Path, feeds: Path, folder: Path) -> None:
    import regraft
    from regraft.execute import Dump, analyze, load_feeds

    loaded = regraft.load(model)
    analyze(loaded, load_feeds(feeds, loaded), [Dump(folder)])


def plain_process(model: Path, feeds: Path, folder: Path) -> None:
    subprocess.run([sys.executable, __file__, "--plain", model, feeds, folder], check=True)


def regraft_process(model: Path, feeds: Path, folder: Path) -> None:
    command = [sys.executable, "-m", "regraft", "dump", model, "--inputs", feeds, "-o", folder]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def agreement(wanted: Path, got: Path) -> tuple[int, int, int]:
    """The number of arrays, of those that are identical, and of those that agree to within rounding."""
    ids = [json.loads((folder / "tensors.json").read_text()) for folder in (wanted, got)]
    if ids[0].keys() != ids[1].keys():
        sys.exit(f"the dumps have different tensors: {sorted(ids[0].keys() ^ ids[1].keys())[:5]}")
    total = identical = close = 0
    for sample in (path.name for path in wanted.iterdir() if path.is_dir()):
        for name in ids[0]:
            a, b = (
                np.load(folder / sample / f"{known[name]}.npy")
                for folder, known in zip((wanted, got), ids, strict=True)
            )
            total += 1
            if a.dtype != b.dtype or a.shape != b.shape:
                continue
            if a.tobytes() == b.tobytes():
                identical, close = identical + 1, close + 1
            elif a.dtype.kind == "f":
                scale = np.abs(a).max(initial=0, where=np.isfinite(a))
                close += np.allclose(b, a, rtol=1e-4, atol=1e-5 * scale, equal_nan=True)
    return total, identical, close


def main() -> None:
    if sys.argv[1:2] == ["--plain"]:
        return plain_dump(*map(Path, sys.argv[2:]))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=["resnet50", "gpt2", "minilm"])
    parser.add_argument("--repeats", type=int, default=3, help="the fastest of this many runs counts")
    arguments = parser.parse_args()
    timed = "plain s | regraft s | ratio | plain process s | regraft process s | ratio"
    print(f"| model | arrays | identical | agree | {timed} |")
    print("|---" * 10 + "|")
    passed = True
    for name in arguments.names:
        files = arguments.folder / f"{name}.onnx", arguments.folder / f"{name}.npz"
        with tempfile.TemporaryDirectory() as scratch:
            plain_dump(*files, Path(scratch, "plain"))
            regraft_dump(*files, Path(scratch, "regraft"))
            total, identical, close = agreement(Path(scratch, "plain"), Path(scratch, "regraft"))
        best = dict.fromkeys((plain_dump, regraft_dump, plain_process, regraft_process), float("inf"))
        for dump in [*best] * arguments.repeats:
            with tempfile.TemporaryDirectory() as scratch:
                start = time.perf_counter()
                dump(*files, Path(scratch, "dump"))
                best[dump] = min(best[dump], time.perf_counter() - start)
        a, b, c, d = best.values()
        timed = " | ".join(f"{figure:.2f}" for figure in (a, b, b / a, c, d, d / c))
        print(f"| {name} | {total} | {identical} | {close} | {timed} |")
        passed &= close == total and max(b / a, d / c) <= LIMIT
    sys.exit(0 if passed else f"a dump disagrees, or takes more than {LIMIT:g} times as long")


if __name__ == "__main__":
    main()
