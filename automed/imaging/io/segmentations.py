"""A region of a 3D mask: a label map, a Slicer segmentation, DICOM SEG or RTSTRUCT."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pydicom
from pydicom import Dataset

from automed.errors import InputError
from automed.imaging.io.attributes import numbers
from automed.imaging.io.matching import Outline, Outlines, Sparse, empty_mask, slice_distance
from automed.imaging.io.picture import NOT_AN_IMAGE
from automed.imaging.io.region_names import ALTERNATIVES, Segment, name_key, segments_of
from automed.imaging.io.series import SEGMENTATIONS, dicom_files, is_multiframe_scan, only_series
from automed.imaging.io.volumes import file_header, format_of, read_volume_file
from automed.imaging.region import Image, bounding_box, check_voxels, whole_labels
from automed.quiet import decoding
from automed.tables.names import listing

_MOST_LABELS = 300
_EXCLUSIVE = "CLOSEDPLANAR_XOR"


class Choice(NamedTuple):
    """The ``region`` to measure or, without it, the ``default`` one of a mask that has several."""

    region: str | None = None
    default: str | None = None


def read_segmentation(path: Path, region: Choice) -> Image | Sparse:
    """The chosen region as true and false, on the mask's own grid, or as outlines.

    Parameters
    ----------
    path : Path
    region : Choice
        A name or a label, several joined by ``+``, or several spellings with ``|`` between.

    Returns
    -------
    Image or Sparse
    """
    if format_of(path):
        labels, header = read_volume_file(path, is_scan=False)
        if float(header.get("scl_slope", 0)) not in (0, 1):
            for plane in labels.values:
                plane[:] = whole_labels(plane)
        return _labelled(labels, segments_of(header), region)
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


def region_names(path: Path) -> list[str]:
    """The names of a mask's regions, from its header. A plain label map has none."""
    if format_of(path):
        return [part.name for part in segments_of(file_header(path))]
    with decoding(NOT_AN_IMAGE):
        found = (file for file in dicom_files(path) if file.get("Modality") in SEGMENTATIONS)
        return [name for file in found for name in dicom_region_names(file)]


def dicom_region_names(file: Dataset) -> list[str]:
    if file.Modality == "SEG":
        return [part.name for part in _segments(file)]
    return [part.name for part in _structures(file)[0]]


def _chosen(parts: Sequence[Segment], choice: Choice) -> list[Segment]:
    if not parts:
        raise empty_mask()
    region = choice.region
    if not region and len(parts) > 1:
        region = choice.default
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


def _matches(parts: Sequence[Segment], word: str) -> list[Segment]:
    """Those with the first spelling that any has."""
    for spelling in map(str.strip, word.casefold().split(ALTERNATIVES)):
        found = (
            [part for part in parts if part.name.strip().casefold() == spelling]
            or [part for part in parts if str(part.number) == spelling]
            or [part for part in parts if part.name and name_key(part.name) == name_key(spelling)]
        )
        if found:
            return found
    return []


def _labelled(labels: Image, segments: list[Segment], region: Choice) -> Image:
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


def _labels_present(values: np.ndarray, marked: np.ndarray) -> list[Segment]:
    present = values.max(keepdims=True).ravel()
    if np.count_nonzero(values == present[0]) != np.count_nonzero(marked):
        present = np.unique(values[marked])
    if len(present) > _MOST_LABELS or (len(present) > 1 and (present % 1 != 0).any()):
        raise InputError(
            f"It has {len(present):,} different values, so it is an image or a map of "
            "probabilities. Give a mask of whole-numbered labels."
        )
    return [Segment(round(label)) for label in present.tolist()]


def _segments(file: Dataset) -> list[Segment]:
    background = (0, file.get("PixelPaddingValue"))
    return [
        Segment(int(each.SegmentNumber), str(each.get("SegmentLabel") or ""))
        for each in file.SegmentSequence
        if each.SegmentNumber not in background
    ]


class _Segments(NamedTuple):
    file: Dataset
    numbers: list[int]

    def on(self, image: Image) -> Image:
        import highdicom

        with decoding(NOT_AN_IMAGE):
            file = pydicom.dcmread(self.file.filename)
            slice_ids = source_slices(file)
            shared = file.SharedFunctionalGroupsSequence[0]
            notes: tuple[str, ...] = ()
            for measures in shared.get("PixelMeasuresSequence") or []:
                if not measures.get("SpacingBetweenSlices"):
                    distance, notes = slice_distance(*_frame_places(file), slice_ids, image)
                    measures.SpacingBetweenSlices = round(distance, 6)
            segments = highdicom.seg.Segmentation.from_dataset(file, copy=False)
            volume = segments.get_volume(segment_numbers=self.numbers)
        marked = volume.array.max(axis=3) >= 0.5  # A fractional segment holds probabilities.
        affine = volume.affine[:3]
        mask = Image.placed(marked, affine[:, 3], affine[:, :3].T, file.get("FrameOfReferenceUID"))
        return replace(mask, slice_ids=slice_ids, notes=notes)


def _frame_places(file: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's corner, and their normal."""
    frames = file.PerFrameFunctionalGroupsSequence
    corners = [numbers(each.PlanePositionSequence[0], "ImagePositionPatient") for each in frames]
    planes = (
        each.get("PlaneOrientationSequence")
        for each in (file.SharedFunctionalGroupsSequence[0], frames[0])
    )
    cosines = numbers(next(filter(None, planes))[0], "ImageOrientationPatient")
    return np.array(corners), np.cross(cosines[:3], cosines[3:])


def source_slices(file: Dataset) -> frozenset[str]:
    """The UIDs of the slices that a DICOM SEG or RTSTRUCT says it was drawn on."""
    images = [
        image
        for series in file.get("ReferencedSeriesSequence") or []
        for image in series.get("ReferencedInstanceSequence") or []
    ]
    for frame in file.get("PerFrameFunctionalGroupsSequence") or []:
        for derivation in frame.get("DerivationImageSequence") or []:
            images += derivation.get("SourceImageSequence") or []
    for structure in file.get("ROIContourSequence") or []:
        for contour in structure.get("ContourSequence") or []:
            images += contour.get("ContourImageSequence") or []
    return _uids(images)


def _uids(images: Iterable[Dataset]) -> frozenset[str]:
    return frozenset(filter(None, (image.get("ReferencedSOPInstanceUID") for image in images)))


def _segment(file: Dataset, region: Choice) -> _Segments:
    check_voxels((file.Columns, file.Rows, int(file.get("NumberOfFrames") or 1)))
    return _Segments(file, [part.number for part in _chosen(_segments(file), region)])


def _structures(file: Dataset) -> tuple[list[Segment], dict[int, Dataset]]:
    """Those with outlines, unlike a point such as the isocentre, and each one's contours."""
    drawn = {
        int(each.ReferencedROINumber): each
        for each in file.get("ROIContourSequence") or []
        if any(map(_is_closed, each.get("ContourSequence") or []))
    }
    parts = [
        Segment(int(each.ROINumber), str(each.get("ROIName") or ""))
        for each in file.get("StructureSetROISequence") or []
        if each.ROINumber in drawn
    ]
    return parts, drawn


def _is_closed(contour: Dataset) -> bool:
    return contour.get("ContourGeometricType") in ("CLOSED_PLANAR", _EXCLUSIVE)


def _structure(file: Dataset, region: Choice) -> Outlines:
    parts, drawn = _structures(file)
    chosen = [part.number for part in _chosen(parts, region)]
    contours = [list(filter(_is_closed, drawn[number].ContourSequence)) for number in chosen]
    about = next(each for each in file.StructureSetROISequence if each.ROINumber == chosen[0])
    return Outlines(
        [
            [Outline(_points(c), c.ContourGeometricType == _EXCLUSIVE) for c in each]
            for each in contours
        ],
        about.get("ReferencedFrameOfReferenceUID"),
        _uids(image for c in chain(*contours) for image in c.get("ContourImageSequence") or []),
    )


def _points(contour: Dataset) -> np.ndarray:
    # pydicom would make an object of each number, which takes many times as long.
    stored = contour.get_item("ContourData").value
    if isinstance(stored, bytes):
        stored = stored.strip(b"\0 ").split(b"\\")
    return np.array(stored, dtype=float).reshape(-1, 3)
