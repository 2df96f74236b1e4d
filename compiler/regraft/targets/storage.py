"""Writes a plan into a folder. Whenever the folder has a plan.json, the pieces that it names are all there."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from regraft.errors import FileError
from regraft.files.sparing import check_spared
from regraft.files.writing import hidden_name, leftovers, remove

if TYPE_CHECKING:
    from regraft.targets.scheduling import Step

PLAN_FILE = "plan.json"
PLAN_VERSION = 1
_PIECE = re.compile(r"(\d{3,}-[\w.-]+)\.(?:onnx|xml)")
_COMPANION = re.compile(r"(.+?)\.(?:onnx|onnx\.data|xml|bin|built)")
_PARTIAL = re.compile(r"\.regraft-\w+\.partial")


def write_plan(steps: Sequence[Step], folder: Path, source: Path | None) -> list[Path]:
    """Returns the file of each step. `source` is the file of the model that was cut, which is never removed."""
    earlier = check_folder(folder, source)
    exists = folder.is_dir()
    for name in earlier:
        check_spared(folder / name)
    remove(*leftovers(folder / PLAN_FILE if exists else folder))
    staging = hidden_name(folder / PLAN_FILE if exists else folder)
    try:
        (staging / "new").mkdir(parents=True)
        files = _write_files(steps, staging / "new")
        if exists:
            _exchange(folder, earlier, staging)
        else:
            (staging / "new").rename(folder)
    except OSError as error:
        raise FileError(f"cannot write {folder}: {error.strerror or error}") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return [folder / file for file in files]


def check_folder(folder: Path, source: Path | None) -> list[str]:
    """Refuse a folder that `write_plan` would refuse. Returns the files of the earlier plan in it, plan.json first."""
    if folder.is_symlink():
        raise FileError(f"cannot write {folder}: it is a link; name the folder itself")
    if not folder.exists():
        if not folder.parent.is_dir():
            raise FileError(f"cannot write {folder}: there is no folder {folder.parent}")
        return []
    if not folder.is_dir():
        raise FileError(f"cannot write {folder}: it is a file, and the pieces need a folder")
    present = sorted(path.name for path in folder.iterdir() if not _PARTIAL.fullmatch(path.name))
    if not present:
        return []
    stems = _earlier_stems(folder / PLAN_FILE)
    if stems is None:
        raise FileError(
            f"cannot write {folder}: it holds '{present[0]}' and no earlier plan; name a new or empty folder"
        )
    pieces = [name for name in present if (found := _COMPANION.fullmatch(name)) and found[1] in stems]
    pieces = [name for name in pieces if not (folder / name).is_dir()]
    if source is not None and source.resolve().parent == folder.resolve() and source.resolve().name in pieces:
        raise FileError(f"cannot write {folder}: that would remove {source}, which is a piece of the plan there")
    return [PLAN_FILE, *pieces]


def _earlier_stems(path: Path) -> set[str] | None:
    """The names of a stored plan's pieces without their suffixes; None if it is no plan of ours."""
    try:
        plan = json.loads(path.read_bytes())
        pieces = [_PIECE.fullmatch(step["file"]) for step in plan["steps"]]
        is_ours = plan["version"] == PLAN_VERSION and pieces and all(pieces)
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return {piece[1] for piece in pieces if piece} if is_ours else None


def _write_files(steps: Sequence[Step], folder: Path) -> list[str]:
    width = max(3, len(str(len(steps) - 1)))
    files, entries = [], []
    for number, step in enumerate(steps):
        stem = f"{number:0{width}}-{step.target}"
        files.append(stem + step.model.dialect.suffixes[0])
        step.model.dialect.write(step.model, folder / files[-1])
        if isinstance(step.built, bytes | bytearray):
            (folder / f"{stem}.built").write_bytes(step.built)
        entries.append({"file": files[-1], "target": step.target, "inputs": step.inputs, "outputs": step.outputs})
    (folder / PLAN_FILE).write_text(json.dumps({"version": PLAN_VERSION, "steps": entries}, indent=1) + "\n", "utf-8")
    return files


def _exchange(folder: Path, earlier: Sequence[str], staging: Path) -> None:
    """Move the earlier plan out and the new one in, plan.json first out and last in. Other files stay."""
    new, old = staging / "new", staging / "old"
    names = sorted((path.name for path in new.iterdir()), key=lambda name: name == PLAN_FILE)
    for name in sorted(set(names) - set(earlier)):
        if os.path.lexists(folder / name):
            raise FileError(f"cannot write {folder}: '{name}' is in the way, and is no part of the earlier plan")
    old.mkdir()
    moves = [(folder / name, old / name) for name in earlier] + [(new / name, folder / name) for name in names]
    started = 0
    try:
        for origin, destination in moves:
            started += 1
            origin.rename(destination)
    except BaseException:
        for origin, destination in reversed(moves[:started]):
            if not os.path.lexists(origin):
                destination.rename(origin)
        raise
