"""Filter banks: Gabor, Laws, local binary patterns and the local Fourier transform."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import fft, ndimage
from skimage.feature import local_binary_pattern
from skimage.filters import gabor_kernel

from automed.imaging.radiomics.arithmetic import Features, discretised, ratio

GABOR_FREQUENCIES = tuple(0.25 / np.sqrt(2) ** np.arange(5))  # Cycles per pixel.
GABOR_ANGLES = tuple(np.pi * np.arange(8) / 8)
GABOR_REACH = 27  # Half the side of the widest kernel.

_LAWS = {"L": [1, 4, 6, 4, 1], "E": [-1, -2, 0, 2, 1], "S": [-1, 0, 2, 0, -1]}
_CLOCKWISE = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]


def gabor_magnitudes(image: np.ndarray) -> Iterator[tuple[int, int, np.ndarray]]:
    """Scale, direction and response of each filter, one at a time, from one forward transform."""
    padded = np.pad(image - image.mean(), GABOR_REACH, mode="symmetric").astype(np.float32)
    height, width = (fft.next_fast_len(side) for side in padded.shape)
    spectrum = fft.fft2(padded, (height, width))
    for scale, frequency in enumerate(GABOR_FREQUENCIES):
        for direction, angle in enumerate(GABOR_ANGLES):
            down, across = _gabor_factors(frequency, angle)
            top, left = (GABOR_REACH + len(factor) // 2 for factor in (down, across))
            rows = fft.ifft(spectrum * fft.fft(down, height)[:, None], axis=0, overwrite_x=True)
            rows = rows[top : top + image.shape[0]] * fft.fft(across, width)
            response = fft.ifft(rows, overwrite_x=True)[:, left : left + image.shape[1]]
            yield scale, direction, np.abs(response)


@cache
def _gabor_factors(frequency: float, angle: float) -> tuple[np.ndarray, np.ndarray]:
    """A kernel with a round envelope is the product of its middle column and its middle row."""
    kernel = gabor_kernel(frequency, angle).astype(np.complex64)
    row, column = kernel.shape[0] // 2, kernel.shape[1] // 2
    return kernel[:, column], kernel[row] / kernel[row, column]


def centre_frequency(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The Gabor bank's frequencies, weighted by the energy that each finds in the region."""
    energy = np.zeros(len(GABOR_FREQUENCIES))
    for scale, _, magnitude in gabor_magnitudes(image):
        energy[scale] += np.mean(magnitude[mask] ** 2)
    return ratio(energy @ GABOR_FREQUENCIES, energy.sum())


def laws_features(image: np.ndarray, mask: np.ndarray) -> Features:
    features: Features = {}
    for down, across in ("LE", "EL", "SL", "EE", "LS"):
        columns = ndimage.correlate1d(image, _LAWS[down], axis=0)
        energy = np.abs(ndimage.correlate1d(columns, _LAWS[across], axis=1)[mask])
        features |= _mean_and_variance(f"{down}{across}".lower(), energy)
    return features


def uniform_pattern_share(image: np.ndarray, mask: np.ndarray) -> float:
    """The share of local binary patterns with at most two changes, over three radii."""
    levels = discretised(image, 256)
    patterns = {8 * r: local_binary_pattern(levels, 8 * r, r, "uniform") for r in (1, 2, 3)}
    return float(np.mean([codes[mask] <= points for points, codes in patterns.items()]))


def local_fourier_features(image: np.ndarray, mask: np.ndarray) -> Features:
    """The 8-point transform of the neighbours around each pixel."""
    padded = np.pad(image, 1, mode="edge")
    rows, columns = np.nonzero(mask)
    around = np.array(
        [padded[rows + 1 + down, columns + 1 + across] for down, across in _CLOCKWISE]
    )
    features: Features = {}
    for number, coefficient in enumerate(fft.fft(around, axis=0)):
        coefficient = coefficient.round(6) + 0.0j  # Else rounding picks between -pi and pi.
        features |= _mean_and_variance(f"magnitude{number}", np.abs(coefficient))
        features |= _mean_and_variance(f"phase{number}", np.angle(coefficient))
    return features


def _mean_and_variance(name: str, values: np.ndarray) -> Features:
    return {f"{name}_mean": values.mean(), f"{name}_var": values.var()}
