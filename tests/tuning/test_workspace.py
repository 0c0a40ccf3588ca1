import numpy as np
import optuna
import pytest
from sklearn.datasets import make_classification

from automed.data.samples import Samples
from automed.outcomes.classes import Classes
from automed.selection import ReliefSelector
from automed.steps.classifiers import LinearDiscriminant
from automed.steps.pipeline import predict_each
from automed.steps.scaling import StandardScaler, TukeyFences
from automed.tuning import stacks
from automed.tuning.fold_cache import FoldCache
from automed.tuning.problem import Problem, Scorer, Validation
from automed.tuning.sampling import FrequencySampler, suggest
from automed.tuning.space import Rule
from automed.tuning.space_files import load_space
from automed.tuning.trial import Trial
from automed.tuning.workspace import Workspace

TRAIN, HELD_OUT = np.arange(80), np.arange(80, 120)


@pytest.fixture(scope="module")
def problem():
    X, y = make_classification(120, 25, weights=[0.7], random_state=0)
    X[:, 3] = np.digitize(X[:, 3], [-1, 0, 1])
    X[::7, :5] = np.nan
    space = load_space("default").adapted(*X.shape)
    samples = Samples(X, y, np.arange(120) // 2, categorical=(3,))
    return Problem(samples, Classes.numbered(2), {"study": TRAIN}, space, "roc_auc", 0)


@pytest.fixture(scope="module")
def pipelines(problem):
    study = optuna.create_study(sampler=FrequencySampler(problem.space, 0))
    return [suggest(study.ask(), problem.space, [], []) for _ in range(50)]


def test_the_cached_path_equals_a_fresh_fit_and_the_exported_pipeline(problem, pipelines):
    cache = FoldCache(problem)
    shared = [cache.fit("split", TRAIN, HELD_OUT, params, 0) for params in pipelines]
    exported = predict_each([fit.pipeline for fit in shared], Samples(problem.samples.X[HELD_OUT]))
    for params, fit, from_raw_rows in zip(pipelines, shared, exported, strict=True):
        alone = FoldCache(problem).fit("split", TRAIN, HELD_OUT, params, 0)
        np.testing.assert_array_equal(fit.held_out, alone.held_out)
        np.testing.assert_array_equal(fit.held_out, from_raw_rows)


def test_the_cached_path_equals_the_estimators_chained_by_hand(problem):
    X, y = np.nan_to_num(problem.samples.X), problem.labels[TRAIN]
    params = {"fences": "tukey", "selector": "relief", "relief.k": 4, "scaler": "standard"}
    cache = FoldCache(problem.with_samples(X=X, categorical=()))
    cached = cache.fit("split", TRAIN, HELD_OUT, params | {"classifier": "lda"}, 0).held_out
    X = TukeyFences().fit(X[TRAIN], y).transform(X)
    X = ReliefSelector(k=4).fit(X[TRAIN], y, problem.groups[TRAIN]).transform(X)
    X = StandardScaler().fit(X[TRAIN], y).transform(X)
    np.testing.assert_allclose(
        cached, LinearDiscriminant().fit(X[TRAIN], y).predict_proba(X[HELD_OUT])
    )


def test_nothing_about_held_out_rows_reaches_a_studys_model(problem, pipelines):
    def model_of(problem):
        workspace = Workspace(problem)
        trials = [workspace.evaluate("study", *each)[0] for each in enumerate(pipelines[:15])]
        return workspace.winner(trials + workspace.stack("study", 15, trials)).model

    X, labels = problem.samples.X.copy(), problem.labels.copy()
    X[HELD_OUT], labels[HELD_OUT] = 1000 * X[HELD_OUT] + 7, 1 - labels[HELD_OUT]
    before, after = model_of(problem), model_of(problem.with_samples(X=X, labels=labels))
    np.testing.assert_array_equal(
        before.predict(problem.samples.X), after.predict(problem.samples.X)
    )


def scored(risks, labels, parts):
    rows = np.arange(len(labels))
    problem = Problem(Samples(rows, labels, rows), Classes.numbered(2), {}, None, "roc_auc", 0)
    scorer = Scorer(problem, Validation([], rows, parts))
    columns = [np.column_stack([1 - risk, risk]) for risk in risks]
    scores = [np.ravel(scorer.part_scores(each, np.ones((1, len(labels))))) for each in columns]
    params = {"classifier": "lda"}
    return scorer, [
        Trial("study", at, params, 0, 0, list(scores[at]), {}, columns[at])
        for at in range(len(risks))
    ]


@pytest.mark.parametrize("meta", ["mean", "logistic", "random_forest", "svm", "tree"])
def test_stacking_the_luckiest_of_many_noise_models_scores_at_chance(meta):
    labels, parts = np.arange(400) % 2, np.arange(400) // 80
    _, noise = scored(np.random.default_rng(0).random((300, 400)), labels, parts)
    rule = Rule(share=0.1, per_family=30, meta=meta)
    lucky = stacks.stacked(stacks.members(noise, rule)).mean(axis=0)
    _, (honest, flattered) = scored(
        [stacks.cross_fit(noise, rule, labels, parts, Classes.numbered(2), 0)[:, 1], lucky[:, 1]],
        labels,
        parts,
    )
    assert honest.score < 0.6 < 0.7 < flattered.score


def test_the_incumbent_gives_way_only_to_a_gain_above_the_noise():
    labels, parts = np.arange(200) % 2, np.arange(200) // 40
    noise = np.random.default_rng(3).random((2, 200))
    risks = [noise[0] + 0.2 * labels, noise[1] + 0.25 * labels, noise[1] + 0.9 * labels]
    scorer, (mean, slightly_better, clearly_better) = scored(np.array(risks) / 2, labels, parts)
    assert slightly_better.score > mean.score
    assert scorer.winner([mean, slightly_better]) is mean
    assert scorer.winner([mean, slightly_better, clearly_better]) is clearly_better
