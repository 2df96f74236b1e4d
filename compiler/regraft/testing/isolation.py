"""Runs IR models in a process of their own: OpenVINO crashes on some odd but valid ones, and a test must go on."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from regraft.dialects import load, save
from regraft.errors import RegraftError
from regraft.ir.model import Model
from regraft.ir.runtime import Session

CRASHED = "OpenVINO crashed on it"


class IsolatedSession:
    """For a model without state. Inputs and outputs go by their order."""

    def __init__(self, model: Model) -> None:
        self._inputs, self._outputs = ([v.name for v in side] for side in (model.graph.inputs, model.graph.outputs))
        self._folder = tempfile.TemporaryDirectory(prefix="regraft-", ignore_cleanup_errors=True)
        self._path = Path(self._folder.name, "model.xml")
        save(model, self._path)
        _ask(self._path, None)

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        return dict(zip(self._outputs, _ask(self._path, [feeds[name] for name in self._inputs]), strict=True))

    def reset(self) -> None:
        """There is no state."""

    def __del__(self) -> None:
        self._folder.cleanup()


@functools.cache
def _worker() -> subprocess.Popen[bytes]:
    # Run as a file, so that it does not wait for the rest of this package to be imported.
    command, pipe = [sys.executable, "-P", __file__], subprocess.PIPE
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment)


@atexit.register
def _stop_worker() -> None:
    if _worker.cache_info().currsize:
        with contextlib.suppress(OSError), _worker() as worker:
            worker.kill()
        _worker.cache_clear()


def _ask(path: Path, inputs: list[Any] | None) -> Any:
    worker = _worker()
    assert worker.stdin is not None and worker.stdout is not None
    try:
        pickle.dump((path, inputs), worker.stdin)
        worker.stdin.flush()
        answer = pickle.load(worker.stdout)
    except BaseException as error:
        _stop_worker()  # after an interruption too, as its answer would be taken for the next one
        if isinstance(error, OSError | EOFError | pickle.UnpicklingError):
            raise RegraftError(CRASHED) from None
        raise
    if isinstance(answer, str):
        raise RegraftError(answer)
    return answer


@functools.lru_cache(maxsize=8)
def _opened(path: Path) -> tuple[Model, Session]:
    model = load(path)
    return model, model.dialect.session(model)


def _answer(path: Path, inputs: list[Any] | None) -> list[Any] | str:
    try:
        model, session = _opened(path)
        if inputs is None:
            return []
        results = session.run({value.name: item for value, item in zip(model.graph.inputs, inputs, strict=True)})
        return [results[value.name] for value in model.graph.outputs]
    except RegraftError as error:
        return str(error)


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what the runtime prints must not end up among the answers
    with contextlib.suppress(EOFError):
        while True:
            pickle.dump(_answer(*pickle.load(sys.stdin.buffer)), answers)
            answers.flush()


if __name__ == "__main__":
    _serve()
