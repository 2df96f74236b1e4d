"""Loops, branches, recurrent layers and sequences."""

from regraft import Pass

PASSES: list[Pass] = []
