"""A model's metadata is the plain entries at the top of its rt_info."""

from __future__ import annotations

from collections.abc import Mapping

from regraft.dialects.openvino.io.markup import Markup


def read_metadata(extras: tuple[Markup, ...]) -> dict[str, str]:
    entries = (entry for extra in extras if extra.tag == "rt_info" for entry in extra.children)
    return {key: entry.attributes["value"] for entry in entries if (key := _key(entry)) is not None}


def with_metadata(extras: tuple[Markup, ...], metadata: Mapping[str, str]) -> tuple[Markup, ...]:
    old = read_metadata(extras)
    if old == metadata:
        return extras
    same = {key for key, value in old.items() if metadata.get(key) == value}
    entries = [entry for extra in extras if extra.tag == "rt_info" for entry in extra.children]
    entries = [entry for entry in entries if _key(entry) is None or _key(entry) in same]
    entries += [Markup("info", {"name": key, "value": value}) for key, value in metadata.items() if key not in same]
    return (*(extra for extra in extras if extra.tag != "rt_info"), Markup("rt_info", {}, "", tuple(entries)))


def _key(entry: Markup) -> str | None:
    if "value" not in entry.attributes:
        return None
    return entry.attributes.get("name", "info") if entry.tag == "info" else entry.tag
