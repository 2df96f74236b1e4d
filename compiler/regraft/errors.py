"""Everything that regraft raises on purpose."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, TypeAlias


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


class UnknownOp(PatternError):
    """A pattern names an op that the format does not have."""


class InvariantError(RegraftError):
    """A graph breaks one of its invariants."""

    def __init__(self, invariant: str, detail: str, node: object = None) -> None:
        where = "" if node is None else f" at {node}"
        super().__init__(f'invariant "{invariant}" is broken{where}: {detail}')
        self.invariant = invariant
        self.node = node


class PassError(RegraftError):
    """A pass raised, broke an invariant or did not end. The model is as it was before that pass."""

    def __init__(self, detail: str, culprit: str = "") -> None:
        super().__init__(culprit + detail)
        self._detail, self._culprit = detail, culprit

    def without_culprit(self, instead: str) -> str:
        """The message with other words in the place of the names of the pass and the rule."""
        return instead + self._detail if self._culprit else self._detail


class BudgetError(RegraftError):
    """No version of the model keeps its error budget."""


class SamplesError(BudgetError, UsageError):
    """The samples will not do to measure an error by."""


class VerificationError(RegraftError):
    """Two models that should agree do not, or a comparison that was demanded cannot be made."""


class Decline(RegraftError):
    """Raised by a rule, or a helper that it calls, to leave a match alone. The message says why.

    `unless` is a flag of `regraft optimize` under which the rule would fire.
    """

    def __init__(self, *reason: object, unless: str | None = None) -> None:
        super().__init__(*reason)
        self.unless = unless


class Misfit(Decline):
    """The engine's own decline: the replacement has another type or shape, or is not a valid node."""


RefusalKind: TypeAlias = Literal[
    "missing",  # the runtime is not installed, or does not start
    "unknown op",  # it does not have one of the model's ops
    "no kernel",  # it has the op, but not for these types or this version
    "invalid",  # it does not load the model for another reason
    "failed",  # it does not run the model on this feed
    "crash",
    "timeout",
    "memory",
]
BREAKDOWNS: tuple[RefusalKind, ...] = ("crash", "timeout", "memory")


class RuntimeRefusal(RegraftError):
    """A runtime does not load or run a model. `op` is that of the node which failed, if the runtime says."""

    def __init__(self, message: str, kind: RefusalKind = "failed", op: str | None = None) -> None:
        super().__init__(message)
        self.kind, self.op = kind, op

    @property
    def is_at_loading(self) -> bool:
        """Whether it is the model that the runtime refuses, so that no other feed would help."""
        return self.kind in ("missing", "unknown op", "no kernel", "invalid")

    @property
    def is_breakdown(self) -> bool:
        """Whether the runtime broke down, as opposed to giving a reason."""
        return self.kind in BREAKDOWNS


class ShapeError(RegraftError):
    """Raised by a type rule: the node fails on every input, because its operands do not fit."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    import difflib

    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def byte_size(count: int) -> str:
    for unit, size in (("TiB", 2**40), ("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count} B"


def describe_error(error: BaseException) -> str:
    """An exception on one line, with the last place outside regraft and its libraries that it passed."""
    import traceback
    from pathlib import Path

    text = str(error) if isinstance(error, RegraftError) else f"{type(error).__name__}: {error}"
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        is_library = frame.filename.startswith("<") or "numpy" in path.parts or "importlib" in path.parts
        if not is_library and not path.is_relative_to(Path(__file__).parent):
            return f"{text} ({frame.filename}, line {frame.lineno})"
    return text
