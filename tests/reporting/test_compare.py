import pytest
from typer.testing import CliRunner

from automed.cli.app import app
from automed.errors import InputError
from automed.workflows.compare import compare

pytestmark = pytest.mark.slow

SITES = {"site": "hospital", "test_site": "north", "id": "lesion", "group": "patient", "trials": 2}


@pytest.fixture(scope="module")
def lesions(table):
    return table.assign(lesion=[f"L{number}" for number in range(len(table))])


@pytest.fixture(scope="module")
def good(search, lesions):
    return search(lesions, **SITES)


@pytest.fixture(scope="module")
def poor(search, lesions):
    shuffled = lesions.sample(frac=1, random_state=0)
    return search(shuffled, drop="size,margin,BIRADS", seed=3, **SITES)


def test_rows_are_paired_by_id_in_any_order_and_folds(good, poor):
    held_out, external = compare(good.path, poor.path)
    assert (held_out.patients, external.patients) == (80, 40)
    for contrast, results in (
        (held_out, [good.summary, poor.summary]),
        (external, [good.summary.test, poor.summary.test]),
    ):
        first, second = (each.estimate["roc_auc"].value for each in results)
        assert contrast.differences["roc_auc"].value == pytest.approx(first - second)
        assert contrast.differences["roc_auc"].sign == 1


def test_the_order_of_the_folders_only_turns_the_sign(good, poor):
    one, other = (
        compare(a.path, b.path)[1].differences["roc_auc"] for a, b in ((good, poor), (poor, good))
    )
    assert (one.low, one.p) == pytest.approx((-other.high, other.p))


def test_the_command_names_the_better_search(good, poor):
    output = CliRunner().invoke(app, ["compare", str(poor.path), str(good.path)]).output
    assert f"{good.path} has the higher AUC (DeLong's test)" in output
    assert "Neither" in CliRunner().invoke(app, ["compare", str(good.path), str(good.path)]).output


def test_a_shared_test_set_is_enough(search, lesions, good):
    fewer = search(lesions.head(200), **SITES)
    assert [contrast.external for contrast in compare(good.path, fewer.path)] == [True]
    assert fewer.summary.uses.rows == 1 < fewer.summary.uses.test


def test_other_patients_cannot_be_paired(search, lesions, good):
    with pytest.raises(InputError, match="cannot be paired"):
        compare(good.path, search(lesions[40:200], **SITES).path)
