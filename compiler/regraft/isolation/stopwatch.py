"""Times a model inside the child process, so that the pipe to it does not count."""

from __future__ import annotations

import abc
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any


class Stopwatch(abc.ABC):
    """A format's `runtime.py` fills in the abstract methods. `Timer` in `ir/runtime.py` describes the others."""

    _feeds: Sequence[Any] = ()

    @abc.abstractmethod
    def open(self, *, profiling: bool) -> None:
        """Load the model."""

    @abc.abstractmethod
    def close(self) -> None:
        """Give back the memory of the loaded model."""

    @abc.abstractmethod
    def prepared(self, feed: Any) -> Callable[[], object]:
        """The work that is to be timed for this feed."""

    @abc.abstractmethod
    def reset(self) -> None:
        """Put state inside the model back to its initial value."""

    @abc.abstractmethod
    def op_times(self, passes: int) -> list[tuple[str, float]]:
        """Play the feeds that often. For each node: its op and its mean seconds for one feed."""

    def restart(self) -> float:
        self.close()
        start = time.perf_counter()
        self.open(profiling=False)
        return time.perf_counter() - start

    def hold(self, feeds: Sequence[Any]) -> None:
        self._feeds = feeds

    def measure(self, seconds: float) -> list[float]:
        end, passes = time.perf_counter() + seconds, [self.play()]
        while time.perf_counter() < end:
            passes.append(self.play())
        return [statistics.median(times) for times in zip(*passes, strict=True)]

    def profile(self, passes: int) -> list[tuple[str, float]]:
        self.close()
        self.open(profiling=True)
        return self.op_times(passes)

    def play(self) -> list[float]:
        """The seconds of each feed, in one pass over them from the initial state."""
        self.reset()
        times = []
        for feed in self._feeds:
            work = self.prepared(feed)
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
        return times
