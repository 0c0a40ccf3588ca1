"""Measuring a manifest's images for any command, and ``automed extract``, which stops there."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from automed.data.extracted import EXTRACTION, Failure, doubted_rows
from automed.files import WORKING, check_csv_output, write_csv
from automed.imaging.extraction import Extraction, extract
from automed.imaging.extractor import Extractor
from automed.imaging.manifest import Manifest, open_manifest
from automed.imaging.settings import read_settings
from automed.observer import Observer
from automed.options import ImageOptions
from automed.processes import process_count
from automed.tables.names import counted, listing
from automed.workflows.manifest import check_is_clear, finding_for

# The options that say where a row's inputs are, which a later table may have elsewhere.
READING_OPTIONS = {"image", "mask", "spacing", "up", "front", "region", "series"}

FEATURE_CACHE = WORKING / "features"
_FAILURES_SHOWN = 10


def extract_table(
    source: str, out: Path, preview: bool, options: ImageOptions, observer: Observer
) -> None:
    check_csv_output(out, EXTRACTION, Path(source))
    manifest = open_manifest(
        source, options.data, options.sheet, finding=finding_for(options, observer)
    )
    for note in manifest.table.attrs.get("notes", []):
        observer.warn(note)
    extraction = measure(manifest, extractor_for(options), options.n_jobs, observer)
    write_csv(out, extraction.table)
    observer.say(f"Wrote the features of {counted(len(extraction.table), 'image')} to {out}.")
    write_failures(out.with_suffix(".failures.csv"), extraction.failures, observer)
    if preview:
        from automed.imaging.preview import write_preview

        first = out.with_suffix(".preview.png")
        jobs = process_count(options.n_jobs)
        doubts = {failure.row: () for failure in extraction.failures} | extraction.doubts
        sheets = write_preview(manifest, extraction.extractor, first, doubts, jobs)
        for done, (_, count) in enumerate(sheets, 1):
            observer.advance("Drawing", done, count)
        more = ""
        if count > 1:
            more = f" and {counted(count - 1, 'more sheet')} beside it"
        observer.say(f"Drew the images with their outlines in {first}{more}.")
    elif extraction.doubts:
        observer.say("--preview draws every mask, with the most suspicious first.")


def extractor_for(options: ImageOptions) -> Extractor:
    given = options.model_dump(include=READING_OPTIONS)
    given |= {"rings": tuple(sorted(set(options.ring))), "window": options.window or None}
    if options.settings:
        given["settings"], labels = read_settings(options.settings)
        given |= labels
    return Extractor.create(options.features or "radiomics", **given)


def measure(
    manifest: Manifest, extractor: Extractor, n_jobs: int, observer: Observer
) -> Extraction:
    """Extract features with the working folder's cache, and warn of rows that are left out."""
    for note in manifest.notes:
        observer.say(note)
    check_is_clear(manifest)
    progress = partial(observer.advance, "Extracting")
    extraction = extract(manifest, extractor, n_jobs, FEATURE_CACHE, progress)
    for note in extraction.notes:
        observer.say(note)
    files = extraction.table[
        extraction.extractor.masks[:1] or extraction.extractor.images[:1]
    ].iloc[:, 0]
    for doubt, rows in doubted_rows(extraction.table).items():
        named = listing(f"{row} ({files[row]})" for row in rows)
        observer.warn(f"{doubt}: {'row' if len(rows) == 1 else 'rows'} {named}.")
    for failure in extraction.failures[:_FAILURES_SHOWN]:
        observer.warn(str(failure))
    if extraction.failures:
        failed = len(extraction.failures)
        total = len(manifest.table)
        observer.warn(f"{failed:,} of the {total:,} rows of {manifest.name} have no features.")
    return extraction


def write_failures(path: Path, failures: Sequence[Failure], observer: Observer) -> None:
    if failures:
        write_csv(path, pd.DataFrame(failures))
        observer.say(f"The rows that were left out are listed in {path}.")
    else:
        path.unlink(missing_ok=True)
