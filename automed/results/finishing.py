"""The last step of a search: from its models and predictions to the files of its folder."""

import numpy as np
import pandas as pd

from automed.assessment.held_out import BEST_SINGLE, VIEW, WINNER, HeldOut, model_key
from automed.assessment.nested import Nested, StudyResult
from automed.assessment.regrouping import by_repeat
from automed.assessment.signature import CoxSignature, Signature
from automed.assessment.studies import Scored
from automed.data.dataset import Dataset
from automed.data.loading import Cohort
from automed.files import write_csv
from automed.results.folder import ResultsFolder
from automed.results.formula import CoxFormula, Formula
from automed.results.harmonisation import write_adjustments
from automed.results.refit import predictor_of
from automed.results.scores import prediction_table, record_scores
from automed.results.summary import Leader, Recipe, Summary, ViewModel
from automed.results.views import View, forced_in, views_of, write_signature


def record(folder: ResultsFolder, cohort: Cohort, nested: Nested, scored: Scored) -> Summary:
    """Write everything but the report and the summary, which is returned."""
    data, final, folds = cohort.train, nested.final, folder.inputs.folds()
    sign = folder.metric.sign
    folder.outputs.write_table(
        "selected", pd.DataFrame(nested.selected, list(data.features.columns))
    )
    for model in (WINNER, BEST_SINGLE):
        folder.outputs.write_recipe(model, _recipe(final, model))
    summary = record_scores(
        folder,
        cohort,
        scored.held_out,
        scored.test,
        validation=_validation(folds, folder.header.settings.outer),
        repeats=_repeats(scored.held_out[WINNER], folds),
        signature=_formula(data, final),
        views={view.name: _record_view(folder, cohort, view, scored) for view in views_of(folder)},
        threshold=final.thresholds[WINNER],
        winner=final.models[WINNER].description,
        leaders=[
            Leader(
                trial=t.number, description=t.description, selection_score=sign * t.score, tied=tied
            )
            for t, tied in final.leaders
        ],
    )
    write_adjustments(folder.path, data)
    write_signature(folder.path, summary.signature, data, forced_in(folder, data))
    predictor_of(folder, data, final.models[WINNER], summary.estimate).save(folder.model_path)
    return summary


def _recipe(final: StudyResult, model: str) -> Recipe:
    trial, members = final.models[model].trial, final.models[model].members
    return Recipe(
        trial=trial.number,
        params=trial.params,
        members={member.number: member.params for member in members},
        threshold=final.thresholds[model],
    )


def _record_view(folder: ResultsFolder, cohort: Cohort, view: View, scored: Scored) -> ViewModel:
    data, final, key = view.of(cohort.train), scored.views[view.name], model_key(VIEW, view.name)
    folder.outputs.write_recipe(view.recipe, _recipe(final, WINNER))
    write_csv(view.path / "predictions.csv", prediction_table(data, scored.held_out[key]))
    if cohort.test is not None:
        tested = prediction_table(cohort.test, scored.test[key], test=True)
        write_csv(view.path / "test_predictions.csv", tested)
    formula = _formula(data, final)
    write_adjustments(view.path, data)
    write_signature(view.path, formula, data, forced_in(folder, cohort.train))
    description, threshold = final.models[WINNER].description, final.thresholds[WINNER]
    return ViewModel(description=description, threshold=threshold, signature=formula)


def _formula(data: Dataset, final: StudyResult) -> Formula | CoxFormula | None:
    learner: object = final.models[WINNER].ensemble
    threshold = final.thresholds[WINNER]
    if isinstance(learner, CoxSignature):
        return CoxFormula.of(learner, data, threshold or 0)
    return Formula.of(learner, data, threshold) if isinstance(learner, Signature) else None


def _repeats(held_out: HeldOut, folds: np.ndarray) -> list[dict[str, float]]:
    if len(folds) == 1:
        return []
    values = [
        {metric: float(repeat.measure(metric)[0]) for metric in held_out.outcome.metrics}
        for repeat in by_repeat(held_out, folds)
    ]
    return [{name: v for name, v in repeat.items() if not np.isnan(v)} for repeat in values]


def _validation(folds: np.ndarray, outer: str) -> str:
    if outer == "site":
        return f"nested cross-validation that leaves out each of {folds.max() + 1} sites"
    repeats = f"{len(folds)} x " if len(folds) > 1 else ""
    if folds.max() == 0:
        return f"{repeats}hold-out of {np.sum(folds[0] == 0):,} rows"
    return f"nested {repeats}{folds.max() + 1}-fold cross-validation"
