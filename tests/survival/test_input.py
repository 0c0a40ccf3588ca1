import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from automed.data.loading import load_cohort
from automed.errors import InputError
from automed.options import TableOptions
from automed.outcomes import stored_outcome
from automed.outcomes.follow_up import Coding
from automed.questions import OpenQuestions

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def table(simulated):
    return simulated()


def load(table, test=None, **options):
    usual = {"target": "status", "duration": "months"}
    return load_cohort(table, TableOptions(**usual | options), test)


@pytest.mark.parametrize(
    ("name", "values", "positive", "event", "competing"),
    [
        ("status", [0, 1], None, "1", []),
        ("death", [False, True], None, "True", []),
        ("recurrence", ["No", "Yes"], None, "Yes", []),
        ("Alive or Dead", ["Alive", "Dead"], None, "Dead", []),
        ("OS_STATUS", ["0:LIVING", "1:DECEASED"], None, "1:DECEASED", []),
        (
            "DFS_STATUS",
            ["0:DiseaseFree", "1:Recurred/Progressed"],
            None,
            "1:Recurred/Progressed",
            [],
        ),
        ("OS_STATUS", ["0:LIVING", "1:DECEASED"], "deceased", "1:DECEASED", []),
        ("censor", ["censored", "event"], None, "event", []),
        ("censor", [0, 1], "0", "0", []),
        ("结局", ["生存", "死亡"], None, "死亡", []),
        ("status", ["alive", "lost to follow-up", "dead"], None, "dead", []),
        ("status", [1, 2], "2", "2", []),
        ("status", [0, 1, 2], "2", "2", ["1"]),
        ("status", ["NED", "DOD", "DOC"], "dod", "DOD", ["DOC"]),
        (
            "status",
            ["alive", "cancer death", "non-cancer death"],
            "cancer death",
            "cancer death",
            ["non-cancer death"],
        ),
    ],
)
def test_the_event_is_read_as_people_code_it(name, values, positive, event, competing):
    coding = Coding.learn(pd.Series(values, name=name), np.ones(len(values)), "a.csv", positive)
    assert (list(coding.event.values()), list(coding.competing.values())) == ([event], competing)


@pytest.mark.parametrize(
    ("name", "values", "positive", "message"),
    [
        ("Overall Survival Censor", [0, 1], None, "unclear which value.*--positive"),
        ("CNSR", [0, 1], None, "--positive"),
        ("alive", ["yes", "no"], None, "--positive"),
        ("event_free", [0, 1], None, "--positive"),
        ("status", [1, 2], None, "--positive"),
        ("status", [0, 1, 2], None, "--positive"),
        ("status", ["alive", "dead", "non-cancer death"], None, "--positive"),
        ("status", [1, 2, 3], "2", "which a competing event.*--censored"),
        ("status", [0, 1], "dead", "does not name the event"),
        ("months", range(30), None, "swapped"),
    ],
)
def test_an_unclear_coding_stops_the_run(name, values, positive, message):
    with pytest.raises(InputError, match=message):
        Coding.learn(pd.Series(values, name=name), np.ones(len(values)), "a.csv", positive)


def test_the_duration_is_the_outcome_and_never_a_feature_or_a_patient(table):
    cohort = load(table.rename(columns={"months": "t"}), duration="T", keep="t", horizon="36,12")
    data = cohort.train
    assert list(data.features) == ["marker", "noise", "weight", "stage"]
    assert data.n_groups == len(table) and data.outcome.horizons == [12, 36]
    assert data.labels["time"].tolist() == table["months"].tolist()
    assert data.labels["event"].tolist() == (table["status"] == 1).tolist()
    assert "by C-index on all rows: marker 0.7" in cohort.audit.strongest_line()


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        ("2019-03-01", {}, "'2019-03-01' in row.*not a number"),
        (5, {"horizon": 365}, "--horizon 365 is beyond follow-up"),
        (5, {"horizon": -1}, "--horizon -1 is too early"),
        (5, {"duration": "status"}, "both --target and --duration"),
        (5, {"duration": "days"}, "'days'.*--duration"),
        (5, {"id": "months"}, "cannot name a patient"),
        (5, {"duration": None, "horizon": 12}, "--horizon needs --duration"),
    ],
)
def test_a_wrong_time_names_its_row_or_flag(table, cell, options, message):
    months = table["months"].astype(object).mask(table.index == 7, cell)
    with pytest.raises(InputError, match=message):
        load(table.assign(months=months), **options)


def test_too_few_events_stop_the_run(table):
    with pytest.raises(InputError, match=r"too few events \(9\)"):
        load(table.assign(status=(table.index < 9) * 1))


def test_a_cohort_without_censoring_still_has_two_strata(table):
    data = load(table.assign(status=1)).train
    assert data.categories.all() and np.bincount(data.strata).min() > 70


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("Tage", lambda t: t["months"] * 30.4 + t.index % 7),
        ("x", lambda t: -t["months"].where(t.index % 2 == 0)),
        ("group", lambda t: np.where(t["months"] < 12, "short", t["stage"])),
        ("relapse", lambda t: t.index % 2),
        ("reason", lambda t: t["stage"].where(t["status"] == 1)),
    ],
)
def test_other_follow_up_stops_the_run_whatever_the_duration_is_called(table, name, make):
    leaky = table.assign(**{name: make(table)}).rename(columns={"months": "Dauer"})
    with pytest.raises(InputError, match=f'--drop "{name}"'):
        load(leaky, duration="Dauer")


def test_a_classification_of_an_event_is_pointed_to_duration(table):
    timed = table.rename(columns={"months": "os_months"})
    with pytest.raises(InputError, match='use --duration "os_months"'):
        load(timed, duration=None)
    notes = load(timed, duration=None, drop="os_months").audit.notes
    assert 'use --duration "os_months"' in notes[0]


def test_equal_ids_in_a_test_cohort_are_strangers_only_if_follow_up_shows_it(table, simulated):
    train, other = (each.assign(pid=range(1, 161)) for each in (table, simulated(seed=1)))
    assert "its own numbering" in load(train, other).audit.notes[0]
    scanned_again = other.assign(status=train["status"], months=train["months"] + 6)
    some_again = other.assign(months=train["months"].where(train.index < 25, other["months"]))
    by_time = [each.sort_values("months").assign(pid=range(160)) for each in (train, scanned_again)]
    with pytest.raises(InputError, match="Are they the same patients"):
        load(*by_time)
    for test in (scanned_again, some_again, other[:30]):
        with pytest.raises(InputError, match="Are they the same patients"):
            load(train, test)


def test_a_test_cohort_must_use_the_training_codes(table, simulated):
    with pytest.raises(InputError, match="'2' is not among the training rows' values"):
        load(table, simulated(seed=1, competing=0.02))


def answers_to(table, **options):
    with pytest.raises(OpenQuestions) as stop:
        load(table, **options)
    return stop.value.answers


def test_an_age_at_last_contact_and_a_relapse_stop_under_any_heading(table):
    random = np.random.default_rng(0)
    age = random.integers(40, 85, len(table))
    relapse = random.random(len(table)) < np.where(table["status"] == 1, 0.85, 0.08)
    leaky = table.assign(年龄=age, 末次=(age + table["months"] / 12).round(), 甲=1 * relapse)
    assert answers_to(leaky) == {"drop": ["末次", "甲"]}


def test_a_time_that_stays_within_follow_up_stops(table):
    share = np.random.default_rng(0).uniform(0.2, 1, len(table))
    leaky = table.assign(Qzx=(table["months"] * share).round(1).where(table.index % 2 == 0))
    assert answers_to(leaky) == {"drop": ["Qzx"]}


def test_a_strong_risk_factor_is_no_event_whatever_its_name(table):
    named = table.assign(**{"lymph node metastasis": 1 * (table["stage"] == "III")})
    assert load(named.assign(high=1 * (table["marker"] > 0))).audit.features == 6


@pytest.mark.parametrize(
    "written",
    [
        lambda days: days.strftime("%Y-%m-%d"),
        lambda days: days.strftime("%d.%m.%y"),
        lambda days: days.strftime("%m/%d/%Y"),
        lambda days: days.strftime("%d %b %Y"),
        lambda days: days.strftime("%Y%m%d").astype(int),
        lambda days: (days - pd.Timestamp("1899-12-30")).days,
        lambda days: days,
    ],
)
def test_two_dates_give_the_time_and_one_is_never_taken_for_it(table, written):
    surgery = pd.Timestamp("2015-01-01") + pd.to_timedelta(table.index * 37 % 900, unit="D")
    last = surgery + pd.to_timedelta(table["months"].to_numpy() * 30, unit="D")
    dated = table.drop(columns="months").assign(surgery=written(surgery), last=written(last))
    assert answers_to(dated, duration="last") == {"start": "surgery"}
    data = load(dated, duration="last", start="surgery").train
    assert data.labels["time"].tolist() == (30 * table["months"]).tolist()
    assert (data.outcome.time_unit, len(data.predictors)) == ("days", 4)
    stored = stored_outcome(data.classes, data.outcome.settings)
    assert stored.parse(dated, "status", "a.csv").tolist() == data.labels.tolist()


@pytest.mark.parametrize("placeholder", [np.nan, "--", 0, 9999])
def test_the_censored_rows_get_their_time_from_another_column(table, placeholder):
    died = table["status"] == 1
    months = table["months"] + 1
    split = table.assign(months=months.astype(object).where(died, placeholder))
    with pytest.raises(InputError, match="COLUMN") as refusal:
        load(split)
    assert "remove" not in str(refusal.value)
    split["Qzx"] = months.where(~died)
    answers = answers_to(split)
    assert answers["duration"] == "months,Qzx"
    assert load(split, **answers).train.labels["time"].tolist() == months.tolist()


def test_a_few_rows_without_a_time_are_left_out_and_many_are_asked_about(table):
    few = table.assign(months=table["months"].mask(table.index == 3).mask(table.index == 9, -2))
    audit = load(few[:120], few[120:].assign(months=few["months"].mask(few.index == 130))).audit
    assert (audit.rows, audit.test_rows, *audit.excluded_rows.values()) == (118, 39, 3)
    many = table.assign(months=table["months"].mask(table.index % 4 == 0))
    assert load(many, **answers_to(many)).audit.rows == 120


def test_censored_names_the_values_and_unclear_causes_are_left_out(table, simulated):
    codes = simulated(rows=400, competing=0.02)
    codes["status"] = codes["status"].map({0: 2, 1: 1, 2: 3})
    assert answers_to(codes, positive="1") == {"censored": ["2"]}
    assert load(codes, positive="1", censored="2").train.outcome.competing == {"3": "3"}
    words = np.array(["Alive or dead of other cause", "Dead (this cancer)"])[table["status"]]
    seer = table.assign(status=np.where(table.index < 9, "Dead (unknown COD)", words))
    data = load(seer, positive="Dead (this cancer)").train
    assert (len(data), data.outcome.competing) == (151, {})


def test_a_horizon_may_be_the_end_of_follow_up(table):
    ended = table.assign(months=table.index % 29 + 1)
    ended["months"] = ended["months"].where(ended["status"] == 1, 30)
    data = load(ended, horizon=30).train
    risks = expit(table["marker"].to_numpy())
    scored = data.outcome.predictions(data.labels, np.column_stack([risks, risks]))
    metrics = data.outcome.metrics
    assert metrics["auc_30"](scored)[0] == pytest.approx(roc_auc_score(ended["status"], risks))
    assert metrics["brier_30"](scored)[0] == pytest.approx(np.mean((ended["status"] - risks) ** 2))


def test_a_last_year_and_a_count_of_visits_stop(table):
    random = np.random.default_rng(0)
    first = 2010 + 4 * random.random(len(table))
    years = table.assign(anno=first // 1, ultimo=(first + table["months"] / 12) // 1)
    assert answers_to(years) == {"drop": ["ultimo"]}
    assert answers_to(table.assign(n=random.poisson(table["months"] / 3))) == {"drop": ["n"]}
