"""Forms that an earlier opset lacks."""

from regraft import Pass

PASSES: list[Pass] = []
