"""The papers' texture families, on patterns whose values are known and against scikit-image."""

import numpy as np
import pytest
import pywt
from scipy.ndimage import gaussian_filter
from skimage.filters import gabor

from automed.errors import InputError
from automed.imaging.feature_set import feature_set
from automed.imaging.radiomics.matrices import Levels
from automed.imaging.radiomics.patterns import (
    box_dimension,
    centre_frequency,
    gabor_magnitudes,
    gradient_histogram_features,
    grey_gradient_features,
    laws_features,
    local_fourier_features,
    markov_features,
    tamura_features,
    uniform_pattern_share,
)
from automed.imaging.radiomics.texture import difference_statistics
from automed.imaging.region import Region
from benchmarks.radiomics_peers import direct_features

ROWS, COLUMNS = np.mgrid[:128, :128].astype(float)
INNER = np.pad(np.ones((64, 64), dtype=bool), 32)
NOISE = np.random.default_rng(0).normal(size=(128, 128))
CROP = 1000 * gaussian_filter(NOISE, 2)[:70, :90] + 5000
SIZES = {"radiomics": 138, "mammography": 3356, "thyroid": 77}


@pytest.mark.parametrize("scale, direction", [(0, 0), (1, 3), (2, 6), (4, 4)])
def test_gabor_responses_are_scikit_images(scale, direction):
    bank = {(s, d): magnitude for s, d, magnitude in gabor_magnitudes(CROP)}
    expected = np.hypot(*gabor(CROP - CROP.mean(), 0.25 / 2 ** (scale / 2), direction * np.pi / 8))
    np.testing.assert_allclose(bank[scale, direction], expected, atol=1e-5 * expected.max())


@pytest.mark.parametrize("prefix", ["", "gabor_s2_d4_", "wavelet_h_"])
def test_mammography_features_are_those_of_the_direct_version(prefix):
    image = {
        "": CROP,
        "gabor_s2_d4_": np.hypot(*gabor(CROP - CROP.mean(), 0.25 / 2**0.5, 3 * np.pi / 8)),
        "wavelet_h_": pywt.dwt2(CROP, "db4")[1][0],
    }[prefix]
    ours, direct = feature_set("mammography").features(Region.of(CROP)), direct_features(image)
    if prefix == "wavelet_h_":
        means = {n.removesuffix("_mean"): v for n, v in direct.items() if n.endswith("_mean")}
        direct = {n: v for n, v in (direct | means).items() if prefix + n in ours}
    assert len(direct) == (40 if prefix == "wavelet_h_" else 76)
    for name in ("shape_perimeter", "shape_convex_area", "shape_solidity"):
        del direct[name]  # Ours come from the mesh, and are tested on known shapes.
    computed = {name: float(ours[prefix + name]) for name in direct}
    assert computed == pytest.approx(direct, rel=1e-3, abs=1e-9)


@pytest.mark.parametrize("frequency", [0.09, 0.125, 0.17])
def test_the_centre_frequency_of_a_grating(frequency):
    grating = np.sin(2 * np.pi * frequency * COLUMNS)
    assert centre_frequency(grating, INNER) == pytest.approx(frequency, rel=0.15)


def test_laws_masks_on_a_ramp_and_a_parabola():
    ramp, parabola = (laws_features(image, INNER) for image in (3 * COLUMNS, ROWS**2))
    assert {name: value for name, value in ramp.items() if value} == {"le_mean": 16 * 8 * 3}
    assert (parabola["sl_mean"], parabola["sl_var"], parabola["ls_mean"]) == (16 * 8, 0, 0)


def test_the_local_fourier_transform_of_a_chessboard_and_a_ramp():
    board = local_fourier_features((ROWS + COLUMNS) % 2, INNER)
    assert [board[f"magnitude{k}_mean"] for k in range(8)] == [4, 0, 0, 0, 4, 0, 0, 0]
    assert board["phase4_mean"] == pytest.approx(np.pi / 2)
    ramp = local_fourier_features(COLUMNS, INNER)
    assert ramp["magnitude1_mean"] == pytest.approx(2 + 2 * np.sqrt(2))
    assert ramp["phase1_mean"] == pytest.approx(-3 * np.pi / 4)


def test_patterns_are_uniform_on_a_ramp_and_less_so_in_noise():
    assert uniform_pattern_share(ROWS + 0.4 * COLUMNS, INNER) > 0.99
    assert uniform_pattern_share(NOISE, INNER) < 0.6


def test_difference_statistics_of_stripes():
    features = difference_statistics(Levels.binned(COLUMNS % 2, 4).cooccurrences())
    assert {name: values.tolist() for name, values in features.items()} == {
        "mean": [3, 3, 0, 3],
        "contrast": [9, 9, 0, 9],
        "asm": [1] * 4,
        "entropy": [0] * 4,
    }


def test_gradient_features_of_a_ramp_and_an_exponential():
    ramp = gradient_histogram_features(3 * ROWS + 4 * COLUMNS, INNER)
    assert ramp == pytest.approx({"contrast": 25, "entropy": 0, "mean": 5})
    features = grey_gradient_features(np.exp(COLUMNS / 128))  # Its slope is its height.
    assert features["correlation"] > 0.95


def test_grey_gradient_features_of_a_step():
    features = grey_gradient_features((COLUMNS >= 64).astype(float))
    edge = 2 / 128  # The share of pixels at the top gradient level; the rest are at the lowest.
    expected = {
        "small_gradient_dominance": 1 - edge + edge / 256,
        "large_gradient_dominance": 1 - edge + edge * 256,
        "grey_nonuniformity": 128**2 / 2,
        "energy": (edge**2 + (1 - edge) ** 2) / 2,
        "grey_mean": 8.5,
        "grey_sd": 7.5,
        "gradient_mean": 1 + 15 * edge,
        "correlation": 0,
        "grey_entropy": 1,
        "inertia": 225 / 2,
        "idm": (1 + 1 / 226) / 2,
    }
    assert {name: features[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_tamura_features_of_stripes_noise_and_squares():
    stripes, noise = tamura_features(COLUMNS // 4 % 2), tamura_features(NOISE)
    assert [stripes[n] for n in ("directionality", "line_likeness", "regularity")] == pytest.approx(
        [1, 1, 1], abs=0.02
    )
    assert stripes["contrast"] == pytest.approx(127.5)
    assert noise["directionality"] < 0.05 and abs(noise["line_likeness"]) < 0.05
    boards = [tamura_features((ROWS // s + COLUMNS // s) % 2)["coarseness"] for s in (1, 4, 16)]
    assert boards[0] == pytest.approx(1, abs=0.05) and boards[0] < boards[1] < boards[2]


def test_the_weights_of_a_markov_field_are_recovered():
    down, across = np.meshgrid(*[2 * np.pi * np.fft.fftfreq(256)] * 2, indexing="ij")
    precision = 1 - 2 * (0.3 * np.cos(across) + 0.1 * np.cos(down))
    white = np.fft.fft2(np.random.default_rng(1).normal(size=(256, 256)))
    weights = markov_features(np.fft.ifft2(white / np.sqrt(precision)).real)
    expected = [w for pairs in (4, 10, 12) for w in [0.3, 0.1] + [0] * (pairs - 2)]
    assert list(weights.values()) == pytest.approx(expected, abs=0.015)


def test_box_dimension_runs_from_a_plane_to_noise():
    plane, smooth, rough = (
        box_dimension(image, INNER) for image in (ROWS, gaussian_filter(NOISE, 3), NOISE)
    )
    assert plane == pytest.approx(2)
    assert plane < smooth < rough < 3 and rough > 2.5


@pytest.mark.parametrize("name", SIZES)
@pytest.mark.parametrize(
    "image, mask",
    [
        (np.full((128, 128), 7.3), INNER),
        (NOISE, np.ones((128, 128), dtype=bool)),
        (NOISE, ROWS == 5),
        (NOISE, ROWS == COLUMNS),
        (NOISE, (ROWS < 3) & (COLUMNS < 3)),
        (NOISE, (ROWS % 40 == 0) & (COLUMNS % 40 == 0)),
    ],
    ids=["flat", "everything", "line", "diagonal", "corner", "dots"],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_odd_regions_give_every_feature(name, image, mask):
    features = feature_set(name).features(Region.of(image, mask))
    assert len(features) == SIZES[name]
    missing = {key for key, value in features.items() if not np.isfinite(value)}
    assert all(key.startswith(("margin_", "ring_", "posterior_")) for key in missing)


def test_without_a_mask_radiomics_has_no_shape_and_thyroid_refuses():
    names = feature_set("radiomics").features(Region.of(CROP))
    assert {name.split("_")[0] for name in names} == {
        "stat",
        "ih",
        "cm",
        "rlm",
        "szm",
        "ngl",
        "ngt",
    }
    with pytest.raises(InputError, match="--mask"):
        feature_set("thyroid").features(Region.of(CROP))


def test_specks_scattered_over_a_large_image_survive_its_shrinking():
    mask = np.zeros((1200, 900), dtype=bool)
    mask[50::300, 50::300] = True
    features = feature_set("radiomics").features(Region.of(np.where(mask, 900.0, 100.0), mask))
    assert features["ring_contrast"] < 0


def test_a_large_crop_is_averaged_in_blocks():
    large = Region.of(np.kron(NOISE, np.ones((3, 3))), np.kron(INNER, np.ones((3, 3))) > 0, (1, 2))
    small = large.shrunk(longest=130)
    np.testing.assert_allclose(small.values, NOISE)
    assert (small.mask == INNER).all() and small.spacing == (3, 6)
