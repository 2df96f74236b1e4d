"""Opens a model in its format's runtime. The kernel of a defined op stands in where the runtime lacks that op."""

from __future__ import annotations

from regraft.execute.sessions.inlining import expand_calls
from regraft.execute.sessions.stand_ins import MixedSession, may_stand_in, needs_stand_in
from regraft.ir.model import Model
from regraft.ir.runtime import Loading, Session
from regraft.plugins.definitions import bind_definitions


def open_model(model: Model) -> Session:
    """The model, ready to run. Raises RegraftError if the runtime refuses it, as does `run`."""
    return begin_loading(model)()


def begin_loading(model: Model, seconds: float | None = None, optimizing: bool = False) -> Loading:
    """The runtime loads the model while the caller goes on. Loading it, and each run, may take that many seconds."""
    bind_definitions(model)
    if (own := _with_stand_ins(model)) is None:
        return model.dialect.runtime.load(model, seconds, optimizing)
    session = MixedSession(own, seconds)
    return lambda: session


def stand_ins(model: Model) -> list[str]:
    """The ops that are run by a plugin's kernel, and not by the runtime."""
    own = _with_stand_ins(model)
    return sorted({f"{node.domain}::{node.op}" for node in own.nodes() if needs_stand_in(node)}) if own else []


def _with_stand_ins(model: Model) -> Model | None:
    """A copy with the defined ops outside functions; None if the runtime can run the model as it is."""
    if not any(may_stand_in(node) for graph in model.graphs() for node in graph.nodes):
        return None
    model = model.copy()  # its parts are cut out on first use, and the caller may go on editing
    expand_calls(model, may_stand_in)
    return model if any(map(needs_stand_in, model.graph.walk())) else None
