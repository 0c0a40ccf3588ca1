"""Our features as PyRadiomics and plain scikit-image compute them, under our names."""

import logging
from collections.abc import Callable

import numpy as np
from scipy import ndimage, stats
from skimage.feature import graycomatrix, graycoprops
from skimage.filters import gabor, threshold_otsu
from skimage.measure import regionprops

from automed.imaging.lesion import Lesion

# Our prefix: PyRadiomics' class, and its name for each of our tags.
_PYRADIOMICS = {
    "stat": """firstorder mean=Mean var=Variance skew=Skewness kurt=Kurtosis min=Minimum max=Maximum
        range=Range energy=Energy rms=RootMeanSquared median=Median p10=10Percentile
        p90=90Percentile iqr=InterquartileRange mad=MeanAbsoluteDeviation
        rmad=RobustMeanAbsoluteDeviation""",
    "ih": "firstorder entropy=Entropy uniformity=Uniformity",
    "morph": """shape2D area_mesh=MeshSurface size_approx=PixelSurface perimeter=Perimeter
        perimeter_to_area=PerimeterSurfaceRatio sphericity=Sphericity diam=MaximumDiameter
        pca_maj_axis=MajorAxisLength pca_min_axis=MinorAxisLength pca_elongation=Elongation""",
    "cm": """glcm joint_max=MaximumProbability joint_avg=JointAverage joint_var=SumSquares
        joint_entr=JointEntropy energy=JointEnergy corr=Correlation auto_corr=Autocorrelation
        info_corr1=Imc1 info_corr2=Imc2 diff_avg=DifferenceAverage diff_var=DifferenceVariance
        diff_entr=DifferenceEntropy contrast=Contrast inv_diff=Id inv_diff_norm=Idn
        inv_diff_mom=Idm inv_diff_mom_norm=Idmn inv_var=InverseVariance sum_avg=SumAverage
        sum_entr=SumEntropy clust_tend=ClusterTendency clust_shade=ClusterShade
        clust_prom=ClusterProminence""",
    "rlm": """glrlm sre=ShortRunEmphasis lre=LongRunEmphasis lgre=LowGrayLevelRunEmphasis
        hgre=HighGrayLevelRunEmphasis srlge=ShortRunLowGrayLevelEmphasis
        srhge=ShortRunHighGrayLevelEmphasis lrlge=LongRunLowGrayLevelEmphasis
        lrhge=LongRunHighGrayLevelEmphasis glnu=GrayLevelNonUniformity
        glnu_norm=GrayLevelNonUniformityNormalized rlnu=RunLengthNonUniformity
        rlnu_norm=RunLengthNonUniformityNormalized r_perc=RunPercentage gl_var=GrayLevelVariance
        rl_var=RunVariance rl_entr=RunEntropy""",
    "szm": """glszm sze=SmallAreaEmphasis lze=LargeAreaEmphasis lgze=LowGrayLevelZoneEmphasis
        hgze=HighGrayLevelZoneEmphasis szlge=SmallAreaLowGrayLevelEmphasis
        szhge=SmallAreaHighGrayLevelEmphasis lzlge=LargeAreaLowGrayLevelEmphasis
        lzhge=LargeAreaHighGrayLevelEmphasis glnu=GrayLevelNonUniformity
        glnu_norm=GrayLevelNonUniformityNormalized zsnu=SizeZoneNonUniformity
        zsnu_norm=SizeZoneNonUniformityNormalized z_perc=ZonePercentage gl_var=GrayLevelVariance
        zs_var=ZoneVariance zs_entr=ZoneEntropy""",
    "ngl": """gldm lde=SmallDependenceEmphasis hde=LargeDependenceEmphasis lgce=LowGrayLevelEmphasis
        hgce=HighGrayLevelEmphasis ldlge=SmallDependenceLowGrayLevelEmphasis
        ldhge=SmallDependenceHighGrayLevelEmphasis hdlge=LargeDependenceLowGrayLevelEmphasis
        hdhge=LargeDependenceHighGrayLevelEmphasis glnu=GrayLevelNonUniformity
        dcnu=DependenceNonUniformity dcnu_norm=DependenceNonUniformityNormalized
        gl_var=GrayLevelVariance dc_var=DependenceVariance dc_entr=DependenceEntropy""",
    "ngt": """ngtdm coarseness=Coarseness contrast=Contrast busyness=Busyness
        complexity=Complexity strength=Strength""",
}


def pyradiomics() -> Callable[[Lesion], dict[str, float]]:
    """A function that gives the 100 features which both tools have."""
    import SimpleITK as sitk
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    logging.getLogger("radiomics").setLevel(logging.ERROR)
    names, enabled = {}, {}
    for prefix, text in _PYRADIOMICS.items():
        family, *pairs = text.split()
        for ours, theirs in (pair.split("=") for pair in pairs):
            names[f"{prefix}_{ours}"] = f"original_{family}_{theirs}"
            enabled.setdefault(family, []).append(theirs)
    extractor = RadiomicsFeatureExtractor(binCount=32, additionalInfo=False)
    extractor.disableAllFeatures()
    extractor.enableFeaturesByName(**enabled)

    def features(lesion: Lesion) -> dict[str, float]:
        arrays = lesion.image.astype(np.float64), lesion.mask.astype(np.uint8)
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
