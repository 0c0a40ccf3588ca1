"""The one table reader.

A table has unique text names, text cells with NaN for missing (columns that a file stores as
numbers stay numbers), and the file's row numbers as its index. What the reader skipped is
listed in ``table.attrs["notes"]``, and ``table.attrs["short_rows"]`` lists rows with too few
cells. ``table.attrs["index"]`` names the columns that were a DataFrame's index.

Gene matrices and 3D Slicer's radiomics have a column for each patient. The file alone does not show
its direction, so it is turned only if the wanted names are in its rows, or the wanted ids are its
column names.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from automed.errors import InputError
from automed.tables import formats
from automed.tables.cells import as_text, pandas_text, spelling_key
from automed.tables.formats import candidates, sheets_of
from automed.tables.grid import Grid, check_shape, is_number
from automed.tables.names import has_most, match_names, unique_names

_MOST_NAME_COLUMNS = 4
_ID = "id"

_COVER_CELLS = 20

Reader = Callable[[Path, tuple[str, ...]], pd.DataFrame]  # Of a path, and the wanted columns.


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
    down = 0
    if own:
        down = len(ids & _keys(as_text(table[own[key]]).drop_null().to_pylist()))
    if across <= max(down, min(len(ids), table.shape[1]) / 4):
        return table
    width = next(at for at, name in enumerate(table.columns) if spelling_key(name) in ids)
    width = min(width, max(_name_columns(table), 1))
    if width:
        return _turned(table, width, key, source)
    return table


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
    ids = table.columns[width:].tolist()
    height = len(table)
    check_shape(len(ids), height, source)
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


def read_table(
    path: Path, sheet: str | None = None, wanted: Sequence[str] = (), active: bool = False
) -> pd.DataFrame:
    """Read text, ARFF (each also gzipped), xlsx, xls, Parquet, SPSS or Stata.

    ``wanted`` names columns that the table should have. They settle what a file leaves open: the
    sheet, the header row, and whether patients are in rows or columns. With ``active``, the sheet
    that was in front when the file was saved is tried first.
    """
    if not path.is_file():
        raise InputError(f"{path} is a folder." if path.is_dir() else f"There is no file {path}.")
    with _readable(path):
        return _read(lambda: formats.unpacked(path), path.name, sheet, wanted, active)


def read_upload(content: bytes, source: str, wanted: Sequence[str] = ()) -> pd.DataFrame:
    """As ``read_table``, for a file in memory and its active sheet."""
    with _readable(source):
        return _read(lambda: content, source, None, wanted, active=True)


def reader(frames: Mapping[Path, pd.DataFrame]) -> Reader:
    """Gives a file's table, read only once, or the DataFrame that stands in for the file."""

    @cache
    def read(path: Path, wanted: tuple[str, ...]) -> pd.DataFrame:
        if path in frames:
            return as_table(frames[path], path.name)
        return read_table(path, wanted=wanted)

    return read


@contextmanager
def _readable(source: object) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each format's library has its own errors for a damaged file.
        raise InputError(
            f"{source} cannot be read ({error}). Close it in other programs, or save it again as "
            "CSV or xlsx without a password."
        ) from error


def as_table(frame: pd.DataFrame, source: str = "the table") -> pd.DataFrame:
    """A DataFrame in the form that ``read_table`` gives."""
    check_shape(len(frame), frame.shape[1], source)
    index = _index_columns(frame)
    names = unique_names([*frame.columns, *index.columns])
    table = frame.set_axis(names[: frame.shape[1]], axis=1)
    index = index.set_axis(names[frame.shape[1] :], axis=1)
    if not index.empty:
        table = pd.concat([index, table.reset_index(drop=True)], axis=1)
    if not (pd.api.types.is_integer_dtype(table.index) and table.index.is_unique):
        table = table.set_axis(pd.RangeIndex(1, len(table) + 1))
    texts = {
        name: pandas_text(as_text(table[name]))
        for name, dtype in table.dtypes.items()
        if dtype.kind not in "iuf"
    }
    cleaned = pd.DataFrame(texts, index=table.index, copy=False)
    result = pd.concat([table.drop(columns=list(texts)), cleaned], axis=1)[table.columns]
    result.attrs = dict(frame.attrs)
    if not index.empty:
        result.attrs["index"] = index.columns.tolist()
    return result


def _index_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """The levels of the index that are no column yet. Unnamed whole numbers only count rows."""
    index = frame.index
    if index.names == [None] and pd.api.types.is_integer_dtype(index):
        return pd.DataFrame()
    names = [name if name is not None else "index" for name in index.names]
    levels = pd.DataFrame({at: index.get_level_values(at) for at in range(len(names))})
    levels = levels.set_axis(names, axis=1)
    return levels.loc[:, [name is None or name not in frame.columns for name in index.names]]


def stem(path: Path) -> str:
    if path.suffix.lower() == ".gz":
        return Path(path.stem).stem
    return path.stem


def _read(
    load: Callable[[], bytes], source: str, sheet: str | None, wanted: Sequence[str], active: bool
) -> pd.DataFrame:
    content = load()
    suffix = Path(source.lower().removesuffix(".gz")).suffix
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        table = _best_sheet(content, source, sheet, wanted, active)
    elif (frame := formats.typed_table(content, source)) is not None:
        table = as_table(frame, source)
        table = table.set_axis(pd.RangeIndex(1, len(table) + 1))
    else:
        notes = list[str]()
        lines = formats.text_lines(content, source, notes)
        del content  # This frees the bytes as soon as the lines have been read.
        if suffix == ".arff":
            rows = formats.arff_rows(lines, source)
        else:
            rows = formats.delimited_rows(lines, source)
        del lines
        table = Grid(enumerate(rows, 1), source).table(wanted, has_header=suffix == ".arff")
        table.attrs["notes"] += notes
    table = turned_for_columns(table, wanted, source)
    table.attrs = {key: value for key, value in table.attrs.items() if value}
    return table


def _best_sheet(
    content: bytes, source: str, name: str | None, wanted: Sequence[str], active: bool
) -> pd.DataFrame:
    """The first sheet that has the wanted columns and is not a title page, or else the closest."""
    every = sheets_of(content, source)
    sheets = candidates(every, name, source)
    found = []
    fault = InputError(f"{source} is empty.")
    for sheet in sorted(sheets, key=lambda each: not (active and each.active)):
        cells = sheet.read()
        grid = Grid(cells.rows, source)
        try:
            table = grid.table(wanted, cells.merges)
        except InputError as error:  # A cover, or a sheet that was left empty.
            if cells.rows:
                fault = error
            continue
        table.attrs["notes"] += cells.notes
        if name is None and len(every) > 1:
            table.attrs["notes"].append(
                f"Read sheet '{sheet.name}' of {len(every)} in {source}; --sheet picks another."
            )
        fits = has_most(wanted, table.columns)
        size = 0
        if table.shape[1] > 1:
            size = min(grid.filled.size, _COVER_CELLS + 1)
        if (active and (fits or (sheet.active and not wanted))) or (
            size > _COVER_CELLS and (fits or not wanted)
        ):
            return table
        found.append(((fits, size), table))
    if not found:
        raise fault
    return max(found, key=lambda each: each[0])[1]
