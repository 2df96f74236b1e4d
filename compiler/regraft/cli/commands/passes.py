"""`regraft passes`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import click

from regraft.cli.options import plugin_option, registry_for
from regraft.cli.output import print_table
from regraft.pipeline.passes import Option, Pass
from regraft.pipeline.registry import Registry
from regraft.pipeline.schedule import make_schedule, stages
from regraft.rewrite.rules import Rewriter


@click.command("passes")
@click.argument("names", metavar="[PASS]...", nargs=-1)
@click.option("--markdown", is_flag=True, help="Print the catalogue of passes and rules as Markdown.")
@plugin_option
def command(names: tuple[str, ...], markdown: bool, plugins: tuple[Path, ...]) -> None:
    """List the passes, or describe the named ones with their rules."""
    registry = registry_for(plugins)
    chosen = [registry[name] for name in names] or list(registry.passes.values())
    default = {stage.pass_ for stage in stages(make_schedule(registry, ["default"]))}
    if markdown:
        click.echo("\n".join(_catalogue(chosen, default)))
    elif names:
        for item in chosen:
            _describe(item, registry)
    else:
        rows = []
        for item in chosen:
            origin, formats = registry.origins[item.name], ", ".join(item.formats)
            rows.append((item.name, origin, formats, item.numerics, "yes" if item in default else "", _options(item)))
        print_table(("pass", "origin", "formats", "numerics", "default", "options"), rows)


def _option(option: Option) -> str:
    return f"{option.name}: {option.type_name}" + ("" if option.default in (None, ()) else f" = {option.default!r}")


def _options(item: Pass) -> str:
    return "; ".join(map(_option, item.options.values()))


def _describe(item: Pass, registry: Registry) -> None:
    click.secho(f"{item.name} (from {registry.origins[item.name]})", bold=True)
    if item.doc and item.doc != item.steps[0].doc:
        click.echo(f"  {item.summary}")
    for option in item.options.values():
        click.echo(f"  option {_option(option)}")
    for word, others in (("before", item.before), ("after", item.after)):
        if others:
            click.echo(f"  runs {word} {', '.join(others)}")
    for step in item.steps:
        click.echo(f"\n  {step.name} ({step.numerics}; {_formats(step)})")
        click.echo(click.wrap_text(step.doc, 100, "    ", "    ", preserve_paragraphs=True))
        for name, text in step.rewrites.items():
            click.echo(click.wrap_text(f"{name}: {text}", 100, "    - ", "      "))
    click.echo()


def _formats(step: Rewriter) -> str:
    return ", ".join(step.formats) if step.formats else "both formats"


def _catalogue(passes: list[Pass], default: set[Pass]) -> Iterator[str]:
    yield "# Passes and rules\n\nThis page is the output of `regraft passes --markdown`."
    for item in passes:
        yield f"\n## {item.name}\n"
        lead = f"{item.summary} " if item.doc and item.doc != item.steps[0].doc else ""
        if item.lowers:
            yield lead + "Runs where a target refuses a node."
        else:
            yield lead + ("In the default pipeline." if item in default else "Runs on request.")
        if item.options:
            yield f"Options: {', '.join(f'`{_option(option)}`' for option in item.options.values())}."
        yield "\n| Rule | Numerics | Formats | What it does |\n|---|---|---|---|"
        for step in item.steps:
            parts = [(name, f"Part of `{step.name}`. {text}") for name, text in step.rewrites.items()]
            for name, doc in [(step.name, step.doc), *parts]:
                text = " ".join(doc.split()).replace("|", "\\|").replace("*", "\\*")
                yield f"| `{name}` | {step.numerics} | {_formats(step)} | {text} |"
