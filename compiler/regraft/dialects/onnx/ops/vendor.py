"""What ONNX Runtime's own ops do. onnx has no schemas for them, so their traits and defaults are stated here.

They are pure and have type rules, but their facts are not `known`. That keeps them from all the code that goes by
the name of a standard op, and nothing computes, folds or lowers them.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from typing import Any

from attrs import evolve

from regraft.dialects.onnx.ops.traits import STANDARD
from regraft.ir.ops import OpFacts, facts_with
from regraft.ir.traits import Traits, trait_table

DOMAIN = "com.microsoft"
_VERSION = 1
# The runtime has these in the standard domain, in the opsets before these, from which on ONNX defines the name.
_IN_THE_STANDARD_DOMAIN = {"SimplifiedLayerNormalization": math.inf, "LayerNormalization": 17}
_INT8_ACCURACY = 4

_PRODUCT = Traits(layer="product")
_CONVOLUTION = Traits(layer="convolution", on_empty="may refuse")
_NORMALIZATION = Traits(layer="normalization", on_empty="may refuse")
_GELU = Traits(rounds="like its operand")

TRAITS = trait_table(
    {
        # Activations.
        "Gelu QuickGelu": evolve(_GELU, elementwise=True),
        "FastGelu BiasGelu BiasSplitGelu": _GELU,
        "BiasAdd RotaryEmbedding": Traits(),
        # Layers.
        "FusedMatMul FusedGemm MatMulNBits MatMulBnb4 MoE QMoE": _PRODUCT,
        "Attention MultiHeadAttention GroupQueryAttention": evolve(_PRODUCT, on_empty="may refuse"),
        "FusedConv NhwcConv": evolve(_CONVOLUTION, adds=(2,)),
        "SimplifiedLayerNormalization SkipLayerNormalization SkipSimplifiedLayerNormalization": _NORMALIZATION,
        "LayerNormalization EmbedLayerNormalization QEmbedLayerNormalization GroupNorm SkipGroupNorm": _NORMALIZATION,
        # Quantization.
        "QuantizeLinear": Traits(quantizes=True),
        "DynamicQuantizeMatMul DynamicQuantizeLSTM": evolve(_PRODUCT, quantizes=True),
        "DequantizeLinear GatherBlockQuantized": Traits(dequantizes=True),
        # These read integers, so the quantizer is another node.
        "MatMulIntegerToFloat QGemm QAttention": _PRODUCT,
        "QLinearConv": _CONVOLUTION,
        "QLinearSoftmax": _NORMALIZATION,
        "QLinearAdd QLinearMul QLinearWhere QLinearConcat QLinearLeakyRelu QLinearSigmoid": Traits(),
        "QLinearAveragePool QLinearGlobalAveragePool": Traits(on_empty="may refuse"),
    }
)

# The defaults that type rules read. An absent flag is 0.
_DEFAULTS: Mapping[str, Mapping[str, Any]] = {
    "GatherBlockQuantized": {"bits": 4, "gather_axis": 0},
    "MatMulBnb4": {"transB": 1},
    **{name: {"group": 1} for name in ("FusedConv", "NhwcConv", "QLinearConv")},
}


def vendor_facts(name: str, domain: str, version: int, attributes: Mapping[str, Any]) -> OpFacts | None:
    """None for an op that is not described here."""
    if name not in TRAITS:
        return None
    if name in _IN_THE_STANDARD_DOMAIN:
        is_theirs = not domain and version < _IN_THE_STANDARD_DOMAIN[name]
    else:
        is_theirs = (domain, version) == (DOMAIN, _VERSION)
    return _facts(name, domain, version, _rounds_to_integers(attributes)) if is_theirs else None


def has_quantized_cache(attributes: Mapping[str, Any]) -> bool:
    return any(attributes.get(name, "NONE") != "NONE" for name in ("k_quant_type", "v_quant_type"))


def _rounds_to_integers(attributes: Mapping[str, Any]) -> bool:
    """Whether the node is told to quantize its activations, which its op otherwise does not."""
    return attributes.get("accuracy_level") == _INT8_ACCURACY or has_quantized_cache(attributes)


@functools.cache
def _facts(name: str, domain: str, version: int, quantizes: bool) -> OpFacts:
    traits = evolve(TRAITS[name], quantizes=True) if quantizes else TRAITS[name]
    matchable = bool(domain) or name not in STANDARD  # or else the patterns of the standard op would take it
    return facts_with(traits, name, domain, version, known=False, matchable=matchable, defaults=_DEFAULTS.get(name, {}))
