"""Analyses: objects whose hooks are called as a model runs."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping, Sequence
from types import ModuleType
from typing import Any

from regraft.errors import UsageError
from regraft.execute.inspection.cache import ActivationCache
from regraft.execute.inspection.stepper import Frame, Stepper
from regraft.ir.model import Model

_RUN_HOOKS = ("start", "start_sample", "end_sample", "end")


def analyze(
    model: Model,
    samples: Iterable[Mapping[str, Any]],
    analyses: Sequence[object],
    *,
    argument: str = "",
    states: Mapping[str, str] | None = None,
    inner: bool = False,
    cache: ActivationCache | None = None,
) -> None:
    """Run the samples as consecutive frames, and call those of these hooks that each analysis has:

    `start(argument)`, `start_sample(inputs)`, `before_op(step)`, `after_op(step)`, `end_sample(outputs)`, `end()`.
    A hook for one op, such as `after_Conv(step)`, is called in the place of the general one.
    """
    for analysis in analyses:
        if isinstance(analysis, type) or not has_hooks(analysis):
            raise UsageError(f"{analysis!r} is not an analysis: give an object with a hook such as after_op(step)")
    stepper = Stepper(model, states=states, inner=inner, kernels=False, cache=cache)

    def call(name: str, *arguments: Any, otherwise: str = "") -> None:
        for analysis in analyses:
            if hook := getattr(analysis, name, None) or getattr(analysis, otherwise, None):
                hook(*arguments)

    call("start", argument)
    for feeds in [samples] if isinstance(samples, Mapping) else samples:
        frame = Frame(stepper, feeds)
        call("start_sample", frame.inputs)
        for done, step in frame.events():
            if step.node is not None:
                when = "after" if done else "before"
                call(f"{when}_{step.op}", step, otherwise=f"{when}_op")
        call("end_sample", frame.outputs)
    call("end")


def has_hooks(item: object) -> bool:
    names = (name for name in dir(item) if name in _RUN_HOOKS or name.startswith(("before_", "after_")))
    observing = ("before_pass", "after_pass", "after_rewrite")  # these watch an optimization
    return any(name not in observing and callable(getattr(item, name, None)) for name in names)


def analyses_in(module: ModuleType) -> list[object]:
    """A module's `ANALYSES`; without that, its objects with hooks, and one of each such class that has none."""
    if hasattr(module, "ANALYSES"):
        return [item() if isinstance(item, type) else item for item in module.ANALYSES]
    public = [item for name, item in vars(module).items() if not name.startswith("_")]
    classes = [c for c in public if inspect.isclass(c) and c.__module__ == module.__name__ and has_hooks(c)]
    objects = [item for item in public if type(item).__module__ == module.__name__ and has_hooks(item)]
    used = {base for item in objects for base in type(item).__mro__} | {b for c in classes for b in c.__mro__[1:]}
    return [*objects, *(kind() for kind in dict.fromkeys(classes) if kind not in used)]
