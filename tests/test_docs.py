"""Runs what the README and the docs show, page by page, in a folder that holds a copy of examples/.

Python blocks of one page share a namespace. In a shell block, each line that starts with `regraft` is run, and must
fail if it ends in `# fails`. A block whose first line is a comment with a file name is written to that file.
The lines of an `output` block must be among those that the last command printed. After `pip install -e .`, the earlier
commands must work as they did before.
"""

import re
import runpy
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from support import cli

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"# ([\w/.-]+\.(?:py|toml|onnxtxt))\n")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@each_page
def test_snippets_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns(".*", "__pycache__"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    namespace, printed, succeeded = {"__name__": "__main__"}, "", []
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if named := FILE_NAME.match(code):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, f"<{page.name}>", "exec"), namespace)
        elif language == "output":
            shown = {" ".join(line.split()) for line in code.splitlines()} - {"", "..."}
            assert shown <= {" ".join(line.split()) for line in printed.splitlines()}, printed
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("regraft "):
                    printed = run(line)
                    succeeded += [] if line.endswith("# fails") else [(line, printed)]
                elif line == "pip install -e .":
                    install(tmp_path, monkeypatch)
                    for earlier, before in succeeded:
                        if earlier.startswith("regraft test-rules"):
                            run(f"{earlier} --cases 10")  # a full search takes long
                        else:
                            assert run(earlier) == before
                elif line.startswith("pytest test_"):
                    assert any(name.startswith("test_") for name in runpy.run_path(line.split()[1]))


def run(line):
    result = cli(*shlex.split(line, comments=True)[1:])
    assert result.exit_code == line.endswith("# fails"), f"{line}\n{result.output}"
    return result.output


def install(folder, monkeypatch):
    """What pip leaves of the project in this folder, as far as regraft looks: its name and its entry points."""
    settings = tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))
    project = settings["project"]
    metadata = folder / "site" / f"{project['name'].replace('-', '_')}-{project['version']}.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    with (metadata / "entry_points.txt").open("w") as file:
        for group, entries in project["entry-points"].items():
            file.writelines([f"[{group}]\n", *(f"{name} = {module}\n" for name, module in entries.items())])
    monkeypatch.syspath_prepend(metadata.parent)
    for module in settings["tool"]["setuptools"]["py-modules"]:
        monkeypatch.setitem(sys.modules, module, None)  # so that the module is forgotten after the test
        del sys.modules[module]


@each_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\(([^)\s]+)\)", BLOCK.sub("", page.read_text(encoding="utf-8"))):
        if not link.startswith("http"):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), link
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}, link
