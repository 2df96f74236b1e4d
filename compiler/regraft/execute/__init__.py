"""Running models: feeds, verification, stepping and the tools built on it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from regraft.lazy import lazy_exports

if TYPE_CHECKING:
    from regraft.execute.budgets.budget import Budget
    from regraft.execute.budgets.check import within_budget
    from regraft.execute.feeds.files import load_feeds
    from regraft.execute.feeds.generator import generate_feeds
    from regraft.execute.inspection.analyses import analyze
    from regraft.execute.inspection.cache import ActivationCache
    from regraft.execute.inspection.comparison import Comparison, compare
    from regraft.execute.inspection.dumps import Dump
    from regraft.execute.inspection.statistics import Statistics
    from regraft.execute.inspection.step import Activation, Step
    from regraft.execute.inspection.stepper import Stepper
    from regraft.execute.sessions.opening import open_model
    from regraft.execute.verification.tolerance import difference
    from regraft.execute.verification.trial import Trial
    from regraft.execute.verification.verifier import Verification, verify

# Names are imported on first use, so that a command loads only the tools that it needs.
_HOMES = {
    "regraft.execute.budgets.budget": "Budget",
    "regraft.execute.budgets.check": "within_budget",
    "regraft.execute.feeds.files": "load_feeds",
    "regraft.execute.feeds.generator": "generate_feeds",
    "regraft.execute.inspection.analyses": "analyze",
    "regraft.execute.inspection.cache": "ActivationCache",
    "regraft.execute.inspection.comparison": "Comparison compare",
    "regraft.execute.inspection.dumps": "Dump",
    "regraft.execute.inspection.statistics": "Statistics",
    "regraft.execute.inspection.step": "Activation Step",
    "regraft.execute.inspection.stepper": "Stepper",
    "regraft.execute.sessions.opening": "open_model",
    "regraft.execute.verification.tolerance": "difference",
    "regraft.execute.verification.trial": "Trial",
    "regraft.execute.verification.verifier": "Verification verify",
}

__all__ = [
    "Activation",
    "ActivationCache",
    "Budget",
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
    "within_budget",
]

if not TYPE_CHECKING:
    __getattr__, __dir__ = lazy_exports(globals(), _HOMES)
