"""Dates as people and programs write them."""

import numpy as np
import pandas as pd

from automed.tables.cells import UNKNOWN, as_text

_TIME_OF_DAY = r"(?:[ T]\d\d?:.*)?$"
_YEAR_FIRST = (
    r"^(?P<year>(?:19|20)\d\d)[-/.年]?(?P<month>(?<=\D)\d\d?|\d\d)[-/.月]?"
    r"(?P<day>(?<=\D)\d\d?|\d\d)日?" + _TIME_OF_DAY
)
_YEAR_LAST = r"^(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.](?P<year>\d{4}|\d\d)" + _TIME_OF_DAY
_WITH_MONTH_NAME = r"(?i)(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*\d\d"
_LAST_SHORT_YEAR = 40  # 40 is 2040, and 41 is 1941.
_SPREADSHEET_DAY_OF_1970 = 25_569


def read_dates(column: pd.Series) -> list[np.ndarray]:
    """Each possible reading as days since 1970, with NaN where a cell is no date.

    There are two if 01/02/2024 may be in January or February, and none if the cells are plain
    numbers. Among written dates, five digits are a spreadsheet's count of days.

    >>> [each.tolist() for each in read_dates(pd.Series(["13.01.1970", "19700102", "25571"]))]
    [[12.0, 1.0, 2.0]]
    >>> len(read_dates(pd.Series(["01/02/2024"]))), len(read_dates(pd.Series(["365"])))
    (2, 0)
    """
    text = pd.Series(as_text(column).to_pylist(), dtype=object).fillna("")
    text = text.mask(text.str.lower().isin(UNKNOWN), "")
    certain = _days(text.str.extract(_YEAR_FIRST))
    is_named = text.str.contains(_WITH_MONTH_NAME).to_numpy()
    named = pd.to_datetime(text[is_named], format="mixed", errors="coerce", utc=True)
    certain[is_named] = _since_1970(named.dt.tz_localize(None))
    parts = text.str.extract(_YEAR_LAST)
    swapped = parts.rename(columns={"day": "month", "month": "day"})
    readings = [np.fmax(certain, _days(each)) for each in (parts, swapped)]
    counts = [np.isfinite(each).sum() for each in readings]
    if not max(counts):
        return []
    if counts[0] != counts[1] or np.array_equal(readings[0], readings[1], equal_nan=True):
        readings = [readings[np.argmax(counts)]]
    serial = pd.to_numeric(text.where(text.str.fullmatch(r"\d{5}(\.\d+)?"))).to_numpy(float)
    return [np.fmax(each, serial - _SPREADSHEET_DAY_OF_1970) for each in readings]


def _days(texts: pd.DataFrame) -> np.ndarray:
    parts = texts.astype(float)
    century = np.select([parts["year"] <= _LAST_SHORT_YEAR, parts["year"] < 100], [2000, 1900])
    digits = (parts["year"] + century) * 10_000 + parts["month"] * 100 + parts["day"]
    return _since_1970(
        pd.to_datetime(digits.fillna(0).astype(int).astype(str), format="%Y%m%d", errors="coerce")
    )


def _since_1970(moments: pd.Series) -> np.ndarray:
    return np.array((moments - pd.Timestamp(0)) / pd.Timedelta(days=1), dtype=float)
