"""Measuring rows, in processes or, for networks, in threads, with a cache by the files' content."""

import gzip
import hashlib
import json
import re
import warnings
import zlib
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from automed.data.extracted import Failure
from automed.errors import InputError
from automed.files import write_bytes
from automed.imaging.extractor import READING, Extractor, Part
from automed.imaging.feature_set import Details, FeatureSet, ImageInput, last_correction
from automed.imaging.io.volumes import data_file
from automed.imaging.loading import reading_once
from automed.imaging.rows import ManifestRow, row_faults
from automed.processes import WorkerDied, in_order, results_in_order, worker_processes

_LARGE = 1_000_000  # Bytes.

BATCH = 8
_OF_MASK_ALONE = re.compile(r"outline_|morph_(?!com(_px)?$|integ_int|moran_i|geary_c)")


@dataclass(frozen=True)
class FeatureCache:
    """One input's cached features, by feature set. They hold no names and no pixels."""

    folder: Path
    key: str

    @classmethod
    def of(cls, folder: Path, given: ImageInput) -> "FeatureCache":
        inputs = vars(given).copy()
        if given.series and isinstance(given.image, Path):
            from automed.imaging.io.headers import series_files  # Slow to import.

            inputs["image"] = sorted(map(_file_digest, series_files(given.image, given.series)))
        settings = [_digest(v) if isinstance(v, Path) else v for v in inputs.values()]
        if isinstance(given.mask, Path) and given.mask.suffix.lower() == ".json":
            settings.append(str(given.image))  # A COCO file finds the image by its name.
        return cls(folder, hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:32])

    def get(self, features: FeatureSet) -> Any:
        try:
            return json.loads(gzip.decompress(self._path(features).read_bytes()))
        except (OSError, EOFError, ValueError, zlib.error):
            return None  # Absent or damaged: it is computed again.

    def put(self, features: FeatureSet, entry: Any) -> None:
        try:
            write_bytes(self._path(features), gzip.compress(json.dumps(entry).encode(), 1))
        except OSError as error:
            # The features are still good, so the row is kept.
            message = f"The cache {self.folder} cannot be written ({error.strerror})."
            warnings.warn(f"{message} A stopped extraction will start again.", stacklevel=1)

    def _path(self, features: FeatureSet) -> Path:
        definition = f"{READING} {features.name} {features.version}{features.settings}"
        return (
            self.folder
            / hashlib.sha256(definition.encode()).hexdigest()[:12]
            / f"{self.key}.json.gz"
        )


def _digest(path: Path) -> str:
    if path.is_dir():
        parts = sorted(_digest(file) for file in path.rglob("*") if file.is_file())
        return hashlib.sha256("".join(parts).encode()).hexdigest()
    if voxels := data_file(path):  # Two patients' headers can be the same.
        return _file_digest(path) + _file_digest(voxels)
    status = path.stat()
    if status.st_size > _LARGE:
        return _remembered_digest(path, status.st_mtime_ns, status.st_size)
    return _file_digest(path)


@lru_cache(maxsize=8)  # One COCO file or one scan may serve many rows.
def _remembered_digest(path: Path, *version: int) -> str:
    return _file_digest(path)


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Measurement(NamedTuple):
    digest: str  # Equal for equal pixels.
    details: Details
    values: dict[str, float]


_Stream = Generator[Measurement | Failure, None, None]


def sample_features(features: FeatureSet, sample: Any) -> dict[str, float]:
    """One loaded sample's features, under the names that they have in a table."""
    return named(features, features.features(sample))


def named(features: FeatureSet, values: dict[str, float]) -> dict[str, float]:
    return {f"{features.name}.{name}": float(value) for name, value in values.items()}


def measure_input(
    extractor: Extractor, given: ImageInput, cache: FeatureCache | None = None
) -> Measurement:
    samples: dict[Callable, Any] = {}
    entries = []
    for features in extractor.feature_sets():
        entry = _cached(cache, features)
        if entry is None:
            if features.load not in samples:
                sample = features.load(given)
                samples[features.load] = sample, _described(features, sample)
            sample, description = samples[features.load]
            entry = description._replace(values=sample_features(features, sample))
            if cache:
                cache.put(features, entry)
        entries.append(entry)
    return _as_trained(extractor, _joined(entries))


def measure_rows(
    rows: list[ManifestRow], jobs: int, cache: Path | None
) -> Iterator[Measurement | Failure]:
    """Each row's measurement or failure, in order. The networks' features come last."""
    extractor = rows[0].extractor
    if extractor.is_single:
        yield from _measure_images([[row] for row in rows], jobs, cache)
        return
    parts = list(extractor.parts())
    with closing(_measure_images([row.parts() for row in rows], jobs, cache)) as outcomes:
        for measured in zip(*[outcomes] * len(parts), strict=True):
            failure = next((each for each in measured if isinstance(each, Failure)), None)
            yield failure or _as_one_row(extractor, parts, measured)


def _as_one_row(extractor: Extractor, parts: list[Part], measured: Sequence[Any]) -> Measurement:
    """Each feature gets its region's and sequence's names. A shared mask's shape is given once."""
    values: dict[str, float] = {}
    for name, _ in extractor.sets:
        for part, each in zip(parts, measured, strict=True):
            for column, value in each.values.items():
                if (tag := column.removeprefix(f"{name}.")) == column:
                    continue
                words = [part.region, part.sequence, tag]
                if part.shares_mask and _OF_MASK_ALONE.match(tag):
                    words = [part.region, tag]
                values.setdefault(f"{name}.{'_'.join(filter(None, words))}", value)
    notes = tuple(dict.fromkeys(note for each in measured for note in each.details.notes))
    doubts = tuple(dict.fromkeys(doubt for each in measured for doubt in each.details.doubts))
    return Measurement(
        measured[0].digest, measured[0].details._replace(notes=notes, doubts=doubts), values
    )


def _measure_images(rows: list[list[ManifestRow]], jobs: int, cache: Path | None) -> _Stream:
    """The outcome of each part of each row."""
    sets = rows[0][0].extractor.feature_sets()
    every = [part for row in rows for part in row]
    streams = [_in_batches(each, every, jobs, cache) for each in sets if each.batches]
    if formulas := tuple((each.name, each.version) for each in sets if not each.batches):
        only = [
            [replace(part, extractor=replace(part.extractor, sets=formulas)) for part in row]
            for row in rows
        ]
        streams.insert(0, _one_by_one(only, jobs, cache))
    with ExitStack() as running:
        for by_set in zip(*(running.enter_context(closing(s)) for s in streams), strict=True):
            failure = next((each for each in by_set if isinstance(each, Failure)), None)
            yield failure or _joined(by_set)


def _joined(entries: Sequence) -> Measurement:
    values = {name: value for entry in entries for name, value in entry.values.items()}
    return entries[0]._replace(values=values)


def _described(features: FeatureSet, sample: Any) -> Measurement:
    return Measurement(_content_digest(features.content(sample)), features.details(sample), {})


def _cached(cache: FeatureCache | None, features: FeatureSet) -> Measurement | None:
    entry = cache and cache.get(features)
    if not entry:
        return None
    return Measurement(entry[0], Details(*entry[1]), entry[2])


def _as_trained(extractor: Extractor, measurement: Measurement) -> Measurement:
    if extractor.volumes is not None and extractor.volumes != measurement.details.is_volume:
        if extractor.volumes:
            kinds = ("a 2D image", "volumes")
        else:
            kinds = ("a volume", "2D images")
        raise InputError("It is {}, and the model learned from {}.".format(*kinds))
    for note in measurement.details.notes:
        if last_correction([note]) > extractor.reading:
            raise InputError(
                f"{note}. The model was trained with an earlier automed, which did not do that, so "
                "its prediction could be wrong. Extract the training images and search again."
            )
    return measurement


def _one_by_one(rows: list[list[ManifestRow]], jobs: int, cache: Path | None) -> _Stream:
    if min(jobs, len(rows)) == 1:
        for row in rows:
            yield from _parts(row, cache)
        return
    with worker_processes(min(jobs, len(rows))) as workers:
        outcomes = results_in_order(workers, [partial(_parts, row, cache) for row in rows])
        for row in rows:
            try:
                yield from next(outcomes)
            except WorkerDied:
                raise InputError(
                    f"A worker died twice at row {row[0].number}, from too little memory or "
                    "a damaged file. Run again with fewer --jobs, or without that file."
                ) from None


def _parts(parts: list[ManifestRow], folder: Path | None) -> list[Measurement | Failure]:
    with reading_once():
        return [_row(part, folder) for part in parts]


def _row(row: ManifestRow, folder: Path | None) -> Measurement | Failure:
    try:
        with row_faults():
            given = row.image_input()
            return measure_input(
                row.extractor, given, FeatureCache.of(folder, given) if folder else None
            )
    except InputError as error:
        return Failure(row.number, row.file, str(error))


def _in_batches(
    features: FeatureSet, rows: list[ManifestRow], jobs: int, cache: Path | None
) -> _Stream:
    # Threads share one copy of the network, and one GPU.
    batches = [rows[start : start + BATCH] for start in range(0, len(rows), BATCH)]
    with ThreadPoolExecutor(jobs) as pool:
        for outcomes in in_order(pool, partial(_batch, features, cache), batches, jobs + 1):
            yield from outcomes


def _batch(
    features: FeatureSet, folder: Path | None, rows: list[ManifestRow]
) -> list[Measurement | Failure]:
    assert features.batches is not None
    outcomes: dict[int, Measurement | Failure] = {}
    inputs, waiting = [], []
    for at, row in enumerate(rows):
        try:
            with row_faults():
                given = row.image_input()
                cache = None
                if folder:
                    cache = FeatureCache.of(folder, given)
                if entry := _cached(cache, features):
                    outcomes[at] = _as_trained(row.extractor, entry)
                    continue
                sample = features.load(given)
                description = _as_trained(row.extractor, _described(features, sample))
                inputs.append(features.batches.prepare(sample))
                waiting.append((at, description, cache))
        except InputError as error:
            outcomes[at] = Failure(row.number, row.file, str(error))
    results = []
    if inputs:
        results = features.batches.run(inputs)
    for (at, description, cache), values in zip(waiting, results, strict=True):
        outcomes[at] = description._replace(values=named(features, values))
        if cache:
            cache.put(features, outcomes[at])
    return [outcomes[at] for at in range(len(rows))]


def _content_digest(content: np.ndarray) -> str:
    digest = hashlib.sha256(json.dumps(content.shape).encode())
    digest.update(np.ascontiguousarray(content).data)
    return f"h{digest.hexdigest()[:24]}"  # The letter keeps spreadsheets from seeing a number.
