"""Small valid models, each named for a tempting rewrite that is wrong on it, with feeds that show the fault."""

from pathlib import Path

import numpy as np
import onnx
import pytest

import regraft
from support import cli, run

TRAPS = sorted((Path(__file__).parents[1] / "data/traps").glob("*.onnx"))


def results(proto, feeds):
    """Each output for each feed; the elements of a sequence one by one."""
    outputs = [output for feed in feeds for output in run(proto, feed)]
    return [item for output in outputs for item in (output if isinstance(output, list) else [output])]


@pytest.mark.parametrize("path", TRAPS, ids=lambda path: path.stem)
def test_the_default_pipeline_keeps_the_meaning(path, tmp_path):
    output = tmp_path / "out.onnx"
    assert cli("optimize", path, "-o", output).exit_code == 0
    before, after = onnx.load(path), onnx.load(output)
    for field in ("input", "output"):
        assert getattr(after.graph, field) == getattr(before.graph, field)
    assert after.metadata_props == before.metadata_props
    assert after.ByteSize() <= 1.02 * before.ByteSize() + 64
    feeds = {}
    with np.load(path.with_suffix(".npz")) as arrays:
        for key in arrays:
            number, _, name = key.partition("/")
            feeds.setdefault(number, {})[name] = arrays[key]
    for want, got in zip(*(results(proto, list(feeds.values()) or [{}]) for proto in (before, after)), strict=True):
        if want.dtype.kind == "f":
            tolerance = 100 * np.finfo(want.dtype).eps if want.itemsize > 2 else 1e-2
            np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, strict=True)
        else:
            np.testing.assert_array_equal(got, want, strict=True)
    assert not regraft.optimize(regraft.load(output), verify=False).rewrites
