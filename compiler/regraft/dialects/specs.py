"""The public `Spec`, whose names are checked against the formats where it is written."""

from __future__ import annotations

import warnings

from regraft.dialects import NAMES, dialect_named
from regraft.errors import UnknownOp
from regraft.match import specs


class Spec(specs.Spec):
    __slots__ = ()
    __doc__ = specs.Spec.__doc__

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        try:
            self.check_formats(map(dialect_named, NAMES))
        except UnknownOp as error:  # a model may still hold an op of that name, so only a rule refuses it
            warnings.warn(str(error), stacklevel=3)
