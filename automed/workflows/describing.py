"""Completing a folder's record, and having its report written.

Each fact is worked out here once and stored. A folder of an earlier format has no details, so they
are made from its data when they are first needed.
"""

import json
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import TypeAdapter
from threadpoolctl import threadpool_limits

from automed import __version__
from automed.assessment.clinical import clinical_ratios
from automed.assessment.description import TableOneMaker, cohort_size, feature_facts, sample_sizes
from automed.assessment.history import Preparation, preparation_facts, trial_facts
from automed.assessment.nested import Nested, forced_columns, outer_studies
from automed.assessment.scoring import external_scores, one_cohort, p_between_cohorts, performance
from automed.assessment.searching import view_columns
from automed.assessment.subgroups import Grouping, by_subgroup
from automed.data.dataset import Dataset
from automed.data.samples import UNKNOWN_SITE
from automed.facts.cohort import CohortFacts, Flow, Names
from automed.facts.estimates import (
    VIEW,
    WINNER,
    Evaluation,
    ExternalCohort,
    Subgroups,
    Subset,
    model_key,
)
from automed.facts.performance import Performance
from automed.facts.search import FINAL, FeatureFacts
from automed.files import write_csv
from automed.imaging.extractor import Extractor, extraction_methods
from automed.model.formula import harmonised, signature_facts
from automed.observer import Observer
from automed.options import Presentation, Training, View
from automed.outcomes.base import HeldOut
from automed.outcomes.classes import patient_level
from automed.reporting.report import write_report
from automed.results.folder import EvaluationFolder, ResultsFolder
from automed.results.record import MANUSCRIPT, Details, Record, Summary, TrainingFacts
from automed.results.storage import write_model
from automed.results.working_folder import uses_now
from automed.statistics.splits import TEST, TRAIN, VALIDATION, count_patients
from automed.steps.harmonisation import combat_among
from automed.training.finetuning import training_methods
from automed.tuning.trial import POLICY, Trial
from automed.tuning.workspace import Workspace
from automed.workflows.manuscript import write_for_manuscript
from automed.workflows.refit import stored_problem

# The fitted steps that a study's pipelines began with: in the search itself, or in a view's.
FittedSteps = Callable[[str, View | None], Preparation]

_TABLES = ("selected", "shap", "epochs", "policy")


class ScoredCohort(NamedTuple):
    """``evaluation`` is ``None`` for a cohort of ``--test`` or ``--test-site``."""

    data: Dataset
    models: dict[str, HeldOut]
    evaluation: Evaluation | None = None


def conclude(
    folder: ResultsFolder, summary: Summary, started: float, nested: Nested | None = None
) -> None:
    """Write the details and the report, and last the summary, which marks the search's end."""

    def steps_of(study: str, view: View | None) -> Preparation:
        assert nested is not None
        if view:
            return nested.views[view.name].studies[study].preparation
        return nested.studies[study].preparation

    folder.details_path.unlink(missing_ok=True)  # Those from before a repair.
    describer = Describer(folder, summary, steps_of)
    with _errors_as_warnings():
        record = describer.record()
        _write_ratios(record)
        folder.write_details(record.details)
        write_report(record)
    write_model(
        folder.summary_path, describer.summary.model_copy(update={"seconds": time.time() - started})
    )


def updated_record(folder: ResultsFolder, complete: bool = False) -> Record:
    """A finished search's record, with the cohorts and the options that its folder has now."""
    describer = Describer(folder, folder.summary)
    record = describer.record(complete)
    folder.write_details(record.details)
    describer.store_summary()
    return record


def update_report(folder: ResultsFolder, observer: Observer) -> None:
    """Write the page again and, if ``automed report`` has run, all that it wrote."""
    describer = Describer(folder, folder.summary)
    is_complete = (folder.path / MANUSCRIPT).is_file() or (folder.path / "tables").is_dir()
    with _errors_as_warnings():
        record = describer.record(is_complete)
        folder.write_details(record.details)
        describer.store_summary()
        if is_complete:
            write_for_manuscript(folder, record, observer)
        else:
            write_report(record)


def restore_report(folder: ResultsFolder, given: Presentation, observer: Observer) -> None:
    """Write the report and its details again if they are lost, or if the options have changed."""
    is_whole = folder.report_path.is_file() and b"</html>" in folder.report_path.read_bytes()
    if folder.header.version == __version__ and folder.details is None:
        is_whole = False
    if folder.update_presentation(given) or not is_whole:
        update_report(folder, observer)


def stored_record(folder: ResultsFolder) -> Record:
    """A finished search's record as it is. Nothing is written."""
    if details := folder.details:
        return _record(folder, folder.summary, details)
    return Describer(folder, folder.summary).record()


@contextmanager
def _errors_as_warnings() -> Iterator[None]:
    """An error in a figure must not lose a finished search."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        # Not through the observer: the tests turn this warning into an error.
        warnings.warn(f"The report could not be written ({error!r}).", RuntimeWarning, stacklevel=1)


def _record(
    folder: ResultsFolder, summary: Summary, details: Details, complete: bool = False
) -> Record:
    header = folder.header
    tables = {name: folder.outputs.table(name) for name in _TABLES}
    return Record(
        path=folder.path,
        header=header,
        summary=summary,
        details=details,
        presentation=folder.presentation,
        tables={name: table for name, table in tables.items() if table is not None},
        uses=uses_now(header, summary),
        complete=complete,
    )


def _write_ratios(record: Record) -> None:
    paths = {WINNER: record.path}
    for view in record.header.settings.views:
        paths[model_key(VIEW, view.name)] = record.path / view.folder
    for key in record.summary.formulas:
        table = record.details.signatures[key].table()
        write_csv(paths[key] / f"{record.outcome.effects.name.replace('-', '_')}.csv", table)


def _rounded(facts: object) -> object:
    """Without the last digits, which differ between computers.

    >>> _rounded({"p": 0.6259798684886408}) == _rounded({"p": 0.6259798684886406})
    True
    """
    text = TypeAdapter(object).dump_json(facts)
    return json.loads(text, parse_float=lambda number: f"{float(number):z.9f}")


def _sites(data: Dataset) -> list[str]:
    if data.sites is None:
        return []
    return sorted(set(data.sites) - {UNKNOWN_SITE})


class Describer:
    """Works out the facts that a folder's summary and details lack, and keeps those they have.

    Parameters
    ----------
    folder : ResultsFolder
    summary : Summary
    steps_of : callable, default=None
        The search's own fitted steps. Without it they are fitted again, if they are needed.

    Attributes
    ----------
    summary : Summary
        With each cohort and subgroup that the folder has now.
    """

    def __init__(
        self, folder: ResultsFolder, summary: Summary, steps_of: FittedSteps | None = None
    ) -> None:
        self._folder = folder
        self._header = folder.header
        self._given = folder.presentation
        self._steps_of = steps_of or cache(self._fit_steps_again)
        self._data, self._held_out, _ = self._in_unit(
            folder.inputs.data(), folder.outputs.held_out()
        )
        self._test: ScoredCohort | None = None
        if summary.test:
            self._test = self._in_unit(folder.inputs.data(True), folder.outputs.held_out(True))
        self._cohorts = self._scored_cohorts()
        self._before = summary
        self.summary = self._with_cohorts(summary)

    def store_summary(self) -> None:
        """Write the summary if a cohort, a subgroup or the unit of time has changed."""
        before, now = (
            _rounded([each.named_cohorts, each.subgroups, each.time_unit])
            for each in (self._before, self.summary)
        )
        if now != before:
            write_model(self._folder.summary_path, self.summary)

    def record(self, complete: bool = False) -> Record:
        """With ``complete``, it has each cohort's curves, and Table 1 has every feature."""
        details = self._folder.details
        if details is None or details.time_unit != self._given.time_unit:
            details = self._details()
        kept = {name: each for name, each in details.cohorts.items() if self._is_unchanged(name)}
        details.cohorts = {}
        for name, cohort in self.summary.named_cohorts.items():
            if name in kept:
                details.cohorts[name] = kept[name]
            elif cohort.evaluation or complete:
                details.cohorts[name] = self._performance(self._cohorts[name].models, cohort)
        details.patients = self._patients(details.features, complete)
        return _record(self._folder, self.summary, details, complete)

    def _in_unit(
        self, data: Dataset, models: dict[str, HeldOut], evaluation: Evaluation | None = None
    ) -> ScoredCohort:
        outcome = data.outcome.in_unit(self._given.time_unit)
        models = {key: replace(each, outcome=outcome) for key, each in models.items()}
        return ScoredCohort(replace(data, outcome=outcome), models, evaluation)

    # The part of the summary that can grow after the search.

    def _scored_cohorts(self) -> dict[str, ScoredCohort]:
        """The search's test cohorts, and then those that were evaluated later."""
        cohorts = {}
        if test := self._test:
            names = test.data.cohort_names
            for name in dict.fromkeys(names):
                rows = np.flatnonzero(names == name)
                cohorts[name] = ScoredCohort(*one_cohort(test.data, test.models, rows))
        for each in EvaluationFolder.all_of(self._folder):
            about = each.about()
            cohorts[about.name] = self._in_unit(each.data(), each.held_out(), about)
        return cohorts

    def _is_unchanged(self, name: str) -> bool:
        """Whether the earlier summary had this cohort. A later one can be deleted and replaced."""
        before = self._before.cohorts.get(name)
        now = self._cohorts.get(name)
        return before is not None and now is not None and before.evaluation == now.evaluation

    def _with_cohorts(self, summary: Summary) -> Summary:
        summary = summary.model_copy(deep=True)
        summary.time_unit = self._given.time_unit
        summary.subgroups = self._subgroups(ScoredCohort(self._data, self._held_out))
        if summary.test and self._test:
            summary.test.subgroups = self._subgroups(self._test)
        earlier = summary.cohorts
        summary.cohorts = {}
        for name, scored in self._cohorts.items():
            scores: Subset
            if summary.test and not scored.evaluation and len(scored.data) == summary.test.rows:
                scores = summary.test
            elif self._is_unchanged(name):
                scores = earlier[name]
            else:
                scores = external_scores(scored.data, scored.models)
            cases = scored.data.outcome.count_cases(scored.data.labels, scored.data.groups)
            cohort = ExternalCohort.model_validate(
                dict(scores) | {"cases": cases, "evaluation": scored.evaluation}
            )
            if scored.evaluation:
                cohort.subgroups = self._subgroups(scored)
            summary.cohorts[name] = cohort
        return summary

    def _subgroups(self, scored: ScoredCohort) -> dict[str, Subgroups]:
        found = {}
        for text in self._given.subgroup:
            members = Grouping.parse(text, self._data).members(scored.data)
            subgroups = by_subgroup(scored.models[WINNER], members)
            if len(subgroups.levels) > 1:
                found[text] = subgroups
        return found

    # The details that never change.

    def _details(self) -> Details:
        data = self._data
        summary = self.summary
        factor = self._held_out[WINNER].variance_factor
        details = Details(
            time_unit=self._given.time_unit,
            held_out=self._performance(self._held_out, summary),
            test=None,
            outcome_methods=data.outcome.methods(data.labels, data.groups, factor),
        )
        if self._test and summary.test:
            details.test = self._performance(self._test.models, summary.test)
        if summary.repeats:
            spread = pd.DataFrame(summary.repeats).agg(["mean", "std"]).rename({"std": "SD"})
            details.over_repeats = spread.to_dict("index")
        if self._header.extractor:
            extractor = Extractor.from_json(self._header.extractor)
            details.image_sets = [name for name, _ in extractor.sets]
            details.image_methods = list(extraction_methods(extractor))
        trials = [trial for trial in self._folder.trials if not trial.error]
        trials.sort(key=lambda trial: trial.number)
        if training := self._header.training:
            details.training = self._training(training, trials)
        else:
            self._add_search(details, trials)
        return details

    def _performance(self, models: dict[str, HeldOut], scores: Summary | Subset) -> Performance:
        is_external = isinstance(scores, Subset)
        per_patient = self.summary.patient_level  # Only a fine-tuning has it.
        if per_patient and is_external:
            per_patient = patient_level(models[WINNER])
        return performance(models, scores.calibration, is_external, per_patient)

    def _add_search(self, details: Details, trials: list[Trial]) -> None:
        folder = self._folder
        data = self._data
        forced = forced_columns(self._header.settings.force, data)
        details.trials = trial_facts(trials, folder.inputs.space(), folder.metric, len(data))
        details.preparation = preparation_facts(
            data,
            self._test.data if self._test else None,
            forced,
            outer_studies(folder.inputs.folds()),
            lambda study: self._steps_of(study, None),
        )
        as_modelled = self._as_modelled(None)
        details.features = feature_facts(
            data, as_modelled, folder.outputs.required_table("selected")
        )
        formulas = self.summary.formulas
        if WINNER in formulas:
            details.signatures[WINNER] = signature_facts(formulas[WINNER], as_modelled, forced)
        for view in self._header.settings.views:
            if (key := model_key(VIEW, view.name)) in formulas:
                details.signatures[key] = signature_facts(
                    formulas[key], self._as_modelled(view), forced
                )

    def _as_modelled(self, view: View | None) -> Dataset:
        """The training rows as the final model of the search, or of a view, sees them."""
        data = self._data
        if view:
            data = data.with_columns(view_columns(view.patterns, data))
        return harmonised(data, combat_among(self._steps_of(FINAL, view)))

    def _fit_steps_again(self, study: str, view: View | None) -> Preparation:
        with threadpool_limits(1):
            return Workspace(stored_problem(self._folder, self._data, view)).preparation(study)

    def _training(self, training: Training, trials: list[Trial]) -> TrainingFacts:
        parts = self._folder.outputs.required_table("outputs")["part"]
        groups = self._data.groups
        return TrainingFacts(
            patients=[count_patients(groups[parts == part]) for part in (TRAIN, VALIDATION, TEST)],
            methods=training_methods(training, self._folder.metric.title),
            policy_scores=np.array([trial.score for trial in trials if trial.study == POLICY]),
        )

    # The details that follow the cohorts and the report's options.

    def _patients(self, features: FeatureFacts | None, complete: bool) -> CohortFacts:
        cohorts = {"Training": self._data}
        for name, scored in self._cohorts.items():
            if name in cohorts:
                name += " (test)"
            cohorts[name] = scored.data
        names = Names.of(self._given, self.summary.classes, self._header.audit.target)
        leading = []
        sizes = []
        if features:
            leading = features.leading
            sizes = sample_sizes(self._data, self.summary.signature)
        tables = TableOneMaker(cohorts, self._given, names, leading, complete)
        winners = {
            name: scored.models[WINNER]
            for name, scored in self._cohorts.items()
            if not (scored.evaluation and scored.evaluation.overlapping)
        }
        forced = forced_columns(self._header.settings.force, self._data)
        return CohortFacts(
            flow=Flow(
                excluded=self._excluded(),
                cohorts=[cohort_size(name, data) for name, data in cohorts.items()],
            ),
            by_cohort=tables.by_cohort(),
            training_by_outcome=tables.training_by_outcome(),
            test_by_outcome=tables.test_by_outcome(),
            has_more_features=tables.has_more_features,
            sample_sizes=sizes,
            p_between_cohorts=p_between_cohorts(winners),
            clinical=clinical_ratios(self._data, self._given, forced),
            training_sites=_sites(self._data),
            test_sites=_sites(self._test.data) if self._test else [],
        )

    def _excluded(self) -> dict[str, int]:
        audit = self._header.audit
        unmeasured = audit.unmeasured_rows or 0
        failures = self._folder.path / "failures.csv"
        if audit.unmeasured_rows is None and failures.is_file():
            unmeasured = len(pd.read_csv(failures))
        excluded = Counter(
            {
                "Image could not be measured": unmeasured,
                "No outcome": audit.unlabelled_rows,
                "Hardly any feature had a value": sum(audit.featureless_rows.values()),
            }
        )
        excluded.update(audit.excluded_rows)
        for scored in self._cohorts.values():
            if scored.evaluation:
                excluded.update(scored.evaluation.excluded)
        return {reason: rows for reason, rows in excluded.items() if rows}
