"""quantize-int8: which nodes can compute on integers, with which scales, and how that is written.

`conversion` runs the rest in this order. `plan` calibrates: it finds the `steps`, measures their `ranges`, evens out
their `channels`, and rounds their weights to `codes`. `search` then chooses for each of the `parts`, and has each
version of the model made by `writer`.
"""
