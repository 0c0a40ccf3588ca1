"""From an image's and a mask's files to a ``Region``, in 2D or 3D as the file is."""

import hashlib
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import PIL.Image
from scipy import ndimage

from automed.data.audit.copies import SIGNATURE_BITS
from automed.errors import InputError
from automed.imaging.derived import perturbed, ring_around
from automed.imaging.feature_set import IN_PIXELS, Details, FeatureSet, ImageInput, Note
from automed.imaging.io.annotations import polygon_mask
from automed.imaging.io.masks import Mask, read_mask
from automed.imaging.io.picture import Picture
from automed.imaging.io.pixels import read_image
from automed.imaging.io.volumes import is_dicom_segmentation, is_volume, read_volume
from automed.imaging.mask_checks import doubts_about
from automed.imaging.preview import draw_region
from automed.imaging.region import Image, Region, bounding_box, check_same_size

_SIDE = 32
_FLAT = 0.004  # Of the range of values. Compression moves a cell's mean by less than this.

_FILTER_REACH = 64  # In pixels. No feature looks further around a small lesion.
_DIGESTED_VOXELS = 2**19

_last_scan: ContextVar[dict[tuple[Path, str | None], Image]] = ContextVar("last_scan")


def perceptual_signature(grey: np.ndarray) -> str:
    """The signs of fixed random projections of the image's local contrast (Charikar, 2002).

    Every cell of a coarse grid counts equally, so the speckle that tells two patients apart is not
    outweighed by the strong edges that all images from one scanner share. A flat image has none.
    """
    image = PIL.Image.fromarray(np.asarray(grey, dtype=np.float32))
    small = np.asarray(image.resize((_SIDE, _SIDE), PIL.Image.Resampling.BILINEAR), dtype=float)
    if not np.ptp(small):
        return ""
    contrast = np.tanh((small - ndimage.uniform_filter(small, 3)) / (_FLAT * np.ptp(small)))
    bits = _projections() @ (contrast - contrast.mean()).ravel().astype(np.float32) > 0
    return f"s{np.packbits(bits).tobytes().hex()}"  # A letter first, as in the digest.


@cache
def _projections() -> np.ndarray:
    """From a hash, since a random generator's stream may change between NumPy releases."""
    stream = hashlib.shake_128(b"automed").digest(SIGNATURE_BITS * _SIDE**2 // 8)
    bits = np.unpackbits(np.frombuffer(stream, np.uint8)).reshape(SIGNATURE_BITS, -1)
    return bits.astype(np.float32) * 2 - 1


def region_set(
    name: str, version: int, features: Callable[..., dict], takes_settings: bool = False
) -> FeatureSet[Region]:
    parts = load_region, features, draw_region, _content, _details
    return FeatureSet(name, version, *parts, takes_settings=takes_settings, has_regions=True)


def load_region(given: ImageInput) -> Region:
    """Read the image and its mask, or raise ``InputError`` with the cause."""
    if isinstance(given.image, Path) and is_volume(given.image):
        region = _volume(given.image, given)
    else:
        region = _picture(given).checked()
    if given.perturbation:
        region = perturbed(region, given.perturbation)
    if given.ring:
        region = ring_around(region, given.ring)
    if given.window:
        region = replace(region, window_values=given.window)
    return region


@contextmanager
def reading_once() -> Iterator[None]:
    """Within it, a scan whose several regions are measured is read only once."""
    token = _last_scan.set({})
    try:
        yield
    finally:
        _last_scan.reset(token)


def _scan(path: Path, series: str | None) -> Image:
    kept = _last_scan.get({})
    if (path, series) not in kept:
        kept.clear()
        kept[path, series] = read_volume(path, series)
    return kept[path, series]


def _volume(path: Path, given: ImageInput) -> Region:
    from automed.imaging.io.matching import matched
    from automed.imaging.io.segmentations import Choice, read_segmentation

    if isinstance(given.mask, str):
        raise InputError("It is a volume, and its outline is 2D. Give a mask file.")
    if given.spacing:
        raise InputError("It is a volume, which states its own spacing. Leave out --spacing.")
    choice = Choice(given.region, given.default_region)
    with _naming_the_mask():  # First, so that only a small part of it is in memory beside the scan.
        drawn = given.mask and read_segmentation(given.mask, choice)
    image = _scan(path, given.series)
    mask, notes = None, list[str]()
    if drawn:
        with _naming_the_mask():
            mask, notes = matched(drawn, image)
    if _clear_missing(image.values, mask):
        _last_scan.get({}).clear()  # The next region must see which voxels were missing.
    assert image.spacing is not None
    # Formats keep different numbers of digits, and should give the same features.
    image = replace(image, spacing=tuple(float(f"{side:.6g}") for side in image.spacing))
    region = Region(image, mask, notes=(*image.notes, *notes)).checked()
    return replace(region, doubts=doubts_about(region, drawn if isinstance(drawn, Image) else None))


def _clear_missing(values: np.ndarray, mask: np.ndarray | None) -> bool:
    """Parameter maps often hold NaN outside the body, where it can be 0. Says if there was any."""
    if values.dtype.kind != "f" or np.isfinite(values.sum()):
        return False
    for number, plane in enumerate(values):
        missing = ~np.isfinite(plane)
        if (missing if mask is None else missing & mask[number]).any():
            raise InputError(
                "Some voxels in its region are not numbers. Leave them out of the mask."
            )
        plane[missing] = 0
    return True


@contextmanager
def _naming_the_mask() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Its mask cannot be used. {error}") from None


def _picture(given: ImageInput) -> Region:
    picture = read_image(given.image)
    mask, mask_notes = _mask(given, picture) or (None, ())
    grey = picture.grey()
    check_same_size(grey, mask)
    notes = [*picture.notes, *mask_notes]
    if given.spacing:
        spacing: tuple[float, float] | None = given.spacing, given.spacing
        notes = [note for note in notes if note != Note.MAGNIFIED]
    elif given.spacing == IN_PIXELS:
        spacing = None
    else:
        spacing = picture.spacing_at(mask)
        if picture.regions and spacing != picture.regions[0].spacing:
            notes.append(Note.ULTRASOUND_REGION)
    padding = _padding_nearby(picture, mask)
    if padding is not None:
        notes.append(Note.PADDING)
        if mask is not None and not (mask := mask & ~padding).any():
            raise InputError("Its mask lies outside the scanned field. Check the outline.")
    colour = None
    if picture.pixels.ndim == 3:
        colour = picture.pixels[..., :3]
    return Region(Image(grey, spacing, colour), mask, padding, tuple(notes))


def _mask(given: ImageInput, picture: Picture) -> Mask | None:
    if isinstance(given.mask, str):
        return Mask(polygon_mask(given.mask, picture.shape))
    image_path = None
    if isinstance(given.image, Path):
        image_path = given.image
    try:
        if not given.mask:
            return None
        mask = read_mask(given.mask, picture, given.region, image_path)
        if given.default_region and Note.SEVERAL_LABELS in mask.notes:
            return read_mask(given.mask, picture, given.default_region, image_path)
        return mask
    except InputError:
        if given.mask and (is_volume(given.mask) or is_dicom_segmentation(given.mask)):
            raise InputError(
                "The image is one slice, and its mask is 3D. Give the whole scan, such as the "
                "folder of its DICOM series."
            ) from None
        raise


def _padding_nearby(picture: Picture, mask: np.ndarray | None) -> np.ndarray | None:
    """The padding, unless it is too far from the lesion to reach any feature."""
    if picture.padding is None or mask is None:
        return picture.padding
    if not mask.any():
        return None
    margin = max(_FILTER_REACH, *(span.stop - span.start for span in bounding_box(mask)))
    if not picture.padding[bounding_box(mask, margin)].any():
        return None
    return picture.padding


def _content(region: Region) -> np.ndarray:
    """Of a large volume, a regular sample, which is enough to tell scans apart."""
    if not region.is_volume:
        return region.values
    step = math.ceil(math.cbrt(region.values.size / _DIGESTED_VOXELS))
    return region.values[::step, ::step, ::step].astype(np.float32)


def _details(region: Region) -> Details:
    signature = ""
    if not region.is_volume:
        signature = perceptual_signature(region.values)
    pixel_size = None
    if region.spacing:
        pixel_size = math.prod(region.sides) ** (1 / len(region.sides))
    notes = region.notes + ((Note.NO_MASK,) if region.mask is None else ())
    sides = region.sides * region.is_volume
    return Details(
        signature, pixel_size, notes, region.size, region.is_volume, sides, region.doubts
    )
