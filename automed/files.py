"""Writing files so that a crash leaves the old one or the new one, never half of either."""

import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from automed.errors import InputError

# In the working folder: the list of its searches, and the cache of image features.
WORKING = Path(".automed")

# A spreadsheet runs a cell that starts like this, unless the cell is a plain number.
_FORMULA = r"^(?![-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?$)(?=[=+\-@\t\r])"
_NOT_TEXT = ["number", "bool"]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of ``path`` when the block succeeds."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    check_writable(path.parent)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".part-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, json.dumps(content, indent=1, ensure_ascii=False).encode("utf-8"))


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def csv_text(table: pd.DataFrame) -> str:
    return _for_spreadsheets(table).to_csv(index=False, lineterminator="\n")


def check_csv_output(path: Path, own_column: str, *inputs: Path | None) -> None:
    """Refuse, before any work is done, a misleading name or the loss of another table.

    Only an earlier result of the same command, which has its ``own_column``, is replaced.
    """
    if path.suffix.lower() != ".csv":
        raise InputError(
            f"The output is a CSV file. Give --out a name that ends in .csv, not {path}."
        )
    if path.exists() and any(each and each.exists() and path.samefile(each) for each in inputs):
        raise InputError(f"{path} is also an input, and would be lost. Give --out another name.")
    check_writable(path.parent)
    if path.is_file():
        with path.open("rb") as file:
            header = file.readline()
        if header and own_column.encode() not in re.split(rb'[,;\t"\r\n]', header):
            raise InputError(
                f"{path} holds another table, which would be lost. Give --out another name."
            )


def check_writable(folder: Path) -> None:
    """Refuse a folder in which nothing can be made. It need not exist yet."""
    folder = folder.absolute()
    existing = next((each for each in (folder, *folder.parents) if each.exists()), None)
    if existing and existing.is_dir() and not os.access(existing, os.W_OK):
        raise InputError(
            f"The folder {existing} is read-only. Work in another, or give --out another place."
        )


def write_csv(path: Path, table: pd.DataFrame) -> None:
    safe = _for_spreadsheets(table)
    words = safe.columns, safe.select_dtypes(exclude=_NOT_TEXT).to_numpy().ravel()
    # Excel takes a file without a byte-order mark for the local code page.
    is_ascii = all(str(word).isascii() for each in words for word in each)
    encoding = "utf-8-sig"
    if is_ascii:
        encoding = "utf-8"
    with replacing(path) as temporary, temporary.open("w", encoding=encoding, newline="") as file:
        safe.to_csv(file, index=False, lineterminator="\n")


def _for_spreadsheets(table: pd.DataFrame) -> pd.DataFrame:
    """With an apostrophe before any text that a spreadsheet would run."""
    safe = table.copy(deep=False)
    for name in table.select_dtypes(exclude=_NOT_TEXT):
        safe[name] = _as_text(table[name])
    safe.columns = pd.Index(_as_text(table.columns.to_series()))
    return safe


def _as_text(cells: pd.Series) -> pd.Series:
    return cells.astype("str").astype(object).replace(_FORMULA, "'", regex=True)
