"""Each protocol leaks as its paper describes, and the leak-free column does not."""

import numpy as np
import pytest

from automed.errors import InputError
from automed.papers.cohort import copies_of_each, with_copies
from automed.papers.paper import MAIN, PAPERS, load_paper
from automed.papers.run import PaperResults, PaperSamples, leak_free_runs, own_runs
from automed.papers.study import without_outliers
from automed.papers.table import table_lines
from automed.statistics.splits import assign_folds
from automed.tuning.space_files import load_space
from automed.tuning.workspace import Workspace

pytestmark = pytest.mark.slow

ON_TABLES = [name for name in PAPERS if load_paper(name).space]


def rows_of(paper, problem):
    if paper.copies:
        return PaperSamples(
            *with_copies(problem, copies_of_each(problem.labels, paper.copies, 0), None)
        )
    return PaperSamples(problem, np.arange(len(problem.samples.X)))


def figures(paper, problem):
    """The table's lines, by model, metric and label."""
    rows, folds = rows_of(paper, problem), assign_folds(problem.labels, problem.groups, 3, 0)
    results = PaperResults(
        [
            [run(Workspace(rows.problem)) for run in own_runs(paper, each, rows)]
            for each in paper.protocols
        ],
        [run(Workspace(rows.problem)) for run in leak_free_runs(paper, rows, folds)],
    )
    lines = table_lines(paper, results, results.joined(paper.models[0].name), None)
    return {(line.model, line.metric, line.label): line for line in lines}


@pytest.mark.parametrize("name", ON_TABLES)
def test_each_model_is_in_its_space_and_its_figures_are_found(name):
    paper = load_paper(name)
    space = load_space(paper.space)
    for model in paper.models:
        assert all(step in space.choices(kind) for kind, step in model.steps.items())
        assert model.meta in (None, *(rule.meta for rule in space.stacks))
    assert all(model.figures(None) for model in paper.shown if model.reported)
    assert set(paper.shown[0].figures(None)) <= set(paper.metrics)


@pytest.mark.parametrize("name", ON_TABLES)
def test_leak_free_models_learn_nothing_from_held_out_patients(name, small, random):
    labels, groups = np.repeat(np.arange(36) % 3 == 0, 2).astype(int), np.repeat(np.arange(36), 2)
    paper, problem = small(name, random.normal(size=(72, 4)) + labels[:, None], labels, groups)
    rows = rows_of(paper, problem)
    run = leak_free_runs(paper, rows, assign_folds(labels, groups, 3, 0))[0]
    train, held = run.split
    assert not np.isin(rows.problem.groups[held], rows.problem.groups[train]).any()
    assert held.max() < len(labels)  # No copy is scored.

    X, flipped = rows.problem.samples.X.copy(), rows.problem.labels.copy()
    others = np.setdiff1d(np.arange(len(X)), [*train, held[0]])
    X[others], flipped[others] = 50 * random.normal(size=X[others].shape), 1 - flipped[others]
    before = run(Workspace(rows.problem))
    after = run(Workspace(rows.problem.with_samples(X=X, labels=flipped)))
    assert len(before.held_out) == len(paper.shown)
    for key, held_out in before.held_out.items():
        unchanged = after.held_out[key].predictions.predicted[0]
        assert held_out.predictions.predicted[0] == pytest.approx(unchanged)


def test_copies_on_both_sides_make_noise_look_learnable(small, random):
    labels = (np.arange(90) < 30).astype(int)
    lines = figures(*small("skull-stacking", random.uniform(size=(90, 9)), labels))
    stack = lines["Random-forest stack", "accuracy", MAIN]
    assert stack.own[0] > 0.9
    assert lines["Random-forest stack", "accuracy", "copies in one fold"].own[0] < 0.72
    assert lines["Random-forest stack", "roc_auc", MAIN].leak_free.low < 0.5


def test_selecting_before_leave_one_out_flatters_noise(small, random):
    lines = figures(*small("bpso-svm", random.normal(size=(40, 300)), np.arange(40) % 2))
    line = lines["BPSO-SVM", "accuracy", MAIN]
    assert line.own[0] > 0.8
    assert line.leak_free.value < 0.65


def test_smote_before_validation_flatters_noise_and_the_winner_is_picked_on_test(small, random):
    paper, problem = small("smote-lasso-rf", random.normal(size=(96, 40)), np.arange(96) % 4 // 3)
    lines = figures(paper, problem)
    on_test = np.array([lines[model.name, "accuracy", MAIN].own for model in paper.models])
    assert lines["Best of the eight", "accuracy", MAIN].own == on_test.max(axis=0).tolist()
    validated = lines["SMOTE-Lasso-RF", "accuracy", "7:3 validation"].own
    assert np.mean(validated) > np.mean(on_test[0]) + 0.05


def test_every_grid_fit_is_a_trial_that_names_the_steps_before_validation(small, random):
    paper, problem = small("smote-lasso-rf", random.normal(size=(50, 3)), np.arange(50) % 4 // 3)
    paper = paper.model_copy(update={"models": paper.models[:1]})
    run = own_runs(paper, paper.protocols[0], rows_of(paper, problem))[0]
    trials = run(Workspace(problem)).trials
    assert [trial.note.split()[-1] for trial in trials] == ["folds", "folds", "test", "validation"]
    assert {trial.params["resampler"] for trial in trials} == {"smote"}
    assert max(trials[:2], key=lambda trial: trial.score).params == trials[2].params


def test_an_official_test_set_is_the_only_one_scored(small, random):
    paper, problem = small("smote-lasso-rf", random.normal(size=(50, 3)), np.arange(50) % 2)
    rows = PaperSamples(problem, np.arange(40))
    runs = own_runs(paper, paper.protocols[0], rows)
    runs += leak_free_runs(paper, rows, np.arange(40) % 5)
    splits = [[part.tolist() for part in run.split] for run in runs]
    assert splits == [[list(range(40)), list(range(40, 50))]] * 2


def test_wdbc_is_split_as_in_the_paper(small):
    paper, problem = small("sfs-svm", np.zeros((569, 1)), (np.arange(569) < 212).astype(int))
    first, second = own_runs(paper, paper.protocols[0], rows_of(paper, problem))
    assert np.bincount(problem.labels[first.split[1]]).tolist() == [71, 42]
    assert set(first.split[1]) != set(second.split[1])


def test_copying_gives_the_papers_counts():
    labels = (np.arange(463) < 100).astype(int)
    counts = copies_of_each(labels, load_paper("skull-stacking").copies, 0)
    assert np.bincount(labels, 1 + counts).tolist() == [969, 1164]


def test_tukey_removes_rows_and_says_when_too_few_remain(small, random):
    X, labels = random.uniform(size=(40, 2)), np.arange(40) % 2
    X[3, 0], X[5, 1] = 9, np.nan
    kept = without_outliers(small("skull-stacking", X, labels)[1], np.arange(40))
    assert set(range(40)) - set(kept) == {3}
    wide = small("skull-stacking", random.standard_cauchy(size=(40, 200)), labels)[1]
    with pytest.raises(InputError, match="--drop"):
        without_outliers(wide, np.arange(40))
