"""Gathers, scatters and NonZero."""

from regraft import Pass

PASSES: list[Pass] = []
