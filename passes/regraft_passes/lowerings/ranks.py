"""More axes than a target has."""

from regraft import Pass

PASSES: list[Pass] = []
