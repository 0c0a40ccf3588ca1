"""From an MLflow run to the search behind it."""

from pathlib import Path

from mlflow.exceptions import MlflowException

from automed.errors import InputError
from automed.facts.search import FINAL
from automed.results.folder import ResultsFolder
from automed.results.working_folder import known_folders
from automed.tracking.entries import FOLDER, KEY, PARENT
from automed.tracking.location import Location, UnusableStore
from automed.tracking.store import Store
from automed.tuning.trial import POLICY


def find_run(run_id: str) -> tuple[ResultsFolder, int | None]:
    """The search's folder and, if the run is a trial of its final study, the trial's number."""
    location = Location.current()
    unknown = InputError(f"{run_id} is neither a results folder nor a search's run in {location}.")
    if location.database and not location.database.exists():
        raise unknown
    try:
        client = Store(location).client
        tags = client.get_run(run_id).data.tags
        search = client.get_run(tags[PARENT]).data.tags if PARENT in tags else tags
        if search.get("kind") == "reproduction":
            raise InputError(
                f"Run {run_id} belongs to a paper's method, which has no model to export. Choose "
                "the run of the search beside it."
            )
        # The working folder may have been moved since the run was logged.
        here = [each for each in known_folders() if each.header.search_id == search[KEY]]
        folder = here[0] if here else ResultsFolder.open(Path(search[FOLDER]))
    except UnusableStore as error:
        raise InputError(str(error)) from None
    except (MlflowException, KeyError):
        raise unknown from None
    if folder.header.search_id != search[KEY]:
        raise InputError(f"{folder.path} no longer holds the search of run {run_id}.")
    if tags.get("fold") == POLICY:
        raise InputError(f"Run {run_id} is a policy, which has no model. Choose its parent run.")
    if PARENT in tags and (tags["fold"] != FINAL or "view" in tags):
        raise InputError(
            f"Run {run_id} is a trial of an outer fold or a view, which has no model to export. "
            "Choose one from the second link of `automed ui`."
        )
    return folder, int(tags["trial"]) if PARENT in tags else None
