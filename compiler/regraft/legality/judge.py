"""A target's verdict on single nodes of a model that may be changing."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from regraft.errors import Decline
from regraft.ir.expr import op_key
from regraft.ir.flow import function_of
from regraft.ir.model import Model
from regraft.ir.nodes import Node
from regraft.legality.limits import broken_limit
from regraft.legality.target import OTHER_OPS, Check, Target, blaming, failure
from regraft.match.machine import Match
from regraft.match.search import Index


class Judge:
    def __init__(self, model: Model, target: Target) -> None:
        self._model, self.target = model, target
        programs = [program for program in target._programs if program.dialect in (None, model.dialect.name)]
        self._index = Index([(program, program) for program in programs])
        self._pattern_size = max((program.size for program in programs), default=0)
        self._annotated: tuple[set[Node], Check] | None = None  # the nodes that the annotator saw, and its check
        self._annotations: dict[Hashable, str | None] = {}

    def problem(self, node: Node) -> str | None:
        """Why the target does not take the node, by itself or in a match of a pattern. Its bodies do not count."""
        problem = None if is_weight(node) else self.own_problem(node)
        if problem and self._pattern_size and self._is_in_a_match(node):
            return None
        function = function_of(node) if problem is None else None
        if function is not None and (culprit := next(filter(self.problem, function.walk()), None)):
            return f"its function holds {op_key(culprit.op, culprit.domain)}, which is refused"
        return problem

    def own_problem(self, node: Node) -> str | None:
        """Like `problem`, with no regard to patterns and functions."""
        target, key = self.target, op_key(node.op, node.domain)
        if key in target.without:
            return "the op is ruled out"
        if key not in target.ops and OTHER_OPS not in target.ops and target.annotator is None:
            return "the op is not listed, and no pattern takes it" if target.patterns else "the op is not supported"
        if problem := broken_limit(target, node):
            return problem
        if key not in target.ops and target.annotator is not None:
            return self._annotation(node)
        check = target.ops[key if key in target.ops else OTHER_OPS]
        return None if check is None else self._ask(check, node)

    def matches(self, nodes: Iterable[Node]) -> list[Match]:
        """The matches of the target's patterns that start at these nodes. The largest come first."""
        found: list[Match] = []

        def collect(match: Match) -> bool:
            if not any(map(self._is_barred, match.nodes)):
                found.append(match)
            return False

        with blaming(self.target, "to match its patterns"):
            for node in nodes if self._pattern_size else ():
                for program in self._index.candidates(node):
                    program.run(node, collect)
        return sorted((match for match in found if match.nodes), key=lambda match: -len(match.nodes))

    def _is_barred(self, node: Node) -> bool:
        """A pattern makes up for what `ops` says about a node, and for none of the target's limits."""
        return op_key(node.op, node.domain) in self.target.without or broken_limit(self.target, node) is not None

    def _is_in_a_match(self, node: Node) -> bool:
        if node.removed:
            return True  # it cannot be matched any more, and has counted as taken
        roots = {node: None}
        for _ in range(self._pattern_size - 1):
            roots |= dict.fromkeys(reader for root in roots for value in root.outputs for reader in value.consumers)
        return any(node in match.nodes and not why_not_whole(match) for match in self.matches(roots))

    def _annotation(self, node: Node) -> str | None:
        """The annotator looks at the whole model, which is slow. So it looks again only for a new kind of node."""
        kind = (node.facts, *(value and (value.dtype, value.rank) for value in node.inputs))
        if self._annotated is None or node not in self._annotated[0]:
            if kind in self._annotations or node.removed:
                return self._annotations.get(kind)
            self.look_again()
        assert self._annotated is not None
        answer = self._ask(self._annotated[1], node)
        self._annotations[kind] = self._annotations.get(kind) or answer
        return answer

    def look_again(self) -> None:
        """Have the target's annotator see the model as it is now."""
        if self.target.annotator is not None:
            with blaming(self.target, "to look at the model"):
                self._annotated = set(self._model.nodes()), self.target.annotator(self._model)

    def _ask(self, check: Check, node: Node) -> str | None:
        try:
            return None if check(node) else "the target's check refuses it"
        except Decline as reason:
            return str(reason) or "the target's check refuses it"
        except Exception as error:
            raise failure(self.target, f"to check {node}", error) from error


def is_weight(node: Node) -> bool:
    """Whether the format counts the node as a part of a stored weight, as it may the Convert that decompresses one."""
    return len(node.outputs) == 1 and node.outputs[0].weight is not None


def why_not_whole(match: Match) -> str | None:
    """A fused kernel hands out the results of its pattern, and none of the values between its nodes."""
    members = set(match.nodes)
    for node in match.nodes:
        if node.graph is not match.nodes[0].graph:
            return "it fits a pattern, but the match reaches into a body"
        for value in node.outputs:
            if value not in match.results and {reader in members for reader, _ in value.uses} == {True, False}:
                return "it fits a pattern, but a value inside the match is also needed outside it"
    return None
