"""The standard families against the IBSI digital phantom and against PyRadiomics."""

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter

from automed.imaging.feature_set import ImageInput
from automed.imaging.loading import load_region
from automed.imaging.radiomics.general import radiomics_features
from automed.imaging.radiomics.matrices import Levels
from automed.imaging.radiomics.texture import texture_features
from automed.imaging.region import Region
from automed.imaging.settings import RadiomicsSettings
from benchmarks.radiomics_peers import STANDARD, pyradiomics


@pytest.fixture(scope="module")
def phantom(shared_data):
    nibabel = pytest.importorskip("nibabel")
    folder = shared_data / "ibsi" / "digital-phantom" / "nifti"
    image = nibabel.load(folder / "image" / "phantom.nii.gz").get_fdata().T
    return image, nibabel.load(folder / "mask" / "mask.nii.gz").get_fdata().T > 0


@pytest.fixture(scope="module")
def reference(shared_data):
    return pd.read_csv(shared_data / "ibsi" / "reference_values.csv", index_col="tag")


def disagreements(features, reference):
    """The references have three significant digits, and some a tolerance of their own."""
    wrong = {}
    for tag, value in features.items():
        expected, tolerance = reference.loc[tag, ["reference value", "tolerance"]]
        if not abs(float(f"{value:.3g}") - expected) <= tolerance + 1e-9:
            wrong[tag] = (value, expected)
    return wrong


def tagged(features, space):
    return {
        f"{name}_{space}" + ("_avg" if name.startswith(("cm_", "rlm_")) else ""): value
        for name, value in features.items()
    }


def test_texture_of_the_phantoms_slices(phantom, reference):
    image, mask = phantom
    slices = [texture_features(Levels.of(levels, 6)) for levels in image * mask]
    features = tagged({name: np.mean([s[name] for s in slices]) for name in slices[0]}, "2D")
    assert len(features) == 25 + 16 + 16 + 17 + 5
    assert disagreements(features, reference) == {}


def test_matrices_of_a_line_counted_by_hand():
    levels = Levels.of(np.array([1, 1, 2, 0, 2, 2, 2]), 2)
    assert levels.cooccurrences().tolist() == [[[2, 1], [1, 4]]]
    runs, lengths = levels.runs()
    assert (runs.tolist(), lengths.tolist()) == ([[[0, 1, 0], [1, 0, 1]]], [1, 2, 3])
    assert levels.zones()[0].tolist() == runs[0].tolist()
    dependence, pixels, distances = levels.neighbourhoods()
    assert dependence.tolist() == [[0, 2, 0], [1, 2, 1]]
    assert (pixels.tolist(), distances.tolist()) == ([2, 4], [0.5, 1])


def assert_agrees_with_pyradiomics(lesion):
    pytest.importorskip("radiomics.featureextractor")
    theirs, ours = (
        pyradiomics()(lesion),
        radiomics_features(lesion, RadiomicsSettings(features=STANDARD)),
    )
    assert len(theirs) == 100
    assert {name: float(ours[name]) for name in theirs} == pytest.approx(theirs, rel=1e-6)


def test_pyradiomics_agrees_on_a_ragged_mask_with_oblong_pixels():
    noise = np.random.default_rng(0).normal(size=(2, 70, 90))
    mask = np.pad(gaussian_filter(noise[1], 4)[5:-5, 5:-5] > -0.02, 5)
    assert_agrees_with_pyradiomics(Region.of(100 * gaussian_filter(noise[0], 1), mask, (0.3, 0.5)))


@pytest.mark.parametrize("case", ["case001", "case002", "case100"])
def test_pyradiomics_agrees_on_breast_ultrasound(shared_data, case):
    folder = shared_data / "breast-ultrasound" / "images_and_masks"
    lesion = load_region(ImageInput(folder / f"{case}.png", folder / f"{case}_tumor.png", 0.07))
    assert_agrees_with_pyradiomics(lesion)
