"""A manifest is a table with a row for each image."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd

from automed.errors import InputError
from automed.tables.names import listing
from automed.tables.reading import read_table


@dataclass(frozen=True, eq=False)
class Manifest:
    name: str
    table: pd.DataFrame  # Text cells. The index is the row number that the user sees.
    root: Path  # Paths in the table are relative to this folder.
    target: str | None = None
    positive: str | None = None
    group: str | None = None
    id: str | None = None
    test: pd.Series | None = None  # True for the official test rows, indexed like the table.
    notes: tuple[str, ...] = ()
    question: str = ""  # What a folder left in doubt. Those cells are empty.
    needs_region: bool = False  # Whether most of a folder's masks hold several regions.


SERIES_MARK = "::"  # In a manifest's cell, between a folder and the UID of one of its series.
CHOICES = "choices"  # The column that lists what an empty cell could hold.


@dataclass(frozen=True)
class Finding:
    """What to look for in a folder of scans, and how.

    With ``may_be_classes``, volumes with no mask, or beside NAME_mask, are read as 2D images are.
    """

    region: str | None = None
    series: str | None = None
    may_be_classes: bool = True
    jobs: int = 1
    progress: Callable[[int, int], None] = lambda done, total: None


_CBIS_DDSM = "https://www.cancerimagingarchive.net/collection/cbis-ddsm/"
_DDTI = "http://cimalab.unal.edu.co/applications/thyroid/"
_BREAKHIS = (
    "https://web.inf.ufpr.br/vri/databases/breast-cancer-histopathological-database-breakhis/"
)
_MAGNIFIED = {"40x": 1995, "100x": 2081, "200x": 2013, "400x": 1820}

# Name: description, address of the download, loader.
_COHORTS = {
    "ddti": ("Thyroid ultrasound with outlines and TI-RADS grades", _DDTI, "nodules"),
    "cbis-ddsm": ("Mammography crops of calcifications", _CBIS_DDSM, "calcifications"),
    "cbis-ddsm-mass": ("Mammography crops of masses", _CBIS_DDSM, "masses"),
    "breakhis": ("Breast pathology; --target subtype for 8 classes", _BREAKHIS, "slides"),
} | {
    f"breakhis-{times}": (f"Only its {times.upper()} images", _BREAKHIS, f"at_{times}")
    for times in _MAGNIFIED
}
_ROWS = {"ddti": 459, "cbis-ddsm": 1872, "cbis-ddsm-mass": 1696, "breakhis": 7909}
_ROWS |= {f"breakhis-{times}": rows for times, rows in _MAGNIFIED.items()}
COHORTS = {name: description for name, (description, _, _) in _COHORTS.items()}


def is_whole_cohort(name: str, rows: int) -> bool:
    """Whether a download is complete enough to be compared with published figures."""
    return name in _ROWS and rows >= 0.95 * _ROWS[name]


def open_manifest(
    source: str,
    data: Path | None = None,
    sheet: str | None = None,
    active: bool = False,
    finding: Finding | None = None,
) -> Manifest:
    """Open a manifest file, a folder of scans or of classes, or a public cohort by name.

    ``data`` is a cohort's download, or the folder that a manifest file's paths start from.
    With ``active``, a workbook's sheet that was in front is tried first.
    """
    if data is not None and not data.is_dir():
        raise InputError(f"{data} is not a folder. Give --data the folder that holds the images.")
    if source in _COHORTS:
        _, address, loader = _COHORTS[source]
        if data is None:
            raise InputError(
                f"{source} is not shipped with automed. Download it from {address} "
                "and give its folder as --data DIR."
            )
        return _load(loader, data)
    path = Path(source)
    if path.is_dir():
        return resolve_name("automed.imaging.finding.folder:folder_manifest")(
            path, finding or Finding()
        )
    if not path.exists():
        raise InputError(
            f"{source} does not exist. Give a manifest file, a folder of images, or "
            f"one of {', '.join(COHORTS)}."
        )
    return Manifest(path.stem, read_table(path, sheet, active=active), data or path.parent)


def _load(loader: str, folder: Path) -> Manifest:
    return resolve_name(f"automed.imaging.cohorts:{loader}")(folder)


def numbered(rows: list[dict[str, str | None]]) -> pd.DataFrame:
    """A loader's rows as a table of text, counted from 1."""
    return pd.DataFrame(rows, index=range(1, len(rows) + 1), dtype="str")


def left_out(what: str, names: Sequence[str]) -> tuple[str, ...]:
    """A note on what a loader could not use, or no note."""
    if not names:
        return ()
    return (f"Left out {what} ({len(names)}): {listing(names, 8)}.",)
