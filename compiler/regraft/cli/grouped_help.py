"""Help that lists a command's options under headings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import click


class GroupedCommand(click.Command):
    """`groups` has the flags under each heading, between spaces. The other options come last."""

    def __init__(self, *arguments: Any, groups: Mapping[str, str], **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self._groups = groups

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = (item for item in self.get_params(ctx) if isinstance(item, click.Option))
        rows = {option.opts[-1]: row for option in options if (row := option.get_help_record(ctx))}
        sections = {heading: [rows.pop(flag) for flag in flags.split()] for heading, flags in self._groups.items()}
        for heading, section in {**sections, "Other options": list(rows.values())}.items():
            with formatter.section(heading):
                formatter.write_dl(section)
