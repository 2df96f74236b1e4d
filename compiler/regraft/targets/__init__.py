"""Targets: say what an accelerator can run, cut a model there, and run or save the pieces."""

from regraft.legality.annotation import Annotation, annotate
from regraft.legality.registry import find_targets
from regraft.legality.target import Target
from regraft.targets.partitioning import Partition, Region, partition
from regraft.targets.scheduling import Plan, Step, schedule

__all__ = [
    "Annotation",
    "Partition",
    "Plan",
    "Region",
    "Step",
    "Target",
    "annotate",
    "find_targets",
    "partition",
    "schedule",
]
