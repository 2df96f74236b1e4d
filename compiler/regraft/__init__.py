"""Rewrite neural-network graphs with declarative rules, and check the result."""

from __future__ import annotations

from typing import TYPE_CHECKING

from regraft.lazy import lazy_exports

if TYPE_CHECKING:
    from regraft.dialects import load, save
    from regraft.dialects.specs import Spec
    from regraft.errors import Decline, RegraftError, UsageError, VerificationError
    from regraft.ir.aliases import Replacement
    from regraft.ir.dialect import Crop, Permute, Regroup
    from regraft.ir.edits import Changes
    from regraft.ir.expr import Expression, Op, generic
    from regraft.ir.graph import Graph
    from regraft.ir.model import Model
    from regraft.ir.nodes import Node, Value
    from regraft.ir.ops import define_op
    from regraft.ir.tensors import Tensor, convert
    from regraft.ir.types import FLOATS, INTEGERS, Array, DType, TensorType
    from regraft.match.machine import Match
    from regraft.match.paths import Path, per_channel
    from regraft.match.patterns import Const, Var, approx, product, siblings, through, total
    from regraft.match.search import Pattern, find_pattern_matches
    from regraft.pipeline.explaining import explain
    from regraft.pipeline.observers import Observer, PassRun
    from regraft.pipeline.optimize import optimize
    from regraft.pipeline.passes import Pass
    from regraft.pipeline.report import Report
    from regraft.rewrite.context import Context
    from regraft.rewrite.journal import Rewrite
    from regraft.rewrite.rules import GraphPass, Rule, graph_pass, rule

# Names are imported on first use, so that `import regraft` and `regraft --help` load nothing heavy.
_HOMES = {
    "regraft.dialects": "load save",
    "regraft.dialects.specs": "Spec",
    "regraft.errors": "Decline RegraftError UsageError VerificationError",
    "regraft.ir.aliases": "Replacement",
    "regraft.ir.dialect": "Crop Permute Regroup",
    "regraft.ir.edits": "Changes",
    "regraft.ir.expr": "Expression Op generic",
    "regraft.ir.graph": "Graph",
    "regraft.ir.model": "Model",
    "regraft.ir.nodes": "Node Value",
    "regraft.ir.ops": "define_op",
    "regraft.ir.tensors": "Tensor convert",
    "regraft.ir.types": "FLOATS INTEGERS Array DType TensorType",
    "regraft.match.machine": "Match",
    "regraft.match.paths": "Path per_channel",
    "regraft.match.patterns": "Const Var approx product siblings through total",
    "regraft.match.search": "Pattern find_pattern_matches",
    "regraft.pipeline.explaining": "explain",
    "regraft.pipeline.observers": "Observer PassRun",
    "regraft.pipeline.optimize": "optimize",
    "regraft.pipeline.passes": "Pass",
    "regraft.pipeline.report": "Report",
    "regraft.rewrite.context": "Context",
    "regraft.rewrite.journal": "Rewrite",
    "regraft.rewrite.rules": "GraphPass Rule graph_pass rule",
}

__all__ = [
    "FLOATS",
    "INTEGERS",
    "Array",
    "Changes",
    "Const",
    "Context",
    "Crop",
    "DType",
    "Decline",
    "Expression",
    "Graph",
    "GraphPass",
    "Match",
    "Model",
    "Node",
    "Observer",
    "Op",
    "Pass",
    "PassRun",
    "Path",
    "Pattern",
    "Permute",
    "RegraftError",
    "Regroup",
    "Replacement",
    "Report",
    "Rewrite",
    "Rule",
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
    "explain",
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
    __getattr__, __dir__ = lazy_exports(globals(), _HOMES)
