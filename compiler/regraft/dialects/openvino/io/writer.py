"""Writes the two files of a model, so that the old pair or the new one is always there."""

from __future__ import annotations

import os
import re
import secrets
from pathlib import Path

from regraft.dialects.openvino.io.encoder import encode_model
from regraft.dialects.openvino.io.tensors import write_weights
from regraft.errors import FileError, UsageError
from regraft.files.sparing import check_spared, takes_away
from regraft.files.weights import weight_files
from regraft.files.writing import hidden_name, leftovers, remove, second_name
from regraft.ir.census import stored_tensors
from regraft.ir.dialect import WeightsPlace, Written
from regraft.ir.model import Model


def write_pair(model: Model, xml: Path, bin: Path, durable: bool = False) -> None:
    """Write to two names that are free. `durable`: wait for the disk, because the old files are about to go."""
    with bin.open("xb") as weights, xml.open("xb") as text:
        places = write_weights(stored_tensors(model), weights)
        if not weights.tell() and next(stored_tensors(model), None) is not None:
            weights.write(b"\0")  # OpenVINO cannot read an empty constant from an empty file
        text.write(encode_model(model, places).encode(errors="surrogateescape"))
        for file in (weights, text) if durable else ():
            file.flush()
            os.fsync(file.fileno())


def check_weights(path: Path, weights: WeightsPlace) -> None:
    usual = path.with_suffix(".bin")
    if weights not in (None, usual):
        raise UsageError(f"the weights of {path} can only be in {usual}, where OpenVINO looks for them")
    check_spared(path.with_suffix(".bin"))


def write(model: Model, path: Path) -> Written:
    weights = path.with_suffix(".bin")
    if weights.is_dir():
        raise FileError(f"cannot write {weights}: it is a folder")
    new_xml, new_bin, sources = hidden_name(path), hidden_name(path), weight_files(model)
    replaced = [file for file in sources if takes_away(weights, file.path)]
    if replaced and model.path and model.path.exists() and not (path.exists() and path.samefile(model.path)):
        raise FileError(f"cannot write {path}: {weights} holds the weights of {model.path}; choose another name")
    remove(*(file for file in leftovers(path) if file.resolve() not in {source.path.resolve() for source in sources}))
    try:
        write_pair(model, new_xml, new_bin, durable=bool(replaced))
        for file in replaced:
            file.hold(path)
        _swap(new_xml, new_bin, path, path.with_name(f"{path.stem[:48]}.old-{secrets.token_hex(4)}.xml"))
    finally:
        new_xml.unlink(missing_ok=True)
        new_bin.unlink(missing_ok=True)
    remove(*_set_aside(path, model))
    return Written([path, weights])


def _set_aside(path: Path, model: Model) -> list[Path]:
    """The old models that killed runs have left beside the path, unless this one was read from there."""
    name = re.compile(rf"{re.escape(path.stem[:48])}\.old-[0-9a-f]{{8}}\.(xml|bin)")
    source = model.path.stem if model.path else None
    return [file for file in path.parent.glob("*.old-*") if name.fullmatch(file.name) and file.stem != source]


def _swap(new_xml: Path, new_bin: Path, xml: Path, old_xml: Path) -> None:
    """The old model moves to `old_xml` until the new one is whole, so no `.xml` ever lies beside the wrong `.bin`."""
    bin, old_bin = xml.with_suffix(".bin"), old_xml.with_suffix(".bin")
    try:
        if os.path.lexists(bin):
            second_name(bin, old_bin)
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
