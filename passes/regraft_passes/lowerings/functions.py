"""Ops that a function defines."""

from regraft import Pass

PASSES: list[Pass] = []
