"""``automed report``: the report again, with SHAP values, and its figures and tables as files."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from automed.assessment.description import check_presentation
from automed.data.dataset import Dataset
from automed.data.samples import Encoder
from automed.errors import InputError
from automed.facts.estimates import WINNER
from automed.facts.search import ShapValues
from automed.model.explanation import FoldModel, explain_rows, importance_table
from automed.observer import Observer
from automed.options import ReportOptions
from automed.reporting.explanation import patient_blocks
from automed.reporting.report import write_blocks
from automed.results.folder import ResultsFolder
from automed.results.record import MANUSCRIPT
from automed.serving.history import current_folder
from automed.tables.cells import id_keys
from automed.tables.names import listing
from automed.tuning.workspace import Workspace
from automed.workflows.claiming import check_record
from automed.workflows.describing import updated_record
from automed.workflows.manuscript import warn_of_fonts, write_for_manuscript
from automed.workflows.refit import stored_problem

MOST_EXPLAINED = 200
_WATERFALL_QUANTILE = 0.8  # By default, of a patient whose score is high but not extreme.


def report(path: Path, observer: Observer, options: ReportOptions | None = None) -> ResultsFolder:
    folder = ResultsFolder.open(path)
    current, number = current_folder(path)
    if number > 1:
        observer.warn(f"This is generation 1's report. The current one is in {current.path}.")
    check_record(folder)
    options = options or ReportOptions()
    check_presentation(options, folder.inputs.data())
    folder.update_presentation(options)
    explained = None
    if folder.header.learns_from_columns and any(not trial.error for trial in folder.trials):
        explained = _explain(folder, options.patient, observer)
    elif options.patient:
        raise InputError(f"The model in {path} has no features to explain. Leave out --patient.")

    record = updated_record(folder, complete=True)
    if explained:
        out = folder.path / "explanation"
        warn_of_fonts(write_blocks(patient_blocks(record, explained), out, out), observer)
        observer.say(
            f"Wrote SHAP plots and values to {out}. They show single patients. The waterfall is of "
            f"id {explained.ids[-1]}; --patient ID draws another."
        )
    write_for_manuscript(folder, record, observer)
    observer.say(f"Wrote {folder.path / MANUSCRIPT}: Methods, Results, tables and figures.")
    return folder


def _explain(folder: ResultsFolder, patient: str | None, observer: Observer) -> ShapValues:
    """The SHAP values of a sample of held-out rows, and last those of the waterfall's patient."""
    is_external = folder.summary.test is not None
    held_out = folder.outputs.held_out(is_external)[WINNER]
    scores = held_out.outcome.scores(held_out.predictions.predicted).max(axis=1)
    by_row = pd.Series(scores).groupby(held_out.rows).first()
    drawn = by_row.sample(min(len(by_row), MOST_EXPLAINED), random_state=0).sort_index()
    if patient:
        chosen = _row_of(patient, folder, by_row.index.to_numpy(), is_external)
    else:
        chosen = drawn.sort_values().index[int(_WATERFALL_QUANTILE * len(drawn))]
    progress = partial(observer.advance, "Computing SHAP values")
    explained = explain_held_out(folder, np.r_[drawn.index, chosen], progress)
    folder.outputs.write_table("shap", importance_table(explained, len(drawn)))
    return explained


def _row_of(patient: str, folder: ResultsFolder, held_out: np.ndarray, is_external: bool) -> int:
    """The row with this id or, failing that, the first row of the patient with this code."""
    data = folder.inputs.data(is_external)
    codes = pd.DataFrame(data.carried).get(folder.header.audit.group_column, ())
    for column in filter(len, (data.ids, codes)):
        wanted, *keys = id_keys(pd.Series([patient, *column])).to_pylist()
        if found := [row for row in held_out if wanted and keys[row] == wanted]:
            return found[0]
    cohort = "held-out"
    if is_external:
        cohort = "external test"
    raise InputError(
        f"No {cohort} row has the id '{patient}' (--patient). The ids are "
        f"{listing(data.ids[held_out])}."
    )


def explain_held_out(
    folder: ResultsFolder, rows: np.ndarray, progress: Callable[[int, int], None]
) -> ShapValues:
    """Explain rows of the external test cohort with the exported model.

    Without such a cohort the exported model has learned from every row. Each training row is then
    explained with the outer fold's model that held it out, which is fitted again.
    """
    train = folder.inputs.data()
    encoder = Encoder.of(train.features)
    dates = {name for name, style in folder.inputs.schema().styles.items() if style == "date"}
    with threadpool_limits(1):
        if folder.summary.test:
            data = folder.inputs.data(test=True)
            folds = np.zeros(len(rows), dtype=int)
            models = [FoldModel(0, folder.model().learner, encoder.transform(train.features))]
        else:
            data = train
            held_out = folder.outputs.held_out()[WINNER]
            folds = pd.Series(held_out.folds).groupby(held_out.rows).min()[rows].to_numpy()
            models = list(_fold_models(folder, train, np.unique(folds)))
        return explain_rows(data.take(rows), encoder, folds, models, dates, progress)


def _fold_models(folder: ResultsFolder, data: Dataset, folds: np.ndarray) -> Iterator[FoldModel]:
    problem = stored_problem(folder, data)
    trials = sorted((each for each in folder.trials if not each.error), key=lambda t: t.number)
    for fold in folds:
        study = f"fold-{fold}"
        fitted = Workspace(problem).winner([each for each in trials if each.study == study])
        yield FoldModel(fold, fitted.model, problem.samples.X[problem.studies[study]])
