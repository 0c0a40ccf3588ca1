"""Finding the columns that are known only after follow-up: times, and the events that end them.

A heading only suggests it, and the values must agree. Some patterns need no heading at all.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from automed.data.audit.rows import Ranks, likeliest
from automed.statistics.columns import centred_ranks, count_distinct
from automed.tables.names import words

FOLLOW_UP = "is follow-up"
_EVENT_CAUSE = "is an event during follow-up"
# What stands for the outcome among the columns. No column's name is empty or blank.
_TARGET = ""
_DURATION = " "

_SPAN = r"(time|days?|weeks?|months?|years?|yrs?|mos?|duration|interval)"
_RETURN = (
    r"event|recurrences?|recurr?|relapse[sd]?|progress(ion|ed)?|rezidiv|r[eé]cidiv[ae]|reca[ií]da"
    r"|复发|进展"
)
_SPREAD = r"metastas\w*|mets?|failure|recurrent|转移"
_DEATH = r"death|dead\w*|died|deceased|mortality|alive|vital status|censor\w*|死亡"
_ENDPOINT = r"(os|pfs|dfs|rfs|dss|css|efs|dmfs|mfs|lrfs|lrrfs|bcrfs|ttp|ttr|pfi|dfi)"
_SHORT = r"(dm|lr|lrr|lrc|lc|rr|bcr)"
_TIME = re.compile(
    rf"(.* )?(follow ?up|survival)(( in)? ({_SPAN}|period|length|[dmy])( .*)?)?"
    rf"|(fu|surv)(time| {_SPAN})|(.* )?{_SPAN} (.* )?follow ?up( .*)?"
    rf"|len(gth)?( of)? ?(fol\w*|fu)|t ({_ENDPOINT}|t?{_SHORT})|{_ENDPOINT}( ?({_SPAN}|in|[dmy]))+"
    rf"|(.* )?{_SPAN} (to|until|till) (\w+ )*({_RETURN}|{_SPREAD}|{_DEATH}|last|{_SHORT})( .*)?"
    rf"|(.* )?({_RETURN}|{_DEATH}|(disease|{_RETURN}|{_SPREAD}) free) {_SPAN}( .*)?"
    r"|.*(随访|生存|überleben|nachbeobachtung|survie|suivi|supervivencia|seguimiento|sobrevida"
    r"|sopravvivenza|overleving).*"
)
# OS is also the left eye, DM is diabetes, and survival motor neuron is a gene.
_MAYBE_TIME = re.compile(
    rf"{_SPAN}( {_SPAN})?|{_ENDPOINT}|{_SHORT} {_SPAN}|(.* )?survival .*|\w{{1,6}}time"
    rf"|(.* )?({_SPREAD}|free|control) {_SPAN}( .*)?"
)
_STATUS = re.compile(
    rf"(cause of )?({_DEATH})( (status|event|or dead|or alive))*|.* censor\w*"
    rf"|(.* )?({_ENDPOINT}|survival) ?(status|event)"
)
_EVENT = re.compile(
    rf"((local|regional|loco ?regional|distant|disease|tumou?r|any) )*({_RETURN})"
    rf"( (status|event|\d|yes|no|y|n|{_RETURN}))*|distant metasta\w+|{_SHORT} (status|event)"
)
_MAYBE_EVENT = re.compile(rf"(.* )?({_RETURN}|{_DEATH})( .*)?|{_ENDPOINT}|status|outcome")
_HARDLY_EVENT = re.compile(rf"(.* )?({_SPREAD})( .*)?")
_BEFORE = re.compile(r"\b(history|hx|prior|previous|baseline|family|(heart|renal|liver) failure)\b")
_FILLERS = re.compile(rf"{_SPAN}|to|of|in|at|until|status|[a-z]|\d+")

_MOST_TIMES = 60  # Of a wide table's columns, the likeliest are searched for pairs.
_UNITS = np.array([1, 7, 12, 30.4, 365.25])  # Days in a week, months in a year, and so on.
# Wide tables are screened on a sample of their rows.
_ROWS_TO_RANK = 300
_ROWS_FOR_LEVELS = 500
_ROWS_FOR_PAIRS = 1000

_EVENT_LEVELS = 3  # Censored, the event, and a competing event.
_GRADE_LEVELS = 10  # A column with more values may be a time, and one with fewer a grade.
_ENOUGH_ROWS = 15  # On each side of a comparison. Fewer can agree perfectly by chance.
_SAME_RANKS = 0.97  # A correlation that no baseline feature has with follow-up, but a copy has.
_GROWS_WITH_TIME = 0.7  # The same, both among the events and among the censored.
_SAME_TIME = 0.995  # The same between two columns: only rounding to another unit lowers it.
_PERFECT_SPLIT = 0.48  # An AUC's distance from 0.5, with room for a slip.
_FEW_NEGATIVE = 0.02  # The share of a time's cells that may be slips.

# Evidence, in standard errors: beside a heading that suggests follow-up, and without one.
_SOME_EVIDENCE = 3
_STRONG_EVIDENCE = 5
_SHORT_TO_LONG = 0.25  # Some times are this short beside the long ones. Few measurements are.
_CLEAR_LEAD = 0.3  # An AUC's distance from 0.5, at which a time's direction no longer matters.
_LONE_LEAD = 0.38  # The same for a time under an unknown heading,
_LEAD_OVER_OTHERS = 0.1  # which must also be this far ahead of every other column.
_MOST_LONE_TIMES = 3  # More such columns are markers of the disease.
# How much more often patients with the event have a flag than the others.
_NAMED_CONTRAST = 0.35
_UNNAMED_CONTRAST = 0.5
_WHEN_TO_WHETHER = 0.25  # A risk factor with such a contrast also brings the event forward.

_FEWEST_BY_CHANCE = 10  # Where so many rows are expected, none occurs once in 20,000 tables.
_FIRST_DAYS = 0.07  # What is over before this share of the patients leave counts as the start.
_EXPLAINED_TOGETHER = 0.6  # Of the time's variance, and of what either column alone leaves.
_PAIR_CHANCE = 1e-4

# A time to an event beside the follow-up time.
_EARLY = 5  # Some event comes in the first fifth. An age at menopause is never near 0.
_UNIT_ERROR = 0.015  # A month may be 30 days, or 30.4.
_FEWEST_OF_A_PAIR = 8  # Rows that are shorter, and rows that are equal.
_MOST_LONGER = 0.02  # An event never comes after follow-up ends, but for typing errors.
_MARKS_EVENT = 0.8  # The event's column differs by this share between shorter and equal rows.

# An event beside its time.
_END_PARTS = 10  # The shortest and the longest tenth of the times are compared.
_EVENT_CONTRAST = 0.6  # Between the two. What is known at the start seldom reaches it.
_NEAR_BEST = 0.1  # Columns this close to the best one are versions of the same event.

# One time as a multiple of another, for a part of the patients.
_IN_STEP_PARTS = 3  # A third of the rows.
_RATIO_WIDTH = 0.05  # In logarithms: 5%.
_SHORT_AND_LONG = [0.1, 0.9]  # Quantiles of those rows' times,
_TIME_SPREAD = 1.5  # which must differ so much, or any two narrow columns would be in step.


def is_named_time(name: str) -> bool:
    return bool(_TIME.fullmatch(words(name)))


class Lead(NamedTuple):
    """By how much an AUC exceeds 0.5, as it is and in standard errors."""

    size: float
    errors: float

    @classmethod
    def of(cls, inside: np.ndarray, values: np.ndarray) -> "Lead":
        """Whether the rows ``inside`` have the higher values. Rows without a value do not count."""
        inside = inside[~np.isnan(values)]
        ranks = centred_ranks(values[~np.isnan(values), None])[:, 0]
        pairs = inside.sum() * np.sum(~inside)
        if not pairs or not ranks.any():
            return cls(0, 0)
        excess = ranks[inside].sum()
        return cls(excess / pairs, excess / np.sqrt(pairs * ranks.var() / (len(ranks) - 1)))


@dataclass
class FollowUpFinder:
    """``matrix`` has a column for each of ``names``, and ``labels`` each row's category.

    ``duration`` is the outcome's own time, if it has one. Its labels are then 1 for the event.
    Only an outcome that ``is_event`` can have a time of its own among the columns.
    """

    names: list[str]
    matrix: np.ndarray
    is_text: np.ndarray
    labels: np.ndarray
    duration: np.ndarray | None = None
    is_event: bool = True
    _times: dict[str, np.ndarray] = field(default_factory=dict)
    _found: dict[str, str] = field(default_factory=dict)

    @np.errstate(all="ignore")
    def find(self) -> dict[str, str]:
        """The follow-up columns, each with the reason."""
        self._add_times(self._named_times())
        if self.duration is None:
            self._add_times(self._lone_times())
        else:
            self._times[_DURATION] = self.duration
            self._add_times(self._ranked_like(self.duration))
        self._add_times(self._timed_pairs())
        self._add_times(self._times_within())
        for name, cause in [*self._ends_of_differences(), *self._events()]:
            self._found.setdefault(name, cause)
        return {name: self._found[name] for name in self.names if name in self._found}

    @property
    def times(self) -> list[str]:
        """The columns found that hold a time, with the likeliest time to the outcome first."""
        names = [name for name in self._times if name != _DURATION]
        return sorted(names, key=lambda name: -_level_errors(self.labels, self._times[name]))

    def _add_times(self, found: Iterator[tuple[str, str]]) -> None:
        for name, cause in list(found):
            self._found.setdefault(name, cause)
            if "age" not in words(name).split():  # An age at follow-up is no length of time.
                self._times[name] = self._column(name)

    def _column(self, name: str) -> np.ndarray:
        return self.matrix[:, self.names.index(name)]

    @cached_property
    def _levels(self) -> np.ndarray:
        return count_distinct(self.matrix[:: 1 + len(self.matrix) // _ROWS_FOR_LEVELS])

    @cached_property
    def _may_be_time(self) -> np.ndarray:
        return ~self.is_text & (self._levels > 2) & ((self.matrix < 0).mean(axis=0) < _FEW_NEGATIVE)

    @cached_property
    def _flags(self) -> dict[str, np.ndarray]:
        """The columns with so few values that they may say whether an event happened."""
        few = np.flatnonzero((self._levels > 1) & (self._levels <= _EVENT_LEVELS))
        return {self.names[at]: self.matrix[:, at] for at in few}

    @cached_property
    def _spans(self) -> dict[str, np.ndarray]:
        """The columns that are searched for times under any heading."""
        many = np.flatnonzero(self._may_be_time & (self._levels > _GRADE_LEVELS))
        is_named = np.isin(self.names, list(self._times))
        chosen = likeliest(many, self.matrix, _MOST_TIMES, is_named)
        return {self.names[at]: self.matrix[:, at] for at in chosen}

    def _named_times(self) -> Iterator[tuple[str, str]]:
        for at in np.flatnonzero(self._may_be_time):
            name, values = self.names[at], self.matrix[:, at]
            plain = words(name)
            is_time = _TIME.fullmatch(plain) or (
                _MAYBE_TIME.fullmatch(plain)
                and _has_short_times(values)
                and self._ends_early(values)
            )
            if is_time and not _BEFORE.search(plain):
                span = f"{np.nanmin(values):g} to {np.nanmax(values):g}"
                yield name, f"{FOLLOW_UP} (named as a time, with values from {span})"

    def _ends_early(self, time: np.ndarray) -> bool:
        """Whether the outcome, or a column that is named as an event, cuts this time short."""
        if self.duration is not None and _correlation_errors(time, self.duration) > _SOME_EVIDENCE:
            return True
        leads = [Lead.of(self.labels == label, time) for label in np.unique(self.labels)]
        if any(
            abs(each.size) > _CLEAR_LEAD and abs(each.errors) > _SOME_EVIDENCE for each in leads
        ):
            return True
        named = [flags for name, flags in self._flags.items() if _is_named_event(words(name))]
        return any(
            Lead.of(flags == np.nanmax(flags), time).errors < -_SOME_EVIDENCE
            for flags in (self.labels, *named)
        )

    def _lone_times(self) -> Iterator[tuple[str, str]]:
        """A time to the outcome is short in those who have it, and no measurement comes close."""
        if self.labels.max() != 1 or not self.is_event:
            return
        is_case = self.labels == 1
        sizes = {}
        for name, values in self._spans.items():
            lead = Lead.of(~is_case, values)
            is_strong = lead.size > _LONE_LEAD and lead.errors > _STRONG_EVIDENCE
            if is_strong and _has_short_times(values):
                sizes[name] = lead.size
        if not 0 < len(sizes) <= _MOST_LONE_TIMES:
            return
        others = ~self.is_text & (self._levels > _EVENT_LEVELS)
        others &= ~np.isin(self.names, [*sizes, *self._times])
        excess = np.abs(is_case @ centred_ranks(self.matrix[:, others])).max(initial=0)
        rival = excess / (is_case.sum() * np.sum(~is_case))
        for name in (name for name, size in sizes.items() if size > rival + _LEAD_OVER_OTHERS):
            evidence = f"AUC {0.5 + sizes[name]:.2f}, and at most {0.5 + rival:.2f} for the others"
            yield name, f"looks like a time to it, being short in those who have it ({evidence})"

    def _ranked_like(self, time: np.ndarray) -> Iterator[tuple[str, str]]:
        """Copies of the time, and counts that grow with it, such as that of the visits.

        A risk factor may foretell an event's time, but not also when the others were last seen.
        """
        overall = np.abs(rank_correlations(self.matrix, time))
        by_kind = [
            rank_correlations(self.matrix[rows], time[rows])
            for rows in (self.labels == 0, self.labels == 1)
        ]
        for at in np.flatnonzero(
            (overall > _SAME_RANKS) | (np.minimum(*by_kind) > _GROWS_WITH_TIME)
        ):
            evidence = f"its rank correlation with the time is {overall[at]:.2f}"
            yield self.names[at], f"{FOLLOW_UP} ({evidence})"

    def _timed_pairs(self) -> Iterator[tuple[str, str]]:
        """Times that equal another, in any unit: in all rows, or in all that had no event first."""
        spans = self._spans | self._times
        if len(spans) < 2:
            return
        names, values = list(spans), np.column_stack(list(spans.values()))
        known = set(self._times)
        for own, longer, event in _censored_pairs(values, self._flags | {_TARGET: self.labels}):
            self._found.setdefault(event, f"{_EVENT_CAUSE} (it ends {_shown(names[own])})")
            known |= {names[own], names[longer]}
            for name, cause in (
                (
                    names[own],
                    f"is a time that ends at an event, or else with {_shown(names[longer])}",
                ),
                (
                    names[longer],
                    f"{FOLLOW_UP} (it equals {_shown(names[own])} if there is no event)",
                ),
            ):
                if name != _DURATION:
                    yield name, cause
        correlations = np.corrcoef(Ranks.of(values).points.T)
        for own, name in enumerate(names):
            for at in (at for at, time in enumerate(names) if time in known and name not in known):
                if correlations[own, at] > _SAME_TIME or _often_in_step(
                    values[:, own], values[:, at]
                ):
                    yield (
                        name,
                        f"{FOLLOW_UP} (it is a multiple of {_shown(names[at])} in many rows)",
                    )

    def _ends_of_differences(self) -> Iterator[tuple[str, str]]:
        """Like an age at last contact, which less the age at the start is the follow-up time."""
        is_candidate = self._may_be_time & ~np.isin(self.names, list(self._times))
        chosen = likeliest(np.flatnonzero(is_candidate), self.matrix, _MOST_TIMES)
        if len(chosen) < 2:
            return
        names, values = [self.names[at] for at in chosen], self.matrix[:, chosen]
        for time_name, time in self._times.items():
            for end, start in _differences_like(time, values):
                yield (
                    names[end],
                    f"{FOLLOW_UP} (less '{names[start]}', it gives {_shown(time_name)})",
                )

    def _times_within(self) -> Iterator[tuple[str, str]]:
        """A time to something that happened on the way never exceeds the follow-up."""
        for time_name, time in self._times.items():
            if not _has_short_times(time):
                continue
            for name, values in self._spans.items():
                is_known = ~np.isnan(values + time)
                own, longest = values[is_known], time[is_known]
                by_chance = np.searchsorted(np.sort(longest), own).sum() / max(len(own), 1)
                is_long = by_chance >= max(_FEWEST_BY_CHANCE, _FIRST_DAYS * len(own))
                if is_long and np.sum(own > longest) <= _MOST_LONGER * by_chance:
                    evidence = f"by chance {by_chance:,.0f} rows would not"
                    yield name, f"{FOLLOW_UP} (it stays within {_shown(time_name)}; {evidence})"

    def _events(self) -> Iterator[tuple[str, str]]:
        for at in np.flatnonzero((self._levels <= _GRADE_LEVELS) | self.is_text):
            if cause := self._as_event(self.names[at], self.matrix[:, at]):
                yield self.names[at], cause
        for name in (name for name in self.names if re.search(r"\bfollow ?up\b", words(name))):
            if _level_errors(self.labels, self._column(name)) > _SOME_EVIDENCE:
                yield name, "is named as a finding at follow-up, and goes with the outcome"
        for time_name in self.times:
            for name in _events_of(self._times[time_name], self._flags | {_TARGET: self.labels}):
                yield name, f"{_EVENT_CAUSE} (it ends the shortest times of '{time_name}')"

    def _as_event(self, name: str, values: np.ndarray) -> str | None:
        """The evidence that a column of a few values holds an event, if there is enough."""
        plain = words(name)
        if _BEFORE.search(plain):
            return None
        if _STATUS.fullmatch(plain) or _TIME.fullmatch(plain):
            return f"{FOLLOW_UP} (named as a status, with {pd.Series(values).nunique()} values)"
        if not self._times:
            return None
        if _EVENT.fullmatch(plain):
            return f"{_EVENT_CAUSE} (named as one, with a few values, beside a follow-up time)"
        values = np.nan_to_num(values, nan=-np.inf)  # What did not happen is often left empty.
        is_named = _MAYBE_EVENT.fullmatch(plain) or _HARDLY_EVENT.fullmatch(plain)
        for time_name, time in self._times.items():
            is_its_own = set() < _terms(name) <= _terms(time_name)
            if is_its_own and _terms(name) == _terms(time_name) and name in self._flags:
                return f"{_EVENT_CAUSE} (with a few values, and '{time_name}' as its time)"
            if (is_its_own or _MAYBE_EVENT.fullmatch(plain)) and _level_errors(
                values, time
            ) > _SOME_EVIDENCE:
                return f"{_EVENT_CAUSE} (named as one, it goes with {_shown(time_name)})"
        if not (is_named or self.duration is not None):
            return None
        if self.duration is not None and _splits(
            values[self.labels == 1], self.duration[self.labels == 1]
        ):
            return "tells how soon the event came"
        return self._by_contrast(plain, values)

    def _by_contrast(self, plain: str, values: np.ndarray) -> str | None:
        """An event on the way to the outcome tells whether that came, and hardly how soon."""
        is_case = self.labels == self.labels.max()
        for level in np.unique(values)[:_GRADE_LEVELS]:
            has_it = (values == level).astype(float)
            lead = Lead.of(is_case, has_it)
            contrast = 2 * abs(lead.size)
            if _MAYBE_EVENT.fullmatch(plain):
                is_event = abs(lead.errors) > _SOME_EVIDENCE
            elif _HARDLY_EVENT.fullmatch(plain):
                is_event = abs(lead.errors) > _SOME_EVIDENCE and contrast > _NAMED_CONTRAST
            else:
                assert self.duration is not None
                when = Lead.of(has_it[is_case] == 1, self.duration[is_case])
                is_event = abs(lead.errors) > _STRONG_EVIDENCE and contrast > _UNNAMED_CONTRAST
                is_event &= -np.sign(lead.size) * when.size < _WHEN_TO_WHETHER * contrast
            if is_event:
                shares = sorted((has_it[rows].mean() for rows in (is_case, ~is_case)), reverse=True)
                return (
                    f"{_EVENT_CAUSE} (one value is in {shares[0]:.0%} of rows with one outcome, "
                    f"and in {shares[1]:.0%} of the others)"
                )
        return None


def _shown(name: str) -> str:
    if name == _DURATION:
        return "the outcome's time"
    return f"'{name}'"


def _is_named_event(plain: str) -> bool:
    return any(each.fullmatch(plain) for each in (_STATUS, _EVENT, _MAYBE_EVENT))


def _has_short_times(values: np.ndarray) -> bool:
    short, long = np.nanquantile(values, _SHORT_AND_LONG)
    return bool(min(short, 2 * np.nanmin(values)) < _SHORT_TO_LONG * long)


def _level_errors(levels: np.ndarray, values: np.ndarray) -> float:
    """By how many standard errors the values differ between one level's rows and the others."""
    each = np.unique(levels)[:_GRADE_LEVELS]
    return max((abs(Lead.of(levels == level, values).errors) for level in each), default=0)


def _correlation_errors(first: np.ndarray, second: np.ndarray) -> float:
    ranks = centred_ranks(np.column_stack([first, second])[~np.isnan(first + second)])
    return float(np.corrcoef(ranks.T)[0, 1] * np.sqrt(len(ranks)))


@np.errstate(all="ignore")
def rank_correlations(matrix: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Each column's, on the rows where it has a value. It is 0 where those are too few."""
    rows = np.random.default_rng(0).permutation(len(time))[:_ROWS_TO_RANK]
    cells = matrix[rows]
    first = centred_ranks(cells)
    second = centred_ranks(np.where(np.isnan(cells), np.nan, time[rows, None]))
    products = np.sqrt(np.sum(first**2, axis=0) * np.sum(second**2, axis=0))
    has_rows = np.sum(~np.isnan(cells), axis=0) >= _ENOUGH_ROWS
    return np.sum(first * second, axis=0) / products * has_rows


def _splits(grades: np.ndarray, times: np.ndarray) -> bool:
    """Whether one grade has all the early events, or all the late, like "died within a year"."""
    times, grades = times[np.isfinite(grades)], grades[np.isfinite(grades)]
    values, sizes = np.unique(grades, return_counts=True)
    large = values[np.minimum(sizes, len(grades) - sizes) >= _ENOUGH_ROWS]
    return any(abs(Lead.of(grades == value, times).size) > _PERFECT_SPLIT for value in large)


def _terms(name: str) -> set[str]:
    return {word for word in words(name).split() if not _FILLERS.fullmatch(word)}


def _censored_pairs(
    values: np.ndarray, events: dict[str, np.ndarray]
) -> Iterator[tuple[int, int, str]]:
    """Each time to an event, the follow-up that it equals unless the event came, and that event."""
    values = values[:: (step := 1 + len(values) // _ROWS_FOR_PAIRS)]
    longest = np.fmax.reduce(values)
    units = np.r_[_UNITS, 1 / _UNITS]
    steps = np.diff(np.sort(values, axis=0), axis=0)
    precision = np.fmin.reduce(np.where(steps > 0, steps, np.inf))
    for own, column in enumerate(values.T):
        if not np.fmin.reduce(column) < longest[own] / _EARLY:
            continue
        unit = units[np.abs(np.log(units[:, None] * longest / longest[own])).argmin(axis=0)]
        rounding = np.maximum(precision[own], precision * unit) + _UNIT_ERROR * values * unit
        ahead = values * unit - column[:, None]
        slack = np.where(unit == 1, 0, rounding)
        shorter = (ahead > slack) & (column[:, None] > 0)
        equal = (np.abs(ahead) <= slack) & (column[:, None] > 0)
        is_pair = np.minimum(shorter.sum(axis=0), equal.sum(axis=0)) >= _FEWEST_OF_A_PAIR
        for at in np.flatnonzero(is_pair & ((ahead < -slack).mean(axis=0) < _MOST_LONGER)):
            for event, flags in events.items():
                contrast = _differ(flags[::step][shorter[:, at]], flags[::step][equal[:, at]])
                if contrast > _MARKS_EVENT:
                    yield own, int(at), event


def _differences_like(time: np.ndarray, values: np.ndarray) -> Iterator[tuple[int, int]]:
    """The pairs of columns whose weighted difference follows the time, as neither does alone."""
    table = pd.DataFrame(np.column_stack([values, time])[:: 1 + len(time) // _ROWS_FOR_PAIRS])
    correlations = table.corr(min_periods=2 * _ENOUGH_ROWS).to_numpy()
    ends, starts = correlations[:-1, -1:], correlations[-1:, :-1]
    between = correlations[:-1, :-1]
    explained = (ends**2 + starts**2 - 2 * ends * starts * between) / (1 - between**2)
    filled = (table.notna().to_numpy()[:, :-1] & table.notna().to_numpy()[:, -1:]).astype(float)
    by_chance = (1 - explained.clip(max=1)) ** ((filled.T @ filled - 3) / 2) * between.size
    is_pair = (explained > _EXPLAINED_TOGETHER) & (by_chance < _PAIR_CHANCE) & (between < 1)
    is_pair &= 1 - explained < (1 - _EXPLAINED_TOGETHER) * (1 - np.maximum(ends**2, starts**2))
    is_pair &= (ends > starts * between) & (starts < ends * between)
    for end, start in np.argwhere(is_pair):
        # Correlations on different rows can add up to more than any set of rows gives.
        rows = table[[end, start, len(between)]].dropna().to_numpy()
        design = np.column_stack([rows[:, :2], np.ones(len(rows))])
        errors = rows[:, 2] - design @ np.linalg.lstsq(design, rows[:, 2])[0]
        if errors.var() < (1 - _EXPLAINED_TOGETHER) * rows[:, 2].var():
            yield end, start


def _events_of(time: np.ndarray, events: dict[str, np.ndarray]) -> list[str]:
    """Most of the shortest times end with their event, and few of the longest.

    What is known at the start seldom predicts that well, and less well than the event itself.
    """
    strengths = {}
    for name, flags in events.items():
        has_value = ~np.isnan(flags + time)
        ordered = flags[has_value][np.argsort(time[has_value])]
        tenth = max(has_value.sum() // _END_PARTS, _ENOUGH_ROWS)
        if len(ordered) - 2 * tenth >= tenth:  # The two ends lie well apart.
            strengths[name] = _differ(ordered[:tenth], ordered[-tenth:])
    least = max(_EVENT_CONTRAST, max(strengths.values(), default=0) - _NEAR_BEST)
    return [name for name, strength in strengths.items() if strength >= least]


def _differ(first: np.ndarray, second: np.ndarray) -> float:
    """By how much the share of one value differs between two sets of flags."""
    first = first[~np.isnan(first)]
    second = second[~np.isnan(second)]
    if not (len(first) and len(second)):
        return 0
    return max(np.mean(first == value) - np.mean(second == value) for value in np.unique(first))


def _often_in_step(column: np.ndarray, time: np.ndarray) -> bool:
    """Whether a third of the rows, with short and long times among them, have one ratio to 5%."""
    rows = np.unique(time, return_index=True)[1]
    rows = rows[(time[rows] > 0) & (column[rows] > 0)]
    if len(rows) < 2 * _ENOUGH_ROWS:
        return False
    ratios = np.log(column[rows] / time[rows])
    rows = rows[np.argsort(ratios)]
    ratios = np.sort(ratios)
    third = max(len(rows) // _IN_STEP_PARTS, _ENOUGH_ROWS)
    start = np.argmin(widths := ratios[third:] - ratios[:-third])
    short, long = np.quantile(time[rows[start : start + third]], _SHORT_AND_LONG)
    return bool(widths[start] < _RATIO_WIDTH and long > _TIME_SPREAD * short)
