"""XML in and out. Entities are never expanded."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from regraft.dialects.openvino.io.loose_markup import parse_loosely, refuse_entity
from regraft.errors import FileError

MAX_DEPTH = 64  # of bodies in bodies, and of elements in rt_info
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
# The surrogates that are not listed stand for bytes that are not UTF-8.
_SPECIAL = re.compile(r'[&<>"\x01-\x1f\ud800-\udc7f\udd00-\udfff]')


class Markup(NamedTuple):
    """An element that is only carried from the input to the output."""

    tag: str
    attributes: Mapping[str, str]
    text: str = ""
    children: tuple[Markup, ...] = ()


def parse(data: bytes) -> Element:
    data = data.removeprefix(codecs.BOM_UTF8).lstrip()
    builder = TreeBuilder()
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, ValueError, LookupError) as error:  # the last two: an encoding that expat lacks
        if (root := parse_loosely(data)) is not None:
            return root
        raise FileError(f"it is not XML, or it is damaged or cut short ({error})") from error
    return builder.close()


def kept(element: Element, depth: int = 0) -> Markup:
    if depth > MAX_DEPTH:
        raise FileError(f"its elements are nested more than {MAX_DEPTH} deep")
    text = element.text or ""
    children = tuple([kept(child, depth + 1) for child in element])
    return Markup(element.tag, element.attrib, text if text.strip() else "", children)


def escape(text: str) -> str:
    return _SPECIAL.sub(lambda found: _ESCAPES.get(found[0]) or f"&#{ord(found[0])};", text)


def spelled(attributes: Mapping[str, str]) -> str:
    return "".join([f' {name}="{escape(text)}"' for name, text in attributes.items()])


def lines(markup: Markup, indent: str) -> Iterator[str]:
    start = f"{indent}<{markup.tag}{spelled(markup.attributes)}"
    if not markup.children:
        yield f"{start}>{escape(markup.text)}</{markup.tag}>" if markup.text else f"{start} />"
        return
    yield f"{start}>{escape(markup.text.strip())}"
    for child in markup.children:
        yield from lines(child, indent + "\t")
    yield f"{indent}</{markup.tag}>"
