"""Pixels, their geometry and their display window from one DICOM file.

Nothing else is taken from the header. pydicom's errors and warnings can quote a header's values,
so they are never passed on.

This module is also a pydicom plug-in that decodes, with imagecodecs, the JPEG kinds that Pillow
cannot.
"""

import io
import logging

import imagecodecs
import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.pixels import apply_color_lut, apply_modality_lut, get_decoder, pixel_array
from pydicom.pixels.decoders.base import DecodeRunner
from scipy import ndimage

from automed.errors import InputError
from automed.imaging.feature_set import Note
from automed.imaging.io.attributes import number, numbers
from automed.imaging.io.picture import (
    NOT_AN_IMAGE,
    Picture,
    Spacing,
    UltrasoundRegion,
    corner_positions,
)
from automed.imaging.io.suv import suv_factors
from automed.quiet import decoding

_CENTIMETRES = 3  # The code for this unit in an ultrasound region.

_PLUGIN = "automed"
_CODECS = {
    uid.JPEGExtended12Bit: "jpeg",
    uid.JPEGLossless: "jpeg",
    uid.JPEGLosslessSV1: "jpeg",
    uid.JPEGLSLossless: "jpegls",
    uid.JPEGLSNearLossless: "jpegls",
    uid.HTJ2K: "jpeg2k",
    uid.HTJ2KLossless: "jpeg2k",
    uid.HTJ2KLosslessRPCL: "jpeg2k",
}

_SYNTAX_BY_ENCODING = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
_LOSSY = {uid.JPEGBaseline8Bit: "lossy JPEG", uid.JPEGExtended12Bit: "12-bit lossy JPEG"}
_PIXEL_GROUP = 0x7FE00000
_FRAME_GROUPS = (
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "FramePixelDataPropertiesSequence",
    "FrameVOILUTSequence",
    "RealWorldValueMappingSequence",
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "UnassignedSharedConvertedAttributesSequence",
    "UnassignedPerFrameConvertedAttributesSequence",
)
logging.getLogger("pydicom").propagate = False  # It logs each of its warnings too.


def stated_spacing(dataset: Dataset) -> tuple[Spacing | None, bool]:
    """The spacing in the patient, and whether it was corrected for magnification."""
    calibrated, detector = (_pair(dataset, key) for key in ("PixelSpacing", "ImagerPixelSpacing"))
    # By the standard, a PixelSpacing that repeats the detector's has not been corrected.
    if detector is None or calibrated not in (None, detector):
        return calibrated, False
    to_detector = number(dataset, "DistanceSourceToDetector", 0)
    to_patient = number(dataset, "DistanceSourceToPatient", 0)
    factor = number(dataset, "EstimatedRadiographicMagnificationFactor", 0)
    factor = max(factor or (to_detector / to_patient if to_patient else 1), 1)
    return (detector[0] / factor, detector[1] / factor), factor > 1


def ultrasound_regions(dataset: Dataset) -> tuple[UltrasoundRegion, ...]:
    """The regions that show anatomy. Doppler traces have other units."""
    found = []
    for region in dataset.get("SequenceOfUltrasoundRegions") or []:
        down, across = (10 * abs(number(region, f"PhysicalDelta{axis}", 0)) for axis in "YX")
        units = {region.get(f"PhysicalUnits{axis}Direction") for axis in "YX"}
        if units == {_CENTIMETRES} and down and across:
            box = _span(region, "Y", dataset.Rows), _span(region, "X", dataset.Columns)
            found.append(UltrasoundRegion(box, (down, across)))
    return tuple(found)


def aspect(dataset: Dataset, spacing: Spacing | None) -> float:
    height, width = spacing or _pair(dataset, "PixelAspectRatio") or (1, 1)
    return height / width


def corners(dataset: Dataset, spacing: Spacing | None) -> np.ndarray | None:
    origin, axes = (numbers(dataset, f"Image{k}Patient") for k in ("Position", "Orientation"))
    if spacing is None or (origin.size, axes.size) != (3, 6):
        return None
    shape = dataset.Rows, dataset.Columns
    return corner_positions(origin, axes[3:] * spacing[0], axes[:3] * spacing[1], shape)


def _pair(dataset: Dataset, keyword: str) -> Spacing | None:
    sides = np.abs(numbers(dataset, keyword))
    if sides.size == 2 and sides.all():
        return (float(sides[0]), float(sides[1]))
    return None


def _span(region: Dataset, axis: str, side: int) -> slice:
    first = number(region, f"RegionLocationMin{axis}0", 0)
    return slice(int(first), int(number(region, f"RegionLocationMax{axis}1", side)) + 1)


def plugin_for(syntax: uid.UID, bits: int) -> str:
    """The plug-in's name, or "" to let pydicom choose."""
    is_pillows = syntax == uid.JPEGExtended12Bit and bits == 8
    if syntax in _CODECS and not is_pillows:
        return _PLUGIN
    return ""


def is_available(syntax: str) -> bool:
    return True


def decode_frame(source: bytes, runner: DecodeRunner) -> bytes:
    codec = _CODECS[runner.transfer_syntax]
    # pydicom converts the colours itself, by the DICOM header.
    as_stored = {"colorspace": "RGB", "outcolorspace": "RGB"}
    settings = {}
    if codec == "jpeg" and runner.samples_per_pixel == 3:
        settings = as_stored
    pixels = getattr(imagecodecs, f"{codec}_decode")(source, **settings)
    if pixels.shape[:2] != (runner.rows, runner.columns):
        raise ValueError("The header and the compressed pixels differ in size.")
    runner.set_option("bits_allocated", 8 * pixels.itemsize)
    runner.set_option("planar_configuration", 0)
    return pixels.tobytes()


for _syntax in _CODECS:
    get_decoder(_syntax).add_plugin(_PLUGIN, (__name__, "decode_frame"))


def stated_pixels(content: bytes) -> int:
    """How many pixels the header gives a frame. None is decoded."""
    with decoding(NOT_AN_IMAGE):
        dataset = pydicom.dcmread(io.BytesIO(content), force=True, stop_before_pixels=True)
        return int(dataset.Rows) * int(dataset.Columns)


def decode(content: bytes) -> Picture:
    with decoding(NOT_AN_IMAGE):
        dataset = pydicom.dcmread(io.BytesIO(content), force=True)
        stored = stored_pixels(dataset)
        is_enhanced = _lift_frame_attributes(dataset)
        spacing, is_magnified = stated_spacing(dataset)
        regions: tuple[UltrasoundRegion, ...] = ()
        if not spacing:
            regions = ultrasound_regions(dataset)
        if regions:
            spacing = max(regions, key=lambda region: stored[region.box].size).spacing
        padding = window = None
        factor = 1
        if dataset.PhotometricInterpretation == "PALETTE COLOR":
            pixels = apply_color_lut(stored, dataset)
            # As in other colour files.
            if pixels.max() > 255:
                pixels = pixels / 257
        elif stored.ndim == 3:
            pixels = stored  # pydicom has already turned YBR into RGB.
        else:
            pixels, window = grey_values(dataset, stored)
            if dataset.get("Modality") == "PT" and "Units" in dataset:
                factor = suv_factors([dataset])[0]
                pixels = pixels * factor
                window = window and (window[0] * factor, window[1] * factor)
            if (padding := _padding(dataset, stored)) is not None:
                pixels = np.where(padding, pixels[~padding].min(), pixels)
        noted = {
            Note.SLICE_SUV: factor != 1,
            Note.MAPPED: value_mapping(dataset),
            Note.ENHANCED: is_enhanced,
            Note.MAGNIFIED: is_magnified,
            Note.INVERTED: _is_inverted(dataset) and bool(dataset.get("ModalityLUTSequence")),
        }
        return Picture(
            pixels,
            spacing,
            aspect(dataset, spacing),
            window,
            padding,
            regions,
            corners(dataset, spacing),
            lossy=dataset.file_meta.TransferSyntaxUID in _LOSSY,
            notes=tuple(note for note, applies in noted.items() if applies),
        )


def stored_pixels(dataset: Dataset, frame: int | None = None) -> np.ndarray:
    if frame is None and (frames := int(dataset.get("NumberOfFrames") or 1)) > 1:
        raise InputError(f"It holds {frames} frames. Export the one frame that shows the lesion.")
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, little = map(bool, dataset.original_encoding)
        dataset.file_meta.TransferSyntaxUID = _SYNTAX_BY_ENCODING[implicit, little]
    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        plugin = plugin_for(syntax, dataset.get("BitsStored"))
        return pixel_array(dataset, index=frame, decoding_plugin=plugin)
    except RuntimeError:
        kind = _LOSSY.get(syntax) or ("compressed" if syntax.is_private else syntax.name)
        raise InputError(
            f"Its pixels ({kind}) cannot be decoded: they are damaged, or this form is not "
            "supported. Export the image uncompressed."
        ) from None


def frame_header(dataset: Dataset, frame: int) -> Dataset:
    """One frame of an enhanced file, described as a file of its own would be."""
    header = Dataset({tag: dataset[tag] for tag in dataset.keys() if tag < _PIXEL_GROUP})  # noqa: SIM118
    _lift_frame_attributes(header, frame)
    return header


def _lift_frame_attributes(dataset: Dataset, frame: int = 0) -> bool:
    """Copy an enhanced file's nested attributes to the top. Say whether they affect features."""

    def scales() -> tuple:
        return stated_spacing(dataset), _rescale(dataset)

    before = scales()
    for kind, at in (("Shared", 0), ("PerFrame", frame)):
        for groups in (dataset.get(f"{kind}FunctionalGroupsSequence") or [])[at : at + 1]:
            for name in _FRAME_GROUPS:
                for item in (groups.get(name) or [])[:1]:
                    dataset.update(item)
    return scales() != before


def _rescale(dataset: Dataset) -> tuple[float, float]:
    return number(dataset, "RescaleSlope", 1) or 1, number(dataset, "RescaleIntercept", 0)


def value_mapping(dataset: Dataset) -> tuple[float, float] | None:
    """The slope and intercept of a map, such as ADC, that has no other scale."""
    mapping = (dataset.get("RealWorldValueMappingSequence") or [dataset])[0]
    line = number(mapping, "RealWorldValueSlope", 1), number(mapping, "RealWorldValueIntercept", 0)
    if line == (1, 0) or _rescale(dataset) != (1, 0) or dataset.get("Modality") == "PT":
        return None
    return line


def _is_inverted(dataset: Dataset) -> bool:
    return dataset.PhotometricInterpretation == "MONOCHROME1"


def _modality_values(dataset: Dataset, stored: np.ndarray) -> np.ndarray:
    if dataset.get("ModalityLUTSequence"):
        return apply_modality_lut(stored, dataset)
    mapping = value_mapping(dataset)
    slope, intercept = mapping or _rescale(dataset)
    is_stated = mapping or "RescaleSlope" in dataset or "RescaleIntercept" in dataset
    if is_stated:
        return stored.astype(np.float64) * slope + intercept
    return stored


def grey_values(
    dataset: Dataset, stored: np.ndarray
) -> tuple[np.ndarray, tuple[float, float] | None]:
    """The Modality LUT comes first, as in the standard. Then MONOCHROME1 reverses its range."""
    values = _modality_values(dataset, stored)
    centre = number(dataset, "WindowCenter", np.nan)
    width = number(dataset, "WindowWidth", 0)
    if _is_inverted(dataset):
        count = 2**dataset.BitsStored
        if count <= 2**16:
            possible = np.arange(count)
        else:
            possible = np.array([0, count - 1])
        possible -= count // 2 * dataset.PixelRepresentation
        possible = _modality_values(dataset, possible.astype(stored.dtype))
        mirror = possible.min().item() + possible.max().item()
        if values is stored:
            values = mirror - values
        else:
            values = mirror - values.astype(np.float64)
        centre = mirror - centre
    has_window = width > 0 and np.isfinite(centre)
    return values, (centre - width / 2, centre + width / 2) if has_window else None


def _padding(dataset: Dataset, stored: np.ndarray) -> np.ndarray | None:
    """The padding that reaches the image's edge. Inside the body, the same value is tissue."""
    if not (first := numbers(dataset, "PixelPaddingValue")).size:
        return None
    limits = np.append(first, numbers(dataset, "PixelPaddingRangeLimit"))
    limits = limits.astype(int).astype(stored.dtype)  # Some files state -2000 as 63536.
    parts, count = ndimage.label((stored >= limits.min()) & (stored <= limits.max()))
    at_edge = np.zeros(count + 1, dtype=bool)
    at_edge[parts[[0, -1]]] = at_edge[parts[:, [0, -1]]] = True
    at_edge[0] = False
    padding = at_edge[parts]
    if padding.any() and not padding.all():
        return padding
    return None
