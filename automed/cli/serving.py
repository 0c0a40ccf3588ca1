"""``serve``, ``update`` and ``rollback``."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from automed.errors import InputError

if TYPE_CHECKING:
    from automed.options import UpdateOptions

Folder = Annotated[Path, Argument(metavar="DIR", help="A finished search's results folder.")]


def serve(
    folder: Folder,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[
        str, Option(help="An address for other machines needs a token in AUTOMED_TOKEN.")
    ] = "127.0.0.1",
    every: Annotated[
        int, Option(min=1, help="Retrain after this many newly confirmed patients.")
    ] = 100,
    frozen: Annotated[bool, Option("--frozen", help="Never retrain.")] = False,
    max_upload: Annotated[int, Option(min=1, help="The largest request, in MB.")] = 100,
    jobs: Annotated[int | None, Option(help="Cores to use. Without it: all, up to 8.")] = None,
) -> None:
    """Serve a search's model as a page and an API, and retrain it as cases are confirmed."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError('The reading page needs FastAPI: run pip install ".[web]" in automed.')
    from automed.cli.display import Display
    from automed.web.server import serve
    from automed.web.settings import ServerSettings

    serve(folder, ServerSettings(host, port, every, frozen, max_upload, jobs), Display())


def update(
    folder: Folder,
    options: "UpdateOptions",
    table: Annotated[
        Path | None, Argument(help="New rows with their diagnoses, or a manifest of new images.")
    ] = None,
) -> None:
    """Add confirmed cases and search again. The new model is used if it is not worse."""
    from automed.cli.display import Display
    from automed.workflows.update import update

    with Display() as display:
        update(folder, table, options, display)


def rollback(
    folder: Folder,
    to: Annotated[int | None, Option(help="A generation.  [default: the one before]")] = None,
) -> None:
    """Make an earlier generation of a study's model the current one."""
    from automed.cli.display import Display
    from automed.workflows.update import rollback

    rollback(folder, to, Display())
