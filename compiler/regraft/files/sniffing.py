"""Says what a file is, when it is not the model that its name promises, and decodes text files."""

from __future__ import annotations

import codecs
from pathlib import Path


def what_it_is(path: Path) -> str | None:
    """A clause such as "it is empty"; None if the start of the file is not recognised, or fits its name."""
    with path.open("rb") as file:
        head = file.read(4096)
    suffix = path.suffix.lower()
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    is_ir_weights = suffix == ".bin" and path.with_suffix(".xml").is_file()
    is_markup = text.startswith(b"<")
    export = "export it to ONNX first"
    signs = (
        (not head, "it is empty"),
        (is_ir_weights, f"it holds the weights of an OpenVINO model; give {path.with_suffix('.xml').name} instead"),
        (text.startswith(b"version https://git-lfs"), "it is a Git LFS pointer, not the model; run `git lfs pull`"),
        (text.startswith((b"<!doctype html", b"<html", b"<head")), "it is an HTML page; the download went wrong"),
        (is_markup and b"<net" in text and suffix != ".xml", "it is OpenVINO IR, whose name must end in .xml"),
        (
            is_markup and b"ir_version" in text and suffix not in (".onnxtxt", ".xml"),
            "it is in ONNX's text syntax, whose name must end in .onnxtxt",
        ),
        (text.startswith(b"<?xml") and suffix != ".xml", "it is an XML document"),
        (head[4:8] == b"TFL3", f"it is a TFLite model; {export}"),
        (head[4:8] == b"ORTM", "it is in ONNX Runtime's own format (.ort); use the ONNX model that it came from"),
        (head.startswith(b"PK") and (b".pkl" in head or b"/data/" in head), f"it is a PyTorch file; {export}"),
        (head.startswith(b"PK\x03\x04"), "it is a zip archive (as PyTorch, Keras and NumPy write them)"),
        (
            head[:2] in (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"),
            f"it is a pickle, such as a PyTorch file; {export}",
        ),
        (head.startswith(b"\x89HDF"), f"it is an HDF5 file, such as a Keras model; {export}"),
        (head.startswith(b"GGUF"), "it is a GGUF file"),
        (head[8:10] == b'{"' and b"dtype" in head, "it is a safetensors file, which holds weights but no graph"),
        (head.startswith(b"\x1f\x8b"), "it is compressed with gzip; unpack it first"),
        (text.startswith((b'{"', b"{\n", b"{\r")), "it is JSON"),
    )
    return next((clause for seen, clause in signs if seen), None)


def decode_text(data: bytes) -> str:
    """UTF-8, or UTF-16 if it starts with that byte order mark, as files from PowerShell's `>` do."""
    return data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
