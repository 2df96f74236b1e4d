"""ONNX's reference evaluator, as a second judge beside the runtime."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from regraft.dialects.onnx import to_proto
from regraft.ir.model import Model
from regraft.ir.nodes import Node

_MOST_ELEMENTS = 1 << 18  # the evaluator loops in Python
_MISCOMPUTED = frozenset({"MaxPool", "SplitToSequence", "Optional", "OptionalGetElement", "OptionalHasElement"})
# In earlier opsets these ops mean something else.
_KNOWN_FROM = {"Softmax": 13, "LogSoftmax": 13, "Hardmax": 13, "BatchNormalization": 14, "RoiAlign": 16}


def reference_results(model: Model, feed: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """The outputs by name. None if the evaluator cannot run the model, or is not to be believed about it."""
    if not all(map(_is_faithful, model.nodes())):
        return None
    if any(np.size(item) > _MOST_ELEMENTS for item in feed.values() if isinstance(item, np.ndarray)):
        return None
    from onnx.reference import ReferenceEvaluator

    try:
        with warnings.catch_warnings(action="ignore"):
            results = ReferenceEvaluator(to_proto(model)).run(None, dict(feed))
    except Exception:  # it raises many unrelated classes for what it cannot run
        return None
    return {
        value.name: item if isinstance(item, list) else np.asarray(item)
        for value, item in zip(model.graph.outputs, results, strict=True)
    }


def _is_faithful(node: Node) -> bool:
    """The evaluator overlooks some attributes and older meanings. It would acquit a rule that overlooks them too."""
    if node.facts.random or node.op in _MISCOMPUTED or node.graph.opsets.get("", 0) < _KNOWN_FROM.get(node.op, 0):
        return False
    if node.op in ("LSTM", "GRU", "RNN"):
        has_lengths = any(node.inputs[4:5])
        return not has_lengths and not any(map(node.attributes.get, ("clip", "activations", "input_forget")))
    return node.op != "ConvTranspose" or node.attribute("group") == 1
