"""Reading an outcome's column: which rows have a label, and which class is positive."""

import re

import pandas as pd
import pyarrow as pa

from automed.errors import InputError
from automed.tables.cells import UNKNOWN, as_text, mapped, spelling_key
from automed.tables.grid import MAX_CLASSES
from automed.tables.names import listing

_NEGATIVE = re.compile(
    r"0|-1?|no?|false|neg(ative)?|benign|normal|healthy|controls?|absent|alive|none"
    r"|良性|阴性|正常|对照|否|无"
)

_POSITIVE = re.compile(
    r"\+1?|y(es)?|true|pos(itive)?|malignant|cancer|tumou?r|abnormal|diseased?|cases?|present"
    r"|dead|died|恶性|阳性|异常|是|有"
)


def label_keys(column: pd.Series) -> pa.Array:
    """Each row's label in a normalised spelling, or null where it has none."""
    return mapped(as_text(column), lambda text: _known(spelling_key(text)))


def _known(key: str) -> str | None:
    if key in UNKNOWN:
        return None
    return key


def check_count(names: list[str], target: str, source: str) -> None:
    if len(names) < 2:
        raise InputError(
            f"Column '{target}' of {source} holds only one class ({listing(names)}). "
            "--target needs a column with two or more."
        )
    if len(names) > MAX_CLASSES:
        raise InputError(
            f"Column '{target}' of {source} holds {len(names):,} different values, over the limit "
            f"of {MAX_CLASSES} classes. --target needs a diagnosis, a grade or a number, and not "
            "an id or free text."
        )


def clearly_positive(keys: list[str]) -> str | None:
    if len(keys) != 2:
        return None
    plain = [
        key
        for key, other in (keys, keys[::-1])
        if _POSITIVE.fullmatch(key)
        or _NEGATIVE.fullmatch(other)
        or (other, key) == ("b", "m")
        or re.fullmatch(rf"(no[nt]?|非|未|无)[-_ ]?{re.escape(key)}", other)
    ]
    if len(plain) != 1:
        return None
    return plain[0]
