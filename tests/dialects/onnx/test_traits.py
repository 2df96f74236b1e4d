"""The table of traits is complete, and what it says is so in ONNX Runtime."""

import numpy as np
import onnx.defs
import pytest

from regraft.dialects.onnx.ops.traits import MACHINE_LEARNING, STANDARD
from regraft.ir.traits import Traits, trait_table
from support import parse, run

NEWEST = {schema.name: schema for schema in onnx.defs.get_all_schemas() if not schema.domain}
UNARY = [
    name
    for name, schema in NEWEST.items()
    if STANDARD.get(name, Traits()).elementwise
    and name != "Cast"
    and schema.max_input == 1
    and "tensor(float)" in schema.type_constraints[0].allowed_type_strs
    and onnx.defs.has(name, 20)
]


@pytest.mark.parametrize(("domain", "table"), [("", STANDARD), ("ai.onnx.ml", MACHINE_LEARNING)])
def test_every_op_has_traits(domain, table):
    names = {schema.name for schema in onnx.defs.get_all_schemas_with_history() if schema.domain == domain}
    assert len(names) > 15
    assert names - table.keys() == set()


def test_an_op_cannot_have_two_rows():
    with pytest.raises(ValueError, match="Neg"):
        trait_table({"Abs Neg": Traits(), "Neg": Traits(cheap=True)})


def test_the_elementwise_ops_that_jump_are_the_steps():
    def jumps(name):
        text = f"g (float[n] x) => (float[n] y) {{ r = {name}(x)  y = Cast<to = 1>(r) }}"
        proto, points = parse(text, opset=20), np.float32([0, 0.5, 1])
        below, above = (run(proto, {"x": points + np.float32(offset)})[0] for offset in (-1e-6, 1e-6))
        return bool((np.abs(above - below) > 0.1).any())

    tried = [name for name in UNARY if not STANDARD[name].has_pole and name not in ("IsInf", "IsNaN")]
    assert {"Floor", "Tanh"} <= set(tried)
    assert [name for name in tried if jumps(name)] == [name for name in tried if STANDARD[name].steps]
