"""DICOM slices, ordered and placed in a volume."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset

from automed.errors import InputError
from automed.imaging.feature_set import Note
from automed.imaging.io.attributes import number, numbers
from automed.imaging.io.dicom import frame_header, grey_values, stored_pixels, value_mapping
from automed.imaging.io.headers import is_dicom
from automed.imaging.io.picture import NOT_AN_IMAGE
from automed.imaging.io.suv import suv_factors, suv_notes
from automed.imaging.region import Image, check_voxels
from automed.quiet import decoding
from automed.tables.names import listing

SEGMENTATIONS = ("RTSTRUCT", "SEG")
_MISPLACED = 0.1  # Of the distance between slices. Headers round their positions.


@dataclass(frozen=True, eq=False)
class Slice:
    file: Dataset
    frame: int | None  # Its number in a multi-frame file.
    header: Dataset
    corner: np.ndarray
    steps: np.ndarray  # To the next row, and to the next column.


@dataclass(frozen=True, eq=False)
class Series:
    """Parallel slices of one size, from the lowest to the highest."""

    slices: list[Slice]
    levels: np.ndarray  # Millimetres along their normal.

    @classmethod
    def of(cls, slices: list[Slice]) -> Series:
        normal = np.cross(*slices[0].steps)
        levels = np.array([one.corner for one in slices]) @ normal / np.linalg.norm(normal)
        order = np.argsort(levels.round(2), kind="stable")
        return cls([slices[index] for index in order], levels[order].round(2))

    @property
    def header(self) -> Dataset:
        return self.slices[0].header

    def taken(self, indices: Sequence[int] | np.ndarray) -> Series:
        return Series([self.slices[index] for index in indices], self.levels[indices])

    def check_complete(self, widest_gap: float = np.inf) -> None:
        """Refuse missing slices: a gap wider than both neighbours. A change of spacing is fine."""
        gaps = np.diff(self.levels)
        padded = np.pad(gaps, 1)
        holes = (gaps > 1.6 * np.maximum(padded[:-2], padded[2:])) | (gaps > widest_gap)
        if len(gaps) > 1 and holes.any():
            raise InputError(
                f"It has missing slices: there is a gap of {gaps[holes].max():.1f} mm. "
                "Export the whole series again."
            )

    def values(self, strides: Sequence[int] = (1, 1)) -> np.ndarray:
        """Hounsfield units, SUV or other grey values, of every so many rows and columns."""
        rows, columns = self.header.Rows, self.header.Columns
        check_voxels((columns, rows, len(self.slices)))
        factors = np.ones(len(self.slices))
        if self.header.get("Modality") == "PT":
            factors = suv_factors([one.header for one in self.slices])
        shape = len(self.slices), -(-rows // strides[0]), -(-columns // strides[1])
        values = np.empty(shape, dtype=np.float32)
        for plane, one, factor in zip(values, self.slices, factors, strict=True):
            with decoding(NOT_AN_IMAGE):
                stored = stored_pixels(one.file, one.frame)[:: strides[0], :: strides[1]]
                if stored.ndim > 2:
                    raise InputError("Its slices are in colour. Export the original series.")
                plane[:] = grey_values(one.header, stored)[0] * factor
                if one.frame is None:
                    del one.file.PixelData
        return values

    def image(self) -> Image:
        """The volume, provided that its slices are evenly spaced."""
        gaps = np.diff(self.levels)
        if gaps.min() < 0.015:
            raise InputError(
                "It holds several images at one position, such as phases, echoes or b-values. "
                "Give each its own folder."
            )
        self.check_complete()
        corners = np.array([one.corner for one in self.slices])
        even, step = np.linspace(corners[0], corners[-1], len(corners), retstep=True)
        if np.linalg.norm(corners - even, axis=1).max() > _MISPLACED * np.linalg.norm(step):
            raise InputError(
                f"Its slices are unevenly spaced, {gaps.min():.3g} to {gaps.max():.3g} mm apart. "
                "Export the whole series again, or resample it and save it as NIfTI."
            )
        steps = np.array([step, *self.slices[0].steps])
        frame = self.header.get("FrameOfReferenceUID") or None
        image = Image.placed(self.values(), corners[0], steps, frame)
        notes = []
        if self.header.get("Modality") == "PT":
            notes += [Note.SUV, *suv_notes(self.header)]
        if value_mapping(self.header):
            notes.append(Note.MAPPED)
        ids = frozenset(str(one.file.get("SOPInstanceUID")) for one in self.slices)
        return replace(image, slice_ids=ids, notes=tuple(notes))


def only_series(*paths: Path) -> Series:
    found = [series for series in all_series(*paths) if len(series.slices) > 1]
    if not found:
        raise InputError(
            "It holds no DICOM series of two slices or more. Give the folder of one series, or a "
            "NIfTI, NRRD or MetaImage file."
        )
    if len(found) > 1:
        sizes = listing(f"{len(series.slices)} slices" for series in found)
        raise InputError(f"It holds {len(found)} series ({sizes}). Let automed manifest list them.")
    return found[0]


def all_series(*paths: Path) -> list[Series]:
    """Every image series. Scouts, dose pages, segmentations and other files are skipped."""
    groups: list[list[Slice]] = []
    seen = set()
    for file in chain.from_iterable(map(dicom_files, paths)):
        with decoding(NOT_AN_IMAGE):
            for one in _slices(file):
                identity = file.get("SOPInstanceUID") or id(file), one.frame, *one.corner
                if identity not in seen:  # A file that was copied counts once.
                    seen.add(identity)
                    if not (group := next((g for g in groups if _alike(g[0], one)), [])):
                        groups.append(group)
                    group.append(one)
    return [Series.of(group) for group in groups]


def dicom_files(path: Path) -> Iterator[Dataset]:
    """The headers of a file, or of all in a folder. Pixels are read when they are asked for."""
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file():
            with file.open("rb") as content:
                start = content.read(132)
            if is_dicom(start):
                with decoding(NOT_AN_IMAGE):
                    dataset = pydicom.dcmread(file, defer_size=256, force=True)
                yield dataset


def is_multiframe_scan(path: Path) -> bool:
    """An ultrasound clip has frames too, but they have no place in the patient."""
    with decoding(NOT_AN_IMAGE):
        return any(len(list(_slices(file))) > 1 for file in dicom_files(path))


def _slices(file: Dataset) -> Iterator[Slice]:
    if "Rows" not in file or file.get("Modality") in (*SEGMENTATIONS, "RTDOSE"):
        return
    count = int(number(file, "NumberOfFrames", 1))
    is_enhanced = "PerFrameFunctionalGroupsSequence" in file
    if count != 1 and not is_enhanced:  # Its frames have no positions of their own.
        return
    frames: Iterable[int | None] = [None]
    if is_enhanced:
        frames = range(count)
    for frame in frames:
        if frame is None:
            header = file
        else:
            header = frame_header(file, frame)
        corner, cosines, spacing = (
            numbers(header, keyword)
            for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
        )
        is_placed = (corner.size, cosines.size, spacing.size) == (3, 6, 2)
        if is_placed and "LOCALIZER" not in (header.get("ImageType") or ()):
            steps = cosines.reshape(2, 3)[::-1] * spacing[:, None]
            if not np.cross(*steps).any():
                raise InputError("It does not record the size of its pixels. Export it again.")
            yield Slice(file, frame, header, corner, steps)


def _alike(first: Slice, other: Slice) -> bool:
    same = (
        first.header.get(k) == other.header.get(k) for k in ("SeriesInstanceUID", "Rows", "Columns")
    )
    return all(same) and np.abs(first.steps - other.steps).max() < 1e-3
