"""Writing that never leaves half a file."""

from __future__ import annotations

import contextlib
import os
import shutil
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from regraft.errors import FileError, UsageError
from regraft.files.sparing import check_spared, entry_of


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete. A link at `path` is replaced, not followed."""
    if path.exists() and not path.is_file() and not path.is_symlink():
        raise FileError(f"cannot write {path}: it is {'a folder' if path.is_dir() else 'not a regular file'}")
    check_spared(path)
    partial = hidden_name(path)
    try:
        with partial.open("xb") as file:
            yield file
        if path.is_file() and not path.is_symlink():
            partial.chmod(path.stat().st_mode & 0o777)
        partial.replace(path)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        remove(partial)


def hidden_name(path: Path, kind: str = "partial") -> Path:
    """A free name beside `path`, by which the next writer of that path knows the file if it is left over."""
    return path.with_name(f"{_stem_for(path)}{os.urandom(4).hex()}.{kind}")


def leftovers(path: Path) -> list[Path]:
    """What a killed writer of that path has left."""
    return sorted(path.parent.glob(f"{_stem_for(path)}*"))


def _stem_for(path: Path) -> str:
    return f".regraft-{mark_of(path)}"


def mark_of(path: Path) -> str:
    """A short stand-in for its name, to go into other names."""
    return f"{zlib.crc32(os.fsencode(path.name)):08x}"


def remove(*paths: Path) -> None:
    """As far as that can be done: it is only tidying."""
    for path in paths:
        with contextlib.suppress(OSError):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()


def second_name(path: Path, name: Path) -> None:
    try:
        os.link(path, name, follow_symlinks=False)
    except (OSError, NotImplementedError):  # a file system without hard links
        shutil.copy2(path, name, follow_symlinks=False)


def check_writable(path: Path) -> None:
    """Refuse, before any work is done, a file that cannot be written."""
    if path.is_dir():
        raise FileError(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir():
        raise FileError(f"cannot write {path}: there is no folder {path.parent}")
    check_spared(path)


def check_output(option: str, path: Path, suffixes: Sequence[str], *others: Path | None) -> None:
    """Refuse the file that an option names if it is of another kind, cannot be written, or is one of the `others`."""
    if any(other is not None and other.resolve() == entry_of(path) for other in others):
        raise UsageError(f"{option} would overwrite {path}, which this command needs")
    if path.suffix.lower() not in suffixes:
        raise UsageError(f"{option} takes a file that ends in {' or '.join(suffixes)}, not {path}")
    check_writable(path)


def write_text(path: Path, text: str) -> None:
    remove(*leftovers(path))
    with replacing(path) as file:
        file.write(text.encode())
