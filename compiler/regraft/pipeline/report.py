"""What a run did."""

from __future__ import annotations

import collections
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import attrs

from regraft.ir.census import op_counts, weight_bytes
from regraft.ir.model import Model
from regraft.pipeline.observers import PassRun
from regraft.rewrite.journal import Rewrite
from regraft.rewrite.sampling import Precision

if TYPE_CHECKING:
    from regraft.execute.verification.verifier import Verification

REPORT_VERSION = 1


@attrs.frozen
class Census:
    """A model in numbers. Constants are not nodes; nodes in bodies and functions count once."""

    ops: Mapping[str, int]
    weight_bytes: int

    @staticmethod
    def of(model: Model) -> Census:
        return Census(op_counts(model), weight_bytes(model))

    @property
    def nodes(self) -> int:
        return sum(self.ops.values())


@attrs.frozen(repr=False)
class Report:
    before: Census
    after: Census
    passes: tuple[PassRun, ...]
    rewrites: tuple[Rewrite, ...]
    notes: tuple[str, ...]
    verification: Verification | None  # None: it was switched off
    precision: Precision | None = None  # None: no pass worked to an error budget

    @property
    def rules_fired(self) -> dict[tuple[str, str], int]:
        """The number of rewrites by (pass, rule)."""
        return dict(collections.Counter((rewrite.pass_name, rewrite.rule) for rewrite in self.rewrites))

    @property
    def renames(self) -> dict[str, str]:
        """For each value that is gone, the name of the equal value that took its place in the end."""
        final: dict[str, str] = {}
        for rewrite in reversed(self.rewrites):
            final.update({old: final.get(new, new) for old, new in rewrite.renames.items()})
        return dict(sorted(item for item in final.items() if item[0] != item[1]))

    def to_dict(self) -> dict[str, Any]:
        """The content of a JSON report."""
        return {
            "version": REPORT_VERSION,
            **{
                side: {"nodes": c.nodes, **attrs.asdict(c)}
                for side, c in (("before", self.before), ("after", self.after))
            },
            "verification": self.verification
            and {"status": self.verification.status, "summary": self.verification.summary},
            "notes": list(self.notes),
            "passes": [attrs.asdict(run) for run in self.passes],
            "rewrites": [
                {
                    "number": rewrite.number,
                    "pass": rewrite.pass_name,
                    "rule": rewrite.rule,
                    "numerics": rewrite.numerics,
                    "removed": [{"op": op, "name": name} for op, name in rewrite.removed],
                    "made": [{"op": op, "name": name} for op, name in rewrite.made],
                    "checked": why_unchecked(self, rewrite) is None,
                    "why_unchecked": why_unchecked(self, rewrite),
                }
                for rewrite in self.rewrites
            ],
            "renames": self.renames,
            **({"precision": _precision_dict(self.precision)} if self.precision else {}),
        }

    def __repr__(self) -> str:
        checked = self.verification.summary if self.verification else "not verified"
        return f"<Report: {self.before.nodes} to {self.after.nodes} nodes by {len(self.rewrites)} rewrites; {checked}>"


def _precision_dict(precision: Precision) -> dict[str, Any]:
    """JSON has no infinity, so an output without any error has null decibels. A version that failed is left out."""
    return attrs.asdict(precision) | {
        "qsnr": {name: _finite(decibels) for name, decibels in precision.qsnr.items()},
        "tried": [{"weight_bytes": size, "qsnr": _finite(db)} for size, db in precision.tried if db > -math.inf],
        "layers": [attrs.asdict(layer) for layer in precision.layers],
    }


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


def why_unchecked(report: Report, rewrite: Rewrite) -> str | None:
    """None if the rewrite was checked."""
    if report.verification is None:
        return "verification was switched off"
    return report.verification.unchecked.get(rewrite.number)
