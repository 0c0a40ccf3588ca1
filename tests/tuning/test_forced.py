"""``--force``: columns that every selector keeps."""

from dataclasses import replace

import numpy as np
import pytest

from automed.data.samples import Samples
from automed.outcomes.classes import Classes
from automed.steps.pipeline import term_sources
from automed.steps.recipe import preparation_step
from automed.tuning.fold_cache import FoldCache
from automed.tuning.problem import Problem
from automed.tuning.space_files import load_space

ROWS, LABELS = np.arange(60), np.arange(60) % 2
X = np.random.default_rng(0).normal(size=(60, 8))
X[:, 2:4] += LABELS[:, None] * [3, 2]
X[:, 7] = ROWS // 2 % 3  # A category, and like column 0 no help at all.
SAMPLES = Samples(X, LABELS, ROWS, categorical=(7,), forced=(0, 7))
SPACE = {
    "selector": {"anova": {"k": 1}, "pca": {"import": "sklearn.decomposition:PCA"}},
    "classifier": ["logistic"],
}


def stage(samples, params, feature_sets=None, most=3000):
    space = load_space(SPACE)
    problem = Problem(samples, Classes.numbered(2), {}, space, "roc_auc", 0, feature_sets or {})
    screen = preparation_step("screen", most=most)
    problem = replace(problem, preparation=(*problem.preparation[:-1], screen))
    return FoldCache(problem).transform("all", ROWS, ROWS, params)


def kept(samples, feature_sets=None, most=3000, **params):
    found = stage(samples, {"selector": "anova", "anova.k": 1} | params, feature_sets, most)
    return term_sources(found.transformers, samples.X.shape[1]).tolist()


def test_forced_terms_come_on_top_of_those_selected():
    assert kept(SAMPLES) == [0, 7, 7, 7, 2]
    assert kept(SAMPLES, {"late": np.arange(3, 6)}, feature_set="late") == [0, 7, 7, 7, 3]
    assert kept(SAMPLES, most=3) == [0, 7, 7, 7, 2]


def test_a_view_forces_only_its_own_columns():
    assert kept(SAMPLES.only((1, 2, 3))) == [1]
    assert kept(SAMPLES.only((0, 7))) == [0, 1, 1, 1]


def test_a_step_that_makes_new_columns_leaves_forced_ones_as_they_are():
    params = {"selector": "pca", "pca.import": "sklearn.decomposition:PCA", "pca.n_components": 2}
    terms = stage(SAMPLES, params).held_out.X
    assert terms.shape == (60, 6) and terms[:, 0] == pytest.approx(X[:, 0])
