"""Patients are found from the values, under any heading."""

import hashlib
import string

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedGroupKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from automed.errors import InputError

pytestmark = pytest.mark.slow

HIDING = {
    "counted": lambda p, visit, r: p + 1,
    "shuffled numbers": lambda p, visit, r: r.permutation(p.max() + 1)[p] + 1,
    "long numbers": lambda p, visit, r: r.choice(9 * 10**6, p.max() + 1, replace=False)[p] + 10**6,
    "text": lambda p, visit, r: [f"P{n:03}" for n in p],
    "names": lambda p, visit, r: np.array(
        ["".join(r.choice(list(string.ascii_lowercase), 7)) for _ in range(p.max() + 1)]
    )[p],
    "hash": lambda p, visit, r: [hashlib.sha1(bytes([n])).hexdigest()[:12] for n in p],
    "spellings": lambda p, visit, r: [
        ("P{:03}", "P-{:03}", "p {}")[v % 3].format(n) for n, v in zip(p, visit, strict=True)
    ],
    "visits": lambda p, visit, r: [f"S{n:02}_{v + 1}" for n, v in zip(p, visit, strict=True)],
    "later visits": lambda p, visit, r: [
        f"S{n:02}" + f"-{v + 1}" * bool(v) for n, v in zip(p, visit, strict=True)
    ],
    "sides": lambda p, visit, r: [f"{n + 100}{'LRABCD'[v]}" for n, v in zip(p, visit, strict=True)],
    "visit first": lambda p, visit, r: [f"V{v}_K{n:03}" for n, v in zip(p, visit, strict=True)],
    "paths": lambda p, visit, r: [
        f"D:\\scans\\case{n}\\lesion{v}.nrrd" for n, v in zip(p, visit, strict=True)
    ],
    "decimals": lambda p, visit, r: p + 1 + (visit + 1) / 10,
    "last digits": lambda p, visit, r: (7 * p + 1000) * 100 + visit + 1,
    "name and day": lambda p, visit, r: [
        f"Sanz {'ABCDE'[n % 5]}{string.ascii_uppercase[n // 5]} 2021-0{v + 1}"
        for n, v in zip(p, visit, strict=True)
    ],
    "check letter": lambda p, visit, r: [
        f"{11010519400000000 + 7919 * n**2}{'0123456X'[n % 8]}" for n in p
    ],
    "ditto marks": lambda p, visit, r: np.where(visit == 0, [f"K{n:03}" for n in p], '"'),
    "first row only": lambda p, visit, r: np.where(visit == 0, p + 1, np.nan),
}
IN_ORDER = {"first row only", "ditto marks"}


def hidden(visits, way, heading, seed=0, shuffle=False, **shape):
    table, patient = visits(seed=seed, **shape)
    random = np.random.default_rng(seed)
    visit = pd.Series(patient).groupby(patient).cumcount().to_numpy()
    table.insert(random.integers(table.shape[1]), heading, HIDING[way](patient, visit, random))
    order = random.permutation(len(table)) if shuffle else np.arange(len(table))
    return table.iloc[order].reset_index(drop=True), patient[order]


@pytest.mark.parametrize("way", HIDING)
def test_each_way_gives_the_patients_and_no_feature(visits, load, same_groups, way):
    table, patient = hidden(visits, way, "Qzx", shuffle=way not in IN_ORDER)
    cohort = load(table)
    assert same_groups(cohort.train.groups, patient)
    assert "Qzx" not in cohort.schema.columns
    assert cohort.audit.group_column == "Qzx"
    assert "'Qzx'" in " ".join(cohort.audit.row_decisions())


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    way=st.sampled_from(list(HIDING)),
    heading=st.text("qwzéñ患者 _", min_size=2, max_size=8).filter(str.strip),
    patients=st.integers(25, 80),
    rows=st.sampled_from([2, 3, 6, "uneven"]),
    columns=st.sampled_from([6, 20, 150]),
    alike=st.floats(0.5, 0.99),
    seed=st.integers(0, 10**6),
)
def test_a_hidden_patient_is_never_split(
    visits, load, way, heading, patients, rows, columns, alike, seed
):
    random = np.random.default_rng(seed)
    rows = random.integers(1, 6, patients) if rows == "uneven" else rows
    shape = {"patients": patients, "rows": rows, "columns": columns, "alike": alike}
    table, patient = hidden(visits, way, heading, seed, seed % 2 and way not in IN_ORDER, **shape)
    try:
        groups = load(table).train.groups
    except InputError as error:
        assert "--group" in str(error) or "--drop" in str(error)
    else:
        assert pd.Series(groups).groupby(patient).nunique().max() == 1
        assert groups.max() + 1 >= 0.9 * patients


@pytest.mark.parametrize("heading", ["patient_id", "id"])
@pytest.mark.parametrize("way", ["visits", "spellings", "sides"])
def test_a_plain_heading_does_not_end_the_search(visits, load, same_groups, heading, way):
    table, patient = hidden(visits, way, heading)
    assert same_groups(load(table).train.groups, patient)


def test_a_stated_patient_column_is_final_and_wider_evidence_is_only_told(visits, load):
    table, _ = hidden(visits, "visits", "Qzx", alike=0.9)
    audit = load(table, group="Qzx").audit
    assert audit.patients == 150
    assert "first part of 'Qzx' also look like one patient" in audit.notes[0]


def test_the_hospital_in_a_barcode_joins_no_patients(visits, load):
    table, patient = visits(patients=240, rows=2)
    hospital = patient // 4
    table.iloc[:, :4] = np.random.default_rng(1).normal(size=(60, 4)).round(1)[hospital]
    table["barcode"] = [f"ST-H{at}-A{n}" for at, n in zip(hospital, patient, strict=True)]
    assert load(table, group="barcode").audit.patients == 240


@pytest.mark.parametrize(("patients", "columns"), [(100, 4), (300, 5)])
def test_loosely_alike_visits_without_an_id_give_random_labels_no_signal(
    visits, load, patients, columns
):
    areas = []
    for seed in range(4):
        data = load(visits(patients, 3, columns, alike=0.978, seed=seed)[0]).train
        folds = StratifiedGroupKFold(shuffle=True, random_state=0)
        nearest = KNeighborsClassifier(3, weights="distance")
        X, y = data.features, data.labels
        areas += [*cross_val_score(nearest, X, y, groups=data.groups, cv=folds, scoring="roc_auc")]
    assert np.mean(areas) < 0.6


def test_a_strong_smooth_signal_makes_no_look_alikes(visits, load):
    table, _ = visits(patients=400, rows=1, columns=3)
    noise = np.random.default_rng(1).normal(0, 0.3, 400)
    assert load(table.assign(diagnosis=table["x0"] * table["x1"] > noise)).audit.patients == 400


@pytest.mark.parametrize("seed", range(4))
def test_a_signal_that_fades_with_distance_makes_no_blocks(load, seed):
    table = pd.DataFrame(np.random.default_rng(seed).normal(size=(300, 3))).add_prefix("x")
    classes = np.digitize(table["x0"], [-1, -0.4, 0, 0.4, 1])
    assert load(table.assign(diagnosis=classes), keep="x0").audit.patients == 300


def test_scans_of_one_patient_are_joined_above_their_lesions(visits, load, same_groups):
    table, patient = visits(rows=4)
    scans = [f"case{n}/scan{row % 2}.nii" for row, n in enumerate(patient)]
    assert same_groups(load(table.assign(Image=scans)).train.groups, patient)


def test_a_merged_cell_gives_its_id_to_all_its_rows(visits, load, same_groups, tmp_path):
    table, patient = visits(alike=0)
    table.assign(patient_id=patient).to_excel(path := tmp_path / "visits.xlsx", index=False)
    book = openpyxl.load_workbook(path)
    for first in range(2, len(table) + 2, 3):
        book.active.merge_cells(f"N{first}:N{first + 2}")
    book.save(path)
    assert same_groups(load(path).train.groups, patient)


def test_a_largely_blank_patient_column_stops(visits, load):
    table, patient = visits(patients=150, rows=1)
    table["patient_id"] = np.where(patient % 3 == 0, patient + 1, np.nan)
    with pytest.raises(InputError, match=r"'patient_id' has no id in 100 of 150.*--no-group"):
        load(table)
    assert "each its own patient: 100" in load(table, group="patient_id").audit.notes[0]
    assert load(table, no_group=True).audit.patients == 150


@pytest.mark.parametrize("placeholder", ["[NOID]", "unbekannt", "0", "999999"])
def test_placeholders_join_nothing(visits, load, placeholder):
    table, patient = visits(patients=60, rows=1)
    ids = np.where(patient < 8, placeholder, (patient + 100).astype(str))
    assert load(table.assign(patient=ids)).audit.patients == 60


@pytest.mark.parametrize(
    "values",
    [
        np.array([f"C{n}.{n % 9}" for n in range(10, 50)]),
        np.array([f"Klinik am {name}" for name in "abcdefghijkl"]),
        np.arange(1, 13),
    ],
)
def test_a_diagnosis_code_or_hospital_is_no_patient(visits, load, values):
    table, _ = visits(patients=240, rows=1)
    random = np.random.default_rng(1)
    kind = random.integers(len(values), size=240)
    table.iloc[:, :12] += random.normal(size=(len(values), 12))[kind]
    assert load(table.assign(Qzx=values[kind])).audit.patients == 240


def test_numbers_that_start_again_in_a_sorted_file_are_no_patients(visits, load):
    table, row = visits(patients=180, rows=1)
    table["diagnosis"] = np.where(row % 60 < 30, "benign", "malignant")
    ids = [f"{'ABC'[n // 60]}-{n % 60:03}" for n in row]
    assert load(table.assign(Qzx=ids)).audit.patients == 180
    assert load(table[:120].assign(Qzx=ids[:120]), table[120:].assign(Qzx=ids[120:])).test


def test_an_age_is_no_patient_id(visits, load):
    table, patient = visits()
    age = np.random.default_rng(1).integers(30, 90, 50)[patient]
    cohort = load(table.assign(Alter=age, Qzx=[f"P{n:03}" for n in patient]))
    assert ("Alter" in cohort.schema.columns, cohort.audit.patients) == (True, 50)


def test_patients_own_measurements_join_their_rows_and_stay_features(visits, load):
    table, patient = visits(columns=8, alike=0.6)
    weight = np.random.default_rng(1).normal(75, 12, 50).round(2)[patient]
    cohort = load(table.assign(Gewicht=weight))
    assert "Gewicht" in cohort.schema.columns
    assert pd.Series(cohort.train.groups).groupby(patient).nunique().max() == 1


def test_each_hospital_may_have_its_own_numbers(visits, load):
    table, row = visits(patients=90, rows=1)
    table = table.assign(patient_id=row % 30 + 1, Qzx=np.repeat(list("ABC"), 30))
    audit = load(table, site="Qzx").audit
    assert audit.patients == 90
    assert "Each site has its own numbering" in " ".join(audit.row_decisions())


@pytest.mark.parametrize("heading", ["patient_id", "Qzx"])
def test_numbers_that_strangers_share_stop_while_the_hospital_is_unknown(visits, load, heading):
    table, row = visits(patients=120, rows=1)
    with pytest.raises(InputError, match=f"ids repeat in '{heading}'.*--no-group.*--site"):
        load(table.assign(**{heading: row % 30 + 1}))


def test_a_held_out_hospital_has_its_own_numbers_if_the_others_do(visits, load):
    table, row = visits(patients=90, rows=1)
    table = table.assign(patient_id=row % 30 + 1, hospital=np.repeat(list("ABC"), 30))
    assert load(table, test_site="C").audit.test_patients == 30


def test_a_bed_is_no_patient(visits, load):
    table, _ = visits(patients=200, rows=1)
    beds = [f"B{n:02}" for n in np.random.default_rng(0).integers(60, size=200)]
    assert load(table.assign(Qzx=beds)).audit.patients == 200


def test_rows_that_agree_in_age_height_and_weight_are_one_patient(visits, load, same_groups):
    table, patient = visits(patients=80, alike=0.6)
    person = np.random.default_rng(1).integers([30, 150, 50], [85, 195, 110], (80, 3))[patient]
    table[["Alter", "Größe", "Gewicht"]] = person
    cohort = load(table)
    assert same_groups(cohort.train.groups, patient)
    assert cohort.audit.features == 15


def test_an_images_hash_joins_its_rows_however_unlike_they_are(visits, load, same_groups):
    table, row = visits(patients=60, rows=1)
    hashes = [hashlib.sha1(bytes([n])).hexdigest() for n in row % 56]
    table["diagnostics_Image-original_Hash"] = hashes
    assert same_groups(load(table).train.groups, row % 56)


def test_one_person_at_several_hospitals_is_one_patient(visits, load):
    table, patient = visits()
    audit = load(table.assign(patient_id=patient + 1, hospital=list("ABC") * 50)).audit
    assert audit.patients == 50
    assert "at another site too" in audit.notes[0]


def test_another_visit_in_the_test_cohort_stops(visits, load):
    table, _ = hidden(visits, "visits", "Qzx", rows=2)
    with pytest.raises(InputError, match=r"first part of 'Qzx'.*Are they the same patients"):
        load(table[::2], table[1::2])


@pytest.mark.parametrize(
    ("file", "target", "column", "without", "patients"),
    [
        ("parkinsons.data", "status", "name", [], 32),
        ("breakhis_glcm_40x.csv", "label", "patient", [], 81),
        ("breakhis_glcm_40x.csv", "label", "patient", ["image"], 81),
    ],
)
def test_real_patients_under_a_nonsense_heading(
    shared_data, load, same_groups, file, target, column, without, patients
):
    table = pd.read_csv(shared_data / "tables" / "tune" / file).drop(columns=without)
    groups = load(table.rename(columns={column: "blorp"}), target=target).train.groups
    assert same_groups(groups, table[column].str.replace(r"_\d$", "", regex=True))
    assert groups.max() + 1 == patients
