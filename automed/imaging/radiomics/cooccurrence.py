"""Features of the grey-level co-occurrence matrix (GLCM), under their IBSI tags."""

import numpy as np

from automed.imaging.radiomics.arithmetic import Features, entropy, ratio


def cooccurrence_features(counts: np.ndarray) -> Features:
    """The 25 features of symmetric matrices, each with one value for each direction."""
    joint = _shares(counts)
    levels = np.arange(1.0, joint.shape[1] + 1)
    marginal = joint.sum(axis=2)
    mean = marginal @ levels
    variance = (marginal * (levels - mean[:, None]) ** 2).sum(axis=1)
    autocorrelation = joint @ levels @ levels
    joint_entropy, marginal_entropy = entropy(joint, (1, 2)), entropy(marginal, 1)
    information = np.maximum(2 * marginal_entropy - joint_entropy, 0)
    return {
        "joint_max": joint.max(axis=(1, 2)),
        "joint_avg": mean,
        "joint_var": variance,
        "joint_entr": joint_entropy,
        "energy": (joint**2).sum(axis=(1, 2)),
        "corr": ratio(autocorrelation - mean**2, variance, otherwise=1),
        "auto_corr": autocorrelation,
        "info_corr1": ratio(-information, marginal_entropy),
        "info_corr2": np.sqrt(1 - np.exp(-2 * information)),
        **_difference_features(_differences(joint)),
        **_sum_features(joint),
    }


def difference_statistics(counts: np.ndarray) -> Features:
    """Grey-level difference statistics (GLDS), each with one value for each direction."""
    shares = _differences(_shares(counts))
    features = _difference_features(shares)
    return {
        "mean": features["diff_avg"],
        "contrast": features["contrast"],
        "asm": (shares**2).sum(axis=1),
        "entropy": features["diff_entr"],
    }


def _shares(counts: np.ndarray) -> np.ndarray:
    # A region one pixel wide has no pairs in some directions.
    return counts / np.maximum(counts.sum(axis=(1, 2), keepdims=True), 1)


def _gathered(joint: np.ndarray, bins: np.ndarray) -> np.ndarray:
    return np.array([np.bincount(bins.ravel(), matrix.ravel()) for matrix in joint])


def _differences(joint: np.ndarray) -> np.ndarray:
    levels = np.arange(joint.shape[1])
    return _gathered(joint, np.abs(levels[:, None] - levels))


def _difference_features(shares: np.ndarray) -> Features:
    count = shares.shape[1]
    gap = np.arange(float(count))
    mean, contrast = shares @ gap, shares @ gap**2
    return {
        "diff_avg": mean,
        "diff_var": contrast - mean**2,
        "diff_entr": entropy(shares, 1),
        "contrast": contrast,
        "dissimilarity": mean,
        "inv_diff": shares @ (1 / (1 + gap)),
        "inv_diff_norm": shares @ (1 / (1 + gap / count)),
        "inv_diff_mom": shares @ (1 / (1 + gap**2)),
        "inv_diff_mom_norm": shares @ (1 / (1 + (gap / count) ** 2)),
        "inv_var": shares[:, 1:] @ (1 / gap[1:] ** 2),
    }


def _sum_features(joint: np.ndarray) -> Features:
    levels = np.arange(1, joint.shape[1] + 1)
    shares = _gathered(joint, levels[:, None] + levels)
    sums = np.arange(float(shares.shape[1]))
    mean = shares @ sums
    centred = sums - mean[:, None]
    weighted_squares = shares * centred**2
    variance = weighted_squares.sum(axis=1)
    return {
        "sum_avg": mean,
        "sum_var": variance,
        "sum_entr": entropy(shares, 1),
        "clust_tend": variance,
        "clust_shade": (weighted_squares * centred).sum(axis=1),
        "clust_prom": (weighted_squares * centred**2).sum(axis=1),
    }
