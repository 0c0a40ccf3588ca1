"""IBSI's features of the texture matrices, under their tags."""

import numpy as np

from automed.imaging.radiomics.intensity import Features, averaged, entropy, prefixed, ratio
from automed.imaging.radiomics.matrices import Levels

# Runs, zones and dependences share their formulas. These are each family's tags, in one order.
_RUN_TAGS = """sre lre lgre hgre srlge srhge lrlge lrhge glnu glnu_norm rlnu rlnu_norm
    r_perc gl_var rl_var rl_entr"""
_ZONE_TAGS = """sze lze lgze hgze szlge szhge lzlge lzhge glnu glnu_norm zsnu zsnu_norm
    z_perc gl_var zs_var zs_entr"""
_DEPTH_TAGS = """sde lde lgze hgze sdlge sdhge ldlge ldhge glnu glnu_norm zdnu zdnu_norm
    z_perc gl_var zd_var zd_entr"""
_DEPENDENCE_TAGS = """lde hde lgce hgce ldlge ldhge hdlge hdhge glnu glnu_norm dcnu dcnu_norm
    dc_perc gl_var dc_var dc_entr"""


def cooccurrence_features(counts: np.ndarray) -> Features:
    """The 25 features of symmetric matrices, each with one value for each direction."""
    joint = _shares(counts)
    levels = np.arange(1.0, joint.shape[1] + 1)
    marginal = joint.sum(axis=2)
    mean = marginal @ levels
    variance = (marginal * (levels - mean[:, None]) ** 2).sum(axis=1)
    autocorrelation = joint @ levels @ levels
    joint_entropy = entropy(joint, (1, 2))
    marginal_entropy = entropy(marginal, 1)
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
    mean = shares @ gap
    contrast = shares @ gap**2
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


def texture_features(levels: Levels) -> Features:
    """GLCM, GLRLM, GLSZM, NGLDM and NGTDM of an image or a volume, averaged over directions."""
    zones, zone_sizes = levels.zones()
    dependence, pixels, distances = levels.neighbourhoods()
    dependence_sizes = np.arange(1, dependence.shape[1] + 1)
    pairs = levels.cooccurrences()
    if levels.lattice.padded.ndim == 3 and pairs.any():
        pairs = pairs[pairs.any(axis=(1, 2))]  # A region in one slice has pairs in only four.
    return {
        **prefixed("cm", averaged(cooccurrence_features(pairs))),
        **prefixed("rlm", run_features(levels)),
        **prefixed("szm", _by_size(_ZONE_TAGS, zones[None], zone_sizes)),
        **prefixed("ngl", _by_size(_DEPENDENCE_TAGS, dependence[None], dependence_sizes)),
        "ngl_dc_perc": dependence.sum() / levels.size,  # Its count is of pixels, not of groups.
        "ngl_dc_energy": ((dependence / dependence.sum()) ** 2).sum(),
        **prefixed("ngt", _grey_tone_features(pixels, distances)),
    }


def zone_depth_features(levels: Levels) -> Features:
    """The grey-level distance zone matrix (GLDZM)."""
    zones, depths = levels.zone_depths()
    return _by_size(_DEPTH_TAGS, zones[None], depths) | {"z_perc": zones.sum() / levels.size}


def run_features(levels: Levels) -> Features:
    return _by_size(_RUN_TAGS, *levels.runs())


def _by_size(tags: str, counts: np.ndarray, sizes: np.ndarray) -> Features:
    """The mean features of matrices of counts by direction, level and size."""
    total = counts.sum(axis=(1, 2))
    shares = counts / total[:, None, None]
    level = np.arange(1.0, counts.shape[1] + 1)
    size = sizes.astype(float)
    by_level, by_size = shares.sum(axis=2), shares.sum(axis=1)
    low = level**-2
    high = level**2
    small = size**-2
    large = size**2
    level_uniformity = (by_level**2).sum(axis=1)
    size_uniformity = (by_size**2).sum(axis=1)
    mean_size = by_size @ size
    values = [
        by_size @ small,
        by_size @ large,
        by_level @ low,
        by_level @ high,
        shares @ small @ low,
        shares @ small @ high,
        shares @ large @ low,
        shares @ large @ high,
        level_uniformity * total,
        level_uniformity,
        size_uniformity * total,
        size_uniformity,
        1 / mean_size,  # The count over the number of pixels.
        by_level @ high - (by_level @ level) ** 2,
        by_size @ large - mean_size**2,
        entropy(shares, (1, 2)),
    ]
    return averaged(dict(zip(tags.split(), values, strict=True)))


def _grey_tone_features(pixels: np.ndarray, distances: np.ndarray) -> Features:
    present = pixels > 0
    total, count = pixels.sum(), present.sum()
    level = np.flatnonzero(present) + 1
    share = pixels[present] / total
    distance = distances[present]
    gaps = np.abs(level[:, None] - level)
    weighted, moment = share * distance, share * level
    pair_shares = share[:, None] + share
    return {
        "coarseness": ratio(1, weighted.sum(), otherwise=1e6),
        "contrast": ratio(share @ gaps**2 @ share * distance.sum(), count * (count - 1) * total),
        "busyness": ratio(weighted.sum(), np.abs(moment[:, None] - moment).sum()),
        "complexity": ratio((gaps * (weighted[:, None] + weighted) / pair_shares).sum(), total),
        "strength": ratio((pair_shares * gaps**2).sum(), distance.sum()),
    }
