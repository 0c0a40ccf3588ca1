"""Measuring a manifest's images for any command, and ``automed extract``, which stops there."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from automed.data.extracted import Failure
from automed.files import WORKING, check_csv_output, write_csv
from automed.imaging.extraction import Extraction, extract
from automed.imaging.extractor import Extractor
from automed.imaging.manifest import Manifest, open_manifest
from automed.imaging.settings import read_settings
from automed.observer import Observer
from automed.options import ImageOptions

_FAILURES_SHOWN = 10


def extract_table(
    source: str, out: Path, preview: bool, options: ImageOptions, observer: Observer
) -> None:
    check_csv_output(out, Path(source))
    manifest = open_manifest(source, options.data, options.sheet)
    for note in manifest.table.attrs.get("notes", []):
        observer.warn(note)
    extraction = measure(manifest, extractor_for(options), options.n_jobs, observer)
    write_csv(out, extraction.table)
    observer.say(f"Wrote the features of {len(extraction.table):,} images to {out}.")
    write_failures(out.with_suffix(".failures.csv"), extraction.failures, observer)
    if preview:
        from automed.imaging.preview import write_preview

        sheet = out.with_suffix(".preview.png")
        write_preview(manifest, extraction.extractor, sheet)
        observer.say(f"Drew the images with their outlines in {sheet}.")


def extractor_for(options: ImageOptions) -> Extractor:
    given = options.model_dump(include={"image", "mask", "spacing", "up", "front", "region"})
    if options.settings:
        given["settings"], given["label"] = read_settings(options.settings)
    return Extractor.create(options.features or "radiomics", **given)


def measure(
    manifest: Manifest, extractor: Extractor, n_jobs: int, observer: Observer
) -> Extraction:
    """Extract features with the working folder's cache, and warn of rows that are left out."""
    for note in manifest.notes:
        observer.say(note)
    progress = partial(observer.advance, "Extracting")
    extraction = extract(manifest, extractor, n_jobs, WORKING / "features", progress)
    for note in extraction.notes:
        observer.say(note)
    for failure in extraction.failures[:_FAILURES_SHOWN]:
        observer.warn(str(failure))
    if extraction.failures:
        failed = len(extraction.failures)
        rows = len(manifest.table)
        observer.warn(f"{failed:,} of the {rows:,} rows of {manifest.name} have no features.")
    return extraction


def write_failures(path: Path, failures: Sequence[Failure], observer: Observer) -> None:
    if failures:
        write_csv(path, pd.DataFrame(failures))
        observer.say(f"The rows that were left out are listed in {path}.")
    else:
        path.unlink(missing_ok=True)
