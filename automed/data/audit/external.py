"""Checks that an external cohort shares no patient with training, or with another cohort."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from automed.data.audit.candidates import PatientColumn, text_candidates
from automed.data.audit.copies import Copies, image_groups
from automed.data.audit.look_alikes import label_evidence
from automed.data.audit.resemblance import Frequency, resemblance
from automed.data.audit.rows import connected, within
from automed.errors import InputError
from automed.tables.cells import codes
from automed.tables.names import listing

_FEWEST_PAIRS = 50

_FEWEST_TIES = 10  # Fewer equal rows cannot show that they are too many for chance.
_STANDARD_ERRORS = 2  # Within which a correlation of follow-up times counts as chance.
_MOST_CHANCE_CORRELATION = 0.3  # However few the pairs, more may be the same patients.


@dataclass
class Overlap:
    """The rows of the ``earlier`` cohort, and from ``first_test`` on those of ``source``."""

    table: pd.DataFrame
    features: pd.DataFrame
    labels: np.ndarray
    first_test: int
    source: str
    times: np.ndarray | None = None  # Of follow-up, where the outcome has them.
    earlier: str = "training"

    def __post_init__(self) -> None:
        self._copies = Copies(self.features)
        self._rows = self.table.index[self.first_test :]

    def check_no_copies(self) -> None:
        ties = self._copies.ties
        size = self.first_test
        shared = self._shared(self._copies.proven) | self._shared(image_groups(self.table))
        # One equal row may be chance. Far more equal rows than within training are not.
        tied = self._shared(ties)
        usual = (np.bincount(ties[:size])[ties[:size]] > 1).mean()
        if tied.sum() >= _FEWEST_TIES and (
            tied.mean() > (1 + usual) / 2 or self._ties_share_labels(tied)
        ):
            shared |= tied
        if shared.any():
            raise InputError(
                f"{self.source} has copies of {self.earlier} rows, in rows "
                f"{listing(self._rows[shared])}. They may be rounded, retyped or saved again. "
                "Each patient must count once: remove them from one of the two."
            )

    def check_no_shared_ids(
        self, columns: list[PatientColumn], code_columns: list[str], distinct: bool
    ) -> list[str]:
        """Equal ids stop the run. If the rows differ, the user may call them other people.

        Gives a note for ids that follow-up shows to be other people's.
        """
        notes = []
        for rule in columns + self._shared_stems(code_columns):
            key = codes(rule.keys(self.table))
            shared = self._shared(key)
            shown = self.table[rule.column][self.first_test :]
            # With few values a column, two hospitals' patients number 7 can be equal by chance.
            identical = self._shared(within(key, self._copies.ties))
            if identical.sum() > shared.sum() / 2:
                raise InputError(
                    f"{self.source} has patients that are also in {self.earlier} ('{rule.column}' "
                    f"{listing(shown[identical].unique())}). Remove them from one of the two."
                )
            if shared.any() and not distinct and self._are_different_people(key):
                notes.append(
                    f"{self.source} has {shared.sum():,} rows with a '{rule.column}' that is also "
                    f"in {self.earlier}. Their follow-up and features are no more alike than by "
                    "chance, so each cohort was taken to have its own numbering."
                )
            elif shared.any() and not distinct:
                raise InputError(
                    f"{self.source} has ids that are also in {self.earlier}, on different rows "
                    f"(with {rule}: {listing(shown[shared].unique())}). Are they the same "
                    "patients? If so, remove them from one of the two. If each cohort has its own "
                    "numbering, use --test-ids distinct."
                )
        return notes

    def _are_different_people(self, key: np.ndarray) -> bool:
        """Whether equal ids are different people: one patient's follow-up times would correlate."""
        size = self.first_test
        ids, ours, theirs = np.intersect1d(key[:size], key[size:], return_indices=True)
        if self.times is None or np.sum(ids >= 0) < _FEWEST_PAIRS:
            return False
        first, second = (pd.Series(self.times[at[ids >= 0]]) for at in (ours, size + theirs))
        by_chance = (first.value_counts(True) * second.value_counts(True)).sum()
        # Files are often sorted by outcome, so chance is what the next ids reach.
        alike, *beside = (first.rank().corr(second.rank().shift(step)) for step in (0, -1, 1))
        return (
            alike
            < min(
                np.mean(beside).clip(0) + _STANDARD_ERRORS / np.sqrt(len(first)),
                _MOST_CHANCE_CORRELATION,
            )
            and not Frequency((first == second).mean(), by_chance, len(first)).exceeds_chance()
            and not resemblance(key, self._copies.ties, self._copies.ranks, self.labels).is_slight
        )

    def _ties_share_labels(self, tied: np.ndarray) -> bool:
        """In a table of categories: equal rows have equal labels far more often than near ones."""
        ties = self._copies.ties
        rows = self.first_test + np.flatnonzero(tied)
        originals = np.unique(ties, return_index=True)[1][ties[rows]]
        return label_evidence(self._copies.ranks, rows, originals, ties, self.labels) > 0

    def _shared_stems(self, code_columns: list[str]) -> list[PatientColumn]:
        """Parts of ids that both cohorts share, as with S01_1 in training and S01_2 in the test."""
        side = (np.arange(len(self.table)) >= self.first_test).astype(int)
        found = []
        for each in (c for name in code_columns for c in text_candidates(self.table, name, True)):
            if not each.rule.filled_down and self._shared(each.key).any():
                known = connected(within(each.key, side), self._copies.ties)
                evidence = resemblance(each.key, known, self._copies.ranks, self.labels, True)
                if evidence.shows_patients(is_code=False):
                    found += [each.rule]
        return found

    def _shared(self, key: np.ndarray) -> np.ndarray:
        """Which test rows have a key, other than -1, that a training row has."""
        train = key[: self.first_test]
        test = key[self.first_test :]
        return (test >= 0) & np.isin(test, train)
