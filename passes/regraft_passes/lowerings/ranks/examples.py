"""Regions with six axes, for the generated tests."""

MOVES = [
    """g (float[n, 4, 6, 2] x, float[2, 1, 2, 1] b) => (float[n, 24, 2] y)
    <int64[6] windows = {0, 2, 2, 3, 2, 2}, int64[3] rows = {0, 24, 2}> {
    a = Reshape(x, windows)  t = Transpose<perm = [0, 3, 2, 5, 1, 4]>(a)  s = Add(t, b)  y = Reshape(s, rows) }"""
]
SUMS = [
    """g (float[n, 4, 6, 2] x, float[2, 3] w) => (float[n, 2, 2] y)
    <int64[6] windows = {0, 2, 2, 3, 2, 2}, int64[3] axes = {1, 3, 5}> {
    a = Reshape(x, windows)  s = Softmax<axis = 3>(a)  p = MatMul(s, w)  y = ReduceMax<keepdims = 0>(p, axes) }"""
]
