"""A failure, as it is printed and saved."""

from __future__ import annotations

import re
import textwrap
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from regraft.dialects import save
from regraft.execute.feeds.files import Feed, save_feeds
from regraft.ir.model import Model
from regraft.ir.printer import printable

_SHOWN_ELEMENTS = 48
_NODE_NAME = re.compile(r"  # \S+$", re.MULTILINE)


@attrs.frozen
class Counterexample:
    problem: str
    before: Model
    after: Model | None = None  # None: there is no result, as when the rule raised
    feed: Feed | None = None
    want: Any = None
    got: Any = None
    runtime_limit: str | None = None  # why the runtime refuses the result, though it is valid

    def __str__(self) -> str:
        opset = f" (opset {self.before.opsets.get('')})" if self.before.dialect.name == "onnx" else " (OpenVINO IR)"
        parts = [self.problem, "", _section(f"before{opset}", _graph(self.before))]
        if self.after is not None:
            parts.append(_section("after", _graph(self.after)))
        if self.feed:
            weights = {v.name: v.const.array for v in self.before.graph.constants if v.const and 8 < v.const.size < 999}
            parts.append(_section("with", "\n".join(_array(*item) for item in {**self.feed, **weights}.items())))
        if self.want is not None:
            parts.append(_section("results", f"{_array('before', self.want)}\n{_array('after ', self.got)}"))
        return "\n".join(parts)

    def save(self, folder: Path, stem: str) -> list[Path]:
        """Write the original model, and its feed if there is one."""
        folder.mkdir(parents=True, exist_ok=True)
        paths = [folder / f"{stem}{self.before.dialect.suffixes[0]}"]
        save(self.before, paths[0])
        if self.feed:
            paths.append(folder / f"{stem}.npz")
            save_feeds([self.feed], paths[1])
        return paths


def _section(title: str, text: str) -> str:
    return f"{title}:\n{textwrap.indent(text, '  ')}"


def _graph(model: Model) -> str:
    return _NODE_NAME.sub("", str(model))


def _array(name: str, item: Any) -> str:
    start = f"{printable(name)} = "
    if not isinstance(item, np.ndarray):
        return start + textwrap.shorten(repr(item), 400)
    if not item.size:
        return f"{start}empty, of shape {list(item.shape)}"
    formatter: Any = {"float_kind": str}
    text = np.array2string(item, 110, separator=", ", prefix=start, threshold=_SHOWN_ELEMENTS, formatter=formatter)
    return start + re.sub(r"\n+", "\n", text)
