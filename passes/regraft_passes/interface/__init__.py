"""Passes that change a model's inputs, outputs and names, on request."""

from regraft import Pass
from regraft_passes.interface.declarations import write_shapes
from regraft_passes.interface.inputs import fix_input_shapes, freeze_initializers
from regraft_passes.interface.names import rename
from regraft_passes.interface.outputs import add_outputs, drop_outputs, extract

PASSES = [
    Pass("freeze-initializers", [freeze_initializers]),
    Pass("fix-input-shapes", [fix_input_shapes]),
    Pass("extract", [extract]),
    Pass("add-outputs", [add_outputs]),
    Pass("drop-outputs", [drop_outputs]),
    Pass("rename", [rename]),
    Pass("write-shapes", [write_shapes]),
]
