"""The one writer to MLflow: a process of its own, so that a search never waits or fails for it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from automed.errors import brief
from automed.processes import process_pool
from automed.results.folder import ResultsFolder
from automed.tracking.location import Location


@contextmanager
def tracking(folder: ResultsFolder, upload_artifacts: bool = False) -> Iterator[None]:
    """Log the folder's trials while the block runs its search, and its result afterwards."""
    location = Location.current()
    pool: Any = process_pool(1)
    try:
        written = pool.submit(_write, location, folder, upload_artifacts)
        yield
        if error := written.exception():
            logging.getLogger(__name__).warning(
                "MLflow at %s was not brought up to date (%s). The results folder is complete, "
                "and the next search from here logs what is missing.",
                location,
                brief(error),
            )
    finally:
        pool.shutdown(kill_workers=True)


def _write(location: Location, folder: ResultsFolder, upload_artifacts: bool) -> None:
    try:
        from automed.tracking.replay import replay
        from automed.tracking.store import Store

        store = Store(location)
        owed = [other for other in ResultsFolder.known() if other.tracked is None]
        replay(store, folder, upload_artifacts)
        for other in owed:
            with other.if_idle() as idle:
                if idle and other.tracked is None:
                    replay(store, other, upload_artifacts=False)
    except Exception as error:  # As plain text, or the caller would import MLflow to unpickle it.
        raise RuntimeError(f"{type(error).__name__}: {error}") from None
