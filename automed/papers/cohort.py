"""The data that a paper's method learns from: the cohort, and the copies that the paper makes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from automed.assessment.nested import check_enough_patients, nested_problem
from automed.data.dataset import Dataset
from automed.data.extracted import EXTRACTION
from automed.data.loading import BUILT_IN, Cohort, outcome_fields
from automed.data.samples import Encoder
from automed.errors import InputError
from automed.imaging.cranial.head import load_head
from automed.imaging.cranial.indices import paper_copy_features
from automed.imaging.manifest import COHORTS, open_manifest
from automed.imaging.rows import ManifestRow, row_faults
from automed.options import ReproduceOptions, Training
from automed.outcomes.classes import Classes
from automed.papers.paper import CopyCounts, Paper
from automed.papers.run import PaperSamples
from automed.papers.study import without_outliers
from automed.processes import results_in_order
from automed.tables.names import listing, match_names
from automed.tuning.problem import Problem
from automed.tuning.space_files import load_space
from automed.tuning.workers import open_workers

_NORMAL = ("normal", "control", "healthy")
_LIKE_A_PATH = r"[/\\]|\.[A-Za-z]{2,4}$"

_NINE = ("CI", "CVAI", "AMWR", "APWR", "LRHR", "CR", "CPS", "CES", "NCES")


def adjusted(paper: Paper, options: ReproduceOptions) -> Paper:
    """The paper with the user's numbers of splits and settings."""
    main, *others = paper.protocols
    if options.splits and main.test_share is None:
        raise InputError(f"The protocol of {paper.name} is not a random split. Leave out --splits.")
    if options.grid and paper.grid == 1:
        raise InputError(f"{paper.name} searches no grid of settings. Leave out --grid.")
    for_networks = options.model_dump(include=set(Training.model_fields), exclude_unset=True)
    if paper.space and for_networks:
        raise InputError(f"{paper.name} trains no network. Leave out --{min(for_networks)}.")
    main = main.model_copy(update={"splits": options.splits or main.splits})
    changed = {"protocols": [main, *others], "grid": options.grid or paper.grid}
    return paper.model_copy(update=changed)


def resolved(paper: Paper, options: ReproduceOptions) -> ReproduceOptions:
    """The options for ``search``, with ``dataset`` filled in, and ``features`` for images."""
    dataset, data = options.dataset, options.data
    if dataset is None and data is not None:
        cohort = _cohort_in(data)
        dataset = cohort or str(data)
        if not cohort:
            data = None
    if dataset is None and paper.dataset not in BUILT_IN:
        download = ""
        if paper.dataset:
            download = f"the folder of the {paper.dataset} download, or "
        other = "manifest of images"
        if paper.space:
            other = "table or manifest, such as wdbc,"
        raise InputError(
            f"{paper.name} needs --data, as its data ({paper.studied}) are not shipped. "
            f"Give {download}any {other} as a stand-in."
        )
    options = options.model_copy(update={"dataset": dataset or paper.dataset, "data": data})
    if paper.space is None and not _holds_images(options):
        raise InputError(
            f"{paper.name} trains networks, and {options.dataset} lists no images. Give a manifest "
            "(with --image COLUMN), a folder of images, or the breakhis download."
        )
    if options.features is None and _holds_images(options):
        return options.model_copy(update={"features": paper.features})
    return options


def _cohort_in(folder: Path) -> str | None:
    """The public cohort that the folder is a download of."""
    marks = {
        "cbis-ddsm": "calc_case_description_*.csv",
        "ddti": "[0-9]*.xml",
        "breakhis": "SOB_*.png",
    }
    for name, pattern in marks.items():
        if folder.is_dir() and any(folder.rglob(pattern)):
            return name
    return None


def _holds_images(options: ReproduceOptions) -> bool:
    source = str(options.dataset)
    if source in BUILT_IN:
        return False
    if source in COHORTS or Path(source).is_dir() or options.image or options.data:
        return True
    manifest = open_manifest(source, None, options.sheet)
    column = match_names(["image"], manifest.table.columns).get("image")
    if EXTRACTION in manifest.table or not column:
        return False
    # A table of features may name its rows in a column "image", without any such files.
    return bool(manifest.table[column].str.contains(_LIKE_A_PATH, na=False).any())


def normal_against_rest(cohort: Cohort, normal: str | None) -> Cohort:
    """The cohort with two classes. The last note of its audit says which is normal."""
    names = [str(name) for name in cohort.train.classes]
    found = [name for name in names if name.lower() in ([normal.lower()] if normal else _NORMAL)]
    if len(found) != 1 or cohort.test is not None:
        raise InputError(
            f"The papers compare two classes. Name one of {listing(names)} with --normal, "
            "and the others count as abnormal."
        )
    labels = (cohort.train.labels != names.index(found[0])).astype(int)
    train = replace(cohort.train, labels=labels, outcome=Classes(["normal", "abnormal"]))
    note = f"'{found[0]}' counts as normal, and every other class as abnormal."
    changed = outcome_fields(train, cohort.audit.target) | {"notes": [*cohort.audit.notes, note]}
    return replace(
        cohort,
        train=train,
        public=None,
        audit=cohort.audit.model_copy(update=changed),
    )


def rarer_class(labels: np.ndarray) -> int:
    """The class whose copies the paper thins. If both are equal in size, the positive one."""
    negatives, positives = np.bincount(labels)
    return int(positives <= negatives)


def copies_of_each(labels: np.ndarray, paper: CopyCounts, seed: int) -> np.ndarray:
    """How many copies each row gets, so that the classes end in the paper's proportions."""
    rare = rarer_class(labels)
    counts = np.zeros(len(labels), dtype=int)
    scale = np.sum(labels != rare) / paper.common
    for label, total in ((rare, paper.rare_rows), (1 - rare, paper.common_rows)):
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(labels == label))
        np.add.at(counts, np.resize(rows, round(total * scale) - len(rows)), 1)
    return counts


def measure_copies(
    scan: ManifestRow, count: int, thinned: bool, seed: int
) -> list[dict[str, float]]:
    """The nine indices of each of a scan's copies."""
    random = np.random.default_rng([seed, scan.number])
    with row_faults():
        head = load_head(scan.image_input())
        return [paper_copy_features(head, random, thinned) for _ in range(count)]


def with_copies(
    problem: Problem, counts: np.ndarray, measured: Sequence[Sequence[float]] | None
) -> tuple[Problem, np.ndarray]:
    """The problem with the copies appended, and the index of each row's original.

    Without ``measured`` features, a copy is an exact duplicate.
    """
    originals = np.arange(len(counts))
    origins = np.concatenate([originals, np.repeat(originals, counts)])
    problem, X = replace(problem, samples=problem.samples.take(origins)), problem.samples.X
    if measured is not None:
        problem = problem.with_samples(X=np.vstack([X, measured]))
    return problem, origins


@dataclass(frozen=True)
class PaperCohort:
    """The input of a paper's method. ``scans`` lists each row's head scan, if there is one."""

    paper: Paper
    data: Dataset
    test: Dataset | None
    scans: list[ManifestRow] | None
    is_papers_own: bool
    seed: int

    @classmethod
    def of(
        cls,
        paper: Paper,
        cohort: Cohort,
        scans: list[ManifestRow] | None,
        seed: int,
    ) -> Self:
        """Refuse data that the method cannot use, before any search starts."""
        data = cohort.train
        test = None
        if paper.protocols[0].official:
            test = cohort.test
        check_enough_patients(data)
        if len(data) > paper.most_rows:
            raise InputError(
                f"The method of {paper.name} would take hours on {len(data):,} rows. "
                f"Give a sample of at most {paper.most_rows:,}."
            )
        if nine := paper.copies and _nine_columns(data):
            data = replace(data, features=data.features[nine], feature_sets={})
        if nine and scans:
            scans = scans[: len(data)]
        else:
            scans = None
        chosen = cls(
            paper, data, test, scans, bool(cohort.public) and cohort.public == paper.dataset, seed
        )
        if paper.removes_outliers:
            without_outliers(chosen.problem(), np.arange(len(data)))
        return chosen

    def problem(self) -> Problem:
        """The data's rows, followed by the official test rows."""
        data = self.data
        space = load_space(str(self.paper.space)).adapted(len(self.data))
        data = replace(data, sites=None)  # No paper takes account of sites.
        problem = nested_problem(data, np.empty((0, len(data))), space, "accuracy", self.seed)
        if self.test is None:
            return problem
        return problem.with_samples(
            X=np.vstack(
                [problem.samples.X, Encoder.of(data.features).transform(self.test.features)]
            ),
            labels=np.concatenate([data.labels, self.test.labels]),
            groups=np.concatenate([data.groups, data.groups.max() + 1 + self.test.groups]),
        )

    def samples(self, jobs: int, advance: Callable[[str, float, float], None]) -> PaperSamples:
        problem = self.problem()
        labels = self.data.labels
        measured = None
        if self.paper.copies is None:
            return PaperSamples(problem, np.arange(len(labels)))
        counts = copies_of_each(labels, self.paper.copies, self.seed)
        if self.scans:
            tasks = [
                partial(_copy_head, scan, count, label == rarer_class(labels), self.seed)
                for scan, count, label in zip(self.scans, counts, labels, strict=True)
            ]
            measured = []
            with open_workers(problem, jobs) as workers:  # A cluster may not have the files.
                for done, copies in enumerate(results_in_order(workers, tasks), 1):
                    measured += [[copy[name] for name in _NINE] for copy in copies]
                    advance("Copying heads", done, len(tasks))
        return PaperSamples(*with_copies(problem, counts, measured))


def _copy_head(
    scan: ManifestRow, count: int, thinned: bool, seed: int, workspace: object
) -> list[dict]:
    return measure_copies(scan, count, thinned, seed)


def _nine_columns(data: Dataset) -> list[str]:
    for prefix in ("cranial-paper", "cranial"):
        columns = [f"{prefix}.{name}" for name in _NINE]
        if set(columns) <= set(data.features.columns):
            return columns
    return []
