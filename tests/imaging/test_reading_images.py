"""Image formats, and DICOM's variety."""

import io
import json
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
import SimpleITK
import tifffile
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from automed.errors import InputError
from automed.imaging.feature_set import ImageInput, feature_set
from automed.imaging.io.pixels import read_image
from automed.imaging.loading import load_region
from automed.imaging.measuring import sample_features

GREY = np.random.default_rng(0).integers(0, 256, (40, 60), dtype=np.uint8)
DEEP = GREY.astype(np.uint16) * 16
DISC = np.hypot(*np.ogrid[-20:20, -30:30]) < 13
PYDICOM_FILES = Path(pydicom.__file__).parent / "data" / "test_files"


def bitmap(pixels, kind="PNG", **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, **options)
    return file.getvalue()


def dicom(pixels, colour="MONOCHROME2", bits=12, compression=None, **tags):
    dataset = Dataset()
    dataset.SOPClassUID = uid.SecondaryCaptureImageStorage
    dataset.set_pixel_data(pixels, colour, bits)
    dataset.update(tags)
    if compression:
        dataset.compress(compression)
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def tiff(pixels, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, **options)
    return file.getvalue()


def channels(*planes):
    return np.dstack(np.broadcast_arrays(*planes)).astype(np.uint8)


def palette():
    table = (257 * np.arange(255, -1, -1)).astype("<u2").tobytes()
    tags = {}
    for colour in ("Red", "Green", "Blue"):
        tags[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        tags[f"{colour}PaletteColorLookupTableData"] = table
    return dicom(GREY, "PALETTE COLOR", 8, **tags)


IMAGES = {
    "png": (bitmap(GREY), GREY),
    "16-bit png": (bitmap(DEEP), DEEP),
    "rgba png": (bitmap(channels(GREY, GREY, GREY, 128)), GREY),
    "bmp": (bitmap(GREY, "BMP"), GREY),
    "16-bit tiff": (bitmap(DEEP, "TIFF"), DEEP),
    "float tiff": (bitmap(GREY / np.float32(4), "TIFF"), GREY / 4),
    "16-bit rgb png": (bytes(imagecodecs.png_encode(np.dstack([DEEP] * 3))), DEEP),
    "16-bit png with alpha": (bytes(imagecodecs.png_encode(np.dstack([DEEP, DEEP + 1]))), DEEP),
    "16-bit rgb tiff": (tiff(np.dstack([DEEP] * 3), photometric="rgb", compression="lzw"), DEEP),
    "planar tiff": (tiff(np.stack([DEEP] * 3), photometric="rgb", planarconfig="separate"), DEEP),
    "white is zero": (tiff(255 - GREY, photometric="miniswhite"), GREY),
    "16-bit white is zero": (tiff(65535 - DEEP, photometric="miniswhite"), DEEP),
    "signed tiff": (tiff((GREY - 128.0).astype(np.int8)), GREY - 128.0),
    "float64 tiff": (tiff(GREY / 4, byteorder=">"), GREY / 4),
    "empty slope": (dicom(DEEP, RescaleSlope=None, RescaleIntercept=-1024), DEEP - 1024.0),
    "8-bit dicom": (dicom(GREY, bits=8), GREY),
    "rle": (dicom(DEEP, compression=uid.RLELossless), DEEP),
    "rescaled": (dicom(DEEP, RescaleSlope=2, RescaleIntercept=-1024), 2.0 * DEEP - 1024),
    "signed": (dicom(DEEP.astype(np.int16) - 2000, bits=16), DEEP - 2000.0),
    "monochrome1": (dicom(4095 - DEEP, "MONOCHROME1"), DEEP),
    "rgb": (dicom(channels(GREY, GREY, GREY), "RGB", 8), GREY),
    "ybr": (dicom(channels(GREY, 128, 128), "YBR_FULL", 8), GREY),
    "palette": (palette(), 255 - GREY),
    "no preamble": (dicom(DEEP)[132:], DEEP),
}


@pytest.mark.parametrize("name", IMAGES)
def test_every_format_gives_its_grey_values_whatever_the_files_name(tmp_path, name):
    content, expected = IMAGES[name]
    (tmp_path / "影像 1").write_bytes(content)
    np.testing.assert_array_equal(read_image(tmp_path / "影像 1").grey(), expected)


@pytest.mark.parametrize("name", ["jp2klossless", "jpeg_ls_lossless", "bigendian", "implicit"])
def test_other_encodings_of_one_scan_are_equal(name):
    plain = read_image(PYDICOM_FILES / "MR_small.dcm")
    other = read_image(PYDICOM_FILES / f"MR_small_{name}.dcm")
    np.testing.assert_array_equal(other.grey(), plain.grey())
    assert other.spacing == (0.3125, 0.3125)


def test_a_dicom_with_no_file_header_at_all():
    dataset, file = pydicom.dcmread(io.BytesIO(dicom(DEEP))), io.BytesIO()
    pydicom.dcmwrite(file, Dataset(dict(dataset.items())), implicit_vr=True, little_endian=True)
    np.testing.assert_array_equal(read_image(file.getvalue()).grey(), DEEP)


def test_a_jpeg_is_turned_as_viewers_show_it():
    exif = Image.Exif()
    exif[0x0112] = 6
    picture = read_image(bitmap(np.uint8(255 * np.triu(DISC)), "JPEG", exif=exif))
    np.testing.assert_array_equal(picture.grey() > 127, np.rot90(np.triu(DISC), -1))


def test_spacing_comes_from_any_of_three_places():
    region = Dataset()
    region.PhysicalUnitsXDirection = region.PhysicalUnitsYDirection = 3
    region.PhysicalDeltaX, region.PhysicalDeltaY = 0.05, 0.025
    for tags in (
        {"PixelSpacing": [0.25, 0.5], "ImagerPixelSpacing": [1, 1]},
        {"PixelSpacing": [0, 0], "ImagerPixelSpacing": [0.25, 0.5]},
        {"SequenceOfUltrasoundRegions": [region]},
    ):
        assert read_image(dicom(DEEP, **tags)).spacing == (0.25, 0.5)
    assert read_image(dicom(DEEP)).spacing is None


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "not a readable"),
        (b"name,age\n" * 50, "not a readable"),
        (bitmap(GREY)[:900], "cannot be decoded"),
        (dicom(DEEP, PatientName="Doe^Jane")[:-900], "not a readable"),
        (dicom(np.stack([DEEP] * 3)), "3 frames"),
        (bitmap(GREY, "TIFF", save_all=True, append_images=[Image.fromarray(GREY)]), "2 pages"),
        (
            tiff(np.dstack([DEEP] * 5), photometric="minisblack", planarconfig="contig"),
            "5 channels",
        ),
        (bitmap(np.full((4, 4), np.nan, np.float32), "TIFF"), "not numbers"),
    ],
    ids=["empty", "text", "cut png", "cut dicom", "cine", "stack", "channels", "nan"],
)
def test_an_unusable_file_says_why(content, cause):
    with pytest.raises(InputError, match=cause):
        read_image(content)


def item(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return dataset


def lesion(tmp_path, content, mask=None):
    (tmp_path / "image").write_bytes(content)
    return load_region(ImageInput(tmp_path / "image", mask and json.dumps(mask)))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_deep_images_are_turned_as_pillow_turns_others(orientation):
    expected = read_image(bitmap(GREY, "TIFF", tiffinfo={274: orientation})).pixels
    deep = read_image(tiff(DEEP, extratags=[(274, "H", 1, orientation)]))
    np.testing.assert_array_equal(deep.pixels / 16, expected)


@pytest.mark.parametrize(
    "syntax, encode",
    [
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (uid.JPEGLosslessSV1, partial(imagecodecs.jpeg8_encode, lossless=True, bitspersample=12)),
        (uid.JPEGExtended12Bit, partial(imagecodecs.jpeg8_encode, level=100, bitspersample=12)),
    ],
)
def test_jpeg_kinds_beyond_pillow_are_decoded_or_named(syntax, encode):
    def compressed(frame, **tags):
        dataset, file = pydicom.dcmread(io.BytesIO(dicom(DEEP, **tags))), io.BytesIO()
        dataset.file_meta.TransferSyntaxUID, dataset.PixelData = syntax, encapsulate([frame])
        dataset.save_as(file)
        return file.getvalue()

    frame = bytes(encode(DEEP))
    np.testing.assert_allclose(read_image(compressed(frame)).pixels, DEEP * 1.0, atol=2)
    for damaged in (compressed(frame[:20]), compressed(frame, Rows=80)):
        with pytest.raises(InputError, match=r"JPEG.*Export the image uncompressed"):
            read_image(damaged)


@pytest.mark.parametrize(
    "tags, side",
    [
        ({"EstimatedRadiographicMagnificationFactor": 1.8}, 0.05),
        ({"EstimatedRadiographicMagnificationFactor": 1.8, "PixelSpacing": [0.09, 0.09]}, 0.05),
        ({"EstimatedRadiographicMagnificationFactor": 1.8, "PixelSpacing": [0.06, 0.06]}, 0.06),
        ({"DistanceSourceToDetector": 900, "DistanceSourceToPatient": 600}, 0.06),
        ({"EstimatedRadiographicMagnificationFactor": None}, 0.09),
    ],
)
def test_the_detectors_spacing_is_corrected_for_magnification_once(tags, side):
    picture = read_image(dicom(DEEP, ImagerPixelSpacing=[0.09, 0.09], **tags))
    assert picture.spacing == pytest.approx((side, side))


def test_an_enhanced_file_keeps_rescale_spacing_and_window():
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=[0.25, 0.5])],
        FrameVOILUTSequence=[item(WindowCenter=40, WindowWidth=400)],
    )
    own = item(PixelValueTransformationSequence=[item(RescaleSlope=2, RescaleIntercept=-1024)])
    picture = read_image(
        dicom(DEEP, SharedFunctionalGroupsSequence=[shared], PerFrameFunctionalGroupsSequence=[own])
    )
    np.testing.assert_array_equal(picture.pixels, 2.0 * DEEP - 1024)
    assert (picture.spacing, picture.aspect, picture.window) == ((0.25, 0.5), 0.5, (-160, 240))


def test_the_modality_table_comes_before_monochrome1_and_the_window_follows():
    table = np.arange(256) ** 2
    lut = item(LUTDescriptor=[256, 0, 16])
    lut.add_new("LUTData", "OW", table.astype("<u2").tobytes())
    window = {"WindowCenter": [1000, 5], "WindowWidth": [2000, 5], "PixelAspectRatio": [4, 3]}
    picture = read_image(dicom(GREY, "MONOCHROME1", 8, ModalityLUTSequence=[lut], **window))
    np.testing.assert_array_equal(picture.pixels, 255**2 - table[GREY])
    assert picture.window == (255**2 - 2000, 255**2) and picture.aspect == 4 / 3


def test_padding_is_not_tissue_but_the_same_value_inside_the_body_is(tmp_path):
    stored = np.where(DISC, DEEP // 2 + 1000, 4095).astype(np.uint16)
    stored[20, 30] = 4095
    dataset, file = pydicom.dcmread(io.BytesIO(dicom(stored))), io.BytesIO()
    dataset.add_new("PixelPaddingValue", "US", 4095)
    dataset.save_as(file)
    for mask in (None, [[10, 2], [50, 2], [50, 38], [10, 38]]):
        found = lesion(tmp_path, file.getvalue(), mask)
        np.testing.assert_array_equal(found.inside, DISC)
        mean = sample_features(feature_set("radiomics"), found)["radiomics.stat_mean"]
        assert mean == pytest.approx(stored[DISC].mean())


def test_spacing_is_that_of_the_ultrasound_region_with_the_lesion(tmp_path):
    def region(left, right, delta, units=3):
        box = {"MinX0": left, "MaxX1": right, "MinY0": 0, "MaxY1": 29}
        return item(
            **{f"RegionLocation{name}": value for name, value in box.items()},
            **{f"PhysicalDelta{axis}": delta for axis in "XY"},
            **{f"PhysicalUnits{axis}Direction": units for axis in "XY"},
        )

    regions = [region(0, 59, 9, units=4), region(0, 29, 0.025), region(30, 59, 0.05)]
    content = dicom(DEEP, SequenceOfUltrasoundRegions=regions)
    triangle = np.array([[2, 2], [20, 2], [20, 9]])
    assert lesion(tmp_path, content, triangle.tolist()).spacing == (0.25, 0.25)
    assert lesion(tmp_path, content, np.add(triangle, [30, 0]).tolist()).spacing == (0.5, 0.5)
    with pytest.raises(InputError, match="none holds the lesion"):
        lesion(tmp_path, content, np.add(triangle, [0, 29]).tolist())


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd"])
@pytest.mark.parametrize("shape", [(40, 60), (1, 40, 60), (40, 1, 60), (40, 60, 1)])
def test_one_slice_of_a_volume_format_is_an_image(tmp_path, suffix, shape):
    path, image = tmp_path / f"a{suffix}", SimpleITK.GetImageFromArray(DEEP.reshape(shape))
    SimpleITK.WriteImage(image, path)
    np.testing.assert_array_equal(read_image(path.read_bytes()).pixels, DEEP)
    assert read_image(path).spacing is None
    image.SetSpacing([{60: 0.5, 40: 0.25, 1: 3}[side] for side in image.GetSize()])
    SimpleITK.WriteImage(image, path)
    assert read_image(path).spacing == (0.25, 0.5)


def test_a_nrrd_header_cannot_name_another_file():
    with pytest.raises(InputError, match="without its pixels"):
        read_image(b"NRRD0004\ntype: uchar\ndimension: 2\nsizes: 4 4\ndata file: other.raw\n")
