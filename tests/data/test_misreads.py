"""Cells that a plain reading would get wrong in silence."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from automed.data.audit import roles
from automed.questions import OpenQuestions
from automed.tables.reading import read_table

ROWS = np.arange(60)


@pytest.mark.parametrize(
    ("others", "word", "value"),
    [
        ([1, 2, 5], "none", 0),
        ([1, 2, 5], "None", 0),
        ([0, 1, 4], "none", 0),
        ([0.5, 12, 40], "nil", 0),
        ([0, 1, 1], "None", np.nan),
        ([61, 74, 80], "none", np.nan),
    ],
)
def test_none_is_zero_in_an_amount(patients, load, others, word, value):
    cohort = load(patients.assign(x=[word, *others] * 15))
    np.testing.assert_array_equal(cohort.train.features["x"][:4], [value, *others])
    np.testing.assert_array_equal(cohort.schema.conform(patients[:1].assign(x=word))["x"], value)
    told = " ".join(cohort.audit.lines())
    assert ("none is read as 0" if value == 0 else f"x 15 ('{word}')") in told


def test_blanked_cells_are_counted_in_every_cohort(patients, load):
    table = patients.astype({"size": object})
    table.loc[[1, 2, 50], "size"] = ["not done", -999, "-"]
    table.loc[3, "marker"] = np.nan
    audit = load(table[:40], table[40:], missing="-999").audit
    assert audit.gaps == {"size": 2, "marker": 1}
    assert audit.blanked == {
        "the table": {"size": {"not done": 1, "-999": 1}},
        "the test table": {"size": {"-": 1}},
    }


@pytest.mark.parametrize("tail", [[], [14, 22, 35, 61]])
def test_a_registrys_codes_are_no_counts(load, tail):
    random = np.random.default_rng(0)
    nodes = np.r_[random.poisson(2, 140 - len(tail)), tail, [98] * 45, [95, 97] * 7, 99]
    table = pd.DataFrame({"nodes": nodes, "x": random.random(200), "diagnosis": [0, 1] * 100})
    with pytest.raises(OpenQuestions) as stop:
        load(table)
    assert stop.value.answers == {"missing": ["nodes=95|97|98|99"]}


def test_oxygen_saturation_has_no_codes(patients, load):
    saturation = np.r_[[72, 85, 88, 90], np.resize([95, 96, 97, 98, 99], 56)]
    assert not load(patients.assign(spo2=saturation)).audit.gaps


def test_one_unit_after_every_number_needs_no_question_and_two_units_do(patients, load):
    ages = [f"{age} years" for age in patients["age"][1:]]
    cohort = load(patients.assign(age=["85+ years", *ages]))
    assert cohort.train.features["age"].tolist() == [85, *patients["age"][1:]]
    with pytest.raises(OpenQuestions, match=r"several units \(month, year\)") as stop:
        load(patients.assign(age=["8 months", *ages]))
    assert stop.value.answers == {"drop": ["age"]}


@pytest.mark.parametrize(
    ("cells", "decimal", "value"),
    [
        (["1,234", "850"], "point", 1234),
        (["1,234", "850"], "comma", 1.234),
        (["1.234", "850"], "comma", 1234),
        (["1.234", "850"], "point", 1.234),
        (["1.234", "850,5"], "comma", 1234),
    ],
)
def test_decimal_settles_a_separator(patients, load, cells, decimal, value):
    table = patients.assign(x=cells * 30, other=["0,5", "1,25", "2", "7"] * 15)
    cohort = load(table, decimal=decimal)
    assert cohort.train.features["x"][0] == value
    assert cohort.schema.conform(table[:1])["x"][0] == value


def test_one_unlabelled_code_leaves_the_other_rows_their_labels(tmp_path):
    frame = pd.DataFrame({"grade": [1.0, 2, 3] * 10 + [9], "pain": np.arange(31.0) % 11})
    labels = {"grade": {1: "low", 2: "middle", 3: "high"}, "pain": {0: "no pain", 10: "worst"}}
    pyreadstat.write_sav(frame, tmp_path / "a.sav", variable_value_labels=labels)
    table = read_table(tmp_path / "a.sav")
    assert table["grade"].tolist() == ["low", "middle", "high"] * 10 + ["9"]
    assert table["pain"].tolist() == frame["pain"].tolist()


@pytest.mark.parametrize(
    ("suffix", "display", "count", "date"),
    [
        ("dta", "%tdnn/dd/CCYY", 21915, "2020-01-01"),
        ("dta", "%dD_m_Y", 21915, "2020-01-01"),
        ("dta", "%tcDDmonCCYY_HH:MM", 21915 * 86_400_000, "2020-01-01"),
        ("dta", "%tm", 721, "2020-02-01"),
        ("sav", "EDATE8", 13_797_216_000, "2020-01-01"),
        ("sav", "MOYR8", 13_797_216_000, "2020-01-01"),
    ],
)
def test_a_date_in_any_display_format(patients, load, tmp_path, suffix, display, count, date):
    path = tmp_path / f"a.{suffix}"
    frame = patients.assign(Qzx=count * (1 + ROWS * 7 % 61 / 1000))
    getattr(pyreadstat, f"write_{suffix}")(frame, path, variable_format={"Qzx": display})
    assert read_table(path)["Qzx"].iloc[0].startswith(date)
    assert load(path).audit.left_out == {"Qzx": roles.DATE}


def test_three_header_rows_keep_their_upper_names(save):
    rows = "".join(
        f"P{row},{40 + row},{row / 7:.1f},{row % 9},{row * 3},{row % 2}\n" for row in ROWS
    )
    header = "Patient,Age,Laboratory,,,Outcome\n,,Blood,,CRP,\n,,Hb,WBC,,\n"
    for wanted in ((), ["Outcome"]):
        table = read_table(save(header + rows), wanted=wanted)
        assert table.columns.tolist() == ["Patient", "Age", "Hb", "WBC", "CRP", "Outcome"]
        assert len(table) == 60


@pytest.mark.parametrize(
    ("ours", "theirs", "ids"),
    [
        ("id", "ID", ROWS + 1),
        ("case", "Nr", 7 * ROWS + 1),
        ("scan", "code", [f"K-{n}" for n in ROWS]),
    ],
)
def test_join_finds_the_one_shared_id(patients, load, save, ours, theirs, ids):
    clinical = patients[["age", "diagnosis"]].assign(**{theirs: ids})[::-1]
    features = patients.drop(columns=["age", "diagnosis"]).assign(**{ours: ids}, grade=ROWS % 8 + 1)
    cohort = load(features, join=save(clinical))
    assert cohort.train.features["age"].tolist() == patients["age"].tolist()
    assert f"joined by its '{theirs}'" in cohort.audit.notes[0]


def test_join_asks_where_two_ids_disagree(patients, load, save):
    other = pd.DataFrame({"a": ROWS, "b": ROWS[::-1], "weight": ROWS % 7})
    with pytest.raises(ValueError, match='--on "a=a", --on "b=b"'):
        load(patients.assign(a=ROWS, b=ROWS), join=save(other))


def test_repeated_headings_get_the_names_of_their_groups(save):
    header = "id,Before,,After,,y\n,Lab,,Lab,,\n,Hb,CRP,Hb,CRP,\n"
    table = read_table(
        save(header + "".join(f"{n},{n},2,3,4,{n % 2}\n" for n in ROWS)), wanted=["y"]
    )
    assert table.columns[1:].tolist() == [
        *("Before Lab Hb", "Before Lab CRP", "After Lab Hb", "After Lab CRP", "y")
    ]


def test_codes_in_place_of_a_test_tables_labels_stop(patients, load):
    with pytest.raises(ValueError, match=r"holds codes \(1, 2\), where training had Left, Right"):
        load(patients[:40], patients[40:].assign(side=[1, 2] * 10))


def test_two_row_counters_are_no_shared_id(patients, load, save):
    other = save(pd.DataFrame({"lab_no": ROWS + 1, "weight": ROWS % 7}))
    with pytest.raises(ValueError, match='--on "row=lab_no"'):
        load(patients.assign(row=ROWS + 1), join=other)
