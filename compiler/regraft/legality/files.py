"""Targets that a user states as data: in a TOML file, or as a list of ops."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from regraft.dialects import NAMES, dialect_named
from regraft.errors import UsageError, suggestion
from regraft.files.tables import check_table, read_toml
from regraft.legality.target import OTHER_OPS, Target

FILE_VERSION = 1
_KEYS: Mapping[str, Any] = {
    "version": int,
    "name": str,
    "opset": int,
    "ops": list,
    "without": list,
    "dtypes": list,
    "max_rank": int,
    "static_shapes": bool,
    "attributes": Mapping,
}


def read_target_file(path: str | os.PathLike[str]) -> Target:
    table = read_toml(path)
    try:
        check_table(table, _KEYS)
        if (version := table.pop("version", FILE_VERSION)) != FILE_VERSION:
            raise UsageError(f"its version is {version}, and this regraft reads version {FILE_VERSION}")
        if not all(isinstance(name, str) for name in table.get("dtypes", ())):
            raise UsageError('`dtypes` lists names, such as ["float32", "int32"]')
        target = Target(table.pop("name", None) or _name_from(Path(path)), table.pop("ops", [OTHER_OPS]), **table)
        check_op_names([*target.ops, *target.without, *target.attributes])
        for op, names in target.attributes.items():
            _check_attribute_names(op, names)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    return target


def check_op_names(names: Iterable[str], others: Iterable[str] = ()) -> None:
    """Refuse a name that no format has and that is not among the `others`. A name with a domain is believed."""
    unknown = [name for name in names if name != OTHER_OPS and "::" not in name]
    known = set(others)
    for format in NAMES:
        if unknown:
            known.update(dialect_named(format).op_names(), dialect_named(format).not_nodes)
            unknown = [name for name in unknown if name not in known]
    if unknown:
        qualified = (f" Did you mean '{key}'?" for key in sorted(known) if key.endswith(f"::{unknown[0]}"))
        raise UsageError(f"there is no op '{unknown[0]}'.{next(qualified, suggestion(unknown[0], known))}")


def _check_attribute_names(op: str, names: Iterable[str]) -> None:
    lists = [dialect_named(format).attribute_names(op) for format in NAMES]
    known = {name for own in lists for name in own or ()}
    for name in names if any(own is not None for own in lists) else ():
        if name not in known:
            raise UsageError(f"{op} has no attribute '{name}'.{suggestion(name, known)}")


def _name_from(path: Path) -> str:
    return "".join(c for c in path.stem if c.isascii() and (c.isalnum() or c in "_.-")).lstrip("_.-")[:64] or "target"
