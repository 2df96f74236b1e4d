import onnx.parser
import regraft_example

import regraft
from regraft.testing import assert_equivalent, rule_tests

test_rules = rule_tests(regraft_example)

SCALED = """<ir_version: 10, opset_import: ["": 18]>
scaled (float[n, 4] x) => (float[n, 4] y) <float alpha = {1.7}> { t = Tanh(x)  y = Mul(alpha, t) }"""


def test_the_installed_pass_is_found_by_name_and_verified_with_the_kernel():
    before = regraft.load(onnx.parser.parse_model(SCALED))
    after = before.copy()
    report = regraft.optimize(after, ["example-scaled-tanh"])
    assert [node.op for node in after.nodes()] == ["ScaledTanh"]
    assert report.verification.status == "passed"
    assert_equivalent(before, after)
