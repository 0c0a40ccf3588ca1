"""Merging other files into a table by id."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from automed.errors import InputError
from automed.tables.cells import as_text, codes, id_keys, mapped, matches, spelling_key
from automed.tables.names import find_column, listing, match_names
from automed.tables.reading import Reader, reader, turned_for_ids

_NEARLY_ALL = 0.9  # Of a file's rows, those with an id of their own. Some may be typed twice.
_NEAR_AN_END = 30  # Columns. In a wide table, an id stands before or after the features.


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
    table: pd.DataFrame,
    paths: Sequence[Path],
    ons: Sequence[str],
    source: str,
    read: Reader | None = None,
) -> Joined:
    """Every row of ``table`` with the columns of its row in each file, empty where it has none.

    An ``on`` is ``LEFT=RIGHT``, or one name for both. There is one for all files, or one for each,
    or none if the values show the id.
    """
    if paths and len(ons) not in (0, 1, len(paths)):
        raise InputError("Give one --on for all joined files, or one for each.")
    read = read or reader({})
    joined = Joined(table, source)
    for at, path in enumerate(paths):
        if ons:
            left, right = _sides(ons[at % len(ons)])
            _join(joined, path, read(path, (right,)), left, right)
        else:
            left, right = _shared_id(joined.table, read(path, ()), source, path.name)
            _join(joined, path, read(path, ()), left, right)
            joined.table.attrs["notes"].append(
                f"{path.name} was joined by its '{right}', which matches '{left}' of {source}."
            )
    return joined


def _shared_id(
    table: pd.DataFrame, other: pd.DataFrame, source: str, other_source: str
) -> tuple[str, str]:
    """The column that names the other file's rows, and the table's column that holds those ids."""
    theirs = {
        name: keys
        for name, keys in _possible_ids(other).items()
        if pc.count_distinct(keys).as_py() >= _NEARLY_ALL * len(other)
    }
    ours = _possible_ids(table)
    namesakes = match_names(list(theirs), ours)
    partners = {}
    for (left, own), (right, keys) in product(ours.items(), theirs.items()):
        partner = pc.index_in(own, keys, skip_nulls=True).fill_null(-1).to_numpy()
        found = len(np.unique(partner[partner >= 0]))
        is_most = found > min(pc.count_distinct(own).as_py(), len(other)) / 2
        # Ages, too, are all among the numbers from 1 to 200.
        is_telling = matches(keys, "[a-z]").any() or found >= _NEARLY_ALL * np.sum(partner >= 0)
        if is_most and (namesakes.get(right) == left or (is_telling and found > 2)):
            partners[left, right] = partner.tobytes()
    pairs = [pair for pair in partners if namesakes.get(pair[1]) == pair[0]] or list(partners)
    if len({partners[pair] for pair in pairs}) == 1:
        left, right = pairs[0]
        counters = (
            pc.equal(each, pa.array(map(str, range(1, len(each) + 1)), each.type))
            for each in (ours[left], theirs[right])
        )
        if namesakes.get(right) == left or not all(pc.all(each).as_py() for each in counters):
            return left, right
        raise InputError(
            f"'{left}' of {source} and '{right}' of {other_source} may each only count the rows. "
            f'If they name the same patients, use --on "{left}={right}".'
        )
    if pairs:
        choices = listing(f'--on "{left}={right}"' for left, right in pairs)
        raise InputError(f"{other_source} can be joined in several ways. Choose one: {choices}.")
    raise InputError(
        f"No column of {source} holds ids that each name one row of {other_source}. Name the id "
        "with --on COLUMN, or --on LEFT=RIGHT if the headings differ."
    )


def _possible_ids(table: pd.DataFrame) -> dict[str, pa.Array]:
    """The keys of the columns near either end, but for measurements and a file's row numbers."""
    names = dict.fromkeys([*table.columns[:_NEAR_AN_END], *table.columns[-_NEAR_AN_END:]])
    found = {}
    for name in names:
        cells = as_text(table[name])
        is_counter = name.startswith("Unnamed: ") and not matches(cells, r"\D").any()
        if not (is_counter or matches(cells, r"^-?\d*[.,]\d*[1-9]\d*(e.*)?$").any()):
            found[name] = id_keys(table[name])
    return found


def _join(joined: Joined, path: Path, other: pd.DataFrame, left_name: str, right_name: str) -> None:
    source = joined.source
    table = turned_for_ids(joined.table, left_name, other, right_name, source)
    other = turned_for_ids(other, right_name, table, left_name, path.name)
    notes = table.attrs.get("notes", []) + other.attrs.get("notes", [])
    left = _id_columns(left_name, table, source)
    right = _id_columns(right_name, other, path.name)
    if len(left) != len(right):
        raise InputError(f"--on {left_name}={right_name} must name as many columns on each side.")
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
    index = table.attrs.get("index", []) + other.attrs.get("index", [])
    joined.table.attrs = table.attrs | {"notes": notes, "index": index}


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
