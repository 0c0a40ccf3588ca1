"""From a manifest of volumes to a model, its report, new scans and the page."""

from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image
from sklearn.metrics import roc_auc_score

import automed
from automed.errors import InputError
from automed.imaging.extraction import extract
from automed.imaging.extractor import Extractor, extraction_methods
from automed.imaging.feature_set import ImageInput, feature_set
from automed.imaging.manifest import open_manifest
from automed.imaging.settings import RadiomicsSettings
from automed.observer import Observer
from automed.options import PredictOptions
from automed.workflows.predict import predict
from benchmarks.reading_page import served

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def working(made, tmp_path_factory):
    """Two sequences a patient. Only the second tells the diagnosis, and size tells it in part."""
    folder, rows = tmp_path_factory.mktemp("volumes"), []
    for number in range(20):
        ill, radius = number % 2, 5 + number / 8 + number % 2 / 2
        ball = made.ball(*made.places(), radius)
        made.write(folder / f"{number}-t1.nii.gz", made.scan(number, radius))
        made.write(
            folder / f"{number}-t2.nrrd", made.scan(99 + number) + 900 * ill * ball, axes="RAS"
        )
        labels = 2 * ball.astype("uint8")
        labels[:2, :4, :4] = 1
        made.write(folder / f"{number}-mask.nii.gz", labels)
        files = [f"{number}-{end}" for end in ("t1.nii.gz", "t2.nrrd", "mask.nii.gz")]
        rows.append([f"P{number}", *files, ["benign", "malignant"][ill]])
    table = pd.DataFrame(rows, columns=["patient", "t1", "t2", "mask", "diagnosis"])
    table.to_csv(folder / "manifest.csv", index=False)
    (folder / "settings.yaml").write_text("bins: 8\nfeatures: [stat, morph, cm]", encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def result(working):
    given = {"features": "radiomics", "image": "t1,t2", "region": "2", "settings": "settings.yaml"}
    quick = {"target": "diagnosis", "space": "quick", "trials": 2, "folds": 2, "jobs": 1}
    with chdir(working), pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        return automed.search("manifest.csv", out=working / "study", **given, **quick)


def extracted(working, extractor, cache=None, **changed):
    manifest = open_manifest(str(working / "manifest.csv"))
    table = manifest.table.iloc[:4].assign(**changed)
    return extract(replace(manifest, table=table), extractor, cache=cache)


def test_two_sequences_give_one_row_with_one_shape(result):
    columns = set(result.model.schema.columns)
    assert {
        "radiomics.t1_stat_mean",
        "radiomics.t2_cm_contrast",
        "radiomics.t2_morph_com",
    } < columns
    assert [name for name in columns if name.endswith("morph_volume")] == ["radiomics.morph_volume"]
    assert result.summary.rows == 20 and result.estimate["roc_auc"].value == 1


def test_size_alone_is_a_second_baseline(result):
    (size,) = (each for each in result.summary.comparisons if each.key == "size")
    rows = result.predictions.assign(radius=lambda t: t.index / 8 + t.index % 2 / 2)
    by_fold = [roc_auc_score(part.index % 2, part.radius) for _, part in rows.groupby("fold")]
    assert size.estimate["roc_auc"].value == pytest.approx(np.mean(by_fold), abs=0.03)


def test_methods_state_the_settings(result):
    page = (result.path / "report.html").read_text(encoding="utf-8")
    for words in ("Size alone", "computed in 3D", "were 8 bins", "cubes of 1 mm", "images t1, t2"):
        assert words in page
    settings = RadiomicsSettings(spacing=0.5, bin_width=25, range=(-1000, 400), normalise=True)
    flat = Extractor.create("radiomics-filtered", mask="mask", settings=settings)
    text = " ".join(extraction_methods(flat))
    for words in ("in 2D", "0.5 mm", "width 25, starting at -1000", "from -1000 to 400", "coif1"):
        assert words in text


def test_the_model_measures_new_scans_as_it_was_trained(working, result):
    (working / "settings.yaml").unlink()
    Image.fromarray(np.eye(34, dtype="uint8")).save(working / "flat.png")
    Image.fromarray(np.full((34, 34), 2, dtype="uint8")).save(working / "flat-mask.png")
    new = pd.read_csv(working / "manifest.csv")[:4].rename(columns={"t1": "a", "t2": "b"})
    new.loc[2, "b"], new.loc[3, ["a", "b", "mask"]] = (
        "gone.nrrd",
        ["flat.png"] * 2 + ["flat-mask.png"],
    )
    new.to_csv(working / "new.csv", index=False)
    with chdir(working):
        paths = list(map(Path, ["study", "new.csv", "scored.csv"]))
        predict(*paths, PredictOptions(jobs=1, image="a,b"), Observer())
        with pytest.raises(InputError, match="takes 2 images a row"):
            predict(*paths, PredictOptions(jobs=1, image="a"), Observer())
        direct = result.model.predict_proba(pd.read_csv("manifest.csv")[:2])[:, 1]
    scored = pd.read_csv(working / "scored.csv")
    assert scored["probability"][:2].tolist() == pytest.approx(direct)
    assert "gone.nrrd does not exist" in scored["warning"][2]
    assert "It is a 2D image, and the model learned from volumes" in scored["warning"][3]


def test_the_page_takes_features_by_its_form_and_tables(working, result):
    table = extracted(working, result.model.extractor).table
    other = extracted(working, replace(result.model.extractor, settings="")).table
    expected = result.model.predict_proba(table)[:, 1]
    with served(working, "study") as server:
        about = server.client.get("/model").json()
        values = {name: str(table[name].iloc[1]) for name in result.model.schema.columns}
        one = server.client.post("/predict", json={"values": values}).json()
        many, refused = (
            server.client.post("/predict/table", content=each.to_csv(index=False))
            for each in (table, other)
        )
    assert about["image"] is None
    assert one["probabilities"]["malignant"] == pytest.approx(expected[1])
    assert f"{expected[3]:.4f}"[:5] in many.text
    assert "settings" in refused.text and refused.is_client_error
    with pytest.raises(InputError, match="settings"):
        result.model.predict_proba(other)


def test_the_cache_knows_the_settings_and_a_headers_voxels(made, working, tmp_path):
    def mean_level(bins, **changed):
        extractor = Extractor.create(
            "radiomics", "t1", region="2", settings=RadiomicsSettings(bins=bins)
        )
        return extracted(working, extractor, tmp_path / "cache", **changed).table[
            "radiomics.ih_mean"
        ]

    assert (mean_level(4) < 4).all() and (mean_level(64) > 8).all()
    for number in range(4):  # The four headers are the same, byte for byte.
        (tmp_path / str(number)).mkdir()
        made.write(tmp_path / str(number) / "scan.mhd", made.scan(number))
    assert mean_level(4, t1=[str(tmp_path / str(n) / "scan.mhd") for n in range(4)]).is_unique


def test_other_readers_masks_go_through_the_models_extractor(made, working, result):
    made.write(working / "reader.nrrd", 2 * made.ball(*made.places(), 7).astype("uint8"))
    first, second = (
        extracted(working, result.model.extractor, **changed).table
        for changed in ({}, {"mask": "reader.nrrd"})
    )
    assert list(first) == list(second)
    assert first["automed_image_digest"].equals(second["automed_image_digest"])
    assert (second["radiomics.morph_volume"] > first["radiomics.morph_volume"]).all()


def test_a_column_picks_each_rows_region_and_faults_are_listed_by_row(working):
    found = extracted(working, Extractor.create("radiomics", "t1", region="roi"), roi=[*"1232"])
    assert found.table["radiomics.morph_vol_approx"].iloc[0] == pytest.approx(32 * 2.5 * 0.9 * 0.8)
    assert list(map(str, found.failures)) == [
        "Row 4 (2-t1.nii.gz): Its mask cannot be used. It holds no regions called '3'. Choose "
        "with --region from 1, 2."
    ]
    same = {"t1": "0-t1.nii.gz", "mask": "0-mask.nii.gz", "roi": [*"1212"]}
    by_column = extracted(working, Extractor.create("radiomics", "t1", label="1"), **same)
    assert by_column.table["radiomics.morph_volume"].nunique() == 2
    with pytest.raises(InputError, match="It is a volume, and this feature set needs a 2D image"):
        extracted(working, Extractor.create("thyroid", "t1", region="2"))


def test_the_preview_shows_three_planes_in_true_proportion(working):
    features, axes = feature_set("radiomics"), Figure().subplots()
    features.draw(
        features.load(ImageInput(working / "0-t1.nii.gz", working / "0-mask.nii.gz", region="2")),
        axes,
    )
    assert [plane.get_aspect() for plane in axes.child_axes] == pytest.approx(
        [9 / 8, 25 / 8, 25 / 9]
    )
