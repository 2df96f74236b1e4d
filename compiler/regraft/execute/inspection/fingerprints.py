"""Digests of everything that decides what a model computes."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from regraft.ir.graph import Graph
from regraft.ir.model import Model
from regraft.ir.tensors import Tensor


def fingerprint(*items: Any) -> str:
    """Equal only for items with the same content: models, arrays, and plain data that holds them."""
    state = hashlib.sha256()
    for piece in _pieces(items):
        data = piece.encode(errors="backslashreplace") if isinstance(piece, str) else piece
        state.update(len(data).to_bytes(8, "little"))
        state.update(data)
    return state.hexdigest()


def _pieces(item: Any) -> Iterator[str | bytes | memoryview]:
    yield "Tensor" if isinstance(item, Tensor) else type(item).__name__
    if isinstance(item, Model):
        yield from _pieces((item.dialect.name, item.opsets, item.graph, item.functions))
    elif isinstance(item, Graph):
        yield from _graph_pieces(item)
    elif isinstance(item, Tensor):
        yield item.digest
    elif isinstance(item, np.ndarray):
        yield f"{item.dtype}{item.shape}"
        is_text = item.dtype.kind in "OT"
        yield repr(item.tolist()) if is_text else np.ascontiguousarray(item).reshape(-1).view(np.uint8).data
    elif isinstance(item, Mapping):
        yield from _pieces(sorted(item.items(), key=lambda pair: repr(pair[0])))
    elif isinstance(item, list | tuple):
        yield str(len(item))
        for member in item:
            yield from _pieces(member)
    elif attrs.has(type(item)):
        yield from _pieces(attrs.astuple(item, recurse=False))
    elif hasattr(item, "SerializeToString"):
        yield item.SerializeToString(deterministic=True)
    else:
        yield repr(item)


def _graph_pieces(graph: Graph) -> Iterator[str | bytes | memoryview]:
    stored = (*graph.inputs, *graph.constants)
    yield from _pieces([(value.name, value.is_input, str(value.type), value.const, value.default) for value in stored])
    yield from _pieces((graph.own_opsets, getattr(graph.source, "attribute_proto", [])[:]))  # a function's defaults
    for node in graph.nodes:
        inputs, outputs = ([value and value.name for value in values] for values in (node.inputs, node.outputs))
        yield repr((node.domain, node.op, node.version, inputs, outputs))
        yield from _pieces(node.attributes)
    yield repr([value.name for value in graph.outputs])
