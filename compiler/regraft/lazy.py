"""Lets a package offer names without importing the modules that hold them."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping
from typing import Any


def lazy_exports(
    package: dict[str, Any], homes: Mapping[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` for a package with these globals. `homes` maps a module to the names in it."""

    def find(name: str) -> Any:
        for home, names in homes.items():
            if name in names.split():
                package[name] = getattr(importlib.import_module(home), name)
                return package[name]
        raise AttributeError(f"module '{package['__name__']}' has no attribute '{name}'")

    return find, lambda: list(package["__all__"])
