"""Writes the stubs of `generic` and of both `op` namespaces: `python tools/op_stubs.py`."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import onnx

from openvino_ops import described
from regraft.dialects.onnx.ops import schemas
from regraft.dialects.openvino.io import attributes as ir_attributes
from regraft.dialects.openvino.ops import opsets
from regraft.ir.expr import ROLES

PACKAGE = Path(__file__).parents[1] / "compiler" / "regraft"
WIDTH = 120
MANY = 1000  # an op that takes this many operands takes any number

ONNX_KINDS = {
    onnx.AttributeProto.INT: "Int",
    onnx.AttributeProto.INTS: "Ints",
    onnx.AttributeProto.FLOAT: "Float",
    onnx.AttributeProto.FLOATS: "Floats",
    onnx.AttributeProto.STRING: "Text",
    onnx.AttributeProto.STRINGS: "Texts",
    onnx.AttributeProto.TENSOR: "Stored",
    onnx.AttributeProto.GRAPH: "Body",
}
TYPE_CODES = {"to", "dtype", "output_dtype", "output_datatype", "stash_type", "precision", "softmax_precision"}
IR_KINDS = {
    "_integers": "Ints",
    "_boolean": "Flag",
    "_dtype": "TypeName",
    "_word": "Text",
    "_shape": "Sizes",
    "int": "Int",
    "float": "Float",
    "str": "Text",
}
ONNX_CREDIT = """\
# The names and the first sentences of the docs come from the operator schemas of ONNX (https://github.com/onnx/onnx),
# Copyright (c) ONNX Project Contributors, under the Apache License 2.0 (https://www.apache.org/licenses/LICENSE-2.0).
"""


class Parameter(NamedTuple):
    name: str
    type: str
    doc: str = ""


class Stub(NamedTuple):
    """An op as all its versions together allow it to be called."""

    name: str
    doc: str
    operands: Sequence[Parameter]
    required: int  # how many operands must be given
    is_variadic: bool  # whether the last operand repeats
    attributes: Sequence[Parameter]


def first_sentence(text: str | None) -> str:
    paragraph = re.split(r"\n\s*(?:\n|```)", (text or "").strip())[0]
    paragraph = re.sub(r"\[([^]]*)\]\([^)]*\)|<br/?>", r"\1", " ".join(paragraph.split()))
    sentence = re.split(r"(?<!e\.g\.)(?<!i\.e\.)(?<!\.\.\.)(?<=\.) (?=[A-Z`'\"(])", paragraph)[0]
    return sentence.replace("\\", "").replace('"', "'")


def onnx_versions(name: str, opset: int) -> list[schemas.Signature]:
    """The versions that a model of this opset or an earlier one can hold, newest first."""
    held = (schemas.signature(name, "", number) for number in range(opset, schemas.OLDEST_OPSET - 1, -1))
    return list({version.schema.since_version: version for version in held if version}.values())


def onnx_stubs(opset: int) -> Iterator[Stub]:
    for name in sorted(schemas.op_names() - {"Constant"}):
        if versions := onnx_versions(name, opset):
            yield onnx_stub(name, versions)


def onnx_stub(name: str, versions: Sequence[schemas.Signature]) -> Stub:
    newest = versions[0]
    required = min(version.input_counts.start for version in versions)
    operands = []
    for index, formal in enumerate(max((version.schema.inputs for version in versions), key=len)):
        formal = newest.schema.inputs[index] if index < len(newest.input_names) else formal
        is_needed = all(index in version.required_inputs for version in versions) or formal.option.name == "Variadic"
        kind = "Operand" if is_needed else "Operand | None"
        operands.append(Parameter(formal.name, kind, first_sentence(formal.description)))
    is_variadic = newest.input_counts.stop > MANY
    attributes: dict[str, Parameter] = {}
    for version in versions:
        for key, attribute in version.schema.attributes.items():
            kind = "TypeCode" if key in TYPE_CODES else ONNX_KINDS.get(version.attribute_kinds[key], "Other")
            attributes.setdefault(key, Parameter(key, kind, first_sentence(attribute.description)))
    for index, key in enumerate(schemas.MOVED_TO_INPUTS.get(name, (0, ()))[1], 1):
        attributes[key] = Parameter(key, "Operand | None", f"Stands for operand {index}, in every opset.")
    operands = operands[: len(newest.input_names)] if is_variadic else operands
    doc = first_sentence(newest.schema.doc) or f"The {name} op."
    return Stub(name, doc, operands, required, is_variadic, sorted(attributes.values()))


def ir_stubs() -> Iterator[Stub]:
    descriptions = described()
    for name in sorted(opsets.op_names()):
        versions, (operands, doc) = opsets.versions_of(name), descriptions[name]
        required = min(version.inputs.start for version in versions)
        most = max(version.inputs.stop for version in versions) - 1
        if most < MANY and most != len(operands):
            raise ValueError(f"{name} takes up to {most} operands, and {len(operands)} have a name")
        attributes = [Parameter("opset", "Int", "The opset whose version of the op is meant.")]
        for key in sorted({key for version in versions for key in version.attributes}):
            default = next((version.defaults[key] for version in versions if key in version.defaults), "")
            kind = IR_KINDS[ir_attributes._KINDS[key].__name__] if key in ir_attributes._KINDS else "Other"
            attributes.append(Parameter(key.replace("-", "_"), kind, f"The default is {default}." if default else ""))
        kinds = ["Operand" if index < required or most > MANY else "Operand | None" for index in range(len(operands))]
        yield Stub(name, doc, list(map(Parameter, operands, kinds)), required, most > MANY, attributes)


def signature(parameters: Sequence[str]) -> list[str]:
    line = f"    def __call__({', '.join(parameters)}) -> Call:"
    if len(line) <= WIDTH - len(" ..."):
        return [line]
    lines = [" " * 7]
    for parameter in parameters:
        if len(lines[-1]) + len(parameter) + 2 > WIDTH:
            lines.append(" " * 7)
        lines[-1] += f" {parameter},"
    return ["    def __call__(", *lines, "    ) -> Call:"]


def one_line(text: str, room: int) -> str:
    return textwrap.shorten(text, room, placeholder=" ...")


def op_class(stub: Stub) -> Iterator[str]:
    """Two ways to call it: with all its operands, or in a pattern with the first few and `...`."""
    taken = {item.name for item in stub.attributes}
    operands = [item._replace(name=item.name + "_" * (item.name in taken)) for item in stub.operands]
    repeated = operands[-1] if stub.is_variadic else None
    single = operands[:-1] if repeated and stub.required < len(operands) else operands
    given = [f"{item.name}: {item.type}{' = ...' * (index >= stub.required)}" for index, item in enumerate(single)]
    keywords = [f"{item.name}: {item.type} = ..." for item in stub.attributes]
    if repeated:
        rest = [f"*{'more' if repeated in single else repeated.name}: {repeated.type}"]
    else:
        rest = ["*"] if keywords else []
    yield f"class _{stub.name}(Op):"
    yield "    @overload"
    yield from signature(["self", *given, "/", *rest, *keywords])
    notes = [one_line(f"{item.name}: {item.doc}", WIDTH - 8) for item in (*operands, *stub.attributes) if item.doc]
    doc = one_line(stub.doc, WIDTH - 14)
    if notes:
        yield from (f'        """{doc}', "", *(f"        {note}" for note in notes), '        """')
    else:
        yield f'        """{doc}"""'
    yield "    @overload"
    *lines, last = signature(["self", "/", "*operands: *_Open", *keywords])
    yield from (*lines, f"{last} ...", "")


def module(stubs: Sequence[Stub], source: str, method: str) -> str:
    kinds = sorted({item.type for stub in stubs for item in stub.attributes} - {"Operand | None"})
    lines = [
        "# Written by tools/op_stubs.py. Only type checkers and editors read this file.",
        source,
        *(["from collections.abc import Iterator"] if "Iterator" in method else []),
        "from types import EllipsisType",
        "from typing import TypeAlias, overload",
        "",
        "from regraft.ir.aliases import Operand",
        f"from regraft.ir.attribute_types import {', '.join(kinds)}",
        "from regraft.ir.expr import Call, Op",
        "",
        "_Open: TypeAlias = tuple[*tuple[Operand | None, ...], EllipsisType]",
        "",
        *(line for stub in stubs for line in op_class(stub)),
        "class Ops:",
        f"    {method}",
    ]
    for stub in stubs:
        lines += [f"    {stub.name}: _{stub.name}", f'    """{one_line(stub.doc, WIDTH - 10)}"""']
    return "\n".join(lines) + "\n"


def files() -> Mapping[str, str]:
    """The text of each stub file, by its path in the package."""
    opset = schemas.newest_opset()
    standard = list(onnx_stubs(opset))
    source = f"# From onnx {onnx.__version__}, up to opset {opset}.\n{ONNX_CREDIT}"
    foreign = "def __call__(self, domain: str, name: str) -> Op: ..."
    roles = [stub for stub in standard if stub.name in ROLES]
    return {
        "dialects/onnx/op_stubs.pyi": module(standard, source, foreign),
        "ir/generic_stubs.pyi": module(roles, source, "def __iter__(self) -> Iterator[Op]: ..."),
        "dialects/openvino/op_stubs.pyi": module(list(ir_stubs()), "", foreign),
    }


if __name__ == "__main__":
    for path, text in files().items():
        (PACKAGE / path).write_text(text, encoding="utf-8")
