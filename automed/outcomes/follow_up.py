"""Follow-up as registries keep it: the codes of the event, and a time in one column or several."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from automed.errors import InputError
from automed.outcomes.labels import label_keys
from automed.questions import OpenQuestions, Question, ask
from automed.tables import numbers
from automed.tables.cells import as_text, spelling_key, tally, usual_spellings
from automed.tables.codes import code_questions
from automed.tables.dates import read_dates
from automed.tables.names import find_column, listing, match_names, rejoined, words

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

_UNCLEAR = re.compile(r"n/a\b.*|.*\b(unknown|missing)\b.*")  # As in "Dead (unknown cause)".

_DAYS_IN = {"day": 1, "week": 7, "month": 365.25 / 12, "year": 365.25}
_FIRST_YEAR = 1900  # Years are the smallest numbers that dates are written as.
_WIDEST_DATES = 1.5  # Late over early. Lengths of follow-up differ more.
_DAY_NUMBERS = (10_000, 100_000)  # As spreadsheets and statistics programs count dates.
_FEW_ROWS = 0.1  # The share that may lack a time without a question.
_MOST_OF_A_KIND = 0.5  # Of the censored rows, or of the events. To leave out more would bias risks.
_NEARLY_ALL = 0.9
_AS_LONG = 0.8  # Of the longest median time. Such rows are censored too.
_MOST_WORDS = 5  # Different ones, among times.
_NEAR_AN_END = 100  # Columns. In a wide table, follow-up stands before or after the features.


@dataclass(frozen=True)
class Coding:
    """The values of the event column, each by its spelling key, with its usual spelling.

    The rows with an ``unclear`` value are left out.
    """

    event: dict[str, str]
    censored: dict[str, str]
    competing: dict[str, str]
    unclear: dict[str, str]

    @classmethod
    def learn(
        cls,
        column: pd.Series,
        times: np.ndarray,
        source: str,
        positive: str | None = None,
        censored: Sequence[str] = (),
    ) -> Self:
        """``times`` serve only to suggest an answer, where the values alone leave doubt."""
        spelling = usual_spellings(as_text(column))
        keys = sorted(tally(label_keys(column)))
        holds = f"Column '{column.name}' of {source} holds {listing(spelling[k] for k in keys)}"
        if len(keys) > _MOST_CODES and not (positive and censored):
            raise InputError(
                f"{holds}. With --duration, --target needs the column that says whether the event "
                "happened. Are the two swapped? If not, give --positive and --censored."
            )

        def named(value: str, flag: str, what: str) -> str:
            wanted = spelling_key(value.strip())
            found = [key for key in keys if wanted == key or wanted in key.split(":")]
            if len(found) != 1:
                raise InputError(f"{holds}, so {flag} {value} does not name {what}.")
            return found[0]

        stated = [named(v, "--censored", "a value") for v in rejoined(censored, spelling.values())]
        event = []
        if positive is not None:
            event = [named(positive, "--positive", "the event")]
        if set(event) & set(stated):
            raise InputError(f"{positive} cannot be both --positive and --censored.")
        unclear = [
            key
            for key in keys
            if _UNCLEAR.fullmatch(key) and key not in (*event, *stated) and not _is_censoring(key)
        ]
        keys = [key for key in keys if key not in unclear]
        if stated and len(left := [key for key in keys if key not in stated]) == 1:
            event = left
        event = event or _plain_event([k for k in keys if k not in stated], str(column.name))
        others = [key for key in keys if key not in event]
        alive = stated or [key for key in others if _is_censoring(key)]
        if event and len(others) == 1:
            alive = others
        if not event or (others and not alive):
            raise OpenQuestions(_coding_question(column, times, keys, event, stated, source))
        competing = [key for key in others if key not in alive]
        kinds = (event, alive, competing, unclear)
        return cls(*({key: spelling[key] for key in each} for each in kinds))


def _coding_question(
    column: pd.Series,
    times: np.ndarray,
    keys: list[str],
    event: list[str],
    stated: list[str],
    source: str,
) -> Question:
    """Censored patients are mostly those with the longest times."""
    spelling = usual_spellings(as_text(column))
    by_value = pd.Series(times).groupby(label_keys(column).to_numpy(zero_copy_only=False))
    medians, sizes = by_value.median(), by_value.size()
    others = [key for key in keys if key not in event]
    answer: dict[str, object] = {}
    censored = stated or [key for key in others if _is_censoring(key)]
    if not censored or (not event and len(keys) == 2):
        long = medians[others].fillna(np.inf)
        censored = [long.idxmax()]
        if event:
            censored = long.index[long >= _AS_LONG * long.max()].tolist()
    if not event:
        left = [key for key in others if key not in censored] or others
        plain = [key for key in left if _EVENT.fullmatch(_meaning(key))]
        answer["positive"] = spelling[sizes[plain or left].idxmax()]
    if len(keys) > 2 and not stated:
        answer["censored"] = [spelling[key] for key in censored]
    medians_text = medians.map("a median time of {:.4g}".format).mask(medians.isna(), "no time")
    values = "; ".join(f"{spelling[k]} in {sizes[k]:,} rows, with {medians_text[k]}" for k in keys)
    doubt = "which value means that the event happened"
    if event:
        doubt = "which value means censored, and which a competing event"
    return Question(
        f"In column '{column.name}' of {source}, it is unclear {doubt}: {values}.",
        answer,
        "This is a guess from the times, so check it in the table's code book. A value that is "
        "neither --positive nor --censored is a competing event.",
    )


def _meaning(key: str) -> str:
    """cBioPortal writes a number before the word, as in 1:DECEASED."""
    return key.partition(":")[2].strip() or key


def _is_censoring(key: str) -> bool:
    """Not "death without relapse" or the like, which is a competing event."""
    meaning = _meaning(key)
    says_so = _CENSORED.fullmatch(meaning) and not _OTHER_DEATH.search(key)
    return bool(says_so or meaning.startswith("alive") or _NO.fullmatch(key.partition(":")[0]))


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


@dataclass(frozen=True)
class Times:
    """Where a table has each row's time: the first of ``ends`` with a value, less any ``start``.

    The time between two dates is counted in ``unit``, which is empty for any other time.
    """

    ends: Sequence[str]
    start: str | None = None
    unit: str = ""

    @classmethod
    def learn(
        cls, table: pd.DataFrame, duration: str, start: str | None, unit: str, source: str
    ) -> Self:
        ends = [
            find_column(name, table.columns, "--duration", source)
            for name in rejoined(map(str.strip, duration.split(",")), table.columns)
        ]
        if start is None:
            _check_no_dates(table, ends, source)
            return cls(ends)
        start = find_column(start, table.columns, "--start", source)
        if start in ends:
            raise InputError(f"Column '{start}' cannot be both --start and --duration.")
        last = _stacked(table, ends)
        low, high = _DAY_NUMBERS
        if not (read_dates(last) or low < np.nanmedian(numbers.parse(last).values) < high):
            return cls(ends, start)  # Such as two ages, or two years.
        if unit.lower().removesuffix("s") not in _DAYS_IN:
            raise InputError("With dates, --time-unit must be days, weeks, months or years.")
        return cls(ends, start, unit)

    @property
    def columns(self) -> list[str]:
        return [*self.ends, *filter(None, [self.start])]

    def __str__(self) -> str:
        text = ", or else ".join(f"'{name}'" for name in self.ends)
        if self.start:
            return f"'{self.start}' to {text}"
        return text

    def read(self, table: pd.DataFrame, source: str) -> np.ndarray:
        """Each row's time, or NaN. A later cohort needs only one of the ``ends``."""
        ends = list(match_names(self.ends, table.columns).values())
        ends = ends or [find_column(self.ends[0], table.columns, "--duration", source)]
        if self.start is None:
            return _first_value(np.array([_lengths(table[name], source) for name in ends]))
        names = [*ends, find_column(self.start, table.columns, "--start", source)]
        cells = _stacked(table, names)
        readings = read_dates(cells) or [numbers.parse(cells).values]
        moments = [each.reshape(len(names), -1) for each in readings]
        spans = [_first_value(each[:-1]) - each[-1] for each in moments]
        backwards = [np.sum(each < 0) for each in spans]
        if len(spans) > 1 and backwards[0] == backwards[1]:
            raise InputError(
                f"The dates from {self} in {source} may have the day or the month first. Write "
                "them as 2024-01-31."
            )
        best = int(np.argmin(backwards))
        for name, values in zip(names, moments[best], strict=True):
            _check_no_words(table[name], values, "a date", source)
        return spans[best] / _DAYS_IN.get(self.unit.lower().removesuffix("s"), 1)

    def usable(
        self, table: pd.DataFrame, is_event: np.ndarray, source: str, keep: Sequence[str]
    ) -> np.ndarray:
        """Which rows have a time. It stops where leaving out the others would bias the risks."""
        times = self.read(table, source)
        is_trusted = bool(match_names(self.ends, keep))
        if not (is_trusted or self.start):
            columns = match_names(self.ends, table.columns).values()
            lengths = pd.DataFrame({name: _lengths(table[name], source) for name in columns})
            ask(code_questions(lengths, source))
        has_time = times >= 0
        if np.mean(times < 0) > _FEW_ROWS:
            raise InputError(
                f"In {source}, the time of {self} is negative in {np.sum(times < 0):,} rows "
                f"({listing(table.index[times < 0])}). Check those rows, and the columns' order."
            )
        for rows, kind in ((~is_event, "without the event"), (is_event, "with the event")):
            lacking = rows & ~has_time
            if lacking.sum() > max(_MOST_OF_A_KIND * rows.sum(), 1):
                finding = (
                    f"In {source}, {self} has no time in {lacking.sum():,} of the {rows.sum():,} "
                    f"rows {kind}. They must stay, or every risk would be wrong."
                )
                raise self._lack_of_times(table, lacking, finding)
        if np.sum(~is_event) > 1 and not (times[~is_event] > 0).any():
            raise self._lack_of_times(
                table,
                ~is_event,
                f"In {source}, {self} is 0 in all {np.sum(~is_event):,} rows without the event, so "
                "none of these patients has any follow-up.",
                [f"{name}=0" for name in self.ends],
            )
        if np.mean(~has_time) > _FEW_ROWS and not is_trusted:
            raise OpenQuestions(
                Question(
                    f"In {source}, {self} has no time in {np.sum(~has_time):,} of {len(table):,} "
                    f"rows, {np.sum(is_event & ~has_time):,} of them with the event.",
                    {"keep": [self.ends[0]]},
                    "That uses the column as it is, and leaves those rows out. If another column "
                    f'has their times, add it: --duration "{",".join(self.ends)},COLUMN".',
                )
            )
        return has_time

    def _lack_of_times(
        self, table: pd.DataFrame, lacking: np.ndarray, finding: str, codes: Sequence[str] = ()
    ) -> InputError:
        """A question if another column plainly has these rows' times, and else an error."""
        fits = {}
        for name in _near_the_ends(table, self.columns):
            values = next(iter(read_dates(table[name])), numbers.parse(table[name]).values)
            has_time = values > 0
            is_varied = len(np.unique(values[lacking & has_time])) > _MOST_CODES
            is_named = re.search(r"follow|contact|seen|随访", words(name))
            fit = has_time[lacking].mean() - has_time[~lacking].mean() + bool(is_named)
            if is_varied and has_time[lacking].mean() > _NEARLY_ALL and fit > _MOST_OF_A_KIND:
                fits[name] = fit
        if not fits:
            return InputError(
                f"{finding} Name the column that has their last contact too: "
                f'--duration "{",".join(self.ends)},COLUMN".'
            )
        other = max(fits, key=fits.__getitem__)
        answer: dict[str, object] = {"duration": ",".join([*self.ends, other])}
        if codes:
            answer["missing"] = list(codes)
        return OpenQuestions(Question(f"{finding} '{other}' has a time for them.", answer))


def _stacked(table: pd.DataFrame, names: Sequence[str]) -> pd.Series:
    """The columns one after the other, so that all are read in one way."""
    return pd.concat([as_text(table[name]).to_pandas() for name in names], ignore_index=True)


def _first_value(columns: np.ndarray) -> np.ndarray:
    return columns[np.argmax(~np.isnan(columns), axis=0), np.arange(columns.shape[1])]


def _lengths(column: pd.Series, source: str) -> np.ndarray:
    parsed = numbers.parse(column)
    _check_no_words(column, parsed.values, "a number", source)
    if parsed.undecided.any():
        raise InputError(
            f"Column '{column.name}' of {source} (--duration) holds "
            f"{parsed.example(parsed.undecided, column.index)}, in which the mark may be a "
            "decimal or a thousands separator. Write decimals with a point, and thousands plainly."
        )
    return parsed.values


def _check_no_words(column: pd.Series, values: np.ndarray, wanted: str, source: str) -> None:
    parsed = numbers.parse(column)
    odd = np.isnan(values) & (parsed.odd | ~np.isnan(parsed.values))
    if not odd.any():
        return
    finding = (
        f"Column '{column.name}' of {source} holds {parsed.example(odd, column.index)}, which is "
        f"not {wanted}."
    )
    texts = list(tally(parsed.cells.filter(odd)))
    if len(texts) > _MOST_WORDS or any("," in text for text in texts):
        raise InputError(f"{finding} Follow-up needs times in one unit, or two dates and --start.")
    answer = {"missing": [f"{column.name}={text}" for text in texts]}
    raise OpenQuestions(Question(finding, answer, f"Those {odd.sum():,} cells then have no time."))


def _moments(column: pd.Series) -> np.ndarray | None:
    """A column's dates, in any coding, or None. Unlike lengths of time, none of them is small."""
    if readings := read_dates(column):
        if np.isfinite(readings[0]).sum() > _MOST_OF_A_KIND * column.count():
            return readings[0]
        return None
    values = numbers.parse(column).values
    if np.isnan(values).all():
        return None
    least, most = np.nanquantile(values, [1 - _NEARLY_ALL, _NEARLY_ALL])
    if least > _FIRST_YEAR and most < _WIDEST_DATES * least:
        return values
    return None


def _check_no_dates(table: pd.DataFrame, ends: list[str], source: str) -> None:
    cells = _stacked(table, ends)
    if (moments := _moments(cells)) is None:
        return
    last = _first_value(moments.reshape(len(ends), -1))
    finding = (
        f"Column '{ends[0]}' of {source} (--duration) holds dates, such as "
        f"{cells.dropna().iloc[0]}, and not lengths of time."
    )
    starts = {}
    for name in _near_the_ends(table, ends):
        first = _moments(table[name])
        if first is None or bool(read_dates(table[name])) != bool(read_dates(cells)):
            continue
        is_same_coding = read_dates(cells) or np.nanmedian(first) > np.nanmedian(last) / 2
        if is_same_coding and np.mean(first <= last) > _NEARLY_ALL:
            starts[name] = np.nanmedian(first)
    if not starts:
        raise InputError(f"{finding} Name the date on which follow-up begins: --start COLUMN.")
    latest, *others = sorted(starts, key=starts.__getitem__, reverse=True)
    otherwise = "Follow-up then begins on that date."
    if others:
        otherwise += f" It may also begin with {listing(map(repr, others))}."
    raise OpenQuestions(Question(finding, {"start": latest}, otherwise))


def _near_the_ends(table: pd.DataFrame, taken: Sequence[str]) -> list[str]:
    names = [*table.columns[:_NEAR_AN_END], *table.columns[-_NEAR_AN_END:]]
    return [name for name in dict.fromkeys(names) if name not in taken]
