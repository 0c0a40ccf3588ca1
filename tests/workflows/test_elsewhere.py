"""Another hospital, which has only the model's file."""

import json
import os
import pickle
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sksurv.nonparametric import kaplan_meier_estimator
from typer.testing import CliRunner

import automed
from automed.cli.app import app
from automed.observer import Observer
from automed.options import EvaluateOptions
from automed.tracking.location import Location
from automed.tracking.replay import replay
from automed.tracking.store import Store
from automed.workflows.export import export
from automed.workflows.recalibrate import recalibrate

pytestmark = pytest.mark.slow

QUICK = {"space": "quick", "trials": 3, "folds": 2}
SURVIVAL = {"target": "died", "duration": "months", "horizon": [5, 12], "drop": "ill,kind"}
OUTCOMES = {
    "two classes": {"target": "ill", "drop": "kind,died,months"},
    "three classes": {"target": "kind", "drop": "ill,died,months"},
    "survival": SURVIVAL,
}
MARKUP = "</script><b>size"


def cohort(rows, seed, shift=0.0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "patient": [f"P{seed}-{number:04}" for number in random.permutation(rows)],
            "hospital": random.choice(["north", "south"], rows),
            MARKUP: random.normal(20, 4, rows).round(2),
            "age": random.normal(60, 9, rows).round(1),
            "invasion": random.choice(["None", "Focal", "Extensive"], rows),
        }
    )
    score = (table[MARKUP] - 20) / 3 + (table["age"] - 60) / 12 - 2 * table["invasion"].eq("None")
    table[MARKUP] += 3 * table["hospital"].eq("north")
    noisy = score + shift + random.logistic(size=rows)
    event, end = random.exponential(12 * np.exp(-(score + shift) / 2)), random.uniform(5, 40, rows)
    return table.assign(
        ill=np.where(noisy > -0.5, "yes", "no"),
        kind=np.array(["a", "b", "c"])[np.digitize(noisy, [-1.5, 0.3])],
        died=(event < end).astype(int),
        months=np.minimum(event, end).round(2) + 0.01,
    )


@pytest.fixture(scope="module")
def searches(tmp_path_factory, in_process):
    with in_process(tmp_path_factory.mktemp("elsewhere")):
        cohort(400, 1, shift=1.5).to_csv("other.csv", index=False)
        results = {n: automed.search(cohort(200, 0), **o | QUICK) for n, o in OUTCOMES.items()}
        for name, result in results.items():
            shutil.copy(result.folder.model_path, f"{name}.pkl")
        yield results


def command(*arguments, status=0):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return " ".join(done.output.split())


@pytest.mark.parametrize("name", OUTCOMES)
def test_a_model_file_gets_the_figures_of_its_folder_and_a_report(searches, name):
    said = command("evaluate", f"{name}.pkl", "other.csv", "--out", name)
    command("evaluate", searches[name].path, "other.csv")
    summary = json.loads(Path(name, "summary.json").read_text("utf-8"))
    expected = automed.SearchResult(searches[name].path).summary.cohorts["other"].estimate
    for metric, figure in expected.items():
        assert summary["estimate"][metric]["value"] == pytest.approx(figure.value)
    page = Path(name, "report.html").read_text("utf-8")
    for text in ("these checks could not be made: for copied rows", "Calibration fails"):
        assert text in said
        assert text in page
    assert 'id="calibration' in page
    assert "P1-0" not in page


def test_a_patients_rows_are_found_and_other_results_are_not_replaced(searches):
    other = pd.read_csv("other.csv", keep_default_na=False)
    pd.concat([other, other.assign(age=other["age"] + 1)]).to_csv("twice.csv", index=False)
    for _ in range(2):
        assert "400 patients" in command("evaluate", "two classes.pkl", "twice.csv", "--out", "two")
    rows = pd.read_csv("two/predictions.csv")
    value = json.loads(Path("two/summary.json").read_text("utf-8"))["estimate"]["roc_auc"]["value"]
    assert value > 0.75
    assert value == pytest.approx(roc_auc_score(rows["label"], rows["probability"]), abs=0.02)
    for out in ("two", searches["survival"].path):
        said = command("evaluate", "two classes.pkl", "other.csv", "--out", out, status=2)
        assert "Choose another --out" in said


@pytest.mark.parametrize("with_slope", [False, True])
def test_recalibrating_is_logistic_regression_on_the_log_odds(searches, with_slope):
    other, old = pd.read_csv("other.csv", keep_default_na=False), searches["two classes"].model
    paths = map(Path, ["two classes.pkl", "other.csv", "new.pkl"])
    _, before, after = recalibrate(*paths, with_slope, EvaluateOptions(), Observer())
    new = pickle.loads(Path("new.pkl").read_bytes())
    odds, risks = logit(old.predict_proba(other)[:, 1:]), new.predict_proba(other)[:, 1]
    is_ill = other["ill"] == "yes"
    assert risks.mean() == pytest.approx(is_ill.mean(), abs=1e-4)
    if with_slope:
        fitted = LogisticRegression(C=np.inf, tol=1e-8).fit(odds, is_ill)
        assert risks == pytest.approx(expit(fitted.decision_function(odds)), abs=1e-4)
    else:
        assert np.ptp(logit(risks) - odds[:, 0]) < 1e-9
    assert (new.predict(other) == old.predict(other)).all()
    assert np.mean((risks - is_ill) ** 2) < after["brier"].value < before["brier"].value
    assert after["roc_auc"] == before["roc_auc"]
    assert new.estimate["brier"] == dict(after["brier"])


def test_the_other_outcomes_are_recalibrated_too(searches):
    other = pd.read_csv("other.csv", keep_default_na=False)
    for name in ("three classes", "survival"):
        said = command("recalibrate", searches[name].path, "other.csv", "--out", f"new {name}.pkl")
        assert "After, cross-validated" in said
    risks = pickle.loads(Path("new three classes.pkl").read_bytes()).predict_proba(other)
    shares = other["kind"].value_counts(normalize=True).sort_index()
    assert risks.mean(axis=0) == pytest.approx(shares, abs=1e-3)
    times, alive = kaplan_meier_estimator(other["died"] == 1, other["months"])
    risks = pickle.loads(Path("new survival.pkl").read_bytes()).predict_proba(other)
    assert risks.mean(axis=0) == pytest.approx(1 - np.interp([5, 12], times, alive), abs=0.02)


def test_recalibrating_refuses_what_it_cannot_mend_and_keeps_its_inputs(searches):
    other = pd.read_csv("other.csv", keep_default_na=False)
    other.replace({"ill": {"yes": "no", "no": "yes"}}).to_csv("reversed.csv", index=False)
    cohort(200, 0).to_csv("training.csv", index=False)
    model, folder = "two classes.pkl", searches["two classes"].path
    assert "wrong way round" in command("recalibrate", model, "reversed.csv", status=2)
    other.query("ill == 'no'").to_csv("well.csv", index=False)
    assert "'yes' (0)" in command("recalibrate", model, "well.csv", status=2)
    assert "also an input" in command("recalibrate", model, "other.csv", "--out", model, status=2)
    assert "training" in command("recalibrate", folder, "training.csv", status=2)


@pytest.mark.parametrize("name", OUTCOMES)
def test_the_calculator_gives_the_models_risks_in_a_browser(searches, name, browser):
    options = {"space": "signature", "trials": 2, "folds": 2, "site": "hospital"}
    options |= {"harmonise": "combat", "preserve": "age", "force": f"age,invasion,{MARKUP}"}
    options["adjust"] = MARKUP
    result = automed.search(cohort(200, 0), **OUTCOMES[name] | options)
    export(str(result.path), Path("calculator.html"))
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("request", lambda sent: sent.url.startswith("file:") or faults.append(sent.url))
    page.goto(Path("calculator.html").resolve().as_uri())
    assert page.locator(".risk").count() == 0

    new = cohort(6, 2)[result.model.needed].astype(object)
    for row, column in enumerate(new):
        new.loc[row, column] = None
    expected = result.model.predict_proba(new)
    for row, risks in zip(new.to_dict("records"), expected, strict=True):
        for column, value in row.items():
            field = page.locator("label").filter(has=page.get_by_text(column, exact=True))
            if column in result.model.schema.categories:
                field.locator("select").select_option(value or "")
            else:
                field.locator("input").fill(str(value or "").replace(".", ","))
        shown = page.locator(".risk").evaluate_all("all => all.map(each => +each.dataset.risk)")
        assert shown == pytest.approx(risks[-len(shown) :], abs=1e-9)
        assert len(shown) == len(risks) - (name == "two classes")
    page.get_by_label("age").fill("old")
    assert page.locator("#result").inner_text().startswith("Write age as one number")
    assert faults == []


def test_the_calculator_of_a_useless_model_says_so(searches):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 2)), columns=["a", "b"])
    options = {"target": "ill", "space": "signature", "trials": 1, "folds": 2}
    result = automed.search(noise.assign(ill=np.arange(80) % 2), **options)
    export(str(result.path), Path("useless.html"))
    assert "Do not rely on its predictions" in Path("useless.html").read_text(encoding="utf-8")


def test_only_a_signature_has_a_calculator(searches):
    said = command("export", searches["survival"].path, "--out", "page.html", status=2)
    assert "--space signature" in said


def test_mlflows_server_reads_a_csv_file_as_predict_does(searches, free_port, wait_until):
    result, port = searches["two classes"], free_port()
    store = Store(Location.current())
    run = replay(store, result.folder).info.run_id
    serve = f"-m mlflow models serve -m runs:/{run}/model --env-manager local --port {port}"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"MLFLOW_TRACKING_URI": store.location.uri, "PATH": path}
    server = psutil.Popen(
        [sys.executable, *serve.split()], env=environment, stderr=subprocess.DEVNULL
    )
    new = cohort(9, 3)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
            wait_until(lambda: answers(port) or server.poll() is not None)
            sent = new.to_csv(index=False, sep=";", decimal=",")
            answer = client.post("/invocations", content=sent, headers={"Content-Type": "text/csv"})
    finally:
        for process in [*server.children(recursive=True), server]:
            process.kill()
    assert new["invasion"].eq("None").any()
    risks = [each["probability"] for each in answer.json()["predictions"]]
    assert risks == pytest.approx(result.model.predict_proba(new)[:, 1])


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
