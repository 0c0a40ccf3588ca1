"""``serve``, ``update`` and ``rollback``."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from automed.cli import flags
from automed.errors import InputError

Folder = Annotated[Path, Argument(metavar="DIR", help="A finished search's results folder.")]


def serve(
    folder: Folder,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[
        str, Option(help="Any address but loopback needs a token in AUTOMED_TOKEN.")
    ] = "127.0.0.1",
    every: Annotated[
        int, Option(min=1, help="Retrain after this many newly confirmed patients.")
    ] = 100,
    frozen: Annotated[bool, Option("--frozen", help="Never retrain.")] = False,
    max_upload: Annotated[int, Option(min=1, help="The largest request, in MB.")] = 100,
    jobs: flags.Jobs = None,
) -> None:
    """Serve a search's model as a page and an API, and retrain it as cases are confirmed."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError('The reading page needs FastAPI: run pip install ".[web]" in automed.')
    from automed.cli.display import Display
    from automed.web.server import serve
    from automed.web.settings import Settings

    serve(folder, Settings.of(host, port, every, frozen, max_upload, jobs), Display())


def update(
    context: Context,
    folder: Folder,
    table: Annotated[
        Path | None, Argument(help="New rows with their diagnoses, or a manifest of new images.")
    ] = None,
    target: flags.Target = None,
    group: flags.Group = None,
    sheet: flags.Sheet = None,
    join: flags.Join = None,
    on: flags.On = None,
    data: flags.Data = None,
    image: flags.Image = None,
    mask: flags.Mask = None,
    spacing: flags.Spacing = None,
    up: flags.Up = None,
    front: flags.Front = None,
    jobs: flags.Jobs = None,
) -> None:
    """Add confirmed cases and search again. The new model takes over if it is not worse."""
    from automed.cli.display import Display
    from automed.workflows.update import UpdateOptions, update

    with Display() as display:
        update(folder, table, UpdateOptions.among(context.params), display)


def rollback(
    folder: Folder,
    to: Annotated[int | None, Option(help="A generation.  [default: the one before]")] = None,
) -> None:
    """Make an earlier generation of a study's model the current one."""
    from automed.cli.display import Display
    from automed.workflows.update import rollback

    rollback(folder, to, Display())
