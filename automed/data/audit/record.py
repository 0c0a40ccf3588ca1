"""What the audit decided, to be shown before the search and kept with its results."""

import re
from collections import Counter
from collections.abc import Iterator

from pydantic import BaseModel

from automed.data.audit.candidates import PatientColumn
from automed.data.audit.rows import numeric_codes
from automed.data.dataset import Dataset
from automed.data.schema import blanked_text
from automed.facts.estimates import Label
from automed.statistics.columns import best_first
from automed.tables.names import listing

_NOTES_SHOWN = 8

_FEWEST_IN_FAMILY = 4
_MOST_FAMILIES = 12
_STRONGEST = 5

_COLUMNS_SHOWN = 8  # For each reason, on the terminal.
_USED_SHOWN = 40  # About three lines of a terminal.
_COHORTS_SHOWN = 20
_FAMILY_DEPTHS = (3, 2, 1)  # Parts of a name that a family shares, from narrow to wide.
_DECIMALS = 3


class Audit(BaseModel):
    """Counts are of the training rows, except where their name says otherwise.

    ``used`` has the features, with each family as one pattern and its size. ``strongest`` has the
    best single ones with their AUC or C. ``group_column`` is the widest of the ``patient_columns``.
    ``outcome_lines`` say how the outcome was read.
    ``unmeasured_rows`` counts the images that failed; formats 1 and 2 have only their list.
    ``excluded_rows`` counts any other rows that were left out, by reason. ``blanked`` has, by table
    and feature, the texts that were read as missing, and ``gaps`` counts all missing values.
    """

    source: str
    rows: int
    patients: int
    features: int
    categorical: int
    target: str
    class_counts: dict[str, int]
    positive: Label | None
    positive_guessed: bool
    id_column: str | None
    group_column: str | None = None
    site_column: str | None
    left_out: dict[str, str]
    largest_groups: dict[str, int] = {}
    unlabelled_rows: int
    copies: int
    unmatched_ids: dict[str, list[str]]
    test_rows: int | None = None
    test_patients: int | None = None
    notes: list[str]
    columns: list[str] = []  # All of the table's, in order.
    patient_columns: list[PatientColumn] = []
    look_alikes: int = 0
    featureless_rows: dict[str, int] = {}
    test_cohorts: dict[str, int] = {}
    used: dict[str, int] = {}
    strongest: dict[str, float] = {}
    kept: list[str] = []
    missing_codes: list[str] = []
    strongest_by: str = "AUC"
    outcome_lines: list[str]
    known_when: str
    unmeasured_rows: int | None = None
    excluded_rows: dict[str, int] = {}
    blanked: dict[str, dict[str, dict[str, int]]] = {}
    gaps: dict[str, int] = {}
    test_where: str | None = None

    def lines(self) -> list[str]:
        """For the terminal. Unlike the report, it may name patients."""
        kinds = ""
        if self.categorical:
            kinds = f" ({self.categorical:,} categorical)"
        sizes = listing(f"{name} ({rows:,} rows)" for name, rows in self.largest_groups.items())
        lines = [
            f"{self.source}: {self.rows:,} rows, {self.patients:,} patients, "
            f"{self.features:,} features{kinds}.",
            *self.outcome_lines,
            *self.row_decisions(),
            f"Largest groups: {sizes}." if sizes else "",
            *(f"Ids only in {file}: {listing(ids)}." for file, ids in self.unmatched_ids.items()),
            *self.column_decisions(most=_COLUMNS_SHOWN),
            f"Used: {self.used_text(_USED_SHOWN)}." if self.used else "",
            *self.missing_cells(with_texts=True),
            self.strongest_line(),
            *self.notes[:_NOTES_SHOWN],
        ]
        if (more := len(self.notes) - _NOTES_SHOWN) > 0:
            lines.append(f"{more:,} more notes are kept with the results.")
        return [line for line in lines if line]

    def row_decisions(self) -> Iterator[str]:
        """Which rows are one patient, which are left out, and where they come from."""
        if self.largest_groups:
            for rule in self.patient_columns:
                yield f"Rows with {rule} are one patient ({rule.evidence})."
        elif self.group_column:
            rows = "rows"
            if any(rule.per_site for rule in self.patient_columns):
                rows = "rows of one site"
            yield f"No two {rows} have the same '{self.group_column}'."
        else:
            yield "No patient was found in several rows. If there are any, use --group COLUMN."
        if any(rule.per_site for rule in self.patient_columns):
            yield "Each site has its own numbering: equal ids at two sites are different people."
        if self.copies:
            yield f"Copies of a row or image, each kept in its original's fold: {self.copies:,}."
        if self.look_alikes:
            yield (
                "Rows grouped with another row because their values and label are very similar: "
                f"{self.look_alikes:,}. If they are different patients, use --no-group."
            )
        if self.site_column:
            yield f"Column '{self.site_column}' names the site."
        if self.unlabelled_rows:
            yield f"Rows without a label, left out: {self.unlabelled_rows:,}."
        for reason, count in self.excluded_rows.items():
            yield f"Rows left out ({reason[0].lower()}{reason[1:]}): {count:,}."
        for source, count in self.featureless_rows.items():
            yield f"Rows of {source} with no features, or next to none, left out: {count:,}."
        if self.test_rows is not None:
            each = ""
            if len(self.test_cohorts) > 1:
                sizes = (f"{name}: {rows:,}" for name, rows in self.test_cohorts.items())
                each = f" ({listing(sizes, _COHORTS_SHOWN)})"
            yield f"External test: {self.test_rows:,} rows{each}, {self.test_patients:,} patients."

    def column_decisions(self, most: int) -> Iterator[str]:
        for reason, names in self.left_out_by_reason().items():
            yield f"Left out ({reason}): {listing(names, most)}."
        if self.kept:
            yield f"Used because of --keep: {listing(self.kept, most)}."
        if self.missing_codes:
            yield f"Read as missing: {listing(self.missing_codes, most)}."

    def missing_cells(self, with_texts: bool) -> Iterator[str]:
        """How many values the features lack, and how many of those cells were not empty."""
        if self.gaps:
            counts = (f"{name} {count:,}" for name, count in Counter(self.gaps).most_common())
            yield f"Missing values, which each fold fills in: {listing(counts, _NOTES_SHOWN)}."
        for source, columns in self.blanked.items():
            yield blanked_text(columns, source, with_texts)

    @property
    def patient_rule(self) -> PatientColumn | None:
        """How the ids in ``group_column`` name the patient: whole, or by a part of each."""
        return next((r for r in self.patient_columns if r.column == self.group_column), None)

    def left_out_by_reason(self) -> dict[str, list[str]]:
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.left_out.items():
            by_reason.setdefault(reason, []).append(name)
        return by_reason

    def used_text(self, most: int) -> str:
        names = (name if size == 1 else f"{name} ({size:,})" for name, size in self.used.items())
        return listing(names, most)

    def strongest_line(self) -> str:
        if not self.strongest:
            return ""
        areas = listing(f"{name} {area:.2f}" for name, area in self.strongest.items())
        return (
            f"Strongest alone, by {self.strongest_by} on all rows: {areas}. Is each known "
            f"{self.known_when}?"
        )


def families(names: list[str]) -> dict[str, int]:
    """Each name, or a family's shared beginning with ``*``, and how many columns it stands for.

    >>> families(["age", "f1", "f2", "f3", "f4", *(f"glcm_{letter}" for letter in "abcdefgh")])
    {'age': 1, 'f*': 4, 'glcm_*': 8}
    """
    if len(names) <= _MOST_FAMILIES:
        return dict.fromkeys(names, 1)
    parts = [re.findall(r"[^\W\d_]+[\W_]*|\d+[\W_]*|[\W_]+", name) for name in names]
    for depth in _FAMILY_DEPTHS:
        starts = [_beginnings(each, depth) for each in parts]
        sizes = Counter(longest for own in starts for longest in own[:1])
        folded = Counter(
            next((f"{start}*" for start in own if sizes[start] >= _FEWEST_IN_FAMILY), name)
            for name, own in zip(names, starts, strict=True)
        )
        if (
            sum(size > 1 for size in folded.values()) <= _MOST_FAMILIES
            and len(folded) <= _USED_SHOWN
        ):
            break
    return dict(folded)


def _beginnings(parts: list[str], depth: int) -> list[str]:
    """The beginnings of a name, longest first. Names that are plain numbers share an empty one."""
    if len(parts) == 1 and parts[0].isdigit():
        return [""]
    return ["".join(parts[:end]) for end in range(min(depth, len(parts) - 1), 0, -1)]


def strongest(data: Dataset) -> dict[str, float]:
    """The columns with the best headline metric of their own, over all rows."""
    matrix, is_text = numeric_codes(data.features)
    values = data.outcome.strengths_alone(matrix, is_text, data.labels)
    best = best_first(data.outcome.headline_metric.sign * values)[:_STRONGEST]
    return {data.features.columns[at]: round(float(values[at]), _DECIMALS) for at in best}
