"""What ONNX Runtime's own ops do. onnx has no schemas for them, so their traits and defaults are stated here.

They are pure and have type rules, but their facts are not `known`. That keeps them from all the code that goes by
the name of a standard op, and nothing computes, folds or lowers them.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import attrs

from regraft.ir.ops import OpFacts, facts_with
from regraft.ir.traits import Traits, trait_table

DOMAIN = "com.microsoft"
_VERSION = 1
_INT8_ACCURACY = 4

TRAITS = trait_table(
    {
        "MatMulNBits": Traits(layer="product"),
        "GatherBlockQuantized": Traits(dequantizes=True),
    }
)

DEFAULTS: Mapping[str, Mapping[str, Any]] = {
    "MatMulNBits": {"bits": 4, "accuracy_level": 0},
    "GatherBlockQuantized": {"bits": 4, "block_size": 128, "gather_axis": 0, "quantize_axis": 1},
}


def vendor_facts(name: str, domain: str, version: int, attributes: Mapping[str, Any]) -> OpFacts | None:
    """None for an op that is not described here."""
    if name not in TRAITS or (domain, version) != (DOMAIN, _VERSION):
        return None
    return _facts(name, domain, version, attributes.get("accuracy_level") == _INT8_ACCURACY)


@functools.cache
def _facts(name: str, domain: str, version: int, computes_in_int8: bool) -> OpFacts:
    traits = attrs.evolve(TRAITS[name], quantizes=True) if computes_in_int8 else TRAITS[name]
    return facts_with(traits, name, domain, version, known=False, defaults=DEFAULTS.get(name, {}))
