"""What a search did: its trials, the steps that every pipeline shared, and the features."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from automed.facts.performance import Array, Fact

FINAL = "final"  # The study of all rows, whose winner is the model.


class StudyProgress(Fact):
    """The best selection score so far, after each of the pipelines with these ``numbers``."""

    study: str
    numbers: list[int]
    best: Array


class TrialFacts(Fact):
    """The trials that succeeded.

    Attributes
    ----------
    pipelines
        In all studies.
    fewest_pipelines, most_pipelines
        In any study.
    inner_folds
        ``None`` if trials were scored on one hold-out.
    listed, sampled
        How many of the final study's pipelines came from the space's list, and from Optuna.
    components
        By the title of each step, those of the components that filled it.
    notes
        Where a component differs from the method that its title names.
    most_selected
        The most features that any selector was asked for.
    regresses_gaps, is_row_free
        Whether any pipeline had regression imputation, and whether those that hold rows were kept
        out of the winner.
    """

    pipelines: int
    fewest_pipelines: int
    most_pipelines: int
    inner_folds: int | None
    sampler: str
    listed: int
    sampled: int
    components: dict[str, list[str]]
    notes: list[str]
    meta_learners: list[str]
    most_selected: int | None
    regresses_gaps: bool = False
    is_row_free: bool = False
    progress: list[StudyProgress]


class Reliability(Fact):
    """Each retested feature's ICC on all training rows, lowest first, and how the folds decided."""

    min_icc: float
    features: list[str]
    icc: Array
    dropped: int
    folds: int
    dropped_in_folds: list[int]


class SiteAdjustment(Fact):
    """The share of each adjusted feature's variance that the site explains in held-out rows.

    ``unadjusted_sites`` had too few training rows, and ``preserved`` columns kept their effect.
    """

    before: Array
    after: Array
    median_before: float | None
    median_after: float | None
    preserved: list[str]
    unadjusted_sites: list[str]


class PreparationFacts(Fact):
    """``methods`` has the sentence of each shared step that did something."""

    methods: list[str]
    forced: list[str]
    reliability: Reliability | None
    harmonisation: SiteAdjustment | None


class LassoPath(Fact):
    """``target`` is the position of the regressed column among the outcome's targets."""

    target: int
    rows: int
    terms: list[str]
    penalties: Array
    coefficients: Array


class FeatureFacts(Fact):
    """``leading`` has every feature: those that the folds selected most, then by correlation.

    ``by_category`` has, for each category, five quantiles of each of the standardised ``shown``.
    """

    leading: list[str]
    shown: list[str]
    by_category: list[Array]
    lasso_path: LassoPath | None


@dataclass(frozen=True)
class ShapValues:
    """Explained rows in one order. They show single patients, so the record does not keep them.

    For each row and score, ``base + values.sum(axis=1) + others`` is ``scores``.

    Attributes
    ----------
    features : DataFrame
        The columns that have SHAP values of their own. ``n_others`` counts the rest.
    dates : set of str
        Those of them whose numbers are days since 1970.
    folds : ndarray of shape (n_rows,)
        Each row's model: an outer fold from 1 up, or 0 for the exported model.
    values : ndarray of shape (n_rows, n_features, n_scores)
    others, base, scores : ndarray of shape (n_rows, n_scores)
    """

    ids: np.ndarray
    features: pd.DataFrame
    n_others: int
    dates: set[str]
    folds: np.ndarray
    values: np.ndarray
    others: np.ndarray
    base: np.ndarray
    scores: np.ndarray
