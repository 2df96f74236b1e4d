"""Takes the data of large tensors out of an encoded model, and puts it back, without holding it in memory.

Protobuf's parser wants a whole file at once. So this walks the encoding itself, as far as the tensors, and the parser
gets the rest, with a short token in the place of each tensor's data.
"""

from __future__ import annotations

import bisect
import io
import os
import re
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO, NamedTuple, TypeAlias

SMALLEST_LEFT_OUT = 1 << 14
FLOAT_DATA, RAW_DATA = 4, 9  # the numbers of the fields of a TensorProto that hold plain bytes
_WITH_LENGTH = 2
_FIXED_LENGTHS = {1: 8, 5: 4}
_MOST_TENSOR_FIELDS = 1000
# By message, the fields that lead to tensors. Sparse tensors and training graphs are carried along whole.
_WAYS = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph"},
}
_MARK = os.urandom(16)
_TOKEN = struct.Struct("<16s3Q")


class Token(NamedTuple):
    """Stands for `length` bytes of the field with that number. `place` says where they are to be found."""

    field: int
    place: int
    length: int

    def encoded(self) -> bytes:
        return _TOKEN.pack(_MARK, *self)

    @staticmethod
    def of(data: bytes) -> Token | None:
        return Token(*_TOKEN.unpack(data)[1:]) if len(data) == _TOKEN.size and data.startswith(_MARK) else None


class _Field(NamedTuple):
    number: int
    start: int
    content: int | None  # where that starts, if the field has a length
    end: int


_Piece: TypeAlias = bytes | Token
_Swap: TypeAlias = Callable[[Sequence[_Field]], tuple[_Field, list[_Piece]] | None]


def without_data(file: BinaryIO) -> tuple[bytes, int]:
    """The encoded model with tokens whose places are offsets in the file, and their count. Raises ValueError."""
    tokens = []

    def swap(fields: Sequence[_Field]) -> tuple[_Field, list[_Piece]] | None:
        found = [field for field in fields if field.number in (FLOAT_DATA, RAW_DATA)]
        if len(found) != 1 or (start := found[0].content) is None or found[0].end - start < SMALLEST_LEFT_OUT:
            return None
        tokens.append(Token(found[0].number, start, found[0].end - start))
        return found[0], [_header(RAW_DATA, _TOKEN.size), tokens[-1].encoded()]

    walk = _Walk(file, lambda start, end: end - start >= SMALLEST_LEFT_OUT, swap)
    pieces = walk.pieces("model", 0, file.seek(0, os.SEEK_END))
    return b"".join(piece for piece in pieces if isinstance(piece, bytes)), len(tokens)


def with_data(encoded: bytes) -> list[_Piece]:
    """The pieces of the whole file, for an encoded model with tokens. Each token is to be written as its data."""
    marks = [found.start() for found in re.finditer(re.escape(_MARK), encoded)]

    def swap(fields: Sequence[_Field]) -> tuple[_Field, list[_Piece]] | None:
        for field in (field for field in fields if field.number == RAW_DATA):
            if token := Token.of(encoded[field.content : field.end]):
                return field, [_header(token.field, token.length), token]
        return None

    def has_token(start: int, end: int) -> bool:
        return bisect.bisect_left(marks, start) < bisect.bisect_left(marks, end)

    return _Walk(io.BytesIO(encoded), has_token, swap).pieces("model", 0, len(encoded)) if marks else [encoded]


class _Walk:
    """Copies a message, with a field exchanged in some tensors. It looks only into the spans that it `enters`."""

    def __init__(self, file: BinaryIO, enters: Callable[[int, int], bool], swap: _Swap) -> None:
        self._file, self._enters, self._swap = file, enters, swap

    def pieces(self, message: str, start: int, end: int) -> list[_Piece]:
        result: list[_Piece] = []
        for field, new in self._changes(message, start, end):
            result += [self._read(start, field.start), *new]
            start = field.end
        return [*result, self._read(start, end)]

    def _changes(self, message: str, start: int, end: int) -> Iterator[tuple[_Field, list[_Piece]]]:
        if message == "tensor":
            fields = [field for field, _ in zip(self._fields(start, end), range(_MOST_TENSOR_FIELDS), strict=False)]
            if fields and fields[-1].end == end and (change := self._swap(fields)):
                yield change
            return
        ways = _WAYS[message]
        for field in self._fields(start, end):
            if field.content is not None and field.number in ways and self._enters(field.content, field.end):
                inner = self.pieces(ways[field.number], field.content, field.end)
                length = sum(len(piece) if isinstance(piece, bytes) else piece.length for piece in inner)
                yield field, [_header(field.number, length), *inner]

    def _fields(self, start: int, end: int) -> Iterator[_Field]:
        while start < end:
            head = self._read(start, start + 20)
            tag, used = _number(head, 0)
            if tag & 7 in _FIXED_LENGTHS:
                content, stop = None, start + used + _FIXED_LENGTHS[tag & 7]
            elif tag & 7 in (0, _WITH_LENGTH):
                number, used = _number(head, used)
                content, stop = (start + used, start + used + number) if tag & 7 else (None, start + used)
            else:
                raise ValueError("a field is of an unknown kind")
            if stop > end or tag < 8:
                raise ValueError("a field runs past its message, or has no number")
            yield _Field(tag >> 3, start, content, stop)
            start = stop

    def _read(self, start: int, end: int) -> bytes:
        self._file.seek(start)
        return self._file.read(end - start)


def _number(data: bytes, start: int) -> tuple[int, int]:
    """A number in groups of seven bits, lowest first, and where it ends."""
    number = 0
    for place in range(start, len(data)):
        number |= (data[place] & 0x7F) << 7 * (place - start)
        if data[place] < 0x80:
            return number, place + 1
    raise ValueError("a number is cut short")


def _header(field: int, length: int) -> bytes:
    data = bytearray()
    for number in (field << 3 | _WITH_LENGTH, length):
        while number >= 0x80:
            data.append(number & 0x7F | 0x80)
            number >>= 7
        data.append(number)
    return bytes(data)
