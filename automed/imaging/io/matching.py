"""Bringing a mask, or closed outlines, onto a scan's voxels by their patient coordinates."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple, Protocol

import numpy as np
from scipy import ndimage

from automed.errors import InputError
from automed.imaging.feature_set import Note
from automed.imaging.io.annotations import fill
from automed.imaging.region import Image, bounding_box, check_voxels

_THICKEST_MM = 10.5  # Outlines further apart belong to separate parts.
_SAME_LEVEL_MM = 0.05
_PARALLEL = 0.9999
_ON_A_SLICE = 0.1  # In slices.
_LARGEST_HOLE = 0.95  # Of the area around it. A larger one is the same outline again.
_TIED, _FEW_TIES = 0.01, 0.01

_MOST_OUTSIDE = 0.05
_SAME_PLACE = 0.05  # In voxels.


class Outline(NamedTuple):
    points: np.ndarray  # Rows of x, y and z.
    is_exclusive: bool = False  # Whether it erases what it overlaps, as CLOSEDPLANAR_XOR does.


class Outlines(NamedTuple):
    structures: list[list[Outline]]
    frame: str | None
    slice_ids: frozenset[str] = frozenset()

    def on(self, image: Image) -> Image:
        """The voxels whose centres lie inside any of the structures. A nested outline is a hole.

        Outlines drawn on this scan are filled on its own pixels. Those drawn on another series get
        a grid of their own, with the slices of that series.
        """
        outlines = [each.points for structure in self.structures for each in structure]
        largest = max(outlines, key=lambda outline: np.linalg.norm(_normal(outline)))
        normal = _normal(largest) / (np.linalg.norm(_normal(largest)) or 1)
        if not normal.any() or max(np.ptp(outline @ normal) for outline in outlines) > 1:
            raise InputError("Its outlines enclose no area, or do not lie in parallel slices.")
        centres = np.array([outline.mean(axis=0) for outline in outlines])
        grid = _grid(image, normal, centres, self.slice_ids)
        points = grid.indices(np.vstack(outlines))
        low = np.floor(points.min(axis=0) + 0.5)
        shape = (np.floor(points.max(axis=0) + 0.5) - low + 1).astype(int).tolist()
        check_voxels(shape)
        mask = np.zeros(shape, dtype=bool)
        notes = set(grid.notes)
        for structure in self.structures:
            placed = [each._replace(points=grid.indices(each.points) - low) for each in structure]
            notes |= _fill_layers(mask, placed)
        filled = Image.placed(mask, grid.positions(low), grid.steps, self.frame)
        return replace(filled, slice_ids=self.slice_ids, notes=tuple(sorted(notes)))


class Sparse(Protocol):
    """A mask that lists only its own slices, so that the scan must show how thick they are."""

    def on(self, image: Image) -> Image: ...


def _normal(outline: np.ndarray) -> np.ndarray:
    """As long as twice the area."""
    centred = outline - outline.mean(axis=0)
    return np.cross(centred, np.roll(centred, -1, axis=0)).sum(axis=0)


def slice_distance(
    points: np.ndarray, normal: np.ndarray, slice_ids: frozenset[str], image: Image
) -> tuple[float, tuple[Note, ...]]:
    """How far apart the slices are on which a mask was drawn, given a point of each that it uses.

    On this scan's slices, a gap is one between two parts. The exception is a regular gap in a mask
    that does not name those slices: it comes from a series of thicker ones.
    """
    assert image.directions is not None and image.spacing is not None
    axis = int(np.abs(image.directions @ normal).argmax())
    own = image.spacing[axis]
    gaps = np.diff(np.sort(points @ normal))
    gaps = gaps[(gaps > _SAME_LEVEL_MM) & (gaps < max(_THICKEST_MM, 1.5 * own))]
    if not gaps.size:
        return own, ()
    usual = float(np.quantile(gaps, 0.25, method="lower"))
    if abs(usual / own - 1) < 0.02:
        return own, ()
    levels = image.indices(points)[:, axis]
    is_on_slices = np.abs(levels - levels.round()).max() < _ON_A_SLICE
    is_regular = np.sum(np.abs(gaps - usual) < _SAME_LEVEL_MM) > 1
    if is_on_slices and (slice_ids & image.slice_ids or not is_regular):
        return own, (Note.GAPS,)
    return usual, ()


def _grid(
    image: Image, normal: np.ndarray, centres: np.ndarray, slice_ids: frozenset[str]
) -> Image:
    assert image.directions is not None and image.spacing is not None
    axis = int(np.abs(image.directions @ normal).argmax())
    if abs(image.directions[axis] @ normal) > _PARALLEL:
        normal = image.directions[axis]
        in_plane = np.delete(image.steps, axis, axis=0)
    else:
        in_plane = np.linalg.svd(normal[None])[2][1:] * min(image.spacing) / 2
    thickness, notes = slice_distance(centres, normal, slice_ids, image)
    origin = image.origin + (np.min(centres @ normal) - image.origin @ normal) * normal
    steps = np.vstack([thickness * normal, in_plane])
    return replace(Image.placed(np.empty((0, 0, 0)), origin, steps), notes=notes)


def _fill_layers(mask: np.ndarray, outlines: list[Outline]) -> set[Note]:
    """Each layer takes the outlines of the nearest level, if that is less than a layer away."""
    heights = np.array([each.points[:, 0].mean() for each in outlines])
    notes = set()
    for layer, plane in enumerate(mask):
        nearest = heights[np.abs(heights - layer).argmin()]
        if abs(nearest - layer) >= 0.75:
            continue
        here = [outlines[at] for at in np.flatnonzero(np.abs(heights - nearest) < 0.05)]
        areas = np.zeros((len(here), *plane.shape), dtype=bool)
        for area, outline in zip(areas, here, strict=True):
            fill(area, outline.points[:, :0:-1], even_odd=True)
        inside = np.logical_xor.reduce(areas)
        if not any(each.is_exclusive for each in here):
            exclusive, inside = inside, _union_with_holes(areas)
            if not np.array_equal(inside, exclusive):
                notes.add(Note.OVERLAP)
        plane |= inside
    return notes


def _union_with_holes(areas: np.ndarray) -> np.ndarray:
    """An area that lies wholly within another is a hole in it, and one within a hole an island."""
    inside = np.zeros_like(areas[0])
    painted: list[tuple[np.ndarray, int, bool]] = []
    for area in sorted(areas, key=np.count_nonzero, reverse=True):
        size = int(np.count_nonzero(area))
        around = (
            is_solid
            for other, other_size, is_solid in reversed(painted)
            if size < _LARGEST_HOLE * other_size and other[area].all()
        )
        is_solid = not next(around, False)
        inside[area] = is_solid
        painted.append((area, size, is_solid))
    return inside


def matched(mask: Image | Sparse, image: Image) -> tuple[np.ndarray, list[str]]:
    """The scan's voxels that lie in the mask, and notes. Between grids, those over half inside."""
    assert image.directions is not None
    if not isinstance(mask, Image):
        mask = mask.on(image)
    notes = list(mask.notes)
    _check_placed(mask, image)
    if not mask.values.any():
        raise empty_mask()
    if mask.frame and image.frame and mask.frame != image.frame:
        if not mask.slice_ids or mask.slice_ids - image.slice_ids:
            raise InputError(
                "It was drawn in another frame of reference: on another patient, or on a scan "
                "that is not registered to this one. Check the row."
            )
        notes.append(Note.OTHER_FRAME)
    mask = mask.cut(bounding_box(mask.values)).turned_to(image.directions)
    shape = np.array(image.values.shape)
    own_corners = np.array(list(product(*((-0.5, side - 0.5) for side in mask.values.shape))))
    corners = image.indices(mask.positions(own_corners))
    if (corners < -0.5 - _SAME_PLACE).any() or (corners > shape - 0.5 + _SAME_PLACE).any():
        _check_inside(mask, image)
    low = np.ceil(corners.min(axis=0) - _TIED).clip(0, shape).astype(int)
    high = np.ceil(corners.max(axis=0) + _TIED).clip(0, shape).astype(int)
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
        if _drop_half_of_the_ties(part, shares):
            notes.append(Note.BETWEEN)
    if not part.any():
        raise InputError("It is smaller than one voxel of the image. Check the outline.")
    return inside, notes


def _drop_half_of_the_ties(inside: np.ndarray, shares: np.ndarray) -> bool:
    """Midway between two slices, all that only one of them has is half inside.

    The half of those voxels that is nearest to the rest of the mask stays.
    """
    tied = np.nonzero(np.abs(shares - 0.5) < _TIED)
    if len(tied[0]) <= _FEW_TIES * np.count_nonzero(inside):
        return False
    closeness = ndimage.gaussian_filter(shares, 1, mode="constant")[tied]
    inside[tied] = closeness.argsort(kind="stable").argsort() >= len(closeness) // 2
    return True


def _check_placed(mask: Image, image: Image) -> None:
    """A mask saved from a bare array may overlap its scan by chance, and in the wrong place."""
    same_size = sorted(mask.values.shape) == sorted(image.values.shape)
    if same_size and mask.is_bare and not image.is_bare:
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
