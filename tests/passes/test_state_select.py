"""insert-state-select, judged by stepping through frames in the real runtimes and in plain NumPy."""

import json

import attrs
import numpy as np
import onnx
import openvino as ov
import openvino.opset13 as ops13
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openvino.op.util import Variable, VariableInfo

import regraft
from regraft import DType, UsageError, VerificationError
from regraft.dialects.onnx import to_proto
from regraft_passes.state_select import delays, guards
from support import cli, load, normal, ops, parse, run
from support.judges import CASES, FEWER, apply, load_ir, open_ir, optimized_file

PASS = "insert-state-select"
FORMATS = pytest.mark.parametrize("format", ["onnx", "ir"])
STATE_FLAGS = ("--state", "past=past_next", "--state", "h=h_next")
ONE_TO_FIVE = np.arange(1, 6, dtype=np.float32).reshape(5, 1, 1)


class Stream:
    """Writes a streaming model in either format. Every value is [batch, positions]."""

    def __init__(self, format, batch=1, chunk=1):
        self.onnx, self.batch, self.chunk = format == "onnx", batch, chunk
        self.initial, self.lines, self.constants, self.variables, self.sinks = {}, [], {}, {}, []
        self.x = "x" if self.onnx else ops13.parameter([batch, chunk], np.float32, name="x")

    def _line(self, op, *operands):
        names = [item if isinstance(item, str) else self._constant(item) for item in operands]
        self.lines.append(f"v{len(self.lines)} = {op} ({', '.join(names)})")
        return f"v{len(self.lines) - 1}"

    def _constant(self, data):
        self.constants[name := f"c{len(self.constants)}"] = (
            np.float32(data) if isinstance(data, float) else np.int64(data)
        )
        return name

    def read(self, name, width=1, initial=0.0):
        self.initial[name] = np.full((self.batch, width), initial, np.float32)
        if self.onnx:
            return name
        info = VariableInfo()
        info.data_shape, info.data_type, info.variable_id = ov.PartialShape([self.batch, width]), ov.Type.f32, name
        self.variables[name] = Variable(info)
        return ops13.read_value(ops13.constant(self.initial[name]), self.variables[name])

    def store(self, name, value):
        if self.onnx:
            self.lines.append(f"{name}_next = Identity({value})")
        else:
            self.sinks.append(ops13.assign(value, self.variables[name]))

    def add(self, a, b):
        return self._line("Add", a, b) if self.onnx else ops13.add(a, b)

    def half(self, a):
        return self._line("Mul", a, 0.5) if self.onnx else ops13.multiply(a, np.float32(0.5))

    def total(self, a):
        return self._line("ReduceSum", a, [1]) if self.onnx else ops13.reduce_sum(a, [1], True)

    def join(self, a, b):
        return self._line("Concat <axis = 1>", a, b) if self.onnx else ops13.concat([a, b], 1)

    def cut(self, a, start, end=2**31 - 1):
        return self._line("Slice", a, [start], [end], [1]) if self.onnx else ops13.slice(a, [start], [end], [1], [1])

    def window(self, name, data, past, whole=False, initial=0.0):
        """`past` old positions and then `data`. The state holds either all of that or only what is still needed."""
        if whole:
            window = self.join(self.cut(self.read(name, past + self.chunk, initial), self.chunk), self.half(data))
            self.store(name, window)
        else:
            window = self.join(self.read(name, past, initial), data)
            self.store(name, self.cut(window, -past))
        return window

    def recurrence(self, name, data, initial=0.0):
        y = self.add(self.half(self.read(name, 1, initial)), self.total(data))
        self.store(name, y)
        return y

    def model(self, y):
        if not self.onnx:
            return load_ir([y], [self.x], self.sinks)
        states = [f"float{list(array.shape)} {name}" for name, array in self.initial.items()]
        inputs = ", ".join([f"float[{self.batch}, {self.chunk}] x", *states])
        outputs = ", ".join([f"float[{self.batch}, 1] y", *(f"{state}_next" for state in states)])
        return load(f"g ({inputs}) => ({outputs}) {{ {' '.join(self.lines)} y = Identity({y}) }}", **self.constants)

    @property
    def states(self):
        return {name: f"{name}_next" for name in self.initial} if self.onnx else None

    def apply(self, model, **arguments):
        """The steps for which each state is now held."""
        notes = apply(model, PASS, states=self.states, **{"verify": True, **arguments}).notes
        return {note.split("'")[1]: int(note.split()[-2]) for note in notes if "keeps its value" in note}


def play(model, frames, initial=()):
    """The first output on each step. In ONNX, states that are not in `initial` start at zero."""
    if model.dialect.name == "openvino":
        request = open_ir(model)
        first = np.array([np.array(request.infer([frame])[0]) for frame in frames])
        request.reset_state()
        np.testing.assert_array_equal([np.array(request.infer([frame])[0]) for frame in frames], first)
        return first
    proto, results = to_proto(model), []
    onnx.checker.check_model(proto, full_check=True)
    states = {value.name: np.zeros(value.shape, value.dtype.numpy) for value in model.graph.inputs[1:]} | dict(initial)
    pairs = json.loads(model.metadata.get("regraft.states", "{}")) or {name: f"{name}_next" for name in states}
    for frame in frames:
        outputs = dict(
            zip((value.name for value in proto.graph.output), run(proto, {"x": frame, **states}), strict=True)
        )
        states = {name: outputs[output] for name, output in pairs.items()}
        results.append(outputs[proto.graph.output[0].name])
    return np.array(results)


def worked_case(format, initial=0.0):
    stream = Stream(format)
    return stream, stream.model(stream.recurrence("h", stream.window("past", stream.x, 2), initial))


@pytest.mark.parametrize(("name", "flags"), [("streaming.onnx", STATE_FLAGS), ("streaming.xml", ())])
@pytest.mark.parametrize("passes", [PASS, f"default,{PASS}", f"{PASS},default,{PASS}"])
def test_the_sample_files(name, flags, passes, tmp_path):
    assert play(regraft.load(CASES / name), ONE_TO_FIVE).ravel().tolist() == [1, 3.5, 7.75, 12.875, 18.4375]
    target, printed = optimized_file(CASES / name, tmp_path, passes, *flags)
    assert "the state 'h' keeps its value for 2 steps" in printed
    assert "passed its own check" in printed
    assert play(regraft.load(target), ONE_TO_FIVE).ravel().tolist() == [1, 3, 6, 12, 18]
    again, printed = optimized_file(target, tmp_path, PASS, *flags)
    assert "the state 'h' is guarded already, for 2 steps" in printed
    assert again.read_bytes() == target.read_bytes()


def test_onnx_before_and_after():
    stream, model = worked_case("onnx")
    before = ops(model)
    report = apply(model, PASS, states=stream.states)
    assert sorted(ops(model)) == sorted([*before, "Add", "Min", "GreaterOrEqual", "Where"])
    assert [value.name for value in model.graph.inputs] == ["x", "past", "h", "warmup_count"]
    assert [value.name for value in model.graph.outputs] == ["y", "past_next", "h_next", "warmup_count_next"]
    assert model.graph.inputs[-1].type == model.graph.outputs[-1].type == regraft.TensorType(DType.I64, ())
    assert json.loads(model.metadata["regraft.states"]) == {**stream.states, "warmup_count": "warmup_count_next"}
    assert any("the interface has changed" in note for note in report.notes)


def test_ir_before_and_after():
    _, model = worked_case("ir")
    before = ops(model)
    apply(model, PASS)
    assert sorted(ops(model)) == sorted([*before, "ReadValue", "Add", "Minimum", "Assign", "GreaterEqual", "Select"])
    stored = {
        node.attribute("variable_id"): node.inputs[0].producer.op for node in model.nodes() if node.op == "Assign"
    }
    assert stored == {"past": "Slice", "h": "Select", "warmup_count": "Minimum"}


@FORMATS
def test_all_guards_share_one_counter(format):
    s = Stream(format)
    short, long = s.window("short", s.x, 1), s.window("long", s.x, 3)
    model = s.model(s.add(s.add(s.recurrence("a", short), s.recurrence("b", short)), s.recurrence("c", long)))
    assert s.apply(model) == {"a": 1, "b": 1, "c": 3}
    assert sum(op in ("Min", "Minimum") for op in ops(model)) == 1
    assert sum(op.startswith("Greater") for op in ops(model)) == 2


@FORMATS
def test_a_later_run_reuses_and_extends_the_counter(format):
    s = Stream(format)
    model = s.model(s.add(s.recurrence("a", s.window("short", s.x, 1)), s.recurrence("b", s.window("long", s.x, 3))))
    whole = model.copy()
    assert s.apply(model, options={PASS: {"delays": {"b": 0}}}) == {"a": 1}
    assert s.apply(model) == {"b": 3}
    s.apply(whole)
    assert sorted(ops(model)) == sorted(ops(whole))
    np.testing.assert_array_equal(play(model, normal(7, 1, 1)), play(whole, normal(7, 1, 1)))


def test_the_counter_is_found_without_the_metadata():
    stream, model = worked_case("onnx")
    stream.apply(model)
    model.update(metadata={})
    assert not apply(model, PASS, states=stream.states).rewrites


def test_a_shifting_counter_is_recognised():
    s = Stream("ir", batch=2)
    cells = s.join(s.cut(s.read("cells", 3), 1), ops13.constant(np.ones((2, 1), np.float32)))
    s.store("cells", cells)
    y = s.add(s.half(s.read("h")), s.total(s.window("past", s.x, 2)))
    s.store("h", ops13.select(ops13.equal(s.cut(cells, 0, 1), np.float32(1)), y, np.zeros((2, 1), np.float32)))
    report = apply(s.model(y), PASS)
    assert not report.rewrites
    assert "the state 'h' is guarded already, for 2 steps" in report.notes


@FORMATS
def test_a_join_waits_for_its_longer_branch(format):
    s = Stream(format)
    model = s.model(s.recurrence("h", s.add(s.x, s.total(s.window("second", s.total(s.window("first", s.x, 1)), 1)))))
    assert s.apply(model) == {"h": 2}


@FORMATS
def test_a_state_that_no_input_reaches_is_left(format):
    s = Stream(format)
    idle = s.half(s.read("idle", initial=8.0))
    s.store("idle", idle)
    assert s.apply(s.model(s.add(idle, s.recurrence("h", s.window("past", s.x, 2))))) == {"h": 2}


@FORMATS
@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize(("start", "end", "held"), [(0, 1, {"h": 3}), (1, 3, {"h": 2}), (2, 3, {"h": 1}), (3, 4, {})])
def test_the_oldest_frame_has_the_longest_delay(format, whole, start, end, held):
    s = Stream(format)
    assert s.apply(s.model(s.recurrence("h", s.cut(s.window("past", s.x, 3, whole), start, end)))) == held


@FORMATS
def test_an_initial_value_is_kept_and_not_wiped(format):
    stream, model = worked_case(format, initial=4.0)
    stream.apply(model)
    assert play(model, ONE_TO_FIVE, stream.initial).ravel().tolist() == [3, 5, 8, 13, 18.5]


@FORMATS
def test_a_plain_copy_is_a_window_of_one_step(format):
    s = Stream(format)
    last = s.read("last")
    s.store("last", s.half(s.x))
    assert s.apply(s.model(s.recurrence("h", last))) == {"h": 1}


@FORMATS
def test_a_shift_that_feeds_itself_is_recurrent(format):
    s = Stream(format, batch=2)
    link = s.read("link", 2)
    y = s.add(s.cut(link, 0, 1), s.total(s.window("past", s.x, 3)))
    s.store("link", s.join(s.cut(link, 1), y))
    assert s.apply(s.model(y)) == {"link": 3}


@FORMATS
def test_states_that_feed_each_other_are_recurrent(format):
    s = Stream(format)
    a, b = s.read("a"), s.read("b")
    s.store("a", y := s.add(b, s.total(s.window("past", s.x, 2))))
    s.store("b", s.half(a))
    assert s.apply(s.model(y)) == {"a": 2}


@FORMATS
@pytest.mark.parametrize("kind", ["window", "recurrence"])
def test_nothing_changes_without_a_delayed_recurrence(format, kind):
    s = Stream(format)
    model = s.model(s.total(s.window("past", s.x if kind == "window" else s.recurrence("h", s.x), 2)))
    report = apply(model, PASS, states=s.states)
    assert not model.edited
    assert f"{PASS} changed nothing: no recurrent state has a delay" in report.notes


@FORMATS
@pytest.mark.parametrize("name", ["h", "past"])
def test_a_delay_can_be_overridden(format, name):
    stream, model = worked_case(format)
    assert stream.apply(model, options={PASS: {"delays": f"{name}=3"}}) == {"h": 3}
    assert play(model, ONE_TO_FIVE).ravel().tolist() == [1, 3, 6, 9, 16.5]


@attrs.frozen
class Layers:
    """Windows in a row, of which the last is cropped and goes into a recurrence; that may feed a second pair."""

    batch: int
    chunk: int
    pasts: list
    whole: bool
    skipped: int
    initial: float
    second: int

    def build(self, s, junk=0.0):
        data = s.x
        for number, past in enumerate(self.pasts):
            window = s.window(f"w{number}", data, past, self.whole, junk)
            data = s.add(s.cut(window, 0, self.chunk), s.cut(window, -self.chunk))
        y = s.recurrence("h", s.cut(window, min(self.skipped, past)), self.initial)
        return s.recurrence("g", s.window("late", y, self.second, False, junk)) if self.second else y

    def delays(self):
        seen = [*self.pasts[:-1], max(self.pasts[-1] - self.skipped, 0)]
        first = sum(-(-past // self.chunk) for past in seen)
        return {name: steps for name, steps in (("h", first), ("g", self.second and first + self.second)) if steps}


class Simulation(Stream):
    """One step of the same model in NumPy."""

    def __init__(self, x, states):
        self.x, self.states_now, self.stored, self.initial = x, states, {}, {}
        self.batch, self.chunk = x.shape

    def read(self, name, width=1, initial=0.0):
        return self.states_now.get(name, np.full((self.batch, width), initial))

    def store(self, name, value):
        self.stored[name] = value

    add = staticmethod(np.add)
    half = staticmethod(lambda a: a / 2)
    total = staticmethod(lambda a: a.sum(1, keepdims=True))
    join = staticmethod(lambda a, b: np.concatenate([a, b], 1))
    cut = staticmethod(lambda a, start, end=None: a[:, start:end])


def simulate(layers, frames, held, junk=0.0):
    """The original, with each held state put back to its initial value after each of its first steps."""
    states, results = {}, []
    for number, frame in enumerate(frames):
        results.append(layers.build(step := Simulation(frame, states), junk))
        states = {name: value for name, value in step.stored.items() if number >= held.get(name, 0)}
    return np.array(results)


LAYERS = st.builds(
    Layers,
    batch=st.integers(1, 3),
    chunk=st.integers(1, 3),
    pasts=st.lists(st.integers(1, 5), min_size=1, max_size=2),
    whole=st.booleans(),
    skipped=st.integers(0, 3),
    initial=st.sampled_from([0.0, -1.5]),
    second=st.integers(0, 2),
)


@FORMATS
@FEWER
@given(layers=LAYERS, junk=st.sampled_from([0.0, 100.0]))
def test_it_equals_the_original_with_its_states_put_back(format, layers, junk):
    stream, held = Stream(format, layers.batch, layers.chunk), layers.delays()
    model = stream.model(layers.build(stream, junk))
    assert stream.apply(model, verify=False) == held
    longest = max(held.values(), default=0)
    frames = normal(longest + 3, layers.batch, layers.chunk)
    got = play(model, frames, stream.initial)
    np.testing.assert_allclose(got, simulate(layers, frames, held, junk), rtol=1e-5, atol=1e-4)
    # From the end of the warm-up on, what the windows started with has left no trace.
    np.testing.assert_allclose(got[longest:], simulate(layers, frames, held, -7.0)[longest:], rtol=1e-5, atol=1e-4)


def text_model(body, inputs="float[1,1] x, float[1,2] past, float[1,1] h", outputs=None, opset=18):
    outputs = outputs or "float[1,1] y, float[1,2] past_next, float[1,1] h_next"
    constants = {"one": np.int64([1]), "last_two": np.int64([-2]), "end": np.int64([99]), "half": np.float32(0.5)}
    window = "window = Concat <axis = 1> (past, x) past_next = Slice(window, last_two, end, one)"
    return regraft.load(parse(f"g ({inputs}) => ({outputs}) {{ {window} {body} }}", opset, **constants))


STATES = {"past": "past_next", "h": "h_next"}
RECURRENCE = "sum = ReduceSum(window, one) decayed = Mul(h, half) y = Add(decayed, sum) h_next = Identity(y)"


def test_reading_only_a_windows_shape_is_no_delay():
    model = text_model(
        "s = Shape(window) e = Expand(x, s) sum = ReduceSum(e, one) y = Add(h, sum) h_next = Identity(y)"
    )
    assert not apply(model, PASS, states=STATES).rewrites


def test_a_window_that_only_a_body_reads_is_seen():
    branch = "g () => (float[1,1] {0}) {{ {0} = ReduceSum({1}, one) }}"
    body = f"""c = Greater(x, half) sum = If(c) <then_branch = {branch.format("a", "window")},
        else_branch = {branch.format("b", "x")}> y = Add(h, sum) h_next = Identity(y)"""
    assert (
        "the state 'h' keeps its value for 2 steps" in apply(text_model(body), PASS, states=STATES, verify=True).notes
    )


def test_the_batch_may_be_unknown():
    model = text_model(
        RECURRENCE,
        "float[n,1] x, float[n,2] past, float[n,1] h",
        "float[n,1] y, float[n,2] past_next, float[n,1] h_next",
    )
    assert "the state 'h' keeps its value for 2 steps" in apply(model, PASS, states=STATES, verify=True).notes


def test_an_unknown_chunk_is_declined_until_it_is_given():
    model = text_model(RECURRENCE, "float[1,n] x, float[1,2] past, float[1,1] h")
    report = apply(model, PASS, states=STATES)
    assert not report.rewrites
    assert "unknown sizes hide how long 'past' takes to fill" in report.notes[0]
    report = regraft.optimize(model, [PASS], states=STATES, input_shapes={"x": (1, 2)}, verify=True)
    assert "the state 'h' keeps its value for 1 step" in report.notes


def test_a_state_that_grows_is_declined():
    model = text_model(
        "y = ReduceSum(window, one) twice = Mul(h, half) h_next = Concat <axis = 1> (twice, y)",
        "float[1,1] x, float[1,2] past, float[1,n] h",
        "float[1,1] y, float[1,2] past_next, float[1,m] h_next",
    )
    report = apply(model, PASS, states=STATES)
    assert not report.rewrites
    assert "it changes its shape" in report.notes[0]


@pytest.mark.parametrize("opset", [10, 11, 12])
def test_old_opsets(opset):
    model = text_model(RECURRENCE.replace("ReduceSum(window, one)", "ReduceSum <axes = [1]> (window)"), opset=opset)
    apply(model, PASS, states=STATES, verify=True)
    assert play(model, ONE_TO_FIVE).ravel().tolist() == [1, 3, 6, 12, 18]


@pytest.mark.parametrize("kind", ["float16", "double", "int32", "int64", "int8", "uint32", "bool"])
def test_states_of_other_types(kind):
    step = "Xor" if kind == "bool" else "Add"
    number = onnx.TensorProto.DataType.Value(kind.upper())
    model = text_model(
        f"y = ReduceSum(window, one) cast = Cast <to = {number}> (y) h_next = {step}(h, cast)",
        f"float[1,1] x, float[1,2] past, {kind}[1,1] h",
        f"float[1,1] y, float[1,2] past_next, {kind}[1,1] h_next",
    )
    assert apply(model, PASS, states=STATES, verify=True).rewrites


@pytest.mark.parametrize(
    ("outputs", "options"),
    [
        ("float[1,1] y, float[1,2] past_next", {}),
        ("float[1,1] y, float[1,2] past_next, float[1,1] sum", {"results": "y"}),
    ],
    ids=["the only result", "named as a result"],
)
def test_a_state_output_that_is_a_result_too_stays_unguarded(outputs, options):
    model = text_model(RECURRENCE, outputs=outputs)
    apply(model, PASS, states={"past": "past_next", "h": "y"}, options={PASS: options}, verify=True)
    assert [value.name for value in model.graph.outputs[-2:]] == ["h_guarded", "warmup_count_next"]
    assert play(model, ONE_TO_FIVE).ravel().tolist() == [1, 3, 6, 12, 18]


def test_a_taken_name_is_not_reused():
    model = text_model(RECURRENCE.replace("sum", "warmup_count"))
    apply(model, PASS, states=STATES, verify=True)
    assert model.graph.inputs[-1].name.startswith("warmup_count_")


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("streaming.onnx", (), "The names suggest: --state past=past_next --state h=h_next"),
        ("streaming.onnx", ("--state", "h=past_next"), "cannot be fed to 'h'"),
        ("streaming.onnx", ("--state", "h=h_next", "--state", "x=h_next", "--state", "g=y"), "'g' is not an input"),
        ("streaming.onnx", (*STATE_FLAGS, "--set", f"{PASS}.results=x"), "results names 'x'"),
        ("streaming.xml", ("--state", "x=y"), "--state is for ONNX"),
        ("streaming.xml", ("--set", f"{PASS}.delays=g=1"), "'g', which is not a state"),
        ("streaming.xml", ("--set", f"{PASS}.delays=h=-1"), "must be from 0 to"),
        ("streaming.xml", ("--numerics", "exact"), "changes results"),
    ],
)
def test_bad_calls(name, flags, message, tmp_path):
    result = cli("optimize", CASES / name, "-o", tmp_path / name, "--passes", PASS, *flags)
    assert result.exit_code == 2
    assert message in " ".join(result.output.split())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("text", ["[1]", "{", '{"h": "gone"}'])
def test_bad_metadata(text):
    model = text_model(RECURRENCE)
    model.update(metadata={"regraft.states": text})
    with pytest.raises(UsageError, match="the metadata 'regraft"):
        regraft.optimize(model, [PASS])


@pytest.mark.parametrize("name", ["fake-quantize.onnx", "fake-quantize.xml"])
def test_a_model_without_states_is_left(name):
    report = apply(regraft.load(CASES / name), PASS)
    assert not report.rewrites
    assert report.notes[0].startswith(f"{PASS} changed nothing")


@FORMATS
def test_the_check_catches_a_guard_that_opens_early(format, monkeypatch):
    stream, model = worked_case(format)
    has_reached = guards.has_reached
    monkeypatch.setattr(guards, "has_reached", lambda count, steps: has_reached(count, steps - 1))
    with pytest.raises(VerificationError, match="at step 1, the state 'h' differs"):
        stream.apply(model)


@FORMATS
def test_the_check_catches_a_delay_that_is_too_short(format, monkeypatch):
    stream, model = worked_case(format)
    of = delays.Delays.of
    monkeypatch.setattr(delays.Delays, "of", lambda self, value: min(of(self, value), 1))
    with pytest.raises(VerificationError, match="when the windows start with other contents"):
        stream.apply(model)
