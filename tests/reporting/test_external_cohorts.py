import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rich.console import Console
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from automed.cli.app import app
from automed.errors import InputError
from automed.reporting.charts import Chart
from automed.reporting.terminal import search_screen, verdict_screen
from automed.workflows.describing import updated_record

pytestmark = pytest.mark.slow


def cohort(seed, rows=60, shift=0.0):
    """The marker tells the diagnosis in women only."""
    random = np.random.default_rng(seed)
    ill, sex = np.arange(rows) % 2, np.array(["F", "F", "M", "M"] * (rows // 4))
    return pd.DataFrame(
        {
            "patient": [f"PRIVATE{seed}{row:03}" for row in range(rows)],
            "marker": random.normal(size=rows) + 4 * ill * (sex == "F") + shift,
            **{f"lab_{number}": random.normal(size=rows) for number in range(3)},
            "age": random.integers(30, 90, rows),
            "sex": sex,
            "diagnosis": np.array(["benign", "malignant"])[ill],
        }
    )


def automed(*arguments, status=0):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return " ".join(done.output.split())


def auc_of(result, table):
    return roc_auc_score(table["diagnosis"] == "malignant", result.model.predict_proba(table)[:, 1])


@pytest.fixture(scope="module")
def result(search):
    for seed, name in enumerate(["Leeds", "Oslo"], 1):
        cohort(seed, 40 + 20 * seed).to_csv(f"{name}.csv", index=False)
    given = {"test": ["Leeds.csv", "Oslo.csv"], "subgroup": "sex,age>=65", "drop": "sex"}
    return search(cohort(0, 160), folds=2, out="study", **given)


def test_each_test_cohort_is_reported_under_its_name(result):
    tested, page = result.test_predictions, result.folder.report_path.read_text(encoding="utf-8")
    assert tested["cohort"].value_counts().to_dict() == {"Leeds": 60, "Oslo": 80}
    for name in ("Leeds", "Oslo"):
        figure = result.summary.cohorts[name].estimate["roc_auc"]
        assert figure.value == pytest.approx(auc_of(result, pd.read_csv(f"{name}.csv")))
        assert f"On {name} (" in page
        assert str(figure) in page
    assert "PRIVATE" not in page


def test_subgroups_are_scored_and_their_difference_is_tested(result):
    sex, age = result.summary.subgroups.values()
    rows = result.predictions.join(cohort(0, 160)[["sex", "age"]])
    for level, part in rows.groupby("sex"):
        auc = roc_auc_score(part["label"] == "malignant", part["probability"])
        assert sex.levels[level].estimate["roc_auc"].value == pytest.approx(auc)
    assert sex.p < 0.01
    assert sex.levels["M"].difference.high < 0
    assert age.levels[">= 65"].patients == (rows["age"] >= 65).sum()
    assert result.summary.test.subgroups["sex"].levels["F"].patients == 70


def test_the_terminals_tables_fit_80_columns(result):
    console = Console(width=80)
    with console.capture() as captured:
        console.print(search_screen(result.folder), verdict_screen(result.folder))
    assert re.search(r"\nOslo +80 +0\.\d+ \(.*\) *\n", captured.get())
    assert re.search(r"\nsex: F +80 +\d\.\d+ \(.*\) +p [<=] 0\.00\d *\n", captured.get())


@pytest.mark.parametrize(
    ("given", "message"), [("sexx", "Did you mean sex"), ("patient", "2 to 12"), ("sex>1", "text")]
)
def test_a_wrong_subgroup_stops_before_the_search(search, given, message):
    with pytest.raises(InputError, match=message):
        search(cohort(0), subgroup=given, dry_run=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda new: pd.concat([new, cohort(0, 160)[:2].assign(patient=["A1", "A2"])]), "copies"),
        (lambda new: new.assign(patient=cohort(0)["patient"]), "ids that are also in training"),
        (lambda new: new.drop(columns="diagnosis"), "no column 'diagnosis' (--target)"),
        (lambda new: new.replace("benign", "cyst"), "'cyst' is not among the training classes"),
    ],
)
def test_evaluate_refuses_what_a_test_cohort_may_not_hold(result, change, message):
    change(cohort(3)).to_csv("wrong.csv", index=False)
    assert message in automed("evaluate", "study", "wrong.csv", status=2)
    assert "wrong" not in result.summary.cohorts


def test_evaluate_scores_the_frozen_model_and_stays_in_the_report(result, monkeypatch):
    later, model = cohort(3, 200, shift=3), result.folder.model_path.read_bytes()
    renamed = later.rename(columns={"diagnosis": "pathology"})
    pd.concat([renamed, cohort(4, 4)]).drop(columns="diagnosis").to_csv("2027.csv", index=False)
    screen = automed("evaluate", "study", "2027.csv", "--target", "pathology", "--name", "Later")
    scored = result.summary.cohorts["Later"]
    assert scored.estimate["roc_auc"].value == pytest.approx(auc_of(result, later))
    assert scored.subgroups["sex"].levels["M"].patients == 100
    assert "Left out (no outcome): 4 rows" in screen
    assert "Calibration fails on Later" in screen
    assert result.folder.model_path.read_bytes() == model
    assert "another --name" in automed("evaluate", "study", "Oslo.csv", "--name", "Later", status=2)

    monkeypatch.setattr(Chart, "svg", "<svg/>")  # Drawing 40 figures would take long.
    monkeypatch.setattr(Chart, "png", Chart(lambda ax: None, 1, 1).png)
    automed("report", "study", "--subgroup", "age")
    assert list(result.summary.subgroups) == ["age"]
    table = pd.read_csv("study/tables/external-cohorts.csv").set_index("Cohort")
    assert table["Patients"].to_dict() == {"Leeds": 60, "Oslo": 80, "Later": 200}
    assert Path("study/figures/cohort-3-Later-roc.png").is_file()
    shutil.rmtree("study/evaluations/later")
    updated_record(result.folder)
    assert list(result.summary.cohorts) == ["Leeds", "Oslo"]


def test_a_time_to_event_is_evaluated_by_subgroup(search):
    def followed(seed):
        table = cohort(seed, 80).drop(columns="diagnosis")
        times = np.random.default_rng(seed).exponential(20 * np.exp(-table["lab_0"]))
        return table.assign(months=times.clip(0, 30), died=1 * (times < 30))

    given = {"target": "died", "duration": "months", "subgroup": "sex", "trials": 2, "folds": 2}
    result, later = search(followed(0), out="survival", **given), followed(1)
    later.to_csv("followed.csv", index=False)
    assert "a C-index of" in automed("evaluate", "survival", "followed.csv")
    score = result.model.predict_proba(later)[:, 0]
    months, died = later["months"].to_numpy(), later["died"].to_numpy() == 1
    sooner = (months[:, None] < months) & died[:, None]
    scored = result.summary.cohorts["followed"]
    assert scored.estimate["c_index"].value == pytest.approx(
        (score[:, None] > score)[sooner].mean()
    )
    assert scored.cases == died.sum()
    assert scored.subgroups["sex"].p is not None
    assert "followed: Kaplan-Meier" in result.folder.report_path.read_text(encoding="utf-8")
