"""The crossing of selectors, resamplers, classifiers and meta-learners on the outer folds."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rich.console import Console
from scipy import stats
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import automed
from automed.assessment import crossing, nested
from automed.assessment.ranking import compare_methods
from automed.data.dataset import Dataset
from automed.observer import Observer
from automed.outcomes.classes import Classes
from automed.reporting.terminal import search_screen
from automed.statistics.ranking import half_widths_against, selection_stability
from automed.tracking.location import Location
from automed.tracking.replay import replay
from automed.tracking.store import Store
from automed.tuning.space_files import load_space
from automed.tuning.workers import inline_worker
from automed.workflows.export import export
from benchmarks.methods import RIGHT, compared

pytestmark = pytest.mark.slow

SMALL = {
    "selector": {"none": {}, "anova": {"k": 3}, "mrmr": {"k": 3}},
    "resampler": ["none", "smote"],
    "classifier": ["logistic", "lda", "knn"],
}


def noise(seed, rows=80, columns=8):
    random = np.random.default_rng(seed)
    return random.normal(size=(rows, columns)), (random.permutation(rows) < 0.4 * rows).astype(int)


def comparison_of(X, y, space=SMALL, groups=None, deadline=math.inf):
    rows = np.arange(len(y))
    patients = rows if groups is None else groups
    features = pd.DataFrame(X).add_prefix("x")
    data = Dataset("table", features, y, Classes([0, 1]), rows.astype(str), patients)
    folds = nested.outer_folds(data, 5, 1, 0)
    problem = nested.nested_problem(data, folds, load_space(space), "roc_auc", 0)
    with inline_worker(problem) as workers:
        return compare_methods(data, problem, workers, [], deadline, Observer()), folds[0]


def test_a_cell_and_its_features_equal_a_scikit_learn_pipeline_on_the_same_folds():
    X, y = noise(0)
    X[:, :2] += y[:, None]
    comparison, folds = comparison_of(X, y)
    areas, kept = [], []
    for held in (folds == fold for fold in range(5)):
        steps = make_pipeline(SelectKBest(k=3), StandardScaler(), LogisticRegression())
        steps.fit(X[~held], y[~held])
        areas.append(roc_auc_score(y[held], steps.decision_function(X[held])))
        kept.append(steps[0].get_support())
    table = comparison.table()
    cell = table.query("selector == 'anova' and classifier == 'logistic'")
    assert cell["value"].item() == pytest.approx(np.mean(areas))
    counts = {f"x{at}": n for at, n in enumerate(np.sum(kept, axis=0)) if n}
    assert comparison.features["anova"].folds_by_feature == counts

    crossed = table.query("resampler == 'none' and meta == 'none'")
    means = crossed.groupby("selector")["value"].mean()
    for each in comparison.rankings["selector"].standings:
        assert each.estimate["roc_auc"].value == pytest.approx(means[each.choice])
        if each.behind:
            assert each.behind.value == pytest.approx(means.max() - means[each.choice])


@pytest.mark.parametrize("table", ["interaction", "contrasts", "rare"])
def test_the_right_method_comes_first_on_a_planted_table(table):
    step, right, _ = RIGHT[table]
    found = compared(table, seed=100)
    assert found["firsts"][step] in right
    assert "none" not in found["tied"][step]
    assert "tree" not in found["tied"][step]


def test_random_labels_seldom_have_a_winner():
    comparisons = [comparison_of(*noise(seed))[0] for seed in range(20)]
    winners = [ranking.winner for each in comparisons for ranking in each.rankings.values()]
    assert len(winners) == 60
    assert sum(map(bool, winners)) <= 3


def test_neither_selection_nor_a_patients_other_rows_leak_into_a_cell():
    X, y = noise(1, rows=60, columns=1000)
    patients = np.repeat(np.arange(60), 3)
    comparison, _ = comparison_of(X[patients], y[patients], groups=patients)
    assert comparison.table()["value"].mean() < 0.62


def test_the_half_width_is_dunnetts():
    draws = np.random.default_rng(0).normal(size=(6, 40_000))
    samples = stats.norm.ppf(np.linspace(0.0001, 0.9999, 5000))
    reference = stats.dunnett(*[samples] * 5, control=samples, rng=0).confidence_interval()
    expected = reference.high[0] / (samples.std(ddof=1) / len(samples) ** 0.5)
    assert half_widths_against(draws, 0)[1:] == pytest.approx(expected, rel=0.02)


def test_stability_is_zero_for_random_subsets():
    selected = np.random.default_rng(0).random((10, 2000)) < 0.2
    assert selection_stability(selected) == pytest.approx(0, abs=0.01)


def test_a_large_table_is_sampled_and_keeps_its_rare_class(monkeypatch):
    monkeypatch.setattr(crossing, "MOST_ROWS", 200)
    X, _ = noise(2, rows=2000)
    comparison, _ = comparison_of(X, (X[:, 0] > 2).astype(int))
    cases = np.sum(X[:, 0] > 2)
    assert comparison.rows == cases + round((2000 - cases) / 10)
    assert comparison.rankings["classifier"].first.estimate["roc_auc"].value > 0.95


def test_a_component_that_fails_is_left_out_of_the_balanced_ranking():
    space = SMALL | {"classifier": {"lda": {}, "knn": {}, "svm": {"kernel": "none such"}}}
    comparison, _ = comparison_of(*noise(3), space)
    assert comparison.rankings["selector"].partners == ["LDA", "KNN"]
    assert all("none such" in cause for cause in comparison.left_out)
    methods = [each for listed in comparison.left_out.values() for each in listed]
    assert "mRMR (3) + standard scaling + SVM" in methods


def test_without_time_there_is_no_comparison_and_the_user_is_told(caplog):
    assert comparison_of(*noise(3), deadline=0)[0] is None
    assert "--time ran out" in caplog.text


@pytest.fixture(scope="module")
def result(tmp_path_factory, in_process, make_cohort):
    with in_process(tmp_path_factory.mktemp("methods")):
        paper = "- {dataset: cohort, name: SFS-SVM (a paper), metrics: {roc_auc: 0.123}}"
        Path("published.yaml").write_text(paper, encoding="utf-8")
        make_cohort().to_csv("cohort.csv", index=False)
        yield automed.search("cohort.csv", target="diagnosis", trials=6, folds=3)


def test_the_default_search_crosses_everything_and_stores_it(result):
    table = pd.read_csv(result.path / "comparison.csv")
    columns = ["selector", "resampler", "classifier", "meta", "value", "low", "high"]
    assert list(table)[:7] == columns
    pd.testing.assert_frame_equal(table[columns], result.comparison[columns])
    assert table.eval("low <= value <= high").all()
    space = load_space("default")
    crossed = table.query("resampler == 'none' and meta == 'none'")
    assert len(crossed.groupby(["selector", "classifier"])) == 7 * 16
    resampled = table.query("selector == 'none' and classifier in @space.with_resamplers")
    assert resampled[["sensitivity", "brier"]].notna().all(axis=1).sum() == 9 * 4
    assert table.query("meta != 'none'").groupby("classifier").size().tolist() == [5]
    assert set(table["name"].dropna()) == set(space.named)


def test_the_report_and_the_terminal_show_it_beside_the_published_figure(result):
    page = result.folder.report_path.read_text("utf-8")
    console = Console(width=80)
    with console.capture() as screen:
        console.print(search_screen(result.folder))
    lines = screen.get().splitlines()
    heat_map = page.partition('id="methods-heat-map"')[2].partition("</figure>")[0]
    assert f"{result.comparison['value'][0]:.3f}" in heat_map
    assert "partly luck" in page
    named = page.partition("Named methods")[2].partition("</table>")[0]
    assert named.index("SFS-SVM") < named.index("0.123") < named.index("BPSO-SVM")
    for start in ("Selector ", "Resampler ", "Classifier ", "Meta-learner ", "BPSO-SVM "):
        assert sum(line.startswith(start) for line in lines) == 1


def test_mlflow_has_each_cell_and_spells_names_as_parameters(result):
    store = Store(Location.current())
    experiment = replay(store, result.folder).info.experiment_id
    cells = store.client.search_runs([experiment], "tags.kind = 'comparison'")
    values = sorted(run.data.metrics["comparison_roc_auc"] for run in cells)
    assert values == pytest.approx(sorted(result.comparison["value"]))
    for run in store.client.search_runs([experiment], "tags.kind = 'pipeline'"):
        assert run.info.run_name.endswith(f" + {run.data.params['classifier']}")
    with pytest.raises(automed.InputError, match="compared method"):
        export(cells[0].info.run_id, Path("cell.pkl"))

    summary = result.summary
    for mark, estimate in {
        "winner": summary.estimate,
        "best pipeline": summary.best_single,
    }.items():
        (run,) = store.client.search_runs([experiment], f"tags.result = '{mark}'")
        model = export(run.info.run_id, Path("exported.pkl"))
        assert model.estimate["roc_auc"] == dict(estimate["roc_auc"])


def test_quick_leaves_it_out(result):
    quick = automed.search("cohort.csv", target="diagnosis", space="quick", trials=2, folds=2)
    assert quick.comparison is None
    assert not (quick.path / "comparison.csv").exists()
