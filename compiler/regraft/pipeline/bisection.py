"""Finds the rewrite that made a difference, and cuts a small model that shows it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from regraft.dialects import save
from regraft.errors import FileError, RegraftError, VerificationError
from regraft.execute.feeds.files import Feed, save_feeds
from regraft.execute.sessions.opener import Opener
from regraft.execute.sessions.subgraph import read_outside
from regraft.execute.verification.examiner import Difference
from regraft.execute.verification.verifier import Verification, Verifier
from regraft.files.writing import check_writable
from regraft.ir.census import estimated_bytes
from regraft.ir.copying import extract
from regraft.ir.edits import Changes
from regraft.ir.model import Model
from regraft.ir.nodes import RESULTS, Node
from regraft.ir.order import top_level_node
from regraft.ir.types import DType, TensorType
from regraft.pipeline.manager import Manager
from regraft.pipeline.schedule import Item, Stage, stages
from regraft.rewrite.journal import Journal, Rewrite

_RINGS = 4  # how far around the rewritten nodes a reproducer may reach
_LISTED_NODES = 6


class WrongRewrite(VerificationError):
    """A difference, with the first rewrite that causes it and a model on whose `feeds` that rewrite goes wrong."""

    def __init__(self, message: str, rewrite: Rewrite | None, reproducer: Model, feeds: Sequence[Feed]) -> None:
        super().__init__(message)
        self.rewrite, self.reproducer, self.feeds = rewrite, reproducer, feeds

    def write_reproducer(self, stem: Path) -> list[Path]:
        """Write the model and its feeds, under `stem` with their suffixes added."""
        stem = Path(stem)
        paths = [stem.with_name(stem.name + suffix) for suffix in (self.reproducer.dialect.suffixes[0], ".npz")]
        for path in paths:
            check_writable(path)
        try:
            save_feeds(self.feeds, paths[1])
        except (OSError, ValueError) as error:
            raise FileError(f"cannot write {paths[1]}: {getattr(error, 'strerror', None) or error}") from error
        save(self.reproducer, paths[0])
        return paths


class Replay:
    """Repeats the start of a run on copies of its input."""

    def __init__(self, original: Model, schedule: Sequence[Item], manager: Manager) -> None:
        self.original, self.schedule = original, schedule
        self.journal, self._numerics = manager.journal, manager.numerics
        self._target = manager.judge.target if manager.judge else None
        self.touched: set[str] = set()  # the outer nodes that the last replayed rewrite removed or rewired

    def after(self, count: int) -> Model:
        """The model after that many rewrites."""
        model = self.original.copy()
        journal = Journal(
            self.journal.start_bytes, self.journal.states, stop_after=count, sampling=self.journal.sampling
        )

        def remember(rewrite: Rewrite, changes: Changes) -> None:
            if rewrite.number == count:
                nodes = [node for node in changes.removed if node.graph.root is model.graph] or changes.rewired
                outer = (top_level_node(node) for node in nodes if node.facts is not RESULTS or node.graph.owner)
                self.touched = {changes.renamed.get(v, v.name) for node in outer for v in node.outputs if v.name}

        journal.listeners.append(remember)
        Manager(model, journal, self._numerics, target=self._target).run(self.schedule)
        return model

    def alone(self, stage: Stage, model: Model) -> Model:
        """A copy of another model after one pass."""
        model = model.copy()
        stage = attrs.evolve(stage, by_default=False, open_sizes=False)  # a piece's inputs hide how its sizes relate
        Manager(model, Journal(estimated_bytes(model)), self._numerics).run([stage])
        return model


def blame(replay: Replay, numbers: range, found: Verification, all_outputs: bool) -> WrongRewrite:
    """The error for a difference that the rewrites with these numbers have made."""
    reference = found._reference
    assert reference is not None
    good, bad, problem = numbers.start - 1, numbers.stop - 1, None
    try:
        while bad - good > 1:
            middle = (good + bad) // 2
            if seen := reference.judge(replay.after(middle), all_outputs).problem:
                bad, problem = middle, seen
            else:
                good = middle
        before, wrong = replay.after(good), replay.after(bad)
        problem = problem or reference.judge(wrong, all_outputs).problem
    except RegraftError:
        problem = None
    if problem is None or not numbers:
        message = f"{found.summary}\nNo rewrite can be named, because the passes do not do the same when run again."
        return WrongRewrite(message, None, reference.model, found.feeds)
    small = _small_reproducer(replay, _stage_of(replay, bad), before, found.feeds[0], reference.numerics)
    return _naming(replay, bad, found.summary, *(small or (before, found.feeds)))


def accuse(replay: Replay, wrong: Difference, whole: Verification, numerics: str) -> WrongRewrite:
    """The error for a rewrite whose own result is wrong. `whole` is what comparing the outputs has shown."""
    number, summary = wrong.claim.number, whole.summary
    if whole.status != "differs":
        summary = f"an inner result differs on {wrong.label}: value '{wrong.claim.name}': {wrong.problem}"
    stage, before = _stage_of(replay, number), None
    with contextlib.suppress(RegraftError):
        before = replay.after(number - 1)
        replay.after(number)
        if small := _small_reproducer(replay, stage, before, wrong.episode[0], numerics):
            return _naming(replay, number, summary, *small)
    if wrong.part is not None:
        with contextlib.suppress(RegraftError):
            if before is None or _goes_wrong(replay, stage, wrong.part, wrong.feed, numerics):
                return _naming(replay, number, summary, wrong.part, [wrong.feed])
    return _naming(replay, number, summary, before or replay.original, wrong.episode)


def _stage_of(replay: Replay, number: int) -> Stage:
    name = replay.journal.rewrites[number - 1].pass_name
    return next(stage for stage in stages(replay.schedule) if stage.pass_.name == name)


def _naming(replay: Replay, number: int, summary: str, reproducer: Model, feeds: Sequence[Feed]) -> WrongRewrite:
    rewrite = replay.journal.rewrites[number - 1]
    lines = [
        summary,
        f"The first wrong rewrite is number {number} of {len(replay.journal.rewrites)}:"
        f" pass '{rewrite.pass_name}', rule '{rewrite.rule}'.",
    ]
    for verb, nodes in (("removed", rewrite.removed), ("made", rewrite.made)):
        if nodes:
            lines.append(f"  it {verb} {_listed(nodes)}")
    if _stage_of(replay, number).by_default:
        lines.append(f"To go on without that pass, add --skip {rewrite.pass_name}.")
    return WrongRewrite("\n".join(lines), rewrite, reproducer, feeds)


def _listed(nodes: Sequence[tuple[str, str]]) -> str:
    more = len(nodes) - _LISTED_NODES
    return ", ".join(f"{op} '{name}'" for op, name in nodes[:_LISTED_NODES]) + (f" and {more} more" if more > 0 else "")


def _small_reproducer(
    replay: Replay, stage: Stage, model: Model, feed: Feed, numerics: str
) -> tuple[Model, list[Feed]] | None:
    """The smallest neighbourhood of the rewrite on which its pass alone is seen to go wrong."""
    core = {node for node in model.graph.nodes if any(value.name in replay.touched for value in node.outputs)}
    for nodes in _neighbourhoods(core):
        try:
            part = extract(model, nodes, read_outside(nodes))
            feeds = [_values_at(model, part, feed)]
            if _goes_wrong(replay, stage, part, feeds[0], numerics):
                return part, feeds
        except RegraftError:
            continue
    return None


def _goes_wrong(replay: Replay, stage: Stage, part: Model, feed: Feed, numerics: str) -> bool:
    return Verifier(part, replay.alone(stage, part), [feed], numerics, {}).run().status == "differs"


def _neighbourhoods(nodes: set[Node]) -> Iterator[set[Node]]:
    """The nodes; then also those that feed them; then also those that read them; and so on."""
    if nodes:
        yield nodes
    for ring in range(2 * _RINGS):
        if ring % 2:
            near = {top_level_node(reader) for node in nodes for value in node.outputs for reader in value.consumers}
        else:
            near = {value.producer for node in nodes for value in node.dependencies() if value.producer}
        if not near <= nodes:
            nodes = nodes | near
            yield nodes


def _values_at(model: Model, part: Model, feed: Mapping[str, Any]) -> Feed:
    """What the inputs of `part` hold when the whole model runs. They take their types from that where they lack one."""
    inner = [model.graph.value(value.name) for value in part.graph.inputs]
    known = dict(feed)
    if computed := [value for value in inner if value.producer is not None]:
        probe = extract(model, model.graph.nodes, computed, model.graph.inputs)
        probe.graph.prune(probe.graph.nodes)
        names = {value.name for value in probe.graph.inputs}
        known |= Opener(model).open(probe).run({name: item for name, item in feed.items() if name in names})
    for value in part.graph.inputs:
        item = known.get(value.name)
        if isinstance(item, np.ndarray) and (value.dtype is None or value.shape is None):
            part.graph.set_input_types({value: TensorType(DType.of(item.dtype), item.shape)})
    return {value.name: known[value.name] for value in part.graph.inputs if value.name in known}
