"""Columns that describe the record and not the patient, such as ids and serial numbers.

A heading only suggests a role: the values must agree.
"""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from automed.data.audit.rows import MAJORITY
from automed.data.audit.serials import (
    FOUR_DIGITS,
    TWO_HOURS,
    could_be_id,
    counts_rows,
    is_day_number,
    is_serial,
    is_sorted_serial,
    is_time_of_day,
    visit_digits,
)
from automed.tables.cells import as_text, codes, matches, tally
from automed.tables.names import words
from automed.tables.numbers import plain_numbers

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
    r"|(first |last |full |sur)?name|row ?names|index|idx|no|nr|序号|姓名"
)
# Headings that programs write: PyRadiomics, REDCap and LIFEx.
_EXPORTED = re.compile(
    r"(.* )?(diagnostics (versions|configuration|image|mask|\d+)|general info)( .*)?|redcap .*"
)
_SETTING_NAME = re.compile(
    r"(.* )?(manufacturer|scanner|vendor)( .*)?|(convolution )?kernel"
    r"|(series|study) description|(station|protocol) name|split|fold|train test"
)
_ACQUISITION_NAME = re.compile(
    r"(slice thickness|pixel (spacing|size)|spacing between slices|kvp"
    r"|(magnetic )?field strength|(repetition|echo|acquisition|study|series) time)( mm| ms| t)?"
)
_UNIT_IN_NAME = re.compile(
    r"\b(age|days|weight|volume|count|platelets?|plt|[mk]?g|[mc]m[23]?|ml)\b"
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
_OF_REDCAP = re.compile(r"^redcap_|^record.id$|___\w+$", re.IGNORECASE)
_FORM_STATES = {"0", "1", "2", "incomplete", "unverified", "complete"}
_MEASURED_ALIKE = 0.7  # A rank correlation. Volumes go with other measurements, and codes do not.

_MOST_SURE_CORRELATION = 0.95  # It is enough even where few rows and many columns allow more.
_CHANCE_COLUMNS = 1000  # A code goes with a measurement by chance in one table of so many.
_ROWS_TO_RANK = 2000
_CELLS_TO_MATCH = 200  # Enough to tell what most cells of a column are.
_MOST_CELLS = 0.7  # Of dates, paths or scanners. The rest may be notes such as "unknown".
_MOSTLY = 0.8  # Of cells that look like codes, or of rows that have an id of their own.
_NEARLY_ALL = 0.9
_FEW_DECIMALS = 0.1  # The share of cells with more than one decimal, in a column of visit numbers.
_FEW_DATES = 5  # With no more values, "date" names a category, such as "up to date".
_FEW_IDS = 4  # With no more values, "case" or "sample" is a category.
_FEWEST_CODES = 10  # Fewer values are categories, even if they are numbered or all differ.
_ROWS_A_CODE = 50  # With more rows each, numbered codes are hospitals or genotypes.
_FEW_SETTINGS = 20  # Different scanners or protocols.
_LONG_NUMBERING = 20  # Codes from 1 to at least this are no stages or types.
_MOST_ROWS_IN_A_BLOCK = 6  # In longer blocks, the file may be sorted by a category.
_MANY_CATEGORIES = 30  # Above this, text is categories only if most of its values repeat.
_THREE_DIGITS = 999  # A first column without a name is an id only above it.


def named_role(name: str, values: np.ndarray | pa.Array) -> str | None:
    """The role that a column's name suggests, if its values agree."""
    plain = words(name)
    if _EXPORTED.fullmatch(plain) or name.startswith(_LIFEX_SETTINGS):
        return METADATA
    if _SETTING_NAME.fullmatch(plain) and (_is_text(values) or _distinct(values) <= _FEW_SETTINGS):
        return METADATA
    if _ACQUISITION_NAME.fullmatch(plain) and (_is_text(values) or _least(values) >= 0):
        return METADATA
    if _DATE_NAME.fullmatch(plain) and _may_be_dates(values):
        return DATE
    if not (names_id(name) or _MAYBE_ID_NAME.fullmatch(plain)):
        return None
    # "Id" is also a texture feature, and "NO" is nitric oxide.
    if (_is_text(values) or _is_whole(values)) and _may_be_ids(name, values):
        return ID
    return None


def _may_be_dates(values: np.ndarray | pa.Array) -> bool:
    if _is_text(values):
        return _distinct(values) > _FEW_DATES and bool(matches(values, r"\d\d").any())
    return _least(values) > FOUR_DIGITS  # Spreadsheets store dates as numbers of five digits.


def _may_be_ids(name: str, values: np.ndarray | pa.Array) -> bool:
    """Ids differ from row to row, or number blocks of rows. The plainer the name, the less."""
    key = codes(_as_arrow(values))
    key = key[key >= 0]
    distinct = _distinct(values)
    if distinct <= _FEW_IDS:
        return False
    if names_patient(name) or _is_in_small_blocks(key):
        return True
    if distinct == len(key) and (_is_text(values) or _least(values) >= 0):
        return True
    if not names_id(name) or distinct < _FEWEST_CODES:
        return False
    if _is_text(values) or distinct > MAJORITY * len(key):
        return True
    return could_be_id(values[~np.isnan(values)])


def _is_in_small_blocks(key: np.ndarray) -> bool:
    """Like 7, 7, 8, 9, 9, 9: each value's few rows follow each other."""
    blocks = 1 + int(np.count_nonzero(np.diff(key)))
    return blocks == len(np.unique(key)) and len(key) <= _MOST_ROWS_IN_A_BLOCK * blocks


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
    sample = cells.drop_null()[:_CELLS_TO_MATCH]
    if (
        matches(sample, r"^\d{6,}[a-z]$").any()
        and matches(sample, r"^\d{6,}.$").mean() > _NEARLY_ALL
    ):
        return SERIAL
    for role, pattern in ((DATE, _DATE), (PATH, _PATH), (METADATA, _MAKER)):
        if matches(sample, pattern).sum() > _MOST_CELLS * len(sample):
            return role
    return None


def category_role(cells: pa.Array) -> str | None:
    """Whether a column of text has too many values to be categories."""
    distinct = _distinct(cells)
    filled = len(cells) - cells.null_count
    if distinct >= _FEWEST_CODES and _is_serial_code(cells):
        return ID
    most_distinct = _NEARLY_ALL
    if distinct > _MANY_CATEGORIES:
        most_distinct = MAJORITY
    if distinct <= most_distinct * max(filled, _FEWEST_CODES):
        return None
    if matches(cells, r"^\S*\d\S*$").sum() > _MOSTLY * filled:
        return SERIAL
    return FREE_TEXT


@np.errstate(over="ignore", invalid="ignore")
def number_roles(names: list[str], matrix: np.ndarray, first: int | None = 0) -> dict[str, str]:
    """The columns of numbers that are no features, by their names or their values.

    ``first`` is the position of the table's first column, where an id usually stands.
    """
    empty = np.isnan(matrix).all(axis=0)
    constant = (matrix == matrix[0]).all(axis=0)
    tenths = (np.abs(matrix - matrix.round(1)) > 0).mean(axis=0) < _FEW_DECIMALS
    large = np.fmax.reduce(matrix) > TWO_HOURS
    found = {}
    by_values = []
    for at, name in enumerate(names):
        if empty[at] or constant[at]:
            if empty[at]:
                found[name] = EMPTY
            else:
                found[name] = CONSTANT
        elif role := named_role(name, matrix[:, at]):
            found[name] = role
        elif (tenths[at] or large[at]) and (role := _value_role(name, matrix[:, at], at == first)):
            found[name] = role
            if role in (SERIAL, DATE) and _is_whole(matrix[:, at]):
                by_values += [at]
    measured = matrix[:, [name not in found for name in names]]
    for at in np.array(by_values, dtype=int)[_go_with(matrix[:, by_values], measured)]:
        del found[names[at]]
    return found


def _value_role(name: str, column: np.ndarray, is_first: bool) -> str | None:
    values = column[~np.isnan(column)]
    if is_time_of_day(values):
        return DATE
    if not _is_whole(values):  # 12.1 and 12.2 are visits of patient 12.
        if visit_digits(np.round(10 * values, 6)) != 1:
            return None
        return SERIAL
    if is_day_number(values) and not is_serial(values, is_first):
        return DATE
    is_index = is_first and name.startswith("Unnamed: ") and _distinct(values) == len(column)
    if is_index or (len(values) == len(column) and counts_rows(values)):
        return ROW_NUMBER
    if (
        is_first
        and name == "0"
        and values.min() > _THREE_DIGITS
        and _distinct(values) > _MOSTLY * len(column)
    ):
        return ID
    # A file may be sorted by a measurement, and a count may be large.
    is_measured = bool(_UNIT_IN_NAME.search(words(name)))
    if not is_measured and (is_serial(values, is_first) or is_sorted_serial(values)):
        return SERIAL
    return None


def _go_with(columns: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Which of the columns rise or fall with a measured one."""
    if not columns.size or not measured.size:
        return np.zeros(columns.shape[1], dtype=bool)
    scaled = []
    for matrix in (columns, measured):
        ranks = pd.DataFrame(matrix[:: 1 + len(matrix) // _ROWS_TO_RANK]).rank()
        scaled.append(np.nan_to_num(((ranks - ranks.mean()) / ranks.std()).to_numpy()))
    rows = len(scaled[0])
    by_chance = np.sqrt(2 * np.log(_CHANCE_COLUMNS * measured.shape[1]) / rows)
    closest = np.abs(scaled[0].T @ scaled[1]).max(axis=1) / (rows - 1)
    return closest > max(_MEASURED_ALIKE, min(by_chance, _MOST_SURE_CORRELATION))


def form_statuses(table: pd.DataFrame) -> dict[str, str]:
    """The columns that REDCap writes after each form. A resection, too, may be complete."""
    is_export = any(_OF_REDCAP.search(name) for name in table.columns)
    found = {}
    for name in (name for name in table.columns if words(name).endswith(" complete")):
        states = {text.lower() for text in tally(as_text(table[name]))}
        are_states = states <= _FORM_STATES and states & {"2", "complete"}
        if are_states and (is_export or "form" in words(name).split()):
            found[name] = FORM_STATUS
    return found


def _is_serial_code(cells: pa.Array) -> bool:
    """Like P001, P002: one prefix and a running number. C32 and HPV16 are categories."""
    values = pc.unique(cells.drop_null())
    prefixes = pc.replace_substring_regex(values, r"\d+$", "")
    is_numbered = matches(values, r"\d$")
    most = max(pc.value_counts(prefixes).field("counts").to_pylist())
    if min(most, is_numbered.sum()) <= _NEARLY_ALL * len(values):
        return False
    digits = pc.replace_substring_regex(values.filter(is_numbered), r"^.*?(\d+)$", r"\1")
    numbers = digits.cast(pa.float64()).to_numpy()
    is_running = len(numbers) >= _LONG_NUMBERING and numbers.max() < len(numbers) / _NEARLY_ALL
    is_long = matches(digits, r"^00\d|\d{4}").any() and len(cells) <= _ROWS_A_CODE * len(values)
    key = codes(cells)
    key = key[key >= 0]
    return is_running or is_long or len(values) > MAJORITY * len(key) or _is_in_small_blocks(key)


def _distinct(values: np.ndarray | pa.Array) -> int:
    return pc.count_distinct(_as_arrow(values)).as_py()


def _as_arrow(values: np.ndarray | pa.Array) -> pa.Array:
    if _is_text(values):
        return values
    return pa.array(values, from_pandas=True)


def _is_text(values: np.ndarray | pa.Array) -> bool:
    return isinstance(values, pa.Array)


def _is_whole(values: np.ndarray) -> bool:
    return not (values % 1 > 0).any()


def _least(values: np.ndarray) -> float:
    return np.fmin.reduce(values)
