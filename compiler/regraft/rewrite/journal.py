"""The record of a run: its numbered rewrites, and why others were not made."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import attrs

from regraft.ir.edits import Changes
from regraft.rewrite.rules import Numerics

if TYPE_CHECKING:
    from regraft.rewrite.context import RewriteScope


@attrs.frozen
class Rewrite:
    """One numbered change. Nodes are given as (op, name)."""

    number: int  # from 1, through a whole run
    pass_name: str
    rule: str
    numerics: Numerics
    removed: tuple[tuple[str, str], ...]
    made: tuple[tuple[str, str], ...]
    renames: Mapping[str, str]  # a value that is gone, to the equal value that its readers read now


class Halt(Exception):
    """The run has made as many rewrites as it was asked to."""


@attrs.define
class Journal:
    """What the passes of one run share."""

    start_bytes: int
    states: Mapping[str, str] = attrs.field(factory=dict)
    stop_after: int | None = None
    listeners: list[Callable[[Rewrite, Changes], None]] = attrs.field(factory=list)
    rewrites: list[Rewrite] = attrs.field(factory=list)
    notes: list[str] = attrs.field(factory=list)
    declines: dict[str, str] = attrs.field(factory=dict)  # for each pass, the first reason that it gave
    attempts: list[RewriteScope] | None = None  # collects every rewrite that is tried, if it is a list
