"""Choosing rows by a condition on one column, such as ``year>=2020``."""

import operator
import re

import numpy as np
import pandas as pd

from automed.errors import InputError
from automed.tables import numbers
from automed.tables.cells import as_text, mapped, spelling_key
from automed.tables.dates import read_dates
from automed.tables.names import find_column

_CONDITION = re.compile(r"(.+)(?<![<>=!])(>=|<=|==|!=|=|>|<)(?!=)\s*(.+)")
_SIGNS = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
}


def rows_where(
    table: pd.DataFrame, condition: str, flag: str, source: str
) -> tuple[str, np.ndarray]:
    """The column that a condition names, and the rows that meet it. An empty cell meets none.

    >>> table = pd.DataFrame({"seen": ["31.12.2019", "01.02.2020", None]})
    >>> rows_where(table, "seen >= 2020", "--test-where", "a.csv")[1].tolist()
    [False, True, False]
    """
    found = _CONDITION.fullmatch(condition.replace("≥", ">=").replace("≤", "<=").strip())
    if not found:
        raise InputError(f'{flag} {condition} is unclear. Write it as {flag} "year>=2020".')
    name = find_column(found[1].strip(), table.columns, flag, source)
    wanted = found[3].strip("'\"")
    compare = _SIGNS[found[2]]
    values, limit = _on_one_scale(table[name], wanted, f"{flag} {condition}")
    if not np.isnan(limit):
        return name, compare(values, limit) & ~np.isnan(values)
    if compare not in (operator.eq, operator.ne):
        raise InputError(
            f"{flag} {condition}: {found[2]} needs numbers in '{name}' and after the sign, or "
            "dates and one like 2020-01-31."
        )
    keys = pd.Series(mapped(as_text(table[name]), spelling_key).to_pylist(), dtype=object)
    return name, (compare(keys, spelling_key(wanted)) & keys.notna()).to_numpy()


def _on_one_scale(column: pd.Series, wanted: str, given: str) -> tuple[np.ndarray, float]:
    """The cells and the limit as numbers, days or years. The limit is NaN for plain text."""
    limit = pd.Series([wanted])
    readings = read_dates(column)
    if not readings:
        parsed = numbers.parse(column)
        if parsed.odd.sum() > np.isfinite(parsed.values).sum():
            return parsed.values, np.nan
        return parsed.values, numbers.parse(limit).values[0]
    if re.fullmatch(r"\d{4}", wanted):
        return pd.to_datetime(readings[0], unit="D").year.to_numpy(float), float(wanted)
    if len(readings) > 1:
        raise InputError(f"{given}: the dates may have the day or the month first. Give a year.")
    days = read_dates(limit)
    if len(days) != 1:
        return readings[0], np.nan
    return readings[0], days[0][0]
