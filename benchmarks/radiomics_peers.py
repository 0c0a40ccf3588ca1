"""Our features as PyRadiomics and plain scikit-image compute them, under our names."""

import logging
from collections.abc import Callable

import numpy as np
from scipy import ndimage, stats
from skimage.feature import graycomatrix, graycoprops
from skimage.filters import gabor, threshold_otsu
from skimage.measure import regionprops

from automed.imaging.region import Region
from automed.imaging.settings import feature_tags

STANDARD = ("stat", "ih", "morph", "cm", "rlm", "szm", "ngl", "ngt")
CLASSES = ("firstorder", "glcm", "glrlm", "glszm", "gldm", "ngtdm")


def pyradiomics() -> Callable[[Region], dict[str, float]]:
    """A function that gives the 100 features which both tools have in 2D."""
    import SimpleITK as sitk
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    logging.getLogger("radiomics").setLevel(logging.ERROR)
    tags = {family: feature_tags(family) for family in ("shape2D", *CLASSES)}
    enabled = {family: list(known) for family, known in tags.items()}
    names = {
        ours: f"original_{family}_{theirs}"
        for family, known in tags.items()
        for theirs, ours in known.items()
    }
    extractor = RadiomicsFeatureExtractor(binCount=32, additionalInfo=False)
    extractor.disableAllFeatures()
    extractor.enableFeaturesByName(**enabled)

    def features(lesion: Region) -> dict[str, float]:
        arrays = lesion.values.astype(np.float64), lesion.mask.astype(np.uint8)
        images = [sitk.GetImageFromArray(array) for array in arrays]
        for image in images:
            image.SetSpacing(lesion.spacing[::-1])
        result = extractor.execute(*images)
        values = {ours: float(result[theirs]) for ours, theirs in names.items()}
        # IBSI takes the excess kurtosis, and the sample covariance for the axes.
        values["stat_kurt"] -= 3
        for axis in ("morph_pca_maj_axis", "morph_pca_min_axis"):
            values[axis] /= np.sqrt(1 - 1 / np.count_nonzero(lesion.mask))
        return values

    return features


def direct_gabor_features(image: np.ndarray) -> dict[str, float]:
    """The 3,040 Gabor features of the mammography set, one library call at a time."""
    features = {}
    for scale in range(5):
        for direction in range(8):
            response = gabor(image - image.mean(), 0.25 / 2 ** (scale / 2), direction * np.pi / 8)
            for name, value in direct_features(np.hypot(*response)).items():
                features[f"gabor_s{scale + 1}_d{direction + 1}_{name}"] = value
    return features


def direct_features(image: np.ndarray) -> dict[str, float]:
    """The 76 shape, intensity and GLCM features of one image."""
    families = {"shape": _shape, "intensity": _intensity, "glcm": _cooccurrence}
    return {f"{key}_{n}": v for key, family in families.items() for n, v in family(image).items()}


def _levels(image: np.ndarray, count: int) -> np.ndarray:
    return np.digitize(image, np.histogram_bin_edges(image, count)[1:-1]).astype(np.uint8)


def _shape(image: np.ndarray) -> dict[str, float]:
    levels = _levels(image, 256)
    (region,) = regionprops((levels > threshold_otsu(levels)).astype(np.uint8))
    same = [
        "perimeter",
        "area",
        "euler_number",
        "orientation",
        "extent",
        "solidity",
        "eccentricity",
    ]
    return {name: region[name] for name in same} | {
        "convex_area": region.area_convex,
        "filled_area": ndimage.binary_fill_holes(region.image).sum(),
        "equivalent_diameter": region.equivalent_diameter_area,
        "major_axis": region.axis_major_length,
        "minor_axis": region.axis_minor_length,
        "elongation": region.axis_minor_length / region.axis_major_length,
        **{f"hu{number}": value for number, value in enumerate(region.moments_hu, 1)},
    }


def _intensity(image: np.ndarray) -> dict[str, float]:
    shares = np.histogram(image, 256)[0] / image.size
    return {
        "max": image.max(),
        "min": image.min(),
        "range": np.ptp(image),
        "mean": image.mean(),
        "median": np.median(image),
        "sd": image.std(),
        "var": image.var(),
        "rms": np.sqrt(np.mean(image**2)),
        "uniformity": np.sum(shares**2),
        "energy": np.sum(image**2),
        "entropy": stats.entropy(shares, base=2),
        "skew": stats.skew(image, axis=None),
        "kurt": stats.kurtosis(image, axis=None),
        "mean_gradient": np.hypot(*np.gradient(image))[1:-1, 1:-1].mean(),
    }


def _cooccurrence(image: np.ndarray) -> dict[str, float]:
    angles = (0, 45, 90, 135)  # scikit-image turns clockwise, and gives entropy in nats.
    matrix = graycomatrix(_levels(image, 16), [1], -np.radians(angles), 16, True, True)
    properties = {"energy": "ASM", "idm": "homogeneity", "inertia": "contrast"}
    features = {}
    for name in ("contrast", "correlation", "energy", "idm", "entropy", "inertia"):
        values = graycoprops(matrix, properties.get(name, name))[0]
        values /= np.log(2) if name == "entropy" else 1
        summaries = {"mean": values.mean(), "sd": values.std(), "var": values.var()}
        for key, value in (dict(zip(angles, values, strict=True)) | summaries).items():
            features[f"{name}_{key}"] = value
    return features
