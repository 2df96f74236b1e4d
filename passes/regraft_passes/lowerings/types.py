"""Element types that a target lacks."""

from regraft import Pass

PASSES: list[Pass] = []
