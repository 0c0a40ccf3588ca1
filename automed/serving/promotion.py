"""Whether a new generation replaces the current one: a paired non-inferiority test on new patients.

docs/reading-page.md gives the rule's error rates.
"""

import re
from dataclasses import replace

import numpy as np
from pydantic import BaseModel, field_validator
from scipy.special import ndtri

from automed.facts.estimates import Label
from automed.outcomes.base import HeldOut
from automed.outcomes.estimation import difference
from automed.statistics.intervals import Z

FEWEST_OF_A_CLASS = 10
MARGIN = 0.05  # In AUC.
CONFIDENCE = 0.9  # One-sided.


class Decision(BaseModel):
    """``bound`` is the lower confidence bound of ``auc`` minus ``rival_auc``.

    Both are means over the new generation's folds, so only their difference is shown.
    """

    accepted: bool = False
    reason: str
    patients: dict[str, int] = {}
    auc: float | None = None
    rival_auc: float | None = None
    bound: float | None = None

    @field_validator("reason")
    @classmethod
    def _as_a_difference(cls, reason: str) -> str:
        """Release 0.1.0 stored both AUCs in the sentence."""
        both = r"its AUC was ([\d.]+) against ([\d.]+\d)"
        return re.sub(both, lambda found: _lead(float(found[1]) - float(found[2])), reason)


def _lead(value: float) -> str:
    return f"its AUC differed by {value:+z.3f}"


def decide(
    candidate: HeldOut, rival: np.ndarray, classes: list[Label], new_share: float
) -> Decision:
    """Compare the candidate's outer-fold predictions with the current model's, on new patients.

    ``rival`` has the current model's probabilities for the same rows, and ``new_share`` is these
    patients' share of all that the candidate learned from.
    """
    labels = candidate.predictions.labels
    patients = {
        str(name): len(np.unique(candidate.groups[labels == at])) for at, name in enumerate(classes)
    }
    # Both are scored fold by fold, since each fold's model has a scale of its own.
    current = replace(
        candidate,
        predictions=candidate.outcome.predictions(labels, rival, sites=candidate.predictions.sites),
    )
    lead = None
    if min(patients.values()) >= FEWEST_OF_A_CLASS:
        # The folds are correlated only through the compared patients' share of the training rows.
        lead = difference(candidate, current, inflation=1 + new_share)
    if lead is None:
        counts = ", ".join(f"{count} of class {name}" for name, count in patients.items())
        reason = (
            f"Too few new patients to compare ({counts}): each class needs {FEWEST_OF_A_CLASS}."
        )
        return Decision(reason=reason, patients=patients)
    bound = float(lead.value - ndtri(CONFIDENCE) * (lead.value - lead.low) / Z)
    auc, rival_auc = (float(each.measure("roc_auc")[0]) for each in (candidate, current))
    accepted = bound > -MARGIN
    reason = (
        f"{'Not worse' if accepted else 'Not shown to be as good'}: on "
        f"{len(np.unique(candidate.groups)):,} new patients {_lead(auc - rival_auc)}. "
        f"With {CONFIDENCE:.0%} confidence the difference is at least "
        f"{bound:+z.3f}, and it must be above {-MARGIN:+.2f}."
    )
    return Decision(
        accepted=accepted,
        reason=reason,
        patients=patients,
        auc=auc,
        rival_auc=rival_auc,
        bound=bound,
    )
