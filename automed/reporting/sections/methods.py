"""A Methods text, made from the record of what ran."""

from collections.abc import Iterable, Iterator

from automed.facts.estimates import (
    BASELINE,
    COMPARATOR,
    FEWEST_TO_COMPARE,
    FEWEST_TO_SHOW,
    LEAST_FAULT,
    MOST_INFLATION,
    SIZE,
)
from automed.facts.methods import STEP_TITLES
from automed.facts.search import TrialFacts
from automed.outcomes.base import Outcome
from automed.outcomes.metric import Pooling
from automed.outcomes.threshold import ThresholdRule
from automed.reporting.blocks import Block
from automed.reporting.explanation import explained_rows
from automed.reporting.findings import test_name, title_of, uses_text
from automed.reporting.sections.comparisons import cut_offs
from automed.results.record import Record, TrainingFacts
from automed.tables.names import counted, listing

_SAMPLERS = {
    "adaptive": (  # In stored searches only.
        "in rounds of eight: at random while their scores differed only by noise, and more often "
        "as variations of the best once the scores clearly differed"
    ),
    "tpe": "with its TPE sampler, which learned from the study's earlier trials",
    "random": "at random",
}


def methods(record: Record) -> Iterator[Block]:
    details = record.details
    paragraphs: list[Iterable[str]] = [_data(record)]
    if details.training:
        paragraphs += [_training(record, details.training), _network_assessment(record)]
    else:
        paragraphs += [details.image_methods, _modelling(record), _assessment(record)]
        paragraphs += [_method_comparison(record)]
    paragraphs += [
        _provenance(record),
        _description(record),
        [details.outcome_methods],
        _calibration(record),
        _signature(record),
        _comparators(record),
        _cohorts(record),
        _subgroups(record),
    ]
    for sentences in paragraphs:
        if text := " ".join(filter(None, sentences)):
            yield text


def _data(record: Record) -> Iterator[str]:
    audit = record.header.audit
    by_class = zip(record.names.titles, audit.class_counts.values(), strict=True)
    counts = ", ".join(f"{name}: {rows:,}" for name, rows in by_class)
    sentence = f"We analysed {audit.rows:,} rows ({counts}) from {audit.patients:,} patients"
    if record.header.learns_from_columns:
        sentence += f", with {counted(audit.features, 'candidate feature')}"
    yield f"{sentence}."
    yield record.outcome.methods_definition(record.names.outcome, audit.event_line)
    yield from _audit(record)
    if record.details.preparation:
        yield from record.details.preparation.methods


def _audit(record: Record) -> Iterator[str]:
    audit = record.header.audit
    if audit.unlabelled_rows:
        yield f"We left out {counted(audit.unlabelled_rows, 'row')} without an outcome."
    if featureless := sum(audit.featureless_rows.values()):
        empty = counted(featureless, "row")
        yield f"We left out {empty} in which all or nearly all features were missing."
    if audit.largest_groups:
        for rule in audit.patient_columns:
            yield f"Rows with {rule} were taken as one patient."
    if any(rule.per_site for rule in audit.patient_columns):
        yield "Equal ids at different sites were taken as different patients."
    if audit.copies:
        yield f"We found {counted(audit.copies, 'copied row')} and kept each with its original."
    if audit.look_alikes:
        alike = counted(audit.look_alikes, "row")
        yield f"Another {alike} closely resembled other rows, so counted as the same patients."
    if audit.patients < audit.rows:
        yield "A patient's rows, and copies of a row, stayed on one side of every split."
    elif audit.group_column:
        yield "Each patient had one row."
    else:
        yield "Each row was taken to be a different patient."
    if record.header.learns_from_columns and audit.left_out:
        reasons = audit.left_out_by_reason().items()
        each = "; ".join(f"{listing(names, 4)} ({reason})" for reason, names in reasons)
        yield f"These columns were not features: {each}."
    if audit.missing_codes:
        yield f"The codes {', '.join(audit.missing_codes)} were read as missing."


def _modelling(record: Record) -> Iterator[str]:
    trials = record.details.trials
    if trials is None:
        return
    summary = record.summary
    size = counted(trials.most_pipelines, "pipeline")
    if trials.fewest_pipelines < trials.most_pipelines:
        size = f"{trials.fewest_pipelines:,} to {size}"
    inner = "one hold-out"
    if trials.inner_folds:
        inner = f"{trials.inner_folds}-fold cross-validation"
    yield (
        f"Each study scored {size}, by {record.metric.title} in {inner} of its own training rows "
        f"({summary.trials:,} trials in all, of which {summary.failed_trials:,} failed)."
    )
    yield _origins(trials)
    tried = (f"{step} ({', '.join(titles)})" for step, titles in trials.components.items())
    yield f"The pipelines drew on {'; '.join(tried)}. Each step was fitted on training rows."
    yield from trials.notes
    yield from _form_of_the_model(record, trials)
    calibration = record.outcome.calibration_title
    if summary.signature:
        yield f"The best pipeline was kept, with its {calibration} folded into its coefficients."
    else:
        yield (
            "Further trials of each study combined the best pipelines "
            f"({', '.join(trials.meta_learners)}), and the winner was given a {calibration}."
        )
        if "weighted mean" in trials.meta_learners:
            yield "A weighted mean gave less weight to pipelines clearly below the best."
    yield f"The final model, fitted on all rows, was {summary.winner}."
    yield _threshold(record, "cross-validated training rows")


def _form_of_the_model(record: Record, trials: TrialFacts) -> Iterator[str]:
    summary = record.summary
    if trials.regresses_gaps:
        yield (
            "Some pipelines instead filled missing values by ridge regression on up to ten other "
            "features, without the outcome."
        )
    if summary.rows_held is None:  # An earlier version made it.
        return
    if any("kernel ridge" in title for title in trials.components["classifier"]):
        yield (
            "In each fitted model, a kernel ridge was replaced by a curve for each feature and an "
            "interpolation between simulated points, so that it holds no patient's row."
        )
    if trials.is_row_free and not summary.rows_held:
        yield "Pipelines that store patients' rows (SVM, KNN) were kept out of the final model."
    if summary.complete_cases and not summary.signature:
        yield "A row with missing values got the mean prediction over 24 plausible completions."


def _origins(trials: TrialFacts) -> str:
    if not trials.sampled:
        return "The final study's pipelines all came from the fixed list of the search space."
    how = _SAMPLERS[trials.sampler]
    if not trials.listed:
        return f"Optuna drew them {how}."
    return (
        f"In the final study, {trials.listed:,} came from the fixed list of the search space. "
        f"Optuna drew the other {trials.sampled:,} {how}."
    )


def _training(record: Record, training: TrainingFacts) -> Iterator[str]:
    for_training, for_validation, for_testing = training.patients
    yield (
        f"Patients were split by class into {for_training:,} for training, {for_validation:,} for "
        f"validation and {for_testing:,} for testing."
    )
    yield from training.methods
    yield "The best epoch's network was Platt-calibrated on the validation patients."
    yield _threshold(record, "the validation patients")


def _threshold(record: Record, rows: str) -> str:
    rule = ThresholdRule.parse(record.header.settings.threshold)
    return record.outcome.threshold_method(rule, record.summary.threshold, rows)


def _network_assessment(record: Record) -> Iterator[str]:
    yield "The test patients took no part in any choice, and were scored once."
    yield record.outcome.intervals_method
    yield from _sites(record)
    yield (
        "The AUC was compared with that of a logistic regression on the frozen network's "
        "embeddings, trained and tested on the same patients (paired bootstrap)."
    )
    yield from _external(record)


def _assessment(record: Record) -> Iterator[str]:
    summary = record.summary
    outcome = record.outcome
    held_out = record.details.held_out
    by_site = record.header.settings.outer == "site"
    design = summary.validation
    if not by_site:
        design += f", stratified by {outcome.strata_title}"
    yield (
        f"Performance was estimated by {design}: the whole search, with calibration and "
        "threshold, was rerun without each set of held-out patients."
    )
    if by_site:
        yield "The intervals are for these sites, and leave out how much further sites may differ."
    yield outcome.intervals_method
    if held_out.covers_final_threshold:
        yield (
            "For a metric that needs a threshold, the interval covers both the folds' thresholds "
            "and that of the final model."
        )
    if held_out.folds > 1:
        yield _pooling(outcome)
        yield (
            "To allow for overlapping training sets, variances were multiplied by "
            f"{held_out.variance_factor:.2f}, a factor from 1 to {MOST_INFLATION:g} that grows as "
            "predictions depend more on the training rows."
        )
    yield from _sites(record)
    yield from _comparisons(record)
    yield from _external(record)


def _method_comparison(record: Record) -> Iterator[str]:
    comparison = record.summary.methods
    if comparison is None:
        return
    compared = [
        counted(len(ranking.standings), STEP_TITLES[step].lower())
        for step, ranking in comparison.rankings.items()
    ]
    sample = ""
    if comparison.rows < record.summary.rows:
        sample = f", in a random sample of {comparison.rows:,} rows"
    yield (
        f"Apart from the search, we compared {_joined(compared)} at fixed settings, on the same "
        f"held-out patients{sample} ({len(comparison.cells):,} methods in all)."
    )
    yield (
        f"The choices for a step were ranked by their mean {record.metric.title} over the same "
        "set of pipelines. Each was compared with the first by a paired bootstrap of patients, "
        "with simultaneous 95% intervals (multiple comparisons with the best; Edwards and Hsu, "
        "1983)."
    )
    if comparison.left_out:
        yield f"Another {counted(comparison.n_left_out, 'method')} failed or ran out of time."
    if any(each.stability is not None for each in comparison.features.values()):
        yield "The stability of each selector across folds followed Nogueira et al. (2018)."
    yield "This comparison had no part in choosing the final model."


def _pooling(outcome: Outcome) -> str:
    metrics = outcome.metrics.values()
    averaged = [metric.title for metric in metrics if metric.pooling is not Pooling.ROWS]
    if not averaged:
        return "The outer folds' predictions were pooled."
    if len(averaged) == 1:
        return f"{averaged[0]} is a mean over the outer folds, and any other metric is pooled."
    return f"{_joined(averaged)} are means over the outer folds and the other metrics are pooled."


def _sites(record: Record) -> Iterator[str]:
    effect = record.summary.site_effect
    if effect is None:
        return
    if not effect.within_sites:
        yield "Too few patients shared a site with another class to separate site from outcome."
        return
    outcome = record.outcome
    rows = "training rows"
    if record.header.settings.outer == "site":
        rows = "own rows"
    yield (
        f"The {outcome.headline_metric.title}, its interval and its differences between models "
        "compare only patients of the same site and fold; each such set was weighted "
        f"{outcome.site_weights}. The metrics that do not rank are over all sites. The site alone "
        f"was scored by the outcomes of its {rows}."
    )
    if record.details.trials and record.metric.pooling is Pooling.SITES:
        yield "Trials were ranked in the same way, and folds of patients were balanced by site."


def _comparisons(record: Record) -> Iterator[str]:
    summary = record.summary
    outcome = record.outcome
    title = outcome.headline_metric.title
    if test := summary.permutations:
        among = "patients"
        if summary.sites:
            among += " of the same site"
        yield (
            f"For a permutation test, the nested search was repeated {len(test.values):,} times "
            f"with outcomes shuffled among {among}; p is the share of all searches, the real one "
            f"included, that reached its {title}."
        )
    if summary.comparisons:
        plain = {
            BASELINE: f"untuned {outcome.baseline_title} on all features",
            SIZE: f"{outcome.baseline_title} on the logarithm of the region's size alone",
        }
        names = [
            plain.get(each.kind) or title_of(each.key, outcome) for each in summary.comparisons
        ]
        yield (
            f"The {title} was compared with that of {_joined(names)} on the same folds "
            "(paired bootstrap)."
        )
    for view in record.header.settings.views:
        yield (
            f"The {view.name} view ({view.patterns}) had a search of its own, with the same "
            "settings."
        )
    if any(each.kind == COMPARATOR for each in summary.comparisons):
        yield "No comparator was a feature. As none is fitted, its variance was not multiplied."


def _external(record: Record) -> Iterator[str]:
    test = record.summary.test
    if test and record.details.test:
        yield (
            f"The final model was then scored on {test.rows:,} rows from {test.groups:,} external "
            f"patients, where models were compared by {test_name(record.details.test)}."
        )


def _provenance(record: Record) -> Iterator[str]:
    settings = record.header.settings
    yield f"{uses_text(record.uses)} That count includes this one."
    used = f"seed {settings.seed}"
    if settings.time:
        used += f" and a limit of {settings.time:g} seconds"
    versions = (f"{name} {number}" for name, number in record.summary.versions.items())
    yield f"The analysis used {used}, with {listing(versions, 50)}."


def _description(record: Record) -> Iterator[str]:
    if record.patients.sample_sizes:
        yield (
            "Groups were described with standardised differences, and the sample size was judged "
            "by the criteria of Riley et al. (2020)."
        )
    if (shap := record.tables.get("shap")) is not None:
        rows = explained_rows(shap["rows"].iloc[0], record.summary.test is not None)
        yield (
            f"We estimated interventional SHAP values of {rows}, by permutation sampling with "
            "reference rows that summarise the training data."
        )


def _calibration(record: Record) -> Iterator[str]:
    if record.details.held_out.calibration:
        yield (
            "Calibration was assessed on the held-out predictions, with any folds pooled. The "
            "slope is that of a logistic regression on the log-odds of the risk, and the intercept "
            "that of one with its slope fixed at 1. The scaled Brier score is 1 minus the Brier "
            "score divided by that of a constant risk. Their intervals, and that of "
            "observed/expected, are normal ones from a bootstrap of patients, on a log scale for "
            "the two ratios. Miscalibration was reported at p < 0.025, if it was a factor of "
            f"{LEAST_FAULT:g} or more in odds or slope. Clinical usefulness was assessed by net "
            "benefit."
        )


def _signature(record: Record) -> Iterator[str]:
    summary = record.summary
    preparation = record.details.preparation
    if preparation and preparation.forced:
        yield (
            f"These predictors were fixed in advance: {', '.join(preparation.forced)}. They "
            "bypassed feature selection, and were fitted and penalised together with the selected "
            "features."
        )
    if formula := summary.signature:
        yield (
            f"{formula.ratio.capitalize()} ratios came from a refit of the signature's terms with "
            "only a weak normal prior (SD 2.5 per SD of a term). The intervals of selected terms "
            "were Bonferroni-adjusted for the number of candidate terms."
        )
        if summary.groups < summary.rows:
            yield "Their variances counted all rows of a patient as one observation."


def _comparators(record: Record) -> Iterator[str]:
    if paired := [each for each in record.summary.comparisons if each.mcnemar]:
        yield (
            f"{cut_offs(paired)}The model's decisions were compared with each comparator's by "
            "McNemar's exact test, with each patient's rows as one unit."
        )


def _cohorts(record: Record) -> Iterator[str]:
    if not record.summary.named_cohorts:
        return
    cohorts = record.summary.cohorts
    yield f"The same final model and threshold were applied to {_joined(list(cohorts))}."
    for name, cohort in cohorts.items():
        if cohort.evaluation:
            yield (
                f"{name} ({counted(cohort.groups, 'patient')}) was scored after the search, on "
                f"{cohort.evaluation.time:%Y-%m-%d}, with the same checks for copies and shared "
                "patients."
            )
    if record.patients.p_between_cohorts is not None:
        yield "Cohorts were compared by Wald's test, on a bootstrap of patients."


def _subgroups(record: Record) -> Iterator[str]:
    outcome = record.outcome
    if given := record.summary.subgroups:
        yield (
            "The same predictions, with any folds pooled, were scored in subgroups of "
            f"{', '.join(given)}. Without a stated cut, a measurement was cut at the training "
            f"rows' median. Rows with no value and subgroups of under {FEWEST_TO_SHOW} patients "
            f"were left out. The {outcome.headline_metric.title} was compared between subgroups "
            f"that had {FEWEST_TO_COMPARE} {outcome.comparable}, by Wald's test on one bootstrap "
            "of patients. The p-values are not adjusted for multiple tests."
        )


def _joined(names: list[str]) -> str:
    """
    >>> _joined(["a"]), _joined(["a", "b", "c"])
    ('a', 'a, b and c')
    """
    *others, last = names
    if not others:
        return last
    return f"{', '.join(others)} and {last}"
