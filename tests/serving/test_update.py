"""From a released results folder through a real retraining, and back."""

import shutil
import sqlite3
from contextlib import chdir, closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from automed import InputError
from automed.observer import Observer
from automed.options import PredictOptions, UpdateOptions
from automed.serving.generations import Decision
from automed.serving.history import ModelHistory
from automed.workflows.export import export
from automed.workflows.predict import predict
from automed.workflows.update import rollback, update

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:This model was made with")]
ARCHIVE = Path(__file__).parents[1] / "results" / "format-1.zip"
STUDY = Path("study")


@pytest.fixture(scope="module")
def updated(tmp_path_factory, make_cohort):
    """New patients show in ``noise`` what the first model could not know."""
    working = tmp_path_factory.mktemp("update")
    shutil.unpack_archive(ARCHIVE, working / STUDY)
    new = make_cohort(60, seed=3, prefix="NEW")
    new["noise"] += 3 * new["diagnosis"].eq("malignant")
    new.loc[:3, "patient"] = "pt0001"
    new.to_csv(working / "new.csv", index=False)
    with chdir(working), pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        update(STUDY, Path("new.csv"), UpdateOptions(jobs=1), Observer())
    return working


@pytest.fixture
def history(updated, tmp_path):
    shutil.copytree(updated, tmp_path / "moved")
    with chdir(tmp_path / "moved"):
        yield ModelHistory(STUDY)


def scored(model, observer):
    return predict(model, Path("new.csv"), Path("out.csv"), PredictOptions(), observer)


def test_a_better_generation_takes_over_on_the_new_patients_alone(history):
    verdict = history.generations.all()[1].verdict
    assert (history.generations.current, sum(verdict.patients.values())) == (2, 58)
    new = pd.read_csv("new.csv")[4:]
    folds = history.folder(2).inputs.folds()[0][44:]
    risk, ill = history.root.model().predict_proba(new)[:, 1], new["diagnosis"] == "malignant"
    aucs = [(risk[ill & (folds == n), None] > risk[~ill & (folds == n)]).mean() for n in (0, 1)]
    assert verdict.rival_auc == pytest.approx(np.mean(aucs))
    assert verdict.auc > verdict.rival_auc


def test_no_patient_is_on_both_sides_of_a_fold(history):
    folder = history.folder(2)
    patients = folder.inputs.data().carried["patient"].str.upper()
    assert pd.Series(folder.inputs.folds()[0]).groupby(patients).nunique().eq(1).all()
    assert folder.summary.groups == patients.nunique() == 78


def test_the_first_search_is_untouched_and_the_new_one_is_in_mlflow(history, tmp_path):
    shutil.unpack_archive(ARCHIVE, first := tmp_path / "first")
    for path in filter(Path.is_file, first.rglob("*")):
        assert (STUDY / path.relative_to(first)).read_bytes() == path.read_bytes()
    query = "SELECT value FROM metrics WHERE key = 'roc_auc' AND run_uuid = ?"
    with closing(sqlite3.connect("mlflow.db")) as store:
        (logged,) = store.execute(query, [history.folder(2).tracked.run_id]).fetchone()
    assert logged == history.folder(2).summary.estimate["roc_auc"].value


def test_the_same_file_again_trains_nothing(history, listener):
    update(STUDY, Path("new.csv"), UpdateOptions(), listener)
    assert "nothing to learn" in listener.text
    assert len(history.generations.all()) == 2


def test_predict_follows_the_current_generation_there_and_back(history, listener):
    first = scored(STUDY / "model.pkl", listener)["probability"]
    assert "is not the current model of study: generation 2 is" in listener.text
    second = scored(STUDY, listener)
    assert set(second["generation"]) == {2}
    assert abs(second["probability"] - first).max() > 0.1
    assert history.since_training(2, history.cases.log_end) == (0, None)

    rollback(STUDY, None, listener)
    assert scored(STUDY, listener)["probability"].equals(first)
    # Generation 1 has not seen these patients, but they have already had their retraining.
    assert history.since_training(1, history.cases.log_end)[0] == 58
    assert history.newly_confirmed() == 0
    with pytest.raises(InputError, match="none before it"):
        rollback(STUDY, None, listener)
    rollback(STUDY, 2, listener)
    assert history.served().generation == 2


def test_a_rollback_during_a_retraining_is_not_overruled(history, listener):
    third = history.generations.begin(history.cases.log_end)
    rollback(STUDY, None, listener)
    third = history.generations.conclude(third, Decision(accepted=True, reason="Not worse."))
    assert (third.state, history.generations.current) == ("rejected", 1)
    with pytest.raises(InputError, match=r"3 has never been current. Choose one of 1, 2\."):
        rollback(STUDY, 3, listener)


def test_a_generation_is_not_a_study_of_its_own(history):
    with pytest.raises(InputError, match="is one generation of the study in"):
        ModelHistory(history.folder(2).path)


def test_export_takes_the_current_generation_and_still_mends_the_first(history):
    first, current = (history.folder(number).summary.threshold for number in (1, 2))
    assert export(str(STUDY), Path("now.pkl")).threshold == pytest.approx(current)
    assert export(str(STUDY), STUDY / "model.pkl").threshold == pytest.approx(first, abs=0.02)
    assert abs(first - current) > 0.02
