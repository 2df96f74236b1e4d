"""regraft among the packages that a user has: older releases, and other builds of ONNX Runtime."""

import random
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import onnx
import onnx.defs
import onnxruntime
import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

import regraft
from regraft import Var, rule
from regraft.dialects import load_onnx_text
from regraft.dialects.onnx import installation, op, to_proto
from regraft.dialects.onnx.io.protos import serialized_default
from regraft.dialects.onnx.ops import schemas, traits
from regraft.dialects.onnx.sessions import RUNTIME
from regraft.errors import PatternError
from regraft.ir.traits import Traits
from regraft.testing.generate.cases import OPSETS, empty_model
from regraft.testing.generate.choices import Choices, Tape
from support import cli, load, normal, ops, parse, reasons, rewritten, run

ROOT = Path(__file__).parents[3]
NEWEST_OPSET_OF_THE_FLOOR = 23
TWO_RELUS = "g (float[3] x) => (float[3] y) { a = Identity(x)  b = Relu(a)  y = Relu(b) }"
x = Var("x")


def install(folder, name, version, package="onnxruntime"):
    metadata = folder / f"{name.replace('-', '_')}-{version}.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    (metadata / "RECORD").write_text(f"{package}/__init__.py,sha256=0,1\n{package}/LICENSE,sha256=0,1\n")


def test_two_builds_get_the_command_that_repairs_them(tmp_path):
    install(tmp_path, "onnxruntime", "1.23.0")
    install(tmp_path, "onnxruntime-gpu", "1.22.0")
    assert installation._about_builds([str(tmp_path)]).endswith(
        "pip uninstall -y onnxruntime && pip install --force-reinstall --no-deps onnxruntime-gpu==1.22.0"
    )


def test_one_build_gets_no_note_whatever_else_is_there(tmp_path):
    install(tmp_path / "venv", "onnxruntime-gpu", "1.22.0")
    install(tmp_path / "system", "onnxruntime-gpu", "1.21.0")
    install(tmp_path / "venv", "onnxruntime-genai", "0.8.0", package="onnxruntime_genai")
    (tmp_path / "venv" / "onnxruntime-1.20.0.dist-info").mkdir()  # left over, and empty
    (tmp_path / "library.zip").touch()
    folders = [str(tmp_path / name) for name in ("venv", "system", "library.zip", "missing")]
    assert installation._about_builds(folders) is None


def test_the_summary_tells_of_a_second_build(tmp_path, monkeypatch):
    arguments = ("optimize", ROOT / "examples/model.onnx", "-o", tmp_path / "out.onnx", "--no-verify")
    assert "builds of ONNX Runtime" not in cli(*arguments).output
    install(tmp_path / "site", "onnxruntime-directml", "1.22.0")
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert "--no-deps onnxruntime-directml==1.22.0" in cli(*arguments).output


def test_the_readme_installs_every_dependency_but_the_runtime():
    def ranges(requirements):
        found = {}
        for requirement in map(Requirement, requirements):
            found[requirement.name] = found.get(requirement.name, SpecifierSet()) & requirement.specifier
        return found

    declared = ranges(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    del declared["onnxruntime"]
    lines = (ROOT / "README.md").read_text(encoding="utf-8").splitlines()
    assert ranges(shlex.split(lines[lines.index("pip install --no-deps .") - 1])[2:]) == declared


@pytest.fixture
def future(monkeypatch):
    """A standard op that regraft has heard of, and the installed onnx has not."""
    monkeypatch.setitem(traits.STANDARD, "Future", Traits())
    yield op.Future
    del vars(op)["Future"]


def test_a_rule_that_makes_a_missing_op_declines(future):
    @rule(op.Relu(x), numerics="exact")
    def modernized(x):
        return future(x, alpha=1.0)

    model = load(TWO_RELUS)
    assert not regraft.optimize(model, [modernized]).rewrites
    assert "Future needs a later opset" in reasons(model, modernized)


def test_a_rule_that_matches_a_missing_op_never_fires(future):
    @rule(future(x), numerics="exact")
    def dropped(x):
        return op.Relu(x)

    model = load("g (float[3] x) => (float[3] y) { y = Future(x) }", opset=schemas.newest_opset() + 1)
    assert not model.graph.nodes[0].facts.matchable
    assert not regraft.optimize(model, [dropped], verify=False).rewrites


def test_recent_names_are_taken_under_any_onnx_and_misspelt_ones_under_none():
    @rule(op.Swish(op.Cast(x, round_mode="up")), numerics="exact")
    def recent(x):
        return op.Swish(x)

    assert not regraft.optimize(load(TWO_RELUS), [recent], verify=False).rewrites
    with pytest.raises(PatternError, match=r"no op 'Swihs'.*Swish"):
        op.Swihs(x)
    with pytest.raises(PatternError, match=r"no attribute 'round_mod'.*round_mode"):
        op.Cast(x, round_mod="up")


def test_every_attribute_that_the_floor_lacks_is_listed():
    for name in schemas.op_names():
        versions = schemas.versions_of(name)
        old = [version for version in versions if version.schema.since_version <= NEWEST_OPSET_OF_THE_FLOOR]
        recent = set(versions[0].attribute_kinds).difference(*(v.attribute_kinds for v in old)) if old else set()
        assert recent <= set(schemas._RECENT_ATTRIBUTES.get(name, ())), name


def test_a_later_opset_is_left_alone_and_the_summary_says_why():
    opset = schemas.newest_opset() + 50
    model = load(TWO_RELUS, opset=opset)
    report = regraft.optimize(model)
    assert ops(model) == ["Identity", "Relu", "Relu"]
    assert any(f"has opset {opset}, and the installed onnx knows" in note for note in report.notes)
    assert report.verification.summary.startswith("not verified")


def test_a_later_ir_version_is_refused_with_advice():
    with pytest.raises(regraft.RegraftError, match="a later onnx may read it"):
        load(TWO_RELUS, ir_version=onnx.IR_VERSION + 1)


@pytest.mark.parametrize("side_file", [False, True])
def test_the_runtime_finds_weights_outside_the_message(tmp_path, side_file):
    weights, feed = normal(1100, 2048), normal(1, 1100)  # more than is handed over inside the message
    proto = parse("g (float[1, 1100] x) => (float[1, 2048] y) { y = MatMul(x, w) }", w=weights)
    onnx.save(proto, tmp_path / "model.onnx", save_as_external_data=side_file)
    session = RUNTIME.load(regraft.load(tmp_path / "model.onnx"))()
    np.testing.assert_allclose(session.run({"x": feed})["y"], feed @ weights, atol=1e-3)


@pytest.mark.parametrize("type", ["bfloat16", "float8e4m3fn", "float8e5m2"])
def test_types_that_numpy_lacks_reach_the_runtime_and_come_back(type):
    model = load(f"g ({type}[3] x) => ({type}[3] y) {{ y = Identity(x) }}", opset=21)
    feed = np.array([1, -2, 0.5]).astype(model.graph.inputs[0].dtype.numpy)
    result = RUNTIME.load(model)().run({"x": feed})["y"]
    assert (result.dtype, result.astype(float).tolist()) == (feed.dtype, [1, -2, 0.5])


def test_packed_outputs_of_an_odd_length_come_back():
    model = load("g (float[3] x, float s) => (int4[3] y) { y = QuantizeLinear<output_dtype = 22>(x, s) }", opset=21)
    result = RUNTIME.load(model)().run({"x": np.float32([1, -2, 7]), "s": np.array(1, np.float32)})["y"]
    assert result.astype(int).tolist() == [1, -2, 7]


@pytest.mark.parametrize("name", ["Gelu", "HardSigmoid", "HardSwish", "Mish", "Selu", "Sigmoid", "Softsign"])
def test_a_scalar_is_folded_in_its_own_type_like_a_vector(name):
    """NumPy 1 computes a float32 scalar and a Python number in float64."""
    model = load(f"g (float x) => (float y) {{ y = {name}(x) }}", opset=21)
    numbers = normal(50)
    (vector,) = model.dialect.evaluate(model.graph.nodes[0], [numbers])
    scalars = [model.dialect.evaluate(model.graph.nodes[0], [np.array(number)])[0] for number in numbers]
    np.testing.assert_array_equal(np.array(scalars), vector, strict=True)


def test_a_scalar_uint64_is_clipped_without_a_detour_through_floats():
    model = load("g (uint64 x, uint64 low) => (uint64 y) { y = Clip(x, low) }")
    operands = [np.array(number, np.uint64) for number in (2**60 + 1, 3)]
    assert model.dialect.evaluate(model.graph.nodes[0], operands)[0].item() == 2**60 + 1


def test_a_norm_over_one_element_is_not_fused_into_what_the_oldest_runtime_refuses():
    text = """g (float[2, 1] x) => (float[2, 1] y) <int64[1] axes = {-1}, float epsilon = {0.5}> {
        mean = ReduceMean(x, axes)  d = Sub(x, mean)  squares = Mul(d, d)  power = ReduceMean(squares, axes)
        sum = Add(power, epsilon)  root = Sqrt(sum)  y = Div(d, root) }"""
    assert "LayerNormalization" not in ops(rewritten(parse(text), ["fuse-norms"], {"x": normal(2, 1)}))
    assert ops(rewritten(parse(text.replace("[2, 1]", "[2, 3]")), ["fuse-norms"])) == ["LayerNormalization"]


def test_generated_models_have_opsets_that_the_installed_packages_take():
    def loads(opset):
        try:
            run(parse(TWO_RELUS, opset=opset), {"x": normal(3)})
        except Exception:
            return False
        return opset <= onnx.defs.onnx_opset_version()

    drawn = {empty_model("onnx", Choices(Tape(random.Random(seed)))).opsets[""] for seed in range(300)}
    assert drawn == set(filter(loads, OPSETS))


def test_brackets_in_strings_and_comments_are_no_nesting():
    many = "{(" * 100
    header = f'<ir_version: 10, opset_import: ["": 18], doc_string: "{many}">  # {many}\n'
    assert ops(load_onnx_text(header + TWO_RELUS)) == ["Identity", "Relu", "Relu"]


# These are all the private parts of onnx and onnxruntime that regraft uses.


def test_the_private_parts_of_onnx_say_what_the_public_ones_do():
    assert schemas.newest_opset() == onnx.defs.onnx_opset_version()
    alpha = onnx.defs.get_schema("LeakyRelu").attributes["alpha"]
    assert onnx.AttributeProto.FromString(serialized_default(alpha)) == alpha.default_value
    assert isinstance(to_proto(load(TWO_RELUS)), onnx.ModelProto)


def test_the_private_parts_of_the_runtime_are_there():
    content = parse(TWO_RELUS).SerializeToString()
    assert onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])._model_bytes == content
    assert any(14 in kernel.versions and "tensor(float)" in kernel.types["T"] for kernel in RUNTIME.kernels["Relu"])


def test_the_program_reads_both_forms_while_it_puts_off_importing_onnx(tmp_path):
    """The text syntax and the checker need the parts that are put off."""
    onnx.save(parse(TWO_RELUS), tmp_path / "a.onnx")
    for arguments in (("optimize", "a.onnx", "-o", "a.onnxtxt", "--verify"), ("check", "a.onnxtxt")):
        done = subprocess.run([sys.executable, "-m", "regraft", *arguments], cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stderr
