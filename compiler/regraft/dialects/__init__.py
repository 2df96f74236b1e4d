"""The file formats, and the choice between them."""

from __future__ import annotations

import importlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from regraft.errors import FileError, InvariantError, RegraftError, UsageError, suggestion
from regraft.files.sparing import replacing_whole, sparing
from regraft.files.spilling import Spiller
from regraft.files.writing import check_writable
from regraft.ir.dialect import Dialect, WeightsPlace, Written
from regraft.ir.inference import infer_model
from regraft.ir.model import Model
from regraft.ir.types import Array
from regraft.plugins.definitions import bind_definitions

if TYPE_CHECKING:
    import onnx

    from regraft.dialects.onnx.sessions import OnnxRuntime
    from regraft.dialects.openvino.sessions import OpenVinoRuntime

NAMES = ("onnx", "openvino")


def dialect_named(name: str) -> Dialect:
    if name not in NAMES:
        raise UsageError(f"there is no format '{name}'.{suggestion(name, NAMES)}")
    dialect: Dialect = importlib.import_module(f"regraft.dialects.{name}.dialect").DIALECT
    return dialect


def onnx_runtime() -> OnnxRuntime:
    """For the target `onnxruntime`."""
    from regraft.dialects.onnx.sessions import RUNTIME

    return RUNTIME


def openvino_runtime() -> OpenVinoRuntime:
    """For the target `openvino`, which runs models of either format there."""
    from regraft.dialects.openvino.sessions import RUNTIME

    return RUNTIME


def dialect_for(path: Path) -> Dialect:
    return dialect_named("openvino" if path.suffix.lower() == ".xml" else "onnx")


def load(source: str | os.PathLike[str] | onnx.ModelProto, *, lazy: bool = False) -> Model:
    """Read a model from an `.onnx`, `.onnxtxt` or `.xml` file, or from a ModelProto, which is left as it is.

    If `lazy`, large weights stay in the file until they are needed, and those that passes compute wait in temporary
    files. Only `save` may then replace the file while the model is in use.
    """
    model = _read(source, lazy)
    if lazy:
        model._store = Spiller()
    bind_definitions(model)
    return model


def _read(source: str | os.PathLike[str] | onnx.ModelProto, lazy: bool) -> Model:
    if not isinstance(source, str | os.PathLike):
        from regraft.dialects.onnx.io.reader import from_proto

        return from_proto(dialect_named("onnx"), source)
    path = Path(source)
    try:
        return dialect_for(path).read(path, lazy)
    except InvariantError as error:
        raise RegraftError(f"{path} is not a valid model: {error}") from error
    except OSError as error:
        raise FileError(f"cannot read {error.filename or path}: {error.strerror or error}") from error


def load_onnx_text(text: str, opset: int = 21, constants: Mapping[str, Any] | None = None) -> Model:
    """Read a model in ONNX's text syntax, which may lack its header, and may read the `constants` by name."""
    from regraft.dialects.onnx.io.text import from_fragment

    return load(from_fragment(text, opset, constants or {}))


def load_onnx_tensor(path: Path) -> tuple[str, Array]:
    """The name and the data of the tensor in a `.pb` file."""
    from google.protobuf.message import DecodeError

    from regraft.dialects.onnx.io.protos import pb
    from regraft.dialects.onnx.io.tensors import TensorReader

    try:
        proto = pb.TensorProto.FromString(path.read_bytes())
        return proto.name, TensorReader(path).read(proto).array
    except (DecodeError, FileError) as error:
        raise FileError(f"cannot read {path}: it is not an ONNX tensor") from error


def as_from_a_file(model: Model) -> Model:
    """A model that was built in memory, knowing only what it would know after it was saved and loaded."""
    if model.dialect.name == "onnx":
        from regraft.dialects.onnx import to_proto

        return load(to_proto(model))
    infer_model(model)
    return model


def save(model: Model, path: str | os.PathLike[str], *, weights: str | os.PathLike[str] | None = None) -> list[str]:
    """Write a model in its own format, whole or not at all. Returns notes, such as the name of a side file.

    `weights` names the side file, which lies beside the model, or is "inline" to do without one.
    """
    if not isinstance(model, Model):
        raise UsageError(f"save takes what regraft.load returns and then a path, not a {type(model).__name__}")
    return list(write_model(model, Path(path), weights).notes)


def write_model(model: Model, path: Path, weights: str | os.PathLike[str] | None = None) -> Written:
    check_destination(model, path, weights)
    try:
        with replacing_whole(path):
            return model.dialect.write(model, path, _weights_place(path, weights))
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror or error}") from error


def stored_bytes(path: Path, model: Model) -> int:
    """The size of the file that a model was read from, with its side files."""
    return sum(file.stat().st_size for file in {path.resolve(), *(side.resolve() for side in model._side_files)})


def check_destination(model: Model, path: Path, weights: str | os.PathLike[str] | None = None) -> None:
    """Refuse a path that `save` would refuse, before any work is spent on the model."""
    if dialect_for(path) is not model.dialect:
        suffixes = " or ".join(model.dialect.suffixes)
        raise UsageError(f"cannot write {path}: regraft does not convert between formats; use a name with {suffixes}")
    with sparing(model.path or path, filter(Path.exists, model._side_files)), replacing_whole(path):
        check_writable(path)
        model.dialect.check_weights(model, path, _weights_place(path, weights))


def _weights_place(path: Path, weights: str | os.PathLike[str] | None) -> WeightsPlace:
    if weights is None:
        return None
    if weights == "inline":
        return "inline"
    if not isinstance(weights, str | os.PathLike) or Path(weights).name in ("", ".."):
        raise UsageError(f"the weights go to a file or 'inline', not to {weights!r}")
    given = Path(weights)
    if given.parent != Path() and given.parent.resolve() != path.parent.resolve():
        raise UsageError(f"cannot write the weights to {given}: a side file lies beside its model, {path}")
    if given.name == path.name:
        raise UsageError(f"{path} cannot be its own side file; 'inline' puts the weights into it")
    return path.with_name(given.name)
