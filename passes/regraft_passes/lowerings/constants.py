"""Constant subgraphs."""

from regraft import Pass

PASSES: list[Pass] = []
