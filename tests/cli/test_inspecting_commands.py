"""`regraft run`, `dump`, `stats` and `compare`, and the pages that `--report` writes."""

import base64
import csv
import hashlib
import html.parser
import io
import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from support import cli, normal, parse, run
from support.specimens import CASES, LAYERS, SAMPLES, both_formats, floats, network, saved, saved_feeds

AWKWARD = ['</td><script>alert("x")</script>', "../../up", "=1+1", '\x1b[2J"]; n0 -> n0 [x="\\']
FEEDS = ("--inputs", "feeds.npz")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(network(), tmp_path / "good.onnx")
    saved(network(0.1), tmp_path / "bad.onnx")
    saved_feeds(SAMPLES, tmp_path / "feeds.npz")


def succeeds(*arguments):
    result = cli(*arguments)
    assert result.exit_code == 0, result.output
    return result


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.source = Path(path).read_text(encoding="utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)

    def having(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]

    def check_stands_alone(self):
        """It loads nothing, and its one script is the one that its policy admits."""
        assert all("src" not in pairs and pairs.get("href", "#").startswith("#") for _, pairs in self.tags)
        assert "url(" not in self.source
        (script,) = re.findall(r"<script>(.*?)</script>", self.source, re.DOTALL)
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        assert any(f"script-src 'sha256-{digest}'" in meta.get("content", "") for meta in self.having("meta"))


@both_formats
def test_run_saves_each_sample(suffix):
    succeeds("run", saved(network(), Path(f"m{suffix}")), *FEEDS, "-o", "out.npz")
    with np.load("out.npz") as outputs:
        assert outputs.files == ["0/y", "1/y"]
        for number, feeds in enumerate(SAMPLES):
            np.testing.assert_allclose(outputs[f"{number}/y"], run(network(), feeds)[0], rtol=1e-5, strict=True)


@pytest.mark.parametrize("source", ["samples/0.npy", "samples", "sets", "sets/test_data_set_0"])
def test_run_takes_every_kind_of_feed(source):
    Path("samples").mkdir()
    Path("sets/test_data_set_0").mkdir(parents=True)
    np.save("samples/0.npy", SAMPLES[0]["x"])
    onnx.save_tensor(onnx.numpy_helper.from_array(SAMPLES[0]["x"]), "sets/test_data_set_0/input_0.pb")
    succeeds("run", "good.onnx", "--inputs", source, "-o", "out.npz")
    with np.load("out.npz") as outputs:
        np.testing.assert_allclose(outputs["y"], run(network(), SAMPLES[0])[0], rtol=1e-5)


@both_formats
def test_run_carries_state(suffix):
    states = ["--state", "past=past_next", "--state", "h=h_next"] if suffix == ".onnx" else []
    saved_feeds([{"x": floats([number])} for number in (1, 2, 3)], "feeds.npz")
    succeeds("run", CASES / f"streaming{suffix}", *FEEDS, *states, "-o", "out.npz")
    with np.load("out.npz") as outputs:
        assert [outputs[f"{number}/y"].item() for number in range(3)] == [1, 3.5, 7.75]


@pytest.mark.parametrize("command", [("run", "-o", "out.npz"), ("dump", "-o", "out")])
@pytest.mark.parametrize("wrong", [{"z": normal(1, 2, 5, 5)}, {"x": np.zeros((1, 2, 5, 5))}, {"x": normal(2)}])
def test_a_wrong_feed_says_what_is_expected_and_leaves_nothing(command, wrong):
    saved_feeds([SAMPLES[0], wrong], "feeds.npz")
    result = cli(*command, "good.onnx", *FEEDS)
    assert (result.exit_code, "float32[1, 2, 5, 5]" in result.stderr) == (2, True)
    assert sorted(path.name for path in Path().iterdir()) == ["bad.onnx", "feeds.npz", "good.onnx"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run good.onnx --inputs feeds.npz -o feeds.npz", "would overwrite"),
        ("run good.onnx --inputs feeds.npz -o nowhere/out.npz", "there is no folder"),
        ("run good.onnx --plugin none.py", "there is no plugin file"),
        ("dump good.onnx --inputs feeds.npz -o bad.onnx", "it is not a folder"),
        ("dump good.onnx --inputs feeds.npz -o out --op conv", "Did you mean 'Conv'"),
        ("stats good.onnx --format csv -o out.json", "does not fit"),
        ("compare good.onnx bad.onnx --report out.png", "ends in .html"),
        ("compare good.onnx bad.onnx --renames feeds.npz", "it is not JSON"),
        ("compare . .", "is not a dump"),
        ("compare . . --report tensors.json", "would overwrite"),
        ("compare . good.onnx", "give the --inputs"),
    ],
)
def test_bad_calls(arguments, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = cli(*arguments.split())
    assert (result.exit_code, message in result.stderr) == (2, True), result.output
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("options", "names"),
    [
        (["--op", "Conv,Abs"], ["c1", "c2", "y"]),
        (["--name", "?1", "--name", "skip"], ["c1", "r1", "sum"]),
        (["--name", "?1", "--op", "Conv"], ["c1"]),
    ],
)
def test_dump_filters_and_keeps_an_older_dump(options, names):
    succeeds("dump", "good.onnx", *FEEDS, "-o", "out", *options)
    again = cli("dump", "bad.onnx", *FEEDS, "-o", "out")
    assert (again.exit_code, "holds an older dump" in again.stderr) == (2, True)
    assert list(json.loads(Path("out/tensors.json").read_text())) == names
    assert len(list(Path("out").glob("*/*.npy"))) == 2 * len(names)


@pytest.mark.parametrize("command", [("run",), ("stats",), ("dump", "-o", "out")])
def test_a_plugin_brings_analyses(command):
    Path("plugin.py").write_text(
        "class Names:\n"
        "    def start(self, argument): self.seen = [argument]\n"
        "    def after_Conv(self, step): self.seen.append(step.name)\n"
        "    def end(self): print(*self.seen)\n"
    )
    result = succeeds(*command, "good.onnx", *FEEDS, "--plugin", "plugin.py", "--argument", "seen:")
    assert "seen: conv1 conv2 conv1 conv2\n" in result.stdout


@pytest.mark.parametrize(
    ("plugin", "ops", "warning"),
    [
        ("class A:\n def after_conv(self, step): ...", "Conv", "after_conv is never called: the op is spelled 'Conv'"),
        ("def after_op(step): ...", "Conv", "make them methods of a class"),
        ("", "Conv,relu", "--op relu selects nothing: the op is spelled 'Relu'"),
        ("class A:\n def after_Gemm(self, step): ...", "Conv,Gemm", ""),
    ],
)
def test_what_would_silently_do_nothing_gets_a_warning(plugin, ops, warning):
    Path("plugin.py").write_text(plugin)
    printed = succeeds("stats", "good.onnx", *FEEDS, "--plugin", "plugin.py", "--op", ops).stderr
    assert (warning in printed, bool(printed)) == (True, bool(warning))


def test_a_failing_hook_is_named():
    Path("plugin.py").write_text("class Broken:\n    def after_Relu(self, step): 1 / 0\n")
    result = cli("dump", "good.onnx", *FEEDS, "--plugin", "plugin.py", "-o", "out")
    assert result.exit_code == 1
    assert "Broken.after_Relu failed at Relu 'relu1': ZeroDivisionError" in result.stderr
    assert not Path("out").exists()


def test_stats_as_table_json_and_csv():
    table = succeeds("stats", "good.onnx", *FEEDS).stdout.splitlines()
    assert [line.split()[-1] for line in table] == ["tensor", "x", *LAYERS]
    succeeds("stats", "good.onnx", *FEEDS, "-o", "out.json")
    rows = json.loads(Path("out.json").read_text(), parse_constant=pytest.fail)["tensors"]
    assert rows[0]["max"] == max(feeds["x"].max() for feeds in SAMPLES)
    lines = csv.DictReader(io.StringIO(succeeds("stats", "good.onnx", *FEEDS, "--format", "csv").stdout))
    assert [float(line["std"]) for line in lines] == [row["std"] for row in rows]


def test_compare_ranks_the_layers_and_names_the_first():
    reports = "--report", "out.json", "--report", "out.html", "--report", "out.dot"
    output = succeeds("compare", "good.onnx", "bad.onnx", *FEEDS, *reports).stdout
    scores = [float(line.split()[0]) for line in output.split("\n\n")[0].splitlines()[1:]]
    assert len(scores) > 1
    assert scores == sorted(scores)
    assert "First below 80 dB: 'c2', from Conv 'conv2'" in output
    assert json.loads(Path("out.json").read_text(), parse_constant=pytest.fail)["first_past_threshold"] == "c2"
    page = Page("out.html")
    page.check_stands_alone()
    heights = [float(circle["cy"]) for circle in page.having("circle")]
    assert len(heights) == len(LAYERS)
    assert heights[0] == heights[1] > heights[2]
    grounds = [cell["style"].split()[1].rstrip(";") for cell in page.having("td") if "style" in cell]
    assert grounds[0] == grounds[1] == "#ffffff" != grounds[2]
    assert re.findall(r'fillcolor="(#\w+)"', Path("out.dot").read_text()) == grounds


def test_the_chart_is_not_squeezed_by_a_tensor_with_a_huge_mask():
    text = "g (float[2] x) => (float[2] y) { a = Mul(x, w) b = Add(a, one) c = Neg(b) y = Add(a, mask) }"
    for name, w in (("good", 1), ("bad", 1.1)):
        saved(parse(text, w=floats(w), one=floats(10), mask=floats(0, -3e38)), Path(f"{name}.onnx"))
    saved_feeds([{"x": floats(1, 1)}], "feeds.npz")
    succeeds("compare", "good.onnx", "bad.onnx", *FEEDS, "--report", "out.html")
    a, b, _, masked = (float(circle["cy"]) for circle in Page("out.html").having("circle"))
    assert (b - a) / (masked - a) > 0.1  # 20 dB apart, where the mask scores 790 dB


def test_compare_uses_the_cache_and_the_renames_of_a_report():
    saved(parse("g (float[1,2,5,5] x) => (y) { a = Exp(x) b = Exp(x) y = Add(a, b) }"), Path("m.onnx"))
    succeeds("optimize", "m.onnx", "-o", "n.onnx", "--passes", "merge-common-nodes", "--report", "report.json")
    first = succeeds("compare", "m.onnx", "n.onnx", *FEEDS, "--cache", "cache")
    assert ("Only in m.onnx: 'b'" in first.stdout, "0 of 2 samples found" in first.stderr) == (True, True)
    second = succeeds("compare", "m.onnx", "n.onnx", *FEEDS, "--cache", "cache", "--renames", "report.json")
    assert ("Only in" in second.stdout, "2 of 2 samples found" in second.stderr) == (False, True)


def test_compare_fails_on_nan_and_still_reports():
    saved(network(np.nan), Path("bad.onnx"))
    result = cli("compare", "good.onnx", "bad.onnx", *FEEDS, "--report", "out.html")
    assert (result.exit_code, result.stderr) == (1, "error: 'c2' cannot be measured: NaN in the test\n")
    assert "NaN in the test" in Page("out.html").texts


@both_formats
def test_the_page_of_an_optimization_draws_each_rule(suffix):
    text = """g (float[1,2,5,5] x) => (float[1,3,3,3] y) {
        c = Conv(x, w) a = Exp(c) b = Exp(c) [difference] y = Sub(a, b)
    }"""
    source = saved(parse(text, w=normal(3, 2, 3, 3) / 10), Path(f"m{suffix}"))
    succeeds("optimize", source, "-o", f"n{suffix}", "--no-verify", "--report", "out.json", "--report", "out.html")
    page, content = Page("out.html"), json.loads(Path("out.json").read_text())
    page.check_stands_alone()
    assert "4 → 3" in page.texts
    assert {run["name"] for run in content["passes"]} <= set(page.texts)
    assert {f"{rewrite['pass']} / {rewrite['rule']}" for rewrite in content["rewrites"]} <= set(page.texts)
    labels = [svg["aria-label"] for svg in page.having("svg")]
    assert labels[labels.index("before: Exp") + 1].startswith("after")


def test_names_stay_text():
    for path, factor in (("good.onnx", 1), ("bad.onnx", 2)):
        text = "g (float[1,2,5,5] x) => (y) { a = Mul(x, w) b = Neg(a) c = Neg(b) d = Exp(c) y = Abs(d) }"
        proto = parse(text, w=floats(factor))
        for node, reader, name in zip(proto.graph.node, proto.graph.node[1:], AWKWARD, strict=False):
            node.name = node.output[0] = reader.input[0] = name
        saved(proto, Path(path))
    reports = [part for kind in ("html", "dot", "csv") for part in ("--report", f"out.{kind}")]
    printed = [
        succeeds("compare", "good.onnx", "bad.onnx", *FEEDS, *reports),
        succeeds("stats", "good.onnx", *FEEDS),
        succeeds("dump", "good.onnx", *FEEDS, "-o", "deep/down/dump"),
        succeeds("optimize", "bad.onnx", "-o", "n.onnx", "--report", "optimized.html"),
    ]
    assert all("\\x1b[2J" in result.output for result in printed[:2])
    for path in ("out.html", "optimized.html"):
        Page(path).check_stands_alone()
        assert any(AWKWARD[0] in text for text in Page(path).texts)
    with Path("out.csv").open() as file:
        assert [row["name"] for row in csv.DictReader(file)][:3] == [*AWKWARD[:2], "'=1+1"]
    outside_quotes = re.sub(r'"(?:[^"\\]|\\.)*"', "", Path("out.dot").read_text())
    assert (outside_quotes.count("->"), '"' in outside_quotes) == (6, False)
    assert list(json.loads(Path("deep/down/dump/tensors.json").read_text()))[:4] == AWKWARD
    files = (path.relative_to("deep").as_posix() for path in Path("deep").rglob("*.*"))
    assert all(re.fullmatch(r"down/dump/(\d/\d\.npy|\w+\.json)", file) for file in files)
