"""Guards the recurrent states of a streaming model against the junk that it computes at first.

A window is a state that holds the last few inputs. Until it has filled, all that is computed from it is junk. A guard
is a Where that keeps a recurrent state at its old value for that long. In this package a step is one run of the model.
"""

from __future__ import annotations

from typing import Any

from regraft import Context, Model, Pass, graph_pass
from regraft_passes.state_select import examples


def _check(before: Model, after: Model, trial: Any) -> None:
    from regraft_passes.state_select.checking import check

    check(before, after, trial)


@graph_pass(
    numerics="changes",
    changes_interface=True,
    check=_check,
    examples=[(examples.STREAMING, {"states": {"past": "past_next", "h": "h_next"}}), examples.ir_streaming],
)
def state_select(
    model: Model, context: Context, *, delays: dict[str, int] | None = None, results: tuple[str, ...] = ()
) -> None:
    """A recurrent state keeps its value until every window that feeds it has filled.

    `delays` overrides, by state, the number of steps that this takes. `results` names state outputs of an ONNX
    model that are also real results; these stay as they are, and the state gets an output of its own.
    """
    from regraft_passes.state_select.guards import guard_states

    guard_states(model, context, delays or {}, results)


PASSES = [
    Pass(
        "insert-state-select",
        [state_select],
        doc="Keep the junk of a streaming model's first steps out of its recurrent states.",
    )
]
