"""``search`` and ``datasets``."""

from time import time as now
from typing import Annotated

from typer import Context, Option

from automed.cli import flags


def search(
    context: Context,
    dataset: flags.Dataset,
    target: flags.Target = None,
    positive: flags.Positive = None,
    group: flags.Group = None,
    no_group: flags.NoGroup = False,
    id: flags.Id = None,
    drop: flags.Drop = None,
    keep: flags.Keep = None,
    sheet: flags.Sheet = None,
    join: flags.Join = None,
    on: flags.On = None,
    site: flags.Site = None,
    test: flags.Test = None,
    test_site: flags.TestSite = None,
    test_ids: flags.TestIds = None,
    features: flags.Features = None,
    data: flags.Data = None,
    image: flags.Image = None,
    mask: flags.Mask = None,
    spacing: flags.Spacing = None,
    up: flags.Up = None,
    front: flags.Front = None,
    space: Annotated[
        str, Option(help="quick, default, thorough, signature or a YAML file.")
    ] = "default",
    max_features: Annotated[
        int | None, Option(help="The most terms in a signature.  [default: 10]")
    ] = None,
    view: Annotated[
        list[str] | None, Option(help="Also search only some columns: 'clinical=age,lab_*'.")
    ] = None,
    comparator: Annotated[
        list[str] | None, Option(help="A column with a reader's score, to compare with.")
    ] = None,
    metric: Annotated[str, Option(help="What trials are ranked by.")] = "roc_auc",
    threshold: flags.Threshold = "youden",
    trials: flags.Trials = None,
    time: Annotated[float | None, Option(help="Seconds for the whole command.")] = None,
    folds: Annotated[int, Option(help="Outer folds.")] = 5,
    repeats: Annotated[int, Option(help="Times to repeat the outer folds.")] = 1,
    seed: flags.Seed = 0,
    jobs: flags.Jobs = None,
    scheduler: Annotated[str | None, Option(help="A Dask scheduler: tcp://HOST:8786.")] = None,
    trial_timeout: Annotated[float, Option(help="Seconds after which a trial fails.")] = 600,
    out: flags.OutFolder = None,
    upload_artifacts: flags.UploadArtifacts = False,
    dry_run: flags.DryRun = False,
) -> None:
    """Search for a model, estimate how it will do on new patients, and export it."""
    started = now()
    from automed.cli.display import Display, show_result
    from automed.workflows.options import SearchOptions
    from automed.workflows.search import SearchResult, search_dataset

    options = SearchOptions.among(context.params)
    with Display() as display:
        result = search_dataset(dataset, options, display, started)
    if isinstance(result, SearchResult):
        show_result(result.folder)


def datasets() -> None:
    """List the data sets and image feature sets that have names."""
    from automed.data.builtin import BUILT_IN
    from automed.imaging.feature_set import SET_NAMES
    from automed.imaging.manifest import COHORTS

    for heading, named in (("Built in", BUILT_IN), ("Public, with --data DOWNLOAD", COHORTS)):
        print(f"{heading}:")
        for name, description in named.items():
            print(f"  {name:16}{description}")
    print(f"Feature sets: {SET_NAMES}")
