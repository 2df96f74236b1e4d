"""Which models need a side file, so that writing never takes one from them."""

from __future__ import annotations

import mmap
import os
from collections.abc import Iterator
from pathlib import Path

from regraft.errors import FileError
from regraft.ir.model import Model

# How protobuf spells an entry with the key "location", up to the length of its value.
_LOCATION = b"\x0a\x08location\x12"


def models_in_sight(path: Path, model: Model) -> list[Path]:
    """The models that are still there after `path` is replaced: those beside it, and the one that was read."""
    others = [p for p in path.parent.iterdir() if p != path and ".onnx" in p.name.lower() and p.suffix != ".data"]
    if model.path is not None and _entry(model.path) != _entry(path):
        others.append(model.path)
    return others


def check_replaceable(side: Path, path: Path, model: Model) -> None:
    """A file that exists may become the side file of `path` only if it is that already, and no other model's."""
    if not os.path.lexists(side):
        return
    for other in models_in_sight(path, model):
        if _needs(other, side):
            raise FileError(f"cannot write {side}: it holds the weights of {other}; choose another name")
    if not _needs(path, side):
        raise FileError(
            f"cannot write {side}: it exists, and is not the side file of {path}; remove it or choose another name"
        )


def _needs(path: Path, side: Path) -> bool:
    named = (folder / location for location in set(_locations(path)) for folder in (path.parent, path.resolve().parent))
    return any(_entry(side) in (_entry(file), file.resolve()) for file in named)


def _entry(path: Path) -> Path:
    """The place of a name in its folder, which for a link is not where it leads."""
    return path.parent.resolve() / path.name


def _locations(path: Path) -> Iterator[str]:
    """The side files that a model names. Searching its bytes takes no memory, where parsing them would."""
    if not path.is_file() or not path.stat().st_size:
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        start = 0
        while 0 <= (found := content.find(_LOCATION, start)) < len(content) - len(_LOCATION) - 1:
            start = found + len(_LOCATION) + 1
            length = content[start - 1]
            if length >= 128:  # it goes on in a second byte
                length, start = length - 128 + 128 * content[start], start + 1
            if b"\0" not in (name := content[start : start + length]):
                yield os.fsdecode(name)
