"""What is promised to keep working. A line of data/public_api.txt may be added or extended, but not taken back."""

import importlib
import inspect
from pathlib import Path

from regraft.cli import COMMANDS, main

MODULES = ["", ".shapes", ".dialects.onnx", ".dialects.openvino", ".execute", ".targets", ".testing"]


def public_names():
    for module in (importlib.import_module(f"regraft{name}") for name in MODULES):
        for name in sorted(module.__all__):
            item = getattr(module, name)
            yield f"{module.__name__}.{name}{parameters(item) if inspect.isfunction(item) else ''}"


def parameters(function):
    signature = inspect.signature(function)
    plain = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...)
        for p in signature.parameters.values()
    ]
    return str(inspect.Signature(plain)).replace("=Ellipsis", "=")


def commands():
    for name in COMMANDS:
        options = [p for p in main.get_command(None, name).params if p.param_type_name == "option"]
        yield " ".join(["regraft", name, *sorted(flag for p in options for flag in (*p.opts, *p.secondary_opts))])


def test_the_public_api_is_what_was_promised():
    promised = (Path(__file__).parent / "data/public_api.txt").read_text().splitlines()
    assert [*public_names(), *commands()] == promised


def test_each_public_name_is_in_the_docs():
    manual = "".join(page.read_text(encoding="utf-8") for page in (Path(__file__).parents[1] / "docs").rglob("*.md"))
    assert [line for line in public_names() if line.partition("(")[0].rpartition(".")[2] not in manual] == []
