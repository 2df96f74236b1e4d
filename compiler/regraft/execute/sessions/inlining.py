"""Takes nodes out of local functions, so that they can be run or seeded one by one."""

from __future__ import annotations

from collections.abc import Callable

from regraft.errors import Decline, RegraftError
from regraft.ir.model import Model
from regraft.ir.nodes import Node


def expand_calls(model: Model, wanted: Callable[[Node], bool]) -> None:
    """Inline the calls of local functions that hold a wanted node at any depth, and drop functions left unused."""
    if not model.functions:
        return

    def holds(node: Node) -> bool:
        function = model.functions.get((node.domain, node.op))
        return function is not None and any(wanted(inner) or holds(inner) for inner in function.walk())

    while calls := [node for node in model.graph.walk() if holds(node)]:
        for call in (call for call in calls if not call.removed):
            try:
                with model.transaction():
                    for old, new in zip(call.outputs, model.dialect.expand_call(call), strict=False):
                        if new is not None and old.name:
                            call.graph.redirect(old, new)
                    call.graph.remove(call)
            except Decline as reason:
                raise RegraftError(f"{call} must be inlined to be run, but {reason}") from None
    model.update(functions=model.called_functions())
