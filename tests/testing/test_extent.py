"""How far a rule is tested, who is blamed for a difference, and what the report says of both."""

import os
import re
import signal
import subprocess
import sys
import types

import numpy as np
import pytest

from regraft import Const, Decline, DType, Var, rule
from regraft.dialects.onnx import op
from regraft.testing import batch, check_pass, search
from regraft.testing.generate.mentions import mentions_of
from regraft.testing.judge.equivalence import FeedTally, compare
from support import cli, load, normal, run

x = Var("x", dtype=DType.F32)
CHIP = types.SimpleNamespace(lanes=24)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_numbers_are_found_in_variables_fields_and_defaults():
    rows = 40

    @rule(op.Relu(Var("x", shape=[None, 56])), numerics="exact")
    def tiled(x, *, depth=72):
        return [x[:rows, : CHIP.lanes] for _ in range(depth)]

    assert {24, 40, 56, 72} <= set(mentions_of(tiled).numbers)


def test_an_example_is_varied_where_no_drawn_case_fires():
    weights = ", ".join(map(str, range(64)))
    example = f"g (float[2, 64] mine) => (float[2, 1] y) <float[64, 1] w = {{{weights}}}> {{ y = MatMul(mine, w) }}"

    def halved(rest):
        @rule(x @ Const("w", rank=2), numerics="rounding", examples=[example], formats=["onnx"])
        def halves(x, w):
            if x.name != "mine":
                raise Decline("it is another input")
            half = len(w) // 2
            return x[:, :half] @ w[:half] + x[:, rest(half)] @ w[rest(half)]

        return halves

    check_pass(halved(lambda half: slice(half, None)), cases=10)
    with pytest.raises(AssertionError, match="elements differ"):
        check_pass(halved(lambda half: slice(half, 2 * half)), cases=40)


def test_sorted_ids_of_an_example_stay_sorted_when_their_number_changes():
    seen = []
    example = "g (float[5] mine) => (float[5] y) <int32[5] ids = {0, 0, 1, 3, 4}> { y = Gather(mine, ids) }"

    @rule(op.Gather(x, Const("ids")).named("gather"), numerics="exact", examples=[example], formats=["onnx"])
    def wide_ids(x, ids, gather):
        if x.name != "mine" or ids.dtype != np.int32:
            raise Decline("it is another input")
        seen.append(ids.tolist())
        return gather.with_inputs(x, op.Cast(ids, to=np.int64))

    check_pass(wide_ids, cases=60)
    assert len(set(map(len, seen))) > 2
    assert all(ids == sorted(ids) and ids[0] == 0 for ids in seen)


def test_rounding_accounts_for_a_shift_that_is_taken_back_in_each_of_many_channels():
    head = "g (float[2000] x) => (float[2000] y)"
    shifted = load(f"{head} <float c = {{1.39}}> {{ t = Add(x, c)  u = Identity(t)  y = Sub(u, c) }}")
    feeds = [{"x": normal(2000) * np.float32(1e-5)}]
    assert compare(shifted, load(f"{head} {{ y = Identity(x) }}"), feeds, "rounding") is None
    assert compare(shifted, load(f"{head} {{ y = Neg(x) }}"), feeds, "rounding") is not None


@pytest.mark.parametrize(
    ("body", "is_limit"),
    [
        ("t = Reshape(x, same)  y = GroupNormalization<num_groups = 2>(t, ones, zeros)", True),
        ("t = Reshape(x, rest)  y = GroupNormalization<num_groups = 2>(t, ones, zeros)", False),
    ],
)
def test_a_reshape_that_refuses_an_empty_tensor_is_the_runtimes_only_inside_an_ops_definition(body, is_limit):
    head = """g (float[n, 2, 2] x) => (float[n, 2, 2] y)
        <int64[3] same = {0, 0, 0}, int64[3] rest = {0, 2, -1}, float[2] ones = {1, 1}, float[2] zeros = {0, 0}>"""
    before = load(head + "{ y = LayerNormalization(x, ones) }", opset=21)
    found = compare(before, load(f"{head} {{ {body} }}", opset=21), [{"x": normal(0, 2, 2)}], "rounding")
    assert bool(found.runtime_limit) == is_limit


def test_a_rule_that_fires_only_on_its_example_fails_with_what_blocked_it(monkeypatch):
    monkeypatch.setattr(search, "_DRAWS_TO_VARY", 20)
    monkeypatch.setitem(search._DRAWS_TO_FIRE, search.Rule, 20)
    example = "g (float[9] a) => (float[9] y) { t = Relu(a)  y = Relu(t) }"

    @rule(op.Relu(op.Relu(x)), numerics="exact", examples=[example])
    def narrow(x):
        if x.name != "a" or x.shape != (9,):
            raise Decline("it is not the one")
        return op.Relu(x)

    with pytest.raises(AssertionError, match=r"(?s)fired in only 1 of .*\d+ declined: it is not the one"):
        check_pass(narrow, cases=6)


@pytest.mark.parametrize("culprit", ["original", "result"])
def test_a_product_that_saturates_is_not_held_against_a_right_rule(culprit):
    head, w = "g (uint8[1, 4] x) => (int32[1, 2] y) ", np.full((4, 2), 127, np.int8)
    narrow, feed = load(head + "{ y = MatMulInteger(x, w) }", w=w), {"x": np.full((1, 4), 255, np.uint8)}
    right, wrong = (load(head + "{ a = Cast<to=6>(x)  y = MatMul(a, w) }", w=w.astype(np.int32) - n) for n in (0, 1))
    order, tally = 1 if culprit == "original" else -1, FeedTally()
    assert compare(*(narrow, right)[::order], [feed], "exact", tally=tally) is None
    saturates = (run(narrow, feed)[0] != 4 * 255 * 127).any()  # that depends on the processor
    assert [f"miscomputes the {culprit}" in reason for reason in tally.set_aside] == [True] * int(saturates)
    assert compare(*(narrow, wrong)[::order], [feed], "exact") is not None


def test_the_second_judge_is_not_asked_about_what_it_overlooks():
    text = 'g (float[1, 1, 2] x) => (float[1, 1, 2] y) {{ "", y = RNN<hidden_size=2{}>(x, w, w) }}'
    clipped, plain = (load(text.format(more), w=normal(1, 2, 2)) for more in (", clip=0.01", ""))
    assert compare(clipped, plain, [{"x": normal(1, 1, 2)}], "rounding") is not None


PLUGIN = """
import time
from regraft import FLOATS, Var, rule
from regraft.dialects.onnx import op

x = Var("x", dtype=FLOATS)
right = rule(op.Abs(-x), numerics="rounding", name="right")(lambda x: op.Abs(x))
wrong = rule(op.Relu(-x), numerics="exact", name="wrong")(lambda x: op.Relu(x))
slow = rule(op.Sin(x), numerics="exact", name="slow")(lambda x: time.sleep(600))
"""


def test_workers_give_the_output_of_one_process(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    one, two = (cli("test-rules", "right", "wrong", "--plugin", "mine.py", "--cases", 6, "--jobs", n) for n in (1, 2))
    assert (one.exit_code, one.stdout) == (two.exit_code, two.stdout)
    assert re.search(r"\d+ feeds judged, \d+ set aside\n  \d+ set aside: a rule that rounds", two.stdout)
    assert two.stdout.endswith("1 passed, 1 failed\n")


@pytest.mark.skipif(sys.platform == "win32", reason="it signals a group of processes")
@pytest.mark.parametrize("count", [2, 3])
def test_workers_keep_to_a_core_each_only_if_they_fill_the_cores(monkeypatch, count):
    given = {}
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {4, 5, 7}, raising=False)
    monkeypatch.setattr(os, "sched_setaffinity", given.__setitem__, raising=False)
    batch._give_each_a_core([types.SimpleNamespace(pid=pid) for pid in range(1, count + 1)])
    assert sorted(map(sorted, given.values())) == ([[4], [5], [7]] if count == 3 else [])


def test_an_interrupt_ends_the_workers(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    command = [sys.executable, "-m", "regraft", *"test-rules right slow --plugin mine.py --cases 2 --jobs 2".split()]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background jobs ignore it
    ) as process:
        assert process.stdout.readline().startswith("passed")
        os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate(timeout=60)[1]  # a worker that lived on would keep the pipes open
    assert process.returncode == 130
    assert [line for line in errors.splitlines() if "tested in" not in line] == ["interrupted"]
