"""Writing that never leaves half a file."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from regraft.errors import FileError, UsageError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete. A link at `path` is replaced, not followed."""
    if path.exists() and not path.is_file() and not path.is_symlink():
        raise FileError(f"cannot write {path}: it is {'a folder' if path.is_dir() else 'not a regular file'}")
    partial = path.with_name(f".regraft-{os.urandom(6).hex()}.partial")
    try:
        with partial.open("xb") as file:
            yield file
        if path.is_file() and not path.is_symlink():
            partial.chmod(path.stat().st_mode & 0o777)
        partial.replace(path)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def check_writable(path: Path) -> None:
    """Refuse, before any work is done, a file that cannot be written."""
    if path.is_dir():
        raise FileError(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir():
        raise FileError(f"cannot write {path}: there is no folder {path.parent}")


def check_output(option: str, path: Path, suffixes: Sequence[str], *others: Path | None) -> None:
    """Refuse the file that an option names if it is of another kind, cannot be written, or is one of the `others`."""
    if any(other is not None and other.resolve() == path.parent.resolve() / path.name for other in others):
        raise UsageError(f"{option} would overwrite {path}, which this command needs")
    if path.suffix.lower() not in suffixes:
        raise UsageError(f"{option} takes a file that ends in {' or '.join(suffixes)}, not {path}")
    check_writable(path)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())
