"""Finding the rows of a generation's data and the saved cases that belong to one patient."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from automed.data.audit.candidates import PatientColumn
from automed.data.audit.copies import Copies, image_groups
from automed.data.audit.rows import connected
from automed.data.dataset import Dataset
from automed.data.extracted import DIGEST, SIGNATURE
from automed.tables.cells import TEXT, id_keys, spelling_key

_PARTS = "features", "patients", "digests", "signatures"
_RARE = 0.01
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True, eq=False)
class PatientRows:
    """Features, and for each row a patient code and its image's digest and signature, if any."""

    features: pd.DataFrame
    patients: pd.Series
    digests: pd.Series
    signatures: pd.Series

    @classmethod
    def of(
        cls,
        features: pd.DataFrame,
        patients: object = None,
        digests: object = None,
        signatures: object = None,
    ) -> Self:
        def text(cells: object) -> pd.Series:
            return pd.Series(np.broadcast_to(np.array(cells, object), len(features)), dtype=TEXT)

        return cls(features.reset_index(drop=True), text(patients), text(digests), text(signatures))

    @classmethod
    def of_dataset(cls, data: Dataset, patient_column: str | None) -> Self:
        carried = pd.DataFrame(data.carried)
        patients = carried.get(patient_column, data.features.get(patient_column))
        return cls.of(data.features, patients, carried.get(DIGEST), carried.get(SIGNATURE))

    def __len__(self) -> int:
        return len(self.features)

    def __add__(self, other: Self) -> Self:
        pairs = [(getattr(self, n), getattr(other, n)) for n in _PARTS]
        return type(self)(*(pd.concat(pair, ignore_index=True) for pair in pairs))

    def take(self, at: np.ndarray) -> Self:
        return self.of(*(getattr(self, name).iloc[at] for name in _PARTS))

    @cached_property
    def rounded(self) -> pd.DataFrame:
        """The features without their last digits, which a spreadsheet changes."""
        numbers = self.features.select_dtypes("number")
        single = numbers.to_numpy(dtype=float).clip(-_LARGEST, _LARGEST).astype(np.float32)
        rounded = pd.DataFrame(single.astype(float) + 0.0, columns=numbers.columns)
        texts = self.features.drop(columns=numbers.columns)
        return pd.concat(
            [rounded, texts.map(spelling_key, na_action="ignore").astype(TEXT)], axis=1
        )

    @cached_property
    def keys(self) -> list[str]:
        """A hash of each row's patient code and values."""
        numbers = self.rounded.select_dtypes("number").to_numpy(dtype="<f4", na_value=np.inf)
        texts = self.rounded.select_dtypes(exclude="number").to_numpy(dtype=object, na_value=None)
        return [
            hashlib.sha256(json.dumps([patient, *words]).encode() + values.tobytes()).hexdigest()
            for patient, words, values in zip(
                id_keys(self.patients).to_pylist(), texts, numbers, strict=True
            )
        ]


def link(
    known: PatientRows, groups: np.ndarray, cases: PatientRows, rule: PatientColumn | None
) -> np.ndarray:
    """A patient number for each known row and then each case.

    A case joins every row with its patient code, a copy of its image or a copy of its values.
    """
    if not len(cases):
        return connected(groups)
    links = [
        pd.concat([_patient_keys(known, rule), _patient_keys(cases, rule)]),
        same_images(
            pd.concat([known.digests, cases.digests]),
            pd.concat([known.signatures, cases.signatures]),
        ),
    ]
    copies = []
    # A fine-tuned network's cases hold its outputs, which its training data does not.
    if known.features.columns.equals(cases.features.columns):
        links.append(pd.Series(known.keys + cases.keys))
        copies = [ties_and_copies(known, cases)[1]]
    # Known rows that merely share a code stay apart, as --no-group may have asked.
    shared = [pd.factorize(each.where(each.isin(each.iloc[len(known) :])))[0] for each in links]
    return connected(np.r_[groups, np.full(len(cases), -1)], *shared, *copies)


def same_images(digests: Collection, signatures: Collection) -> pd.Series:
    """A number for each set of copies of one image, as a search finds them; NaN for no copy."""
    groups = pd.Series(
        image_groups(pd.DataFrame({DIGEST: list(digests), SIGNATURE: list(signatures)}))
    )
    return groups.where(groups >= 0)


def ties_and_copies(known: PatientRows, cases: PatientRows) -> tuple[np.ndarray, np.ndarray]:
    """Labels for the groups of equal rows, and for those groups that are real copies.

    If known rows are rarely equal by chance, all equal rows count as copies.
    """
    found = Copies(pd.concat([known.rounded, cases.rounded], ignore_index=True))
    ties, copies = found.ties, found.exact
    own = pd.Series(ties[: len(known)])
    by_chance = own.duplicated(keep=False) & (copies[: len(known)] < 0)
    return ties, ties if by_chance.mean() <= _RARE else copies


def _patient_keys(rows: PatientRows, rule: PatientColumn | None) -> pd.Series:
    if rule:
        keys = rule.part_of(rows.patients)
    else:
        keys = id_keys(rows.patients)
    return pd.Series(keys.to_pylist(), dtype=TEXT)
