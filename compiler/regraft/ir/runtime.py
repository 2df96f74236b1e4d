"""What the format-neutral code may ask of a runtime."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol


class Session(Protocol):
    """A model loaded in a runtime, with the runtime's optimizations off as far as it allows."""

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        """The outputs by name. State inside the model carries over to the next call."""

    def reset(self) -> None:
        """Put state inside the model back to its initial value."""
