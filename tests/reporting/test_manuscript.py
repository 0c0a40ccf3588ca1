"""Table 1, the flow diagram, the sample size, the checklists and the user's names."""

import re

import numpy as np
import pytest

import automed
from automed.reporting.blocks import Figure, Table, as_numbers
from automed.reporting.report import document_of
from automed.workflows.describing import updated_record

pytestmark = pytest.mark.slow

LONG = [f"Invasive {kind} carcinoma of the breast, grade 1" for kind in ("ductal", "lobular")]


@pytest.fixture(scope="module")
def rows(table):
    rows = table[::2].drop(columns="BIRADS").rename(columns={"lab_0": "original_glcm_Contrast"})
    rows = rows.assign(hospital=np.repeat(["north", "east", "south", "south", "south"], 24))
    rows["age"] += 9 * rows["hospital"].eq("east")
    rows["smoker"] = np.resize(["Yes", "no", "No ", "yes", "no"], len(rows))
    rows.loc[rows.index[-3:], "diagnosis"] = None
    return rows


@pytest.fixture(scope="module")
def result(search, rows):
    names = {"model_name": "Rad-score", "class_name": {"benign": LONG[0], "malignant": LONG[1]}}
    cohorts = {"site": "hospital", "test_site": ["north", "east"], "drop": "smoker"}
    return search(rows, describe="age,smoker,size", trials=2, **cohorts, **names)


@pytest.fixture(scope="module")
def blocks(result):
    sections = document_of(updated_record(result.folder, complete=True)).sections
    return [block for blocks in sections.values() for block in blocks]


@pytest.fixture(scope="module")
def tables(blocks):
    tables = {each.name: as_numbers(each.cells) for each in blocks if isinstance(each, Table)}
    return {name: cells.set_index(cells.columns[0]) for name, cells in tables.items()}


def test_table_1_has_the_cohorts_side_by_side(tables, rows):
    cells, known = tables["cohorts"], rows.dropna(subset="diagnosis")
    south, east = (known[known["hospital"] == name] for name in ("south", "east"))
    assert cells.loc["Patients", ["Training n", "north n", "east n"]].tolist() == [69, 24, 24]
    assert cells.loc["age", "east median"] == pytest.approx(east["age"].median())
    pooled = np.sqrt((south["age"].var() + east["age"].var()) / 2)
    expected = abs(east["age"].mean() - south["age"].mean()) / pooled
    assert cells.loc["age", "SMD, east"] == pytest.approx(expected)
    assert cells.loc["smoker: yes", "east n"] == east["smoker"].str.lower().eq("yes").sum()
    assert cells.loc["size: missing", "Training n"] == south["size"].isna().sum()


def test_the_flow_accounts_for_every_row(tables):
    expected = {"Read": 120, "Excluded: No outcome": 3, "Training": 69, "north": 24, "east": 24}
    assert tables["flow"]["Rows"].to_dict() == expected


def test_events_per_parameter_count_the_rarer_class_and_every_candidate(tables):
    (row,) = tables["sample-size"].to_dict("records")
    assert (row["Parameters"], row["Events"], row["Patients"]) == (6, 34, 69)
    assert row["Events per parameter"] == pytest.approx(34 / 6)


def test_the_checklists_claim_only_what_the_report_has(tables):
    tripod, clear = tables["checklist-tripod-ai"], tables["checklist-clear"]
    assert (len(tripod), clear.index.tolist()) == (52, [str(n) for n in range(1, 59)])
    assert tripod.loc[["17", "20a", "20c", "23b"], "From"].tolist() == [
        *("Author", "Both", "Report", "Author")
    ]
    assert clear.loc["23", "From"] == "Author"  # The features were extracted elsewhere.


def test_figures_have_the_users_names_and_tell_the_classes_apart(blocks, result):
    figures = {each.name: each for each in blocks if isinstance(each, Figure)}
    assert f"Rad-score: {result.estimate['roc_auc']}" in figures["roc"].chart.svg
    assert not [name for name, each in figures.items() if ">automed" in each.chart.svg]
    for name in ("flow", "features-by-class", "confusion"):
        assert all(kind in figures[name].chart.svg for kind in ("ductal", "lobular")), name


def test_every_table_has_a_heading_and_holds_numbers_as_numbers(blocks, tables):
    assert [each.name for each in blocks if isinstance(each, Table) and not each.heading] == [
        "verdict"
    ]
    for name, cells in tables.items():
        texts = [cell for cell in cells.to_numpy().ravel() if isinstance(cell, str)]
        assert not [text for text in texts if re.match(r"[-+]?\d[\d.,]*%?( \(|$)", text)], name
    assert tables["metrics"].columns.tolist() == ["Estimate", "Estimate low", "Estimate high"]


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"describe": "agee"}, "no column 'agee'.*Did you mean age"),
        ({"class_name": "x=y"}, "benign"),
    ],
)
def test_a_wrong_name_stops_before_the_search(search, rows, wrong, message):
    with pytest.raises(automed.InputError, match=message):
        search(rows, dry_run=True, **wrong)


def test_results_name_the_predictors_that_a_regression_could_not_estimate(search, table):
    twins = table.assign(outline=table["margin"].map({"smooth": "even", "spiculated": "rough"}))
    result = search(twins, trials=1, describe="size,margin,outline")
    page = result.folder.report_path.read_text(encoding="utf-8")
    assert "In multivariable regression, the outcome was associated with size at" in page
    assert "It gave no estimate for margin and outline" in page
