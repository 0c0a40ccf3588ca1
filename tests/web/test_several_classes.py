"""The barest table: numbers only, no ids, and three classes that are numbers too."""

from pathlib import Path

import pytest
from sklearn.datasets import load_wine

import automed
from automed.observer import Observer
from automed.options import UpdateOptions
from automed.serving.history import ModelHistory
from automed.serving.retraining import merged_cohort
from automed.web.guard import ServerSettings
from automed.web.messages import NewCase, PatientInput
from automed.web.service import Service
from automed.workflows.update import add_cases

pytestmark = pytest.mark.slow


def test_it_is_read_saved_and_grown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = load_wine(as_frame=True).frame
    result = automed.search(table[::2], target="target", space="quick", trials=2, folds=2, jobs=1)
    service, row = Service(history := ModelHistory(result.path), ServerSettings()), table[-1:]
    values = row.iloc[0].to_dict()
    reading = service.read(PatientInput(values=values))
    assert [*reading.probabilities.values()] == pytest.approx(result.model.predict_proba(row)[0])
    reading.model_dump_json(warnings="error")  # A warning would print the patient's values.
    assert (reading.risk, reading.called, [*reading.drivers[0].ranges]) == (None, "2", [*"012"])

    service.save(NewCase(values=values, patient="W1", diagnosis=2))
    table.to_csv("all.csv", index=False)
    for _ in range(2):
        add_cases(history, Path("all.csv"), UpdateOptions(), Observer())
    (record,) = service.records()
    assert (record.patients_since, record.since["roc_auc"].low > 0.8) == (89, True)
    cohort = merged_cohort(history, history.generations.begin(history.cases.log_end))
    assert (len(cohort.train), cohort.train.n_groups, cohort.train.classes) == (179, 178, [0, 1, 2])
