"""From a manifest to a table of features: in parallel, cached, and with every failure listed."""

import hashlib
import json
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from automed.errors import InputError
from automed.imaging.cache import CaseCache
from automed.imaging.cases import Row, manifest_rows, row_faults
from automed.imaging.extractor import Extractor
from automed.imaging.feature_set import Case, FeatureSet
from automed.imaging.manifest import Manifest
from automed.processes import process_count, process_pool

__all__ = ["Extraction", "Extractor", "Failure", "case_features", "extract", "sample_features"]


class Failure(NamedTuple):
    row: int
    file: str
    cause: str

    def __str__(self) -> str:
        return f"Row {self.row} ({self.file}): {self.cause}"


@dataclass(frozen=True, eq=False)
class Extraction:
    table: pd.DataFrame  # The rows that worked, under the manifest's row numbers.
    failures: list[Failure]
    extractor: Extractor  # As in the table: the one to keep with a model.


class _Measured(NamedTuple):
    digest: str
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
    extractor.feature_sets()  # A changed version is the whole run's fault, not each row's.
    rows = manifest_rows(manifest, extractor)
    outcomes: list[_Measured | Failure] = []
    known_names: dict[tuple[str, ...], tuple[str, ...]] = {}
    for outcome in _outcomes(rows, process_count(jobs), cache):
        if isinstance(outcome, _Measured):  # Thousands of names are kept once, not once a row.
            outcome = outcome._replace(names=known_names.setdefault(outcome.names, outcome.names))
        outcomes.append(outcome)
        if progress:
            progress(len(outcomes), len(rows))
    return _assembled(manifest, rows, outcomes)


def sample_features(features: FeatureSet, sample: Any) -> dict[str, float]:
    """One loaded sample's features, under the names that they have in a table."""
    values = features.features(sample)
    return {f"{features.name}.{name}": float(value) for name, value in values.items()}


def case_features(
    extractor: Extractor, case: Case, cache: CaseCache | None = None
) -> tuple[str, dict[str, float]]:
    """The digest of a case's pixels, and its features under the names that they have in a table."""
    samples: dict[Callable, Any] = {}
    entries = []
    for features in extractor.feature_sets():
        entry = cache.get(features) if cache else None
        if entry is None:
            if features.load not in samples:
                samples[features.load] = features.load(case)
            sample = samples[features.load]
            entry = _digest(features.content(sample)), sample_features(features, sample)
            if cache:
                cache.put(features, entry)
        entries.append(entry)
    return entries[0][0], {name: value for _, named in entries for name, value in named.items()}


def _outcomes(rows: list[Row], jobs: int, cache: Path | None) -> Iterator[_Measured | Failure]:
    if min(jobs, len(rows)) == 1:
        yield from (_outcome(row, cache) for row in rows)
        return
    # Only a few rows are queued at a time, so that Ctrl-C does not wait for the rest.
    queued: deque[Future] = deque()
    with process_pool(min(jobs, len(rows))) as pool:
        try:
            for row in rows:
                queued.append(pool.submit(_outcome, row, cache))
                if len(queued) >= 3 * jobs:
                    yield queued.popleft().result()
            yield from (future.result() for future in queued)
        except BrokenExecutor:
            raise InputError(
                f"A worker died at or just before row {row.number}, from too little memory or a "
                "damaged file. Run again with fewer --jobs, or without that file."
            ) from None


def _outcome(row: Row, cache: Path | None) -> _Measured | Failure:
    try:
        with row_faults():
            return _measured(row, cache)
    except InputError as error:
        return Failure(row.number, row.file, str(error))


def _measured(row: Row, folder: Path | None) -> _Measured:
    case = row.case()
    digest, values = case_features(row.extractor, case, folder and CaseCache.of(folder, case))
    return _Measured(digest, tuple(values), np.array(list(values.values())))


def _digest(content: np.ndarray) -> str:
    digest = hashlib.sha256(json.dumps(content.shape).encode())
    digest.update(np.ascontiguousarray(content).data)
    return f"h{digest.hexdigest()[:24]}"  # The letter keeps spreadsheets from seeing a number.


def _assembled(
    manifest: Manifest, rows: list[Row], outcomes: list[_Measured | Failure]
) -> Extraction:
    layouts = Counter(outcome.names for outcome in outcomes if isinstance(outcome, _Measured))
    if not layouts:
        causes = "\n".join(map(str, outcomes[:3]))
        raise InputError(f"None of the {len(rows)} rows of {manifest.name} can be used.\n{causes}")
    names = layouts.most_common(1)[0][0]
    kept, failures = {}, []
    for row, outcome in zip(rows, outcomes, strict=True):
        if isinstance(outcome, Failure):
            failures.append(outcome)
        elif outcome.names != names:
            failures.append(Failure(row.number, row.file, _OTHER_UNITS))
        else:
            kept[row.number] = outcome
    extractor = rows[0].extractor
    added = pd.DataFrame(np.stack([m.values for m in kept.values()]), list(kept), list(names))
    added.insert(0, "automed_extraction", extractor.to_json())
    added.insert(1, "automed_image_digest", [measured.digest for measured in kept.values()])
    # An extracted table can serve as a manifest again, and then its old features go.
    prefixes = tuple(f"{name}." for name, _ in extractor.sets)
    stale = [name for name in manifest.table if name in added or name.startswith(prefixes)]
    own = manifest.table.loc[list(kept)].drop(columns=stale)
    return Extraction(pd.concat([own, added], axis="columns"), failures, extractor)


_OTHER_UNITS = (
    "Only some files state their pixel spacing, so its sizes are in other units than those of most "
    "rows. Give every row's pixel size in a column, and name it with --spacing."
)
