"""Each file format as rows of text."""

import csv
import gzip
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import charset_normalizer
import pandas as pd

from automed.data import limits
from automed.errors import InputError

Rows = Iterator[list[str]]

_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))""", re.IGNORECASE)


def unpacked(path: Path) -> bytes:
    limits.check_size(path.stat().st_size, path.name)
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    with gzip.open(path) as packed:
        # Seeking measures the content without holding it.
        limits.check_size(packed.seek(limits.MAX_BYTES + 1), path.name)
        packed.seek(0)
        return packed.read()


def text_lines(content: bytes, source: str) -> Iterator[str]:
    limits.check_shape(content.count(b"\n") - 1, 1, source)
    decoding = charset_normalizer.from_bytes(content).best()
    if decoding is None:
        raise InputError(f"{source} is not a table. Save it as CSV (UTF-8), xlsx or Parquet.")
    lines = io.TextIOWrapper(io.BytesIO(content), encoding=decoding.encoding, newline="")
    return chain([lines.readline().lstrip("\ufeff")], lines)


def delimited_rows(lines: Iterator[str], source: str, spaces: bool) -> Rows:
    """Rows split at the separator that gives the first lines the most even width."""
    head = list(islice(lines, 40))
    # In a tie the comma loses, since it also stands inside numbers.
    separator = max("\t;|, " if spaces else "\t;|,", key=lambda mark: _evenness(head, mark))
    rows = csv.reader(chain(head, lines), delimiter=separator, skipinitialspace=True, strict=True)
    done = 0
    try:
        for row in rows:
            yield row
            done += 1
    except csv.Error as error:
        raise InputError(
            f"{source}, row {done + 1}: a quotation mark is out of place ({error}). "
            "Close or remove it."
        ) from error


def _evenness(lines: list[str], separator: str) -> int:
    records = "".join(lines).split('"')[::2]  # What stands in quotes separates nothing.
    widths = Counter(line.count(separator) for line in "".join(records).splitlines())
    return max((count for width, count in widths.items() if width), default=0)


def arff_rows(lines: Iterator[str], source: str) -> Rows:
    """The attribute names where ``@data`` stands, so that rows keep their line numbers."""
    names = []
    for line in lines:
        if line.strip().lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE.match(line.strip()):
            names.append(attribute[1] or attribute[2] or attribute[3])
        yield []
    yield names
    for line in lines:
        if line.lstrip().startswith("{"):
            raise InputError(f"{source} is a sparse ARFF file. Save it as dense ARFF or as CSV.")
        quote = '"' if re.search(r'(^|,)\s*"', line) else "'"
        cells = csv.reader([line], quotechar=quote, escapechar="\\", skipinitialspace=True)
        yield [] if line.lstrip().startswith("%") else next(cells)


def sheet_rows(content: bytes, sheet: str | None, source: str, notes: list[str]) -> Rows:
    """The named sheet of a workbook, or else the first that holds anything."""
    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            limits.check_size(sum(part.file_size for part in archive.infolist()), source)
    with pd.ExcelFile(io.BytesIO(content)) as book:
        names = [str(name) for name in book.sheet_names]
        chosen = [n for n in names if sheet is None or n.strip().lower() == sheet.strip().lower()]
        if not chosen:
            raise InputError(f"{source} has no sheet '{sheet}' (--sheet), only {', '.join(names)}.")
        for name in chosen:
            cells = book.parse(name, header=None, dtype=object, na_filter=False)
            if not cells.empty:
                break
    if len(chosen) > 1:
        notes.append(f"Read sheet '{name}' of {len(names)} in {source}; --sheet picks another.")
    return iter(cells.where(cells.notna(), "").map(str).to_numpy().tolist())
