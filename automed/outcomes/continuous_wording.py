"""What a measurement says about itself in the terminal, the report and the reading page."""

from collections.abc import Mapping

import numpy as np

from automed.facts.cohort import significant
from automed.outcomes.wording import PageFields, Reading, ShownReading, Wording


class ContinuousWording(Wording):
    baseline_title = "ridge regression"
    calibration_title = "linear calibration"
    headline_meaning = (
        "R² is the share of the outcome's variance that the predictions explain: 0 is no better "
        "than these patients' mean, and 1 is perfect."
    )
    strata_title = "the lower and upper half of the outcome"
    site_weights = "by its number of rows, with errors and outcomes measured from their means there"
    known_when = "before the outcome is measured"
    below_chance = "it did worse than those patients' own mean"
    over_all_sites = "The other metrics"
    reversed_readings = False
    shows_baseline_metrics = True
    no_cases = "A model of a measurement saves no cases, and is not retrained here."

    def definition(self, target: str, labels: np.ndarray) -> list[str]:
        low, middle, high = map(significant, np.quantile(labels, [0, 0.5, 1]))
        return [
            f"'{target}' is a measurement from {low} to {high}, with median {middle} (--outcome)."
        ]

    def methods_definition(self, name: str, titles: list[str]) -> str:
        return (
            f"The outcome was {name}, as a continuous measurement. It was divided near its median "
            "only to describe the patients and to balance the folds."
        )

    def selection_note(self, selectors: list[str]) -> str:
        if "ReliefF" not in selectors:
            return ""
        return "For ReliefF, the outcome was divided at its mean."

    def methods(self, labels: np.ndarray, groups: np.ndarray, variance_factor: float) -> str:
        return (
            "All figures are in the outcome's own units. Bias is the mean of predicted minus "
            "observed, and the calibration slope is that of the observed on the predicted values. "
            "Each prediction had a conformal 90% interval (Lei et al., 2018), from the "
            "cross-validated errors of the training rows, with each patient counting once. "
            "Agreement is shown as by Bland and Altman (1986)."
        )

    def too_few(self, stratum: int, patients: int, needed: int) -> str:
        return (
            f"Half of the outcome's values come from too few patients ({patients}): the folds need "
            f"{needed}. Add patients."
        )

    def in_practice(self, values: Mapping[str, float]) -> str:
        if "mae" not in values:
            return ""
        return f"On average, a prediction was off by {significant(values['mae'])}."

    def metrics_note(self, is_within_sites: bool, per_patient: str) -> str:
        note = (
            "RMSE, MAE and bias (predicted minus observed) are in the outcome's units, and best at "
            "0. The calibration slope is best at 1, and the coverage at 0.9."
        )
        if is_within_sites:
            note += " R² is within sites; the others are over all sites."
        return note

    def score_titles(self, titles: list[str]) -> list[str]:
        return ["prediction"]

    def score_text(self, score: float) -> str:
        return significant(score)

    def reading(self, predicted: np.ndarray, predicted_class: int) -> Reading:
        value, low, high = predicted.tolist()
        return Reading(probabilities={}, called="", prediction=value, interval=(low, high))

    def shown(self, reading: Reading, threshold: float | None, page: PageFields) -> ShownReading:
        assert reading.prediction is not None and reading.interval
        words = page.figure_heading[0].lower() + page.figure_heading[1:]
        ends = " to ".join(map(significant, reading.interval))
        return ShownReading(
            figure=reading.prediction,
            words=f" {words}",
            decision=(
                "90% prediction interval: ",
                ends,
                ". One patient in ten lies outside theirs.",
            ),
            explained=words,
        )
