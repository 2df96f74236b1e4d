"""The stubs of the ops are current, and say what regraft does. To renew them, run `python tools/op_stubs.py`."""

import ast
import re
from pathlib import Path

import onnx
import pytest

import op_stubs
import regraft
from regraft import Var, generic
from regraft.dialects.onnx import op
from regraft.dialects.onnx.ops import schemas
from regraft.dialects.openvino import op as ir
from regraft.errors import PatternError
from regraft.match.search import compile_pattern
from regraft.testing import assert_rewrites
from stubs import typed_calls

NAMESPACES = {"dialects/onnx/op_stubs.pyi": op, "ir/generic_stubs.pyi": generic, "dialects/openvino/op_stubs.pyi": ir}
TEXTS = {path: (Path(regraft.__file__).parent / path).read_text(encoding="utf-8") for path in NAMESPACES}
RELEASE, OPSET = re.search(r"From onnx (\S+), up to opset (\d+)", TEXTS["dialects/onnx/op_stubs.pyi"]).groups()


def signatures(path):
    """For each op, the parameters of a call with all operands."""
    classes = [item for item in ast.parse(TEXTS[path]).body if isinstance(item, ast.ClassDef) and item.name != "Ops"]
    return {item.name[1:]: item.body[0].args for item in classes}


def test_the_stubs_are_what_the_script_writes():
    """Releases of onnx differ in their ops and their wording, so with another one only OpenVINO's text is compared."""
    for path, text in op_stubs.files().items():
        if onnx.__version__ == RELEASE or "openvino" in path:
            assert TEXTS[path].splitlines() == text.splitlines()


def test_the_stubs_cover_the_opsets_that_they_share_with_the_installed_onnx():
    written = signatures("dialects/onnx/op_stubs.pyi")
    for stub in op_stubs.onnx_stubs(min(int(OPSET), schemas.newest_opset())):
        assert {item.name for item in stub.attributes} <= {item.arg for item in written[stub.name].kwonlyargs}
        assert written[stub.name].vararg or len(stub.operands) < len(written[stub.name].posonlyargs)
    assert set(signatures("ir/generic_stubs.pyi")) == {role.name for role in generic}


@pytest.mark.parametrize("path", NAMESPACES)
def test_what_a_stub_allows_is_accepted(path):
    is_older = NAMESPACES[path] is not ir and schemas.newest_opset() < int(OPSET)
    for name, parameters in signatures(path).items():
        kind, most = getattr(NAMESPACES[path], name), len(parameters.posonlyargs) - 1
        kind(..., **dict.fromkeys(item.arg for item in parameters.kwonlyargs))
        if not is_older:  # later opsets add operands, and make others optional
            kind(*[Var("x")] * (most - len(parameters.defaults)))
            kind(*[Var("x")] * (most + 5 * bool(parameters.vararg)))


def test_the_typed_patterns_are_patterns():
    assert all(map(compile_pattern, typed_calls.PATTERNS))


@pytest.mark.parametrize("call", typed_calls.REFUSED)
def test_what_mypy_refuses_is_refused(call):
    with pytest.raises(PatternError):
        call()


@pytest.mark.parametrize("opset", [11, 13])
def test_a_generic_op_takes_axes_as_a_keyword_in_a_pattern_too(opset):
    pattern = generic.Squeeze(generic.Unsqueeze(Var("x"), axes=[0]), axes=[0])
    pair = regraft.rule(pattern, numerics="exact", name="pair")(lambda x: x)
    nodes = "a = Unsqueeze<axes = [0]>(x)  b = Squeeze<axes = [0]>(a)"
    if opset == 13:
        nodes = "zero = Constant<value = int64[1] {0}>()  a = Unsqueeze(x, zero)  b = Squeeze(a, zero)"
    head = "g (float[2] x) => (float[2] y)"
    assert_rewrites(pair, f"{head} {{ {nodes}  y = Relu(b) }}", f"{head} {{ y = Relu(x) }}", opset=opset)


def test_exclude_pad_is_the_attribute_with_a_hyphen():
    assert ir.AvgPool(Var("x"), exclude_pad=True).attributes == {"exclude-pad": True}
