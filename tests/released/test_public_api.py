"""What is promised to keep working. A line of the two pins may be added or extended, but not taken back."""

import importlib
import inspect
import re
from pathlib import Path

import pytest

from regraft.cli import COMMANDS, main
from regraft.pipeline.registry import Registry

TESTS = Path(__file__).parents[1]
MODULES = ["", ".shapes", ".dialects.onnx", ".dialects.openvino", ".execute", ".targets", ".testing"]
MANUAL = "".join(page.read_text(encoding="utf-8") for page in (TESTS.parent / "docs").rglob("*.md"))
# Classes that public functions hand out. Their members are promised, though not their names or constructors.
HANDED_OUT = {
    "regraft.ir.inspection": ["Quantization"],
    "regraft.execute.inspection.comparison": ["LayerError"],
    "regraft.ir.dialect": ["Dialect"],
    "regraft.ir.ops": ["OpFacts"],
    "regraft.ir.runtime": ["Session"],
    "regraft.ir.edits": ["Changes"],
    "regraft.ir.expr": ["Call"],
    "regraft.ir.model": ["Transaction"],
    "regraft.pipeline.observers": ["PassRun"],
    "regraft.pipeline.report": ["Census"],
    "regraft.rewrite.explain": ["Attempt"],
    "regraft.rewrite.journal": ["Rewrite", "RewriteScope"],
    "regraft.rewrite.sampling": ["LayerBits", "Precision"],
}


def exported():
    for module in (importlib.import_module(f"regraft{name}") for name in MODULES):
        for name in sorted(module.__all__):
            yield f"{module.__name__}.{name}", getattr(module, name)


def parameters(function):
    """The parameters as a caller sees them: their names and order, and which may be left out."""
    plain = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...)
        for p in inspect.signature(function).parameters.values()
        if p.name != "self"
    ]
    return str(inspect.Signature(plain)).replace("=Ellipsis", "=")


def public_names():
    for name, item in exported():
        yield name + (parameters(item) if inspect.isfunction(item) else "")


def commands():
    for name in COMMANDS:
        options = [p for p in main.get_command(None, name).params if p.param_type_name == "option"]
        yield " ".join(["regraft", name, *sorted(flag for p in options for flag in (*p.opts, *p.secondary_opts))])


def members(title, kind):
    names = set()
    for base in (base for base in kind.__mro__ if base.__module__.startswith("regraft")):
        assigned = re.findall(r"self\.(\w+)", inspect.getsource(base))
        names.update(vars(base), inspect.get_annotations(base), assigned)
    for name in sorted(name for name in names if not name.startswith("_")):
        member = getattr(kind, name, None)
        yield f"{title}.{name}{parameters(member) if inspect.isfunction(member) else ''}"


def classes():
    for title, item in exported():
        if inspect.isclass(item) and item.__module__.startswith("regraft"):
            if inspect.isfunction(item.__init__):
                yield title + parameters(item.__init__)
            yield from members(title, item)
    for module, names in HANDED_OUT.items():
        for name in names:
            yield from members(name, getattr(importlib.import_module(module), name))


def passes():
    registry = Registry()
    for item in filter(registry.is_built_in, registry.passes.values()):
        yield f"pass {item.name}"
        yield from (f"option {item.name}.{name}: {option.type_name}" for name, option in item.options.items())
        yield from (f"rule {item.name}/{step.name}" for step in item.steps)


def pinned(name):
    return (TESTS / "data" / name).read_text().splitlines()


def is_kept(line, present):
    """A signature may gain parameters at its end, if each of them has a default."""
    if line in present or not line.endswith(")"):
        return line in present
    longer = re.compile(re.escape(line[:-1]) + r"((, )?(\*|\w+=))+\)")
    return any(map(longer.fullmatch, present))


def test_the_public_names_and_flags_are_what_was_promised():
    assert [*public_names(), *commands()] == pinned("public_api.txt")


def test_constructors_members_passes_and_rules_are_what_was_promised():
    present = {*classes(), *passes()}
    assert [line for line in pinned("public_members.txt") if not is_kept(line, present)] == []


def test_every_pass_rule_and_option_is_pinned():
    assert set(passes()) - set(pinned("public_members.txt")) == set()


@pytest.mark.parametrize("title", [title for title, _ in exported()])
def test_each_public_name_is_in_the_docs(title):
    assert re.search(rf"\b{title.rpartition('.')[2]}\b", MANUAL)
