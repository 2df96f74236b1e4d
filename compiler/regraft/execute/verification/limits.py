"""How much memory and time a verification may take."""

from __future__ import annotations

import math
from numbers import Real

import attrs

from regraft.errors import UsageError
from regraft.execute.feeds.footprint import MEMORY_LIMIT


@attrs.frozen
class Limits:
    memory: int = MEMORY_LIMIT  # bytes, besides the weights
    seconds: float | None = None  # for loading a model and for each run; None: by the size of the model

    @staticmethod
    def of(memory_limit: float | None, time_limit: float | None) -> Limits:
        """From the arguments of `optimize` and `verify`."""
        for name, unit, limit in (("memory", "bytes", memory_limit), ("time", "seconds", time_limit)):
            if limit is not None and not (isinstance(limit, Real) and 0 < limit < math.inf):
                raise UsageError(f"the {name} limit is a positive number of {unit}, not {limit!r}")
        return Limits(MEMORY_LIMIT if memory_limit is None else int(memory_limit), time_limit)
