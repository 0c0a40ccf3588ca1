"""The role of each column of a training table."""

import re
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from automed.data import extracted
from automed.data.audit import roles
from automed.data.features import Features, choose_features
from automed.errors import InputError
from automed.options import TableOptions
from automed.outcomes.base import Outcome
from automed.tables.names import expand, find_column

PATIENT_ID = "the patient id"
_DROPPED = "named by --drop"
_CARRIED = "not an image feature; --keep adds it"


@dataclass(frozen=True)
class ColumnRoles:
    """``codes`` has the role of each id, code and path, even if it is dropped or kept.

    ``kept`` has the columns of ``--keep`` and the image features. The audit never stops at them.
    """

    features: Features
    left_out: dict[str, str]
    codes: dict[str, str]
    kept: set[str]
    dropped: list[str]
    sets: list[str]
    id: str | None
    group: str | None

    @property
    def used(self) -> list[str]:
        return self.features.frame.columns.tolist()

    def without_ids(self, names: list[str]) -> Self:
        """Without the features that turned out to name the patient."""
        ids = dict.fromkeys((name for name in names if name not in self.kept), PATIENT_ID)
        frame = self.features.frame.drop(columns=list(ids))
        styles = {name: style for name, style in self.features.styles.items() if name not in ids}
        features = replace(self.features, frame=frame, styles=styles)
        return replace(self, features=features, left_out=self.left_out | ids)

    def check_any_feature(self, target: str, source: str) -> None:
        if not self.used:
            raise InputError(
                f"{source} has no feature columns: beside '{target}', all were left out "
                f"({'; '.join(sorted(set(self.left_out.values()))) or 'there are none'}). "
                "--keep COLUMN uses one anyway."
            )


def assign_columns(
    table: pd.DataFrame,
    source: str,
    target: str,
    site: str | None,
    outcome: Outcome,
    options: TableOptions,
) -> ColumnRoles:
    def named(flag: str, wanted: str | None) -> str | None:
        if wanted is None:
            return None
        name = find_column(wanted, table.columns, f"--{flag}", source)
        if name == target:
            raise InputError(f"Column '{name}' cannot be both --target and --{flag}.")
        return name

    names = [name for name in table.columns.tolist() if name != target]
    named_id = named("id", options.id)
    group = named("group", options.group)
    named("site", options.site)
    for flag, wanted in outcome.named_columns(options).items():
        if (name := named(flag, wanted)) in (named_id, group, site):
            raise InputError(f"Column '{name}' is --{flag}, so it cannot name a patient or site.")
    keep, drop = _keep_and_drop(table, options, source)
    categorical = expand(options.categorical, names, "--categorical", source) - drop
    left_out = dict.fromkeys(drop, _DROPPED)
    flagged = {named_id: "the id", group: PATIENT_ID, site: "the site"}
    left_out |= {name: role for name, role in flagged.items() if name}
    left_out |= outcome.own_columns
    left_out |= dict.fromkeys(extracted.METADATA, roles.METADATA)
    sets = list(extracted.feature_sets(table, source))
    measured = {name for each in extracted.columns_by_set(sets, names).values() for name in each}
    if sets:
        added = keep | categorical | expand(options.forced, names, "--force", source)
        left_out = dict.fromkeys(set(names) - measured - added, _CARRIED) | left_out
    read = table[[name for name in names if name not in left_out]]
    features = choose_features(read, keep | measured, categorical, source)
    # Dropping a patient id from the features must not switch off the protection it gives.
    unread = [name for name in names if left_out.get(name) in (_DROPPED, _CARRIED) or name in keep]
    found = features.left_out | roles.codes_among(table[[n for n in unread if n not in measured]])
    found = {name: role for name, role in found.items() if name not in outcome.own_columns}
    found |= {name: roles.ID for name in (named_id, group) if name}
    codes = {name: found[name] for name in names if found.get(name) in roles.CODES}
    left_out |= features.left_out
    columns = ColumnRoles(
        features=features,
        left_out={name: left_out[name] for name in names if name in left_out},
        codes=codes,
        kept=keep | measured,
        dropped=sorted(drop),
        sets=sets,
        id=named_id or _choose_id(table, codes) or group,
        group=group,
    )
    columns.check_any_feature(target, source)
    return columns


def _choose_id(table: pd.DataFrame, codes: dict[str, str]) -> str | None:
    """The id column with the most distinct values."""
    distinct = {name: table[name].nunique() for name, role in codes.items() if role != roles.PATH}
    useful = [n for n in distinct if distinct[n] > len(table) / 2 or roles.names_patient(n)]

    def preference(name: str) -> tuple[bool, bool, int]:
        # A name or a phone number should not end up in the results while there is an id.
        return codes[name] != roles.ID, bool(re.search("name|姓名", name.lower())), -distinct[name]

    return min(useful, key=preference, default=None)


def _keep_and_drop(
    table: pd.DataFrame, options: TableOptions, source: str
) -> tuple[set[str], set[str]]:
    """Where both flags match a column, a full name beats a wildcard, and else --drop wins."""
    names = table.columns.tolist()
    keep = expand(options.keep, names, "--keep", source)
    drop = expand(options.drop, names, "--drop", source)
    drop -= set(options.keep) - set(options.drop)
    return keep - drop, drop
