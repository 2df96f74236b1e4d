"""Temporary folders that last as long as the object that needs them."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from pathlib import Path


class Scratch:
    """The folder is removed when this object is, and at the latest when the program ends."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="regraft-")).resolve()
        weakref.finalize(self, _remove, self.path, os.getpid())


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked process must leave it to its parent
        shutil.rmtree(path, ignore_errors=True)
