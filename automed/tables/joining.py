"""Merging other files into a table by id."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from automed.errors import InputError
from automed.tables.cells import as_text, codes, id_keys, mapped, spelling_key
from automed.tables.names import find_column, listing, match_names
from automed.tables.reading import read_table, turned_for_ids


@dataclass
class Joined:
    """``lacking`` has the table's ids that a file lacks. The others have each file's own ids."""

    table: pd.DataFrame
    source: str
    lacking: list[str] = field(default_factory=list)
    matched: dict[Path, set[str]] = field(default_factory=dict)
    unmatched: dict[Path, list[str]] = field(default_factory=dict)

    @classmethod
    def unmatched_in_all(cls, joins: list[Self]) -> dict[str, list[str]]:
        """By file name, the ids that found no partner in any of these joins."""
        found = {each.source: each.lacking for each in joins}
        for path, ids in (item for each in joins for item in each.unmatched.items()):
            used = set[str]().union(*(each.matched.get(path, ()) for each in joins))
            found[path.name] = [key for key in ids if key not in used]
        return {name: ids for name, ids in found.items() if ids}


def join_files(
    table: pd.DataFrame, paths: Sequence[Path], ons: Sequence[str], source: str
) -> Joined:
    """Every row of ``table`` with the columns of its row in each file, empty where it has none.

    An ``on`` is ``LEFT=RIGHT``, or one name for both. There is one for all files, or one for each.
    """
    if paths and len(ons) not in (1, len(paths)):
        raise InputError(
            "--join needs --on COLUMN, or --on LEFT=RIGHT if the id columns differ: one for all "
            "joined files, or one for each."
        )
    joined = Joined(table, source)
    for at, path in enumerate(paths):
        _join(joined, path, ons[at % len(ons)])
    return joined


def _join(joined: Joined, path: Path, on: str) -> None:
    source = joined.source
    left_name, right_name = _sides(on)
    other = read_table(path, wanted=[right_name])
    table = turned_for_ids(joined.table, left_name, other, right_name, source)
    other = turned_for_ids(other, right_name, table, left_name, path.name)
    notes = table.attrs.get("notes", []) + other.attrs.get("notes", [])
    left = _id_columns(left_name, table, source)
    right = _id_columns(right_name, other, path.name)
    if len(left) != len(right):
        raise InputError(f"--on {on} must name as many columns on each side.")
    pairs = [_comparable(table[a], other[b]) for a, b in zip(left, right, strict=True)]
    ours, theirs = (_in_one(each) for each in zip(*pairs, strict=True))
    shown = _in_one([as_text(other[name]) for name in right]).to_pandas().set_axis(other.index)
    our_ids = _in_one([as_text(table[name]) for name in left]).fill_null("(empty)").to_pandas()
    partner = pc.index_in(ours, theirs, skip_nulls=True).fill_null(-1).to_numpy()
    if (partner < 0).all():
        raise InputError(
            f"No id in '{left_name}' of {source} ({listing(our_ids[:3])}) is in '{right_name}' of "
            f"{path.name} ({listing(shown[:3])}). Check --on."
        )
    used = pc.is_in(theirs, ours, skip_nulls=True).to_numpy(zero_copy_only=False)
    values = other.drop(columns=right)
    _check_one_row_per_id(values[used], codes(theirs)[used], shown, right_name, path.name)
    real = theirs.is_valid().to_numpy(zero_copy_only=False)
    if not real.all():
        notes.append(f"Rows of {path.name} with no real id, not joined: {np.sum(~real):,}.")
    joined.lacking = list(dict.fromkeys([*joined.lacking, *our_ids[partner < 0]]))
    joined.matched[path] = set(shown[used])
    joined.unmatched[path] = shown[real & ~used].unique().tolist()

    added = values.reset_index(drop=True).reindex(partner).set_axis(table.index)
    shared = [name for name in added.columns if name in table.columns]
    merged = table.assign(**{n: _agreed(table[n], added[n], source, path.name) for n in shared})
    joined.table = pd.concat([merged, added.drop(columns=shared)], axis=1)
    joined.table.attrs = table.attrs | {"notes": notes}


def _sides(on: str) -> tuple[str, str]:
    left, _, right = on.partition("=")
    return left.strip(), (right or left).strip()


def _id_columns(names: str, table: pd.DataFrame, source: str) -> list[str]:
    """One column, or several with commas between, as where each hospital has its own numbers."""
    if match_names([names], table.columns):
        wanted = [names]
    else:
        wanted = names.split(",")
    return [find_column(name.strip(), table.columns, "--on", source) for name in wanted]


def _in_one(columns: Sequence[pa.Array]) -> pa.Array:
    return pc.binary_join_element_wise(*columns, pa.scalar(", ", pa.large_string()))


def _comparable(ours: pd.Series, theirs: pd.Series) -> tuple[pa.Array, pa.Array]:
    """Match 007 with 7 and P-1 with P1, unless a file holds both. A placeholder matches nothing."""
    loose = id_keys(ours), id_keys(theirs)
    first, second = (
        pc.if_else(keys.is_valid(), as_text(column), None)
        for keys, column in zip(loose, (ours, theirs), strict=True)
    )
    is_same = all(
        pc.count_distinct(a) == pc.count_distinct(b)
        for a, b in zip(loose, (first, second), strict=True)
    )
    if is_same:
        return loose
    return first, second


def _check_one_row_per_id(
    values: pd.DataFrame, keys: np.ndarray, shown: pd.Series, on: str, source: str
) -> None:
    ids = pd.Series(keys, values.index)
    repeated = ids[ids.duplicated(keep=False)]
    versions = repeated[~pd.concat([repeated, values.loc[repeated.index]], axis=1).duplicated()]
    if len(conflicts := versions[versions.duplicated(keep=False)]):
        rows = conflicts.index[conflicts == conflicts.iloc[0]]
        raise InputError(
            f"{source} has differing rows for one '{on}': "
            f"{listing(shown[conflicts.index].unique())} (the first in rows {listing(rows)}). "
            "Leave one row for each id, or give this file as --dataset and the other as --join. "
            f'If each hospital has its own numbers, name both columns: --on "{on},HOSPITAL".'
        )


def _agreed(ours: pd.Series, theirs: pd.Series, source: str, other: str) -> pd.Series:
    """One column from two of the same name."""
    if ours.name.startswith("Unnamed: "):  # Each file's own row numbers.
        return ours
    left, right = as_text(ours), as_text(theirs)
    differs = pc.not_equal(mapped(left, _value_key), mapped(right, _value_key))
    if (row := pc.index(differs, True).as_py()) >= 0:
        raise InputError(
            f"Column '{ours.name}' is in both files and differs: row {ours.index[row]} of {source} "
            f"has '{left[row]}' where {other} has '{right[row]}'. Correct it, or rename one column."
        )
    return pc.coalesce(left, right).to_pandas().set_axis(ours.index)


def _value_key(text: str) -> str:
    try:
        return repr(float(text.replace(",", ".")))
    except ValueError:
        return spelling_key(text)
