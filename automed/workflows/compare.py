"""``automed compare``: two searches of the same patients, tested against each other."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from automed.data.audit.rows import connected
from automed.data.dataset import Dataset
from automed.errors import InputError
from automed.facts.estimates import WINNER, Contrast
from automed.outcomes.estimation import by_delong, difference, shared_rows
from automed.results.folder import ResultsFolder
from automed.results.storage import rows_digest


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
            "test set, so they cannot be paired. Search the same table twice, with the same --id."
        )
    return [each for each in found if each]


def _contrast(folders: tuple[ResultsFolder, ResultsFolder], test: bool) -> Contrast | None:
    ours, theirs = (folder.inputs.data(test) for folder in folders)
    if rows_digest(ours) != rows_digest(theirs):
        return None
    if list(map(str, ours.classes)) != list(map(str, theirs.classes)):
        raise InputError(
            "The two searches differ in their positive class. Give both one --positive."
        )
    our_row = _keys(ours).get_indexer(_keys(theirs))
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


def _keys(data: Dataset) -> pd.MultiIndex:
    """Rows that share an id and a diagnosis are paired in their order."""
    rows = pd.DataFrame({"id": data.ids, "label": data.outcome.label_texts(data.labels)})
    return pd.MultiIndex.from_frame(rows.assign(copy=rows.groupby(["id", "label"]).cumcount()))
