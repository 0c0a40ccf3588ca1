"""How large a table may be."""

from automed.errors import InputError

MAX_ROWS = 2_000_000  # Above a spreadsheet's last row, up to which exports may be padded.
MAX_COLUMNS = 100_000
MAX_CELLS = 50_000_000
MAX_CLASSES = 50
MAX_BYTES = 1_000_000_000


def check_shape(rows: int, columns: int, source: str) -> None:
    for count, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(f"{source} is over the limit of {limit:,} {unit}. Use a part of it.")


def check_size(size: int, source: str) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{source} is over the limit of {MAX_BYTES // 10**6:,} MB unpacked. Use a part of it."
        )
