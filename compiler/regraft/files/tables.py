"""TOML files that users write."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from regraft.errors import FileError, UsageError, suggestion
from regraft.files.sniffing import decode_text


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(decode_text(Path(path).read_bytes()))
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise FileError(f"cannot read {path}: it is not TOML in UTF-8: {error}") from error


def check_table(table: Mapping[str, Any], kinds: Mapping[str, Any]) -> None:
    """`kinds` has the keys that the table may have, each with the type of its content."""
    for key, content in table.items():
        if key not in kinds:
            advice = suggestion(key, kinds) or f" Use {' or '.join(kinds)}."
            raise UsageError(f"`{key}` is not a known key.{advice}")
        if not isinstance(content, kinds[key]):
            raise UsageError(f"`{key}` cannot be {content!r}")
