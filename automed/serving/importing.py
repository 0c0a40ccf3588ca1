"""Saving the rows of a table as confirmed cases."""

import numpy as np
import pandas as pd

from automed.data.extracted import DIGEST
from automed.errors import InputError
from automed.serving.history import ModelHistory, patient_column
from automed.serving.patients import PatientRows, ties_and_copies
from automed.serving.records import LatestDiagnosis
from automed.tables.cells import as_text
from automed.tables.ids import id_keys
from automed.tables.names import find_column, listing, match_names


def save_table(
    history: ModelHistory, table: pd.DataFrame, diagnoses: np.ndarray, group: str | None, name: str
) -> tuple[list[str], list[str]]:
    """Save all rows or none, and return the messages and the warnings for the user.

    The table may repeat earlier ones, or that of the first search.
    """
    served, warnings = history.served(), []
    features = served.predictor.schema.conform(table, name)
    rows = PatientRows.of(features, _patients(history, table, group, name), table.get(DIGEST))
    original = history.rows(1)
    _check_told_apart(rows, original, table.index, name)

    stored = history.cases.matching(rows)
    first_labels = np.array(history.classes)[history.root.inputs.data().labels]
    trained, trained_keys = set(zip(original.keys, first_labels, strict=True)), set(original.keys)
    given = pd.DataFrame({"key": rows.keys, "diagnosis": diagnoses, "row": table.index})
    given = given.drop_duplicates(["key", "diagnosis"])
    pairs = zip(given["key"], given["diagnosis"], strict=True)
    given = given.loc[[key in stored or (key, each) not in trained for key, each in pairs]]
    if len(twice := given[given["key"].duplicated(keep=False)]):
        raise InputError(
            f"{name}, rows {listing(twice['row'])}: the same patient and values have different "
            "diagnoses. Keep the right one."
        )
    found = [stored.get(key, LatestDiagnosis(0, None, None)) for key in given["key"]]
    before = pd.DataFrame(found, given.index, LatestDiagnosis._fields)
    differs = given["diagnosis"].ne(before["diagnosis"].astype(object))
    if (overruled := differs & before["diagnosis"].notna() & before["source"].eq("page")).any():
        warnings.append(
            f"Rows of {name} whose diagnosis differs from the one entered on the reading page, "
            f"which is kept: {listing(given['row'][overruled])}."
        )
    changed = given[differs & ~overruled]
    saved = rows.take(changed.index.to_numpy())
    predictions = served.predictions(saved.features, table.iloc[changed.index])
    history.cases.save_file(saved, predictions, list(changed["diagnosis"]))

    corrected = sum(key in stored or key in trained_keys for key in changed["key"])
    counts = (
        f"{name}: {len(changed) - corrected:,} new cases, {corrected:,} changed diagnoses, and "
        f"{len(rows) - len(changed):,} rows that were already known."
    )
    if tested := history.in_test_cohort(rows).sum():
        warnings.append(
            f"Rows of the external test cohort's patients, never trained on: {tested:,}."
        )
    unseen = history.unseen(served.generation, history.cases.log_end)
    new = len(np.unique(unseen.groups))
    waiting = f"Confirmed patients that generation {served.generation} has not seen: {new:,}."
    return [counts, waiting], warnings


def _patients(history: ModelHistory, table: pd.DataFrame, given: str | None, source: str) -> object:
    usual = patient_column(history.root)
    if given or (usual and history.root.header.audit.group_column):
        column = find_column(given or usual or "", table.columns, "--group", source)
    elif not (column := match_names([usual] if usual else [], table.columns).get(usual or "", "")):
        return None
    return as_text(table[column]).to_pylist()


def _check_told_apart(
    rows: PatientRows, original: PatientRows, numbers: pd.Index, source: str
) -> None:
    """Refuse rows that have no patient code and whose values do not identify them."""
    unnamed = id_keys(rows.patients).is_null().to_numpy(zero_copy_only=False)
    if not unnamed.any():
        return
    ties, copies = ties_and_copies(original, rows)
    by_chance = ((np.bincount(ties)[ties] > 1) & (copies < 0))[len(original) :]
    if (unclear := unnamed & by_chance).any():
        raise InputError(
            f"{source}, rows {listing(numbers[unclear])}: other rows have the same values, and "
            "without a patient code it is unclear if they are other patients. Give each row a "
            "code, and name that column with --group."
        )
