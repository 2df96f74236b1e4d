"""Feeds that the user gives: reading them, checking them against a model, and writing them."""

from __future__ import annotations

import functools
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, overload

import numpy as np

from regraft.dialects import load_onnx_tensor
from regraft.errors import FileError, UsageError, suggestion
from regraft.files.writing import replacing
from regraft.ir.model import Model
from regraft.ir.sizes import Size
from regraft.ir.types import Array, ContainerType, DType, TensorType, Type

Feed: TypeAlias = dict[str, Any]
_Sample: TypeAlias = tuple[str, Callable[[], Mapping[str, Any]]]  # where it is from, and how to read it
_UNREADABLE = (ValueError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError, MemoryError)
_LISTED_INPUTS = 8


def load_feeds(source: Any, model: Model, optional: Collection[str] = ()) -> Sequence[Feed]:
    """The feeds in a file, a folder, a dict or a list of dicts, checked against the model's inputs.

    Files are read sample by sample, when each is asked for. Inputs with a default or in `optional` may be left out.
    """
    interface = _Interface(model, optional)
    if isinstance(source, _Feeds):
        samples = source.samples
    elif isinstance(source, str | os.PathLike):
        samples = _folder(Path(source), interface) if Path(source).is_dir() else _file(Path(source), interface)
    elif isinstance(source, Mapping):
        samples = [("the feed", functools.partial(dict, source))]
    elif isinstance(source, Sequence) and all(isinstance(item, Mapping) for item in source):
        samples = [(f"feed {number}", functools.partial(dict, item)) for number, item in enumerate(source)]
    else:
        raise UsageError(f"feeds are a path, a dict of arrays or a list of such dicts, not {type(source).__name__}")
    if not samples:
        raise UsageError(f"there are no feeds in {source}; give an .npz or .npy file, or a folder of those")
    feeds = _Feeds(samples, interface)
    feeds[0]  # so that the usual mistakes show before any work is done
    return feeds


def save_feeds(feeds: Sequence[Mapping[str, Any]], path: Path) -> None:
    """Write an archive that `load_feeds` reads. A sequence is stacked, so its tensors must have one shape."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for number, feed in enumerate(feeds):
            for name, item in feed.items():
                if item is None:
                    continue
                array = np.asarray(item)
                if array.dtype.type.__module__.startswith("ml_dtypes"):
                    array = array.view(f"V{array.itemsize}")
                key = name if len(feeds) == 1 else f"{number}/{name}"
                with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                    np.save(member, array.astype(str) if array.dtype == object else array, allow_pickle=False)


def fits(item: Any, type: Type) -> bool:
    """Whether an array has the element type, the rank and the fixed or bounded sizes of a tensor type."""
    if not isinstance(type, TensorType) or not isinstance(item, np.ndarray):
        return True
    if type.dtype is not None and item.dtype != type.dtype.numpy:
        return False
    return type.shape is None or (len(type.shape) == item.ndim and all(map(_admits, type.shape, item.shape)))


def _admits(dim: int | Size | None, size: int) -> bool:
    if isinstance(dim, Size):
        return dim.atom is None or size <= dim.atom.high
    return dim is None or dim == size


class _Interface:
    """A model's inputs as they are now: the model may be edited while its feeds are still being read."""

    def __init__(self, model: Model, optional: Collection[str]) -> None:
        inputs = model.graph.inputs
        self.types = {value.name: value.type for value in inputs}
        self.without_default = [value.name for value in inputs if value.default is None]
        self.required = [
            name for name in self.without_default if name not in optional and not _is_optional(self.types[name])
        ]

    def checked(self, given: Mapping[str, Any], origin: str) -> Feed:
        for name in given:
            if name not in self.types:
                hint = suggestion(str(name), self.types)
                raise UsageError(f"{origin}: the model has no input '{name}'.{hint} {self.expected()}")
        for name in self.required:
            if name not in given:
                raise UsageError(f"{origin}: the input '{name}' is missing. {self.expected()}")
        return {
            name: _conformed(given[name], type, f"{origin}: the input '{name}'")
            for name, type in self.types.items()
            if name in given
        }

    def expected(self) -> str:
        listed = [f"{name}: {self.types[name]}" for name in self.without_default[:_LISTED_INPUTS]]
        more = len(self.without_default) - len(listed)
        return f"The model expects {', '.join(listed) or 'no inputs'}{f' and {more} more' if more else ''}."


class _Feeds(Sequence[Feed]):
    def __init__(self, samples: Sequence[_Sample], interface: _Interface) -> None:
        self.samples, self._interface = samples, interface

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[Feed]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, index: int) -> Feed: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[Feed]: ...

    def __getitem__(self, index: int | slice) -> Feed | Sequence[Feed]:
        if isinstance(index, slice):
            return _Feeds(self.samples[index], self._interface)
        origin, read = self.samples[index]
        return self._interface.checked(read(), origin)


def _is_optional(type: Type) -> bool:
    return isinstance(type, ContainerType) and type.kind == "optional"


def _conformed(item: Any, type: Type, what: str) -> Any:
    if isinstance(type, ContainerType):
        if type.kind == "optional" and item is not None:
            return _conformed(item, type.element or TensorType(), what)
        if type.kind != "sequence":
            return item
        if not isinstance(item, list | tuple) and np.ndim(item) == 0:
            raise UsageError(f"{what} must be {type}: a list of arrays, or one array that stacks them")
        return [_conformed(element, type.element or TensorType(), what) for element in item]
    try:
        array = _as_array(item, type.dtype)
    except (ValueError, TypeError, OverflowError):
        raise UsageError(f"{what} must be {type}, and the given {item.__class__.__name__} is not that") from None
    if not fits(array, type):
        given = "string" if array.dtype == object else array.dtype
        raise UsageError(f"{what} must be {type}, not {given}{list(array.shape)}")
    return array


def _as_array(item: Any, dtype: DType | None) -> Array:
    array = np.asarray(item)
    if array.dtype.kind in "SUT":
        return (np.char.decode(array) if array.dtype.kind == "S" else array).astype(object)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if dtype is None or array.dtype == dtype.numpy:
        return array
    if array.dtype.type is np.void and dtype.numpy.type.__module__.startswith("ml_dtypes"):
        # NumPy stores bfloat16 and its like as plain bytes.
        return array.view(dtype.numpy) if array.itemsize == dtype.numpy.itemsize else array
    if not hasattr(item, "dtype") and array.dtype.kind in ("biuf" if dtype.is_float or not array.size else "biu"):
        return np.asarray(item, dtype.numpy)  # Python numbers have no width of their own
    return array


def _file(path: Path, interface: _Interface) -> list[_Sample]:
    content = _open(path)
    if isinstance(content, np.ndarray):
        return [(str(path), functools.partial(_single, path, interface))]
    with content:
        keys = list(content.files)
    numbered = [re.fullmatch(r"(\d+)/(.+)", key, re.DOTALL) for key in keys]
    if not any(numbered) or all(key in interface.types for key in keys):
        return [(str(path), functools.partial(_members, path, {key: key for key in keys}))]
    groups: dict[int, dict[str, str]] = {}
    for key, match in zip(keys, numbered, strict=True):
        if match is None:
            raise UsageError(f"{path} mixes numbered keys such as '0/name' with the plain key '{key}'")
        groups.setdefault(int(match[1]), {})[match[2]] = key
    return [(f"{path}, feed {n}", functools.partial(_members, path, groups[n])) for n in sorted(groups)]


def _folder(path: Path, interface: _Interface) -> list[_Sample]:
    entries = sorted((entry for entry in path.iterdir() if not entry.name.startswith(".")), key=_natural_order)
    if tensors := [entry for entry in entries if re.fullmatch(r"input_\d+\.pb", entry.name)]:
        return [(str(path), functools.partial(_test_data_set, tensors, interface))]
    arrays = [entry for entry in entries if entry.suffix.lower() == ".npy"]
    named = [entry for entry in arrays if entry.stem in interface.types]
    if named and (len(named) == len(arrays) or len(interface.required) > 1):
        return [(str(path), lambda: {entry.stem: _open(entry) for entry in arrays})]
    samples: list[_Sample] = []
    for entry in entries:
        if entry.is_dir() and not entry.is_symlink():
            samples += _folder(entry, interface)
        elif entry.suffix.lower() == ".npy":
            samples.append((str(entry), functools.partial(_single, entry, interface)))
        elif entry.suffix.lower() == ".npz":
            samples += _file(entry, interface)
    return samples


def _natural_order(path: Path) -> list[tuple[int, str]]:
    return [(int(digits or -1), text) for digits, text in re.findall(r"(\d+)|(\D+)", path.name)]


def _open(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            if not file.read(6).startswith((b"PK", b"\x93NUMPY")):
                raise FileError(f"cannot read {path}: it is not a NumPy .npz or .npy file")
        return np.load(path, allow_pickle=False)
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror or error}") from error
    except _UNREADABLE as error:
        raise _unreadable(path, error) from error


def _unreadable(path: Path, error: Exception) -> FileError:
    if "pickle" in str(error):
        return FileError(f"cannot read {path}: it holds Python objects, which are never unpickled; save plain arrays")
    return FileError(f"cannot read {path}: it is damaged ({error})")


def _single(path: Path, interface: _Interface) -> Feed:
    names = interface.required or list(interface.types)
    if len(names) != 1:
        raise UsageError(f"{path} holds one array; use an .npz file keyed by input name. {interface.expected()}")
    return {names[0]: _open(path)}


def _members(path: Path, keys: Mapping[str, str]) -> Feed:
    with _open(path) as archive:
        try:
            return {name: archive[key] for name, key in keys.items()}
        except _UNREADABLE as error:
            raise _unreadable(path, error) from error


def _test_data_set(paths: Sequence[Path], interface: _Interface) -> Feed:
    """ONNX's own layout: `input_0.pb` and so on, each a tensor that may carry its input's name."""
    feed = {}
    for index, path in enumerate(paths):
        name, array = load_onnx_tensor(path)
        by_place = name not in interface.types and index < len(interface.without_default)
        feed[interface.without_default[index] if by_place else name] = array
    return feed
