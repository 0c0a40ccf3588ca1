from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from automed import InputError
from automed.assessment import nested
from automed.data.dataset import Dataset
from automed.data.loading import load_cohort
from automed.facts.search import FINAL
from automed.options import TableOptions
from automed.outcomes.classes import Classes
from automed.outcomes.estimation import estimate
from automed.outcomes.threshold import ThresholdRule
from automed.statistics.splits import splits_of
from automed.tuning.coordinator import Budget
from automed.tuning.space_files import load_space
from automed.tuning.workers import inline_worker

pytestmark = pytest.mark.slow


def dataset(X, labels):
    rows = np.arange(len(labels))
    return Dataset(
        "made up",
        pd.DataFrame(X).add_prefix("x"),
        labels,
        Classes(list(range(labels.max() + 1))),
        rows,
        rows,
    )


def problem_of(data, space="default"):
    space = load_space(space).adapted(*data.features.shape)
    return nested.nested_problem(data, nested.outer_folds(data, 5, 1, 0), space, "roc_auc", 0)


def assess(data, n_trials, problem=None):
    problem = problem or problem_of(data)
    with inline_worker(problem) as workers:
        return nested.run_nested(data, problem, workers, Budget(n_trials), ThresholdRule(), [])


def test_shuffled_labels_with_2000_features_stay_at_chance():
    """One shuffle's AUC varies by 0.1, so take four. Selecting before the folds gives over 0.9."""
    X, aucs = np.random.default_rng(0).normal(size=(100, 2000)), []
    for seed in range(4):
        labels = np.random.default_rng(seed).permutation(100) % 2
        held_out = assess(dataset(X, labels), 8).held_out
        aucs.append([held_out[model].measure("roc_auc")[0] for model in held_out])
    assert np.abs(np.mean(aucs, axis=0) - 0.5).max() < 0.1


def test_the_baseline_is_scikit_learns_logistic_regression_on_the_same_folds():
    data = dataset(*make_classification(80, 30, random_state=0))
    splits = splits_of(nested.outer_folds(data, 5, 1, 0)[0])
    plain = make_pipeline(StandardScaler(), LogisticRegression())
    expected = cross_val_score(plain, data.features, data.labels, cv=splits, scoring="roc_auc")
    baseline = assess(data, 1).held_out[nested.BASELINE]
    assert baseline.measure("roc_auc")[0] == pytest.approx(expected.mean())


def test_a_folds_own_labels_change_neither_its_risks_nor_its_calls():
    random = np.random.default_rng(0)
    labels = np.arange(60) % 2
    data = dataset(random.normal(size=(60, 6)) + labels[:, None], labels)
    problem = problem_of(data, "quick")
    problem = replace(problem, studies={name: problem.studies[name] for name in (FINAL, "fold-1")})
    flipped = np.where(np.isin(np.arange(60), problem.studies["fold-1"]), labels, 1 - labels)
    before = assess(data, 8, problem).held_out
    after = assess(replace(data, labels=flipped), 8, problem.with_samples(labels=flipped)).held_out
    for model in before:
        one, other = before[model].predictions, after[model].predictions
        assert (one.labels != other.labels).all()
        assert (one.predicted == other.predicted).all()
        assert (one.predicted_classes == other.predicted_classes).all()


def test_no_breakhis_patient_is_on_both_sides_at_any_level(shared_data):
    path = shared_data / "tables" / "tune" / "breakhis_glcm_40x.csv"
    data = load_cohort(path, TableOptions(target="label", group="patient")).train
    patients, problem = pd.read_csv(path)["patient"].to_numpy(), problem_of(data, "quick")
    for study, rows in problem.studies.items():
        validation = problem.validation(study)
        assert set(patients[rows]).isdisjoint(np.delete(patients, rows))
        for train, held_out in validation.splits:
            assert set(patients[train]).isdisjoint(patients[held_out])
            assert sorted([*train, *held_out]) == list(rows)
        assert pd.Series(validation.parts).groupby(patients[validation.rows]).nunique().max() == 1
    # Split by image, this table scores an accuracy of about 0.85.
    assert assess(data, 4, problem).held_out[nested.WINNER].measure("accuracy")[0] < 0.75


def test_five_patients_a_class_are_enough_even_with_mixed_labels():
    labels = np.array([0, 1] * 5 + [0] * 6 + [2] * 5)
    data = dataset(np.random.default_rng(0).normal(size=(21, 4)), labels)
    data = replace(data, groups=np.r_[np.arange(10) // 2, 5:16])
    nested.check_enough_patients(data)
    assert all(estimate(assess(data, 10).held_out[nested.WINNER]).values())
    with pytest.raises(InputError, match=r"Class '2' has too few patients \(4\)"):
        nested.check_enough_patients(data.take(np.arange(20)))


def test_a_large_table_gets_hold_outs_in_place_of_folds():
    problem = problem_of(dataset(np.zeros((25_000, 2)), np.arange(25_000) % 2))
    assert {name: len(rows) for name, rows in problem.studies.items()} == {
        FINAL: 25_000,
        "fold-1": 20_000,
    }
    assert len(problem.validation(FINAL).splits) == 1
