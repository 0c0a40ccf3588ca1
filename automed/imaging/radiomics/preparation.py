"""IBSI's steps before any feature: normalising, resampling, resegmenting, binning and filtering.

The filters are the Laplacian of Gaussian and undecimated wavelets. Like resampling, they work on
one axis at a time, as a matrix with a row for each new voxel and a column for each old one. The
border is folded into the matrix, so nothing is padded, and an image thinner than a filter is no
special case.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, combinations_with_replacement, permutations, product
from typing import Literal

import numpy as np
import pywt
from scipy import ndimage

from automed.errors import InputError
from automed.imaging.radiomics.intensity import discretised
from automed.imaging.region import FEWEST_VOXELS, Box, Image, Region, check_working_size, widened
from automed.imaging.settings import MOST_LEVELS, USUAL_BINS, RadiomicsSettings

Interpolation = Literal["nearest", "linear", "cubic"]
SPLINE_REACH = 12  # Further voxels weigh under 1e-6 in a cubic spline.
_BLOCK = 32
_MOST_AT_ONCE = 2**23  # Voxels. More are converted a slice at a time.

_CUT_SIGMAS = 4

_COARSE_MM, _MICROSCOPIC_MM = 1.5, 0.3


def along(values: np.ndarray, matrix: np.ndarray, axis: int) -> np.ndarray:
    """Apply a matrix to one axis, in blocks of rows so that most of its zeros are skipped."""
    before = values.shape[:axis]
    after = values.shape[axis + 1 :]
    result = np.empty((*before, len(matrix), *after), dtype=np.float32)
    lines = np.prod(before, dtype=int)
    source = values.reshape(lines, matrix.shape[1], -1)
    target = result.reshape(lines, len(matrix), -1)
    for start in range(0, len(matrix), _BLOCK):
        rows = slice(start, start + _BLOCK)
        used = support(matrix[rows])
        block = matrix[rows, used].astype(np.float32)
        if after:
            np.matmul(block, source[:, used], out=target[:, rows])
        else:
            np.matmul(source[:, used, 0], block.T, out=target[:, rows, 0])
    return result


def applied(values: np.ndarray, matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Apply a matrix to each axis, in single precision."""
    box = tuple(support(matrix) for matrix in matrices)
    values = values[box]
    trimmed = [matrix[:, used] for matrix, used in zip(matrices, box, strict=True)]
    if values.ndim == 3 and values.size > _MOST_AT_ONCE:
        return along(
            np.stack([_axis_by_axis(plane, trimmed[1:]) for plane in values]), trimmed[0], 0
        )
    return _axis_by_axis(values, trimmed)


def _axis_by_axis(values: np.ndarray, matrices: Sequence[np.ndarray]) -> np.ndarray:
    values = np.ascontiguousarray(values, dtype=np.float32)
    for axis in np.argsort([len(matrix) / matrix.shape[1] for matrix in matrices], kind="stable"):
        values = along(values, matrices[axis], axis)  # Those that shrink it most come first.
    return values


def support(matrix: np.ndarray) -> slice:
    """The columns of a matrix that are used."""
    used = np.flatnonzero(matrix.any(axis=0))
    return slice(used[0], used[-1] + 1)


def convolution(kernel: np.ndarray, length: int, wanted: slice = slice(None)) -> np.ndarray:
    """The matrix of a kernel of odd length, with the image mirrored at its border."""
    half_width = len(kernel) // 2
    mirrored = np.pad(np.arange(length), half_width, mode="symmetric")
    columns = mirrored[np.arange(length)[wanted, None] + np.arange(len(kernel))]
    return _matrix(columns, np.broadcast_to(kernel[::-1], columns.shape), length)


def interpolation(positions: np.ndarray, length: int, method: Interpolation) -> np.ndarray:
    """The matrix that gives values at fractional indices. Beyond the ends they stay constant."""
    positions = positions.clip(0, length - 1).round(6)[:, None]
    if method == "nearest":
        return _matrix(np.floor(positions + 0.5).astype(int), np.ones(positions.shape), length)
    knots = np.floor(positions).astype(int) + np.arange(-1, 3)
    gaps = np.abs(positions - knots)
    columns = np.pad(np.arange(length), 2, mode="reflect")[knots + 2]
    if method == "linear":
        return _matrix(columns, np.maximum(1 - gaps, 0), length)
    spline = _matrix(columns, ((2 - gaps) ** 3 - 4 * np.maximum(1 - gaps, 0) ** 3) / 6, length)
    matrix = spline @ ndimage.spline_filter1d(np.eye(length), axis=0, mode="mirror")
    return np.where(np.abs(matrix) > 1e-7, matrix, 0)


def _matrix(columns: np.ndarray, weights: np.ndarray, length: int) -> np.ndarray:
    cells = columns + length * np.arange(len(columns))[:, None]
    return np.bincount(cells.ravel(), weights.ravel(), len(columns) * length).reshape(-1, length)


def log_reach(sigma: float, spacing: float) -> int:
    return max(int(_CUT_SIGMAS * sigma / spacing + 0.5), 1)


def wavelet_reach(wavelet: str, levels: int) -> int:
    return pywt.Wavelet(wavelet).dec_len // 2 * (2**levels - 1)


def laplacian_of_gaussian(
    values: np.ndarray, spacing: Sequence[float], sigma: float, box: Box
) -> np.ndarray:
    """The response within a box, for ``sigma`` in the unit of the spacing.

    As in IBSI, it is per square voxel; where voxels are not cubes, per square of the finest side.
    """
    matrices, needed = [], []
    for length, side, wanted in zip(values.shape, spacing, box, strict=True):
        offsets = np.arange(-log_reach(sigma, side), log_reach(sigma, side) + 1) * side / sigma
        bell = np.exp(-(offsets**2) / 2)
        bell /= bell.sum()
        # The sampled Gaussian's variance replaces 1, so that a flat image gives 0 on thick slices
        # too.
        curve = (offsets**2 - bell @ offsets**2) * bell * (min(spacing) / sigma) ** 2
        pair = [convolution(kernel, length, wanted) for kernel in (bell, curve)]
        needed.append(support(pair[0]))
        matrices.append([matrix[:, needed[-1]] for matrix in pair])
    smooth = np.ascontiguousarray(values[tuple(needed)], dtype=np.float32)
    response = along(smooth, matrices[0][1], 0)
    for axis in range(1, values.ndim):
        smooth = along(smooth, matrices[axis - 1][0], axis - 1)
        response = along(response, matrices[axis][0], axis)
        response += along(smooth, matrices[axis][1], axis)
    return response


def wavelet_bands(
    values: np.ndarray, wavelet: str, level: int, box: Box, rotation_invariant: bool = False
) -> Iterator[tuple[str, np.ndarray]]:
    """Each band of one level within a box, named L or H for x, y and z in that order.

    A rotation-invariant band is the mean over all right-angle rotations of its filter, so that of
    LLH, LHL and HLL only the first is given.
    """
    pairs = [_pair(wavelet, level, *axis) for axis in zip(values.shape, box, strict=True)]
    if not rotation_invariant:
        needed = tuple(support(abs(pair["L"]) + abs(pair["H"])) for pair in pairs)
        trimmed = [
            {k: m[:, used] for k, m in pair.items()}
            for pair, used in zip(pairs, needed, strict=True)
        ]
        yield from _bands(np.ascontiguousarray(values[needed], dtype=np.float32), trimmed)
        return
    flipped = [_pair(wavelet, level, *axis, -1) for axis in zip(values.shape, box, strict=True)]
    rotations = _rotations(values.ndim)
    for band in combinations_with_replacement("LH", values.ndim):
        total = np.float32(0)
        for order, flips in rotations:
            chosen = [flipped[axis] if flip else pairs[axis] for axis, flip in enumerate(flips)]
            matrices = [pair[band[-1 - letter]] for pair, letter in zip(chosen, order, strict=True)]
            total = total + applied(values, matrices)
        yield "".join(band), np.asarray(total / len(rotations))


def _bands(
    values: np.ndarray, pairs: list[dict[str, np.ndarray]], name: str = ""
) -> Iterator[tuple[str, np.ndarray]]:
    """Bands that start with the same letters share their first passes."""
    if len(name) == values.ndim:
        yield name, values
        return
    axis = values.ndim - 1 - len(name)
    for letter, matrix in pairs[axis].items():
        yield from _bands(along(values, matrix, axis), pairs, name + letter)


def _pair(
    wavelet: str, level: int, length: int, wanted: slice, sense: int = 1
) -> dict[str, np.ndarray]:
    """A level's low and high pass, after the low passes of the levels before it."""
    bank = pywt.Wavelet(wavelet)

    def kernel(taps: list[float], level: int) -> np.ndarray:
        spread = np.zeros(len(taps) * 2 ** (level - 1) + 1)
        spread[: -1 : 2 ** (level - 1)] = taps
        return spread[::sense]

    earlier = np.ones(1)
    for lower in range(1, level):
        earlier = np.convolve(earlier, kernel(bank.dec_lo, lower))
    return {
        letter: convolution(np.convolve(earlier, kernel(taps, level)), length, wanted)
        for letter, taps in (("L", bank.dec_lo), ("H", bank.dec_hi))
    }


def _rotations(dimensions: int) -> list[tuple[tuple[int, ...], tuple[bool, ...]]]:
    """Each order of the axes, with the flips that make it a rotation and no reflection."""
    return [
        (order, flips)
        for order in permutations(range(dimensions))
        for flips in product((False, True), repeat=dimensions)
        if (sum(a > b for a, b in combinations(order, 2)) + sum(flips)) % 2 == 0
    ]


def texture_spacing(spacing: Sequence[float]) -> float:
    """The default voxel side for a volume's texture.

    It is the same for nearly all CT and MR, and for all PET, so that patients can be compared.

    >>> texture_spacing((5, 0.7, 0.7)), texture_spacing((3.3, 4.7, 4.7))
    (1.0, 2.0)
    """
    if max(spacing) < _MICROSCOPIC_MM:
        return min(spacing)
    if min(spacing) >= _COARSE_MM:
        return 2.0
    return 1.0


def asked_spacing(region: Region, settings: RadiomicsSettings) -> tuple[float, ...] | None:
    """The spacing that the settings give, by the array's axes."""
    if isinstance(settings.spacing, str):
        return None
    if region.spacing is None:
        raise InputError("It states no pixel size to resample from. Give one with --spacing.")
    asked: tuple[float, ...]
    if len(settings.spacing) == 1:
        asked = settings.spacing * 3
    else:
        asked = (*settings.spacing, 0)
    asked = asked[: len(region.spacing)][::-1]
    if region.is_volume and settings.spacing_axes == "file":
        asked = tuple(asked[axis] for axis in region.image.stored_axes)
    sides = zip(region.spacing, asked, strict=True)
    return tuple(new or old for old, new in sides)


def normalised(part: Region, whole: Image, settings: RadiomicsSettings) -> Region:
    if not settings.normalise:
        return part
    count = whole.values.size  # Slice by slice, as a scan in double precision may not fit.
    mean = sum(plane.sum(dtype=float) for plane in whole.values) / count
    squares = sum(np.square(plane - mean, dtype=float).sum() for plane in whole.values)
    values = (part.values.astype(np.float32) - float(mean)) / math.sqrt(squares / (count - 1) or 1)
    if settings.normalise_clip:
        values = values.clip(-settings.normalise_clip, settings.normalise_clip)
    return replace(part, image=replace(part.image, values=values * settings.normalise_scale))


def prepared(
    region: Region,
    settings: RadiomicsSettings,
    spacing: Sequence[float],
    margin: Sequence[int],
) -> Region | None:
    """The region with ``margin`` voxels around it, normalised and at the given spacing.

    None if resampling leaves too few of its voxels.
    """
    if np.allclose(spacing, region.sides):
        return normalised(region.window(margin), region.image, settings)
    scale = np.divide(spacing, region.sides)
    beyond = 1
    if settings.interpolation == "cubic":
        beyond = SPLINE_REACH
    half_width = np.ceil((np.array(margin) + 1) * scale).astype(int) + beyond
    source = normalised(region.window(half_width.tolist()), region.image, settings)
    positions = []
    for length, step, used, cut, more in zip(
        region.values.shape,
        scale,
        region.box,
        widened(region.box, half_width.tolist(), region.values.shape),
        margin,
        strict=True,
    ):
        # IBSI's grid has the same centre as the whole image's.
        count = math.ceil(round(length / step, 4))
        places = (np.arange(count) - (count - 1) / 2) * step + (length - 1) / 2
        near = (places > used.start - 1 - more * step) & (places < used.stop + more * step)
        positions.append(places[near] - cut.start)
    result = sampled(
        source, positions, spacing, settings.interpolation, settings.mask_interpolation
    )
    if result and settings.round:
        np.round(result.values, out=result.values)
    return result


def sampled(
    region: Region,
    positions: Sequence[np.ndarray],
    spacing: Sequence[float],
    method: Interpolation = "linear",
    mask_method: Interpolation = "linear",
) -> Region | None:
    """The region at fractional indices along each axis; None if too few voxels are inside."""
    shape = [len(places) for places in positions]
    check_working_size(shape)
    if math.prod(shape) < FEWEST_VOXELS:
        return None
    axes = list(zip(positions, region.values.shape, strict=True))
    for_mask = [interpolation(*axis, mask_method) for axis in axes]
    mask, padding = (
        None if each is None else applied(each, for_mask) > 0.5 - 1e-5
        for each in (region.mask, region.padding)
    )
    if mask is not None and np.count_nonzero(mask) < FEWEST_VOXELS:
        return None
    if method == mask_method:
        matrices = for_mask
    else:
        matrices = [interpolation(*a, method) for a in axes]
    return Region(Image(applied(region.values, matrices), tuple(spacing)), mask, padding)


def resegmented(values: np.ndarray, mask: np.ndarray, settings: RadiomicsSettings) -> np.ndarray:
    """The voxels of the mask whose values count; the same array if the settings keep all."""
    if not (settings.range or settings.relative_range or settings.outliers):
        return mask
    own = values[mask].astype(float)
    kept = np.ones(len(own), dtype=bool)
    for limits, unit in ((settings.range, 1), (settings.relative_range, own.max())):
        low, high = limits or (None, None)
        kept &= (low is None or own >= low * unit) & (high is None or own <= high * unit)
    if settings.outliers and kept.any():
        kept &= np.abs(own - own[kept].mean()) <= settings.outliers * own[kept].std()
    if (count := np.count_nonzero(kept)) < FEWEST_VOXELS:
        raise InputError(
            f"Resegmentation leaves {count} of its {len(own):,} voxels, whose values are "
            f"{own.min():.4g} to {own.max():.4g}. Widen the range in --settings."
        )
    narrowed = np.zeros(mask.shape, dtype=bool)
    narrowed[mask] = kept
    return narrowed


def grey_levels(
    values: np.ndarray, settings: RadiomicsSettings, is_filtered: bool = False
) -> tuple[np.ndarray, int]:
    """Each value's level from 1, and the number of levels."""
    width = settings.bin_width
    if width is None:
        count = settings.bins or USUAL_BINS
        return discretised(values, count), count
    start = None
    if settings.range and settings.bin_start == "range":
        start = settings.range[0]
    if start is None or is_filtered:
        start = math.floor(values.min() / width) * width
    levels = np.maximum(np.floor((values - start) / width), 0) + 1
    if (count := int(levels.max())) > MOST_LEVELS:
        raise InputError(
            f"A bin width of {width:g} gives it {count:,} grey levels, over the limit of "
            f"{MOST_LEVELS:,}. Widen the bins in --settings, or give their number."
        )
    return levels.astype(np.uint16), count
