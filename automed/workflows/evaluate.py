"""``automed evaluate``: a search's frozen model on a later cohort, added to its report."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from automed.data.dataset import Dataset
from automed.data.intake import Intake
from automed.data.reference import Reference
from automed.errors import InputError
from automed.facts.estimates import Evaluation
from automed.imaging.extractor import Extractor
from automed.observer import Observer
from automed.options import EvaluateOptions, TableOptions
from automed.results.folder import EvaluationFolder, ResultsFolder, locked
from automed.results.storage import data_digest, rows_digest
from automed.results.working_folder import note_rows_used
from automed.serving.history import current_folder
from automed.tables.names import find_column
from automed.tables.reading import stem
from automed.workflows.claiming import check_record
from automed.workflows.describing import update_report
from automed.workflows.predict import read_new_rows
from automed.workflows.sources import check_unseen_by_backbones


def evaluate(
    path: Path, source: Path, options: EvaluateOptions, observer: Observer
) -> tuple[ResultsFolder, str]:
    """Score the cohort without fitting anything. Return the folder and the cohort's name."""
    folder = ResultsFolder.open(path)
    current, number = current_folder(path)
    if number > 1:
        observer.warn(f"This scores generation 1. The current one is in {current.path}.")
    check_record(folder)
    header = folder.header
    model = folder.model()
    name = (options.name or stem(source)).strip()
    if name in (*header.audit.test_cohorts, "Training", ""):
        raise InputError(f"The study already has a cohort '{name}'. Give this one a --name.")

    intake = Intake()
    if header.learns_from_columns:
        listed, table, _ = read_new_rows(model, source, options, observer)
        data, rows = _checked(folder, table, name, source.name, model.needed, options, intake)
        if model.extractor:
            check_unseen_by_backbones(model.extractor, data)
        features = data.features
    else:  # A network's images are audited, as in training, by the frozen backbone's features.
        frozen = replace(model, extractor=Extractor.from_json(str(header.extractor)))
        listed, table, _ = read_new_rows(frozen, source, options, observer)
        data, rows = _checked(folder, table, name, source.name, None, options, intake)
        _, measured, _ = read_new_rows(model, source, options, Observer())
        features = model.schema.conform(measured.loc[rows.index], source.name)

    notes = [note for note in intake.notes if note not in table.attrs.get("notes", [])]
    if unusual := list(filter(None, model.row_warnings(features))):
        notes.append(
            f"Rows that were scored despite a warning: {len(unusual):,} (the first: {unusual[0]})."
        )
    if absent := [column for column in data.predictors if column not in rows]:
        notes.append(
            f"{source.name} lacks {len(absent):,} of the training table's features, so copied rows "
            "could be looked for only in the others."
        )
    excluded = {
        "Row or image could not be read": len(listed) - len(table),
        "No outcome": intake.unlabelled,
        "No feature had a value": sum(intake.featureless.values()),
    }
    about = Evaluation(
        name=name,
        source=source.name,
        time=datetime.now(UTC),
        digest=data_digest(data),
        searches=note_rows_used(header, rows_digest(data)[:16]),
        excluded={reason: count for reason, count in excluded.items() if count},
        notes=notes,
    )
    scored = data.held_out(np.arange(len(data)), model.predict_features(features), model.threshold)
    with locked(folder):
        EvaluationFolder.named(folder, name).write(about, data, scored)
        update_report(folder)
    return folder, name


def _checked(
    folder: ResultsFolder,
    table: pd.DataFrame,
    name: str,
    source: str,
    needed: list[str] | None,
    options: EvaluateOptions,
    intake: Intake,
) -> tuple[Dataset, pd.DataFrame]:
    """The labelled rows, after checking that they share no patient with training."""
    audit = folder.header.audit
    schema = folder.inputs.schema()
    for flag, ours in (("target", audit.target), ("group", audit.group_column)):
        if given := getattr(options, flag):
            theirs = find_column(given, table.columns, f"--{flag}", source)
            if ours is None:
                raise InputError(f"The search had no patient column. Leave out --{flag}.")
            table = table.assign(**{ours: table[theirs]})
    missing = (*schema.missing, *options.missing)
    keep = options.keep
    read = TableOptions(target=audit.target, missing=missing, keep=keep, test_ids=options.test_ids)
    reference = Reference.stored(folder.inputs.data(), schema, audit, read)
    return reference.external(intake.labelled(table, source, read), name, source, intake, needed)
