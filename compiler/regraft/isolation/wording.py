"""Puts the runtime's name in front of what went wrong."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from regraft.errors import RuntimeRefusal


@contextlib.contextmanager
def refusals(runtime: str, failure: str, install: str) -> Iterator[None]:
    """`failure` is a phrase such as "cannot load it", and `install` says how to get a runtime that is missing."""
    try:
        yield
    except RuntimeRefusal as refusal:
        if refusal.kind == "missing":
            raise RuntimeRefusal(f"{runtime} cannot be started ({refusal}); {install}", "missing") from None
        raise RuntimeRefusal(f"{runtime} {failure}: {refusal}", refusal.kind, refusal.op) from None
