"""MkDocs hook that fills the reference pages from the code, at each ``<!-- name -->``."""

from pathlib import Path

import yaml
from typer.main import get_command
from typer.testing import CliRunner

import automed
from automed.cli.app import app


def commands():
    for name in get_command(app).commands:
        shown = CliRunner().invoke(app, [name, "--help"], prog_name="automed", terminal_width=100)
        yield f"## {name}\n\n```text\n{shown.output}```"


def python():
    for module in (automed, automed.selection):
        for name in module.__all__:
            yield f"::: {getattr(module, name).__module__}.{name}"


def references():
    works = Path(automed.__file__).parent / "reporting" / "references.yaml"
    yield from sorted(yaml.safe_load(works.read_bytes()).values())


def on_page_markdown(markdown, **_):
    for part in (commands, python, references):
        if (mark := f"<!-- {part.__name__} -->") in markdown:
            markdown = markdown.replace(mark, "\n\n".join(part()))
    return markdown
