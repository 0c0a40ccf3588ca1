import html
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import expit
from sklearn.datasets import load_wine
from typer.testing import CliRunner

import automed
from automed.cli.app import app
from automed.observer import Observer
from automed.options import Presentation, ReportOptions
from automed.reporting.explanation import patient_blocks
from automed.reporting.leaderboard import board_table, boards
from automed.reporting.report import SUPPLEMENT, write_blocks, write_report
from automed.results.folder import ResultsFolder
from automed.workflows.describing import restore_report, stored_record, update_report
from automed.workflows.report import _explain, report

pytestmark = pytest.mark.slow

ODD_NAMES = {"size": "<script>alert(1)</script>", "lab_0": "肿瘤直径", "lab_1": "=$a^{b$"}


def page_of(result):
    return result.folder.report_path.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def result(search, table):
    odd = table.drop(columns="BIRADS").rename(columns=ODD_NAMES)
    return search(odd, site="hospital", test_site="north", repeats=2, threshold="sensitivity=0.9")


@pytest.fixture(scope="module")
def files(result):
    outcome = CliRunner().invoke(app, ["report", str(result.path)], catch_exceptions=False)
    assert outcome.exit_code == 0
    return result.path


def test_the_page_gives_the_searchs_own_figures(result):
    page, summary = page_of(result), result.summary
    auc = summary.test.estimate["roc_auc"].value
    assert f"distinguished malignant from benign with an AUC of {auc:.3f}" in page
    for estimate in (summary.estimate, summary.test.estimate):
        assert all(str(interval) in page for interval in estimate.values())
    for words in ("Per patient", "not a medical device", "sensitivity of 0.9", "seed 0"):
        assert words in page
    assert f"scikit-learn {summary.versions['scikit-learn']}" in page


def test_names_stay_text_and_nothing_is_fetched(result):
    page = page_of(result)
    assert "<script" not in page
    assert all(html.escape(name) in page for name in ODD_NAMES.values())
    assert not re.search(r"src=|href=\"[^#]|url\([^#]|@import", page)


def test_nothing_shared_holds_a_patients_id(result, files):
    assert "PRIVATE" in (files / "predictions.csv").read_text(encoding="utf-8")
    for path in [files / "report.html", *files.glob("tables/*"), *files.glob("figures/*.svg")]:
        assert "PRIVATE" not in path.read_text(encoding="utf-8")


def test_an_id_kept_as_a_feature_is_not_listed(search, table):
    kept = table.assign(badge=table["patient"].str.replace("PRIVATE", "WORN-"))
    result = search(kept, keep="badge", group="patient", trials=1)
    assert "badge: (rarer values)" in page_of(result)
    assert "WORN-" not in page_of(result)


def test_repeats_average_to_the_estimate(result):
    aucs = [repeat["roc_auc"] for repeat in result.summary.repeats]
    assert len(set(aucs)) == 2
    assert np.mean(aucs) == pytest.approx(result.estimate["roc_auc"].value)
    assert f"from {min(aucs):.3f} to {max(aucs):.3f}" in page_of(result)


def test_every_figure_is_saved_for_print(result, files):
    names = re.findall(r'<figure class="\w+" id="([\w-]+)"', page_of(result))
    assert {"roc", "test-roc", "decision-curve", "importance", "lasso-path"} <= set(names)
    for name in names:
        assert ElementTree.parse(files / "figures" / f"{name}.svg").getroot().tag.endswith("svg")
        with Image.open(files / "figures" / f"{name}.png") as image:
            assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
            assert image.width >= 1050


def test_importance_finds_the_feature_that_matters(files):
    sizes = pd.read_csv(files / "tables" / "importance.csv", index_col="Feature")["mean"]
    assert sizes.idxmax() == ODD_NAMES["size"]
    assert sizes["'" + ODD_NAMES["lab_1"]] < sizes.max() / 4


def assert_shap_adds_up(folder, predictions):
    shap = pd.read_csv(folder / "explanation" / "shap-values.csv")
    assert shap.iloc[:, 3:].drop(columns="score").sum(axis=1).tolist() == pytest.approx(
        shap["score"]
    )
    scored = pd.read_csv(folder / predictions)
    assert shap[["id", "fold"]].equals(scored[["id", "fold"]])
    assert expit(shap["score"]).tolist() == pytest.approx(scored["probability"], abs=1e-6)


def test_shap_values_are_of_the_exported_model_on_the_external_cohort(result, files):
    assert_shap_adds_up(files, "test_predictions.csv")
    assert "the exported model, on 80 rows of the external test cohort" in page_of(result)
    assert "shap-summary" not in page_of(result)
    for name in ("summary", "waterfall"):
        assert "exported model" in (files / "explanation" / f"shap-{name}.svg").read_text("utf-8")


def test_without_an_external_cohort_each_patient_has_the_model_that_held_them_out(search, table):
    result = search(table[::2].drop(columns=["BIRADS", "hospital"]), trials=2)
    with pytest.raises(automed.InputError, match="No held-out row has the id 'nobody'"):
        report(result.path, Observer(), ReportOptions(patient="nobody"))
    shap = _explain(result.folder, "private007", Observer())
    out = result.path / "explanation"
    write_blocks(patient_blocks(stored_record(result.folder), shap), out, out)
    assert_shap_adds_up(result.path, "predictions.csv")
    waterfall = (result.path / "explanation" / "shap-waterfall.svg").read_text("utf-8")
    own = result.predictions.set_index("id").loc["PRIVATE007"]
    assert f"risk {own['probability']:.1%}" in waterfall
    assert f"outer fold {own['fold']}" in waterfall
    assert f"age = {table['age'][14]:.3g}" in waterfall


def test_the_cohort_table_describes_the_training_rows(files, table):
    cells = pd.read_csv(files / "tables" / "cohort.csv", index_col=0)
    ill = table.query("hospital == 'south' and diagnosis == 'malignant'")
    quartiles = cells.loc["age", ["malignant q1", "malignant median", "malignant q3"]]
    assert quartiles.tolist() == pytest.approx(ill["age"].quantile([0.25, 0.5, 0.75]))
    assert cells.loc["Patients", "malignant n"] == ill["patient"].nunique()
    assert cells.loc["margin: smooth", "malignant n"] == sum(ill.margin == "smooth")


def test_a_reproduction_comes_near_the_top(result):
    (result.path / "reproduction.csv").write_text(
        "Model,Gain\n<b>SVM,'+0.1 (x)\n", encoding="utf-8"
    )
    (result.path / "reproduction.txt").write_text("A leaky protocol.\n", encoding="utf-8")
    write_report(stored_record(result.folder))
    top = page_of(result).partition("<h2>Performance")[0]
    assert "<td>&lt;b&gt;SVM</td><td>+0.1 (x)</td>" in top
    assert "<p>A leaky protocol.</p>" in top


def test_a_notebook_shows_the_summary(result):
    assert str(result.estimate["sensitivity"]) in result._repr_html_()


def test_noise_is_called_chance(search, table):
    result = search(table[["patient", "diagnosis", "age", "lab_0", "lab_1"]])
    assert "not shown to be better than chance" in page_of(result)


def test_three_classes_get_a_row_each(search):
    page = page_of(search(load_wine(as_frame=True).frame, target="target"))
    assert "Each class against the rest" in page
    assert all(f"<tr><td>target = {label}</td>" in page for label in range(3))


def test_searches_are_counted_even_if_renamed_or_deleted(search, table):
    table.head(100).to_csv("first.csv", index=False)
    table.head(100).drop(columns="age").to_csv("renamed.csv", index=False)
    unlucky = search("first.csv", trials=1)
    assert "have been used by" not in page_of(unlucky)
    unlucky.path.rename(Path("elsewhere"))
    lucky = search("renamed.csv", trials=1, seed=1)
    assert page_of(lucky).count("used by 2 searches") == 2  # Methods and Results.
    assert board_table(boards([lucky.folder]))["searches_of_rows"].tolist() == [2]


def test_a_bug_in_a_section_fails_the_tests(result, monkeypatch):
    monkeypatch.setitem(SUPPLEMENT, "Broken", lambda record: record.no_such_thing)
    with pytest.raises(RuntimeWarning, match=r"report could not be written.*no_such_thing"):
        update_report(result.folder, Observer())


def test_the_report_needs_no_data_no_trial_and_no_model(result, tmp_path):
    write_report(stored_record(result.folder))
    bare = ResultsFolder(Path(shutil.copytree(result.path, tmp_path / "bare")))
    for part in ("train", "test", "recipes"):
        shutil.rmtree(bare.record / part)
    for path in (bare.trials.path, bare.model_path, bare.report_path, bare.record / "space.yaml"):
        path.unlink()
    write_report(stored_record(bare))
    assert bare.report_path.read_text(encoding="utf-8") == page_of(result)


@pytest.mark.parametrize("content", [b"", b'{"format": 3, "held_out": {', b'{"format": 2}'])
def test_lost_details_are_made_again_and_give_the_same_report(result, content):
    update_report(result.folder, Observer())
    before = page_of(result)
    result.folder.details_path.write_bytes(content)
    restore_report(result.folder, Presentation(), Observer())
    assert page_of(result) == before
    assert result.folder.details is not None


def test_methods_say_how_many_pipelines_optuna_drew(result, search, table):
    assert (
        "2 came from a list fixed in advance, and Optuna (Akiba et al., 2019) drew the other 2"
        in page_of(result)
    )
    listed = search(table.drop(columns="hospital"), trials=1)
    assert set(listed.trials["origin"]) == {"listed"}
    assert "all came from a list fixed in advance" in page_of(listed)
    assert "Optuna" not in page_of(listed)
