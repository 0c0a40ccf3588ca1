import numpy as np
import pandas as pd
import pytest

from automed.errors import InputError
from automed.imaging.extraction import extract
from automed.imaging.extractor import Extractor
from automed.imaging.manifest import is_whole_cohort, open_manifest
from automed.statistics.splits import TRAIN, three_parts


def touch(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_everything_comes_from_the_file_names(tmp_path):
    kaggle = "BreaKHis_v1/BreaKHis_v1/histology_slides/breast"
    names = [
        f"{kaggle}/SOB_M_DC-14-13412-40-010.png",
        f"{kaggle}/SOB_M_LC-14-13412-400-001.png",
        f"{kaggle}/._SOB_M_LC-14-13412-400-001.png",
        "SOB_B_A-14-22549AB-40-001.png",
        "sob_b_a-14-22549cd-100-001.PNG",
        "copy/SOB_B_A-14-22549AB-40-001.png",
        "figure.png",
    ]
    touch(tmp_path, names)
    manifest = open_manifest("breakhis", tmp_path)
    assert manifest.table[["patient", "class", "subtype"]].to_numpy().tolist() == [
        ["14-22549", "benign", "adenosis"],
        ["14-22549", "benign", "adenosis"],
        ["14-13412", "malignant", "ductal carcinoma"],
        ["14-13412", "malignant", "lobular carcinoma"],
    ]
    assert "(1): figure.png" in manifest.notes[1]
    assert "second copies" in manifest.notes[2]
    assert open_manifest("breakhis-40x", tmp_path).table["magnification"].tolist() == ["40", "40"]
    with pytest.raises(InputError, match="no BreaKHis image at 200X"):
        open_manifest("breakhis-200x", tmp_path)


def test_the_real_images_load_in_colour(shared_data, tiny_backbone):
    manifest = open_manifest("breakhis", shared_data / "breakhis")
    extraction = extract(manifest, Extractor.create(f"hf:{tiny_backbone}"))
    assert extraction.table["class"].value_counts().to_dict() == {"benign": 6, "malignant": 6}
    assert not is_whole_cohort("breakhis", len(extraction.table))


def test_all_official_names_are_read_and_split_by_patient(shared_data, tmp_path):
    listed = pd.read_csv(shared_data / "breakhis/folds/dsfold1.txt", sep="|", header=None)
    touch(tmp_path, listed[0])
    table = open_manifest("breakhis", tmp_path).table
    assert table["class"].value_counts().to_dict() == {"malignant": 5429, "benign": 2480}
    assert (table["slide"].nunique(), table["patient"].nunique()) == (81, 70)
    for magnification, rows in listed[1].value_counts().items():
        name = f"breakhis-{magnification}x"
        assert len(open_manifest(name, tmp_path).table) == rows
        assert is_whole_cohort(name, rows)
    groups = pd.factorize(table["patient"])[0]
    for seed in range(5):
        parts = three_parts(pd.factorize(table["subtype"])[0], groups, seed)
        assert table["subtype"][parts == TRAIN].nunique() == 8
        assert pd.Series(parts).groupby(groups).nunique().max() == 1
        assert np.mean(parts == TRAIN) == pytest.approx(0.6, abs=0.12)
