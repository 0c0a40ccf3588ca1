"""A row copied from a spreadsheet, as the values of the form's fields."""

import csv
import io

from automed.errors import InputError
from automed.tables.names import listing, match_names, unique_names

_REMEDY = "Copy the row together with the headings above it."


def pasted_values(
    text: str, fields: list[str], needed: list[str], layout: list[str], target: str
) -> dict[str, str]:
    """A value for every field, which is empty if the row has none.

    ``layout`` has the training file's columns. Without headings, a row must have exactly those,
    those without the ``target``, or the fields alone.

    >>> pasted_values("P7\\t61\\t\\n", ["age", "size"], [], ["id", "ill", "age", "size"], "ill")
    {'age': '61', 'size': ''}
    """
    try:
        read = csv.reader(io.StringIO(text, newline=""), delimiter="\t")
        rows = [row for row in read if any(map(str.strip, row))]
    except csv.Error as error:
        raise InputError(f"Nothing was pasted ({error}). {_REMEDY}") from None
    if len(rows) == 1:
        headings = _layout_of(rows[0], fields, layout, target)
    elif len(rows) == 2 and len(rows[0]) == len(rows[1]):
        headings = unique_names(rows[0])
    else:
        raise InputError(f"Nothing was pasted: this is not one patient's row. {_REMEDY}")
    cells, found = dict(zip(headings, rows[-1], strict=False)), match_names(fields, headings)
    if missing := [name for name in fields if name in needed and name not in found]:
        raise InputError(f"Nothing was pasted: no heading says {listing(missing)}. {_REMEDY}")
    return {name: cells[found[name]].strip() if name in found else "" for name in fields}


def _layout_of(cells: list[str], fields: list[str], layout: list[str], target: str) -> list[str]:
    for headings in (layout, [name for name in layout if name != target], fields):
        if len(headings) == len(cells):
            return headings
    known = f" and the training file {len(layout):,} columns" if layout else ""
    raise InputError(
        f"Nothing was pasted: the row has {len(cells):,} cells, but the form has {len(fields):,} "
        f"fields{known}. {_REMEDY}"
    )
