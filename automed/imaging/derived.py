"""Regions made from an outlined one: the tissue around it, and artificial retests."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from automed.errors import InputError
from automed.imaging.region import FEWEST_VOXELS, Box, Region, check_working_size, widened

VOLUME_CHANGES = (0.85, 1.0, 1.15)  # One for each artificial retest.
_NOISE_REACH_MM = 25  # No default feature looks further around a region.
_MAD_TO_SD = 1.4826


def ring_around(region: Region, millimetres: float) -> Region:
    """The voxels outside the mask whose centres are within this distance of one inside it."""
    if region.spacing is None:
        raise InputError("It states no pixel size, which --ring needs. Give one with --spacing.")
    box = _box_within(region, millimetres)
    distances = ndimage.distance_transform_edt(~region.inside[box], region.sides)
    ring = np.zeros(region.values.shape, dtype=bool)
    ring[box] = (distances > 0) & (distances <= millimetres * (1 + 1e-6))
    if region.padding is not None:
        ring &= ~region.padding
    if np.count_nonzero(ring[box]) < FEWEST_VOXELS:
        raise InputError(
            f"Hardly any voxel lies within {millimetres:g} mm around its mask. Give a wider --ring."
        )
    return replace(region, mask=ring, doubts=(), is_ring=True)


def perturbed(region: Region, number: int) -> Region:
    """The scan with noise added, and its mask moved by up to a voxel and then grown or shrunk.

    Parameters
    ----------
    region : Region
    number : int
        Which of the ``VOLUME_CHANGES``, from 1. With the region's size, it seeds the draws.

    References
    ----------
    Zwanenburg et al., "Assessing robustness of radiomic features by image perturbation", Sci Rep
    9:614, 2019.
    """
    random = np.random.default_rng([number, region.count])
    box = _box_within(region, _NOISE_REACH_MM)
    values = region.values.astype(np.float32)
    noise = random.standard_normal(values[box].shape, dtype=np.float32)
    values[box] += _noise_level(values[box]) * noise
    noisy = replace(region, image=replace(region.image, values=values, colour=None))
    if region.mask is None:
        return noisy
    return replace(noisy, mask=_redrawn(region, VOLUME_CHANGES[number - 1], random))


def _redrawn(region: Region, change: float, random: np.random.Generator) -> np.ndarray:
    """The voxels that lie deepest in the moved mask. A move is at most the finest voxel side."""
    margins = [2 + (side.stop - side.start) // 10 for side in region.box]
    box = widened(region.box, margins, region.values.shape)
    inside, sides = region.inside[box], np.array(region.sides)
    outward, inward = (ndimage.distance_transform_edt(each, sides) for each in (~inside, inside))
    move = random.uniform(-1, 1, inside.ndim) * sides.min() / sides
    heights = ndimage.shift(outward - inward, move, order=1, mode="nearest")
    count = int(np.clip(round(change * region.count), FEWEST_VOXELS, inside.size))
    chosen = np.zeros(inside.size, dtype=bool)
    chosen[np.argsort(heights, axis=None, kind="stable")[:count]] = True
    mask = np.zeros(region.values.shape, dtype=bool)
    mask[box] = chosen.reshape(inside.shape)
    return mask


def _noise_level(values: np.ndarray) -> float:
    """From the finest diagonal Haar band of each slice, in which little but noise is left.

    References
    ----------
    Donoho and Johnstone, "Ideal spatial adaptation by wavelet shrinkage", Biometrika 81:425, 1994.
    """
    band = np.diff(np.diff(values, axis=-1), axis=-2) / 2
    return float(_MAD_TO_SD * np.median(np.abs(band)))


def _box_within(region: Region, millimetres: float) -> Box:
    margins = [int(millimetres / side) + 1 for side in region.sides]
    box = widened(region.box, margins, region.values.shape)
    check_working_size([side.stop - side.start for side in box])
    return box
