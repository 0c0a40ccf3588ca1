"""The lesion's margin and the tissue around it.

Widths are shares of the lesion's radius and contrasts are in local standard deviations, so neither
pixel size nor gain changes them much.
"""

import numpy as np
from scipy import ndimage

from automed.imaging.radiomics.intensity import Features, averaged, chosen, moments, prefixed, ratio
from automed.imaging.radiomics.matrices import Levels
from automed.imaging.radiomics.preparation import sampled
from automed.imaging.radiomics.texture import cooccurrence_features
from automed.imaging.region import Region, bounding_box

_SECTORS = 16
_NARROWEST_RING = 4
_CUBES_IN_RADIUS, _CUBES_IN_BOX = 10, 48


def surroundings_features(region: Region) -> Features:
    """NaN where the image ends before the tissue that a feature needs."""
    if region.is_volume:
        region = _on_cubes(region)
    else:
        region = region.cropped(int(_radius(region.count, 2)) + 4).shrunk(512)
    image = region.values.astype(float, copy=False)
    mask = region.inside
    radius = _radius(region.count, mask.ndim)
    distance = _signed_distance(mask)
    ring = ~mask & (distance <= max(radius / 2, _NARROWEST_RING))
    if region.padding is not None:
        ring &= ~region.padding
    image = (image - image[mask].mean()) / (image[mask | ring].std() or 1)
    return {
        **prefixed("margin", _margin(image, distance, radius)),
        **prefixed("ring", _ring(image, mask, ring)),
        **({} if region.is_volume else _posterior(image, mask, int(radius))),
    }


def _radius(size: float, dimensions: int) -> float:
    """Of a disc or a ball of that size."""
    return float(np.sqrt(size / np.pi) if dimensions == 2 else np.cbrt(0.75 * size / np.pi))


def _on_cubes(region: Region) -> Region:
    """The neighbourhood on cubes no finer than the scan's pixels, and few enough to be quick."""
    sides = np.array(region.sides)
    radius = _radius(region.size, 3)
    box = np.prod(sides * [span.stop - span.start for span in region.box])
    side = max(sides.min(), radius / _CUBES_IN_RADIUS, np.cbrt(box) / _CUBES_IN_BOX)
    ring_width = max(radius / 2, _NARROWEST_RING * side) + side
    part = region.window(np.ceil(ring_width / sides).astype(int).tolist())
    while True:
        counts = np.maximum(np.round(sides * part.values.shape / side), 3).astype(int)
        positions = [
            (np.arange(count) - (count - 1) / 2) * side / old + (length - 1) / 2
            for count, old, length in zip(counts, sides, part.values.shape, strict=True)
        ]
        if cubes := sampled(part, positions, (side,) * 3):
            return cubes
        side /= 2  # A thin wall or scattered specks fell between the cubes.


def _signed_distance(mask: np.ndarray) -> np.ndarray:
    """From the outline, negative inside. The image's own edge is no outline."""
    if mask.all():
        return np.full(mask.shape, -1e6)
    distance = ndimage.distance_transform_edt(~mask) - 0.5
    box = bounding_box(mask, 1)
    distance[box] += mask[box] * (1 - ndimage.distance_transform_edt(mask[box]))
    return distance


def _mean(values: np.ndarray) -> float:
    if values.size:
        return values.mean()
    return np.nan


def _margin(image: np.ndarray, distance: np.ndarray, radius: float) -> Features:
    width = max(radius / 8, 2)
    box = bounding_box(distance < width)
    image, distance = image[box], distance[box]
    inner = (distance < 0) & (distance > -width)
    outer = (distance > 0) & (distance < width)
    smooth, surface = (ndimage.gaussian_filter(a, width / 3) for a in (image, distance))
    edge = np.abs(distance) < 1
    gradient, normal = (np.array(np.gradient(a))[:, edge] for a in (smooth, surface))
    normal = ratio(normal, np.linalg.norm(normal, axis=0))
    slope = (gradient * normal).sum(axis=0) * width
    steps = _sector_steps(image, distance < 0, inner, outer)
    step = _mean(image[outer]) - _mean(image[inner])
    return {
        "step": step,
        "step_sd": np.sqrt(_mean((steps - _mean(steps)) ** 2)),
        "indistinct_share": _mean(steps * np.sign(step) < 0.5),
        "sharpness": _mean(slope),
        "sharpness_sd": np.sqrt(_mean((slope - _mean(slope)) ** 2)),
        "alignment": ratio(_mean(np.abs(slope)), _mean(np.linalg.norm(gradient, axis=0)) * width),
        "rim_to_core": _mean(image[inner]) - _mean(image[distance <= -width]),
    }


def _sector_steps(
    image: np.ndarray, mask: np.ndarray, inner: np.ndarray, outer: np.ndarray
) -> np.ndarray:
    """The step in brightness across the outline, in each direction that has both its sides."""
    centre = np.mean(np.nonzero(mask), axis=1, keepdims=True)
    means = []
    for band in (outer, inner):
        sector = _sectors(np.nonzero(band) - centre)
        total, count = (np.bincount(sector, weights, 27) for weights in (image[band], None))
        means.append(ratio(total, count, otherwise=np.nan))
    steps = means[0] - means[1]
    return steps[~np.isnan(steps)]


def _sectors(offsets: np.ndarray) -> np.ndarray:
    """16 sectors of a circle, or the 26 directions of a voxel's neighbours."""
    if len(offsets) == 2:
        return np.round(np.arctan2(*offsets) / (2 * np.pi) * _SECTORS).astype(int) % _SECTORS
    leaning = np.abs(offsets) > 0.4 * np.abs(offsets).max(axis=0, initial=0)
    return np.array([9, 3, 1]) @ (1 + leaning * np.sign(offsets)).astype(int)


def _ring(image: np.ndarray, mask: np.ndarray, ring: np.ndarray) -> Features:
    if not ring.any():
        return dict.fromkeys(_ring(image, mask, mask), np.nan)
    values = moments(image[ring])
    texture = averaged(cooccurrence_features(Levels.binned(image, 32, ring).cooccurrences()))
    return {
        "contrast": values["mean"],
        "sd_share": ratio(np.sqrt(values["var"]), np.sqrt(values["var"]) + image[mask].std()),
        **chosen(values, skew="skew", kurt="kurt"),
        **chosen(texture, cm_contrast="contrast", cm_corr="corr", cm_joint_entr="joint_entr"),
    }


def _posterior(image: np.ndarray, mask: np.ndarray, depth: int) -> Features:
    """Shadowing or enhancement, for ultrasound with the probe at the top."""
    rows, columns = bounding_box(mask)
    inset = (columns.stop - columns.start) // 6
    middle = slice(columns.start + inset, columns.stop - inset)
    below = image[rows.stop :][:depth]
    above = image[: rows.start][-depth:]
    beside = np.hstack([below[:, : columns.start], below[:, columns.stop :]])
    behind = _mean(below[:, middle])
    return {
        "posterior_to_lesion": behind,
        "posterior_to_beside": behind - _mean(beside),
        "posterior_to_anterior": behind - _mean(above[:, middle]),
    }
