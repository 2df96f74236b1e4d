"""Models for the generated tests of the rules whose patterns are too large to be drawn at random."""

from __future__ import annotations

_CONSTANTS = {
    "int64[1] first": "0",
    "int64[1] last": "-1",
    "int64[1] i1": "1",
    "int64[1] i2": "2",
    "int64[1] i4": "4",
    "int64[4] repeats": "0, 0, 1, 1",
    "int64[2] halves": "2, 2",
    "int64[4] split": "0, 0, 2, 4",
    "int64[3] join": "0, 0, 8",
    "float scale": "0.5",
    "float zero": "0",
    "float lowest": "-3.4028235e38",
    "float[3, 3] causal": "0, -inf, -inf, 0, 0, -inf, 0, 0, 0",
}


def _model(inputs: str, result: str, body: str) -> str:
    """The text of a model, which declares those of the constants above that its body names."""
    words = body.replace("(", " ").replace(")", " ").replace(",", " ").split()
    used = ", ".join(f"{key} = {{{data}}}" for key, data in _CONSTANTS.items() if key.split()[-1] in words)
    header = '<ir_version: 11, opset_import: ["": 23]>'
    constants = f"<{used}>" if used else ""
    return f"{header} g ({inputs}) => (float[{result}] y) {constants} {{ {body} }}"


_QKV = "float[2, 2, 3, 4] q, float[2, 2, 3, 4] k, float[2, 2, 3, 4] v"
_SCORES = "kt = Transpose<perm = [0, 1, 3, 2]>(k)  p = MatMul(q, kt)  s = Mul(p, scale)  "
_WEIGHTED = "  w = Softmax(masked)  y = MatMul(w, v)"

ATTENTION = [
    _model(_QKV, "2, 2, 3, 4", _SCORES + "masked = Add(s, causal)" + _WEIGHTED),
    _model("float[2, 3, 4] q, float[2, 4, 5] k, float[2, 5, 6] v", "2, 3, 6", "masked = MatMul(q, k)" + _WEIGHTED),
    _model(f"{_QKV}, float[2, 1, 1, 3] mask", "2, 2, 3, 4", _SCORES + "masked = Add(s, mask)" + _WEIGHTED),
]
MASKED_ATTENTION = [
    _model(f"{_QKV}, bool[2, 1, 1, 3] shown", "2, 2, 3, 4", _SCORES + masking + _WEIGHTED)
    for masking in ("masked = Where(shown, s, lowest)", "mask = Where(shown, zero, lowest)  masked = Add(s, mask)")
]
GROUPED_HEADS = [
    _model(
        "float[2, 4, 3, 4] q, float[2, 2, 3, 4] k, float[2, 2, 3, 4] v",
        "2, 4, 3, 4",
        "ks = Gather<axis = 1>(k, repeats)  vs = Gather<axis = 1>(v, repeats)  y = Attention(q, ks, vs)",
    )
]
CACHED = [
    _model(
        f"{_QKV}, float[2, 2, n, 4] past_k, float[2, 2, n, 4] past_v",
        "2, 2, 3, 4",
        "ks = Concat<axis = 2>(past_k, k)  vs = Concat<axis = -2>(past_v, v)  y = Attention(q, ks, vs)",
    )
]
JOINED_HEADS = [
    _model(
        "float[2, 3, 8] q, float[2, 5, 8] k, float[2, 5, 8] v",
        "2, 3, 8",
        "".join(f"{x}4 = Reshape({x}, split)  {x}h = Transpose<perm = [0, 2, 1, 3]>({x}4)  " for x in "qkv")
        + "heads = Attention(qh, kh, vh)  moved = Transpose<perm = [0, 2, 1, 3]>(heads)  y = Reshape(moved, join)",
    )
]

_FEATURES = "float[n, 2, 3, 4] x, float[3, 2] angles"
_HALVES = "a, b = Split<axis = -1>(x, halves)  "
_NEIGHBOURS = "a = Slice(x, first, i4, last, i2)  b = Slice(x, i1, i4, last, i2)  "
_TURN = """cos = Cos(angles)  sin = Sin(angles)  ac = Mul(a, cos)  bs = Mul(b, sin)  bc = Mul(b, cos)  sa = Mul(a, sin)
    left = Sub(ac, bs)  right = Add(bc, sa)  """

ROTATED = [
    _model(
        _FEATURES,
        "n, 2, 3, 4",
        _HALVES
        + """twice = Concat<axis = -1>(angles, angles)  cos = Cos(twice)  sin = Sin(twice)  minus = Neg(b)
        swapped = Concat<axis = -1>(minus, a)  xc = Mul(x, cos)  ss = Mul(swapped, sin)  y = Add(xc, ss)""",
    )
]
TURNED = [
    _model(_FEATURES, "n, 2, 3, 4", _HALVES + _TURN + "y = Concat<axis = -1>(left, right)"),
    _model(
        _FEATURES,
        "n, 2, 3, 2, 2",
        _NEIGHBOURS + _TURN + "l = Unsqueeze(left, last)  r = Unsqueeze(right, last)  y = Concat<axis = -1>(l, r)",
    ),
]
PARTLY_ROTATED = [
    _model(
        "float[2, 2, 3, 4] x, float[2, 3, 1] cos, float[2, 3, 1] sin",
        "2, 2, 3, 4",
        _HALVES + "turned = RotaryEmbedding(a, cos, sin)  y = Concat<axis = -1>(turned, b)",
    )
]
