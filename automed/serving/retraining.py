"""From a table of confirmed cases to a new generation's data, and its comparison with the last."""

from dataclasses import replace

import numpy as np
import pandas as pd

from automed.data.audit.copies import Copies
from automed.data.audit.rows import connected
from automed.data.extracted import DIGEST, SIGNATURE
from automed.data.loading import Cohort, outcome_fields
from automed.data.schema import Schema
from automed.errors import InputError
from automed.facts.estimates import WINNER
from automed.serving.cases import LatestDiagnosis
from automed.serving.generations import Decision, Generation, decide
from automed.serving.history import ModelHistory, patient_column
from automed.serving.patients import PatientRows, ties_and_copies
from automed.tables.cells import as_text, id_keys
from automed.tables.names import find_column, listing, match_names

_PATIENT = "patient code"
_LATER_SITE = "added later"


def save_table(
    history: ModelHistory, table: pd.DataFrame, diagnoses: np.ndarray, group: str | None, name: str
) -> tuple[list[str], list[str]]:
    """Save all rows or none, and return the messages and the warnings for the user.

    The table may repeat earlier ones, or that of the first search.
    """
    served = history.served()
    warnings = []
    features = served.predictor.schema.conform(table, name)
    patients = _patients(history, table, group, name)
    rows = PatientRows.of(features, patients, table.get(DIGEST), table.get(SIGNATURE))
    original = history.rows(1)
    _check_told_apart(rows, original, table.index, name)

    stored = history.cases.matching(rows)
    first_labels = np.array(history.classes)[history.root.inputs.data().labels]
    trained = set(zip(original.keys, first_labels, strict=True))
    trained_keys = set(original.keys)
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


def merged_cohort(history: ModelHistory, generation: Generation) -> Cohort:
    """The first search's training rows and the confirmed cases, without external test patients."""
    root = history.root
    cases = history.confirmed(generation.through)
    first = root.inputs.data()
    original = history.rows(1)
    diagnoses = history.labels(cases)
    # A case that equals an original row corrects that row's diagnosis.
    corrections = dict(zip(cases.rows.keys, diagnoses, strict=True))
    labels = [
        corrections.get(key, old) for key, old in zip(original.keys, first.labels, strict=True)
    ]
    keys = pd.Index(cases.rows.keys)
    # Two cases are one if their codes were corrected to agree. The later one counts.
    is_repeat = keys.isin(original.keys) | keys.duplicated(keep="last")
    added = np.flatnonzero(~is_repeat & ~history.in_test_cohort(cases.rows))

    rows = original + cases.rows.take(added)
    column = patient_column(root) or _PATIENT
    old_groups, case_groups = history.groups(1, cases.rows)
    later = np.full(len(added), _LATER_SITE, dtype=object)
    data = replace(
        first,
        name=f"{first.name}-generation-{generation.number}",
        features=rows.features,
        labels=np.r_[labels, diagnoses[added]],
        ids=np.r_[first.ids, np.array([f"case {n}" for n in cases.ids[added]], dtype=object)],
        groups=connected(np.r_[old_groups, case_groups[added]], Copies(rows.features).proven),
        sites=None if first.sites is None else np.r_[first.sites, later],
        carried=pd.DataFrame(
            {column: rows.patients, DIGEST: rows.digests, SIGNATURE: rows.signatures}
        ),
    )
    note = f"Generation {generation.number}: {len(first):,} original rows and {len(added):,} cases."
    audit = root.header.audit.model_copy(
        update={"rows": len(data), "patients": data.n_groups, "group_column": column}
        | outcome_fields(data, root.header.audit.target)
        | {"notes": [note], "unmeasured_rows": 0}
        | {"test_rows": None, "test_patients": None, "test_cohorts": {}}
    )
    schema = root.inputs.schema()
    schema = Schema.learn(data.features, schema.styles, schema.missing)
    return Cohort(data, None, schema, audit, extractor=root.header.extractor)


def compared_with_rival(history: ModelHistory, generation: Generation) -> Decision:
    """Compare a new generation with the current one, on patients that are new to the latter."""
    assert generation.rival is not None
    folder = history.folder(generation.number)
    data = folder.inputs.data()
    held_out = folder.outputs.held_out()[WINNER]
    added = np.arange(history.root.summary.rows, len(data))
    known, groups = history.groups(generation.rival, history.rows(generation.number).take(added))
    seen = np.setdiff1d(np.arange(len(data)), added[~np.isin(groups, known)])
    is_new = ~np.isin(data.groups, data.groups[seen])
    candidate = held_out.take(is_new[held_out.rows])
    rival = history.served(generation.rival).predictor.predict_features(data.features)[
        candidate.rows
    ]
    new_share = len(np.unique(data.groups[is_new])) / data.n_groups
    return decide(candidate, rival, data.classes, new_share)
