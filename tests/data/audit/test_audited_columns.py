"""Serial numbers, metadata, sites, follow-up and codes for missing values."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from automed.data.audit import roles
from automed.data.audit.record import families
from automed.errors import InputError

pytestmark = pytest.mark.slow

ROWS = np.arange(120)


@pytest.fixture
def people(visits):
    return visits(patients=120, rows=1, columns=4)[0]


def drawn(make):
    return make(np.random.default_rng(2))


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda r: r.permutation(20230000 + 7 * ROWS + 1000 * (ROWS > 60)), roles.SERIAL),
        (lambda r: r.permutation(300 + 3 * ROWS), roles.SERIAL),
        (lambda r: np.cumsum(r.integers(1, 40, 120)), roles.SERIAL),
        (lambda r: r.integers(10**6, 10**7, 120), roles.SERIAL),
        (lambda r: r.integers(4 * 10**9, 5 * 10**9, 120), roles.SERIAL),
        (lambda r: [f"+49 30 {n}" for n in r.integers(10**6, 10**7, 120)], roles.ID),
        (lambda r: [f"{n} {r.choice(list('ABCDEFG'))}weg" for n in ROWS], roles.FREE_TEXT),
        (lambda r: r.integers([7, 0, 0], [19, 60, 60], (120, 3)) @ [10**4, 100, 1.0], roles.DATE),
        (lambda r: [f"{n % 9 + 10}:{n % 60:02}" for n in ROWS], roles.DATE),
        (lambda r: [f"{n % 9 + 7}h{n % 60:02}" for n in ROWS], roles.DATE),
        (lambda r: [f"{n % 12 + 1:02}/{2015 + n % 5}" for n in ROWS], roles.DATE),
        (lambda r: r.integers(40_000, 44_000, 120), roles.DATE),
        (lambda r: 90_000 - np.cumsum(r.integers(1, 99, 120)), roles.SERIAL),
        (lambda r: r.choice(["SIEMENS", "GE MEDICAL SYSTEMS", "Philips"], 120), roles.METADATA),
        (lambda r: r.normal(250_000, 50_000, 120).round(), None),
        (lambda r: r.integers(150, 450, 120) * 1000, None),
        (lambda r: r.lognormal(8, 1, 120).round(), None),
        (lambda r: np.sort(r.integers(20, 90, 120)), None),
        (lambda r: r.integers(1930, 2000, 120), None),
        (lambda r: r.integers(11_000, 24_000, 120), None),
    ],
)
def test_values_tell_what_is_no_feature(people, load, make, reason):
    assert load(people.assign(Qzx=drawn(make))).audit.left_out.get("Qzx") == reason


def test_large_counts_in_a_small_table_are_no_serial_numbers(people, load):
    counts = np.random.default_rng(0).normal(250_000, 50_000, (30, 20)).round()
    table = pd.concat([people[:30], pd.DataFrame(counts).add_prefix("n")], axis=1)
    assert not load(table.assign(Info_score=ROWS[:30] % 7)).audit.left_out


def test_one_stop_names_all_columns_with_text_among_numbers(people, load):
    table = people.astype({"x1": object, "x3": object})
    table.loc[3, "x1"], table.loc[5, "x3"] = "<0.1", "hämolytisch"
    with pytest.raises(InputError, match=r"'<0.1' in row 3.*'hämolytisch'.*--numeric \"x1,x3\""):
        load(table)


def test_a_measurement_that_the_file_is_sorted_by_stays(people, load):
    table = people.assign(voxels=np.exp(people["x0"] + 9).round()).sort_values("voxels")
    assert "voxels" in load(table).schema.columns


def test_exports_own_columns_are_no_features(people, load):
    exported = {"INFO_Duration": ["3.0 min", "2.0 min"] * 60, "PARAMS_BinSize": [0.62, 0.31] * 60}
    cohort = load(people.assign(**exported, form_complete=ROWS % 3))
    assert cohort.schema.columns == ["x0", "x1", "x2", "x3"]


@pytest.mark.parametrize(
    ("heading", "values"),
    [("Hospital", "AB"), ("centre_id", [1, 2]), ("Zentrum", "AB"), ("hospital", ["Ulm", "York"])],
)
def test_a_plainly_named_site_needs_no_flag(people, load, heading, values):
    cohort = load(people.assign(**{heading: list(values) * 60}))
    assert (cohort.audit.site_column, len(set(cohort.train.sites))) == (heading, 2)
    assert heading not in cohort.schema.columns


def test_a_site_that_may_be_a_tumours_stops(people, load):
    table = people.assign(Site=["Leeds", "York"] * 60, tumour_site=["left", "right", "both"] * 40)
    with pytest.raises(InputError, match=r'--site "Site".*--keep "Site"'):
        load(table)
    assert load(table, keep="Site").train.sites is None
    assert "tumour_site" in load(table, site="Site").schema.columns


def test_a_site_in_the_body_is_a_feature(people, load):
    assert "site" in load(people.assign(site=["tongue", "Tonsil", "CUP"] * 40)).schema.columns


def test_one_stop_names_all_follow_up(people, load):
    random = np.random.default_rng(0)
    times = ["OS_(M)", "TimeToLocoRegionalRecurrence", "Disease-free interval (months)"]
    events = ["Recurrence_status", "DM_status", "deadstatus.event", "Event(1_progression)"]
    table = people.assign(**{name: random.exponential(30, 120).round(1) for name in times})
    table = table.assign(**{name: random.integers(2, size=120) for name in events})
    table = table.assign(heart_failure=ROWS % 2, time_to_peak=random.random(120))
    with pytest.raises(InputError, match=r"--drop") as stop:
        load(table)
    named = str(stop.value).split('--drop "')[1].split('"')[0].split(",")
    assert named == times + events
    assert len(load(table, drop=named).schema.columns) == 6
    with pytest.raises(InputError, match="'DM_status' is an event during follow-up"):
        load(table, drop=times)


def test_censored_times_show_themselves_in_any_language(people, load):
    random = np.random.default_rng(0)
    last, event = random.integers(100, 3000, 120), random.random(120) < 0.4
    until = np.where(event, last * random.random(120), last).round()
    table = people.assign(czas=last, miesiące=(last / 30.4).round(1), do_wznowy=until, w=1 * event)
    with pytest.raises(InputError, match='--drop "czas,miesiące,do_wznowy,w"'):
        load(table)


@pytest.mark.parametrize("measured", [0, 100])
def test_follow_up_in_two_units_with_its_events(people, load, measured):
    random = np.random.default_rng(0)
    end, death, relapse = random.uniform(900, 2500, 120), *random.exponential(2500, (2, 120))
    last = np.minimum(end, death)
    table = people.join(pd.DataFrame(random.random((120, measured))).add_prefix("m")).assign(
        czas=last.round(),
        zgon=np.where(death < end, "tak", "nie"),
        miesiące=(np.minimum(relapse, last) / 30.44).round(1),
        wznowa=1 * (relapse < last),
        hpv=ROWS % 2,
    )
    with pytest.raises(InputError, match='--drop "czas,zgon,miesiące,wznowa"'):
        load(table)


def test_a_time_from_another_start_goes_with_follow_up(people, load):
    random = np.random.default_rng(0)
    days = random.integers(300, 3000, 120)
    months = (
        np.where(ROWS % 3, days - random.integers(30, size=120), days * random.random(120)) / 30
    )
    with pytest.raises(InputError, match='--drop "survival,Qzx"'):
        load(people.assign(survival=days, Qzx=months, height=random.normal(170, 5, 120)))


def test_an_age_at_menopause_is_no_follow_up(people, load):
    age = np.random.default_rng(0).integers(30, 80, 120)
    until = np.minimum(age, 45 + ROWS % 12)
    assert load(people.assign(wiek=age, do=until, po=1 * (until < age))).audit.features == 7


@pytest.mark.parametrize(
    ("values", "codes", "flags"),
    [
        (lambda r: r.normal(26, 4, 120).round(1), [-999], "--missing=-999"),
        (lambda r: r.normal(26, 4, 120).round(1), [-1], '--missing "Qzx=-1"'),
        (lambda r: r.normal(250_000, 60_000, 120).round(), [-999], "--missing=-999"),
        (lambda r: r.integers(3, size=120), [9], '--missing "Qzx=9"'),
        (lambda r: r.integers(20, 90, 120), [998, 999], r'--missing "Qzx=998\|999"'),
        (lambda r: r.normal(size=120).round(2), [-5555], '--missing "Qzx=-5555"'),
    ],
)
def test_a_code_for_missing_stops_until_it_is_settled(people, load, values, codes, flags):
    column = drawn(values).astype(float)
    column[:8] = np.resize(codes, 8)
    table = people.assign(Qzx=column)
    with pytest.raises(InputError, match=f"'Qzx' has .* in 8 rows.*: {flags}\\. .*--keep"):
        load(table)
    assert load(table, keep="Qzx").train.features["Qzx"].notna().all()
    cohort = load(table.astype(str), missing=codes)
    assert cohort.train.features["Qzx"].isna().tolist() == (ROWS < 8).tolist()
    assert cohort.schema.conform(table)["Qzx"].isna().sum() == 8
    with pytest.raises(InputError, match="test table, some values recur"):
        load(table[40:], table[:40])


def test_a_code_that_is_real_elsewhere_is_settled_for_its_column(people, load):
    table = people.assign(smoker=np.where(ROWS < 9, 9, ROWS % 3), nodes=ROWS * 7 % 13)
    with pytest.raises(InputError, match='--missing "smoker=9"'):
        load(table)
    gaps = load(table, missing="smoker=9").train.features.isna().sum()
    assert (gaps["smoker"], gaps["nodes"]) == (9, 0)


@pytest.mark.parametrize("values", [[0, 66, 68, 70], [-1, 0, 1, 1], [1, 2, 3, 4], [6, 7, 7, 9]])
def test_ordinary_values_are_no_codes(people, load, values):
    assert load(people.assign(Qzx=values * 30)).train.features["Qzx"].notna().all()


def test_numbers_can_be_categories(people, load):
    cohort = load(people.assign(origin=[1, 2, 9, None] * 30), categorical="origin")
    assert cohort.schema.categories == {"origin": ["1", "2", "9"]}
    assert cohort.schema.conform(people[:1].assign(origin=9.0))["origin"].tolist() == ["9"]


@pytest.mark.parametrize(
    ("cells", "categories"),
    [
        (["unknown"] + ["AA", "Aa", "aa"] * 40, ["AA", "Aa", "aa", "unknown"]),
        (["AA", "Aa"] * 60, ["AA", "Aa"]),
        (["no", "No", "NO", "no"] * 30, None),
    ],
)
def test_letter_case_counts_in_genotypes_only(people, load, cells, categories):
    assert load(people.assign(Qzx=cells[:120])).schema.categories.get("Qzx") == categories


def test_rows_without_features_are_left_out_and_counted(people, load):
    people.iloc[[3, 4, 100], :4] = np.nan
    cohort = load(people[:80].assign(ID=ROWS[:80]), people[80:])
    assert (len(cohort.train), len(cohort.test)) == (78, 39)
    assert cohort.audit.featureless_rows == {"the table": 2, "the test table": 1}


def test_a_failed_extraction_is_left_out_although_its_age_is_known(visits, load):
    table = visits(patients=120, rows=1, columns=30)[0].assign(age=ROWS % 50 + 30.5)
    table.iloc[[3, 4, 100], :30] = np.nan
    table.iloc[[5, 101], :15] = np.nan
    assert load(table[:80], table[80:]).audit.featureless_rows == {
        "the table": 2,
        "the test table": 1,
    }


def test_the_strongest_columns_have_their_own_auc(people, load):
    ill = people["diagnosis"] == "malignant"
    table = people.assign(x2=people["x2"] - 1.5 * ill, side=np.where(ill & (ROWS < 60), "a", "b"))
    strongest = load(table).audit.strongest
    assert list(strongest)[:2] == ["x2", "side"]
    assert strongest["x2"] == pytest.approx(roc_auc_score(ill, -table["x2"]), abs=1e-3)
    assert strongest["side"] == pytest.approx(roc_auc_score(ill, table["side"] == "a"), abs=1e-3)


def test_families_are_folded_and_single_columns_stay_in_sight():
    kinds = pd.MultiIndex.from_product([["original", "wavelet-LLH"], ["glcm", "glszm"], [*"ABCDE"]])
    assert families(["age", *map("_".join, kinds), "relapse"]) == {
        "age": 1,
        "original_glcm_*": 5,
        "original_glszm_*": 5,
        "wavelet-LLH_glcm_*": 5,
        "wavelet-LLH_glszm_*": 5,
        "relapse": 1,
    }
