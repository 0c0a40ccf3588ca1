"""One search through the command line, and everything that a user then does with it."""

import io
import json
import os
import pickle
import signal
import subprocess
import sys
from urllib.request import urlopen

import mlflow
import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import accuracy_score, roc_auc_score

pytestmark = pytest.mark.slow

WDBC = load_breast_cancer(as_frame=True)


@pytest.fixture(scope="module")
def working(tmp_path_factory, run):
    folder = tmp_path_factory.mktemp("wdbc")
    screen = run(folder, "search", "--dataset", "wdbc", "--out", "out").stdout
    (folder / "screen.txt").write_text(screen, encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def summary(working):
    return json.loads((working / "out" / "summary.json").read_bytes())


@pytest.fixture(scope="module")
def runs(working):
    client = mlflow.MlflowClient(f"sqlite:///{(working / 'mlflow.db').as_posix()}")
    found = client.search_runs(
        [client.get_experiment_by_name("wdbc").experiment_id], max_results=9999
    )
    return {
        kind: [run for run in found if run.data.tags["kind"] == kind]
        for kind in ("search", "reference", "pipeline", "stack")
    }


def test_the_default_search_reaches_its_targets(summary):
    assert (summary["format"], summary["rows"], summary["features"]) == (3, 569, 30)
    assert (summary["positive"], summary["failed_trials"]) == ("malignant", 0)
    assert summary["estimate"]["roc_auc"]["value"] >= 0.993
    assert summary["estimate"]["accuracy"]["value"] >= 0.97


def test_the_estimate_follows_from_the_held_out_predictions(working, summary):
    rows = pd.read_csv(working / "out" / "predictions.csv")
    aucs = [
        roc_auc_score(f["label"] == "malignant", f["probability"]) for _, f in rows.groupby("fold")
    ]
    assert (rows["id"].nunique(), len(rows), len(aucs)) == (569, 569, 10)
    assert summary["estimate"]["roc_auc"]["value"] == pytest.approx(np.mean(aucs))
    accuracy = accuracy_score(rows["label"], rows["class"])
    assert summary["estimate"]["accuracy"]["value"] == pytest.approx(accuracy)


@pytest.mark.parametrize("words", ["Logistic", "SFS-SVM", "Meta-learner", "automed predict"])
def test_the_screen(working, words):
    screen = (working / "screen.txt").read_text(encoding="utf-8")
    assert words in screen
    lines = [line for line in screen.splitlines() if not line.endswith("%.")]  # Not the progress.
    assert len(lines) <= 45
    assert screen.strip().endswith("(specificity).")


def test_mlflow_has_every_trial_under_one_search(summary, runs):
    (search,) = runs["search"]
    trials = runs["pipeline"] + runs["stack"]
    assert search.info.status == "FINISHED"
    assert search.data.metrics["roc_auc"] == summary["estimate"]["roc_auc"]["value"]
    assert len({(t.data.tags["fold"], t.data.tags["trial"]) for t in trials}) == summary["trials"]
    assert {trial.data.tags["mlflow.parentRunId"] for trial in trials} == {search.info.run_id}
    for trial in trials:
        prefix = "" if trial.data.tags["fold"] == "final" else "fold_"
        scores = {"selection_score", "fold_selection_score", "roc_auc"} & set(trial.data.metrics)
        assert scores == {f"{prefix}selection_score"}
    marked = {t.data.tags["result"]: t.data.tags for t in trials if "result" in t.data.tags}
    assert marked["best pipeline"]["trial"] == str(summary["leaders"][0]["trial"])
    assert marked["winner"]["fold"] == "final"
    assert {run.data.metrics["roc_auc"] for run in runs["reference"]} == {0.9839, 0.97}
    assert all(run.data.tags["protocol"] for run in runs["reference"])


def test_pickle_mlflow_and_predict_give_the_same_numbers(working, runs, run):
    new = WDBC.data.iloc[::20, ::-1].assign(remark="extra")
    new.to_csv(working / "new.csv", index=False)
    run(working, "predict", "out/model.pkl", "new.csv", "--out", "scored.csv")
    scored = pd.read_csv(working / "scored.csv")
    script = (
        "import pickle, pandas; model = pickle.load(open('out/model.pkl', 'rb'));"
        "print(model.predict_proba(pandas.read_csv('new.csv'))[:, 1].tolist())"
    )
    plain = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=working))
    mlflow.set_tracking_uri(f"sqlite:///{(working / 'mlflow.db').as_posix()}")
    logged = mlflow.pyfunc.load_model(f"runs:/{runs['search'][0].info.run_id}/model").predict(new)
    mlflow.set_tracking_uri(None)
    np.testing.assert_allclose(scored["probability"], plain)
    np.testing.assert_allclose(logged["probability"], plain)
    assert np.mean(scored["class"] == WDBC.target_names[WDBC.target[::20]]) > 0.9


def test_export_by_run_id_makes_the_same_model_again(working, runs, run):
    run(working, "export", runs["search"][0].info.run_id, "--out", "again.pkl")
    first, again = (
        pickle.loads((working / n).read_bytes()) for n in ("out/model.pkl", "again.pkl")
    )
    np.testing.assert_array_equal(first.predict_proba(WDBC.data), again.predict_proba(WDBC.data))
    assert (again.threshold, again.estimate) == (first.threshold, first.estimate)


def test_the_leaderboard_ranks_the_search_beside_the_papers(working, run):
    board = pd.read_csv(io.StringIO(run(working, "leaderboard", "--format", "csv").stdout))
    assert board["kind"].tolist() == ["search", "published", "published"]
    assert board["roc_auc_low"].notna().tolist() == [True, True, False]


def test_the_ui_answers_on_loopback_and_stops(working, free_port):
    port = free_port()
    command = [sys.executable, "-m", "automed", "ui", "--port", str(port)]
    with subprocess.Popen(command, cwd=working, stdout=subprocess.PIPE, encoding="utf-8") as ui:
        try:
            for link in [ui.stdout.readline().strip() for _ in range(4)][1::2]:
                assert link.startswith(f"http://127.0.0.1:{port}/#/experiments/1/runs?")
            address = f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/get?experiment_id=1"
            with urlopen(address) as answer:
                assert json.load(answer)["experiment"]["name"] == "wdbc"
        finally:
            server = psutil.Process(ui.pid).children(recursive=True)
            if sys.platform == "win32":  # There a signal kills, and no handler runs.
                for process in server:
                    process.kill()
            ui.send_signal(signal.SIGTERM)
    assert sys.platform == "win32" or (ui.returncode == 0 and not server[0].is_running())


def test_a_refused_search_exits_with_2_and_touches_nothing(working, run):
    def contents():
        return {path: path.read_bytes() for path in (working / "out").rglob("*") if path.is_file()}

    before = contents()
    refused = run(working, "search", "--dataset", "wdbc", "--seed", 1, "--out", "out", status=2)
    assert "other data or settings" in refused.stderr
    assert contents() == before


def test_help_imports_nothing_heavy():
    script = "import sys, automed.cli; print({'numpy', 'pandas', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"set()"


def test_telemetry_is_off_outside_tests_too():
    script = "import automed.tracking.store, mlflow.telemetry.utils as utils;"
    script += "print(utils.is_telemetry_disabled())"
    needed = os.environ.keys() & {"PATH", "SYSTEMROOT", "USERPROFILE"}
    bare = {name: os.environ[name] for name in needed}
    command = [sys.executable, "-c", script]
    assert subprocess.check_output(command, env=bare).strip() == b"True"
