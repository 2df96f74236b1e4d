"""The source of every decision that a generator makes. In each choice, the first option is the simplest."""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping, Sequence
from typing import Generic, Protocol, TypeAlias, TypeVar

import attrs

T = TypeVar("T")
_ONLY_SAMPLERS = 0.35  # the share of near misses in which nothing else changes
# The place of a choice: a scope, and its number there. So changing one choice leaves those of other scopes alone.
Key: TypeAlias = tuple[str, int]
Record: TypeAlias = Mapping[Key, int]


@attrs.frozen
class NamedChoice(Generic[T]):
    """A choice that is made once in a case and goes by its name, not its place, so that the search can dictate it."""

    name: str
    weights: Mapping[T, float]  # of its options

    @property
    def key(self) -> Key:
        return self.name, 0  # the choices of a scope are numbered from 1

    def set_to(self, option: T) -> Record:
        return {self.key: list(self.weights).index(option)}


class Source(Protocol):
    def choose(self, key: Key, count: int, weights: Sequence[float] | None) -> int: ...


class Tape:
    """Makes the choices for one case, and records them.

    It repeats those of `base`, except the ones in `changed`. The others are random; without `rng`, the simplest.
    """

    def __init__(self, rng: random.Random | None, base: Record | None = None, changed: Sequence[Key] = ()) -> None:
        self._rng, self._base, self._changed = rng, base or {}, changed
        # Some cases take the rare options often; others hardly ever, which lets a deep pattern come out whole.
        self._boldness = rng.choice((0.3, 1.0, 1.0, 2.0)) if rng else 1.0
        self.record: dict[Key, int] = {}

    @staticmethod
    def near(base: Record, rng: random.Random) -> Tape:
        """A near miss: `base` with a few choices made differently."""
        count = rng.choice((1, 2, 3, 2 + len(base) // 10, 3 + len(base) // 4))
        # The scopes of samplers have a colon. Their attributes and sizes matter most, and are few among all choices.
        keys = [key for key in base if ":" in key[0]] if rng.random() < _ONLY_SAMPLERS else []
        keys = keys or list(base)
        return Tape(rng, base, rng.sample(keys, min(count, len(keys))))

    def choose(self, key: Key, count: int, weights: Sequence[float] | None) -> int:
        index, rng = self.record.get(key, self._base.get(key)), self._rng
        if rng is not None and key not in self.record:
            if index is None and weights is not None:
                index = rng.choices(range(count), [weights[0] / self._boldness, *weights[1:]])[0]
            elif index is None or key in self._changed:
                index = rng.randrange(count)
        index = (index or 0) % count
        self.record.setdefault(key, index)
        return index


class Choices:
    """Draws within one scope. Two objects with the same scope make the same choices."""

    def __init__(self, source: Source, scope: str = "") -> None:
        self._source, self._scope, self._count = source, scope, 0

    def at(self, name: object) -> Choices:
        """A scope inside this one."""
        return Choices(self._source, f"{self._scope}/{name}")

    def below(self, count: int, weights: Sequence[float] | None = None) -> int:
        self._count += 1
        return self._source.choose((self._scope, self._count), count, weights) if count > 1 else 0

    def between(self, low: int, high: int) -> int:
        return low + self.below(high - low + 1)

    def chance(self, probability: float) -> bool:
        return self.below(2, (1 - probability, probability)) == 1

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def weighted(self, weights: Mapping[T, float]) -> T:
        return list(weights)[self.below(len(weights), list(weights.values()))]

    def named(self, choice: NamedChoice[T], weights: Mapping[T, float] | None = None) -> T:
        """`weights` take the place of the choice's own for some options."""
        options = {**choice.weights, **(weights or {})}
        return list(options)[self._source.choose(choice.key, len(options), list(options.values()))]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        rest = list(items)
        return [rest.pop(self.below(len(rest))) for _ in items]

    def some(self, items: Sequence[T]) -> list[T]:
        """One or more of the items, usually in order."""
        count = 1 + self.below(len(items), [3] + [1] * (len(items) - 1))
        chosen = self.shuffled(range(len(items)))[:count]
        return [items[index] for index in (chosen if self.chance(0.25) else sorted(chosen))]


def shrink(record: Record, still_fails: Callable[[Tape], bool], most_tries: int) -> None:
    """Try ever simpler choices. The last tape for which `still_fails` returns True is the simplest that was found."""
    tries = 0

    def attempt(changes: Record) -> bool:
        nonlocal record, tries
        tries += 1
        tape = Tape(None, {**record, **changes})
        if tries > most_tries or not still_fails(tape):
            return False
        record = tape.record
        return True

    for _ in range(3):
        before = record
        for scope in dict.fromkeys(scope for scope, _ in before):
            keys = [key for key, index in record.items() if index and f"{key[0]}/".startswith(f"{scope}/")]
            if len(keys) > 1:
                attempt(dict.fromkeys(keys, 0))
        for key in list(record):
            for index in range(min(record.get(key, 0), 3)):
                if attempt({key: index}):
                    break
        if record is before:
            return
