"""What every feature set provides, the notes that it may leave, and the sets by name."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from automed.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    from matplotlib.axes import Axes


Sample = TypeVar("Sample")

# Import paths, so that naming one set does not load the libraries of the others.
FEATURE_SETS = {
    "radiomics": "automed.imaging.radiomics.general:RADIOMICS",
    "radiomics-filtered": "automed.imaging.radiomics.general:RADIOMICS_FILTERED",
    "mammography": "automed.imaging.radiomics.papers:MAMMOGRAPHY",
    "thyroid": "automed.imaging.radiomics.papers:THYROID",
    "cranial": "automed.imaging.cranial:CRANIAL",
    "cranial-paper": "automed.imaging.cranial:CRANIAL_PAPER",
}
BACKBONES = {
    "resnet18": "microsoft/resnet-18",
    "resnet50": "microsoft/resnet-50",
    "dinov2": "facebook/dinov2-small",
}
_ANY_BACKBONE = "hf:"
SET_NAMES = ", ".join([*FEATURE_SETS, *BACKBONES, f"{_ANY_BACKBONE}NAME"])


class Note(StrEnum):
    DEEP_COLOUR = "Colour is read with all its 16 bits"
    INVERTED = "Values are inverted as the file asks, so that higher is brighter"
    SIGNED = "8-bit values are read with their sign"
    MAGNIFIED = "The pixel size is corrected for radiographic magnification"
    ENHANCED = "Rescale and pixel size come from an enhanced DICOM file's frame"
    ULTRASOUND_REGION = "The pixel size is that of the ultrasound region that holds the lesion"
    PADDING = "DICOM padding is left out"
    FAINT_LABEL = "The mask's low labels count beside its high ones"
    BLURRED = "The mask is blurred by compression, and is cut at half its brightness"
    FILLED = "The mask is only a closed line, and its inside is measured"
    MASK_TURNED = "The mask is turned with its image"
    NO_MASK = "No mask is used, so the whole image is measured (--mask names a column of masks)"
    SUV = "PET is converted to SUV by body weight"
    SEVERAL_LABELS = (
        "The mask has several labels, which are measured as one lesion (--region picks one)"
    )
    CORNERS = "The outline runs along the corners of pixels, as in ImageJ and COCO"
    NO_AREA = "Text and pictures among the ImageJ ROIs are passed over"
    LAYERS = "The segments are read from their layers"
    MAPPED = "Values are scaled by the file's real-world value mapping"
    SLICE_SUV = "The PET slice is converted to SUV by body weight"
    PET_HEADER = "The SUV allows for a time zone, a start without its clock, or a moved field"
    OVERLAP = "Outlines that are repeated or cross each other are joined"
    GAPS = "The slices between separate parts of the mask stay empty"
    BETWEEN = "The mask lies midway between the scan's voxels, and keeps its volume"
    OTHER_FRAME = "The mask states another frame of reference, but names this scan's slices"


# The reading that first gave today's values for a row with this note. A model that learned from
# an earlier reading refuses such a row.
CORRECTED_IN = dict.fromkeys(
    [
        *(Note.DEEP_COLOUR, Note.INVERTED, Note.SIGNED, Note.MAGNIFIED, Note.ENHANCED),
        *(Note.ULTRASOUND_REGION, Note.PADDING, Note.FAINT_LABEL, Note.BLURRED, Note.FILLED),
        Note.MASK_TURNED,
    ],
    2,
) | dict.fromkeys(
    [
        *(Note.CORNERS, Note.NO_AREA, Note.LAYERS, Note.MAPPED, Note.SLICE_SUV, Note.PET_HEADER),
        *(Note.OVERLAP, Note.GAPS, Note.BETWEEN),
    ],
    3,
)


def last_correction(notes: Iterable[Any]) -> int:
    """The latest reading that changed a row with these notes, or 0."""
    return max((CORRECTED_IN.get(note, 0) for note in notes), default=0)


IN_PIXELS = 0.0  # As a spacing: pass over any that the file states.


@dataclass(frozen=True)
class ImageInput:
    """One manifest row with the extraction's settings: all that features may depend on."""

    image: Path | bytes  # A file or a folder, known to exist, or an upload's content.
    mask: Path | str | None = None  # A file, or polygons as JSON text.
    spacing: float | None = None  # The side of a pixel, from a manifest column; or IN_PIXELS.
    up: str | None = None  # The axes of a surface scan as the user typed them; None if not given.
    front: str | None = None
    region: str | None = None  # The label or name of the mask's part to measure; None takes all.
    default_region: str | None = None  # Without ``region``, the one to take of several.
    series: str | None = None  # The DICOM series' UID, in a folder that holds several.
    ring: float = 0  # If not 0, the tissue within so many millimetres is measured instead.
    perturbation: int = 0  # If not 0, which of the artificial retests it is.
    window: tuple[float, float] | None = None  # The values that a network sees as black and white.


class Details(NamedTuple):
    """What a table keeps about a sample besides its features."""

    signature: str = ""  # Nearly equal for an image that was saved again or resized.
    pixel_size: float | None = None
    notes: tuple[str, ...] = ()  # For the user. Rows with equal notes are reported together.
    size: float | None = None  # The area or volume that was measured.
    is_volume: bool = False
    sides: Sequence[float] = ()  # Of a volume's voxels.
    doubts: Sequence[str] = ()  # About a volume's mask and geometry.


class Batches(NamedTuple):
    """The same features for several samples at once, as networks are much faster that way."""

    prepare: Callable[[Any], np.ndarray]  # Small, as several wait in memory.
    run: Callable[[list[np.ndarray]], list[dict[str, float]]]


@dataclass(frozen=True)
class FeatureSet(Generic[Sample]):
    """How an image and its mask become features.

    ``load`` and ``features`` raise ``InputError`` for an input that they cannot use. It is listed
    with its row and file, and the other rows go on. Sets that have the same ``load`` function
    share one loaded sample.
    """

    name: str
    version: int  # Raise it whenever a value changes: caches and exported models depend on it.
    load: Callable[[ImageInput], Sample]
    features: Callable[..., dict[str, float]]  # Of a sample. Same keys, same order, for every one.
    draw: Callable[[Sample, Axes], None]  # One tile of the preview.
    content: Callable[[Sample], np.ndarray]  # Decoded pixels or points; equal ones mark copies.
    details: Callable[[Sample], Details] = lambda sample: Details()
    batches: Batches | None = None
    revision: str = ""  # The hub's commit of a downloaded backbone.
    takes_settings: bool = False  # Whether ``features`` takes ``--settings`` as ``settings``.
    has_regions: bool = False  # Whether its samples are ``Region``s.
    settings: str = ""  # Those that it has been given, as JSON.


def feature_set(name: str, revision: str = "") -> FeatureSet:
    if name in FEATURE_SETS:
        return resolve_name(FEATURE_SETS[name])
    if source := backbone_source(name):
        embedding_set = resolve_name("automed.imaging.networks.embedding:embedding_set")
        return embedding_set(name, source, revision)
    raise InputError(f"There is no feature set {name!r}. Choose from {SET_NAMES}.")


def backbone_source(name: str) -> str | None:
    """The Hugging Face name or the folder behind a set's name, if it is a network's."""
    if name.startswith(_ANY_BACKBONE):
        return name.removeprefix(_ANY_BACKBONE)
    return BACKBONES.get(name)


def usual_name(typed: str) -> str:
    """A relative folder gets a leading dot, so that it is never taken for a name on the hub.

    >>> usual_name(" DINOv2"), usual_name("HF:Owner/Model")
    ('dinov2', 'hf:Owner/Model')
    """
    name = typed.strip()
    if not name.lower().startswith(_ANY_BACKBONE):
        return name.lower()
    source = name[len(_ANY_BACKBONE) :].strip()
    folder = Path(source).expanduser()
    if source and folder.is_dir():
        if folder.anchor:
            source = folder.as_posix()
        else:
            source = f"./{folder.as_posix()}"
    return _ANY_BACKBONE + source
