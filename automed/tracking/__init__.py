"""MLflow as a view of results folders. No other package imports MLflow."""

import os

# MLflow reads these when it is imported, and processes started from here inherit them.
os.environ.update(
    MLFLOW_DISABLE_TELEMETRY="true",
    DO_NOT_TRACK="1",
    MLFLOW_MODEL_CATALOG_URI="",
    MLFLOW_SKIP_PIP_REQUIREMENTS_CHECK="true",
    MLFLOW_DISABLE_AGENT_HINT="1",
    MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT="true",
)
# With MLflow's own limits, a server that has gone away would hold a search up for minutes.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "15")
