"""A reader's own score, or any other existing test, as predictions on the search's folds."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from automed.data.dataset import Dataset
from automed.errors import InputError
from automed.facts.estimates import PairedDecisions
from automed.outcomes.base import HeldOut, Outcome
from automed.outcomes.estimation import shared_rows
from automed.outcomes.threshold import ThresholdRule
from automed.statistics.agreement import sign_flip_p
from automed.tables import numbers
from automed.tables.cells import as_text, spelling_key
from automed.tables.levels import in_digits
from automed.tables.names import listing, match_names

_GRADE = re.compile(r"(\D*?)[\s_-]*(\d+)(?:\.0)?\s*([a-z]?)[类级期]?")


_CUT_OFF = re.compile(r"(.+?)\s*([<>]=?)\s*([^<>,]+|\d+,\d+)")


class Comparator(NamedTuple):
    """One ``--comparator``: a column, any list of its readings in rising order, and any cut-off."""

    column: str
    order: list[str]
    sign: str = ""
    level: str = ""

    @classmethod
    def parse(cls, given: str) -> Self:
        """
        >>> tuple(Comparator.parse("BIRADS ≥ 4a"))
        ('BIRADS', [], '>=', '4a')
        >>> tuple(Comparator.parse("opinion=no, unsure, yes>=unsure"))
        ('opinion', ['no', 'unsure', 'yes'], '>=', 'unsure')
        >>> tuple(Comparator.parse("size=<10,10-20,>20"))
        ('size', ['<10', '10-20', '>20'], '', '')
        """
        text = given.replace("≥", ">=").replace("≤", "<=")
        cut_off = ("", "")
        found = _CUT_OFF.fullmatch(text)
        if found and not found[1].endswith((",", "=")):
            given = found[1]
            cut_off = (found[2], found[3].strip())
        column, equals, order = given.rpartition("=")
        if not (equals and "," in order):
            return cls(given.strip(), [], *cut_off)
        return cls(column.strip(), [level.strip() for level in order.split(",")], *cut_off)


@dataclass(frozen=True)
class Readings:
    """Scores by row and class for the training and the test cohort; NaN where there is none.

    ``levels`` has the reading behind each training score, and ``cut_off`` is the score from which a
    reading is positive, if the user said so.
    """

    name: str
    train: np.ndarray
    test: np.ndarray | None
    levels: dict[float, str]
    asked: Comparator
    cut_off: float | None = None

    @classmethod
    def of(cls, given: str, train: Dataset, test: Dataset | None) -> Self:
        asked = Comparator.parse(given)
        outcome = train.outcome
        name = match_names([asked.column], pd.DataFrame(train.carried).columns).get(asked.column)
        if name is None:
            raise InputError(f"Column '{asked.column}' cannot be both --target and --comparator.")
        if asked.sign and not outcome.takes_cut_off:
            raise InputError(
                f"--comparator {given}: a cut-off needs a diagnosis with two classes. Give only "
                "the column."
            )
        parts = [pd.DataFrame(data.carried).get(name) for data in (train, test) if data is not None]
        cells = pd.concat([part for part in parts if part is not None], ignore_index=True)
        texts = pd.Series(as_text(cells).to_pylist(), dtype=object, name=cells.name)
        scores = _scores(texts, asked, outcome, len(train))
        if len(np.unique(train.strata[~np.isnan(scores[: len(train), 0])])) < len(
            np.unique(train.strata)
        ):
            raise InputError(f"Column '{name}' (--comparator) needs readings in every class.")
        read = _read(scores)
        every_level = dict(sorted(zip(scores[read, -1].tolist(), texts[read], strict=True)))
        read = read[read < len(train)]
        levels = dict(sorted(zip(scores[read, -1].tolist(), texts[read], strict=True)))
        tested = None
        if len(cells) > len(train):
            tested = scores[len(train) :]
        cut_off = None
        if asked.sign:
            cut_off = _stated_cut_off(every_level, asked, outcome)
        return cls(name, scores[: len(train)], tested, levels, asked, cut_off)

    def cut_off_text(
        self, data: Dataset, training: list[np.ndarray], rule: ThresholdRule
    ) -> str | None:
        """Which readings were positive, given each fold's training rows. It needs two classes."""
        if not data.outcome.takes_cut_off:
            return None
        if self.asked.sign:
            return f"{self.name} {self.asked.sign} {self.asked.level}, as given"
        if len(self.levels) <= 2:
            sign = "="
            is_for_test = len(training[0]) == len(data)
            if (
                is_for_test
                and self.test is not None
                and np.any(self.test[:, -1] > max(self.levels))
            ):
                sign = ">="
            return f"{self.name} {sign} {self.levels[max(self.levels)]}"
        cuts = [self._cut_off(data, np.intersect1d(_read(self.train), at), rule) for at in training]
        scores = list(self.levels)
        places = np.searchsorted(scores, [0.5 + 1e-9 if cut is None else cut for cut in cuts])
        names = [f">= {level}" for level in self.levels.values()] + [f"> {self.levels[scores[-1]]}"]
        text = f"{self.name} {names[np.bincount(places).argmax()]}, chosen on training rows"
        if places.min() < places.max():
            text += f" (the folds chose from {names[places.min()]} to {names[places.max()]})"
        return text

    def held_out(self, data: Dataset, training: list[np.ndarray], rule: ThresholdRule) -> HeldOut:
        """``training`` has each fold's training rows, on which its cut-off is chosen."""
        read = _read(self.train)
        parts = []
        for fold, rows in enumerate(training, 1):
            held = np.setdiff1d(read, rows)
            cut = self._cut_off(data, np.intersect1d(read, rows), rule)
            parts.append(data.held_out(held, self.train[held], cut, fold))
        return HeldOut.join(parts).as_one_fold(inflation=1)  # Readings are not learned.

    def tested(self, data: Dataset, test: Dataset, rule: ThresholdRule) -> HeldOut | None:
        if self.test is None or not len(rows := _read(self.test)):
            return None
        return test.held_out(rows, self.test[rows], self._cut_off(data, _read(self.train), rule))

    def _cut_off(self, data: Dataset, rows: np.ndarray, rule: ThresholdRule) -> float | None:
        if self.cut_off is not None:
            return self.cut_off
        levels = np.unique(self.train[rows, -1])
        if len(levels) == 2 and data.outcome.takes_cut_off:
            return float(levels[1])
        if len(levels) <= 2 or len(np.unique(data.strata[rows])) < 2:
            return None
        # A fixed risk means nothing on a reader's scale.
        rule = replace(rule, fixed=None)
        return data.outcome.threshold(
            rule, data.outcome.predictions(data.labels[rows], self.train[rows])
        )


def _read(scores: np.ndarray) -> np.ndarray:
    return np.flatnonzero(~np.isnan(scores[:, 0]))


def _stated_cut_off(levels: dict[float, str], asked: Comparator, outcome: Outcome) -> float:
    """The lowest score that is positive. The level need not be one that occurs."""
    given = f"--comparator {asked.column}{asked.sign}{asked.level}"
    texts = list(levels.values())
    try:
        with_level = pd.Series([*texts, asked.level], dtype=object)
        *own, level = _scores(with_level, asked, outcome, len(with_level))[:, -1]
    except InputError:
        raise InputError(
            f"{given}: '{asked.level}' is not on the scale of the readings ({listing(texts, 8)})."
        ) from None
    if unclear := _either_side(texts, asked):
        raise InputError(
            f"{given}: the reading '{unclear[0]}' could lie on either side. Complete the readings, "
            "or write the cut-off as >= and a whole grade."
        )
    if asked.sign.endswith("="):
        is_positive = np.array(own) >= level
    else:
        is_positive = np.array(own) > level
    if is_positive.all() or not is_positive.any():
        raise InputError(
            f"{given} makes {'every' if is_positive.any() else 'no'} reading positive "
            f"({listing(texts, 8)}). Give a cut-off between them."
        )
    return list(levels)[is_positive.argmax()]


def _either_side(texts: list[str], asked: Comparator) -> list[str]:
    """The readings that could lie on either side of the cut-off, such as 4 beside 4a."""
    level = _GRADE.fullmatch(in_digits(asked.level))
    if asked.order or not level or (not level[3] and asked.sign in (">=", "<")):
        return []
    grades = {text: _GRADE.fullmatch(in_digits(text)) for text in texts}
    return [t for t, g in grades.items() if g and g[2] == level[2] and bool(g[3]) != bool(level[3])]


def _scores(texts: pd.Series, asked: Comparator, outcome: Outcome, n_training: int) -> np.ndarray:
    """Scores that rise with suspicion. A cut-off such as ``<= 1.1`` reverses the order.

    The scale is that of the first ``n_training`` readings, so no test row changes it.
    """
    classes, order = outcome.reading_names, asked.order
    keys = texts.map(spelling_key, na_action="ignore")
    if not order and _positions(keys, outcome.reading_order) is not None:
        order = outcome.reading_order
    named = None
    if classes:
        named = _positions(keys, classes)
    if named is not None and not (order and outcome.takes_cut_off):
        return np.where(np.isnan(named)[:, None], np.nan, named[:, None] == range(len(classes)))
    if order:
        values = _positions(keys, order)
    else:
        values = _natural_order(texts)
    if not outcome.takes_ranked_readings or values is None:
        remedy = f'List them all, from least to most suspicious: --comparator "{texts.name}=a,b,c".'
        if not outcome.takes_ranked_readings:
            remedy = f"With three or more classes it must name one: {listing(classes, 10)}."
        raise InputError(
            f"The order of the readings in '{texts.name}' is unclear "
            f"({listing(sorted(set(texts.dropna())), 8)}). {remedy}"
        )
    if "<" in asked.sign:
        values = -values
    return outcome.from_readings(values[:, None], _on_scale(values, values[:n_training])[:, None])


def _on_scale(values: np.ndarray, training: np.ndarray) -> np.ndarray:
    """Training's levels at even steps between 0 and 1, and any other value in its order.

    >>> _on_scale(np.array([2.0, 4, 3, 5]), np.array([2.0, 4])).round(2).tolist()
    [0.33, 0.67, 0.5, 0.83]
    """
    levels = np.unique(training[~np.isnan(training)])
    if not len(levels):
        return values * np.nan
    ranks = np.interp(values, levels, np.arange(1, len(levels) + 1))
    beyond = values - values.clip(levels[0], levels[-1])
    return (ranks + beyond / (1 + np.abs(beyond))) / (len(levels) + 1)


def _positions(keys: pd.Series, order: list[str]) -> np.ndarray | None:
    places = {spelling_key(level): place for place, level in enumerate(order)}
    if set(keys.dropna()) <= set(places):
        return keys.map(places).to_numpy(float)
    return None


def _natural_order(texts: pd.Series) -> np.ndarray | None:
    """Numbers, or grades like 4a, TR5 and IIIB, with at most one spelling before the number."""
    parsed = numbers.parse(texts.astype("str"), None)
    if not parsed.odd.any():
        return parsed.values
    grades = {text: _GRADE.fullmatch(in_digits(text)) for text in set(texts.dropna())}
    found = {text: match.groups() for text, match in grades.items() if match}
    if len(found) < len(grades) or len({prefix for prefix, _, _ in found.values()} - {""}) > 1:
        return None
    places = {text: int(n) + ord(letter or "0") / 1000 for text, (_, n, letter) in found.items()}
    return texts.map(places).to_numpy(float)


def mcnemar(model: HeldOut, comparator: HeldOut) -> dict[str, PairedDecisions]:
    """McNemar's test of the two sets of predicted classes, by the metric that it compares."""
    ours, theirs = (
        each.take(np.lexsort((each.folds, each.rows))) for each in shared_rows(model, comparator)
    )
    return {
        metric: _paired(ours.take(rows), theirs.take(rows))
        for metric, rows in model.outcome.decision_rows(ours.labels).items()
        if rows.any()
    }


def _paired(model: HeldOut, comparator: HeldOut) -> PairedDecisions:
    """Both have the same rows in the same order."""
    we_are_right = model.predictions.predicted_classes == model.labels
    they_are_right = comparator.predictions.predicted_classes == comparator.labels
    repeats = len(model.rows) / len(np.unique(model.rows))
    leads = np.bincount(model.groups, we_are_right.astype(int) - they_are_right).astype(int)
    return PairedDecisions(
        model=we_are_right.mean(),
        comparator=they_are_right.mean(),
        only_model=np.sum(we_are_right & ~they_are_right) / repeats,
        only_comparator=np.sum(they_are_right & ~we_are_right) / repeats,
        p=sign_flip_p(leads),
    )
