"""Tables with a column for each patient, such as gene matrices and 3D Slicer's radiomics.

The file alone does not show its direction. It is transposed only if the wanted names are in its
rows, or the wanted ids are its column names.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from automed.tables import limits
from automed.tables.cells import as_text, pandas_text, spelling_key
from automed.tables.layout import is_number
from automed.tables.names import has_most, match_names, unique_names

_MOST_NAME_COLUMNS = 4
_ID = "id"


def turned_for_columns(table: pd.DataFrame, wanted: Sequence[str], source: str) -> pd.DataFrame:
    """The table, turned if the ``wanted`` columns are among its rows."""
    if not wanted or match_names(wanted, table.columns):
        return table
    width = _name_columns(table)
    if width and has_most(wanted, _row_names(table, width)):
        return _turned(table, width, _ID, source)
    return table


def turned_for_ids(
    table: pd.DataFrame, key: str, other: pd.DataFrame, other_key: str, source: str
) -> pd.DataFrame:
    """The table, turned if its columns are named by the other's ids. They become column ``key``."""
    if not (found := match_names([other_key], other.columns)):
        return table
    ids = _keys(as_text(other[found[other_key]]).drop_null().to_pylist())
    across = len(ids & _keys(table.columns))
    own = match_names([key], table.columns)
    down = len(ids & _keys(as_text(table[own[key]]).drop_null().to_pylist())) if own else 0
    if across <= max(down, min(len(ids), table.shape[1]) / 4):
        return table
    width = next(at for at, name in enumerate(table.columns) if spelling_key(name) in ids)
    width = min(width, max(_name_columns(table), 1))
    return _turned(table, width, key, source) if width else table


def _keys(texts: Iterable[str]) -> set[str]:
    return set(map(spelling_key, texts))


def _name_columns(table: pd.DataFrame) -> int:
    """How many columns at the left name the rows: the first, and then those with no number."""
    for at in range(1, min(table.shape[1], _MOST_NAME_COLUMNS + 1)):
        if any(map(is_number, table.iloc[:200, at].dropna().astype(str))):
            return at
    return int(table.shape[1] > 1)


def _row_names(table: pd.DataFrame, width: int) -> list[str]:
    """Slicer's three columns give pyradiomics' own names, such as original_glcm_Contrast."""
    parts = zip(*(as_text(table.iloc[:, at]).to_pylist() for at in range(width)), strict=True)
    return ["_".join(filter(None, each)) for each in parts]


def _turned(table: pd.DataFrame, width: int, key: str, source: str) -> pd.DataFrame:
    ids, height = table.columns[width:].tolist(), len(table)
    limits.check_shape(len(ids), height, source)
    notes = table.attrs.get("notes", [])
    values = table.iloc[:, width:]
    values.attrs = {}  # pandas would copy them for every column.
    cells = pa.concat_arrays([as_text(column) for _, column in values.items()])
    cells = cells.take(np.arange(len(cells)).reshape(len(ids), height).T.ravel())
    columns = [pa.array(ids, pa.large_string())]
    columns += [cells.slice(at, len(ids)) for at in range(0, len(cells), len(ids))]
    names = unique_names([key, *_row_names(table, width)])
    turned = pd.DataFrame(
        dict(zip(names, map(pandas_text, columns), strict=True)),
        index=np.arange(width, table.shape[1]) + 1,
        copy=False,
    )
    note = f"{source} has a column for each patient, and was turned: row N means its column N."
    turned.attrs["notes"] = [*notes, note]
    return turned
