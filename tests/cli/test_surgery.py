"""The options that edit sizes, outputs and names. ONNX Runtime and OpenVINO judge the files."""

import json

import numpy as np
import onnx
import pytest

import regraft
from regraft.pipeline.names import split_list, split_mapping
from regraft_passes.interface.size_names import with_numbers
from support import cli, load, normal, ops, parse, run

HEADS = """g (float[n, 3] x, float[n, 3] s) => (float[n, 3] y, float[n, 3] z) {
    [first] a = Sub(x, s)  b = Neg(a)  c = Neg(b)  y = Relu(c)  d = Mul(s, w)  z = Exp(d) }"""
CACHE = """g (float[batch, past] old, float[batch, sequence] new, float[batch, "past + sequence"] mask)
    => (float[batch, "past + sequence"] all, float[batch, "2*past"] twice, float[batch, rest] masked) {
    all = Concat<axis = 1>(old, new)  twice = Concat<axis = 1>(old, old)  masked = Mul(all, mask) }"""
ODD = """g (float[n] "x=1", float[n] "s,=t") => (float[n] "y,z", float[n] "u=v") {
    "a,b" = Neg("x=1")  c = Neg("a,b")  "y,z" = Relu(c)  "u=v" = Add(c, "s,=t") }"""
X, S, W = normal(2, 3), normal(2, 3, seed=1), normal(3)


@pytest.fixture
def optimize(tmp_path):
    """The result, which must be valid and verified in full; or with `refused`, the message."""

    def call(text, *options, refused=False):
        onnx.save(parse(text, **({"w": W} if text is HEADS else {})), tmp_path / "in.onnx")
        result = cli("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--verify-all", *options)
        assert result.exit_code == 2 * refused, result.output
        if refused:
            assert not (tmp_path / "out.onnx").exists()
            return result.output
        onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
        return onnx.load(tmp_path / "out.onnx")

    return call


def names(items):
    return [item.name for item in items]


def sizes(*infos):
    return {i.name: [d.dim_param or d.dim_value for d in i.type.tensor_type.shape.dim] for i in infos}


@pytest.mark.parametrize(
    ("options", "total", "twice"),
    [
        (["--dim", "sequence=1"], "past + 1", "2*past"),
        (["--dim", "past=4"], "4 + sequence", 8),
        (["--dim", "sequence=1", "--dim", "past=4"], 5, 8),
        (["--input-shape", "new=?,2", "--dim", "past=0"], 2, 0),
        (["--dim", "past + sequence=6"], 6, "2*past"),
    ],
)
def test_a_size_is_fixed_inside_names(optimize, tmp_path, options, total, twice):
    if total == 6:  # generated feeds do not find parts with that sum
        np.savez(tmp_path / "feed.npz", old=normal(2, 4), new=normal(2, 2), mask=normal(2, 6))
        options = [*options, "--inputs", tmp_path / "feed.npz"]
    graph = optimize(CACHE, "--dim", "batch=2", *options).graph
    found = sizes(*graph.input, *graph.output)
    assert (found["mask"], found["all"], found["twice"]) == ([2, total], [2, total], [2, twice])


@pytest.mark.parametrize(
    ("name", "size"),
    [("floor(a/2) + 1", 4), ("a-1", 6), ("a-b", 5), ("Max(a, b)", 7), ("a*aa", "7*aa"), ("a.0 + b", "a.0 + 2")]
    + [(name, name) for name in ("a-size", "a b", "exit(a)", "a**b")],
)
def test_formulas(name, size):
    assert with_numbers(name, {"a": 7, "b": 2}, {"a", "b"}) == size


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CACHE, "--dim bacth=1", "Did you mean 'batch'?"),
        (CACHE, "--dim batch=-1", "takes a name and a number"),
        (CACHE, "--dim batch=1 --input-shape old=2,3", "cannot be both"),
        (CACHE, "--dim past=1 --dim sequence=1 --input-shape mask=?,3", "cannot be both"),
        (CACHE, "--dim past=1 --dim sequence=1 --dim rest=3", "is 2, so it cannot be 3"),
        (HEADS, "--rename x=b", "a value has that name already"),
        (HEADS, "--rename x=q --rename y=q", "cannot both become 'q'"),
        (HEADS, "--rename x=p --rename x=q", "cannot become both"),
        (HEADS, "--rename frist=q", "Did you mean 'first'?"),
        (HEADS, "--rename x=", "is empty"),
        (HEADS, "--passes rename,default --set rename.names=s=t --state s=z", "as --rename does"),
        (HEADS, "--add-output first", "name its result: 'a'"),
        (HEADS, "--add-output x", "is an input"),
        (HEADS, "--drop-output y --drop-output z", "not all of them"),
        (HEADS, "--drop-output z --rename d=e", "goes with a dropped output"),
        (HEADS, "--drop-output a", "is not an output"),
        (HEADS, "--drop-output z --state s=z", "is not an output"),
        (HEADS, "--skip simplify-layout/nothing", "no pass or rule"),
    ],
)
def test_refusals(optimize, text, options, message):
    assert message in optimize(text, *options.split(), refused=True)


def test_renames_swap_and_other_options_take_the_old_names(optimize, tmp_path):
    np.savez(tmp_path / "feed.npz", x=X)
    renames = [f"--rename={pair}" for pair in ("x=s", "s=x", "y=z", "z=y", "b=negated", "first=gap")]
    result = optimize(HEADS, *renames, "--inputs", tmp_path / "feed.npz", "--state", "s=z", "--keep", "b")
    assert (names(result.graph.input), names(result.graph.output)) == (["s", "x"], ["z", "y"])
    assert result.graph.node[0].name == "gap" and result.graph.node[1].output == ["negated"]
    np.testing.assert_allclose(run(result, {"s": X, "x": S}), [np.maximum(X - S, 0), np.exp(S * W)], rtol=1e-6)


def test_a_rename_follows_into_recorded_states():
    model = load("g (float[2] s) => (float[2] t) { t = Neg(s) }")
    model.update(metadata={"regraft.states": '{"s": "t"}'})
    regraft.optimize(model, rename={"s": "state", "t": "next"})
    assert json.loads(model.metadata["regraft.states"]) == {"state": "next"}


def test_an_added_output_takes_the_place_of_a_dropped_one(optimize):
    result = optimize(HEADS, "--add-output", "b", "--drop-output", "z", "--rename", "b=z")
    assert (names(result.graph.input), names(result.graph.output)) == (["x", "s"], ["y", "z"])
    np.testing.assert_array_equal(run(result, {"x": X, "s": S})[1], S - X)


def test_what_only_a_dropped_output_needed_goes_without_a_pipeline():
    text = "g (float[3] x) => (float[3] y, float[3] z) { a = Neg(x)  y = Relu(a)  b = my.Op(a, w)  z = Exp(b) }"
    model = load(text, domains='"my": 1', w=W)
    regraft.optimize(model, [], drop_outputs=["z"], verify=False)
    assert ops(model) == ["Neg", "Relu"] and not model.graph.constants


def test_the_ends_of_a_piece_can_be_renamed(optimize):
    cut = ["--passes", "extract", "--set", "extract.inputs=a", "--set", "extract.outputs=c"]
    graph = optimize(HEADS, *cut, "--rename", "a=in", "--rename", "c=out").graph
    assert (names(graph.input), names(graph.output)) == (["in"], ["out"])


def test_a_budget_is_for_the_outputs_of_the_result():
    text = "g (float[n, 64] x) => (float[n, 64] y, float[n, 64] z) { a = MatMul(x, w)  y = Relu(a)  z = Neg(a) }"
    surgery = {"add_outputs": ["a"], "drop_outputs": ["z"], "rename": {"a": "product"}}
    report = regraft.optimize(load(text, w=normal(64, 64)), precision="float16", budget={"a": 20}, **surgery)
    assert report.precision.qsnr.keys() == {"y", "a"} and report.verification.status == "passed"


def test_written_shapes_are_those_that_onnx_infers(optimize):
    written = sizes(*optimize(HEADS, "--passes", "", "--write-shapes").graph.value_info)
    assert written == {"w": [3], **sizes(*onnx.shape_inference.infer_shapes(parse(HEADS, w=W)).graph.value_info)}


def test_names_with_signs(optimize):
    options = ["--input-shape", "x=1=4", "--state", "s,=t=u=v", "--keep", "a,b", "--rename", "x=1=p=q,r"]
    graph = optimize(ODD, *options, "--drop-output", "y,z", "--add-output", "a,b").graph
    assert sizes(*graph.input, *graph.output) == {"p=q,r": [4], "s,=t": [4], "u=v": [4], "a,b": [4]}
    settings = ["--set", "extract.outputs=a,b,c", "--set", "rename.names=a,b=k,x=1=l"]
    graph = optimize(ODD, "--passes", "extract,rename", *settings).graph
    assert (names(graph.input), names(graph.output)) == (["l"], ["k", "c"])


def test_signs_separate_where_they_can():
    assert split_list("a,b", {"a", "b", "a,b"}) == ["a", "b"]
    assert split_mapping("a=b=1,c=2", {"a", "a=b"}) == {"a=b": "1", "c": "2"}


def test_a_skipped_rule_leaves_the_rest_of_its_pass():
    text = "g (float[3] x) => (float[3] y) { a = Neg(x)  b = Neg(a)  c = Relu(b)  y = Relu(c) }"
    for skip, left in [([], 1), (["clip_chain"], 2), (["simplify-algebra/clip-chain"], 2)]:
        regraft.optimize(model := load(text), skip=skip, verify=False)
        assert ops(model) == ["Relu"] * left


def test_a_skipped_lowering_is_not_tried():
    text = "g (float[3] x) => (float[3] y) { y = Neg(x) }"
    [lowering] = regraft.optimize(load(text), without=["Neg"], verify=False).rewrites
    report = regraft.optimize(load(text), without=["Neg"], skip=[lowering.rule], partial=True, verify=False)
    assert lowering.rule not in {rewrite.rule for rewrite in report.rewrites}


def test_several_models(tmp_path):
    paths, folder = [tmp_path / name for name in ("a.onnx", "broken.onnx", "c.onnx")], tmp_path / "out"
    for path in paths:
        onnx.save(parse(HEADS, w=W), path)
    paths[1].write_bytes(b"")
    for options, message in [
        ((paths[0], "-o", folder), "would both be written"),
        (("-o", folder, "--report", tmp_path / "r.json"), "takes one model"),
        (("-o", folder, "--weights", "w.bin"), "takes one model"),
        (("-o", tmp_path / "out.onnx"), "takes a folder"),
    ]:
        result = cli("optimize", *paths, *options)
        assert result.exit_code == 2 and message in result.output and not folder.exists()
    result = cli("optimize", *paths, "-o", folder, "--dim", "n=2")
    assert result.exit_code == 2 and result.output.count("verified in") == 2 and "Wrote 2 of 3" in result.output
    assert sorted(names(folder.iterdir())) == ["a.onnx", "c.onnx"]
    assert cli("optimize", paths[0], "-o", f"{tmp_path}/one/").exit_code == 0 and (tmp_path / "one/a.onnx").exists()


def test_every_option_is_in_a_group():
    others = cli("optimize", "--help").output.partition("Other options:")[2]
    assert {word for word in others.split() if word.startswith("--")} == {"--debug", "--help"}


def test_on_ir(tmp_path):
    from support.openvino_models import CORE, opset, parameter, saved
    from support.openvino_models import run as run_ir

    x, s = parameter("x", [2, 3]), parameter("s", [2, 3])
    gap = opset.subtract(x, s)
    gap.output(0).set_names({"a", "second"})
    source, output = saved(tmp_path / "in.xml", [opset.relu(gap), opset.exp(s)], [x, s]), tmp_path / "out.xml"
    surgery = "--add-output a --drop-output y1 --rename x=s --rename s=x --rename y0=second --write-shapes --verify-all"
    result = cli("optimize", source, "-o", output, *surgery.split(), "--weights", "out.bin")
    assert result.exit_code == 0 and "always states" in result.output, result.output
    model = CORE.read_model(output)
    assert [port.names for port in (*model.inputs, *model.outputs)] == [{"s"}, {"x"}, {"second"}, {"a"}]
    np.testing.assert_array_equal(run_ir(output, {"s": X, "x": S}), [np.maximum(X - S, 0), X - S])
    for option, message in [("--dim=n=1", "use --input-shape"), ("--weights=inline", "can only be in")]:
        result = cli("optimize", source, "-o", output, option)
        assert result.exit_code == 2 and message in result.output
