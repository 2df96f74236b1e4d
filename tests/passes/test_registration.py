"""A rule that is left out of its family's list would never run, and no generated test would miss it."""

import importlib
import pkgutil
import re
from pathlib import Path

import pytest

import regraft
import regraft_passes
from regraft.pipeline.registry import Registry
from regraft.rewrite.rules import Rewriter
from regraft_passes.opencv import OPENCV4
from support import cli, load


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


UNTIDY = """g (float[2] x) => (float[2] y)
<float one = {1}, float spare = {3}, float[2] w = {1, 2}, float[2] v = {1, 2}> {
    dead = Neg(x)  a = Relu(x)  b = Relu(x)  sum = Add(one, one)  size = Shape(x)  wide = Expand(sum, size)
    c = Mul(a, w)  d = Pow(b, v)  y = Sum(c, d, wide)
}"""


def test_every_name_that_a_pass_gives_a_rewrite_is_in_the_catalogue():
    sources = "".join(path.read_text(encoding="utf-8") for path in Path(regraft_passes.__file__).parent.rglob("*.py"))
    given = set(re.findall(r'\.rewrite\(\s*"(\w+)"', sources))
    assert len(re.findall(r"\.rewrite\(", sources)) == len(re.findall(r'\.rewrite\(\s*"\w+"', sources))
    assert given - set(re.findall(r"^\| `(\w+)` \|", cli("passes", "--markdown").output, re.MULTILINE)) == set()
    assert {name for rule in defined_rules() for name in rule.rewrites} <= given


def test_passes_and_explain_know_the_names_in_a_summary(tmp_path):
    regraft.save(load(UNTIDY), tmp_path / "m.onnx")
    fired = regraft.optimize(load(UNTIDY), verify=False).rules_fired
    assert {"unused_node", "common_node", "constant", "known_sizes"} <= {rule for _, rule in fired}
    for name, rule in fired:
        assert re.search(rf"^ +(- )?{rule}\b", cli("passes", name).output, re.MULTILINE)
        assert cli("explain", tmp_path / "m.onnx", f"{name}/{rule}").output.startswith(f"{name}/{rule}: ")


@pytest.mark.parametrize(
    ("name", "expected"), [("unused-node", {"unused_node"}), ("dead_code", {"unused_node", "unused_constants"})]
)
def test_explain_keeps_to_the_kind_of_rewrite_that_is_named(name, expected):
    assert {attempt.rule for attempt in regraft.explain(load(UNTIDY), name)} == expected
