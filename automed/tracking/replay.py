"""Replaying a results folder into MLflow. Doing it again, after any crash, adds nothing twice."""

import time

from automed.papers.published import published_on
from automed.results.folder import ResultsFolder
from automed.results.summary import Tracked
from automed.tracking.entries import learning_curves, reference_entry, search_entry, trial_entry
from automed.tracking.model import log_model
from automed.tracking.store import KEY, PARENT, Store

_ARTIFACTS = ("summary.json", "trials.csv", "report.html", "model.pkl", "record/space.yaml")


def replay(store: Store, folder: ResultsFolder, upload_artifacts: bool) -> None:
    """Follow the folder's trial log until its search has finished, then log the result."""
    header = folder.header
    experiment = store.experiment(header.data_key)
    with store.exclusive():
        references = {
            run.data.tags[KEY]: run for run in store.runs(experiment, "kind", "reference")
        }
        store.log(experiment, [reference_entry(each) for each in published_on(header)], references)
        parent = store.begin(experiment, search_entry(folder))
    run_id = parent.info.run_id
    if parent.info.lifecycle_stage == "active":
        known = {run.data.tags[KEY]: run for run in store.runs(experiment, PARENT, run_id)}
        logs, finished = folder.trial_logs(), False
        while not finished:
            finished = folder.is_finished
            for view, log in logs.items():
                if entries := [trial_entry(trial, run_id, view) for trial in log.unread()]:
                    store.log(experiment, entries, known)
            time.sleep(0 if finished else 0.25)
        if upload_artifacts or store.stays_on_this_machine(parent):
            _log_artifacts(store, run_id, folder)
        if parent.info.status == "RUNNING":
            store.client.set_tag(run_id, "protocol", folder.summary.validation)
            store.client.log_batch(run_id, learning_curves(folder))
            store.complete(parent, search_entry(folder))
    uri = str(store.location)
    folder.write_tracked(Tracked(uri=uri, experiment_id=experiment.experiment_id, run_id=run_id))


def _log_artifacts(store: Store, run_id: str, folder: ResultsFolder) -> None:
    for path in (folder.path / name for name in _ARTIFACTS):
        if path.is_file():
            store.client.log_artifact(run_id, str(path))
    if folder.model_path.is_file():
        log_model(store.client, run_id, folder.model_path)
