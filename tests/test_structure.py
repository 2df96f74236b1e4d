"""What the layers of import-linter cannot see: lists of op names, and modules that read each other's messages."""

import ast
import re
from pathlib import Path

import pytest

import regraft
from regraft.dialects.onnx.ops import traits as onnx_traits
from regraft.dialects.openvino.ops import traits as ir_traits
from regraft.ir.expr import ROLES

ROOT = Path(regraft.__file__).parent
TREES = {path.relative_to(ROOT).as_posix(): ast.parse(path.read_bytes()) for path in ROOT.rglob("*.py")}
OPS = {*onnx_traits.STANDARD, *onnx_traits.MACHINE_LEARNING, *onnx_traits.FOREIGN, *ir_traits.STANDARD}
MESSAGE = re.compile(r"str\((error|refusal|decline)\)|(.*\.)?_?(summary|reason|problem|refusal|obstacle|fault|note)")
SEARCHES = {"startswith", "endswith", "removeprefix", "removesuffix", "replace", "partition", "find", "index"}
# These read what a library of others says, which has no fields to read.
FOREIGN_MESSAGES = {
    "dialects/onnx/runtime.py",
    "dialects/onnx/io/reader.py",
    "dialects/openvino/runtime.py",
    "execute/feeds/files.py",
}


def op_lists(tree):
    """The lines with two or more op names in one collection or text."""
    for node in ast.walk(tree):
        items = node.keys if isinstance(node, ast.Dict) else getattr(node, "elts", [node])
        texts = [item.value for item in items if isinstance(item, ast.Constant) and isinstance(item.value, str)]
        words = [word for text in texts for word in text.split()]
        names = OPS.intersection(words)
        # A pair of generic ops, such as Identity and Reshape, is a case to tell apart and no family that could drift.
        if len(names) > max(1, len(words) / 2) and not (len(names) == 2 and names <= set(ROLES)):
            yield node.lineno


def message_readers(tree):
    """The lines that search a message or cut it up."""
    for node in ast.walk(tree):
        match node:
            case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[searched]):
                pass
            case ast.Call(func=ast.Attribute(value=ast.Name(id="re")), args=[*_, searched]):
                pass
            case ast.Call(func=ast.Attribute(attr="search" | "match" | "fullmatch"), args=[searched]):
                pass
            case ast.Call(func=ast.Attribute(value=searched, attr=method)) if method in SEARCHES:
                pass
            case _:
                continue
        if MESSAGE.fullmatch(ast.unparse(searched).removesuffix(".lower()")):
            yield node.lineno


def test_only_dialects_and_samplers_list_ops():
    neutral = {name: tree for name, tree in TREES.items() if not re.match(r"dialects/|.*/samplers/", name)}
    assert {name for name, tree in neutral.items() if any(op_lists(tree))} == {"ir/expr.py"}


def test_no_module_reads_anothers_message():
    assert {name for name, tree in TREES.items() if any(message_readers(tree))} <= FOREIGN_MESSAGES


@pytest.mark.parametrize(
    ("search", "code"),
    [
        (op_lists, 'node.op in ("Pad", "Tile")'),
        (op_lists, '"Add Sub Mul".split()'),
        (op_lists, '{"Conv": 1, "Gemm": 2}'),
        (message_readers, '"cannot load" in str(error)'),
        (message_readers, 'scope.reason.startswith("the replacement")'),
        (message_readers, 'verification.summary.replace("the original", name)'),
        (message_readers, "_NO_KERNEL.search(str(refusal))"),
    ],
)
def test_the_searches_find_what_they_are_for(search, code):
    assert any(search(ast.parse(code)))
