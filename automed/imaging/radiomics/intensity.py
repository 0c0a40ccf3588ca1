"""Statistics of a region's values, under their IBSI tags."""

import numpy as np

from automed.imaging.radiomics.arithmetic import Features, entropy, ratio


def moments(values: np.ndarray) -> Features:
    """The statistics that need no sorting. Kurtosis is the excess over a normal distribution's."""
    values = values.ravel().astype(np.float64, copy=False)
    mean, low, high = values.mean(), values.min(), values.max()
    centred = values - (mean if high > low else low)  # Rounding must not give a flat region a skew.
    squares = centred * centred
    variance = squares.mean()
    return {
        "mean": mean,
        "var": variance,
        "skew": ratio(squares @ centred / values.size, variance**1.5),
        "kurt": ratio(squares @ squares / values.size, variance**2, otherwise=3) - 3,
        "min": low,
        "max": high,
        "range": high - low,
        "energy": values.size * (variance + mean**2),
        "rms": np.sqrt(variance + mean**2),
    }


def statistics(values: np.ndarray) -> Features:
    """IBSI's 18 intensity-based statistics."""
    values = np.sort(values, axis=None).astype(np.float64, copy=False)
    features = moments(values)
    places = np.array([0.1, 0.25, 0.5, 0.75, 0.9]) * (values.size - 1)
    below, above = values[np.floor(places).astype(int)], values[np.ceil(places).astype(int)]
    p10, p25, median, p75, p90 = below + (above - below) * (places % 1)
    central = values[np.searchsorted(values, p10) : np.searchsorted(values, p90, side="right")]
    return features | {
        "median": median,
        "p10": p10,
        "p90": p90,
        "iqr": p75 - p25,
        "mad": np.abs(values - features["mean"]).mean(),
        "rmad": np.abs(central - central.mean()).mean(),
        "medad": np.abs(values - median).mean(),
        "cov": ratio(np.sqrt(features["var"]), features["mean"]),
        "qcod": ratio(p75 - p25, p75 + p25),
    }


def histogram_features(shares: np.ndarray) -> Features:
    return {"entropy": entropy(shares), "uniformity": shares @ shares}
