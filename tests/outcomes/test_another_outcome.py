"""An outcome that automed does not know goes from a table to the report, the page and MLflow.

It is an amount, with no threshold, and a metric that has no bounds and of which less is better.
"""

import threading
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import uvicorn
from playwright.sync_api import expect
from rich.console import Console
from sklearn.linear_model import Ridge

import automed
from automed.observer import Observer
from automed.outcomes import OUTCOMES
from automed.outcomes.base import Outcome
from automed.outcomes.metric import Metric
from automed.reporting.terminal import search_screen, verdict_screen
from automed.serving.history import ModelHistory
from automed.statistics.intervals import normal_interval
from automed.tracking.location import Location
from automed.tracking.replay import replay
from automed.tracking.store import Store
from automed.web.guard import ServerSettings
from automed.web.server import create_app
from automed.web.service import Service
from automed.workflows.report import report

pytestmark = pytest.mark.slow


def mean_error(predictions, weights):
    return weights @ np.abs(predictions.labels - predictions.predicted[:, 0]) / weights.sum(axis=1)


def unchanged(values):
    return values


@dataclass(frozen=True)
class Amount(Outcome):
    kind = "amount"
    headline = "mae"
    metrics = {
        "mae": Metric(
            "mean error",
            mean_error,
            higher_is_better=False,
            bounds=(0, np.inf),
            interval=normal_interval,
            ranks_trials=True,
        )
    }
    baseline = {"classifier": "mean", "mean.import": "sklearn.dummy:DummyRegressor"}
    scale = SimpleNamespace(
        spreads=lambda each: np.ones(len(each)), scores=unchanged, predicted=unchanged
    )

    @classmethod
    def is_asked_for(cls, options):
        return options.target == "days"

    @classmethod
    def learn(cls, table, target, options, source):
        return cls(["all"])

    def parse(self, table, target, source):
        return table[target].to_numpy(float)

    def strata(self, labels):
        return (labels > np.median(labels)).astype(int)

    def categories(self, labels):
        return np.zeros(len(labels), dtype=int)

    def fit_learner(self, model, X, labels, weights=None):
        model.fit(X, labels)
        return SimpleNamespace(predict=lambda X: model.predict(X)[:, None])

    def calibrate(self, predicted, labels, groups):
        return SimpleNamespace(apply=unchanged, n_columns=1)

    def prior(self, labels):
        return np.array([labels.mean()])

    def label_columns(self, labels):
        return {"observed": labels}

    def prediction_columns(self, predicted, predicted_classes):
        return {"expected_days": predicted[:, 0]}


def stays(rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 3)), columns=["size", "weight", "noise"])
    days = 100 + 20 * table["size"] + 20 * table["weight"] + 10 * random.normal(size=rows)
    return table.assign(sex=random.choice(["F", "M"], rows), days=days)


@pytest.fixture(scope="module")
def result(in_process, tmp_path_factory):
    with in_process(tmp_path_factory.mktemp("amount")), pytest.MonkeyPatch.context() as patch:
        patch.setitem(OUTCOMES, "amount", f"{__name__}:Amount")
        stays(40, 1).to_csv("later.csv", index=False)
        space = {"selector": ["none", "anova"], "classifier": ["svm", Ridge(), Ridge(30)]}
        space["portfolio"] = [{"selector": "none", "classifier": "Ridge_3"}]
        options = {"trials": 4, "folds": 3, "view": "size=size", "subgroup": "sex"}
        yield automed.search(stays(90, 0), target="days", space=space, test="later.csv", **options)


def test_it_is_searched_by_its_own_metric_and_a_difference_may_exceed_one(result):
    table = result.predictions
    error = (table["observed"] - table["expected_days"]).abs().mean()
    assert result.estimate["mae"].value == pytest.approx(error)
    assert error < 12
    assert result.summary.threshold is None
    baseline, _ = result.summary.comparisons
    assert baseline.lead.low < baseline.lead.high < -5
    assert result.model.predict(stays(40, 1)) == pytest.approx(
        result.test_predictions["expected_days"]
    )


def test_its_methods_are_ranked_with_the_least_error_first(result):
    ranking = result.summary.methods.rankings["classifier"]
    errors = [each.estimate["mae"].value for each in ranking.standings]
    assert errors == sorted(errors)
    assert ranking.standings[1].behind.value == pytest.approx(errors[1] - errors[0])


def test_the_report_and_the_terminal_say_nothing_of_classes_or_chance(result):
    report(result.path, Observer())
    page = result.folder.report_path.read_text("utf-8")
    console = Console(width=200)
    with console.capture() as screen:
        console.print(search_screen(result.folder), verdict_screen(result.folder))
    assert "the model predicted days with a mean error of" in page
    for text in (page.partition("<h2>Reporting checklists")[0], screen.get()):
        assert "was better than plain" in text
        assert str(result.estimate["mae"]) in text
        for word in ("AUC", "than chance", "Wilson", "Calibration", "class)", "Unstable"):
            assert word not in text
    assert (result.path / "explanation" / "shap-waterfall.svg").is_file()


@pytest.fixture
def server(result, free_port, wait_until):
    """In a thread, since no other process knows this outcome."""
    settings = ServerSettings(port=free_port())
    app = create_app(Service(ModelHistory(result.path), settings), settings)
    server = uvicorn.Server(uvicorn.Config(app, port=settings.port, lifespan="off", ws="none"))
    thread = threading.Thread(target=server.run)
    thread.start()
    wait_until(lambda: server.started)
    yield SimpleNamespace(url=f"http://127.0.0.1:{settings.port}/")
    server.should_exit = True
    thread.join()


def test_the_page_shows_an_amount_and_no_percentage(result, server, visit):
    page, later = visit(server), pd.read_csv("later.csv").drop(columns="days")
    for name, value in later.iloc[0].items():
        page.locator("#fields").get_by_label(name).fill(str(value))
    page.click("#predict")
    days = f"{result.model.predict(later)[0]:.3g}"
    expect(page.locator("#result .headline")).to_have_text(f"{days} predicted days")
    expect(page.locator("#drivers")).to_contain_text("this patient's predicted days")
    expect(page.locator("#drivers")).not_to_contain_text("points")
    expect(page.locator("#save")).to_be_hidden()
    page.set_input_files("#batch-file", "later.csv")
    expect(page.locator("#batch-rows tbody tr").first).to_contain_text(days)


def test_mlflow_gets_the_estimate_and_every_trial(result):
    store = Store(Location.current())
    run = store.client.get_run(replay(store, result.folder).info.run_id)
    assert run.data.metrics["mae"] == result.estimate["mae"].value
    trials = store.client.search_runs([run.info.experiment_id], "tags.origin = 'sampled'")
    assert len(trials) == (result.trials["origin"] == "sampled").sum() > 0
