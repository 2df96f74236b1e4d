"""Arithmetic and logic."""

from regraft import Pass

PASSES: list[Pass] = []
