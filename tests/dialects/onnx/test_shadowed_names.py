"""Bodies that use a name of a graph around them keep the meaning that ONNX Runtime gives them."""

import numpy as np
import pytest

import regraft
from regraft.dialects.onnx import to_proto
from support import parse, rewritten, run

# How the main graph defines w: an input, an initializer, and a node ahead of the If.
OUTER = {
    "input": (", float[2] w", "", ""),
    "initializer": ("", ", float[2] w = {1, 1}", ""),
    "constant": ("", "", "w = Constant<value = float[2] {1, 1}>()"),
    "node": ("", "", "w = Abs(x)"),
}
_SUM = "{ p = Add(a, w)  o = Add(p, k) }"
_NESTED = """{{ o = If(c) <then_branch = t2 () => (float[2] o2) {} {{ p = Add(a, w)  o2 = Add(p, k) }},
    else_branch = e2 () => (float[2] o3) {{ o3 = Add(a, {}) }}> }}"""
_STORED = "<float[2] w = {5, 7}>"
INNER = {
    "initializer": _STORED + _SUM,
    "read deeper": _STORED + _NESTED.format("", "a"),
    "stored deeper": _NESTED.format(_STORED, "a"),
    "stored deeper, beside a reader": _NESTED.format(_STORED, "w"),
    "loop input": """<int64 trips = {2}> { o = Loop(trips, c, a) <body = b (int64 i, bool go, float[2] w)
        => (bool on, float[2] r) { on = Identity(go)  p = Add(w, k)  r = Add(p, alias) }> }""",
}


@pytest.mark.parametrize("condition", ["Identity(flag)", "Constant<value = bool {1}>()"])
@pytest.mark.parametrize("sibling", ["a", "w", "alias"])
@pytest.mark.parametrize("inner", INNER)
@pytest.mark.parametrize("outer", OUTER)
def test_results_stay(outer, inner, sibling, condition):
    given, stored, made = OUTER[outer]
    proto = parse(f"""g (float[2] x, bool flag{given}) => (float[2] y) <float[2] k = {{1, 1}}{stored}> {{
        {made}  c = {condition}  a = Mul(x, w)  alias = Identity(w)
        y = If(c) <then_branch = t () => (float[2] o) {INNER[inner]},
            else_branch = e () => (float[2] q) {{ q = Add(a, {sibling}) }}> }}""")
    assert to_proto(regraft.load(proto)) == proto
    data = {"x": np.float32([2, -3])} | ({"w": np.float32([11, 13])} if given else {})
    rewritten(proto, None, *(data | {"flag": np.array(flag)} for flag in (True, False)))


def test_what_shadowed_in_the_file_keeps_its_name():
    proto = parse("""g (float[2] x, int64 n) => (float[2] z) <float[2] k = {1, 2}> {
        a = Identity(x)  b = Mul(a, k)
        y = Loop(n, "", b) <body = b (int64 i, bool go, float[2] x) => (bool on, float[2] z) <float[2] k = {3, 4}> {
            on = Identity(go)  z = Mul(x, k) }>
        z = Neg(y) }""")
    model = rewritten(proto, None, {"x": np.float32([2, -3]), "n": np.array(2)})
    body = to_proto(model).graph.node[1].attribute[0].g
    assert (body.input[2].name, body.initializer[0].name, body.output[1].name) == ("x", "k", "z")


@pytest.mark.parametrize("read", ["input_ids", "mixed"])
@pytest.mark.parametrize("result", ["sequences", "logits"])
def test_a_search_keeps_the_names_that_the_runtime_demands(read, result):
    text = f"""g (int32[1,3] input_ids) => (int32[1,6] {result}) <int32[1] length = {{6}}> {{
        ids = Identity(input_ids)
        {result} = com.microsoft.GreedySearch(ids, length) <eos_token_id = 7, pad_token_id = 7, model_type = 0,
            decoder = gpt (int32[b,s] input_ids, int32[b,s] position_ids, int32[b,t] attention_mask,
                float[2,b,1,p,8] past_0) => (float[b,s,8] logits, float[2,b,1,t,8] present_0)
            <int64[2] axes = {{0, 2}}> {{
            {"top = ReduceMax(ids)  mixed = Max(input_ids, top)" if read == "mixed" else ""}
            logits = Gather(table, {read})  u = Unsqueeze(logits, axes)
            kv = Concat<axis = 0>(u, u)  present_0 = Concat<axis = 3>(past_0, kv) }}> }}"""
    proto = parse(text, opset=17, domains='"com.microsoft": 1', table=np.roll(np.eye(8, dtype=np.float32), 1, 1))
    proto.graph.node.insert(0, parse("g () => () { unused = Neg(input_ids) }").graph.node[0])
    model = regraft.load(proto)
    assert regraft.optimize(model, verify=False).rewrites
    feed = {"input_ids": np.int32([[0, 2, 1]])}
    np.testing.assert_array_equal(run(model, feed)[0], run(proto, feed)[0])
