"""Links into MLflow's UI. A link cannot choose columns, but it can name a view kept in a tag."""

import json

from mlflow.entities import Run

from automed.facts.search import FINAL
from automed.results.folder import ResultsFolder
from automed.tracking.entries import PARENT
from automed.tracking.store import Store

_LARGEST = 1e15
_STEPS = ("selector", "resampler", "classifier", "meta")


def searches_link(store: Store, folder: ResultsFolder, run: Run) -> str:
    """The data set's searches beside the published figures, best first."""
    outcome = folder.summary.outcome
    headline, ascending = outcome.headline, not outcome.metrics[outcome.headline].higher_is_better
    ends = f"{headline}_low", f"{headline}_high"
    metrics = dict.fromkeys([headline, *ends, *outcome.board_metrics, *outcome.key_metrics[:3]])
    columns = ["tags.`kind`", *(f"metrics.`{name}`" for name in metrics), "tags.`protocol`"]
    least = max(outcome.headline_metric.bounds[0], -_LARGEST)
    wanted = f"metrics.{headline} >= {least:.0f}"  # Only the runs that have it.
    return _link(store, run, "leaderboard", wanted, headline, ascending, columns)


def trials_link(store: Store, folder: ResultsFolder, run: Run) -> str:
    """The trials of a search's final study, which are those that can be exported, best first."""
    columns = ["tags.`result`", "metrics.`selection_score`"]
    columns += [f"params.`{step}`" for step in _STEPS]
    wanted = f'tags.fold = "{FINAL}" and tags.`{PARENT}` = "{run.info.run_id}"'
    ascending = not folder.metric.higher_is_better
    return _link(store, run, "trials", wanted, "selection_score", ascending, columns)


def _link(
    store: Store, run: Run, name: str, wanted: str, order: str, ascending: bool, columns: list[str]
) -> str:
    view = {
        "searchFilter": wanted,
        "orderByKey": f"metrics.`{order}`",
        "orderByAsc": ascending,
        "selectedColumns": columns,
        "columnOrder": columns,
        "columnWidths": dict.fromkeys(columns, 140),
    }
    experiment = run.info.experiment_id
    store.client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{name}", json.dumps(view))
    query = f"workflowType=machine_learning&viewStateShareKey={name}"
    return f"/#/experiments/{experiment}/runs?{query}"
