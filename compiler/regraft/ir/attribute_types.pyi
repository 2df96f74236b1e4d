"""What the stubs of the ops take for each kind of attribute. Only type checkers read this file."""

from collections.abc import Callable, Sequence, Set
from typing import Any, TypeAlias, TypeVar

import numpy as np

from regraft.ir.aliases import Replacement
from regraft.ir.graph import Graph
from regraft.ir.sizes import Dim
from regraft.ir.tensors import Tensor
from regraft.ir.types import Array, DType

_Kind = TypeVar("_Kind")
# A value, or None for none. A pattern may also have a set of alternatives, or a predicate.
_Attribute: TypeAlias = _Kind | Set[_Kind | None] | Callable[[Any], object] | None

Int: TypeAlias = _Attribute[int | np.integer[Any] | np.bool_ | Array]
Ints: TypeAlias = _Attribute[Sequence[int | np.integer[Any]] | Array]
Flag: TypeAlias = _Attribute[bool | np.bool_]
Float: TypeAlias = _Attribute[float | np.floating[Any] | np.integer[Any] | Array]
Floats: TypeAlias = _Attribute[Sequence[float | np.floating[Any]] | Array]
Text: TypeAlias = _Attribute[str | bytes]
Texts: TypeAlias = _Attribute[Sequence[str | bytes]]
Stored: TypeAlias = _Attribute[Tensor | Array]
TypeCode: TypeAlias = _Attribute[DType | np.dtype[Any] | type | int]
TypeName: TypeAlias = _Attribute[DType | np.dtype[Any] | type | str]
Sizes: TypeAlias = _Attribute[Sequence[Dim | str | None] | str]
Body: TypeAlias = Graph | Callable[..., Replacement] | None
Other: TypeAlias = object  # regraft passes it on as it is given
