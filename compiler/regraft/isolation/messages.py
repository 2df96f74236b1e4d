"""What the two processes send each other, as pickles."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from regraft.errors import RefusalKind


class Request(NamedTuple):
    """Make the object `key` from the class `name`, call a method of it, or drop it. Only a drop gets no answer."""

    verb: Literal["create", "call", "drop"]
    key: int | None  # None: `name` is a function of the runtime's module
    name: str = ""
    arguments: tuple[Any, ...] = ()


class Refused(NamedTuple):
    """The answer in the place of a result: the arguments of a RuntimeRefusal."""

    message: str
    kind: RefusalKind
    op: str | None = None


class Packed(NamedTuple):
    """A tensor as the bytes that its runtime holds, which also serves for the types that NumPy lacks."""

    type: int | str  # as the runtime names it
    shape: tuple[int, ...]
    data: Any  # a vector of uint8
