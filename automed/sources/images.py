"""Measuring a manifest's images for a command, and reporting the rows that failed."""

from functools import partial
from pathlib import Path

import pandas as pd

from automed.files import WORKING, write_csv
from automed.imaging.extraction import Extraction, extract
from automed.imaging.extractor import Extractor
from automed.imaging.manifest import Manifest
from automed.imaging.measuring import Failure
from automed.imaging.settings import read_settings
from automed.observer import Observer
from automed.options import ImageOptions

_FAILURES_SHOWN = 10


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
        failed, rows = len(extraction.failures), len(manifest.table)
        observer.warn(f"{failed:,} of the {rows:,} rows of {manifest.name} have no features.")
    return extraction


def write_failures(path: Path, failures: list[Failure], observer: Observer) -> None:
    if failures:
        write_csv(path, pd.DataFrame(failures))
        observer.say(f"The rows that were left out are listed in {path}.")
    else:
        path.unlink(missing_ok=True)
