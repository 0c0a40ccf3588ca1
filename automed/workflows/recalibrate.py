"""``automed recalibrate``: a model's risks, updated for another cohort."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from automed.data.dataset import Dataset
from automed.errors import InputError
from automed.facts.estimates import Estimate
from automed.model.predictor import Predictor, load_model, plain_estimate
from automed.observer import Observer
from automed.options import EvaluateOptions
from automed.options.groups import FEWEST_PATIENTS
from automed.outcomes.base import HeldOut, Update
from automed.outcomes.estimation import estimate
from automed.outcomes.metric import Pooling
from automed.reporting.findings import rows_text
from automed.results.folder import check_not_a_result
from automed.serving.history import current_folder
from automed.statistics.splits import assign_folds, count_patients, splits_of
from automed.steps.models import Recalibrated
from automed.tables.names import counted, listing
from automed.workflows.evaluate import read_cohort
from automed.workflows.export import check_model_output

FOLDS = 10
_ENOUGH = 100  # Of what the outcome has fewest of (Vergouwe et al., J Clin Epidemiol 2005).


class Recalibration(NamedTuple):
    """The new model, and the cohort's figures: with the old one, and cross-validated."""

    model: Predictor
    before: Estimate
    after: Estimate


def recalibrate(
    path: Path,
    source: Path,
    out: Path,
    with_slope: bool,
    options: EvaluateOptions,
    observer: Observer,
) -> Recalibration:
    """``path`` is a model file, or a results folder, whose current generation is then used."""
    check_model_output(out)
    check_not_a_result(out)
    if out.exists() and any(each.exists() and out.samefile(each) for each in (path, source)):
        raise InputError(f"{out} is also an input, and would be lost. Give --out another name.")
    folder = None
    if path.is_dir():
        folder, _ = current_folder(path)
        model = folder.model()
    else:
        model = load_model(path)
    data, scored, about = read_cohort(model, folder, source, options, observer)
    for note in about.notes:
        observer.say(note)
    _check_enough(data, source.name)
    outcome = data.outcome
    before = estimate(scored)
    figure = before[outcome.headline]
    if figure and outcome.reversed_readings and outcome.headline_metric.is_below_chance(figure):
        raise InputError(
            f"The model ranks the patients of {source.name} the wrong way round, which "
            "recalibrating cannot mend. Check that the outcome is coded as in training."
        )
    update = outcome.recalibrate(scored.predictions.predicted, data.labels, data.groups, with_slope)
    after = estimate(_cross_validated(model, data, scored, with_slope))
    # An update keeps the order of one score, which the folds' several updates would blur.
    if model.threshold is not None:
        metrics = outcome.metrics.items()
        after |= {name: before[name] for name, each in metrics if each.pooling is not Pooling.ROWS}

    new = replace(
        model,
        learner=Recalibrated(model.learner, update),
        threshold=_threshold(model, update),
        description=f"{model.description}, recalibrated on {counted(data.n_groups, 'patient')}",
        estimate=plain_estimate(after),
    )
    new.save(out)
    classes = ""
    if outcome.predicts_categories and len(model.classes) > 2:
        classes = f", for {listing(model.classes, len(model.classes))}"
    observer.say(f"Wrote the recalibrated model to {out}: {update}{classes}.")
    if new.threshold != model.threshold:
        observer.say(f"Its threshold moves to {new.threshold:.3f}, so its decisions stay the same.")
    elif new.threshold is None and outcome.predicts_categories:
        observer.say("The predicted class is the likeliest, so some decisions change too.")
    if (count := outcome.count_scarce(data.labels, data.groups)) < _ENOUGH:
        observer.warn(
            f"There are only {count:,} {outcome.scarce}. With under {_ENOUGH}, the update is "
            "itself uncertain."
        )
    if new.rows_held:
        observer.warn(rows_text(new.rows_held))
    return Recalibration(new, before, after)


def _check_enough(data: Dataset, source: str) -> None:
    """A class that the cohort lacks would get a risk of zero."""
    if data.outcome.predicts_categories:
        counts = {
            f"patients of the class '{name}'": count_patients(data.groups[data.categories == at])
            for at, name in enumerate(data.classes)
        }
    else:
        counts = {data.outcome.scarce: data.outcome.count_scarce(data.labels, data.groups)}
    for what, count in counts.items():
        if count < FEWEST_PATIENTS:
            raise InputError(
                f"{source} has too few {what} ({count}). Recalibrating needs {FEWEST_PATIENTS}, "
                f"and is reliable from about {_ENOUGH}. Add patients."
            )


def _threshold(model: Predictor, update: Update) -> float | None:
    """A risk that the user fixed stays. Any other threshold moves with the risks."""
    if model.threshold is None or model.has_fixed_threshold:
        return model.threshold
    return update.moved(model.threshold)


def _cross_validated(model: Predictor, data: Dataset, scored: HeldOut, with_slope: bool) -> HeldOut:
    """Each patient's prediction after an update that was learned without them."""
    old = scored.predictions.predicted
    parts = []
    for train, held in splits_of(assign_folds(data.strata, data.groups, FOLDS, seed=0)):
        update = data.outcome.recalibrate(
            old[train], data.labels[train], data.groups[train], with_slope
        )
        parts.append(data.held_out(held, update.apply(old[held]), _threshold(model, update)))
    joined = HeldOut.join(parts)
    return joined.take(np.argsort(joined.rows))
