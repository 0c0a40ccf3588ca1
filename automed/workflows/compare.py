"""``automed compare``: two searches of the same patients, tested against each other."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from automed.data.audit.rows import connected
from automed.data.dataset import COHORT, Dataset
from automed.data.extracted import METADATA
from automed.data.reference import CohortRows
from automed.errors import InputError
from automed.facts.estimates import WINNER, Contrast
from automed.outcomes.estimation import by_delong, difference, shared_rows
from automed.results.folder import ResultsFolder
from automed.results.storage import rows_digest

_STANDARD_ERRORS = 3


def compare(first: Path, second: Path) -> list[Contrast]:
    """On the rows that both searched, and on a test set that both have."""
    folders = ResultsFolder.open(first), ResultsFolder.open(second)
    has_tests = all(folder.summary.test for folder in folders)
    found = [_contrast(folders, test=False)]
    if has_tests:
        found.append(_contrast(folders, test=True))
    if not any(found):
        raise InputError(
            f"{first} and {second} have neither the same rows (ids and outcomes) nor the same "
            "test set, as far as their columns show, so they cannot be paired. Search the same "
            "table twice, with the same --id."
        )
    return [each for each in found if each]


def _contrast(folders: tuple[ResultsFolder, ResultsFolder], test: bool) -> Contrast | None:
    ours, theirs = (folder.inputs.data(test) for folder in folders)
    if rows_digest(ours) != rows_digest(theirs):
        return None
    if list(map(str, ours.classes)) != list(map(str, theirs.classes)):
        raise InputError(
            "The two searches differ in their positive class or their grades. Give both one "
            "--positive or --order."
        )
    our_row = _keys(ours).get_indexer(_keys(theirs))
    has_ids = all(folder.header.audit.id_column for folder in folders)
    if not _are_the_same_patients(ours.take(our_row), theirs, has_ids):
        return None
    # Rows that either search took for one patient are one patient.
    groups = connected(ours.groups, theirs.groups[np.argsort(our_row)])
    one, other = (folder.outputs.held_out(test)[WINNER] for folder in folders)
    other = replace(other, rows=our_row[other.rows])
    one, other = shared_rows(*(replace(each, groups=groups[each.rows]) for each in (one, other)))
    if not len(one.rows):
        return None
    names = [m for m in ours.outcome.compared_metrics if m in theirs.outcome.compared_metrics]
    return Contrast(
        external=test,
        by_delong=test and by_delong(one),
        titles={m: ours.outcome.metrics[m].title for m in names},
        patients=len(np.unique(one.groups)),
        values={m: (one.measure(m)[0], other.measure(m)[0]) for m in names},
        differences={m: difference(one, other, m, external=test) for m in names},
    )


def _are_the_same_patients(ours: Dataset, theirs: Dataset, has_ids: bool) -> bool:
    """Whether rows with equal ids and outcomes, which are in the same order, are the same people.

    Any two files that are sorted by outcome have equal row numbers and outcomes. So unless the ids
    are real ones, the columns that both have must be alike beyond the outcome.
    """
    numbers = pd.to_numeric(pd.Series(ours.ids), errors="coerce")
    is_counted = numbers.nunique() == numbers.max() - numbers.min() + 1
    if has_ids and not is_counted:
        return True
    tables = [CohortRows.stored(data, "").table for data in (ours, theirs)]
    starts_like_id = tables[0].iloc[:1].astype(str).eq(ours.ids[0]).all()
    is_id = tables[0].loc[:, starts_like_id].astype(str).eq(ours.ids, axis=0).all()
    shared = [
        name
        for name in tables[0].columns.drop(is_id.index[is_id])
        if name in tables[1] and name not in (*ours.outcome.own_columns, *METADATA, COHORT)
    ]
    first, second = (_ranks_within_strata(each[shared], ours.strata) for each in tables)
    varies = (first.std() > 0) & (second.std() > 0)
    if not varies.any():
        return has_ids
    alike = first.loc[:, varies].corrwith(second.loc[:, varies]).median()
    return alike > min(_STANDARD_ERRORS / np.sqrt(len(ours)), 0.9)


def _ranks_within_strata(table: pd.DataFrame, strata: np.ndarray) -> pd.DataFrame:
    """A column that one search dropped is stored as text."""
    numbers = table.apply(pd.to_numeric, errors="coerce")
    texts = table.columns[numbers.isna().all()]
    ranks = numbers.rank().assign(**{name: table[name].rank() for name in texts})
    return ranks - ranks.groupby(strata).transform("mean")


def _keys(data: Dataset) -> pd.MultiIndex:
    """Rows that share an id and a diagnosis are paired in their order."""
    rows = pd.DataFrame({"id": data.ids, "label": data.outcome.label_texts(data.labels)})
    return pd.MultiIndex.from_frame(rows.assign(copy=rows.groupby(["id", "label"]).cumcount()))
