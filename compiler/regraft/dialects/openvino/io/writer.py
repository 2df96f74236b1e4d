"""Writes the two files of a model, so that the old pair or the new one is always there."""

from __future__ import annotations

import os
import secrets
import shutil
from pathlib import Path

from regraft.dialects.openvino.io.encoder import encode_model
from regraft.dialects.openvino.io.tensors import write_weights
from regraft.errors import FileError, UsageError
from regraft.files.weights import FileTensor
from regraft.ir.census import stored_tensors
from regraft.ir.dialect import WeightsPlace, Written
from regraft.ir.model import Model


def write_pair(model: Model, xml: Path, bin: Path, durable: bool = False) -> None:
    """Write to two names that are free. `durable`: wait for the disk, because the old files are about to go."""
    with bin.open("xb") as weights, xml.open("xb") as text:
        places = write_weights(stored_tensors(model), weights)
        if not weights.tell() and next(stored_tensors(model), None) is not None:
            weights.write(b"\0")  # OpenVINO cannot read an empty constant from an empty file
        text.write(encode_model(model, places).encode(errors="xmlcharrefreplace"))
        for file in (weights, text) if durable else ():
            file.flush()
            os.fsync(file.fileno())


def check_weights(path: Path, weights: WeightsPlace) -> None:
    usual = path.with_suffix(".bin")
    if weights not in (None, usual):
        raise UsageError(f"the weights of {path} can only be in {usual}, where OpenVINO looks for them")


def write(model: Model, path: Path) -> Written:
    weights = path.with_suffix(".bin")
    if weights.is_dir():
        raise FileError(f"cannot write {weights}: it is a folder")
    token = secrets.token_hex(4)
    new_xml, new_bin = (path.with_name(f".regraft-{token}.{kind}.partial") for kind in ("xml", "bin"))
    sources = {tensor.file for tensor in stored_tensors(model) if isinstance(tensor, FileTensor)}
    replaced = [file for file in sources if file.path == weights.parent.resolve() / weights.name]
    if replaced and model.path and model.path.exists() and not (path.exists() and path.samefile(model.path)):
        raise FileError(f"cannot write {path}: {weights} holds the weights of {model.path}; choose another name")
    try:
        write_pair(model, new_xml, new_bin, durable=bool(replaced))
        for file in replaced:
            file.hold()
        _swap(new_xml, new_bin, path, path.with_name(f"{path.stem[:48]}.old-{token}.xml"))
    finally:
        new_xml.unlink(missing_ok=True)
        new_bin.unlink(missing_ok=True)
    return Written([path, weights])


def _swap(new_xml: Path, new_bin: Path, xml: Path, old_xml: Path) -> None:
    """The old model moves to `old_xml` until the new one is whole, so no `.xml` ever lies beside the wrong `.bin`."""
    bin, old_bin = xml.with_suffix(".bin"), old_xml.with_suffix(".bin")
    try:
        if os.path.lexists(bin):
            _second_name(bin, old_bin)
        if os.path.lexists(xml):
            xml.replace(old_xml)
        new_bin.replace(bin)
        new_xml.replace(xml)
    finally:
        if new_xml.exists():  # interrupted: go back
            if not new_bin.exists() and os.path.lexists(old_bin):
                old_bin.replace(bin)
            elif not new_bin.exists():
                bin.unlink()
            if os.path.lexists(old_xml):
                old_xml.replace(xml)
        old_xml.unlink(missing_ok=True)
        old_bin.unlink(missing_ok=True)


def _second_name(path: Path, name: Path) -> None:
    try:
        os.link(path, name, follow_symlinks=False)
    except (OSError, NotImplementedError):  # a file system without hard links
        shutil.copy2(path, name, follow_symlinks=False)
