"""Running models: feeds, verification, stepping and the tools built on it."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from regraft.execute.cache import ActivationCache
    from regraft.execute.comparison import Comparison, compare
    from regraft.execute.dumps import Dump
    from regraft.execute.executor import open_model
    from regraft.execute.feeds import load_feeds
    from regraft.execute.generation import generate_feeds
    from regraft.execute.hooks import analyze
    from regraft.execute.statistics import Statistics
    from regraft.execute.stepping import Stepper
    from regraft.execute.steps import Activation, Step
    from regraft.execute.tolerance import difference
    from regraft.execute.trial import Trial
    from regraft.execute.verification import Verification, verify

# Names are imported on first use, so that a command loads only the tools that it needs.
_HOMES = {
    "cache": "ActivationCache",
    "comparison": "Comparison compare",
    "dumps": "Dump",
    "executor": "open_model",
    "feeds": "load_feeds",
    "generation": "generate_feeds",
    "hooks": "analyze",
    "statistics": "Statistics",
    "stepping": "Stepper",
    "steps": "Activation Step",
    "tolerance": "difference",
    "trial": "Trial",
    "verification": "Verification verify",
}

__all__ = [
    "Activation",
    "ActivationCache",
    "Comparison",
    "Dump",
    "Statistics",
    "Step",
    "Stepper",
    "Trial",
    "Verification",
    "analyze",
    "compare",
    "difference",
    "generate_feeds",
    "load_feeds",
    "open_model",
    "verify",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names.split():
                found = globals()[name] = getattr(importlib.import_module(f"{__name__}.{home}"), name)
                return found
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")


def __dir__() -> list[str]:
    return list(__all__)
