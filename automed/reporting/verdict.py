"""The answer in one minute: a headline, a few sentences and one table, for every interface."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from automed.facts.cohort import Names
from automed.facts.estimates import COMPARATOR, CalibrationCheck, Subset, Uses, split_key
from automed.reporting.blocks import Shown, Table
from automed.reporting.findings import (
    STANDINGS,
    beats_chance,
    cautions,
    has_several_tests,
    headline_figure,
    is_confounded,
    name_of_test,
    rival_name,
    subgroup_findings,
    title_of,
    unit_of,
    unstable_text,
)
from automed.results.record import Summary
from automed.tables.names import counted, joined

MOST_WORDS = 100  # With the table's note.
_TABLE_NOTE = "With 95% intervals; n counts patients."
_MORE = "The report's Results say more."
_LARGE_FALL = 0.05  # In the AUC or the C-index.
_LARGE_SHIFT = math.log(2)  # In the log-odds of all risks.


@dataclass(frozen=True)
class Verdict:
    """``sentences`` follow the headline, and ``warnings`` come last."""

    headline: str
    is_warning: bool
    sentences: list[str]
    warnings: list[str]
    table: Table


class _Trouble(NamedTuple):
    """What went wrong in one cohort. The lowest ``rank`` is the worst."""

    rank: int
    brief: str
    details: str

    @property
    def text(self) -> str:
        return f"{self.brief} {self.details}"


def verdict_of(summary: Summary, names: Names, uses: Uses) -> Verdict:
    """The worst news is the headline. Other sentences are added, by importance, while they fit."""
    warning = headline_warning(summary)
    headline = warning or _good_news(summary, names)
    troubles = [each.brief for each in _troubles(summary) if each.text != headline]
    wanted = [(text, False) for text in _standing(summary)]
    wanted += [(text, True) for text in [*troubles, *_cautions(summary, uses)]]
    wanted += [(text, False) for text in subgroup_findings(summary)]
    if not (warning or has_several_tests(summary)):
        scores = (summary.test or summary).estimate
        values = {name: figure.value for name, figure in scores.items() if figure}
        wanted.append((summary.outcome.in_practice(values), False))

    room = MOST_WORDS - len(f"{headline} {_TABLE_NOTE} {_MORE}".split())
    sentences: list[str] = []
    warnings: list[str] = []
    has_more = False
    for text, is_warning in wanted:
        if len(text.split()) > room:
            has_more = True
        elif text:
            (warnings if is_warning else sentences).append(text)
            room -= len(text.split())
    if has_more:
        (warnings or sentences).append(_MORE)
    return Verdict(headline, bool(warning), sentences, warnings, _table(summary, names))


def all_warnings(summary: Summary, names: Names) -> list[str]:
    """What anyone who uses the model must be told."""
    return list(filter(None, [headline_warning(summary), *cautions(summary, names, summary.uses)]))


def headline_warning(summary: Summary) -> str | None:
    """The headline, if it is bad news."""
    outcome = summary.outcome
    figure = headline_figure(summary, outcome)
    if is_confounded(summary.site_effect):
        return (
            "The site and the outcome cannot be told apart: each site holds one class, or nearly. "
            f"The model had {figure}, but it may only recognise the site, such as its scanner. Add "
            "patients of each class from the same sites."
        )
    if not beats_chance(summary.estimate, outcome):
        if (chance := outcome.headline_metric.chance) is not None:
            figure += f", where chance gives {chance:g}"
        where = ""
        if summary.cohorts:
            where = " in internal validation"
        return (
            f"The model is not shown to be better than chance{where}: {figure}. "
            "Do not rely on its predictions or on any features that it chose."
        )
    return next((each.text for each in _troubles(summary)), None)


def _good_news(summary: Summary, names: Names) -> str:
    outcome = summary.outcome
    task = outcome.task(names.outcome, names.titles)
    if (test := summary.test) and test.estimate[outcome.headline]:
        figure = headline_figure(test, outcome, unit_of(summary, test))
        patients = counted(test.groups, "external patient") + name_of_test(summary)
        return f"On {patients}, the model {task} with {figure}."
    figure = headline_figure(summary, outcome)
    return f"On patients that it had not seen, the model {task} with {figure}."


def _troubles(summary: Summary) -> list[_Trouble]:
    """Of the external test, of each external cohort and of each training site; the worst first."""
    outcome = summary.outcome
    found: list[_Trouble] = []
    if summary.test:
        found += _trouble_in(
            summary, summary.test, f"the external test{name_of_test(summary)}", stands_alone=True
        )
    of_all = [each.rank for each in found]
    for name, cohort in summary.named_cohorts.items():
        is_later = cohort.evaluation is not None
        own = _trouble_in(summary, cohort, f"the external test on {name}", stands_alone=is_later)
        found += [each for each in own if is_later or each.rank not in of_all]
    for name, site in summary.sites.items():
        figure = site.estimate[outcome.headline]
        if figure and outcome.headline_metric.is_below_chance(figure):
            details = f"The model had {headline_figure(site, outcome)} there."
            found.append(_Trouble(5, f"At site {name}, {outcome.below_chance}.", details))
    return sorted(found, key=lambda each: each.rank)


def _trouble_in(
    summary: Summary, cohort: Subset, where: str, stands_alone: bool
) -> Iterator[_Trouble]:
    """One of several test cohorts may be too small to confirm anything, and that is no news."""
    outcome = summary.outcome
    metric = outcome.headline_metric
    there, here = (each.estimate[outcome.headline] for each in (cohort, summary))
    if there is None or here is None:
        return
    unit = unit_of(summary, cohort)
    figure = headline_figure(cohort, outcome, unit)
    figures = f"It had {figure}, against {here.value:.3f} internally."
    fall = metric.sign * (here.value - there.value)
    margin = math.hypot(here.high - here.low, there.high - there.low) / 2
    is_at_chance = not beats_chance(cohort.estimate, outcome)

    if metric.is_below_chance(there):
        brief = f"The model failed {where}: {outcome.below_chance}."
        yield _Trouble(0, brief, f"{figures} Check how the outcome is coded there.")
    elif is_at_chance and fall > 0 and not there.low <= here.value <= there.high:
        details = f"{figures} That is not shown to beat chance. Do not use it there."
        yield _Trouble(1, f"The model failed {where}.", details)
    elif is_confounded(cohort.site_effect):
        brief = f"In {where}, the {unit} and the outcome cannot be told apart."
        yield _Trouble(2, brief, f"{figures} It may only recognise the {unit}.")
    elif fall > max(margin, _LARGE_FALL):
        yield _Trouble(2, f"The model did clearly worse in {where} than internally.", figures)
    elif is_at_chance and stands_alone:
        brief = f"The model is not shown to beat chance in {where}."
        yield _Trouble(4, brief, f"{figures} More external patients are needed.")
    elif off := [name for name, check in cohort.calibration.items() if _is_far_off(check)]:
        check = cohort.calibration[off[0]]
        risk = "risk"
        if len(cohort.calibration) > 1:
            titles = [str(name) for name in outcome.names]
            risk = outcome.risks_title(off[0], titles).replace("risks", "risk", 1)
        risks = f"The mean {risk} was {check.mean_risk:.0%}, against {check.observed:.0%} observed."
        values = {name: each.value for name, each in cohort.estimate.items() if each}
        if "sensitivity" in values and summary.threshold is not None:
            risks += f" {outcome.in_practice(values)}"
        details = f"{risks} {figures} Do not use it there without recalibrating."
        yield _Trouble(3, f"The risks shifted greatly in {where}.", details)


def _is_far_off(check: CalibrationCheck) -> bool:
    shift = check.estimate["calibration_intercept"]
    return shift is not None and check.is_shifted and abs(shift.value) >= _LARGE_SHIFT


def _standing(summary: Summary) -> Iterator[str]:
    """One sentence on all other models, on the external test if there is one."""
    metric = summary.outcome.headline_metric
    rivals: dict[int, list[str]] = {}
    for other in (summary.test or summary).comparisons:
        if other.lead:
            rivals.setdefault(other.lead.sign * metric.sign, []).append(rival_name(summary, other))
    parts = [
        f"{STANDINGS[sign]} {joined(rivals[sign], 'and' if sign else 'or')}"
        for sign in sorted(rivals, reverse=True)
    ]
    if parts:
        subject = "It"
        if summary.test:
            subject = f"Externally{name_of_test(summary)}, it"
        yield f"{subject} was {', and '.join(parts)}."


def _cautions(summary: Summary, uses: Uses) -> Iterator[str]:
    outcome = summary.outcome
    if summary.unstable:
        yield unstable_text(outcome)
    for other in summary.comparisons:
        figure = other.estimate[outcome.headline]
        is_reading = other.kind == COMPARATOR and outcome.reversed_readings
        if is_reading and figure and outcome.headline_metric.is_below_chance(figure):
            yield f"The readings of {split_key(other.key)[1]} seem reversed."
    sets: dict[str, Summary | Subset] = {"internally": summary}
    if summary.test and not has_several_tests(summary):
        sets["on the external test"] = summary.test
    sets |= {f"on {name}": cohort for name, cohort in summary.named_cohorts.items()}
    off = []
    for where, each in sets.items():
        checks = each.calibration.values()
        is_said = each is not summary and any(map(_is_far_off, checks))
        is_off = any(check.is_shifted or check.is_tilted for check in checks)
        if is_off and not is_said and beats_chance(each.estimate, outcome):
            off.append(where)
    if off:
        yield f"Calibration fails {joined(off)}."
    later = (each.evaluation.searches for each in summary.cohorts.values() if each.evaluation)
    if (searches := max([uses.test, *later])) > 1:
        yield f"{searches:,} searches have used the same external patients: report that number."
    elif uses.rows > 1:
        yield f"{uses.rows:,} searches have used the training patients: report that number."


def _table(summary: Summary, names: Names) -> Table:
    outcome = summary.outcome
    rows: list[tuple] = []

    def add(title: str, scores: Summary | Subset, with_rivals: bool) -> None:
        if scores.site_effect and scores.site_effect.within_sites:
            title += f", within {unit_of(summary, scores)}"
        rows.append((title, scores.groups, scores.estimate[outcome.headline], ""))
        for other in scores.comparisons if with_rivals else []:
            lead = other.lead and Shown(other.lead, other.lead.with_interval)
            figure = other.estimate[outcome.headline]
            rows.append((f"vs {title_of(other.key, outcome)}", "", figure, lead))

    add("Internal", summary, with_rivals=True)
    if summary.test:
        add(f"External{name_of_test(summary)}", summary.test, with_rivals=True)
    for name, cohort in summary.named_cohorts.items():
        add(name, cohort, with_rivals=False)
    headings = ["Validation", "n", outcome.headline_metric.title, f"Lead of {names.model}"]
    return Table("verdict", _TABLE_NOTE, pd.DataFrame(rows, columns=headings))
