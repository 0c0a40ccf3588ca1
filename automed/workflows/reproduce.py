"""``automed reproduce``: a paper's method under its own protocol and leak-free, beside a search."""

import shutil
from functools import cache, partial
from pathlib import Path

from automed.data.loading import Cohort
from automed.errors import InputError
from automed.observer import Observer
from automed.options import ReproduceOptions
from automed.papers.cohort import PaperCohort, adjusted, normal_against_rest, resolved
from automed.papers.networks import NetworkRuns
from automed.papers.notes import on_copies
from automed.papers.paper import Paper, load_paper
from automed.papers.reproduction import (
    ReproductionRecord,
    run_pipelines,
    stored_reproduction,
    tabulated,
)
from automed.papers.table import Reproduction
from automed.reporting.report import write_report
from automed.results.folder import ResultsFolder, locked
from automed.results.identity import ENGINE, Request
from automed.results.storage import digest
from automed.tracking.writer import track_reproduction
from automed.tuning.space_files import load_space
from automed.tuning.workers import open_workers
from automed.workflows.describing import stored_record
from automed.workflows.finetune import cropped, training_of
from automed.workflows.search import search_cohort, space_for
from automed.workflows.sources import image_rows, open_cohort


def reproduce_paper(
    name: str, options: ReproduceOptions, observer: Observer, started: float
) -> tuple[ResultsFolder, Reproduction]:
    """Search first, since the search's folder fixes the folds. Finished work is not repeated."""
    paper = adjusted(load_paper(name), options)
    training = None
    if not paper.space:
        training = training_of(options)
    if training:
        paper = paper.model_copy(update={"features": training.backbone})
    options = resolved(paper, options)
    searched, cohort = open_for(paper, options, observer)
    space = space_for(options)
    request = Request(searched, options.search_settings, space)
    options = options.model_copy(update={"out": _folder(paper, request, options.out)})
    folder = search_cohort(searched, space, options, observer, started).folder
    jobs = options.n_jobs

    method = paper.model_dump(), (training or load_space(str(paper.space))).model_dump(), ENGINE
    record = ReproductionRecord(folder, digest(folder.header.fingerprint, method))
    with locked(folder):
        reproduction = record.read()
        if reproduction is None and training:
            crops = cache(partial(cropped, searched, folder, jobs, observer))
            runs = NetworkRuns(cohort, training, record, crops, jobs, observer.advance)
            results = runs.results(observer.say)
            reproduction = tabulated(cohort, results, record, runs.notes(results))
        elif reproduction is None:
            samples = cohort.samples(jobs, observer.advance)
            with open_workers(samples.problem, jobs, options.scheduler) as workers:
                results = run_pipelines(cohort, samples, record, workers, observer.advance)
            reproduction = tabulated(cohort, results, record, on_copies(cohort, samples, results))
        record.write(reproduction)
        write_report(stored_record(folder))
        shutil.rmtree(folder.scratch, ignore_errors=True)
        track_reproduction(folder, reproduction, record.trials, options.upload_artifacts)
    return folder, reproduction


def open_for(
    paper: Paper, options: ReproduceOptions, observer: Observer
) -> tuple[Cohort, PaperCohort]:
    """The data for the search, and for the paper's method."""
    cohort = open_cohort(str(options.dataset), options, observer)
    if options.normal or len(cohort.train.classes) > 2:
        cohort = normal_against_rest(cohort, options.normal)
        observer.say(cohort.audit.notes[-1])
    scans = None
    if paper.copies and options.features:
        scans = image_rows(cohort)
    return cohort, PaperCohort.of(paper, cohort, scans, options.seed)


def _folder(paper: Paper, request: Request, out: Path | None) -> Path:
    """The results folder. Each paper has its own, since a folder holds one reproduction."""
    folder = request.folder(out, f"{paper.name}-")
    if (other := stored_reproduction(folder)) and other.paper != paper.name:
        raise InputError(
            f"{folder.path} holds the reproduction of {other.paper}. Choose another --out."
        )
    return folder.path
