"""Measuring cases: formulas row by row in processes, and networks batch by batch in threads."""

import hashlib
import json
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from automed.errors import InputError
from automed.imaging.cache import CaseCache
from automed.imaging.cases import Row, row_faults
from automed.imaging.extractor import Extractor
from automed.imaging.feature_set import Case, FeatureSet
from automed.processes import in_order, process_pool

BATCH = 8
Entry = tuple[str, dict[str, float]]  # The digest of a case's pixels, and its features.


class Failure(NamedTuple):
    row: int
    file: str
    cause: str

    def __str__(self) -> str:
        return f"Row {self.row} ({self.file}): {self.cause}"


_Stream = Generator[Entry | Failure, None, None]


def sample_features(features: FeatureSet, sample: Any) -> dict[str, float]:
    """One loaded sample's features, under the names that they have in a table."""
    return named(features, features.features(sample))


def named(features: FeatureSet, values: dict[str, float]) -> dict[str, float]:
    return {f"{features.name}.{name}": float(value) for name, value in values.items()}


def case_features(extractor: Extractor, case: Case, cache: CaseCache | None = None) -> Entry:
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
    return _joined(entries)


def measure_rows(rows: list[Row], jobs: int, cache: Path | None) -> Iterator[Entry | Failure]:
    """In the order of the rows, with the networks' features last."""
    extractor = rows[0].extractor
    sets = extractor.feature_sets()
    streams = [_in_batches(each, rows, jobs, cache) for each in sets if each.batches]
    if formulas := tuple((each.name, each.version) for each in sets if not each.batches):
        only = replace(extractor, sets=formulas)
        streams.insert(0, _one_by_one([replace(row, extractor=only) for row in rows], jobs, cache))
    with ExitStack() as running:
        for parts in zip(*(running.enter_context(closing(s)) for s in streams), strict=True):
            yield next((part for part in parts if isinstance(part, Failure)), None) or _joined(
                parts
            )


def _joined(entries: Sequence) -> Entry:
    return entries[0][0], {name: value for _, values in entries for name, value in values.items()}


def _one_by_one(rows: list[Row], jobs: int, cache: Path | None) -> _Stream:
    if min(jobs, len(rows)) == 1:
        yield from (_row(row, cache) for row in rows)
        return
    with process_pool(min(jobs, len(rows))) as pool:
        outcomes = in_order(pool, partial(_row, folder=cache), rows, 3 * jobs)
        for row in rows:
            try:
                yield next(outcomes)
            except BrokenExecutor:
                raise InputError(
                    f"A worker died at or just after row {row.number}, from too little memory or "
                    "a damaged file. Run again with fewer --jobs, or without that file."
                ) from None


def _row(row: Row, folder: Path | None) -> Entry | Failure:
    try:
        with row_faults():
            case = row.case()
            return case_features(
                row.extractor, case, CaseCache.of(folder, case) if folder else None
            )
    except InputError as error:
        return Failure(row.number, row.file, str(error))


def _in_batches(features: FeatureSet, rows: list[Row], jobs: int, cache: Path | None) -> _Stream:
    # Threads share one copy of the network, and one GPU.
    batches = [rows[start : start + BATCH] for start in range(0, len(rows), BATCH)]
    with ThreadPoolExecutor(jobs) as pool:
        for outcomes in in_order(pool, partial(_batch, features, cache), batches, jobs + 1):
            yield from outcomes


def _batch(features: FeatureSet, folder: Path | None, rows: list[Row]) -> list[Entry | Failure]:
    assert features.batches is not None
    outcomes: dict[int, Entry | Failure] = {}
    inputs, waiting = [], []
    for at, row in enumerate(rows):
        try:
            with row_faults():
                case = row.case()
                cache = CaseCache.of(folder, case) if folder else None
                if entry := cache and cache.get(features):
                    outcomes[at] = entry
                    continue
                sample = features.load(case)
                inputs.append(features.batches.prepare(sample))
                waiting.append((at, _digest(features.content(sample)), cache))
        except InputError as error:
            outcomes[at] = Failure(row.number, row.file, str(error))
    results = features.batches.run(inputs) if inputs else []
    for (at, digest, cache), values in zip(waiting, results, strict=True):
        outcomes[at] = digest, named(features, values)
        if cache:
            cache.put(features, outcomes[at])
    return [outcomes[at] for at in range(len(rows))]


def _digest(content: np.ndarray) -> str:
    digest = hashlib.sha256(json.dumps(content.shape).encode())
    digest.update(np.ascontiguousarray(content).data)
    return f"h{digest.hexdigest()[:24]}"  # The letter keeps spreadsheets from seeing a number.
