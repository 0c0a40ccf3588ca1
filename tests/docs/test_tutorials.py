"""Each command of the tutorials runs as it is printed, and each file that they name appears."""

import os
import re
import runpy
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from automed.cli.app import app

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PAGES = sorted(ROOT.glob("*.md"))  # MkDocs checks the links of the manual itself.


@pytest.fixture
def working_folder(tmp_path, in_process):
    with in_process(tmp_path):
        yield


@pytest.mark.parametrize("page", ["spreadsheet.md", "images.md", "notebook.md"])
@pytest.mark.usefixtures("working_folder")
def test_a_tutorial_runs(page):
    text = (ROOT / "docs" / "start" / page).read_text(encoding="utf-8")
    notebook = {}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, notebook)
        if language == "yaml":
            Path("study.yaml").write_text(block, encoding="utf-8")
        for line in block.splitlines() if language == "sh" else []:
            program, *arguments = shlex.split(line, comments=True)
            if program == "python":
                runpy.run_path(str(ROOT / arguments[0]), run_name="__main__")
            elif program == "cd":
                os.chdir(arguments[0])
            else:
                done = CliRunner().invoke(app, arguments, catch_exceptions=False)
                assert done.exit_code == 2 * line.endswith("# stops"), done.output
    named = re.findall(r"`([\w./-]+\.(?:csv|svg|png|html|xlsx))`", text)
    assert [name for name in named if not any(Path().rglob(name))] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
