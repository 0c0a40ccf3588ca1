"""A region of a 3D mask: a label map, a Slicer segmentation, DICOM SEG or RTSTRUCT."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydicom import Dataset

from automed.errors import InputError
from automed.imaging.io.matching import Outlines, empty_mask
from automed.imaging.io.picture import NOT_AN_IMAGE
from automed.imaging.io.series import SEGMENTATIONS, dicom_files, is_multiframe_scan, only_series
from automed.imaging.io.volumes import format_of, read_volume_file
from automed.imaging.region import Image, bounding_box, check_voxels
from automed.quiet import decoding
from automed.tables.names import listing

_MOST_LABELS = 300
_CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")


class _Part(NamedTuple):
    number: int
    name: str = ""
    layer: int = 0

    def __str__(self) -> str:
        if self.name:
            return f"{self.name} ({self.number})"
        return str(self.number)


def read_segmentation(path: Path, region: str | None) -> Image | Outlines:
    """The chosen region as true and false, on the mask's own grid, or as outlines.

    Parameters
    ----------
    path : Path
    region : str or None
        A name or a label, or several joined by ``+``. Needed if the mask holds more than one.

    Returns
    -------
    Image or Outlines
    """
    if format_of(path):
        labels, header = read_volume_file(path, is_scan=False)
        return _labelled(labels, _slicer_segments(header), region)
    with decoding(NOT_AN_IMAGE):
        found = [file for file in dicom_files(path) if file.get("Modality") in SEGMENTATIONS]
        if len(found) > 1:
            raise InputError(f"It is a folder with {len(found)} segmentations. Name one file.")
        if found and found[0].Modality == "SEG":
            return _segment(found[0], region)
        if found:
            return _structure(found[0], region)
    if not path.is_dir() and not is_multiframe_scan(path):
        raise InputError(
            "The image is a volume, and this is not a 3D mask. Give NIfTI, NRRD, MetaImage, "
            "DICOM SEG or RTSTRUCT."
        )
    return _labelled(only_series(path).image(), [], region)


def _chosen(parts: Sequence[_Part], region: str | None) -> list[_Part]:
    if not parts:
        raise empty_mask()
    # A name cannot be checked against a plain black and white mask.
    is_plain = len(parts) == 1 and not parts[0].name
    if not region or (is_plain and (region == "1" or not region.isdecimal())):
        if len(parts) > 1:
            raise InputError(
                f"It holds {len(parts)} regions: {listing(parts, 30)}. Choose one with --region."
            )
        return list(parts)
    chosen = []
    for word in [region] if _matches(parts, region) else region.split("+"):
        matches = _matches(parts, word)
        if len(matches) != 1:
            raise InputError(
                f"It holds {len(matches) or 'no'} regions called {word.strip()!r}. Choose with "
                f"--region from {listing(parts, 30)}."
            )
        chosen += matches
    return chosen


def _matches(parts: Sequence[_Part], word: str) -> list[_Part]:
    word = word.strip().casefold()
    named = [part for part in parts if part.name.strip().casefold() == word]
    return named or [part for part in parts if str(part.number) == word]


def _labelled(labels: Image, segments: list[_Part], region: str | None) -> Image:
    """Only the box that holds labels is compared, as a mask is mostly empty."""
    values = labels.values
    if values.ndim > 3 and not segments:
        raise InputError("It has colours or several values a voxel. Save it as a label map.")
    marked = (values if values.ndim == 3 else values.max(axis=3)) != 0
    if not marked.any():
        raise empty_mask()
    box = bounding_box(marked)
    if values.ndim > 3:
        layers = values[box]
    else:
        layers = values[box][..., None]
    parts = segments or _labels_present(values[box], marked[box])
    chosen = _chosen(parts, region)
    if len(parts) > 1:
        marked[box] = np.any([layers[..., part.layer] == part.number for part in chosen], axis=0)
    return replace(labels, values=marked)


def _labels_present(values: np.ndarray, marked: np.ndarray) -> list[_Part]:
    present = values.max(keepdims=True).ravel()
    if np.count_nonzero(values == present[0]) != np.count_nonzero(marked):
        present = np.unique(values[marked])
    if len(present) > _MOST_LABELS or (len(present) > 1 and (present % 1 != 0).any()):
        raise InputError(
            f"It has {len(present):,} different values, so it is an image or a map of "
            "probabilities. Give a mask of whole-numbered labels."
        )
    return [_Part(round(label)) for label in present.tolist()]


def _slicer_segments(header: dict[str, str]) -> list[_Part]:
    """Old files state neither label nor layer: each segment then has a layer of its own."""
    segments: list[_Part] = []
    while f"{(key := f'Segment{len(segments)}')}_Name" in header:
        label = header.get(f"{key}_LabelValue", 1)
        layer = header.get(f"{key}_Layer", len(segments))
        segments.append(_Part(int(label), header[f"{key}_Name"], int(layer)))
    return segments


def _segment(file: Dataset, region: str | None) -> Image:
    import highdicom

    check_voxels((file.Columns, file.Rows, int(file.get("NumberOfFrames") or 1)))
    background = (0, file.get("PixelPaddingValue"))
    parts = [
        _Part(int(each.SegmentNumber), str(each.get("SegmentLabel") or ""))
        for each in file.SegmentSequence
        if each.SegmentNumber not in background
    ]
    numbers = [part.number for part in _chosen(parts, region)]
    volume = highdicom.seg.segread(file.filename).get_volume(segment_numbers=numbers)
    marked = volume.array.max(axis=3) >= 0.5  # A fractional segment holds probabilities.
    affine = volume.affine[:3]
    return Image.placed(marked, affine[:, 3], affine[:, :3].T, file.get("FrameOfReferenceUID"))


def _structure(file: Dataset, region: str | None) -> Outlines:
    outlines = {
        int(each.ReferencedROINumber): [
            contour
            for contour in each.get("ContourSequence") or []
            if contour.get("ContourGeometricType") in _CLOSED
        ]
        for each in file.get("ROIContourSequence") or []
    }
    about = {int(each.ROINumber): each for each in file.get("StructureSetROISequence") or []}
    parts = [
        _Part(number, str(each.get("ROIName") or ""))
        for number, each in about.items()
        if outlines.get(number)  # Not a point, such as the isocentre.
    ]
    chosen = _chosen(parts, region)
    structures = [list(map(_points, outlines[part.number])) for part in chosen]
    return Outlines(structures, about[chosen[0].number].get("ReferencedFrameOfReferenceUID"))


def _points(contour: Dataset) -> np.ndarray:
    # pydicom would make an object of each number, which takes many times as long.
    stored = contour.get_item("ContourData").value
    if isinstance(stored, bytes):
        numbers = stored.strip(b"\0 ").split(b"\\")
    else:
        numbers = stored
    return np.array(numbers, dtype=float).reshape(-1, 3)
