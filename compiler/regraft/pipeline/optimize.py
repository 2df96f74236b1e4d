"""`regraft.optimize`."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal

import attrs

from regraft.dialects import onnx_runtime
from regraft.errors import InvariantError, RegraftError, UsageError
from regraft.execute.budgets.check import within_budget
from regraft.ir.census import estimated_bytes
from regraft.ir.invariants import check_known_ops
from regraft.ir.model import Model
from regraft.legality.onnxruntime_target import is_onnxruntime
from regraft.legality.target import Target
from regraft.pipeline import tuning
from regraft.pipeline.goals import check_legal, target_for
from regraft.pipeline.hints import hints, missed_fusions
from regraft.pipeline.manager import Manager
from regraft.pipeline.names import names_in, split_list
from regraft.pipeline.observers import Observer
from regraft.pipeline.registry import Registry
from regraft.pipeline.report import Census, Report
from regraft.pipeline.schedule import Goal, Item, make_schedule, read_pipeline_file, stages
from regraft.pipeline.surgery import Surgery, built_in_stages, check_early_renames, keeping
from regraft.plugins.definitions import bind_definitions
from regraft.rewrite.journal import Journal
from regraft.rewrite.rules import GraphPass, Rewriter
from regraft.rewrite.sampling import Limit, Sampling

_PRECISION_PASSES = {"float16": "convert-to-float16", "weights": "quantize-weights", "int8": "quantize-int8"}


def optimize(
    model: Model,
    passes: Sequence[Any] | None = None,
    *,
    skip: Sequence[str] = (),
    pipeline: str | os.PathLike[str] | None = None,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    plugins: Sequence[Any] = (),
    verify: bool | Literal["all"] | None = None,
    inputs: Any = None,
    input_shapes: Mapping[str, Sequence[int | str]] | None = None,
    states: Mapping[str, str] | None = None,
    target_opset: int | None = None,
    numerics: Literal["exact", "rounding"] | None = None,
    freeze_initializers: bool = False,
    keep: Sequence[str] = (),
    observers: Sequence[Observer] = (),
    memory_limit: int | None = None,
    time_limit: float | None = None,
    target: Target | str | os.PathLike[str] | None = None,
    without: Sequence[str] = (),
    partial: bool = False,
    precision: Literal["float16", "weights", "int8"] | None = None,
    budget: Limit | None = None,
    dims: Mapping[str, int] | None = None,
    rename: Mapping[str, str] | None = None,
    add_outputs: Sequence[str] = (),
    drop_outputs: Sequence[str] = (),
    write_shapes: bool = False,
) -> Report:
    """Rewrite the model in place. The arguments are the options of `regraft optimize`.

    `passes` holds names, passes or rules, "default", and lists of those to be repeated until they change nothing.
    `verify=None` verifies if the original can be run; True demands that, and "all" also that every rewrite is checked.
    If verification fails, it raises VerificationError and the model is as it was.

    `target` is `--for`. If nodes are left that it does not take, it raises RegraftError and the model is as it was,
    unless a `partial` result will do.

    `budget` is `--min-qsnr`: decibels, decibels by output, or a function of both models' outputs. If it cannot be met,
    it raises RegraftError and the model is as it was.

    Every argument goes by the names that the model has now, since `rename` is applied last.
    """
    if not isinstance(model, Model):
        raise UsageError(f"optimize takes what regraft.load returns, not a {type(model).__name__}")
    if numerics not in (None, "exact", "rounding"):
        raise UsageError(f"numerics is 'exact' or 'rounding', not {numerics!r}")
    if precision not in (None, *_PRECISION_PASSES):
        raise UsageError(f"precision is one of {', '.join(_PRECISION_PASSES)}, not {precision!r}")
    if isinstance(verify, str) and verify != "all":
        raise UsageError(f"verify is True, False, None or 'all', not {verify!r}")
    if verify is not False:
        model.dialect.runtime.start()
    plugins = [plugins] if isinstance(plugins, str) else _listed(plugins)
    registry = Registry(plugins)
    bind_definitions(model)
    try:
        check_known_ops(model)
    except InvariantError as error:
        raise RegraftError(f"{model.path or 'the input'} is not a valid model: {error}") from error
    chosen = target_for(model, target, _listed(without), target_opset, plugins)
    is_opset_free = target_opset is None and (chosen is None or chosen.opset is None)
    model._has_chosen_opset |= target_opset is not None and target_opset == model.opsets.get("")
    goal, is_tuned = None, chosen is not None and is_onnxruntime(chosen)
    if chosen is not None:
        if is_tuned and chosen.opset is None and "" in model.opsets:
            chosen = attrs.evolve(chosen, opset=onnx_runtime().fastest_opset(model))
        is_lowered = chosen.opset is not None and chosen.opset < model.opsets.get("", 0)
        goal = Goal(
            chosen.lowerings, chosen.opset if is_lowered else None, tuning.options(chosen.opset) if is_tuned else {}
        )
        target_opset = None if is_lowered or chosen.opset == model.opsets.get("") else chosen.opset
    preparations = {
        "inline-functions": {} if precision and model.functions else None,
        "freeze-initializers": {} if freeze_initializers else None,
        "fix-input-shapes": {"shapes": input_shapes or None, "dims": dims or None} if input_shapes or dims else None,
        "raise-opset": {"opset": target_opset} if target_opset is not None else None,
    }
    surgery = Surgery(model, registry, _named(add_outputs, model), _named(drop_outputs, model), rename, write_shapes)
    schedule = (
        *surgery.first,
        *built_in_stages(registry, preparations),
        *_chosen_schedule(
            registry,
            passes,
            pipeline,
            options or {},
            _listed(skip),
            goal,
            [_PRECISION_PASSES[precision]] if precision else [],
            names_in(model) if options or pipeline else (),
        ),
        *surgery.last,
    )
    if inputs is not None or states or budget is not None or precision:
        check_early_renames(model, schedule)
    if states:
        from regraft.execute.sessions.state import checked_states

        checked_states(surgery.outline, states)
    journal = Journal(estimated_bytes(model), dict(states or {}), notes=list(registry.problems))
    changing = [step for stage in stages(schedule) for step in stage.pass_.steps if step.numerics == "changes"]
    if changing and (budget is not None or any(map(_may_use_samples, changing))):
        progress = functools.partial(_show_progress, observers)
        reference = surgery.outline.copy()
        journal.sampling = Sampling(reference, inputs, budget, journal.states, time_limit, is_opset_free, progress)
    if budget is not None:
        from regraft.execute.budgets.budget import check_limit

        check_limit(budget, surgery.outline)
        if journal.sampling is None:
            raise UsageError("--min-qsnr is the budget of --precision, or of a plugin's pass that changes results")
    manager = Manager(model, journal, numerics, observers, keep_departures=verify is not False, target=chosen)
    before, verification = Census.of(model), None

    def rewrite() -> None:
        manager.run(schedule)
        if manager.judge is not None:
            check_legal(model, manager.judge, journal, must_be_legal=not partial)

    assumptions = tuning.assuming_queries(model, journal.notes) if is_tuned else contextlib.nullcontext()
    with keeping(model, [*_named(keep, model), *surgery.names_to_keep(schedule)]), assumptions:
        if verify is False:
            undoing = contextlib.nullcontext() if chosen is None and precision is None else model.transaction()
            may_run = chosen is not None or journal.sampling is not None
            with undoing, model.dialect.runtime.sharing_weights() if may_run else contextlib.nullcontext():
                rewrite()
        else:
            from regraft.execute.verification.limits import Limits
            from regraft.pipeline.checked import Demands, run_and_verify

            demands = Demands(inputs, bool(verify), verify == "all", Limits.of(memory_limit, time_limit))
            with model.dialect.runtime.sharing_weights():
                verification = run_and_verify(model, schedule, manager, demands, rewrite)
    journal.notes += hints(model, schedule, journal)
    journal.notes += missed_fusions(journal, has_target=chosen is not None)
    history = tuple(manager.runs), tuple(journal.rewrites), tuple(journal.notes)
    return Report(
        before, Census.of(model), *history, verification, journal.sampling.outcome if journal.sampling else None
    )


def _may_use_samples(step: Rewriter) -> bool:
    """Only then is the model copied as a reference, which takes longer than most passes do."""
    return isinstance(step, GraphPass) or isinstance(step.check, within_budget)


def _show_progress(observers: Sequence[Observer], text: str) -> None:
    for observer in observers:
        getattr(observer, "progress", str)(text)  # an observer need not be a subclass


def _listed(names: Any) -> Sequence[Any]:
    if isinstance(names, str):
        return [name.strip() for name in names.split(",") if name.strip()]
    return list(names) if isinstance(names, Iterable) else [names]


def _named(names: Any, model: Model) -> Sequence[str]:
    """Names of the model, as a list or as one text with commas."""
    return (
        [name.strip() for name in split_list(names, names_in(model)) if name.strip()]
        if isinstance(names, str)
        else _listed(names)
    )


def _chosen_schedule(
    registry: Registry,
    passes: Sequence[Any] | None,
    pipeline: str | os.PathLike[str] | None,
    options: Mapping[str, Mapping[str, Any]],
    skip: Sequence[str],
    goal: Goal | None,
    last: Sequence[str],
    names: Collection[str],
) -> tuple[Item, ...]:
    if pipeline is None:
        return make_schedule(
            registry, ["default"] if passes is None else _listed(passes), options, skip, goal, last, names
        )
    if passes is not None:
        raise UsageError("give either passes or a pipeline file, not both")
    entries, stored = read_pipeline_file(pipeline)
    merged = {name: {**stored.get(name, {}), **options.get(name, {})} for name in {**stored, **options}}
    try:
        return make_schedule(registry, entries, merged, skip, goal, last, names)
    except UsageError as error:
        raise UsageError(f"{pipeline}: {error}") from None
