"""Each command: its arguments and its help. The work is a workflow's, imported when it runs."""

import signal
from importlib.util import find_spec
from pathlib import Path
from time import time as now
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from automed.errors import InputError

if TYPE_CHECKING:
    from automed.options import (
        EvaluateOptions,
        ExtractOptions,
        FinetuneOptions,
        ManifestOptions,
        PredictOptions,
        ReportOptions,
        ReproduceOptions,
        SearchOptions,
        UpdateOptions,
    )


Only = Annotated[str | None, Option("--dataset", help="Only the searches of this data set.")]

Folder = Annotated[Path, Argument(metavar="DIR", help="A finished search's results folder.")]

Trusted = Annotated[
    Path, Argument(help="A model.pkl or results folder that you trust: a pickle runs code.")
]
Labelled = Annotated[Path, Argument(help="New rows with their outcomes, or such a manifest.")]

_PAPERS = "sfs-svm, smote-lasso-rf, bpso-svm, skull-stacking or resnet-autoaugment."


def search(options: "SearchOptions") -> None:
    """Search for a model, estimate how it will do on new patients, and export it."""
    started = now()
    from automed.processes import started_early

    if options.dry_run or options.scheduler:
        n_workers = 0
    else:
        n_workers = options.n_jobs
    with started_early(n_workers, "automed.assessment.nested"):
        from automed.cli.display import Display, show_result
        from automed.workflows.result import SearchResult
        from automed.workflows.search import search_dataset

        with Display() as display:
            result = search_dataset(options.source, options, display, started)
    if isinstance(result, SearchResult):
        show_result(result.folder)


def datasets() -> None:
    """List the data sets and image feature sets that have names."""
    from automed.data.loading import BUILT_IN
    from automed.imaging.feature_set import SET_NAMES
    from automed.imaging.manifest import COHORTS

    for heading, named in (("Built in", BUILT_IN), ("Public, with --data DOWNLOAD", COHORTS)):
        print(f"{heading}:")
        for name, description in named.items():
            print(f"  {name:16}{description}")
    print(f"Feature sets: {SET_NAMES}")


def finetune(options: "FinetuneOptions") -> None:
    """Fine-tune a pretrained network on images, and test it on patients that it has not seen."""
    started = now()
    from automed.cli.display import Display, show_result
    from automed.workflows.finetune import finetune_dataset
    from automed.workflows.result import SearchResult

    with Display() as display:
        result = finetune_dataset(options.source, options, display, started)
    if isinstance(result, SearchResult):
        show_result(result.folder)


def report(folder: Folder, options: "ReportOptions") -> None:
    """Add SHAP values to a report, and save its figures and tables as files."""
    from automed.cli.display import Display
    from automed.workflows.report import report

    with Display() as display:
        written = report(folder, display, options)
        display.say(f"Wrote {written.report_path}, with figures/ and tables/ beside it.")


def compare(first: Folder, second: Folder) -> None:
    """Test two searches of the same patients against each other."""
    from automed.cli.display import console
    from automed.reporting.terminal import contrast_screen
    from automed.workflows.compare import compare

    contrasts = compare(first, second)
    console.print(f"First: {first}\nSecond: {second}", soft_wrap=True)
    for contrast in contrasts:
        console.print(contrast_screen((str(first), str(second)), contrast))


def leaderboard(
    dataset: Only = None,
    format: Annotated[Literal["table", "csv", "json"], Option(help="How to print it.")] = "table",
) -> None:
    """Rank this folder's searches beside the figures published on the same data."""
    from automed.cli.display import console
    from automed.files import csv_text
    from automed.reporting.leaderboard import board_table, boards, searches_of
    from automed.reporting.terminal import ranking

    rankings = boards(searches_of(dataset))
    if format == "csv":
        print(csv_text(board_table(rankings)), end="")
    elif format == "json":
        print(board_table(rankings).to_json(orient="records", indent=1, force_ascii=False))
    else:
        for name, rows in rankings.items():
            console.print(ranking(name, rows), "")


def ui(
    dataset: Only = None,
    port: Annotated[int | None, Option(min=1, max=65535, help="[default: 5000, if free]")] = None,
) -> None:
    """Start MLflow's UI on this machine only, and print links to the searches and their trials."""
    from automed.cli.display import Display
    from automed.workflows.ui import ui

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the server stops too.
    with Display() as display:
        ui(dataset, port, display)


def export(
    source: Annotated[str, Argument(metavar="DIR|RUN_ID", help="A results folder or MLflow run.")],
    out: Annotated[
        Path, Option(help="The pickle to write, or an .html page that calculates a signature.")
    ] = Path("model.pkl"),
    single: Annotated[bool, Option("--single", help="The best single pipeline.")] = False,
    trial: Annotated[int | None, Option(help="Any trial of the final study.")] = None,
    view: Annotated[str | None, Option(metavar="NAME", help="The model of one --view.")] = None,
    refit: Annotated[
        bool, Option("--refit", help="Fit it again with this version, even if it opens.")
    ] = False,
) -> None:
    """Write a search's model, or a calculator of its signature."""
    from automed.cli.display import Display
    from automed.workflows.export import export

    with Display() as display:
        export(source, out, single, trial, view, refit, display)


def predict(
    model: Trusted,
    table: Annotated[Path, Argument(help="New rows, or a manifest of new images.")],
    options: "PredictOptions",
    out: Annotated[Path, Option(help="The CSV file to write.")] = Path("predictions.csv"),
) -> None:
    """Write each new row's id, probability and class."""
    from automed.cli.display import Display
    from automed.workflows.predict import predict

    with Display() as display:
        predict(model, table, out, options, display)


def evaluate(
    model: Trusted,
    table: Labelled,
    options: "EvaluateOptions",
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For a model.pkl: the folder of its report.")
    ] = None,
) -> None:
    """Score a finished model on another cohort, and report on it."""
    from automed.cli.display import Display, console
    from automed.reporting.terminal import evaluation_screen, verdict_screen
    from automed.reporting.validation import validation_screen
    from automed.results.record import REPORT
    from automed.workflows.evaluate import evaluate, evaluate_file

    if model.is_dir() and out:
        raise InputError(
            f"With a folder, the cohort goes into its own report. Leave out --out, or give "
            f"{model / 'model.pkl'}."
        )
    with Display() as display:
        if model.is_dir():
            results, name = evaluate(model, table, options, display)
            screen, out = evaluation_screen(results, name), results.path
        else:
            screen = validation_screen(evaluate_file(model, table, out, options, display))
    console.print(screen)
    console.print(f"Report: {Path(str(out), REPORT)}", soft_wrap=True)
    if model.is_dir():
        console.print(verdict_screen(results))


def recalibrate(
    model: Trusted,
    table: Labelled,
    options: "EvaluateOptions",
    out: Annotated[Path, Option(help="The pickle to write.")] = Path("recalibrated.pkl"),
    slope: Annotated[
        bool, Option("--slope", help="Update the slope too, and not only the intercept.")
    ] = False,
) -> None:
    """Update a model's risks for another cohort."""
    from automed.cli.display import Display, console
    from automed.reporting.terminal import figures_table
    from automed.workflows.recalibrate import recalibrate

    with Display() as display:
        new, before, after = recalibrate(model, table, out, slope, options, display)
    console.print(figures_table(new.outcome, {"Before": before, "After, cross-validated": after}))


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
    from automed.web.guard import ServerSettings
    from automed.web.server import serve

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


def manifest(
    folder: Annotated[Path, Argument(help="A DICOM export, or any folder of scans and masks.")],
    options: "ManifestOptions",
    out: Annotated[Path, Option(help="The CSV file to write.")] = Path("manifest.csv"),
) -> None:
    """Find each patient's scans and masks in a folder, and list them for you to check."""
    from automed.cli.display import Display, suggest
    from automed.workflows.manifest import write_manifest

    with Display() as display:
        flags = write_manifest(folder, out, options, display)
    suggest(["extract", out, *flags, "--preview"])


def extract(
    manifest: Annotated[str, Argument(help="A manifest, a folder of images or a public cohort.")],
    options: "ExtractOptions",
    out: Annotated[Path, Option(help="The CSV file to write.")] = Path("table.csv"),
    preview: Annotated[
        bool, Option("--preview", help="Also draw the images with their outlines.")
    ] = False,
) -> None:
    """Measure images, and write a table that search takes as it is.

    The features are radiomics unless --features names others.
    """
    from automed.cli.display import Display
    from automed.workflows.extract import extract_table

    with Display() as display:
        extract_table(manifest, out, preview, options, display)


def reproduce(paper: Annotated[str, Argument(help=_PAPERS)], options: "ReproduceOptions") -> None:
    """Run a paper's method under its own protocol and leak-free, beside automed's search."""
    started = now()
    from automed.cli.display import Display, console
    from automed.reporting.terminal import reproduction_screen
    from automed.workflows.reproduce import reproduce_paper

    with Display() as display:
        folder, reproduction = reproduce_paper(paper, options, display, started)
    console.print(reproduction_screen(reproduction))
    console.print(f"Report: {folder.path / 'report.html'}", soft_wrap=True)
