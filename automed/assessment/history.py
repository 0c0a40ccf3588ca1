"""What a search did, from its trial log and its fitted preparation steps."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from automed.data.dataset import Dataset
from automed.data.samples import UNKNOWN_SITE, Samples
from automed.facts.search import (
    FINAL,
    PreparationFacts,
    Reliability,
    SiteAdjustment,
    StudyProgress,
    TrialFacts,
)
from automed.outcomes.metric import Metric
from automed.statistics.agreement import explained_by_site
from automed.steps.harmonisation import ComBat
from automed.steps.kernels import LANDMARKS, MOST_ROWS_TO_SOLVE_EXACTLY
from automed.steps.pipeline import SamplesStep
from automed.steps.preparation import ICCFilter
from automed.steps.recipe import IMPUTER, REGRESSION, choice_of, holds_rows
from automed.steps.registry import STEPS
from automed.tuning.space import Space
from automed.tuning.trial import LISTED, SAMPLED, Trial

Preparation = Sequence[SamplesStep]  # The fitted steps that a study's pipelines began with.


def trial_facts(
    trials: list[Trial], space: Space, metric: Metric, n_rows: int
) -> TrialFacts | None:
    """``trials`` are those that succeeded, by number, in all studies of ``n_rows`` rows."""
    pipelines = [trial for trial in trials if not trial.is_stack]
    if not pipelines:
        return None
    sizes = Counter(trial.study for trial in pipelines).values()
    final = [trial for trial in pipelines if trial.study == FINAL]
    inner_folds: int | None = len(pipelines[0].part_scores)
    if any(len(trial.predictions) < n_rows for trial in final):
        inner_folds = None
    origins = Counter(trial.origin or _origin_before_format_3(trial, space) for trial in final)
    components = {}
    notes = set()
    for step, title in STEPS.items():
        used = {choice_of(trial.params, step).name: trial for trial in pipelines}
        tried = [choice_of(trial.params, step).component for trial in used.values()]
        if list(used) != ["none"]:
            titles = {each.title for each in tried if each.name != "none"}
            components[title] = sorted(titles, key=str.casefold) + ["none"] * ("none" in used)
        notes |= {each.note for each in tried if each.note}
    if any(
        choice_of(each.params, "classifier").settings.get("transform_target") for each in pipelines
    ):
        notes.add(
            "If the outcome had a long upper tail in their training rows, some pipelines learned "
            "its square root or logarithm, which was undone by smearing (Duan, 1983)."
        )
    has_kernels = any("kernel ridge" in title for title in components["classifier"])
    if has_kernels and n_rows > MOST_ROWS_TO_SOLVE_EXACTLY:
        notes.add(
            f"With over {MOST_ROWS_TO_SOLVE_EXACTLY} training rows, the kernel was approximated "
            f"from {LANDMARKS} landmark rows."
        )
    stacks = [trial for trial in trials if trial.is_stack and trial.params["meta"] != "best"]
    meta_learners = {trial.meta_title for trial in stacks}
    asked = [choice_of(trial.params, "selector").settings.get("k") for trial in pipelines]
    return TrialFacts(
        pipelines=len(pipelines),
        fewest_pipelines=min(sizes),
        most_pipelines=max(sizes),
        inner_folds=inner_folds,
        sampler=space.sampler,
        listed=origins[LISTED],
        sampled=origins[SAMPLED],
        components=components,
        notes=sorted(notes),
        meta_learners=sorted(meta_learners, key=str.casefold),
        most_selected=max(filter(None, asked), default=None),
        regresses_gaps=any(trial.params.get(IMPUTER) == REGRESSION for trial in pipelines),
        is_row_free=space.row_free and any(holds_rows(trial.params) for trial in pipelines),
        progress=_progress(pipelines, metric),
    )


def _origin_before_format_3(pipeline: Trial, space: Space) -> str:
    if pipeline.number < len(space.portfolio):
        return LISTED
    return SAMPLED


def _progress(pipelines: list[Trial], metric: Metric) -> list[StudyProgress]:
    progress = []
    for study in sorted({trial.study for trial in pipelines}):
        own = [trial for trial in pipelines if trial.study == study]
        best = metric.sign * np.maximum.accumulate([trial.score for trial in own])
        progress.append(StudyProgress(study=study, numbers=[t.number for t in own], best=best))
    return progress


def preparation_facts(
    data: Dataset,
    test: Dataset | None,
    forced: list[str],
    studies: Mapping[str, np.ndarray],
    preparation_of: Callable[[str], Preparation],
) -> PreparationFacts:
    """What the steps before every pipeline did.

    Parameters
    ----------
    data, test : Dataset
    forced : list of str
    studies : mapping of str to ndarray
        Each outer study's training rows.
    preparation_of : callable
        Gives a study's fitted steps.
    """
    names = data.features.columns.tolist()
    final = preparation_of(FINAL)
    sentences = [step.methods(names) for step in final]
    facts = PreparationFacts(
        methods=[sentence for sentence in sentences if sentence],
        forced=forced,
        reliability=None,
        harmonisation=None,
    )
    for at, step in enumerate(final):
        if isinstance(step, ICCFilter):
            in_folds = [preparation_of(study)[at] for study in studies]
            facts.reliability = _reliability(step, in_folds, names, forced)
        if isinstance(step, ComBat):
            by_study = {study: preparation_of(study)[at] for study in studies}
            facts.harmonisation = _site_adjustment(step, by_study, studies, data, test)
    return facts


def _reliability(
    final: ICCFilter, in_folds: list[Any], names: list[str], forced: list[str]
) -> Reliability:
    measured = [at for at in np.flatnonzero(~np.isnan(final.icc_)) if names[at] not in forced]
    lowest_first = sorted(measured, key=lambda column: final.icc_[column])
    dropped = Counter(column for step in in_folds for column in step.dropped_.tolist())
    return Reliability(
        min_icc=final.min_icc,
        features=[names[column] for column in lowest_first],
        icc=final.icc_[lowest_first],
        dropped=len(final.dropped_),
        folds=len(in_folds),
        dropped_in_folds=[dropped[column] for column in lowest_first],
    )


def _site_adjustment(
    final: ComBat,
    by_study: Mapping[str, SamplesStep],
    studies: Mapping[str, np.ndarray],
    data: Dataset,
    test: Dataset | None,
) -> SiteAdjustment:
    samples = data.samples()
    adjusted = np.full_like(samples.X, np.nan)
    for study in reversed(list(studies)):  # With repeats, the first one's folds count.
        held = np.setdiff1d(np.arange(len(data)), studies[study])
        adjusted[held] = by_study[study].transform(Samples(samples.X[held]))
    measured = np.where(np.isnan(adjusted), np.nan, samples.X)
    sites = data.features[data.site_column]
    before = explained_by_site(measured[:, final.columns_], sites)
    after = explained_by_site(adjusted[:, final.columns_], sites)

    site_names = sorted(sites.dropna().unique())
    unadjusted = set(site_names)
    if test is not None:
        unadjusted |= set(test.features[data.site_column].fillna(UNKNOWN_SITE))
    unadjusted -= {site_names[int(code)] for code in final.sites_}
    adjustment = SiteAdjustment(
        before=before,
        after=after,
        median_before=None,
        median_after=None,
        preserved=[data.features.columns[column] for column in final.preserved_],
        unadjusted_sites=sorted(unadjusted),
    )
    if len(final.columns_):
        adjustment.median_before = float(np.median(before))
        adjustment.median_after = float(np.median(after))
    return adjustment
