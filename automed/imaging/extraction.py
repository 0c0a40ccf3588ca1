"""From a manifest to a table of features: in parallel, cached, and with every failure listed."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from automed.data.extracted import (
    DIGEST,
    DOUBTS_APART,
    EXTRACTION,
    MASK_CHECKS,
    PIXEL_SIZE,
    REGION_SIZE,
    SIGNATURE,
    Failure,
)
from automed.errors import InputError
from automed.imaging.extractor import Extractor
from automed.imaging.feature_set import Details, Note, last_correction
from automed.imaging.manifest import Manifest
from automed.imaging.mask_checks import Doubt, doubts_in_cohort
from automed.imaging.measuring import measure_rows, sample_features
from automed.imaging.rows import ManifestRow, manifest_rows
from automed.processes import process_count
from automed.tables.names import listing

__all__ = ["Extraction", "Extractor", "Failure", "extract", "sample_features"]


@dataclass(frozen=True, eq=False)
class Extraction:
    table: pd.DataFrame  # The rows that worked, under the manifest's row numbers.
    failures: list[Failure]
    extractor: Extractor  # As in the table: the one to keep with a model.
    notes: list[str]  # How the rows were read, where the user may not expect it.
    doubts: dict[int, list[Doubt]]  # By row, with the most suspicious first.


class _Measured(NamedTuple):
    digest: str
    details: Details
    names: tuple[str, ...]
    values: np.ndarray


def extract(
    manifest: Manifest,
    extractor: Extractor,
    jobs: int = 1,
    cache: Path | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Extraction:
    """Measure every row. ``progress`` is called with the rows done and the rows in all."""
    rows = manifest_rows(manifest, extractor)
    outcomes: list[_Measured | Failure] = []
    known_names: dict[tuple[str, ...], tuple[str, ...]] = {}
    for outcome in measure_rows(rows, process_count(jobs), cache):
        if isinstance(outcome, Failure):
            outcomes.append(outcome)
        else:
            digest, details, values = outcome
            names = known_names.setdefault(tuple(values), tuple(values))  # Stored once.
            outcomes.append(_Measured(digest, details, names, np.array(list(values.values()))))
        if progress:
            progress(len(outcomes), len(rows))
    return _assembled(manifest, rows, outcomes)


def _assembled(
    manifest: Manifest, rows: list[ManifestRow], outcomes: list[_Measured | Failure]
) -> Extraction:
    layouts = Counter(outcome.names for outcome in outcomes if isinstance(outcome, _Measured))
    if not layouts:
        causes = "\n".join(map(str, outcomes[:3]))
        raise InputError(f"None of the {len(rows)} rows of {manifest.name} can be used.\n{causes}")
    names = layouts.most_common(1)[0][0]
    volumes = next(
        o.details.is_volume for o in outcomes if isinstance(o, _Measured) and o.names == names
    )
    kept = {}
    failures = []
    for row, outcome in zip(rows, outcomes, strict=True):
        if isinstance(outcome, Failure):
            failures.append(outcome)
        elif outcome.details.is_volume != volumes:
            failures.append(Failure(row.number, row.file, _OTHER_KIND))
        elif outcome.names != names:
            failures.append(Failure(row.number, row.file, _OTHER_UNITS))
        else:
            kept[row.number] = outcome
    noted = defaultdict(list)
    for number, measured in kept.items():
        for note in measured.details.notes:
            noted[note].append(number)
    extractor = replace(
        rows[0].extractor,
        corrected=last_correction(noted),
        volumes=volumes,
        suv=Note.SUV in noted,
    )
    added = pd.DataFrame(np.stack([m.values for m in kept.values()]), list(kept), list(names))
    about = pd.DataFrame(
        [
            (m.digest, m.details.signature or None, m.details.pixel_size, m.details.size)
            for m in kept.values()
        ],
        list(kept),
        [DIGEST, SIGNATURE, PIXEL_SIZE, REGION_SIZE],
    )
    doubts = doubts_in_cohort({number: measured.details for number, measured in kept.items()})
    about[MASK_CHECKS] = pd.Series(
        {n: DOUBTS_APART.join(own) for n, own in doubts.items()}, dtype="str"
    )
    about.insert(0, EXTRACTION, extractor.to_json())
    # An extracted table can serve as a manifest again, and its old features are then replaced.
    prefixes = tuple(f"{name}." for name, _ in extractor.sets)
    stale = [
        name
        for name in manifest.table
        if name in about or name in added or name.startswith(prefixes)
    ]
    own = manifest.table.loc[list(kept)].drop(columns=stale)
    table = pd.concat([own, about.dropna(axis="columns", how="all"), added], axis="columns")
    notes = [
        f"{note}: {'row' if len(numbers) == 1 else 'rows'} {listing(numbers)}."
        for note, numbers in noted.items()
    ]
    if extractor.region_column:
        notes.append(f"Column {extractor.region_column!r} picks each row's region of its mask.")
    return Extraction(table, failures, extractor, notes, doubts)


_OTHER_KIND = "The rows mix 2D images and volumes, and it is of the rarer kind. Keep to one kind."
_OTHER_UNITS = (
    "Only some files state their pixel spacing, so its sizes are in other units than those of most "
    "rows. Give every row's pixel size in a column, and name it with --spacing."
)
