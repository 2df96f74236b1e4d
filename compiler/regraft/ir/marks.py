"""What a file says of a value from afar, as ONNX's quantization annotations and sharding specs do.

A value's `source` moves with its name. Its `marks` go to every value that takes its place, whatever that is called.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

import attrs

if TYPE_CHECKING:
    from regraft.ir.edits import Changes
    from regraft.ir.nodes import Value


@attrs.frozen(eq=False)
class Mark:
    """A dialect's reader makes these, and its writer looks for them."""

    claim: Hashable = attrs.field(default=None, kw_only=True)  # values with different claims must stay apart


def hand_on_marks(old: Value, new: Value) -> None:
    if old.marks:
        new.graph.model.log.note(new, "marks", tuple(dict.fromkeys((*new.marks, *old.marks))))


def clash_of_marks(changes: Changes) -> str | None:
    for value, field in changes.assigned:
        if field == "marks" and len({mark.claim for mark in getattr(value, field)} - {None}) > 1:
            return "it would merge values that the file tells apart by their annotations or names"
    return None
