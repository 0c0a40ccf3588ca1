"""Reading outcome columns: class labels, which class is positive, event codes and times."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from automed.errors import InputError
from automed.tables import numbers
from automed.tables.cells import UNKNOWN, as_text, mapped, spelling_key, tally, usual_spellings
from automed.tables.grid import MAX_CLASSES
from automed.tables.names import listing, words

_NEGATIVE = re.compile(
    r"0|-1?|no?|false|neg(ative)?|benign|normal|healthy|controls?|absent|alive|none"
    r"|良性|阴性|正常|对照|否|无"
)

_POSITIVE = re.compile(
    r"\+1?|y(es)?|true|pos(itive)?|malignant|cancer|tumou?r|abnormal|diseased?|cases?|present"
    r"|dead|died|恶性|阳性|异常|是|有"
)

_MOST_CODES = 8
# Values that say what happened, whatever the column is called.
_CENSORED = re.compile(
    r"(alive|living|censor|lost|surviv|ned$|awd$|withdr).*|.*free"
    r"|no[nt]?[-_ ]?(event|recur|relaps|progress|evidence|dead$|death$).*"
    r"|(生存|存活|删失|失访|未|无).*"
)
_OTHER_DEATH = re.compile(r"(?<!no )(?<!not )(death|dead|died|mortality|(?<!未)死亡)")
_EVENT = re.compile(r"(dead|death|died|deceased|expired|event|recur|relaps|progress|死亡|复发).*")
# Values that answer a question, so that the column's name matters.
_NO, _YES = re.compile(r"0|no?|f(alse)?|none|否"), re.compile(r"1|y(es)?|t(rue)?|是|有")
_TWO_WAYS = re.compile(r"cens|cnsr|alive|living|surviv|free|删失|生存|存活")
_ONE_WAY = re.compile(r"event(?! free)|death|dead|died")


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
            f"of {MAX_CLASSES} classes. --target needs a diagnosis, not a measurement or id."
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


@dataclass(frozen=True)
class Coding:
    """The values of the event column, each by its spelling key, with its usual spelling."""

    event: dict[str, str]
    censored: dict[str, str]
    competing: dict[str, str]

    @classmethod
    def learn(cls, column: pd.Series, positive: str | None, source: str) -> Self:
        spelling = usual_spellings(as_text(column))
        keys = sorted(tally(label_keys(column)))
        holds = f"Column '{column.name}' of {source} holds {listing(spelling[k] for k in keys)}"
        if len(keys) > _MOST_CODES:
            raise InputError(
                f"{holds}. With --duration, --target needs the column that says whether the event "
                "happened. Are the two swapped?"
            )
        if positive is not None:
            wanted = spelling_key(positive.strip())
            event = [key for key in keys if wanted == key or wanted in key.split(":")]
            if len(event) != 1:
                raise InputError(f"{holds}, so --positive {positive} does not name the event.")
        elif not (event := _plain_event(keys, str(column.name))):
            raise InputError(
                f"{holds}, and it is unclear which value means that the event happened. Name it "
                "with --positive VALUE."
            )
        others = [key for key in keys if key not in event]
        censored = [key for key in others if _is_censoring(key)]
        if len(others) == 1:
            censored = others
        if others and not censored:
            raise InputError(
                f"{holds}, and it is unclear which value means censored and which a competing "
                "event. Write 0 for the censored rows."
            )
        competing = [key for key in others if key not in censored]
        return cls(*({key: spelling[key] for key in each} for each in (event, censored, competing)))


def _meaning(key: str) -> str:
    """cBioPortal writes a number before the word, as in 1:DECEASED."""
    return key.partition(":")[2].strip() or key


def _is_censoring(key: str) -> bool:
    """Not "death without relapse" or the like, which is a competing event."""
    says_so = _CENSORED.fullmatch(_meaning(key)) and not _OTHER_DEATH.search(key)
    return bool(says_so or _NO.fullmatch(key.partition(":")[0]))


def _plain_event(keys: list[str], name: str) -> list[str]:
    """The event's key, if it is the only value that cannot mean censored; else nothing."""
    left = [key for key in keys if not _is_censoring(key)]
    if len(left) != 1:
        return []
    if _EVENT.fullmatch(_meaning(left[0])) or any(_CENSORED.fullmatch(_meaning(k)) for k in keys):
        return left
    is_two_ways = _TWO_WAYS.search(words(name)) and not _ONE_WAY.search(words(name))
    if _YES.fullmatch(left[0].partition(":")[0]) and not is_two_ways:
        return left
    return []


def read_times(column: pd.Series, source: str) -> np.ndarray:
    parsed = numbers.parse(column)
    rows = column.index
    where = f"Column '{column.name}' of {source} (--duration)"
    if parsed.odd.any():
        raise InputError(
            f"{where} holds {parsed.example(parsed.odd, rows)}, which is not a number. Give the "
            "length of each row's follow-up, all in one unit, such as days."
        )
    if parsed.undecided.any():
        raise InputError(
            f"{where} holds {parsed.example(parsed.undecided, rows)}, in which the mark may be a "
            "decimal or a thousands separator. Write decimals with a point, and thousands plainly."
        )
    if (missing := np.isnan(parsed.values)).any():
        raise InputError(
            f"{where} has no time in row {listing(rows[missing])}. Fill it in, or remove the row."
        )
    if (negative := parsed.values < 0).any():
        raise InputError(
            f"{where} holds {parsed.example(negative, rows)}, but a time cannot be negative. "
            "Check that row's dates."
        )
    return parsed.values
