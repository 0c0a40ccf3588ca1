import base64
import json
import pickle
import shutil
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

import automed
from automed.errors import InputError
from automed.observer import Observer
from automed.options import EvaluateOptions, ImageOptions, PredictOptions, ReproduceOptions
from automed.reporting.leaderboard import boards, searches_of
from automed.results.folder import ResultsFolder
from automed.serving.history import ModelHistory
from automed.web.guard import ServerSettings
from automed.web.messages import PatientInput
from automed.web.service import Service
from automed.workflows.evaluate import evaluate
from automed.workflows.export import export
from automed.workflows.extract import extract_table
from automed.workflows.predict import predict
from automed.workflows.report import report
from automed.workflows.reproduce import reproduce_paper

pytestmark = pytest.mark.slow


def untracked(*_):
    """Starting MLflow takes longer than these searches, and another test covers it."""
    return nullcontext()


@pytest.fixture(scope="module")
def home(tmp_path_factory, make_slides, run, wait_until):
    """A fine-tuning of the real ResNet-18, killed after its first epoch and then finished."""
    home = tmp_path_factory.mktemp("finetune")
    make_slides(home / "slides", patients=11)
    make_slides(home / "slides", patients=3, seed=1, prefix="EX")
    (home / "slides/PT-005x.png").write_bytes(b"not an image")
    command = "finetune --dataset slides/PT.csv --target diagnosis --test slides/EX.csv --jobs 1"
    command += " --augment auto --sampler ppo --policies 5 --epochs 3 --out study"
    first = subprocess.Popen([sys.executable, "-m", "automed", *command.split()], cwd=home)
    wait_until((home / "study/record/unfinished/checkpoint.pt").exists)
    first.kill()
    first.wait()
    assert not (home / "study/summary.json").exists()
    (home / "screen.txt").write_text(run(home, *command.split()).stdout, encoding="utf-8")
    return home


@pytest.fixture
def folder(home, monkeypatch):
    monkeypatch.chdir(home)
    return ResultsFolder.open(Path("study"))


def test_it_goes_on_after_a_kill_and_lists_the_corrupt_row(folder):
    screen = Path("screen.txt").read_text(encoding="utf-8")
    assert "Resuming" in screen
    assert "Row 7 (PT-005x.png)" in screen
    assert "per patient" in screen
    assert "--keep" not in screen
    assert pd.read_csv("study/trials.csv")["kind"].tolist() == ["network"] + ["policy"] * 5
    assert not folder.scratch.exists()


def test_only_test_patients_are_scored(folder):
    split = pd.read_csv("study/split.csv")
    patients = folder.inputs.data().carried["patient"]
    assert split["part"].groupby(patients).nunique().max() == 1
    assert patients.groupby(split["part"]).nunique().to_dict() == {
        "train": 7,
        "validation": 2,
        "test": 2,
    }
    scored = pd.read_csv("study/predictions.csv")
    assert scored["id"].tolist() == split["id"][split["part"] == "test"].tolist()
    summary = json.loads(Path("study/summary.json").read_bytes())
    auc = roc_auc_score(scored["label"] == "malignant", scored["probability"])
    assert summary["estimate"]["roc_auc"]["value"] == auc == 1
    assert summary["patient_level"]["accuracy"]["low"] < 0.5
    assert summary["test"]["estimate"]["roc_auc"]["value"] == 1


def test_evaluate_gives_a_network_the_risks_of_its_external_test(folder, tmp_path):
    shutil.copytree(folder.path, tmp_path / "study")
    options = EvaluateOptions(name="again", jobs=1)
    evaluate(tmp_path / "study", Path("slides/EX.csv"), options, Observer())
    risks = pd.read_csv(tmp_path / "study/evaluations/again/predictions.csv")["probability"]
    tested = pd.read_csv(folder.path / "test_predictions.csv")["probability"]
    assert risks.tolist() == pytest.approx(tested.tolist(), abs=1e-4)


def test_predict_export_and_python_give_the_scored_numbers(folder, tmp_path):
    scored = pd.read_csv("study/test_predictions.csv")["probability"].tolist()
    export("study", tmp_path / "again.pkl")
    for model in (folder.model_path, tmp_path / "again.pkl"):
        out, options = tmp_path / "out.csv", PredictOptions(jobs=1)
        table = predict(model, Path("slides/EX.csv"), out, options, Observer())
        assert table["probability"].tolist() == pytest.approx(scored, abs=1e-3)
        assert set(table["warning"]) == {""}
    paths = "slides/" + pd.read_csv("slides/EX.csv")[["image"]]
    assert folder.model().predict_proba(paths)[:, 1].tolist() == pytest.approx(scored, abs=1e-3)
    with pytest.raises(InputError, match="holds one network"):
        export("study", tmp_path / "single.pkl", single=True)


def test_an_image_unlike_the_training_images_is_flagged(folder, tmp_path):
    Image.fromarray(np.kron(np.eye(4), np.full((9, 9), 255)).astype(np.uint8)).save(
        tmp_path / "a.png"
    )
    table = folder.model().predict_table(pd.DataFrame({"image": [str(tmp_path / "a.png")]}))
    assert "distance" in table["warning"][0]


def test_the_reading_page_serves_it_frozen_with_the_scored_number(folder):
    service = Service(ModelHistory(folder.path), ServerSettings())
    image = base64.b64encode(Path("slides/EX-000x.png").read_bytes())
    scored = pd.read_csv("study/test_predictions.csv")["probability"][0]
    assert service.read(PatientInput(image=image)).risk == pytest.approx(scored, abs=1e-3)
    assert (service.frozen, service.model().patients) == (True, 2)


def test_the_model_holds_no_tensor_so_no_device(folder):
    script = "import pickle, sys; pickle.load(open('study/model.pkl', 'rb')); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert b"torch" not in loaded.stdout.split()
    model = folder.model()
    model.predict(pd.DataFrame({"image": ["slides/EX-000x.png"]}))
    assert len(pickle.dumps(model)) < 1.01 * folder.model_path.stat().st_size


def test_report_leaderboard_and_mlflow_show_it(folder):
    report(folder.path, Observer())
    page = folder.report_path.read_text(encoding="utf-8")
    assert "The 25 sub-policies" in page
    assert "recurrent controller" in page
    assert "PT00" not in page
    assert {"loss.png", "policy.png"} <= {path.name for path in Path("study/figures").iterdir()}
    ((row,),) = boards(searches_of(None)).values()
    assert row.protocol == "6:2:2 split by patient, 2 test patients"

    client, tracked = mlflow.MlflowClient(folder.tracked.uri), folder.tracked
    policies = client.search_runs([tracked.experiment_id], "tags.kind = 'policy'")
    assert [len(run.data.params) for run in policies] == [30] * 5
    curve = client.get_metric_history(tracked.run_id, "validation_loss")
    assert [point.value for point in curve] == folder.outputs.table("epochs")[
        "validation_loss"
    ].tolist()
    assert client.get_run(tracked.run_id).data.params["augment"] == "auto"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"augment": "some"}, "`augment`: Input should be 'none', 'manual' or 'auto'"),
        ({"backbone": "alexnet"}, "no backbone 'alexnet'"),
        ({"dataset": "wdbc"}, "images alone"),
        ({"dataset": "slides/EX.csv"}, r"Class '\w+' has too few patients \(2\)"),
        ({"backbone": "study/record/network"}, "was fine-tuned on 17 of these images"),
        ({"metric": "sensitivity"}, "cannot be ranked by"),
    ],
)
def test_bad_input_is_refused_before_training(folder, tiny_backbone, options, message):
    usual = {"dataset": "slides/PT.csv", "target": "diagnosis", "backbone": f"hf:{tiny_backbone}"}
    with pytest.raises(InputError, match=message):
        automed.finetune(**usual | options)


def test_a_rare_third_class_trains_and_can_be_called(
    tmp_path, monkeypatch, make_slides, tiny_backbone
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("automed.workflows.finetune.tracking", untracked)
    table = pd.read_csv(make_slides(tmp_path, patients=12))
    table.loc[:3, "diagnosis"] = "rare"
    table.to_csv("three.csv", index=False)
    result = automed.finetune(
        "three.csv", target="diagnosis", backbone=str(tiny_backbone), epochs=1, jobs=1
    )
    assert result.summary.classes == ["benign", "malignant", "rare"]
    assert result.model.predict_proba(table)[:, 2].min() > 0.05


def test_a_frame_of_image_paths_is_measured_and_its_test_set_found_under_data(
    tmp_path, monkeypatch, make_slides, tiny_backbone
):
    monkeypatch.chdir(tmp_path)
    frame = pd.read_csv(make_slides(tmp_path / "a" / "images", patients=10)).assign(grade=range(20))
    make_slides(tmp_path / "a" / "images", 2, seed=1, prefix="EX").rename("external.csv")
    given = {
        "target": "diagnosis",
        "jobs": 1,
        "data": "a/images",
        "test": "external.csv",
        "dry_run": True,
    }
    searched = automed.search(frame, features=f"hf:{tiny_backbone}", **given)
    tuned = automed.finetune(frame, backbone=f"hf:{tiny_backbone}", **given)
    for understood in (searched, tuned):
        assert "grade" in understood.left_out
        assert (understood.features > 10, understood.test_rows) == (True, 4)


def test_the_paper_is_reproduced_with_three_augmentations_and_two_splits(
    tmp_path, monkeypatch, make_slides, tiny_backbone
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("automed.workflows.search.tracking", untracked)
    monkeypatch.setattr("automed.workflows.reproduce.track_reproduction", untracked)
    given = {"data": make_slides(tmp_path, patients=12), "target": "diagnosis", "trials": 1}
    given |= {"backbone": f"hf:{tiny_backbone}", "epochs": 1, "policies": 2, "jobs": 1, "folds": 2}

    def reproduce(**changes):
        options = ReproduceOptions.parse(given | changes)
        return reproduce_paper("resnet-autoaugment", options, Observer(), time.time())

    folder, found = reproduce()
    assert (found.comparable, found.leaky) == (False, True)
    accuracies = [line for line in found.lines if line.metric == "accuracy"]
    assert [line.model for line in accuracies] == [
        "AutoAugment",
        "Manual augmentation",
        "No augmentation",
    ]
    assert [line.reported for line in accuracies] == [0.9894, None, None]
    assert all(len(line.own) == 1 and line.leak_free for line in found.lines)
    logged = pd.read_csv(folder.path / "reproduction_trials.csv")["kind"].value_counts()
    assert logged.to_dict() == {"network": 6, "policy": 4}
    assert "No augmentation" in folder.report_path.read_text(encoding="utf-8")
    with pytest.raises(InputError, match="lists no images"):
        reproduce(data="wdbc")


def test_a_search_of_network_features_ranks_beside_it_and_flags_no_ordinary_image(
    folder, tmp_path, monkeypatch
):
    monkeypatch.setattr("automed.workflows.search.tracking", untracked)
    table = tmp_path / "extracted.csv"
    extract_table("slides/PT.csv", table, False, ImageOptions(features="resnet18"), Observer())
    given = {"target": "diagnosis", "space": "quick", "trials": 1, "jobs": 1, "folds": 2}
    searched = automed.search(table, out=tmp_path / "searched", **given)
    (rows,) = boards([folder, searched.folder]).values()
    assert len(rows) == 2
    new = "slides/" + pd.read_csv("slides/EX.csv")[["image"]]
    assert set(searched.model.predict_table(new)["warning"]) == {""}
