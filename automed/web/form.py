"""The form's fields: what they are, a spreadsheet's row pasted into them, and their mistakes."""

import csv
import io
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from automed.data.schema import Schema
from automed.errors import InputError
from automed.tables.cells import TEXT, as_text, spelling_key
from automed.tables.names import listing, match_names, unique_names
from automed.web.messages import FormField

_REMEDY = "Copy the row together with the headings above it."


def form_field(name: str, schema: Schema) -> FormField:
    if name in schema.categories or name not in schema.ranges:
        return FormField(name=name, kind="category", categories=schema.categories.get(name, []))
    if schema.styles.get(name) == "date":
        return FormField(name=name, kind="date")
    return FormField(name=name, kind="number", range=schema.ranges[name])


def typed_features(schema: Schema, table: pd.DataFrame, needed: list[str]) -> pd.DataFrame:
    """``schema.conform`` for the one row of a form, with errors that speak of its fields."""
    found = match_names(schema.columns, table.columns)
    if absent := [name for name in needed if name not in found]:
        raise InputError(
            f"No value is given for {listing(absent, 10)}. Give null if it is unknown."
        )
    try:
        return schema.conform(table, "The form", needed)
    except InputError:
        for name, column in found.items():
            _check_field(schema, name, table[column].iloc[0])
        raise


def check_not_empty(features: pd.DataFrame, needed: list[str]) -> None:
    if features[needed].isna().all(axis=None):
        raise InputError("Every field that the model uses is empty. Fill in what is known.")


def _check_field(schema: Schema, name: str, text: object) -> None:
    try:
        schema.only([name]).conform(pd.DataFrame({name: [text]}))
    except InputError:
        wanted = "one number, such as 1234.5"
        if schema.styles.get(name) == "date":
            wanted = "a date, such as 2024-01-31"
        raise InputError(
            f"The field '{name}' says '{text}'. Write {wanted}, or leave it empty if it is unknown."
        ) from None


@dataclass(frozen=True)
class Paster:
    """Puts a copied row into the form.

    Attributes
    ----------
    fields, needed
        The form's fields, and the columns that the model needs.
    layout
        The training file's columns.
    target, classes
        Its outcome's column, and the values of that.
    """

    schema: Schema
    fields: list[str]
    needed: list[str]
    layout: list[str]
    target: str
    classes: list[str]

    def values(self, text: str) -> dict[str, str]:
        """A value for every field, which is empty if the row has none."""
        try:
            read = csv.reader(io.StringIO(text, newline=""), delimiter="\t")
            rows = [row for row in read if any(map(str.strip, row))]
        except csv.Error as error:
            raise InputError(f"Nothing was pasted ({error}). {_REMEDY}") from None
        if len(rows) == 1:
            headings = self._headings_of(rows[0])
        elif len(rows) == 2 and len(rows[0]) == len(rows[1]):
            headings = unique_names(rows[0])
        else:
            raise InputError(f"Nothing was pasted: this is not one patient's row. {_REMEDY}")
        cells = dict(zip(headings, rows[-1], strict=False))
        found = match_names(self.fields, headings)
        if missing := [name for name in self.fields if name in self.needed and name not in found]:
            raise InputError(f"Nothing was pasted: no heading says {listing(missing)}. {_REMEDY}")
        return {name: cells[found[name]].strip() if name in found else "" for name in self.fields}

    def _headings_of(self, cells: list[str]) -> list[str]:
        """The training file's columns, those without the target, or the fields alone."""
        without_target = [name for name in self.layout if name != self.target]
        layouts = [self.layout, without_target, self.fields]
        headings = next((each for each in layouts if len(each) == len(cells)), None)
        if headings is None:
            known = f" and the training file {len(self.layout):,} columns" if self.layout else ""
            raise InputError(
                f"Nothing was pasted: the row has {len(cells):,} cells, but the form has "
                f"{len(self.fields):,} fields{known}. {_REMEDY}"
            )
        misfit, outside = self._fit(dict(zip(headings, cells, strict=True)))
        if misfit:
            raise InputError(
                f"Nothing was pasted: {misfit}, so the cells may be shifted. {_REMEDY}"
            )
        # An id before the findings makes as many cells as an outcome after them.
        if headings[0] in self.fields and len(cells) == len(without_target) + 1:
            shifted = dict(zip(without_target, cells[1:], strict=True))
            misfit, outside_if_shifted = self._fit(shifted)
            if not misfit and outside_if_shifted <= outside:
                raise InputError(f"Nothing was pasted: its first cell may be an id. {_REMEDY}")
        for moved in (cells[1:], ["", *cells]):
            misfit, outside_if_moved = self._fit(dict(zip(headings, moved, strict=False)), False)
            if not misfit and outside_if_moved < outside:
                raise InputError(
                    f"Nothing was pasted: the cells fit better one column along, so they may be "
                    f"shifted. {_REMEDY}"
                )
        return headings

    def _fit(self, cells: Mapping[str, str], with_target: bool = True) -> tuple[str | None, int]:
        """The first cell that is unlike its column, and how many leave their training range."""
        given = cells.get(self.target, "").strip()
        is_class = spelling_key(given) in map(spelling_key, self.classes)
        is_given = as_text(pd.Series([given], dtype=TEXT))[0].is_valid
        if with_target and self.classes and is_given and not is_class:
            return f"'{given}' is no value of {self.target}", 0
        names = [name for name in self.schema.columns if name in cells and name in self.fields]
        schema = self.schema.only(names)
        try:
            features = schema.conform(pd.DataFrame(cells, index=[1], dtype=TEXT))
        except InputError:
            return "a cell holds text where a number or a date belongs", 0
        far = pd.Index(list(schema.ranges))[schema.far(features)[0]]
        for name in names:
            value = features[name].iloc[0]
            is_new = name in schema.categories and pd.notna(value)
            if name in far or (is_new and value not in schema.categories[name]):
                return f"'{cells[name].strip()}' does not fit {name}", 0
        inside = [
            bool(features[name].dropna().between(*ends).all())
            for name, ends in schema.ranges.items()
        ]
        return None, inside.count(False)
