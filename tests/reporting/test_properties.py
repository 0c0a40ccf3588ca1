"""What must hold for any combination of options and outcomes. Each seed draws one."""

import json
import re
from pathlib import Path
from typing import NamedTuple

import docx
import numpy as np
import pandas as pd
import pytest

import automed
from automed.facts.estimates import Interval
from automed.observer import Observer
from automed.options import EvaluateOptions, PredictOptions
from automed.reporting.blocks import Figure, Table
from automed.reporting.report import document_of
from automed.reporting.verdict import MOST_WORDS
from automed.workflows.compare import compare
from automed.workflows.describing import stored_record
from automed.workflows.evaluate import evaluate
from automed.workflows.export import export
from automed.workflows.predict import predict
from automed.workflows.recalibrate import recalibrate
from automed.workflows.report import report

pytestmark = pytest.mark.slow

SEEDS = range(6)
OUTCOMES = ["two classes", "three classes", "time to event"]
FEATURES = [f"original_glcm_{name}" for name in ("Contrast", "Idm", "Imc1", "MCC")]


class Study(NamedTuple):
    seed: int
    outcome: str
    options: dict

    @classmethod
    def drawn(cls, seed):
        random = np.random.default_rng(seed)
        outcome = OUTCOMES[seed % 3]
        options = {"target": "y", "space": "quick", "trials": 2, "folds": 3, "id": "code"}
        choices = [
            {"site": "centre", "harmonise": "combat"},
            {"space": "signature", "force": "age", "max_features": 2},
            {"subgroup": "sex"},
            {"repeats": 2},
        ]
        if outcome != "three classes":
            choices.append({"comparator": "grade"})
        for choice in choices:
            if random.random() < 0.5:
                options |= choice
        if outcome == "time to event":
            options |= {"duration": "months", "horizon": 6, "time_unit": "months"}
        return cls(seed, outcome, options)

    def cohort(self, name, rows=150, signal=1.2, shift=0.0):
        """``shift`` raises the first feature and the risk alike, as in a referral hospital."""
        random = np.random.default_rng([self.seed, *name.encode()])
        table = pd.DataFrame(random.normal(size=(rows, 4)).round(5), columns=FEATURES)
        risk = signal * table[FEATURES[0]] + shift
        table[FEATURES[0]] += shift
        table = table.assign(
            code=[f"{name}-{row:03}x" for row in range(rows)],
            centre=random.choice([f"{name} east", f"{name} west"], rows),
            age=random.normal(60, 10, rows).round(),
            sex=random.choice(["F", "M"], rows),
            grade=np.where(risk - shift + random.normal(size=rows) > 0, 4, 2),
        )
        noisy = risk + random.logistic(size=rows)
        if self.outcome == "two classes":
            table["y"] = np.where(noisy > 0, "malignant", "benign")
        elif self.outcome == "three classes":
            table["y"] = np.array(["mild", "moderate", "severe"])[np.digitize(noisy, [-0.8, 0.8])]
        else:
            event, end = random.exponential(10 * np.exp(-risk / 2)), random.uniform(5, 25, rows)
            table = table.assign(y=(event < end) * 1, months=np.minimum(event, end).round(1) + 0.1)
        table.loc[:1, "y"] = None
        if "site" not in self.options:
            del table["centre"]
        return table

    def search(self, out, train, **tests):
        Path(out).mkdir()
        for name, table in {"train": train, **tests}.items():
            table.to_csv(Path(out, f"{name}.csv"), index=False)
        files = [f"{out}/{name}.csv" for name in tests]
        return automed.search(f"{out}/train.csv", test=files, out=f"{out}/r", **self.options)


@pytest.fixture(scope="module", params=SEEDS)
def study(request, tmp_path_factory, in_process):
    with in_process(tmp_path_factory.mktemp("study")):
        yield Study.drawn(request.param)


@pytest.fixture(scope="module")
def result(study):
    """The two test cohorts have random outcomes, at different rates."""
    low, high = (study.cohort(n, signal=0, shift=s) for n, s in (("low", -1.5), ("high", 1.5)))
    return study.search("first", study.cohort("train"), low=low, high=high)


def is_near_chance(figure: Interval):
    """The interval is widened to about 99.9%, as this is checked many times."""
    return abs(figure.value - 0.5) < 0.85 * (figure.high - figure.low)


def test_no_test_row_changes_a_training_figure(study, result):
    other = study.cohort("other", rows=60)
    other.loc[5:9, "grade"] = [1, 3, 5, 6, 7]
    again = study.search("second", study.cohort("train"), other=other)
    external = {"test", "cohorts", "uses", "seconds"}
    assert again.summary.model_dump(exclude=external) == result.summary.model_dump(exclude=external)
    pd.testing.assert_frame_equal(again.predictions, result.predictions)
    assert compare(result.path, again.path)[0].differences[again.summary.outcome.headline].p > 0.9


def test_random_outcomes_in_pooled_cohorts_are_at_chance(result):
    summary = result.summary
    headline = summary.outcome.headline
    assert summary.test.site_effect.pooled.low > 0.5  # What pooling would have said.
    for scores in (summary.test, *summary.test.comparisons, *summary.cohorts.values()):
        assert is_near_chance(scores.estimate[headline])
    if groups := result.folder.details.test.of_outcome.risk_groups:
        assert groups.p > 0.001
    assert "The model failed the external test" in result.folder.report_path.read_text("utf-8")


def test_random_outcomes_are_at_chance_in_training(study):
    summary = study.search("random", study.cohort("train", signal=0)).summary
    scored = [summary, *summary.comparisons, *summary.sites.values()]
    scored += [level for each in summary.subgroups.values() for level in each.levels.values()]
    figures = [each.estimate[summary.outcome.headline] for each in scored]
    if summary.site_effect:
        figures += [summary.site_effect.pooled, summary.site_effect.site_alone]
    assert all(map(is_near_chance, figures))


def test_row_order_names_and_units_change_nothing_beyond_noise(study, result):
    table = study.cohort("train").sample(frac=1, random_state=0)
    table = table.assign(age=table["age"] * 12, **{FEATURES[0]: table[FEATURES[0]] / 1000})
    table = table.rename(columns=lambda name: name.replace("original", "wavelet-LL"))
    headline = result.summary.outcome.headline
    first, second = result.estimate[headline], study.search("moved", table).estimate[headline]
    assert abs(first.value - second.value) < (first.high - first.low) / 3


def test_the_flow_diagram_adds_up(result):
    flow = stored_record(result.folder).patients.flow
    assert flow.read == 450
    assert flow.excluded == {"No outcome": 6}
    assert [sum(each.categories) for each in flow.cohorts] == [148] * 3


def test_the_text_is_that_of_the_trial_log(study, result):
    document = document_of(stored_record(result.folder))
    methods, results, cited = (
        " ".join(block for block in document.main[title] if isinstance(block, str))
        for title in ("Methods", "Results", "References")
    )
    trials = result.trials
    pipelines = trials[trials["kind"] == "pipeline"]
    assert f"In all, {len(trials)} trials ran" in methods
    assert ("Optuna" in methods) == pipelines.query("study == 'final'").origin.eq("sampled").any()
    for name, words in {"lasso": "Lasso", "sfs": "SFS", "mrmr": "mRMR", "smote": "SMOTE"}.items():
        used = pipelines.filter(["selector", "resampler"]).stack().astype(str).str.startswith(name)
        assert (words in methods) == used.any()
    assert ("threshold" in methods) == (study.outcome != "three classes")
    assert ("ComBat" in methods) == ("harmonise" in study.options)
    assert ("other hospitals" in methods) == ("site" in study.options)
    assert ("at most 2 terms" in methods) == ("max_features" in study.options)
    assert "We left out 6 rows (no outcome)" in methods
    assert not re.search(r"--|automed_|roc_auc|c_index|\.csv|\bPET\b", methods + results)
    for author, year in re.findall(r"([A-Z]\w+)(?: et al\.| and \w+)?(?:, | \()(\d{4})\)", methods):
        assert re.search(rf"{author} .*?{year}", cited)
    labels = {block.label for block in document.blocks if isinstance(block, Figure | Table)}
    assert set(re.findall(r"(?:Table|Figure) S?\d+", results)) <= labels
    *words, table = document.front["Verdict"]
    verdict = " ".join([*(getattr(block, "text", block) for block in words), table.caption])
    assert len(verdict.split()) <= MOST_WORDS


def test_every_command_that_follows_a_search_runs(study):
    if study.seed >= len(OUTCOMES):
        pytest.skip("drawing every figure is slow, so each outcome does it once")
    path = study.search("commands", study.cohort("train")).path
    later = Path("later.csv")
    study.cohort("later").to_csv(later, index=False)
    report(path, Observer())
    evaluate(path, later, EvaluateOptions(), Observer())
    text = " ".join(each.text for each in docx.Document(path / "manuscript.docx").paragraphs)
    assert "later (148 patients" in text
    assert "later" in (path / "tables" / "external-cohorts.csv").read_text("utf-8")
    export(str(path), Path("exported.pkl"))
    recalibrate(Path("exported.pkl"), later, Path("new.pkl"), False, EvaluateOptions(), Observer())
    assert len(predict(Path("new.pkl"), later, Path("p.csv"), PredictOptions(), Observer())) == 150
    assert list(json.loads((path / "summary.json").read_bytes())["cohorts"]) == ["later"]
