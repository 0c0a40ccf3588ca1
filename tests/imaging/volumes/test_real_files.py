"""Real scans and segmentations in each format, against what other programs read from them."""

import shutil
import tarfile

import numpy as np
import pytest

from automed.errors import InputError
from automed.imaging.feature_set import ImageInput
from automed.imaging.io.volumes import read_volume
from automed.imaging.loading import load_region
from automed.imaging.radiomics.general import radiomics_features

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def unpacked(shared_data, tmp_path_factory):
    root = tmp_path_factory.mktemp("formats")

    def unpack(name):
        archive = next((shared_data / "volumes").glob(f"**/{name}.[zt]*"))
        if not (root / name).exists():
            safely = {"filter": "data"} if tarfile.is_tarfile(archive) else {}
            shutil.unpack_archive(archive, root / name, **safely)
        return root / name

    return unpack


def load(image, mask, region=None):
    return load_region(ImageInput(image, mask, region=region))


def test_the_phantom_as_dicom_and_as_nifti(shared_data, unpacked):
    nifti, dicom = shared_data / "volumes/ibsi/ct-phantom", unpacked("dicom") / "dicom"
    first = load(nifti / "image.nii.gz", nifti / "mask.nii.gz")
    second = load(dicom / "image", dicom / "mask")
    assert first.count == 125_256
    assert np.array_equal(first.mask, second.mask)
    assert radiomics_features(first) == radiomics_features(second)


@pytest.mark.parametrize("series", ["PET", "MR_T1"])
def test_rtstruct_gives_the_published_mask(unpacked, series):
    root = unpacked("rtstruct-mr-pet")
    ours = load(root / series / "image", root / series / "mask" / "RS.dcm")
    theirs = load(root / series / "image", root / "expected" / f"{series}_mask.nii.gz")
    assert np.array_equal(ours.mask, theirs.mask)


def test_oblique_mr_with_two_structures(unpacked):
    root = unpacked("oblique-mr")
    region = load(root / "image", root / "rtstruct.dcm", "gtv_mass")
    assert region.spacing[0] == pytest.approx(5.2, abs=1e-3)  # SliceThickness says 4.
    assert region.count == 256_115
    assert np.array_equal(region.mask, load(root / "image", root / "GTV_Mass.nii.gz").mask)
    with pytest.raises(InputError, match=r"2 regions: GTV_Mass \(1\), GTV_Edema \(2\)"):
        load(root / "image", root / "rtstruct.dcm")
    with pytest.raises(InputError, match="% of it lies outside the image"):
        load(root / "image", root / "rtstruct.dcm", "GTV_Edema")


def test_pet_in_becquerels(unpacked):
    root = unpacked("pet-bqml")
    region = load(root / "image", root / "rtstruct.dcm", "GTV_Mass")
    features = radiomics_features(region)
    assert region.count == 5095
    assert (features["stat_max"], features["stat_mean"]) == pytest.approx((7.9107, 2.555), abs=5e-4)
    theirs = load(root / "expected" / "suv.nii.gz", root / "rtstruct.dcm", "GTV_Mass")
    assert np.abs(region.values[region.mask] - theirs.values[theirs.mask]).max() < 1e-3


def test_the_17_suv_reference_objects(unpacked):
    found = {}
    for folder in sorted(unpacked("pet-suv-reference-objects").glob("DRO/DRO_?_?")):
        try:
            region = load(folder / "PT", folder / "mask" / "DRO_mask.nii.gz")
        except InputError as error:
            found[folder.name] = str(error)
        else:
            found[folder.name] = np.percentile(region.values[region.mask], [0, 50, 100]).tolist()
    assert "CM2ML" in found.pop("DRO_2_3")
    assert len(found) == 16
    for name, values in found.items():
        assert values == pytest.approx([0.2, 1, 4], abs=0.002), name


@pytest.mark.parametrize(
    ("image", "mask", "region", "voxels"),
    [
        ("ct-3slice", "liver.dcm", None, 107_098),
        ("ct-3slice", "liver_seg.nrrd", None, 107_098),
        ("ct-3slice", "partial_overlaps.dcm", "ORANGE", 11_888),
        ("ct-3slice", "partial_overlaps.dcm", "5", 4_713),
        ("23x38x3/image", "23x38x3/seg/label.seg", None, 322),
        ("23x38x3/multiframe/mf.dcm", "23x38x3/seg/label.seg", None, 322),
        ("24x38x3/image", "24x38x3/seg/label.seg", None, 315),
        ("24x38x3/image", "sparse-labelmap-noppv.dcm", None, 630),
        ("24x38x3/image", "sparse-labelmap-ppv5.dcm", None, 630),
    ],
)
def test_dicom_seg(unpacked, image, mask, region, voxels):
    root = unpacked("dicom-seg")
    assert load(root / image, root / mask, region).count == voxels


def test_seg_and_multiframe_lie_where_the_plain_files_do(unpacked):
    root = unpacked("dicom-seg")
    seg, nrrd = (load(root / "ct-3slice", root / n) for n in ("liver.dcm", "liver_seg.nrrd"))
    assert np.array_equal(seg.mask, nrrd.mask)
    slices, frames = (read_volume(root / "23x38x3" / n) for n in ("image", "multiframe/mf.dcm"))
    assert np.array_equal(slices.values, frames.values)


def test_slicer_segments_in_two_layers(shared_data):
    root = shared_data / "volumes/formats/slicer"
    plain, layered = (root / f"Segmentation{kind}.seg.nrrd" for kind in ("", "Overlapping"))
    ribs = load(root / "CTChest4.nrrd", layered, "ribs")
    assert np.array_equal(ribs.mask, load(root / "CTChest4.nrrd", plain, "ribs").mask)
    assert np.median(ribs.values[ribs.mask]) > 100
    assert load(root / "CTChest4.nrrd", layered, "overlapping sphere").count != ribs.count
    with pytest.raises(InputError, match="2 regions called '1'"):
        load(root / "CTChest4.nrrd", layered, "1")
