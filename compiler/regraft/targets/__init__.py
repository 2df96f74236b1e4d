"""Targets: say what an accelerator can run, cut a model there, and run or save the pieces."""

from regraft.targets.annotation import Annotation, annotate
from regraft.targets.partitioning import Partition, Region, partition
from regraft.targets.registry import find_targets
from regraft.targets.scheduling import Plan, Step, schedule
from regraft.targets.target import Target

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
