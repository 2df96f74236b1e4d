"""Regions as local functions of one ONNX model."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from regraft.errors import UsageError
from regraft.ir.copying import _copy_functions
from regraft.ir.graph import Declaration, Graph
from regraft.ir.inference import infer_model
from regraft.ir.model import Model
from regraft.ir.ops import facts_of_call
from regraft.targets.partitioning import Region


def check_has_functions(model: Model) -> None:
    if model.dialect.name != "onnx":
        raise UsageError("only an ONNX model can hold its regions as local functions")


def with_functions(model: Model, pieces: Sequence[tuple[Region, Model]]) -> Model:
    """A copy of the model that calls `regraft.TARGET::xpN` in the place of each region."""
    check_has_functions(model)
    twin = model.copy()
    graph, functions = twin.graph, dict(twin.functions)
    twins = dict(zip(model.graph.nodes, graph.nodes, strict=True))
    with twin.transaction():
        for region, piece in pieces:
            domain = f"regraft.{region.target}"
            names = (f"{region.name}_{number}" if number else region.name for number in itertools.count())
            name = next(name for name in names if (domain, name) not in functions)
            _import_opsets(twin, region, piece)
            functions |= {key: _copy_into(twin, own) for key, own in piece.functions.items() if key not in functions}
            made = {value.name for node in region.nodes for value in node.outputs}
            function = functions[domain, name] = _function_of(twin, region, piece, made)
            olds = [graph.value(value.name) for value in function.outputs]
            read = [value for node in region.nodes for value in twins[node].dependencies()]
            for node in region.nodes:
                twin.log.remove_node(twins[node])
            arguments = [graph.value(value.name) for value in function.inputs]
            facts = facts_of_call(name, domain, (inner for node in region.nodes for inner in (node, *node.nested())))
            call = graph.add_node(facts, arguments, {}, [value.name for value in olds], name=twin.fresh_name(name))
            for old, new in zip(olds, call.outputs, strict=True):
                twin.log.set_type(new, old.type, None)
                for reader, index in list(old.uses):
                    twin.log.set_input(reader, index, new)
            graph.prune(value for value in read if value.producer is None)
        twin.update(functions=functions)
        infer_model(twin)
    return twin


def _import_opsets(model: Model, region: Region, piece: Model) -> None:
    for domain, version in piece.opsets.items():
        if domain not in model.opsets:
            model.import_domain(model.graph, domain, version)
        elif model.opsets[domain] != version:
            raise UsageError(
                f"{region.name} cannot be a function: its target's passes changed the opset from"
                f" {model.opsets[domain]} to {version}; raise the whole model's opset first"
            )


def _function_of(model: Model, region: Region, piece: Model, made: set[str]) -> Graph:
    for value in piece.graph.constants:
        if value.const is None:
            raise UsageError(f"{region.name} cannot be a function: it reads the sparse constant {value}")
    function = _copy_into(model, piece.graph)
    function.source, function.own_opsets = None, dict(piece.opsets)
    outputs = [value for value in function.outputs if value.name in made]
    function.set_outputs(outputs, [Declaration()] * len(outputs))
    function.prune(function.constants)
    for value in function.inputs:
        value.default = None
    # Types stored in a function need a newer IR version than functions do.
    for value in (*function.inputs, *function.constants, *(v for node in function.nodes for v in node.outputs)):
        value.source = None
    return function


def _copy_into(model: Model, graph: Graph) -> Graph:
    return _copy_functions(model, {("", ""): graph}, {})["", ""]
