"""The examples and the docs' code all run."""

import re
import shlex
from importlib.util import find_spec
from pathlib import Path

import pytest
import warm

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def skip_without_extras(code):
    for name in re.findall(r"^import (torch|optax)$", code, re.MULTILINE):
        if not find_spec(name):
            pytest.skip(f"{name} is not installed")


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example(script, tmp_path):
    skip_without_extras(script.read_text(encoding="utf-8"))
    code = f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')"
    assert warm.Program(code, tmp_path).output() or any(tmp_path.iterdir())


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_page(page, tmp_path):
    """Python blocks run as one program, after one that starts with "# NAME.py" is saved as that.

    Then each `voptim` line of a console block runs. Those in sh blocks need downloads or hours.
    """
    text = page.read_text(encoding="utf-8")
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    programs = [code for language, code in blocks if language == "python"]
    for code in programs:
        if name := re.match(r"# (\w+\.py)\n", code):
            (tmp_path / name[1]).write_text(code, encoding="utf-8")
    skip_without_extras("\n".join(programs))
    warm.Program("\n".join(programs), tmp_path).output()
    for line in "".join(code for language, code in blocks if language == "console").splitlines():
        if line.startswith("voptim "):
            warm.voptim(shlex.split(line, comments=True)[1:], tmp_path).output()
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists(), link
