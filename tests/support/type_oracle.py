"""Holds inferred types and sizes against arrays that a runtime produced."""

import numpy as np

from regraft.ir import sizes
from regraft.ir.types import ContainerType, DType


class Witness:
    """One run of a model. A symbol gets its number where it is first seen, so show it values in graph order."""

    def __init__(self):
        self.numbers = {}
        self.confirmed = 0

    def check(self, value, actual):
        label = f"{value.name}: {value.type} from {value.producer}"
        assert value.producer is None or value.producer.fault is None, f"{label}: {value.producer.fault}"
        if not isinstance(actual, np.ndarray | np.generic):
            assert value.dtype is None, f"{label} is not a tensor"
            return
        if isinstance(value.type, ContainerType):
            assert value.type.kind == "optional", f"{label} is a tensor"
            return
        assert value.dtype in (None, DType.of(actual.dtype)), f"{label} is {actual.dtype}"
        if value.shape is not None:
            self._check_all(value.shape, actual.shape, f"{label} has the shape {actual.shape}")
        if value.sizes is not None:
            elements = [int(element) for element in actual.flat]
            self._check_all(value.sizes, elements, f"{label} holds {elements}, not {value.sizes}")

    def _check_all(self, dims, numbers, complaint):
        assert len(dims) == len(numbers), complaint
        for dim, number in zip(dims, numbers, strict=True):
            if dim is None:
                continue
            low, high = sizes.bounds(dim)
            assert low <= number <= high, f"{complaint}: {dim} should lie in {low}..{high}"
            atom = getattr(dim, "atom", None)
            if atom and atom.kind == "symbol" and atom not in self.numbers:
                self.numbers[atom] = number
            elif all(symbol in self.numbers for symbol in sizes.symbols(dim)):
                assert sizes.evaluate(dim, self.numbers) == number, complaint
                self.confirmed += 1
