"""DICOM files as series, each with the RTSTRUCT or SEG files that reference it."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
from pydicom import Dataset

from automed.imaging.finding.cases import Case, Found
from automed.imaging.io.attributes import numbers
from automed.imaging.io.headers import Header
from automed.imaging.io.picture import NOT_AN_IMAGE
from automed.imaging.io.segmentations import dicom_region_names, source_slices
from automed.imaging.io.series import SEGMENTATIONS, dicom_files, is_multiframe_scan
from automed.imaging.region import Image
from automed.quiet import decoding

_FEWEST_SLICES = 5  # Of a scan without a mask. Fewer may be chosen 2D images.


@dataclass(eq=False)
class _Series:
    scan: Found
    uid: str
    study: str
    frame: str
    slice_ids: set[str]
    is_whole: bool  # Whether it has enough slices, evenly spaced, to be surely a volume.


class DicomExport:
    """The series of a folder, and its segmentations.

    Attributes
    ----------
    cases : list of Case
        One for each study that has a segmentation.
    unmasked : list of Case
        The other studies.
    orphans : list of PurePosixPath
        The segmentations whose series is not there.
    """

    def __init__(self, root: Path, headers: Mapping[PurePosixPath, Header]) -> None:
        self._root = root
        self._series = list(self._all_series(headers))
        self._n_images = sum(each.modality not in SEGMENTATIONS for each in headers.values())
        studies: dict[tuple[str, str], list[_Series]] = defaultdict(list)
        for series in self._series:
            studies[series.scan.patient, series.study or series.frame or series.uid].append(series)
        masks: dict[_Series, list[Found]] = defaultdict(list)
        self.orphans = []
        for path, header in headers.items():
            if header.modality in SEGMENTATIONS:
                mask, candidates = self._segmentation(path)
                for series in candidates:
                    masks[series].append(mask)
                if not candidates:
                    self.orphans.append(path)
        cases = [_case(study, masks) for study in studies.values()]
        self.cases = [case for case in cases if case.masks]
        self.unmasked = [case for case in cases if not case.masks]

    @property
    def holds_volumes(self) -> bool:
        """Otherwise the files are single slices, which are measured as 2D images."""
        whole = sum(len(series.slice_ids) for series in self._series if series.is_whole)
        return bool(self.cases) or 2 * whole > self._n_images

    def _all_series(self, headers: Mapping[PurePosixPath, Header]) -> Iterator[_Series]:
        slices: dict[str, list[PurePosixPath]] = defaultdict(list)
        for path, header in headers.items():
            if header.modality in SEGMENTATIONS:
                continue
            if header.frames not in ("", "1"):
                if is_multiframe_scan(self._root / path):
                    yield self._described(path, path, [header])
            elif header.is_slice:
                slices[header.series].append(path)
        folders = {uid: {path.parent for path in paths} for uid, paths in slices.items()}
        series_within = Counter(
            around
            for own in folders.values()
            for around in {each for folder in own for each in (folder, *folder.parents)}
        )
        for uid, paths in slices.items():
            if len({headers[path].position for path in paths}) > 1:
                folder = PurePosixPath(posixpath.commonpath(folders[uid]))
                series = self._described(folder, paths[0], [headers[path] for path in paths])
                if series_within[folder] > 1:
                    series.scan.series = uid
                yield series

    def _described(
        self, path: PurePosixPath, one_file: PurePosixPath, headers: list[Header]
    ) -> _Series:
        with decoding(NOT_AN_IMAGE):
            file = next(dicom_files(self._root / one_file))
            grid, is_even = _grid(file, headers)
            modality = headers[0].modality
            name = str(file.get("SeriesDescription") or modality).strip()
            scan = Found(path, name, grid, modality, str(file.get("PatientID") or "").strip())
            study, frame = (
                str(file.get(f"{k}UID") or "") for k in ("StudyInstance", "FrameOfReference")
            )
        ids = {header.uid for header in headers}
        is_whole = path == one_file or (is_even and len(ids) >= _FEWEST_SLICES)
        return _Series(scan, headers[0].series, study, frame, ids, is_whole)

    def _segmentation(self, path: PurePosixPath) -> tuple[Found, list[_Series]]:
        """The mask, and the series whose UID, or else slices, or else frame it names."""
        with decoding(f"{path} is a damaged DICOM segmentation. Export it again, or remove it."):
            file = next(dicom_files(self._root / path))
            mask = Found(path, path.name, regions=dicom_region_names(file))
            uids, frames = _references(file)
            candidates = [series for series in self._series if series.uid in uids]
            if len(candidates) != 1 and (slice_ids := source_slices(file)):
                drawn_on = [each for each in self._series if each.slice_ids & slice_ids]
                candidates = drawn_on or candidates
        candidates = candidates or [series for series in self._series if series.frame in frames]
        if len({series.scan.patient for series in candidates}) > 1:  # An anonymiser's one frame.
            patient = str(file.get("PatientID") or "").strip()
            candidates = [series for series in candidates if series.scan.patient == patient]
        if len({series.scan.path for series in candidates}) > 1:
            beside = [
                each
                for each in candidates
                if path.parent in (each.scan.path, *each.scan.path.parents)
            ]
            candidates = beside or candidates
        if len(candidates) == 1:
            mask.drawn_on = candidates[0].scan
        return mask, candidates


def _references(file: Dataset) -> tuple[set[str], set[str]]:
    """The series and the frames of reference that a segmentation names."""
    series = list(file.get("ReferencedSeriesSequence") or [])
    frames = [file.get("FrameOfReferenceUID")]
    for frame in file.get("ReferencedFrameOfReferenceSequence") or []:
        for study in frame.get("RTReferencedStudySequence") or []:
            series += study.get("RTReferencedSeriesSequence") or []
    for structure in file.get("StructureSetROISequence") or []:
        frames.append(structure.get("ReferencedFrameOfReferenceUID"))
    uids = (each.get("SeriesInstanceUID") for each in series)
    return set(filter(None, uids)), set(filter(None, frames))


def _grid(file: Dataset, headers: list[Header]) -> tuple[Image | None, bool]:
    """Where a series' voxels are, if its headers say so, and whether its slices are even."""
    cosines, spacing = numbers(file, "ImageOrientationPatient"), numbers(file, "PixelSpacing")
    places = [
        place for each in {h.position for h in headers} if len(place := each.split("\\")) == 3
    ]
    if (cosines.size, spacing.size) != (6, 2) or len(places) < 2:
        return None, False
    in_plane = cosines.reshape(2, 3)[::-1] * spacing[:, None]
    corners = np.array(places, dtype=float)
    corners = corners[np.argsort(corners @ np.cross(*in_plane))]
    steps = np.vstack([(corners[-1] - corners[0]) / (len(corners) - 1), in_plane])
    if not np.linalg.det(steps):
        return None, False
    gaps = np.linalg.norm(np.diff(corners, axis=0), axis=1)
    nothing = np.broadcast_to(False, (len(corners), file.Rows, file.Columns))
    return Image.placed(nothing, corners[0], steps), bool(np.median(gaps) < 1.1 * gaps.min())


def _case(study: list[_Series], masks: Mapping[_Series, list[Found]]) -> Case:
    outlined = [series for series in study if series in masks] or study
    frames = {series.frame for series in outlined}
    others = [each.scan for each in study if each not in outlined and each.frame in frames]
    own = dict.fromkeys(mask for series in outlined for mask in masks.get(series, []))
    place = PurePosixPath(posixpath.commonpath([series.scan.path for series in outlined]))
    return Case(place.parts, [series.scan for series in outlined], list(own), others)
