"""Masks from images, polygons and annotation tools, and the part of them that is measured."""

import base64
import io
import json
import pickle
from dataclasses import replace

import imagecodecs
import numpy as np
import pandas as pd
import pytest
import SimpleITK
from PIL import Image
from roifile import ROI_SUBTYPE, ROI_TYPE, ImagejRoi, roiwrite
from scipy import ndimage
from skimage.draw import polygon2mask

from automed.errors import InputError
from automed.imaging.extraction import extract
from automed.imaging.extractor import Extractor
from automed.imaging.io.annotations import polygon_mask
from automed.imaging.io.masks import read_mask
from automed.imaging.io.picture import Picture, turned
from automed.imaging.io.pixels import read_image
from automed.imaging.manifest import Manifest

SHAPE = 64, 80
RADIUS = np.hypot(*np.ogrid[-22:42, -28:52])
DISC, RIM = RADIUS < 14, (RADIUS >= 14) & (RADIUS < 16)
LINE = DISC & ~ndimage.binary_erosion(DISC)
NOISE = np.random.default_rng(0).integers(0, 60, SHAPE, dtype=np.uint8)
SCAN = NOISE + np.uint8(100) * DISC
BOX = [[11, 10], [45, 10], [45, 34], [11, 34]]
CORNERS = [[11, 10], [46, 10], [46, 35], [11, 35]]  # The same pixels, in ImageJ and COCO.
# The pixels of BOX, as pycocotools writes them.
PACKED_RUNS = "Zf0i0W10000000000000000000000000000000000000000000000000000000000000000000fS2"
RADIOMICS = Extractor.create("radiomics")


def encoded(pixels, kind="PNG", **options):
    file = io.BytesIO()
    Image.fromarray(pixels if pixels.dtype == bool else np.uint8(pixels)).save(
        file, kind, **options
    )
    return file.getvalue()


def channels(*planes):
    return np.dstack(np.broadcast_arrays(*planes))


def area(top, bottom, left, right):
    mask = np.zeros(SHAPE, dtype=bool)
    mask[top:bottom, left:right] = True
    return mask


@pytest.fixture
def read(tmp_path):
    def pixels(content, region=None, image=None, name="scan.png"):
        path = tmp_path / f"mask{len(list(tmp_path.iterdir()))}"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return read_mask(path, image or Picture(SCAN), region, tmp_path / name).pixels

    return pixels


@pytest.fixture
def manifest(tmp_path):
    (tmp_path / "scan.png").write_bytes(encoded(SCAN))
    (tmp_path / "labels.png").write_bytes(encoded(DISC + 2 * RIM))
    return lambda **columns: Manifest("m.csv", pd.DataFrame(columns, dtype="str"), tmp_path)


MASKS = {
    "one bit": encoded(DISC),
    "0 and 1": encoded(1 * DISC),
    "two labels": encoded(1 * DISC + np.triu(DISC)),
    "1 beside 255": encoded(np.where(LINE, 255, DISC)),
    "blue": encoded(channels(0, 0, 200 * DISC)),
    "opaque rgba": encoded(channels(*[255 * DISC] * 3, 255)),
    "transparent white": encoded(channels(255, 255, 255, 255 * DISC)),
    "black on transparent": encoded(channels(0, 0, 0, 255 * DISC)),
    "jpeg": encoded(255 * DISC, "JPEG", quality=60),
    "best jpeg": (BEST := encoded(255 * DISC, "JPEG", quality=100)),
    "jpeg saved as png": encoded(read_image(BEST).pixels),
    "bare outline": encoded(LINE),
}


@pytest.mark.parametrize("name", MASKS)
def test_every_kind_of_mask_gives_the_same_region(read, name):
    np.testing.assert_array_equal(read(MASKS[name]), DISC)


@pytest.mark.parametrize("quality", [50, 75, 90])
def test_a_dark_red_jpeg_is_a_mask(read, quality):
    found = read(encoded(channels(128 * DISC, 0, 0), "JPEG", quality=quality))
    assert (found != DISC).mean() < 0.01


@pytest.mark.parametrize(
    "mask",
    [RADIUS < 2.5, area(0, 64, 0, 30), (RADIUS < 20) & (RADIUS > 8), NOISE == 7, area(5, 7, 5, 60)],
    ids=["tiny", "at the edge", "necrotic", "dots", "narrow"],
)
def test_unusual_lesions_are_measured_as_they_are(read, mask):
    np.testing.assert_array_equal(read(encoded(mask)), mask)


REFUSED = {
    "scan": (encoded(4 * NOISE), "many grey levels"),
    "scan as jpeg": (encoded(SCAN, "JPEG"), "many grey levels"),
    "inverted": (encoded(~DISC), "dark on bright"),
    "inverted at the edge": (encoded(~area(0, 20, 20, 50)), "dark on bright"),
    "inverted in a corner": (encoded(~area(0, 20, 0, 30)), "dark on bright"),
    "0 and 1 as jpeg": (encoded(1 * DISC, "JPEG"), "compression has moved"),
    "open line": (encoded(LINE & area(0, 64, 0, 38)), "a line or a ring"),
    "thick line": (encoded((RADIUS > 14) & (RADIUS < 18)), "a line or a ring"),
    "other json": (b'{"regions": 1}', "LabelMe, COCO or ImageJ"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_mask_that_would_measure_something_else_is_refused(read, name):
    content, cause = REFUSED[name]
    with pytest.raises(InputError, match=cause):
        read(content)


def test_a_named_label_is_taken_as_it_is(read):
    palette, file = Image.fromarray(np.uint8(DISC + 2 * RIM)), io.BytesIO()
    palette.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    palette.save(file, "PNG")
    np.testing.assert_array_equal(read(file.getvalue(), "2"), RIM)
    np.testing.assert_array_equal(read(encoded(LINE), "1"), LINE)
    np.testing.assert_array_equal(read(encoded(~DISC), "0"), DISC)
    with pytest.raises(InputError, match=r"no label 3\. Its labels are 1, 2"):
        read(file.getvalue(), "3")


@pytest.mark.parametrize("orientation", [3, 6, 8, 2])
def test_a_mask_follows_a_turned_image_whichever_way_it_was_drawn(read, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    image, upright = read_image(encoded(SCAN, "JPEG", exif=exif)), turned(DISC, orientation)
    for content in (encoded(DISC), encoded(upright.copy()), encoded(DISC, exif=exif)):
        np.testing.assert_array_equal(read(content, image=image), upright)
    drawn = read({"shapes": [{"points": BOX}], "imageHeight": 64, "imageWidth": 80}, image=image)
    np.testing.assert_array_equal(drawn, turned(area(10, 35, 11, 46), orientation))


def test_a_turned_image_that_does_not_show_where_its_mask_belongs_is_refused(read):
    with pytest.raises(InputError, match="equally well turned and unturned"):
        read(encoded(DISC), image=Picture(NOISE, orientation=3))


def test_a_segmentation_is_placed_by_position_and_picked_by_name(read, tmp_path):
    scan, labels = (SimpleITK.GetImageFromArray(np.uint8([a])) for a in (SCAN, DISC + 2 * RIM))
    scan.SetOrigin((5, 6, 7))
    labels.CopyInformation(scan)
    labels = SimpleITK.DICOMOrient(labels, "ARS")
    for key, value in {"Name": "Rim", "LabelValue": "2"}.items():
        labels.SetMetaData(f"Segment0_{key}", value)
    SimpleITK.WriteImage(scan, tmp_path / "scan.nii.gz")
    SimpleITK.WriteImage(labels, tmp_path / "labels.seg.nrrd")
    content, image = (tmp_path / "labels.seg.nrrd").read_bytes(), tmp_path / "scan.nii.gz"
    np.testing.assert_array_equal(read(content, "rim", read_image(image)), RIM)


def test_labelme_shapes(read):
    patch = base64.b64encode(encoded(DISC[5:40, 9:50])).decode()
    shapes = {
        "polygon": (BOX, area(10, 35, 11, 46)),
        "rectangle": ([[45, 34], [11, 10]], area(10, 35, 11, 46)),
        "circle": ([[28, 22], [28, 35.99]], DISC),
        "mask": ([[9, 5], [49, 39]], DISC),
    }
    drawn = [
        {"label": kind, "shape_type": kind, "points": points, "mask": patch}
        for kind, (points, _) in (shapes | {"line": ([[0, 0], [70, 60]], None)}).items()
    ]
    for kind, (_, expected) in shapes.items():
        np.testing.assert_array_equal(read({"shapes": drawn}, kind), expected)
    np.testing.assert_array_equal(read({"shapes": drawn}), DISC | area(10, 35, 11, 46))
    with pytest.raises(InputError, match="drawn on one of 160 x 128"):
        read({"shapes": drawn, "imageHeight": 128, "imageWidth": 160})


def test_coco_finds_each_image_by_name(read):
    expected = area(10, 35, 11, 46)
    runs = [714, *[25, 39] * 34, 25, 2205]
    kinds = [[np.ravel(CORNERS).tolist()], {"counts": runs}, {"counts": PACKED_RUNS}, []]
    coco = {
        "images": [{"id": at, "file_name": f"train\\{at}.jpg"} for at in range(5)],
        "annotations": [
            {"image_id": at, "category_id": 1, "segmentation": drawn, "bbox": [11, 10, 35, 25]}
            for at, drawn in enumerate(kinds)
        ],
        "categories": [{"id": 1, "name": "Mass"}],
    }
    for at in range(4):
        np.testing.assert_array_equal(read(coco, "mass", name=f"{at}.png"), expected)
    for name, cause in {"4.png": "outlines no area", "5.png": "image of this name"}.items():
        with pytest.raises(InputError, match=cause):
            read(coco, name=name)


def test_imagej_rois_alone_and_in_a_set(read, tmp_path):
    polygon = ImagejRoi.frompoints(CORNERS, name="mass")
    box = ImagejRoi(roitype=ROI_TYPE.RECT, left=50, top=40, right=60, bottom=45, name="fat")
    np.testing.assert_array_equal(read(polygon.tobytes()), area(10, 35, 11, 46))
    roiwrite(tmp_path / "set.zip", [polygon, box])
    np.testing.assert_array_equal(
        read((tmp_path / "set.zip").read_bytes(), "fat"), area(40, 45, 50, 60)
    )


def test_an_imagej_curve_is_followed_and_a_text_is_no_area(read, tmp_path):
    """Under a parabola lie two thirds of its box."""
    path = np.float32([0, 10, 40, 2, 40, -20, 70, 40, 4])
    curved = ImagejRoi(roitype=ROI_TYPE.RECT, multi_coordinates=path, shape_roi_size=9, name="a")
    text = ImagejRoi(roitype=ROI_TYPE.RECT, subtype=ROI_SUBTYPE.TEXT, top=50, right=30, bottom=60)
    text.name = text.text = "b"
    roiwrite(tmp_path / "set.zip", [curved, text])
    assert read((tmp_path / "set.zip").read_bytes()).sum() == pytest.approx(
        60 * 30 * 2 / 3, rel=0.01
    )


def test_slicer_segments_in_layers_are_no_colours(read, tmp_path):
    layers = SimpleITK.GetImageFromArray(np.uint8([np.dstack([DISC | RIM, DISC])]), isVector=True)
    for layer, name in enumerate(["Oedema", "Tumour"]):
        for key, value in {"Name": name, "Layer": layer, "LabelValue": 1}.items():
            layers.SetMetaData(f"Segment{layer}_{key}", str(value))
    SimpleITK.WriteImage(layers, tmp_path / "a.seg.nrrd")
    np.testing.assert_array_equal(read((tmp_path / "a.seg.nrrd").read_bytes(), "tumour"), DISC)


def test_polygons_are_x_then_y():
    box = [[9.5, 1.5], [19.5, 1.5], [19.5, 4.5], [9.5, 4.5]]
    for written in (box, [box], np.ravel(box).tolist(), [np.ravel(box).tolist()]):
        np.testing.assert_array_equal(polygon_mask(json.dumps(written), SHAPE), area(2, 5, 10, 20))
    assert polygon_mask(json.dumps([box, [[x, y + 20] for x, y in box]]), SHAPE).sum() == 60


@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_simple_outlines_are_filled_as_scikit_image_fills_them(decimals):
    random = np.random.default_rng(decimals)
    for count in random.integers(6, 16, 60):
        angles = (np.arange(count) + random.uniform(0, 0.5, count)) * 2 * np.pi / count
        rays = np.column_stack([np.cos(angles), np.sin(angles)])
        polygon = (35 + rays * random.uniform(15, 40, (count, 1))).round(decimals)
        wrong = polygon_mask(json.dumps(polygon.tolist()), SHAPE) != polygon2mask(
            SHAPE, polygon[:, ::-1]
        )
        assert wrong.sum() <= (2 if decimals == 1 else 0)  # Tenths put some centres on an edge.


def test_an_outline_drawn_past_its_start_keeps_the_overlap():
    angles = np.linspace(0, 3.5 * np.pi, 90)
    points = [28, 22] + np.column_stack([np.cos(angles), np.sin(angles)]) * 13.99
    assert (polygon_mask(json.dumps(points.tolist()), SHAPE) != DISC).sum() < 5


@pytest.mark.parametrize(
    "outline, cause",
    [
        *[(text, "not a polygon") for text in ("[]", "[1, 2, 3]", "[[1, 2], [3, 4]]", "[[1], 2]")],
        ("[[90, 0], [99, 0], [99, 9]]", "outside the image"),
        ("[[0.1, 0.1], [0.6, 0.1], [0.6, 0.5]]", "fractions of the image"),
    ],
)
def test_a_wrong_polygon_says_how_to_write_one(outline, cause):
    with pytest.raises(InputError, match=f"{cause}.*three points"):
        polygon_mask(outline, SHAPE)


def means(extraction):
    return pytest.approx(extraction.table["radiomics.stat_mean"].tolist())


def test_pyradiomics_headings_pick_the_mask_and_its_label(manifest):
    listed = manifest(Image=["scan.png"] * 2, Mask="labels.png", Label=["1", "2"])
    assert means(extract(listed, RADIOMICS)) == [SCAN[DISC].mean(), SCAN[RIM].mean()]
    assert (
        means(extract(listed, Extractor.create("radiomics", region="2"))) == [SCAN[RIM].mean()] * 2
    )


def test_a_diagnosis_called_label_never_picks_the_region(manifest, tmp_path):
    (tmp_path / "other.png").write_bytes(encoded(SCAN))
    listed = manifest(image=["scan.png", "other.png"], mask="labels.png", label=["1", "2"])
    result = extract(listed, RADIOMICS)
    assert means(result) == [SCAN[DISC | RIM].mean()] * 2 and "several labels" in result.notes[0]
    named = extract(listed, Extractor.create("radiomics", region="label"))
    assert means(named) == [SCAN[DISC].mean(), SCAN[RIM].mean()]
    with pytest.raises(InputError, match="no region column 'label'"):
        extract(manifest(image=["scan.png"], mask="labels.png"), named.extractor)


def test_measuring_without_a_mask_is_said(manifest):
    assert "No mask is used" in extract(manifest(image=["scan.png"]), RADIOMICS).notes[0]


def test_a_model_of_release_0_1_measures_as_it_did_or_refuses_the_row(manifest, tmp_path):
    stored = Extractor.from_json('{"sets": {"radiomics": 1}, "image": "image", "mask": "mask"}')
    for name in ("region", "region_column", "reading", "corrected"):
        del vars(stored)[name]  # As in its pickle.
    stored = pickle.loads(pickle.dumps(stored))
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(np.uint16(channels(*[SCAN] * 3))))
    listed = manifest(image=["scan.png", "deep.png"], mask="labels.png", label="1")
    new = extract(listed, RADIOMICS, cache=tmp_path / "cache")
    for _ in ("measured", "cached"):
        old = extract(listed, stored, cache=tmp_path / "cache")
        assert means(old) == [SCAN[DISC | RIM].mean()]
        assert "trained with an earlier automed" in old.failures[0].cause
    assert not stored.accepts(new.extractor) and not new.extractor.accepts(stored)
    assert stored.accepts(extract(replace(listed, table=listed.table[:1]), RADIOMICS).extractor)
