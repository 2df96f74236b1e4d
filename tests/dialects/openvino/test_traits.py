"""The table of traits is complete, and agrees with ONNX's on the ops that the formats share."""

from regraft.dialects.onnx.ops import traits as onnx_traits
from regraft.dialects.openvino.ops import opsets
from regraft.dialects.openvino.ops.facts import OPS_BY_ROLE
from regraft.dialects.openvino.ops.traits import STANDARD
from regraft.dialects.openvino.shapes.general import RULES


def test_every_op_has_traits_and_every_row_an_op():
    assert RULES.keys() - STANDARD.keys() == set()
    assert opsets.op_names() == STANDARD.keys()


def test_both_formats_agree_on_what_an_op_does_to_a_small_difference():
    def kind(traits):
        return bool(traits.steps), bool(traits.moves), traits.layer, traits.ranks, traits.random, traits.converts

    pairs = {name: name for name in STANDARD.keys() & onnx_traits.STANDARD.keys()} | OPS_BY_ROLE
    assert len(pairs) > 50
    assert [name for name, own in pairs.items() if kind(onnx_traits.STANDARD[name]) != kind(STANDARD[own])] == []
