"""Finding leaks: features that reveal the outcome, or are known only after follow-up."""

import re
from math import lgamma, log

import numpy as np
import pandas as pd

from automed.data.audit.rows import Ranks, numeric_codes
from automed.data.dataset import Dataset
from automed.errors import InputError
from automed.tables.names import listing, words

_SPAN = r"(time|days?|weeks?|months?|years?|yrs?|mos?|duration|interval)"
_END = (
    r"event|recurr?\w*|relapse\w*|progress\w*|metastas\w*|mets?|failure|rezidiv\w*|r[eé]cidiv\w*"
    r"|reca[ií]da|复发|转移|进展"
)
_DEATH = r"death|dead\w*|died|deceased|mortality|alive|vital status|censor\w*|死亡"
_ENDPOINT = r"(os|pfs|dfs|rfs|dss|css|efs|dmfs|mfs|lrfs|lrrfs|bcrfs|ttp|ttr|pfi|dfi)"
_SHORT = r"(dm|lr|lrr|lrc|lc|rr|bcr)"
_TIME = re.compile(
    rf"time( {_SPAN})?|(.* )?(follow ?up|survival)( .*)?|(fu|surv)(time| {_SPAN})"
    rf"|len(gth)?( of)? ?(fol\w*|fu)|t ({_ENDPOINT}|t?{_SHORT})"
    rf"|{_ENDPOINT}( ?({_SPAN}|in|[dmy]|status|event))*|{_SHORT} {_SPAN}"
    rf"|(.* )?{_SPAN} (to|until|till) (\w+ )*({_END}|{_DEATH}|last|{_SHORT})( .*)?"
    rf"|(.* )?({_END}|{_DEATH}|free|control) {_SPAN}( .*)?"
    r"|.*(随访|生存|überleben|nachbeobachtung|survie|suivi|supervivencia|seguimiento|sobrevida"
    r"|sopravvivenza|overleving).*"
)
_ALWAYS = re.compile(rf"(cause of )?({_DEATH})( (status|event|or dead|or alive))*|.* censor\w*")
_EVENT = re.compile(rf"(.* )?({_END}|{_DEATH}|{_SHORT} (status|event))( .*)?|status|outcome")
_BEFORE = re.compile(r"\b(history|hx|prior|previous|baseline|family|(heart|renal|liver) failure)\b")
_FILLERS = re.compile(rf"{_SPAN}|to|of|in|at|until|status|[a-z]|\d+")
_MOST_TIMES = 60  # Of a wide table's columns, the likeliest are searched for pairs.
_UNITS = np.array([1, 7, 12, 30.4, 365.25])  # Days in a week, months in a year, and so on.
_EVENT_CAUSE = "is an event during follow-up"
_ROWS_TO_RANK = 300
FOLLOW_UP = "is follow-up"
Durations = dict[str, np.ndarray] | None

_AGREEMENT = 0.97  # Balanced accuracy, which leaves room for a few slips in a copied column.
_MOST_LEVELS = 20
_MOST_NAMED = 40  # In the message, whose flag still lists them all.
_SPARE_CODES = 3  # A copy of the target may have a few more values; a patient id has many more.
_RESTATES = "restates it"

# Wide tables are screened on a sample of their rows, which is enough to count values.
_ROWS_FOR_LEVELS = 500
_ROWS_FOR_CODES = 200
_ROWS_FOR_DECIMALS = 50
_ROWS_FOR_PAIRS = 1000

_EVENT_LEVELS = 3  # Censored, the event, and a competing event.
_GRADE_LEVELS = 10  # A column with more values may be a time, and one with fewer a grade.
_FEWEST_TIMES = 4  # A column with no more values is a status, whatever its name.
_ENOUGH_ROWS = 15  # On each side of a comparison. Fewer can agree perfectly by chance.
_FEWEST_OF_A_CLASS = 5  # A rarer class agrees with some column by chance.
_SAME_RANKS = 0.97  # A correlation that no baseline feature has with follow-up, but a copy has.
_SAME_TIME = 0.995  # The same between two columns: only rounding to another unit lowers it.
_PERFECT_SPLIT = 0.48  # An AUC's distance from 0.5, with room for a slip.
_TYPED = 100  # Times are typed with two decimals at most, where extracted features have many.
_ROUNDING = 1e-6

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

_CHANCE_ORDERS = 1e5  # One table in so many may have a noise column that separates the classes.
_REPEATED_SHARE = 0.6  # Of the rows, whose value another row has too. Single rows prove nothing.
_ROWS_A_LEVEL = 4  # With fewer, a column may be the patient's id.
_MOST_GAPS = 0.2  # With more missing, the values that would overlap may be just those.


def is_named_time(name: str) -> bool:
    return bool(_TIME.fullmatch(words(name)))


@np.errstate(all="ignore")
def find_follow_up(
    names: list[str],
    matrix: np.ndarray,
    labels: np.ndarray,
    dropped: list[str],
    durations: Durations = None,
) -> dict[str, str]:
    """The follow-up columns of ``matrix``, each with the reason.

    ``dropped`` times and ``durations`` are also used to find their event columns.
    """
    own_names = names
    durations = durations or {}
    like_duration = [names[at] for time in durations.values() for at in _ranked_like(time, matrix)]
    if durations:
        names = [*names, *durations]
        matrix = np.column_stack([matrix, *durations.values()])
    found = {n: FOLLOW_UP for n in names if is_named_time(n) or _ALWAYS.fullmatch(words(n))}
    found |= dict.fromkeys([*durations, *like_duration], FOLLOW_UP)
    levels = (np.diff(np.sort(matrix[:_ROWS_FOR_LEVELS], axis=0), axis=0) > 0).sum(axis=0) + 1
    events = {
        names[at]: matrix[:, at] for at in np.flatnonzero((levels > 1) & (levels <= _EVENT_LEVELS))
    }
    events[""] = labels
    for time in durations.values():
        graded = np.flatnonzero(levels[: len(own_names)] <= _GRADE_LEVELS)
        split = (at for at in graded if _splits(matrix[labels == 1, at], time[labels == 1]))
        found |= {names[at]: "tells how soon the event came" for at in split}
    spans = np.flatnonzero((levels > _GRADE_LEVELS) & ~(matrix < 0).any(axis=0))
    spans = _likeliest(spans, matrix, np.isin(names, list(found)))
    if len(spans):
        span_names = [names[at] for at in spans]
        values = matrix[:, spans]
        found = _censored_pairs(span_names, values, events) | found
        found = _in_other_units(span_names, values, found) | found
    for time in (matrix[:, at] for at in spans if names[at] in found and not durations):
        found = dict.fromkeys(_events_of(time, events), _EVENT_CAUSE) | found
    found.pop("", None)
    times = [name for name in [*found, *dropped] if name in found or is_named_time(name)]
    terms = [_terms(name) for name in times]
    for name in (names[at] for at in np.flatnonzero(levels <= _GRADE_LEVELS) if times):
        own = _terms(name)
        is_event = _EVENT.fullmatch(words(name)) and not _BEFORE.search(words(name))
        if is_event or (own and any(own <= each for each in terms)):
            found.setdefault(name, _EVENT_CAUSE)
    return {name: found[name] for name in own_names if name in found}


def _ranked_like(time: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The columns that rise or fall with this time, on the rows where they have a value."""
    rows = np.random.default_rng(0).permutation(len(time))[:_ROWS_TO_RANK]
    cells = pd.DataFrame(matrix[rows])
    times = pd.DataFrame(np.where(cells.isna(), np.nan, time[rows, None]))
    first, second = (np.nan_to_num(r - r.mean()) for r in (cells.rank(), times.rank()))
    products = [np.einsum("ij,ij->j", *pair) for pair in ((first, first), (second, second))]
    together = np.abs(np.einsum("ij,ij->j", first, second))
    return np.flatnonzero(
        (together > _SAME_RANKS * np.sqrt(np.prod(products, 0))) & (cells.count() >= _ENOUGH_ROWS)
    )


def _splits(grades: np.ndarray, times: np.ndarray) -> bool:
    """Whether one grade has all the early events, or all the late, like "died within a year"."""
    has_value = ~np.isnan(grades)
    _, grade, sizes = np.unique(grades[has_value], return_inverse=True, return_counts=True)
    ranks = pd.Series(times[has_value]).rank() - (has_value.sum() + 1) / 2
    others = has_value.sum() - sizes
    leads = np.abs(np.bincount(grade, ranks)) / np.maximum(sizes * others, 1)  # An AUC, less 0.5.
    return bool(((leads > _PERFECT_SPLIT) & (np.minimum(sizes, others) >= _ENOUGH_ROWS)).any())


def _terms(name: str) -> set[str]:
    return {word for word in words(name).split() if not _FILLERS.fullmatch(word)}


def _likeliest(spans: np.ndarray, matrix: np.ndarray, is_named: np.ndarray) -> np.ndarray:
    """The most likely time columns: those with few decimals, near either end of the table."""
    hundredths = _TYPED * matrix[:_ROWS_FOR_DECIMALS, spans]
    is_typed = ~(np.abs(hundredths - hundredths.round()) > _ROUNDING).any(axis=0)
    from_end = np.minimum(spans, matrix.shape[1] - spans)
    return np.sort(spans[np.lexsort((from_end, ~is_typed, ~is_named[spans]))[:_MOST_TIMES]])


def _censored_pairs(
    names: list[str], values: np.ndarray, events: dict[str, np.ndarray]
) -> dict[str, str]:
    """Find a time to an event by its values: it equals the follow-up unless the event occurred."""
    found: dict[str, str] = {}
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
        shorter = ahead > slack
        equal = (np.abs(ahead) <= slack) & (column[:, None] > 0)
        is_pair = np.minimum(shorter.sum(axis=0), equal.sum(axis=0)) >= _FEWEST_OF_A_PAIR
        for at in np.flatnonzero(is_pair & ((ahead < -slack).mean(axis=0) < _MOST_LONGER)):
            for event, flags in events.items():
                if (
                    _differ(flags[::step][shorter[:, at]], flags[::step][equal[:, at]])
                    > _MARKS_EVENT
                ):
                    cause = f"is a time that ends at an event, or else with '{names[at]}'"
                    found |= {names[own]: cause, names[at]: FOLLOW_UP, event: _EVENT_CAUSE}
    return found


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


def _in_other_units(names: list[str], values: np.ndarray, found: dict[str, str]) -> dict[str, str]:
    """The same time again, as in days and in months, for all patients or for many."""
    times = [at for at, name in enumerate(names) if name in found]
    if not times or len(names) < 2:
        return {}
    alike = (np.corrcoef(Ranks.of(values).points.T)[times] > _SAME_TIME).any(axis=0)
    return {
        name: FOLLOW_UP
        for name, column, is_alike in zip(names, values.T, alike, strict=True)
        if is_alike or any(_often_in_step(column, values[:, at]) for at in times)
    }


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


def check_leaks(data: Dataset, exempt: set[str], dropped: list[str], where: str) -> None:
    """Raise one error that names every leak among the columns that are not ``exempt``."""
    features = data.features
    outcome = data.outcome
    leaks = find_leaks(features, data.categories, dropped, outcome.follow_up_times(data.labels))
    leaks = {name: cause for name, cause in leaks.items() if name not in exempt}
    if not leaks:
        return
    causes = listing((f"'{name}' {cause}" for name, cause in leaks.items()), _MOST_NAMED)
    sentences = [
        f"{where} from columns that a new patient would not have: {causes}.",
        f'Use --drop "{",".join(leaks)}", or --keep for what is truly known {outcome.known_when}.',
    ]
    if times := [name for name, cause in leaks.items() if _is_time(features[name], cause)]:
        sentences.append(outcome.follow_up_hint(times[0]))
    for name, cause in leaks.items():
        if cause == _RESTATES and features[name].nunique() > len(data.classes) + _SPARE_CODES:
            sentences.append(f'If it names the patient, use --group "{name}".')
            break
    raise InputError(" ".join(filter(None, sentences)))


def _is_time(column: pd.Series, cause: str) -> bool:
    is_follow_up = cause == FOLLOW_UP or cause.startswith("is a time")
    return is_follow_up and column.dtype.kind == "f" and column.nunique() > _FEWEST_TIMES


def find_leaks(
    features: pd.DataFrame, labels: np.ndarray, dropped: list[str], durations: Durations = None
) -> dict[str, str]:
    """Each column that restates the labels or is follow-up, with the cause."""
    names = features.columns.tolist()
    matrix, is_text = numeric_codes(features)
    leaks = find_follow_up(names, matrix, labels, dropped, durations)
    if not _beyond_chance(labels, len(names)):
        return leaks
    for cause, found in (
        ("restates it by where it is missing", _by_gaps(np.isnan(matrix), labels)),
        (_RESTATES, _by_levels(matrix, is_text, labels)),
        ("separates its classes perfectly", _by_ranges(matrix, labels) & ~is_text),
    ):
        for position in np.flatnonzero(found):
            leaks.setdefault(names[position], cause)
    return leaks


def _beyond_chance(labels: np.ndarray, columns: int) -> bool:
    """Whether there are enough rows that no noise column would separate the classes."""
    orders = lgamma(len(labels) + 1) - sum(lgamma(count + 1) for count in np.bincount(labels))
    return orders > log(_CHANCE_ORDERS * max(columns, 1))


def _by_gaps(missing: np.ndarray, labels: np.ndarray) -> np.ndarray:
    found = np.zeros(missing.shape[1], dtype=bool)
    for label in np.flatnonzero(np.bincount(labels) >= _FEWEST_OF_A_CLASS):
        inside = missing[labels == label]
        outside = missing[labels != label]
        found |= np.abs(inside.mean(axis=0) - outside.mean(axis=0)) >= 2 * _AGREEMENT - 1
        # Like a tumour's grade: often known for one class, and never for another.
        often = (~inside).sum(axis=0) >= max(len(inside) / 2, _ENOUGH_ROWS)
        found |= often & outside.all(axis=0) & (len(outside) >= _ENOUGH_ROWS)
    return found


def _by_levels(matrix: np.ndarray, is_text: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Columns with few values, each of which belongs to one class."""
    steps = (np.diff(np.sort(matrix[:_ROWS_FOR_CODES], axis=0), axis=0) > 0).sum(axis=0)
    sizes = np.bincount(labels)
    found = np.zeros(matrix.shape[1], dtype=bool)
    for position in np.flatnonzero(is_text | (steps < max(_MOST_LEVELS, len(sizes)))):
        levels = pd.factorize(matrix[:, position])[0] + 1
        counts = np.bincount(
            levels * len(sizes) + labels, minlength=(levels.max() + 1) * len(sizes)
        )
        counts = counts.reshape(-1, len(sizes))
        filled = counts[1:].sum(axis=0)
        if (filled >= sizes / 2).all():
            counts = counts[1:]  # A copy of the target with gaps is still a copy.
        found[position] = _tells_class(counts)
    return found


def _tells_class(counts: np.ndarray) -> bool:
    """Whether counts by value and class determine the class. Single rows are ignored."""
    repeated = counts[counts.sum(axis=1) > 1]
    sizes = repeated.sum(axis=0)
    counted = sizes >= _FEWEST_OF_A_CLASS
    if (
        counted.sum() < 2
        or sizes.sum() < _REPEATED_SHARE * counts.sum()
        or len(repeated) > sizes.sum() / _ROWS_A_LEVEL
    ):
        return False
    wins = repeated == repeated.max(axis=1, keepdims=True)
    right = (repeated * (wins & (wins.sum(axis=1, keepdims=True) == 1))).sum(axis=0)
    return bool((right[counted] / sizes[counted]).mean() >= _AGREEMENT)


def _by_ranges(matrix: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Columns in which no two classes overlap, as when the label is a threshold on them."""
    lows = []
    highs = []
    has_value = np.ones(matrix.shape[1], dtype=bool)
    for label in np.unique(labels):
        values = matrix[labels == label]
        lows.append(np.fmin.reduce(values))
        highs.append(np.fmax.reduce(values))
        has_value &= np.isnan(values).mean(axis=0) < _MOST_GAPS
    return has_value & (np.sort(lows, axis=0)[1:] > np.sort(highs, axis=0)[:-1]).all(axis=0)
