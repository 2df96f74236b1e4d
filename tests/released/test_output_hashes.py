"""What the default pipeline makes of the traps and of some generated models, so that a refactoring shows as no change.

After a change that is meant to alter results, look at the models that this test lists, then record them anew:

    python tests/released/test_output_hashes.py
"""

import hashlib
import json
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnx.numpy_helper

import regraft
from regraft.dialects.onnx import to_proto

DATA = Path(__file__).parents[1] / "data"
RECORD = DATA / "output_hashes.json"


def models():
    for path in sorted((DATA / "traps").glob("*.onnx")):
        yield path.stem, regraft.load(path)
    with zipfile.ZipFile(DATA / "seeded_models.zip") as archive:
        for name in archive.namelist():
            yield Path(name).stem, regraft.load(onnx.load_from_string(archive.read(name)))


def coarsen(graph):
    """Keep about three digits of each float, since the last ones of a folded Exp depend on the processor."""
    for tensor in graph.initializer:
        if tensor.data_type in (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE):
            mantissas, exponents = np.frexp(onnx.numpy_helper.to_array(tensor))
            rounded = np.nan_to_num(np.ldexp(np.round(mantissas * 1024).astype(np.float64), exponents - 11))
            tensor.CopyFrom(onnx.numpy_helper.from_array(rounded, f"{tensor.name} {tensor.data_type}"))
    for node in graph.node:
        for attribute in node.attribute:
            coarsen(attribute.g)


def result_of(model):
    rewrites = regraft.optimize(model, verify=False).rewrites
    proto = to_proto(model)
    coarsen(proto.graph)
    return f"{hashlib.sha256(proto.SerializeToString()).hexdigest()[:16]} after {len(rewrites)} rewrites"


def test_the_results_are_as_recorded():
    assert {name: result_of(model) for name, model in models()} == json.loads(RECORD.read_text())


if __name__ == "__main__":
    RECORD.write_text(json.dumps({name: result_of(model) for name, model in models()}, indent=1) + "\n")
