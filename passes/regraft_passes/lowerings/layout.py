"""Ops that move elements."""

from regraft import Pass

PASSES: list[Pass] = []
