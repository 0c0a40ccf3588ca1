"""The few fields by which many DICOM files are sorted into series, read without their pixels."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pydicom.filereader import read_partial
from pydicom.tag import Tag

from automed.errors import InputError
from automed.imaging.io.picture import NOT_AN_IMAGE
from automed.quiet import decoding

_FIELDS: list[int] = [
    Tag(keyword)
    for keyword in (
        "ImageType",
        "SOPInstanceUID",
        "Modality",
        "SeriesInstanceUID",
        "ImagePositionPatient",
        "NumberOfFrames",
    )
]
_LAST_FIELD = int(_FIELDS[-1])


class Header(NamedTuple):
    """As text. ``position`` has x, y and z with backslashes between."""

    kind: str
    uid: str
    modality: str
    series: str
    position: str
    frames: str

    @property
    def is_slice(self) -> bool:
        return bool(self.position) and "LOCALIZER" not in self.kind and self.modality != "RTDOSE"


def is_dicom(start: bytes) -> bool:
    """Old files lack the signature."""
    return start[128:132] == b"DICM" or start.startswith(b"\x08\0")


def read_header(path: Path) -> Header | None:
    """None for a file that is not DICOM, or is damaged."""
    with path.open("rb") as file:
        if not is_dicom(file.read(132)):
            return None
        file.seek(0)
        try:
            with decoding(NOT_AN_IMAGE):
                found = read_partial(file, _is_past, force=True, specific_tags=_FIELDS)
        except InputError:
            return None
    # The raw bytes, since converting them would take as long as reading them.
    values = (getattr(found.get_item(tag), "value", None) or b"" for tag in _FIELDS)
    return Header(*(value.decode("latin-1").strip("\0 ") for value in values))


def _is_past(tag: int, representation: str | None, length: int) -> bool:
    return int(tag) > _LAST_FIELD


def series_files(path: Path, series: str | None) -> list[Path]:
    """The files of one series in a folder or, without a ``series``, the path itself."""
    if series is None:
        return [path]
    if not (files := _by_series(path, path.stat().st_mtime_ns).get(series)):
        raise InputError(f"{path} no longer holds that series. Run automed manifest again.")
    return files


@lru_cache(maxsize=4)  # One folder may hold every patient's slices.
def _by_series(folder: Path, version: int) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for path in sorted(folder.rglob("*")):
        if path.is_file() and (header := read_header(path)):
            files.setdefault(header.series, []).append(path)
    return files
