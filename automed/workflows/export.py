"""``automed export``: a model made again from a results folder, with today's libraries."""

import re
from pathlib import Path

from automed.errors import InputError
from automed.model.predictor import Predictor
from automed.observer import Observer
from automed.results.folder import ResultsFolder
from automed.serving.history import current_folder
from automed.workflows.claiming import check_not_a_result
from automed.workflows.refit import refit, refit_view


def export(
    source: str, out: Path, single: bool = False, trial: int | None = None, view: str | None = None
) -> Predictor:
    """``source`` is a results folder, or the MLflow run of a search or of one of its trials."""
    asked = [single, trial is not None, view is not None]
    if asked.count(True) > 1:
        raise InputError("Use only one of --single, --trial and --view.")
    if re.fullmatch("[0-9a-f]{32}", source) and not Path(source).exists():
        from automed.tracking.ui import find_run

        folder, trial_of_run = find_run(source)
        if not any(asked):
            trial = trial_of_run
    else:
        folder = ResultsFolder.open(Path(source))
        if out.resolve() != folder.model_path.resolve():
            folder, number = current_folder(folder.path)
            if number > 1:
                Observer().warn(f"This is the model of generation {number}, which is current.")
    if single or view or trial is not None or out.resolve() != folder.model_path.resolve():
        check_not_a_result(out)  # Only its own winner, made again, may replace a search's model.
    if out.suffix.lower() in (".csv", ".json", ".jsonl", ".parquet", ".xlsx", ".yaml"):
        raise InputError(f"A model is a pickle, not a {out.suffix} file. Give --out a .pkl name.")
    if view is None:
        predictor = refit(folder, single, trial)
    else:
        predictor = refit_view(folder, view)
    predictor.save(out)
    return predictor
