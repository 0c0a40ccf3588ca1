"""Whole numbers that name a record or a time, as opposed to measuring something."""

import numpy as np
from scipy.special import bdtr

from automed.data.audit.rows import MAJORITY

_ENOUGH_VALUES = 20  # Fewer can look like a count or an id by chance.
_FLAT = 2.25  # A kurtosis. Evenly spread numbers have 1.8, and a bell curve has 3.

# The range of a row number, over the number of rows. In rising order, more gaps are believable.
_SHUFFLED_RANGE = 1.05
_RISING_RANGE = 2
_MOSTLY_DISTINCT = 0.7  # An id may repeat for some patients. Whole measurements tie more often.
_MOST_STEPS = 0.8  # Of a counter's steps, those that are 1. Excluded patients make the others.
_SORTED = 0.9  # Of the steps, those in one direction. Each hospital may begin again.
_ROWS_A_NUMBER = 10  # With more, a counter is more likely a stage or a site.
_TIE_SHARE = 1 / 3  # Measurements tie half as often as they differ by 1.
_CHANCE = 1e-5  # Strict, as a wide table has thousands of columns to be wrong about.
_CHANCE_TIES = 4  # Times as many ties as steps of 1, up to which ties are no repeated ids.

FOUR_DIGITS = 9999  # Few measurements are whole numbers above it.
_NARROW = 0.05  # A range as a share of the values. Large measurements vary more.
_SAME_WIDTH = 0.75  # The share of numbers with the commonest count of digits. Ids have one width.
# Digits above which numbers are ids: in the first column if they are flat too; there or if they are
# flat; and whatever their shape.
_SHORT_ID = 3
_LONG_ID = 5
_VERY_LONG_ID = 8
_OLDEST = 150  # Whole numbers that stay below it, and do not start at 1, may be ages or weights.
# One sample in a hundred from a bell curve has a kurtosis below 1.6 + size / 160.
_FLAT_IF_FEW = 1.6
_SIZE_FOR_FLATNESS = 160
_TAIL_PARTS = 10  # A tenth at each end is set aside, since a measurement's tails have gaps too.

_VISIT_DIGITS = (3, 2, 1)
_FEWEST_FIRST_VISITS = 10  # Fewer patients, or fewer later visits, could fit by chance.
_FEWEST_LATER_VISITS = 5
_MOST_NINES = 0.05  # A plain counter ends in 9 a tenth of the time, and visits hardly ever.

_FEWEST_SECONDS = 10  # Different ones. Rounded measurements have only a few endings.
TWO_HOURS = 20_000  # As DICOM writes it. Scans are spread over more of the day.
_DAY_IN_1995 = 34_700
_DAY_IN_2035 = 49_700


def counts_rows(values: np.ndarray) -> bool:
    """Like 1, 2, 3 in any order, or rising with the gaps that excluded rows leave."""
    most_range = _SHUFFLED_RANGE
    if (np.diff(values) > 0).all():
        most_range = _RISING_RANGE
    is_dense = np.ptp(values) < most_range * len(values)
    return bool(len(np.unique(values)) == len(values) >= _ENOUGH_VALUES and is_dense)


def is_serial(values: np.ndarray, is_first: bool) -> bool:
    """Whether these are serial numbers, judging by their order, spacing and digits."""
    distinct = np.unique(values)
    if len(distinct) < _ENOUGH_VALUES or distinct[0] < 0:
        return False
    steps = np.diff(values)
    mostly_distinct = len(distinct) > _MOSTLY_DISTINCT * len(values)
    # One numbering, or one for each hospital. Rows sorted by age step by 1 too, but not from 1.
    if np.mean(steps == 1) > _MOST_STEPS or (distinct[0] <= 1 and _counts_up(steps, len(distinct))):
        return True
    if mostly_distinct and _avoids_ties(values):
        return True
    if visit_digits(values):
        return True
    if np.mean(distinct % 10 == 0) > MAJORITY:  # Rounded, as a count of platelets is.
        return False
    if distinct[0] > FOUR_DIGITS and np.ptp(distinct) < _NARROW * distinct[0]:
        return True
    widths = np.bincount(np.log10(distinct.clip(1)).astype(int) + 1)
    digits = widths.argmax()
    is_even = widths.max() > _SAME_WIDTH * len(distinct)
    flat = is_flat(distinct, min(_FLAT, _FLAT_IF_FEW + len(distinct) / _SIZE_FOR_FLATNESS))
    if is_first and mostly_distinct and digits > _SHORT_ID and (digits > _LONG_ID or flat):
        return True
    return bool(is_even and (digits > _VERY_LONG_ID or (digits > _LONG_ID and flat)))


def is_sorted_serial(values: np.ndarray) -> bool:
    """Whether numbers rise or fall with the rows by even steps, as those of a register do."""
    distinct = np.unique(values)
    if len(distinct) < max(_ENOUGH_VALUES, _MOSTLY_DISTINCT * len(values)) or distinct[0] < 0:
        return False
    steps = np.diff(values)
    return bool(max(np.mean(steps >= 0), np.mean(steps <= 0)) > _SORTED) and is_flat(distinct)


def visit_digits(values: np.ndarray) -> int:
    """How many last digits count a patient's visits, or 0.

    >>> ids = np.arange(7, 27)[:, None] * 100 + [1, 2]
    >>> visit_digits(ids.ravel()), visit_digits(np.arange(700, 900))
    (2, 0)
    """
    distinct = np.unique(values)
    if len(distinct) <= _MOSTLY_DISTINCT * len(values):
        return 0
    for digits in _VISIT_DIGITS:
        patient, visit = np.divmod(distinct, 10**digits)
        is_later = np.diff(patient, prepend=np.nan) == 0
        firsts = visit[~is_later]
        steps = np.diff(visit, prepend=0)[is_later]
        if (
            len(firsts) < _FEWEST_FIRST_VISITS
            or len(steps) < _FEWEST_LATER_VISITS
            or np.mean(visit % 10 == 9) > _MOST_NINES
        ):
            continue
        if (
            max(np.mean(firsts == 0), np.mean(firsts == 1)) > _MOST_STEPS
            and np.mean(steps == 1) > _MOST_STEPS
        ):
            return digits
    return 0


def could_be_id(values: np.ndarray) -> bool:
    """Whether numbers that distinguish patients are ids, and not ages or weights."""
    is_whole = len(values) > 0 and not (values % 1 > 0).any()
    return bool(is_whole and is_flat(values) and (values.max() >= _OLDEST or values.min() <= 1))


def is_flat(values: np.ndarray, kurtosis: float = _FLAT) -> bool:
    """Spread evenly or in separate runs, where a measurement has one peak and thin tails."""
    squares = (values - values.mean()) ** 2
    middle = np.sort(values)[len(values) // _TAIL_PARTS : -len(values) // _TAIL_PARTS]
    has_gap = len(middle) > 1 and np.diff(middle).max() > np.ptp(middle) / 2
    return bool(has_gap or np.mean(squares**2) < kurtosis * np.mean(squares) ** 2)


def repeats_by_chance(values: np.ndarray) -> bool:
    """Whether equal numbers are about as common as numbers that differ by one, as with dates."""
    steps = np.diff(np.sort(values))
    return bool(np.sum(steps == 0) < _CHANCE_TIES * np.sum(steps == 1))


def is_time_of_day(values: np.ndarray) -> bool:
    """Written as DICOM does: 93005.25 is half past nine and five seconds."""
    distinct = np.unique(values)
    hours, rest = np.divmod(distinct, 100 * 100)
    minutes, seconds = np.divmod(rest, 100)
    fits = (distinct >= 0) & (hours < 24) & (minutes < 60) & (seconds < 60)
    is_spread = len(np.unique(seconds // 1)) > _FEWEST_SECONDS and np.ptp(distinct) > TWO_HOURS
    return bool(len(distinct) >= _ENOUGH_VALUES and fits.all() and is_spread)


def is_day_number(values: np.ndarray) -> bool:
    """As spreadsheets store the dates from 1995 to 2035."""
    is_recent = values.min() >= _DAY_IN_1995 and values.max() < _DAY_IN_2035
    return bool(is_recent and len(np.unique(values)) >= _ENOUGH_VALUES)


def _counts_up(steps: np.ndarray, count: int) -> bool:
    """Like 1, 1, 2, 3, 3: a patient's rows together, and a few rows for each patient."""
    return bool(
        np.mean(steps[steps != 0] == 1) > _MOST_STEPS and count > len(steps) / _ROWS_A_NUMBER
    )


def _avoids_ties(values: np.ndarray) -> bool:
    """Whether ties are too rare for measurements, which tie half as often as they differ by 1."""
    steps, counts = np.unique(np.diff(np.sort(values)), return_counts=True)
    ties = int(counts[steps == 0].sum())
    next_to = int(counts[steps > 0].max())
    return bool(bdtr(ties, ties + next_to, _TIE_SHARE) < _CHANCE)
