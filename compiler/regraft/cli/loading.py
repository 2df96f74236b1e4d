"""How a command reads a model."""

from __future__ import annotations

from pathlib import Path

import click

from regraft.dialects import load
from regraft.files.scratch import clear_abandoned
from regraft.files.sparing import sparing
from regraft.files.weights import weight_files
from regraft.ir.model import Model


def load_input(path: Path) -> Model:
    """Its weights stay in their files, and no output of the command may overwrite those."""
    clear_abandoned()
    model, context = load(path, lazy=True), click.get_current_context()
    context.with_resource(sparing(path, model._side_files))
    for file in weight_files(model):
        context.call_on_close(file.let_go)
    return model
