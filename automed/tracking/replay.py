"""Replaying a results folder into MLflow. Doing it again, after any crash, adds nothing twice."""

import time
from collections.abc import Callable

from mlflow.entities import Experiment, Run

from automed.facts.estimates import BEST_SINGLE, WINNER
from automed.facts.search import FINAL
from automed.papers.published import published_on
from automed.results.folder import ResultsFolder
from automed.results.record import Tracked
from automed.results.storage import write_model
from automed.tracking import entries
from automed.tracking.entries import KEY, PARENT
from automed.tracking.model import MODEL_ID, log_model
from automed.tracking.store import Store, is_open

Progress = Callable[[int, int], None]  # Trials logged, and trials found so far.
_ARTIFACTS = ("summary.json", "trials.csv", "report.html", "model.pkl", "record/space.yaml")
_MARKS = {BEST_SINGLE: "best pipeline", WINNER: "winner"}


def replay(
    store: Store,
    folder: ResultsFolder,
    upload_artifacts: bool = False,
    progress: Progress = lambda *_: None,
) -> Run:
    """Follow the folder's trial log until its search has finished, then log the result."""
    parent = logged_run(store, folder) or store.begin(
        store.experiment(folder.header.data_key), entries.search_entry(folder)
    )
    run_id = parent.info.run_id
    experiment = store.client.get_experiment(parent.info.experiment_id)
    if parent.info.lifecycle_stage == "active":
        papers = map(entries.reference_entry, published_on(folder.header))
        with store.exclusive():
            list(store.log(experiment, papers, store.runs(experiment, "kind", "reference")))
        if is_open(parent):
            _follow_trials(store, experiment, run_id, folder, progress)
            _mark_winners(store, experiment, run_id, folder)
            store.client.set_tag(run_id, "protocol", folder.summary.validation)
            store.client.log_batch(run_id, entries.learning_curves(folder))
            store.complete(parent, entries.search_entry(folder))
        while not folder.is_finished:  # A search that is being repaired was logged before.
            time.sleep(0.25)
        may_upload = upload_artifacts or store.stays_on_this_machine(parent)
        if may_upload and MODEL_ID not in parent.data.tags:
            _log_artifacts(store, parent, folder)
    uri = str(store.location)
    write_model(
        folder.tracked_path, Tracked(uri=uri, experiment_id=experiment.experiment_id, run_id=run_id)
    )
    return parent


def logged_run(store: Store, folder: ResultsFolder) -> Run | None:
    """The search's run in this store, if any, even if it was renamed or deleted."""
    run = None
    if folder.tracked:
        run = store.run(folder.tracked.run_id)
    if run and run.data.tags.get(KEY) == folder.header.search_id:
        return run
    return None


def _follow_trials(
    store: Store, experiment: Experiment, run_id: str, folder: ResultsFolder, progress: Progress
) -> None:
    known = store.runs(experiment, PARENT, run_id)
    logs = folder.trial_logs()
    total = 0
    while True:
        finished = folder.is_finished
        new = [
            entries.trial_entry(trial, run_id, view, folder.metric.sign)
            for view, log in logs.items()
            for trial in log.unread()
        ]
        done = total
        total += len(new)
        for logged in store.log(experiment, new, known) if new else ():
            done += len(logged)
            progress(done, total)
        if finished:
            list(store.log(experiment, entries.comparison_entries(folder, run_id), known))
            return
        time.sleep(0.25)


def _mark_winners(store: Store, experiment: Experiment, run_id: str, folder: ResultsFolder) -> None:
    marked = {number: _MARKS[model] for model, number in folder.chosen_trials().items()}
    for number, mark in marked.items():
        key = entries.trial_key(run_id, None, FINAL, number)
        for run in store.runs(experiment, KEY, key).values():
            if run.info.lifecycle_stage == "active":
                store.client.set_tag(run.info.run_id, "result", mark)


def _log_artifacts(store: Store, parent: Run, folder: ResultsFolder) -> None:
    for path in (folder.path / name for name in _ARTIFACTS):
        if path.is_file():
            store.client.log_artifact(parent.info.run_id, str(path))
    if folder.model_path.is_file():
        log_model(store.client, parent, folder)
