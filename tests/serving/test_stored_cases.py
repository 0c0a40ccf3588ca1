"""What a release stored must open in every later one. Never remake ``cases-1.sqlite``."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from automed import InputError
from automed.options import UpdateOptions
from automed.serving.generations import Decision
from automed.serving.history import ModelHistory
from automed.serving.retraining import merged_cohort
from automed.workflows.update import add_cases

pytestmark = pytest.mark.filterwarnings("ignore:This model was made with")


@pytest.fixture
def file(released):
    """The six rows of the archive's new.csv. SavedCase 2 was corrected, and case 6 deleted."""
    return shutil.copy(Path(__file__).parent / "cases-1.sqlite", released / "cases.sqlite")


def test_stored_cases_keep_their_predictions_diagnoses_and_identity(released, file, listener):
    history, new = ModelHistory(released), pd.read_csv(released / "new.csv")
    cases = history.cases.listed()[::-1]
    assert [case.probabilities["malignant"] for case in cases] == pytest.approx(new["expected"][:5])
    assert [case.diagnosis[0] for case in cases] == list("mbmmb")
    second = history.generations.all()[1]
    assert (second.state, second.verdict.patients) == ("rejected", {"benign": 1, "malignant": 2})
    features = merged_cohort(history, second).train.features[40:].reset_index(drop=True)
    pd.testing.assert_frame_equal(features, history.root.inputs.schema().conform(new[:5]))
    add_cases(history, released / "new.csv", UpdateOptions(), listener)
    assert "1 new cases, 0 changed diagnoses" in listener.text
    assert history.cases.listed()[0].id == 7


def test_format_1_is_only_read_until_its_first_change(released, file):
    before = Path(file).read_bytes()
    history = ModelHistory(released)
    cases = history.cases.listed()
    assert len(history.confirmed(history.cases.log_end).ids) == 5
    assert Path(file).read_bytes() == before
    history.cases.diagnose(cases[0].id, cases[0].diagnosis)
    with closing(sqlite3.connect(file)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (2,)
    assert ModelHistory(released).cases.listed() == cases


def test_a_case_is_recognised_after_its_key_or_its_code_has_changed(released, file, listener):
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute("UPDATE cases SET key = id WHERE id < 4")
    history = ModelHistory(released)
    before = history.since_training(1, history.cases.log_end)[0]
    for code in ("a typing error", "PT0003"):
        assert (
            history.cases.set_patient(5, code, history.root.inputs.schema()).diagnosis == "benign"
        )
    assert (history.known_cases(), before) == ({5}, 3)
    add_cases(history, released / "new.csv", UpdateOptions(), listener)
    assert "1 new cases, 0 changed diagnoses" in listener.text


def test_a_stored_verdict_shows_no_second_auc():
    stored = "Not worse: on 41 new patients its AUC was 0.912 against 0.900. With 90% confidence"
    assert "patients its AUC differed by +0.012. With" in Decision(reason=stored).reason


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("PRAGMA user_version = 99", "comes from a newer automed"),
        ("UPDATE study SET search_id = 'other'", "the cases of a different search"),
        ("DROP TABLE study", "restore the file from a backup"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_and_left_alone(released, file, change, message):
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute(change)
    content = file.read_bytes()
    with pytest.raises(InputError, match=message):
        ModelHistory(released)
    assert file.read_bytes() == content


def test_a_deleted_case_leaves_no_trace_of_its_patient(released, file):
    assert b"EX0002" in file.read_bytes()
    ModelHistory(released).cases.delete(5)
    assert b"EX0002" not in file.read_bytes()
