"""3D features against direct computation, PyRadiomics and known shapes, under each setting."""

import logging

import numpy as np
import pytest
import SimpleITK as sitk
import yaml
from scipy import ndimage
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist, pdist
from skimage.measure import marching_cubes, mesh_surface_area

from automed.errors import InputError
from automed.imaging.feature_set import ImageInput
from automed.imaging.loading import load_region
from automed.imaging.radiomics.general import filtered_features, radiomics_features
from automed.imaging.radiomics.matrices import Levels
from automed.imaging.radiomics.preparation import (
    applied,
    asked_spacing,
    interpolation,
    laplacian_of_gaussian,
)
from automed.imaging.region import Region
from automed.imaging.settings import RadiomicsSettings, feature_tags, read_settings

pytestmark = pytest.mark.slow

TEXTURE = ("cm_", "rlm_", "szm_", "dzm_", "ngl_", "ngt_", "ih_", "margin_", "ring_")


@pytest.fixture(scope="module")
def lesion(made):
    return Region.of(made.scan(), made.ball(*made.places()), made.SPACING)


@pytest.fixture(scope="module")
def ragged(made):
    """A mask of several parts, with holes, that reaches the scan's border."""
    mask = ndimage.gaussian_filter(np.random.default_rng(3).normal(size=(9, 14, 16)), 1.2) > 0
    return Region.of(made.scan()[:9, :14, :16], mask, made.SPACING)


def test_zones_and_their_depths_as_scipy_finds_them(ragged):
    levels = np.random.default_rng(0).integers(1, 9, ragged.mask.shape) * ragged.mask
    depth = ndimage.distance_transform_cdt(np.pad(ragged.mask, 1), "taxicab")[1:-1, 1:-1, 1:-1]
    sizes, depths = [], []
    for level in range(1, 9):
        zones, count = ndimage.label(levels == level, np.ones((3, 3, 3)))
        sizes += [(level, (zones == zone).sum()) for zone in range(1, count + 1)]
        depths += [(level, depth[zones == zone].min()) for zone in range(1, count + 1)]
    found = Levels.of(levels, 8)
    for (counts, values), expected in ((found.zones(), sizes), (found.zone_depths(), depths)):
        pairs = [(i + 1, values[j]) for (i, j), n in np.ndenumerate(counts) for _ in range(n)]
        assert pairs == sorted(expected)


def test_shape_peaks_and_autocorrelation_computed_directly(ragged):
    vertices, faces, _, _ = marching_cubes(
        np.pad(ragged.mask, 1), 0.5, spacing=ragged.spacing, method="lorensen"
    )
    volume, area = abs(np.linalg.det(vertices[faces]).sum()) / 6, mesh_surface_area(vertices, faces)
    every, own = np.argwhere(ragged.inside | True) * ragged.spacing, ragged.values[ragged.mask]
    points = every[ragged.mask.ravel()]
    near = cdist(points, every) <= 6.2035
    means = near @ ragged.values.ravel().astype(float) / near.sum(axis=1)
    weights = 1 / (cdist(points, points) + np.diag([np.inf] * len(own)))
    centred = own - own.mean()
    expected = {
        "morph_volume": volume,
        "morph_area_mesh": area,
        "morph_diam": pdist(vertices).max(),
        "morph_vol_dens_conv_hull": volume / ConvexHull(vertices).volume,
        "morph_pca_least_axis": 4 * np.sqrt(np.linalg.eigvalsh(np.cov(points.T))[0]),
        "morph_com": np.linalg.norm(np.average(points, 0, own) - points.mean(axis=0)),
        "morph_moran_i": centred @ weights @ centred / weights.sum() / own.var(),
        "morph_geary_c": np.average((centred[:, None] - centred) ** 2, None, weights)
        / (2 * own.var(ddof=1)),
        "loc_peak_glob": means.max(),
        "loc_peak_loc": means[own.argmax()],
    }
    features = radiomics_features(ragged)
    assert {name: features[name] for name in expected} == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("method", "order"), [("nearest", 0), ("linear", 1), ("cubic", 3)])
def test_resampling_equals_scipys_even_on_two_slices(made, method, order):
    values = made.scan()[:2].astype(float)
    positions = [np.linspace(0.1, side - 1.2, 40) for side in values.shape]
    matrices = [interpolation(p, n, method) for p, n in zip(positions, values.shape, strict=True)]
    grid = np.meshgrid(*positions, indexing="ij")
    theirs = ndimage.map_coordinates(values, grid, order=order, mode="mirror")
    np.testing.assert_allclose(applied(values, matrices), theirs, atol=0.01)


def test_log_equals_scipys_and_ignores_a_constant_on_thick_slices(made):
    values, box = made.scan().astype(float), tuple(slice(0, side) for side in made.SHAPE)
    theirs = ndimage.gaussian_laplace(values, 2)
    assert np.abs(laplacian_of_gaussian(values, (1, 1, 1), 2, box) - theirs).max() < 0.2
    assert np.abs(laplacian_of_gaussian(0 * values - 1000, (5, 1, 1), 2, box)).max() < 1e-3


def test_the_default_suits_any_modality(lesion):
    """The same lesion in Hounsfield units, and with the small values of a PET."""
    ct = radiomics_features(lesion)
    pet = radiomics_features(Region.of(lesion.values / 128 + 8, lesion.mask, lesion.spacing))
    names = [name for name in ct if name.startswith(TEXTURE)]
    assert [pet[name] for name in names] == pytest.approx([ct[name] for name in names], rel=2e-3)
    assert ct["stat_max"] == lesion.values[lesion.mask].max()  # Resampling would lower it.
    assert ct["morph_volume"] == pytest.approx(4 / 3 * np.pi * 8**3, rel=0.05)


def test_texture_hardly_depends_on_the_slices_by_default(made):
    def contrast(thickness, **settings):
        x, y, z = made.places((int(30 / thickness), 30, 34), (thickness, 0.9, 0.8))
        region = Region.of(np.sin(z / 4) + np.sin(x / 4), made.ball(x, y, z), (thickness, 0.9, 0.8))
        return radiomics_features(region, RadiomicsSettings(**settings))["cm_contrast"]

    assert contrast(3) / contrast(1) == pytest.approx(1, abs=0.15)
    assert contrast(3, spacing="none") / contrast(1, spacing="none") > 3


@pytest.mark.parametrize("slices", [1, 2, 3])
@pytest.mark.parametrize("settings", [{}, {"spacing": 1, "interpolation": "cubic"}])
def test_crops_under_four_slices(lesion, slices, settings):
    crop = Region.of(lesion.values[5:][:slices], lesion.mask[5:][:slices], lesion.spacing)
    features = filtered_features(crop, RadiomicsSettings(**settings))
    assert len(features) == 183 + 12 * 111
    missing = {name for name, value in features.items() if not np.isfinite(value)}
    assert missing <= {"morph_vol_dens_aee"}


def test_a_flat_region_and_a_sharp_margin(lesion):
    features = radiomics_features(Region.of(100.0 * lesion.mask, lesion.mask, lesion.spacing))
    assert np.isfinite(list(features.values())).all()
    assert (features["stat_var"], features["morph_moran_i"]) == (0, 0)
    blurred = ndimage.gaussian_filter(100.0 * lesion.mask, 3 / np.array(lesion.spacing))
    soft = radiomics_features(Region.of(blurred, lesion.mask, lesion.spacing))
    assert features["margin_step"] < 1.5 * soft["margin_step"] < 0
    assert features["margin_indistinct_share"] == 0 and features["margin_alignment"] > 0.9


def test_settings_and_filters_in_2d(lesion):
    image = Region.of(lesion.values[5], lesion.mask[5], lesion.spacing[1:])
    plain, filtered = radiomics_features(image), filtered_features(image)
    assert plain.items() <= filtered.items()
    assert len(filtered) == 138 + 8 * 95 and "wavelet_LH_cm_contrast" in filtered
    finer = radiomics_features(image, RadiomicsSettings(spacing=0.4, bins=8, range=(-150, None)))
    assert finer["morph_area_mesh"] == pytest.approx(plain["morph_area_mesh"], rel=0.02)
    assert finer["stat_min"] >= -150 > plain["stat_min"] and finer["cm_joint_avg"] < 8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"range": (900, 1000)}, "Resegmentation leaves 0 of its"),
        ({"bin_width": 0.01}, "grey levels, over the limit of 1,024"),
        ({"spacing": 30}, "Resampling leaves too few"),
        ({"spacing": 0.01}, "over the limit of 40 million"),
        ({"features": ["stat_mean", "stat_meen"]}, "no feature or family 'stat_meen'"),
    ],
)
def test_settings_that_do_not_fit_the_scan(lesion, settings, message):
    with pytest.raises(InputError, match=message):
        radiomics_features(lesion, RadiomicsSettings(**settings))


@pytest.mark.parametrize(
    "setting",
    [
        {},
        {"binWidth": 10, "resegmentRange": [-150, -50], "voxelArrayShift": 1000},
        {"binCount": 16, "resegmentRange": [-1.5, 1.5], "resegmentMode": "sigma"},
        {"normalize": True, "normalizeScale": 100, "removeOutliers": 3, "binWidth": 7},
    ],
)
def test_a_pyradiomics_file_gives_pyradiomics_values(lesion, tmp_path, setting):
    extractors = pytest.importorskip("radiomics.featureextractor")
    logging.getLogger("radiomics").setLevel(logging.ERROR)
    path = tmp_path / "params.yaml"
    path.write_text(yaml.safe_dump({"setting": setting | {"label": 1}}), encoding="utf-8")
    settings, label = read_settings(path)
    ours = radiomics_features(lesion, settings)
    images = [sitk.GetImageFromArray(each * 1.0) for each in (lesion.values, lesion.mask)]
    for image in images:
        image.SetSpacing(lesion.spacing[::-1])
    theirs = {}
    for name, value in extractors.RadiomicsFeatureExtractor(str(path)).execute(*images).items():
        _, family, feature = name.split("_")
        if tag := feature_tags(family).get(feature):
            theirs[tag] = float(value)
    theirs["stat_kurt"] -= 3
    for axis in ("maj", "min", "least"):  # IBSI takes the sample covariance.
        theirs[f"morph_pca_{axis}_axis"] /= np.sqrt(1 - 1 / lesion.count)
    assert label == {"label": "1"} and len(theirs) == 102
    assert {tag: ours[tag] for tag in theirs} == pytest.approx(theirs, rel=2e-3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "spacing: 2\nBin-Width: 25\nnormalize: yes",
            {"spacing": 2, "bin_width": 25, "normalise": True},
        ),
        (
            "spacing: None\nwavelet: haar\nlog_sigmas: 1.5",
            {"spacing": "none", "wavelet": "haar", "log_sigmas": 1.5},
        ),
        (
            "imageType: {Original: {}, LoG: {sigma: [1, 3]}, Wavelet: {}}\n"
            "featureClass: {glcm: [Contrast]}\n"
            "setting: {resampledPixelSpacing: [1, 1, 0], padDistance: 10, weightingNorm: }",
            {"log_sigmas": (1, 3), "wavelet": "coif1", "features": "cm_contrast", "bin_width": 25}
            | {"spacing": (1, 1, 0), "interpolation": "cubic", "mask_interpolation": "nearest"}
            | {"bin_start": "multiple", "spacing_axes": "file"},
        ),
    ],
)
def test_settings_files(tmp_path, text, expected):
    (tmp_path / "s.yaml").write_text(text, encoding="utf-8-sig")
    settings, _ = read_settings(tmp_path / "s.yaml")
    assert (
        settings == RadiomicsSettings(**expected) == RadiomicsSettings.from_text(settings.to_text())
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("binz: 3", "unknown key 'binz'"),
        ("bins: 3\nbin_width: 2", "bins or bin_width, not both"),
        ("bins: 3\nbins: 4", "bins.*twice"),
        ("spacing: 1,5", "spacing"),
        ("range: [400, -1000]", r"\[lowest, highest\]"),
        ("wavelet: coif", "no wavelet 'coif'"),
        ("bins: [3", r"not valid YAML \(line 1\)"),
        ("", "holds no settings"),
        ("setting: [1]", "not laid out as a PyRadiomics"),
        (
            "imageType: {Original: {}, Square: {}}\nfeatureClass: {glcm: [MCC]}\n"
            "setting: {distances: [1, 2]}",
            r"imageType Square, distances: \[1, 2\], glcm MCC",
        ),
    ],
)
def test_settings_files_that_are_refused(tmp_path, text, message):
    (tmp_path / "s.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        read_settings(tmp_path / "s.yaml")


def test_a_large_box_is_resampled_slice_by_slice_to_the_same_values(made, monkeypatch):
    matrices = [interpolation(np.arange(0.3, side - 1, 1.7), side, "linear") for side in made.SHAPE]
    whole = applied(made.scan(), matrices)
    monkeypatch.setattr("automed.imaging.radiomics.preparation._MOST_AT_ONCE", 100)
    np.testing.assert_allclose(applied(made.scan(), matrices), whole, atol=1e-3)


def test_a_pyradiomics_file_follows_the_files_axes_and_takes_label_1(made, tmp_path):
    labels = made.ball(*made.places(), 5) + made.ball(*made.places(), 8).astype("uint8")
    image = made.write(tmp_path / "a.nrrd", made.scan(), axes="PSL")
    mask = made.write(tmp_path / "m.nrrd", labels)
    path = tmp_path / "params.yaml"
    path.write_text("setting: {resampledPixelSpacing: [1, 2, 0], minimumROISize: 9000}", "utf-8")
    settings, label = read_settings(path)
    region = load_region(ImageInput(image, mask, **label))
    assert region.count == np.sum(labels == 1)
    assert asked_spacing(region, settings) == (2, 1, 0.8)
    with pytest.raises(InputError, match="asks for more than 9,000"):
        radiomics_features(region, settings)
    with pytest.raises(InputError, match="Remove force2D"):
        radiomics_features(region, RadiomicsSettings(only_2d=True))
