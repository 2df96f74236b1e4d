"""What the format-neutral code may ask of a runtime."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

if TYPE_CHECKING:
    from pathlib import Path

    from regraft.ir.model import Model


class Session(Protocol):
    """A model loaded in a runtime, with the runtime's optimizations off as far as it allows."""

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        """The outputs by name. State inside the model carries over to the next call."""

    def reset(self) -> None:
        """Put state inside the model back to its initial value."""


class Timer(Protocol):
    """A model loaded as a user would load it, with the runtime's optimizations on. Times are in seconds."""

    session: Session

    def restart(self) -> float:
        """Load the model anew, and say how long that took."""

    def hold(self, feeds: Sequence[Mapping[str, Any]]) -> None:
        """Take the feeds that are to be timed. They are played in order, each time from the initial state."""

    def measure(self, seconds: float) -> list[float]:
        """Play the feeds for that long and at least once. The median time of each."""

    def profile(self, passes: int) -> list[tuple[str, float]]:
        """Play them that often. For each node that the runtime runs: its op and its mean time for a feed."""


class Kernels(NamedTuple):
    """How many kernels of each kind a runtime has built for a model."""

    special: Counter[str]  # those that do the work of several ops, or read compressed weights
    plain: Counter[str]


# A model that is being loaded. Calling it waits for that, and gives the session.
Loading: TypeAlias = Callable[[], Session]


class Runtime(Protocol):
    """A format's runtime, in a child process. Whatever goes wrong there is raised as a RuntimeRefusal."""

    name: str  # for messages
    exact_integers: int | None = None  # it is no judge of integers beyond this size
    package: str  # the name that it is imported by

    def start(self) -> None:
        """Start the process ahead of need. It also starts by itself."""

    def stop(self) -> None:
        """End the process, which may have a model's files open. Its sessions lose their state."""

    def load(self, model: Model, seconds: float | None = None, optimizing: bool = False) -> Loading:
        """Begin to load the model as it is now. Loading it, and each run, may take that many seconds.

        If it is `optimizing`, the runtime fuses and quantizes as it does for its users.
        """

    def devices(self) -> list[str]:
        """The devices or providers that it has on this machine."""

    def timer(self, model: Model, path: Path, threads: int | None, device: str) -> Timer:
        """Load the file that the model was read from. Without a number of `threads`, the runtime chooses it."""

    def built_kernels(self, session: Session) -> Kernels:
        """What it has built for a session that has not run yet. Nothing, if it builds one kernel for each node."""
        return Kernels(Counter(), Counter())

    def second_opinion(self, model: Model, feed: Mapping[str, Any]) -> Mapping[str, Any] | None:
        """The outputs of a small model by another implementation of the format, if one can be believed about it."""
        return None

    def sharing_weights(self) -> AbstractContextManager[None]:
        """Inside the block, a weight that several models have may be handed over only once."""
        return nullcontext()


def remembers_runs(model: Model) -> bool:
    """Whether one run of the model bears on the next, through its state or its random numbers."""
    return any(node.facts.state or node.facts.random for graph in model.graphs() for node in graph.nodes)
