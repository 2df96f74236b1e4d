"""Samplers for the rarer ops, each written as one line of shapes over named sizes."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from regraft.ir.types import Array, DType
from regraft.testing.generate.samplers.schemas import required_inputs, vary_attributes
from regraft.testing.generate.sites import Sampler, Site, Unfit, Wish, dims, like, only

SAMPLERS: dict[str, Sampler] = {}


def recipe(
    first: str, rest: Callable[..., Sequence[Any]] = lambda: (), dtype: DType | None = None, **choices: Any
) -> Sampler:
    """`first` has a letter or a digit for each axis of the first operand. `rest` gives the other operands.

    It takes sizes by their letters. A tuple stands for any tensor of that shape, an array for itself, and None for
    an input that is left out. Each attribute has a list of choices, or a function of sizes that gives one.
    """

    def sample(site: Site) -> None:
        sizes: dict[str, int] = {}
        site.drawing.may_be_empty = False  # ONNX Runtime aborts on an empty batch in a GRU, for one

        def size(letter: str) -> int:
            drawn = int(letter) if letter.isdigit() else site.palette.size(site.draw.at(letter)) or 2
            return sizes.setdefault(letter, drawn)

        def called(function: Callable[..., Any]) -> Any:
            return function(*map(size, inspect.signature(function).parameters))

        x = site.operand(0, Wish(only(dtype) or site.wish.dtypes, tuple(map(size, first))))
        shape = dims(x)
        if len(shape) != len(first) or 0 in shape:
            raise Unfit(f"{site.op} is drawn on {len(first)} axes that are not empty")
        sizes.update((letter, actual) for letter, actual in zip(first, shape, strict=True) if letter.isalpha())
        for index, item in enumerate(called(rest), 1):
            if item is None or not (index < required_inputs(site) or site.has(index)):
                continue
            if isinstance(item, tuple):
                site.operand(index, like(x, item, stored=0.6))
            else:
                own = x.dtype if item.dtype == np.float64 else DType.of(item.dtype)
                site.parameter(index, lambda _, item=item: item, own)  # type: ignore[misc]
        for name, offer in choices.items():
            site.attribute(name, [called(offer)] if callable(offer) else offer)
        vary_attributes(site, floats_only=True)

    return sample


def ints(*numbers: Any) -> Array:
    return np.array(numbers, np.int64)


def floats(*numbers: float) -> Array:
    return np.array(numbers, np.float32)


def cycle(length: int, *shape: int, dtype: Any = np.int64) -> Array:
    """Indices below `length`."""
    return np.resize(np.arange(length, dtype=dtype)[::-1], shape)


def _fixed(*operands: Any, **choices: Any) -> Sampler:
    """For an op whose operands are all parameters."""

    def sample(site: Site) -> None:
        for index, item in enumerate(operands):
            if index < required_inputs(site) or site.has(index):
                site.parameter(index, lambda _, item=item: item, DType.of(item.dtype))  # type: ignore[misc]
        for name, offer in choices.items():
            site.attribute(name, offer)

    return sample


def _any_shape(site: Site) -> None:
    site.operand(0, site.wish.at_least(1))
    vary_attributes(site, floats_only=True)


_FLAG, _REDUCTION = [None, 0, 1], [None, "sum", "none"]
_F32 = DType.F32
_BOXES = np.array([[0, 0, 1, 1], [0, 0.1, 1, 1.1], [1, 1, 3, 2]], np.float32)
_WORDS = np.array(["a graph", "Node", "node"], object)

_RECIPES: Mapping[str, Sampler] = {
    "Attention": recipe("bhsd", lambda b, h, s, d, t: [(b, h, t, d), (b, h, t, d), (s, t)], is_causal=_FLAG),
    "LinearAttention": recipe(
        "bs4", lambda b, s: [(b, s, 4), (b, s, 4)], q_num_heads=[2], kv_num_heads=[2], update_rule=["linear"]
    ),
    "RotaryEmbedding": recipe("bhs4", lambda b, s: [(b, s, 2), (b, s, 2)], interleaved=_FLAG),
    "TensorScatter": recipe("bhsd", lambda b, h, d: [(b, h, 1, d), cycle(1, b)]),
    "CausalConvWithState": recipe("bcs", lambda c: [(c, 1, 2), (c,)]),
    "SwiGLU GeGLU": recipe("bc", lambda b, c: [(b, c)]),
    "GroupNormalization": recipe("n6hw", lambda: [(6,), (6,)], num_groups=[2, 1, 3, 6]),
    "LRN": recipe("nchw", dtype=_F32, size=[3, 1, 5]),
    "MeanVarianceNormalization": recipe("nchw", axes=[None, [2, 3], [1]]),
    "GlobalLpPool": recipe("nchw", p=[None, 1]),
    "MaxUnpool": recipe("11h1", lambda h: [2 * cycle(h, 1, 1, h, 1)], kernel_shape=[[2, 1]], strides=[[2, 1]]),
    "DeformConv": recipe("nchw", lambda n, c, h, w, o: [(o, c, 1, 1), (n, 2, h, w), (o,)]),
    "GridSample": recipe("nchw", lambda n, p: [(n, p, 2, 2)], align_corners=_FLAG, padding_mode=[None, "border"]),
    "AffineGrid": recipe("n23", lambda n, h, w: [ints(n, 1, h + 1, w + 1)], align_corners=_FLAG),
    "RoiAlign": recipe("nchw", lambda n: [_BOXES.astype(float), cycle(n, 3)], output_height=[None, 2]),
    "MaxRoiPool": recipe("nchw", lambda: [np.array([[0.0, 0, 0, 1, 1]])], pooled_shape=[[1, 1], [2, 2]]),
    "NonMaxSuppression": recipe("134", lambda: [(1, 2, 3), ints(2), floats(0.5), floats(0)], _F32),
    "Upsample": recipe("nchw", lambda: [floats(1, 1, 2, 2)], mode=[None, "linear"]),
    "Col2Im": recipe("n44", lambda: [ints(3, 3), ints(2, 2)]),
    "CenterCropPad": recipe("hw", lambda p, q: [ints(p, q)]),
    "Compress": recipe("hw", lambda h: [cycle(2, h).astype(bool)], axis=[0, None, -2]),
    "Scatter": recipe("hw", lambda h, w: [cycle(h, 1, w), (1, w)]),
    "ReverseSequence": recipe("sbi", lambda s, b: [cycle(s, b) + 1]),
    "CumProd": recipe("hw", lambda: [np.int64(1)], exclusive=_FLAG, reverse=_FLAG),
    "Det": recipe("bnn"),
    "EyeLike": recipe("hw", k=[None, 1, -1]),
    "OneHot": _fixed(ints([0, 2], [-1, 1]), np.int64(3), floats(0, 1), axis=[None, 0, 1]),
    "Unique": recipe("hw", axis=[None, 0], sorted=_FLAG),
    "BitCast": recipe("hw", dtype=_F32, to=[6]),
    "NonZero Bernoulli RandomNormalLike RandomUniformLike Optional": _any_shape,
    "DynamicQuantizeLinear": recipe("hw", dtype=_F32),
    "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss": recipe(
        "nc", lambda n, c: [cycle(c, n), (c,)], reduction=_REDUCTION
    ),
    "Multinomial": recipe("nc", dtype=_F32, sample_size=[None, 2]),
    "RandomNormal RandomUniform": _fixed(shape=[[2, 3], [4]]),
    "DFT": recipe("bs1", inverse=_FLAG),
    "STFT": recipe("b81", lambda: [np.int64(2), (4,), np.int64(4)], onesided=_FLAG),
    "BlackmanWindow HammingWindow HannWindow": _fixed(np.int64(6), periodic=_FLAG),
    "MelWeightMatrix": _fixed(np.int64(4), np.int64(16), np.int64(8192), np.float32(0), np.float32(4096)),
    "TfIdfVectorizer": _fixed(
        ints(1, 1, 3, 2),
        mode=["TF"],
        min_gram_length=[1],
        max_gram_length=[1],
        max_skip_count=[0],
        ngram_counts=[[0]],
        ngram_indexes=[[0, 1]],
        pool_int64s=[[1, 3]],
    ),
    "StringConcat": _fixed(_WORDS, _WORDS[::-1]),
    "StringSplit": _fixed(_WORDS),
    "StringNormalizer": _fixed(_WORDS, locale=["C"], case_change_action=[None, "LOWER"]),
    "RegexFullMatch": _fixed(_WORDS, pattern=["[Nn]ode", "a.*"]),
}
for _names, _sampler in _RECIPES.items():
    SAMPLERS.update(dict.fromkeys(_names.split(), _sampler))
