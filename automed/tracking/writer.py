"""The only writer to MLflow. It runs in its own process, so its errors cannot stop a search."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from automed.errors import InputError
from automed.processes import WorkerProcess, waiting_for
from automed.results.folder import ResultsFolder, locked
from automed.results.working_folder import known_folders
from automed.tracking.location import Location, UnusableStore

_PROGRESS = ".part-logged"  # A file in the record, through which the writer reports progress.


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
