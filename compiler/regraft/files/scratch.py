"""Temporary folders that last as long as the object that needs them."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import tempfile
import weakref
from pathlib import Path
from typing import BinaryIO

from regraft.files.writing import remove

_LOCK = ".in-use"


class Scratch:
    """The folder is removed when this object is, or when the program ends. After a kill, the next program does it."""

    def __init__(self) -> None:
        clear_abandoned()
        self.path = Path(tempfile.mkdtemp(prefix="regraft-")).resolve()
        lock = (self.path / _LOCK).open("xb")
        with contextlib.suppress(OSError):  # on a file system without locks it stays empty, and the folder is left
            _take(lock)
            lock.write(b"locked")
            lock.flush()
        weakref.finalize(self, _remove, self.path, os.getpid(), lock)


def remove_with(holder: object, path: Path) -> None:
    """Have a file removed when its holder goes, and at the latest when the program ends."""
    weakref.finalize(holder, _remove, path, os.getpid())


@functools.cache
def clear_abandoned() -> None:
    """Remove the folders whose program has died. Once is enough."""
    with contextlib.suppress(OSError):
        for path in Path(tempfile.gettempdir()).glob(f"regraft-*/{_LOCK}"):
            with contextlib.suppress(OSError):
                if not path.parent.is_symlink() and path.stat().st_size:
                    with path.open("r+b") as lock:
                        _take(lock)
                    path.unlink()
                    remove(path.parent)


def _take(lock: BinaryIO) -> None:
    """Raises OSError if another program has the file. Windows needs no lock, as it deletes no file that is open."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove(path: Path, owner: int, lock: BinaryIO | None = None) -> None:
    if lock is not None:
        lock.close()
    if os.getpid() == owner:  # a forked process must leave it to its parent
        remove(path)
