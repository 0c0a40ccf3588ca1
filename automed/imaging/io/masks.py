"""Reading a mask file of any kind, aligned with its image."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from automed.errors import InputError
from automed.imaging.io.annotations import is_annotation_file, read_annotations
from automed.imaging.io.mask_images import labelled_pixels, marked_pixels
from automed.imaging.io.picture import Picture, turned
from automed.imaging.io.pixels import file_content, read_image
from automed.imaging.io.slices import segment_labels
from automed.imaging.notes import Note
from automed.tables.names import listing

_CLEARLY_STRONGER = 2
_CHANCE_CONTRAST = 0.2  # An outline laid anywhere on tissue often reaches this.


class Mask(NamedTuple):
    pixels: np.ndarray
    notes: tuple[Note, ...] = ()


def read_mask(
    path: Path, image: Picture, region: str | None = None, image_path: Path | None = None
) -> Mask:
    """Read a mask image, or a LabelMe, COCO or ImageJ file.

    Parameters
    ----------
    path : Path
    image : Picture
        The image that the mask belongs to.
    region : str, optional
        The label or name of the part to take. By default, all parts are one lesion.
    image_path : Path, optional
        A COCO file holds many images, and finds this one by its name.

    Returns
    -------
    Mask
    """
    if path.is_file():
        with path.open("rb") as file:
            if is_annotation_file(file.read(256)):
                return _annotated(path, image, region, image_path)
    try:
        content = file_content(path)
        stored = read_image(content)
    except InputError as error:
        raise InputError(f"Its mask cannot be used. {error}") from None
    if region:
        mask = Mask(labelled_pixels(stored, _label(region, segment_labels(content))))
    else:
        pixels, notes = marked_pixels(stored)
        mask = Mask(pixels, tuple(notes))
    if stored.corners is not None and image.corners is not None:
        return _placed_by_position(mask, stored.corners, image)
    if image.orientation == 1 or stored.orientation != 1:
        return mask
    return _best_fit(mask, mask, image)


def _label(region: str, names: dict[str, int]) -> int:
    for name, label in names.items():
        if name.casefold() == region.casefold():
            return label
    if not region.isdecimal():
        choices = listing(names) or "only numbered labels"
        raise InputError(f"Its mask has no region {region!r}: it has {choices}. Check --region.")
    return int(region)


def _annotated(path: Path, image: Picture, region: str | None, image_path: Path | None) -> Mask:
    if image.orientation == 1:
        return _drawn(path, image.shape, region, image_path)
    shown, stored, faults = None, None, []
    try:
        shown = _drawn(path, image.shape, region, image_path)
    except InputError as error:
        faults.append(error)
    try:
        stored = _drawn(path, turned(image.pixels, image.orientation).shape[:2], region, image_path)
    except InputError:
        if faults:
            raise faults[0] from None
    return _best_fit(shown, stored, image)


def _drawn(path: Path, shape: tuple[int, ...], region: str | None, image: Path | None) -> Mask:
    pixels = np.zeros(shape, dtype=bool)
    try:
        found = read_annotations(path, image, shape)
        chosen = [
            each
            for each in found
            if not region or region.casefold() in map(str.casefold, each.names)
        ]
        for each in chosen:
            pixels |= each.draw(shape)
    except (InputError, OSError, MemoryError):
        raise
    except Exception:  # Any part may be absent or of another type.
        raise InputError(
            "Its mask is not a readable LabelMe, COCO or ImageJ file. Export it again, or write "
            "the polygon in the mask cell."
        ) from None
    labels = dict.fromkeys(each.names[0] for each in found)
    if not found:
        raise InputError("Its mask file outlines no area on this image. Draw a closed shape.")
    if not chosen:
        raise InputError(
            f"Its mask has no region {region!r}: it has {listing(labels)}. Check --region."
        )
    return Mask(pixels, (Note.SEVERAL_LABELS,) if len(labels) > 1 and not region else ())


def _placed_by_position(mask: Mask, corners: np.ndarray, image: Picture) -> Mask:
    """Converters store rows and columns in another order, but keep each pixel's position."""
    assert image.corners is not None
    for orientation in range(1, 9):
        apart = np.linalg.norm(turned(corners, orientation) - image.corners, axis=-1)
        if apart.max() < min(image.spacing or (1, 1)):
            return mask._replace(pixels=np.ascontiguousarray(turned(mask.pixels, orientation)))
    return mask  # Saved from a bare array, with no real position.


def _best_fit(shown: Mask | None, stored: Mask | None, image: Picture) -> Mask:
    """Choose between a mask drawn on the EXIF-rotated image and one drawn on the stored pixels.

    The sizes decide or, if both fit, the contrast across the outline.
    """
    if stored:
        pixels = np.ascontiguousarray(turned(stored.pixels, image.orientation))
        stored = Mask(pixels, (*stored.notes, Note.MASK_TURNED))
    options = [mask for mask in (shown, stored) if mask]
    fitting = [mask for mask in options if mask.pixels.shape == image.shape] or options[:1]
    if len(fitting) == 1 or np.array_equal(fitting[0].pixels, fitting[1].pixels):
        return fitting[0]
    grey = image.grey()
    contrasts = [_contrast_across_outline(grey, mask.pixels) for mask in fitting]
    if max(contrasts) <= _CLEARLY_STRONGER * min(contrasts):
        raise InputError(
            "Its EXIF orientation turns the image, and the mask fits it equally well turned and "
            "unturned. Save the image without that tag, as it looked when the mask was drawn."
        )
    return fitting[int(np.argmax(contrasts))]


def _contrast_across_outline(grey: np.ndarray, mask: np.ndarray) -> float:
    """The step between the inside and a band around it, in units of their spread."""
    size = 2 * max(2, round(np.sqrt(mask.sum()) / 10)) + 1
    inner, outer = grey[mask], grey[~mask & ndimage.maximum_filter(mask, size)]
    if not (inner.size and outer.size):
        return 0
    step = abs(inner.mean() - outer.mean()) / (inner.std() + outer.std() + 1e-6)
    return max(step, _CHANCE_CONTRAST)
