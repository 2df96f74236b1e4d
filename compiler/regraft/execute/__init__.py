"""Running models: feeds, verification, stepping and the tools built on it."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from regraft.execute.executor import open_model
    from regraft.execute.feeds import load_feeds
    from regraft.execute.generation import generate_feeds
    from regraft.execute.tolerance import difference
    from regraft.execute.trial import Trial
    from regraft.execute.verification import Verification, verify

# Names are imported on first use, so that a command loads only the tools that it needs.
_HOMES = {
    "executor": "open_model",
    "feeds": "load_feeds",
    "generation": "generate_feeds",
    "tolerance": "difference",
    "trial": "Trial",
    "verification": "Verification verify",
}

__all__ = ["Trial", "Verification", "difference", "generate_feeds", "load_feeds", "open_model", "verify"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names.split():
                found = globals()[name] = getattr(importlib.import_module(f"{__name__}.{home}"), name)
                return found
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")


def __dir__() -> list[str]:
    return list(__all__)
