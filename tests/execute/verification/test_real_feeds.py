"""Feeds that reach branches, suit decoders and weights, and stay within bounds."""

import shlex
import tracemalloc

import numpy as np
import onnx
import openvino.opset16 as opset
import pytest

import regraft
from regraft import Var, rule
from regraft.dialects.onnx import op
from regraft.execute import generate_feeds, open_model, verify
from regraft.execute.verification import verifier
from support import cli, load, normal, parse, run
from support import openvino_models as ir


def branching(condition, inputs, result):
    return load(f"""g (float[n, m] x {inputs}) => (float[n, m] y)
        <int64 k = {{17}}, int64 one = {{1}}, int64[1] axis = {{1}}, float big = {{1000}}> {{ {condition}
        y = If(c) <then_branch = t () => (float[n, m] p) {{ p = {result}(x) }},
            else_branch = e () => (float[n, m] q) {{ q = Neg(x) }}> }}""")


@pytest.mark.parametrize(
    ("condition", "inputs"),
    [
        ("d = Not(b)  c = And(a, d)", ", bool a, bool b"),
        ("s = Add(i, one)  c = Equal(s, k)", ", int64 i"),
        ("c = Greater(i, k)", ", int64 i"),
        ("s = Shape(x)  w = Gather(s, one)  c = Equal(w, k)", ""),
        ("s = Shape(x)  w = Gather(s, one)  d = Equal(w, one)  c = And(d, a)", ", bool a"),
        ("w = ReduceMax<keepdims = 0>(x)  c = Greater(w, big)", ""),
    ],
)
def test_feeds_are_steered_into_each_branch(condition, inputs):
    first, second = (branching(condition, inputs, result) for result in ("Sin", "Cos"))
    assert verify(first, second).status == "differs"
    assert "no feed reached" not in verify(first, first.copy()).summary


def test_a_branch_that_no_feed_reaches_is_named():
    never = branching("s = Sin(x)  w = ReduceMax<keepdims = 0>(s)  c = Greater(w, big)", "", "Sin")
    assert verify(never, never.copy()).summary.endswith("no feed reached the then_branch of If 'y'")
    flagged = branching("c = Identity(a)", ", bool a", "Sin")
    given = verify(flagged, flagged.copy(), inputs={"x": normal(2, 2), "a": np.array(True)})
    assert given.summary.endswith("no feed reached the else_branch of If 'y'")


def test_a_given_feed_that_gives_only_nan_or_nothing_verifies_nothing():
    model = load("g (float[n] x) => (float[n] y) { y = Sqrt(x) }")
    blank = [{"x": np.float32([-1, -2])}, {"x": np.float32([])}]
    assert verify(model, model, inputs=blank).status == "unverified"
    summary = verify(model, model, inputs=[*blank, {"x": np.float32([1, 2])}]).summary
    assert "on 1 given feed" in summary and "on 2 more, every output is empty or all NaN" in summary


def decoder(total="past + new"):
    text = """g (int64[b, new] ids, int64[b, total] mask, float[b, past, 8] cache)
        => (float[b, 8] y, float[b, ?, 8] present) <int64[1] one = {1}> {
        e = Gather(table, ids)  present = Concat<axis = 1>(cache, e)
        m = Cast<to = 1>(mask)  u = Unsqueeze(m, one)  s = MatMul(u, present)  q = Squeeze(s, one)  y = Identity(q) }"""
    proto = parse(text, table=normal(50, 8))
    proto.graph.input[1].type.tensor_type.shape.dim[1].dim_param = total
    return regraft.load(proto)


class Recording:
    def __init__(self, model):
        self.session, self.feeds = open_model(model), []

    def run(self, feeds):
        self.feeds.append(feeds)
        return self.session.run(feeds)

    def reset(self):
        self.session.reset()

    def lengths(self):
        return [(feed["cache"].shape[1], feed["ids"].shape[1]) for feed in self.feeds]


@pytest.mark.parametrize("total", ["past + new", "past + 1", "total"])
def test_a_decoder_gets_a_first_step_and_one_token_after_a_long_past(total):
    recording = Recording(decoder(total))
    assert verify(decoder(total), recording).status == "passed"
    assert any(past == 0 and new > 1 for past, new in recording.lengths())
    assert any(past > 100 and new == 1 for past, new in recording.lengths())


def test_an_axis_that_is_named_by_a_formula_gets_its_length():
    proto = parse("g (float[a] x, float[b] y, float[c] z) => (float[c] w) { w = Neg(z) }")
    proto.graph.input[2].type.tensor_type.shape.dim[0].dim_param = "2*a + b"
    for feed in generate_feeds(regraft.load(proto)):
        assert len(feed["z"]) == 2 * len(feed["x"]) + len(feed["y"])


def test_a_state_may_be_a_cache_that_grows():
    recording, states = Recording(decoder()), {"cache": "present"}
    assert verify(decoder(), recording, states=states).status == "passed"
    assert recording.lengths()[:4] == [(0, 5), (5, 1), (6, 1), (7, 2)]
    steps = [{"ids": np.full((1, new), new), "mask": np.ones((1, n), np.int64)} for new, n in ((4, 4), (1, 5), (2, 7))]
    recording = Recording(decoder())
    assert "5 given frames with 1 reset" in verify(decoder(), recording, inputs=steps, states=states).summary
    assert recording.lengths()[:3] == [(0, 4), (4, 1), (5, 2)]
    assert regraft.optimize(decoder(), inputs=steps, states=states, verify="all").rewrites


def test_a_stateful_ir_decoder_gets_a_mask_that_grows(tmp_path):
    ids, mask = ir.parameter("ids", (1, -1), np.int64), ir.parameter("mask", (1, -1), np.int64)
    cache = opset.read_value(ir.const(np.zeros((1, 0, 8)), np.float32), "cache", np.float32, [1, -1, 8])
    present = opset.concat([cache, opset.gather(ir.const(normal(50, 8)), ids, ir.const(0))], 1)
    output = opset.matmul(opset.convert(mask, np.float32), present, False, False)
    model = regraft.load(ir.saved(tmp_path / "m.xml", [output], [ids, mask], [opset.assign(present, "cache")]))
    assert "18 generated frames" in verify(model, model.copy()).summary
    steps = [{"ids": np.full((1, new), new), "mask": np.ones((1, n), np.int64)} for new, n in ((4, 4), (1, 5), (1, 6))]
    assert "5 given frames" in verify(model, model.copy(), inputs=steps).summary


@pytest.mark.parametrize(
    ("shape", "body", "weight"),
    [
        ("n, f", "y = MatMul(x, w)", (13, 2)),
        ("n, f", "y = Gemm<transB = 1>(x, w)", (2, 13)),
        ("n, f", "y = Add(x, w)", (13,)),
        ("n, c, h, v", "y = Conv<group = 2>(x, w)", (2, 13, 1, 1)),
        ("n, 2, h, v", "f = Flatten(x)  y = MatMul(f, w)", (2 * 13 * 13, 2)),
    ],
)
def test_a_size_that_a_weight_dictates_is_taken_from_it(shape, body, weight):
    model = load(f"g (float[{shape}] x) => (float y) {{ {body} }}", w=normal(*weight))
    feed = generate_feeds(model)[0]
    assert run(model, feed)[0].shape[0] == 2


def test_a_size_of_one_in_a_broadcast_dictates_nothing():
    model = load("g (float[n, m] x) => (float[n, m] y) { y = Add(x, w) }", w=normal(1, 1))
    assert min(generate_feeds(model)[0]["x"].shape) > 1


SHARED = """g (float[b, s] ids, int64[b, s] mask) => (int64[?] positions) <int64 one = {1}> {
    p = Shape(ids)  q = Shape(mask)  new = Gather(p, one)  total = Gather(q, one)  past = Sub(total, new)
    positions = Range(past, total, one) }"""


def test_a_name_that_two_sizes_share_is_named_with_a_way_out_that_works(tmp_path):
    onnx.save(parse(SHARED), source := tmp_path / "in.onnx")
    command = ["optimize", source, "-o", output := tmp_path / "out.onnx"]
    result = cli(*command)
    assert result.exit_code == 0 and "'ids' and 'mask' differ in the size 's'" in result.output
    options = shlex.split(result.output.partition("optimize with ")[2].partition(")")[0])
    assert "differ in the size 's'" not in cli(*command, *options).output
    feed = {"ids": normal(1, 2), "mask": np.ones((1, 9), np.int64)}
    assert run(onnx.load(output), feed)[0].tolist() == [7, 8]
    with pytest.raises(regraft.VerificationError, match="differ in the size 's'"):
        regraft.optimize(load(SHARED), inputs=feed)


@rule(op.Softmax(Var("x"), axis=1), numerics="exact")
def softmax_of_everything(x):
    return op.Reshape(op.Softmax(op.Reshape(x, [-1]), axis=0), op.Shape(x))


def test_a_size_that_the_given_feeds_leave_at_one_is_also_tried_above_it():
    model = load("g (float[n, 4] x) => (float[n, 4] y) { y = Softmax<axis = 1>(x) }")
    with pytest.raises(regraft.VerificationError, match="given feed 0 with a size of 1 doubled"):
        regraft.optimize(model, [softmax_of_everything], inputs={"x": normal(1, 4)})


def scaled(shape):
    return load(f"g (float[{shape}] x) => (float[{shape}] y) <float a = {{0.3}}> {{ m = Mul(x, a)  y = Mul(m, a) }}")


def test_past_the_memory_limit_nothing_is_tried(tmp_path):
    verification = regraft.optimize(scaled("1000000, 1000000")).verification
    assert verification.status == "unverified" and "--memory-limit" in verification.summary
    assert list(verification.unchecked) == [1]
    regraft.save(scaled("512, 512"), source := tmp_path / "in.onnx")
    command = ["optimize", source, "-o", tmp_path / "out.onnx", "--memory-limit"]
    assert "about 9.0 MiB of memory, and the limit is 8.0 MiB" in cli(*command, "8M").output
    assert "verified in ONNX Runtime" in cli(*command, "10MiB").output
    assert cli(*command, "lots").exit_code == cli(*command, "0G").exit_code == 2


def test_memory_stays_within_eight_times_a_large_feed(monkeypatch):
    monkeypatch.setattr(verifier, "_BATCH_BYTES", 1 << 20)
    monkeypatch.setattr(verifier, "_SAMPLE_BYTES", 1 << 20)
    model = scaled("2048, 1024")
    tracemalloc.start()
    try:
        regraft.optimize(model, verify="all")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 2048 * 1024 * 4


def test_running_out_of_memory_is_no_internal_fault(monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr(verifier.Reference, "judge", exhausted)
    assert regraft.optimize(scaled("2")).verification.summary == "not verified: there is not enough memory"
    assert verify(scaled("2"), scaled("2")).status == "unverified"


def test_many_open_sizes_give_a_small_feed():
    [feed] = generate_feeds(scaled("a, b, c, d, e, f, g, h, i"), 1)
    assert 2**9 <= feed["x"].size <= 2**20


def test_the_search_tries_no_feed_that_is_huge_inside_the_model():
    model = load("""g (float[b, t, 4] x) => (float[?, 101, 4] y) <int64[3] s = {-1, 101, 4}> {
        k = Transpose<perm = [0, 2, 1]>(x)  q = MatMul(x, k)  o = MatMul(q, x)  y = Reshape(o, s) }""")
    candidates = verifier.Generator(model).shapes.candidates(0)
    assert 1000 < max(shapes["x"][1] for shapes in candidates) < 8000


def test_the_time_limit_can_be_set():
    model = load("""g (float[2] x) => (float[2] y) <bool always = {1}> {
        y = Loop("", always, x) <body = b (int64 i, bool go, float[2] v) => (bool on, float[2] w) {
            on = Identity(go)  w = Neg(v) }> }""")
    summary = verify(model, model, inputs={"x": normal(2)}, time_limit=2).summary
    assert "did not end within 2 seconds (see --time-limit)" in summary


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_time_limit_may_be_longer_than_any_clock_counts():
    model = load("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    assert verify(model, model, time_limit=1e30).status == "passed"
