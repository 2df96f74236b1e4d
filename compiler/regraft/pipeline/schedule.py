"""Pipelines: which passes run, with which options, how often."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import attrs

from regraft.errors import UsageError, suggestion
from regraft.files.tables import check_table, read_toml
from regraft.pipeline.passes import Pass
from regraft.pipeline.registry import Registry
from regraft.rewrite.rules import Rewriter

FILE_VERSION = 1
MAX_ROUNDS = 30


@attrs.frozen(eq=False)
class Stage:
    """One run of a pass."""

    pass_: Pass
    options: Mapping[str, Any] = attrs.field(factory=dict)
    by_default: bool = False  # part of the default pipeline, so held to exact rules ahead of quantizers
    trusted: bool = False  # known to edit through the log, so checks can stay local
    frugal: bool = False  # its rules may add no large constants to the file
    once: bool = False  # left out of later rounds of its group
    open_sizes: bool = False  # the sizes of a reshapeable model's inputs are hidden from it
    is_late: bool = False  # a plugin that asks to run after the default pipeline
    ignores_kept: bool = False  # it ends the run, and may touch what was kept until then
    lowerings: tuple[Stage, ...] = ()  # with these, it stands for all of them, as one may need another's work


@attrs.frozen(eq=False)
class Repeat:
    """Runs its items until a round changes nothing. Without `rounds`, not settling is an error."""

    items: tuple[Item, ...]
    rounds: int | None = None
    follows_first: bool = False  # it ends as soon as its first item changes nothing


Item: TypeAlias = Stage | Repeat


@attrs.frozen
class Goal:
    """What a target adds to a schedule."""

    lowerings: Sequence[Any] = ()  # its own: passes, rules, or names of passes
    earlier_opset: int | None = None
    options: Mapping[str, Mapping[str, Any]] = attrs.field(factory=dict)  # by pass; those of the user prevail


_LOWER = Pass("lower", ())


def stages(items: Sequence[Item]) -> Iterator[Stage]:
    for item in items:
        yield from stages(item.items) if isinstance(item, Repeat) else item.lowerings or (item,)


def fixed_axes(items: Sequence[Item]) -> set[tuple[str, int]]:
    """The input and the axis of each size for which the user has given a number."""
    given = [stage.options.get("shapes") or {} for stage in stages(items) if stage.pass_.name == "fix-input-shapes"]
    return {
        (name, axis)
        for shapes in given
        for name, sizes in shapes.items()
        for axis, size in enumerate(sizes)
        if str(size).isdecimal()
    }


def make_schedule(
    registry: Registry,
    entries: Sequence[Any],
    options: Mapping[str, Mapping[str, Any]] | None = None,
    skip: Sequence[str] = (),
    goal: Goal | None = None,
    last: Sequence[str] = (),
    names: Collection[str] = (),
) -> tuple[Item, ...]:
    """`entries` are as in a pipeline file; from Python they may also be passes, rules, and lists to be repeated.

    The built-in passes named in `last` run after all else, lowerings included. `skip` has passes and rules.
    `names` are the model's, for reading options that are text.
    """
    lowerings = _lowering_passes(registry, goal.lowerings) if goal else []
    given = {item.name: item for item in (*lowerings, *_own_passes(entries))}
    options = {
        name: (given.get(name) or registry[name]).parse_options(values, names)
        for name, values in (options or {}).items()
    }
    known = [*given.values(), *registry.passes.values(), *registry.built_in.values()] if skip else []
    remains = _without(skip, known, registry)
    skipped = {rest.name for rest in remains.values() if not rest.steps}

    def stage(found: Pass, own: Mapping[str, Any], by_default: bool) -> list[Item]:
        built_in = registry.is_built_in(found)
        wanted = goal.options.get(found.name, {}) if goal and built_in else {}
        merged = {**wanted, **found.parse_options(own, names), **options.get(found.name, {})}
        hides = built_in and found.numerics != "changes" and not found.changes_interface
        rest = remains.get((found.name, found.steps), found)
        made = Stage(rest, merged, by_default, trusted=built_in, frugal=built_in, open_sizes=hides)
        return [] if found.steps and not rest.steps else [made]

    def expand(entry: Any, by_default: bool = False) -> list[Item]:
        if isinstance(entry, Pass | Rewriter):
            return stage(entry if isinstance(entry, Pass) else Pass.of(entry), {}, by_default)
        if entry == "default":
            joins = [found for found in registry.joining if found.numerics != "changes" and not found.lowers]
            inside = [item for found in joins if found.runs == "in default" for item in stage(found, {}, True)]
            late = [item for found in joins if found.runs == "after default" for item in stage(found, {}, True)]
            default = _joined([item for part in registry.default for item in expand(part, True)], inside)
            return [*default, *_in_order([attrs.evolve(item, is_late=True) for item in stages(late)])]
        if isinstance(entry, str):
            return stage(registry.built_in_pass(entry) if by_default else registry[entry], {}, by_default)
        if isinstance(entry, list | tuple):
            entry = {"repeat": entry}
        _check_entry(entry)
        if "name" in entry:
            return stage(registry[entry["name"]], entry.get("options", {}), by_default)
        return [
            Repeat(tuple(item for part in entry["repeat"] for item in expand(part, by_default)), entry.get("rounds"))
        ]

    schedule = tuple(item for entry in entries for item in expand(entry))
    if goal is not None:
        members = tuple(stages([item for found in lowerings for item in stage(found, {}, True)]))
        restate = registry.built_in["lower-opset"]
        restating = stage(restate, {"opset": goal.earlier_opset}, False) if goal.earlier_opset else []
        schedule = _legalizing(schedule, members, restating)
    schedule += tuple(item for name in last for item in stage(registry.built_in[name], {}, False))
    _in_order([Stage(found) for found in dict.fromkeys(stage.pass_ for stage in stages(schedule))])  # refuses a cycle
    if idle := options.keys() - {stage.pass_.name for stage in stages(schedule)} - skipped:
        raise UsageError(f"an option is set for the pass '{min(idle)}', which does not run; add it with --passes")
    return schedule


def _without(skip: Sequence[str], passes: Sequence[Pass], registry: Registry) -> dict[object, Pass]:
    """What is left of each pass that `skip` touches, by its name and steps. It names passes, rules or PASS/RULE."""
    gone: set[tuple[Pass, Rewriter]] = set()
    for name in skip:
        steps = [(item, step) for item in passes for step in item.steps]
        found = [(item, step) for item, step in steps if item.name == name]
        found = found or [(item, step) for item, step in steps if name.replace("-", "_") in _spellings(item, step)]
        if not found and not any(item.name == name for item in passes):
            known = (text for item, step in steps for text in (item.name, step.name, f"{item.name}/{step.name}"))
            hint = suggestion(name, known) or " `regraft passes` lists them."
            raise UsageError("\n".join([f"there is no pass or rule '{name}'.{hint}", *registry.problems]))
        gone.update(found)
    return {
        (item.name, item.steps): attrs.evolve(item, steps=[s for s in item.steps if (item, s) not in gone])
        for item, _ in gone
    }


def _spellings(item: Pass, step: Rewriter) -> tuple[str, ...]:
    return tuple(text.replace("-", "_") for text in (step.name, f"{item.name}/{step.name}"))


def _lowering_passes(registry: Registry, own: Sequence[Any]) -> list[Pass]:
    """In the order in which they are tried: the target's, those of the given plugins, and the built-in ones."""
    passes = [registry[item] if isinstance(item, str) else item for item in own]
    passes = [Pass.of(item) if isinstance(item, Rewriter) else item for item in passes]
    for item in passes:
        if not isinstance(item, Pass) or not item.lowers:
            raise UsageError(f"{getattr(item, 'name', item)!r} is not a lowering: declare its rules with lowers=True")
        if item.numerics == "changes":
            raise UsageError(f"the lowering '{item.name}' changes results, so it runs only where --passes names it")
    others = (*registry.joining, *registry.built_in.values())
    passes += (item for item in others if item.lowers and item.numerics != "changes" and item.runs != "when named")
    return list({item.steps: item for item in passes}.values())


def _legalizing(schedule: Sequence[Item], lowerings: tuple[Stage, ...], restating: Sequence[Item]) -> tuple[Item, ...]:
    """The schedule, and then lowerings in turn with the default pipeline, both before and after an opset is lowered."""
    late = [item for item in schedule if isinstance(item, Stage) and item.is_late]
    items = [item for item in schedule if item not in late]
    tidying = tuple(_repeatable(items))
    lower = Stage(_LOWER, by_default=True, trusted=True, open_sizes=True, lowerings=lowerings)
    rounds = Repeat((lower, *tidying), follows_first=True)
    return (*items, rounds, *((*restating, *tidying, rounds) if restating else ()), *late)


def _repeatable(items: Sequence[Item]) -> Iterator[Item]:
    """The part of the default pipeline among the items that may run again, to tidy up after lowerings."""
    for item in items:
        if isinstance(item, Stage):
            if item.by_default and not item.once and (item.trusted or item.pass_.rules == item.pass_.steps):
                yield item
        elif inner := tuple(_repeatable(item.items)):
            yield Repeat(inner, item.rounds)


def _own_passes(entries: Sequence[Any]) -> Iterator[Pass]:
    """The passes and rules among the entries, which the registry need not know."""
    for entry in entries:
        if isinstance(entry, Pass | Rewriter):
            yield entry if isinstance(entry, Pass) else Pass.of(entry)
        group = entry.get("repeat") if isinstance(entry, Mapping) else entry
        if isinstance(group, list | tuple):
            yield from _own_passes(group)


def _joined(default: list[Item], joining: list[Item]) -> list[Item]:
    """Plugins go into the default pipeline's first group, as early as their constraints allow."""
    if not joining:
        return default
    place = next(index for index, item in enumerate(default) if isinstance(item, Repeat))
    group = default[place]
    assert isinstance(group, Repeat)
    later = {stage.pass_.name for stage in stages(default[place + 1 :])}
    # A pass with a whole-graph rewrite may never settle, so it runs in the first round only.
    added = [attrs.evolve(s, once=len(s.pass_.rules) < len(s.pass_.steps)) for s in stages(joining)]
    last = [stage for stage in added if later & set(stage.pass_.after)]
    inside = _in_order([*(stage for stage in added if stage not in last), *group.items])
    return [*default[:place], Repeat(tuple(inside)), *_in_order([*default[place + 1 :], *last])]


def _in_order(items: list[Item]) -> list[Item]:
    """The items in the given order, except where `before` and `after` demand another."""
    places = {stage.pass_.name: index for index, item in enumerate(items) for stage in stages([item])}
    edges = [
        pair
        for stage in stages(items)
        for pair in [(stage.pass_.name, other) for other in stage.pass_.before]
        + [(other, stage.pass_.name) for other in stage.pass_.after]
        if set(pair) <= places.keys()
    ]
    if not edges:
        return items
    import networkx

    by_name = networkx.DiGraph(edges)
    if not networkx.is_directed_acyclic_graph(by_name):
        cycle = [first for first, *_ in networkx.find_cycle(by_name)]
        raise UsageError(f"the before and after constraints form a cycle: {' -> '.join([*cycle, cycle[0]])}")
    order = networkx.DiGraph([(places[a], places[b]) for a, b in edges if places[a] != places[b]])
    order.add_nodes_from(range(len(items)))
    if not networkx.is_directed_acyclic_graph(order):
        # A pass is to run between two members of one group, so the group is taken apart.
        return _in_order([part for item in items for part in (item.items if isinstance(item, Repeat) else [item])])
    return [items[index] for index in networkx.lexicographical_topological_sort(order)]


def _check_entry(entry: Any) -> None:
    if not isinstance(entry, Mapping) or ("name" in entry) == ("repeat" in entry):
        raise UsageError(f"a step is a name, a table with `name`, or a table with `repeat`, not {entry!r}")
    check_table(
        entry, {"name": str, "options": Mapping} if "name" in entry else {"repeat": list | tuple, "rounds": int}
    )
    if entry.get("rounds", 1) < 1:
        raise UsageError("`rounds` must be 1 or more")


def read_pipeline_file(path: str | os.PathLike[str]) -> tuple[list[Any], dict[str, Mapping[str, Any]]]:
    """The entries and the options of a TOML pipeline file."""
    table = read_toml(path)
    try:
        check_table(table, {"version": int, "passes": list, "options": Mapping})
        if table.get("version", FILE_VERSION) != FILE_VERSION:
            raise UsageError(f"its version is {table['version']}, and this regraft reads version {FILE_VERSION}")
        if "passes" not in table:
            raise UsageError('it needs a list `passes`, such as passes = ["default"]')
        options = table.get("options", {})
        check_table(options, dict.fromkeys(options, Mapping))
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    return table["passes"], options
