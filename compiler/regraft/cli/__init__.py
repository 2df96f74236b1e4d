"""The command line. Each command is the function `command` in a module of its own, imported when it is used."""

from __future__ import annotations

import contextlib
import importlib
import io
import signal
import sys
from typing import Any

import click

from regraft.errors import RegraftError, suggestion

COMMANDS = {
    "optimize": "Rewrite a model, verify the result and write it.",
    "passes": "List the passes, or describe some.",
    "show": "Print a model's interface, ops and sizes, or its graph.",
    "check": "Check that a model is valid.",
    "verify": "Run two models and compare their results.",
    "bench": "Time models in turns in their runtime.",
    "explain": "Say why a rule does or does not fire in a model.",
    "test-rules": "Test rules on generated cases.",
    "run": "Run a model and save its outputs.",
    "dump": "Save every tensor that a model computes.",
    "stats": "Report the range and quantization error of every tensor.",
    "compare": "Measure the error between two models or dumps, layer by layer.",
    "partition": "Cut a model into pieces for an accelerator.",
}
_DEBUG_HELP = "Add the traceback to an error."


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            ctx.fail(f"there is no command '{cmd_name}'.{suggestion(cmd_name, COMMANDS)}")
        command: click.Command = importlib.import_module(f"regraft.cli.commands.{cmd_name.replace('-', '_')}").command
        if not any(parameter.name == "debug" for parameter in command.params):
            _debug_option(command)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        with contextlib.suppress(ValueError):  # off the main thread
            previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that partial files are removed
            ctx.call_on_close(lambda: signal.signal(signal.SIGTERM, previous))
        if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors in ("strict", "surrogateescape"):
            sys.stdout.reconfigure(errors="backslashreplace")  # a console may lack the letters of a model's names
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            click.echo("interrupted", err=True)
            sys.exit(130)
        except Exception as error:
            sys.exit(report_error(error))


def _status_of(error: Exception) -> int:
    if isinstance(error, RegraftError):
        return error.status
    return 2 if isinstance(error, OSError) else 1


def report_error(error: Exception, prefix: str = "") -> int:
    """Print the error, and return the exit status that it calls for."""
    debug = click.get_current_context().meta.get("debug", False)
    if debug:
        import traceback

        traceback.print_exception(error)
    if isinstance(error, RegraftError):
        text = str(error)
    elif isinstance(error, MemoryError):
        text = "there is not enough memory"
    elif isinstance(error, OSError):
        text = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    else:
        text = f"an internal fault: {type(error).__name__}: {error}"
        if not debug:
            text += "\nRun again with --debug for details."
    safe = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in prefix + text)
    click.echo(f"error: {safe}", err=True)
    return _status_of(error)


def _remember_debug(ctx: click.Context, _: click.Parameter, debug: bool) -> None:
    ctx.meta["debug"] = debug or ctx.meta.get("debug", False)


_debug_option = click.option("--debug", is_flag=True, expose_value=False, callback=_remember_debug, help=_DEBUG_HELP)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="regraft")
@_debug_option
def main() -> None:
    """Rewrite neural-network graphs (ONNX and OpenVINO IR), and check the result.

    Exit status: 0 done; 1 the model or a rewrite failed a check; 2 a bad call or an unreadable file.
    """
