"""Whole searches of a grade, in this process."""

import re

import numpy as np
import pytest

import automed
from automed.observer import Observer
from automed.workflows.report import report

pytestmark = pytest.mark.slow

ORDER = ["none", "mild", "moderate", "severe"]


@pytest.fixture(scope="module")
def result(search, graded):
    table = graded()
    return search(
        table.assign(reader=np.roll(table["severity"], 1)), order=ORDER, comparator="reader"
    )


def test_a_grade_with_two_patients_is_no_reason_to_stop(result, graded):
    assert (graded()["severity"] == "severe").sum() == 2
    assert result.model.classes == ORDER
    assert result.estimate["c_index"].low > 0.75
    baseline, reader = result.summary.comparisons
    assert baseline.estimate["c_index"].value > 0.8
    assert reader.lead.low > 0.1


def test_a_higher_score_makes_every_higher_grade_likelier(result, graded):
    table = result.model.predict_table(graded(50, 1)).sort_values("score")
    shares = table[[f"probability_{grade}" for grade in ORDER]].to_numpy()
    assert shares.sum(axis=1) == pytest.approx(1)
    assert (np.diff(shares.cumsum(axis=1)[:, :-1], axis=0) < 0).all()
    assert table["grade"].map(ORDER.index).is_monotonic_increasing


def test_the_report_has_each_cut(result):
    report(result.path, Observer())
    page = result.folder.report_path.read_text("utf-8")
    for words in ("AUC for moderate or higher", "Calibration by cut", "proportional-odds"):
        assert words in page
    assert re.search(r"net benefit are shown in Table \d+, Figure \d+ and Figure \d+", page)
    assert "No row of severe was predicted as such." in page
    assert list(result.summary.calibration) == ORDER[1:3]  # Two patients show no calibration.


def test_numbers_need_only_to_be_declared_and_otherwise_get_a_line(search, graded, caplog):
    table = graded().assign(severity=lambda t: t["severity"].map(ORDER.index).clip(0, 2) * 2)
    assert search(table, outcome="ordinal").model.classes == [0, 2, 4]
    with caplog.at_level("INFO"):
        search(table.assign(severity=table["severity"] // 2))
    assert caplog.text.count("look like grades") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": ORDER[:3]}, "lacks severe"),
        ({"order": ORDER, "positive": "mild"}, "no `positive`"),
        ({"order": ORDER, "outcome": "continuous"}, "two kinds of outcome"),
    ],
)
def test_a_wrong_order_names_its_remedy(search, graded, options, message):
    with pytest.raises(automed.InputError, match=message):
        search(graded(), **options)
