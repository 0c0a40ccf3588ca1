"""Reading a 2D mask file of any kind, aligned with its image, and finding the lesion in it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from automed.errors import InputError
from automed.imaging.feature_set import Note
from automed.imaging.io.annotations import is_annotation_file, read_annotations
from automed.imaging.io.picture import Picture, turned
from automed.imaging.io.pixels import file_content, read_image
from automed.imaging.io.region_names import ALTERNATIVES, Segment, name_key
from automed.imaging.io.slices import slicer_segments
from automed.imaging.region import whole_labels
from automed.tables.names import listing

_MOST_LABELS = 16
_FAINT = 0.05  # Of the range of values. Compression leaves noise up to about this.
_LEAST_JPEG_CONTRAST = 24
_LINE_WIDTH = 2.2  # In pixels. A thinner ring is an outline, never tissue.

_CLEARLY_STRONGER = 2
_CHANCE_CONTRAST = 0.2  # An outline laid anywhere on tissue often reaches this.


def marked_pixels(mask: Picture) -> tuple[np.ndarray, list[Note]]:
    """All labels as one lesion. A mask that is not a filled area is filled or refused."""
    marked, notes = _foreground(mask)
    if _is_inverted(marked):
        raise InputError(
            "Its mask is dark on bright. Save it with the lesion bright on black, or give "
            "--region 0 to measure the black part."
        )
    inside = _inside_of_line(marked)
    if inside is None:
        return marked, notes
    return (inside, [*notes, Note.FILLED])


def labelled_pixels(mask: Picture, label: int) -> np.ndarray:
    """The pixels of one label. In a black and white mask, white is also label 1."""
    if mask.lossy:
        values = _foreground(mask)[0] * np.uint8(255)
    else:
        if mask.labels is None:
            values = whole_labels(_ink(mask.pixels))
        else:
            values = mask.labels
    present = np.unique(values)
    if label == 1 and set(present[-2:].tolist()) == {0, 255}:
        label = 255
    if label not in present:
        listed = ", ".join(f"{value:g}" for value in present[present != 0][:_MOST_LABELS])
        raise InputError(f"Its mask has no label {label}. Its labels are {listed or 'none'}.")
    return values == label


def is_two_toned(pixels: np.ndarray) -> bool:
    """Whether this is a mask, perhaps blurred by JPEG, and not a picture of tissue."""
    ink = _ink(pixels)
    low, high = float(ink.min()), float(ink.max())
    bright = np.count_nonzero(ink >= low + 0.85 * (high - low))
    between = np.count_nonzero(ink > low + 0.15 * (high - low)) - bright
    return bool(between <= bright)


def _ink(pixels: np.ndarray) -> np.ndarray:
    """The strongest colour of each visible pixel. If all are black, their opacity."""
    if pixels.ndim == 2:
        return pixels
    ink = np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])
    if pixels.shape[2] == 3 or pixels[..., 3].all():
        return ink
    ink = ink * (pixels[..., 3] > 0)
    if ink.any():
        return ink
    return pixels[..., 3]


def _foreground(mask: Picture) -> tuple[np.ndarray, list[Note]]:
    ink = _ink(mask.pixels)
    low, high = float(ink.min()), float(ink.max())
    if low == high:
        return ink > 0, []
    if mask.lossy and high - low < _LEAST_JPEG_CONTRAST:
        raise InputError(
            f"Its mask is a JPEG with values from {low:g} to {high:g}, so compression has moved "
            "its outline. Save the original mask as PNG."
        )
    levels = np.unique(ink[ink > low])
    if len(levels) > _MOST_LABELS:
        return _sharpened(ink, mask), []
    marked = ink > low
    clear = ink > low + _FAINT * (high - low)
    notes = []
    if len(levels) > 1:
        notes = [Note.SEVERAL_LABELS]
    if levels[0] > low + _FAINT * (high - low) and not mask.lossy:
        return marked, notes
    # Compression noise also lies just under the top level, and it forms no solid area.
    faint = marked & ~clear
    has_noisy_top = (levels[:-1] > high - _FAINT * (high - low)).any()
    if mask.lossy or (has_noisy_top and 4 * ndimage.binary_erosion(faint).sum() < faint.sum()):
        half = ink > (low + high) / 2
        return half, [] if np.array_equal(half, clear) else [Note.BLURRED]
    return marked, [*notes, Note.FAINT_LABEL]


def _sharpened(ink: np.ndarray, mask: Picture) -> np.ndarray:
    low, high = float(ink.min()), float(ink.max())
    if is_two_toned(ink):
        return ink > (low + high) / 2
    # JPEG smears colour more than brightness, and its overshoot hides a dark mask's own level.
    grey = mask.grey()
    level = np.median(grey[grey >= (grey.min() + grey.max()) / 2])
    if not (mask.lossy and is_two_toned(np.minimum(grey, level)) and _is_flat(grey, level)):
        raise InputError(
            "Its mask is a picture with many grey levels. Give a black and white mask, or pick "
            "one label of a label map with --region."
        )
    return grey > (grey.min() + level) / 2


def _is_flat(grey: np.ndarray, level: float) -> bool:
    """Whether nearly every pixel is close to one of the two tones."""
    shares = (grey - grey.min()) / (level - grey.min())
    return bool(np.mean(np.minimum(shares, np.abs(shares - 1)) < 0.2) > 0.9)


def _is_inverted(marked: np.ndarray) -> bool:
    """A lesion may touch the image's edge, but it does not cover most of it and three corners."""
    edge = np.concatenate([marked[[0, -1]].ravel(), marked[:, [0, -1]].ravel()])
    corners = marked[[0, 0, -1, -1], [0, -1, 0, -1]]
    return bool(corners.sum() >= 3 and edge.mean() > 0.5 and not marked.all())


def _inside_of_line(marked: np.ndarray) -> np.ndarray | None:
    """The area that a drawn line encloses; None if the mask is an area already."""
    boxes = ndimage.find_objects(marked.view(np.uint8))
    if not boxes:
        return None
    drawn = np.pad(marked[boxes[0]], 1)
    area = np.count_nonzero(drawn)
    extent = max(drawn.shape)
    width = 2 * area / sum(np.count_nonzero(np.diff(drawn, axis=axis)) for axis in (0, 1))
    if width > max(5, 0.03 * extent):
        return None
    whole = ndimage.binary_fill_holes(drawn)
    if np.count_nonzero(whole) > 1.5 * area:
        core = ndimage.binary_erosion(whole, iterations=3)
        if width <= _LINE_WIDTH and np.count_nonzero(drawn & core) < 0.1 * area:
            inside = np.zeros_like(marked)
            inside[boxes[0]] = whole[1:-1, 1:-1]
            return inside
    elif width > _LINE_WIDTH or not _has_long_stroke(drawn):
        return None
    raise InputError(
        "Its mask is a line or a ring, not a filled area. Fill it, or give its value with "
        "--region (such as --region 255) to measure it as it is."
    )


def _has_long_stroke(drawn: np.ndarray) -> bool:
    """Scattered dots, such as calcifications, are thin too."""
    parts, _ = ndimage.label(drawn, np.ones((3, 3)))
    boxes = (drawn[box] for box in ndimage.find_objects(parts))
    return any(min(box.shape) > 10 and box.mean() < 0.25 for box in boxes)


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
    segments = slicer_segments(content)
    if segments and (region or stored.layers is not None):
        mask = _segment(stored, segments, region)
    elif region:
        mask = Mask(labelled_pixels(stored, _label(region)))
    else:
        pixels, notes = marked_pixels(stored)
        mask = Mask(pixels, tuple(notes))
    if stored.corners is not None and image.corners is not None:
        return _placed_by_position(mask, stored.corners, image)
    if image.orientation == 1 or stored.orientation != 1:
        return mask
    return _best_fit(mask, mask, image)


def _spellings(region: str | None) -> list[str]:
    return [name_key(each) for each in (region or "").split(ALTERNATIVES) if each]


def _label(region: str) -> int:
    if not region.isdecimal():
        raise InputError(
            f"Its mask has no region {region!r}: it has only numbered labels. Check --region."
        )
    return int(region)


def _segment(stored: Picture, segments: list[Segment], region: str | None) -> Mask:
    """Segments of 3D Slicer that overlap stand in several layers, and may share a label."""
    layers, notes = stored.layers, [Note.LAYERS]
    if layers is None:
        layers, notes = stored.pixels[..., None], []
    chosen = segments
    for spelling in _spellings(region):
        named = [each for each in segments if name_key(each.name) == spelling]
        if chosen := named or [each for each in segments if str(each.number) == spelling]:
            break
    if region and len(chosen) != 1:
        raise InputError(
            f"Its mask has no single region {region!r}: it has "
            f"{listing(each.name for each in segments)}. Check --region."
        )
    if len(chosen) > 1:
        notes.append(Note.SEVERAL_LABELS)
    pixels = np.any([layers[..., each.layer] == each.number for each in chosen], axis=0)
    return Mask(np.asarray(pixels), tuple(notes))


def _annotated(path: Path, image: Picture, region: str | None, image_path: Path | None) -> Mask:
    if image.orientation == 1:
        return _drawn(path, image.shape, region, image_path)
    shown = None
    stored = None
    faults = []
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
        chosen = found
        for spelling in _spellings(region):
            if chosen := [each for each in found if spelling in map(name_key, each.names)]:
                break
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
    notes = list(dict.fromkeys(note for each in chosen for note in each.notes))
    if len(labels) > 1 and not region:
        notes.append(Note.SEVERAL_LABELS)
    return Mask(pixels, tuple(notes))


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
    inner = grey[mask]
    outer = grey[~mask & ndimage.maximum_filter(mask, size)]
    if not (inner.size and outer.size):
        return 0
    step = abs(inner.mean() - outer.mean()) / (inner.std() + outer.std() + 1e-6)
    return max(step, _CHANCE_CONTRAST)
