"""The samples of a budget in three parts, with the reference's results on disk."""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, overload

import numpy as np

from regraft.errors import FileError, RegraftError, SamplesError, counted
from regraft.execute.budgets.errors import has_signal
from regraft.execute.feeds.files import Feed, fits, load_feeds
from regraft.execute.feeds.generator import Generator
from regraft.execute.sessions.opener import Opener
from regraft.execute.sessions.seeding import is_random
from regraft.execute.sessions.state import Outputs, Player, fitted, is_stateful
from regraft.files.scratch import Scratch
from regraft.ir.flow import states_of
from regraft.ir.model import Model
from regraft.ir.runtime import Session
from regraft.rewrite.sampling import Sampling

FEWEST_SAMPLES = 4
_GENERATED_SAMPLES = 8


class Samples:
    """Half of them are to `fit` on, a quarter is to `judge` by, and a quarter is `held_back` from the search.

    Each part is a list of the samples' numbers.
    """

    def __init__(self, sampling: Sampling, model: Model) -> None:
        self.reference = reference = sampling.reference
        self.states = states_of(reference, sampling.states)
        self.opener = Opener(reference, sampling.time_limit)
        self.is_generated = sampling.inputs is None
        self._is_stream = is_stateful(reference, self.states) or is_random(reference)
        self._feeds = (
            self._generated(model) if self.is_generated else load_feeds(sampling.inputs, reference, self.states)
        )
        self.numbers = [number for number, feed in enumerate(self._feeds) if _fits(feed, model, reference)]
        if len(self.numbers) < FEWEST_SAMPLES:
            raise SamplesError(
                f"an error budget needs at least {FEWEST_SAMPLES} samples, to hold some back from the search,"
                f" and --inputs has {counted(len(self.numbers), 'sample')} for these inputs. A few dozen are better."
            )
        # Files often come sorted by kind, or in a regular turn of kinds.
        order = self.numbers if self._is_stream else np.random.default_rng(0).permutation(self.numbers).tolist()
        quarter = len(order) // 4
        self.fit, self.judge, self.held_back = order[: -2 * quarter], order[-2 * quarter : -quarter], order[-quarter:]
        self._scratch = Scratch()
        try:
            self.wanted = Stored(self._scratch, self.run(self.opener.open(reference), reference, self.numbers))
        except FileError:
            raise
        except RegraftError as error:
            raise SamplesError(f"an error budget needs the original's results, and it does not run: {error}") from error
        if not self.is_generated and not any(has_signal(self.wanted[number]) for number in self.numbers):
            raise SamplesError(
                "no error can be measured, since on every sample the original's outputs are zero, empty or not finite."
                " Give samples like the model's real inputs."
            )

    def count_copies(self) -> int:
        """How many of the samples that are held back equal one that the search sees. Frames differ by their state."""
        if self.is_generated or self._is_stream:
            return 0
        seen = set(map(self._digest, [*self.fit, *self.judge]))
        return sum(self._digest(number) in seen for number in self.held_back)

    def _digest(self, number: int) -> bytes:
        feed = self._feeds[number]
        return hashlib.sha256(b"".join(pickle.dumps((name, feed[name])) for name in sorted(feed))).digest()

    def feed(self, number: int, model: Model) -> Feed:
        """Floats are converted for a model whose inputs have another type than the reference's."""
        feed = next(fitted([self._feeds[number]], self.reference, self.reference))
        types = {value.name: value.dtype for value in model.graph.inputs}
        floats = {name: dtype.numpy for name, dtype in types.items() if dtype is not None and dtype.is_float}
        return {
            name: item.astype(floats[name], copy=False) if name in floats and isinstance(item, np.ndarray) else item
            for name, item in feed.items()
            if name in types
        }

    def run(self, session: Session, model: Model, part: Sequence[int]) -> Iterator[tuple[int, Outputs]]:
        """The frames of a stream are played from its start, so that errors build up in its state."""
        player, wanted = Player(session, self.states, model), set(part)
        for number in self.numbers[: self.numbers.index(max(part)) + 1] if self._is_stream else part:
            outputs = player.step(self.feed(number, model))
            if number in wanted:
                yield number, outputs

    def _generated(self, model: Model) -> list[Feed]:
        generator, session = Generator(self.reference, model), self.opener.open(self.reference)
        try:
            recipes = [found.recipe for found in generator.search(session, 1 if self._is_stream else 2)]
        except RegraftError as error:
            raise SamplesError(f"no feed could be generated for an error budget, so give --inputs: {error}") from error
        return [generator.feed(recipes[frame % len(recipes)], frame) for frame in range(_GENERATED_SAMPLES)]


def _fits(feed: Feed, model: Model, reference: Model) -> bool:
    """--input-shape may have narrowed the inputs."""
    types = {value.name: value.dtype for value in reference.graph.inputs}
    inputs = (value for value in model.graph.inputs if value.dtype is types.get(value.name))
    return all(fits(feed.get(value.name), value.type) for value in inputs)


class Stored:
    """The outputs of some samples, each read from a temporary file when it is asked for."""

    def __init__(self, scratch: Scratch, results: Iterable[tuple[int, Outputs]]) -> None:
        self._scratch = scratch
        for number, outputs in results:
            try:
                (scratch.path / str(number)).write_bytes(pickle.dumps(outputs, pickle.HIGHEST_PROTOCOL))
            except OSError as error:
                raise FileError(f"cannot keep the samples' results ({error.strerror}); set TMPDIR") from error

    def __getitem__(self, number: int) -> Outputs:
        outputs: Outputs = pickle.loads((self._scratch.path / str(number)).read_bytes())
        return outputs


class Lazy(Sequence[Any]):
    """`read(number)` for each of the numbers."""

    def __init__(self, numbers: Sequence[int], read: Any) -> None:
        self._numbers, self._read = numbers, read

    def __len__(self) -> int:
        return len(self._numbers)

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Any]: ...
    def __getitem__(self, index: int | slice) -> Any:
        return Lazy(self._numbers[index], self._read) if isinstance(index, slice) else self._read(self._numbers[index])
