"""Files that others made. The infants are synthetic, drawn from a statistical shape model."""

import itertools
import shutil

import numpy as np
import pydicom
import pytest
import trimesh
from scipy import ndimage
from scipy.spatial.transform import Rotation

from automed.errors import InputError

pytestmark = pytest.mark.slow

AXES = ["x", "y", "z", "-x", "-y", "-z"]


def test_measured_head_agrees_with_craniumpy(heads, shared_data):
    features = heads.measure(shared_data / "head/measured/head.ply")
    assert features["CI"] == pytest.approx(70.2, abs=2)


def test_only_the_true_axes_are_accepted(heads, shared_data):
    for up, front in set(itertools.product(AXES, AXES)) - {("y", "z")}:
        with pytest.raises(InputError, match="--up"):
            heads.measure(shared_data / "head/infants/metopic/inst_001.ply", up=up, front=front)


@pytest.mark.parametrize("diagnosis", ["control", "coronal", "metopic", "sagittal"])
def test_ci_holds_when_an_infant_is_moved_and_thinned(shared_data, measure_points, diagnosis):
    points = trimesh.load(shared_data / "head/infants" / diagnosis / "inst_001.ply").vertices
    moved = Rotation.from_euler("y", 20, degrees=True).apply(np.array(points[::2])) / 10 + 30
    original, changed = (measure_points(cloud, "y", "z")["CI"] for cloud in (points, moved))
    assert changed == pytest.approx(original, abs=1)


def calliper_index(files):
    """Width over length of the largest bright part of each slice, placed along the tilted rows."""
    points = []
    for dataset in map(pydicom.dcmread, files):
        parts, _ = ndimage.label(dataset.pixel_array + dataset.RescaleIntercept > 300)
        points.append(np.argwhere(parts == np.bincount(parts[parts > 0]).argmax()))
    length, width = np.ptp(np.vstack(points), axis=0)
    return 100 * width / (length * dataset.ImageOrientationPatient[4])


def test_phantom(heads, shared_data):
    folder = shared_data / "head/ct-phantom"
    features = heads.measure(folder)
    through_the_vault = [folder / f"I{number}" for number in range(80, 400, 10)]
    assert features["CI"] == pytest.approx(calliper_index(through_the_vault), abs=1)
    assert features["CVAI"] < 2
    assert features["APWR"] < 0.95  # A skull is narrower in front.


def test_phantom_without_its_top(heads, shared_data, tmp_path):
    for number in range(10, 410, 10):
        shutil.copy(shared_data / "head/ct-phantom" / f"I{number}", tmp_path)
    with pytest.raises(InputError, match="cuts off the vault"):
        heads.measure(tmp_path)
