"""A decoded 2D image, with what its file says about it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from automed.errors import InputError
from automed.imaging.feature_set import Note

Spacing = tuple[float, float]  # In mm, between rows and between columns.

NOT_AN_IMAGE = (
    "It is not a readable DICOM, PNG, JPEG, TIFF, BMP, NIfTI or NRRD image. Export it again."
)
_LUMA = np.array([299, 587, 114], dtype=np.float32)  # ITU-R BT.601, whole so that grey is exact.


class UltrasoundRegion(NamedTuple):
    box: tuple[slice, slice]
    spacing: Spacing


@dataclass(frozen=True, eq=False)
class Picture:
    """Pixels as a viewer shows them: upright, and brighter where the value is higher.

    Attributes
    ----------
    pixels : ndarray
        Rows and columns, then RGB or RGBA channels if it has colour.
    spacing : pair of float or None
        In mm between rows and between columns, if the file states it.
    aspect : float
        A pixel's height over its width.
    window : pair of float or None
        The values of ``pixels`` that the file asks to show as black and as white.
    padding : ndarray or None
        True outside the scanned field. ``pixels`` holds the darkest scanned value there.
    regions : tuple of UltrasoundRegion
        The parts of an ultrasound image that each have their own spacing.
    corners : ndarray or None
        The positions of the four corner pixels in the patient, with shape (2, 2, 3).
    labels : ndarray or None
        The stored numbers of an image whose colours come from a palette.
    layers : ndarray or None
        The labels of a 3D Slicer segmentation whose segments overlap, with the layers last.
    orientation : int
        The EXIF orientation by which the stored pixels were turned.
    lossy : bool
        Whether compression has changed the values.
    """

    pixels: np.ndarray
    spacing: Spacing | None = None
    aspect: float = 1.0
    window: tuple[float, float] | None = None
    padding: np.ndarray | None = None
    regions: tuple[UltrasoundRegion, ...] = ()
    corners: np.ndarray | None = None
    labels: np.ndarray | None = None
    orientation: int = 1
    lossy: bool = False
    notes: tuple[Note, ...] = ()
    layers: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape[:2]

    def grey(self) -> np.ndarray:
        if self.pixels.ndim == 2:
            return self.pixels.astype(np.float32)
        exact = np.dtype("float64" if self.pixels.dtype == np.uint16 else "float32")
        return (self.pixels[..., :3].astype(exact) @ _LUMA / 1000).astype(np.float32, copy=False)

    def spacing_at(self, mask: np.ndarray | None) -> Spacing | None:
        """The spacing of the ultrasound region that holds the mask, if regions differ in it."""
        if mask is None or len({region.spacing for region in self.regions}) < 2:
            return self.spacing
        holding = [r for r in self.regions if 2 * mask[r.box].sum() > mask.sum()]
        if not holding:
            raise InputError(
                "Its ultrasound regions have different scales, and none holds the lesion. Check "
                "the outline, or give the pixel size with --spacing."
            )
        return min(holding, key=lambda region: mask[region.box].size).spacing  # An inset wins.


def turned(array: np.ndarray, orientation: int) -> np.ndarray:
    """The array in one of the eight EXIF orientations.

    >>> turned(np.array([[1, 2], [3, 4]]), 6).tolist()
    [[3, 1], [4, 2]]
    """
    if orientation in (5, 6, 7, 8):
        array = array.swapaxes(0, 1)
    down = 1
    if orientation in (3, 4, 7, 8):
        down = -1
    across = 1
    if orientation in (2, 3, 6, 7):
        across = -1
    return array[::down, ::across]


def corner_positions(
    origin: np.ndarray, down: np.ndarray, across: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """From the first pixel's position, and the steps to the next row and the next column."""
    rows, columns = (np.array([0, side - 1]) for side in shape[:2])
    return origin + rows[:, None, None] * down + columns[None, :, None] * across
