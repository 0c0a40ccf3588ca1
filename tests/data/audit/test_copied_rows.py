import numpy as np
import pandas as pd
import pytest

from automed.data.audit.rows import neighbours
from automed.errors import InputError


@pytest.fixture
def people(visits):
    table, _ = visits(patients=120, rows=1, columns=10)
    return table.assign(age=np.random.default_rng(1).integers(20, 90, 120))


@pytest.fixture
def symptoms():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(2, size=(200, 14))).add_prefix("s")
    return table.assign(diagnosis=random.integers(2, size=200)).drop_duplicates(table.columns)


CHANGES = {
    "rounded": lambda table: table.round(1),
    "a year older": lambda table: table.assign(age=table["age"] + 1),
    "one cell mistyped": lambda table: table.assign(x0=-table["x0"] * 10),
    "one cell emptied": lambda table: table.assign(x3=np.nan),
    "another label": lambda table: table.round(2).assign(diagnosis="benign"),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_few_changed_copies_stay_with_their_originals(people, load, same_groups, change):
    cohort = load(pd.concat([people, change(people[:6])], ignore_index=True))
    assert same_groups(cohort.train.groups, np.r_[:120, :6])
    assert cohort.audit.copies == 6
    with pytest.raises(InputError, match="copies of training rows, in rows 78, 79"):
        load(people[:80], pd.concat([change(people[78:80]), people[80:]]), test_ids="distinct")


def test_repeats_in_a_table_of_categories(symptoms, load, same_groups):
    groups = load(pd.concat([symptoms] * 3, ignore_index=True)).train.groups
    assert same_groups(groups, np.tile(np.arange(len(symptoms)), 3))
    with pytest.raises(InputError, match="copies of training rows"):
        load(symptoms[:150], symptoms[110:])


def test_visits_without_any_id_are_found_in_a_wide_table(visits, load, same_groups):
    table, patient = visits(columns=300, alike=0.4)
    cohort = load(table)
    assert same_groups(cohort.train.groups, patient)
    assert load(table, no_group=True).audit.patients == 150


@pytest.mark.parametrize("columns", [2, 5, 40, 500])
def test_strangers_stay_apart(visits, load, columns):
    table, _ = visits(patients=300, rows=1, columns=columns)
    table["x0"] += 2 * (table["diagnosis"] == "malignant")
    assert load(table[:200], table[200:]).audit.patients == 200


def test_a_real_table_doubled(shared_data, load):
    table = pd.read_csv(shared_data / "tables/tune/risk_factors_cervical_cancer.csv", dtype=str)
    table = table.drop(columns=["Hinselmann", "Schiller", "Cytology"])
    groups = load(pd.concat([table, table], ignore_index=True), target="Biopsy").train.groups
    assert groups[: len(table)].tolist() == groups[len(table) :].tolist()


def test_close_points_are_neighbours_in_a_table_too_long_to_compare_in_full():
    random = np.random.default_rng(0)
    points = random.random((3000, 12))
    found, _ = neighbours(np.vstack([points, points + random.normal(0, 0.002, points.shape)]), 3)
    assert np.mean(found[:3000, 0] == np.arange(3000, 6000)) > 0.998


@pytest.mark.parametrize("scales", [[5.0] * 4, 10.0 ** np.arange(-3, 5).repeat(20)])
def test_rounded_copies_in_narrow_tables_and_where_columns_become_zero(visits, load, scales):
    table, _ = visits(patients=150, rows=1, columns=len(scales))
    table.iloc[:, :-1] *= scales
    assert load(pd.concat([table, table[:4].round(1)])).audit.patients == 150
    with pytest.raises(InputError, match="copies of training rows, in rows 98, 99"):
        load(table[:100], table[98:].round(1))


def test_a_narrow_table_retyped(visits, load, same_groups):
    table, row = visits(patients=150, rows=1, columns=4)
    retyped = table.copy()
    retyped.iloc[:, :4] += 3 * (row[:, None] % 4 == np.arange(4))
    assert same_groups(load(pd.concat([table, retyped])).train.groups, np.r_[row, row])


def test_real_strangers_with_equal_signs_are_no_copies(shared_data, load):
    table = pd.read_csv(shared_data / "tables/tune/dermatology.data")  # 10 and 63 differ in age.
    assert len(load(table[50:], table[:50], target="Classification").test) == 50
