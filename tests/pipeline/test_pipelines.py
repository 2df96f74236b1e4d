"""The registry, plugins, pipeline files, options and observers."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Literal

import pytest

import regraft
from regraft import Observer, Pass, UsageError, Var, graph_pass, rule
from regraft.dialects.onnx import op
from support import cli, load, ops

EXAMPLE = Path(__file__).parents[2] / "examples/model.onnx"
MODEL = "g (float[3] x) => (float[3] y) { a = Identity(x)  b = Relu(a)  y = Abs(b) }"
PLUGIN = '''
from regraft import Var, rule
from regraft.dialects.onnx import op

@rule(op.Abs(op.Relu(Var("x")).named("relu")), numerics="{numerics}")
def abs_of_relu(relu):
    """Relu is never negative."""
    return relu.output
'''


def passes_run(*arguments, **settings):
    return [run.name for run in regraft.optimize(load(MODEL), *arguments, verify=False, **settings).passes]


def idle(name, **order):
    return Pass(name, [graph_pass(numerics="exact", name="idle")(lambda model: None)], **order)


def written(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def test_passes_run_in_the_given_order():
    assert passes_run(["remove-identities", "fold-constants"]) == ["remove-identities", "fold-constants"]
    assert passes_run("") == []
    assert "fold-constants" not in passes_run(skip=["fold-constants"])


@pytest.mark.parametrize(("numerics", "left"), [("exact", ["Relu"]), ("changes", ["Relu", "Abs"])])
def test_a_plugin_file_joins_the_default_pipeline_unless_it_changes_results(tmp_path, numerics, left):
    model = load(MODEL)
    regraft.optimize(model, plugins=[written(tmp_path / "mine.py", PLUGIN.format(numerics=numerics))])
    assert ops(model) == left


def test_constraints_place_a_plugin():
    order = passes_run(plugins=[idle("late", after=["merge-slices", "unknown"]), idle("early", before="late")])
    assert order.index("early") < order.index("merge-slices") < order.index("late")


def test_a_cycle_of_constraints_is_printed():
    with pytest.raises(UsageError, match="cycle: a -> b -> c -> a"):
        passes_run(plugins=[idle("a", before="b"), idle("b", before="c"), idle("c", before="a")])


def test_two_passes_with_one_name_are_an_error_that_names_both(tmp_path):
    files = [written(tmp_path / name, PLUGIN.format(numerics="exact")) for name in ("one.py", "two.py")]
    with pytest.raises(UsageError, match=r"two passes are named 'abs-of-relu'.*one\.py.*two\.py"):
        passes_run(plugins=files)


def test_a_plugin_that_fails_to_import_is_reported_and_stops_nothing(tmp_path):
    broken = written(tmp_path / "broken.py", "\nimport not_installed")
    result = cli("optimize", EXAMPLE, "-o", tmp_path / "out.onnx", "--plugin", broken)
    assert result.exit_code == 0
    assert "not_installed" in result.output and "broken.py, line 2" in result.output


def test_installed_plugins_are_listed_and_run_only_when_named(tmp_path):
    written(tmp_path / "installed_rules.py", PLUGIN.format(numerics="exact"))
    (info := tmp_path / "vendor_kit-1.dist-info").mkdir()
    written(info / "METADATA", "Metadata-Version: 2.1\nName: vendor-kit\nVersion: 1\n")
    written(info / "entry_points.txt", "[regraft.passes]\ngood = installed_rules\nbad = gone\n")
    command, environment = [sys.executable, "-m", "regraft", "passes"], os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert ["abs-of-relu", "vendor-kit", "onnx", "exact"] in [line.split() for line in done.stdout.splitlines()]
    assert "the plugin 'bad' of vendor-kit cannot be imported" in done.stderr


def test_options_are_typed():
    seen = {}

    @graph_pass(numerics="exact")
    def tuned(model, *, count=1, on=False, mode: Literal["a", "b"] = "a", names: tuple[str, ...] = ()):
        seen.update(count=count, on=on, mode=mode, names=names)

    passes_run(plugins=[tuned], options={"tuned": {"count": "3", "on": "yes", "mode": "b", "names": "p,q"}})
    assert seen == {"count": 3, "on": True, "mode": "b", "names": ("p", "q")}
    for options, message in (({"count": "x"}, "takes int"), ({"mode": "c"}, "takes"), ({"cuont": 1}, "mean 'count'")):
        with pytest.raises(UsageError, match=message):
            passes_run(plugins=[tuned], options={"tuned": options})


def test_observers_see_each_pass_and_rewrite():
    events = []

    class Log(Observer):
        def before_pass(self, name, model):
            events.append(name)

        def after_rewrite(self, rewrite, changes):
            events.append((rewrite.number, rewrite.rule, [node.op for node in changes.removed]))

        def after_pass(self, run, model):
            events.append(run.rewrites)

    passes_run(["remove-identities"], observers=[Log()])
    assert events == ["remove-identities", (1, "identity", ["Identity"]), 1]


def test_a_group_repeats_until_nothing_changes_or_for_its_rounds():
    x = Var("x")
    to_max = rule(op.Relu(x), numerics="exact", name="to_max")(lambda x: op.Max(x, 0))
    to_clip = rule(op.Max(x, 0), numerics="exact", name="to_clip")(lambda x: op.Clip(x, 0))
    for group, result in (([to_clip, to_max], "Clip"), ({"repeat": [to_clip, to_max], "rounds": 1}, "Max")):
        model = load(MODEL)
        regraft.optimize(model, [group])
        assert ops(model)[1] == result


# A file as version 1 of the format was first described. It must open in every release.
VERSION_1 = """version = 1
passes = [
    "inline-functions",  # a comment: größe
    { repeat = ["remove-identities", { name = "fold-constants", options = { max_bytes = 4096 } }], rounds = 2 },
    "default",
]

[options.fold-constants]
max_bytes = 1024
"""


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_pipeline_file(tmp_path, encoding, newline):
    (tmp_path / "p.toml").write_text(VERSION_1, encoding=encoding, newline=newline)
    order = passes_run(pipeline=tmp_path / "p.toml")
    assert order[:3] == ["inline-functions", "remove-identities", "fold-constants"]
    assert "simplify-layout" in order


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('passes = ["fold-constant"]', "Did you mean 'fold-constants'"),
        ('passes = ["default"]\n[options.fold-constants]\nmax_byte = 1', "Did you mean 'max_bytes'"),
        ('passes = [{ name = "fold-constants", options = { max_bytes = "many" } }]', "takes int"),
        ('pases = ["default"]', "Did you mean 'passes'"),
        ('passes = "default"', "cannot be"),
        ("passes = [3]", "a step is a name"),
        ('version = 2\npasses = ["default"]', "version is 2"),
        ("passes = [", "not TOML"),
        ("", "needs a list"),
    ],
)
def test_a_wrong_pipeline_file_is_refused(tmp_path, text, message):
    result = cli("optimize", EXAMPLE, "-o", tmp_path / "out.onnx", "--pipeline", written(tmp_path / "p.toml", text))
    assert result.exit_code == 2
    assert message in result.output and "p.toml" in result.output
    assert not (tmp_path / "out.onnx").exists()


def test_the_report_lists_each_rewrite_with_its_nodes(tmp_path):
    arguments = [
        "--passes",
        "fuse-conv-bias,fuse-batch-norm",
        "--report",
        tmp_path / "r.json",
        "--dump-after",
        tmp_path / "d",
    ]
    assert cli("optimize", EXAMPLE, "-o", tmp_path / "out.onnx", *arguments).exit_code == 0
    report = json.loads((tmp_path / "r.json").read_text())
    assert (report["version"], report["before"]["nodes"], report["after"]["nodes"]) == (1, 17, 15)
    first = report["rewrites"][0]
    assert (first["number"], first["pass"]) == (1, "fuse-conv-bias")
    assert first["removed"] == [{"op": "Add", "name": "bias2"}, {"op": "Conv", "name": "conv2"}]
    assert first["made"] == [{"op": "Conv", "name": "bias2"}]
    dumps = {path.name: len(ops(regraft.load(path))) for path in (tmp_path / "d").iterdir()}
    assert dumps == {"001-fuse-conv-bias.onnx": 16, "002-fuse-batch-norm.onnx": 15}


@rule(op.Relu(Var("x")), numerics="exact")
def relu_as_max(x, *, floor: int = 1):
    return op.Max(x, floor)


@pytest.mark.parametrize("passes", [relu_as_max, [relu_as_max], [[relu_as_max]], [{"repeat": [relu_as_max]}]])
def test_a_rule_that_is_given_directly_takes_options_and_can_be_skipped(passes):
    model = load(MODEL)
    assert not regraft.optimize(model, passes, skip=["relu-as-max"]).rewrites
    regraft.optimize(model, passes, options={"relu-as-max": {"floor": 0}}, verify=True)
    assert "Max" in ops(model)


def test_one_plugin_needs_no_list(tmp_path):
    plugin = written(tmp_path / "mine.py", PLUGIN.format(numerics="exact"))
    assert "abs-of-relu" in passes_run(plugins=str(plugin))


def test_a_rewrite_that_was_made_has_no_reason_against_it():
    @graph_pass(numerics="exact")
    def drop(model, context):
        with context.rewrite("drop", node := model.graph.nodes[0]) as step:
            model.graph.remove(node)
        context.note(f"{step.done} {step.reason!r}")

    assert regraft.optimize(load(MODEL), [drop], verify=False).notes == ("True ''",)


def test_a_rule_that_changes_results_costs_no_copy_of_the_model(monkeypatch):
    signs = regraft.rule(op.Relu(regraft.Var("x")), numerics="changes", name="signs")(lambda x: op.Sign(x))
    model = load("g (float[3] x) => (float[3] y) { y = Relu(x) }")
    monkeypatch.delattr(regraft.Model, "copy")
    assert len(regraft.optimize(model, [signs], verify=False).rewrites) == 1
