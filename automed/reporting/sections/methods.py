"""A Methods text, made from the record of what ran."""

from collections import Counter
from collections.abc import Iterable, Iterator

from automed.assessment.compared import split_view
from automed.assessment.held_out import BASELINE, SIZE, WINNER
from automed.data.tables.names import listing
from automed.outcomes.metric import Pooling
from automed.outcomes.threshold import ThresholdRule
from automed.reporting.blocks import Block
from automed.reporting.evidence import Evidence
from automed.reporting.findings import uses_text
from automed.reporting.sections import section
from automed.reporting.sections.audit import audit_methods
from automed.reporting.sections.fold_steps import preparation_methods
from automed.reporting.sections.image_methods import images
from automed.reporting.wording import counted, test_name, title_of
from automed.results.working_folder import uses_now
from automed.steps.recipe import choice_of
from automed.steps.registry import STEPS
from automed.tuning.problem import FINAL

INTERVALS = "The 95% intervals are Wilson's, at an effective size from a bootstrap of patients."
_SAMPLERS = {
    "adaptive": (
        "Optuna drew them in rounds of eight: at random while their scores differed only by noise, "
        "and more often as variations of the best once the scores clearly differed."
    ),
    "tpe": "Optuna's TPE sampler drew them.",
    "random": "Optuna drew them at random.",
}


@section("Methods", 90, command="search")
def methods(evidence: Evidence) -> Iterator[Block]:
    for paragraph in (data, images, _modelling, _assessment, provenance):
        if text := " ".join(paragraph(evidence)):
            yield text


def data(evidence: Evidence) -> Iterator[str]:
    audit = evidence.header.audit
    by_class = zip(evidence.classes, audit.class_counts.values(), strict=True)
    counts = ", ".join(f"{name}: {rows:,}" for name, rows in by_class)
    features = (
        f", with {counted(audit.features, 'candidate feature')}"
        if evidence.kind.learns_from_columns
        else ""
    )
    yield f"We analysed {audit.rows:,} rows ({counts}) from {audit.patients:,} patients{features}."
    if audit.outcome_lines:
        yield f"The outcome was the time to an event. {audit.outcome_lines[0]}"
    elif audit.positive is not None:
        outcome = evidence.outcome_name
        yield f"The outcome was {outcome}, and its positive class was {audit.positive}."
    yield from audit_methods(audit, names_columns=evidence.kind.learns_from_columns)
    yield from preparation_methods(evidence)
    if evidence.data.features.isna().to_numpy().any():
        yield "Missing values were filled with the training rows' median, or category shares."


def _modelling(evidence: Evidence) -> Iterator[str]:
    pipelines = [trial for trial in evidence.trials if not trial.is_stack]
    if not pipelines:
        return
    summary, space = evidence.summary, evidence.folder.inputs.space()
    sizes = sorted(Counter(trial.study for trial in pipelines).values())
    size = (f"{sizes[0]:,} to " if sizes[-1] > sizes[0] else "") + counted(sizes[-1], "pipeline")
    held_once = any(t.study == FINAL and len(t.predictions) < summary.rows for t in pipelines)
    inner = (
        "one hold-out" if held_once else f"{len(pipelines[0].part_scores)}-fold cross-validation"
    )
    yield (
        f"Each study scored {size}, by {evidence.metric.title} in "
        f"{inner} of its own training rows ({summary.trials:,} trials in all, of which "
        f"{summary.failed_trials:,} failed)."
    )
    yield _SAMPLERS[space.sampler]
    tried, notes = [], set()
    for step, title in STEPS.items():
        choices = [choice_of(trial.params, step) for trial in pipelines]
        names = {choice.component.title for choice in choices}
        tried += [f"{title} ({_sorted(names)})"] if names != {"none"} else []
        notes |= {choice.component.note for choice in choices}
    yield f"The pipelines drew on {'; '.join(tried)}. Each step was fitted on training rows."
    yield from sorted(filter(None, notes))
    calibration = evidence.outcome.calibration_title
    if summary.signature:
        yield f"The best pipeline was kept, with its {calibration} folded into its coefficients."
    else:
        metas = {trial.meta_title for trial in evidence.trials if trial.is_stack}
        yield (
            f"Further trials of each study combined the best pipelines ({_sorted(metas)}), and "
            f"the winner was given a {calibration}."
        )
        if "weighted mean" in metas:
            yield "A weighted mean gave less weight to pipelines clearly below the best."
    yield f"The final model, fitted on all rows, was {summary.winner}."
    yield threshold(evidence, "cross-validated training rows")


def threshold(evidence: Evidence, rows: str) -> str:
    risk, rule = evidence.summary.threshold, ThresholdRule.parse(evidence.header.settings.threshold)
    return evidence.outcome.threshold_method(rule, risk, rows)


def _assessment(evidence: Evidence) -> Iterator[str]:
    summary, outcome = evidence.summary, evidence.outcome
    headline = outcome.metrics[outcome.headline].title
    ranking = [m.title for m in outcome.metrics.values() if m.pooling is not Pooling.ROWS]
    by_site = evidence.header.settings.outer == "site"
    strata = "" if by_site else f", stratified by {outcome.strata_title}"
    yield (
        f"Performance was estimated by {summary.validation}{strata}: the whole search, with "
        "calibration and threshold, was rerun without each set of held-out patients."
    )
    if by_site:
        yield "The intervals are for these sites, and leave out how much further sites may differ."
    winner = evidence.held_out[WINNER]
    yield INTERVALS
    if winner.final_calls is not None:
        yield (
            "For a metric that needs a threshold, the interval covers both the folds' thresholds "
            "and that of the final model."
        )
    if evidence.folder.inputs.folds().max() > 0 or summary.repeats:
        yield (
            f"{_joined(ranking)} are means over the outer folds and the other metrics are "
            f"pooled. To allow for overlapping training sets, variances were multiplied by "
            f"{winner.variance_factor:.2f}, a factor from 1 to 2.25 that grows as predictions "
            "depend more on the training rows."
        )
    yield from sites(evidence)
    if test := summary.permutations:
        yield (
            f"For a permutation test, the nested search was repeated {len(test.values):,} times "
            f"with outcomes shuffled among patients{' of the same site' if summary.sites else ''}; "
            f"p is the share of all searches, the real one included, that reached its {headline}."
        )
    if summary.comparisons:
        plain = {
            BASELINE: f"untuned {outcome.baseline_title} on all features",
            SIZE: f"{outcome.baseline_title} on the logarithm of the region's size alone",
        }
        names = [plain.get(e.kind) or title_of(e.key, outcome) for e in summary.comparisons]
        yield (
            f"The {headline} was compared with that of {listing(names, 50)} on the same folds "
            "(paired bootstrap)."
        )
    for view in evidence.header.settings.view:
        name, columns = split_view(view)
        yield f"The {name} view ({columns}) had a search of its own, with the same settings."
    if evidence.header.settings.comparator:
        yield "No comparator was a feature. As none is fitted, its variance was not multiplied."
    yield from external(evidence)


def sites(evidence: Evidence) -> Iterator[str]:
    effect, outcome = evidence.summary.site_effect, evidence.outcome
    title = outcome.metrics[outcome.headline].title
    by_site = evidence.header.settings.outer == "site"
    if effect and effect.within_sites:
        yield (
            f"The {title}, its interval and its differences between models compare only patients "
            f"of the same site and fold; each such set was weighted {outcome.site_weights}. The "
            "metrics that do not rank are over all sites. The site alone was scored by the "
            f"outcomes of its {'own' if by_site else 'training'} rows."
        )
        if evidence.trials and evidence.metric.pooling is Pooling.SITES:
            yield "Trials were ranked in the same way, and folds of patients were balanced by site."
    elif effect:
        yield "Too few patients shared a site with another class to separate site from outcome."


def external(evidence: Evidence) -> Iterator[str]:
    if test := evidence.summary.test:
        yield (
            f"The final model was then scored on {test.rows:,} rows from {test.groups:,} external "
            f"patients, where models were compared by {test_name(evidence.tested[WINNER], True)}."
        )


def provenance(evidence: Evidence) -> Iterator[str]:
    summary, settings = evidence.summary, evidence.header.settings
    yield uses_text(uses_now(evidence.header, summary)) + " That count includes this one."
    limit = f" and a limit of {settings.time:g} seconds" if settings.time else ""
    versions = listing((f"{name} {number}" for name, number in summary.versions.items()), 50)
    yield f"The analysis used seed {settings.seed}{limit}, with {versions}."


def _joined(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _sorted(names: Iterable[str]) -> str:
    return ", ".join(sorted(names, key=str.casefold))
