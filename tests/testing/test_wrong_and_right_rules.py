"""The test of the tests. docs/testing.md has the command for more seeds."""

from pathlib import Path

import pytest

from regraft.pipeline.registry import Registry
from regraft.testing import search
from regraft.testing.checks import failure_text, steps_of
from regraft.testing.search import examine

WRONG, RIGHT = (steps_of([Path(__file__).with_name(f"{kind}_rules.py")]) for kind in ("wrong", "right"))
CHIPS = Registry([Path(__file__).with_name("chip_rules.py")])


def each(steps):
    return pytest.mark.parametrize(("item", "step"), steps, ids=[step.name for _, step in steps])


def test_the_rules_get_no_help():
    assert len(WRONG) >= 25
    assert not any(step.examples or step.strategy for _, step in WRONG + RIGHT)


@each(WRONG)
def test_a_wrong_rule_is_caught_by_its_results_in_a_small_model(item, step):
    found = examine(item, step).counterexample
    assert found is not None
    assert found.feed is not None, found.problem
    assert len(found.before.graph.nodes) <= 6


@each(RIGHT)
def test_a_right_rule_fires_and_is_not_flagged(item, step, tmp_path):
    outcome = examine(item, step, cases=24)
    assert not outcome.failed, failure_text(outcome, tmp_path)
    assert outcome.fired >= 5


@each(steps_of(["chip-wrong"], CHIPS))
def test_a_wrong_rule_for_a_chip_is_caught_by_its_results(item, step, monkeypatch):
    monkeypatch.setattr(search, "_SHRINK_TRIES", 0)
    found = examine(item, step).counterexample
    assert found is not None
    assert found.want is not None, found.problem


@each(steps_of(["chip-right"], CHIPS))
def test_its_right_twin_passes(item, step, tmp_path):
    outcome = examine(item, step, cases=6)
    assert not outcome.failed, failure_text(outcome, tmp_path)
