"""Reads text in which a model's names stand between `,` and `=`, although they may hold those signs themselves."""

from __future__ import annotations

from collections.abc import Collection, Container

from regraft.ir.model import Model
from regraft.ir.sizes import Size


def names_in(model: Model) -> set[str]:
    """Of its values, its nodes and its inputs' sizes."""
    names = {dim.name for value in model.graph.inputs for dim in value.shape or () if isinstance(dim, Size)}
    for graph in model.graphs():
        names.update(graph._values, (node.name for node in graph._nodes))
    return {name for name in names if name}


def splits(text: str) -> list[tuple[str, str]]:
    """Every way to read the text as KEY=VALUE, the shortest key first."""
    return [(text[:place], text[place + 1 :]) for place, sign in enumerate(text) if sign == "=" and place]


def split_list(text: str, known: Container[str]) -> list[str]:
    """A comma separates, unless that leaves a piece that is no name and the pieces together are one."""
    pieces, names = text.split(","), []
    while pieces:
        runs = (pieces[:count] for count in range(len(pieces), 1, -1))
        joined = (run for run in runs if ",".join(run) in known and not all(piece in known for piece in run))
        run = next(joined, pieces[:1])
        names.append(",".join(run))
        del pieces[: len(run)]
    return [name for name in names if name]


def split_mapping(text: str, known: Collection[str]) -> dict[str, str]:
    """`a=1,b=2`. A key ends at the last `=` before a comma, unless that is no name and another `=` ends one."""
    pairs = {}
    while text := text.lstrip(","):
        key, equals, _ = text.partition(",")[0].rpartition("=")
        if key not in known and (names := [name for name, _ in splits(text) if name in known]):
            key = names[-1]
        elif not equals:
            raise ValueError(text)
        pairs[key], _, text = text[len(key) + 1 :].partition(",")
    return pairs
