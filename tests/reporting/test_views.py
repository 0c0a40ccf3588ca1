import html
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from automed.errors import InputError

pytestmark = pytest.mark.slow

RIVALS = {
    "view": ["clinical=age,lab_*", "imaging=size,margin"],
    "comparator": "birads",
    "site": "hospital",
    "test_site": "north",
}


@pytest.fixture(scope="module")
def gappy(table):
    return table.assign(BIRADS=table["BIRADS"].mask(table.index % 10 == 0))


@pytest.fixture(scope="module")
def result(search, gappy):
    return search(gappy, **RIVALS)


def test_a_view_is_a_search_of_its_columns_on_the_same_folds(search, gappy, result):
    columns = ["patient", "diagnosis", "hospital", "size", "margin"]
    alone = search(gappy[columns], site="hospital", test_site="north")
    for test in (False, True):
        view, own = (
            result.folder.outputs.held_out(test)["view:imaging"],
            alone.folder.outputs.held_out(test),
        )
        np.testing.assert_array_equal(
            view.folds, result.folder.outputs.held_out(test)["automed"].folds
        )
        np.testing.assert_allclose(view.predictions.predicted, own["automed"].predictions.predicted)


def test_the_verdict_tells_who_was_better(result):
    leads = {each.key: each.lead.sign for each in result.summary.comparisons}
    assert (leads["view:clinical"], leads["view:imaging"]) == (1, 0)
    page = result.folder.report_path.read_text(encoding="utf-8")
    assert "was better than a model of the clinical columns only" in page
    assert "BIRADS alone, which had an AUC of 0.9" in page
    assert "on the 144 rows with a reading" in page
    assert "<td>clinical columns only</td><td>imaging columns only</td>" in page


def test_a_comparator_is_scored_but_never_a_feature(result, gappy):
    assert "BIRADS" not in result.model.schema.columns
    assert "comparator" in result.folder.header.audit.left_out["BIRADS"]
    read = gappy.query("hospital == 'north'").dropna(subset="BIRADS")
    auc = roc_auc_score(read["diagnosis"], read["BIRADS"].rank())
    assert result.summary.test.comparisons[-1].estimate["roc_auc"].value == pytest.approx(auc)


def test_a_comparators_cut_off_is_stated_and_its_decisions_are_tested(result, gappy):
    tested = result.summary.test.comparisons[-1]
    level = re.fullmatch(r"BIRADS >= (\w+), chosen on training rows", tested.cut_off)[1]
    cases = gappy.query("hospital == 'north' and diagnosis == 'malignant'")["BIRADS"].dropna()
    assert tested.mcnemar["sensitivity"].comparator == pytest.approx((cases >= level).mean())
    page = html.unescape(result.folder.report_path.read_text(encoding="utf-8"))
    assert f"A positive reading was {tested.cut_off}" in page
    assert "Only the comparator right" in page
    (check,) = result.summary.test.calibration.values()
    assert check.estimate["scaled_brier"] == result.summary.test.estimate["scaled_brier"]


def test_a_stopped_view_goes_on_to_the_same_result(search, gappy, result):
    before, log = result.summary, result.folder.record / "trials-view-2.jsonl"
    whole = log.read_bytes()
    log.write_bytes(whole[: len(whole) // 2])
    (result.path / "summary.json").unlink()
    after = search(gappy, **RIVALS).summary
    assert after.comparisons == before.comparisons
    assert log.read_bytes()[: len(whole) // 3] == whole[: len(whole) // 3]


def test_other_readings_or_views_are_another_search(search, gappy, result):
    reread = gappy.assign(BIRADS=gappy["BIRADS"].replace("4a", "5"))
    for table, changes in ((reread, {}), (gappy, {"view": "clinical=age"})):
        with pytest.raises(InputError, match="other data or settings"):
            search(table, out=result.path, **RIVALS | changes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"view": "age"}, "Write it as"),
        ({"view": "a=ct_*"}, r"matches 'ct_\*' \(`view`\)"),
        ({"view": "a=,"}, "Write it as"),
        ({"view": ["a=age", "a=size"]}, "name is repeated"),
        ({"view": "a=BIRADS", "comparator": "BIRADS"}, "not a feature"),
        ({"comparator": "TIRADS"}, r"\(`comparator`\). Did you mean BIRADS"),
        ({"comparator": "diagnosis"}, "both `target` and `comparator`"),
        ({"comparator": "margin"}, "order of the readings"),
    ],
)
def test_mistakes_stop_before_the_search(search, table, options, message):
    with pytest.raises(InputError, match=message):
        search(table, dry_run=True, **options)


def test_birads_alone_on_real_lesions(search, shared_data):
    lesions = pd.read_excel(next((shared_data / "breast-ultrasound").glob("*.xlsx")))
    lesions = lesions.query("Classification != 'normal'")[
        ["Age", "Shape", "BIRADS", "Classification"]
    ]
    result = search(lesions, target="Classification", comparator="BIRADS", trials=1)
    assert result.summary.comparisons[-1].estimate["roc_auc"].value == pytest.approx(0.93, abs=0.01)


def test_views_and_signatures_are_the_same_on_a_cluster(search, table):
    distributed = pytest.importorskip("distributed")
    options = {"view": "imaging=margin,size", "space": "signature", "trials": 2}
    local = {"processes": False, "protocol": "tcp://", "host": "127.0.0.1"}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, dashboard_address="127.0.0.1:0", **local
    ) as cluster:
        remote = search(table, scheduler=cluster.scheduler_address, out="remote", **options).summary
    here = search(table, **options).summary
    assert (remote.comparisons, remote.signature) == (here.comparisons, here.signature)


def test_methods_counts_the_full_models_pipelines_apart_from_the_views(result):
    trials = pd.read_csv(result.path / "trials.csv")
    page = (result.path / "report.html").read_text("utf-8")
    assert f"In all, {len(trials)} trials ran: 16 pipelines in the full model" in page
    assert f"{len(trials) - 16} that chose among the pipelines or combined them, or" in page
