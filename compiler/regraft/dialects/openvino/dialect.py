"""OpenVINO IR as a Dialect."""

from __future__ import annotations

from regraft.dialects.openvino import opsets
from regraft.ir.dialect import Dialect


class OpenVino(Dialect):
    name = "openvino"
    runtime = "OpenVINO"
    suffixes = (".xml",)
    captures = False

    op_names = staticmethod(opsets.op_names)
    attribute_names = staticmethod(opsets.attribute_names)


DIALECT = OpenVino()
