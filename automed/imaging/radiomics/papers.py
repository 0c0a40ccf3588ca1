"""The feature sets of two papers.

Li and Jiao's 3,356 mammography features are of a crop, with or without a mask. The 77 thyroid
features of Li, Li, Lu and Huang are of an outlined nodule.
"""

import numpy as np
import pywt
from skimage.filters import threshold_otsu

from automed.errors import InputError
from automed.imaging.loading import region_set
from automed.imaging.radiomics.intensity import (
    Features,
    averaged,
    chosen,
    discretised,
    entropy,
    histogram_features,
    moments,
    prefixed,
)
from automed.imaging.radiomics.matrices import Levels
from automed.imaging.radiomics.patterns import (
    GABOR_REACH,
    box_dimension,
    centre_frequency,
    gabor_magnitudes,
    gradient_histogram_features,
    grey_gradient_features,
    laws_features,
    local_fourier_features,
    markov_features,
    mean_gradient,
    tamura_features,
    uniform_pattern_share,
)
from automed.imaging.radiomics.shape import outline_features, region_features, trace
from automed.imaging.radiomics.texture import (
    cooccurrence_features,
    difference_statistics,
    run_features,
)
from automed.imaging.region import Region

_MARGIN = 8
_SHORTEST_SIDE = 8
_FINE_LEVELS = 256
_BY_ANGLE = {
    "contrast": "contrast",
    "correlation": "corr",
    "energy": "energy",
    "idm": "inv_diff_mom",
    "entropy": "joint_entr",
    "inertia": "contrast",
}
_BY_OFFSET = {
    "contrast": "contrast",
    "autocorrelation": "auto_corr",
    "energy": "energy",
    "homogeneity": "inv_diff",
}

_LEVELS = 32
_COOCCURRENCE = {
    "mean": "joint_avg",
    "var": "joint_var",
    "idm": "inv_diff_mom",
    "contrast": "contrast",
    "entropy": "joint_entr",
    "energy": "energy",
    "correlation": "corr",
}
_RUNS = {
    "short_emphasis": "sre",
    "long_emphasis": "lre",
    "grey_nonuniformity": "glnu",
    "length_nonuniformity": "rlnu",
    "percentage": "r_perc",
}


def mammography_features(region: Region) -> Features:
    region.check_2d()
    region = region.cropped(_MARGIN).shrunk()
    image = region.values
    if min(image.shape) < _SHORTEST_SIDE:
        raise InputError(f"The crop is under {_SHORTEST_SIDE} pixels wide. Give a larger one.")
    features = _filter_features(image, region.mask) | _crop_only_features(image)
    for scale, direction, magnitude in gabor_magnitudes(image):
        features |= prefixed(f"gabor_s{scale + 1}_d{direction + 1}", _filter_features(magnitude))
    approximation, details = pywt.dwt2(image, "db4")
    for name, band in zip("ahvd", (approximation, *details), strict=True):
        texture = prefixed("glcm", averaged(_cooccurrence(band, 16, _BY_ANGLE)))
        features |= prefixed(f"wavelet_{name}", _shape_and_intensity(band) | texture)
    return features


def _filter_features(image: np.ndarray, mask: np.ndarray | None = None) -> Features:
    """The 76 features that the crop and each Gabor response have."""
    texture = _with_summaries(_cooccurrence(image, 16, _BY_ANGLE))
    return _shape_and_intensity(image, mask) | prefixed("glcm", texture)


def _crop_only_features(image: np.ndarray) -> Features:
    differences = difference_statistics(Levels.binned(image, _FINE_LEVELS).cooccurrences())
    return {
        **prefixed("glcm8", _with_summaries(_cooccurrence(image, 8, _BY_OFFSET))),
        **prefixed("glds", averaged(differences)),
        **prefixed("ggcm", grey_gradient_features(image)),
        **prefixed("tamura", tamura_features(image)),
        **prefixed("gmrf", markov_features(image)),
        "box_dimension": box_dimension(image, np.ones(image.shape, dtype=bool)),
    }


def _shape_and_intensity(image: np.ndarray, mask: np.ndarray | None = None) -> Features:
    levels = discretised(image, _FINE_LEVELS)
    counts = np.bincount(levels.ravel())
    if mask is None:  # The paper does not say how a crop becomes binary. A flat one is kept whole.
        mask = levels > (threshold_otsu(hist=counts) if counts[2:].any() else 0)
    intensity = moments(image)
    intensity |= histogram_features(counts / image.size)
    intensity |= {
        "sd": np.sqrt(intensity["var"]),
        "median": np.median(image),
        "mean_gradient": mean_gradient(image),
    }
    return prefixed("shape", region_features(mask)) | prefixed("intensity", intensity)


def _cooccurrence(image: np.ndarray, count: int, names: dict[str, str]) -> Features:
    return chosen(cooccurrence_features(Levels.binned(image, count).cooccurrences()), **names)


def _with_summaries(features: Features) -> Features:
    angles = np.array(list(features.values())).T
    table = np.vstack([angles, angles.mean(axis=0), angles.std(axis=0), angles.var(axis=0)])
    return {
        f"{name}_{summary}": value
        for name, values in zip(features, table.T, strict=True)
        for summary, value in zip((0, 45, 90, 135, "mean", "sd", "var"), values, strict=True)
    }


MAMMOGRAPHY = region_set("mammography", 1, mammography_features)


def thyroid_features(region: Region) -> Features:
    region.check_2d()
    if region.mask is None:
        raise InputError("The thyroid features need an outline. Name its column with --mask.")
    region = region.cropped(GABOR_REACH).shrunk()
    image, mask = region.values, region.inside
    levels = Levels.binned(image, _LEVELS, mask)
    texture = averaged(cooccurrence_features(levels.cooccurrences()))
    return {
        **prefixed("shape", outline_features(trace(mask, region.spacing))),
        **prefixed("grey", _grey_features(image[mask], levels)),
        **prefixed("gradient", gradient_histogram_features(image, mask)),
        **prefixed("glcm", chosen(texture, **_COOCCURRENCE)),
        **prefixed("laws", laws_features(image, mask)),
        **prefixed("run", chosen(run_features(levels), **_RUNS)),
        "box_dimension": box_dimension(image, mask),
        "lbp_uniform_share": uniform_pattern_share(image, mask),
        "gabor_centre_frequency": centre_frequency(image, mask),
        **prefixed("lft", local_fourier_features(image, mask)),
    }


def _grey_features(values: np.ndarray, levels: Levels) -> Features:
    grey = moments(values)
    return {
        "mean": grey["mean"],
        "sd": np.sqrt(grey["var"]),
        "mean_energy": grey["rms"] ** 2,
        "entropy": entropy(levels.histogram()),
        **chosen(grey, moment2="var", moment3="skew", moment4="kurt"),
    }


THYROID = region_set("thyroid", 1, thyroid_features)
