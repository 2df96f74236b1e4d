"""A chosen opset comes with the IR version that onnx lists for it."""

import onnx
import pytest
from onnx import helper

import regraft
from regraft.dialects.onnx import to_proto
from regraft.dialects.onnx.io.versions import lowest_ir_version
from support import normal, parse, run

NEGATION = "g (float[2] x) => (float[2] y) { y = Neg(x) }"


def restated(proto, opset):
    model = regraft.load(proto)
    regraft.optimize(model, [], target_opset=opset, verify=False)
    result = to_proto(model)
    onnx.checker.check_model(result)
    return result


def test_the_table_is_that_of_onnx():
    for (domain, opset), version in helper.OP_SET_ID_VERSION_MAP.items():
        if domain != "ai.onnx.preview":
            model = regraft.load(parse(NEGATION, 7, 3))
            model.update(opsets={"": 7, domain.replace("ai.onnx", "") if domain == "ai.onnx" else domain: opset})
            assert lowest_ir_version(model) == version, (domain, opset)


@pytest.mark.parametrize(
    ("start", "ir_version", "opset"), [(7, 3, 8), (7, 3, 22), (13, 10, 17), (17, 10, 17), (21, 10, 13)]
)
def test_chosen_opset(start, ir_version, opset):
    result, x = restated(parse(NEGATION, start, ir_version), opset), normal(2)
    assert result.ir_version == helper.find_min_ir_version_for([helper.make_opsetid("", opset)])
    assert (run(result, {"x": x})[0] == -x).all()


@pytest.mark.parametrize(
    ("text", "opsets", "wanted"),
    [
        ("g (float[2] x, float[2] w = {1, 2}) => (float[2] y) { y = own.Op(x, w) }", (7, 8), 4),
        ("g (int4[2] x) => (float[2] y) { y = own.Op(x) }", (13, 14), 10),
        ("g (seq(float8e5m2[2]) x) => (float[2] y) { y = own.Op(x) }", (13, 14), 9),
    ],
)
def test_a_model_may_need_a_later_version(text, opsets, wanted):
    assert restated(parse(text, opsets[0], 10, '"own": 1'), opsets[1]).ir_version == wanted
