"""Names for what expressions are made of, and for what rules return."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from regraft.ir.expr import Expression
from regraft.ir.nodes import Node
from regraft.ir.sizes import Size
from regraft.ir.tensors import Tensor
from regraft.ir.types import Array

# What becomes a constant. Symbolic sizes become the nodes that compute them.
Data: TypeAlias = int | float | str | Size | Array | np.generic | Tensor | Sequence["Data"]

# What an op is applied to. A node stands for its first output; in a pattern, a function tests a constant's data.
Operand: TypeAlias = Expression | Node | Data | Callable[[Any], object]

# What a rule returns: one result, or one for each result of its pattern, with None for a value that is to stay.
Replacement: TypeAlias = Expression | Node | Data | Sequence[Expression | Node | Data | None]
