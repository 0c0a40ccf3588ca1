"""What a release stored must open in every later one. Never remake these archives: add to them.

Each is a results folder from synthetic data: a stack of one of every classifier, or a tiny network.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from automed import InputError
from automed.files import read_json, write_json
from automed.reporting.report import write_report
from automed.results.folder import ResultsFolder
from automed.workflows.export import export


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.zip")), ids=lambda p: p.stem)
def folder(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(request.param, "results")
    return ResultsFolder.open(Path("results"))


@pytest.mark.filterwarnings("ignore:This model was made with")
def test_the_stored_model_and_its_refit_predict_as_they_did(folder):
    new = pd.read_csv(folder.path / "new.csv")
    refit = export(str(folder.path), Path("refit.pkl"))
    slack = 0.02 if folder.header.training else 0  # A network's precision depends on the CPU.
    stored = folder.model().predict_proba(new)[:, 1]
    np.testing.assert_allclose(stored, new["expected"], rtol=1e-6, atol=slack)
    np.testing.assert_allclose(refit.predict_proba(new)[:, 1], new["expected"], atol=0.02)


def test_the_record_is_enough_to_write_the_report(folder):
    write_report(folder)
    auc = f"{folder.summary.estimate['roc_auc'].value:.3f}"
    assert auc in (folder.path / "report.html").read_text(encoding="utf-8")


def test_a_later_format_asks_for_an_upgrade(folder):
    path = folder.path / "summary.json"
    write_json(path, read_json(path) | {"format": 99})
    with pytest.raises(InputError, match="newer automed"):
        _ = folder.summary
