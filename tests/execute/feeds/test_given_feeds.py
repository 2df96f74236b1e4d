"""Feeds from the user."""

import numpy as np
import onnx
import pytest

import regraft
from regraft.errors import FileError
from regraft.execute import load_feeds
from regraft.execute.feeds.files import save_feeds
from support import cli, load, normal, parse

TEXT = "g (float[n, 3] x, int64[n] ids) => (float[n, 3] y) { a = Identity(x)  y = Relu(a) }"


def feed(rows):
    return {"x": normal(rows, 3), "ids": np.arange(rows)}


def lengths(source):
    return [len(item["x"]) for item in load_feeds(source, load(TEXT))]


def test_archives_hold_one_feed_or_several_in_order(tmp_path):
    np.savez(tmp_path / "one.npz", **feed(2))
    save_feeds([feed(rows) for rows in range(1, 13)], tmp_path / "many.npz")
    assert lengths(tmp_path / "one.npz") == [2]
    assert lengths(tmp_path / "many.npz") == list(range(1, 13))
    assert lengths(tmp_path) == [*range(1, 13), 2]


def test_a_folder_of_named_arrays_or_onnx_tensors_is_one_feed(tmp_path):
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
    for number, name in enumerate(feed(0)):
        np.save(tmp_path / "a" / name, feed(4)[name])
        onnx.save_tensor(onnx.numpy_helper.from_array(feed(5)[name]), tmp_path / "b" / f"input_{number}.pb")
    assert lengths(tmp_path) == [4, 5]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"x": normal(2, 3)}, "'ids' is missing"),
        (feed(2) | {"idz": 1}, "no input 'idz'"),
        (feed(2) | {"x": normal(2, 4)}, r"must be float32\[n, 3\], not float32\[2, 4\]"),
        (feed(2) | {"x": normal(2, 3, dtype=np.float64)}, "not float64"),
        ([], "no feeds"),
        (7, "not int"),
    ],
)
def test_a_feed_that_does_not_fit_is_refused(given, words):
    with pytest.raises(regraft.UsageError, match=words):
        lengths(given)


class Toucher:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_nothing_is_unpickled(tmp_path):
    objects = np.array([Toucher(tmp_path / "touched")], object)
    np.savez(tmp_path / "objects.npz", x=objects, ids=np.arange(1))
    np.save(tmp_path / "objects.npy", objects)
    for name in ("objects.npz", "objects.npy"):
        with pytest.raises(FileError, match="never unpickled"):
            lengths(tmp_path / name)
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: b"text", lambda data: b"", None])
def test_an_unreadable_archive_is_a_bad_call(tmp_path, damage):
    onnx.save(parse(TEXT), tmp_path / "in.onnx")
    path = tmp_path / "feeds.npz"
    if damage:
        np.savez(path, **feed(2))
        path.write_bytes(damage(path.read_bytes()))
    result = cli("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--inputs", path)
    assert result.exit_code == 2
    assert f"cannot read {path}" in result.output
    assert not (tmp_path / "out.onnx").exists()
