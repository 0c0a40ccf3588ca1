"""From a manifest to a table: failures, the cache, workers, settings and the preview."""

import gzip
import json
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pydicom import Dataset, uid

from automed.errors import InputError
from automed.imaging.extraction import extract
from automed.imaging.extractor import Extractor
from automed.imaging.feature_set import ImageInput, feature_set
from automed.imaging.manifest import open_manifest
from automed.imaging.measuring import FeatureCache, sample_features
from automed.imaging.preview import write_preview
from automed.imaging.region import Region

pytestmark = pytest.mark.slow

DISC = np.hypot(*np.ogrid[-20:20, -25:25]) < 10
RADIOMICS = Extractor.create("radiomics")


def noise(seed):
    return np.random.default_rng(seed).integers(0, 256, DISC.shape, dtype=np.uint8)


@pytest.fixture
def study(tmp_path):
    """Three images and a mask, and a function that opens a manifest with the given columns."""
    for seed, name in enumerate("abc"):
        Image.fromarray(noise(seed)).save(tmp_path / f"{name}.png")
    Image.fromarray(DISC).save(tmp_path / "m.png")

    def manifest(image=("a.png", "b.png", "c.png"), **columns):
        table = pd.DataFrame({"image": image, "mask": "m.png"} | columns).dropna(axis=1, how="all")
        table.to_csv(tmp_path / "study.csv", index=False)
        return open_manifest(str(tmp_path / "study.csv"))

    return manifest


def save_dicom(path, **tags):
    dataset = Dataset()
    dataset.SOPClassUID = uid.SecondaryCaptureImageStorage
    dataset.set_pixel_data(noise(0), "MONOCHROME2", 8)
    dataset.update(tags)
    dataset.save_as(path, enforce_file_format=True)


def test_the_table_keeps_the_manifest_and_adds_features(study):
    manifest, calls = study(code=["007", "008", "009"]), []
    extractor = Extractor.create("radiomics, thyroid")
    result = extract(manifest, extractor, progress=lambda *call: calls.append(call))
    pd.testing.assert_frame_equal(result.table.iloc[:, :3], manifest.table)
    assert result.table.shape == (3, 3 + 4 + 138 + 77) and calls == [(1, 3), (2, 3), (3, 3)]
    assert result.table["thyroid.grey_mean"].iloc[1] == pytest.approx(noise(1)[DISC].mean())
    settings = result.table["automed_extraction"].iloc[0]
    assert json.loads(settings)["sets"] == {"radiomics": 1, "thyroid": 1}
    assert Extractor.from_json(settings) == pickle.loads(pickle.dumps(result.extractor))


def test_an_image_in_memory_gives_the_same_numbers(study):
    features = sample_features(feature_set("radiomics"), Region.of(noise(0), DISC))
    assert extract(study(), RADIOMICS).table.iloc[0][list(features)].to_dict() == features


def test_each_bad_row_is_listed_and_the_rest_are_kept(study, tmp_path):
    (tmp_path / "cut.png").write_bytes((tmp_path / "a.png").read_bytes()[:200])
    Image.fromarray(DISC & False).save(tmp_path / "empty.png")
    Image.fromarray(DISC[:30]).save(tmp_path / "short.png")
    rows = [
        ("a.png", "m.png", "0,1", None),
        ("gone.png", "m.png", "1", "gone.png does not exist"),
        ("cut.png", "m.png", "1", "cannot be decoded"),
        ("a.png", "cut.png", "1", "Its mask cannot be used"),
        ("a.png", "empty.png", "1", "mask is empty"),
        ("a.png", "short.png", "1", "is 50 x 40 pixels but its mask is 50 x 30"),
        ("a.png", "", "1", "column 'mask' is empty"),
        ("a.png", "m.png", "-1", "not a pixel size"),
        ("a.png", "[[1, 1], [2, 1], [2, 2]]", "1", "too small"),
        ("b.png", "[[5, 5], [30, 5], [30, 30]]", "1", None),
    ]
    images, masks, sizes, causes = zip(*rows, strict=True)
    result = extract(study(images, mask=masks, size=sizes), replace(RADIOMICS, spacing="size"))
    assert list(result.table.index) == [2, 11]
    assert [(f.row, f.file) for f in result.failures] == list(enumerate(images, 2))[1:-1]
    for failure, cause in zip(result.failures, causes[1:-1], strict=True):
        assert cause in failure.cause
    assert result.table["radiomics.morph_size_approx"][2] == pytest.approx(DISC.sum() / 100)


def test_faults_of_the_whole_run_are_one_error(study):
    with pytest.raises(InputError, match=r"None of the 1 rows(?s:.*)Row 2 \(x.png\)"):
        extract(study(["x.png"]), RADIOMICS)
    with pytest.raises(InputError, match=r"no image column 'file'.*image, mask"):
        extract(study(), replace(RADIOMICS, image="file"))
    with pytest.raises(InputError, match="version 0 of the radiomics"):
        extract(study(), replace(RADIOMICS, sets=(("radiomics", 0),)))
    with pytest.raises(InputError, match="Choose from radiomics"):
        Extractor.create("radiomic")
    with pytest.raises(InputError, match="extract again"):
        Extractor.from_json('{"sets": 3}')


def test_a_model_meets_new_images_with_masks_only_if_it_was_trained_with_them(study):
    masked, whole = extract(study(), RADIOMICS), extract(study(mask=None), RADIOMICS)
    with pytest.raises(InputError, match="no mask column"):
        extract(study(mask=None), masked.extractor)
    again = extract(study(), whole.extractor).table
    pd.testing.assert_frame_equal(again.drop(columns="mask"), whole.table)


def test_pixels_and_millimetres_never_share_a_column(study, tmp_path):
    save_dicom(tmp_path / "scan", PixelSpacing=[0.5, 0.5])
    result = extract(study(["scan", "scan", "b.png"]), RADIOMICS)
    assert result.table["radiomics.morph_size_approx"][2] == DISC.sum() / 4
    assert [(f.row, "--spacing" in f.cause) for f in result.failures] == [(4, True)]
    assert extract(study(), RADIOMICS).table["radiomics.morph_size_approx_px"][2] == DISC.sum()


def test_copies_in_other_formats_share_a_digest_and_headers_stay_behind(study, tmp_path):
    save_dicom(tmp_path / "a.dcm", PatientName="Doe^Jane", PatientID="Doe-17")
    (tmp_path / "cut.dcm").write_bytes((tmp_path / "a.dcm").read_bytes()[:-99])
    Image.open(tmp_path / "a.png").convert("RGB").save(tmp_path / "a.bmp")
    manifest = study(["a.png", "a.bmp", "a.dcm", "b.png", "cut.dcm"])
    result = extract(manifest, RADIOMICS, cache=tmp_path / "cache")
    assert result.table["automed_image_digest"].factorize()[0].tolist() == [0, 0, 0, 1]
    cached = [gzip.decompress(file.read_bytes()) for file in (tmp_path / "cache").rglob("*.gz")]
    assert "Doe" not in f"{result.table.to_csv()}{result.failures}{cached}"


def test_the_cache_resumes_and_follows_content_and_settings(study, tmp_path, monkeypatch):
    computed, put = [], FeatureCache.put
    monkeypatch.setattr(FeatureCache, "put", lambda *given: (computed.append(1), put(*given)))

    def run(extractor=RADIOMICS, **columns):
        computed.clear()
        return extract(study(**columns), extractor, cache=tmp_path / "cache").table, len(computed)

    assert run(image=["a.png"])[1] == 1
    table, count = run()
    assert count == 2
    pd.testing.assert_frame_equal(table, extract(study(), RADIOMICS).table, check_exact=True)
    shutil.copy(tmp_path / "a.png", tmp_path / "renamed.png")
    assert run(image=["renamed.png"])[1] == 0
    next((tmp_path / "cache").rglob("*.gz")).write_bytes(b"damaged")
    assert run()[1] == 1
    assert run(replace(RADIOMICS, spacing="size"), size=2)[1] == 3
    Image.fromarray(np.triu(DISC)).save(tmp_path / "m.png")
    assert run()[1] == 3


def test_a_cache_that_cannot_be_written_loses_no_row(study, tmp_path):
    with pytest.warns(UserWarning, match="cannot be written"):
        assert len(extract(study(), RADIOMICS, cache=tmp_path / "a.png").table) == 3


def test_a_folders_key_follows_its_files(study, tmp_path):
    before = FeatureCache.of(tmp_path, ImageInput(tmp_path))
    (tmp_path / "a.png").rename(tmp_path / "z.png")
    assert FeatureCache.of(tmp_path, ImageInput(tmp_path)) == before
    assert FeatureCache.of(tmp_path, ImageInput(tmp_path, up="y")) != before
    (tmp_path / "z.png").unlink()
    assert FeatureCache.of(tmp_path, ImageInput(tmp_path)) != before


def test_workers_give_the_same_table(study):
    manifest = study(["a.png", "gone.png", "b.png", "c.png"] * 3)
    alone, parallel = (extract(manifest, RADIOMICS, jobs) for jobs in (1, 2))
    pd.testing.assert_frame_equal(alone.table, parallel.table)
    assert alone.failures == parallel.failures


def test_an_extracted_table_serves_as_a_manifest(study):
    manifest = study()
    table = extract(manifest, RADIOMICS).table
    pd.testing.assert_frame_equal(extract(replace(manifest, table=table), RADIOMICS).table, table)


def test_windows_paths_and_bare_names_in_a_sub_folder_are_found(study, tmp_path):
    (tmp_path / "scans").mkdir()
    (tmp_path / "a.png").rename(tmp_path / "scans" / "a.png")
    assert len(extract(study(["scans\\a.png"]), RADIOMICS).table) == 1
    assert len(extract(study(["a.png"]), RADIOMICS).table) == 1
    shutil.copytree(tmp_path / "scans", tmp_path / "others")
    with pytest.raises(InputError, match="does not exist"):
        extract(study(["a.png"]), RADIOMICS)


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_preview_draws_outlines_and_causes(study, tmp_path):
    list(write_preview(study(["a.png", "没有$_$.png"]), RADIOMICS, tmp_path / "sheet.png"))
    sheet = np.asarray(Image.open(tmp_path / "sheet.png").convert("RGB")).astype(int)
    left, right = np.array_split(sheet, 2, axis=1)
    assert (left[..., 1] - left[..., 2] > 120).sum() > 100  # Gold.
    assert (right[..., 0] - right[..., 1] > 80).sum() > 100  # Red.
