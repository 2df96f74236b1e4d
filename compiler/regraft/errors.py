"""Everything that regraft raises on purpose."""

from __future__ import annotations

from collections.abc import Iterable


class RegraftError(Exception):
    """A model or a rewrite failed a check. `status` is the exit status of the command line."""

    status = 1


class UsageError(RegraftError, ValueError):
    """A bad call: an unknown name, a wrong option, feeds that do not fit."""

    status = 2


class FileError(RegraftError):
    """A file cannot be read or written."""

    status = 2


class PatternError(UsageError):
    """A pattern or a rule is malformed."""


class InvariantError(RegraftError):
    """A graph breaks one of its invariants."""

    def __init__(self, invariant: str, detail: str, node: object = None) -> None:
        where = "" if node is None else f" at {node}"
        super().__init__(f'invariant "{invariant}" is broken{where}: {detail}')
        self.invariant = invariant
        self.node = node


class PassError(RegraftError):
    """A pass raised, broke an invariant or did not end. The model is as it was before that pass."""


class VerificationError(RegraftError):
    """Two models that should agree do not, or a comparison that was demanded cannot be made."""


class Decline(RegraftError):
    """Raised by a rule, or a helper that it calls, to leave a match alone. The message says why."""


class ShapeError(RegraftError):
    """Raised by a type rule: the node fails on every input, because its operands do not fit."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    import difflib

    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
