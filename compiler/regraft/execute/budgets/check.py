"""The stock check of a pass that works to a budget. Every run imports it, so it imports little."""

from __future__ import annotations

from typing import TYPE_CHECKING

import attrs

if TYPE_CHECKING:
    from regraft.execute.verification.trial import Trial
    from regraft.ir.model import Model

USUAL_QSNR = 30.0


@attrs.frozen
class within_budget:
    """For `graph_pass(check=...)`. `qsnr` is the pass's budget in decibels, unless the user gives another."""

    qsnr: float = USUAL_QSNR

    def __call__(self, before: Model, after: Model, trial: Trial) -> None:
        from regraft.execute.budgets.budget import check

        check(before, after, trial, self.qsnr)
