"""Writing that never leaves half a file."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from regraft.errors import FileError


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
