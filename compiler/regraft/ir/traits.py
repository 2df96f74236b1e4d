"""What an op does, in terms that hold for every format. Each dialect states them once, in a table."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import Literal, TypeAlias

import attrs

Ports: TypeAlias = Container[int]  # the numbers of some inputs, from 0
ALL = range(2**31)
FIRST = (0,)
AFTER_FIRST = range(1, 2**31)

Rounding: TypeAlias = Literal[
    "never",  # it only moves, picks or compares numbers
    "correctly",  # as IEEE 754 prescribes, so every implementation gives the same bits
    "approximately",  # within a few units in the last place of the result
    "absolutely",  # within a few units in the last place of 1, however small the result, as Sigmoid does
    "like its operand",  # within a few units in the last place of its operand, as Gelu does
]


@attrs.frozen(kw_only=True)
class Axes:
    """Where an op speaks of axes, if it can do its work on them in any order.

    A number stands for an operand, and a string for an attribute. An axis that the result lacks is a named one.
    """

    data: Ports = FIRST  # these operands have the axes, or are broadcast to them
    named_by: int | str | None = None  # it holds the numbers of the axes to work on
    # These have an entry or two for each named axis, or for every axis if none is named.
    listed_in: tuple[int | str, ...] = ()


@attrs.frozen(eq=False, kw_only=True)
class Traits:
    """The defaults describe an op that computes something smooth from all its inputs."""

    # Where its numbers come from.
    elementwise: bool = False  # each output element depends only on the broadcast inputs' elements at its place
    commutative: bool = False
    moves: Ports = ()  # its outputs hold elements of these inputs, at places that no such element decides
    fills_zeros: bool = False  # it puts zeros among the elements that it moves
    picks: Ports = ()  # its outputs hold elements of these inputs, chosen by their size
    converts: bool = False  # it gives its first input another element type
    adds: Ports = ()  # these inputs are terms of its result, as a bias is
    settings: Ports = ()  # these inputs steer it, as exponents and scales do, and are not data
    reads_only_shape: bool = False
    reads_only_type: Ports = ()
    cheap: bool = False  # running it twice repeats no real work
    axes: Axes | None = None  # an elementwise op needs none

    # What it does to a small difference in an input.
    rounds: Rounding = "approximately"
    steps: Ports = ()  # it can jump, though its result is a float; any op with another result is a step too
    compares: Literal["equality", "order"] | None = None
    ranks: bool = False  # it says where the largest or smallest elements are, which does not count as a step
    layer: Literal["convolution", "product", "normalization"] | None = None  # it sums many terms in no set order
    quantizes: bool = False  # it rounds its first input to a grid
    dequantizes: bool = False  # it expands a compact weight, so folding it would undo that
    has_pole: bool = False  # a zero in its last input gives infinity
    exponential: bool = False  # ordinary inputs can take its result out of the type's range

    # What lasts beyond one run.
    random: bool = False  # two runs may differ; it may still be dropped when unused
    state: Literal["reads", "writes"] | None = None

    # Where the format's runtime is no judge of it.
    loses_nan: Ports = ()  # what becomes of a NaN in these inputs is up to the kernel
    needs_finite: bool = False  # so is what becomes of an infinity
    exact_integers: int | None = None  # it computes with integers only below this size; None: they wrap around
    broadcasts_one_way: bool = False  # the runtime overlooks a second operand that is larger than the first
    on_empty: Literal["runs", "may refuse", "may crash"] = "runs"

    @property
    def only_moves(self) -> bool:
        """Whether each element of its outputs is an element of its first input."""
        return self.moves == FIRST and not self.fills_zeros


def trait_table(rows: Mapping[str, Traits]) -> dict[str, Traits]:
    """Traits by op, from rows whose keys list ops with spaces between them."""
    table: dict[str, Traits] = {}
    for names, traits in rows.items():
        for name in names.split():
            if table.setdefault(name, traits) is not traits:
                raise ValueError(f"the traits of {name} are stated twice")
    return table
