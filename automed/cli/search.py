"""``search`` and ``datasets``."""

from time import time as now
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from automed.options import SearchOptions


def search(options: "SearchOptions") -> None:
    """Search for a model, estimate how it will do on new patients, and export it."""
    started = now()
    from automed.processes import started_early

    n_workers = 0 if options.dry_run or options.scheduler else options.n_jobs
    with started_early(n_workers, "automed.assessment.nested"):
        from automed.cli.display import Display, show_result
        from automed.workflows.result import SearchResult
        from automed.workflows.search import search_dataset

        with Display() as display:
            result = search_dataset(options.source, options, display, started)
    if isinstance(result, SearchResult):
        show_result(result.folder)


def datasets() -> None:
    """List the data sets and image feature sets that have names."""
    from automed.data.loading import BUILT_IN
    from automed.imaging.feature_set import SET_NAMES
    from automed.imaging.manifest import COHORTS

    for heading, named in (("Built in", BUILT_IN), ("Public, with --data DOWNLOAD", COHORTS)):
        print(f"{heading}:")
        for name, description in named.items():
            print(f"  {name:16}{description}")
    print(f"Feature sets: {SET_NAMES}")
