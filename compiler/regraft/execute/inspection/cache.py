"""A cache of the tensors that a model computed for one frame.

An entry has one form in memory and on disk: the arrays' bytes, a JSON index of them, the length of that
index, and a SHA-256 of the key and of all that.
"""

from __future__ import annotations

import collections
import contextlib
import hashlib
import json
import math
import mmap
import os
import re
import secrets
import time
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from regraft.errors import FileError, UsageError
from regraft.ir.types import DType

_ALIGNMENT = 64
_DIGEST_BYTES = 32
_TRAILER_BYTES = 8 + _DIGEST_BYTES
_OWN_FILE = re.compile(r"[0-9a-f]{64}\.(activations|[0-9a-f]+\.partial)")
_ABANDONED_SECONDS = 3600


class ActivationCache:
    """Keeps entries in memory and, given a folder, on disk. Past a limit the least recently used ones go."""

    def __init__(
        self, folder: str | os.PathLike[str] | None = None, *, memory_bytes: int = 1 << 28, disk_bytes: int = 1 << 30
    ) -> None:
        if memory_bytes < 0 or disk_bytes < 0:
            raise UsageError("the size of a cache cannot be negative")
        self.hits = self.misses = 0
        self._folder = None if folder is None else Path(folder)
        self._memory_limit, self._disk_limit = memory_bytes, disk_bytes
        self._memory: collections.OrderedDict[str, bytes] = collections.OrderedDict()
        self._memory_used = 0
        if self._folder is not None:
            try:
                self._folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise FileError(f"cannot make the cache folder {folder}: {error.strerror}") from error
            self._trim_folder()

    def find(self, key: str) -> dict[str, Any] | None:
        """The read-only tensors of an entry by name; None if it is absent or damaged."""
        entry = self._memory.get(key) or self._read(key)
        if entry is None:
            self.misses += 1
            return None
        self.hits += 1
        if key in self._memory:
            self._memory.move_to_end(key)
        elif len(entry) <= self._memory_limit:
            entry = bytes(entry)
            self._remember(key, entry)
        if self._folder is not None:
            self._mark_used(self._path(key))
        return _tensors(entry)

    def record(self, key: str) -> Recording:
        return Recording(self, key)

    def _path(self, key: str) -> Path:
        assert self._folder is not None
        return self._folder / f"{key}.activations"

    def _read(self, key: str) -> bytes | mmap.mmap | None:
        if self._folder is None:
            return None
        try:
            with self._path(key).open("rb") as file:
                entry = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except (OSError, ValueError):  # ValueError: the file is empty
            return None
        digest = hashlib.sha256(key.encode())
        digest.update(memoryview(entry)[:-_DIGEST_BYTES])
        return entry if digest.digest() == entry[-_DIGEST_BYTES:] else None

    def _remember(self, key: str, entry: bytes) -> None:
        self._memory_used += len(entry) - len(self._memory.pop(key, b""))
        self._memory[key] = entry
        while self._memory_used > self._memory_limit:
            self._memory_used -= len(self._memory.popitem(last=False)[1])

    def _mark_used(self, path: Path) -> None:
        now = time.time_ns()  # finer than the clock that file systems use
        with contextlib.suppress(OSError):
            os.utime(path, ns=(now, now))

    def _trim_folder(self) -> None:
        assert self._folder is not None
        entries = []
        for path in self._folder.iterdir():
            with contextlib.suppress(OSError):  # another process may share the folder
                if _OWN_FILE.fullmatch(path.name):
                    status = path.stat()
                    if path.suffix != ".partial":
                        entries.append((status.st_mtime_ns, status.st_size, path))
                    elif time.time() - status.st_mtime > _ABANDONED_SECONDS:
                        path.unlink()
        used = 0
        for _, size, path in sorted(entries, reverse=True):
            used += size
            if used > self._disk_limit:
                with contextlib.suppress(OSError):
                    path.unlink()


class Recording:
    """An entry that is being written. It is dropped from wherever it outgrows the limit or cannot be written."""

    def __init__(self, cache: ActivationCache, key: str) -> None:
        self._cache, self._key = cache, key
        self._digest = hashlib.sha256(key.encode())
        self._index: dict[str, Any] = {}
        self._length = 0
        self._buffer: bytearray | None = bytearray()
        self._file: BinaryIO | None = None
        if cache._folder is not None:
            self._partial = cache._folder / f"{key}.{secrets.token_hex(6)}.partial"
            with contextlib.suppress(OSError):
                self._file = self._partial.open("xb")

    def add(self, name: str, data: Any) -> None:
        self._index[name] = self._store(data)

    def commit(self) -> None:
        index = json.dumps(self._index).encode()
        self._write(index + len(index).to_bytes(8, "little"))
        self._write(self._digest.digest())
        if self._buffer is not None:
            self._cache._remember(self._key, bytes(self._buffer))
        if self._file is not None:
            with contextlib.suppress(OSError):
                self._file.close()
                self._cache._mark_used(self._partial)
                self._partial.replace(self._cache._path(self._key))
                self._cache._trim_folder()
        self.discard()

    def discard(self) -> None:
        self._buffer = None
        self._drop_file()

    def _drop_file(self) -> None:
        if self._file is not None:
            with contextlib.suppress(OSError):
                self._partial.unlink(missing_ok=True)
                self._file.close()
            self._file = None

    def _store(self, data: Any) -> Any:
        """Writes the data, and returns what the index says about it."""
        if isinstance(data, list):
            return [self._store(item) for item in data]
        if isinstance(data, np.ndarray) and DType.of(data.dtype) is not DType.STRING:
            self._write(bytes(-self._length % _ALIGNMENT))
            place = {"type": DType.of(data.dtype).name, "shape": data.shape, "offset": self._length}
            self._write(np.ascontiguousarray(data).reshape(-1).view(np.uint8).data)
            return place
        if isinstance(data, np.ndarray) and all(isinstance(item, str) for item in data.flat):
            return {"shape": data.shape, "texts": data.ravel().tolist()}
        if data is not None:
            self.discard()
        return None

    def _write(self, data: bytes | memoryview) -> None:
        self._length += len(data)
        if self._length > self._cache._memory_limit:
            self._buffer = None
        if self._length > self._cache._disk_limit:
            self._drop_file()
        if self._buffer is not None or self._file is not None:
            self._digest.update(data)
        if self._buffer is not None:
            self._buffer += data
        if self._file is not None:
            try:
                self._file.write(data)
            except OSError:
                self._drop_file()


def _tensors(entry: bytes | mmap.mmap) -> dict[str, Any]:
    def restore(place: Any) -> Any:
        if not isinstance(place, dict):
            return place and [restore(item) for item in place]
        if "texts" in place:
            return np.array(place["texts"], object).reshape(place["shape"])
        dtype, shape = DType[place["type"]].numpy, place["shape"]
        return np.frombuffer(entry, dtype, math.prod(shape), place["offset"]).reshape(shape)

    length = int.from_bytes(entry[-_TRAILER_BYTES:-_DIGEST_BYTES], "little")
    index = json.loads(entry[-_TRAILER_BYTES - length : -_TRAILER_BYTES])
    return {name: restore(place) for name, place in index.items()}
