"""``automed manifest``, and how any command opens a manifest or a folder of scans."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from automed.errors import InputError
from automed.files import check_csv_output, write_csv
from automed.imaging.extractor import Extractor
from automed.imaging.manifest import CHOICES, SERIES_MARK, Finding, Manifest, open_manifest
from automed.observer import Observer
from automed.options import ImageOptions
from automed.processes import process_count
from automed.tables.names import counted, listing


def finding_for(
    options: ImageOptions, observer: Observer, like: Extractor | None = None
) -> Finding:
    """``like`` is a model's extractor, whose choices hold unless others are given."""
    region, series = options.region, options.series
    if like:
        region, series = region or like.region, series or like.series
    return Finding(
        region,
        series,
        may_be_classes=not (options.join or series or (like and like.sequences)),
        jobs=process_count(options.n_jobs),
        progress=partial(observer.advance, "Reading headers"),
    )


def check_is_clear(manifest: Manifest) -> None:
    """Ask all that a folder leaves in doubt, before anything is measured."""
    questions = []
    if manifest.question:
        questions += [
            manifest.question,
            "To choose for each patient, run automed manifest on the folder, and fill the empty "
            "cells. A second lesion needs a copy of its row.",
        ]
    if manifest.needs_region:
        questions.append("Most masks hold several regions. Choose from those above with --region.")
    if questions:
        raise InputError(" ".join(questions))


def check_join(manifest: Manifest, options: ImageOptions) -> None:
    """Where hospitals have their own numbers, one row of a table must not go to two people."""
    table = manifest.table
    if not options.join or options.on or not {"patient", "folder"} <= set(table):
        return
    folders = table.groupby("patient")["folder"].nunique()
    if len(shared := folders.index[folders > 1]):
        raise InputError(
            f"The patients {listing(shared)} are in several folders. If they are different people, "
            'name both columns of the joined file: --on "patient,folder=ID,HOSPITAL". If they are '
            'the same, use --on "patient=ID".'
        )


def write_manifest(folder: Path, out: Path, options: ImageOptions, observer: Observer) -> list[str]:
    """Write the folder's manifest. Returns the flags that measuring it will need."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the one that holds the scans.")
    if out.exists():
        raise InputError(
            f"{out} exists, and may hold your edits. Delete it, or give another --out."
        )
    check_csv_output(out, "image")
    finding = replace(finding_for(options, observer), may_be_classes=False)
    manifest = open_manifest(str(folder), finding=finding)
    for note in manifest.notes:
        observer.say(note)
    table = manifest.table
    for column in table.filter(regex="^(image|mask)"):
        table[column] = table[column].map(partial(_from, out.parent, folder), na_action="ignore")
    write_csv(out, table)
    observer.say(f"Wrote {counted(len(table), 'row')} to {out}. Check them.")
    if manifest.question:
        observer.warn(f"{manifest.question} Their cells are empty: fill them from '{CHOICES}'.")
    if options.region or manifest.needs_region:
        return ["--region", options.region or "NAME"]
    return []


def _from(start: Path, root: Path, cell: str) -> str:
    name, mark, series = cell.partition(SERIES_MARK)
    path = (root / name).absolute()
    with suppress(ValueError):  # On Windows, no path leads to another drive.
        path = Path(os.path.relpath(path, start))
    return path.as_posix() + mark + series
