"""A command leaves the files that it names and no others, and never takes from an input what that needs."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import regraft
from support import cli, normal, openvino_models, parse, run
from support.openvino_models import const, opset, parameter

FEED = {"x": normal(1, 128)}
TEXT = "g (float[1, 128] x) => (float[1, 128] y) { a = MatMul(x, w)  b = Mul(a, c)  y = MatMul(b, v) }"
WEIGHTS = {"w": normal(128, 128), "v": normal(128, 128, seed=1), "c": np.float32(2)}
WANTED = run(parse(TEXT, **WEIGHTS), FEED)
KINDS = {"one file": ["model.onnx"], "side file": ["model.onnx", "model.onnx.data"], "ir": ["model.xml", "model.bin"]}


@pytest.fixture(autouse=True)
def every_file_is_large(monkeypatch):
    monkeypatch.setattr("regraft.dialects.onnx.io.reader._SMALLEST_LAZY", 0)


def saved(folder, kind, location="model.onnx.data"):
    folder.mkdir(exist_ok=True)
    path = folder / KINDS[kind][0]
    if kind == "ir":
        x = parameter("x", [1, 128])
        scaled = opset.multiply(opset.matmul(x, const(WEIGHTS["w"]), False, False), const(WEIGHTS["c"]))
        return openvino_models.saved(path, [opset.matmul(scaled, const(WEIGHTS["v"]), False, False)], [x])
    onnx.save(parse(TEXT, **WEIGHTS), path, save_as_external_data=kind == "side file", location=location)
    return path


def assert_usable(path):
    got = openvino_models.run(path, FEED) if path.suffix == ".xml" else run(onnx.load(path), FEED)
    np.testing.assert_allclose(got, WANTED, rtol=1e-3, atol=1e-2)


def contents(folder):
    return {item.name: item.read_bytes() for item in folder.iterdir()}


def optimize(source, output, *more):
    return cli("optimize", source, "-o", output, "--no-verify", *more)


@pytest.mark.parametrize("kind", KINDS)
def test_the_same_command_gives_the_same_files(tmp_path, kind):
    source, results = saved(tmp_path / "in", kind), []
    (folder := tmp_path / "out").mkdir()
    for _ in range(3):
        assert optimize(source, folder / source.name).exit_code == 0
        results.append(contents(folder))
    assert results[0] == results[1] == results[2]
    assert sorted(results[0]) == sorted(KINDS[kind])


def test_a_foreign_file_under_the_usual_name_stays_and_no_copies_pile_up(tmp_path):
    source = saved(tmp_path, "side file")
    (tmp_path / "out.onnx.data").write_text("precious")
    for _ in range(3):
        assert optimize(source, tmp_path / "out.onnx").exit_code == 0
        assert sorted(contents(tmp_path)) == [*KINDS["side file"], "out.onnx", "out.onnx.1.data", "out.onnx.data"]
    assert (tmp_path / "out.onnx.data").read_text() == "precious"


def test_a_copy_of_the_output_keeps_its_weights(tmp_path):
    source = saved(tmp_path, "side file")
    optimize(source, tmp_path / "out.onnx", "--passes", "")
    (tmp_path / "copy.onnx").write_bytes((tmp_path / "out.onnx").read_bytes())
    optimize(source, tmp_path / "out.onnx")
    assert_usable(tmp_path / "copy.onnx")


@pytest.mark.parametrize("is_fresh", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_next_run_clears_what_a_killed_one_left(tmp_path, monkeypatch, kind, is_fresh):
    """A kill leaves the folder as it is just before some step."""
    source, states = saved(tmp_path / "in", kind), []
    (folder := tmp_path / "out").mkdir()
    if not is_fresh:
        optimize(source, folder / source.name, "--passes", "")

    def recorded(step):
        def call(*arguments, **keywords):
            states.append(contents(folder))
            return step(*arguments, **keywords)

        return call

    with monkeypatch.context() as patches:
        for name in ("replace", "unlink", "link"):
            patches.setattr(os, name, recorded(getattr(os, name)))
        optimize(source, folder / source.name)
    clean = contents(folder)
    assert any(state.keys() - clean.keys() for state in states)
    for number, state in enumerate(states):
        (again := tmp_path / str(number)).mkdir()
        for name, data in state.items():
            (again / name).write_bytes(data)
        assert optimize(source, again / source.name).exit_code == 0
        assert contents(again) == clean


def test_the_temporary_folder_of_a_killed_run_goes_and_that_of_a_live_one_stays(tmp_path):
    code = "from regraft.files.scratch import Scratch; s = Scratch(); print(s.path, flush=True); input()"
    settings = {"env": {**os.environ, "TMPDIR": str(tmp_path)}, "text": True}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes, **settings) as live:
        kept = Path(live.stdout.readline().strip())
        with subprocess.Popen([sys.executable, "-c", code], **pipes, **settings) as killed:
            left = Path(killed.stdout.readline().strip())
            killed.kill()
        assert left.exists()
        source = saved(tmp_path / "in", "one file")
        subprocess.run([sys.executable, "-m", "regraft", "optimize", source, "-o", source, "--no-verify"], **settings)
        assert (kept.exists(), left.exists()) == (True, False)
        live.communicate("\n")


@pytest.mark.parametrize(
    ("location", "words"),
    [
        ("w.onnx", "optimize model.onnx -o w.onnx"),
        ("w.data", "optimize model.onnx -o ./w.data"),
        ("w.json", "optimize model.onnx -o out.onnx --report w.json"),
        ("w.json", "stats model.onnx -o w.json"),
        ("w.npz", "run model.onnx -o w.npz"),
        ("w.csv", "compare model.onnx model.onnx --report w.csv"),
        ("001-fuse-linear.onnx", "optimize model.onnx -o out.onnx --passes fuse-linear --dump-after ."),
    ],
)
def test_nothing_overwrites_the_side_file_of_the_input(tmp_path, monkeypatch, location, words):
    saved(tmp_path, "side file", location)
    monkeypatch.chdir(tmp_path)
    before, result = contents(tmp_path), cli(*words.split())
    assert result.exit_code == 2
    assert "it holds the weights of model.onnx" in result.output
    assert contents(tmp_path) == before


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("order", [1, -1])
def test_of_several_models_none_overwrites_what_another_needs(tmp_path, kind, order):
    first, folder = saved(tmp_path / "in", kind), tmp_path / "out"
    second = saved(folder, kind, location=first.name + ".data")
    if kind == "one file":  # a link to where the first result goes
        (second := first.with_stem("second")).symlink_to(folder / first.name)
    elif kind == "side file":  # its weights have the name of the first result
        onnx.save(onnx.load(second), second := second.with_stem("second"), save_as_external_data=True, location="w")
        proto = onnx.load(second, load_external_data=False)
        for entry in (e for tensor in proto.graph.initializer for e in tensor.external_data if e.key == "location"):
            entry.value = first.name
        onnx.save(proto, second)
        (folder / "w").replace(folder / first.name)
    else:  # its weights are a link to those of the first result
        second = second.rename(second.with_stem("second"))
        second.with_suffix(".bin").symlink_to("model.bin")
    needed = folder / ("model.bin" if kind == "ir" else first.name)
    before = needed.stat().st_ino
    result = cli("optimize", *[first, second][::order], "-o", folder, "--no-verify")
    if order == 1 or kind != "ir":  # an IR that has been replaced has weights of its own
        assert (result.exit_code, needed.stat().st_ino) == (2, before), result.output
    assert_usable(folder / second.name)


@pytest.mark.parametrize(
    ("option", "name"), [("--plugin", "a.py"), ("--pipeline", "a.toml"), ("--for", "a.toml"), ("--inputs", "a.npz")]
)
def test_the_output_overwrites_no_file_that_an_option_reads(tmp_path, option, name):
    (file := tmp_path / name).write_text("# mine")
    result = optimize(saved(tmp_path, "one file"), file, option, file)
    assert (result.exit_code, file.read_text()) == (2, "# mine")
    assert "this command reads it" in result.output


def test_save_spares_the_side_file_too(tmp_path):
    model = regraft.load(saved(tmp_path, "side file"))
    with pytest.raises(regraft.RegraftError, match="it holds the weights of"):
        regraft.save(model, tmp_path / "model.onnx.data")


def test_a_reproducer_does_not_overwrite_the_one_that_is_being_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("wrong.py").write_text(
        "from regraft import Var, rule\n"
        "wrong = rule(Var('x') @ Var('w'), numerics='exact', name='wrong')(lambda x, w: x + 1)"
    )
    words = ["-o", "out.onnx", "--plugin", "wrong.py", "--passes", "wrong"]
    assert "A reproducer is in" in cli("optimize", saved(tmp_path / "in", "one file"), *words).output
    before = [Path(f"out.reproducer.{suffix}").stat() for suffix in ("onnx", "npz")]
    result = cli("optimize", "out.reproducer.onnx", *words, "--inputs", "out.reproducer.npz")
    assert (result.exit_code, "No reproducer was saved" in result.output) == (1, True)
    assert all(map(os.path.samestat, before, (Path(f"out.reproducer.{suffix}").stat() for suffix in ("onnx", "npz"))))


@pytest.fixture
def windows(monkeypatch):
    """A file that this process has open can be neither renamed, replaced nor deleted."""

    def is_open(path):
        for descriptor in range(1024):
            with contextlib.suppress(OSError):
                if os.path.samestat(os.fstat(descriptor), os.lstat(path)):
                    return True
        return False

    def guarded(step):
        def call(*paths, **keywords):
            if any(map(is_open, paths)):
                raise PermissionError(13, "The file is being used by another process")
            return step(*paths, **keywords)

        return call

    for name in ("replace", "rename", "unlink", "remove"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))


@pytest.mark.parametrize("kind", KINDS)
def test_in_place_on_windows(tmp_path, windows, kind):
    path = saved(tmp_path, kind)
    result = cli("optimize", path, "-o", path)
    assert result.exit_code == 0, result.output
    assert sorted(contents(tmp_path)) == sorted(KINDS[kind])
    assert_usable(path)


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_outlasts_its_files_on_windows(tmp_path, windows, kind):
    model = regraft.load(path := saved(tmp_path, kind), lazy=True)
    for _ in range(2):
        regraft.save(model, path)
    assert_usable(path)


@pytest.mark.parametrize("words", ["show 模型.onnx --graph", "optimize 模型.onnx -o 输出.onnx --no-verify"])
def test_a_console_that_lacks_the_letters_of_a_name(tmp_path, words):
    proto = parse("g (float[2] x) => (float[2] y) { y = Relu(x) }")
    proto.graph.node[0].name = "激活"
    onnx.save(proto, tmp_path / "模型.onnx")
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    command = [sys.executable, "-m", "regraft", *words.split()]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"\\u" in done.stdout
