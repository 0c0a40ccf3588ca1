"""Scans and masks in each format, grid and order of axes, and those that must be refused."""

import gzip
import shutil
from pathlib import Path

import highdicom
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy.spatial.transform import Rotation

from automed.errors import InputError
from automed.imaging.feature_set import ImageInput
from automed.imaging.io.volumes import data_file, read_volume
from automed.imaging.loading import load_region
from automed.imaging.manifest import open_manifest
from automed.imaging.radiomics.general import filtered_features

TURN = np.linspace(0, 2 * np.pi, 90, endpoint=False)


@pytest.fixture(scope="module")
def files(made, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scan")
    image = made.write(folder / "image.nii.gz", made.scan())
    return image, made.write(folder / "mask.nii.gz", made.ball(*made.places()))


def load(image, mask, region=None):
    return load_region(ImageInput(image, mask, region=region))


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def circle(radius, z):
    return np.column_stack([radius * np.cos(TURN) - 8, radius * np.sin(TURN) + 25, z + 0 * TURN])


def ball_outlines(levels):
    return [circle(np.sqrt(64 - (z - 114) ** 2), z) for z in levels if abs(z - 114) < 8]


@pytest.mark.parametrize(
    ("suffix", "image_axes", "mask_axes"),
    [
        (".nii", "RAS", "LPS"),
        (".nrrd", "ASL", "IRP"),
        (".mha", "SRA", "RAI"),
        (".mhd", "LPI", "PSR"),
    ],
)
def test_other_formats_and_axes_give_the_same_features(
    made, files, tmp_path, suffix, image_axes, mask_axes
):
    image = made.write(tmp_path / f"scan 1{suffix}", made.scan(), axes=image_axes)
    mask = made.write(tmp_path / f"m{suffix}", made.ball(*made.places()), axes=mask_axes)
    assert filtered_features(load(image, mask)) == filtered_features(load(*files))


def test_a_series_among_other_files(made, files, tmp_path):
    made.write_series(tmp_path, made.scan(), RescaleSlope=None)
    shutil.copy(min(tmp_path.iterdir()), tmp_path / "a copy")
    made.write_series(tmp_path, made.scan()[:2], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    made.write_series(tmp_path, made.scan()[:1], ImageOrientationPatient=None)  # A dose page.
    made.write_structures(tmp_path / "rs.dcm", {"GTV": [circle(5, 110)]})
    (tmp_path / "notes.txt").write_text("not DICOM", encoding="utf-8")
    ours, theirs = load(tmp_path, files[1]), load(*files)
    assert np.array_equal(ours.values, theirs.values) and np.array_equal(ours.mask, theirs.mask)
    assert ours.spacing == made.SPACING


def test_the_content_decides_and_not_the_name(made, files, tmp_path):
    """ITK alone would take the voxels of a.nii.gz from a.nii."""
    made.write(tmp_path / "a.nii", made.scan(seed=1))
    for name in ("a.nii.gz", "scan"):
        assert np.array_equal(
            read_volume(shutil.copy(files[0], tmp_path / name)).values, made.scan()
        )


def test_a_large_file_is_read_in_slabs(made, tmp_path, monkeypatch):
    path = made.write(tmp_path / "a.nii.gz", made.scan().astype(float))
    monkeypatch.setattr("automed.imaging.io.volumes._AT_ONCE", 1000)
    monkeypatch.setattr("automed.imaging.io.volumes._SLAB", 5 * 8 * 30 * 34)
    values = read_volume(path).values
    assert values.dtype == np.float32 and np.array_equal(values, made.scan())


def test_too_large_a_scan_is_refused_from_its_header(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((1024, 1024, 900))
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(4)))
    with pytest.raises(InputError, match="1024 x 1024 x 900 voxels, over the limit of 400 million"):
        read_volume(tmp_path / "a.nii.gz")


@pytest.mark.parametrize("as_nifti", [False, True])
def test_a_tilted_gantry_is_straightened(made, files, tmp_path, as_nifti):
    x, y, z = made.places()
    values = 500 * made.ball(x, y + 0.45 * (z - 100) / 2.5, z)
    path = made.write_series(tmp_path / "series", values, slide=0.45)
    if as_nifti:
        affine = [[-0.8, 0, 0, 20], [0, -0.9, -0.45, -11], [0, 0, 2.5, 100], [0, 0, 0, 1]]
        nibabel.Nifti1Image(values.T.astype("int16"), affine).to_filename(
            path := tmp_path / "a.nii"
        )
    region = load(path, files[1])
    assert region.spacing == pytest.approx(made.SPACING)
    assert dice(region.values > 249, region.mask) > 0.95


def test_masks_on_other_grids(made, files, tmp_path):
    truth = load(*files).mask
    fine = {"spacing": (0.7, 0.5, 0.6), "origin": (-18, 14, 103)}
    path = made.write(tmp_path / "fine.nrrd", made.ball(*made.places((32, 44, 36), **fine)), **fine)
    assert dice(load(files[0], path).mask, truth) > 0.98

    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_euler("xz", [25, 40], degrees=True).as_matrix() * 0.7
    affine[:3, 3] = [8, -25, 114] - affine[:3, :3] @ [20, 20, 20]
    x, y, z = nibabel.affines.apply_affine(affine, np.indices((40, 40, 40)).T).T
    nibabel.Nifti1Image(made.ball(-x, -y, z).astype("uint8"), affine).to_filename(
        tmp_path / "o.nii"
    )
    assert dice(load(files[0], tmp_path / "o.nii").mask, truth) > 0.98


def test_outlines_with_a_hole_and_from_another_series(made, files, tmp_path):
    x, y, z = made.places()
    structures = {
        "Ring": [circle(radius, level) for level in (110, 112.5) for radius in (7, 3)],
        "Isocentre": [[[0, 0, 0]]],
        "Thin": ball_outlines(np.arange(100.3, 130)),
        "Thick": ball_outlines(np.arange(104, 130, 5)),
        "Coronal": [
            (o - [-8, 25, 114])[:, [0, 2, 1]] + [-8, 25, 114] for o in ball_outlines(range(130))
        ],
    }
    path = made.write_structures(tmp_path / "rs.dcm", structures)
    apart = np.hypot(x + 8, y - 25)
    ring = (apart < 7) & (apart > 3) & (z > 109) & (z < 113)
    assert dice(load(files[0], path, "ring").mask, ring) > 0.995
    for name, least in (("Thin", 0.97), ("Thick", 0.85), ("Coronal", 0.95)):
        assert dice(load(files[0], path, name).mask, made.ball(x, y, z)) > least, name
    with pytest.raises(InputError, match=r"4 regions: Ring \(1\), Thin \(3\), .* with --region"):
        load(files[0], path)
    other = made.write_structures(tmp_path / "other.dcm", structures, frame="9.9")
    with pytest.raises(InputError, match="another frame of reference"):
        load(made.write_series(tmp_path / "series", made.scan()), other, "Thin")


def test_labels(made, files, tmp_path):
    core, whole = (made.ball(*made.places(), radius) for radius in (4, 8))
    path = made.write(tmp_path / "labels.nii", 2 * whole.astype("int16") + 2 * core)
    assert np.array_equal(load(files[0], path, "4").mask, core)
    assert np.array_equal(load(files[0], path, "2+4").mask, whole)
    assert np.array_equal(load(*files, "GTV").mask, whole)  # A plain mask has no names to check.
    for region, message in ((None, "2 regions: 2, 4"), ("3", "no regions called '3'.* from 2, 4")):
        with pytest.raises(InputError, match=message):
            load(files[0], path, region)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"levels": np.delete(np.arange(13), 5)}, "missing slices: there is a gap of 5.0 mm"),
        ({"levels": np.r_[0:6, 6:18:2]}, "unevenly spaced, 2.5 to 5 mm apart"),
        ({"levels": np.arange(12) // 2}, "several images at one position"),
        ({"levels": [0]}, "no DICOM series"),
    ],
)
def test_series_that_are_refused(made, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        read_volume(made.write_series(tmp_path, made.scan(), **settings))


def test_two_series_in_a_folder(made, tmp_path):
    made.write_series(tmp_path, made.scan()[:3])
    with pytest.raises(InputError, match=r"2 series \(3 slices, 3 slices\)"):
        read_volume(made.write_series(tmp_path, made.scan()[:3]))


def test_masks_that_are_refused(made, files, tmp_path):
    ball = made.ball(*made.places())
    Image.fromarray(ball[5]).save(tmp_path / "slice.png")
    (tmp_path / "cut.nrrd").write_bytes(made.write(tmp_path / "a.nrrd", ball).read_bytes()[:900])
    masks = {
        "It is empty": made.write(tmp_path / "empty.nii", ball & False),
        "It lies outside": made.write(tmp_path / "far.nii", ball, origin=(0, 0, 900)),
        "% of it lies outside": made.write(tmp_path / "half.nii", ball, origin=(-20, 11, 113)),
        "no origin or spacing": made.write(tmp_path / "bare.nii", ball, (1, 1, 1), (0, 0, 0)),
        "an image or a map of probabilities": files[0],
        "not a 3D mask": tmp_path / "slice.png",
        "damaged": tmp_path / "cut.nrrd",
    }
    for message, path in masks.items():
        with pytest.raises(InputError, match=f"Its mask cannot be used.*{message}"):
            load(files[0], path)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha"])
def test_a_truncated_file_is_not_read_as_zeros(made, tmp_path, name):
    content = made.write(tmp_path / name, made.scan()).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match="damaged"):
        read_volume(tmp_path / name)


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "a.mha", "a.mhd"])
def test_one_wrong_bit_in_a_compressed_file(made, tmp_path, name):
    path = made.write(tmp_path / name, made.scan(), compressed=True)
    assert np.array_equal(read_volume(path).values, made.scan())
    voxels = data_file(path) or path
    content = bytearray(voxels.read_bytes())
    content[-2000] ^= 1
    voxels.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_volume(path)


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd"])
def test_missing_values_are_never_measured_as_zero(made, files, tmp_path, name):
    def load_without(voxel):
        values = made.scan() / 7
        values[voxel] = np.nan
        return load(made.write(tmp_path / name, values, axes="RAI"), files[1])

    assert load_without((0, 0, 1)).values[0, 0, 1] == 0
    with pytest.raises(InputError, match="voxels in its region are not numbers"):
        load_without((6, 15, 15))


def test_an_enhanced_file_and_a_seg(made, files, tmp_path):
    """highdicom writes both, from a series whose slices differ in their rescaling."""
    needed = dict.fromkeys(["PatientID", "PatientBirthDate", "PatientSex", "StudyID"], "")
    needed |= dict.fromkeys(["StudyDate", "StudyTime", "AccessionNumber"], "")
    needed |= {"StudyInstanceUID": "1.2", "SeriesInstanceUID": "1.3", "InstanceNumber": 1}
    needed |= {"ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"]}
    made.write_series(tmp_path, made.scan()[:6], **needed)
    made.write_series(
        tmp_path, made.scan()[6:] - 24, range(6, 12), RescaleIntercept=-1000, **needed
    )
    slices = sorted(
        map(pydicom.dcmread, tmp_path.iterdir()), key=lambda s: s.ImagePositionPatient[2]
    )
    ids = {
        "series_instance_uid": "1.4",
        "series_number": 2,
        "sop_instance_uid": "1.5",
        "instance_number": 1,
    }
    highdicom.legacy.LegacyConvertedEnhancedCTImage(slices, **ids).save_as(tmp_path / "enhanced")
    core, whole = (made.ball(*made.places(), radius) for radius in (4, 8))
    mass = pydicom.sr.codedict.codes.SCT.Mass
    described = [
        highdicom.seg.SegmentDescription(number, name, mass, mass, "MANUAL")
        for number, name in enumerate(["Core", "Whole"], 1)
    ]
    maker = dict.fromkeys(
        ["manufacturer", "manufacturer_model_name", "software_versions", "device_serial_number"],
        "x",
    )
    segments = np.stack([core, whole], axis=3)
    highdicom.seg.Segmentation(slices, segments, "BINARY", described, **ids, **maker).save_as(
        tmp_path / "seg"
    )
    found = load(tmp_path / "enhanced", tmp_path / "seg", "core")
    assert np.array_equal(found.values, made.scan()) and np.array_equal(found.mask, core)
    foci = core & (np.arange(12) == 5)[:, None, None]
    foci[8] = foci[5]
    sparse = highdicom.seg.Segmentation(slices, foci, "BINARY", described[:1], **ids, **maker)
    sparse.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].pop(
        "SpacingBetweenSlices", None
    )
    sparse.save_as(tmp_path / "sparse")
    assert np.array_equal(load(tmp_path / "enhanced", tmp_path / "sparse").mask, foci)
    with pytest.raises(InputError, match="image is one slice, and its mask is 3D"):
        load(Path(slices[0].filename), tmp_path / "seg")


def test_slicer_segments_that_overlap(made, files, tmp_path):
    core, whole = (made.ball(*made.places(), radius) for radius in (4, 8))
    image = sitk.GetImageFromArray(np.stack([whole, core], axis=3).astype("uint8"), isVector=True)
    image.CopyInformation(sitk.ReadImage(files[1]))
    for layer, name in enumerate(["Tumour", "Necrosis"]):
        for key, value in (("Name", name), ("Layer", layer), ("LabelValue", 1)):
            image.SetMetaData(f"Segment{layer}_{key}", str(value))
    sitk.WriteImage(image, tmp_path / "a.seg.nrrd")
    assert np.array_equal(load(files[0], tmp_path / "a.seg.nrrd", "necrosis").mask, core)


def test_class_folders_of_volumes(files, tmp_path):
    for name in ("ill/a.nii.gz", "ill/a_mask.nii.gz", "well/b.nrrd", "well/b_mask.seg.nrrd"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(files[0], tmp_path / name)
    masks = open_manifest(str(tmp_path)).table["mask"]
    assert masks.tolist() == ["ill/a_mask.nii.gz", "well/b_mask.seg.nrrd"]


def test_a_time_series_is_refused(tmp_path):
    nibabel.Nifti1Image(np.ones((5, 5, 5, 3), "int16"), np.eye(4)).to_filename(tmp_path / "a.nii")
    with pytest.raises(InputError, match="not a single 3D volume: it is 5 x 5 x 5 x 3"):
        load(tmp_path / "a.nii", None)


def pet(made, folder, tracer=(), **tags):
    """5,000 Bq/ml one half-life after 350 MBq in 70 kg, which is an SUV of 2."""
    injected = {"RadionuclideTotalDose": 350e6, "RadionuclideHalfLife": 3600}
    injected |= {"RadiopharmaceuticalStartTime": "233000"} | dict(tracer)
    header = {"Modality": "PT", "Units": "BQML", "DecayCorrection": "START", "PatientWeight": 70}
    header |= {"SeriesDate": "20240102", "SeriesTime": "003000"}
    header |= {"RadiopharmaceuticalInformationSequence": [made.dataset(**injected)]} | tags
    return read_volume(made.write_series(folder, np.full((2, 4, 4), 5000), **header)).values


@pytest.mark.parametrize(
    ("tracer", "tags", "suv"),
    [
        ({}, {}, 2),
        ({"RadionuclideTotalDose": 350}, {"PatientWeight": 70000}, 2),
        ({"RadiopharmaceuticalStartDateTime": "19990707233000"}, {}, 2),
        ({}, {"DecayCorrection": "ADMIN"}, 1),
        ({}, {"Units": "GML"}, 5000),
        ({"RadiopharmaceuticalStartDateTime": "20240101000000"}, {}, 2),
        (
            {"RadiopharmaceuticalStartDateTime": "20240101223000+0000"},
            {"TimezoneOffsetFromUTC": "+0100"},
            2,
        ),
    ],
    ids=[
        "over midnight",
        "MBq and grams",
        "shifted date",
        "corrected to injection",
        "already SUV",
        "no clock",
        "time zones",
    ],
)
def test_pet_becomes_suv(made, tmp_path, tracer, tags, suv):
    assert pet(made, tmp_path, tracer, **tags) == pytest.approx(suv)


@pytest.mark.parametrize(
    ("tracer", "tags", "named"),
    [
        ({}, {"PatientWeight": None}, "PatientWeight"),
        ({"RadionuclideTotalDose": 0}, {}, "RadionuclideTotalDose"),
        ({"RadiopharmaceuticalStartTime": "020000"}, {}, "RadiopharmaceuticalStartTime"),
        ({"RadionuclideHalfLife": 282276}, {}, "RadiopharmaceuticalStartDateTime"),
        ({"RadiopharmaceuticalStartDateTime": "20240101220000"}, {}, "StartTime disagree"),
        ({}, {"Units": "CNTS"}, "CNTS"),
        ({}, {"CorrectedImage": ["DECY"]}, "attenuation"),
    ],
)
def test_pet_that_cannot_become_suv(made, tmp_path, tracer, tags, named):
    with pytest.raises(InputError, match=f"cannot be converted to SUV: .*{named}"):
        pet(made, tmp_path, tracer, **tags)


def test_one_pet_slice_and_a_makers_moved_field_give_the_same_suv(made, tmp_path):
    pet(made, tmp_path)
    path = next(tmp_path.iterdir())
    assert load(path, None).values == pytest.approx(2)
    file = pydicom.dcmread(path)
    file.update({"Units": "CNTS", "Manufacturer": "Philips"})
    file.private_block(0x7053, "Another", create=True).add_new(0, "DS", 7)
    file.private_block(0x7053, "Philips PET Private Group", create=True).add_new(0, "DS", 0.0004)
    file.save_as(path)
    assert load(path, None).values == pytest.approx(2)


def test_a_map_is_scaled_by_its_real_world_values(made, tmp_path):
    scale = [made.dataset(RealWorldValueSlope=1e-6, RealWorldValueIntercept=0.0)]
    tags = {"Modality": "MR", "RescaleIntercept": 0, "RealWorldValueMappingSequence": scale}
    made.write_series(tmp_path, np.full((2, 4, 4), -24), **tags)
    assert read_volume(tmp_path).values == pytest.approx(0.001)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"])
@pytest.mark.parametrize("always_copied", [False, True])
def test_a_chinese_folder_and_user_name(made, tmp_path, monkeypatch, suffix, always_copied):
    made.write(tmp_path / "plain" / f"scan{suffix}", made.scan())
    folder = (tmp_path / "plain").rename(tmp_path / "张三")
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    if always_copied:  # As on Windows.
        monkeypatch.setattr("automed.imaging.io.volumes.itk_can_open", lambda path: False)
    np.testing.assert_array_equal(read_volume(folder / f"scan{suffix}").values, made.scan())
