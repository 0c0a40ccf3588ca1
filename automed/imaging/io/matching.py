"""Bringing a mask, or closed outlines, onto a scan's voxels by their patient coordinates."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from automed.errors import InputError
from automed.imaging.io.annotations import fill
from automed.imaging.region import Image, bounding_box, check_voxels

_THICKEST_MM = 10.5  # Outlines further apart belong to separate parts.
_SAME_LEVEL_MM = 0.05
_PARALLEL = 0.9999

_MOST_OUTSIDE = 0.05
_SAME_PLACE = 0.05  # In voxels.


class Outlines(NamedTuple):
    structures: list[list[np.ndarray]]  # For each, its outlines as rows of x, y and z.
    frame: str | None


def filled_outlines(drawn: Outlines, image: Image) -> Image:
    """The voxels whose centres lie inside any of the structures. A nested outline is a hole.

    Outlines drawn on this scan are filled on its own pixels. Those drawn on another series get a
    grid of their own, with the slices of that series.
    """
    structures = drawn.structures
    outlines = [outline for structure in structures for outline in structure]
    largest = max(outlines, key=lambda outline: np.linalg.norm(_normal(outline)))
    normal = _normal(largest) / (np.linalg.norm(_normal(largest)) or 1)
    if not normal.any() or max(np.ptp(outline @ normal) for outline in outlines) > 1:
        raise InputError("Its outlines enclose no area, or do not lie in parallel slices.")
    grid = _grid(image, normal, np.array([outline.mean(axis=0) for outline in outlines]))
    points = grid.indices(np.vstack(outlines))
    low = np.floor(points.min(axis=0) + 0.5)
    shape = (np.floor(points.max(axis=0) + 0.5) - low + 1).astype(int).tolist()
    check_voxels(shape)
    mask = np.zeros(shape, dtype=bool)
    for structure in structures:
        mask |= _filled([grid.indices(outline) - low for outline in structure], shape)
    return Image.placed(mask, grid.positions(low), grid.steps, drawn.frame)


def _normal(outline: np.ndarray) -> np.ndarray:
    """As long as twice the area."""
    centred = outline - outline.mean(axis=0)
    return np.cross(centred, np.roll(centred, -1, axis=0)).sum(axis=0)


def _grid(image: Image, normal: np.ndarray, centres: np.ndarray) -> Image:
    assert image.directions is not None and image.spacing is not None
    axis = int(np.abs(image.directions @ normal).argmax())
    if abs(image.directions[axis] @ normal) > _PARALLEL:
        normal = image.directions[axis]
        in_plane = np.delete(image.steps, axis, axis=0)
    else:
        in_plane = np.linalg.svd(normal[None])[2][1:] * min(image.spacing) / 2
    levels = np.sort(centres @ normal)
    gaps = np.diff(levels)
    gaps = gaps[(gaps > _SAME_LEVEL_MM) & (gaps < max(_THICKEST_MM, 1.5 * image.spacing[axis]))]
    if gaps.size:
        thickness = np.quantile(gaps, 0.25, method="lower")
    else:
        thickness = image.spacing[axis]
    if abs(thickness / image.spacing[axis] - 1) < 0.02:
        thickness = image.spacing[axis]
    origin = image.origin + (levels[0] - image.origin @ normal) * normal
    return Image.placed(np.empty((0, 0, 0)), origin, np.vstack([thickness * normal, in_plane]))


def _filled(outlines: list[np.ndarray], shape: list[int]) -> np.ndarray:
    """Each layer takes the outlines of the nearest level, if that is less than a layer away."""
    heights = np.array([outline[:, 0].mean() for outline in outlines])
    mask = np.zeros(shape, dtype=bool)
    for layer, plane in enumerate(mask):
        nearest = heights[np.abs(heights - layer).argmin()]
        if abs(nearest - layer) < 0.75:
            for number in np.flatnonzero(np.abs(heights - nearest) < 0.05):
                inside = np.zeros_like(plane)
                fill(inside, outlines[number][:, :0:-1], even_odd=True)
                plane ^= inside
    return mask


def matched(mask: Image | Outlines, image: Image) -> np.ndarray:
    """The scan's voxels that lie in the mask. Between grids, those at least half inside."""
    assert image.directions is not None
    if isinstance(mask, Outlines):
        mask = filled_outlines(mask, image)
    _check_placed(mask, image)
    if not mask.values.any():
        raise empty_mask()
    if mask.frame and image.frame and mask.frame != image.frame:
        raise InputError(
            "It was drawn in another frame of reference: on another patient, or on a scan "
            "that is not registered to this one. Check the row."
        )
    mask = mask.cut(bounding_box(mask.values)).turned_to(image.directions)
    shape = np.array(image.values.shape)
    own_corners = np.array(list(product(*((-0.5, side - 0.5) for side in mask.values.shape))))
    corners = image.indices(mask.positions(own_corners))
    if (corners < -0.5 - _SAME_PLACE).any() or (corners > shape - 0.5 + _SAME_PLACE).any():
        _check_inside(mask, image)
    low = np.ceil(corners.min(axis=0)).clip(0, shape).astype(int)
    high = np.ceil(corners.max(axis=0)).clip(0, shape).astype(int)
    shift = np.round(corners[0] - own_corners[0]).astype(int)
    inside = np.zeros(shape, dtype=bool)
    part = inside[tuple(map(slice, low, high))]
    if np.abs(corners - own_corners - shift).max() < _SAME_PLACE:
        part[:] = mask.values[tuple(map(slice, low - shift, high - shift))]
    elif part.size:
        matrix = (image.steps @ np.linalg.inv(mask.steps)).T
        start = mask.indices(image.positions(low))
        shares = ndimage.affine_transform(
            mask.values, matrix, start, part.shape, np.float32, order=1, mode="grid-constant"
        )
        part[:] = shares > 0.5 - 1e-4
    if not part.any():
        raise InputError("It is smaller than one voxel of the image. Check the outline.")
    return inside


def _check_placed(mask: Image, image: Image) -> None:
    """A mask saved from a bare array may overlap its scan by chance, and in the wrong place."""

    def is_bare(volume: Image) -> bool:
        assert volume.spacing is not None
        first = volume.indices(np.zeros(3)).round(3)
        at_corner = (first == 0) | (first == np.array(volume.values.shape[:3]) - 1)
        return np.allclose(volume.spacing, 1) and bool(at_corner.all())

    same_size = sorted(mask.values.shape) == sorted(image.values.shape)
    if same_size and is_bare(mask) and not is_bare(image):
        raise InputError(
            "It has the image's size, but no origin or spacing. Save it with the image's geometry."
        )


def empty_mask() -> InputError:
    return InputError("It is empty. Outline the lesion, or remove the row.")


def _check_inside(mask: Image, image: Image) -> None:
    voxels = np.flatnonzero(mask.values)
    some = np.unravel_index(voxels[:: len(voxels) // 100_000 + 1], mask.values.shape)
    places = image.indices(mask.positions(np.column_stack(some)))
    ends = np.array(image.values.shape) - 0.5
    outside = ((places < -0.5) | (places > ends)).any(axis=1).mean()
    if outside > _MOST_OUTSIDE:
        share = "It lies"
        if outside != 1:
            share = f"{outside:.0%} of it lies"
        raise InputError(
            f"{share} outside the image. Check that the two belong together, and that the scan "
            "has all its slices."
        )
