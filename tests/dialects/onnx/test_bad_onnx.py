"""Bad input gets a clear refusal, and nothing is lost."""

import io
import pickle
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import regraft
from support import cli, load, normal, ops, parse

ROOT = Path(__file__).parents[3]
GOOD = (ROOT / "examples/model.onnx").read_bytes()
SAMPLES = [GOOD, *(path.read_bytes() for path in sorted((ROOT / "tests/data/traps").glob("*.onnx")))]


def assert_refused(path, status, message, *arguments):
    output = path.with_name("out.onnx")
    output.write_bytes(b"earlier")
    files = sorted(path.parent.iterdir())
    result = cli("optimize", path, "-o", output, *arguments)
    assert result.exit_code == status
    assert message in result.output and "Traceback" not in result.output
    assert (output.read_bytes(), sorted(path.parent.iterdir())) == (b"earlier", files)


def pytorch_archive():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({}))
    return buffer.getvalue()


def model_bytes(body, **settings):
    return parse(f"g (float[2] x) => (float[2] y) {{ {body} }}", **settings).SerializeToString()


def with_weight(**fields):
    proto = parse("g (float[2] x) => (float[2] y) { y = Add(x, w) }")
    proto.graph.initializer.add(**{"name": "w", "data_type": onnx.TensorProto.FLOAT, "dims": [2]} | fields)
    return proto.SerializeToString()


def nested(depth):
    body = "y0 = Neg(x)"
    for level in range(depth):
        other = f"e () => (float[2] z{level}) {{ z{level} = Abs(x) }}"
        body = f"y{level + 1} = If(c) <then_branch = t () => (float[2] y{level}) {{ {body} }}, else_branch = {other}>"
    return f'<ir_version: 10, opset_import: ["": 18]> g (float[2] x, bool c) => (float[2] y{depth}) {{ {body} }}'


CONTENTS = {
    "empty": (b"", 2, "it is empty"),
    "truncated": (GOOD[: len(GOOD) // 2], 2, "cut short"),
    "random": (np.random.default_rng(0).bytes(4096), 2, "not an ONNX model"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", 2, "Git LFS pointer"),
    "html": (b"\n<!DOCTYPE html><html><body>Not found</body></html>", 2, "HTML page"),
    "pytorch": (pytorch_archive(), 2, "PyTorch"),
    "old pytorch": (pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2), 2, "PyTorch"),
    "tflite": (b"\x1c\0\0\0TFL3" + bytes(64), 2, "TFLite"),
    "ir version": (model_bytes("y = Relu(x)", ir_version=99), 2, "IR version is 99"),
    "old opset": (model_bytes("y = Relu(x)", opset=6), 2, "opset is 6"),
    "short data": (with_weight(raw_data=bytes(4)), 2, "needs 8 bytes, not 4"),
    "huge claim": (with_weight(dims=[2**40], raw_data=bytes(8)), 2, "not 8"),
    "negative size": (with_weight(dims=[-2]), 2, "negative size"),
    "element type": (with_weight(data_type=999), 2, "unknown element type"),
    "cycle": (model_bytes("a = Add(x, y)  y = Neg(a)"), 1, "no cycle"),
    "dangling": (model_bytes("y = Add(x, nothing)"), 1, "nothing defines 'nothing'"),
    "duplicate": (model_bytes("y = Neg(x)  y = Abs(x)"), 1, "two values are named 'y'"),
    "duplicate node": (model_bytes("[n] a = Neg(x)  [n] y = Abs(a)"), 1, "two nodes are named 'n'"),
    "operands": (model_bytes("y = Add(x)"), 1, "Add takes the inputs"),
}


@pytest.mark.parametrize("kind", CONTENTS)
def test_a_bad_file_is_named_as_what_it_is(tmp_path, kind):
    content, status, message = CONTENTS[kind]
    (tmp_path / "in.onnx").write_bytes(content)
    assert_refused(tmp_path / "in.onnx", status, message)


def test_the_weights_of_an_ir_model_point_to_its_xml():
    assert "give streaming.xml instead" in cli("show", ROOT / "tests/data/cases/streaming.bin").output


def test_a_missing_file_and_a_folder(tmp_path):
    assert_refused(tmp_path / "in.onnx", 2, "No such file")
    (tmp_path / "in.onnx").mkdir()
    assert_refused(tmp_path / "in.onnx", 2, "it is a folder")


@pytest.mark.parametrize("depth", [31, 200, 20000])
def test_nesting_has_a_limit(tmp_path, depth):
    (tmp_path / "in.onnxtxt").write_text(nested(20))
    assert cli("optimize", tmp_path / "in.onnxtxt", "-o", tmp_path / "ok.onnx").exit_code == 0
    (tmp_path / "in.onnxtxt").write_text(
        nested(depth)
        if depth < 1000
        else nested(1).replace("y0 = Neg(x)", "y = If(c) <then_branch = t () => (y) {" * depth)
    )
    assert_refused(tmp_path / "in.onnxtxt", 2, "nest")


def external(folder, location="weights", **entries):
    proto = parse("g (float[300] x) => (float[300] y) { a = Identity(x)  y = Add(a, w) }")
    weight = proto.graph.initializer.add(name="w", data_type=onnx.TensorProto.FLOAT, dims=[300], data_location=1)
    for key, content in {"location": location, **entries}.items():
        weight.external_data.add(key=key, value=str(content))
    folder.mkdir(exist_ok=True)
    (folder / "in.onnx").write_bytes(proto.SerializeToString())
    (folder / "weights").write_bytes(normal(300).tobytes())
    return folder / "in.onnx"


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "gone"}, "is missing"),
        ({"offset": 8}, "too short"),
        ({"offset": -8}, "too short"),
        ({"offset": "soon"}, "not a number"),
        ({"length": 12}, "needs 1200 bytes"),
        ({"location": "../model/weights"}, "must lie under the model's folder"),
        ({"location": "..\\model\\weights"}, "must lie under the model's folder"),
    ],
)
def test_a_side_file_must_fit(tmp_path, entries, message):
    assert_refused(external(tmp_path / "model", **entries), 2, message)


def test_a_git_lfs_pointer_in_place_of_a_side_file_is_named(tmp_path):
    path = external(tmp_path / "model")
    path.with_name("weights").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1200\n")
    assert_refused(path, 2, "Git LFS pointer")


def test_a_side_file_must_lie_under_the_models_folder(tmp_path):
    (tmp_path / "elsewhere").write_bytes(bytes(1200))
    assert_refused(external(tmp_path / "model", tmp_path / "elsewhere"), 2, "must lie under")
    (tmp_path / "model/link").symlink_to(tmp_path / "elsewhere")
    assert_refused(external(tmp_path / "model", "link"), 2, "outside the model's folder")


def test_a_model_and_its_side_file_may_link_into_one_blob_folder(tmp_path):
    blobs, snapshot = external(tmp_path / "blobs", "model.onnx_data").parent, tmp_path / "snapshot"
    snapshot.mkdir()
    (snapshot / "model.onnx").symlink_to("../blobs/in.onnx")
    (snapshot / "model.onnx_data").symlink_to("../blobs/weights")
    assert cli("optimize", snapshot / "model.onnx", "-o", tmp_path / "out.onnx", "--verify").exit_code == 0
    assert onnx.load(tmp_path / "out.onnx").graph.initializer[0].raw_data == (blobs / "weights").read_bytes()


def test_feeds_are_never_unpickled(tmp_path):
    class Marks:
        def __reduce__(self):
            return Path.touch, (tmp_path / "unpickled",)

    (tmp_path / "in.onnx").write_bytes(GOOD)
    np.savez(tmp_path / "feeds.npz", image=np.array([Marks()], object))
    assert_refused(tmp_path / "in.onnx", 2, "feeds.npz", "--inputs", tmp_path / "feeds.npz")


def test_huge_constant_work_is_left_alone():
    model = load(
        """g (float x) => (float y, float z)
        <int64[2] shape = {1000000, 1000000}, int64 trips = {1000000000}, bool go = {1}> {
        fill = ConstantOfShape(shape)  y = ReduceSum<keepdims = 0>(fill)
        z = Loop(trips, go, start)
            <body = b (int64 i, bool c, float s) => (bool d, float t) { d = Identity(c)  t = Sin(s) }> }""",
        start=np.float32(1),
    )
    regraft.optimize(model, verify=False)
    assert {"ConstantOfShape", "Loop"} <= set(ops(model))


def scalar_fields(message):
    for field, content in message.ListFields():
        if field.message_type:
            for item in content if field.is_repeated else [content]:
                yield from scalar_fields(item)
        yield message, field


@st.composite
def mutants(draw):
    """A valid file with some bytes changed, or with some of its fields changed or cleared."""
    data = bytearray(draw(st.sampled_from(SAMPLES)))
    random = draw(st.randoms(use_true_random=True))
    if draw(st.booleans()):
        for _ in range(random.randint(1, 3)):
            place = random.randrange(min(len(data), 1500))
            data[place : place + random.choice([0, 1, 1, 1, 4])] = random.randbytes(random.choice([0, 1, 1, 1]))
        return bytes(data)
    proto = onnx.ModelProto.FromString(data)
    for _ in range(random.randint(1, 3)):
        fields = list(scalar_fields(proto))
        (message, field), donor = random.choice(fields), random.choice(fields)
        content = getattr(message, field.name)
        old = content[0] if field.is_repeated else content
        texts = [getattr(m, f.name) for m, f in fields if f.type == f.TYPE_STRING and not f.is_repeated]
        new = {int: [0, 1, -1, 2, 7, 13, 2**31 - 1], float: [0.0, np.nan], str: [*texts, ""]}.get(type(old))
        if new is None or field.enum_type or donor[1] is field:
            message.ClearField(field.name)
        elif field.is_repeated:
            content[random.randrange(len(content))] = random.choice(new)
        else:
            setattr(message, field.name, random.choice(new))
    return proto.SerializeToString()


@given(st.lists(mutants(), min_size=8, max_size=8))
def test_a_mutated_file_loads_or_is_refused_cleanly(tmp_path_factory, files):
    folder = tmp_path_factory.mktemp("mutant")
    for data in files:
        (folder / "in.onnx").write_bytes(data)
        result = cli("optimize", folder / "in.onnx", "-o", folder / "out.onnx", "--no-verify")
        assert "internal fault" not in result.output and "pass '" not in result.stderr
        assert (folder / "out.onnx").exists() == (result.exit_code == 0)
        (folder / "out.onnx").unlink(missing_ok=True)
