import json

import pandas as pd
import pytest

from automed import InputError

pytestmark = pytest.mark.slow

SMALL = {"space": {"classifier": "lda"}, "trials": 1, "drop": "BIRADS", "site": "hospital"}


def test_permutations_give_a_p_value_and_go_on_where_they_stopped(search, table):
    result = search(table, permutations=9, **SMALL)
    folder, test = result.folder, result.folder.summary.permutations
    assert test.p == pytest.approx(0.1)
    assert len(set(test.values)) == 9
    assert 0.35 < sum(test.values) / 9 < 0.65
    report = folder.report_path.read_text(encoding="utf-8")
    assert "permutation p = 0.100" in report
    assert "among patients of the same site" in report

    (folder.path / "summary.json").unlink()
    stopped = {"values": [1.0, *test.values[1:6]]}
    (folder.record / "permutations.json").write_text(json.dumps(stopped), encoding="utf-8")
    resumed = search(table, permutations=9, **SMALL).folder.summary.permutations
    assert resumed.values == [1.0, *test.values[1:]]
    assert resumed.p == pytest.approx(0.2)


def test_each_outer_fold_can_be_one_site(search, table):
    result = search(table, outer="site", folds=None, **SMALL)
    folds = pd.crosstab(result.predictions["fold"], table["hospital"])
    assert folds.to_numpy().tolist() == [[80, 0], [0, 160]]
    summary = result.folder.summary
    assert "each of 2 sites" in summary.validation
    assert summary.estimate["roc_auc"].low > 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"permutations": 5, "time": 9}, "a search of a fixed size"),
        ({"outer": "site"}, "the sites are the folds"),
        ({"outer": "site", "folds": None, "test_site": "north"}, "two or more"),
    ],
)
def test_a_design_that_cannot_work_is_refused(search, table, options, message):
    with pytest.raises(InputError, match=message):
        search(table, **SMALL | options)
