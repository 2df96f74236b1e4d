"""What a user should know about the installed onnx and ONNX Runtime. Neither is imported to find it out."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from pathlib import Path

from regraft.dialects.onnx.ops.schemas import newest_opset
from regraft.ir.model import Model

_DEFAULT_BUILD = "onnxruntime"


def notes(model: Model) -> list[str]:
    return [note for note in (_about_opset(model), _about_builds(sys.path)) if note]


def _about_opset(model: Model) -> str | None:
    opset = model.opsets.get("", 0)
    if opset <= newest_opset():
        return None
    return (
        f"The model has opset {opset}, and the installed onnx knows those up to {newest_opset()},"
        " so its standard ops were left as they are. A later onnx may know it."
    )


def _about_builds(folders: Iterable[str]) -> str | None:
    """All builds of ONNX Runtime install the same files, and pip lets one overwrite another without a word."""
    builds = _installed_builds(folders)
    if len(builds) < 2:
        return None
    kept = min(builds.keys() - {_DEFAULT_BUILD})
    others = " ".join(sorted(builds.keys() - {kept}))
    return (
        f"Several builds of ONNX Runtime are installed ({', '.join(sorted(builds))}), and the execution providers of"
        f" all but one are lost. To keep {kept}, which regraft can use too, run:"
        f" pip uninstall -y {others} && pip install --force-reinstall --no-deps {kept}=={builds[kept]}"
    )


def _installed_builds(folders: Iterable[str]) -> dict[str, str]:
    """The version of each distribution that holds the package `onnxruntime`."""
    builds: dict[str, str] = {}
    for folder in folders:
        for metadata in _metadata_folders(Path(folder)):
            name, _, version = metadata.stem.partition("-")
            builds.setdefault(name.replace("_", "-"), version)
    return builds


def _metadata_folders(folder: Path) -> list[Path]:
    """Those of builds, and not of add-ons such as onnxruntime-genai, which have packages of their own."""
    try:
        records = folder.glob("onnxruntime*.dist-info/RECORD")
        return [record.parent for record in records if b"\nonnxruntime/__init__.py," in b"\n" + record.read_bytes()]
    except OSError:
        return []
