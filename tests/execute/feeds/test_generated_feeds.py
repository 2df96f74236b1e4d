"""Feeds that are made up from the graph."""

import numpy as np
import pytest

import regraft
from regraft.execute import generate_feeds, verify
from regraft.execute.sessions import opener
from support import load, normal


def test_sizes_vary_and_only_shared_names_are_equal():
    model = load("g (float[b, s] x, float[b, t] y) => (float[b, ?] z) { z = Concat<axis = 1>(x, y) }")
    first, second = generate_feeds(model)
    assert first["x"].shape[0] == first["y"].shape[0]
    assert first["x"].shape[1] != first["y"].shape[1]
    assert all(a != b for a, b in zip(first["x"].shape, second["x"].shape, strict=True))
    np.testing.assert_array_equal(generate_feeds(model)[0]["x"], first["x"])


@pytest.mark.parametrize(
    ("route", "limit"),
    [
        ("at = Identity(ids)", 5),
        ("two = Constant<value_int = 2>()  at = Add(ids, two)", 3),
        (
            "at = If(flag) <then_branch = t () => (int64[99] a) { a = Identity(ids) },"
            " else_branch = e () => (int64[99] b) { b = Identity(ids) }>",
            5,
        ),
    ],
)
def test_indices_fill_their_table_and_stay_inside(route, limit):
    model = load(
        f"g (int64[99] ids, bool flag) => (float[99, 2] y) {{ {route}  y = Gather(table, at) }}", table=normal(5, 2)
    )
    for feed in generate_feeds(model):
        assert set(feed["ids"].tolist()) == set(range(limit))


def test_a_mask_has_padding_but_hides_no_whole_row():
    model = load("g (int64[6, 20] mask) => (bool[6, 20] y) { y = Cast<to = 9>(mask) }")
    mask = generate_feeds(model)[0]["mask"]
    assert set(mask.flat) == {0, 1}
    assert mask[:, 0].all()


def test_a_switch_takes_both_branches():
    model = load("g (int64 rate) => (bool y) <int64 high = {16000}> { y = Equal(rate, high) }")
    assert [bool(feed["rate"] == 16000) for feed in generate_feeds(model)] == [True, False]


@pytest.mark.parametrize(
    "text",
    [
        "g (float[a, 4] x, float[b, 4] y) => (float[?, 4] z) { z = Add(x, y) }",
        "g (float[1, 1, n] x) => (float[1, 1, ?] y) { y = Conv(x, long) }",
        "g (float[n] x) => (float[?, 16] y) <int64[2] rows = {-1, 16}> { y = Reshape(x, rows) }",
        "g (float x) => (float y) { a = Log(x)  y = Sqrt(a) }",
        "g (seq(float[n]) x) => (float[?] y) { y = ConcatFromSequence<axis = 0>(x) }",
        "g (string[n] x) => (string[n] y) { y = Identity(x) }",
        "g (bfloat16[n] x) => (bfloat16[n] y) { y = Identity(x) }",
    ],
)
def test_the_search_finds_feeds_that_run(text):
    model = load(text, long=normal(1, 1, 200))
    assert verify(model, model).status == "passed"


def test_a_wrong_epsilon_shows_on_the_faint_feed():
    text = "g (float[n, 64] x) => (float[n, 64] y) {{ y = LayerNormalization<epsilon = {}>(x, w) }}"
    a, b = (load(text.format(epsilon), w=np.ones(64, np.float32)) for epsilon in ("1e-6", "1e-12"))
    assert verify(a, b, inputs=generate_feeds(a)).status == "passed"
    assert verify(a, b).status == "differs"


def test_a_default_is_overridden_in_one_feed():
    text = "g (float[3] x, float[3] w) => (float[3] y) {{ y = Mul(x, {}) }}"
    a, b = (load(text.format(name), w=normal(3), frozen=normal(3)) for name in ("w", "frozen"))
    assert verify(a, b).status == "differs"


def test_a_loop_that_never_ends_is_given_up(monkeypatch):
    monkeypatch.setattr(opener, "_SECONDS", 2)
    model = load("""g (float[2] x) => (float[2] y) <bool always = {1}> {
        y = Loop("", always, x) <body = b (int64 i, bool go, float[2] v) => (bool on, float[2] w) {
            on = Identity(go)  w = Neg(v) }> }""")
    verification = regraft.optimize(model, []).verification
    assert verification.status == "unverified"
    assert "did not end within" in verification.summary
