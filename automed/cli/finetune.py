"""``finetune``."""

from time import time as now
from typing import Annotated

from typer import Context, Option

from automed.cli import flags


def finetune(
    context: Context,
    dataset: Annotated[str, Option(help="A manifest, a folder of images or a public cohort.")],
    augment: Annotated[str, Option(help="none, manual, or auto for a searched policy.")] = "manual",
    target: flags.Target = None,
    positive: flags.Positive = None,
    group: flags.Group = None,
    no_group: flags.NoGroup = False,
    id: flags.Id = None,
    sheet: flags.Sheet = None,
    join: flags.Join = None,
    on: flags.On = None,
    site: flags.Site = None,
    test: flags.Test = None,
    test_site: flags.TestSite = None,
    test_ids: flags.TestIds = None,
    data: flags.Data = None,
    image: flags.Image = None,
    mask: flags.Mask = None,
    backbone: flags.Backbone = None,
    epochs: flags.Epochs = None,
    learning_rate: Annotated[
        float | None, Option(help="The backbone's.  [default: 0.0001]")
    ] = None,
    policies: flags.Policies = None,
    sampler: flags.Sampler = None,
    metric: Annotated[str, Option(help="What policies are ranked by.")] = "roc_auc",
    threshold: flags.Threshold = "youden",
    seed: flags.Seed = 0,
    jobs: Annotated[int | None, Option(help="Threads.  [default: one a core, up to 8]")] = None,
    out: flags.OutFolder = None,
    upload_artifacts: flags.UploadArtifacts = False,
    dry_run: flags.DryRun = False,
) -> None:
    """Fine-tune a pretrained network on images, and test it on patients that it has not seen."""
    started = now()
    from automed.cli.display import Display, show_result
    from automed.workflows.finetune import FinetuneOptions, SearchResult, finetune_dataset

    with Display() as display:
        result = finetune_dataset(dataset, FinetuneOptions.among(context.params), display, started)
    if isinstance(result, SearchResult):
        show_result(result.folder)
