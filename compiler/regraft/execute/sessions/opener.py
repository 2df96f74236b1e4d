"""Opens a model and its rewritten versions so that their results can be compared."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping

from regraft.errors import RegraftError
from regraft.execute.sessions.converting import ConvertingSession, retyped_inputs
from regraft.execute.sessions.opening import begin_loading
from regraft.execute.sessions.seeding import Seeds
from regraft.ir.census import weight_bytes
from regraft.ir.model import Model
from regraft.ir.runtime import Kernels, Loading, Session
from regraft.ir.types import DType

# Loading the original, or one run of it, may take this long, and as long again for each such amount of it.
_SECONDS = 30.0
_BYTES_PER_PERIOD, _NODES_PER_PERIOD = 300 * 2**20, 10_000


class Opener:
    """All its sessions draw the same random numbers, and have a time limit, since a runtime may hang."""

    def __init__(self, original: Model, seconds: float | None = None) -> None:
        self.original = original
        self.seconds = seconds or _usual_seconds(original)
        # Unless it is None, feeds are converted to each model's input types, by way of these.
        self.converts: Mapping[str, DType] | None = None
        self._seeds: Seeds | None = None
        self._preloaded: Loading | None = None
        self._kernels: dict[Model, Kernels | None] = {}

    def preload(self) -> None:
        """Have the runtime load the original while the caller goes on."""
        with contextlib.suppress(RegraftError):  # `open` meets it again
            self._preloaded = self._begin(self.original)

    def open(self, model: Model, optimizing: bool = False) -> Session:
        """A fresh session. If it is `optimizing`, the runtime treats the model as it does for its users."""
        session = self._opened(model, optimizing)
        is_plain = self.converts is None or not (self.converts or retyped_inputs(self.original, model))
        return session if is_plain else ConvertingSession(session, model, self.converts or {})

    def _opened(self, model: Model, optimizing: bool = False) -> Session:
        if model is self.original and self._preloaded is not None:
            loading, self._preloaded = self._preloaded, None
        else:
            loading = self._begin(model, optimizing)
        session = loading()
        if model in self._kernels and self._kernels[model] is None:
            with contextlib.suppress(RegraftError):  # `kernels` meets it again
                self._kernels[model] = model.dialect.runtime.built_kernels(session)
        return session

    def watch(self, *models: Model) -> None:
        """Note their kernels when they are opened, so that `kernels` need not load them again."""
        self._kernels = dict.fromkeys(models)

    def kernels(self, model: Model) -> Kernels:
        return self._kernels.get(model) or model.dialect.runtime.built_kernels(self._opened(model))

    def _begin(self, model: Model, optimizing: bool = False) -> Loading:
        self._seeds = self._seeds or Seeds(self.original)
        # Where the original only just ends in time, an equal model must not be blamed for being a little slower.
        return begin_loading(
            self._seeds.given_to(model), self.seconds * (1 if model is self.original else 2), optimizing
        )


def _usual_seconds(model: Model) -> float:
    nodes = sum(len(graph.nodes) for graph in model.graphs())
    return round(_SECONDS * (1 + weight_bytes(model) / _BYTES_PER_PERIOD + nodes / _NODES_PER_PERIOD))
