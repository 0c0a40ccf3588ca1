"""Statistics of a region's values, under their IBSI tags, and all families' arithmetic."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import entr

from automed.compiled import compiled

Features = dict[str, Any]  # A number each, or an array with a number for each direction.


def entropy(shares: np.ndarray, axis: int | tuple[int, ...] | None = None) -> np.ndarray:
    """In bits."""
    return entr(shares).sum(axis=axis) / np.log(2)


def ratio(top: Any, bottom: Any, otherwise: float = 0.0) -> Any:
    """``top / bottom``, and ``otherwise`` where that is undefined."""
    if isinstance(top, float) and isinstance(bottom, float):  # Much quicker for one number.
        return np.float64(top / bottom if bottom else otherwise)
    defined = bottom != 0
    return np.where(defined, top / np.where(defined, bottom, 1), otherwise)[()]


def prefixed(prefix: str, features: Mapping[str, Any]) -> Features:
    return {f"{prefix}_{name}": value for name, value in features.items()}


def chosen(features: Features, **names: str) -> Features:
    """Some of a family's features, each under the name that a paper gives it."""
    return {new: features[old] for new, old in names.items()}


def averaged(features: Features) -> Features:
    """The mean over directions."""
    return dict(zip(features, np.mean(list(features.values()), axis=1), strict=True))


def discretised(values: np.ndarray, count: int) -> np.ndarray:
    """Levels 1 to ``count`` in equal bins from the lowest value to the highest."""
    low, high = values.min(), values.max()
    scaled = np.subtract(values, low, dtype=values.dtype if values.dtype.kind == "f" else float)
    scaled *= count
    scaled /= high - low or 1
    levels = scaled.astype(np.int16)
    levels += levels < count
    return levels


def moments(values: np.ndarray) -> Features:
    """The statistics that need no sorting. Kurtosis is the excess over a normal distribution's."""
    values = np.require(values, np.float64, ["C", "W"]).ravel()
    return _moments(values, values.min(), values.max())[0]


def statistics(values: np.ndarray) -> Features:
    """IBSI's 18 intensity-based statistics."""
    return _of_sorted(np.sort(values, axis=None).astype(np.float64, copy=False))


def histogram_features(shares: np.ndarray) -> Features:
    return {"entropy": entropy(shares), "uniformity": shares @ shares}


def level_statistics(counts: np.ndarray) -> Features:
    """IBSI's other 21 features of the histogram, from the voxels of each level."""
    levels = np.arange(1.0, len(counts) + 1)
    features = _of_sorted(np.repeat(levels, counts))
    del features["energy"], features["rms"]
    modes = levels[counts == counts.max()]
    if len(counts) > 1:
        gradient = np.gradient(counts)
    else:
        gradient = np.zeros(1)
    return features | {
        "mode": modes[np.abs(modes - features["mean"]).argmin()],
        "max_grad": gradient.max(),
        "max_grad_g": levels[gradient.argmax()],
        "min_grad": gradient.min(),
        "min_grad_g": levels[gradient.argmin()],
    }


def volume_histogram_features(
    values: np.ndarray, bins: int, width: float | None, limits: tuple[float | None, float | None]
) -> Features:
    """The intensity-volume histogram (IVH), in a number of bins or in bins of a width.

    Those span ``limits``, or else the values. Whole numbers in bins of 1 stand for themselves.
    """
    if width is None:
        levels = discretised(values, bins) - 1
        first = 1.0
        step = 1.0
    else:
        if limits[0] is None:
            low = values.min()
        else:
            low = limits[0]
        if limits[1] is None:
            high = values.max()
        else:
            high = limits[1]
        is_whole = width == 1 and not (values % 1).any()
        bins = int(np.ceil((high - low) / width))
        if is_whole:  # Each whole value has a bin, the highest too.
            bins += 1
        bins = max(bins, 1)
        levels = np.minimum((values - low) // width, bins - 1).astype(int)
        first = low + (0 if is_whole else width / 2)
        step = width
    # The share of the volume at each level or above, and none above the last.
    volume = np.append(np.bincount(levels, minlength=bins)[::-1].cumsum()[::-1] / len(values), 0)
    v10, v90 = volume[np.ceil(np.round(np.array([0.1, 0.9]) * (bins - 1), 9)).astype(int)]
    i10, i90 = (first + step * np.argmax(volume <= share) for share in (0.1, 0.9))
    return {
        "v10": v10,
        "v90": v90,
        "i10": i10,
        "i90": i90,
        "diff_v10_v90": v10 - v90,
        "diff_i10_i90": i10 - i90,
    }


def _moments(values: np.ndarray, low: float, high: float) -> tuple[Features, float]:
    """Also the mean distance from the mean."""
    mean = values.mean()
    # Rounding must not give a flat region a skew.
    distance, variance, third, fourth = _central_means(values, mean if high > low else low)
    return {
        "mean": mean,
        "var": variance,
        "skew": ratio(third, variance**1.5),
        "kurt": ratio(fourth, variance**2, otherwise=3) - 3,
        "min": low,
        "max": high,
        "range": high - low,
        "energy": values.size * (variance + mean**2),
        "rms": np.sqrt(variance + mean**2),
    }, distance


def _of_sorted(values: np.ndarray) -> Features:
    features, distance = _moments(values, values[0], values[-1])
    places = np.array([0.1, 0.25, 0.5, 0.75, 0.9]) * (values.size - 1)
    below = values[np.floor(places).astype(int)]
    above = values[np.ceil(places).astype(int)]
    p10, p25, median, p75, p90 = below + (above - below) * (places % 1)
    central = values[np.searchsorted(values, p10) : np.searchsorted(values, p90, side="right")]
    return features | {
        "median": median,
        "p10": p10,
        "p90": p90,
        "iqr": p75 - p25,
        "mad": distance,
        "rmad": _central_means(central, central.mean())[0],
        "medad": _central_means(values, median)[0],
        "cov": ratio(np.sqrt(features["var"]), features["mean"]),
        "qcod": ratio(p75 - p25, p75 + p25),
    }


@compiled(fastmath={"reassoc"})
def _central_means(values: np.ndarray, centre: float) -> tuple[float, float, float, float]:
    """The mean distance from a centre, and the second to fourth moments about it."""
    first = second = third = fourth = 0.0
    for at in range(len(values)):
        gap = values[at] - centre
        square = gap * gap
        first += abs(gap)
        second += square
        third += square * gap
        fourth += square * square
    count = len(values)
    return first / count, second / count, third / count, fourth / count
