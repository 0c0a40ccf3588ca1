"""What a new generation learns from, and how it is compared with the current one."""

from dataclasses import replace

import numpy as np
import pandas as pd

from automed.data.audit.copies import Copies
from automed.data.audit.groups import connected
from automed.data.extracted import DIGEST
from automed.data.loading import Cohort, outcome_fields
from automed.data.schema import Schema
from automed.facts.estimates import WINNER
from automed.serving.generations import Generation
from automed.serving.history import ModelHistory, patient_column
from automed.serving.promotion import Decision, decide

_PATIENT = "patient code"
_LATER_SITE = "added later"


def merged_cohort(history: ModelHistory, generation: Generation) -> Cohort:
    """The first search's training rows and the confirmed cases, without external test patients."""
    root, cases = history.root, history.confirmed(generation.through)
    first, original, diagnoses = root.inputs.data(), history.rows(1), history.labels(cases)
    # A case that equals an original row corrects that row's diagnosis.
    corrections = dict(zip(cases.rows.keys, diagnoses, strict=True))
    labels = [
        corrections.get(key, old) for key, old in zip(original.keys, first.labels, strict=True)
    ]
    keys = pd.Index(cases.rows.keys)
    # Two cases are one if their codes were corrected to agree. The later one counts.
    is_repeat = keys.isin(original.keys) | keys.duplicated(keep="last")
    added = np.flatnonzero(~is_repeat & ~history.in_test_cohort(cases.rows))

    rows, column = original + cases.rows.take(added), patient_column(root) or _PATIENT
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
        carried=pd.DataFrame({column: rows.patients, DIGEST: rows.digests}),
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
    data, held_out = folder.inputs.data(), folder.outputs.held_out()[WINNER]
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
