"""The error of each tensor of a model or dump, against a reference."""

from __future__ import annotations

import collections
import math
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from regraft.errors import RegraftError, UsageError
from regraft.execute.inspection.cache import ActivationCache
from regraft.execute.inspection.dumps import DumpReader
from regraft.execute.inspection.metrics import METRICS, ErrorSums
from regraft.execute.inspection.step import Activation
from regraft.execute.inspection.stepper import Frame, Stepper
from regraft.ir.model import Model
from regraft.ir.types import DType

# Rounding in float32 stays well above this, and float16 or a wrong weight falls below it.
DEFAULT_THRESHOLD = 80.0


@attrs.frozen
class LayerError:
    """One pair of tensors. `op` and `node` made the tested one. The metrics are None if no sample could be measured."""

    name: str
    test_name: str
    op: str
    node: str
    samples: int  # those that were measured
    problem: str | None  # why some sample fails outright: a NaN, an infinity, or shapes that differ
    qsnr: float | None = None
    cosine: float | None = None
    mse: float | None = None
    mae: float | None = None
    tae: float | None = None
    mpeir: float | None = None
    srmse: float | None = None
    max_error: float | None = None
    qsnr_min: float | None = None
    qsnr_max: float | None = None

    @property
    def score(self) -> float:
        """The QSNR, and minus infinity where there is a problem."""
        return -math.inf if self.problem or self.qsnr is None else self.qsnr


@attrs.frozen(repr=False)
class Comparison:
    layers: tuple[LayerError, ...]  # in the running order of the tested side
    only_in_reference: tuple[str, ...]
    only_in_test: tuple[str, ...]
    not_compared: Mapping[str, str]  # a name that both sides have, to the reason
    samples: int
    isolated: bool
    threshold: float

    @property
    def past_threshold(self) -> list[LayerError]:
        """In running order, so the first is where the error begins."""
        return [layer for layer in self.layers if layer.score < self.threshold]

    @property
    def ranked(self) -> list[LayerError]:
        """The worst first."""
        return sorted(self.layers, key=lambda layer: layer.score)

    def to_dict(self) -> dict[str, Any]:
        """The content of a JSON report."""
        first = next((layer.name for layer in self.past_threshold), None)
        return {"version": 1, "first_past_threshold": first, **attrs.asdict(self)}

    def __repr__(self) -> str:
        return f"<Comparison: {len(self.past_threshold)} of {len(self.layers)} tensors below {self.threshold:g} dB>"


def compare(
    reference: Model | str | os.PathLike[str],
    test: Model | str | os.PathLike[str],
    samples: Iterable[Mapping[str, Any]] = (),
    *,
    renames: Mapping[str, str] | None = None,
    isolated: bool = False,
    threshold: float = DEFAULT_THRESHOLD,
    states: Mapping[str, str] | None = None,
    cache: ActivationCache | None = None,
) -> Comparison:
    """Each side is a model, which runs on `samples`, or the folder of a dump.

    With `isolated`, each layer of the tested model reads the reference's tensors, so that only its own error shows.
    `threshold` is a QSNR in dB. `cache` holds the reference's tensors.
    """
    if isolated and not isinstance(test, Model):
        raise UsageError("to feed each layer the reference's inputs, the tested side must be a model, not a dump")
    if math.isnan(threshold):
        raise UsageError("the threshold must be a number of decibels")
    samples = [samples] if isinstance(samples, Mapping) else samples
    feeds = samples if isinstance(samples, Sequence) else list(samples)  # those from files are read when needed
    wanted = _side(reference, "reference", feeds, states=states, cache=cache)
    tested = _side(test, "tested model", feeds, states=states)
    if not wanted.samples or not tested.samples:
        raise UsageError("there is no sample to compare on")
    if wanted.samples != tested.samples:
        raise UsageError(f"the reference has {wanted.samples} samples, and the tested side {tested.samples}")
    partners = pair_names(wanted.names, tested.names, renames or {})
    pairs = {name: [_Pair(partner, name) for partner in found] for name, found in partners.items()}
    fed = tested if isolated and isinstance(tested, _Running) else None
    if fed is not None:
        fed.allow_replacing(pairs)
    for sample in range(wanted.samples):
        supply = _Supply(wanted, sample, [partner for found in partners.values() for partner in found])
        for tensor in tested.tensors(sample, pairs):
            for pair in pairs[tensor.name]:
                partner = supply.take(pair.name)
                if partner is not None and pair.add(partner, tensor) and fed is not None:
                    fed.replace(tensor, partner)
        supply.finish()
    every = [pair for name in tested.names for pair in pairs.get(name, ())]
    paired = {pair.name for pair in every}
    return Comparison(
        tuple(pair.result(*tested.layer(pair.test_name)) for pair in every if pair.was_compared),
        tuple(name for name in wanted.names if name not in paired),
        tuple(name for name in tested.names if name not in pairs),
        {pair.name: pair.obstacle for pair in every if not pair.was_compared},
        wanted.samples,
        isolated,
        threshold,
    )


def pair_names(reference: Collection[str], test: Collection[str], renames: Mapping[str, str]) -> dict[str, list[str]]:
    """For each tested tensor that has any, the reference's tensors that it should equal."""
    partners: dict[str, list[str]] = collections.defaultdict(list)
    for name in reference:
        partner = name if name in test else renames.get(name)
        if partner is not None and partner in test:
            partners[partner].append(name)
    for old, new in renames.items():  # the optimized model may be the reference
        if old in test and old not in partners and new in reference:
            partners[old].append(new)
    return dict(partners)


class _Pair:
    def __init__(self, name: str, test_name: str) -> None:
        self.name, self.test_name = name, test_name
        self.obstacle = "no sample has it on both sides"
        self._sums = ErrorSums()
        self._problem: str | None = None

    @property
    def was_compared(self) -> bool:
        return bool(self._sums.samples or self._problem)

    def add(self, reference: Activation, test: Activation) -> bool:
        """Measure one sample. Returns whether the reference's tensor could be fed in the place of the tested one."""
        if not reference.is_numeric or not test.is_numeric:
            self.obstacle = "it is not a tensor of real numbers"
            return False
        grid = test.quantization or reference.quantization
        fits = bool(reference.array.shape == test.array.shape)
        try:
            if _lacks_a_grid(reference, test):
                self._sums.add(reference.array, test.array)
            elif grid is not None and fits:
                # A quantizer's range often stands in for a Relu, whose name the tensor ahead of it then bears.
                wanted, got = grid.saturate(reference.real()), grid.saturate(test.real())
                self._sums.add(wanted, got, scale=grid.spread(got.ndim)[0])
            else:
                self._sums.add(reference.real(), test.real())
        except RegraftError as error:
            self._problem = self._problem or str(error)
        return fits

    def result(self, op: str, node: str) -> LayerError:
        sums = self._sums
        metrics = {metric: getattr(sums, metric) for metric in METRICS} if sums.samples else {}
        return LayerError(self.name, self.test_name, op, node, sums.samples, self._problem, **metrics)


def _lacks_a_grid(a: Activation, b: Activation) -> bool:
    """Whether both hold quantized integers, but only one side knows their scale and zero point."""
    return bool(a.array.dtype == b.array.dtype and a.is_coded != b.is_coded)


class _Running:
    """One of the two things that are compared, if it is a model that has to be run."""

    def __init__(self, model: Model, role: str, feeds: Sequence[Mapping[str, Any]], **settings: Any) -> None:
        self._stepper, self._role, self._feeds = Stepper(model, kernels=False, **settings), role, feeds
        self.names = {value.name: (node, value) for node in model.graph.nodes for value in node.outputs if value.name}
        self.samples = len(feeds)

    def layer(self, name: str) -> tuple[str, str]:
        node = self.names[name][0]
        return node.op, node.label

    def tensors(self, sample: int, names: Collection[str]) -> Iterator[Activation]:
        feeds = self._feeds[sample]
        try:
            self._frame = Frame(self._stepper, _in_precision_of(self._stepper.model, feeds))
            for _, step in self._frame.events():
                yield from (tensor for tensor in step.outputs if step.node is not None and tensor.name in names)
        except RegraftError as error:
            error.args = (f"in the {self._role}, {error}",)
            raise

    def allow_replacing(self, names: Iterable[str]) -> None:
        self._stepper._stops.update(self.names[name][0] for name in names)

    def replace(self, tensor: Activation, reference: Activation) -> None:
        dtype, grid = tensor.array.dtype, tensor.quantization
        if reference.array.dtype == dtype and (not tensor.is_coded or _lacks_a_grid(reference, tensor)):
            data = reference.array
        elif grid is not None and tensor.is_coded:
            data = grid.quantize(reference.real(), DType.of(dtype))
        else:
            with np.errstate(all="ignore"):
                data = reference.real().astype(dtype)
        self._frame.replace(self.names[tensor.name][1], data)


def _in_precision_of(model: Model, feeds: Mapping[str, Any]) -> Mapping[str, Any]:
    """The two sides share their samples, though one may be a conversion to another float type."""
    if not isinstance(feeds, Mapping):
        return feeds  # the frame says what is wrong
    converted = dict(feeds)
    for value in model.graph.inputs:
        data = feeds.get(value.name)
        if isinstance(data, np.ndarray) and data.dtype.kind == "f" and value.dtype and value.dtype.is_float:
            with np.errstate(over="ignore"):
                converted[value.name] = data.astype(value.dtype.numpy, copy=False)
    return converted


class _Stored:
    """One of the two things that are compared, if it is a dump."""

    def __init__(self, folder: Path) -> None:
        self._reader = DumpReader(folder)
        self.names, self.samples, self.layer = self._reader.ids, len(self._reader.samples), self._reader.layer

    def tensors(self, sample: int, names: Collection[str]) -> Iterator[Activation]:
        return self._reader.read(sample, (name for name in self.names if name in names))


def _side(source: Model | str | os.PathLike[str], *arguments: Any, **settings: Any) -> _Running | _Stored:
    return _Running(source, *arguments, **settings) if isinstance(source, Model) else _Stored(Path(source))


class _Supply:
    """Runs the reference only as far as needed, and holds each tensor only until it has been taken."""

    def __init__(self, side: _Running | _Stored, sample: int, wanted: Iterable[str]) -> None:
        self._due = collections.Counter(wanted)
        self._coming = side.tensors(sample, frozenset(self._due))
        self._held: dict[str, Activation] = {}

    def take(self, name: str) -> Activation | None:
        while name not in self._held and (tensor := next(self._coming, None)) is not None:
            self._held[tensor.name] = tensor
        self._due[name] -= 1
        return self._held.get(name) if self._due[name] else self._held.pop(name, None)

    def finish(self) -> None:
        """Run to the end of the frame, where state moves on and the cache is written."""
        collections.deque(self._coming, maxlen=0)
