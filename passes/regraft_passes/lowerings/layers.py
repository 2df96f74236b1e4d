"""Convolutions, pools and products."""

from regraft import Pass

PASSES: list[Pass] = []
