"""Whatever stops a write, the path holds the old model or the new one, with its weights."""

import errno
import itertools
import os
import pathlib
import resource
import signal
import subprocess
import sys

import numpy as np
import onnx
import pytest

import regraft
from support import cli, normal, parse, run

FEED = {"x": normal(1, 64)}
MODEL = parse(
    "g (float[1, 64] x) => (float[1, 64] y) { a = MatMul(x, w)  b = Mul(a, c)  y = MatMul(b, v) }",
    w=normal(64, 64),
    v=normal(64, 64, seed=1),
    c=np.float32(2),
)


@pytest.fixture(params=[False, True], ids=["one file", "side file"])
def path(tmp_path, request):
    proto = onnx.ModelProto.FromString(MODEL.SerializeToString())
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=request.param, location="m.onnx.data")
    return tmp_path / "m.onnx"


def assert_usable(path):
    np.testing.assert_allclose(run(onnx.load(path), FEED), run(MODEL, FEED), rtol=1e-4, atol=1e-3)


def contents(folder):
    return {item.name: item.read_bytes() for item in folder.iterdir()}


def test_out_may_be_in_and_leaves_no_stray_files(path):
    before = contents(path.parent)
    assert cli("optimize", path, "-o", path).exit_code == 0
    assert contents(path.parent).keys() == before.keys() and contents(path.parent) != before
    assert_usable(path)


def test_a_model_stays_usable_after_it_has_replaced_its_own_files(path):
    model = regraft.load(path)
    regraft.optimize(model, verify=False)
    regraft.save(model, path)
    regraft.save(model, path.with_name("again.onnx"))
    assert_usable(path.with_name("again.onnx"))


@pytest.mark.parametrize("weights", [(), ("--weights", "m.onnx.data"), ("--weights", "inline")], ids=" ".join)
def test_an_interruption_at_each_step(path, monkeypatch, weights):
    """The folder is also judged just before each step, which is what a kill there would leave."""
    original = contents(path.parent)
    steps = {name: getattr(pathlib.Path, name) for name in ("replace", "unlink")}
    for fatal, error in itertools.product(range(14), (KeyboardInterrupt(), OSError(errno.EIO, "I/O error"))):
        for name in contents(path.parent):
            (path.parent / name).unlink()
        for name, data in original.items():
            (path.parent / name).write_bytes(data)
        count = itertools.count()

        def guarded(step, count=count, fatal=fatal, error=error):
            def call(*arguments, **keywords):
                assert_usable(path)
                if next(count) == fatal:
                    raise error
                return step(*arguments, **keywords)

            return call

        with monkeypatch.context() as patches:
            for name, step in steps.items():
                patches.setattr(pathlib.Path, name, guarded(step))
            result = cli("optimize", path, "-o", path, "--no-verify", *weights)
        assert result.exit_code in (0, 2, 130), result.output
        assert_usable(path)
    assert next(count) < 14


def test_a_full_disk(path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))

    before = contents(path.parent)
    command = [sys.executable, "-B", "-m", "regraft", "optimize", path, "-o", path, "--no-verify"]
    done = subprocess.run(command, preexec_fn=limit_file_size, capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.startswith("error: cannot write")
    assert contents(path.parent) == before


def test_a_read_only_folder(path, monkeypatch):
    opened = pathlib.Path.open

    def refuse_writing(self, mode="r", *arguments, **keywords):  # permission bits would not stop root
        if "r" not in mode:
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        return opened(self, mode, *arguments, **keywords)

    before = contents(path.parent)
    monkeypatch.setattr(pathlib.Path, "open", refuse_writing)
    result = cli("optimize", path, "-o", path, "--no-verify")
    assert result.exit_code == 2 and "Permission denied" in result.output
    assert contents(path.parent) == before


def test_nothing_is_written_through_a_link(path):
    (other := path.with_name("other")).write_bytes(b"precious")
    for name in ("out.onnx", "out.onnx.data"):
        path.with_name(name).symlink_to(other)
    assert cli("optimize", path, "-o", path.with_name("out.onnx")).exit_code == 0
    assert other.read_bytes() == b"precious"
    assert_usable(path.with_name("out.onnx"))


@pytest.mark.parametrize(("weights", "sides"), [("w.bin", {"w.bin"}), ("inline", set())])
@pytest.mark.parametrize("name", ["m.onnx", "out.onnx"])
def test_the_weights_go_where_they_are_asked_to(path, name, weights, sides):
    output, others = path.with_name(name), {} if name == path.name else contents(path.parent)
    for _ in range(2):  # the second run replaces the files of the first
        assert cli("optimize", path, "-o", output, "--weights", weights, "--no-verify").exit_code == 0
        assert contents(path.parent).keys() == {name, *sides, *others}
        stored = onnx.load(output, load_external_data=False).graph.initializer
        assert {item.value for tensor in stored for item in tensor.external_data if item.key == "location"} == sides
        assert_usable(output)
    assert others.items() <= contents(path.parent).items()


def test_a_named_side_file_overwrites_nothing_that_is_needed(path):
    folder = path.parent
    regraft.save(regraft.load(path), folder / "a.onnx", weights=folder / "a.bin")
    (folder / "b.onnx").write_bytes((folder / "a.onnx").read_bytes())
    (folder / "notes").write_text("precious")
    before = contents(folder)
    for output, weights, message in [
        ("out.onnx", "a.bin", "it holds the weights of"),
        ("a.onnx", "a.bin", "b.onnx; choose another name"),
        ("out.onnx", "a.onnx", "this command reads it"),
        ("out.onnx", "notes", "is not the side file of"),
        ("out.onnx", "out.onnx", "cannot be its own side file"),
        ("out.onnx", "../w.bin", "lies beside its model"),
        ("out.onnx", "", "a file or 'inline'"),
        ("out.onnxtxt", "w.bin", "has no side file"),
    ]:
        result = cli("optimize", folder / "a.onnx", "-o", folder / output, "--weights", weights, "--no-verify")
        assert result.exit_code == 2 and message in result.output
    assert contents(folder) == before


def test_too_much_to_be_inline(path, monkeypatch):
    monkeypatch.setattr("regraft.dialects.onnx.io.writer.INLINE_LIMIT", 1000)
    before = contents(path.parent)
    with pytest.raises(regraft.UsageError, match="below 2 GiB"):
        regraft.save(regraft.load(path), path, weights="inline")
    assert contents(path.parent) == before
