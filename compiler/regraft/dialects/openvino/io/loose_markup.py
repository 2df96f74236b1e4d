"""Reads what is not well-formed XML as OpenVINO does, which also writes such files.

It takes control characters, bytes that are not UTF-8, a bare `&` or `<` in a value, any letter in a name, a repeated
attribute, and text around the root. Tags must still be whole, and be closed in order.
"""

from __future__ import annotations

import codecs
import re
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder

from regraft.errors import FileError

_NAME = r"[A-Za-z_:\x80-\U0010ffff][-.0-9A-Za-z_:\x80-\U0010ffff]*+"
_ATTRIBUTE = rf"""\s++({_NAME})\s*+=\s*+("[^"]*+"|'[^']*+')"""
_ATTRIBUTES = re.compile(_ATTRIBUTE, re.ASCII)
_PIECE = re.compile(
    rf"""(?P<text>[^<]++)
    | <(?P<start>{_NAME})(?P<attributes>(?:{_ATTRIBUTE})*+)\s*+(?P<empty>/?)>
    | </(?P<end>{_NAME})\s*+>
    | <!\[CDATA\[(?P<verbatim>.*?)]]>
    | <!--.*?--> | <\?.*?\?> | <!DOCTYPE[^\[>]*+(?:\[(?P<declarations>.*?)]\s*+)?>""",
    re.ASCII | re.DOTALL | re.VERBOSE,
)
_ENTITY = re.compile(r"<!ENTITY\s+(?:%\s+)?(\S+)")
_REFERENCE = re.compile(r"&(?:#0*([0-9]{1,7})|#x0*([0-9a-fA-F]{1,6})|(amp|lt|gt|quot|apos));")
_NAMED = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
_LATIN_1 = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["'](?:iso-8859-1|latin1)["']""", re.IGNORECASE)
_WIDE_ENCODINGS = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")


def parse_loosely(data: bytes) -> Element | None:
    """The first element; None if there is none, or if it is broken."""
    text = _decoded(data).replace("\r\n", "\n").replace("\r", "\n")
    builder, position = TreeBuilder(), 0
    open_tags: list[str] = []
    while piece := _PIECE.match(text, position):
        position = piece.end()
        if tag := piece["start"]:
            builder.start(tag, _attributes(piece["attributes"]))
            open_tags.append(tag)
        if piece["end"] or piece["empty"]:
            if not open_tags or open_tags[-1] != (tag or piece["end"]):
                return None
            builder.end(open_tags.pop())
            if not open_tags:
                return builder.close()
        elif open_tags and (piece["text"] or piece["verbatim"]):
            builder.data(piece["verbatim"] or _unescaped(piece["text"]))
        elif entity := _ENTITY.search(piece["declarations"] or ""):
            refuse_entity(entity[1])
    return None


def refuse_entity(name: str, *_: object) -> NoReturn:
    raise FileError(f"it has the XML entity '{name}'; regraft expands none, and OpenVINO writes none")


def _decoded(data: bytes) -> str:
    """A byte that is not UTF-8 becomes a lone surrogate, which the writer turns back into that byte."""
    for encoding in _WIDE_ENCODINGS:
        if data.startswith(("\ufeff".encode(encoding), "<".encode(encoding))):
            return data.decode(encoding, "replace")
    return codecs.decode(data, "latin-1" if _LATIN_1.match(data) else "utf-8", "surrogateescape")


def _attributes(text: str) -> dict[str, str]:
    attributes: dict[str, str] = {}
    for name, quoted in _ATTRIBUTES.findall(text):
        attributes.setdefault(name, _unescaped(quoted[1:-1].replace("\n", " ").replace("\t", " ")))
    return attributes


def _unescaped(text: str) -> str:
    """OpenVINO's strings end at the first zero."""
    return _REFERENCE.sub(_character, text).partition("\0")[0] if "&" in text else text


def _character(reference: re.Match[str]) -> str:
    decimal, hexadecimal, name = reference.groups()
    if name:
        return _NAMED[name]
    code = int(decimal) if decimal else int(hexadecimal, 16)
    if code > 0x10FFFF:
        return "\ufffd"
    return chr(code).encode(errors="surrogatepass").decode(errors="surrogateescape")
