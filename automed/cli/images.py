"""``extract``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from automed.cli import flags


def extract(
    context: Context,
    manifest: Annotated[str, Argument(help="A manifest, a folder of classes or a public cohort.")],
    out: Annotated[Path, Option(help="The CSV file to write.")] = Path("table.csv"),
    features: flags.Features = "radiomics",
    data: flags.Data = None,
    sheet: flags.Sheet = None,
    image: flags.Image = None,
    mask: flags.Mask = None,
    spacing: flags.Spacing = None,
    up: flags.Up = None,
    front: flags.Front = None,
    preview: Annotated[
        bool, Option("--preview", help="Also draw the images with their outlines.")
    ] = False,
    jobs: flags.Jobs = None,
) -> None:
    """Measure images, and write a table that search takes as it is."""
    from automed.cli.display import Display
    from automed.workflows.extract import extract_table
    from automed.workflows.options import ImageOptions

    options = ImageOptions.among(context.params)
    with Display() as display:
        extract_table(manifest, out, preview, options, display)
