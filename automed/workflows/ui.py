"""``automed ui``: MLflow's UI, with the working folder's searches in it."""

from contextlib import ExitStack, suppress

from automed.errors import InputError
from automed.observer import Observer
from automed.reporting.leaderboard import searches_of
from automed.results.folder import ResultsFolder, locked
from automed.tracking.location import Location, UnusableStore
from automed.tracking.ui import running_ui


def ui(dataset: str | None, port: int | None, observer: Observer) -> None:
    """Print the links and, unless MLflow is already a server, serve them until Ctrl-C."""
    location = Location.current()
    folders = searches_of(dataset)
    links = _links(location, folders, observer)
    with suppress(KeyboardInterrupt), ExitStack() as running:
        address = str(location).rstrip("/")
        server = None
        if not location.is_server:
            address, server = running.enter_context(running_ui(location, port))
        for title, link in links.items():
            observer.say(f"{title}:\n  {address}{link}")
        if server:
            observer.say("Ctrl-C stops it.")
            server.wait()


def _links(location: Location, folders: list[ResultsFolder], observer: Observer) -> dict[str, str]:
    """The links for the latest search by title, after logging what the store is missing."""
    from automed.tracking.replay import logged_run, replay
    from automed.tracking.store import Store
    from automed.tracking.ui import comparison_link, searches_link, trials_link

    try:
        store = Store(location)
    except UnusableStore as error:
        raise InputError(str(error)) from None
    except Exception as error:
        raise InputError(
            f"MLflow at {location} does not answer ({location.cause(error)})."
        ) from None
    shown = None
    for folder in folders:
        try:
            run = logged_run(store, folder)
            # A search that went to another store is not sent to another machine unasked.
            if run or folder.tracked is None or location.database:
                with locked(folder):
                    run = replay(store, folder, progress=lambda *n: observer.advance("Logging", *n))
        except (InputError, OSError) as error:
            observer.warn(f"The search in {folder.path} is not in MLflow: {error}")
            continue
        if run and run.info.lifecycle_stage == "active":
            shown = folder, run
    if shown is None:
        raise InputError(f"MLflow at {location} has none of these searches, or they were deleted.")
    latest = shown[0]
    links = {
        f"Searches of {latest.header.data_key}": searches_link(store, *shown),
        f"Trials of {latest.path}": trials_link(store, *shown),
    }
    if latest.summary.methods:
        links["Its comparison of methods"] = comparison_link(store, *shown)
    return links
