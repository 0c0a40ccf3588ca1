import numpy as np
import pandas as pd
import pytest

from automed.data.dataset import COHORT
from automed.errors import InputError

ROWS = np.arange(60)


@pytest.mark.parametrize(
    ("columns", "options", "groups"),
    [
        ({"Patient ID": ROWS // 2}, {}, 30),
        ({"patient": ROWS // 2, "lesion_id": ROWS % 12}, {}, 30),
        ({"patient": ROWS // 2}, {"drop": ("patient",)}, 30),
        ({"patient": ROWS // 2}, {"no_group": True}, 60),
        ({"family": ROWS // 4}, {"group": "family"}, 15),
        ({"id": ROWS // 2}, {}, 30),
        ({"mrn": ["NOID"] * 10 + ["007", "7"] + list(range(100, 148))}, {}, 59),
        ({"name": [f"S{row % 15}_{row // 15}" for row in ROWS]}, {}, 15),
        ({"name": [f"site{row // 6}_{row % 6}" for row in ROWS]}, {}, 60),
    ],
)
def test_groups(patients, load, columns, options, groups):
    data = load(patients.assign(**columns), **options).train
    assert sorted(set(data.groups)) == list(range(groups))
    assert data.features.shape[1] == 5


@pytest.mark.parametrize(
    "columns", [{"sample_id": ROWS // 2}, {"patient": ROWS // 2, "subject_id": ROWS % 20}]
)
def test_unclear_repeating_ids_get_a_question(patients, load, columns):
    with pytest.raises(InputError, match=r"--group .* --no-group"):
        load(patients.assign(**columns))


def test_a_copy_joins_two_patients(patients, load):
    table = pd.concat([patients, patients[:1]]).assign(patient=[*ROWS // 2, 29])
    cohort = load(table)
    assert len(set(cohort.train.groups[[0, 1, 58, 59, 60]])) == 1
    assert (cohort.audit.patients, cohort.audit.copies) == (29, 1)


def test_chance_ties_are_no_copies(patients, load):
    table = patients[["side", "diagnosis"]].assign(grade=ROWS % 4)
    assert load(table[:40], table[40:]).train.n_groups == 40


def test_an_external_table_has_the_columns_and_classes_of_training(patients, load, save):
    external = patients[40:].rename(columns=str.upper).iloc[:, ::-1]
    cohort = load(patients[:40], test=save(external))
    whole = load(patients).train.take(ROWS[40:])
    pd.testing.assert_frame_equal(cohort.test.features, whole.features)
    assert cohort.test.labels.tolist() == whole.labels.tolist()
    with pytest.raises(InputError, match="'other' is not among the training classes"):
        load(patients[:40], patients[40:].assign(diagnosis="other"))


def test_shared_rows_stop_whatever_their_ids(patients, load):
    with pytest.raises(InputError, match="copies of training rows, in rows 39"):
        load(patients[:40], patients[39:], test_ids="distinct")


def test_equal_ids_on_different_rows_get_a_question(patients, load):
    table = patients.assign(patient_id=ROWS % 30 + 1)
    with pytest.raises(InputError, match=r"same patients\?.*--test-ids distinct"):
        load(table[:30], table[30:])
    assert len(load(table[:30], table[30:], test_ids="distinct").test) == 30


def test_a_site_is_no_feature_and_can_be_held_out(patients, load):
    table = patients.assign(clinic=["North", "north", "South", "West"] * 15)
    cohort = load(table, site="clinic", test_site="WEST")
    assert (set(cohort.train.sites), set(cohort.test.sites)) == ({"North", "South"}, {"West"})
    assert "clinic" not in cohort.schema.columns
    with pytest.raises(InputError, match="North, South, West"):
        load(table, site="clinic", test_site="East")


def test_several_sites_or_files_are_held_out(patients, load, save):
    table = patients.assign(hospital=list("ABCD") * 15)
    cohort = load(table, test_site=["A", "B"])
    assert (set(cohort.train.sites), cohort.audit.test_cohorts) == ({"C", "D"}, {"A": 15, "B": 15})
    files = [save(patients[30:40], "leeds.csv"), save(patients[40:], "york.csv")]
    test = load(patients[:30], test=files).test
    assert test.carried[COHORT].tolist() == ["leeds"] * 10 + ["york"] * 20
    assert test.n_groups == 30
