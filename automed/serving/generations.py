"""A study's generations, and which of them is current.

A new one takes over after a paired non-inferiority test on new patients. docs/benchmarks.md gives
the rule's error rates.
"""

import json
import re
import sqlite3
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import BaseModel, field_validator
from scipy.special import ndtri

from automed.errors import InputError
from automed.facts.estimates import Label
from automed.outcomes.base import HeldOut
from automed.outcomes.estimation import difference
from automed.serving.database import Database, now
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


class Generation(BaseModel):
    """One model of a study: the first search's, or a retrained one.

    It learned from the diagnoses up to log entry ``through``. ``rival`` is the generation that it
    is compared with: the one that was current when its training began.
    """

    number: int
    started: str
    through: int
    rival: int | None
    state: Literal["training", "accepted", "rejected", "failed"]
    verdict: Decision | None

    def announcement(self) -> str:
        assert self.verdict is not None
        what = {"accepted": "takes over", "rejected": "does not take over", "failed": "failed"}
        return f"Generation {self.number} {what[self.state]}. {self.verdict.reason}"


class Generations:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Generation]:
        with self._database.reading() as connection:
            return _all(connection)

    @property
    def current(self) -> int:
        with self._database.reading() as connection:
            return _current(connection)

    @property
    def unfinished(self) -> Generation | None:
        last = self.all()[-1]
        if last.state != "training":
            return None
        return last

    def begin(self, through: int) -> Generation:
        with self._database.writing() as connection:
            connection.execute(
                "INSERT INTO generations VALUES (NULL, ?, ?, ?, 'training', NULL)",
                (now(), through, _current(connection)),
            )
            return _all(connection)[-1]

    def conclude(
        self, generation: Generation, verdict: Decision, failed: bool = False
    ) -> Generation:
        with self._database.writing() as connection:
            if verdict.accepted and (current := _current(connection)) != generation.rival:
                reason = (
                    f"While it trained, generation {current} was made current in place of "
                    f"generation {generation.rival}, which it was compared with."
                )
                verdict = verdict.model_copy(update={"accepted": False, "reason": reason})
            if verdict.accepted:
                state = "accepted"
            elif failed:
                state = "failed"
            else:
                state = "rejected"
            connection.execute(
                "UPDATE generations SET state = ?, verdict = ? WHERE number = ?",
                (state, verdict.model_dump_json(), generation.number),
            )
            if verdict.accepted:
                _switch(connection, generation.number)
            return _all(connection)[generation.number - 1]

    def to_return_to(self, number: int | None) -> int:
        """The generation to roll back to: ``number``, or by default the previous current one."""
        if number is None:
            number = self.all()[self.current - 1].rival
        if number is None:
            raise InputError("Generation 1 is current, and there is none before it.")
        self.check_accepted(number)
        return number

    def check_accepted(self, number: int) -> None:
        accepted = [each.number for each in self.all() if each.state == "accepted"]
        if number not in accepted:
            raise InputError(
                f"Generation {number} has never been current. Choose one of "
                f"{', '.join(map(str, accepted))}."
            )

    def switch(self, number: int) -> None:
        with self._database.writing() as connection:
            _switch(connection, number)


def _all(connection: sqlite3.Connection) -> list[Generation]:
    rows = connection.execute("SELECT * FROM generations ORDER BY number")
    return [Generation(**dict(r) | {"verdict": json.loads(r["verdict"] or "null")}) for r in rows]


def _current(connection: sqlite3.Connection) -> int:
    return connection.execute("SELECT generation FROM switches ORDER BY id DESC").fetchone()[0]


def _switch(connection: sqlite3.Connection, number: int) -> None:
    connection.execute("INSERT INTO switches (made, generation) VALUES (?, ?)", (now(), number))
