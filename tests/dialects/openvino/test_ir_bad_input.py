"""Damaged IR files are refused by name, ordinary ones just work, and a write that fails loses nothing."""

import errno
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset16 as opset
import pytest
from hypothesis import given
from hypothesis import strategies as st

import regraft
from regraft.dialects.openvino.io import writer
from support import cli, normal
from support.openvino_models import const, convolution, layers, pair, parameter, run, saved

XML = """<?xml version="1.0"?>
<net name="net" version="11">
<layers>
<layer id="0" name="x" type="Parameter" version="opset1"><data shape="?,2" element_type="f32"/>
<output><port id="0" precision="FP32" names="x"><dim>-1</dim><dim>2</dim></port></output></layer>
<layer id="1" name="w" type="Const" version="opset1"><data element_type="f32" shape="2" offset="0" size="8"/>
<output><port id="0" precision="FP32"><dim>2</dim></port></output></layer>
<layer id="2" name="sum" type="Add" version="opset1"><input><port id="0"/><port id="1"/></input>
<output><port id="2" precision="FP32" names="s"><dim>-1</dim><dim>2</dim></port></output></layer>
<layer id="3" name="same" type="Identity" version="opset16"><input><port id="0"/></input>
<output><port id="1" precision="FP32" names="y"><dim>-1</dim><dim>2</dim></port></output></layer>
<layer id="4" name="out" type="Result" version="opset1"><input><port id="0"/></input></layer>
</layers>
<edges>
<edge from-layer="0" from-port="0" to-layer="2" to-port="0"/>
<edge from-layer="1" from-port="0" to-layer="2" to-port="1"/>
<edge from-layer="2" from-port="2" to-layer="3" to-port="0"/>
<edge from-layer="3" from-port="1" to-layer="4" to-port="0"/>
</edges>
</net>
"""
WEIGHTS = np.array([10, 20], np.float32).tobytes()
FIRST_EDGE = '<edge from-layer="0" from-port="0" to-layer="2" to-port="0"/>'


def write(path, text=XML, weights=WEIGHTS):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    if weights is not None:
        path.with_suffix(".bin").write_bytes(weights)
    return path


def edited(old, new):
    assert old in XML
    return XML.replace(old, new, 1)


def folder_content(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def check_refused(path, cause, status=2):
    out = write(path.with_name("out.xml"), "old", b"old")
    before = folder_content(path.parent)
    result = cli("optimize", path, "-o", out)
    assert (result.exit_code, cause in " ".join(result.output.split())) == (status, True), result.output
    assert path.name in result.output and len(result.output) < 600
    assert folder_content(path.parent) == before


def nested(depth):
    start = '<layers><layer id="0" name="a" type="Mine" version="extension"><body>'
    return f'<net version="11">{start * depth}<layers/>{"</body></layer></layers>" * depth}</net>'


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
BAD = {
    "empty": ("", "empty"),
    "cut short": (XML[:400], "cut short"),
    "random bytes": (np.random.default_rng(0).bytes(500), "not XML"),
    "LFS pointer": ("version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS"),
    "HTML": ("<!DOCTYPE html><html><body>Not found</body></html>", "HTML page"),
    "TFLite": (b"\x1c\0\0\0TFL3\0\0", "TFLite"),
    "other XML": ("<project/>", "not an OpenVINO model"),
    "old version": (edited('version="11"', 'version="7"'), "IR version 7"),
    "new version": (edited('version="11"', 'version="12"'), "IR version 12"),
    "no version": (edited(' version="11"', ""), "no IR version"),
    "offset past the end": (edited('offset="0"', 'offset="4"'), "8 bytes at offset 4"),
    "negative offset": (edited('offset="0"', 'offset="-4"'), "offset -4"),
    "size too small": (edited('size="8"', 'size="4"'), "takes 8 bytes"),
    "huge shape": (edited('shape="2"', f'shape="{10**18},{10**18}"'), "no array can have"),
    "huge size": (edited('shape="?,2"', f'shape="{10**19 - 1},2"'), "not a shape"),
    "not a number": (edited('size="8"', 'size="eight"'), "not a whole number"),
    "unknown type": (edited('element_type="f32"', 'element_type="f33"'), "'f33' is not an element type"),
    "edge from nowhere": (edited('from-layer="0"', 'from-layer="9"'), "does not exist"),
    "edge from no port": (edited('from-port="0"', 'from-port="7"'), "not one of its outputs"),
    "missing edge": (edited(FIRST_EDGE, ""), "no edge enters layer 2 ('sum')"),
    "two edges": (edited(FIRST_EDGE, FIRST_EDGE + FIRST_EDGE.replace('layer="0"', 'layer="1"')), "two edges"),
    "same layer id": (edited('id="1" name="w"', 'id="0" name="w"'), "both have the id 0"),
    "same port id": (edited('<port id="1"/>', '<port id="0"/>'), "two of its ports"),
    "entities": (f'<!DOCTYPE net [<!ENTITY e0 "ha">{LAUGHS}]><net name="&e9;" version="11"/>', "XML entity"),
    "file entity": ('<!DOCTYPE net [<!ENTITY e SYSTEM "model.bin">]><net version="11">&e;</net>', "XML entity"),
    "deep bodies": (nested(3000), "nested more than 64"),
    "deep rt_info": (
        edited("</net>", f"<rt_info>{'<a>' * 3000}{'</a>' * 3000}</rt_info></net>"),
        "nested more than 64",
    ),
}
INVALID = {
    "cycle": (edited('from-layer="0" from-port="0"', 'from-layer="3" from-port="1"'), "cycle"),
    "too few inputs": (edited('type="Identity"', 'type="Multiply"'), "takes 2 inputs"),
}


@pytest.mark.parametrize("kind", [*BAD, *INVALID])
def test_bad_file(kind, tmp_path):
    text, cause = (BAD | INVALID)[kind]
    check_refused(write(tmp_path / "model.xml", text), cause, 2 if kind in BAD else 1)


@pytest.mark.parametrize(
    ("weights", "cause"), [(None, "no file"), (WEIGHTS[:5], "cut short"), (b"version https://git-lfs", "Git LFS")]
)
def test_bad_weights(weights, cause, tmp_path):
    check_refused(write(tmp_path / "model.xml", weights=weights), cause)


def test_weights_may_not_link_out_of_the_folder(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "elsewhere").write_bytes(WEIGHTS)
    (tmp_path / "inner/model.bin").symlink_to(tmp_path / "elsewhere")
    check_refused(write(tmp_path / "inner/model.xml", weights=None), "outside the model's folder")


def check_works(path):
    out = path.with_name("out.xml")
    result = cli("optimize", path, "-o", out, "--verify")
    assert result.exit_code == 0, result.output
    assert layers(out) == ["Add"]
    assert run(out, {0: np.array([[1, 2]], np.float32)})[0].tolist() == [[11, 22]]


_LAYERS = re.findall(r"<layer .*?</layer>\n", XML, re.DOTALL)
ORDINARY = {
    "byte-order mark": "\ufeff" + XML,
    "UTF-16": edited('"1.0"', '"1.0" encoding="UTF-16"').encode("utf-16"),
    "Latin-1": edited('"1.0"', '"1.0" encoding="ISO-8859-1"').replace('"sum"', '"größe"').encode("latin-1"),
    "CRLF": XML.replace("\n", "\r\n"),
    "comments": XML.replace("\n<", "\n<!-- note --><").replace("<dim>", "<dim> <!-- size -->"),
    "blank first line": "\n" + XML,
    "layers out of order": edited("".join(_LAYERS), "".join(reversed(_LAYERS))),
    "no tensor names": re.sub(r' names="\w+"', "", XML),
    "same layer names": re.sub(r' name="\w+"', ' name="n"', XML),
    "same inner tensor name": edited('names="s"', 'names="y"'),
    "no inner shapes": re.sub(r"<dim>.*</dim>", "", XML),
    "stale inner shape": edited('names="s"><dim>-1</dim><dim>2', 'names="s"><dim>7</dim><dim>9'),
    "-1 for a size": edited("?,2", "-1, 2"),
    "? for a size": XML.replace("<dim>-1", "<dim> ?"),
    "non-ASCII names": XML.replace('"x"', '"入力"').replace('"y"', '"résultat"'),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_file(kind, tmp_path):
    check_works(write(tmp_path / "model.xml", ORDINARY[kind]))


@pytest.mark.parametrize("names", [("MODEL.XML", "MODEL.BIN"), ("m.XML", "m.bin"), ("模型 v1.2.xml", "模型 v1.2.bin")])
def test_ordinary_file_names(names, tmp_path):
    (tmp_path / names[1]).write_bytes(WEIGHTS)
    check_works(write(tmp_path / names[0], weights=None))


def test_both_files_are_links_into_a_cache(tmp_path):
    for folder in ("blobs", "snapshot"):
        (tmp_path / folder).mkdir()
    for name, blob, data in (("model.xml", "a1", XML.encode()), ("model.bin", "b2", WEIGHTS)):
        (tmp_path / "blobs" / blob).write_bytes(data)
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{blob}")
    path, blobs = tmp_path / "snapshot/model.xml", folder_content(tmp_path / "blobs")
    assert cli("optimize", path, "-o", path).exit_code == 0
    assert folder_content(tmp_path / "blobs") == blobs
    check_works(path)


def shifted(folder):
    """A model whose `.bin` changes when it is written again, so that a mixed pair gives wrong numbers."""
    return write(folder / "model.xml", edited('offset="0"', 'offset="8"'), bytes(8) + WEIGHTS)


def test_output_may_be_the_input(tmp_path):
    model = regraft.load(path := shifted(tmp_path))
    for _ in range(2):  # the model stays usable, though its file is gone
        regraft.save(model, path)
    assert sorted(folder_content(tmp_path)) == ["model.bin", "model.xml"]
    check_works(path)


@pytest.mark.parametrize("name", ["model.xml", "old.xml", "new.xml"])
@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")], ids=repr)
def test_failed_write_leaves_all_as_it_was(name, error, tmp_path, monkeypatch):
    model = regraft.load(shifted(tmp_path))
    write(tmp_path / "old.xml", "old", b"old")
    before, countdown = folder_content(tmp_path), [0]

    def failing(function):
        def call(*arguments):
            countdown[0] -= 1
            if countdown[0] == 0:
                raise error
            return function(*arguments)

        return call

    monkeypatch.setattr(os, "replace", failing(os.replace))
    for step in ("write_weights", "encode_model"):
        monkeypatch.setattr(writer, step, failing(getattr(writer, step)))
    for countdown[0] in range(1, 5 if name == "new.xml" else 6):
        with pytest.raises((KeyboardInterrupt, regraft.RegraftError)):
            regraft.save(model, tmp_path / name)
        assert folder_content(tmp_path) == before


_DYING = """
import os, sys, regraft
model, replace, left = regraft.load(sys.argv[1]), os.replace, [int(sys.argv[2])]
os.replace = lambda *paths: replace(*paths) if (left.append(left.pop() - 1) or left[0] >= 0) else os._exit(9)
regraft.save(model, sys.argv[1])
"""


@pytest.mark.parametrize("renames", [0, 1, 2])
def test_kill_in_mid_write_leaves_the_old_pair_and_no_mixed_one(renames, tmp_path):
    old = pair(path := shifted(tmp_path))
    assert subprocess.run([sys.executable, "-c", _DYING, path, str(renames)], check=False).returncode == 9
    assert [pair(found) for found in tmp_path.glob("*.xml")] == [old]


def test_weights_are_not_written_over_another_models(tmp_path):
    """model.XML and model.xml would share one `.bin`."""
    path = shifted(tmp_path)
    cli("optimize", path, "-o", tmp_path / "model.XML")  # refused, unless the file system ignores case
    check_works(path)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    x, row, carried = parameter("x", (-1, 2, 4)), parameter("row", (1, 6)), parameter("carried", (1, 6))
    y = opset.slice(convolution(x, const(normal(3, 2, 2))), *(const([n]) for n in (2, 0, -1, 1)))
    y = opset.add(opset.transpose(y, [0, 2, 1]), const(normal(2)))
    y = opset.reshape(y, opset.concat([opset.gather(opset.shape_of(x), [0], 0), const([-1])], 0), True)
    total, loop = opset.result(opset.add(row, carried)), opset.tensor_iterator()
    loop.set_function(ov.Model([total], [row, carried]))
    loop.set_sliced_input(row, y.output(0), 0, 1, 1, -1, 0)
    loop.set_merged_input(carried, opset.read_value(const(normal(1, 6)), "state").output(0), total.output(0))
    last = loop.get_iter_value(total.output(0), -1)
    loop.validate_and_infer_types()
    path = saved(
        tmp_path_factory.mktemp("sample") / "m.xml", [last], [x], [opset.assign(opset.relu(last), "state")], f16=True
    )
    return [(XML, WEIGHTS), *[(path.read_text(), pair(path)[1])] * 4]


_WORDS = [
    "",
    "0",
    "1",
    "-1",
    "2",
    "3",
    "7",
    "1e9",
    "?",
    "...",
    "1,",
    "0,0",
    "2,-3",
    "9" * 19,
    "9" * 30,
    "nan",
    "é",
    "u4",
]
_PIECE = re.compile(r'(?<==")[^"]*(?=")|(?<=<dim>)[^<]*|<(?:edge|data|port|input|output) [^>]*/>|<dim>[^<]*</dim>')


@given(random=st.randoms(use_true_random=True))
def test_mutated_file_works_or_is_refused_cleanly(samples, random):
    for _ in range(5):
        text, weights = random.choice(samples)
        for _ in range(random.randint(1, 3)):
            pieces = list(_PIECE.finditer(text))
            piece = random.choice(pieces)
            others = [
                other[0] for other in pieces if text.endswith(text[piece.start() - 6 : piece.start()], 0, other.start())
            ]
            new = random.choice(["", piece[0] * 2] if piece[0].startswith("<") else random.choice([_WORDS, others]))
            text = text[: piece.start()] + new + text[piece.end() :]
        weights = random.choice([weights, weights, random.randbytes(len(weights)), bytes(len(weights))])
        with tempfile.TemporaryDirectory() as folder:
            path, out = write(Path(folder, "model.xml"), text, weights), Path(folder, "out.xml")
            try:
                model = regraft.load(path)
                regraft.optimize(model, verify=False)
                regraft.save(model, out)
            except regraft.RegraftError as error:
                assert not isinstance(error, regraft.errors.PassError), f"{error}\n{text}"
                assert not out.exists()
            else:
                regraft.load(out)
