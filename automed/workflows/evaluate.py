"""``automed evaluate``: a frozen model on a later cohort.

With a results folder, the cohort is checked against the training rows and added to the report. With
a model file, it gets a folder of its own.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from automed.assessment.scoring import external_scores, performance
from automed.data.dataset import Dataset
from automed.data.intake import Intake
from automed.data.reference import CohortRows, Reference, without_reference
from automed.data.schema import blanked_text
from automed.errors import InputError
from automed.facts.estimates import WINNER, Evaluation
from automed.files import read_json, write_csv
from automed.imaging.extractor import Extractor
from automed.imaging.networks.embedding import TunedExtractor
from automed.model.predictor import Predictor, load_model
from automed.observer import Observer
from automed.options import EvaluateOptions, TableOptions
from automed.outcomes.base import HeldOut
from automed.reporting.validation import write_validation
from automed.results.folder import EvaluationFolder, ResultsFolder, locked
from automed.results.record import REPORT, Validation, ValidationSummary
from automed.results.storage import data_digest, prediction_table, rows_digest, write_model
from automed.results.working_folder import note_rows_used
from automed.serving.history import current_folder
from automed.tables.names import find_column, listing, match_names
from automed.tables.reading import stem
from automed.workflows.claiming import check_record
from automed.workflows.describing import update_report
from automed.workflows.predict import read_new_rows
from automed.workflows.sources import check_unseen_by_backbones

_NO_OVERLAP_CHECKS = (
    "Without the training rows, these checks could not be made: for copied rows, for copied "
    "images, and for shared patient ids. Make sure that none of these patients trained or "
    "recalibrated the model."
)
_OUTPUTS = ("summary.json", REPORT, "predictions.csv", "figures", "tables")


class LaterCohort(NamedTuple):
    """Labelled rows that a finished model has not seen, with its predictions for them."""

    data: Dataset
    scored: HeldOut
    about: Evaluation


def evaluate(
    path: Path, source: Path, options: EvaluateOptions, observer: Observer
) -> tuple[ResultsFolder, str]:
    """Score the cohort without fitting anything. Return the folder and the cohort's name."""
    folder = ResultsFolder.open(path)
    current, number = current_folder(path)
    if number > 1:
        observer.warn(f"This scores generation 1. The current one is in {current.path}.")
    header = folder.header
    name = _name(source, options)
    if name in (*header.audit.test_cohorts, "Training", ""):
        raise InputError(f"The study already has a cohort '{name}'. Give this one a --name.")
    data, scored, about = read_cohort(folder.model(), folder, source, options, observer)
    about.searches = note_rows_used(header, rows_digest(data)[:16])
    with locked(folder):
        EvaluationFolder.named(folder, name).write(about, data, scored)
        update_report(folder, observer)
    return folder, name


def evaluate_file(
    path: Path, source: Path, out: Path | None, options: EvaluateOptions, observer: Observer
) -> Validation:
    """The same for a model without its folder. The results go into the folder ``out``."""
    model = load_model(path)
    if out is None:
        raise InputError("A model file has no report to add to. Give --out a folder for a new one.")
    data, scored, about = read_cohort(model, None, source, options, observer)
    scores = external_scores(data, {WINNER: scored})
    summary = ValidationSummary(
        **dict(scores),
        cases=data.outcome.count_cases(data.labels, data.groups),
        evaluation=about,
        model=path.name,
        model_digest=hashlib.sha256(path.read_bytes()).hexdigest(),
        description=model.description,
        target=options.target or model.roles["target"],
        classes=model.classes,
        outcome_settings=model.outcome_settings,
        threshold=model.threshold,
        earlier_estimate=model.estimate,
    )
    _check_free(out, summary)
    validation = Validation(summary, performance({WINNER: scored}, scores.calibration, True))
    write_model(out / "summary.json", summary)  # First, so that the same command can run again.
    write_csv(out / "predictions.csv", prediction_table(data, scored, test=True))
    write_validation(validation, out)
    return validation


def _check_free(out: Path, summary: ValidationSummary) -> None:
    """Only the results of the same model on the same rows may be replaced."""
    if out.is_file():
        raise InputError(f"{out} is a file. Give --out a folder.")
    taken = [name for name in _OUTPUTS if (out / name).exists()]
    try:
        earlier = ValidationSummary.model_validate(read_json(out / "summary.json"))
    except (OSError, ValueError):
        earlier = None
    is_same = earlier and (earlier.model_digest, earlier.evaluation.digest) == (
        summary.model_digest,
        summary.evaluation.digest,
    )
    if taken and not is_same:
        raise InputError(
            f"{out} already holds a {taken[0]} of other results. Choose another --out."
        )


def _name(source: Path, options: EvaluateOptions) -> str:
    return (options.name or stem(source)).strip()


def read_cohort(
    model: Predictor,
    folder: ResultsFolder | None,
    source: Path,
    options: EvaluateOptions,
    observer: Observer,
) -> LaterCohort:
    """With the model's ``folder``, a cohort that shares a patient with training is refused."""
    name = _name(source, options)
    intake = Intake()
    overlapping = []
    audited = model
    if folder:
        check_record(folder)
        # A network's images are audited, as in training, by the frozen backbone's features.
        if not folder.header.learns_from_columns:
            audited = replace(model, extractor=Extractor.from_json(str(folder.header.extractor)))
    listed, table, _ = read_new_rows(audited, source, options, observer)
    if folder:
        needed = model.needed if audited is model else None
        reference = _reference(folder, options)
        renamed = _renamed(table, folder, source.name, options)
        labelled = intake.labelled(renamed, source.name, reference.options)
        cohort = reference.external(labelled, name, source.name, intake, needed)
        overlapping = list(_overlapping(folder, reference, cohort, name))
    else:
        cohort = _unchecked(model, table, name, source.name, options, intake)
    data, rows, _ = cohort
    features = data.features
    if audited is not model:
        _, measured, _ = read_new_rows(model, source, options, Observer())
        features = model.schema.conform(measured.loc[rows.index], source.name)
    elif model.extractor and not isinstance(model.extractor, TunedExtractor):
        check_unseen_by_backbones(model.extractor, data)

    notes = [note for note in intake.notes if note not in table.attrs.get("notes", [])]
    notes += [blanked_text(each, source.name, with_texts=False) for each in intake.blanked.values()]
    if unusual := list(filter(None, model.row_warnings(features))):
        notes.append(
            f"Rows that were scored despite a warning: {len(unusual):,} (the first: {unusual[0]})."
        )
    if overlapping:
        notes.append(f"Some of these patients seem to be in {listing(overlapping)} too.")
    if folder is None:
        notes.append(_NO_OVERLAP_CHECKS)
    elif absent := [column for column in data.predictors if column not in rows]:
        notes.append(
            f"{source.name} lacks {len(absent):,} of the training table's features, so copied rows "
            "could be looked for only in the others."
        )
    excluded = {
        "Row or image could not be read": len(listed) - len(table),
        "No outcome": intake.unlabelled,
        "No feature had a value": sum(intake.featureless.values()),
        **intake.excluded,
    }
    about = Evaluation(
        name=name,
        source=source.name,
        time=datetime.now(UTC),
        digest=data_digest(data),
        searches=1,
        excluded={reason: count for reason, count in excluded.items() if count},
        notes=notes,
        overlapping=overlapping,
    )
    scored = data.held_out(np.arange(len(data)), model.predict_features(features), model.threshold)
    return LaterCohort(data, scored, about)


def _unchecked(
    model: Predictor,
    table: pd.DataFrame,
    name: str,
    source: str,
    options: EvaluateOptions,
    intake: Intake,
) -> CohortRows:
    """The labelled rows, with their patients found from the table alone."""
    known = match_names(list(model.roles.values()), table.columns)
    roles = {role: known.get(column) for role, column in model.roles.items()}
    read = TableOptions(
        target=options.target or model.roles.get("target"),
        group=options.group or roles.get("group"),
        site=roles.get("site"),
        id=match_names([model.id_column or ""], table.columns).get(model.id_column or ""),
        missing=(*model.schema.missing, *options.missing),
        keep=options.keep,
    )
    labelled = intake.labelled(table, source, read)
    cohort = without_reference(
        labelled, name, source, model.schema, model.needed, model.outcome, read, intake
    )
    model.outcome.check_time_scale(cohort.data.labels, model.time_scale, source, options.keep)
    return cohort


def _reference(folder: ResultsFolder, options: EvaluateOptions) -> Reference:
    audit = folder.header.audit
    schema = folder.inputs.schema()
    read = TableOptions(
        target=audit.target,
        missing=(*schema.missing, *options.missing),
        keep=options.keep,
        test_ids=options.test_ids,
    )
    return Reference.stored(folder.inputs.data(), schema, audit, read)


def _renamed(
    table: pd.DataFrame, folder: ResultsFolder, source: str, options: EvaluateOptions
) -> pd.DataFrame:
    """With the outcome and the patient under the training table's names."""
    audit = folder.header.audit
    for flag, ours in (("target", audit.target), ("group", audit.group_column)):
        if given := getattr(options, flag):
            theirs = find_column(given, table.columns, f"--{flag}", source)
            if ours is None:
                raise InputError(f"The search had no patient column. Leave out --{flag}.")
            table = table.assign(**{ours: table[theirs]})
    return table


def _overlapping(
    folder: ResultsFolder, reference: Reference, cohort: CohortRows, name: str
) -> Iterator[str]:
    """The study's other external cohorts that have some of these patients.

    A later cohort is never pooled with them, so that is allowed. It is only not compared with them.
    """
    others = {each.about().name: each.data() for each in EvaluationFolder.all_of(folder)}
    if folder.summary.test:
        test = folder.inputs.data(test=True)
        for other in dict.fromkeys(test.cohort_names):
            others[other] = test.take(np.flatnonzero(test.cohort_names == other))
    others.pop(name, None)
    for other, data in others.items():
        try:
            reference.check_apart(CohortRows.stored(data, other), cohort)
        except InputError:
            yield other
