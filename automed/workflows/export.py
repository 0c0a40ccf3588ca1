"""``automed export``: a search's model as it was stored, or another made from its folder."""

import re
from pathlib import Path

import numpy as np

from automed.errors import InputError
from automed.facts.estimates import WINNER
from automed.files import write_bytes
from automed.model.formula import calculator_of
from automed.model.predictor import Predictor
from automed.observer import Observer
from automed.reporting.calculator import calculator_page
from automed.reporting.findings import rows_text
from automed.results.folder import ResultsFolder, check_not_a_result
from automed.serving.history import current_folder
from automed.steps.models import Signature
from automed.workflows.refit import refit, refit_view

_NOT_MODELS = (".csv", ".json", ".jsonl", ".parquet", ".xlsx", ".yaml")
_PAGES = (".html", ".htm")


def export(
    source: str,
    out: Path,
    single: bool = False,
    trial: int | None = None,
    view: str | None = None,
    anew: bool = False,
    observer: Observer | None = None,
) -> Predictor:
    """``source`` is a results folder, or the MLflow run of a search or of one of its trials.

    The winner is the stored model, unless that does not open or is asked for ``anew``.
    """
    observer = observer or Observer()
    if [single, trial is not None, view is not None].count(True) > 1:
        raise InputError("Use only one of --single, --trial and --view.")
    if anew and view:
        raise InputError("A view's model is always fitted again. Leave out --refit.")
    check_model_output(out)
    folder, trial_of_run = _source(source, out, observer)
    if not single and trial is None and view is None:
        trial = trial_of_run
    is_winner = not single and view is None and trial in (None, folder.chosen_trials()[WINNER])
    replaces_own = out.resolve() == folder.model_path.resolve()
    if not (is_winner and replaces_own):
        check_not_a_result(out)  # Only its own winner may replace a search's model.

    stored = _stored(folder, observer) if is_winner else None
    if stored and not anew:
        model = stored
    elif stored and replaces_own:
        raise InputError(f"{out} is the model that the report describes. Give --out another name.")
    elif view is not None:
        model = refit_view(folder, view)
    else:
        model = refit(folder, single, trial, anew)
        if is_winner:
            observer.warn(_how_far_it_moved(folder, model, stored))

    if out.suffix.lower() in _PAGES:
        write_bytes(out, _page(folder, model, out).encode("utf-8"))
    elif model is stored:
        write_bytes(out, folder.model_path.read_bytes())
    else:
        model.save(out)
    observer.say(f"Wrote {model.description} to {out}.")
    if model.estimate is None:
        observer.say("It has no estimate: a trial picked by hand has only its selection score.")
    if model.rows_held:
        observer.warn(rows_text(model.rows_held))
    return model


def check_model_output(out: Path) -> None:
    if out.suffix.lower() in _NOT_MODELS:
        raise InputError(f"A model is a pickle, not a {out.suffix} file. Give --out a .pkl name.")


def _source(source: str, out: Path, observer: Observer) -> tuple[ResultsFolder, int | None]:
    """The folder and, for the run of a trial, its number."""
    if re.fullmatch("[0-9a-f]{32}", source) and not Path(source).exists():
        from automed.tracking.ui import find_run

        return find_run(source)
    folder = ResultsFolder.open(Path(source))
    if out.resolve() != folder.model_path.resolve():
        folder, number = current_folder(folder.path)
        if number > 1:
            observer.warn(f"This is the model of generation {number}, which is current.")
    return folder, None


def _stored(folder: ResultsFolder, observer: Observer) -> Predictor | None:
    try:
        return folder.model()
    except InputError:
        observer.warn(f"{folder.model_path} is missing or does not open here.")
        return None


def _how_far_it_moved(folder: ResultsFolder, model: Predictor, stored: Predictor | None) -> str:
    """By the stored model's own risks, or by those that the search kept of it."""
    outcome = model.outcome
    features = folder.inputs.data().features
    if not folder.header.learns_from_columns:
        return "The model was made again from the stored weights."
    if stored:
        before = outcome.risks(stored.predict_features(features))
    elif (fitted := folder.outputs.table("fitted")) is not None:
        before, features = fitted.to_numpy(), features[: len(fitted)]
    elif folder.summary.test:
        before = outcome.risks(folder.outputs.held_out(test=True)[WINNER].predictions.predicted)
        features = folder.inputs.data(test=True).features[features.columns]
    else:
        return (
            "The model was fitted again. How far its predictions moved cannot be known, as the "
            "search kept none of them. Its estimate is that of the first fit."
        )
    moved = np.abs(outcome.risks(model.predict_features(features)) - before).max(axis=1)
    return (
        f"The model was fitted again. In {len(moved):,} rows its predictions moved by "
        f"{moved.mean():.3f} on average, and by {moved.max():.3f} at most. Its estimate is that "
        "of the first fit."
    )


def _page(folder: ResultsFolder, model: Predictor, out: Path) -> str:
    if not isinstance(model.learner, Signature):
        raise InputError(
            f"{out} would be a calculator, which needs a formula. Search with --space signature, "
            "or give --out a .pkl name."
        )
    calculator = calculator_of(model, model.learner)
    return calculator_page(
        calculator, folder.summary, folder.presentation, folder.header.audit.target
    )
