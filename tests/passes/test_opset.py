import itertools
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest

import regraft
from regraft.dialects import dialect_named
from regraft.dialects.onnx import raise_opset, to_proto
from regraft.dialects.onnx.ops import schemas
from regraft.dialects.onnx.opsets import upgrades
from support import cli, normal, ops, parse, rewritten, run
from support.rule_cases import Case

TRAPS = Path(__file__).parents[1] / "data" / "traps"
CUBE, IMAGE = "float[2,3,4] x", "float[1,2,5,6] x"


def raised(proto, opset, *feeds, exact=True):
    model = rewritten(proto, [], *feeds, exact=exact, target_opset=opset)
    assert {graph.opsets[""] for graph in model.graphs()} == {opset}
    return model


def refusal(proto, opset):
    model = regraft.load(proto)
    with pytest.raises(regraft.UsageError) as error:
        regraft.optimize(model, [], target_opset=opset, verify=False)
    assert to_proto(model) == proto
    return str(error.value)


def resized(*scales, mode="nearest"):
    return Case(f'y = Resize<mode="{mode}">(x, s)', IMAGE, opset=10, s=np.float32([1, 1, *scales]))


CASES = [
    *(
        Case(f"y = {op}{axis}(x)", CUBE, opset=7)
        for op in ("Softmax", "LogSoftmax", "Hardmax")
        for axis in ("", "<axis=2>")
    ),
    Case("y = Softmax<axis=0>(x) z = Neg(y)", CUBE, "y z", opset=9),
    Case("y = Softmax(x)", "float[2,3,1] x", opset=9),
    Case("y = Clip<min=-1.0>(x)", opset=7),
    Case("y = Clip<max=1.0>(x)", "float16[2,6] x", opset=7),
    Case("y = Pad<pads=[0,1,1,0], value=2.0>(x)", opset=7),
    Case('y = Pad<pads=[0,1,0,2], mode="reflect">(x)', opset=7),
    Case("y = Slice<starts=[1], ends=[-1], axes=[1]>(x)", opset=7),
    Case("y = Slice<starts=[1, 0], ends=[2, 3]>(x)", opset=7),
    Case("y, z = TopK<k=2>(x)", outputs="y z", opset=7),
    Case("y, z = Split<axis=1>(x)", outputs="y z", opset=7),
    Case("y, z = Split<axis=1, split=[2,4]>(x)", outputs="y z", opset=7),
    Case("u = Unsqueeze<axes=[0,3]>(x) s = Squeeze<axes=[0]>(u) y = Squeeze(s)", opset=7),
    Case("s = ReduceSum<axes=[1]>(x) m = ReduceMean<axes=[0], keepdims=0>(s) y = ReduceL2(m)", CUBE, opset=7),
    Case("y, unread = Dropout<ratio=0.3>(x)", opset=7),
    Case("y = BatchNormalization<spatial=1>(x, g, g, g, g)", CUBE, opset=7, g=np.float32([1, 2, 3])),
    Case("y = Upsample<scales=[1.0, 1.0, 1.7, 2.5]>(x)", IMAGE, opset=7),
    Case('y = Upsample<mode="linear">(x, s)', IMAGE, opset=9, s=np.float32([1, 1, 2, 1.5])),
    *(resized(*scales) for scales in ((1.7, 2.5), (0.6, 0.7), (0.6, 1.7))),
    resized(0.6, 1.7, mode="linear"),
    Case("s = Abs(t) y = Resize(x, s)", IMAGE, opset=10, t=np.float32([1, 1, 1.7, 0.7])),
    Case("y = Resize(x, none, none, s)", IMAGE, opset=11, none=np.float32([]), s=(1, 2, 7, 4)),
    Case("y = Scatter<axis=1>(x, i, u)", opset=9, i=np.int64([[1], [4]]), u=np.float32([[7], [8]])),
    Case("y = RoiAlign(x, r, i)", IMAGE, opset=10, r=np.float32([[0, 1, 3, 4]]), i=(0,)),
    Case('y = GridSample<mode="bicubic">(x, g)', IMAGE, opset=16, g=normal(1, 2, 2, 2)),
    Case("y = DFT(x)", "float[1,4,3,1] x", opset=17),
    Case("y = DFT<axis=2>(x)", "float[1,4,3,1] x", opset=17),
]


@pytest.mark.parametrize("case", CASES, ids=repr)
def test_each_later_opset_means_the_same(case):
    proto = case.proto()
    for opset in (9, 10, 11, 12, 13, 14, 18, 21):
        if opset > case.opset:
            raised(proto, opset, *case.feeds(edges="Clip" in case.body))


def test_group_normalization_gets_a_scale_for_each_channel():
    text = "g (float[2, 6, 3] x) => (float[2, 6, 3] y) { y = GroupNormalization<num_groups = 2>(x, s, b) }"
    proto, feed = parse(text, 18, s=normal(2), b=normal(2, seed=1)), {"x": normal(2, 6, 3)}
    model = regraft.load(proto)
    raise_opset(model, 21)
    np.testing.assert_allclose(run(model, feed), run(proto, feed), atol=1e-5)


def test_a_bound_takes_the_type_of_each_call():
    text = """g (float[4] x, float16[4] h) => (float[4] y, float16[4] z) { y = local.clip(x)  z = local.clip(h) }
    <domain: "local", opset_import: ["": 10]>
    clip (p) => (q) { q = Clip<min = -0.5>(p) }"""
    proto, x = parse(text, 10, domains='"local": 1'), np.float32([-1, 0, 1, np.inf])
    raised(proto, 15, {"x": x, "h": x.astype(np.float16)})
    assert "CastLike needs opset 15" in refusal(proto, 13)


def test_softmax_over_several_axes_takes_empty_tensors():
    proto = parse("g (float[a, b, c] x) => (float[a, b, c] y) { y = Softmax(x) }", 11)
    raised(proto, 14, *({"x": normal(*shape)} for shape in ((0, 2, 3), (2, 0, 3), (2, 3, 0), (2, 3, 4))))


@pytest.mark.parametrize("opset", [13, 14])
@pytest.mark.parametrize("axis", [0, 1, 2, -3])
@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("sizes", ["a,b,c,d", "a,3,2,2"])
def test_flattened_axes_come_back_whichever_is_empty(sizes, op, axis, opset):
    proto = parse(f"g (float[{sizes}] x) => (float[?,?,?,?] y) {{ y = {op}<axis = {axis}>(x) }}", opset=11)
    choices = [(int(size),) if size.isdigit() else (0, 2) for size in sizes.split(",")]
    feeds = [{"x": normal(*shape)} for shape in itertools.product(*choices)]
    raised(proto, opset, *feeds)
    rewritten(proto, None, *feeds, target_opset=opset)


@pytest.mark.parametrize("opset", [13, 17])
def test_a_flattening_op_may_read_another(opset):
    text = """g (float[n,3,4] x, bool c) => (float[n,3,4] y, float[n,3,4] p) {
        p = Softmax(x)  q = LogSoftmax<axis = 0>(p)
        y = If(c) <then_branch = t () => (float[n,3,4] a) { h = Softmax(q)  a = Hardmax(h) },
            else_branch = e () => (float[n,3,4] b) { b = Softmax(p) }> }"""
    raised(parse(text, opset=11), opset, *({"x": normal(2, 3, 4), "c": np.array(c)} for c in (True, False)))


def test_every_change_of_a_schema_has_its_upgrade():
    """An attribute that goes or changes its default, or an op that goes, would otherwise change a model silently."""
    for name in schemas.op_names():
        versions = schemas.versions_of(name)
        for new, old in itertools.pairwise(versions):
            since = new.schema.since_version
            defaults = [
                schemas.facts_for(name, "", {"": item.schema.since_version}, (), {}).defaults for item in (old, new)
            ]
            changed = old.attribute_kinds.keys() - new.attribute_kinds.keys() or new.schema.deprecated
            if since > schemas.OLDEST_OPSET and (changed or not defaults[0].items() <= defaults[1].items()):
                assert since in [entry[0] for entry in upgrades._UPGRADES.get(name, ())], (name, since)


def test_node_cases_keep_their_results():
    with warnings.catch_warnings(action="ignore"):
        from onnx.backend.test.case.node import collect_testcases

        cases = collect_testcases(None)
    compared = 0
    for case in cases:
        opset = next((item.version for item in case.model.opset_import if not item.domain), 0)
        inputs = case.data_sets[0][0]
        if not 7 <= opset < 21 or not all(isinstance(item, np.ndarray | np.generic) for item in inputs):
            continue
        feed = {info.name: np.asarray(item) for info, item in zip(case.model.graph.input, inputs, strict=True)}
        try:
            wanted = run(case.model, feed)
        except Exception:  # ONNX Runtime lacks the op or the type
            continue
        model = regraft.load(case.model)
        if opset < 9 and "Scan" in ops(model):
            assert "batch axis of Scan" in refusal(case.model, 21)
            continue
        regraft.optimize(model, [], target_opset=21, verify=False)
        if not any(node.facts.random for node in model.nodes()) and "bernoulli" not in case.name:
            np.testing.assert_equal(run(model, feed), wanted, err_msg=case.name)
            compared += 1
    assert compared > 300


@pytest.mark.parametrize("path", sorted(TRAPS.glob("*.onnx")), ids=lambda path: path.stem)
def test_traps_keep_their_results(path):
    model, proto = regraft.load(path), onnx.load(path)
    opset = max(21, model.opsets[""])
    regraft.optimize(model, [], target_opset=opset, verify=False)
    assert model.opsets[""] == opset
    with np.load(path.with_suffix(".npz")) as arrays:
        feed = {key[2:]: arrays[key] for key in arrays if key.startswith("0/")}
    for got, want in zip(run(model, feed), run(proto, feed), strict=True):
        if "AveragePool" in ops(model):  # from opset 19, ONNX Runtime has another kernel for it
            np.testing.assert_allclose(got, want, atol=1e-6)
        else:
            np.testing.assert_equal(got, want)


FUNCTIONS = """
g (float[2, 3, 4] x, bool c) => (float[2, 3, 4] y, float[2, 3, 4] z) {
    y = If(c) <
        then_branch = t () => (float[2, 3, 4] a) { a = Softmax(x) },
        else_branch = e () => (float[2, 3, 4] b) { b = local.plain<slope = 0.5>(x) }>
    u = local.outer<along = [1]>(x)
    z = local.outer(u)
}
<domain: "local", opset_import: ["": 10]>
plain <slope> (p) => (q) { r = Clip<min = -1.0>(p)  s = Softmax<axis = 0>(r)  q = LeakyRelu<alpha: float = @slope>(s) }
<domain: "local", opset_import: ["": 10, "local": 1]>
outer <along> (p) => (q) { m = local.inner<axes: ints = @along>(p)  q = Sub(p, m) }
<domain: "local", opset_import: ["": 10]>
inner <axes> (p) => (q) { q = ReduceMax<axes: ints = @axes>(p) }
"""


def test_bodies_and_functions_are_raised():
    proto = parse(FUNCTIONS, 10, domains='"local": 1')
    model = raised(proto, 18, *({"x": normal(2, 3, 4), "c": np.array(c)} for c in (True, False)))
    assert list(model.functions) == [("local", "plain")]
    assert len(raised(proto, 17).functions) == 3
    report = regraft.optimize(regraft.load(proto), [], target_opset=18, verify=False)
    assert any("local::inner was inlined" in note for note in report.notes)


def test_names_and_metadata_stay():
    proto = parse(
        "g (float[2, 3] x) => (float[2, 1] y) { [mean] m = ReduceMean<axes = [1]>(x) [act] y = Relu(m) }", 8, 3
    )
    proto.doc_string = proto.graph.node[0].doc_string = "about it"
    proto.metadata_props.add(key="author", value="someone")
    model = regraft.load(proto)
    regraft.optimize(model, [], target_opset=23, keep=["mean"], verify=True)
    result = to_proto(model)
    assert [(node.name, *node.output) for node in result.graph.node] == [("mean", "m"), ("act", "y")]
    assert (result.doc_string, result.graph.node[0].doc_string) == ("about it", "about it")
    assert (result.metadata_props, result.ir_version) == (proto.metadata_props, 11)


def test_external_weights_are_not_read(tmp_path):
    proto = parse("g (float[2, 64] x) => (float[2, 64] y) { p = MatMul(x, w) y = Softmax(p) }", 11, w=normal(64, 64))
    onnx.save(proto, tmp_path / "in.onnx", save_as_external_data=True, location="weights")
    model = regraft.load(tmp_path / "in.onnx")
    weight = model.graph.value("w").const
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(weight), "array", property(lambda _: pytest.fail("a weight was read")))
        regraft.optimize(model, [], target_opset=23, verify=False)
    assert model.graph.value("w").const is weight
    assert ops(model) == ["MatMul", "Softmax"]


@pytest.mark.parametrize(
    ("case", "opset", "reason", "highest"),
    [
        (Case("r = Relu(x) y = RandomNormalLike(r)", opset=15), 23, "no longer run RandomNormalLike 'y'", 21),
        (Case("y = Erf(x)", "int32[2] x", opset=9), 18, "Erf does not take tensor(int32)", 12),
        (Case("z, y = Dropout(x)", opset=10), 18, "its mask is read", 11),
        (Case("y = BatchNormalization<spatial=0>(x, g, g, g, g)", CUBE, opset=7, g=normal(3, 4)), 13, "spatial=0", 8),
    ],
)
def test_refuses_and_names_the_highest_opset(case, opset, reason, highest):
    message = refusal(case.proto(), opset)
    assert reason in message
    assert f"highest opset that works is {highest}." in message


def test_bad_targets_are_usage_errors(tmp_path):
    proto = Case("y = Relu(x)", opset=17).proto()
    assert "the earliest that a model can be lowered to is" in refusal(proto, 5)
    assert "there is no opset 99" in refusal(proto, 99)
    with pytest.raises(regraft.UsageError, match="works on onnx, not on openvino"):
        regraft.optimize(dialect_named("openvino").new_model(), [], target_opset=18, verify=False)
    onnx.save(proto, tmp_path / "in.onnx")
    assert cli("optimize", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--target-opset", 5).exit_code == 2
    assert not (tmp_path / "out.onnx").exists()


def test_an_attribute_that_its_operand_cannot_hold_is_refused():
    """Old Clips are for floats, and their default limits fit no integer."""
    model = regraft.load(parse("g (int32[4] x) => (int32[4] y) { y = Clip<min=0.0>(x) }", opset=10))
    with pytest.raises(regraft.UsageError, match="does not fit the type of"):
        raise_opset(model, 13)
