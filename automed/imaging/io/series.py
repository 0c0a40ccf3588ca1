"""DICOM slices, ordered and placed in a volume, with PET values as standardised uptake (SUV).

The SUV is by body weight, and follows QIBA's rules. Where a header leaves it open, the series is
refused with the name of the field: a wrong SUV would look like any other number.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.valuerep import DT

from automed.errors import InputError
from automed.imaging.io.dicom import frame_header, grey_values, number, numbers, stored_pixels
from automed.imaging.io.picture import NOT_AN_IMAGE
from automed.imaging.region import Image, check_voxels
from automed.quiet import decoding
from automed.tables.names import listing

_PHILIPS_SUV, _PHILIPS_ACTIVITY = 0x70531000, 0x70531009
_SCAN_START = {"GE": 0x0009100D, "SIEMENS": 0x00711022}
_DAY = 86400
_EARLY = 600  # Seconds by which a scan may start before the injection.
_MOST_HALF_LIVES = 10

SEGMENTATIONS = ("RTSTRUCT", "SEG")
_MISPLACED = 0.1  # Of the distance between slices. Headers round their positions.


def suv_factors(slices: Sequence[Dataset]) -> np.ndarray:
    """What to multiply each slice's rescaled values by."""
    corrections = slices[0].get("CorrectedImage")
    if corrections and "ATTN" not in corrections:
        raise _refusal("it is not corrected for attenuation (CorrectedImage)")
    starts = [_time(one, "AcquisitionDate", "AcquisitionTime") for one in slices]
    earliest = min(filter(None, starts), default=None)
    return np.array([_factor(one, earliest) for one in slices])


def _factor(header: Dataset, earliest: datetime | None) -> float:
    units = header.get("Units")
    if units == "GML":
        kind = header.get("SUVType") or "BW"
        if kind == "BW":
            return 1
        return _weight(header) / _reference_mass(header, kind)
    if units == "BQML":
        return _per_becquerel(header, earliest)
    if units == "CNTS" and _vendor(header) == "PHILIPS":
        if factor := float(_private(header, _PHILIPS_SUV) or 0):
            return factor
        if factor := float(_private(header, _PHILIPS_ACTIVITY) or 0):
            return factor * _per_becquerel(header, earliest)
    named = {"CNTS": "counts (CNTS)", "CM2ML": "SUV by body surface (CM2ML)", None: "not stated"}
    raise _refusal(f"its Units are {named.get(units or None, 'neither BQML nor GML')}")


def _reference_mass(header: Dataset, kind: str) -> float:
    """The lean or ideal mass in kg by which the scanner normalised."""
    weight = _weight(header)
    height = _stated(header, "PatientSize")
    if height < 3:
        height *= 100
    squared = (weight / height) ** 2
    index = weight / (height / 100) ** 2
    lean_woman = 1.07 * weight - 148 * squared
    masses = {
        "LBM": (1.1 * weight - 120 * squared, lean_woman),
        "LBMJAMES128": (1.1 * weight - 128 * squared, lean_woman),
        "LBMJANMA": (9270 * weight / (6680 + 216 * index), 9270 * weight / (8780 + 244 * index)),
        "IBW": (48 + 1.06 * (height - 152), 45.5 + 0.91 * (height - 152)),
    }
    if kind not in masses:
        raise _refusal("its SUVType is not by body weight, lean mass or ideal weight")
    man, woman = masses[kind]
    by_sex = {"M": man, "F": woman, "O": (man + woman) / 2}
    if header.get("PatientSex") not in by_sex:
        raise _refusal("it lacks PatientSex")
    return by_sex[header.PatientSex]


def _per_becquerel(header: Dataset, earliest: datetime | None) -> float:
    tracer = (header.get("RadiopharmaceuticalInformationSequence") or [Dataset()])[0]
    dose = _stated(tracer, "RadionuclideTotalDose")
    # No dose is this small in Bq, so it is in MBq.
    if dose < 1e4:
        dose *= 1e6
    if header.get("DecayCorrection") != "ADMIN":
        half_life = _stated(tracer, "RadionuclideHalfLife")
        moment = _moment_of_values(header, earliest, half_life)
        dose /= 2 ** (_since_injection(tracer, moment, half_life) / half_life)
    return 1000 * _weight(header) / dose


def _moment_of_values(header: Dataset, earliest: datetime | None, half_life: float) -> datetime:
    """The time at which the activity was as the slice states it."""
    correction = header.get("DecayCorrection")
    vendor = _vendor(header)
    if correction not in ("START", "NONE"):
        raise _refusal("it lacks DecayCorrection")
    if correction == "START":
        if start := _parsed(_private(header, _SCAN_START.get(vendor))):
            return start
        series = _time(header, "SeriesDate", "SeriesTime")
        # A series that was reconstructed again is dated after its slices.
        if series and (earliest is None or series <= earliest):
            return series
    moment = _time(header, "AcquisitionDate", "AcquisitionTime")
    if moment is None:
        raise _refusal("it lacks AcquisitionDate or AcquisitionTime")
    seconds = 0.0
    if correction == "NONE" or vendor != "GE":  # To when the activity had its mean in the frame.
        decay = np.log(2) * _stated(header, "ActualFrameDuration") / 1000 / half_life
        seconds = half_life * np.log2(decay / -np.expm1(-decay))
    if correction == "START":
        seconds -= _stated(header, "FrameReferenceTime", least=-1) / 1000
    return moment + timedelta(seconds=seconds)


def _since_injection(tracer: Dataset, moment: datetime, half_life: float) -> float:
    injection = _parsed(tracer.get("RadiopharmaceuticalStartDateTime"))
    is_short_lived = _MOST_HALF_LIVES * half_life < _DAY
    if is_short_lived and (clock := tracer.get("RadiopharmaceuticalStartTime")):
        injection = injection or _parsed(f"{moment:%Y%m%d}{clock}")
    if injection is None:
        raise _refusal("it lacks RadiopharmaceuticalStartDateTime")
    seconds = (moment - injection).total_seconds()
    if is_short_lived:  # The clock is enough, and anonymisers shift some dates but not others.
        seconds = (seconds + _EARLY) % _DAY - _EARLY
    if not -_EARLY <= seconds <= _MOST_HALF_LIVES * half_life:
        raise _refusal("its RadiopharmaceuticalStartTime does not fit the time of the scan")
    return seconds


def _weight(header: Dataset) -> float:
    weight = _stated(header, "PatientWeight")
    # Some consoles write grams.
    if weight >= 1000:
        return weight / 1000
    return weight


def _stated(header: Dataset, keyword: str, least: float = 0) -> float:
    if (value := number(header, keyword, least)) <= least:
        raise _refusal(f"it lacks {keyword}")
    return value


def _vendor(header: Dataset) -> str:
    name = str(header.get("Manufacturer") or "").upper()
    return next((each for each in ("GE", "SIEMENS", "PHILIPS") if name.startswith(each)), "")


def _private(header: Dataset, tag: int | None) -> str:
    value = None
    if tag and tag in header:
        value = header[tag].value
    return (value.decode("latin-1") if isinstance(value, bytes) else str(value or "")).strip("\0 ")


def _time(header: Dataset, date: str, clock: str) -> datetime | None:
    day = header.get(date) or header.get("SeriesDate") or "20000101"  # Anonymisers empty dates.
    if not header.get(clock):
        return None
    return _parsed(f"{day}{header.get(clock)}")


def _parsed(text: object) -> datetime | None:
    digits = str(text or "").replace(":", "")
    try:
        if digits[:12].isdecimal() and len(digits) >= 12:
            return DT(digits).replace(tzinfo=None)
        return None
    except ValueError:
        return None


def _refusal(cause: str) -> InputError:
    return InputError(
        f"This PET series cannot be converted to SUV: {cause}. Export it again with that field, "
        "or convert it and give it as NIfTI."
    )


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
        return Image.placed(self.values(), corners[0], steps, frame)


def only_series(path: Path) -> Series:
    found = [series for series in all_series(path) if len(series.slices) > 1]
    if not found:
        raise InputError(
            "It holds no DICOM series of two slices or more. Give the folder of one series, or a "
            "NIfTI, NRRD or MetaImage file."
        )
    if len(found) > 1:
        sizes = listing(f"{len(series.slices)} slices" for series in found)
        raise InputError(f"It holds {len(found)} series ({sizes}). Give each its own folder.")
    return found[0]


def all_series(path: Path) -> list[Series]:
    """Every image series. Scouts, dose pages, segmentations and other files are skipped."""
    groups: list[list[Slice]] = []
    seen = set()
    for file in dicom_files(path):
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
            if start[128:] == b"DICM" or start.startswith(b"\x08\0"):  # Old files lack the first.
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
