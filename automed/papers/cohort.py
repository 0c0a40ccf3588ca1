"""The data that a paper's method learns from: the cohort, and the copies that the paper makes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from automed.assessment.nested import check_enough_patients, nested_problem
from automed.data.dataset import Dataset
from automed.data.loading import Cohort
from automed.data.samples import Encoder
from automed.errors import InputError
from automed.imaging.rows import ManifestRow
from automed.papers.copies import copies_of_each, measure_copies, rarer_class, with_copies
from automed.papers.paper import Paper
from automed.papers.plan import PaperSamples
from automed.papers.preparation import without_outliers
from automed.processes import results_in_order
from automed.tuning.problem import Problem
from automed.tuning.space_files import load_space
from automed.tuning.workers import open_workers

_NINE = ("CI", "CVAI", "AMWR", "APWR", "LRHR", "CR", "CPS", "CES", "NCES")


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
        data, test = cohort.train, cohort.test if paper.protocols[0].official else None
        check_enough_patients(data)
        if len(data) > paper.most_rows:
            raise InputError(
                f"The method of {paper.name} would take hours on {len(data):,} rows. "
                f"Give a sample of at most {paper.most_rows:,}."
            )
        if nine := paper.copies and _nine_columns(data):
            data = replace(data, features=data.features[nine], feature_sets={})
        scans = scans[: len(data)] if nine and scans else None
        chosen = cls(
            paper, data, test, scans, bool(cohort.public) and cohort.public == paper.dataset, seed
        )
        if paper.removes_outliers:
            without_outliers(chosen.problem(), np.arange(len(data)))
        return chosen

    def problem(self) -> Problem:
        """The data's rows, followed by the official test rows."""
        data, space = self.data, load_space(str(self.paper.space)).adapted(len(self.data))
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
        problem, labels, measured = self.problem(), self.data.labels, None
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
