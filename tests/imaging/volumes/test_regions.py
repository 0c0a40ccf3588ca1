"""Several regions of one scan, the rings around them, artificial retests, and networks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree

import automed
from automed.imaging.derived import perturbed, ring_around
from automed.imaging.extraction import Extractor, extract
from automed.imaging.extractor import extraction_methods
from automed.imaging.manifest import open_manifest
from automed.imaging.networks.crops import outlined_crops
from automed.imaging.region import Region

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cohort(made, tmp_path_factory):
    """Only the tissue around the lesion tells the diagnosis."""
    folder, rows = tmp_path_factory.mktemp("rings"), []
    for number in range(20):
        radius = 4 + number / 10
        lesion, outer = (made.ball(*made.places(), each) for each in (radius, radius + 4))
        made.write(
            folder / f"{number}.nii",
            made.scan(number, radius) + 99 * (number % 2) * (outer & ~lesion),
        )
        made.write(folder / f"{number}-labels.nii", (2 * outer - lesion).astype("uint8"))
        for name, mask in (("gtv", lesion), ("rim", outer & ~lesion)):
            made.write(folder / f"{number}-{name}.nii", mask)
        files = [f"{number}{end}.nii" for end in ("", "-labels", "-gtv", "-rim")]
        rows.append([f"P{number}", *files, number % 2])
    columns = ["patient", "image", "labels", "gtv", "rim", "ill"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "m.csv", index=False)
    (folder / "few.yaml").write_text("features: [stat, morph_volume]", encoding="utf-8")
    return folder


def test_several_masks_or_labels_give_one_row(cohort):
    manifest = open_manifest(str(cohort / "m.csv"))
    manifest = replace(manifest, table=manifest.table[:2])
    alone, by_masks, by_labels = (
        extract(manifest, Extractor.create("radiomics", **given)).table
        for given in ({"mask": "rim"}, {"mask": "gtv,rim"}, {"mask": "labels", "region": "1,2"})
    )
    expected = alone.filter(like="radiomics.").to_numpy()
    np.testing.assert_array_equal(by_masks.filter(like="radiomics.rim_"), expected)
    np.testing.assert_array_equal(by_labels.filter(like="radiomics.label2_"), expected)


def test_a_ring_has_the_voxels_within_its_distance(made):
    region = Region.of(made.scan(), made.ball(*made.places(), 5), made.SPACING)
    centres = np.stack(made.places(), axis=3)
    distances = KDTree(centres[region.mask]).query(centres)[0]
    np.testing.assert_array_equal(
        ring_around(region, 3).mask, (distances > 0) & (distances < 3.001)
    )


def test_a_perturbation_is_seeded_and_has_the_scans_own_noise(made):
    values = np.random.default_rng(0).normal(0, 20, made.SHAPE)
    region = Region.of(values, made.ball(*made.places()), made.SPACING)
    shrunk, moved, grown = (perturbed(region, number) for number in (1, 2, 3))
    sizes = [each.count / region.count for each in (shrunk, moved, grown)]
    assert sizes == pytest.approx([0.85, 1, 1.15], abs=0.01)
    assert 0.8 < np.mean(moved.mask[region.mask]) < 1
    assert np.std(moved.values - values) == pytest.approx(20, rel=0.05)
    np.testing.assert_array_equal(perturbed(region, 2).values, moved.values)


def test_one_search_compares_the_lesion_its_ring_and_both(cohort, in_process):
    given = {"features": "radiomics", "mask": "gtv", "ring": 3, "settings": "few.yaml"}
    quick = {"target": "ill", "space": "quick", "trials": 2, "folds": 2, "jobs": 1}
    with in_process(cohort):
        result = automed.search("m.csv", retest="perturb", out=cohort / "study", **given, **quick)
        again = result.model.predict(pd.read_csv("m.csv")[:4])
    areas = {each.key: each.estimate["roc_auc"].value for each in result.summary.comparisons}
    assert areas["view:ring3mm"] == 1 and areas["view:lesion"] < 0.85
    assert again.tolist() == [0, 1, 0, 1]
    page = result.folder.report_path.read_text("utf-8")
    for words in ("within 3 mm around", "perturbed three times", "measured again (60 repeats)"):
        assert words in page


def test_a_network_sees_three_planes_in_square_pixels(made, cohort, tiny_backbone):
    region = Region.of(made.scan(), made.ball(*made.places()), made.SPACING)
    outlines = outlined_crops(region)[..., 3] > 127
    heights, widths = (outlines.any(axis=axis).sum(axis=1) for axis in (2, 1))
    assert heights / widths == pytest.approx([1, 1, 1], abs=0.15)
    manifest = open_manifest(str(cohort / "m.csv"))
    extractor = Extractor.create(f"hf:{tiny_backbone}", mask="gtv", window=(-1000, 400))
    extraction = extract(manifest, extractor)
    assert extraction.table.filter(like="hf:").nunique().max() == 20
    methods = " ".join(extraction_methods(extraction.extractor))
    assert "one window from -1000 to 400" in methods
    assert "their means inside and outside the region" in methods
