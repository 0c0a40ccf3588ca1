"""Which columns of a table become features, and as numbers or as categories."""

import re
import unicodedata
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from automed.data.audit import roles
from automed.data.audit.follow_up import is_named_time
from automed.data.schema import feature_frame
from automed.errors import InputError
from automed.tables import numbers
from automed.tables.cells import as_text, mapped, matches, spelling_key, tally, usual_spellings
from automed.tables.names import listing

_ALLELES = re.compile(r"(([a-z])[/|]?\2 ?)+", re.IGNORECASE)
_LOOSE_READING = "<0.01 is read as 0.01, 12 mm as 12, and other text as missing."


@dataclass
class Features:
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    left_out: dict[str, str] = field(default_factory=dict)
    styles: dict[str, numbers.Style] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def choose_features(
    table: pd.DataFrame, keep: set[str], categorical: set[str], source: str
) -> Features:
    """Convert each column or leave it out. Those in ``keep`` are left out only if constant."""
    return _Chooser(table, keep | categorical, source).choose(categorical)


class _Chooser:
    def __init__(self, table: pd.DataFrame, keep: set[str], source: str) -> None:
        self.table, self.keep, self.source = table, keep, source
        self.names: list[str] = table.columns.tolist()
        self.result = Features()
        self.parsed: dict[str, numbers.Parsed] = {}
        self.texts: dict[str, pa.Array] = {}
        self.mixed: dict[str, str] = {}

    def choose(self, categorical: set[str]) -> Features:
        left_out = self.result.left_out
        matrix, others = numbers.plain_numbers(self.table)
        for position in others:
            name = self.names[position]
            if name not in categorical and (values := self._read_text(name)) is not None:
                matrix[:, position] = values
        self._check_no_mixed()
        for name in categorical & set(self.names):
            matrix[:, self.names.index(name)] = np.nan
            self._read_categories(name, as_text(self.table[name]))
        self._leave_out_numbers(matrix)
        self._check_separators(matrix, set(others))
        used = [name for name in self.names if name not in left_out]
        numeric = [name not in left_out and name not in self.texts for name in self.names]
        floats = matrix if all(numeric) else matrix[:, numeric]
        self.result.frame = feature_frame(floats, self.texts, used)
        return self.result

    def _read_text(self, name: str) -> np.ndarray | None:
        """The numbers in a column of text, unless it is categories or no feature."""
        column = self.table[name]
        parsed = numbers.parse(column)
        if not parsed.odd.any():
            return self._accept(name, parsed, parsed.style)
        kind = roles.text_role(parsed.cells)
        if name not in self.keep and (role := kind or roles.named_role(name, parsed.cells)):
            self.result.left_out[name] = role
            return None
        if kind == roles.DATE:
            return self._read_dates(name)
        loose = numbers.parse(column, "loose")
        if _is_measurement(loose):
            return self._read_loosely(name, parsed, loose)
        self._read_categories(name, parsed.cells)
        if name in self.texts and np.isfinite(parsed.values).sum() > parsed.odd.sum() / 4:
            self.result.notes.append(
                f"Column '{name}' mixes numbers and text, and is read as categories: "
                f"{listing(sorted(tally(self.texts[name])), 8)}."
            )
        return None

    def _accept(self, name: str, parsed: numbers.Parsed, style: numbers.Style | None) -> np.ndarray:
        self.parsed[name] = parsed
        if style or parsed.undecided.any():
            self.result.styles[name] = style or "decimal comma"
        return parsed.values

    def _read_dates(self, name: str) -> np.ndarray:
        dates = numbers.parse(self.table[name], "date")
        if dates.odd.any():
            raise InputError(
                f"{self.source}, column '{name}': {dates.example(dates.odd, self.table.index)} "
                "is not a date like 2024-01-31. Write the dates that way to --keep the column."
            )
        return self._accept(name, dates, "date")

    def _read_loosely(self, name: str, strict: numbers.Parsed, loose: numbers.Parsed) -> np.ndarray:
        found = (
            f"column '{name}' holds numbers, but text in {strict.odd.sum():,} of its cells, such "
            f"as {strict.example(strict.odd, self.table.index)}"
        )
        if name in self.keep:
            self.result.notes.append(f"{self.source}, {found}. {_LOOSE_READING}")
        else:
            self.mixed[name] = found
        return self._accept(name, loose, "loose")

    def _check_no_mixed(self) -> None:
        """Raise one error that names every column of numbers that has text in it."""
        if self.mixed:
            names = ",".join(self.mixed)
            raise InputError(
                f"{self.source}, {'; '.join(list(self.mixed.values())[:8])}. Correct or empty "
                f'them, or use --drop "{names}". With --keep "{names}", {_LOOSE_READING}'
            )

    def _read_categories(self, name: str, cells: pa.Array) -> None:
        if not _are_genotypes(cells):
            usual = usual_spellings(cells)
            cells = mapped(cells, lambda t: unicodedata.normalize("NFC", usual[spelling_key(t)]))
        role = None if name in self.keep else roles.category_role(cells)
        if len(tally(cells)) <= 1 and cells.null_count in (0, len(cells)):
            role = roles.EMPTY if cells.null_count else roles.CONSTANT
        if role:
            self.result.left_out[name] = role
        else:
            self.texts[name] = cells

    def _leave_out_numbers(self, matrix: np.ndarray) -> None:
        for name, role in roles.number_roles(self.names, matrix).items():
            is_kept = name in self.keep or (role == roles.SERIAL and is_named_time(name))
            if name not in self.texts and (role in (roles.EMPTY, roles.CONSTANT) or not is_kept):
                self.result.left_out.setdefault(name, role)

    def _check_separators(self, matrix: np.ndarray, slow: set[int]) -> None:
        used = {n: column for n, column in self.parsed.items() if n not in self.result.left_out}
        numbers.check_separators(used, self.table.index, self.source)
        if not numbers.uses_decimal_commas(used.values()):
            return
        # In a file with decimal commas, the point in 1.234 may be a thousands separator.
        for position in np.flatnonzero((matrix % 1 > 0).any(axis=0)):
            name = self.names[position]
            if position in slow or name in self.result.left_out or name in self.keep:
                continue
            cells = as_text(self.table[name])
            if (marked := numbers.thousands_points(cells)).any():
                row = int(np.argmax(marked))
                example = f"'{cells[row].as_py()}' in row {self.table.index[row]}"
                raise numbers.separator_error(name, example, self.source)


def _is_measurement(loose: numbers.Parsed) -> bool:
    """Mostly numbers, and not a few grades such as 3, 4a, 4b and 5."""
    values = loose.values[np.isfinite(loose.values)]
    if len(values) <= loose.odd.sum():
        return False
    has_limits = matches(loose.cells, "^[<>≤≥＜＞]").any()
    is_banded = len(tally(loose.cells)) <= 6 and not matches(loose.cells, r"^[\d.,]+$").any()
    if is_banded or _has_no_unit(loose.cells):  # "<40", "40 to 60", ">60"
        return False
    return bool(len(np.unique(values)) > 10 or (values % 1 > 0).any() or has_limits)


def _has_no_unit(cells: pa.Array) -> bool:
    """Like "43 Ash St" and "26 Yew Way", or the ids 101L and 101R."""
    endings = tally(mapped(cells, lambda text: re.sub(r"^[\W\d]+", "", text).casefold()))
    shares = [count / endings.total() for _, count in endings.most_common(2)]
    return sum(shares) < 0.6 or (
        shares[0] < 0.8 and matches(cells, r"^\d+[_-]?[a-z]$").mean() > 0.5
    )


def _are_genotypes(cells: pa.Array) -> bool:
    """Whether the values are like AA, Aa and aa, where letter case matters."""
    counts = tally(cells)
    pairs = sum(count for text, count in counts.items() if _ALLELES.fullmatch(text))
    return pairs > 0.5 * counts.total() and not {"I", "III"} & counts.keys()
