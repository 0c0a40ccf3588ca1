"""The winner as an MLflow model. Stored models name this module as their loader."""

import sys
import tempfile
from io import StringIO
from pathlib import Path

import mlflow
import pandas as pd
from mlflow.entities import LoggedModelOutput, Metric, Run

from automed.errors import InputError
from automed.results.folder import ResultsFolder
from automed.tables.reading import read_upload
from automed.tracking.entries import search_entry

MODEL_ID = "automed.model"  # A search's run gets this tag once its files are all logged.


class _Loaded:
    def __init__(self, path: Path) -> None:
        from automed.model.predictor import load_model  # Logging needs no scikit-learn.

        self._predictor = load_model(path)

    def predict(self, model_input: pd.DataFrame, params: dict | None = None) -> pd.DataFrame:
        if short := model_input.attrs.get("short_rows"):
            raise InputError(f"Row {short[0]} has too few cells. Keep an empty cell for each gap.")
        return self._predictor.predict_table(model_input)

    def read_csv(self, csv_input: StringIO, schema: object = None) -> pd.DataFrame:
        content = csv_input.getvalue().encode("utf-8")
        return read_upload(content, "The request", self._predictor.needed)


def _load_pyfunc(path: str) -> _Loaded:
    loaded = _Loaded(Path(path))
    # In `mlflow models serve`, pandas would read the category "None" or "NA" as a missing value,
    # and the code 01 as a number. MLflow has no setting for its reader, so that is replaced.
    if server := sys.modules.get("mlflow.pyfunc.scoring_server"):
        server.parse_csv_input = loaded.read_csv  # type: ignore[attr-defined]
    return loaded


def log_model(client: mlflow.MlflowClient, run: Run, folder: ResultsFolder) -> None:
    """It is then under Models, and ``runs:/RUN_ID/model`` names it."""
    run_id = run.info.run_id
    experiment = run.info.experiment_id
    summary = folder.summary
    begun = client.search_logged_models([experiment], f"source_run_id = '{run_id}'")
    params = {"winner": summary.winner}
    if begun:
        model = begun[0]
    else:
        model = client.create_logged_model(experiment, "model", run_id, {}, params)
    # automed is not on PyPI, so naming it here would have pip fetch whatever has that name.
    requirements = [f"{n}=={v}" for n, v in summary.versions.items() if n != "automed"]
    with tempfile.TemporaryDirectory() as temporary:
        saved = Path(temporary) / "model"
        mlflow.pyfunc.save_model(
            saved,
            loader_module=__name__,
            data_path=str(folder.model_path.absolute()),
            pip_requirements=requirements,
        )
        client.log_model_artifacts(model.model_id, str(saved))
    client.finalize_logged_model(model.model_id, "READY")
    ended = round(search_entry(folder).ended * 1000)
    estimate = [(name, each.value) for name, each in summary.estimate.items() if each]
    client.log_batch(run_id, [Metric(*each, ended, 0, model.model_id) for each in estimate])
    if not (run.outputs and run.outputs.model_outputs):
        client.log_outputs(run_id, [LoggedModelOutput(model.model_id, 0)])
    serve = f"mlflow models serve -m runs:/{run_id}/model --env-manager local --port 5001"
    if "mlflow.note.content" not in run.data.tags:
        client.set_tag(run_id, "mlflow.note.content", f"Winner: {summary.winner}\n\n`{serve}`")
    client.set_tag(run_id, MODEL_ID, model.model_id)
