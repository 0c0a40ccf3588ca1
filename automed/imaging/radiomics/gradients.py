"""Features of the gradient: its histogram, and its co-occurrence with grey level (GGCM)."""

import numpy as np
from scipy import ndimage

from automed.imaging.radiomics.arithmetic import Features, discretised, entropy, ratio

_LEVELS = 16


def sobel(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slope down and across, in grey values per pixel."""
    return ndimage.sobel(image, 0) / 8, ndimage.sobel(image, 1) / 8


def mean_gradient(image: np.ndarray) -> float:
    """By central differences, inside the image's border."""
    down, across = image[2:, 1:-1] - image[:-2, 1:-1], image[1:-1, 2:] - image[1:-1, :-2]
    return float(np.sqrt(down * down + across * across).mean()) / 2


def gradient_histogram_features(image: np.ndarray, mask: np.ndarray) -> Features:
    slope = np.hypot(*sobel(image))[mask]
    shares = np.bincount(discretised(slope, _LEVELS)) / slope.size
    return {"contrast": np.mean(slope**2), "entropy": entropy(shares), "mean": slope.mean()}


def grey_gradient_features(image: np.ndarray) -> Features:
    greys, slopes = (discretised(a, _LEVELS) - 1 for a in (image, np.hypot(*sobel(image))))
    counts = np.bincount((greys * _LEVELS + slopes).ravel(), minlength=_LEVELS**2)
    joint = counts.reshape(_LEVELS, _LEVELS) / image.size
    level = np.arange(1.0, _LEVELS + 1)
    grey, gradient = joint.sum(axis=1), joint.sum(axis=0)
    grey_offset, gradient_offset = level - grey @ level, level - gradient @ level
    grey_sd, gradient_sd = np.sqrt(grey @ grey_offset**2), np.sqrt(gradient @ gradient_offset**2)
    gaps = (level[:, None] - level) ** 2
    return {
        "small_gradient_dominance": gradient @ level**-2,
        "large_gradient_dominance": gradient @ level**2,
        "grey_nonuniformity": grey @ grey * image.size,
        "gradient_nonuniformity": gradient @ gradient * image.size,
        "energy": (joint**2).sum(),
        "grey_mean": grey @ level,
        "gradient_mean": gradient @ level,
        "grey_sd": grey_sd,
        "gradient_sd": gradient_sd,
        "correlation": ratio(grey_offset @ joint @ gradient_offset, grey_sd * gradient_sd),
        "grey_entropy": entropy(grey),
        "gradient_entropy": entropy(gradient),
        "joint_entropy": entropy(joint),
        "inertia": (joint * gaps).sum(),
        "idm": (joint / (1 + gaps)).sum(),
    }
