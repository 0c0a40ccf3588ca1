import csv

import pytest

from automed.data.audit.record import Audit
from automed.errors import InputError

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("labels", "positive", "classes", "guessed"),
    [
        (["Malignant", "Malignant", "malignant ", "benign"], None, ["benign", "Malignant"], False),
        (["1.0", "0", "1", "0"], None, [0, 1], False),
        (["ckd", "notckd"] * 2, None, ["notckd", "ckd"], False),
        (["恶性", "良性"] * 2, None, ["良性", "恶性"], False),
        ([True, False] * 2, True, ["False", "True"], False),
        ([1, 2] * 2, None, [1, 2], True),
        ([1, 2] * 2, 1, [2, 1], False),
        (["A", "B", "B", "B"], None, ["B", "A"], True),
        ([10, 2, 1, 1], None, [1, 2, 10], False),
    ],
)
def test_classes(patients, load, labels, positive, classes, guessed):
    cohort = load(patients.assign(diagnosis=labels * 15), positive=positive)
    assert cohort.train.classes == classes
    assert ("is a guess; --positive" in cohort.audit.outcome_lines[-1]) == guessed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": None}, "--target COLUMN"),
        ({"target": "diagnose"}, "Did you mean diagnosis"),
        ({"target": "marker", "outcome": "classes"}, "limit of 50 classes"),
        ({"target": "ward"}, "only one class"),
        ({"positive": "M"}, "holds benign, malignant"),
        ({"drop": ("*",)}, "no feature columns"),
        ({"group": "diagnosis"}, "both --target and --group"),
        ({"test_site": "A"}, "needs --site"),
    ],
)
def test_wrong_options_name_their_remedy(patients, load, options, message):
    with pytest.raises(InputError, match=message):
        load(patients.assign(ward="A"), **options)


def test_what_was_understood_is_short_and_survives_json(patients, load, save):
    table = patients.assign(**{f"diagnostics_{n}": patients["age"] for n in range(40)})
    table.loc[:1, "diagnosis"] = ["?", "Unknown"]
    cohort = load(save(table))
    told = cohort.audit
    assert (told.rows, told.unlabelled_rows, len(told.left_out)) == (58, 2, 40)
    assert cohort.train.ids[0] == "4"
    assert len("".join(told.lines())) < 600
    assert Audit.model_validate_json(told.model_dump_json()) == told


def test_every_real_table_loads(shared_data, load):
    with (shared_data / "tables" / "index.csv").open(encoding="utf-8") as index:
        for entry in csv.DictReader(index):
            options = {key: entry[key] or None for key in ("target", "positive", "id")}
            path, drop = shared_data / "tables" / entry["file"], tuple(entry["drop"].split())
            data = load(path, drop=drop, **options).train
            assert len(data) == int(entry["rows"]), path
            assert str(data.positive or "") == entry["positive"], path


@pytest.mark.parametrize(
    ("file", "target", "features", "patients"),
    [
        ("check/wdbc.data", "1", 30, 569),
        ("check/mammographic_masses.data", "5", 5, 961),
        ("check/indian_liver_patient.csv", "Dataset", 10, 570),
        ("tune/mammography.csv", "6", 6, 11183),
        ("tune/kidney_disease.csv", "classification", 24, 400),
        ("tune/breakhis_glcm_40x.csv", "label", 20, 81),
        ("tune/parkinsons.data", "status", 22, 32),
        ("as-saved/breast-cancer-wisconsin.data", "10", 9, 645),
        ("as-saved/gdm_tianchi_gbk.csv", "label", 83, 998),  # Two women are in it twice.
    ],
)
def test_real_tables_need_only_a_target(shared_data, load, file, target, features, patients):
    told = load(shared_data / "tables" / file, target=target).audit
    assert (told.features, told.patients) == (features, patients)


def test_real_follow_up_time_stops(shared_data, load):
    with pytest.raises(InputError, match="'time' is follow-up"):
        path = shared_data / "tables/check/heart_failure_clinical_records_dataset.csv"
        load(path, target="DEATH_EVENT")
