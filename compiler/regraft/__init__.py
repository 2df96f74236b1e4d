"""Rewrite neural-network graphs with declarative rules, and check the result."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from regraft.dialects import load, save
    from regraft.errors import Decline, RegraftError, UsageError, VerificationError
    from regraft.ir.custom import define_op
    from regraft.ir.dialect import Crop, Permute, Regroup
    from regraft.ir.expr import generic
    from regraft.ir.graph import Graph
    from regraft.ir.model import Model
    from regraft.ir.nodes import Node, Value
    from regraft.ir.tensors import Tensor, convert
    from regraft.ir.types import FLOATS, INTEGERS, Array, DType, TensorType
    from regraft.match.machine import Match
    from regraft.match.paths import Path, per_channel
    from regraft.match.patterns import Const, Var, approx, product, siblings, through, total
    from regraft.match.search import find_pattern_matches
    from regraft.match.specs import Spec
    from regraft.pipeline.observers import Observer
    from regraft.pipeline.optimize import optimize
    from regraft.pipeline.passes import Pass
    from regraft.pipeline.report import Report
    from regraft.rewrite.context import Context
    from regraft.rewrite.rules import graph_pass, rule

# Names are imported on first use, so that `import regraft` and `regraft --help` load nothing heavy.
_HOMES = {
    "dialects": "load save",
    "errors": "Decline RegraftError UsageError VerificationError",
    "ir.custom": "define_op",
    "ir.dialect": "Crop Permute Regroup",
    "ir.expr": "generic",
    "ir.graph": "Graph",
    "ir.model": "Model",
    "ir.nodes": "Node Value",
    "ir.tensors": "Tensor convert",
    "ir.types": "FLOATS INTEGERS Array DType TensorType",
    "match.machine": "Match",
    "match.paths": "Path per_channel",
    "match.patterns": "Const Var approx product siblings through total",
    "match.search": "find_pattern_matches",
    "match.specs": "Spec",
    "pipeline.observers": "Observer",
    "pipeline.optimize": "optimize",
    "pipeline.passes": "Pass",
    "pipeline.report": "Report",
    "rewrite.context": "Context",
    "rewrite.rules": "graph_pass rule",
}

__all__ = [
    "FLOATS",
    "INTEGERS",
    "Array",
    "Const",
    "Context",
    "Crop",
    "DType",
    "Decline",
    "Graph",
    "Match",
    "Model",
    "Node",
    "Observer",
    "Pass",
    "Path",
    "Permute",
    "RegraftError",
    "Regroup",
    "Report",
    "Spec",
    "Tensor",
    "TensorType",
    "UsageError",
    "Value",
    "Var",
    "VerificationError",
    "approx",
    "convert",
    "define_op",
    "find_pattern_matches",
    "generic",
    "graph_pass",
    "load",
    "optimize",
    "per_channel",
    "product",
    "rule",
    "save",
    "siblings",
    "through",
    "total",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names.split():
                found = globals()[name] = getattr(importlib.import_module(f"regraft.{home}"), name)
                return found
        raise AttributeError(f"module 'regraft' has no attribute '{name}'")


def __dir__() -> list[str]:
    return list(__all__)
