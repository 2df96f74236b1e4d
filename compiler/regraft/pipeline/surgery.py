"""The options of `optimize` that edit a model's interface and names, as stages around the user's schedule.

Renaming comes last, so that every option and every feed goes by the names of the model that was given.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from regraft.errors import UsageError, suggestion
from regraft.ir.census import estimated_bytes
from regraft.ir.model import Model
from regraft.ir.nodes import Node, Value
from regraft.pipeline.manager import Manager
from regraft.pipeline.names import names_in
from regraft.pipeline.registry import Registry
from regraft.pipeline.schedule import Item, Stage, make_schedule, stages
from regraft.rewrite.journal import Journal


def built_in_stages(registry: Registry, wanted: Mapping[str, Mapping[str, Any] | None]) -> tuple[Stage, ...]:
    """A stage for each built-in pass whose options are not None, even if a plugin has taken its name."""
    chosen = {registry.built_in[name]: options for name, options in wanted.items() if options is not None}
    return tuple(
        attrs.evolve(stage, options=item.parse_options(options))
        for item, options in chosen.items()
        for stage in stages(make_schedule(registry, [item]))
    )


class Surgery:
    """It is tried on a copy at once, so that a bad name is refused before any work is done."""

    def __init__(
        self,
        model: Model,
        registry: Registry,
        add_outputs: Sequence[str],
        drop_outputs: Sequence[str],
        rename: Mapping[str, str] | None,
        write_shapes: bool,
    ) -> None:
        if both := [name for name in add_outputs if name in drop_outputs]:
            raise UsageError(f"the output '{both[0]}' cannot be both added and dropped")
        outputs = {
            "add-outputs": {"names": add_outputs} if add_outputs else None,
            "drop-outputs": {"names": drop_outputs} if drop_outputs else None,
        }
        self.first = built_in_stages(registry, outputs)
        renaming = built_in_stages(registry, {"rename": {"names": rename} if rename else None})
        self.last = (
            *built_in_stages(registry, {"write-shapes": {} if write_shapes else None}),
            *(attrs.evolve(stage, ignores_kept=True) for stage in renaming),
        )
        self.outline = _after(model, self.first)  # with the outputs of the result, under their old names
        names: Mapping[str, str] = renaming[0].options["names"] if renaming else {}
        if drop_outputs and (gone := (names_in(model) - names_in(self.outline)).intersection(names)):
            raise UsageError(f"'{min(gone)}' cannot be renamed, since it goes with a dropped output")
        _after(self.outline, renaming)
        ports = _port_names(self.outline)
        self._inner_names = [name for name in names if name not in ports]
        model._names.update(names.values())  # no new node or value may take one

    def names_to_keep(self, schedule: Sequence[Item]) -> list[str]:
        """What must still be there to be renamed. A value that `extract` makes an input stays by itself."""
        cuts = (stage.options.get("inputs", ()) for stage in stages(schedule) if stage.pass_.name == "extract")
        new_inputs = {name for names in cuts for name in names}
        return [name for name in self._inner_names if name not in new_inputs]


def check_early_renames(model: Model, schedule: Sequence[Item]) -> None:
    """For a run with options that name inputs or outputs: later passes could not be given those."""
    for stage in list(stages(schedule))[:-1]:
        is_renaming = stage.trusted and stage.pass_.name == "rename"
        if is_renaming and _port_names(model).intersection(stage.options.get("names") or ()):
            raise UsageError(
                "--inputs, --state and --min-qsnr go by the names that the model has now, "
                "so rename its inputs and outputs last, as --rename does"
            )


def _port_names(model: Model) -> set[str]:
    return {value.name for value in (*model.graph.inputs, *model.graph.outputs)}


def _after(model: Model, schedule: Sequence[Stage]) -> Model:
    if schedule:
        model = model.copy()
        Manager(model, Journal(estimated_bytes(model))).run(schedule)
    return model


@contextlib.contextmanager
def keeping(model: Model, names: Sequence[str]) -> Iterator[None]:
    """A kept node keeps its outputs, and a kept value its node."""
    found: dict[str, list[Node | Value]] = {}
    for graph in model.graphs() if names else ():
        for value in (*graph.inputs, *graph.constants):
            found.setdefault(value.name, []).append(value)
        for node in graph.nodes:
            for name in (node.name, *(value.name for value in node.outputs)):
                found.setdefault(name, []).extend((node, *node.outputs))
    for name in names:
        if not name or name not in found:
            raise UsageError(f"there is no node or value named '{name}' to keep.{suggestion(name, found)}")
    added = {item for name in names for item in found[name]} - model.kept
    model.kept |= added
    try:
        yield
    finally:
        model.kept -= added
