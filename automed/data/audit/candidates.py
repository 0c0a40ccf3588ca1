"""The columns, and parts of columns, that may name the patient, and the evidence for each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ConfigDict

from automed.data.audit.copies import Copies
from automed.data.audit.resemblance import (
    FEATURE_LIKENESS,
    FEWEST_PATIENTS,
    MEASUREMENT_LIKENESS,
    Resemblance,
    Sizes,
    resemblance,
)
from automed.data.audit.rows import MAJORITY, connected, within
from automed.data.audit.serials import could_be_id, visit_digits
from automed.data.audit.sites import by_site, often_shared
from automed.tables.cells import Stem, as_text, codes, id_keys, matches, stems
from automed.tables.numbers import plain_numbers

_MOST_NUMERIC = 20  # In a wide table, only this many of the columns with ties are tested.
_DIAGNOSIS_CODE = r"^[a-z]\d\d\.\d"
_HASH = r"^[0-9a-f][0-9a-f.-]{19,}$"  # Or a UID.

_LARGEST_SHOWN = 3
_MOSTLY = 0.8  # Of a column's cells: it leaves room for slips and placeholders.
_SCATTERED_RUNS = 1.2  # Runs of equal ids for each id. A file sorted by patient has 1.
_NEARLY_DISTINCT = 0.9  # Of the filled cells. An id that heads its block is written once.
_FEWEST_GAPS = 0.2  # Of a column that is to be filled down.
_VALUES_A_TIE = 5  # With ties rarer than one in five values, few patients could have two rows.
_PROBES = 200  # Enough rows to rank the columns. The evidence is measured afterwards.
_LEAST_DISAGREEMENT = 1e-9  # Avoids a division by zero where all rows have one label.
# A column is worth testing if either is reached. Both are below what the test then needs.
_PROMISING_LIKENESS = 0.05
_PROMISING_LABELS = 0.7
REPEATED_ROWS = 1.5  # In a typical group: most rows then share their id with another.


class PatientColumn(BaseModel):
    """How a column names the patient, and the ``evidence`` that it does.

    ``stem`` takes a part of each id, and ``visit_digits`` are cut from its end. With
    ``filled_down``, a cell without an id has the one above it. With ``per_site``, each site has its
    own numbering.
    """

    model_config = ConfigDict(frozen=True)

    column: str
    stem: Stem | None = None
    visit_digits: int = 0
    filled_down: bool = False
    per_site: bool = False
    evidence: str = ""

    def keys(self, table: pd.DataFrame) -> pa.Array:
        keys = self.part_of(table[self.column])
        if self.filled_down:
            return pc.fill_null_forward(keys)
        return keys

    def part_of(self, ids: pd.Series) -> pa.Array:
        """The part of each id that names the patient."""
        keys = id_keys(ids, self.stem)
        if self.visit_digits:
            return pc.utf8_slice_codeunits(keys, 0, -self.visit_digits)
        return keys

    @property
    def is_part(self) -> bool:
        return bool(self.stem or self.visit_digits)

    def largest_groups(self, table: pd.DataFrame, groups: np.ndarray) -> dict[str, int]:
        """The first id of each of the three patients with the most rows, if they have several."""
        ids = pd.Series(as_text(table[self.column]).to_pandas()).where(self.keys(table).is_valid())
        by_patient = ids.groupby(groups)
        sizes = by_patient.size()[by_patient.count() > 0].nlargest(_LARGEST_SHOWN)
        is_shared = Sizes.of(within(codes(self.keys(table)), groups)).typical > 1
        names = by_patient.first()
        return {names[group]: rows for group, rows in sizes.items() if rows > 1 and is_shared}

    def __str__(self) -> str:
        if not self.is_part:
            text = f"the same '{self.column}'"
        elif not self.stem or self.stem[0] == 0:
            text = f"the same first part of '{self.column}'"
        else:
            text = f"the same part of '{self.column}'"
        if self.per_site:
            text += " at the same site"
        if self.filled_down:
            text += " (an empty cell has the id above it)"
        return text


@dataclass(frozen=True)
class Candidate:
    """A possible patient column. ``is_code``: it is never a feature. ``measures``: it may be a
    measurement.
    """

    rule: PatientColumn
    key: np.ndarray
    is_code: bool = True
    is_number: bool = False
    measures: bool = False

    @classmethod
    def of(cls, table: pd.DataFrame, name: str, filled_down: bool = False, **kind: bool) -> Self:
        rule = PatientColumn(column=name, filled_down=filled_down)
        return cls(rule, codes(rule.keys(table)), **kind)

    @property
    def repeats(self) -> bool:
        return Sizes.of(self.key).typical > 1

    @property
    def is_ordered(self) -> bool:
        """Whether neighbouring values may be alike for a reason other than the patient.

        Besides measurements, that is so where numbers start again (A-001, B-001) in a file whose
        parts are each sorted by diagnosis.
        """
        return self.is_number or self.rule.filled_down or self.is_scattered

    @property
    def is_scattered(self) -> bool:
        """Whether rows with one value lie apart in the file."""
        runs = np.sum((np.diff(self.key, prepend=-1) != 0) & (self.key >= 0))
        return bool(runs > _SCATTERED_RUNS * Sizes.of(self.key).distinct)

    def but(self, **changes: object) -> Self:
        return replace(self, rule=self.rule.model_copy(update=changes))


def text_candidates(table: pd.DataFrame, name: str, is_code: bool) -> Iterator[Candidate]:
    """A column of ids or other text: whole, filled down, and by each of its stems."""
    cells = as_text(table[name])
    if pc.count_distinct(cells).as_py() < FEWEST_PATIENTS:
        return
    if not is_code and matches(cells, _DIAGNOSIS_CODE).mean() > MAJORITY:
        return
    is_code = is_code or bool(matches(cells, _HASH).mean() > _MOSTLY)
    whole = Candidate.of(table, name, is_code=is_code)
    yield whole
    if may_be_filled_down(whole.key):
        yield Candidate.of(table, name, filled_down=True, is_code=is_code)
    if is_code or matches(cells, r"\d").mean() > _MOSTLY:
        for stem, key in stems(table[name], whole.key >= 0):
            yield replace(whole.but(stem=stem), key=key)
    numbers = cells.filter(matches(cells, r"^\d+$")).cast(pa.float64()).to_numpy()
    if digits := visit_digits(numbers):
        cut = whole.but(visit_digits=digits)
        yield replace(cut, key=codes(cut.rule.keys(table)))


def may_be_filled_down(key: np.ndarray) -> bool:
    """Whether each id may start a block of rows, as with ditto marks or merged cells."""
    filled = key[key >= 0]
    is_gappy = len(key) - len(filled) >= FEWEST_PATIENTS / 2
    return bool(
        is_gappy and key[0] >= 0 and len(np.unique(filled)) > _NEARLY_DISTINCT * len(filled)
    )


def other_candidates(
    table: pd.DataFrame, features: pd.DataFrame, copies: Copies, labels: np.ndarray
) -> Iterator[Candidate]:
    """From the ``features``, and from the other columns of ``table``, none of which are codes."""
    rest = table.drop(columns=features.columns)
    matrix, texts = plain_numbers(rest)
    for name in [*features.columns[copies.is_text], *rest.columns[texts]]:
        yield from text_candidates(table, name, is_code=False)
    names = features.columns[~copies.is_text].append(rest.columns)
    matrix = np.hstack([copies.matrix[:, ~copies.is_text], matrix])
    for at in _likeliest(matrix, copies, labels):
        values = matrix[:, at]
        key = np.where(np.isnan(values), -1, np.unique(values, return_inverse=True)[1])
        measures = names[at] in features and not could_be_id(values[key >= 0])
        yield Candidate(PatientColumn(column=names[at]), key, False, True, measures)
    gappy = np.flatnonzero(np.isnan(matrix).mean(axis=0) > _FEWEST_GAPS)
    whole = names[[at for at in gappy if could_be_id(matrix[~np.isnan(matrix[:, at]), at])]]
    heads = [name for name in whole if may_be_filled_down(pd.factorize(table[name])[0])]
    for name in heads[:_MOST_NUMERIC]:
        yield Candidate.of(table, name, filled_down=True, is_code=False)


def _likeliest(matrix: np.ndarray, copies: Copies, labels: np.ndarray) -> np.ndarray:
    """The numeric columns whose repeated values are shared by similar rows, or by one label."""
    steps = np.diff(np.sort(matrix, axis=0), axis=0)
    ties = (steps == 0).sum(axis=0)
    distinct = (steps > 0).sum(axis=0) + 1
    tied = np.flatnonzero((ties >= distinct / _VALUES_A_TIE) & (distinct >= FEWEST_PATIENTS))
    if not len(tied):
        return tied
    matrix = matrix[:, tied]
    probes = np.random.default_rng(0).permutation(len(matrix))[:_PROBES]
    nearest = copies.ranks.nearest_outside(probes, copies.ties)
    shared = (matrix[probes] == matrix[nearest]).mean(axis=0)
    shared -= (matrix[probes] == matrix[np.roll(nearest, 1)]).mean(axis=0)
    ordered = labels[np.argsort(matrix, axis=0)]
    differ = ((ordered[1:] != ordered[:-1]) & (steps[:, tied] == 0)).sum(axis=0) / ties[tied]
    by_chance = max(1 - np.sum((np.bincount(labels) / len(labels)) ** 2), _LEAST_DISAGREEMENT)
    promise = np.maximum(shared / _PROMISING_LIKENESS, (1 - differ / by_chance) / _PROMISING_LABELS)
    order = np.argsort(-promise)[:_MOST_NUMERIC]
    return tied[order[promise[order] > 1]]


@dataclass(frozen=True)
class PatientEvidence:
    features: pd.DataFrame
    copies: Copies
    labels: np.ndarray
    sites: np.ndarray | None

    def measure(self, candidate: Candidate, known: np.ndarray) -> Resemblance:
        name = candidate.rule.column
        ordered = candidate.is_ordered
        column = None
        if name in self.features:
            column = self.features.columns.get_loc(name)
        return resemblance(candidate.key, known, self.copies.ranks, self.labels, ordered, column)

    def proof(self, candidate: Candidate, known: np.ndarray) -> str | None:
        """The evidence, in words, that a column names the patient beyond the ``known`` groups."""
        found = self.measure(candidate, known)
        needed = FEATURE_LIKENESS
        if candidate.measures:
            needed = MEASUREMENT_LIKENESS
        if not found.shows_patients(candidate.is_code, needed):
            return None
        return str(found)

    def joins_strangers(self, candidate: Candidate) -> bool:
        """Whether many rows share an id and nothing else, as when hospitals each count from 1."""
        if not candidate.is_scattered or Sizes.of(candidate.key).typical <= REPEATED_ROWS:
            return False
        return self.measure(candidate, self.copies.ties).shows_strangers

    def with_sites(self, candidate: Candidate) -> Candidate:
        """Equal ids at different sites are one person if they are few, or the rows are alike."""
        if self.sites is None or candidate.measures or not often_shared(candidate.key, self.sites):
            return candidate
        local = by_site(candidate.key, self.sites)
        across = self.measure(candidate, connected(local, self.copies.ties))
        if across.shows_patients(is_code=False):
            return candidate
        return replace(candidate.but(per_site=True), key=local)
