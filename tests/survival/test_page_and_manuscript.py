"""One survival search, on the page's service and in the manuscript's parts."""

from contextlib import chdir, nullcontext

import pandas as pd
import pytest

import automed
from automed.assessment.description import check_presentation
from automed.observer import Observer
from automed.options import Presentation
from automed.reporting.explanation import patient_blocks
from automed.reporting.report import write_blocks
from automed.reporting.sections.cohort import cohort
from automed.serving.history import ModelHistory
from automed.tuning.workers import inline_worker
from automed.web.guard import ServerSettings
from automed.web.messages import NewCase, PatientInput
from automed.web.service import Service
from automed.workflows.describing import stored_record
from automed.workflows.report import _explain

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def result(simulated, tmp_path_factory):
    options = {"space": "quick", "trials": 2, "folds": 2, "horizon": [12, 36]}
    with chdir(tmp_path_factory.mktemp("survival")), pytest.MonkeyPatch.context() as patch:
        patch.setattr("automed.workflows.search.open_workers", lambda p, *_: inline_worker(p))
        patch.setattr("automed.workflows.search.tracking", lambda *_: nullcontext())
        yield automed.search(simulated(), target="status", duration="months", **options)


def test_the_page_gives_each_horizons_risk_and_saves_nothing(result, simulated):
    service, row = Service(ModelHistory(result.path), ServerSettings()), simulated()[:1]
    values, expected = row.iloc[0].to_dict(), result.model.predict_table(row).iloc[0]
    read = service.read(PatientInput(values=values))
    assert read.probabilities == pytest.approx(expected[["risk_12", "risk_36"]].to_dict())
    assert (read.risk_score, read.called) == (expected["risk_score"], expected["risk_group"])
    effects = sum(each.effect for each in read.drivers) + read.other_effects
    assert read.base + effects == pytest.approx(expected["risk_36"])
    assert service.model().titles["risk_36"] == "status by 36 (months)"
    with pytest.raises(automed.InputError, match="saves no cases"):
        service.save(NewCase(values=values, patient="A"))


def test_shap_values_add_up_to_the_held_out_risk_score(result):
    explained, out = _explain(result.folder, None, Observer()), result.path / "explanation"
    write_blocks(patient_blocks(stored_record(result.folder), explained), out, out)
    shap = pd.read_csv(result.path / "explanation" / "shap-values.csv")
    parts = shap[["base", "marker", "noise", "weight", "stage"]].sum(axis=1)
    assert parts.tolist() == pytest.approx(result.predictions["risk_score"].tolist(), abs=1e-6)


def test_table_1_has_the_follow_up_and_the_sample_size_counts_events(result, simulated):
    table = simulated()
    by_outcome, sizes = cohort(stored_record(result.folder))
    times = by_outcome.cells.set_index("Characteristic").loc["Observed time (months)", "All"]
    assert times.median == table["months"].median()
    assert sizes.cells[["Parameters", "Events"]].to_numpy().tolist() == [[5, table["status"].sum()]]


def test_the_time_between_dates_is_counted_in_the_unit_given(simulated, in_process, tmp_path):
    table = simulated()
    surgery = pd.Timestamp("2015-01-01") + pd.to_timedelta(table.index * 37 % 900, unit="D")
    weeks = table.pop("months").round().clip(lower=1)
    dated = table.assign(surgery=surgery, last=surgery + pd.to_timedelta(7 * weeks.values, "D"))
    options = {"target": "status", "start": "surgery", "duration": "last", "time_unit": "weeks"}
    with in_process(tmp_path):
        result = automed.search(dated, **options, space="quick", trials=2, folds=2, horizon=12)
        assert result.folder.inputs.data().labels["time"].tolist() == weeks.tolist()
        assert "at 12 weeks" in (result.path / "report.html").read_text("utf-8")
        with pytest.raises(automed.InputError, match="counted the time between its dates in weeks"):
            check_presentation(Presentation(time_unit="days"), result.folder.inputs.data())
