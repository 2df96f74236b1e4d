"""Every registered rule and whole-graph pass gets its generated test. `regraft test-rules` runs them at full length."""

import pytest

from regraft.pipeline.registry import Registry
from regraft.testing.checks import failure_text, steps_of
from regraft.testing.search import examine

REGISTRY = Registry()
STEPS = steps_of(item for item in REGISTRY.passes.values() if REGISTRY.is_built_in(item))


@pytest.mark.parametrize(("item", "step"), STEPS, ids=[f"{item.name}/{step.name}" for item, step in STEPS])
def test_it_fires_and_is_right(item, step, tmp_path):
    outcome = examine(item, step, cases=12)
    assert not outcome.failed, failure_text(outcome, tmp_path)
    assert outcome.fired
    assert outcome.refused is None, str(outcome.refused)
