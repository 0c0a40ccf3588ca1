"""The verdict's headline, the Word document, and tables that must fit the page."""

import re
from pathlib import Path

import docx
import numpy as np
import pandas as pd
import pytest
from matplotlib import font_manager

from automed.facts.estimates import Uses
from automed.observer import Observer
from automed.options import PredictOptions
from automed.reporting.charts import Chart
from automed.reporting.verdict import verdict_of
from automed.workflows.describing import update_report
from automed.workflows.predict import predict
from automed.workflows.report import report

pytestmark = pytest.mark.slow

IMAGE = ["original_glcm_Contrast", "log-sigma-3-0-mm-3D_glszm_LargeAreaHighGrayLevelEmphasis"]


def patients(seed, rows=200, slope=1.0, shift=0.0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 2)).round(5), columns=IMAGE)
    table["bilirubin"] = random.lognormal(0, 1, rows).round(1)
    table["volume"] = random.lognormal(9, 0.5, rows).round()
    risk = 1.5 * table[IMAGE].sum(axis=1) + (table["bilirubin"] - 1.6) / 2
    ill = slope * risk + shift + random.logistic(size=rows) > 0
    return table.assign(diagnosis=np.where(ill, "malignant", "benign"))


@pytest.mark.parametrize(
    ("change", "headline"),
    [
        ({}, "On 200 external patients, the model distinguished"),
        ({"slope": -1}, "The model failed the external test: the risks were reversed."),
        ({"slope": 0}, "The model failed the external test. It had"),
        ({"slope": 0.2}, "The model did clearly worse in the external test than"),
        ({"shift": -2}, "The risks shifted greatly in the external test."),
    ],
)
def test_the_worst_news_is_the_headline(search, change, headline):
    patients(2, **change).to_csv("abroad.csv", index=False)
    result = search(patients(10, 400), test="abroad.csv", trials=2)
    verdict = verdict_of(result.summary, result.folder.names, Uses())
    assert verdict.headline.startswith(headline)
    assert verdict.is_warning == bool(change)
    assert verdict.table.cells["AUC"][2] == result.summary.test.estimate["roc_auc"]


@pytest.fixture(scope="module")
def result(search):
    tests = [f"University Hospital number {number}.csv" for number in range(1, 6)]
    for seed, name in enumerate(tests, 1):
        patients(seed, 60).to_csv(name, index=False)
    return search(patients(0), test=tests, space="signature", force="bilirubin,volume", trials=6)


@pytest.mark.parametrize(("media", "width"), [("screen", 1280), ("print", 672)])  # A4's text.
def test_no_table_is_cut_off_with_five_cohorts(result, browser, media, width):
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.emulate_media(media=media)
    page.goto(result.folder.report_path.resolve().as_uri())
    too_wide = "t => t.filter(e => e.offsetWidth > e.parentElement.clientWidth + 1).length"
    assert page.eval_on_selector_all("table", too_wide) == 0
    assert page.locator("th", has_text="SMD, University").count() == 5
    page.close()


def test_only_image_features_make_the_rad_score_and_the_nomogram_covers_everyone(result):
    nomogram = result.folder.details.signatures["automed"].nomogram
    assert [scale.name for scale in nomogram.predictors] == ["Rad-score", "bilirubin", "volume"]
    table = patients(0)
    table.to_csv("new.csv", index=False)
    predicted = predict(result.path, Path("new.csv"), Path("p.csv"), PredictOptions(), Observer())
    predicted = predicted.reset_index().astype({"rad_score": float, "probability": float})
    values = table.assign(**{"Rad-score": predicted["rad_score"]})
    totals = 0
    for scale in nomogram.predictors:
        ticks, points = np.transpose(scale.ticks)
        assert values[scale.name].between(ticks.min(), ticks.max()).all()
        totals += np.interp(values[scale.name], ticks, points)
    risks, places = np.transpose(sorted(nomogram.risks[0]))
    assert places[0] <= totals.min() and totals.max() <= places[-1]
    assert np.interp(totals, places, risks) == pytest.approx(predicted["probability"], abs=0.02)


def test_the_manuscript_has_the_pages_numbered_blocks_and_edits_are_kept(search):
    result = search(patients(0), trials=2)
    report(result.path, Observer())
    path = result.path / "manuscript.docx"
    word = docx.Document(path)
    captions = [each.text for each in word.paragraphs if each.style.name == "Caption"]
    labels = re.findall(r"(?m)^(?:Table|Figure) S?\d+", "\n".join(captions))
    page = result.folder.report_path.read_text("utf-8")
    assert labels == re.findall(r"caption>(?:<b>)?((?:Table|Figure) S?\d+)", page)
    assert len(word.inline_shapes) == sum(label.startswith("Figure") for label in labels)
    assert {"Table 1", "Figure 1", "Figure S1"} <= set(labels)
    cells = [cell.text for table in word.tables for row in table.rows for cell in row.cells]
    assert str(result.estimate["roc_auc"]) in cells
    assert {"1,000 more", "10,000 more"} & set(cells)

    word.add_paragraph("My discussion.")
    word.save(path)
    update_report(result.folder, Observer())
    assert docx.Document(path).paragraphs[-1].text != "My discussion."
    kept = docx.Document(result.path / "manuscript-edited-1.docx")
    assert kept.paragraphs[-1].text == "My discussion."


def test_any_installed_font_serves_a_picture():
    fonts = [path for path in font_manager.findSystemFonts() if Path(path).suffix == ".ttf"]
    if not any(font_manager.get_font(path).get_char_index(ord("瘤")) for path in fonts):
        pytest.skip("no installed font has Chinese characters")
    assert Chart(lambda ax: ax.set_xlabel("肿瘤直径")).png[1]
