"""MLflow's UI on loopback, links into it, and the way back from a run to its search.

A link cannot choose columns, but it can name a view kept in a tag.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from automed.errors import InputError
from automed.facts.methods import STEP_TITLES
from automed.facts.search import FINAL
from automed.results.folder import ResultsFolder
from automed.results.working_folder import known_folders
from automed.tracking.entries import COMPARISON, FOLDER, KEY, PARENT
from automed.tracking.location import Location, UnusableStore
from automed.tracking.store import Store
from automed.tuning.trial import POLICY

_HOST = "127.0.0.1"

_LARGEST = 1e15
# Pixels. A window that is 1280 wide has so much room beside the runs' names and dates.
_ROOM, _NARROW = 610, 95
_STEP_COLUMNS = {f"params.`{step}`": (_ROOM - 2 * _NARROW) // 4 for step in STEP_TITLES}


@contextmanager
def running_ui(location: Location, port: int | None) -> Iterator[tuple[str, subprocess.Popen]]:
    """The UI's address, once it answers, and its process. The default port is 5000, if free."""
    if port is not None and _answers(port):
        raise InputError(f"Port {port} is in use. Choose another with --port.")
    port = port or next(each for each in range(5000, 5100) if not _answers(each))
    command = [sys.executable, "-m", "uvicorn", "automed.tracking.server:app", "--no-access-log"]
    command += ["--host", _HOST, "--port", str(port)]
    environment = os.environ | {"MLFLOW_TRACKING_URI": location.uri}
    environment["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
        server = psutil.Popen(command, env=environment, stdout=output, stderr=output)
        try:
            while not _answers(port):
                if server.poll() is not None:
                    output.seek(0)
                    raise InputError(f"MLflow's UI did not start: {output.read()[-500:].strip()}")
                time.sleep(0.2)
            yield f"http://{_HOST}:{port}", server
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in [*server.children(recursive=True), server]:
                    process.kill()
            server.wait()


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(0.3)
        return probe.connect_ex((_HOST, port)) == 0


def searches_link(store: Store, folder: ResultsFolder, run: Run) -> str:
    """The data set's searches beside the published figures, best first."""
    outcome = folder.summary.outcome
    headline = outcome.headline
    ascending = not outcome.metrics[outcome.headline].higher_is_better
    metrics = dict.fromkeys(
        [headline, f"{headline}_low", f"{headline}_high", *outcome.board_metrics]
    )
    columns = {f"metrics.`{name}`": _NARROW for name in metrics}
    columns["tags.`protocol`"] = _ROOM - _NARROW * len(metrics)
    beyond = ["tags.`kind`", *(f"metrics.`{name}`" for name in outcome.key_metrics[:3])]
    columns |= {name: _NARROW for name in beyond if name not in columns}
    least = max(outcome.headline_metric.bounds[0], -_LARGEST)
    wanted = f"metrics.{headline} >= {least:.0f}"  # Only the runs that have it.
    return _link(store, run, "leaderboard", wanted, headline, ascending, columns)


def trials_link(store: Store, folder: ResultsFolder, run: Run) -> str:
    """The trials of a search's final study, which are those that can be exported, best first."""
    columns = {"tags.`result`": _NARROW, "metrics.`selection_score`": _NARROW}
    columns |= _STEP_COLUMNS
    wanted = f'tags.fold = "{FINAL}" and tags.`{PARENT}` = "{run.info.run_id}"'
    ascending = not folder.metric.higher_is_better
    return _link(store, run, "trials", wanted, "selection_score", ascending, columns)


def comparison_link(store: Store, folder: ResultsFolder, run: Run) -> str:
    """The methods that a search compared at fixed settings, best first."""
    metric = f"{COMPARISON}_{folder.header.settings.metric}"
    columns = {f"metrics.`{metric}`": 2 * _NARROW} | _STEP_COLUMNS
    columns |= {f"metrics.`{metric}_{end}`": 2 * _NARROW for end in ("low", "high")}
    wanted = f'tags.kind = "{COMPARISON}" and tags.`{PARENT}` = "{run.info.run_id}"'
    ascending = not folder.metric.higher_is_better
    return _link(store, run, COMPARISON, wanted, metric, ascending, columns)


def _link(
    store: Store,
    run: Run,
    name: str,
    wanted: str,
    order: str,
    ascending: bool,
    columns: dict[str, int],
) -> str:
    view = {
        "searchFilter": wanted,
        "orderByKey": f"metrics.`{order}`",
        "orderByAsc": ascending,
        "selectedColumns": list(columns),
        "columnOrder": list(columns),
        "columnWidths": columns,
    }
    experiment = run.info.experiment_id
    store.client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{name}", json.dumps(view))
    query = f"workflowType=machine_learning&viewStateShareKey={name}"
    return f"/#/experiments/{experiment}/runs?{query}"


def find_run(run_id: str) -> tuple[ResultsFolder, int | None]:
    """The search's folder and, if the run is a trial of its final study, the trial's number."""
    location = Location.current()
    unknown = InputError(f"{run_id} is neither a results folder nor a search's run in {location}.")
    if location.database and not location.database.exists():
        raise unknown
    try:
        client = Store(location).client
        tags = client.get_run(run_id).data.tags
        if PARENT in tags:
            search = client.get_run(tags[PARENT]).data.tags
        else:
            search = tags
        if search.get("kind") == "reproduction":
            raise InputError(
                f"Run {run_id} belongs to a paper's method, which has no model to export. Choose "
                "the run of the search beside it."
            )
        # The working folder may have been moved since the run was logged.
        here = [each for each in known_folders() if each.header.search_id == search[KEY]]
        if here:
            folder = here[0]
        else:
            folder = ResultsFolder.open(Path(search[FOLDER]))
    except UnusableStore as error:
        raise InputError(str(error)) from None
    except (MlflowException, KeyError):
        raise unknown from None
    if folder.header.search_id != search[KEY]:
        raise InputError(f"{folder.path} no longer holds the search of run {run_id}.")
    if tags.get("kind") == COMPARISON:
        raise InputError(
            f"Run {run_id} is a compared method, which has no model to export. Choose a trial "
            "from the second link of `automed ui`."
        )
    if tags.get("fold") == POLICY:
        raise InputError(f"Run {run_id} is a policy, which has no model. Choose its parent run.")
    if PARENT in tags and (tags["fold"] != FINAL or "view" in tags):
        raise InputError(
            f"Run {run_id} is a trial of an outer fold or a view, which has no model to export. "
            "Choose one from the second link of `automed ui`."
        )
    return folder, int(tags["trial"]) if PARENT in tags else None
