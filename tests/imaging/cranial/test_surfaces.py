"""Meshes and point clouds, from the file to the features."""

import sys

import numpy as np
import pypcd4
import pytest
import trimesh
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

from automed.errors import InputError
from automed.imaging.cranial import CRANIAL, CRANIAL_PAPER
from automed.imaging.cranial.head import fit_vault, load_head
from automed.imaging.cranial.indices import nine_indices, paper_copy_features
from automed.imaging.feature_set import ImageInput

pytestmark = pytest.mark.slow

NINE = ["CI", "CVAI", "AMWR", "APWR", "LRHR", "CR", "CPS", "CES", "NCES"]


def turned(points, degrees, axis="z"):
    return Rotation.from_euler(axis, degrees, degrees=True).apply(points)


@pytest.fixture
def head(heads, tmp_path):
    trimesh.PointCloud(heads.with_face(shear=0.1)).export(tmp_path / "skewed.ply")
    return load_head(ImageInput(tmp_path / "skewed.ply", up="z", front="y"))


@pytest.mark.parametrize("semi_axes", [(55, 90, 70), (64, 80, 75), (72, 75, 60), (80, 75, 70)])
@pytest.mark.parametrize("turn", [0, 17])
def test_ellipsoid(heads, measure_points, semi_axes, turn):
    a, b, c = semi_axes
    radius = np.sqrt(a * b)
    features = measure_points(turned(heads.sphere(20000) * semi_axes, turn))
    tip_angle = 2 * np.degrees(np.arctan2(a * np.sqrt(1 - 0.7**2), 0.3 * b))
    assert features["CI"] == pytest.approx(100 * a / b, abs=0.05)
    assert features["CVAI"] == pytest.approx(0, abs=0.3)
    assert features["AMWR"] == pytest.approx(np.sqrt(3) / 2, abs=0.002)
    assert features["frontal_angle"] == pytest.approx(tip_angle, abs=0.1)
    assert features["vault_height"] == pytest.approx(50 * c / radius, abs=0.1)
    assert features["radius_090"] == pytest.approx(a / radius, abs=0.002)
    assert features["back_arch_45"] == pytest.approx(
        np.sqrt(2) / np.hypot(1 / b, 1 / c) / radius, abs=0.003
    )


def test_fourier_descriptors_recover_the_outline_s_waves(heads, measure_points):
    directions = heads.sphere(20000)
    x, y, _ = directions.T
    waves = 0.1 * ((y + 1j * x) ** 2).real + 0.02 * ((y + 1j * x) ** 4).real
    features = measure_points(70 * directions * (1 + waves[:, None]))
    found = [features[f"fourier_cos_{order}"] for order in range(1, 6)]
    assert found == pytest.approx([0, 0.1, 0, 0.02, 0], abs=0.002)


@pytest.mark.parametrize("shear", [0.1, -0.2])
def test_the_face_keeps_a_skewed_vault_skewed(heads, measure_points, shear):
    a, b, _ = heads.semi_axes
    x, y = np.array([0.5, -0.5]), np.sqrt(3) / 2
    diagonals = 1 / np.hypot((x - shear * y) / a, y / b)
    exact = 100 * np.ptp(diagonals) / diagonals.max(), 100 * np.hypot(a, shear * b) / b
    points = heads.with_face(shear=shear)
    aligned = nine_indices(fit_vault(points).outline)
    assert (aligned["CVAI"], aligned["CI"]) == pytest.approx(exact, abs=0.2)
    features = measure_points(turned(points, 12))  # Now the midline has to be found as well.
    assert (features["CVAI"], features["CI"]) == pytest.approx(exact, abs=1)
    assert (features["radius_030"] > features["radius_330"]) == (shear > 0)


def shoulders(heads):
    neck = heads.sphere(3000) * (30, 30, 50) - (0, 10, 100)
    return np.vstack([neck, heads.sphere(12000) * (130, 60, 60) - (0, 10, 190)])


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda points, _: points + np.array([500, -40, 90]), id="shift"),
        pytest.param(lambda points, _: points / 1000, id="metres"),
        pytest.param(
            lambda points, _: np.random.default_rng(0).permutation(points)[:2500], id="thin"
        ),
        pytest.param(lambda points, _: turned(points, -20), id="turn"),
        pytest.param(lambda points, _: turned(points, 12, "y"), id="lean"),
        pytest.param(lambda points, _: np.vstack([points, 0.9 * points]), id="inner table"),
        pytest.param(lambda points, _: np.vstack([points, points[::20] / 4 + 150]), id="clutter"),
        pytest.param(lambda points, _: np.vstack([points, [[np.nan] * 3, [1e6] * 3]]), id="strays"),
        pytest.param(lambda _, heads: heads.with_face(ear_height=0.03), id="high ears"),
        pytest.param(lambda points, heads: np.vstack([points, shoulders(heads)]), id="shoulders"),
    ],
)
def test_ci_holds(heads, measure_points, change):
    assert measure_points(change(heads.with_face(), heads))["CI"] == pytest.approx(80, abs=0.9)


@pytest.mark.parametrize("suffix", [".ply", ".STL", ".obj", ".pcd"])
def test_formats(heads, tmp_path, suffix):
    mesh = trimesh.creation.icosphere(4).apply_scale([60, 70, 80])
    path = tmp_path / f"头部 1{suffix}"
    if suffix == ".pcd":
        pypcd4.PointCloud.from_xyz_points(np.asarray(mesh.vertices, "float32")).save(path)
    else:
        mesh.export(path)
    assert heads.measure(path, up="+Y", front="-z")["CI"] == pytest.approx(75, abs=0.1)


def test_the_view_is_the_vault_from_above(head, heads):
    a, b, c = heads.semi_axes
    image, half = head.vault.from_above()
    covered = np.isfinite(image)
    assert image.shape == (512, 512)
    assert covered.mean() * (2 * half) ** 2 == pytest.approx(np.pi * a * b, rel=0.01)
    assert image[256, 256] == pytest.approx(c, rel=0.02)
    assert covered[:256, 256:].sum() > 1.1 * covered[:256, :256].sum()  # Sheared to the right.


def test_the_preview_draws_the_lines_that_were_measured(head):
    axes = Figure().subplots()
    CRANIAL.draw(head, axes)
    length, width = (np.ptp(line.get_xydata(), axis=0).max() for line in axes.lines[:2])
    assert 100 * width / length == pytest.approx(CRANIAL_PAPER.features(head)["CI"])


def test_paper_copies_differ_slightly_and_follow_the_seed(head):
    original = CRANIAL_PAPER.features(head)
    copies = [paper_copy_features(head, np.random.default_rng(seed)) for seed in (0, 0, 1, 2)]
    assert list(original) == list(copies[0]) == NINE
    assert copies[0] == copies[1] != copies[2]
    assert all(copy == pytest.approx(original, abs=1) for copy in copies)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        (lambda head: head[head[:, 2] < 55], "cuts off the vault"),
        (lambda head: np.minimum(head, [99, 199, 60]), "cuts off the vault"),
        (lambda head: head[head[:, 1] > -60], "cuts off the vault"),
        (lambda head: head[head[:, 2] > 25], "cuts off the vault"),
        (lambda head: head[:100], "too few"),
        (lambda head: head * (1, 1, 0), "holds no head"),
        (lambda head: head * 0, "holds no head"),
        (lambda head: head * (0.3, 1, 0.6), "holds no head"),
        (lambda head: np.random.default_rng(0).normal(size=head.shape), "no head|no upright head"),
        (lambda head: turned(head, 180), "no upright head"),
        (lambda head: turned(head, 90), "no upright head"),
        (lambda head: turned(head, 90, "x"), "no upright head"),
        (lambda head: turned(head, 90, "y"), "no upright head"),
        (lambda head: turned(head, 180, "y"), "no upright head"),
    ],
)
def test_shapes_that_are_refused(heads, measure_points, shape, message):
    with pytest.raises(InputError, match=message):
        measure_points(shape(heads.with_face()))


@pytest.mark.parametrize(
    ("up", "front", "message"),
    [(None, None, "no face to confirm"), ("z", "-z", "one axis"), ("top", "y", "names no axis")],
)
def test_axes_that_are_refused(heads, measure_points, up, front, message):
    with pytest.raises(InputError, match=message):
        measure_points(heads.sphere(5000) * heads.semi_axes, up, front)


@pytest.mark.parametrize("name", ["a.ply", "a.stl", "a.obj", "a.pcd", "a.nii.gz", "a.png"])
@pytest.mark.parametrize("content", [b"", b"\xff not a scan"])
def test_damaged_files(heads, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=r"cannot be read|not a 3D scan"):
        heads.measure(tmp_path / name)


def test_a_missing_reader_says_what_to_install(heads, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "trimesh", None)
    (tmp_path / "head.ply").write_bytes(b"ply\n")
    with pytest.raises(InputError, match=r'pip install "\.\[head\]"'):
        heads.measure(tmp_path / "head.ply")
