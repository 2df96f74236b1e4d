"""The parent's end of a Stopwatch."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from regraft.ir.runtime import Session
from regraft.isolation.host import Remote


class RemoteTimer:
    """A `Timer`. The `session` is that of the same remote object, and `pack` turns a feed into what its `run` takes."""

    def __init__(
        self,
        remote: Remote,
        session: Session,
        pack: Callable[[Mapping[str, Any]], Any],
        refusals: Callable[[str], AbstractContextManager[None]],
    ) -> None:
        self.session = session
        self._remote, self._pack, self._refusals = remote, pack, refusals

    def restart(self) -> float:
        with self._refusals("cannot load it"):
            return float(self._remote.call("restart"))

    def hold(self, feeds: Sequence[Mapping[str, Any]]) -> None:
        with self._refusals("cannot run it"):
            self._remote.call("hold", [self._pack(feed) for feed in feeds])

    def measure(self, seconds: float) -> list[float]:
        with self._refusals("cannot run it"):
            return list(self._remote.call("measure", seconds))

    def profile(self, passes: int) -> list[tuple[str, float]]:
        with self._refusals("cannot profile it"):
            return list(self._remote.call("profile", passes))
