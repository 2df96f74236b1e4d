import numpy as np
import onnx
import pytest

import regraft
from regraft.targets import Target
from regraft_passes.lowerings.control import PASSES, bags, branches, loops, recurrent, sequences
from support import normal, ops, parse, reasons, rewritten, run
from support.rule_cases import Case, label

TRUE, FALSE = np.array(True), np.array(False)
NUMBERS = {name: np.array(n) for n, name in enumerate(["zero", "one", "two", "three"])} | {"last": np.array(-1)}
CONTROL = """Loop Scan If SequenceAt SequenceLength ConcatFromSequence SplitToSequence SequenceInsert SequenceErase
SequenceMap SequenceConstruct SequenceEmpty Optional OptionalGetElement OptionalHasElement""".split()


def case(body, inputs="float[2,6] x", outputs="y", **constants):
    known = NUMBERS | {"yes": TRUE, "no": FALSE}
    return Case(body, inputs, outputs, **{name: data for name, data in known.items() if name in body} | constants)


def proto_of(case):
    """ONNX infers no shapes through loops and sequences, and its checker wants one on each output."""
    proto = case.proto()
    for output, result in zip(proto.graph.output, run(proto, case.feeds(False)[0]), strict=True):
        output.type.CopyFrom(
            onnx.helper.make_tensor_type_proto(output.type.tensor_type.elem_type, [None] * result.ndim)
        )
    return proto


def loop(operands, body, going="d = Identity(c)"):
    ports = "(int64 i, bool c, float[?,?] h) => (bool d, float[?,?] k)"
    return f"y = Loop({operands}, x) <body = b {ports} {{ {going} {body} }}>"


def choice(first, second, kind="float[2,6]", condition="c"):
    return (
        f"y = If({condition}) <then_branch = t () => ({kind} a) {{ {first} }},"
        f" else_branch = e () => ({kind} b) {{ {second} }}>"
    )


FLAGGED = "float[2,6] x, bool[] c"
STEP = "f = Cast<to=1>(i) m = Mul(h, x) k = Sub(m, f)"
APPENDING = """none = SequenceEmpty() rows = SplitToSequence(x)
    all = Loop(two, yes, none) <body = b (int64[1] i, bool c, seq(float) some) => (bool d, seq(float) more) {
        d = Identity(c) row = SequenceAt(rows, i) r = Neg(row) more = SequenceInsert(some, r, zero) }>
    y = ConcatFromSequence<axis=1>(all)"""
MAPPED = """rows = SplitToSequence(x)
    p, q = SequenceMap(rows, x) <body = b (float[1,6] r, float[2,6] w) => (float[2,6] s, float[1,6] t) {
        s = Sub(r, w) t = Neg(r) }>
    y = SequenceAt(q, last) z = ConcatFromSequence<axis=0>(p)"""
SCAN = """y, z = Scan(s, x, x) <num_scan_inputs = 2, scan_input_axes = [1, -1], scan_input_directions = [0, 1],
    scan_output_axes = [-1], scan_output_directions = [1],
    body = b (float[2] h, float[2] p, float[2] q) => (float[2] k, float[2] o) {
        m = Mul(h, p) k = Sub(m, q) o = Neg(k) }>"""
INNER_IF = "first = Equal(i, zero) k" + choice("a = Reshape(h, tall)", "b = Neg(h)", "float[?,?]", "first")[1:]

LOWERED = [
    case(loop("three, yes", STEP), "float[n,6] x"),
    case(loop('three, ""', STEP)),
    case(loop("zero, yes", STEP)),
    case(loop("three, no", STEP)),
    case(loop('"", yes', STEP, going="d = Less(i, two)")),
    case(loop("three, yes", "k = Concat<axis=0>(h, x)")),
    case(loop("one, yes", STEP, going="s = ReduceSum<keepdims=0>(h) d = IsNaN(s)")),
    case(loop("three, yes", INNER_IF), tall=(6, 2)),
    case(
        "y = Loop(two, yes) <body = b (int64[1] i, bool c) => (bool d, int64[1] s) { d = Identity(c) s = Neg(i) }>",
    ),
    case(APPENDING),
    case(SCAN, "float[2,6] x, float[2] s", "y z"),
    case(MAPPED, outputs="y z"),
    case("s = SplitToSequence<axis=1>(x, four) y = SequenceAt(s, last)", "float[n,6] x", four=np.array(4)),
    case("s = SplitToSequence<axis=-1>(x, sizes) y = SequenceAt(s, two)", sizes=(1, 0, 5)),
    case("s = SplitToSequence<axis=1, keepdims=0>(x) y = ConcatFromSequence<axis=-2, new_axis=1>(s)"),
    case("s = SplitToSequence<axis=1>(x) t = SequenceErase(s) u = SequenceErase(t, one) y = SequenceLength(u)"),
    case("n = Neg(x) s = SequenceConstruct(x, x) t = SequenceInsert(s, n, last) y = ConcatFromSequence<axis=0>(t)"),
    case("p = Cast<to=7>(c) s = SplitToSequence(x) y = SequenceAt(s, p)", "float[n,6] x, bool[] c"),
    case("o = Optional(x) y = OptionalGetElement(o) z = OptionalHasElement(o)", outputs="y z"),
    case("o = Optional<type=float[2]>() y = OptionalHasElement(o)"),
    case(
        choice("a = Log(x)", "m = MatMul(x, w) b = Softmax(m)", "float[n,6]"), "float[n,6] x, bool[] c", w=normal(6, 6)
    ),
    case(choice("a = ReduceMax<keepdims=0>(x)", "b = ReduceSum<keepdims=0>(x)", "float"), "float[2,6] x, bool[1] c"),
    case(choice("a = IsNaN(x)", "b = IsInf(x)", "bool[2,6]"), FLAGGED),
    case(choice("a = Div(x, two)", "b = Gather(x, rows)", "int64[2,6]"), "int64[2,6] x, bool[] c", rows=(1, -2)),
]
BAG = "bag = Slice(ids, start, end, front, step) rows = Gather(x, bag) y = {}(rows, along)"


def bag(reduction="ReduceMean", ids="5", step=1, along=0):
    inputs = f"float[2,6] x, int64[{ids}] ids, int64[1] start, int64[1] end"
    return case(BAG.format(reduction), inputs, front=(0,), step=(step,), along=(along,))


WHOLE = "int64[2,6] x, bool[] c"
DECLINED = [
    (bags.masked_bag, bag(ids="n"), "not fixed"),
    (bags.masked_bag, bag(step=2), "step of 1"),
    (bags.masked_bag, bag(along=1), "does not reduce the rows"),
    (loops.unrolled_loop, case(loop("n, yes", STEP), "float[2,6] x, int64[] n"), "number of trips"),
    (loops.unrolled_loop, case(loop("three, go", STEP), "float[2,6] x, bool[] go"), "whether it goes on"),
    (loops.unrolled_loop, case(loop('three, ""', STEP, going="d = Not(c)")), "runtimes disagree"),
    (loops.unrolled_loop, case(loop("many, yes", STEP), many=np.array(257)), "more than 256 trips"),
    (loops.unrolled_loop, case(loop("two, yes", "k = RandomUniformLike<seed=1.0>(h)")), "random"),
    (loops.unrolled_loop, case(loop("two, yes", "k = MatMul(h, x)")), "cannot run"),
    (loops.unrolled_scan, case(SCAN, "float[2,n] x, float[2] s"), "not fixed"),
    (sequences.item_of_sequence, case("s = SplitToSequence(x) y = SequenceAt(s, two)"), "no position 2"),
    (sequences.item_of_sequence, case("s = SplitToSequence<keepdims=0>(x, one) y = SequenceAt(s, one)"), "disagree"),
    (sequences.length_of_sequence, case("s = SplitToSequence(x) y = SequenceLength(s)", "float[n] x"), "not fixed"),
    (sequences.concat_of_sequence, case("s = SequenceEmpty() y = ConcatFromSequence<axis=0>(s)"), "nothing to join"),
    (
        sequences.length_of_sequence,
        case("s = SplitToSequence(x, n) y = SequenceLength(s)", "float[6] x, int64[2] n"),
        "lengths of the parts",
    ),
    (sequences.content_of_optional, case("o = Optional<type=float[2]>() y = OptionalGetElement(o)"), "empty"),
    (branches.both_branches, case(choice("a = Div(x, x)", "b = Neg(x)", "int64[2,6]"), WHOLE), "safe"),
    (branches.both_branches, case(choice("a = GatherElements(x, x)", "b = Neg(x)", "int64[2,6]"), WHOLE), "safe"),
    (branches.both_branches, case(choice("a = Gather(x, r)", "b = Neg(x)"), FLAGGED, r=(0, 2)), "safe"),
    (branches.both_branches, case(choice("a = RandomUniformLike(x)", "b = Neg(x)"), FLAGGED), "safe"),
    (
        branches.both_branches,
        case(choice("a = Add(x, z)", "b = Neg(x)"), "float[2,6] x, float[n,6] z, bool[] c"),
        "safe",
    ),
    (
        branches.both_branches,
        case(choice("a = Transpose(x)", "b = Neg(x)", "float[?,?]"), FLAGGED),
        "not provably alike",
    ),
]


@pytest.mark.parametrize("case", LOWERED, ids=lambda case: case.body[:40])
def test_control_flow_and_containers_go(case):
    feeds = [
        feed | ({"c": np.full_like(feed["c"], flag)} if "c" in feed else {})
        for feed in case.feeds(True)
        for flag in (0, 1)
    ]
    model = rewritten(proto_of(case), None, *feeds, exact=True, without=CONTROL)
    assert not set(ops(model)) & set(CONTROL)


@pytest.mark.parametrize(("rule", "case", "reason"), DECLINED, ids=label)
def test_declined(rule, case, reason):
    case.check_declined(rule, reason)


@pytest.mark.parametrize("refused", ["SequenceMap", "SplitToSequence", "SequenceAt"])
def test_one_op_of_a_sequence_may_be_refused_alone(refused):
    mapped = case(MAPPED, outputs="y z")
    assert refused not in ops(rewritten(proto_of(mapped), None, *mapped.feeds(True), exact=True, without=[refused]))


def test_a_loop_over_sequences_becomes_legal_where_sizes_must_be_fixed():
    appending = case(APPENDING)
    target = Target("small", ops=["Slice", "Neg", "Concat"], static_shapes=True)
    assert set(ops(rewritten(proto_of(appending), None, *appending.feeds(True), target=target))) == set(target.ops)


@pytest.mark.parametrize("reduction", ["ReduceMean<keepdims=0>", "ReduceSum"])
def test_a_bag_of_embeddings_gets_fixed_sizes(reduction):
    table = normal(2, 6)
    table[0, 0] = np.inf
    given = {"x": table, "ids": np.array([1, 0, -1, 1, 99])}  # the last id is in no bag
    bounds = [(0, 4), (2, 3), (-3, -1), (3, 1), (-9, 1), (7, 2**63 - 1)]
    feeds = [given | {"start": np.array([start]), "end": np.array([end])} for start, end in bounds]
    model = rewritten(bag(reduction).proto(), None, *feeds, target=Target("fixed", ops=["*"], static_shapes=True))
    assert "Slice" not in ops(model)


def test_the_limit_on_trips_is_an_option():
    model = regraft.load(proto_of(case(loop("three, yes", STEP))))
    with pytest.raises(regraft.RegraftError, match="more than 2 trips"):
        regraft.optimize(model, without=["Loop"], options={"lower-control": {"max_trips": 2}}, verify=False)


def layer(name, attributes="", operands="b", outputs="y, h", length=4, opset=18, is_batch_first=False):
    """A layer of 3 rows and 2 units, and a feed. `operands` are those after the two weights."""
    ways, rows = 1 + ("bidirectional" in attributes), 2 * {"RNN": 1, "GRU": 3, "LSTM": 4}[name]
    state = (3, ways, 2) if is_batch_first else (ways, 3, 2)
    weights = {
        "w": normal(ways, rows, 5),
        "r": normal(ways, rows, 2),
        "b": normal(ways, 2 * rows),
        "p": normal(ways, 6),
    }
    feed = {"x": normal(3, 4, 5) if is_batch_first else normal(4, 3, 5), "n": np.array([2, 4, 0], np.int32)}
    feed |= {"h0": normal(*state), "c0": normal(*state, seed=1)}
    shape = f"batch,{length},5" if is_batch_first else f"{length},batch,5"
    inputs = f"float[{shape}] x, int32[3] n, float{list(state)} h0, float{list(state)} c0"
    results = ", ".join(f"float[?,?,?{',?' * (out == 'y')}] {out}" for out in outputs.split(", ") if out != '""')
    body = f"{outputs} = {name}<hidden_size=2{attributes and ', '}{attributes}>(x, w, r{operands and ', '}{operands})"
    return parse(f"g ({inputs}) => ({results}) {{ {body} }}", opset, **weights), feed


BOTH = 'direction="bidirectional"'
LAYERS = [
    ("RNN", "", ""),
    ("RNN", f'{BOTH}, activations=["Relu", "Softsign"], clip=0.5', "b, n, h0"),
    ("GRU", 'direction="reverse"', ""),
    ("GRU", f"{BOTH}, clip=0.7", "b, n, h0"),
    ("GRU", "linear_before_reset=1", 'b, "", h0', '"", h'),
    ("GRU", 'activations=["HardSigmoid", "LeakyRelu"], activation_alpha=[0.3, 0.1], activation_beta=[0.4]', "b"),
    ("LSTM", "", "b", "y", 4, 9),
    ("LSTM", f"{BOTH}, clip=0.6", "b, n, h0, c0, p", "y, h, c"),
    ("LSTM", "input_forget=1", '"", "", h0, c0, p', '"", "", c'),
    (
        "LSTM",
        'activations=["Sigmoid", "ScaledTanh", "Affine"], activation_alpha=[2.0, 0.5], activation_beta=[0.3, 0.1]',
    ),
]


@pytest.mark.parametrize("spelling", LAYERS, ids=lambda spelling: " ".join(spelling[:2])[:40])
def test_a_recurrent_layer_is_unrolled(spelling):
    proto, feed = layer(*spelling)
    assert spelling[0] not in ops(rewritten(proto, PASSES, feed))


@pytest.mark.parametrize(("name", "states"), [("RNN", "h0"), ("GRU", "h0"), ("LSTM", "h0, c0")])
def test_a_layer_with_the_batch_first_gives_the_same_numbers_transposed(name, states):
    # ONNX Runtime has no kernel for this layout.
    usual, feed = layer(name, BOTH, f"b, n, {states}")
    model = regraft.load(layer(name, f"{BOTH}, layout=1", f"b, n, {states}", is_batch_first=True)[0])
    regraft.optimize(model, PASSES, verify=False)
    y, h = run(model, {key: array.swapaxes(0, 1) if array.ndim == 3 else array for key, array in feed.items()})
    wanted_y, wanted_h = run(usual, feed)
    np.testing.assert_allclose(y, wanted_y.transpose(2, 0, 1, 3), atol=1e-5, strict=True)
    np.testing.assert_allclose(h, wanted_h.swapaxes(0, 1), atol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("attributes", "length", "reason"),
    [
        ("", "steps", "not fixed"),
        ("", 300, "more than 256 trips"),
        ('activations=["ThresholdedRelu"]', 4, "can be written out"),
        ('activations=["LeakyRelu"]', 4, "one alpha and beta"),
    ],
)
def test_a_recurrent_layer_stays(attributes, length, reason):
    model = regraft.load(layer("RNN", attributes, length=length)[0])
    assert reason in reasons(model, recurrent.unrolled_recurrence)


def test_weights_of_a_named_size_are_not_sliced_in_opset_10():
    text = "g (float[2, 1, 2] x, float[1, 6, 2] w, float[1, p, 2] r) => (float[2, 1, 1, 2] y)"
    text += "{ y = GRU<hidden_size = 2>(x, w, r) }"
    feed = {"x": normal(2, 1, 2), "w": normal(1, 6, 2), "r": normal(1, 6, 2, seed=1)}
    assert "is not fixed" in reasons(regraft.load(parse(text, opset=10)), recurrent.unrolled_recurrence)
    assert "GRU" not in ops(rewritten(parse(text, opset=11), [recurrent.unrolled_recurrence], feed))
