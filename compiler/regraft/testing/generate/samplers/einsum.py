"""Einsum, in all its spellings."""

from __future__ import annotations

import re

from regraft.ir.types import DType
from regraft.testing.generate.choices import Choices
from regraft.testing.generate.sites import Site, Wish, dims, only

_EQUATION = re.compile(r"[A-Za-z. ]+(,[A-Za-z. ]+)*->[A-Za-z. ]*")
_ALPHABETS = ("ijklmnopq", "abcdefghi", "IJKLMNOPQ")
_ELLIPSIS = "_"  # one letter for the three dots


def einsum(site: Site) -> None:
    count = site.count()
    spelled = [text for text in site.palette.mentions.words if _EQUATION.fullmatch(text)]
    spelled = [text for text in spelled if text.count(",") == count - 1]
    equation = site.attribute(
        "equation", lambda draw: draw.pick(spelled) if spelled and draw.chance(0.5) else _equation(draw, count)
    )
    terms = equation.replace(" ", "").replace("...", _ELLIPSIS).partition("->")[0].split(",")
    letters = dict.fromkeys("".join(terms))
    sizes = {letter: (site.palette.size(site.draw.at(place)),) for place, letter in enumerate(letters)}
    stacked = site.palette.shape(site.draw.at("ellipsis"), site.draw.pick((1, 2, 0)))
    dtypes = only(site.drawing.dtype(site.draw, only(DType.F32, DType.F64, DType.I32)))
    for index in site.in_order(range(len(terms))):
        term = terms[index]
        shape = tuple(size for letter in term for size in (stacked if letter == _ELLIPSIS else sizes[letter]))
        value = site.operand(index, Wish(dtypes, shape))
        dtypes = only(value.dtype)
        if _ELLIPSIS not in term:
            sizes.update((letter, (size,)) for letter, size in zip(term, dims(value), strict=False))


def _equation(draw: Choices, count: int) -> str:
    """The simplest choices give a product of matrices. Each other choice departs from that in one way."""
    alphabet = draw.pick(_ALPHABETS)
    fresh = iter(draw.at("letters").shuffled(alphabet) if draw.chance(0.5) else alphabet)

    def letters(weights: dict[int, float]) -> str:
        return "".join(next(fresh) for _ in range(draw.weighted(weights)))

    batch = letters({0: 6, 1: 3, 2: 1.5})
    if count == 1:
        kept = letters({2: 3, 1: 1, 3: 2, 0: 0.5})
        terms = [batch + kept + letters({0: 3, 1: 2} if batch or kept else {1: 1})]
    else:
        left, inner, right = (letters({1: 8, 0: 1.5, 2: 1}) for _ in range(3))
        terms, kept = [batch + left + inner, batch + inner + right], left + right
        terms += [batch + right for _ in range(count - 2)]
        terms = [term or alphabet[-1] for term in terms]
    oddity, at = draw.weighted({None: 12, "diagonal": 1, "summed": 1}), draw.below(count)
    terms[at] += {None: "", "diagonal": terms[at][-1], "summed": next(fresh, "z")}[oddity]
    result = batch + kept
    if result and draw.chance(0.1):
        result = result[:-1]
    *terms, result = (
        "".join(own.shuffled(term)) if (own := draw.at(place)).chance(0.35) else term
        for place, term in enumerate([*terms, result])
    )
    form = draw.weighted({"{}": 8, "...{}": 2, "{}...": 0.4})
    space = " " * draw.chance(0.15)
    operands = f",{space}".join(map(form.format, terms))
    if draw.chance(0.3):
        return operands.lower()  # ONNX Runtime takes capitals only where the result is spelled out
    return f"{operands}{space}->{space}{form.format(result)}".strip()
