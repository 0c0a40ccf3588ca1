"""DICOM series and NIfTI volumes of a skull whose cephalic index is 80."""

from functools import partial

import nibabel
import numpy as np
import pytest

from automed.errors import InputError
from automed.imaging.extraction import extract
from automed.imaging.extractor import Extractor
from automed.imaging.manifest import open_manifest

pytestmark = pytest.mark.slow

LEVELS = np.arange(-90, 91, 3.0)


def assert_true_shape(features):
    assert features["CI"] == pytest.approx(80, abs=0.5)
    assert features["CVAI"] < 0.7
    assert features["vault_height"] == pytest.approx(50 * 75 / np.sqrt(64 * 80), abs=1)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"levels": np.arange(-84, 84, 0.8)},
        {"tilt": 25},
        {"tilt": -18.5},
        {"levels": np.r_[-90:-10:2, -10:91:5]},
        {"levels": np.r_[LEVELS, LEVELS[:20]]},
    ],
    ids=["plain", "thin slices", "tilted", "tilted back", "uneven spacing", "repeated slices"],
)
def test_series(heads, tmp_path, settings):
    assert_true_shape(heads.measure(heads.write_series(tmp_path, **settings)))


def test_open_sutures_and_a_turned_head(heads, tmp_path):
    cos, sin = np.cos(np.radians(20)), np.sin(np.radians(20))

    def turned(x, y, z):
        return heads.skull_in_holder(cos * x + sin * y, cos * y - sin * x, z, sutures=True)

    features = heads.measure(heads.write_series(tmp_path, turned))
    assert features["CI"] == pytest.approx(80, abs=0.5)
    assert features["CVAI"] < 2  # The slots are this faceless skull's only landmarks.


def test_other_files_in_the_folder_are_passed_over(heads, tmp_path):
    rounder = partial(heads.skull_in_holder, semi_axes=(70, 70, 70))
    heads.write_series(tmp_path, SeriesInstanceUID="1.2")
    heads.write_series(tmp_path, rounder, levels=LEVELS[::2])
    scout = {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"], "SeriesInstanceUID": "1.2"}
    heads.write_series(tmp_path, levels=[300], **scout)
    (tmp_path / "notes.txt").write_text("not DICOM", encoding="utf-8")
    assert_true_shape(heads.measure(tmp_path))


def write_nifti(path, hounsfield, order=(0, 1, 2), steps=(2, 2, 2), coded=True):
    affine = np.eye(4)
    affine[:3, :3] = np.diag(steps)[:, order]
    shape = (220 // np.abs(steps))[list(order)].astype(int)
    affine[:3, 3] = -affine[:3, :3] @ (shape / 2)
    x, y, z = nibabel.affines.apply_affine(affine, np.indices(shape).T).T
    nibabel.Nifti1Image(hounsfield(x, y, z).astype("int16"), affine if coded else None).to_filename(
        path
    )
    return path


@pytest.mark.parametrize(
    ("name", "order", "steps"),
    [("a.nii", (0, 1, 2), (2, 2, 3)), ("a.nii.gz", (1, 2, 0), (-2, -2, -2))],
)
def test_nifti(heads, tmp_path, name, order, steps):
    assert_true_shape(
        heads.measure(write_nifti(tmp_path / name, heads.skull_in_holder, order, steps))
    )


def test_dicom_and_nifti_agree_on_front_and_side(heads, tmp_path):
    def fuller_right_front(x, y, z):
        swell = 0.08 * np.exp(-((x - 35) ** 2 + (y - 60) ** 2 + (z - 25) ** 2) / 25**2)
        return heads.skull_in_holder(*(axis / (1 + swell) for axis in (x, y, z)))

    for path in (
        heads.write_series(tmp_path / "series", fuller_right_front),
        write_nifti(tmp_path / "a.nii", fuller_right_front),
    ):
        features = heads.measure(path)
        others = [features[f"radius_{turn}"] for turn in (150, 210, 330)]
        assert features["radius_030"] > max(others) + 0.01


def test_nifti_without_orientation(heads, tmp_path):
    with pytest.raises(InputError, match="which way the head lies"):
        heads.measure(write_nifti(tmp_path / "a.nii", heads.skull_in_holder, coded=False))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"levels": LEVELS[LEVELS < 66]}, "cuts off the vault"),
        ({"levels": LEVELS[LEVELS > 20]}, "cuts off the vault"),
        ({"levels": np.delete(LEVELS, 40)}, "missing slices: there is a gap of 6.0 mm"),
        ({"levels": np.delete(LEVELS, range(30, 40))}, "missing slices"),
        ({"levels": LEVELS[:3]}, "no CT series"),
        ({"Modality": "MR"}, "no CT series"),
        ({"hounsfield": lambda x, y, z: np.where(np.hypot(x, y) < 80, 0, -1000)}, "holds no head"),
        ({"hounsfield": lambda x, y, z: np.where(abs(y + 95) < 4, 700, -1000)}, "no head|cuts off"),
    ],
)
def test_series_that_are_refused(heads, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        heads.measure(heads.write_series(tmp_path, **settings))


def test_a_field_of_view_that_cuts_the_forehead(heads, tmp_path):
    heads.write_series(tmp_path, lambda x, y, z: heads.skull_in_holder(x, y - 42, z))
    with pytest.raises(InputError, match="cuts off the vault"):
        heads.measure(tmp_path)


def test_two_studies_in_one_folder(heads, tmp_path):
    heads.write_series(tmp_path, levels=LEVELS[:12])
    heads.write_series(tmp_path, levels=LEVELS[:12], StudyInstanceUID="1.2.4")
    with pytest.raises(InputError, match="more than one CT study"):
        heads.measure(tmp_path)


def test_a_truncated_slice(heads, tmp_path):
    damaged = min(heads.write_series(tmp_path).iterdir())
    damaged.write_bytes(damaged.read_bytes()[:5000])
    with pytest.raises(InputError, match="Export it again") as refusal:
        heads.measure(tmp_path)
    assert "Secret" not in str(refusal.value)


def test_bad_rows_are_listed_and_the_rest_go_on(heads, tmp_path):
    heads.write_series(tmp_path / "cut", levels=LEVELS[LEVELS < 66])
    heads.write_series(tmp_path / "whole")
    (tmp_path / "empty").mkdir()
    manifest = tmp_path / "manifest.csv"
    manifest.write_text("image,diagnosis\ncut,a\nwhole,b\nempty,a\n", encoding="utf-8")
    result = extract(open_manifest(str(manifest)), Extractor.create("cranial-paper"))
    assert result.table["cranial-paper.CI"].tolist() == pytest.approx([80], abs=0.5)
    cut, empty = map(str, result.failures)
    assert "(cut): It cuts off the vault" in cut
    assert "(empty): It holds no CT series" in empty
