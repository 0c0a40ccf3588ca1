"""A prediction and a saved case, as the page shows them and the case store returns them."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from automed.facts.page import Reading
from automed.serving.patients import PatientRows

EnteredFrom = Literal["page", "file"]


class Prediction(Reading):
    """A reading, with the generation that made it and any warning."""

    generation: int
    warning: str


class SavedCase(Prediction):
    """A saved case, with the prediction that was made when it was saved."""

    id: int
    saved: str
    patient: str | None
    diagnosis: str | None


@dataclass(frozen=True)
class ConfirmedCases:
    """Cases with a diagnosis. ``since`` is the log entry of each one's first diagnosis."""

    ids: np.ndarray
    since: np.ndarray
    diagnoses: list[str]
    rows: PatientRows


class LatestDiagnosis(NamedTuple):
    """A case's id, its latest diagnosis, and where that was entered."""

    id: int
    diagnosis: str | None
    source: EnteredFrom | None
