"""Observers watch a run, and never change its result."""

from __future__ import annotations

from pathlib import Path

import attrs

from regraft.dialects import save
from regraft.errors import FileError
from regraft.files.writing import check_writable
from regraft.ir.edits import Changes
from regraft.ir.model import Model
from regraft.rewrite.journal import Rewrite


@attrs.frozen
class PassRun:
    name: str
    seconds: float
    rewrites: int


class Observer:
    """Subclass it, override what you need, and give it to `regraft.optimize(observers=...)`."""

    def before_pass(self, name: str, model: Model) -> None:
        pass

    def after_pass(self, run: PassRun, model: Model) -> None:
        """Called once the invariants have been checked."""

    def after_rewrite(self, rewrite: Rewrite, changes: Changes) -> None:
        """`changes.removed` and `changes.added` are the nodes themselves."""

    def progress(self, text: str) -> None:
        """A long pass says what it is doing."""


class DumpAfter(Observer):
    """Writes the model after each run of a pass, as `NNN-pass.onnx` or `.xml`."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._count = folder, 0
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FileError(f"cannot make the folder {folder}: {error.strerror}") from error

    def after_pass(self, run: PassRun, model: Model) -> None:
        self._count += 1
        check_writable(path := self._folder / f"{self._count:03}-{run.name}{model.dialect.suffixes[0]}")
        save(model, path)
