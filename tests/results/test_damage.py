"""Files that are lost or cut short: rebuilt where that is possible, and otherwise named."""

import re
import shutil
from contextlib import chdir, nullcontext, suppress
from pathlib import Path

import pandas as pd
import pytest

import automed
from automed.reporting.leaderboard import searches_of
from automed.results.folder import ResultsFolder
from automed.tracking import writer
from automed.tracking.location import Location
from automed.tuning.workers import inline_worker
from automed.workflows import search as workflow
from automed.workflows.claiming import check_record
from automed.workflows.export import export

pytestmark = pytest.mark.slow

OPTIONS = {"target": "diagnosis", "space": "quick", "trials": 3, "folds": 2, "out": "out"}


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.fixture(scope="module")
def search(make_cohort):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(workflow, "open_workers", lambda problem, *_: inline_worker(problem))
        patch.setattr(workflow, "tracking", lambda *_: nullcontext())
        patch.setattr("automed.reporting.report.write_report", write_stand_in)
        yield lambda: automed.search(make_cohort(), **OPTIONS)


def write_stand_in(folder, _):
    folder.report_path.write_text("<html></html>", encoding="utf-8")


@pytest.fixture(scope="module")
def whole(search, tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("whole")):
        return ResultsFolder(search().path.absolute())


@pytest.fixture
def folder(whole, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return ResultsFolder(Path(shutil.copytree(whole.path, "out")))


@pytest.mark.parametrize("damage", [halve, Path.unlink])
def test_each_file_of_the_record_is_named(folder, damage):
    optional = folder.details_path, folder.record / "fitted.parquet"
    paths = [path for path in folder.record.rglob("*.*") if path not in optional]
    assert len(paths) > 10
    for path in paths:
        content = path.read_bytes()
        damage(path)
        with pytest.raises(automed.InputError, match=f"damaged: {re.escape(str(path))}"):
            check_record(ResultsFolder.open(folder.path))
        with suppress(automed.InputError):
            export("out", Path("model.pkl"))
        path.write_bytes(content)


@pytest.mark.parametrize(
    ("torn", "lost"),
    [
        (["model.pkl", "report.html"], ["predictions.csv", "trials.csv"]),
        (["summary.json"], []),
        (["record/trials.jsonl", "record/train/rows.parquet"], ["record/space.yaml", "model.pkl"]),
    ],
)
def test_the_same_command_rebuilds_the_folder(folder, whole, search, make_cohort, torn, lost):
    for name in torn:
        halve(folder.path / name)
    for name in lost:
        (folder.path / name).unlink()
    result, new = search(), make_cohort(seed=1)
    check_record(folder)
    assert result.estimate == whole.summary.estimate
    assert (result.model.predict_proba(new) == whole.model().predict_proba(new)).all()
    for name in ("predictions.csv", "report.html"):
        assert (folder.path / name).read_bytes() == (whole.path / name).read_bytes()
    assert len(pd.read_csv("out/trials.csv")) == whole.summary.trials


def test_a_garbled_line_costs_one_trial(folder, whole):
    lines = folder.trials.path.read_bytes().splitlines(keepends=True)
    folder.trials.path.write_bytes(b"".join([b"\0" * 50 + lines[0][50:], *lines[1:]]))
    assert len(list(folder.trials)) == whole.summary.trials - 1


def test_what_cannot_be_rebuilt_gets_other_advice(folder, search):
    halve(folder.header_path)
    with pytest.raises(automed.InputError, match=r"search\.json\. .* with a new .*out"):
        search()


def test_an_earlier_releases_record_is_not_searched_again(released, search):
    old = ResultsFolder(Path(released["signature"]["folder"]))
    halve(old.trials.path)
    with pytest.raises(automed.InputError, match=r"trials\.jsonl\. Only automed 0\.1\.0"):
        automed.search(**released["signature"]["options"])
    assert old.is_finished


def test_one_bad_folder_stops_neither_the_leaderboard_nor_logging(released, caplog):
    names = ("views", "images", "three-classes", "signature")
    torn, lacking, owed, own = (ResultsFolder(Path(released[name]["folder"])) for name in names)
    halve(torn.summary_path)
    halve(lacking.record / "train" / "dataset.json")
    for each in (lacking, owed):
        halve(each.tracked_path)
    assert len(searches_of(None)) == 3
    assert str(torn.summary_path) in caplog.text

    lacking.header_path.write_bytes(
        lacking.header_path.read_bytes().replace(lacking.header.search_id.encode(), b"new")
    )
    (warning,) = writer._write(Location.current(), own, False, Path("progress"))
    assert "dataset.json" in warning
    assert owed.tracked is not None
