"""What a grade says about itself in the terminal, the report and the reading page."""

from collections.abc import Mapping

import numpy as np

from automed.outcomes.threshold import ThresholdRule
from automed.outcomes.wording import WILSON_INTERVALS, PageFields, Reading, ShownReading, Wording
from automed.tables.names import listing


class OrdinalWording(Wording):
    baseline_title = "proportional-odds regression"
    calibration_title = "proportional-odds calibration"
    headline_meaning = (
        "The C-index is the chance that, of two patients with different grades, the one with the "
        "higher grade gets the higher score: 0.5 is chance and 1 is perfect."
    )
    strata_title = "grade"
    site_weights = "by its pairs with different grades over its number of rows"
    scarce = "patients on the smaller side of the most even cut"
    comparable = "patients on each side of a cut"
    intervals_method = f"{WILSON_INTERVALS} That of kappa is a normal one."
    known_when = "before the grade"
    events_note = "Each grade or a higher one, against the lower ones"
    event_kind = "cut"
    shows_baseline_metrics = True
    no_cases = "A model of grades saves no cases, and is not retrained here."

    def definition(self, target: str, labels: np.ndarray) -> list[str]:
        counts = np.bincount(labels, minlength=len(self.names))
        grades = (f"{name} ({rows:,})" for name, rows in zip(self.names, counts, strict=True))
        return [f"Grades in '{target}', from the lowest: {listing(grades, 12)}."]

    def methods_definition(self, name: str, titles: list[str]) -> str:
        grades = ", ".join(title.removeprefix(f"{name} = ") for title in titles)
        return f"The outcome was {name}, in {len(titles)} ordered grades ({grades})."

    def selection_note(self, selectors: list[str]) -> str:
        if not selectors:
            return ""
        return "The selectors' target was each grade's mean rank."

    def methods(self, labels: np.ndarray, groups: np.ndarray, variance_factor: float) -> str:
        return (
            "Each learner gave one score; those that are regressors learned each grade's mean "
            "rank. A proportional-odds model (McCullagh, 1980) of the cross-validated score of the "
            "training rows gave each grade's probability. The C-index counts the pairs of patients "
            "with different grades, and kappa has quadratic weights. Discrimination and "
            "calibration were also assessed at each cut between two grades."
        )

    def threshold_method(self, rule: ThresholdRule, threshold: float | None, rows: str) -> str:
        return "The predicted grade was the median of the predicted distribution of grades."

    def too_few(self, stratum: int, patients: int, needed: int) -> str:
        return (
            f"Nearly all patients have one grade, and only {patients} have another: the folds need "
            f"{needed}. Add patients."
        )

    def task(self, target: str, titles: list[str]) -> str:
        return f"ranked the patients by {target}"

    def in_practice(self, values: Mapping[str, float]) -> str:
        if not {"accuracy", "within_one"} <= set(values):
            return ""
        return (
            f"The predicted grade was right in {values['accuracy']:.0%} of rows, and within one "
            f"grade in {values['within_one']:.0%}."
        )

    def metrics_note(self, is_within_sites: bool, per_patient: str) -> str:
        note = "Kappa has quadratic weights. A lower ranked probability score is better."
        if is_within_sites:
            note += " The C-index and each AUC compare patients within sites; the others do not."
        return note

    def risks_title(self, event: str, titles: list[str]) -> str:
        return f"risks of {self.event_titles(titles)[event]}"

    def event_titles(self, titles: list[str]) -> dict[str, str]:
        return {name: f"{title} or higher" for name, title in super().event_titles(titles).items()}

    def target_titles(self, titles: list[str]) -> list[str]:
        return ["the grades' mean ranks"]

    def score_titles(self, titles: list[str]) -> list[str]:
        return ["log-odds of a higher grade"]

    def page_fields(self, target: str, titles: list[str], columns: list[str]) -> PageFields:
        page = super().page_fields(target, titles, columns)
        _, *page.figure_columns, page.decision_column = columns
        page.is_share = True
        page.figure_heading = "Probability of the likeliest grade"
        page.decision_heading = "Predicted grade"
        return page

    def reading(self, predicted: np.ndarray, predicted_class: int) -> Reading:
        return Reading(
            probabilities=dict(zip(map(str, self.names), predicted[1:].tolist(), strict=True)),
            called=str(self.names[predicted_class]),
            risk_score=predicted[0],
        )

    def shown(self, reading: Reading, threshold: float | None, page: PageFields) -> ShownReading:
        likeliest = max(reading.probabilities, key=reading.probabilities.__getitem__)
        return ShownReading(
            figure=reading.probabilities[likeliest],
            words=f" for {page.titles[likeliest]}, the likeliest grade",
            shares=reading.probabilities,
            is_ordered=True,
            decision=("Predicted grade: ", page.titles[reading.called], ", the median."),
            explained=f"probability of {page.titles[likeliest]}",
        )
