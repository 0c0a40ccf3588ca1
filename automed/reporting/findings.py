"""A search's findings and cautions in sentences, for the report, the terminal and the page."""

import re
from collections.abc import Iterator

from automed.facts.cohort import Names
from automed.facts.estimates import (
    BASELINE,
    COMPARATOR,
    OWN,
    SIZE,
    STABLE_PATIENTS,
    VIEW,
    WINNER,
    Comparison,
    Estimate,
    ExternalCohort,
    Interval,
    PermutationTest,
    SiteEffect,
    Subgroups,
    Subset,
    Uses,
    p_text,
    split_key,
)
from automed.facts.methods import Ranking
from automed.facts.performance import Performance
from automed.outcomes.base import Outcome
from automed.results.record import Summary
from automed.tables.names import counted, listing

SIGNIFICANT = 0.05
STANDINGS = {1: "better than", 0: "not shown to be better than", -1: "worse than"}
DISCLAIMER = "automed is for research. It is not a medical device, and nor is this model."


def title_of(key: str, outcome: Outcome, model_name: str = "automed") -> str:
    """A model's name in a table, such as "clinical columns only" or "BIRADS alone"."""
    kind, name = split_key(key)
    titles = {
        WINNER: model_name,
        BASELINE: outcome.baseline_title[:1].upper() + outcome.baseline_title[1:],
        SIZE: "Size alone",
        VIEW: f"{name} columns only",
        COMPARATOR: f"{name} alone",
        OWN: name,
    }
    return titles[kind]


def beats_chance(estimate: Estimate, outcome: Outcome) -> bool:
    return outcome.headline_metric.beats_chance(estimate[outcome.headline])


def against_chance(estimate: Estimate, outcome: Outcome) -> str:
    """The end of a sentence, unless the headline metric beats chance."""
    figure = estimate[outcome.headline]
    if figure and outcome.headline_metric.is_below_chance(figure):
        return ", which is worse than chance"
    if beats_chance(estimate, outcome):
        return ""
    return ", which is not shown to beat chance"


def name_of_test(summary: Summary) -> str:
    """In brackets, if later cohorts could be taken for the search's own test."""
    own = [name for name, cohort in summary.cohorts.items() if not cohort.evaluation]
    if own and len(own) < len(summary.cohorts):
        return f" ({listing(own, 2)})"
    return ""


def model_in_words(description: str) -> str:
    """
    >>> model_in_words("Lasso (6) + standard scaling + SVM")
    'Lasso (6 features), then standard scaling, then SVM'
    """
    sized = re.sub(r"\((\d+)\)", lambda size: f"({counted(int(size[1]), 'feature')})", description)
    return sized.replace(" + ", ", then ")


def test_name(performance: Performance) -> str:
    if performance.by_delong:
        return "DeLong's test, clustered by patient"
    return "a paired bootstrap of patients"


def figure_text(figure: Interval | float | None) -> str:
    if figure is None:
        return "-"
    if isinstance(figure, Interval):
        return str(figure)
    return f"{figure:.3f}"


def step_finding(ranking: Ranking) -> str:
    """Whether a step's first choice is shown to be the best."""
    others = ranking.standings[1:]
    if ranking.winner:
        return f"yes, by {others[0].behind}"
    if all(each.tied for each in others):
        return "tied with every other"
    return f"tied with {sum(each.tied for each in others)} of the other {len(others)}"


def subgroup_sets(summary: Summary) -> dict[str, dict[str, Subgroups]]:
    """The subgroups of each set of rows that has any, under words that say which rows."""
    sets = {"in the held-out rows": summary.subgroups}
    if summary.test:
        sets["on the external test"] = summary.test.subgroups
    sets |= {f"on {n}": each.subgroups for n, each in summary.cohorts.items() if each.evaluation}
    return {where: analyses for where, analyses in sets.items() if analyses}


def subgroup_scope(summary: Summary) -> str:
    """A sentence to append, if any subgroup's patients were ranked within sites or cohorts."""
    effects = [
        each.site_effect for each in (summary, summary.test, *summary.cohorts.values()) if each
    ]
    if not any(effect and effect.within_sites for effect in effects):
        return ""
    title = summary.outcome.headline_metric.title
    return f" Where the overall {title} is within sites or cohorts, so is that of a subgroup."


def subgroup_name(given: str, level: str) -> str:
    """
    >>> subgroup_name("age>=65", "< 65"), subgroup_name("sex", "F")
    ('age < 65', 'sex: F')
    """
    if re.match(r"[<>]=? ", level):
        return f"{re.sub(r'[<>≤≥]=? *[-+.0-9]+$', '', given).strip()} {level}"
    return f"{given}: {level}"


def is_confounded(effect: SiteEffect | None) -> bool:
    return effect is not None and not effect.within_sites


def internal_findings(summary: Summary) -> Iterator[str]:
    """What else the held-out rows showed, and how the model did against each other one."""
    outcome = summary.outcome
    yield from _sites(summary.site_effect, outcome, "site")
    if summary.complete_cases:
        yield _complete_cases(summary, summary.complete_cases)
    if summary.permutations:
        yield permutation_text(summary.permutations, outcome)
    if values := [each[outcome.headline] for each in summary.repeats if outcome.headline in each]:
        yield (
            f"Over {len(values)} repeats of the folds the {outcome.headline_metric.title} ran from "
            f"{min(values):.3f} to {max(values):.3f}; the estimate is their mean."
        )
    yield from (_against(summary, each, summary.rows) for each in summary.comparisons)


def findings_of_test(summary: Summary) -> Iterator[str]:
    outcome = summary.outcome
    if test := summary.test:
        unit = unit_of(summary, test)
        figure = headline_figure(test, outcome, unit) + against_chance(test.estimate, outcome)
        yield f"On {test.groups:,} external test patients{name_of_test(summary)} it had {figure}."
        if is_confounded(test.site_effect) and test.estimate[outcome.headline]:
            yield f"There, the {unit} and the outcome cannot be told apart."
        yield from _sites(test.site_effect, outcome, unit)
        for each in test.comparisons:
            yield _against(summary, each, test.rows, "There, it")


def subgroup_findings(summary: Summary) -> Iterator[str]:
    title = summary.outcome.headline_metric.title
    for where, analyses in subgroup_sets(summary).items():
        for given, analysis in analyses.items():
            if analysis.p is not None and analysis.p < SIGNIFICANT:
                yield f"The {title} differed by {given} {where} ({p_text(analysis.p)})."


def has_several_tests(summary: Summary) -> bool:
    return sum(not cohort.evaluation for cohort in summary.cohorts.values()) > 1


def unit_of(summary: Summary, scores: Summary | Subset) -> str:
    """What these patients were ranked within, if they were."""
    if scores is summary.test and has_several_tests(summary):
        return "cohort"
    return "site"


def rival_name(summary: Summary, other: Comparison) -> str:
    """Another model's name in a sentence."""
    outcome = summary.outcome
    plain = f"plain {outcome.baseline_title}"
    if summary.command == "finetune":
        plain = f"{outcome.baseline_title} on the frozen network"
    title = title_of(other.key, outcome)
    names = {BASELINE: plain, VIEW: f"a model of the {title}", SIZE: "the region's size alone"}
    return names.get(other.kind, title)


def _complete_cases(summary: Summary, complete: Subset) -> str:
    gaps = f"{1 - complete.rows / summary.rows:.0%} of the rows have missing values"
    if complete.estimate[summary.outcome.headline] is None:
        return f"{gaps}, and the {complete.rows:,} others are too few for an estimate of their own."
    figure = headline_figure(complete, summary.outcome)
    return f"{gaps}. In the {complete.rows:,} complete ones, it had {figure}."


def rows_text(count: int) -> str:
    return (
        f"This model holds {counted(count, 'training row')}. Share it only where you could share "
        "the data."
    )


def cohort_finding(outcome: Outcome, name: str, cohort: ExternalCohort) -> str:
    figure = headline_figure(cohort, outcome)
    if cohort.estimate[outcome.headline] is None:
        figure = f"no {outcome.headline_metric.title}, as the cohort has too few {outcome.scarce}"
    else:
        figure += against_chance(cohort.estimate, outcome)
    later = ""
    if cohort.evaluation:
        later = ", scored after the search"
    text = f"On {name} ({counted(cohort.groups, 'patient')}{later}) it had {figure}."
    if is_confounded(cohort.site_effect) and cohort.estimate[outcome.headline]:
        text += " There, the site and the outcome cannot be told apart."
    return text


def cohort_cautions(summary: Summary, names: Names, name: str) -> Iterator[str]:
    cohort = summary.cohorts[name]
    yield from calibration_faults(summary.outcome, names, cohort, f"on {name}")
    if cohort.evaluation and (count := cohort.evaluation.searches) > 1:
        yield (
            f"{count:,} searches have been scored on the rows of {name}. Report that number: the "
            "best of several is too optimistic."
        )


def evaluation_notes(cohort: ExternalCohort) -> list[str]:
    if cohort.evaluation is None:
        return []
    excluded = cohort.evaluation.excluded.items()
    lines = [f"Left out ({why.lower()}): {counted(rows, 'row')}." for why, rows in excluded]
    return lines + cohort.evaluation.notes


def permutation_text(test: PermutationTest, outcome: Outcome) -> str:
    count = len(test.values)
    return (
        f"Of {counted(count, 'search', 'searches')} on shuffled outcomes, "
        f"{round(test.p * (count + 1)) - 1:,} reached that {outcome.headline_metric.title}: "
        f"permutation p = {test.p:.{3 if test.p >= 0.001 else 5}f}."
    )


def _sites(effect: SiteEffect | None, outcome: Outcome, unit: str) -> Iterator[str]:
    title = outcome.headline_metric.title
    if effect and effect.within_sites:
        yield (
            f"That {title} compares only patients of the same {unit}. With the {unit}s "
            f"pooled it is {figure_text(effect.pooled)}, and the {unit} alone gives "
            f"{figure_text(effect.site_alone)}."
        )
    elif effect and effect.site_alone:
        yield f"The {unit} alone gives {with_article(title)} of {effect.site_alone}."


def cautions(summary: Summary, names: Names, uses: Uses) -> Iterator[str]:
    outcome = summary.outcome
    if summary.unstable:
        yield unstable_text(outcome)
    if beats_chance(summary.estimate, outcome) and not is_confounded(summary.site_effect):
        yield from calibration_faults(outcome, names, summary, "in the held-out rows")
    if summary.test and not has_several_tests(summary):
        yield from calibration_faults(outcome, names, summary.test, "on the external test")
    for name in summary.named_cohorts:
        yield from cohort_cautions(summary, names, name)
    if max(uses.rows, uses.test) > 1:
        yield f"{uses_text(uses)} Report that number: the best of several is too optimistic."


def unstable_text(outcome: Outcome) -> str:
    return f"Unstable: there are fewer than {STABLE_PATIENTS} held-out {outcome.scarce}."


def calibration_faults(
    outcome: Outcome, names: Names, results: Summary | Subset, where: str
) -> Iterator[str]:
    advice = "Do not quote them without recalibrating on new patients (automed recalibrate)."
    if not beats_chance(results.estimate, outcome):
        advice = "Recalibrating is no remedy, as the model is not shown to rank these patients."
    for name, check in results.calibration.items():
        faults = []
        slope = check.estimate["calibration_slope"]
        if check.is_shifted:
            direction = "low"
            if check.mean_risk > check.observed:
                direction = "high"
            faults.append(
                f"too {direction}: the mean risk was "
                f"{check.mean_risk:.2f}, against {check.observed:.2f} observed"
            )
        if slope and check.is_tilted:
            spread = "too close together"
            if slope.high < 0:
                spread = "reversed"
            elif slope.low < 0:
                spread = "not shown to follow the outcome"
            elif slope.value < 1:
                spread = "too extreme"
            faults.append(
                f"{spread}: the slope was "
                f"{slope.value:z.2f} ({slope.low:z.2f} to {slope.high:z.2f}), where 1 is ideal"
            )
        if faults:
            yield (
                f"Calibration fails {where}. The {outcome.risks_title(name, names.titles)} were "
                f"{'; and '.join(faults)}. {advice}"
            )


def uses_text(uses: Uses) -> str:
    """
    >>> uses_text(Uses(rows=3, test=1))
    'These rows have been used by 3 searches, and this test set by 1.'
    """
    test = ""
    if uses.test:
        test = f", and this test set by {uses.test:,}"
    return f"These rows have been used by {counted(uses.rows, 'search', 'searches')}{test}."


def with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'AEIOU' or noun == 'R²' else 'a'} {noun}"


def headline_figure(results: Summary | Subset, outcome: Outcome, unit: str = "site") -> str:
    figure = results.estimate[outcome.headline]
    title = outcome.headline_metric.title
    if figure is None:
        return f"no {title}, because there are no {outcome.scarce}"
    where = ""
    if results.site_effect and results.site_effect.within_sites:
        where = f" within {unit}s"
    interval = f"95% interval {figure.low:.3f} to {figure.high:.3f}"
    return f"{with_article(title)} of {figure.value:.3f}{where} ({interval})"


def _against(summary: Summary, other: Comparison, rows: int, subject: str = "It") -> str:
    outcome = summary.outcome
    name = rival_name(summary, other)
    figure = other.estimate[outcome.headline]
    if other.lead is None or figure is None:
        return f"{subject} could not be compared with {name}: there are too few {outcome.scarce}."
    where = ""
    if other.kind == COMPARATOR and other.rows < rows:
        where = f" on the {other.rows:,} rows with a reading"
    metric = outcome.headline_metric
    text = (
        f"{subject} was {STANDINGS[other.lead.sign * metric.sign]} {name}, which had "
        f"{with_article(metric.title)} of {figure.value:.3f}{where}: difference {other.lead}."
    )
    if other.kind == COMPARATOR and outcome.reversed_readings and metric.is_below_chance(figure):
        text += " The readings seem reversed: check whether high or low values are suspicious."
    if other.cut_off:
        text += f" A positive reading was {other.cut_off}."
    for key, pair in other.mcnemar.items():
        text += (
            f" {outcome.metrics[key].title}: the model {pair.model:.0%}, "
            f"{split_key(other.key)[1]} {pair.comparator:.0%} (McNemar's test, {p_text(pair.p)})."
        )
    return text
