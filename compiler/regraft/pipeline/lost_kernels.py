"""Says when the runtime no longer builds a fused or compressed kernel for the result, and which pass is the cause."""

from __future__ import annotations

import bisect
import contextlib
import itertools
from collections.abc import Iterator, Sequence

from regraft.errors import RegraftError
from regraft.execute.sessions.opener import Opener
from regraft.ir.model import Model
from regraft.ir.runtime import Kernels
from regraft.pipeline.manager import Manager
from regraft.pipeline.schedule import Item, stages
from regraft.rewrite.journal import Rewrite


def notes_on_kernels(opener: Opener, result: Model, schedule: Sequence[Item], manager: Manager) -> Iterator[str]:
    """The results are right either way, so a runtime that gives no answer is passed over."""
    if not _interface(opener.original) <= _interface(result):
        return  # it is only a part of the original
    with contextlib.suppress(RegraftError):
        before = opener.kernels(opener.original)
        if before.special and (lost := _lost(before, opener.kernels(result))):
            listed = ", ".join(f"{kind} ({count} of {before.special[kind]})" for kind, count in lost.items())
            runtime = result.dialect.runtime.name
            note = f"The result may be slower: {runtime} no longer builds these kernels for it: {listed}."
            yield " ".join([note, *_advice(opener, before, schedule, manager)])


def _interface(model: Model) -> set[str]:
    return {value.name for value in (*model.graph.inputs, *model.graph.outputs)}


def _lost(before: Kernels, after: Kernels) -> dict[str, int]:
    """A kernel is lost only if others have taken over its work. Otherwise that work has been saved."""
    if not (after.special + after.plain) - (before.special + before.plain):
        return {}
    return dict(sorted((before.special - after.special).items()))


def _advice(opener: Opener, before: Kernels, schedule: Sequence[Item], manager: Manager) -> Iterator[str]:
    """Bisects over the runs of passes, which takes far fewer loads than to bisect over rewrites."""
    from regraft.pipeline.bisection import Replay

    replay, rewrites = Replay(opener.original, schedule, manager), manager.journal.rewrites
    ends = [this for this, following in itertools.pairwise(rewrites) if this.pass_name != following.pass_name]

    def has_lost(last: Rewrite) -> bool:
        return bool(_lost(before, opener.kernels(replay.after(last.number))))

    with contextlib.suppress(RegraftError):
        name = [*ends, rewrites[-1]][bisect.bisect_left(ends, True, key=has_lost)].pass_name
        is_needed = any(stage.pass_.name == name and stage.pass_.lowers for stage in stages(schedule))
        yield f"The first is lost in the pass '{name}'" + ("." if is_needed else f"; add --skip {name} to keep it.")
