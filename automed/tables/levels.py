"""The order in which a reader expects a column's categories."""

import re
from collections.abc import Iterable, Sequence

from automed.tables.cells import spelling_key

_STAGES = {"i": "1", "ii": "2", "iii": "3", "iv": "4", "v": "5"}
_ROMAN = re.compile(r"(?<![a-z])(iv|v|i{1,3})(?=[a-d]?(?![a-z]))")
_NUMBER = re.compile(r"((?:^-)?\d+(?:\.\d+)?)")
_DEGREES = [
    {"no", "none", "never", "absent", "negative", "normal", "false", "无", "否", "阴性"},
    {"low", "mild", "small", "well", "former", "early", "低", "轻度"},
    {"moderate", "moderately", "intermediate", "medium", "middle", "中", "中度"},
    {"high", "severe", "large", "poor", "poorly", "current", "late", "高", "重度"},
    {"yes", "present", "positive", "true", "有", "是", "阳性"},
]


def in_digits(grade: str) -> str:
    """
    >>> in_digits("Stage IIIB"), in_digits("BI-RADS 4a"), in_digits("IV")
    ('stage 3b', 'bi-rads 4a', '4')
    """
    key = spelling_key(grade)
    if re.search(r"\d", key):
        return key
    return _ROMAN.sub(lambda found: _STAGES[found[1]], key)


def is_degree(text: str) -> bool:
    """Whether it is one of the words for how much, such as "none", "mild" or "yes"."""
    return any(spelling_key(text) in names for names in _DEGREES)


def in_natural_order(levels: Iterable[str]) -> list[str]:
    """By their numbers, Roman or Arabic, or by words of degree. Otherwise by the alphabet.

    >>> in_natural_order(["T10", "T2", "T1b"]), in_natural_order([">20", "10-20", "<10"])
    (['T1b', 'T2', 'T10'], ['<10', '10-20', '>20'])
    >>> in_natural_order(["High", "Low", "Intermediate"]), in_natural_order(["IV", "IIIB", "II"])
    (['Low', 'Intermediate', 'High'], ['II', 'IIIB', 'IV'])
    """
    return sorted(levels, key=_place)


def looks_graded(levels: Sequence[str], with_gaps: bool = False) -> bool:
    """Whether three or more levels show an order: by numbers in a row, or by words of degree.

    >>> looks_graded(["0", "2", "1"]), looks_graded(["1", "5", "9"])
    (True, False)
    >>> looks_graded(["Mild", "None", "Severe"])
    True
    >>> looks_graded(["IIB", "I", "III"]), looks_graded(["lung", "liver", "bone"])
    (True, False)
    """
    found = [_NUMBER.search(in_digits(level)) for level in levels]
    if len(levels) < 3:
        return False
    if all(found):
        numbers = sorted({float(each[1]) for each in found if each})
        return with_gaps or numbers[-1] - numbers[0] < len(numbers)
    degrees = {_place(level)[0] for level in levels}
    return len(degrees) == len(levels) and len(_DEGREES) not in degrees


def _place(level: str) -> tuple:
    text = in_digits(level)
    side = text.startswith((">", "≥")) - text.startswith(("<", "≤"))
    parts = _NUMBER.split(text.lstrip("<>≤≥= "))
    numbered = [float(part) if at % 2 else part for at, part in enumerate(parts)]
    said = set(re.findall(r"\w+", text))
    degree = next((at for at, names in enumerate(_DEGREES) if names & said), len(_DEGREES))
    if len(parts) > 1:
        degree = 1  # After "none".
    return degree, numbered[:2], side, numbered, level
