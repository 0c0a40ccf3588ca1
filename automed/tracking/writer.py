"""The only writers to MLflow. Their errors cannot stop a search or a reproduction.

A search is logged from a process of its own. A reproduction is one run beside its search, with a
child for each fit. Its metrics have a prefix, so that they never appear in a column that ranks the
searches.
"""

import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from automed.errors import InputError
from automed.processes import WorkerProcess, waiting_for
from automed.results.folder import ResultsFolder, locked
from automed.results.working_folder import known_folders
from automed.tracking.location import Location, UnusableStore
from automed.tuning.trial import TrialLog

if TYPE_CHECKING:  # The writer's process would load scikit-learn and Optuna for it.
    from automed.papers.table import Reproduction

_PROGRESS = ".part-logged"  # A file in the record, through which the writer reports progress.

_FILES = ("reproduction.csv", "reproduction.txt", "report.html")


@contextmanager
def tracking(
    folder: ResultsFolder,
    upload_artifacts: bool = False,
    advance: Callable[[str, int, int, str], None] = lambda *_: None,
) -> Iterator[None]:
    """Log the folder's trials while the block runs its search, and its result afterwards."""
    location = Location.current()
    progress = folder.record / _PROGRESS
    try:
        with WorkerProcess() as writer:
            written = writer.submit(partial(_write, location, folder, upload_artifacts, progress))
            yield
            for _ in waiting_for(written):
                with suppress(OSError, ValueError):
                    done, total = map(int, progress.read_bytes().split())
                    advance("Logging to MLflow", done, total, f"{done:,} of {total:,} trials")
    finally:
        progress.unlink(missing_ok=True)
    if error := written.exception():
        lines = [_postponed(location, error)]
    else:
        lines = written.result()
    for line in lines:
        logging.getLogger(__name__).warning(line)


def _write(
    location: Location, folder: ResultsFolder, upload_artifacts: bool, progress: Path
) -> list[str]:
    """Log the folder. Errors return as text, so the caller need not import MLflow to read them."""

    def tell(done: int, total: int) -> None:
        with suppress(OSError):
            progress.write_bytes(b"%d %d" % (done, total))

    warnings = []
    try:
        from automed.tracking.replay import replay
        from automed.tracking.store import Store

        store = Store(location)
        pending = [other for other in known_folders() if other.tracked is None]
        replay(store, folder, upload_artifacts, tell)
        for other in pending:
            try:
                with locked(other, wait=False) as idle:
                    if idle and other.tracked is None:
                        replay(store, other, progress=tell)
            except (InputError, OSError) as error:
                warnings.append(f"The search in {other.path} is not in MLflow: {error}")
    except UnusableStore as error:
        warnings.append(f"The results folder is complete, but nothing was logged. {error}")
    except Exception as error:
        warnings.append(_postponed(location, error))
    return warnings


def _postponed(location: Location, error: BaseException) -> str:
    return (
        f"MLflow at {location} was not brought up to date ({location.cause(error)}). The results "
        "folder is complete, and the next search from here logs what is missing."
    )


def track_reproduction(
    folder: ResultsFolder, reproduction: "Reproduction", trials: TrialLog, upload: bool
) -> None:
    location = Location.current()
    try:
        _log(location, folder, reproduction, trials, upload)
    except UnusableStore:
        pass  # The search has just said so.
    except Exception as error:  # The table is already on disk, and must still reach the terminal.
        logging.getLogger(__name__).warning(
            "The table did not reach MLflow at %s (%s). Run the same command to log it.",
            location,
            location.cause(error),
        )


def _log(
    location: Location,
    folder: ResultsFolder,
    reproduction: "Reproduction",
    trials: TrialLog,
    upload: bool,
) -> None:
    from automed.tracking.entries import FOLDER, PARENT, RunEntry, trial_entry
    from automed.tracking.store import Store, is_open

    store = Store(location)
    header = folder.header
    entry = RunEntry(
        key=f"{header.search_id}/{reproduction.fingerprint}",
        name=f"reproduce: {reproduction.title}"[:250],
        started=time.time(),
        ended=time.time(),
        params={"paper": reproduction.paper, "stand_in": not reproduction.comparable},
        metrics=table_metrics(reproduction),
        tags={
            "kind": "reproduction",
            FOLDER: str(folder.path.resolve()),
            "mlflow.note.content": markdown(reproduction),  # The run's page shows it.
        },
    )
    experiment = store.experiment(header.data_key)
    run = store.begin(experiment, entry)
    if not is_open(run):
        return
    fits = [trial_entry(trial, run.info.run_id, None) for trial in trials]
    list(store.log(experiment, fits, store.runs(experiment, PARENT, run.info.run_id)))
    if upload or store.stays_on_this_machine(run):
        for name in _FILES:
            store.client.log_artifact(run.info.run_id, str(folder.path / name))
    store.complete(run, entry)


def table_metrics(reproduction: "Reproduction") -> dict[str, float]:
    own = "papers_protocol"
    if reproduction.leaky:
        own = "leaky_protocol"
    prefix = "stand_in."
    if reproduction.comparable:
        prefix = ""
    metrics: dict[str, float] = {}
    for line in reproduction.lines:
        figures = {
            "reported": line.reported if reproduction.comparable else None,
            own: fmean(line.own) if line.own else None,
            "leak_free": line.leak_free.value if line.leak_free else None,
        }
        name = re.sub(r"[^\w.-]+", "_", f"{line.model}.{line.metric} {line.label}".strip())
        metrics |= {f"{prefix}{c}.{name}": v for c, v in figures.items() if v is not None}
        if line.search:
            metrics[f"{prefix}search.{line.metric}"] = line.search.value
    return metrics


def markdown(reproduction: "Reproduction") -> str:
    table = reproduction.table()
    rows = [list(table.columns), ["---"] * table.shape[1], *table.to_numpy().tolist()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
