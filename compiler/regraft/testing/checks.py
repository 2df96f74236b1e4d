"""The generated tests as a user calls them: one check, or one pytest test for each rule."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, cast

from regraft.errors import FileError, UsageError
from regraft.pipeline.passes import Pass
from regraft.pipeline.registry import Registry, passes_in
from regraft.plugins.loader import required_plugins
from regraft.rewrite.rules import Rewriter
from regraft.testing.outcome import Outcome
from regraft.testing.search import CASES, examine

FAILURES = Path("regraft-failures")
_EXAMPLES_PER_SEED = 50  # so that Hypothesis' default of 100 means two searches


def check_pass(source: Any, *, cases: int = CASES, seed: int = 0) -> None:
    """Raise AssertionError unless every rule and whole-graph pass of `source` fires, and is right where it does.

    `source` is a rule, a whole-graph pass, a Pass, a plugin's module or file, or the name of an installed pass.
    """
    __tracebackhide__ = True
    for item, step in steps_of([source]):
        _require(examine(item, step, cases, seed), seed)


def rule_tests(*sources: Any) -> Callable[..., None]:
    """`test_rules = rule_tests(my_plugin)` in a test file gives each rule and whole-graph pass a Hypothesis test.

    The sources are as for `check_pass`. Hypothesis draws the seed of each search, and its profile says how many.
    """
    import hypothesis
    import pytest
    from hypothesis import strategies

    steps = steps_of(sources)

    @pytest.mark.parametrize(("item", "step"), steps, ids=[f"{item.name}/{step.name}" for item, step in steps])
    @hypothesis.settings(
        max_examples=max(hypothesis.settings().max_examples // _EXAMPLES_PER_SEED, 1),
        phases=(hypothesis.Phase.reuse, hypothesis.Phase.generate),  # the search shrinks the model itself
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(seed=strategies.integers(0, 2**31))
    def test(item: Pass, step: Rewriter, seed: int) -> None:
        __tracebackhide__ = True
        outcome = examine(item, step, CASES, seed)
        if outcome.skipped:
            pytest.skip(outcome.notes[0])
        _require(outcome, seed)

    return cast("Callable[..., None]", test)


def steps_of(sources: Iterable[Any], registry: Registry | None = None) -> list[tuple[Pass, Rewriter]]:
    """The rules and whole-graph passes that the sources name, each once and with its pass."""
    found: dict[Rewriter, Pass] = {}
    for source in sources:
        if isinstance(source, str) and not source.endswith(".py"):
            steps = (registry or Registry()).find_step(source)
        else:
            is_file = isinstance(source, str | Path)
            passes = required_plugins([source], passes_in)[0].items if is_file else passes_in(source)
            steps = [(item, step) for item in passes for step in item.steps]
        if not steps:
            raise UsageError(f"there is no rule or pass in {getattr(source, '__name__', source)}")
        found |= {step: item for item, step in steps if step not in found}
    if not found:
        raise UsageError("name what is to be tested: a plugin's module, a pass or a rule")
    return [(item, step) for step, item in found.items()]


def failure_text(outcome: Outcome, folder: Path) -> str:
    """What went wrong. A counterexample is saved in `folder`."""
    if outcome.counterexample is None:
        return outcome.untested or ""
    try:
        paths = outcome.counterexample.save(folder, re.sub(r"[^\w-]", ".", outcome.name))
        saved = f"saved as {' and '.join(map(str, paths))}"
    except (OSError, FileError) as error:
        saved = f"it could not be saved: {error}"
    return f"{outcome.counterexample}\n{saved}"


def _require(outcome: Outcome, seed: int) -> None:
    __tracebackhide__ = True
    if outcome.failed:
        raise AssertionError(f"{outcome.name} (seed {seed}): {failure_text(outcome, FAILURES)}")
    for warning in outcome.warnings:
        warnings.warn(f"{outcome.name} (seed {seed}): {warning}", stacklevel=3)
