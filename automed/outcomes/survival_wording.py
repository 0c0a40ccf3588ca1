"""What a time to event says about itself in the terminal, the report and the reading page."""

from collections.abc import Mapping, Sequence

import numpy as np

from automed.facts.cohort import event_title
from automed.outcomes.follow_up import Times
from automed.outcomes.survival_metrics import horizons_of
from automed.outcomes.threshold import ThresholdRule
from automed.outcomes.wording import (
    CALIBRATION_IDEALS,
    WILSON_INTERVALS,
    PageFields,
    Reading,
    ShownReading,
    Wording,
)
from automed.statistics.survival import first_events, is_censored, median_follow_up, time_text
from automed.tables.names import counted, joined

RISK_GROUPS = ("low", "high")
_BY_CAUSE = "Learners and both C-indices treated competing events as censored."
_BY_INCIDENCE = (
    "With competing events, all learners and both C-indices kept those patients at risk with "
    "censoring weights (Wolbers et al., 2009), so that they concern the cumulative incidence. "
    "The ratios of single predictors are then subdistribution hazard ratios, with Breslow's ties."
)


class SurvivalWording(Wording):
    duration: str
    horizons: Sequence[float]
    event: dict[str, str]
    censored: dict[str, str]
    competing: dict[str, str]
    time_unit: str
    by_incidence: bool

    baseline_title = "ridge Cox regression"
    headline_meaning = (
        "The C-index is the chance that, of two patients, the one who has the event sooner gets "
        "the higher score: 0.5 is chance and 1 is perfect."
    )
    calibration_title = "Cox calibration"
    strata_title = "event"
    site_weights = "by its comparable pairs over its number of rows"
    scarce = "events"
    comparable = "patients with the event, and as many with none or a later one"
    intervals_method = WILSON_INTERVALS
    counted_events = "with the event"
    known_when = "when follow-up begins"
    shows_baseline_metrics = True
    no_cases = "A survival model saves no cases, as their follow-up is not known yet."

    @property
    def times(self) -> Times:
        raise NotImplementedError

    def definition(self, target: str, labels: np.ndarray) -> list[str]:
        kinds = [
            ("the event", self.event, labels["event"]),
            ("censored", self.censored, is_censored(labels)),
            ("a competing event", self.competing, labels["competing"]),
        ]
        meanings = "; ".join(
            f"{' or '.join(values.values())} is {meaning} ({rows.sum():,} rows)"
            for meaning, values, rows in kinds
            if values
        )
        time = labels["time"]
        horizons = ", ".join(map(time_text, self.horizons))
        longest = self.time_title(f"{time.max():g}")
        return [
            f"In '{target}', {meanings}.",
            f"Times in {self.times} run from {time.min():g} to {longest}. "
            f"Risks are given at {horizons} (--horizon).",
        ]

    def target_titles(self, titles: list[str]) -> list[str]:
        return ["the martingale residuals"]

    def risks_title(self, event: str, titles: list[str]) -> str:
        return f"risks at {self.time_title(event)}"

    @property
    def effects_note(self) -> str:
        if not self.by_incidence:
            return ""
        return (
            " They are subdistribution hazard ratios (Fine and Gray, 1999): a predictor that "
            "hastens the competing event has one below 1, without being protective."
        )

    def time_title(self, time: str) -> str:
        return f"{time} {self.time_unit}".strip()

    def selection_note(self, selectors: list[str]) -> str:
        if not (others := [title for title in selectors if title != "Lasso-Cox"]):
            return ""
        return (
            f"For {joined(others)}, the target was the martingale residuals of a model without "
            "features (Therneau et al., 1990)."
        )

    def task(self, target: str, titles: list[str]) -> str:
        return f"ranked the patients by their time to the event ({event_title(titles[1])})"

    def in_practice(self, values: Mapping[str, float]) -> str:
        ratios = [
            f"{values[key]:.2f} times those predicted by {horizon.title}"
            for horizon in horizons_of(self.horizons, self.time_unit)
            if (key := horizon.key("calibration_ratio")) in values
        ]
        if not ratios:
            return ""
        return f"The observed events were {', and '.join(ratios)}."

    def threshold_text(self, threshold: float) -> str:
        return f"High risk at a score of {threshold:z.3f} or more"

    def threshold_method(self, rule: ThresholdRule, threshold: float | None, rows: str) -> str:
        return f"Its two risk groups were cut at {threshold:z.3f}, the median score of {rows}."

    def methods_definition(self, name: str, titles: list[str]) -> str:
        text = f"The outcome was the time to the event ({event_title(titles[1])})"
        if self.time_unit:
            text += f", in {self.time_unit}"
        if self.competing:
            text += f", with the value {' or '.join(self.competing.values())} as a competing event"
        if self.times.start:
            text += f". It ran from {self.times}"
        elif len(self.times.ends) > 1:
            text += f". It was taken from {self.times}"
        return f"{text}."

    def methods(self, labels: np.ndarray, groups: np.ndarray, variance_factor: float) -> str:
        horizons = self.time_title(joined([time_text(each) for each in self.horizons]))
        risk_model = "Cox model"
        if self.competing:
            risk_model = "subdistribution hazard model (Fine and Gray, 1999)"
        widened = ""
        if variance_factor > 1:
            widened = f", with variances multiplied by {variance_factor:.2f}"
        sentences = [
            "Cox models (Cox, 1972) were trained with Breslow's method for tied times, and "
            "reported hazard ratios use Efron's (Efron, 1977).",
            f"Risks at {horizons} came from a {risk_model} of the cross-validated score of "
            "the training rows.",
            "The C-index is Harrell's (Harrell et al., 1996). Uno's C up to the last horizon (Uno "
            "et al., 2011), the cumulative/dynamic AUC, the Brier score (Graf et al., 1999), "
            "calibration and net benefit were weighted by the inverse of the scored patients' "
            "Kaplan-Meier estimate of censoring.",
            f"The risk groups were compared by the log-rank test and a Cox hazard ratio{widened}.",
        ]
        if self.competing:
            sentences.append(_BY_INCIDENCE if self.by_incidence else _BY_CAUSE)
            sentences.append(
                "The comparison of risk groups treated competing events as censored. Risks are "
                "cumulative incidences, and at a horizon a patient with a competing event counted "
                "as a control."
            )
        return " ".join(sentences)

    def follow_up_text(self, labels: np.ndarray, groups: np.ndarray) -> str:
        labels = labels[first_events(labels, groups)]
        ends = f"{labels['event'].sum():,} had the event"
        if self.competing:
            ends += f", {labels['competing'].sum():,} a competing event"
        length = "not reached, as few were censored"
        if (median := median_follow_up(labels)) is not None:
            length = self.time_title(_rounded(median))
        longest = self.time_title(_rounded(labels["time"].max()))
        if not self.time_unit:
            longest += f", in the unit of {self.duration}"
        return (
            f"Of {counted(len(labels), 'patient')}, {ends}, and {is_censored(labels).sum():,} were "
            f"censored. The median follow-up by reverse Kaplan-Meier was {length}, and the longest "
            f"was {longest}."
        )

    def metrics_note(self, is_within_sites: bool, per_patient: str) -> str:
        note = (
            "The C-index is Harrell's. The others are weighted for censoring, and Uno's C counts "
            f"events before the last horizon. A lower Brier score is better. {CALIBRATION_IDEALS}"
        )
        if is_within_sites:
            note += " Both C's and the AUC compare patients within sites; the others do not."
        return note

    def score_titles(self, titles: list[str]) -> list[str]:
        return ["risk score"]

    def page_fields(self, target: str, titles: list[str], columns: list[str]) -> PageFields:
        event = event_title(titles[1])
        page = super().page_fields(target, titles, columns)
        for horizon in horizons_of(self.horizons):
            page.positive = horizon.key("risk")
            unit = self.time_unit or f"({self.duration})"
            page.titles[page.positive] = f"{event} by {time_text(horizon.time)} {unit}"
            page.figure_heading = f"Risk of {page.titles[page.positive]}"
            page.figure_columns = [page.positive]
        page.survival = True
        page.is_share = True
        page.decision_heading = "Risk group"
        page.decision_column = columns[-1]
        return page

    def reading(self, predicted: np.ndarray, predicted_class: int) -> Reading:
        return Reading(
            probabilities={
                horizon.key("risk"): predicted[horizon.column]
                for horizon in horizons_of(self.horizons)
            },
            called=RISK_GROUPS[predicted_class],
            risk_score=predicted[0],
        )

    def leading_risk(self, reading: Reading) -> float:
        return list(reading.probabilities.values())[-1]

    def shown(self, reading: Reading, threshold: float | None, page: PageFields) -> ShownReading:
        *earlier, (last, risk) = reading.probabilities.items()
        reason = (
            f": the risk score is {reading.risk_score:z.2f}, and the high-risk group begins at "
            f"{threshold:z.2f}, the median in training."
        )
        return ShownReading(
            figure=risk,
            words=f" risk of {page.titles[last]}",
            earlier_risks={page.titles[key]: each for key, each in earlier},
            decision=("", f"The {reading.called}-risk group", reason),
            explained=f"probability of {page.titles[last]}",
        )


def _rounded(time: float) -> str:
    if time < 100:
        return time_text(float(f"{time:.3g}"))
    return time_text(round(time))
