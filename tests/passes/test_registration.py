"""A rule that is left out of its family's list would never run, and no generated test would miss it."""

import importlib
import pkgutil

import regraft_passes
from regraft.pipeline.registry import Registry
from regraft.rewrite.rules import Rewriter
from regraft_passes.opencv import OPENCV4


def defined_rules():
    for module in pkgutil.walk_packages(regraft_passes.__path__, "regraft_passes."):
        for item in vars(importlib.import_module(module.name)).values():
            if isinstance(item, Rewriter):
                yield item


def test_every_rule_of_the_package_is_in_a_registered_pass_or_a_target():
    registry = Registry()
    registered = {rule for item in registry.passes.values() if registry.is_built_in(item) for rule in item.steps}
    own = {rule for item in OPENCV4.lowerings if not isinstance(item, str) for rule in item.steps}
    assert set(defined_rules()) == registered | own
