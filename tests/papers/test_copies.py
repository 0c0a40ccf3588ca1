import numpy as np
import pytest

from automed.imaging.cranial import CRANIAL_PAPER
from automed.imaging.extractor import Extractor
from automed.imaging.manifest import open_manifest
from automed.imaging.rows import manifest_rows
from automed.papers.cohort import measure_copies


@pytest.mark.parametrize("thinned", [True, False])
def test_copies_are_nearly_their_original_and_repeatable(thinned, shared_data):
    manifest = open_manifest(str(shared_data / "head" / "infants" / "manifest.csv"))
    scan = manifest_rows(manifest, Extractor.create("cranial-paper"))[0]
    original = CRANIAL_PAPER.features(CRANIAL_PAPER.load(scan.image_input()))["CI"]
    copies = measure_copies(scan, 3, thinned, seed=0)
    indices = np.array([copy["CI"] for copy in copies])
    assert indices == pytest.approx(original, abs=1.5)
    assert len(set(indices)) == 3
    assert measure_copies(scan, 1, thinned, seed=0) == copies[:1]
