"""The files that a command reads, and that none of its outputs may overwrite."""

from __future__ import annotations

import contextlib
import contextvars
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from regraft.errors import FileError

# Each file, with the model that needs it, if it belongs to one.
_Spared: TypeAlias = tuple[tuple[Path, Path | None], ...]
_spared: contextvars.ContextVar[_Spared] = contextvars.ContextVar("spared", default=())


def entry_of(path: Path) -> Path:
    """The place of a name in its folder, which for a link is not where it leads."""
    return path.parent.resolve() / path.name


def takes_away(path: Path, needed: Path) -> bool:
    """Whether to replace `path` is to replace the `needed` file, or the link to it."""
    own = entry_of(path)
    for other in (entry_of(needed), needed.resolve()):
        if own == other:
            return True
        with contextlib.suppress(OSError):  # a file system may ignore case
            if str(own).casefold() == str(other).casefold() and os.path.samestat(own.lstat(), other.lstat()):
                return True
    return False


def sparing(source: Path, files: Iterable[Path] = ()) -> contextlib.AbstractContextManager[None]:
    """Inside the block, nothing overwrites an input or the further files that it needs."""
    return _only((*_spared.get(), *((file, source) for file in (source, *files))))


def sparing_always(file: Path) -> contextlib.AbstractContextManager[None]:
    """The same for an input that is no model, so that no model can take its place."""
    return _only((*_spared.get(), (file, None)))


def replacing_whole(source: Path) -> contextlib.AbstractContextManager[None]:
    """Inside the block, that input and its files are not spared."""
    return _only(tuple((file, owner) for file, owner in _spared.get() if not (owner and takes_away(source, owner))))


@contextlib.contextmanager
def _only(spared: _Spared) -> Iterator[None]:
    token = _spared.set(spared)
    try:
        yield
    finally:
        _spared.reset(token)


def check_spared(path: Path) -> None:
    for file, source in _spared.get():
        if takes_away(path, file):
            why = "this command reads it" if source in (file, None) else f"it holds the weights of {source}"
            raise FileError(f"cannot write {path}: {why}; choose another name")
