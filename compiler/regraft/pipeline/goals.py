"""From the arguments that say where a model is going to one target, and the last check against it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import attrs

from regraft.errors import RegraftError, UsageError, counted
from regraft.ir.expr import op_key
from regraft.ir.model import Model
from regraft.legality.judge import Judge
from regraft.legality.leftovers import illegal_nodes, listing
from regraft.legality.target import OTHER_OPS, Target
from regraft.rewrite.journal import Journal

_UNNAMED = "given"  # the name of a target that only options describe


def target_for(
    model: Model, given: Any, without: Sequence[str], opset: int | None, plugins: Sequence[Any]
) -> Target | None:
    """None if nothing restricts the result. An opset does so only if it is earlier than the model's."""
    if given is None and not without and opset is None:
        return None
    from regraft.legality.files import check_op_names
    from regraft.legality.registry import resolve

    target = None if given is None else resolve(model, named_target(given, plugins))[0]
    if target is not None and target.opset is not None:
        if model.dialect.name != "onnx":
            raise UsageError(f"the target '{target.name}' states an ONNX opset, and the model is {model.dialect.name}")
        if opset not in (None, target.opset):
            raise UsageError(f"the target '{target.name}' has opset {target.opset}, so the result cannot have {opset}")
    is_lowered = opset is not None and model.dialect.name == "onnx" and opset < model.opsets.get("", opset)
    if target is None and not without and not is_lowered:
        return None
    target = target or Target(_UNNAMED, [OTHER_OPS])
    target = attrs.evolve(target, without=(*target.without, *without), opset=target.opset or opset)
    try:
        check_op_names(without, {op_key(node.op, node.domain) for node in model.nodes()})
    except UsageError as error:
        raise UsageError(f"--without: {error}") from None
    return target


def named_target(given: Any, plugins: Sequence[Any]) -> Any:
    """A path names a TOML file. Any other text names an installed target, or one of the plugins."""
    from regraft.legality.files import read_target_file
    from regraft.legality.registry import find_targets

    if isinstance(given, os.PathLike) or (isinstance(given, str) and given.lower().endswith(".toml")):
        return read_target_file(given)
    if not isinstance(given, str):
        return given
    return find_targets([plugin for plugin in plugins if isinstance(plugin, str | os.PathLike | ModuleType | Target)])[
        given
    ]


def describe_target(target: Target) -> str:
    return "the target" if target.name == _UNNAMED else f"the target '{target.name}'"


def wrong_opset(model: Model, target: Target) -> str | None:
    opset = model.opsets.get("", target.opset)
    if target.opset in (None, opset):
        return None
    return f"{describe_target(target)} has opset {target.opset}, and the model has {opset}."


def check_legal(model: Model, judge: Judge, journal: Journal, must_be_legal: bool) -> None:
    """Note the outcome, or raise RegraftError with the list of what is left."""
    illegal, target = illegal_nodes(model, judge), describe_target(judge.target)
    if illegal and must_be_legal:
        head = f"{target} does not take {counted(len(illegal), 'node')} that no lowering could replace:"
        raise RegraftError("\n".join([head, *listing(model, illegal, journal.lowerings_declined)]))
    if must_be_legal and (problem := wrong_opset(model, judge.target)):
        raise RegraftError(f"{problem} Only the pass 'lower-opset' takes a model to an earlier one, so do not skip it.")
    outcome = f"does not take {counted(len(illegal), 'node')}" if illegal else "takes every node"
    journal.note(f"T{target[1:]} {outcome}.")
