"""Clinical, radiomics and combined models: --force, each view's model, ratios and the nomogram."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import logit

from automed.errors import InputError
from automed.facts.signature import RAD_SCORE
from automed.model.formula import nomogram_of
from automed.reporting.sections.signature import Axis, _nomogram, _nomogram_chart
from automed.workflows.export import export

pytestmark = pytest.mark.slow

STUDY = {"space": "signature", "max_features": 3, "force": "age,stage", "drop": "BIRADS"}
VIEWS = {"clinical": "age,stage", "CT / MR": "size,margin,lab_*"}


@pytest.fixture(scope="module")
def cohort(table):
    return table.assign(stage=np.random.default_rng(1).choice(["I", "I", "II", "III"], len(table)))


@pytest.fixture(scope="module")
def result(search, cohort):
    return search(cohort, view=VIEWS, site="hospital", test_site="north", **STUDY)


def columns_of(formula):
    return {term.column for term in formula.terms}


def test_forced_columns_are_in_every_model_that_may_have_them(result):
    summary = result.summary
    assert columns_of(summary.signature) >= {"age", "stage", "size", "margin"}
    assert (result.folder.outputs.table("selected").loc[["age", "stage"]] == 1).all(axis=None)
    assert columns_of(summary.views["clinical"].signature) == {"age", "stage"}
    assert not columns_of(summary.views["CT / MR"].signature) & {"age", "stage"}
    assert "fixed in advance: age and stage" in result.folder.report_path.read_text("utf-8")


@pytest.mark.parametrize(
    "view, folder", [("clinical", "clinical"), ("CT / MR", "CT_MR"), (None, "")]
)
def test_an_exported_model_gives_its_scored_risks_from_its_own_columns(
    result, cohort, view, folder
):
    path = result.path / ("views" if view else "") / folder
    model = export(str(result.path), Path("view.pkl"), view=view)
    north = cohort.query("hospital == 'north'")[model.needed]
    scored = pd.read_csv(path / "test_predictions.csv")
    np.testing.assert_allclose(model.predict_proba(north)[:, 1], scored["probability"], atol=1e-6)
    assert model.predict(north).tolist() == scored["class"].tolist()
    assert len(pd.read_csv(path / "predictions.csv")) == 160
    assert set(pd.read_csv(path / "signature.csv")["column"][1:]) == set(model.needed)


def test_a_views_stack_is_exported_too(search, cohort):
    given = {"drop": "BIRADS", "site": "hospital", "test_site": "north", "force": "age"}
    result = search(cohort, view="some=age,size,lab_0", folds=2, **given)
    model = export(str(result.path), Path("view.pkl"), view="some")
    risks = model.predict_proba(cohort.query("hospital == 'north'")[["age", "size", "lab_0"]])
    scored = pd.read_csv(result.path / "views" / "some" / "test_predictions.csv")
    np.testing.assert_allclose(risks[:, 1], scored["probability"], atol=1e-6)


def test_wrong_names_are_told(search, result, cohort):
    with pytest.raises(InputError, match="no view 'PET'.*clinical, CT / MR"):  # noqa: RUF043
        export(str(result.path), Path("view.pkl"), view="PET")
    for force, message in {"agee": "Did you mean age", "BIRADS": "not a feature"}.items():
        with pytest.raises(InputError, match=message):
            search(cohort, dry_run=True, **STUDY | {"force": force})


def test_force_adds_a_clinical_column_to_image_features(search, cohort):
    measured = cohort.rename(columns={"size": "shape.size"}).assign(
        automed_extraction='{"sets": {"shape": 1}}'
    )
    assert search(measured, force="age", dry_run=True).features == 2


def test_the_models_ratios_are_what_one_unit_or_another_category_does_to_its_odds(result, cohort):
    ratios = pd.read_csv(result.path / "odds_ratios.csv")
    stages = ratios.query("column == 'stage'")
    assert (sorted(stages["level"]), set(stages["against"])) == (["II", "III"], {"I"})
    for row in ratios.itertuples():
        pair = cohort.iloc[[1, 1]].copy()
        number = pair[row.column].iloc[0]
        pair[row.column] = [number, number + 1] if pd.isna(row.level) else [row.against, row.level]
        before, after = logit(result.model.predict_proba(pair)[:, 1])
        assert row.in_model == pytest.approx(np.exp(after - before))
    limits = ratios.set_index("column")[["ratio_low", "ratio_high"]]
    assert limits.loc["size"].min() > 1 and limits.loc["age"].min() < 1 < limits.loc["age"].max()


def nomogram_chart(formula, table, names):
    figure, _ = _nomogram(nomogram_of(formula, table), formula.risk_titles(names))
    return figure.chart


def drawn_scales(chart):
    """Each scale's labels and their places, as a reader sees them in the figure."""
    ax = Figure().add_subplot()
    chart.draw(ax)
    scales = {label.get_text(): {} for label in ax.get_yticklabels()}
    for text in ax.texts:
        place, y = getattr(text, "xy", text.get_position())  # A crowded category is a dot.
        scales[list(scales)[np.searchsorted(ax.get_yticks(), y + 0.2) - 1]][text.get_text()] = place
    return scales


def along(scale, values, link=lambda values: values):
    """The places of values between a scale's ticks."""
    scale = {label: place for label, place in scale.items() if label[0] not in "<>"}
    ticks = link(np.array(list(scale), dtype=float))
    return np.polyval(np.polyfit(ticks, list(scale.values()), 1), values)


def total_places(scales, rows):
    """Where each row's total points lie on the paper."""
    points = [
        rows[name].map(scale) if rows[name].dtype == "str" else along(scale, rows[name])
        for name, scale in scales.items()
        if name in rows
    ]
    return along(scales["Total points"], sum(points))


@pytest.mark.parametrize("forced", [[], ["age", "stage"]])
def test_the_drawn_nomogram_gives_the_models_own_risk(result, cohort, forced):
    formula, rows = result.summary.signature.model_copy(deep=True), cohort.dropna().copy()
    for term in formula.terms:
        term.in_rad_score = term.column not in forced
    features = result.folder.inputs.data().features
    scales = drawn_scales(nomogram_chart(formula, features, result.folder.names))
    assert (RAD_SCORE in scales, "size" in scales) == (bool(forced), not forced)
    rows[RAD_SCORE] = sum(
        ((rows[t.column] == t.level if t.level else rows[t.column]) - t.mean)
        * (t.coefficients[0] / t.deviation)
        for t in formula.terms
        if t.column not in forced
    )
    risks = result.model.predict_proba(rows)[:, 1]
    on_paper = along(scales["Risk of malignant"], logit(risks), logit)
    np.testing.assert_allclose(total_places(scales, rows), on_paper, atol=1e-6)


def test_crowded_categories_are_all_drawn():
    levels = {f"a long name of category {at}": at * 5.0 for at in range(6)}
    assert drawn_scales(_nomogram_chart([Axis("grade", levels)], [0, 100], []))["grade"] == levels


def test_a_time_to_event_gets_hazard_ratios_views_and_a_nomogram(search, cohort):
    random, rows = np.random.default_rng(0), cohort.dropna().drop(columns=["diagnosis", "patient"])
    time = random.exponential(30 * np.exp(-0.2 * (rows["size"] - 22)))
    rows = rows.assign(months=time.clip(0, 50).round(1), died=(time < 50).astype(int))
    given = {"target": "died", "duration": "months", "horizon": "12,24", "view": "clinical=age"}
    result = search(rows, **STUDY | given | {"force": "age", "max_features": 1})
    size = pd.read_csv(result.path / "hazard_ratios.csv").set_index("column").loc["size"]
    assert 1 < size["ratio_low"] < np.exp(0.2) < size["ratio_high"]
    assert export(str(result.path), Path("view.pkl"), view="clinical").needed == ["age"]
    assert "ROC curves for an event by 24" in result.folder.report_path.read_text("utf-8")
    roc = result.folder.details.held_out.of_outcome.timed_roc["12"][0]
    assert np.trapezoid(roc.y, roc.x) == pytest.approx(result.estimate["auc_12"].value, abs=0.005)
    scales = drawn_scales(nomogram_chart(result.summary.signature, rows, result.folder.names))

    def link(risks):
        return np.log(-np.log1p(-risks))

    for horizon, risks in zip((12, 24), result.model.predict_proba(rows).T, strict=True):
        at = risks < 0.999
        on_paper = along(scales[f"Risk at {horizon}"], link(risks[at]), link)
        np.testing.assert_allclose(total_places(scales, rows[at]), on_paper, atol=1e-5)
