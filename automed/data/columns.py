"""The role of each column of a training table, and whether a feature is a number or a category."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from automed.data import extracted
from automed.data.audit import roles
from automed.data.audit.follow_up import is_named_time
from automed.data.schema import feature_frame
from automed.errors import InputError
from automed.options import TableOptions
from automed.outcomes.base import Outcome
from automed.questions import Question, ask
from automed.tables import numbers
from automed.tables.cells import as_text, mapped, matches, spelling_key, tally, usual_spellings
from automed.tables.names import expand, find_column, listing, match_names, rejoined

_ALLELES = re.compile(r"(([a-z])[/|]?\2 ?)+", re.IGNORECASE)
_LOOSE_READING = "<0.01 is read as 0.01, 12 mm as 12, and other text as missing."

PATIENT_ID = "the patient id"
_DROPPED = "named by --drop"
_CARRIED = "not an image feature; --keep adds it"
_UNLISTED = "not chosen as a predictor"
_COLUMNS_SHOWN = 8


@dataclass
class Features:
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    left_out: dict[str, str] = field(default_factory=dict)
    styles: dict[str, numbers.Style] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Stated:
    """What the user says of the columns.

    Those in ``used`` are left out only if constant. Text among numbers is no doubt in ``numeric``.
    """

    used: set[str]
    categorical: set[str]
    numeric: set[str]
    decimal: str | None


class _Chooser:
    """Converts each column, or leaves it out."""

    def __init__(self, table: pd.DataFrame, stated: Stated, source: str) -> None:
        self.table = table
        self.stated = stated
        self.keep = stated.used
        self.source = source
        self.names: list[str] = table.columns.tolist()
        self.result = Features()
        self.parsed: dict[str, numbers.Parsed] = {}
        self.texts: dict[str, pa.Array] = {}
        self.mixed: dict[str, str] = {}  # By column, the text among its numbers.
        self.in_several_units: dict[str, str] = {}

    def choose(self) -> Features:
        categorical = self.stated.categorical
        left_out = self.result.left_out
        matrix, others = numbers.plain_numbers(self.table)
        for position in others:
            name = self.names[position]
            if name not in categorical and (values := self._read_text(name)) is not None:
                matrix[:, position] = values
        for name in categorical & set(self.names):
            matrix[:, self.names.index(name)] = np.nan
            self._read_categories(name, as_text(self.table[name]))
        self._leave_out_numbers(matrix)
        ask([*self._text_questions(), *self._settle_separators(matrix, set(others))])
        used = [name for name in self.names if name not in left_out]
        numeric = [name not in left_out and name not in self.texts for name in self.names]
        if all(numeric):
            floats = matrix
        else:
            floats = matrix[:, numeric]
        self.result.frame = feature_frame(floats, self.texts, used)
        return self.result

    def _read_text(self, name: str) -> np.ndarray | None:
        """The numbers in a column of text, unless it is categories or no feature."""
        column = self.table[name]
        parsed = numbers.parse(column)
        if (
            numbers.none_is_zero(parsed)
            and not (amounts := numbers.parse(column, "amount")).odd.any()
        ):
            self.result.notes.append(
                f"In '{name}', none is read as 0. If it means unknown, use "
                f'--missing "{name}=none".'
            )
            return self._accept(name, amounts, "amount")
        if not parsed.odd.any():
            return self._accept(name, parsed, parsed.style)
        kind = roles.text_role(parsed.cells)
        if name not in self.keep and (role := kind or roles.named_role(name, parsed.cells)):
            self.result.left_out[name] = role
            return None
        if kind == roles.DATE:
            return self._read_dates(name)
        loose = numbers.parse(column, "loose")
        if _is_measurement(loose) or (
            name in self.stated.numeric and np.isfinite(loose.values).any()
        ):
            return self._read_loosely(name, parsed, loose)
        self._read_categories(name, parsed.cells)
        if name in self.texts and np.isfinite(parsed.values).sum() > parsed.odd.sum() / 4:
            self.result.notes.append(
                f"Column '{name}' mixes numbers and text, and is read as categories: "
                f"{listing(sorted(tally(self.texts[name])), 8)}."
            )
        return None

    def _accept(self, name: str, parsed: numbers.Parsed, style: numbers.Style | None) -> np.ndarray:
        if parsed.undecided.any() and (
            style := numbers.DECIMAL_STYLES.get(self.stated.decimal, style)
        ):
            parsed = numbers.parse(self.table[name], style)
        self.parsed[name] = parsed
        if style or parsed.undecided.any():
            self.result.styles[name] = style or "decimal comma"
        return parsed.values

    def _read_dates(self, name: str) -> np.ndarray:
        dates = numbers.parse(self.table[name], "date")
        if dates.odd.any():
            raise InputError(
                f"{self.source}, column '{name}': {dates.example(dates.odd, self.table.index)} "
                "is not a date like 2024-01-31. Write the dates that way to --keep the column."
            )
        return self._accept(name, dates, "date")

    def _read_loosely(self, name: str, strict: numbers.Parsed, loose: numbers.Parsed) -> np.ndarray:
        found = (
            f"column '{name}' holds numbers, but text in {strict.odd.sum():,} of its cells, such "
            f"as {strict.example(strict.odd, self.table.index)}"
        )
        units = _units(loose.cells.filter(np.isfinite(loose.values)))
        has_one_unit = len(units) == 1 and "" not in units and not loose.odd.any()
        if has_one_unit or name in self.stated.numeric:
            self.result.notes.append(f"Column '{name}' is read as numbers: {_LOOSE_READING}")
        elif len(units - {""}) > 1:
            self.in_several_units[name] = (
                f"{found}, in several units ({listing(sorted(units - {''}))})"
            )
        else:
            self.mixed[name] = found
        return self._accept(name, loose, "loose")

    def _text_questions(self) -> Iterator[Question]:
        for found, suggested, other in (
            (self.mixed, "numeric", "drop"),
            (self.in_several_units, "drop", "numeric"),
        ):
            if found:
                yield Question(
                    f"In {self.source}, {listing(found.values(), _COLUMNS_SHOWN)}.",
                    {suggested: list(found)},
                    f"Or use --{other}. With --numeric or --keep, {_LOOSE_READING}",
                    found,
                )

    def _read_categories(self, name: str, cells: pa.Array) -> None:
        if not _are_genotypes(cells):
            usual = usual_spellings(cells)
            cells = mapped(cells, lambda t: unicodedata.normalize("NFC", usual[spelling_key(t)]))
        role = None
        if name not in self.keep:
            role = roles.category_role(cells)
        if len(tally(cells)) <= 1 and cells.null_count in (0, len(cells)):
            if cells.null_count:
                role = roles.EMPTY
            else:
                role = roles.CONSTANT
        if role:
            self.result.left_out[name] = role
        else:
            self.texts[name] = cells

    def _leave_out_numbers(self, matrix: np.ndarray) -> None:
        for name, role in roles.number_roles(self.names, matrix).items():
            is_kept = name in self.keep or (role == roles.SERIAL and is_named_time(name))
            if name not in self.texts and (role in (roles.EMPTY, roles.CONSTANT) or not is_kept):
                self.result.left_out.setdefault(name, role)

    def _settle_separators(self, matrix: np.ndarray, slow: set[int]) -> Iterator[Question]:
        """Ask about cells like 1,234, or read them as ``--decimal`` says."""
        used = {n: column for n, column in self.parsed.items() if n not in self.result.left_out}
        examples = numbers.undecided_cells(used, self.table.index)
        has_commas = numbers.uses_decimal_commas(used.values())
        # In a file with decimal commas, the point in 1.234 may be a thousands separator.
        for position in np.flatnonzero((matrix % 1 > 0).any(axis=0) & has_commas):
            name = self.names[position]
            if position in slow or name in self.result.left_out or name in self.stated.numeric:
                continue
            if (marked := numbers.thousands_points(as_text(self.table[name]))).any():
                parsed = replace(numbers.parse(self.table[name]), undecided=marked)
                matrix[:, position] = self._accept(name, parsed, None)
                examples[name] = parsed.example(marked, self.table.index)
        if examples and not self.stated.decimal:
            marks = ["point", "comma"]
            if has_commas:
                marks.reverse()
            doubts = [numbers.separator_doubt(*each, self.source) for each in examples.items()]
            yield Question(
                " ".join(doubts[:_COLUMNS_SHOWN]),
                {"decimal": marks[0]},
                f"If the file's decimal mark is a {marks[1]}, use --decimal {marks[1]}.",
            )


def _is_measurement(loose: numbers.Parsed) -> bool:
    """Mostly numbers, and not a few grades such as 3, 4a, 4b and 5."""
    values = loose.values[np.isfinite(loose.values)]
    if len(values) <= loose.odd.sum():
        return False
    has_limits = matches(loose.cells, "^[<>≤≥＜＞]").any()
    is_banded = len(tally(loose.cells)) <= 6 and not matches(loose.cells, r"^[\d.,]+$").any()
    if is_banded or _has_no_unit(loose.cells):  # "<40", "40 to 60", ">60"
        return False
    return bool(len(np.unique(values)) > 10 or (values % 1 > 0).any() or has_limits)


def _units(cells: pa.Array) -> set[str]:
    """What follows the numbers. The "years" of "85+ years" is the same as "year"."""
    endings = tally(mapped(cells, lambda text: re.sub(r"^[^\w%°]*[\d.,\s+]*", "", text).casefold()))
    return {ending.removesuffix("s") or ending for ending in endings}


def _has_no_unit(cells: pa.Array) -> bool:
    """Like "43 Ash St" and "26 Yew Way", or the ids 101L and 101R."""
    endings = tally(mapped(cells, lambda text: re.sub(r"^[\W\d]+", "", text).casefold()))
    shares = [count / endings.total() for _, count in endings.most_common(2)]
    return sum(shares) < 0.6 or (
        shares[0] < 0.8 and matches(cells, r"^\d+[_-]?[a-z]$").mean() > 0.5
    )


def _are_genotypes(cells: pa.Array) -> bool:
    """Whether the values are like AA, Aa and aa, where letter case matters."""
    counts = tally(cells)
    pairs = sum(count for text, count in counts.items() if _ALLELES.fullmatch(text))
    return pairs > 0.5 * counts.total() and not {"I", "III"} & counts.keys()


@dataclass(frozen=True)
class ColumnRoles:
    """``codes`` has the role of each id, code and path, even if it is dropped or kept.

    ``kept`` has the columns of ``--keep`` and the image features. The audit never stops at them.
    ``named`` has those that stay features whatever they look like.
    """

    features: Features
    left_out: dict[str, str]
    codes: dict[str, str]
    kept: set[str]
    dropped: list[str]
    sets: list[str]
    id: str | None
    group: str | None
    named: set[str] = field(default_factory=set)

    @property
    def used(self) -> list[str]:
        return self.features.frame.columns.tolist()

    def without_ids(self, names: list[str]) -> Self:
        """Without the features that turned out to name the patient."""
        stays = self.kept | self.named
        ids = dict.fromkeys((name for name in names if name not in stays), PATIENT_ID)
        frame = self.features.frame.drop(columns=list(ids))
        styles = {name: style for name, style in self.features.styles.items() if name not in ids}
        features = replace(self.features, frame=frame, styles=styles)
        return replace(self, features=features, left_out=self.left_out | ids)

    def check_any_feature(self, target: str, source: str) -> None:
        remedy = "--keep COLUMN uses one anyway."
        if roles.EMPTY in self.left_out.values():
            remedy = (
                "If the findings stand in other rows than the outcome, as in an export with a row "
                "for each visit, export the two visits as two files, and give one as --join."
            )
        if not self.used:
            raise InputError(
                f"{source} has no feature columns: beside '{target}', all were left out "
                f"({'; '.join(sorted(set(self.left_out.values()))) or 'there are none'}). {remedy}"
            )


def assign_columns(
    table: pd.DataFrame,
    source: str,
    target: str,
    site: str | None,
    outcome: Outcome,
    options: TableOptions,
    set_aside: dict[str, str],
) -> ColumnRoles:
    """``set_aside`` has the columns that are features only if the user names them, with reasons."""

    def named(flag: str, wanted: str | None) -> str | None:
        if wanted is None:
            return None
        name = find_column(wanted, table.columns, f"--{flag}", source)
        if name == target:
            raise InputError(f"Column '{name}' cannot be both --target and --{flag}.")
        if name in outcome.own_columns:
            raise InputError(f"Column '{name}' is follow-up, so it cannot name a patient or site.")
        return name

    names = [name for name in table.columns.tolist() if name != target]
    named_id = named("id", options.id)
    group = named("group", options.group)
    named("site", options.site)
    keep, drop = _keep_and_drop(table, options, source)
    categorical = expand(options.categorical, names, "--categorical", source) - drop
    numeric = expand(options.numeric, names, "--numeric", source)
    chosen = expand(options.predictors, table.columns.tolist(), "--predictors", source)
    in_full = set(match_names(rejoined(options.predictors, names), names).values())
    added = keep | categorical | chosen
    sets = list(extracted.feature_sets(table, source))
    measured = {name for each in extracted.columns_by_set(sets, names).values() for name in each}

    # From the weakest reason to the strongest.
    set_aside = roles.form_statuses(table) | set_aside
    left_out = {name: why for name, why in set_aside.items() if name not in keep | in_full}
    if chosen or sets:
        added |= expand(options.forced, names, "--force", source)
    if chosen:
        left_out |= dict.fromkeys(set(names) - added - left_out.keys(), _UNLISTED)
    elif sets:
        left_out |= dict.fromkeys(set(names) - measured - added - left_out.keys(), _CARRIED)
    left_out |= dict.fromkeys(drop, _DROPPED)
    flagged = {named_id: "the id", group: PATIENT_ID, site: "the site"}
    left_out |= {name: role for name, role in flagged.items() if name}
    left_out |= outcome.own_columns
    left_out |= dict.fromkeys(extracted.METADATA, roles.METADATA)

    stated = Stated(
        keep | measured | categorical | in_full,
        categorical,
        keep | numeric | measured,
        options.decimal,
    )
    read = table[[name for name in names if name not in left_out]]
    features = _Chooser(read, stated, source).choose()
    # Dropping a patient id from the features must not switch off the protection it gives.
    unread = [name for name in names if name in left_out or name in stated.used]
    unread = [name for name in unread if name not in (site, *extracted.METADATA)]
    found = features.left_out | roles.codes_among(table[[n for n in unread if n not in measured]])
    found = {name: role for name, role in found.items() if name not in outcome.own_columns}
    found |= {name: roles.ID for name in (named_id, group) if name}
    codes = {name: found[name] for name in names if found.get(name) in roles.CODES}
    left_out |= features.left_out
    left_out |= {name: role for name, role in codes.items() if left_out.get(name) == _CARRIED}
    columns = ColumnRoles(
        features=features,
        left_out={name: left_out[name] for name in names if name in left_out},
        codes=codes,
        kept=keep | measured,
        dropped=[n for n in names if left_out.get(n) in (_DROPPED, _UNLISTED) and n not in codes],
        sets=sets,
        id=named_id or _choose_id(table, codes) or group,
        group=group,
        named=in_full,
    )
    columns.check_any_feature(target, source)
    return columns


def as_evidence(table: pd.DataFrame) -> pd.DataFrame:
    """Columns that are no features, as numbers or categories, without asking anything."""
    matrix, others = numbers.plain_numbers(table)
    texts = {}
    for position in others:
        parsed = numbers.parse(table.iloc[:, position])
        matrix[:, position] = parsed.values
        if parsed.odd.sum() > np.isfinite(parsed.values).sum():
            texts[table.columns[position]] = parsed.cells
    return feature_frame(matrix[:, ~table.columns.isin(texts)], texts, table.columns.tolist())


def _choose_id(table: pd.DataFrame, codes: dict[str, str]) -> str | None:
    """The id column with the most distinct values."""
    distinct = {name: table[name].nunique() for name, role in codes.items() if role != roles.PATH}
    useful = [n for n in distinct if distinct[n] > len(table) / 2 or roles.names_patient(n)]

    def preference(name: str) -> tuple[bool, bool, int]:
        # A name or a phone number should not end up in the results while there is an id.
        return codes[name] != roles.ID, bool(re.search("name|姓名", name.lower())), -distinct[name]

    return min(useful, key=preference, default=None)


def _keep_and_drop(
    table: pd.DataFrame, options: TableOptions, source: str
) -> tuple[set[str], set[str]]:
    """Where both flags match a column, a full name beats a wildcard, and else --drop wins."""
    names = table.columns.tolist()
    keep = expand(options.keep, names, "--keep", source)
    drop = expand(options.drop, names, "--drop", source)
    drop -= set(options.keep) - set(options.drop)
    return keep - drop, drop
