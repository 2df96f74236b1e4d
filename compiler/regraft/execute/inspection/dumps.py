"""Dumps: `tensors.json` maps each name to an id, and `<sample>/<id>.npy` holds the data."""

from __future__ import annotations

import contextlib
import fnmatch
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from regraft.errors import FileError
from regraft.execute.inspection.step import Activation, Step, portable
from regraft.files.writing import replacing
from regraft.ir.inspection import Quantization

INDEX = "tensors.json"
_LAYERS = "layers.json"
_GRIDS = "quantization.json"
_SCALES = "scales.txt"  # as other tools write it, for tensors that are dequantized already


class Selection:
    """The tensors whose own or whose node's name fits one of `names`, and whose op is one of `ops`. Empty is any."""

    def __init__(self, names: Iterable[str] = (), ops: Iterable[str] = ()) -> None:
        self._names, self._ops = ([given] if isinstance(given, str) else list(given) for given in (names, ops))

    def takes(self, op: str, *names: str) -> bool:
        if self._ops and op not in self._ops:
            return False
        return not self._names or any(n == p or fnmatch.fnmatchcase(n, p) for n in names for p in self._names)


def full_name(step: Step, output: Activation) -> str:
    """The name of an inner step's tensor starts with the nodes that hold it."""
    return "/".join([*(parent.label for parent in step.parents), output.name])


class Dump:
    """An analysis that saves the outputs of ops. As a context manager it removes its files after a failure."""

    def __init__(self, folder: str | os.PathLike[str], *, names: Iterable[str] = (), ops: Iterable[str] = ()) -> None:
        self.folder = Path(folder)
        self.ids: dict[str, int] = {}
        self.skipped: dict[str, None] = {}  # sequences and the like, which a .npy file cannot hold
        self.samples = self.bytes = 0
        self._selection = Selection(names, ops)
        self._names: dict[tuple[tuple[int, ...], str], str] = {}
        self._layers: dict[str, dict[str, str]] = {}
        self._grids: dict[str, Any] = {}
        self._made: list[Path] = []

    def __enter__(self) -> Dump:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        for path in self._made if error is not None else ():
            with contextlib.suppress(OSError):
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    def start(self, argument: str) -> None:
        if not os.path.lexists(self.folder):
            self.folder.mkdir(parents=True)
            self._made.append(self.folder)
        elif not self.folder.is_dir():
            raise FileError(f"cannot dump into {self.folder}: it is not a folder")
        elif any(path.name in (INDEX, _LAYERS, _SCALES) or path.name.isdigit() for path in self.folder.iterdir()):
            raise FileError(f"{self.folder} holds an older dump: remove it, or name another folder")

    def start_sample(self, inputs: Sequence[Activation]) -> None:
        self._sample = self.folder / str(self.samples)
        self._sample.mkdir()
        self._made.append(self._sample)
        self._grids = {}

    def after_op(self, step: Step) -> None:
        for output in step.outputs:
            name = self._name(step, output)
            if not self._selection.takes(step.op, name, step.name):
                continue
            if not isinstance(output.array, np.ndarray):
                self.skipped[name] = None
                continue
            array = portable(output.array)
            np.save(f"{self._sample}/{self.ids.setdefault(name, len(self.ids))}.npy", array, allow_pickle=False)
            self.bytes += array.nbytes
            self._layers[name] = {"op": step.op, "node": step.name, "step": step.label}
            if (grid := output.quantization) is not None:
                self._grids[name] = {
                    "scales": grid.scales.astype(np.float64).tolist(),
                    "zero_points": portable(grid.zero_points).tolist(),
                    "axis": grid.axis,
                    "limits": grid.limits,
                    "coded": output.is_coded,
                }

    def end_sample(self, outputs: Sequence[Activation]) -> None:
        if self._grids:
            self._write(self._sample / _GRIDS, self._grids)
        self.samples += 1

    def end(self) -> None:
        self._write(self.folder / _LAYERS, self._layers)
        self._write(self.folder / INDEX, self.ids)  # last, since it marks the dump as whole

    def _name(self, step: Step, output: Activation) -> str:
        if not step.parents:
            return output.name
        key = step.path, output.name
        if key not in self._names:
            name = full_name(step, output)
            taken = name in self._layers or name in step.parents[0].graph._values
            self._names[key] = f"{name} (step {step.label})" if taken else name
        return self._names[key]

    def _write(self, path: Path, content: object) -> None:
        with replacing(path) as file:
            file.write(json.dumps(content).encode())
        self._made.append(path)


class DumpReader:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not (folder / INDEX).is_file():
            raise FileError(f"{folder} is not a dump: it has no {INDEX}")
        ids = _mapping(folder / INDEX)
        if not all(type(number) is int and number >= 0 for number in ids.values()):
            raise FileError(f"cannot read {folder / INDEX}: it should map each name to a number from 0")
        self.ids: dict[str, int] = dict(sorted(ids.items(), key=lambda item: item[1]))
        numbered = (path for path in folder.iterdir() if path.name.isdecimal() and path.is_dir())
        self.samples = sorted(numbered, key=lambda path: int(path.name))
        self._layers, self._scales = _mapping(folder / _LAYERS), _mapping(folder / _SCALES)

    def layer(self, name: str) -> tuple[str, str]:
        """The op and the node that made a tensor, where the dump tells."""
        layer = self._layers.get(name)
        return (str(layer.get("op", "")), str(layer.get("node", ""))) if isinstance(layer, dict) else ("", "")

    def read(self, sample: int, names: Iterable[str]) -> Iterator[Activation]:
        """Those of the tensors that the sample has."""
        grids = _mapping(self.samples[sample] / _GRIDS)
        for name in names:
            path = self.samples[sample] / f"{self.ids[name]}.npy"
            if path.exists():
                try:
                    with path.open("rb") as file:
                        array = np.lib.format.read_array(file, allow_pickle=False)
                    activation = self._activation(name, array, grids.get(name))
                except (ValueError, EOFError, KeyError, TypeError, ZeroDivisionError, MemoryError) as error:
                    raise FileError(f"cannot read {path}, the tensor '{name}': it is damaged ({error})") from error
                yield activation

    def _activation(self, name: str, array: Any, grid: Any) -> Activation:
        if grid is None:
            scale = self._scales.get(name)
            return Activation(name, array, None if scale is None else Quantization(np.array(float(scale)), np.array(0)))
        scales, zeros, limits = np.array(grid["scales"], float), np.array(grid["zero_points"], float), None
        if grid.get("limits") is not None:
            low, high = grid["limits"]
            limits = float(low), float(high)
        found = Quantization(scales, zeros, grid["axis"], limits)
        np.broadcast_shapes(array.shape, *(item.shape for item in found.spread(array.ndim)))
        # The codes of a narrow float type were saved as float32, where they would pass for real numbers.
        return Activation(name, found.dequantize(array) if grid["coded"] and array.dtype.kind == "f" else array, found)


def _mapping(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise FileError(f"cannot read {path}: it is not JSON ({error})") from error
    if not isinstance(content, dict):
        raise FileError(f"cannot read {path}: it should map the names of tensors")
    return content
