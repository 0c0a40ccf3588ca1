"""From a manifest of images to a model, and on to new images."""

from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from skimage.draw import disk

import automed
from automed.observer import Observer
from automed.options import CohortOptions, EvaluateOptions, PredictOptions
from automed.workflows.evaluate import evaluate
from automed.workflows.predict import predict
from automed.workflows.sources import open_cohort
from benchmarks.cbis_download import write_download

pytestmark = pytest.mark.slow

QUICK = {"target": "diagnosis", "space": "quick", "trials": 4, "jobs": 1}


def write_manifest(path, count, seed):
    """Malignant lesions are coarser. The radiologist's reading gives the diagnosis away."""
    random, rows = np.random.default_rng(seed), []
    for number in range(count):
        ill, name = number % 2, f"{path.stem}-{number}"
        mask = np.zeros((40, 40), np.uint8)
        mask[disk((20, 20), random.uniform(8, 14))] = 255
        image = 100 + random.normal(scale=10 + 15 * ill * (mask > 0))
        Image.fromarray(image.clip(0, 255).astype(np.uint8)).save(path.parent / f"{name}.png")
        Image.fromarray(mask).save(path.parent / f"{name}-mask.png")
        rows.append([f"{name}.png", f"{name}-mask.png", 2 + 3 * ill, ["benign", "malignant"][ill]])
    pd.DataFrame(rows, columns=["image", "mask", "reading", "diagnosis"]).to_csv(path, index=False)


@pytest.fixture(scope="module")
def working(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    write_manifest(folder / "manifest.csv", 25, seed=0)
    write_manifest(folder / "new.csv", 7, seed=1)
    (folder / "manifest-24.png").write_bytes(b"not an image")
    (folder / "new-6.png").write_bytes(b"not an image")
    (folder / "manifest-2.png").write_bytes((folder / "manifest-0.png").read_bytes())
    with chdir(folder):
        automed.search("manifest.csv", features="radiomics", out="out", **QUICK)
    return folder


def test_a_search_lists_the_broken_image_and_keeps_the_copy_with_its_original(working):
    assert pd.read_csv(working / "out" / "failures.csv")["file"].tolist() == ["manifest-24.png"]
    rows = pd.read_csv(working / "out" / "predictions.csv")
    assert (len(rows), rows["group"].nunique()) == (24, 23)
    assert rows["fold"][0] == rows["fold"][2]


def test_evaluate_measures_a_manifest_and_knows_the_training_images(working):
    with chdir(working):
        folder, name = evaluate(Path("out"), Path("new.csv"), EvaluateOptions(jobs=1), Observer())
        cohort = folder.summary.cohorts[name]
        assert (cohort.rows, cohort.estimate["roc_auc"].value) == (6, 1)
        assert sum(cohort.evaluation.excluded.values()) == 1
        with pytest.raises(automed.InputError, match="copies of training rows"):
            evaluate(Path("out"), Path("manifest.csv"), EvaluateOptions(jobs=1), Observer())


def test_the_model_measures_new_images_and_loses_no_row(working):
    with chdir(working):
        paths = map(Path, ["out/model.pkl", "new.csv", "scored.csv"])
        predict(*paths, PredictOptions(jobs=1), Observer())
    scored = pd.read_csv(working / "scored.csv")
    assert scored["id"].tolist() == [f"new-{number}.png" for number in range(7)]
    assert scored["probability"][0:6:2].max() < scored["probability"][1:6:2].min()
    assert np.isnan(scored["probability"][6])
    assert scored["warning"][6]


def test_an_extracted_table_is_the_same_search_as_its_manifest(working, run):
    run(working, "extract", "manifest.csv", "--out", "table.csv", "--preview", "--jobs", 1)
    assert Image.open(working / "table.preview.png").width > 400
    assert len(pd.read_csv(working / "table.failures.csv")) == 1
    with chdir(working):
        result = automed.search("table.csv", out="out", **QUICK)  # Other data would be refused.
        assert "reading" not in result.model.schema.columns
        assert result.model.extractor.sets[0][0] == "radiomics"


def test_a_public_cohort_without_its_download_says_where_to_get_it():
    with pytest.raises(automed.InputError, match=r"Download it from http.*`data=DIR`"):
        automed.search("ddti")


def test_part_of_a_download_is_not_the_published_data_set(tmp_path):
    write_download(tmp_path / "download", train=24, test=6, side=16)
    options = CohortOptions(data=tmp_path / "download", jobs=1)
    with chdir(tmp_path):
        opened = open_cohort("cbis-ddsm", options, Observer())
    assert (len(opened.train), len(opened.test), opened.public) == (24, 6, None)
