"""Columns that describe the record and not the patient, such as ids and serial numbers.

They are features only with ``--keep``.
"""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import bdtr

from automed.tables.cells import as_text, matches, tally
from automed.tables.names import words
from automed.tables.numbers import plain_numbers

_ENOUGH_VALUES = 20  # Fewer can look like a count or an id by chance.
_FLAT = 2.25  # A kurtosis. Evenly spread numbers have 1.8, and a bell curve has 3.

ID = "an id"
SERIAL = "a serial number or code"
ROW_NUMBER = "a row number"
PATH = "a file path"
DATE = "a date"
METADATA = "extraction or acquisition metadata"
FREE_TEXT = "text that differs in most rows"
EMPTY = "empty"
CONSTANT = "the same in every row"
FORM_STATUS = "the status of a form"
CODES = (ID, SERIAL, PATH)  # These name something, which may be the patient.

_NUMBERED = r"(id|uid|no|nr|num|number|code|name|identifier|key)"
_PATIENT_NAME = re.compile(
    rf"(.* )?(patient|subject|participant|person|pat|pt|subj) ?{_NUMBERED}"
    r"|id (patient|subject)|patients?|subjects?|participant|pid|ptid|usubjid|mrn"
    r"|medical record (no|number)|(患者|病人)(id|编号|号)?|住院号|病历号|病案号|门诊号"
)
_RECORD_NAME = re.compile(rf"id|(case|record|study) ?{_NUMBERED}|case|编号|病例号")
_ID_NAME = re.compile(r"(.* )?(id|uid|uuid|guid)( \d+)?|id .*|.*编号")
_MAYBE_ID_NAME = re.compile(
    rf"(sample|image|lesion|nodule|scan|exam|slide|specimen|accession|serial|row)( ?{_NUMBERED})?"
    r"|(first |last |full |sur)?name|index|idx|no|nr|序号|姓名"
)
_METADATA_NAME = re.compile(
    r"((.* )?(diagnostics|general info)|redcap) .*"
    r"|(.* )?(manufacturer|scanner|vendor)( .*)?"
    r"|(slice thickness|pixel (spacing|size)|spacing between slices|(convolution )?kernel|kvp"
    r"|(magnetic )?field strength|(repetition|echo|acquisition|study|series) time)( mm| ms| t)?"
    r"|(series|study) description|(station|protocol) name|split|fold|train test"
)
_LIFEX_SETTINGS = ("INFO_", "PARAMS_", "CHECK_")
_MAKER = (
    r"^ge\b|siemens|philips|toshiba|canon|hitachi|hologic|fujifilm|mindray|united imaging|neusoft"
    r"|esaote|samsung|somatom|lightspeed|aquilion|brilliance|magnetom|biograph|achieva|ingenia"
)
_DATE_NAME = re.compile(r"(.* )?(date|datetime|timestamp|dob|birthday|birthdate)( .*)?|.*日期.*")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    r"^(\d{4}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|(19|20)\d\d[-/][01]\d"
    rf"|(\d\d?[- ]?)?{_MONTH}[- ]?(\d\d?,? )?\d{{2,4}}|\d\d?:\d\d:\d\d(\.\d+)?"
    r"|[0-2]\d:[0-5]\d|[0-2]?\dh[0-5]\d|[01]?\d/(19|20)\d\d)([ T]\d.*| ?[ap]m)?$"
)
_PATH = (
    r"\.(png|jpe?g|tiff?|bmp|dcm|nii|gz|nrrd|mh[ad]|svs|np[yz]|ply|stl|obj|xml|json|csv|txt|mat)$"
    r"|^([a-z]:[\\/]|\.{0,2}[\\/][^\\/]+[\\/]|https?://)"
)
_FORM_STATES = {"0", "1", "2", "incomplete", "unverified", "complete"}
_MEASURED_ALIKE = 0.7  # A rank correlation. Volumes go with other measurements, and codes do not.


def counts_rows(values: np.ndarray) -> bool:
    """Like 1, 2, 3 in any order, or rising with the gaps that excluded rows leave."""
    reach = 2 if (np.diff(values) > 0).all() else 1.05
    is_dense = np.ptp(values) < reach * len(values)
    return bool(len(np.unique(values)) == len(values) >= _ENOUGH_VALUES and is_dense)


def is_serial(values: np.ndarray, is_first: bool) -> bool:
    """Whether these are serial numbers, judging by their order, spacing and digits."""
    distinct = np.unique(values)
    if len(distinct) < _ENOUGH_VALUES or distinct[0] < 0:
        return False
    steps = np.diff(values)
    mostly_distinct = len(distinct) > 0.7 * len(values)
    # One numbering, or one for each hospital. Rows sorted by age step by 1 too, but not from 1.
    if np.mean(steps == 1) > 0.8 or (distinct[0] <= 1 and _counts_up(steps, len(distinct))):
        return True
    is_sorted = max(np.mean(steps >= 0), np.mean(steps <= 0)) > 0.9
    if mostly_distinct and (is_sorted or _avoids_ties(values)):
        return True
    if visit_digits(values):
        return True
    if np.mean(distinct % 10 == 0) > 0.5:  # Rounded, as a count of platelets is.
        return False
    if distinct[0] > 9999 and np.ptp(distinct) < 0.05 * distinct[0]:
        return True
    widths = np.bincount(np.log10(distinct.clip(1)).astype(int) + 1)
    digits, is_even = widths.argmax(), widths.max() > 0.75 * len(distinct)
    # One sample in a hundred from a bell curve is this flat.
    flat = is_flat(distinct, min(_FLAT, 1.6 + len(distinct) / 160))
    if is_first and mostly_distinct and digits > 3 and (digits > 5 or flat):
        return True
    return bool(is_even and (digits > 8 or (digits > 5 and flat)))


def visit_digits(values: np.ndarray) -> int:
    """How many last digits count a patient's visits, or 0.

    >>> ids = np.arange(7, 27)[:, None] * 100 + [1, 2]
    >>> visit_digits(ids.ravel()), visit_digits(np.arange(700, 900))
    (2, 0)
    """
    distinct = np.unique(values)
    for digits in (3, 2, 1) if len(distinct) > 0.7 * len(values) else ():
        patient, visit = np.divmod(distinct, 10**digits)
        is_later = np.diff(patient, prepend=np.nan) == 0
        firsts, steps = visit[~is_later], np.diff(visit, prepend=0)[is_later]
        if len(firsts) < 10 or len(steps) < 5 or np.mean(visit % 10 == 9) > 0.05:
            continue
        if max(np.mean(firsts == 0), np.mean(firsts == 1)) > 0.8 and np.mean(steps == 1) > 0.8:
            return digits
    return 0


def could_be_id(values: np.ndarray) -> bool:
    """Whether numbers that distinguish patients are ids, and not ages or weights."""
    is_whole = len(values) > 0 and not (values % 1 > 0).any()
    return bool(is_whole and is_flat(values) and (values.max() >= 150 or values.min() <= 1))


def is_flat(values: np.ndarray, kurtosis: float = _FLAT) -> bool:
    """Spread evenly or in separate runs, where a measurement has one peak and thin tails."""
    squares = (values - values.mean()) ** 2
    middle = np.sort(values)[len(values) // 10 : -len(values) // 10]
    has_gap = len(middle) > 1 and np.diff(middle).max() > np.ptp(middle) / 2
    return bool(has_gap or np.mean(squares**2) < kurtosis * np.mean(squares) ** 2)


def repeats_by_chance(values: np.ndarray) -> bool:
    """Whether equal numbers are about as common as numbers that differ by one, as with dates."""
    steps = np.diff(np.sort(values))
    return bool(np.sum(steps == 0) < 4 * np.sum(steps == 1))


def is_time_of_day(values: np.ndarray) -> bool:
    """Written as DICOM does: 93005.25 is half past nine and five seconds."""
    distinct = np.unique(values)
    fits = (
        (distinct >= 0) & (distinct < 240_000) & (distinct % 10_000 < 6000) & (distinct % 100 < 60)
    )
    is_spread = len(np.unique(distinct % 100 // 1)) > 10 and np.ptp(distinct) > 20_000
    return bool(len(distinct) >= _ENOUGH_VALUES and fits.all() and is_spread)


def is_day_number(values: np.ndarray) -> bool:
    """As spreadsheets store the dates from 1995 to 2035."""
    is_recent = values.min() >= 34_700 and values.max() < 49_700
    return bool(is_recent and len(np.unique(values)) >= _ENOUGH_VALUES)


def _counts_up(steps: np.ndarray, count: int) -> bool:
    """Like 1, 1, 2, 3, 3: a patient's rows together, and a few rows for each patient."""
    return bool(np.mean(steps[steps != 0] == 1) > 0.8 and count > len(steps) / 10)


def _avoids_ties(values: np.ndarray) -> bool:
    """Whether ties are too rare for measurements, which tie half as often as they differ by 1."""
    steps, counts = np.unique(np.diff(np.sort(values)), return_counts=True)
    ties, next_to = int(counts[steps == 0].sum()), int(counts[steps > 0].max())
    return bool(bdtr(ties, ties + next_to, 1 / 3) < 1e-5)


def named_role(name: str, values: np.ndarray | pa.Array) -> str | None:
    """The role that a column's name suggests, if its values agree."""
    plain = words(name)
    if _METADATA_NAME.fullmatch(plain) or name.startswith(_LIFEX_SETTINGS):
        return METADATA
    if plain.endswith(" complete") and _holds_form_states(values):
        return FORM_STATUS
    if _DATE_NAME.fullmatch(plain):
        # Spreadsheets store dates as numbers of five digits.
        is_date = _distinct(values) > 5 if isinstance(values, pa.Array) else _least(values) > 9999
        return DATE if is_date else None
    maybe = any(p.fullmatch(plain) for p in (_PATIENT_NAME, _RECORD_NAME, _MAYBE_ID_NAME))
    if not (maybe or _ID_NAME.fullmatch(plain)):
        return None
    # "Id" is also a texture feature, and "case" may be yes or no.
    countable = isinstance(values, pa.Array) or _is_whole(values)
    return ID if countable and (_ID_NAME.fullmatch(plain) or _distinct(values) > 4) else None


def names_patient(name: str) -> bool:
    return bool(_PATIENT_NAME.fullmatch(words(name)))


def names_record(name: str) -> bool:
    return bool(_RECORD_NAME.fullmatch(words(name)))


def names_id(name: str) -> bool:
    return names_patient(name) or names_record(name) or bool(_ID_NAME.fullmatch(words(name)))


def codes_among(table: pd.DataFrame) -> dict[str, str]:
    """The ids, codes and paths among columns that are not read as features."""
    matrix, texts = plain_numbers(table)
    found = number_roles(table.columns.tolist(), matrix, first=None)
    for name in table.columns[texts]:
        cells = as_text(table[name])
        found[name] = text_role(cells) or named_role(name, cells) or category_role(cells) or ""
    return {name: role for name, role in found.items() if role in CODES}


def text_role(cells: pa.Array) -> str | None:
    """Whether most cells are dates, paths, makes of scanners, or numbers with a check letter."""
    sample = cells.drop_null()[:200]
    if matches(sample, r"^\d{6,}[a-z]$").any() and matches(sample, r"^\d{6,}.$").mean() > 0.9:
        return SERIAL
    for role, pattern in ((DATE, _DATE), (PATH, _PATH), (METADATA, _MAKER)):
        if matches(sample, pattern).sum() > 0.7 * len(sample):
            return role
    return None


def category_role(cells: pa.Array) -> str | None:
    """Whether a column of text has too many values to be categories."""
    distinct, filled = _distinct(cells), len(cells) - cells.null_count
    if distinct >= max(10, len(cells) / 50) and _is_serial_code(cells):
        return ID
    if distinct <= (0.5 if distinct > 30 else 0.9) * max(filled, 10):
        return None
    return SERIAL if matches(cells, r"^\S*\d\S*$").sum() > 0.8 * filled else FREE_TEXT


@np.errstate(over="ignore", invalid="ignore")
def number_roles(names: list[str], matrix: np.ndarray, first: int | None = 0) -> dict[str, str]:
    """The columns of numbers that are no features, by their names or their values.

    ``first`` is the position of the table's first column, where an id usually stands.
    """
    empty = np.isnan(matrix).all(axis=0)
    constant = (matrix == matrix[0]).all(axis=0)
    tenths = (np.abs(matrix - matrix.round(1)) > 0).mean(axis=0) < 0.1
    large = np.fmax.reduce(matrix) > 20_000
    found, by_values = {}, []
    for at, name in enumerate(names):
        if empty[at] or constant[at]:
            found[name] = EMPTY if empty[at] else CONSTANT
        elif role := named_role(name, matrix[:, at]):
            found[name] = role
        elif (tenths[at] or large[at]) and (role := _value_role(name, matrix[:, at], at == first)):
            found[name] = role
            by_values += [at] if role in (SERIAL, DATE) and _is_whole(matrix[:, at]) else []
    measured = matrix[:, [name not in found for name in names]]
    for at in np.array(by_values, dtype=int)[_go_with(matrix[:, by_values], measured)]:
        del found[names[at]]
    return found


def _value_role(name: str, column: np.ndarray, is_first: bool) -> str | None:
    values = column[~np.isnan(column)]
    if is_time_of_day(values):
        return DATE
    if not _is_whole(values):  # 12.1 and 12.2 are visits of patient 12.
        return SERIAL if visit_digits(np.round(10 * values, 6)) == 1 else None
    if is_day_number(values) and not is_serial(values, is_first):
        return DATE
    is_index = is_first and name.startswith("Unnamed: ") and _distinct(values) == len(column)
    if is_index or (len(values) == len(column) and counts_rows(values)):
        return ROW_NUMBER
    if is_first and name == "0" and values.min() > 999 and _distinct(values) > 0.8 * len(column):
        return ID
    return SERIAL if is_serial(values, is_first) else None


def _go_with(columns: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Which of the columns rise or fall with a measured one."""
    if not columns.size or not measured.size:
        return np.zeros(columns.shape[1], dtype=bool)
    scaled = []
    for matrix in (columns, measured):
        ranks = pd.DataFrame(matrix[:: 1 + len(matrix) // 2000]).rank()
        scaled.append(np.nan_to_num(((ranks - ranks.mean()) / ranks.std()).to_numpy()))
    rows = len(scaled[0])
    by_chance = np.sqrt(2 * np.log(1000 * measured.shape[1]) / rows)
    closest = np.abs(scaled[0].T @ scaled[1]).max(axis=1) / (rows - 1)
    return closest > max(_MEASURED_ALIKE, min(by_chance, 0.95))


def _holds_form_states(values: np.ndarray | pa.Array) -> bool:
    """As REDCap's exports have after each form."""
    cells = values if isinstance(values, pa.Array) else as_text(pd.Series(values))
    states = {text.lower() for text in tally(cells)}
    return states <= _FORM_STATES and bool(states & {"2", "complete"})


def _is_serial_code(cells: pa.Array) -> bool:
    """Like P001, P002: one prefix and a number of two digits or more."""
    values = pc.unique(cells.drop_null())
    prefixes = pc.replace_substring_regex(values, r"\d{2,}$", "")
    return max(pc.value_counts(prefixes).field("counts").to_pylist()) > 0.9 * len(values)


def _distinct(values: np.ndarray | pa.Array) -> int:
    cells = values if isinstance(values, pa.Array) else pa.array(values, from_pandas=True)
    return pc.count_distinct(cells).as_py()


def _is_whole(values: np.ndarray) -> bool:
    return not (values % 1 > 0).any()


def _least(values: np.ndarray) -> float:
    return np.fmin.reduce(values)
