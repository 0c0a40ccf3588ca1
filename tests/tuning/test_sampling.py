import numpy as np
import optuna
import pytest
from sklearn.metrics import roc_auc_score

from automed import AutoMedClassifier
from automed.outcomes.class_metrics import METRICS
from automed.tuning import stacks
from automed.tuning.sampling import optuna_study
from automed.tuning.space import WEIGHTED_MEAN
from automed.tuning.space_files import load_space
from automed.tuning.stacks import score_noise
from automed.tuning.trial import STACK, Trial

random = np.random.default_rng(0)
X = random.normal(size=(1200, 12))
y = X[:, 0] * X[:, 1] + 0.4 * random.normal(size=1200) > 0
SPACE = {
    "selector": {"none": {"frequency": 4}, "sfs": {"estimator": "neighbours"}},
    "classifier": {"naive_bayes": {}, "lda": {}, "linear_kernel": {}, "gaussian_kernel": {}},
    "portfolio": [{"selector": "sfs", "classifier": "gaussian_kernel"}],
}


def share_like_the_winner(labels, sampler):
    model = AutoMedClassifier(SPACE | {"sampler": sampler}, n_trials=48).fit(X[:150], labels)
    later = model.trials_.iloc[8:48]
    return np.mean((later["selector"] == "sfs") & (later["classifier"] == "gaussian_kernel"))


def test_the_sampler_concentrates_only_when_scores_can_be_told_apart():
    assert share_like_the_winner(y[:150], "adaptive") > 0.2
    assert share_like_the_winner(y[150:300], "adaptive") < 0.15  # Other rows' labels are noise.
    assert share_like_the_winner(y[:150], "random") < 0.15


def test_the_default_search_finds_an_interaction_and_does_not_dilute_it():
    model = AutoMedClassifier(n_trials=16).fit(X[:200], y[:200])
    assert roc_auc_score(y[200:], model.predict_proba(X[200:])[:, 1]) > 0.84


def pipelines(means, deviation=0.05):
    parts = (
        np.array(means)[:, None] + random.normal(0, deviation, (len(means), 5)) + [0, 0.1, 0, 0, 0]
    )
    return [
        Trial("s", at, {"classifier": f"kind {at}"}, 0, 0, list(each))
        for at, each in enumerate(parts)
    ]


def test_the_noise_is_the_standard_error_of_a_score_without_what_all_pipelines_share():
    assert score_noise(pipelines(np.linspace(0.5, 0.9, 30))) == pytest.approx(0.05 / 5**0.5, 0.15)


def test_a_clear_winner_stands_alone_and_ties_share():
    assert len(stacks.members(pipelines([0.9] + [0.6] * 19), WEIGHTED_MEAN)) == 1
    assert len(stacks.members(pipelines([0.6] * 20, 0.12), WEIGHTED_MEAN)) >= 13


def test_the_optuna_study_holds_pipelines_and_stacks_under_their_numbers():
    params = {"classifier": "lda", "lda.shrinkage": 0.5, "selector": "none"}
    trials = [
        Trial("final", 0, params, 1, 1e9, [-0.25]),
        Trial("final", 1, params, 1, 1e9, error="It failed."),
        Trial("final", 3, WEIGHTED_MEAN.params, 1, 1e9, [-0.125], kind=STACK),
    ]
    study = optuna_study(trials, load_space("default"), METRICS["brier"])
    assert [trial.value for trial in study.trials] == [0.25, None, None, 0.125]
    assert study.best_params == WEIGHTED_MEAN.params | {"kind": "stack"}
    assert study.trials[0].params == params | {"kind": "pipeline"}
    assert list(optuna.visualization.plot_optimization_history(study).data[0].y) == [0.25, 0.125]
