"""Text files as rows of cells, and the formats that a library reads whole."""

import csv
import gzip
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import charset_normalizer
import pandas as pd

from automed.errors import InputError
from automed.tables import limits
from automed.tables.layout import is_number

_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
_STATA = re.compile(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01")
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


def text_lines(content: bytes, source: str, notes: list[str]) -> Iterator[str]:
    # A rough count first, so that far too large a table is refused before it is parsed.
    rows, cells = content.count(b"\n"), max(content.count(mark) for mark in b",;\t")
    limits.check_shape(rows - 1, cells // max(rows, content.count(b"\r"), 1), source)
    # A table is not prose: test only its start, allow symbols, and prefer UTF-8.
    found = charset_normalizer.from_bytes(content, steps=1, threshold=1, cp_isolation=_ENCODINGS)
    decoding = min(found, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None)
    if decoding is None:
        raise InputError(
            f"{source} is not a table, or its text has an encoding that automed does not read. "
            'Save it as "CSV UTF-8" or xlsx.'
        )
    if not decoding.encoding.startswith("utf") and not content.isascii():
        notes.append(
            f"{source} is not UTF-8, so its encoding was guessed ({decoding.encoding}). If letters "
            'look wrong, save it as "CSV UTF-8" or xlsx.'
        )
    lines = io.TextIOWrapper(io.BytesIO(content), encoding=decoding.encoding, newline="")
    return chain([lines.readline().lstrip("\ufeff")], lines)


def delimited_rows(lines: Iterator[str], source: str) -> Iterator[list[str]]:
    """Rows split at the separator that gives the first lines the most even width."""
    head = list(islice(lines, 100))
    sample = ([line for line in head if line.strip() and not line.startswith("#")] or head)[:40]
    bare = _bare(sample)
    # Spaces also occur inside names, so they are a separator only between numbers.
    spaced = sum(any(map(is_number, line.split())) for line in bare) >= len(bare) / 2
    # In a tie the comma comes last, since it also occurs inside numbers.
    separator = max("\t;|, " if spaced else "\t;|,", key=lambda mark: _evenness(bare, mark))
    if separator in "\t " and _lacks_first_name(bare, separator):
        head[head.index(sample[0])] = f'""{separator}{sample[0].lstrip(" ")}'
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


def _bare(lines: list[str]) -> list[str]:
    """The lines without quoted text or padding, which would confuse the count of separators."""
    text = re.sub(r'"[^"]*"', lambda quoted: f"x{quoted.start()}", "".join(lines))
    text = re.sub(r"([,;])\t", r"\1", re.sub(" +", " ", text))
    for mark in "\t;|,":
        text = text.replace(f" {mark}", mark).replace(f"{mark} ", mark)
    return [line.strip(" ") for line in text.splitlines()]


def _evenness(lines: list[str], separator: str) -> int:
    widths = Counter(line.count(separator) for line in lines)
    return max((count for width, count in widths.items() if width), default=0)


def _lacks_first_name(lines: list[str], separator: str) -> bool:
    """R writes no heading above its row names, so its header is one cell short."""
    if len(lines) < 2 or not (width := lines[0].count(separator)):
        return False
    rows = lines[1:]
    longer = all(row.count(separator) == width + 1 for row in rows)
    distinct = len({row.partition(separator)[0] for row in rows}) == len(rows)
    return longer and distinct and not all(row.endswith(separator) for row in rows)


def arff_rows(lines: Iterator[str], source: str) -> Iterator[list[str]]:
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


def typed_table(content: bytes, source: str) -> pd.DataFrame | None:
    """A Parquet, SPSS or Stata file, whose columns have types. None for any other."""
    if content.startswith(b"PAR1"):
        return _parquet(content, source)
    if content.startswith((b"$FL2", b"$FL3")):
        return _labelled_table("read_sav", content, source)
    return _labelled_table("read_dta", content, source) if _STATA.match(content) else None


def _parquet(content: bytes, source: str) -> pd.DataFrame:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(io.BytesIO(content))
    about = file.metadata
    limits.check_shape(about.num_rows, about.num_columns, source)
    parts = map(about.row_group, range(about.num_row_groups))
    limits.check_size(sum(part.total_byte_size for part in parts), source)
    return file.read().to_pandas()


def _labelled_table(reader: str, content: bytes, source: str) -> pd.DataFrame:
    """Values declared as missing are missing, and codes that all have labels become those."""
    import pyreadstat

    read = getattr(pyreadstat, reader)
    about = read(io.BytesIO(content), metadataonly=True)[1]
    limits.check_shape(about.number_rows or 0, about.number_columns, source)
    table = read(io.BytesIO(content))[0]
    for name, labels in about.variable_value_labels.items():
        if table[name].dropna().isin(list(labels)).all():
            table[name] = table[name].map(labels)
    return table
