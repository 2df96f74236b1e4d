"""The words for why a rewrite was not checked, each with advice only where that can help."""

from __future__ import annotations

from regraft.execute.sessions.scene import Failure, Scene
from regraft.execute.verification.branches import describe_body
from regraft.execute.verification.coverage import Obstacle
from regraft.execute.verification.witness import Claim, without_suffixes
from regraft.ir.flow import Flow
from regraft.ir.graph import Graph
from regraft.ir.nodes import Node

REACHING = "give feeds that reach it with --inputs"
REAL_FEEDS = "give feeds on which it varies with --inputs"
UNNUMBERED_EDITS = Obstacle(
    "its pass also changed values outside its numbered rewrites", "make all such edits inside context.rewrite"
)


def hardly_varies(claim: Claim, differs_on_random: bool) -> Obstacle:
    doubt = ", and differs on random operands" if differs_on_random else ""
    return Obstacle(f"the result '{claim.name}' is empty, NaN or nearly constant on every feed{doubt}", REAL_FEEDS)


def not_reached(graph: Graph) -> Obstacle:
    if graph.owner is not None and not graph.owner.facts.known:
        return Obstacle(without_suffixes(f"regraft cannot run {describe_body(graph)}, as it does not know that op"))
    if graph in graph.model.functions.values() and not Flow(graph.model).calls(graph):
        return Obstacle(f"nothing calls {describe_body(graph)}")
    return Obstacle(without_suffixes(f"no feed reaches {describe_body(graph)}"), REACHING)


def not_run(failure: Failure, claim: Claim, scene: Scene) -> Obstacle:
    node = failure.node
    if node is None:
        return Obstacle(without_suffixes(failure.reason))
    if failure.is_at_loading:
        return _lacking(node)
    if scene.is_forced:
        return not_reached(claim.graph)
    if scene.made_up:
        cause = _lacking(next(iter(scene.made_up)))
        reason = f"{cause.reason}, and {node} fails on the results that were made up for it"
        return Obstacle(without_suffixes(reason), cause.advice)
    return Obstacle(without_suffixes(f"{node} fails on the feeds"), "give feeds that run with --inputs")


def _lacking(node: Node) -> Obstacle:
    advice = "a plugin can give that op a kernel" if node.domain else "use a runtime that has that op for these types"
    return Obstacle(without_suffixes(f"{node.graph.model.dialect.runtime.name} cannot run {node}"), advice)
