"""Shows how far a long run has come."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import Any

import click

from regraft.ir.model import Model
from regraft.pipeline.observers import Observer

_LOG_SECONDS = 15


class _Logged(Observer):
    def __init__(self) -> None:
        self._last = time.monotonic()

    def progress(self, text: str) -> None:
        if time.monotonic() > self._last + _LOG_SECONDS:
            self._last = time.monotonic()
            click.echo(text, err=True)


@contextlib.contextmanager
def showing_progress() -> Iterator[list[Observer]]:
    """Shows the running pass on a terminal. A log gets a line now and then from a long one."""
    if not sys.stderr.isatty():
        yield [_Logged()]
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("starting") as status:

        class Progress(Observer):
            def before_pass(self, name: str, model: Model) -> None:
                status.update(Text(name))

            def after_pass(self, *_: Any) -> None:
                status.update("checking")

            def progress(self, text: str) -> None:
                status.update(Text(text))

        yield [Progress()]
