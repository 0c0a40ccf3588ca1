"""Who counts as a new patient, and what the next generation learns from. No search runs here."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from automed import InputError
from automed.data.audit.candidates import PatientColumn
from automed.facts.estimates import Estimate, Subset
from automed.options import UpdateOptions
from automed.results import storage
from automed.serving.generations import Decision
from automed.serving.history import ModelHistory
from automed.serving.patients import PatientRows, link
from automed.serving.retraining import merged_cohort
from automed.workflows.update import add_cases

pytestmark = pytest.mark.filterwarnings("ignore:This model was made with")


@pytest.fixture
def history(released):
    return ModelHistory(released)


@pytest.fixture
def original(history):
    data = history.root.inputs.data()
    table = pd.concat([data.carried, data.features], axis=1)
    return table.assign(diagnosis=np.array(data.classes)[data.labels])


@pytest.fixture
def new(make_cohort):
    return make_cohort(10, seed=5, prefix="NEW")


@pytest.fixture
def add(history, listener):
    def add(table, **options):
        table.to_csv("new.csv", index=False)
        listener.text = ""
        add_cases(history, Path("new.csv"), UpdateOptions(**options), listener)
        return listener.text

    return add


def next_cohort(history):
    return merged_cohort(history, history.generations.begin(history.cases.log_end))


def test_old_patients_join_their_groups_by_code_or_by_copied_values(history, original, new, add):
    new.loc[0:1, "patient"] = " pt0003"
    measured = ["size", "age", "noise", "side"]
    new.loc[2, measured] = original.loc[10, measured]
    assert "has not seen: 8." in add(new)
    groups = next_cohort(history).train.groups
    assert groups[40] == groups[41] == groups[6]
    assert groups[42] == groups[43] == groups[10]
    assert (len(set(groups)), history.known_cases()) == (28, {1, 2, 3, 4})


def test_a_repeated_or_growing_file_counts_nobody_twice(history, original, new, add):
    assert "10 new cases" in add(new[:10])
    grown = pd.concat([original, new, new[-1:]])
    assert "10 new cases, 0 changed diagnoses, and 51 rows that were already known" in add(grown)
    end = history.cases.log_end
    assert "0 new cases" in add(grown.assign(size=grown["size"] * (1 + 1e-14)))
    assert (history.cases.log_end, history.newly_confirmed()) == (end, 10)
    assert len(next_cohort(history).train) == 60


def test_corrections_of_old_rows_and_of_cases_reach_the_next_cohort(history, original, new, add):
    add(new)
    before = next_cohort(history).train.labels
    table = pd.concat([original, new], ignore_index=True)
    table.loc[[3, 45], "diagnosis"] = np.array(["Malignant ", "BENIGN"])[before[[3, 45]]]
    assert "0 new cases, 2 changed diagnoses" in add(table)
    history.cases.diagnose(1, history.classes[1 - before[40]])
    assert "entered on the reading page, which is kept: 42." in add(table)
    assert np.flatnonzero(next_cohort(history).train.labels != before).tolist() == [3, 40, 45]
    # A stopped retraining goes on with the diagnoses that it began with.
    assert (merged_cohort(history, history.generations.all()[1]).train.labels == before).all()


def test_the_external_cohort_is_neither_trained_on_nor_tested_again(history, new, add):
    root, held = history.root, new[:6]
    test = root.inputs.data().take(np.arange(6))
    test = replace(test, features=root.inputs.schema().conform(held), carried=held[["patient"]])
    storage.write_dataset(root.record / "test", test)
    tested = Subset(rows=6, groups=3, estimate=Estimate())
    storage.write_model(root.summary_path, root.summary.model_copy(update={"test": tested}))
    new.loc[0, "size"], new.loc[2, "patient"] = 0.123, "renamed"
    said = add(new)
    assert "never trained on: 6." in said
    assert "has not seen: 7." in said
    cohort = next_cohort(history)
    assert (len(cohort.train), cohort.test) == (54, None)


def test_a_rejected_generation_starts_the_count_again(history, new, add):
    add(new[:8])
    assert (history.is_retraining_due(4), history.is_retraining_due(5)) == (True, False)
    generation = history.generations.begin(history.cases.log_end)
    history.generations.conclude(generation, Decision(reason="worse"))
    assert not history.is_retraining_due(1)
    add(new[8:12].assign(patient=["NEW0000", "NEW0004", "NEW0004", "NEW0005"]))
    assert history.newly_confirmed() == 2
    assert history.since_training(1, history.cases.log_end)[0] == 6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda new: new.drop(columns="patient"), "no column 'patient' .--group"),
        (lambda new: new.drop(columns="diagnosis"), "no column 'diagnosis' .--target"),
        (lambda new: new.drop(columns="size"), "lacks columns that the model needs: size"),
        (lambda new: new.assign(diagnosis=["benign"] * 19 + ["cyst"]), "row 21: the label 'cyst'"),
        (lambda new: pd.concat([new[:1].assign(diagnosis=d) for d in ("benign", "malignant")]),
         "rows 2, 3: the same patient and values"),
    ],
)  # fmt: skip
def test_a_faulty_file_saves_nothing(history, new, add, change, message):
    with pytest.raises(InputError, match=message):
        add(change(new))
    assert history.cases.listed() == []


def test_in_a_coarse_table_equal_values_are_no_evidence_of_one_patient(released, new, listener):
    root = ModelHistory(released).root
    data, coarse = root.inputs.data(), {"size": 1.0, "noise": 0.0, "age": 50.0}
    storage.write_dataset(
        root.record / "train", replace(data, features=data.features.assign(**coarse))
    )
    new.assign(**coarse, patient="").to_csv("unnamed.csv", index=False)
    with pytest.raises(InputError, match="without a patient code"):
        add_cases(ModelHistory(released), Path("unnamed.csv"), UpdateOptions(), listener)
    new.assign(**coarse).to_csv("named.csv", index=False)
    add_cases(ModelHistory(released), Path("named.csv"), UpdateOptions(), listener)
    assert "has not seen: 10." in listener.text


def test_equal_pixels_and_numbered_visits_are_one_patient():
    features = pd.DataFrame({"size": np.arange(7.0)})
    known = PatientRows.of(features[:4], ["S1_1", "S1_2", "S2_1", "S2_2"], ["a", "b", "c", "d"])
    cases = PatientRows.of(features[4:], ["s1_3", "T1", "T2"], ["e", "c", None])
    groups = np.array([0, 0, 1, 1])
    by_stem = PatientColumn(column="code", stem=(0, -1))
    assert link(known, groups, cases, by_stem)[4:].tolist() == [0, 1, 2]
    assert link(known, groups, cases, None)[4:].tolist() == [2, 1, 3]


def test_a_visit_written_as_one_number_joins_its_patient():
    features = pd.DataFrame({"size": np.arange(4.0)})
    known = PatientRows.of(features[:2], ["1201", "1301"])
    cases = PatientRows.of(features[2:], ["1302", "1401"])
    rule = PatientColumn(column="code", visit_digits=2)
    assert link(known, np.arange(2), cases, rule).tolist() == [0, 1, 1, 2]
