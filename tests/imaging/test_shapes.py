"""Shape, outline and surroundings, on figures whose values are known."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.special import ellipe, erf

from automed.imaging.radiomics.shape import (
    _POINTS,
    mesh_features,
    outline_features,
    pose_features,
    region_features,
    trace,
)
from automed.imaging.radiomics.surroundings import surroundings_features
from automed.imaging.region import Region

PLANE = np.add.outer(1j * np.arange(-160, 161), np.arange(-160, 161))
DISC = np.abs(PLANE) < 64


def ellipse(across, down, degrees=0):
    turned = PLANE * np.exp(1j * np.radians(degrees))
    return np.hypot(turned.real / across, turned.imag / down) < 1


def flower(petals, depth):
    return np.abs(PLANE) < 100 * (1 + depth * np.cos(petals * np.angle(PLANE)))


def described(mask, spacing=None):
    points = trace(mask, spacing)
    return outline_features(points) | pose_features(points)


def test_a_circle():
    features = described(DISC)
    ones = ["compactness", "circularity", "bending_energy", "height_to_width"]
    zeros = ["radial_entropy", "radial_sd", "smoothness", "concavity", "irregularity", "lobulation"]
    assert [features[name] for name in ones] == pytest.approx([1] * 4, abs=0.04)
    assert [features[name] for name in zeros] == pytest.approx([0] * 6, abs=0.005)


def test_an_ellipse():
    features = described(ellipse(120, 60, degrees=30))
    perimeter = 4 * 120 * ellipe(0.75)
    assert features["compactness"] == pytest.approx(perimeter**2 / (4 * np.pi**2 * 7200), rel=0.005)
    assert features["circularity"] == pytest.approx(0.5, abs=0.005)
    assert features["tilt"] == pytest.approx(30, abs=0.3)
    assert features["irregularity"] < 0.005


def test_oblong_pixels_turn_an_ellipse_into_a_circle():
    assert described(ellipse(120, 60))["height_to_width"] == pytest.approx(0.5, abs=0.01)
    assert described(ellipse(120, 60), (2, 1))["height_to_width"] == pytest.approx(1, abs=0.01)


def test_a_cross_has_the_concavity_and_temperature_of_its_polygon():
    cross = np.kron([[0, 1, 0], [1, 1, 1], [0, 1, 0]], np.ones((100, 100))) > 0
    features = described(cross)
    assert features["concavity"] == pytest.approx(2 / 7, abs=0.03)  # Its corners are rounded.
    assert features["temperature"] == pytest.approx(1 / np.log2(24 / (8 - 4 * 2**0.5)), abs=0.03)


def test_lobes_and_spicules_are_told_apart():
    lobed, spiculated = described(flower(5, 0.1)), described(flower(16, 0.05))
    assert lobed["lobulation"] == pytest.approx(0.05, abs=0.004)
    assert lobed["irregularity"] == pytest.approx(0.1 / np.sqrt(2), abs=0.004)
    assert spiculated["spiculation"] > 3 * max(lobed["spiculation"], spiculated["lobulation"])
    for name in ("bending_energy", "smoothness", "curvature_entropy", "concave_share"):
        assert spiculated[name] > lobed[name] > described(DISC)[name]


def test_the_outline_is_the_largest_parts_without_its_holes():
    mask = DISC & (np.abs(PLANE) > 20) | (np.abs(PLANE - 120) < 10)
    assert described(mask) == pytest.approx(described(DISC))


def test_the_mesh_of_a_rectangle_cuts_its_four_corners():
    features = mesh_features(np.ones((10, 20), dtype=bool), (2, 1))
    assert features["area_mesh"] == pytest.approx(2 * (200 - 0.5))
    assert features["perimeter"] == pytest.approx(2 * 19 + 2 * 18 + 2 * np.sqrt(5))
    assert features["area_dens_conv_hull"] == pytest.approx(1)


def test_a_frame_with_two_holes():
    mask = np.ones((10, 20), dtype=bool)
    mask[2:4, 2:4] = mask[5:8, 10:13] = False
    features = region_features(mask)
    expected = {"area": 187, "filled_area": 200, "euler_number": -1, "convex_area": 199.5}
    assert {name: features[name] for name in expected} == pytest.approx(expected)


def test_a_dark_disc_on_an_even_background():
    features = surroundings_features(Region.of(np.where(DISC, 20.0, 100.0), DISC))
    step = 1 / np.sqrt(1 / 2.25 * (1 - 1 / 2.25))  # The disc is 1 / 1.5² of itself and its ring.
    for name in ("margin_step", "ring_contrast", "posterior_to_lesion"):
        assert features[name] == pytest.approx(step, rel=0.01)
    assert features["margin_sharpness"] == pytest.approx(step * 3 / np.sqrt(2 * np.pi), rel=0.06)
    assert features["margin_alignment"] == pytest.approx(1, abs=0.01)
    for name in ("margin_step_sd", "margin_indistinct_share", "posterior_to_beside"):
        assert features[name] == pytest.approx(0, abs=1e-9)


def test_blur_lowers_sharpness_and_a_shadow_shows_behind():
    sharp = np.where(DISC, 20.0, 100.0)
    shadowed = np.where((PLANE.imag > 0) & (np.abs(PLANE.real) < 64), 20, sharp)
    clear, blurred, shadow = (
        surroundings_features(Region.of(image, DISC))
        for image in (sharp, gaussian_filter(sharp, 8), shadowed)
    )
    assert blurred["margin_sharpness"] < clear["margin_sharpness"] / 2
    assert shadow["posterior_to_beside"] < -1.5 and shadow["posterior_to_anterior"] < -1.5
    assert 0.3 < shadow["margin_indistinct_share"] < 0.6


def test_the_margin_does_not_depend_on_gain_or_pixel_size():
    image = erf((np.abs(PLANE) - 64) / 10) + PLANE.imag / 300
    whole = surroundings_features(Region.of(image, DISC))
    half = surroundings_features(Region.of(50 * image[::2, ::2] + 7, DISC[::2, ::2]))
    for name in ("margin_step", "margin_sharpness", "ring_contrast", "posterior_to_anterior"):
        assert half[name] == pytest.approx(whole[name], rel=0.05)


def test_tissue_outside_the_image_is_missing_not_zero():
    features = surroundings_features(Region.of(np.abs(PLANE)[:200], DISC[:200]))
    assert np.isnan(features["posterior_to_lesion"]) and np.isfinite(features["margin_step"])


def test_a_round_outline_has_no_rounding_errors_to_learn_from():
    for start in range(5):
        circle = 7.3 * np.exp(1j * (start + np.linspace(0, 2 * np.pi, _POINTS, False)))
        assert pose_features(circle)["tilt"] == 0
        assert outline_features(circle)["concavity"] == 0
