"""`regraft.explain`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from regraft.errors import UsageError, suggestion
from regraft.ir.model import Model
from regraft.ir.nodes import Node
from regraft.ir.reshaping import InputSizes
from regraft.pipeline.passes import Pass
from regraft.pipeline.registry import Registry, passes_in
from regraft.pipeline.schedule import make_schedule, stages
from regraft.rewrite.explain import Attempt, explain_pass, explain_rule
from regraft.rewrite.rules import GraphPass, Rewriter, Rule


def explain(
    model: Model,
    rule: str | Rule | GraphPass | Pass,
    *,
    node: Node | str | None = None,
    numerics: Literal["exact", "rounding"] | None = None,
    plugins: Sequence[Any] = (),
) -> list[Attempt]:
    """How far each near match of a rule or a pass gets, and why it stops. The model stays as it is.

    An attempt has the name of its `rule`, its `node`, the `matched` nodes, and a `reason`, which is None if it fires.
    """
    if not isinstance(model, Model):
        raise UsageError(f"explain takes what regraft.load returns, not a {type(model).__name__}")
    found = attempts_by_step(model, rule, node, numerics, Registry(plugins))
    return [attempt for _, _, attempts in found for attempt in attempts]


def attempts_by_step(
    model: Model, wanted: str | Rewriter | Pass, at: Node | str | None, numerics: str | None, registry: Registry
) -> Iterator[tuple[Pass, Rewriter, list[Attempt]]]:
    """While a step's attempts are looked at, the model has the sizes that the step saw."""
    if isinstance(wanted, str):
        steps = registry.find_step(wanted)
    else:
        steps = [(item, step) for item in passes_in(wanted) for step in item.steps]
    node = find_node(model, at) if isinstance(at, str) else at
    default = {stage.pass_ for stage in stages(make_schedule(registry, ["default"]))}
    usable = [(item, step) for item, step in steps if step.runs_on(model.dialect.name)]
    if not usable:
        raise UsageError(f"'{getattr(wanted, 'name', wanted)}' does not work on {model.dialect.name} models")
    sizes = InputSizes(model)
    try:
        for item, step in usable:
            if any(stage.open_sizes for stage in stages(make_schedule(registry, [item]))):
                sizes.open()
            else:
                sizes.close()
            attempts = _attempts(model, step, node, numerics or ("guarded" if item in default else "rounding"))
            part = named_rewrite(wanted, item, step)
            yield item, step, [attempt for attempt in attempts if part in (None, attempt.rule)]
    finally:
        sizes.close()


def named_rewrite(wanted: object, item: Pass, step: Rewriter) -> str | None:
    """The one kind of the step's rewrites that is asked for, if not the whole step is."""
    if not isinstance(wanted, str) or wanted.replace("_", "-") == item.name.replace("_", "-"):
        return None
    last = wanted.rpartition("/")[2].replace("-", "_")
    return next((name for name in step.rewrites if name.replace("-", "_") == last), None)


def _attempts(model: Model, step: Rewriter, node: Node | None, policy: str) -> list[Attempt]:
    if isinstance(step, Rule):
        attempts = explain_rule(model, step, policy=policy)
    else:
        assert isinstance(step, GraphPass)
        attempts = explain_pass(model, step, policy)
    if node is None:
        return attempts
    near = [attempt for attempt in attempts if node is attempt.node or node in attempt.matched]
    return near or (explain_rule(model, step, [node], policy) if isinstance(step, Rule) else [])


def find_node(model: Model, name: str) -> Node:
    nodes = {value.name: node for node in model.nodes() for value in node.outputs}
    nodes |= {node.name: node for node in model.nodes()}
    if name not in nodes:
        raise UsageError(f"there is no node or value named '{name}'.{suggestion(name, nodes)}")
    return nodes[name]
