"""Tables made by ``automed extract``: their own columns, and the rows that failed."""

import json
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from automed.errors import InputError

EXTRACTION = "automed_extraction"
DIGEST = "automed_image_digest"
SIGNATURE = "automed_image_signature"
PIXEL_SIZE = "automed_pixel_size"
REGION_SIZE = "automed_region_size"
MASK_CHECKS = "automed_mask_checks"
METADATA = (EXTRACTION, DIGEST, SIGNATURE, PIXEL_SIZE, REGION_SIZE, MASK_CHECKS)
DOUBTS_APART = ". "


def feature_sets(table: pd.DataFrame, source: str) -> dict[str, object]:
    """Each feature set with its version and settings; none for a table from elsewhere."""
    if EXTRACTION not in table.columns:
        return {}
    try:
        found = [_definitions(json.loads(text)) for text in table[EXTRACTION].dropna().unique()]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"Column '{EXTRACTION}' of {source} is damaged. Run automed extract again."
        ) from error
    if any(sets != found[0] for sets in found):
        raise InputError(
            f"{source} mixes rows from different feature sets, versions or settings. "
            "Run automed extract again on all images."
        )
    if not found:
        return {}
    return found[0]


def _definitions(extractor: dict) -> dict[str, object]:
    common = extractor.get("settings", ""), extractor.get("volumes", False), extractor.get("window")
    return {name: (version, *common) for name, version in dict(extractor["sets"]).items()}


def columns_by_set(sets: Iterable[str], columns: list[str]) -> dict[str, list[str]]:
    """The columns of each feature set that has any."""
    found = {name: [column for column in columns if column.startswith(f"{name}.")] for name in sets}
    return {name: members for name, members in found.items() if members}


def doubted_rows(table: pd.DataFrame) -> dict[str, list[int]]:
    """The rows that each check of the masks has flagged."""
    rows: dict[str, list[int]] = {}
    for row, text in table.get(MASK_CHECKS, pd.Series()).dropna().items():
        for doubt in text.split(DOUBTS_APART):
            rows.setdefault(doubt, []).append(row)
    return rows


class Failure(NamedTuple):
    row: int
    file: str
    cause: str

    def __str__(self) -> str:
        return f"Row {self.row} ({self.file}): {self.cause}"
