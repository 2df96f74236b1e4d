"""Tests of one line: a pass turns this model into that one, or declines with this reason."""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from typing import Any

from regraft.dialects import load, load_onnx_text
from regraft.errors import UsageError
from regraft.ir.model import Model
from regraft.pipeline.explaining import explain
from regraft.pipeline.optimize import optimize
from regraft.testing.listing import Lister

_OPSET = 21


def assert_rewrites(
    passes: Any,
    before: Any,
    after: Any,
    *,
    opset: int = _OPSET,
    constants: Mapping[str, Any] | None = None,
    **arguments: Any,
) -> None:
    """Assert that a rule, a pass, or a list of those turns one model into the other, up to names.

    A model is ONNX text, a Model, a ModelProto or a path. Text may leave out its header, and then has that `opset`. It
    may read the `constants` by name. Further arguments are those of `regraft.optimize`, which verifies the result.
    """
    __tracebackhide__ = True
    model, wanted = (_model(item, opset, constants or {}) for item in (before, after))
    original = model.copy()
    report = optimize(model, passes if isinstance(passes, list | tuple | str) else [passes], **arguments)
    lister = Lister()
    lines = lister.lines(wanted), lister.lines(model)
    if lines[0] != lines[1]:
        diff = list(difflib.unified_diff(*lines, "expected", "got", n=5, lineterm=""))
        if not report.rewrites and not isinstance(passes, list | tuple):
            diff += ["Nothing was rewritten.", *_reasons(original, passes, arguments.get("plugins", ()))]
        raise AssertionError("\n".join(["the result is another model:", *diff]))


def assert_declines(
    rule: Any,
    model: Any,
    reason: str,
    *,
    opset: int = _OPSET,
    constants: Mapping[str, Any] | None = None,
    **arguments: Any,
) -> None:
    """Assert that a rule or a pass fires nowhere in the model, and that somewhere its reason holds this text.

    The model is as for `assert_rewrites`. Further arguments are those of `regraft.explain`.
    """
    __tracebackhide__ = True
    attempts = explain(_model(model, opset, constants or {}), rule, **arguments)
    found = [attempt.reason for attempt in attempts]
    if None in found or not any(reason in text for text in found if text):
        lines = [str(attempt) for attempt in attempts] or ["no node is of the kind that it starts from"]
        raise AssertionError("\n  ".join([f"it was to decline with '{reason}', but:", *lines]))


def _reasons(model: Model, rule: Any, plugins: Any) -> list[str]:
    try:
        return [f"  {attempt}" for attempt in explain(model, rule, plugins=plugins)]
    except UsageError:  # a name such as "default" is no single pass
        return []


def _model(given: Any, opset: int, constants: Mapping[str, Any]) -> Model:
    if isinstance(given, str) and "=>" in given:
        return load_onnx_text(given, opset, constants)
    return given.copy() if isinstance(given, Model) else load(given)
