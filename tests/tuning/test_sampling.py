import numpy as np
import optuna
import pytest
from sklearn.metrics import roc_auc_score

from automed import AutoMedClassifier, InputError
from automed.outcomes.class_metrics import METRICS
from automed.steps.registry import STEPS
from automed.tuning import stacks
from automed.tuning.coordinator import MOST_TRIALS
from automed.tuning.design import listed_pipelines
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


def test_tpe_learns_from_the_listed_trials():
    assert share_like_the_winner(y[:150], "tpe") > 0.3
    assert share_like_the_winner(y[:150], "random") < 0.15


@pytest.mark.parametrize("outcome", ["classes", "survival"])
@pytest.mark.parametrize("name", ["default", "thorough"])
def test_the_listed_trials_have_every_component_and_leave_optuna_a_third(name, outcome):
    space = load_space(name, outcome)
    listed = listed_pipelines(space, space.trials)
    for step in STEPS:
        assert {entry.get(step) for entry in listed} >= set(space.choices(step))
    for n_trials in range(2, 300):
        assert 1 <= len(listed_pipelines(space, n_trials)) <= n_trials * 2 / 3


def test_a_short_search_begins_with_the_cheap_portfolio():
    space = load_space("default")
    assert listed_pipelines(space, 12) == space.portfolio[:8]
    assert listed_pipelines(space, MOST_TRIALS)[: len(space.portfolio)] == space.portfolio


def test_a_default_study_runs_the_papers_pipelines_and_its_sampled_trials_follow_the_labels():
    trials, shuffled = (AutoMedClassifier().fit(X[:90], y[at : at + 90]).trials_ for at in (0, 90))
    assert (trials["state"] == "complete").all()
    assert set(trials["meta"].dropna()) == {"mean", "logistic", "random_forest", "svm", "tree"}
    assert set(trials["description"].str.replace(r" \(\d+\)", "", regex=True)) >= {
        "SFS + standard scaling + SVM",
        "BPSO + standard scaling + SVM",
        "standard scaling + SMOTE + Lasso + random forest",
        "random-forest stack of SVM, KNN, random forest, XGBoost",
    }
    is_sampled = (trials["origin"] == "sampled") & (trials["kind"] == "pipeline")
    assert is_sampled.sum() >= (trials["kind"] == "pipeline").sum() / 3
    assert (trials["description"] != shuffled["description"])[is_sampled].mean() > 0.5


def test_a_space_that_names_the_former_sampler_is_told_what_to_write():
    with pytest.raises(InputError, match=r"sampler: .*adaptive.*tpe"):
        load_space({"classifier": "lda", "sampler": "adaptive"})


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
