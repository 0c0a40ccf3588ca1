"""Folders of classes and the public downloads."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pydicom
import pytest
from PIL import Image

from automed.errors import InputError
from automed.imaging.extraction import extract
from automed.imaging.extractor import Extractor
from automed.imaging.manifest import COHORTS, open_manifest
from benchmarks.cbis_download import write_download


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return str(root)


def test_a_folder_of_classes_pairs_masks_and_names_what_it_leaves(tmp_path):
    files = ["良性/1.jpg", "良性/1_mask.png", "良性/1_mask_1.png", "bad/IM2", "bad/._IM2", "a.txt"]
    manifest = open_manifest(touch(tmp_path, *files, "bad/Thumbs.db"))
    assert manifest.table.fillna("").to_numpy().tolist() == [
        ["bad/IM2", "", "bad"],
        ["良性/1.jpg", "良性/1_mask.png", "良性"],
    ]
    assert (manifest.target, manifest.group) == ("class", None)
    assert "(2): a.txt, 良性/1_mask_1.png" in manifest.notes[0]


def test_folders_inside_classes_are_patients(tmp_path):
    manifest = open_manifest(touch(tmp_path, "a/p1/1.png", "a/p1/2.png", "b/p1/3.png", "b/4.png"))
    assert manifest.table[manifest.group].tolist() == ["p1", "p1", "b/4.png", "p1"]


def test_a_flat_folder_has_no_target_and_a_split_is_no_class(tmp_path):
    assert open_manifest(touch(tmp_path, "1.png")).target is None
    with pytest.raises(InputError, match="'test' is not a diagnosis"):
        open_manifest(touch(tmp_path, "train/a/1.png", "test/a/2.png"))


@pytest.mark.parametrize("name", COHORTS)
def test_a_cohort_without_its_download_says_what_to_get(tmp_path, name):
    with pytest.raises(InputError, match=r"Download it from http.*--data"):
        open_manifest(name)
    with pytest.raises(InputError, match="download"):
        open_manifest(name, tmp_path)


def test_a_flat_ddti_download(tmp_path):
    shape = {"points": [{"x": x, "y": y} for x, y in [(5, 5), (30, 5), (30, 20)]]}
    cases = {1: ("3", json.dumps([shape, shape])), 2: ("4b", json.dumps([shape])[:-9]), 3: ("", "")}
    for number, (grade, svg) in cases.items():
        text = f"<case><tirads>{grade}</tirads><mark><image>1</image><svg>{svg}</svg></mark></case>"
        (tmp_path / f"{number}.xml").write_text(text, encoding="utf-8")
        Image.linear_gradient("L").save(tmp_path / f"{number}_1.jpg")
    (tmp_path / "4.xml").write_text("<case>", encoding="utf-8")
    manifest = open_manifest("ddti", tmp_path)
    table = extract(manifest, Extractor.create("thyroid")).table
    assert table[["nodule", "class"]].to_numpy().tolist() == [
        ["1_1_1", "benign"],
        ["1_1_2", "benign"],
    ]
    assert [note.split(": ")[1] for note in manifest.notes[1:]] == ["4.xml.", "3.", "2_1."]


def test_the_real_ddti(shared_data):
    manifest = open_manifest("ddti", shared_data / "ddti")
    cases = manifest.table.drop_duplicates("case")
    assert cases["class"].value_counts().to_dict() == {"suspicious": 246, "benign": 51}
    files = [str(next(manifest.root.rglob(f"{name}.jpg"))) for name in ("10_1", "323_1", "326_1")]
    copies = replace(manifest, table=pd.DataFrame({"image": files}))
    table = extract(copies, Extractor.create("radiomics")).table
    assert table["automed_image_digest"].factorize()[0].tolist() == [0, 1, 1]


def test_a_generated_cbis_download_that_is_incomplete(tmp_path):
    write_download(tmp_path, train=6, test=2, side=16)
    crops = [f for f in sorted(tmp_path.rglob("*.dcm")) if pydicom.dcmread(f).BitsStored == 16]
    crops[2].unlink()
    crops[3].write_bytes(crops[3].read_bytes()[:-50])
    manifest = open_manifest("cbis-ddsm", tmp_path)
    assert {tmp_path / cell for cell in manifest.table["image"]} == set(crops) - {crops[2]}
    assert "(1): Calc-Training_P_00000_LEFT_CC_1." in manifest.notes[0]
    assert manifest.test.tolist() == [False] * 5 + [True] * 2
    assert manifest.table["class"].tolist() == ["malignant"] + ["benign"] * 4 + ["malignant"] * 2
    result = extract(manifest, Extractor.create("mammography"))
    assert [failure.row for failure in result.failures] == [2]
    assert result.table.filter(like="mammography.").shape == (6, 3356)


def test_kaggles_layout_of_cbis(tmp_path):
    write_download(tmp_path, train=1, test=1, side=16)
    for number, split in enumerate(["Training", "Test"]):
        series = tmp_path / "jpeg" / f"1.3.{number}"
        series.mkdir(parents=True)
        for file in list(tmp_path.glob(f"*/*/Calc-{split}*/*/*/*.dcm")):
            pixels = pydicom.dcmread(file).pixel_array
            name = "1-100.jpg" if pixels.itemsize == 1 else "2-200.jpg"
            Image.fromarray(np.uint8(pixels / pixels.max() * 255)).save(series / name)
            file.unlink()
    images = open_manifest("cbis-ddsm", tmp_path).table["image"]
    assert images.tolist() == ["jpeg/1.3.0/2-200.jpg", "jpeg/1.3.1/2-200.jpg"]


@pytest.mark.parametrize(
    "name, found, tested, absent", [("cbis-ddsm", 8, 6, 1864), ("cbis-ddsm-mass", 4, 2, 1692)]
)
def test_the_real_cbis_crops(shared_data, name, found, tested, absent):
    manifest = open_manifest(name, shared_data / "cbis-ddsm")
    assert (len(manifest.table), manifest.test.sum()) == (found, tested)
    assert manifest.table[manifest.group].nunique() == 2 and f"({absent})" in manifest.notes[0]
    for lesion, image in manifest.table[["lesion", "image"]].to_numpy():
        header = pydicom.dcmread(manifest.root / image, stop_before_pixels=True)
        assert (header.PatientID, header.SeriesDescription) == (lesion, "cropped images")
