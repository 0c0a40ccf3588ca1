"""From risks to a decision."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from automed.errors import InputError


@dataclass(frozen=True)
class ThresholdRule:
    """Youden's index, unless a ``fixed`` risk or a minimum sensitivity or specificity is given."""

    fixed: float | None = None
    sensitivity: float | None = None
    specificity: float | None = None

    @classmethod
    def parse(cls, rule: str | float) -> Self:
        text = str(rule).lower().replace(" ", "").replace(",", ".")
        if text == "youden":
            return cls()
        aim, _, number = text.rpartition("=")
        is_share = number.replace(".", "", 1).isdecimal() and 0 < float(number) <= 1
        if not is_share or aim not in ("", "sensitivity", "specificity"):
            raise InputError(
                f"--threshold {rule} is unclear. Give youden, a risk like 0.3, sensitivity=0.95 or "
                "specificity=0.9."
            )
        return cls(**{aim or "fixed": float(number)})

    def choose(self, probabilities: np.ndarray, labels: np.ndarray) -> float | None:
        """The lowest risk that counts as positive; ``None`` for three or more classes.

        Youden's rule takes the highest sum of sensitivity and specificity and, of equal sums, the
        highest risk. The threshold lies half-way down to the next distinct risk.

        Parameters
        ----------
        probabilities : ndarray of shape (n_rows, n_classes)
        labels : ndarray of shape (n_rows,)

        References
        ----------
        Youden, "Index for rating diagnostic tests", Cancer 3:32-35, 1950.
        """
        if probabilities.shape[1] != 2:
            return None
        if self.fixed is not None:
            return self.fixed
        from sklearn.metrics import roc_curve  # Slow to import, and needed only in a worker.

        false_positive_rates, sensitivities, risks = roc_curve(
            labels, probabilities[:, 1], drop_intermediate=False
        )
        if self.sensitivity is not None:
            at = np.argmax(sensitivities >= self.sensitivity)
        elif self.specificity is not None:
            risks = np.r_[1 + 1e-9, risks[1:]]  # In place of infinity, where nobody is positive.
            at = np.flatnonzero(1 - false_positive_rates >= self.specificity - 1e-9)[-1]
        else:
            at = 1 + np.argmax((sensitivities - false_positive_rates)[1:])
        return float(risks[at : at + 2].mean())
