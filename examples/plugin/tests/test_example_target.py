import numpy as np
import onnx.numpy_helper
import onnx.parser
from regraft_example import target

import regraft
from regraft.targets import annotate, partition, schedule
from regraft.testing import rule_tests

test_rules = rule_tests(target)

NETWORK = """<ir_version: 10, opset_import: ["": 18]>
network (float[n, 3, 9, 8] x) => (float[n, 4, 4, 5] y) {
    a = Conv<pads = [1, 0, 0, 2], strides = [2, 1]>(x, first, bias)  b = Relu(a)
    c = Conv(b, second)  d = Relu(c)
    e = Conv<group = 2>(d, grouped)  y = Relu(e)
}"""
WEIGHTS = {"first": (6, 3, 3, 2), "bias": (6,), "second": (4, 6, 1, 5), "grouped": (4, 2, 1, 1)}


def network():
    proto, random = onnx.parser.parse_model(NETWORK), np.random.default_rng(0)
    for name, shape in WEIGHTS.items():
        proto.graph.initializer.append(onnx.numpy_helper.from_array(random.standard_normal(shape, np.float32), name))
    return regraft.load(proto)


def test_the_installed_target_takes_a_relu_only_behind_a_convolution_that_it_has():
    annotations = annotate(network(), "example-chip")
    assert [node.output.name for node, said in annotations.items() if said.targets] == ["a", "b", "c", "d"]


def test_its_piece_stays_channels_last_between_convolutions_and_gives_the_same_results():
    plan = schedule(partition(network(), "example-chip"))
    chip, cpu = ([node.op for node in step.model.nodes()] for step in plan.steps)
    assert [name for name in chip if name != "Relu"] == ["Transpose", "ConvNHWC", "ConvNHWC", "Transpose"]
    assert cpu == ["Conv", "Relu"]
    assert plan.verify().status == "passed"
