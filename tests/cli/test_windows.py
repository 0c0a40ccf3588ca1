"""What users meet on Windows. Only an open file behaves differently elsewhere."""

import sys

import pandas as pd
import pytest

pytestmark = pytest.mark.slow

LEGACY_CONSOLE = {"PYTHONIOENCODING": "cp437", "PYTHONUTF8": "0"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, make_cohort, run):
    """A search in a long, Chinese path, on a console that has no such characters."""
    folder = tmp_path_factory.mktemp("w") / "放射科 研究" / ("a long name " * 5).strip()
    folder.mkdir(parents=True)
    table = make_cohort().rename(columns={"diagnosis": "诊断", "size": "大小"})
    table.to_csv(folder / "患者.csv", index=False, encoding="utf-8")
    small = ["--space", "quick", "--trials", 2, "--folds", 2, "--jobs", 1]
    given = ["--dataset", "患者.csv", "--target", "诊断", "--out", "结果"]
    assert "大小" in run(folder, "search", *given, *small, env=LEGACY_CONSOLE).stdout
    return folder


def test_chinese_names_reach_the_report_and_the_predictions(folder, run):
    run(folder, "predict", "结果", "患者.csv", "--out", "预测.csv", env=LEGACY_CONSOLE)
    assert len(pd.read_csv(folder / "预测.csv")) == 80
    assert "大小" in (folder / "结果" / "report.html").read_text("utf-8")


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows locks an open file")
def test_a_file_that_excel_holds_open_is_named_and_kept(folder, run):
    path = folder / "open.csv"
    path.write_bytes(b"id,warning\n")
    with path.open("rb"):
        done = run(folder, "predict", "结果", "患者.csv", "--out", path.name, status=2)
    assert "open.csv" in done.stderr and "Close it" in done.stderr
    assert path.read_bytes() == b"id,warning\n"
    assert not list(folder.glob(".part-*"))
