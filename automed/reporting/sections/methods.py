"""A Methods text, made from the record of what ran."""

from collections.abc import Iterable, Iterator

from automed.facts.estimates import (
    BASELINE,
    COMPARATOR,
    FEWEST_TO_COMPARE,
    FEWEST_TO_SHOW,
    LEAST_FAULT,
    MOST_INFLATION,
    OWN,
    SIZE,
    split_key,
)
from automed.facts.search import TrialFacts
from automed.options.groups import PERTURB
from automed.outcomes.base import Outcome
from automed.outcomes.metric import Pooling
from automed.outcomes.threshold import ThresholdRule
from automed.reporting.blocks import Block, Heading
from automed.reporting.explanation import explained_rows
from automed.reporting.findings import (
    model_in_words,
    subgroup_scope,
    test_name,
    title_of,
    unit_of,
    uses_text,
)
from automed.reporting.sections.comparisons import cut_offs
from automed.results.identity import FIRST_ENGINE_TO_WIDEN_SLOPES
from automed.results.record import Record, TrainingFacts
from automed.tables.names import counted, joined, listing

_SAMPLERS = {
    "adaptive": (  # In stored searches only.
        "in rounds of eight: at random while their scores differed only by noise, and more often "
        "as variations of the best once the scores clearly differed"
    ),
    "tpe": "with its tree-structured Parzen estimator (TPE; Bergstra et al., 2011)",
    "random": "at random",
}
_IN_A_PAPER = {
    "Lasso": "the Lasso (Tibshirani, 1996)",
    "Lasso-Cox": "Lasso-Cox (Tibshirani, 1997)",
    "SFS": "sequential forward selection (SFS; Whitney, 1971)",
    "BPSO": "binary particle swarm optimisation (BPSO; Kennedy and Eberhart, 1997)",
    "ReliefF": "ReliefF (Kononenko, 1994)",
    "mRMR": "minimum redundancy maximum relevance (mRMR; Peng et al., 2005)",
    "SMOTE": "SMOTE (Chawla et al., 2002)",
    "Borderline-SMOTE": "Borderline-SMOTE (Han et al., 2005)",
    "ADASYN": "ADASYN (He et al., 2008)",
    "SMOTE-Tomek": "SMOTE-Tomek (Batista et al., 2004)",
    "SMOTE-ENN": "SMOTE-ENN (Batista et al., 2004)",
    "SVM": "support vector machines (SVM; Cortes and Vapnik, 1995)",
    "SVR": "support vector regression (SVR)",
    "KNN": "k nearest neighbours (KNN)",
    "LDA": "linear discriminant analysis (LDA)",
    "random forest": "random forest (Breiman, 2001)",
    "GBDT": "gradient-boosted trees (GBDT; Friedman, 2001)",
    "XGBoost": "XGBoost (Chen and Guestrin, 2016)",
    "XGBoost Cox": "XGBoost Cox (Chen and Guestrin, 2016)",
    "LightGBM": "LightGBM (Ke et al., 2017)",
}
_SOFTWARE = ("automed", "NumPy", "SciPy", "scikit-learn", "torch", "transformers")


def methods(record: Record) -> Iterator[Block]:
    details = record.details
    parts: dict[str, list[Iterable[str]]] = {"Patients and data": [_data(record)]}
    if details.training:
        parts["Model development"] = [_training(record, details.training)]
        parts["Validation"] = [_network_assessment(record), _external(record)]
    else:
        parts["Image features"] = [details.image_methods]
        parts["Model development"] = [
            _preparation(record),
            _modelling(record),
            _final_model(record),
        ]
        parts["Validation"] = [
            _assessment(record),
            [*_comparisons(record), *_comparators(record)],
            _method_comparison(record),
            _external(record),
        ]
    parts["Statistical analysis"] = [
        _description(record),
        [details.outcome_methods],
        _calibration(record),
        _signature(record),
        _subgroups(record),
        _provenance(record),
    ]
    for title, paragraphs in parts.items():
        texts = [" ".join(filter(None, sentences)) for sentences in paragraphs]
        if any(texts):
            yield Heading(title)
            yield from filter(None, texts)


def _data(record: Record) -> Iterator[str]:
    audit = record.header.audit
    by_class = zip(record.names.titles, audit.class_counts.values(), strict=True)
    counts = ", ".join(f"{name}: {rows:,}" for name, rows in by_class)
    sentence = f"We analysed {audit.rows:,} rows ({counts}) from {audit.patients:,} patients"
    if record.header.learns_from_columns:
        sentence += f", with {counted(audit.features, 'candidate feature')}"
    if len(sites := record.patients.training_sites) > 1:
        sentence += f", at {len(sites):,} sites"
    yield f"{sentence}."
    yield record.outcome.methods_definition(record.names.outcome, record.names.titles)
    if excluded := record.patients.flow.excluded:
        reasons = [f"{counted(rows, 'row')} ({why.lower()})" for why, rows in excluded.items()]
        scope = ""
        if record.summary.cohorts:
            scope = ", over all cohorts"
        yield f"We left out {joined(reasons)}{scope}."
    yield from _audit(record)


def _preparation(record: Record) -> Iterator[str]:
    if preparation := record.details.preparation:
        if record.header.settings.retest == PERTURB:
            yield (
                "In place of a second reader, each image was perturbed three times (Zwanenburg et "
                "al., 2019): Gaussian noise was added at its own level, and any mask was moved by "
                "up to one voxel and given 85%, 100% and 115% of its size."
            )
        yield from preparation.methods
        if preparation.harmonisation and (new := preparation.harmonisation.unadjusted_sites):
            yield f"For lack of training rows, patients of {listing(new, 10)} were not harmonised."
        if preparation.forced:
            yield f"These predictors were fixed in advance: {joined(preparation.forced)}."
        if preparation.forced and _selectors(record):
            yield "They bypassed feature selection, and were fitted with the selected features."


def _selectors(record: Record) -> list[str]:
    if (trials := record.details.trials) is None:
        return []
    return [title for title in trials.components.get("feature selection", []) if title != "none"]


def _audit(record: Record) -> Iterator[str]:
    audit = record.header.audit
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
    left_out = []
    for reason, names in audit.left_out_by_reason().items():
        plain = reason.partition(";")[0].replace("named by --drop", "excluded by the authors")
        if own := [name for name in names if not name.startswith("automed_")]:
            left_out.append(f"{listing(own, 4)} ({plain})")
    if record.header.learns_from_columns and left_out:
        yield f"These variables were not candidate predictors: {'; '.join(left_out)}."
    if audit.missing_codes:
        yield f"We read {joined(audit.missing_codes)} as missing."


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
        f"Each search scored {size}, by {record.metric.title} in {inner} of its own training rows. "
        "Every step of a pipeline was fitted on training rows alone."
    )
    yield _origins(trials)
    for step, titles in trials.components.items():
        if len(titles) > 1:
            choices = joined([_IN_A_PAPER.get(title, title) for title in titles])
            yield f"The choices for {step.replace('classifier', 'the learner')} were {choices}."
    if only := [titles[0] for titles in trials.components.values() if len(titles) == 1]:
        yield f"Every pipeline used {joined([_IN_A_PAPER.get(title, title) for title in only])}."
    if (most := record.header.settings.max_features) and _selectors(record):
        yield f"We limited selection in advance to at most {counted(most, 'term')}."
    elif summary.signature and trials.most_selected:
        yield f"Selectors kept at most {counted(trials.most_selected, 'term')}."
    yield record.outcome.selection_note(_selectors(record))
    yield from trials.notes
    yield _trial_counts(record, trials)


def _trial_counts(record: Record, trials: TrialFacts) -> str:
    """The summary counts the views' trials too, and ``trials`` only the full model's."""
    summary = record.summary
    searches = counted(len(trials.progress), "search", "searches")
    others = "that chose among the pipelines or combined them"
    if record.header.settings.views:
        searches = f"the full model's {searches}"
        others += ", or belonged to the searches of the smaller models"
    kinds = [f"{counted(trials.pipelines, 'pipeline')} in {searches}"]
    if count := summary.trials - summary.failed_trials - trials.pipelines:
        kinds.append(f"{count:,} {others}")
    if summary.failed_trials:
        kinds.append(f"{summary.failed_trials:,} that failed")
    return f"In all, {counted(summary.trials, 'trial')} ran: {joined(kinds)}."


def _final_model(record: Record) -> Iterator[str]:
    trials = record.details.trials
    if trials is None:
        return
    summary = record.summary
    calibration = record.outcome.calibration_title
    if summary.signature:
        yield f"The best pipeline was kept, with its {calibration} folded into its coefficients."
    elif trials.meta_learners and trials.most_pipelines > 1:
        yield (
            "The best pipelines were then combined (Wolpert, 1992), by "
            f"{joined(trials.meta_learners, 'or')}. The winner was given a {calibration}."
        )
        if "weighted mean" in trials.meta_learners:
            yield "A weighted mean gave less weight to pipelines clearly below the best, or none."
    else:
        yield f"The best pipeline was kept, and given a {calibration}."
    yield from _form_of_the_model(record, trials)
    yield f"The final model, fitted on all training rows, was {model_in_words(summary.winner)}."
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
        yield "Pipelines that store patients' rows, such as SVMs, were kept out of the final model."
    if summary.complete_cases and not summary.signature:
        yield "A row with missing values got the mean prediction over 24 plausible completions."


def _origins(trials: TrialFacts) -> str:
    if not trials.sampled:
        return "In the search on all training rows, they all came from a list fixed in advance."
    optuna = "Optuna (Akiba et al., 2019) drew"
    how = _SAMPLERS[trials.sampler]
    if not trials.listed:
        return f"{optuna} them {how}."
    return (
        f"In the search on all training rows, {trials.listed:,} came from a list fixed in advance, "
        f"and {optuna} the other {trials.sampled:,} {how}."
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


def _assessment(record: Record) -> Iterator[str]:
    summary = record.summary
    outcome = record.outcome
    held_out = record.details.held_out
    by_site = record.header.settings.outer == "site"
    design = summary.validation
    if not by_site:
        design += f", stratified by {outcome.strata_title}"
    steps = "calibration"
    if summary.threshold is not None:
        steps += " and threshold"
    yield (
        f"Performance was estimated by {design}: the whole search, with {steps}, was rerun "
        "without each set of held-out patients (Varma and Simon, 2006)."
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
        if record.header.engine >= FIRST_ENGINE_TO_WIDEN_SLOPES:
            yield (
                "A calibration slope's interval was widened to hold that of the same predictions "
                "with an equal mean and spread in each fold."
            )
    yield from _sites(record)


def _method_comparison(record: Record) -> Iterator[str]:
    comparison = record.summary.methods
    if comparison is None:
        return
    compared = [
        counted(len(ranking.standings), record.outcome.step_title(step).lower())
        for step, ranking in comparison.rankings.items()
    ]
    sample = ""
    if comparison.rows < record.summary.rows:
        sample = f", in a random sample of {comparison.rows:,} rows"
    yield (
        f"Apart from the search, we compared {joined(compared)} at fixed settings, on the same "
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
    return f"{joined(averaged)} are means over the outer folds and the other metrics are pooled."


def _sites(record: Record) -> Iterator[str]:
    effect = record.summary.site_effect
    if effect is None:
        return
    if not effect.within_sites:
        yield "Too few patients shared a site with another class to separate site from outcome."
        return
    outcome = record.outcome
    unit = "site"
    if outcome.headline_metric.pooling is Pooling.SITES:
        unit = "site and fold"
    yield (
        f"The {outcome.headline_metric.title}, its interval and its differences between models "
        f"compare only patients of the same {unit}; each such set was weighted "
        f"{outcome.site_weights}. {outcome.over_all_sites} are over all sites. The site alone "
        "was scored by the outcomes of its other patients, in a cross-validation of its own."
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
            BASELINE: f"plain {outcome.baseline_title} on all features",
            SIZE: f"{outcome.baseline_title} on the logarithm of the region's size alone",
        }
        names = [
            plain.get(each.kind) or title_of(each.key, outcome) for each in summary.comparisons
        ]
        yield (
            f"The {title} was compared with that of {joined(names)} on the same folds "
            "(paired bootstrap)."
        )
    for view in record.header.settings.views:
        columns = view.patterns.replace(",", ", ").replace("*", "...")
        yield f"The {view.name} model ({columns}) had a search of its own, with the same settings."
    for name in (split_key(each.key)[1] for each in summary.comparisons if each.kind == OWN):
        yield f"{name} was fitted on the training rows of each fold, with its settings as given."
    if any(each.kind == COMPARATOR for each in summary.comparisons):
        yield "No comparator was a feature. As none is fitted, its variance was not multiplied."


def _external(record: Record) -> Iterator[str]:
    summary = record.summary
    if not summary.cohorts:
        return
    frozen = "final model"
    if summary.threshold is not None:
        frozen += ", with its threshold,"
    if summary.test and record.details.test:
        yield (
            f"The {frozen} was then scored once on {summary.test.rows:,} rows from "
            f"{summary.test.groups:,} {_source_of_test(record)}."
        )
        if record.details.test.is_within_sites:
            title = record.outcome.headline_metric.title
            unit = unit_of(summary, summary.test)
            yield f"There, the {title} compared only patients of the same {unit}."
        if summary.test.comparisons:
            test = test_name(record.details.test)
            if record.details.test.by_delong:
                test += " (DeLong et al., 1988)"
            yield f"On these patients, models were compared by {test}."
    for name, cohort in summary.cohorts.items():
        if cohort.evaluation:
            yield (
                f"The {frozen} was applied to {name} ({counted(cohort.groups, 'patient')}) after "
                f"the search, on {cohort.evaluation.time:%Y-%m-%d}."
            )
    yield "External patients were checked for copies of training rows."
    if record.patients.p_between_cohorts is not None:
        yield "Cohorts were compared by Wald's test, on a bootstrap of patients."


def _source_of_test(record: Record) -> str:
    if condition := record.header.audit.test_where:
        return f"patients of the same source with {condition}, who had no part in training"
    sites = record.patients.test_sites
    training_sites = record.patients.training_sites
    if sites and training_sites and not set(sites) & set(training_sites):
        where = "another hospital"
        if len(sites) > 1:
            where = f"{len(sites):,} other hospitals"
        return f"external patients at {where} ({listing(sites, 10)}), which had no part in training"
    if len(cohorts := list(record.header.audit.test_cohorts)) > 1:
        return f"external patients in {len(cohorts):,} separate cohorts ({joined(cohorts)})"
    return "external patients in a separate cohort"


def _provenance(record: Record) -> Iterator[str]:
    settings = record.header.settings
    if max(record.uses.rows, record.uses.test) > 1:
        yield f"{uses_text(record.uses)} That count includes this one."
        if len(record.header.audit.test_cohorts) > 1:
            yield "Searches that used only some of the test cohorts are not counted."
    used = f"random seed {settings.seed}"
    if settings.time:
        used += f" and a limit of {settings.time:g} seconds"
    yield f"The analysis used {joined(list(_software(record)))}, with {used}."


def _software(record: Record) -> Iterator[str]:
    """Only the libraries that took part."""
    titles = list(_SOFTWARE)
    if trials := record.details.trials:
        learners = " ".join(trials.components["classifier"])
        titles += [title for title in ("LightGBM", "XGBoost") if title in learners]
        if trials.sampled:
            titles.append("Optuna")
    versions = {name.removesuffix("-cpu"): each for name, each in record.summary.versions.items()}
    yield from (f"{each} {versions[each.lower()]}" for each in titles if each.lower() in versions)


def _description(record: Record) -> Iterator[str]:
    if record.patients.sample_sizes:
        yield (
            "Groups were described with standardised differences, and the sample size was judged "
            "by the criteria of Riley et al. (2020)."
        )
    if clinical := record.patients.clinical:
        effects = record.outcome.effects
        kinds = "univariable"
        if clinical.is_adjusted:
            kinds += " and, in complete cases, multivariable"
        yield (
            f"{effects.title} of the clinical predictors came from "
            f"{kinds} {effects.regression} regression of the training cohort, with Wald's tests."
        )
        if record.summary.groups < record.summary.rows:
            yield "Their variances counted all rows of a patient as one observation."
    if (shap := record.tables.get("shap")) is not None:
        rows = explained_rows(shap["rows"].iloc[0], record.summary.test is not None)
        yield (
            f"We estimated interventional SHAP values (Lundberg and Lee, 2017) of {rows}, by "
            "permutation sampling with reference rows that summarise the training data."
        )


def _calibration(record: Record) -> Iterator[str]:
    if record.details.held_out.calibration:
        yield (
            "Calibration was assessed on the pooled held-out predictions (Van Calster et al., "
            "2019). The "
            "slope is that of a logistic regression on the log-odds of the risk, and the intercept "
            "that of one with its slope fixed at 1. The scaled Brier score is 1 minus the Brier "
            "score divided by that of a constant risk. Their intervals, and that of "
            "observed/expected, are normal ones from a bootstrap of patients, on a log scale for "
            "the two ratios. Miscalibration was reported at p < 0.025, if it was a factor of "
            f"{LEAST_FAULT:g} or more in odds or slope. Clinical usefulness was assessed by net "
            "benefit (Vickers and Elkin, 2006)."
        )


def _signature(record: Record) -> Iterator[str]:
    summary = record.summary
    if summary.signature:
        effects = record.outcome.effects
        prior = "no penalty"
        if effects.are_ratios:
            prior = "only a weak normal prior (SD 2.5 per SD of a term)"
        yield f"{effects.title} came from a refit of the signature's terms with {prior}."
        if _selectors(record):
            yield (
                "The intervals of selected terms were Bonferroni-adjusted for the number of "
                "candidate terms."
            )
        if summary.groups < summary.rows:
            yield "Their variances counted all rows of a patient as one observation."


def _comparators(record: Record) -> Iterator[str]:
    if paired := [each for each in record.summary.comparisons if each.mcnemar]:
        yield (
            f"{cut_offs(paired)}The model's decisions were compared with each comparator's by "
            "McNemar's exact test, with each patient's rows as one unit."
        )


def _subgroups(record: Record) -> Iterator[str]:
    outcome = record.outcome
    if given := record.summary.subgroups:
        yield (
            "The same predictions, with the folds pooled, were scored in subgroups of "
            f"{', '.join(given)}. Without a stated cut, a measurement was cut at the training "
            f"rows' median. Rows with no value and subgroups of under {FEWEST_TO_SHOW} patients "
            f"were left out. The {outcome.headline_metric.title} was compared between subgroups "
            f"that had {FEWEST_TO_COMPARE} {outcome.comparable}, by Wald's test on one bootstrap "
            "of patients. The p-values are not adjusted for multiple tests."
            + subgroup_scope(record.summary)
        )
