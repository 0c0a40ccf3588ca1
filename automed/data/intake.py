"""The tables of a command, joined and divided into cohorts, and a log of the rows that went."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from automed.data.audit.sites import at_site, find_site
from automed.data.schema import blanked_cells
from automed.errors import InputError
from automed.options import TableOptions
from automed.outcomes import outcome_asked_for
from automed.outcomes.base import Outcome
from automed.outcomes.labels import label_keys
from automed.tables.codes import without_codes
from automed.tables.conditions import rows_where
from automed.tables.joining import Joined, join_files
from automed.tables.names import find_column, listing, match_names
from automed.tables.reading import Reader, as_table, stem

TestTables: TypeAlias = pd.DataFrame | Mapping[Path, pd.DataFrame] | None
NamedTable: TypeAlias = tuple[str, str, pd.DataFrame]  # A cohort's name, its name in messages, it.

_WIDE = 20  # Columns. In fewer, a row with two or three values is still a patient.
_NEARLY_FULL = 0.95  # The share of cells that the typical row of an extracted table has.
_A_FEW_CELLS = 0.2  # A share that age, sex and stage do not reach in such a table.
_MOST_ROWS_OF_A_LOOKUP = 10  # A joined file with fewer is of hospitals or scanners, not patients.


@dataclass
class Intake:
    """What happened to the rows of all tables on their way in.

    ``featureless`` counts, by source, the rows that had no features. ``unmatched_ids`` lists, by
    file, the ids that found no partner in a join. ``excluded`` counts any other rows that went, by
    reason. ``blanked`` has, by source and feature, what stood in the cells that were read as
    missing. ``set_aside`` has the columns that the way in has used up, each with the reason.
    """

    unlabelled: int = 0
    featureless: dict[str, int] = field(default_factory=dict)
    unmatched_ids: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    excluded: Counter[str] = field(default_factory=Counter)
    blanked: dict[str, dict[str, dict[str, int]]] = field(default_factory=dict)
    set_aside: dict[str, str] = field(default_factory=dict)
    _as_read: dict[str, pd.DataFrame] = field(default_factory=dict)

    def labelled(self, table: pd.DataFrame, source: str, options: TableOptions) -> pd.DataFrame:
        """The rows that have a label, with the codes of ``--missing`` set to missing."""
        notes = table.attrs.get("notes", [])
        table = table.copy(deep=False)
        table.attrs = {}  # pandas would copy them for every column.
        try:
            target = find_target(table, options.target, source)
        except InputError as error:  # Another sheet or header row may be the cause.
            raise InputError(" ".join([str(error), *notes])) from None
        self._as_read[source] = table
        table = without_codes(table, options.missing)
        has_label = label_keys(table[target]).is_valid().to_numpy(zero_copy_only=False)
        if not has_label.any():
            raise InputError(f"Column '{target}' of {source} holds no labels (--target).")
        self.notes += notes
        self.unlabelled += int(np.sum(~has_label))
        if has_label.all():
            return table
        return table[has_label]

    def with_outcome(
        self, table: pd.DataFrame, outcome: Outcome, target: str, source: str, keep: Sequence[str]
    ) -> pd.DataFrame:
        """Of the labelled rows, those whose whole outcome is known."""
        is_known = np.ones(len(table), dtype=bool)
        for reason, rows in outcome.unusable_rows(table, target, source, keep).items():
            self.excluded += Counter({reason: int(rows.sum())})
            is_known &= ~rows
        if is_known.all():
            return table
        return table[is_known]

    def held_out(self, rows: pd.DataFrame, name: str, shown: str, source: str) -> NamedTable:
        """Some rows of the table ``source``, as a test cohort."""
        self._as_read[shown] = self._as_read[source]
        return name, shown, rows

    def count_blanked(self, rows: pd.Index, features: pd.DataFrame, source: str) -> None:
        if blanked := blanked_cells(self._as_read[source].loc[rows], features):
            self.blanked[source] = blanked

    def rows_with_features(self, features: pd.DataFrame, source: str) -> np.ndarray:
        """Which rows to keep. Others have no features, as where an extraction failed.

        In a wide table of full rows, a few clinical cells alone do not count.
        """
        filled = features.notna().to_numpy().mean(axis=1)
        least = 0.0
        if features.shape[1] >= _WIDE and np.median(filled) > _NEARLY_FULL:
            least = _A_FEW_CELLS
        has_any = filled > least
        if not has_any.any():
            raise InputError(f"No row of {source} has a value for any feature.")
        if not has_any.all():
            self.featureless[source] = int(np.sum(~has_any))
        return has_any


def divide_cohorts(
    table: pd.DataFrame,
    source: str,
    tests: TestTables,
    options: TableOptions,
    intake: Intake,
    read: Reader,
) -> tuple[pd.DataFrame, str | None, list[NamedTable]]:
    """The labelled training rows, their site column, and the labelled rows of each test cohort.

    ``tests`` stands in for the files of ``--test``, when they have been read or measured.
    """
    _check_options(options, tests is not None or bool(options.test))
    joins = [join_files(table, options.join, options.on, source, read)]
    index = joins[0].table.attrs.get("index", [])
    intake.set_aside |= dict.fromkeys(index, "the index")
    train = intake.labelled(joins[0].table, source, options)
    site = _site(train, source, options)
    external = []
    for value in dict.fromkeys(options.test_site):
        if site is None:
            raise InputError("--test-site needs --site COLUMN.")
        is_held = at_site(train, site, value, source)
        external.append(intake.held_out(train[is_held], value, f"Site {value} of {source}", source))
        train = train[~is_held]
    if condition := options.test_where:
        column, is_held = rows_where(train, condition, "--test-where", source)
        if is_held.all() or not is_held.any():
            raise InputError(
                f"--test-where {condition} must divide the rows, but {is_held.sum():,} of the "
                f"{len(train):,} in {source} meet it."
            )
        if unknown := train[column].isna().sum():
            intake.notes.append(f"Rows with no '{column}', which stay in training: {unknown:,}.")
        intake.set_aside[column] = "it sets the test cohort apart"
        external.append(
            intake.held_out(train[is_held], condition, f"{source} where {condition}", source)
        )
        train = train[~is_held]
    tables = _test_tables(tests, options, read)
    for (name, shown, test), files in zip(tables, _test_joins(options, len(tables)), strict=True):
        has_all_columns = len(match_names(train.columns.tolist(), test.columns)) == train.shape[1]
        if has_all_columns and not options.test_join:
            files = ()  # It needs nothing from training's files.
        joins.append(join_files(test, files, options.on, shown, read))
        _check_own_rows(joins[-1], joins[0], shown)
        external.append((name, shown, intake.labelled(joins[-1].table, shown, options)))
    intake.unmatched_ids = Joined.unmatched_in_all(joins)
    return train, site, external


def _site(train: pd.DataFrame, source: str, options: TableOptions) -> str | None:
    if options.site:
        return find_column(options.site, train.columns, "--site", source)
    named = [*wanted_columns(options), *options.keep, *options.categorical, *options.predictors]
    named += [name for name in (options.id, options.group) if name]
    return find_site(train, set(match_names(named, train.columns).values()))


def find_target(table: pd.DataFrame, target: str | None, source: str) -> str:
    if target is None:
        raise InputError(
            f"Name the column of {source} that holds the diagnosis with --target COLUMN. "
            f"Its columns are {listing(table.columns, 12)}."
        )
    return find_column(target, table.columns, "--target", source)


def wanted_columns(options: TableOptions) -> list[str]:
    """What settles a file's sheet, header row and direction."""
    own = outcome_asked_for(options).named_columns(options)
    return [name for name in (options.target, *own) if name]


def _check_options(options: TableOptions, has_test: bool) -> None:
    for wrong, message in (
        (options.group and options.no_group, "Use --group or --no-group, not both."),
        (options.on and not (options.join or options.test_join), "--on needs --join FILE."),
        (options.test_join and not has_test, "--test-join needs --test FILE."),
        (options.test_site and has_test, "Use --test or --test-site, not both."),
        (
            options.test_where and (has_test or options.test_site),
            "Use --test-where without --test and --test-site.",
        ),
        (len(set(options.test)) < len(options.test), "One file is given twice as --test."),
    ):
        if wrong:
            raise InputError(message)


def _test_tables(tests: TestTables, options: TableOptions, read: Reader) -> list[NamedTable]:
    if isinstance(tests, pd.DataFrame):
        return [("test", "the test table", as_table(tests))]
    if tests is None:
        tests = {path: read(path, tuple(wanted_columns(options))) for path in options.test}
    if len({stem(path) for path in tests}) < len(tests):
        return [(path.as_posix(), str(path), table) for path, table in tests.items()]
    return [(stem(path), path.name, table) for path, table in tests.items()]


def _test_joins(options: TableOptions, cohorts: int) -> list[tuple[Path, ...]]:
    """The files to join to each test cohort."""
    given = options.test_join
    each = len(options.join) or 1
    if not given or len(given) == each or cohorts == 1:
        return [given or options.join] * cohorts
    if len(given) != each * cohorts:
        raise InputError(
            f"There are {len(given)} files of --test-join for {cohorts} of --test. Give "
            f"{each} for each, in the same order, or {each} that all of them share."
        )
    return [given[at : at + each] for at in range(0, len(given), each)]


def _check_own_rows(test: Joined, train: Joined, source: str) -> None:
    """Where both cohorts are numbered from 1, the test would get training patients' diagnoses."""
    for path, ids in test.matched.items():
        used = train.matched.get(path, set())
        is_lookup = len(used) < min(_MOST_ROWS_OF_A_LOOKUP, len(train.table) / 2)
        if (shared := sorted(ids & used)) and not is_lookup:
            raise InputError(
                f"Rows of {source} would get the values that {path.name} holds for training "
                f"patients with the same ids ({listing(shared)}). If they are the same patients, "
                "remove them from one of the two. If not, give the test cohort's own file with "
                "--test-join FILE, and add --test-ids distinct."
            )
