"""Which models need a side file, so that writing never takes one from them, and leaves none that nothing needs."""

from __future__ import annotations

import functools
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from regraft.dialects.onnx.io.wire import without_data
from regraft.errors import FileError
from regraft.files.sparing import takes_away
from regraft.files.weights import WeightFile
from regraft.files.writing import leftovers, mark_of
from regraft.ir.model import Model

# How protobuf spells an entry with the key "location", and the length of its value.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x80-\xff]?[\x00-\x7f])")


class SideFiles:
    """The side files around the path that a model is about to be written to."""

    def __init__(self, path: Path, model: Model, files: Iterable[WeightFile]) -> None:
        self._path, self._model = path, model
        self._named_by = functools.cache(side_files_of)
        read = {file.path.resolve() for file in files}
        self.leftovers = [file for file in leftovers(path) if file.resolve() not in read]

    def is_in_use(self, side: Path) -> bool:
        """Whether the model that is at the path now needs the file."""
        return self._needs(self._path, side)

    def stale(self) -> list[Path]:
        """The files under regraft's own names that nothing needs once the path is replaced."""
        own_name = re.compile(rf"{re.escape(self._path.name)}(\.\d+)?\.data")
        sides = [side for side in self._path.parent.iterdir() if own_name.fullmatch(side.name)]
        return sorted(filter(self._is_ours, [*sides, *leftovers(self._path)]))

    def usual(self) -> Path:
        """The first of OUT.data, OUT.1.data and so on that no other model has."""
        numbers = itertools.chain([""], (f".{number}" for number in itertools.count(1)))
        names = (self._path.with_name(f"{self._path.name}{number}.data") for number in numbers)
        return next(side for side in names if not os.path.lexists(side) or self._is_ours(side))

    def check_replaceable(self, side: Path) -> None:
        if not os.path.lexists(side) or self._is_ours(side):
            return
        if other := self._other_reader(side):
            raise FileError(f"cannot write {side}: it holds the weights of {other}; choose another name")
        advice = "remove it or choose another name"
        raise FileError(f"cannot write {side}: it exists, and is not the side file of {self._path}; {advice}")

    def _is_ours(self, side: Path) -> bool:
        """Whether only the model at the path names it, or what a killed run was about to put there."""
        is_named = any(self._needs(model, side) for model in (self._path, *self.leftovers))
        is_named |= any(file.suffix == f".{mark_of(side)}" for file in self.leftovers)
        return is_named and side.is_file() and self._other_reader(side) is None

    def _other_reader(self, side: Path) -> Path | None:
        """Of the models that stay: those beside the path, and the one that was read."""
        path, source = self._path, self._model.path
        others = [p for p in path.parent.iterdir() if p != path and ".onnx" in p.name.lower() and p.suffix != ".data"]
        if source is not None and not takes_away(path, source):
            others.append(source)
        return next((other for other in others if self._needs(other, side)), None)

    def _needs(self, model: Path, side: Path) -> bool:
        return any(takes_away(side, named) for named in self._named_by(model))


def side_files_of(path: Path) -> list[Path]:
    return [folder / name for name in set(_locations(path)) for folder in (path.parent, path.resolve().parent)]


def _locations(path: Path) -> Iterator[str]:
    """Nothing if the file is no model."""
    if not path.is_file() or path.stat().st_size >= 2**31:
        return
    try:
        with path.open("rb") as file:
            content, _ = without_data(file)
    except (ValueError, RecursionError):
        return
    for found in _LOCATION.finditer(content):
        length = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(found[1]))
        if b"\0" not in (name := content[found.end() : found.end() + length]):
            yield os.fsdecode(name)
