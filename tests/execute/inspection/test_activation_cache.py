"""The cache of activations."""

import tracemalloc

import numpy as np
import pytest

import regraft
from regraft.execute import ActivationCache, Stepper, compare
from support import load, normal
from support.specimens import CASES, SAMPLES, both_formats, floats, network, saved, tensors

WIDE = "g (float[N] x) => (float[N] y) { y = Neg(x) }"


def is_hit(model, feeds, cache):
    return list(Stepper(model, cache=cache).steps(feeds))[-1].details["by"] == "cache"


@both_formats
def test_asking_again_runs_nothing_and_one_changed_weight_misses(tmp_path, monkeypatch, suffix):
    path = tmp_path / f"m{suffix}"
    model = regraft.load(saved(network(), path))
    want = tensors(Stepper(model, cache=ActivationCache(tmp_path / "cache")).steps(SAMPLES[0]))
    cache = ActivationCache(tmp_path / "cache")
    with monkeypatch.context() as patch:
        for owner, way_to_run in ((model.dialect.runtime, "load"), (model.dialect, "evaluate")):
            patch.setattr(type(owner), way_to_run, lambda *_: pytest.fail("something ran"))
        got = tensors(Stepper(regraft.load(path), cache=cache).steps(SAMPLES[0]))
    assert got.keys() == want.keys()
    for name, array in got.items():
        np.testing.assert_array_equal(array, want[name], strict=True)
        assert not array.flags.writeable
    assert not is_hit(regraft.load(saved(network(1e-6), path)), SAMPLES[0], cache)
    assert (cache.hits, cache.misses) == (1, 1)


def test_the_key_covers_ops_attributes_wiring_and_every_input():
    def model(body):
        return load(f"g (float[N,M] x, float[1] z) => (float[N,M] y) {{ a = {body} }}")

    cache, feeds = ActivationCache(), {"x": normal(2, 3), "z": floats(1)}
    first = "LeakyRelu <alpha=0.1> (x) y = Sub(a, z)"
    bodies = first, first.replace("0.1", "0.2"), first.replace("LeakyRelu", "Elu"), first.replace("a, z", "z, a")
    assert [is_hit(model(body), feeds, cache) for body in bodies * 2] == [False] * 4 + [True] * 4
    for change in ({"z": floats(2)}, {"x": feeds["x"].reshape(3, 2)}):
        assert not is_hit(model(first), feeds | change, cache)


@both_formats
def test_the_key_covers_state_and_a_hit_moves_it_on(suffix):
    cache, states = ActivationCache(), {"past": "past_next", "h": "h_next"} if suffix == ".onnx" else None
    stepper = Stepper(regraft.load(CASES / f"streaming{suffix}"), states=states, cache=cache)
    for hits in (0, 3):
        stepper.reset()
        assert [tensors(stepper.steps({"x": floats([1])}))["y"].item() for _ in range(3)] == [1, 2.5, 4.25]
        assert cache.hits == hits


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: bytes([data[0] ^ 1]) + data[1:]]
)
def test_a_damaged_entry_is_computed_again(tmp_path, damage):
    model, feeds, cache = load(WIDE), {"x": floats(1, 2)}, ActivationCache(tmp_path, memory_bytes=0)
    assert not is_hit(model, feeds, cache)
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert tensors(Stepper(model, cache=cache).steps(feeds))["y"].tolist() == [-1, -2]
    assert cache.hits == 0
    assert is_hit(model, feeds, cache)


@pytest.mark.parametrize("on_disk", [False, True])
def test_the_least_recently_used_entry_goes(tmp_path, on_disk):
    (tmp_path / "notes.txt").write_text("not the cache's")
    room = 10_000  # for two entries of 4,000 bytes
    cache = (
        ActivationCache(tmp_path, memory_bytes=0, disk_bytes=room) if on_disk else ActivationCache(memory_bytes=room)
    )
    model = load(WIDE)
    hits = [is_hit(model, {"x": normal(1000, seed=seed)}, cache) for seed in (0, 1, 0, 2, 0, 1)]
    assert hits == [False, False, True, False, True, False]
    assert not any(is_hit(model, {"x": normal(3000)}, cache) for _ in range(2))  # too large to keep
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= room
    assert (tmp_path / "notes.txt").exists()


def test_the_memory_limit_is_in_real_bytes():
    model, cache = load(WIDE), ActivationCache(memory_bytes=1_000_000)
    is_hit(model, {"x": normal(1)}, cache)
    tracemalloc.start()
    try:
        for seed in range(12):
            is_hit(model, {"x": normal(100_000, seed=seed)}, cache)
        assert 800_000 < tracemalloc.get_traced_memory()[0] < 1_300_000
    finally:
        tracemalloc.stop()


def test_an_unfinished_frame_leaves_no_entry(tmp_path):
    stepper = Stepper(regraft.load(network()), cache=ActivationCache(tmp_path))
    list(stepper.steps(SAMPLES[0], last=2))
    steps = stepper.steps(SAMPLES[0])
    next(steps)
    del steps
    assert not list(tmp_path.iterdir())


def test_random_ops_are_never_cached():
    model, cache = load("g (float[2] x) => (float[2] y) { y = RandomNormalLike(x) }"), ActivationCache()
    assert not any(is_hit(model, {"x": floats(1, 2)}, cache) for _ in range(2))


def test_a_comparison_is_the_same_from_the_cache():
    cache, good, bad = ActivationCache(), regraft.load(network()), regraft.load(network(0.1))
    assert [compare(good, bad, SAMPLES, cache=cache) for _ in range(2)] == [compare(good, bad, SAMPLES)] * 2
    assert (cache.hits, cache.misses) == (2, 2)
