"""The winner as an MLflow model. Stored models name this module as their loader."""

import tempfile
from pathlib import Path

import mlflow
import pandas as pd

from automed.results.predictor import library_versions, load_model


class _Loaded:
    def __init__(self, path: Path) -> None:
        self._predictor = load_model(path)

    def predict(self, model_input: pd.DataFrame, params: dict | None = None) -> pd.DataFrame:
        return self._predictor.predict_table(model_input)


def _load_pyfunc(path: str) -> _Loaded:
    return _Loaded(Path(path))


def log_model(client: mlflow.MlflowClient, run_id: str, model_path: Path) -> None:
    """``mlflow.pyfunc.load_model("runs:/RUN_ID/model")`` then runs it."""
    # automed is not on PyPI, so naming it here would have pip fetch whatever has that name.
    requirements = [f"{n}=={v}" for n, v in library_versions().items() if n != "automed"]
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "model"
        mlflow.pyfunc.save_model(
            saved, loader_module=__name__, data_path=str(model_path), pip_requirements=requirements
        )
        client.log_artifacts(run_id, str(saved), "model")
