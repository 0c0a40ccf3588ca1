"""Volumes against the reference values of IBSI 1 (features) and IBSI 2 (filters)."""

import re

import numpy as np
import pandas as pd
import pytest

from automed.imaging.feature_set import ImageInput
from automed.imaging.io.volumes import read_volume
from automed.imaging.loading import load_region
from automed.imaging.radiomics.general import radiomics_features
from automed.imaging.radiomics.intensity import statistics
from automed.imaging.radiomics.preparation import laplacian_of_gaussian, wavelet_bands
from automed.imaging.settings import RadiomicsSettings

pytestmark = pytest.mark.slow

TWO_MM = {"spacing": 2, "round": True}
CONFIGURATIONS = {
    "digital_phantom": {"spacing": "none", "bin_width": 1, "ivh_bin_width": 1},
    "C": TWO_MM | {"range": (-1000, 400), "bin_width": 25, "ivh_bin_width": 2.5},
    "D": TWO_MM | {"outliers": 3, "ivh_bin_width": 1},
    "E": TWO_MM | {"interpolation": "cubic", "range": (-1000, 400), "outliers": 3},
}


@pytest.fixture(scope="module")
def ibsi(shared_data):
    return shared_data / "volumes" / "ibsi"


def phantom(folder):
    return load_region(ImageInput(folder / "image.nii.gz", folder / "mask.nii.gz"))


def disagreements(features, expected):
    """The references have three significant digits, and most a tolerance."""
    return {
        tag: (features[tag], value)
        for tag, value, tolerance in expected.itertuples()
        if abs(float(f"{features[tag]:.3g}") - value) > tolerance + 1e-9 * abs(value)
    }


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_all_169_standard_features(ibsi, name):
    table = pd.read_csv(ibsi / "ibsi1_reference_values.csv").dropna(subset="value")
    table = table[(table.configuration == name) & ~table.family.str.startswith("Diagnostics")]
    table.index = table.tag.str.replace(r"_3D(_avg)?$", "", regex=True)
    expected = table.loc[~table.index.str.contains("_2|_comb"), ["value", "tolerance"]]
    expected = pd.concat([expected, table.loc[["morph_comp_2"], ["value", "tolerance"]]])
    region = phantom(ibsi / ("ct-phantom" if len(name) == 1 else "digital-phantom"))
    features = radiomics_features(region, RadiomicsSettings(**CONFIGURATIONS[name]))
    named_as_ibsi = {tag for tag in features if not tag.startswith(("margin_", "ring_"))}
    assert named_as_ibsi == set(expected.index)
    assert len(expected) == 169
    assert disagreements(features, expected) == {}


@pytest.fixture(scope="module")
def filtered_reference(ibsi):
    table = pd.read_csv(ibsi / "ibsi2_reference_values.csv", index_col=["filter_id", "feature_tag"])
    return table[["consensus_value", "tolerance"]].dropna()


def test_filtered_ct_in_3d(ibsi, filtered_reference):
    region = phantom(ibsi / "ct-phantom")
    common = {"spacing": 1, "interpolation": "cubic", "round": True, "range": (-1000, 400)}
    common |= {"features": "stat", "wavelet": "db3", "rotation_invariant": True}
    first = radiomics_features(
        region, RadiomicsSettings(**common, log_sigmas=1.5, wavelet_levels=2)
    )
    filters = {"1.B": "", "3.B": "log_1p5mm_", "6.B": "wavelet_LLH_", "7.B": "wavelet2_HHH_"}
    for name, prefix in filters.items():
        features = {tag: first[prefix + tag] for tag in filtered_reference.loc[name].index}
        assert len(features) == 18
        assert disagreements(features, filtered_reference.loc[name]) == {}, name


@pytest.mark.parametrize("name", ["3.A", "6.A", "7.A"])
def test_filtered_ct_slice_by_slice(ibsi, filtered_reference, name):
    region = phantom(ibsi / "ct-phantom")
    slices, *box = region.box
    filters = {
        "3.A": lambda plane: laplacian_of_gaussian(plane, region.spacing[1:], 1.5, box),
        "6.A": lambda plane: dict(wavelet_bands(plane, "db3", 1, box, True))["LH"],
        "7.A": lambda plane: dict(wavelet_bands(plane, "db3", 2, box, True))["HH"],
    }
    response = np.array([filters[name](plane) for plane in region.values[slices]])
    kept = (region.mask & (region.values >= -1000) & (region.values <= 400))[region.box]
    features = {f"stat_{tag}": value for tag, value in statistics(response[kept]).items()}
    assert disagreements(features, filtered_reference.loc[name]) == {}


def test_response_maps(ibsi):
    """IBSI allows 1% of a map's range. We always mirror, so a periodic border is added here."""
    box, maps = (slice(8, 72),) * 3, sorted((ibsi / "filters" / "response").iterdir())
    for path in maps:
        source, test = path.name.split("_")[:2]
        values = read_volume(ibsi / "filters" / f"{source}.nii.gz").values
        border = {"5": "constant", "6": "wrap"}.get(test[0], "symmetric")
        padded = np.pad(values, 8, border)
        if test == "2B":
            ours = laplacian_of_gaussian(values, (2, 2, 2), 5, (slice(0, 64),) * 3)
        elif test == "2C":
            ours = [laplacian_of_gaussian(p, (2, 2), 5, (slice(0, 64),) * 2) for p in values]
        else:
            found = re.search(r"wavelet_(\w+?)_([LH]+)(_invar)?_level_(\d)", path.name)
            wavelet, band, invariant, level = found.groups()
            bands = dict(wavelet_bands(padded, wavelet, int(level), box, bool(invariant)))
            ours = bands["".join(sorted(band, reverse=True)) if invariant else band]
        theirs = read_volume(path).values
        assert np.abs(ours - theirs).max() < 0.002 * np.ptp(theirs), path.name
    assert len(maps) == 8
