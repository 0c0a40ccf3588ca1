"""What a diagnosis says about itself in the terminal, the report and the reading page."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit

from automed.facts.estimates import Label
from automed.outcomes.threshold import ThresholdRule
from automed.outcomes.wording import (
    CALIBRATION_IDEALS,
    WILSON_INTERVALS,
    PageFields,
    Reading,
    ShownReading,
    Wording,
)
from automed.tables.levels import in_natural_order, looks_graded
from automed.tables.names import listing

_MOST_CLASSES_OF_AN_EVENT = 3  # Censored, the event, and a competing event.


def class_lines(
    target: str, counts: Mapping[str, int], positive: Label | None, is_guessed: bool
) -> list[str]:
    """The classes with their rows and then, of two, the positive one."""
    listed = listing((f"{name} ({rows:,})" for name, rows in counts.items()), 10)
    lines = [f"Classes in '{target}': {listed}."]
    if positive is not None:
        lines.append(f"Positive class: {positive}.")
    if is_guessed:
        other = next(name for name in counts if name != str(positive))
        if " " in other:
            other = f'"{other}"'
        lines[-1] += f" That is a guess; --positive {other} changes it."
    return lines


class ClassWording(Wording):
    guessed: bool

    learner_title = "classifier"
    baseline_title = "logistic regression"
    calibration_title = "Platt calibration"
    headline_meaning = (
        "The AUC is the chance that a patient with the diagnosis gets a higher risk than one "
        "without: 0.5 is chance and 1 is perfect."
    )
    strata_title = "class"
    site_weights = "by its number of cases times its share of controls"
    scarce = "patients in a class"
    comparable = "patients in each of two classes"
    intervals_method = WILSON_INTERVALS
    counted_events = "of the rarest class"
    known_when = "before the diagnosis"
    no_cases = None

    @property
    def is_binary(self) -> bool:
        return len(self.names) == 2

    @property
    def first_scored(self) -> int:
        """Of two classes only the positive one has a score. Of more, each has one."""
        if self.is_binary:
            return 1
        return 0

    def definition(self, target: str, labels: np.ndarray) -> list[str]:
        counts = dict(zip(map(str, self.names), np.bincount(labels).tolist(), strict=True))
        positive = None
        if self.is_binary:
            positive = self.names[1]
        lines = class_lines(target, counts, positive, self.guessed)
        if looks_graded(list(counts)):
            order = ",".join(in_natural_order(counts))
            lines.append(
                f'They look like grades, but their order is not used. To use it: --order "{order}".'
            )
        return lines

    def methods_definition(self, name: str, titles: list[str]) -> str:
        if not self.is_binary:
            return f"The outcome was {name}, in {len(titles)} classes."
        positive = titles[1].removeprefix(f"{name} = ")
        return f"The outcome was {name}, and its positive class was {positive}."

    def methods(self, labels: np.ndarray, groups: np.ndarray, variance_factor: float) -> str:
        if self.is_binary:
            return ""
        return (
            "The AUC, sensitivity, specificity and predictive values are means over the classes, "
            "each against the rest. Odds ratios compare each class with the first."
        )

    def follow_up_hint(self, time_column: str) -> str:
        if len(self.names) > _MOST_CLASSES_OF_AN_EVENT:
            return ""
        return (
            f"If the target is an event and '{time_column}' is its follow-up time, use --duration "
            f'"{time_column}": as a class, patients who were followed only briefly count as free '
            "of the event."
        )

    def too_few(self, stratum: int, patients: int, needed: int) -> str:
        return (
            f"Class '{self.names[stratum]}' has too few patients ({patients}): the folds need "
            f"{needed}. Add patients, or merge or leave out that class."
        )

    def task(self, target: str, titles: list[str]) -> str:
        if self.is_binary:
            return f"distinguished {titles[1]} from {titles[0]}"
        return f"distinguished the {len(titles)} classes of {target}"

    def in_practice(self, values: Mapping[str, float]) -> str:
        if self.is_binary and {"sensitivity", "specificity"} <= set(values):
            return (
                f"It detected {values['sensitivity']:.0%} of the cases (sensitivity) and cleared "
                f"{values['specificity']:.0%} of the others (specificity)."
            )
        if "accuracy" in values:
            return f"It predicted the correct class in {values['accuracy']:.1%} of rows."
        return ""

    def metrics_note(self, is_within_sites: bool, per_patient: str) -> str:
        sentences = []
        if is_within_sites:
            sentences.append(
                "The AUC compares patients within sites; the others are over all sites."
            )
        if not self.is_binary:
            sentences.append("All but accuracy are means over the classes, one against the rest.")
        if per_patient:
            sentences.append(per_patient)
        sentences.append("A lower Brier score is better.")
        if self.is_binary:
            sentences.append(CALIBRATION_IDEALS)
        return " ".join(sentences)

    def per_patient_note(self) -> str:
        note = "A patient's risk is the mean over their rows"
        if self.is_binary:
            note += ", and one positive row makes them positive"
        return f"{note}."

    def risks_title(self, event: str, titles: list[str]) -> str:
        if self.is_binary:
            return "risks"
        return f"risks of {titles[list(map(str, self.names)).index(event)]}"

    def target_titles(self, titles: list[str]) -> list[str]:
        return [f"{title} against the rest" for title in titles[self.first_scored :]]

    def score_titles(self, titles: list[str]) -> list[str]:
        return [f"log-odds of {title}" for title in titles[self.first_scored :]]

    def score_text(self, score: float) -> str:
        return f"{score:z.2f} (risk {np.clip(expit(score), 0.001, 0.999):.1%})"

    def threshold_text(self, threshold: float) -> str:
        return f"Positive at a risk of {threshold:.3f} or more"

    def threshold_method(self, rule: ThresholdRule, threshold: float | None, rows: str) -> str:
        if threshold is None:
            return "The most likely class was predicted."
        if rule.fixed is not None:
            return f"The threshold was fixed at a risk of {threshold:g}."
        if rule.sensitivity:
            aim = f"reach a sensitivity of {rule.sensitivity:g}"
        elif rule.specificity:
            aim = f"keep a specificity of {rule.specificity:g}"
        else:
            aim = "maximise Youden's index (Youden, 1950)"
        return f"Its threshold, {threshold:.3f}, was set to {aim} in {rows}."

    def page_fields(self, target: str, titles: list[str], columns: list[str]) -> PageFields:
        page = super().page_fields(target, titles, columns)
        *page.figure_columns, page.decision_column = columns
        page.is_share = True
        page.figure_heading = "Probability"
        page.decision_heading = "Predicted class"
        if self.is_binary:
            page.positive = str(self.names[1])
            page.figure_heading = f"Risk of {titles[1]}"
        return page

    def reading(self, predicted: np.ndarray, predicted_class: int) -> Reading:
        probabilities = dict(zip(map(str, self.names), predicted.tolist(), strict=True))
        return Reading(probabilities=probabilities, called=str(self.names[predicted_class]))

    def leading_risk(self, reading: Reading) -> float | None:
        if self.is_binary:
            return reading.probabilities[str(self.names[1])]
        return None

    def shown(self, reading: Reading, threshold: float | None, page: PageFields) -> ShownReading:
        predicted = page.titles[reading.called]
        if page.positive is None:
            return ShownReading(
                figure=reading.probabilities[reading.called],
                words=f" for {predicted}",
                shares=reading.probabilities,
                decision=("Predicted class: ", predicted, ", the likeliest."),
                explained=f"probability of {predicted}",
            )
        side = "below"
        if reading.called == page.positive:
            side = "at or above"
        reason = f". The risk is {side} the model's threshold of {threshold:.1%}."
        return ShownReading(
            figure=reading.probabilities[page.positive],
            words=f" risk of {page.titles[page.positive]}",
            threshold=threshold,
            decision=("Predicted class: ", predicted, reason),
            explained=f"probability of {page.titles[page.positive]}",
        )
