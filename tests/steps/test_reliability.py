from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import f_oneway

from automed.data.samples import Samples
from automed.outcomes.classes import Classes
from automed.statistics.agreement import icc
from automed.steps.recipe import preparation_step
from automed.tuning.fold_cache import FoldCache
from automed.tuning.problem import Problem
from automed.tuning.space_files import load_space

# Shrout and Fleiss (1979), table 2: six targets and four judges.
RATINGS = np.array(
    [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]], float
)


def icc_of(ratings):
    return icc(ratings[:, :1], ratings[:, 1:, None])[0]


def test_it_is_shrout_and_fleisss_for_absolute_agreement():
    assert icc_of(RATINGS) == pytest.approx(0.29, abs=0.005)
    assert icc_of(RATINGS * 1e-3 + 1e6) == pytest.approx(icc_of(RATINGS), abs=1e-5)


def test_with_unequal_readers_it_is_the_one_way_anovas():
    ratings = RATINGS.copy()
    ratings[0, 2:] = ratings[3, 3] = ratings[5, 1:] = np.nan
    rows = [row[~np.isnan(row)] for row in ratings[:5]]
    sizes, f = np.array([len(row) for row in rows]), f_oneway(*rows).statistic
    k = (sizes.sum() - np.sum(sizes**2) / sizes.sum()) / 4
    assert icc_of(ratings) == pytest.approx((f - 1) / (f + k - 1))


def test_only_training_rows_decide_which_columns_are_dropped():
    random, is_train = np.random.default_rng(0), np.arange(100) < 30
    X = random.normal(size=(100, 7))
    again = X + 0.1 * random.normal(size=X.shape)
    again[is_train, 1], again[~is_train, 2] = random.normal(size=30), random.normal(size=70)
    X[:20, 3], X[~is_train, 4] = np.nan, np.nan
    again[:, 5], again[:, 6] = np.nan, random.normal(size=100)
    rows = np.arange(100)
    samples = Samples(X, rows % 2, rows, retests=again[:, None], forced=(6,))
    problem = Problem(samples, Classes([0, 1]), {}, load_space("quick"), "roc_auc", 0)
    missing, *later = problem.preparation
    problem = replace(problem, preparation=(missing, preparation_step("icc", min_icc=0.75), *later))
    fit = FoldCache(problem).fit(0, rows[is_train], rows[~is_train], {"classifier": "lda"}, 0)
    assert fit.pipeline.used_columns(7).tolist() == [0, 2, 4, 5, 6]
