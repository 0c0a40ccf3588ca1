"""What the user states is final, names need the values' agreement, and one stop asks everything."""

import shlex

import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

import automed
from automed.cli.app import app
from automed.data.loading import load_cohort
from automed.errors import InputError
from automed.options import SearchOptions
from automed.questions import OpenQuestions

pytestmark = pytest.mark.slow

N = 300
ROWS = np.arange(N)


@pytest.fixture
def people(visits):
    table = visits(patients=N, rows=1, columns=4)[0]
    return table.assign(diagnosis=1 * (table["diagnosis"] == "malignant"))


@pytest.fixture
def random():
    return np.random.default_rng(5)


def stop_of(load, table, **options):
    with pytest.raises(OpenQuestions) as stop:
        load(table, **options)
    return stop.value


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("hpv_type", lambda r: r.choice([f"HPV{n}" for n in range(16, 60, 3)], N)),
        ("icd10", lambda r: r.choice([f"C{n}" for n in range(15, 40)], N)),
        ("NO", lambda r: r.lognormal(3, 0.6, N).round()),
        ("lesion number", lambda r: r.integers(1, 9, N)),
        ("age_days", lambda r: np.sort(r.integers(15_000, 30_000, N))),
        ("Qzx", lambda r: np.sort(r.normal(3300, 500, N).round())),
        ("admitted from", lambda r: r.choice(["other hospital", "same hospital"], N)),
        ("RR interval", lambda r: r.normal(850, 120, N).round()),
        ("DM duration", lambda r: r.integers(30, size=N)),
        ("OS", lambda r: r.normal(16, 3, N).round()),
        ("survival motor neuron", lambda r: r.lognormal(size=N)),
        ("resection_complete", lambda r: r.integers(3, size=N)),
        ("platelets", lambda r: r.integers(120_000, 450_000, N)),
        ("vendor payments", lambda r: r.lognormal(size=N)),
        ("diagnostics delay", lambda r: r.integers(90, size=N)),
    ],
)
def test_a_name_alone_decides_nothing(people, load, random, name, make):
    cohort = load(people.assign(**{name: make(random)}))
    assert name in cohort.schema.columns
    assert (cohort.audit.site_column, cohort.audit.patients) == (None, N)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("center", ["solid", "necrotic"]),
        ("hospital", [0, 1]),
        ("hospital", ["Absent", "Present"]),
        ("hospital", ["this hospital", "other hospital"]),
        ("Qzx", ["A Hospital", "医院"]),
    ],
)
def test_a_site_in_real_doubt_is_asked_about(people, load, name, values):
    table = people.assign(**{name: values * (N // 2)})
    assert stop_of(load, table).answers == {"site": name}
    assert name in load(table, predictors=["x0", name]).schema.columns


def test_two_equal_outliers_among_many_genes_are_no_code(load, random):
    genes = pd.DataFrame(random.normal(700, 150, (38, 300)).round()).add_prefix("probe")
    genes.iloc[:2, 7] = -4
    assert load(genes.assign(diagnosis=ROWS[:38] % 2)).audit.features == 300


def test_the_best_of_many_strong_genes_is_no_leak(load, random):
    ill = ROWS[:60] % 2
    genes = random.normal(size=(60, 500)) + np.outer(ill, np.r_[9, [3] * 12, [0] * 487])
    assert load(pd.DataFrame(genes).add_prefix("g").assign(diagnosis=ill)).audit.features == 500


@pytest.mark.parametrize(
    ("rule", "parts"),
    [
        (lambda t: t.a | t.b, "ab"),
        (lambda t: t.a + t.b + t.c + t.d >= 2, "abcd"),
        (lambda t: t.w / t.h**2 >= 0.003, "wh"),
        (lambda t: (t.w > 95) | (t.h < 158), "wh"),
        (lambda t: (t.a == 1) | ((t.w > 80) & (t.t == "high")), "awt"),
    ],
)
def test_an_outcome_that_follows_from_a_few_columns_stops(people, load, random, rule, parts):
    table = people.assign(
        **{name: 1 * (random.random(N) < 0.3) for name in "abcd"},
        w=random.normal(80, 15, N).round(),
        h=random.normal(170, 9, N).round(),
        t=random.choice(["low", "middle", "high"], N),
    )
    table["diagnosis"] = 1 * rule(table)
    assert stop_of(load, table).answers == {"drop": list(parts)}
    assert stop_of(load, table, drop=parts[0]).answers == {"drop": list(parts[1:])}


def test_a_time_to_the_outcome_stops_under_any_heading(people, load, random):
    ill = people["diagnosis"] == 1
    days = np.where(ill, random.exponential(350, N), random.uniform(300, 3000, N)).round()
    assert stop_of(load, people.assign(Qzx=days)).answers == {"drop": ["Qzx"]}
    marker = np.where(ill, random.normal(9, 1.5, N), random.normal(13, 1.5, N)).round(1)
    assert "Qzx" in load(people.assign(Qzx=marker)).schema.columns


def cohort_study(random):
    """Several events, each with a time that ends with follow-up if the event never came."""
    death = random.exponential(14_000, N)
    last = np.minimum(death, 8766)
    table = pd.DataFrame({"AGE": random.integers(35, 70, N), "SBP": random.normal(130, 20, N)})
    for name in ("AP", "MI", "STRK"):
        time = random.exponential(18_000, N)
        table[name] = 1 * (time < last)
        table[f"T{name}"] = np.minimum(time, last).round()
    return table.assign(
        diagnosis=table["AP"] | table["MI"],
        TCHD=table[["TAP", "TMI"]].min(axis=1),
        DTH=1 * (death < 8766),
        TDTH=last.round(),
    )


def test_following_the_advice_leaves_no_follow_up(load, random):
    table = cohort_study(random)
    for options in ({}, {"duration": "TCHD"}):
        answers = stop_of(load, table, **options).answers
        assert load(table, **options | answers).schema.columns == ["AGE", "SBP"]


def test_predictors_are_checked_against_the_columns_that_are_not_chosen(load, random):
    table = cohort_study(random)
    assert stop_of(load, table, predictors="AGE,STRK").answers == {"drop": ["STRK"]}
    cohort = load(table, predictors="age,S?P")
    assert cohort.schema.columns == ["AGE", "SBP"]
    assert cohort.audit.left_out["TDTH"] == "not chosen as a predictor"


def test_a_chosen_predictor_is_used_whatever_it_looks_like(people, load):
    table = people.assign(visit_id=ROWS, patient_id=ROWS // 2)
    cohort = load(table, predictors="x0,visit_id")
    assert (cohort.schema.columns, cohort.audit.patients) == (["x0", "visit_id"], N // 2)


@pytest.fixture
def awkward(people, random):
    """Five doubts, of which the code hides the leak."""
    ill = people["diagnosis"]
    return people.assign(
        **{"CRP, mg/l": np.where(ROWS % 9, random.lognormal(size=N).round(2), "<0.1")},
        cells=np.where(ROWS % 2, "1,250", "850"),
        site=random.choice(["Ulm", "York"], N),
        size=np.where(ROWS % 12, (5 * ill + random.random(N)).round(2), 999),
        id=[f"P{row:03}" for row in ROWS],
    )


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)))


def test_one_stop_asks_everything_and_ends_with_a_command_that_runs(awkward, save):
    path = save(awkward, "my table.csv")
    first = run("search", "--dataset", path, "--target", "diagnosis", "--drop", "x3", "--dry-run")
    assert first.exit_code == 2
    assert "5 questions" in first.output
    _, *words = shlex.split(first.output.splitlines()[-1])
    second = run(*words)
    assert second.exit_code == 0
    assert "Used: x0, x1, x2, CRP, mg/l, cells." in second.output


def test_in_python_the_stop_has_the_arguments_that_run(awkward):
    given = {"target": "diagnosis", "drop": "x3", "dry_run": True}
    with pytest.raises(automed.OpenQuestions, match=r"drop=\['x3', 'size'\]") as stop:
        automed.search(awkward, **given)
    assert automed.search(awkward, **given | stop.value.answers).features == 5


def test_a_rare_class_is_asked_about_with_the_rest(people):
    table = people.assign(diagnosis=np.where(ROWS < 3, 2, people["diagnosis"]))
    table["code"] = table["diagnosis"] * 2
    with pytest.raises(OpenQuestions) as stop:
        automed.search(table, target="diagnosis", dry_run=True)
    assert stop.value.answers == {"missing": ["diagnosis=2"], "drop": ["code"]}


def test_the_study_file_shows_every_column_and_runs_as_it_is_edited(awkward, save, tmp_path):
    study = tmp_path / "study.yaml"
    words = ["search", "--dataset", save(awkward), "--target", "diagnosis", "--dry-run"]
    assert run(*words, "--out", study).exit_code == 0
    written = yaml.safe_load(study.read_text(encoding="utf-8"))
    columns = written["columns"]
    assert list(columns) == list(awkward)
    assert all(list(each) == ["role", "type", "reason"] for each in columns.values())
    assert columns["size"]["reason"] == "separates its classes perfectly"
    assert [columns[name]["role"] for name in ("id", "site", "size")] == ["id", "site", "ignored"]
    assert automed.search(config=study, dry_run=True).features == 6

    columns["site"]["role"] = "predictor"
    columns["x0"]["role"] = "ignored"
    columns["cells"]["type"] = "category"
    study.write_text(yaml.safe_dump(written), encoding="utf-8")
    audit = automed.search(config=study, dry_run=True)
    assert (audit.features, audit.categorical, audit.site_column) == (6, 2, None)
    assert "may hold your edits" in run(*words, "--out", study).output

    columns["size"]["role"] = "predictor"
    study.write_text(yaml.safe_dump(written), encoding="utf-8")
    pasted = run("search", "--config", study, "--dry-run").output.splitlines()[-1]
    _, *again = shlex.split(pasted.replace("\\", "/"))
    assert "Left out (named by --drop): size." in run(*again).output


def test_the_study_file_keeps_patients_that_a_part_of_an_id_names(visits, save, tmp_path):
    table, patient = visits()
    path = save(table.assign(name=[f"S{n:02}_{row % 3}" for row, n in enumerate(patient)]))
    automed.search(path, target="diagnosis", dry_run=True, out=tmp_path / "study.yaml")
    assert automed.search(config=tmp_path / "study.yaml", dry_run=True).patients == 50


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("{a: feature}", "'a': the role 'feature' is unknown"),
        ("{a: {role: predictor, type: int}}", "the type 'int' is unknown"),
        ("{a: site, b: site, c: predictor}", "both 'a' and 'b'"),
        ("{a: target}", "no column has the role predictor"),
        ("[a, b]", "needs lines such as"),
    ],
)
def test_a_wrong_study_file_names_its_mistake(save, columns, message):
    with pytest.raises(InputError, match=message):
        SearchOptions.parse({"config": save(f"columns: {columns}", "study.yaml")})


@pytest.mark.parametrize("condition", ["year>=2020", "seen ≥ 2020", "seen>2019-12-31", "era=New"])
def test_a_temporal_split_keeps_training_patients_out_of_the_test(people, load, condition):
    year = 2014 + ROWS // 35
    table = people.assign(
        year=year,
        seen=[f"{13 + row % 15}.06.{each}" for row, each in enumerate(year)],
        era=np.where(year < 2020, "old", "new"),
        patient_id=np.where(ROWS >= N - 4, ROWS - 200, ROWS),
    )
    cohort = load(table, test_where=condition)
    assert (len(cohort.train), len(cohort.test)) == (210, 86)
    assert cohort.audit.excluded_rows == {"Test row of a training patient": 4}


@pytest.mark.parametrize(
    ("condition", "message"),
    [("year", "is unclear"), ("year>2050", "0 of the 300"), ("year>late", "needs numbers")],
)
def test_a_wrong_condition_is_named(people, load, condition, message):
    with pytest.raises(InputError, match=message):
        load(people.assign(year=2014 + ROWS // 35), test_where=condition)


def test_real_tables_are_read_alike_through_their_study_file(shared_data, tmp_path):
    for file, given in {
        "tables/tune/parkinsons.data": {"target": "status"},
        "tables/tune/kidney_disease.csv": {"target": "classification"},
        "survival/hnscc.csv.gz": {"target": "Alive or Dead", "duration": "Survival (months)"},
    }.items():
        path, study = shared_data / file, tmp_path / f"{len(file)}.yaml"
        direct = automed.search(path, **given, dry_run=True, out=study)
        again = load_cohort(path, SearchOptions.parse({"config": study})).audit
        assert (again.used, again.patients, again.gaps) == (
            direct.used,
            direct.patients,
            direct.gaps,
        )
