"""A difference is traced to the first wrong rewrite, with a small model that shows it."""

import numpy as np
import onnx
import pytest

import regraft
from regraft import Const, Var, rule
from regraft.dialects.onnx import op, to_proto
from support import cli, load, ops, parse

PLUGIN = '''
from regraft import Const, Pass, Var, rule
from regraft.dialects.onnx import op

@rule(op.Sub(Var("x"), Const("c")), numerics="exact")
def subtract_by_adding(x, c):
    """Wrong for negative constants."""
    return op.Add(x, -abs(c))

PASSES = [Pass("no-sub", [subtract_by_adding])]
'''


def chain(wrong):
    steps = "".join(f"[sub{i}] s{i} = Sub(t{i}, c{i})  t{i + 1} = Add(s{i}, t0)  " for i in range(20))
    constants = {f"c{i}": np.float32((i + 1) / (-16 if i in wrong else 16)) for i in range(20)}
    return parse(f"g (float[n, 4] t0) => (float[n, 4] t20) {{ {steps} }}", **constants)


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "plugin.py").write_text(PLUGIN)
    return tmp_path / "plugin.py"


@pytest.mark.parametrize("wrong", [{0}, {7}, {19}, {5, 12}])
def test_the_first_wrong_rewrite_is_named_and_the_model_is_restored(plugin, wrong):
    model = regraft.load(chain(wrong))
    order = [
        rewrite.removed
        for rewrite in regraft.optimize(model.copy(), ["no-sub"], plugins=[plugin], verify=False).rewrites
    ]
    first = min(order.index((("Sub", f"sub{i}"),)) for i in wrong)
    with pytest.raises(regraft.VerificationError) as caught:
        regraft.optimize(model, ["no-sub"], plugins=[plugin])
    assert f"number {first + 1} of 20: pass 'no-sub', rule 'subtract_by_adding'" in str(caught.value)
    assert f"removed Sub '{order[first][0][1]}'" in str(caught.value)
    assert to_proto(model) == chain(wrong)


def test_the_command_writes_a_reproducer_in_place_of_the_result(plugin, tmp_path):
    onnx.save(chain({7}), tmp_path / "in.onnx")
    result = cli("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--plugin", plugin)
    assert result.exit_code == 1
    assert "--skip no-sub" in result.output
    assert not (tmp_path / "out.onnx").exists()
    small, feeds = tmp_path / "out.reproducer.onnx", tmp_path / "out.reproducer.npz"
    onnx.checker.check_model(small, full_check=True)
    assert ops(regraft.load(small)) == ["Sub"]
    again = ["optimize", small, "-o", tmp_path / "again.onnx", "--inputs", feeds, "--plugin", plugin]
    assert cli(*again, "--passes", "no-sub").exit_code == 1
    assert cli(*again, "--skip", "no-sub").exit_code == 0


@rule(op.Sub(Var("x"), Const("c")), numerics="exact")
def wrong_sign(x, c):
    return op.Add(x, c)


def test_a_rewrite_in_a_body_is_reproduced_with_the_node_that_holds_it():
    model = load("""g (float[n] x, bool flag) => (float[n] y) <float c = {0.5}> {
        a = Sin(x)
        b = If(flag) <then_branch = t () => (float[n] p) { p = Sub(a, c) },
            else_branch = e () => (float[n] q) { q = Neg(a) }>
        y = Cos(b) }""")
    with pytest.raises(regraft.VerificationError) as caught:
        regraft.optimize(model, [wrong_sign])
    assert [node.op for node in caught.value.reproducer.graph.nodes] == ["If"]


def test_a_value_of_unknown_rank_gets_its_type_from_the_run():
    model = load(
        "g (float[n, m] x) => (float[?, ?] y) <float c = {0.5}> { a = Squeeze(x)  b = Sub(a, c)  y = Add(b, x) }"
    )
    with pytest.raises(regraft.VerificationError) as caught:
        regraft.optimize(model, [wrong_sign])
    assert ops(caught.value.reproducer) == ["Sub"]
    onnx.checker.check_model(to_proto(caught.value.reproducer), full_check=True)
