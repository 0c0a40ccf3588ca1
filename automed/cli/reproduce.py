"""``reproduce``."""

from time import time as now
from typing import Annotated

from typer import Argument, Context, Option

from automed.cli import flags

_PAPERS = "sfs-svm, smote-lasso-rf, bpso-svm, skull-stacking or resnet-autoaugment."
_DATA = "The paper's data set or, as a stand-in, any table, manifest or folder of images."


def reproduce(
    context: Context,
    paper: Annotated[str, Argument(help=_PAPERS)],
    data: Annotated[str | None, Option(help=_DATA)] = None,
    dataset: Annotated[
        str | None,
        Option(help="As in search, such as ddti; --data is then the folder of its images."),
    ] = None,
    target: flags.Target = None,
    positive: flags.Positive = None,
    normal: Annotated[
        str | None, Option(help="Of three or more classes, the one to set against the rest.")
    ] = None,
    group: flags.Group = None,
    no_group: flags.NoGroup = False,
    id: flags.Id = None,
    drop: flags.Drop = None,
    keep: flags.Keep = None,
    sheet: flags.Sheet = None,
    join: flags.Join = None,
    on: flags.On = None,
    features: flags.Features = None,
    image: flags.Image = None,
    mask: flags.Mask = None,
    spacing: flags.Spacing = None,
    up: flags.Up = None,
    front: flags.Front = None,
    splits: Annotated[
        int | None, Option(help="Times to repeat a protocol that is one random split.")
    ] = None,
    grid: Annotated[
        int | None, Option(help="Settings to try from each of the paper's grids.")
    ] = None,
    backbone: flags.Backbone = None,
    epochs: flags.Epochs = None,
    policies: flags.Policies = None,
    sampler: flags.Sampler = None,
    trials: Annotated[
        int | None, Option(help="Pipelines that automed's search tries in each study.")
    ] = None,
    folds: Annotated[int, Option(help="Outer folds of the leak-free columns.")] = 5,
    seed: flags.Seed = 0,
    jobs: flags.Jobs = None,
    out: flags.OutFolder = None,
    upload_artifacts: flags.UploadArtifacts = False,
) -> None:
    """Run a paper's method under its own protocol and leak-free, beside automed's search."""
    started = now()
    from automed.cli.display import Display, console
    from automed.workflows.reproduce import reproduce_paper
    from automed.workflows.reproduce_data import ReproduceOptions
    from automed.workflows.reproduce_screen import reproduction_screen

    options = ReproduceOptions.among(context.params)
    with Display() as display:
        folder, reproduction = reproduce_paper(paper, options, display, started)
    console.print(reproduction_screen(reproduction))
    console.print(f"Report: {folder.path / 'report.html'}", soft_wrap=True)
