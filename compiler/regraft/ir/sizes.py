"""Symbolic sizes: integer polynomials over symbols and a few opaque operations.

Every simplification here is an identity on all inputs where the model runs. The one standing
assumption is that no single axis is longer than MAX_SIZE.
"""

from __future__ import annotations

import itertools
import math
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias

from regraft.errors import Decline, ShapeError
from regraft.ir.expr import Expression

MAX_SIZE = 2**31 - 1
_PROOF_DEPTH = 4
_serials = itertools.count()

Monomial: TypeAlias = "tuple[Atom, ...]"


class Atom:
    """A factor of a monomial: a symbol, or `kind` (div, min, max, broadcast, or) applied to `args`."""

    __slots__ = ("__weakref__", "args", "high", "kind", "low", "name", "serial", "weight")

    def __init__(self, kind: str, args: tuple[Dim, ...], low: int, high: int, name: str | None = None) -> None:
        self.kind, self.args, self.low, self.high, self.name = kind, args, low, high, name
        self.serial = next(_serials)
        self.weight: int = 1 + sum(arg.weight for arg in args if isinstance(arg, Size))

    def __str__(self) -> str:
        if self.kind == "symbol":
            return self.name or "?"
        return f"{self.kind}({', '.join(map(str, self.args))})"


class Size:
    """A size that is not a plain number. `==` means provably equal; `!=` only means not proven."""

    __slots__ = ("_hash", "_text", "terms", "weight")

    def __init__(self, terms: dict[Monomial, int]) -> None:
        self.terms = terms
        self.weight: int = sum(atom.weight for monomial in terms for atom in monomial)
        self._hash = hash(frozenset(terms.items()))
        self._text: str | None = None

    @property
    def atom(self) -> Atom | None:
        """The one atom that this size consists of, if that is all there is to it."""
        if len(self.terms) == 1:
            ((monomial, factor),) = self.terms.items()
            if factor == 1 and len(monomial) == 1:
                return monomial[0]
        return None

    @property
    def name(self) -> str | None:
        """The name that the model gives this size, if it is one named symbol."""
        atom = self.atom
        return atom.name if atom else None

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Size) and self.terms == other.terms)

    def __add__(self, other: Dim) -> Dim:
        if isinstance(other, Expression):
            return NotImplemented
        terms = dict(self.terms)
        for monomial, factor in _terms(other).items():
            terms[monomial] = terms.get(monomial, 0) + factor
        return _from_terms(terms)

    def __mul__(self, other: Dim) -> Dim:
        if isinstance(other, Expression):
            return NotImplemented
        if other == 1:
            return self
        terms: dict[Monomial, int] = {}
        for (left, a), (right, b) in itertools.product(self.terms.items(), _terms(other).items()):
            monomial = tuple(sorted(left + right, key=_serial)) if left and right else left or right
            terms[monomial] = terms.get(monomial, 0) + a * b
        return _from_terms(terms)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return NotImplemented if isinstance(other, Expression) else self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return _floor_divide(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return _floor_divide(other, self)

    def __mod__(self, other: Dim) -> Dim:
        return self - other * (self // other)

    def __rmod__(self, other: Dim) -> Dim:
        return other - self * (other // self)

    def __repr__(self) -> str:
        self._text = self._text or self._spelled()  # most are spelled for the reason of a decline, again and again
        return self._text

    def _spelled(self) -> str:
        parts = []
        for monomial, factor in sorted(self.terms.items(), key=lambda term: (not term[0], list(map(str, term[0])))):
            factors = sorted(map(str, monomial))
            if abs(factor) != 1 or not monomial:
                factors.insert(0, str(abs(factor)))
            parts.append(("-" if factor < 0 else "+") + "*".join(factors))
        return "".join(parts).removeprefix("+")


Dim: TypeAlias = int | Size


def symbol(name: str | None = None, low: int = 0, high: int = MAX_SIZE) -> Size:
    """A new size, equal to no other."""
    return Size({(Atom("symbol", (), low, high, name),): 1})


def symbols(dim: Dim | None) -> Iterator[Atom]:
    """The symbols that a size depends on."""
    if isinstance(dim, Size):
        for monomial in dim.terms:
            for atom in monomial:
                if atom.kind == "symbol":
                    yield atom
                for arg in atom.args:
                    yield from symbols(arg)


def bounds(dim: Dim) -> tuple[int, int]:
    """Limits that the size never passes; not always the tightest."""
    if not isinstance(dim, Size):
        return dim, dim
    low = high = 0
    for monomial, factor in dim.terms.items():
        least = most = factor
        for atom in monomial:
            corners = (least * atom.low, least * atom.high, most * atom.low, most * atom.high)
            least, most = min(corners), max(corners)
        low, high = low + least, high + most
    return low, high


def at_least(a: Dim, b: Dim) -> bool:
    """Whether a >= b is proven."""
    return _non_negative(a if type(b) is int and b == 0 else a - b, _PROOF_DEPTH)


def differ(a: Dim, b: Dim) -> bool:
    """Whether a != b is proven."""
    gap = a if type(b) is int and b == 0 else a - b
    if not isinstance(gap, Size):
        return gap != 0
    low, high = bounds(gap)
    if low > 0 or high < 0 or all(atom.kind == "symbol" for monomial in gap.terms for atom in monomial):
        return low > 0 or high < 0
    return _non_negative(gap - 1, _PROOF_DEPTH) or _non_negative(-1 - gap, _PROOF_DEPTH)


def minimum(a: Dim, b: Dim) -> Dim:
    if at_least(b, a):
        return a
    if at_least(a, b):
        return b
    (a_low, a_high), (b_low, b_high) = bounds(a), bounds(b)
    return _apply("min", _unordered([a, b]), min(a_low, b_low), min(a_high, b_high))


def maximum(a: Dim, b: Dim) -> Dim:
    if at_least(a, b):
        return a
    if at_least(b, a):
        return b
    (a_low, a_high), (b_low, b_high) = bounds(a), bounds(b)
    return _apply("max", _unordered([a, b]), max(a_low, b_low), max(a_high, b_high))


def unless_zero(a: Dim, fallback: Dim) -> Dim:
    """`a`, or `fallback` where `a` is 0: what a Reshape makes of a computed size."""
    if a == 0:
        return fallback
    if differ(a, 0) or zero_implies_zero(a, fallback):
        return a
    (a_low, a_high), (low, high) = bounds(a), bounds(fallback)
    return _apply("or", (a, fallback), min(a_low or 1, low), max(a_high, high))


def zero_implies_zero(a: Dim, b: Dim) -> bool:
    """Whether b is proven to be 0 whenever a is."""
    if b == 0 or a == b or differ(a, 0):
        return True
    if not isinstance(a, Size) or not isinstance(b, Size):
        return False
    if b.atom is not None and b.atom.kind == "min" and b.atom.low >= 0 and a in b.atom.args:
        return True
    if len(a.terms) > 1:
        return exact_quotient(b, a) is not None
    may_vanish = {atom for atom in next(iter(a.terms)) if atom.low <= 0}
    return all(may_vanish <= set(monomial) for monomial in b.terms)


def broadcast(a: Dim, b: Dim) -> Dim:
    """The size of an axis along which a and b are broadcast together."""
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    if not isinstance(a, Size) and not isinstance(b, Size):
        raise ShapeError(f"sizes {a} and {b} do not broadcast")
    for candidate in sorted((a, b), key=_simplicity):
        if differ(candidate, 1):
            return candidate
    members = _unordered([*_broadcast_members(a), *_broadcast_members(b)])
    members = tuple(m for m in members if not any(_yields_to(m, other) for other in members))
    if len(members) == 1:
        return members[0]
    limits = [bounds(member) for member in members]
    return _apply("broadcast", members, max(0, min(low for low, _ in limits)), max(high for _, high in limits))


def product(dims: Iterable[Dim]) -> Dim:
    number = 1
    result: Dim | None = None
    for dim in dims:
        if isinstance(dim, Size):
            result = dim if result is None else dim * result
        else:
            number *= dim
    return number if result is None else result * number


def exact_quotient(a: Dim, b: Dim) -> Dim | None:
    """The polynomial q with q * b == a, if there is one."""
    if b == 0:
        return None
    divisor, factor = max(_terms(b).items(), key=_term_order)
    quotient: Dim = 0
    while a != 0:
        monomial, leading = max(_terms(a).items(), key=_term_order)
        rest = list(monomial)
        for atom in divisor:
            if atom not in rest:
                return None
            rest.remove(atom)
        if leading % factor:
            return None
        step = _from_terms({tuple(rest): leading // factor})
        quotient, a = quotient + step, a - step * b
    return quotient


def outermost(dim: Dim) -> tuple[str, tuple[Dim, ...]]:
    """The last operation in a size and its operands: add, mul, div, min or max; or another kind, which is opaque."""
    terms = sorted(_terms(dim).items(), key=_term_order, reverse=True)
    if not isinstance(dim, Size):
        return "number", ()
    last = _from_terms(dict(terms[-1:]))
    if len(terms) > 1:
        return "add", (dim - last, last)
    monomial, factor = terms[0]
    if factor != 1:
        return "mul", (Size({monomial: 1}), factor)
    if len(monomial) > 1:
        return "mul", (Size({monomial[:-1]: 1}), Size({monomial[-1:]: 1}))
    return monomial[0].kind, monomial[0].args


def evaluate(dim: Dim, known: Mapping[Atom, int]) -> int:
    """The number that a size has when its symbols have the `known` numbers."""
    return sum(
        factor * math.prod(_evaluate_atom(atom, known) for atom in monomial) for monomial, factor in _terms(dim).items()
    )


def _evaluate_atom(atom: Atom, known: Mapping[Atom, int]) -> int:
    if atom.kind == "symbol":
        return known[atom]
    args = [evaluate(arg, known) for arg in atom.args]
    match atom.kind:
        case "div":
            return args[0] // args[1]
        case "or":
            return args[0] or args[1]
        case "broadcast":
            return next((arg for arg in args if arg != 1), 1)
    return min(args) if atom.kind == "min" else max(args)


def _serial(atom: Atom) -> int:
    return atom.serial


def _term_order(term: tuple[Monomial, int]) -> tuple[int, list[int]]:
    return len(term[0]), [atom.serial for atom in term[0]]


def _simplicity(dim: Dim) -> int:
    return dim.weight if isinstance(dim, Size) else 0


def _terms(dim: Dim) -> dict[Monomial, int]:
    if isinstance(dim, Size):
        return dim.terms
    if int(dim) != dim:
        raise Decline(f"a symbolic size is a whole number, and cannot be computed with {dim}")
    return {(): int(dim)}


def _from_terms(terms: dict[Monomial, int]) -> Dim:
    terms = {monomial: factor for monomial, factor in terms.items() if factor}
    return Size(terms) if any(terms) else terms.get((), 0)


def _unordered(dims: Iterable[Dim]) -> tuple[Dim, ...]:
    return tuple(sorted(set(dims), key=lambda dim: sorted((_term_order(t), t[1]) for t in _terms(dim).items())))


_applications: weakref.WeakValueDictionary[tuple[str, tuple[Dim, ...]], Atom] = weakref.WeakValueDictionary()


def _apply(kind: str, args: tuple[Dim, ...], low: int, high: int) -> Dim:
    if low == high:
        return low
    atom = _applications.get((kind, args))
    if atom is None:
        atom = _applications[kind, args] = Atom(kind, args, low, high)
    atom.low, atom.high = low, high  # the limits of a symbol inside may have moved since
    return Size({(atom,): 1})


def _broadcast_members(dim: Dim) -> tuple[Dim, ...]:
    atom = dim.atom if isinstance(dim, Size) else None
    return atom.args if atom and atom.kind == "broadcast" else (dim,)


def _yields_to(dim: Dim, other: Dim) -> bool:
    """Whether broadcasting the two gives `other` or fails, as for min(n, 512) against n."""
    atom = dim.atom if isinstance(dim, Size) else None
    if atom is None or other not in atom.args:
        return False
    if atom.kind == "or":
        return atom.args[0] == other
    return atom.kind == "min" and all(arg == other or at_least(arg, 1) for arg in atom.args)


def _floor_divide(a: Dim, b: Dim) -> Dim:
    if b == 0:
        raise ShapeError("a size is divided by zero")
    if (quotient := exact_quotient(a, b)) is not None:
        return quotient
    if isinstance(b, Size):
        low, high = bounds(a)
        reach = max(abs(low), abs(high))
        return _apply("div", (a, b), 0 if low >= 0 and at_least(b, 0) else -reach, reach)
    if b < 0:
        return -a // -b
    whole = _from_terms(
        {monomial: factor // b for monomial, factor in _terms(a).items() if factor % b == 0 or not monomial}
    )
    rest = a - whole * b
    if not isinstance(rest, Size):
        return whole
    common = math.gcd(b, *(factor for monomial, factor in rest.terms.items() if monomial))
    rest, b = Size({m: f // common for m, f in rest.terms.items() if f // common}), b // common
    for monomial, factor in rest.terms.items():
        if factor == 1 and len(monomial) == 1 and monomial[0].kind == "div":
            inner, divisor = monomial[0].args
            if isinstance(divisor, int):
                return whole + (inner + (rest - Size({monomial: 1})) * divisor) // (divisor * b)
    low, high = bounds(rest)
    return whole + _apply("div", (rest, b), low // b, high // b)


def _non_negative(dim: Dim, depth: int) -> bool:
    if not isinstance(dim, Size):
        return dim >= 0
    low, high = bounds(dim)
    if low >= 0 or high < 0 or depth == 0:
        return low >= 0
    for monomial, factor in dim.terms.items():
        if len(monomial) != 1 or monomial[0].kind == "symbol":
            continue
        atom = monomial[0]
        rest = dim - Size({monomial: factor})
        if atom.kind == "div":
            numerator, divisor = atom.args
            if isinstance(divisor, int):
                nearest = numerator if factor < 0 else numerator - (divisor - 1)
                if _non_negative(rest * divisor + nearest * factor, depth - 1):
                    return True
            continue
        # The atom equals one of its arguments; a minimum is also below each, a maximum above each.
        one_is_enough = atom.kind == ("min" if factor < 0 else "max")
        proofs = (_non_negative(rest + arg * factor, depth - 1) for arg in atom.args)
        if any(proofs) if one_is_enough else all(proofs):
            return True
    return False
