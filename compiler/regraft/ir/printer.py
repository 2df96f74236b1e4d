"""Graphs as text, as DOT and as networkx graphs. All are for reading only."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from regraft.ir.expr import op_key
from regraft.ir.graph import Graph
from regraft.ir.nodes import Node, Value
from regraft.ir.tensors import Tensor

if TYPE_CHECKING:
    import networkx

_SHOWN_ELEMENTS = 8


def printable(text: str) -> str:
    """A name from a model, with whatever could steer a terminal spelled out."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def format_graph(graph: Graph) -> str:
    return "\n".join(_graph_lines(graph))


def format_node(node: Node) -> str:
    """One line, without bodies."""
    operands = ["_" if value is None else printable(value.name) for value in node.inputs]
    operands += [f"{printable(k)}={_attribute(v)}" for k, v in node.attributes.items() if not _holds_graph(v)]
    results = ", ".join(_typed(value) for value in node.outputs)
    call = f"{printable(op_key(node.op, node.domain))}({', '.join(operands)})"
    return (f"{results} = {call}" if results else call) + (f"  # {printable(node.name)}" if node.name else "")


def _graph_lines(graph: Graph) -> Iterator[str]:
    yield f"graph {printable(graph.name)}({', '.join(map(_typed, graph.inputs))}) {{"
    for value in graph.constants:
        yield f"  {_typed(value)} = {_data(value.const)}"
    for node in graph.nodes:
        yield f"  {format_node(node)}"
        for name, attribute in node.attributes.items():
            if not _holds_graph(attribute):
                continue
            for body in attribute if isinstance(attribute, tuple) else (attribute,):
                first, *rest = _graph_lines(body)
                yield f"    {printable(name)} = {first}"
                yield from (f"    {line}" for line in rest)
    yield f"  return {', '.join(printable(value.name) for value in graph.outputs)}"
    yield "}"


def _holds_graph(attribute: Any) -> bool:
    return isinstance(attribute[0] if isinstance(attribute, tuple) and attribute else attribute, Graph)


def _typed(value: Value) -> str:
    return printable(f"{value.name}: {value.type}") if value.name else "_"


def _data(tensor: Tensor | None) -> str:
    if tensor is None or tensor.size > _SHOWN_ELEMENTS:
        return "<weight>"
    return _attribute(tensor.array.tolist())


def _attribute(item: Any) -> str:
    if isinstance(item, tuple | list):
        shown = ", ".join(map(_attribute, item[:16]))
        return f"[{shown}, ...]" if len(item) > 16 else f"[{shown}]"
    if isinstance(item, Tensor):
        return f"{item.dtype} {_data(item)}"
    return f"{item:.7g}" if isinstance(item, float) else printable(repr(item))


def to_dot(
    graph: Graph,
    style: Callable[[Node], Mapping[str, str]] = lambda node: {},
    nodes: Iterable[Node] | None = None,
) -> str:
    """Graphviz source. `style` gives further attributes of a node, such as `fillcolor`."""
    shown = list(graph.nodes if nodes is None else nodes)
    items: list[Node | Value] = [*graph.inputs, *shown]
    ids = {item: f"n{number}" for number, item in enumerate(items)}
    lines = ["digraph {", '  node [shape=box, style="rounded,filled", fillcolor=white, fontname="sans-serif"];']
    lines += [f"  {ids[value]} [shape=ellipse, label={_quoted(_typed(value))}];" for value in graph.inputs]
    for node in shown:
        attributes = {"label": f"{printable(node.op)}\n{printable(node.label)}", **style(node)}
        lines.append(f"  {ids[node]} [{', '.join(f'{key}={_quoted(text)}' for key, text in attributes.items())}];")
        for value in node.dependencies():
            if (start := ids.get(value.producer or value)) is not None:
                lines.append(f"  {start} -> {ids[node]} [label={_quoted(printable(str(value.type)))}];")
    for number, value in enumerate(graph.outputs):
        lines.append(f"  out{number} [shape=ellipse, label={_quoted(_typed(value))}];")
        if (start := ids.get(value.producer or value)) is not None:
            lines.append(f"  {start} -> out{number};")
    return "\n".join([*lines, "}", ""])


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;").replace("\n", "\\n") + '"'


def to_networkx(graph: Graph) -> networkx.MultiDiGraph[Node]:
    import networkx

    result: networkx.MultiDiGraph[Node] = networkx.MultiDiGraph()
    for node in graph.nodes:
        result.add_node(node, op=node.op, domain=node.domain, name=node.name)
        captured = [(None, value) for value in node.captures()] if node.bodies else []
        for port, value in [*enumerate(node.inputs), *captured]:
            if value is not None and value.producer is not None and value.graph is graph:
                result.add_edge(value.producer, node, **{"value": value, "out": value.index, "in": port})
    return result
