"""Which rows belong to one patient. docs/methods/audit.md gives the rules."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from automed.data.audit import roles
from automed.data.audit.candidates import (
    REPEATED_ROWS,
    Candidate,
    PatientColumn,
    PatientEvidence,
    may_be_filled_down,
    other_candidates,
    text_candidates,
)
from automed.data.audit.copies import Copies
from automed.data.audit.look_alikes import in_blocks, look_alikes
from automed.data.audit.resemblance import FEWEST_PATIENTS, Sizes
from automed.data.audit.rows import connected, count_repeats
from automed.data.audit.serials import repeats_by_chance
from automed.data.audit.sites import by_site
from automed.options import TableOptions
from automed.questions import OpenQuestions, Question
from automed.tables.names import listing
from automed.tables.numbers import plain_numbers

_MOST_BLANK = 1 / 3

_MOSTLY_JOINED = 0.8  # The share of groups that is left, where look-alikes are common.
_NEARLY_KNOWN = 0.9  # A column that leaves this share of the groups apart adds little to them.
_DENSE_NUMBERS = 1.5  # Their range over their count. Ids from a counter leave few gaps.
_COUNTING_STEPS = 0.8  # The share of steps of 1 in a numbering that each hospital starts again.


@dataclass(frozen=True)
class Patients:
    """``groups`` join each patient's rows and their copies. The last of ``columns`` is the widest.

    ``ids`` are features that turned out to be the patient's id.
    """

    groups: np.ndarray
    columns: list[PatientColumn]
    ids: list[str]
    copies: int
    look_alikes: int
    notes: list[str]


@dataclass
class PatientFinder:
    """``table`` has every column but the target and the site. ``found`` has its columns' roles."""

    table: pd.DataFrame
    features: pd.DataFrame
    found: dict[str, str]
    labels: np.ndarray
    sites: np.ndarray | None
    images: np.ndarray
    source: str
    _accepted: list[Candidate] = field(default_factory=list)
    _notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._copies = Copies(self.features)
        self._evidence = PatientEvidence(self.features, self._copies, self.labels, self.sites)
        self._groups = self._copied = connected(self._copies.proven, self.images)
        self._codes = [name for name, role in self.found.items() if role in roles.CODES]

    def find(self, options: TableOptions, group: str | None, id_column: str | None) -> Patients:
        """Take the columns that their names declare, then those that evidence shows."""
        if options.no_group:
            return self._result(self._groups)
        if group:
            return self._as_stated(group)
        declared = self._declared(id_column, options.id is not None)
        blank = [name for name in declared if not self._take_declared(name, "by its name")]
        candidates = self._candidates(declared)
        for candidate in (each for each in candidates if not each.measures):
            self._take_if_proven(candidate)
        if blank and not self._has_repeats:
            raise OpenQuestions(self._blank_question(blank[0]))
        if not self._accepted:
            self._take_repeated_codes(candidates)
        elif self.sites is None and self._evidence.joins_strangers(self._accepted[0]):
            raise OpenQuestions(self._question(self._accepted[:1]))
        named = self._groups
        self._join_look_alikes()
        for candidate in (each for each in candidates if each.measures and not self._has_repeats):
            self._take_if_proven(candidate)
        are_common = self._groups.max() < _MOSTLY_JOINED * named.max() and not self._has_repeats
        self._groups = in_blocks(self._copies, self.labels, self._groups, are_common)
        return self._result(named)

    def _as_stated(self, group: str) -> Patients:
        """``--group`` is final. Only copies are joined beyond it, and rows that have no id."""
        self._take_declared(group, "named by --group", most_blank=1)
        named = self._groups
        if (is_blank := self._accepted[0].key < 0).any():
            alike = look_alikes(self._copies, self.labels, self._groups)
            self._groups = connected(self._groups, np.where(is_blank, alike, -1))
        for candidate in (each for each in self._candidates([group]) if not each.measures):
            wider = self._proven(candidate)
            if wider and connected(self._groups, wider.key).max() < self._groups.max():
                self._notes.append(
                    f"--group was followed, but rows with {wider.rule} also look like one patient "
                    f"({wider.rule.evidence}). If they are, leave out --group."
                )
                break
        return self._result(named)

    def _candidates(self, declared: list[str]) -> list[Candidate]:
        """Those that repeat, from the finest to the widest."""
        codes = list(dict.fromkeys(declared + self._codes))
        found = [each for name in codes for each in text_candidates(self.table, name, True)]
        others = self.table.drop(columns=[name for name in codes if name not in self.features])
        found += other_candidates(others, self.features, self._copies, self.labels)
        repeating = (each for each in found if each.repeats)
        return sorted(
            repeating, key=lambda each: (-Sizes.of(each.key).effective, each.rule.is_part)
        )

    def take_as_in_training(self, columns: list[PatientColumn], is_stated: bool) -> Patients:
        """The patients of a test cohort, by whichever of training's patient columns it has."""
        for rule in (rule for rule in columns if rule.column in self.table):
            key = pd.factorize(rule.keys(self.table).to_pandas())[0]
            self._take(Candidate(rule, by_site(key, self.sites) if rule.per_site else key))
        named = self._groups
        if not is_stated:
            self._join_look_alikes()
        return self._result(named)

    def _join_look_alikes(self) -> None:
        by_columns = connected(self.images, *(each.key for each in self._accepted))
        self._groups = connected(self._groups, look_alikes(self._copies, self.labels, by_columns))

    def _result(self, named: np.ndarray) -> Patients:
        accepted = sorted(self._accepted, key=lambda each: Sizes.of(each.key).typical)
        ids = [each.rule.column for each in accepted if not each.measures]
        widest = {each.rule.column: each.rule for each in accepted}
        by_columns = connected(named, *(each.key for each in accepted))
        return Patients(
            groups=self._groups,
            columns=[each.rule for each in accepted if widest[each.rule.column] is each.rule],
            ids=[name for name in ids if name in self.features],
            copies=count_repeats(self._copies.exact, self.images) + self._near_copies(accepted),
            look_alikes=int(by_columns.max() - self._groups.max()),
            notes=self._notes,
        )

    def _near_copies(self, accepted: list[Candidate]) -> int:
        """Those that no patient column explains: one patient's visits can be very alike too."""
        keys = [self._copies.exact, self.images, *(each.key for each in accepted)]
        return count_repeats(self._copied, *keys) - count_repeats(*keys)

    @property
    def _has_repeats(self) -> bool:
        return any(each.repeats for each in self._accepted)

    def _declared(self, id_column: str | None, id_was_named: bool) -> list[str]:
        ids = [name for name in self.table if self.found.get(name) == roles.ID or name == id_column]
        if plain := [name for name in ids if roles.names_patient(name)]:
            return [name for name in plain if "name" not in name.lower()] or plain
        records = [
            Candidate.of(self.table, name)
            for name in ids
            if roles.names_record(name) or (name == id_column and (id_was_named or name == "0"))
        ]
        return [
            c.rule.column
            for c in records
            if c.repeats and Sizes.of(c.key).distinct >= FEWEST_PATIENTS
        ]

    def _take_declared(self, name: str, reason: str, most_blank: float = _MOST_BLANK) -> bool:
        """False if the column is too empty to tell the patients."""
        whole = Candidate.of(self.table, name).but(evidence=reason)
        if may_be_filled_down(whole.key):
            self._take_if_proven(Candidate.of(self.table, name, filled_down=True))
        if self._accepted and self._accepted[-1].rule.column == name:
            return True
        if np.mean(whole.key < 0) > most_blank:
            self._groups = connected(self._groups, whole.key)
            return False
        whole = self._evidence.with_sites(whole)
        for other in self._accepted:
            if count_repeats(other.key, whole.key) > max(
                map(count_repeats, (other.key, whole.key))
            ):
                raise OpenQuestions(self._question([other, whole]))
        if unknown := np.sum(whole.key < 0):
            self._notes.append(f"Rows with no real '{name}', each its own patient: {unknown:,}.")
        self._take(whole)
        return True

    def _take_if_proven(self, candidate: Candidate) -> None:
        if proven := self._proven(candidate):
            self._take(proven)

    def _proven(self, candidate: Candidate) -> Candidate | None:
        """The candidate with its evidence, if that shows it to name the patient."""
        candidate = self._evidence.with_sites(candidate)
        groups = connected(self._groups, candidate.key)
        count = self._groups.max() + 1
        joined = groups.max() + 1
        if not Sizes.of(groups).are_many:  # It cuts across the patients, as a visit's number does.
            return None
        # Where the rows are already together, as near copies or by another id, the question is
        # only whether this is an id too.
        ties = self._copies.ties
        proof = None
        if joined > _NEARLY_KNOWN * count and self._may_name_known_groups(
            candidate, joined < count
        ):
            proof = self._evidence.proof(candidate, ties)
        if not proof and joined < count:
            proof = self._evidence.proof(candidate, connected(self._groups, ties))
        if not proof:
            return None
        return candidate.but(evidence=proof)

    def _may_name_known_groups(self, candidate: Candidate, joins_more: bool) -> bool:
        if candidate.measures or not self._has_repeats:
            return not candidate.measures
        if candidate.rule.is_part or candidate.rule.filled_down:
            # Where ids differ in length, a part that is counted from the start misses some rows.
            parts = [each.rule.column for each in self._accepted if each.rule.is_part]
            return candidate.rule.stem == (0, -1) and candidate.rule.column in parts and joins_more
        if candidate.is_code or candidate.rule.column not in self.features:
            return candidate.is_code and joins_more
        values = self.features[candidate.rule.column]
        return (
            not candidate.is_number
            or values.max() - values.min() < _DENSE_NUMBERS * values.nunique()
        )

    def _take_repeated_codes(self, candidates: list[Candidate]) -> None:
        """Group by codes that repeat, even if the rows are not alike. That costs little."""
        for candidate in candidates:
            rule = candidate.rule
            sizes = Sizes.of(candidate.key)
            if not candidate.is_code or rule.is_part or rule.filled_down or self._accepted:
                continue
            candidate = self._evidence.with_sites(candidate)
            if not (sizes.are_many and sizes.are_small and candidate.repeats):
                continue
            is_foreign = self._evidence.joins_strangers(candidate)  # Such as the number of a bed.
            counts_up = is_foreign and np.mean(np.diff(candidate.key) == 1) > _COUNTING_STEPS
            if counts_up or (roles.names_id(rule.column) and sizes.typical > REPEATED_ROWS):
                raise OpenQuestions(self._question([candidate]))
            if is_foreign:
                continue
            numbers, texts = plain_numbers(self.table[[rule.column]])
            if texts or not repeats_by_chance(numbers[candidate.key >= 0, 0]):
                self._take(candidate.but(evidence="a code that repeats"))

    def _take(self, candidate: Candidate) -> None:
        self._accepted.append(candidate)
        self._groups = connected(self._groups, candidate.key)
        local = by_site(candidate.key, self.sites)
        if travelled := count_repeats(candidate.key) - count_repeats(local):
            self._notes.append(
                f"Ids in '{candidate.rule.column}' that occur at another site too, each taken for "
                f"one patient: {travelled:,}. If they are different people, change their ids."
            )

    def _question(self, candidates: list[Candidate]) -> Question:
        def likeness(candidate: Candidate) -> float:
            found = self._evidence.measure(candidate, self._copies.ties)
            return sum(each.seen - each.chance for each in (found.nearest, found.labels))

        counts = (f"'{c.rule.column}' ({Sizes.of(c.key).distinct:,} values)" for c in candidates)
        return Question(
            f"In the {len(self.table):,} rows of {self.source}, ids repeat in {listing(counts)}, "
            "but the values do not show which rows are one patient.",
            {"group": max(candidates, key=likeness).rule.column},
            "If each row is a new patient, use --no-group; if each hospital has its own numbering, "
            "use --site COLUMN.",
        )

    def _blank_question(self, name: str) -> Question:
        empty = self.table.index[Candidate.of(self.table, name).key < 0]
        return Question(
            f"In {self.source}, the patient column '{name}' has no id in {len(empty):,} of "
            f"{len(self.table):,} rows ({listing(empty)}), so one patient could be on both sides "
            "of a split.",
            {"group": name},
            "Rows without an id then stay together only if they are alike. If each row is a new "
            "patient, use --no-group.",
        )
