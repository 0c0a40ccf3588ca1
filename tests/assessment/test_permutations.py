import numpy as np
import pandas as pd
import pytest

from automed.assessment.searching import shuffled_labels


@pytest.mark.parametrize("seed", range(3))
def test_patients_swap_whole_and_only_within_their_site(seed):
    random = np.random.default_rng(seed)
    groups = random.permutation(np.repeat(np.arange(90), random.integers(1, 4, size=90)))
    labels = np.where(groups < 20, random.integers(2, size=len(groups)), groups % 2)
    sites = np.array(["a", "b", "c"])[groups % 3]

    def patients(labels):
        table = pd.DataFrame({"site": sites, "label": labels})
        return table.groupby(groups).agg(site=("site", "first"), share=("label", "mean"))

    before, after = patients(labels), patients(shuffled_labels(labels, groups, sites, seed))
    assert sorted(map(tuple, before.to_numpy())) == sorted(map(tuple, after.to_numpy()))
    assert abs(before["share"].corr(after["share"])) < 0.35
