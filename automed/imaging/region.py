"""An image, in 2D or 3D, with its geometry and the part of it that feature sets measure."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations

import numpy as np
from skimage.measure import block_reduce

from automed.errors import InputError

Box = tuple[slice, ...]
MOST_VOXELS = 400_000_000  # Over 1,500 slices of 512 x 512.
PATIENT_AXES = np.eye(3)[::-1]  # Slices go up, rows to the back and columns to the left.

FEWEST_VOXELS = 9
_NEARLY_WHOLE = 0.01
MOST_WORKING_VOXELS = 40_000_000


@dataclass(frozen=True, eq=False)
class Image:
    """Grey values by row and column, or by slice, row and column.

    Attributes
    ----------
    values : ndarray
    spacing : tuple of float, optional
        Millimetres between neighbours along each axis, if known.
    colour : ndarray, optional
        A 2D image as RGB, for networks, if its file has channels.
    origin, directions : ndarray, optional
        A volume's first voxel, and a unit vector for each axis, in DICOM's patient coordinates:
        x to the left, y to the back and z up.
    frame : str, optional
        DICOM's frame of reference. Coordinates of different frames cannot be compared.
    slice_ids : frozenset of str
        The UIDs of a scan's DICOM slices, or of those that a mask says it was drawn on.
    stored_axes : tuple of int
        For each axis of a volume, its place in the file, where the slowest comes first.
    notes : tuple of str
        What the user is told about how it was read.
    """

    values: np.ndarray
    spacing: tuple[float, ...] | None = None
    colour: np.ndarray | None = None
    origin: np.ndarray | None = None
    directions: np.ndarray | None = None
    frame: str | None = None
    slice_ids: frozenset[str] = frozenset()
    stored_axes: tuple[int, ...] = (0, 1, 2)
    notes: tuple[str, ...] = ()

    @classmethod
    def placed(
        cls, values: np.ndarray, origin: np.ndarray, steps: np.ndarray, frame: str | None = None
    ) -> Image:
        """A volume from the step between neighbours along each axis."""
        spacing = np.linalg.norm(steps, axis=1)
        return cls(values, tuple(spacing.tolist()), None, origin, steps / spacing[:, None], frame)

    @property
    def steps(self) -> np.ndarray:
        assert self.directions is not None
        return self.directions * np.array(self.spacing)[:, None]

    def positions(self, indices: np.ndarray) -> np.ndarray:
        return self.origin + indices @ self.steps

    def indices(self, positions: np.ndarray) -> np.ndarray:
        return (positions - self.origin) @ np.linalg.inv(self.steps)

    def cut(self, box: Box) -> Image:
        """A view of a part, which keeps its place in the patient."""
        corner = np.array([side.start for side in box])
        origin = None
        if self.origin is not None:
            origin = self.positions(corner)
        colour = None
        if self.colour is not None:
            colour = self.colour[box]
        return replace(self, values=self.values[box], colour=colour, origin=origin)

    def turned_to(self, directions: np.ndarray) -> Image:
        """A view whose axes are swapped and flipped to run most nearly along these directions."""
        assert self.directions is not None
        cosines = directions @ self.directions.T
        order = list(max(permutations(range(3)), key=lambda axes: abs(cosines[:, axes]).trace()))
        backwards = cosines[:, order].diagonal() < 0
        values = self.values.transpose(order)
        steps = self.steps[order]
        origin = self.origin + (backwards * (np.array(values.shape) - 1)) @ steps
        values = np.flip(values, tuple(np.flatnonzero(backwards)))
        steps = np.where(backwards[:, None], -steps, steps)
        stored_axes = tuple(self.stored_axes[axis] for axis in order)
        return replace(self.moved(values, origin, steps), stored_axes=stored_axes)

    def moved(self, values: np.ndarray, origin: np.ndarray, steps: np.ndarray) -> Image:
        """The same scan on another grid."""
        grid = Image.placed(values, origin, steps)
        return replace(
            self, values=values, origin=origin, spacing=grid.spacing, directions=grid.directions
        )

    @property
    def is_bare(self) -> bool:
        """Whether a volume has the geometry of a plain array: steps of 1, from a corner at 0."""
        assert self.spacing is not None
        first = self.indices(np.zeros(3)).round(3)
        at_corner = (first == 0) | (first == np.array(self.values.shape[:3]) - 1)
        return np.allclose(self.spacing, 1) and bool(at_corner.all())


def bounding_box(mask: np.ndarray, margin: int | Sequence[int] = 0) -> Box:
    """The box around a mask that is not empty, widened as far as the array allows."""
    box = []
    rest = mask
    for _ in range(mask.ndim):
        used = np.flatnonzero(rest.reshape(len(rest), -1).any(axis=1))
        box.append(slice(used[0], used[-1] + 1))
        rest = np.asarray(rest[box[-1]].any(axis=0))
    return widened(tuple(box), margin, mask.shape)


def widened(box: Box, margin: int | Sequence[int], shape: tuple[int, ...]) -> Box:
    if isinstance(margin, int):
        margins = [margin] * len(box)
    else:
        margins = list(margin)
    return tuple(
        slice(int(max(side.start - more, 0)), int(min(side.stop + more, length)))
        for side, more, length in zip(box, margins, shape, strict=True)
    )


def whole_labels(values: np.ndarray) -> np.ndarray:
    """Labels that were stored with a scale come back only nearly whole."""
    if values.dtype.kind != "f":
        return values
    whole = values.round()
    return np.where(np.abs(values - whole) < _NEARLY_WHOLE, whole, values)


def check_voxels(size: Sequence[int], layers: int = 1) -> None:
    """Refuse too large a scan by its header, before any memory is spent on it."""
    if math.prod(size) * layers > MOST_VOXELS:
        raise InputError(
            f"It has {' x '.join(map(str, size))} voxels, over the limit of "
            f"{MOST_VOXELS // 10**6} million. Crop it around the region."
        )


@dataclass(frozen=True, eq=False)
class Region:
    """An image with a mask of the same shape.

    Attributes
    ----------
    image : Image
    mask : ndarray of bool, optional
        Without one, the whole image is measured.
    padding : ndarray of bool, optional
        True where the image shows nothing that was scanned.
    notes : tuple of str
        What the user is told about how it was read.
    doubts : tuple of str
        What the user should look at.
    window_values : pair of float, optional
        The values that a network is shown as black and as white.
    is_ring : bool
        Whether the mask is a band around a lesion, whose own shape and margin say nothing new.
    """

    image: Image
    mask: np.ndarray | None = None
    padding: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    window_values: tuple[float, float] | None = None
    is_ring: bool = False

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        mask: np.ndarray | None = None,
        spacing: Sequence[float] | None = None,
        colour: np.ndarray | None = None,
    ) -> Region:
        """From arrays by row and column, or by slice, row and column, with ``spacing`` in mm.

        >>> Region.of(np.ones((4, 5, 6)), spacing=(2, 1, 1)).size
        240.0
        """
        if values.ndim == 3 and spacing is None:
            raise InputError("A volume needs its spacing: between slices, rows and columns.")
        if not np.isfinite(values).all():
            raise InputError("Some of the values are not numbers. Replace them.")
        sides = None
        if spacing is not None:
            sides = tuple(map(float, spacing))
        return cls(Image(values, sides, colour), None if mask is None else mask != 0).checked()

    def checked(self) -> Region:
        """Itself, if there is enough of it to measure."""
        check_same_size(self.values, self.mask)
        if self.count == 0:
            raise InputError("Its mask is empty. Outline the lesion, or remove the row.")
        if self.count < FEWEST_VOXELS or sorted(self.values.shape)[-2] < 3:
            unit = "pixels"
            if self.is_volume:
                unit = "voxels"
            raise InputError(
                f"A region of {self.count} {unit} is too small or thin. Check the outline."
            )
        return self

    def check_2d(self) -> None:
        if self.is_volume:
            raise InputError(
                "It is a volume, and this feature set needs a 2D image. Use --features radiomics."
            )

    @property
    def values(self) -> np.ndarray:
        return self.image.values

    @property
    def is_volume(self) -> bool:
        return self.values.ndim == 3

    @property
    def spacing(self) -> tuple[float, ...] | None:
        return self.image.spacing

    @property
    def sides(self) -> tuple[float, ...]:
        """The spacing, or else ones."""
        return self.spacing or (1.0,) * self.values.ndim

    @cached_property
    def inside(self) -> np.ndarray:
        """The mask, or else all but the padding."""
        if self.mask is not None:
            return self.mask
        if self.padding is None:
            return np.ones(self.values.shape, dtype=bool)
        return ~self.padding

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.inside))

    @property
    def size(self) -> float:
        """Its area or volume, in the unit of ``sides``."""
        return self.count * math.prod(self.sides)

    @cached_property
    def box(self) -> Box:
        return bounding_box(self.inside)

    def window(self, margin: int | Sequence[int]) -> Region:
        """A view of the box around the mask."""
        box = widened(self.box, margin, self.values.shape)
        mask, padding = (None if each is None else each[box] for each in (self.mask, self.padding))
        return Region(self.image.cut(box), mask, padding)

    def largest_slices(self, margin: float) -> list[Region]:
        """The axial, coronal and sagittal slice with most of the mask, or else the middle ones.

        They reach beyond the mask by ``margin`` times its longest side. As a viewer shows them,
        the head is at the top, and the patient's left on the right.
        """
        sides = np.array(self.sides)
        extents = sides * [span.stop - span.start for span in self.box]
        reach = ((1 + 2 * margin) * extents.max() - extents) / 2
        part = self.window(np.ceil(reach / sides).astype(int).tolist())
        planes = []
        for axis in range(3):
            others = tuple({0, 1, 2} - {axis})
            areas = np.count_nonzero(part.inside, axis=others)
            largest = np.flatnonzero(areas == areas.max())
            values, mask = (
                each.take(largest[len(largest) // 2], axis)[:: -1 if axis else 1]
                for each in (part.values, part.inside)
            )
            planes.append(
                Region(
                    Image(values, tuple(sides[list(others)])), None if self.mask is None else mask
                )
            )
        return planes

    def cropped(self, margin: int) -> Region:
        """The box around the mask, in double precision."""
        part = self.window(margin)
        return replace(part, image=Image(part.values.astype(np.float64), self.spacing))

    def shrunk(self, longest: int = 1024) -> Region:
        """Blocks of pixels averaged until it fits, which bounds a filter bank's time and memory."""
        factor = -(-max(self.values.shape) // longest)
        if factor == 1:
            return self
        whole = tuple(slice(side - side % factor) for side in self.values.shape)
        mask, padding = (
            None if each is None else block_reduce(each[whole], factor, np.any)
            for each in (self.mask, self.padding)
        )
        spacing = self.spacing and tuple(side * factor for side in self.spacing)
        image = Image(block_reduce(self.values[whole], factor, np.mean), spacing)
        return Region(image, mask, padding).checked()


def check_same_size(image: np.ndarray, mask: np.ndarray | None) -> None:
    if mask is not None and mask.shape != image.shape:
        sizes = [" x ".join(map(str, each.shape[::-1])) for each in (image, mask)]
        raise InputError(
            f"The image is {sizes[0]} pixels but its mask is {sizes[1]} pixels. "
            "Save the mask at the image's size."
        )


def check_working_size(shape: Sequence[int]) -> None:
    if math.prod(shape) > MOST_WORKING_VOXELS:
        raise InputError(
            f"The box around its region has {' x '.join(map(str, shape[::-1]))} voxels, over the "
            f"limit of {MOST_WORKING_VOXELS // 10**6} million. Check the mask, or give a coarser "
            "spacing in --settings."
        )
