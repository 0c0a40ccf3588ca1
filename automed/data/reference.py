"""The audited training table, by which every other cohort is read and checked."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from automed.data import extracted
from automed.data.audit import roles, sites
from automed.data.audit.candidates import PatientColumn
from automed.data.audit.copies import image_groups
from automed.data.audit.external import Overlap
from automed.data.audit.leaks import leak_questions
from automed.data.audit.patients import PatientFinder, Patients
from automed.data.audit.record import Audit
from automed.data.columns import ColumnRoles, Features, as_evidence, assign_columns
from automed.data.dataset import COHORT, Dataset
from automed.data.intake import Intake, find_target
from automed.data.schema import Schema
from automed.errors import InputError
from automed.options import TableOptions
from automed.outcomes import outcome_asked_for
from automed.outcomes.base import Outcome
from automed.questions import Question, ask
from automed.statistics.splits import patients_per_class
from automed.tables.cells import TEXT, as_text
from automed.tables.codes import code_questions
from automed.tables.names import find_column, listing, match_names


class CohortRows(NamedTuple):
    """A cohort, its rows under the training table's column names, and its name in messages."""

    data: Dataset
    table: pd.DataFrame
    source: str

    @classmethod
    def stored(cls, data: Dataset, source: str) -> Self:
        """From a results folder, which has every column but the target."""
        carried = pd.DataFrame(data.carried).reindex(range(len(data)))
        carried = carried.drop(columns=data.features.columns, errors="ignore")
        return cls(data, pd.concat([carried, data.features], axis=1), source)


@dataclass
class Reference:
    """The training table, and what the audit decided for it.

    ``source`` is the table's name in messages, and ``site`` its column of hospitals.
    """

    table: pd.DataFrame
    source: str
    target: str
    site: str | None
    outcome: Outcome
    columns: ColumnRoles
    options: TableOptions
    patients: Patients = field(init=False)
    data: Dataset = field(init=False)
    schema: Schema = field(init=False)

    @classmethod
    def audited(
        cls,
        table: pd.DataFrame,
        name: str,
        source: str,
        site: str | None,
        options: TableOptions,
        intake: Intake,
    ) -> Self:
        """Read the outcome, choose the features, find the patients and look for leaks."""
        target = find_target(table, options.target, source)
        kind = outcome_asked_for(options, table[target])
        outcome = kind.learn(table, target, options, source)
        table = intake.with_outcome(table, outcome, target, source, options.keep)
        columns = assign_columns(table, source, target, site, outcome, options, intake.set_aside)
        has_features = intake.rows_with_features(columns.features.frame, source)
        if not has_features.all():  # The rows that remain may decide otherwise.
            table = table[has_features]
            columns = assign_columns(
                table, source, target, site, outcome, options, intake.set_aside
            )
            outcome = kind.learn(table, target, options, source)
        unsettled = [column for column in columns.used if column not in columns.kept]
        questions = list(code_questions(columns.features.frame[unsettled], source))
        if site is None:
            unnamed = [column for column in unsettled if column not in columns.named]
            questions += sites.site_questions(table, unnamed, source)
        ask(questions)

        self = cls(table, source, target, site, outcome, columns, options)
        finder = self._patient_finder(table, source, columns.features.frame, columns.codes)
        self.patients = finder.find(options, columns.group, columns.id)
        self.columns = columns = columns.without_ids(self.patients.ids)
        columns.check_any_feature(target, source)
        self.data = self._dataset(table, name, source, columns.features.frame, self.patients)
        ask(self._rare_class_questions())
        where = f"In {source}, a model could read '{target}'"
        ask(leak_questions(self.data, as_evidence(table[columns.dropped]), columns.kept, where))
        intake.count_blanked(table.index, self.data.features, source)
        self.schema = Schema.learn(self.data.features, columns.features.styles, options.missing)
        return self

    @classmethod
    def stored(cls, data: Dataset, schema: Schema, audit: Audit, options: TableOptions) -> Self:
        """The same from a results folder, for a cohort that comes after the search."""
        table = CohortRows.stored(data, audit.source).table.assign(**{audit.target: None})
        others = [*data.outcome.own_columns, audit.site_column, *extracted.METADATA]
        others += [audit.target, *data.features.columns]
        codes = roles.codes_among(table.drop(columns=others, errors="ignore"))
        codes |= {name: roles.ID for name in (audit.id_column, audit.group_column) if name}
        measured = {name for names in data.feature_sets.values() for name in names}
        columns = ColumnRoles(
            features=Features(data.features),
            left_out=audit.left_out,
            codes=codes,
            kept={*audit.kept, *options.keep, *measured},
            dropped=[],
            sets=list(data.feature_sets),
            id=audit.id_column,
            group=None,
        )
        self = cls(
            table, audit.source, audit.target, audit.site_column, data.outcome, columns, options
        )
        self.patients = Patients(data.groups, audit.patient_columns, [], 0, 0, [])
        self.data = data
        self.schema = schema
        return self

    def external(
        self,
        table: pd.DataFrame,
        name: str,
        source: str,
        intake: Intake,
        needed: list[str] | None = None,
    ) -> CohortRows:
        """A test cohort as a data set, after checking that it shares no patient with training.

        If only some features are ``needed``, copies are looked for in those that it has.
        """
        table = self._aligned(table, source, intake)
        table = intake.with_outcome(table, self.outcome, self.target, source, self.options.keep)
        if self.options.test_where:
            table = self._of_new_patients(table, intake)
        features = self.schema.conform(table, source, needed)
        has_features = intake.rows_with_features(features, source)
        table = table[has_features]
        features = features[has_features].reset_index(drop=True)
        both = pd.concat([self.data.features, features], ignore_index=True)
        both = both[[column for column in both if column in table and column != self.site]]
        ask(code_questions(both.drop(columns=self.columns.kept, errors="ignore"), source))
        intake.count_blanked(table.index, features, source)
        intake.notes += _new_categories(features, self.schema, source)
        finder = self._patient_finder(table, source, features, {})
        patients = finder.take_as_in_training(
            self.patients.columns, self.options.no_group or bool(self.options.group)
        )
        data = self._dataset(table, self.data.name, source, features, patients)
        training = CohortRows(self.data, self.table, "training")
        intake.notes += self.check_apart(training, CohortRows(data, table, source))
        scale = self.outcome.time_scale(self.data.labels)
        self.outcome.check_time_scale(data.labels, scale, source, self.options.keep)
        carried = pd.DataFrame(data.carried).reindex(range(len(data))).assign(**{COHORT: name})
        return CohortRows(replace(data, carried=carried), table, source)

    def check_apart(self, earlier: CohortRows, later: CohortRows) -> list[str]:
        """Stop at copied rows and shared patients. Gives notes on ids that only look shared."""
        shared = {*earlier.table.columns} & {*later.table.columns} - {self.site}
        codes = [name for name in self.columns.codes if name in shared]
        rules = [rule for rule in self._id_rules if rule.column in shared]
        ids = list(dict.fromkeys([*codes, *(rule.column for rule in rules), *extracted.METADATA]))
        both_ids = pd.concat([each.table.filter(ids).astype(TEXT) for each in (earlier, later)])
        features = pd.concat([earlier.data.features, later.data.features], ignore_index=True)
        features = features[[column for column in features if column in shared]]
        strata = np.r_[earlier.data.strata, later.data.strata]
        times = self.outcome.follow_up_times(np.r_[earlier.data.labels, later.data.labels])
        time = next(iter(times.values()), None)
        overlap = Overlap(
            both_ids, features, strata, len(earlier.data), later.source, time, earlier.source
        )
        overlap.check_no_copies()
        ours = earlier.data.sites
        theirs = later.data.sites
        is_elsewhere = ours is not None and theirs is not None and not set(ours) & set(theirs)
        has_own_numbers = is_elsewhere and any(rule.per_site for rule in rules)
        are_distinct = has_own_numbers or self.options.test_ids == "distinct"
        are_distinct |= self.options.no_group and bool(self.options.test_where)
        return overlap.check_no_shared_ids(rules, codes, are_distinct)

    @property
    def _id_rules(self) -> list[PatientColumn]:
        """By which a patient of another cohort is recognised."""
        rules = [rule for rule in self.patients.columns if rule.column not in self.data.features]
        if self.columns.id and not rules:
            return [PatientColumn(column=self.columns.id)]
        return rules

    def _of_new_patients(self, later: pd.DataFrame, intake: Intake) -> pd.DataFrame:
        """Of the later rows of one table, those whose patient has no row in training."""
        both = pd.concat([self.table, later]).sort_index(kind="stable")
        features = self.schema.conform(both, self.source)
        finder = self._patient_finder(both, self.source, features, {})
        rules = self._id_rules
        if self.options.no_group:
            rules = []
        groups = finder.take_as_in_training(rules, is_stated=True).groups
        is_later = both.index.isin(later.index)
        is_new = is_later & ~np.isin(groups, groups[~is_later])
        if not is_new.any():
            raise InputError("Every patient of --test-where also has a training row. Change it.")
        intake.excluded += Counter(
            {"Test row of a training patient": len(later) - int(is_new.sum())}
        )
        return both[is_new]

    def _rare_class_questions(self) -> Iterator[Question]:
        """Where enough classes remain without those that the folds cannot use."""
        data = self.data
        counts = patients_per_class(data.strata, data.groups)
        rare = np.flatnonzero(counts < self.options.fewest_patients)
        if data.outcome.predicts_categories and len(rare) and len(counts) - len(rare) >= 2:
            sizes = listing(f"'{data.classes[at]}' has {counts[at]}" for at in rare)
            yield Question(
                f"In {self.source}, a class needs {self.options.fewest_patients} patients, but "
                f"{sizes}.",
                {"missing": [f"{self.target}={data.classes[at]}" for at in rare]},
                "Those rows are then left out. Or merge the classes in the file.",
            )

    def _aligned(self, table: pd.DataFrame, source: str, intake: Intake) -> pd.DataFrame:
        """The test table under the training table's column names."""
        found = match_names(self.table.columns.tolist(), table.columns)
        table = table.rename(columns={theirs: ours for ours, theirs in found.items()})
        sets = extracted.feature_sets(table, source)
        if sets and sets != (extracted.feature_sets(self.table, self.source) or sets):
            raise InputError(
                f"{source} and {self.source} hold different feature sets or versions. "
                "Run automed extract again on both."
            )
        if self.options.group:
            find_column(self.options.group, table.columns, "--group", source)
        if self.patients.columns and (widest := self.patients.columns[-1].column) not in table:
            intake.notes.append(
                f"{source} has no '{widest}', so only copied rows, and not shared patients, "
                "could be ruled out."
            )
        return table

    def _patient_finder(
        self, table: pd.DataFrame, source: str, features: pd.DataFrame, codes: dict[str, str]
    ) -> PatientFinder:
        strata = self.outcome.strata(self.outcome.parse(table, self.target, source))
        others = [self.target, *self.outcome.own_columns, self.site, *extracted.METADATA]
        images = image_groups(table.filter(extracted.METADATA))
        rest = table.drop(columns=others, errors="ignore")
        return PatientFinder(rest, features, codes, strata, self._sites(table), images, source)

    def _sites(self, table: pd.DataFrame) -> np.ndarray | None:
        if self.site not in table.columns:
            return None
        return sites.site_names(table[self.site])

    def _dataset(
        self,
        table: pd.DataFrame,
        name: str,
        source: str,
        features: pd.DataFrame,
        patients: Patients,
    ) -> Dataset:
        ids = table.index.astype(str).to_numpy(dtype=object)
        if self.columns.id in table.columns:
            given = as_text(table[self.columns.id]).to_numpy(zero_copy_only=False)
            ids = np.where(pd.isna(given), "row " + ids, given)
        carried = [column for column in self.columns.left_out if column in table.columns]
        return Dataset(
            name=name,
            features=features,
            labels=self.outcome.parse(table, self.target, source),
            outcome=self.outcome,
            ids=ids,
            groups=patients.groups,
            sites=self._sites(table),
            feature_sets=extracted.columns_by_set(self.columns.sets, self.columns.used),
            carried=table[carried].astype(TEXT).reset_index(drop=True),
        )


def without_reference(
    table: pd.DataFrame,
    name: str,
    source: str,
    schema: Schema,
    needed: list[str],
    outcome: Outcome,
    options: TableOptions,
    intake: Intake,
) -> CohortRows:
    """As :meth:`Reference.external`, where only a model's ``schema`` is left of its training table.

    The patients are found as in a training table.
    """
    target = find_target(table, options.target, source)
    table = intake.with_outcome(table, outcome, target, source, options.keep)
    features = schema.conform(table, source, needed)
    has_features = intake.rows_with_features(features[needed], source)
    table = table[has_features]
    features = features[has_features].reset_index(drop=True)
    if extracted.EXTRACTION not in table:
        _check_no_new_codes(
            features[needed].drop(columns=options.keep, errors="ignore"), schema, source
        )
    intake.count_blanked(table.index, features[needed], source)
    intake.notes += _new_categories(features, schema, source)

    group = options.group and find_column(options.group, table.columns, "--group", source)
    used = match_names([*schema.columns, target, *outcome.own_columns], table.columns).values()
    others = table.drop(columns=[*used, options.site, *extracted.METADATA], errors="ignore")
    codes = roles.codes_among(others) | {each: roles.ID for each in (options.id, group) if each}
    left_out = dict.fromkeys(others.columns, "not in the model")
    columns = ColumnRoles(Features(features), left_out, codes, set(), [], [], options.id, group)
    own = Reference(table, source, target, options.site, outcome, columns, options)
    measured = features[needed].drop(columns=[options.site], errors="ignore")
    finder = own._patient_finder(table, source, measured, codes)
    patients = finder.find(options, group, options.id)
    data = own._dataset(table, name, source, features, patients)
    if data.n_groups == len(data):
        intake.notes.append("No patient was found in several rows. If there are any, use --group.")
    return CohortRows(data, table, source)


def _check_no_new_codes(features: pd.DataFrame, schema: Schema, source: str) -> None:
    """Only a column that leaves its training range can hold a code that training did not have."""
    ranges = {name: ends for name, ends in schema.ranges.items() if name in features}
    beyond = [
        name for name, ends in ranges.items() if not features[name].dropna().between(*ends).all()
    ]
    if beyond:
        ask(code_questions(features[beyond], source))


def _new_categories(features: pd.DataFrame, schema: Schema, source: str) -> Iterator[str]:
    """A note for each column. Codes in place of all its labels stop the run."""
    for name, known in schema.categories.items():
        cells = features[name].dropna()
        new = cells[~cells.isin(known)]
        if len(new) == len(cells) > 1 and new.str.isdigit().all():
            raise InputError(
                f"Column '{name}' of {source} holds codes ({listing(sorted(set(new)))}), where "
                f"training had {listing(known)}. Save both tables with labels, or both with codes."
            )
        if len(new):
            yield f"Cells of '{name}' in {source} with a category not in training: {len(new):,}."
