"""What an exported model holds, and how it is stored."""

import io
import pickle
import pickletools
import shutil
import warnings
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import KernelPCA
from sklearn.svm import SVC

import automed
from automed.data.samples import Samples
from automed.model import stored
from automed.steps.pipeline import transformed
from automed.workflows.export import export

pytestmark = pytest.mark.slow

ROWS = 61  # A prime, so that no array has this length by chance.
OUTCOMES = {
    "two classes": {"target": "ill", "drop": "kind,months"},
    "three classes": {"target": "kind", "drop": "ill,months"},
    "survival": {"target": "ill", "duration": "months", "drop": "kind"},
}


@pytest.fixture(scope="module")
def search(tmp_path_factory, in_process):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(ROWS, 7))).add_prefix("x")
    score = table["x0"] + table["x1"] ** 2 + random.normal(size=ROWS)
    table["side"] = random.choice(["left", "right", "both"], ROWS)
    table["x2"] = table["x2"].mask(random.random(ROWS) < 0.15)
    table["ill"] = (score > 0.6).astype(int)
    table["kind"] = pd.qcut(score, 3, labels=["a", "b", "c"])
    table["months"] = random.exponential(20 * np.exp(-score / 3)).round(1) + 1

    def search(outcome="two classes", **options):
        return automed.search(table, **OUTCOMES[outcome] | {"folds": 2} | options)

    with in_process(tmp_path_factory.mktemp("models")):
        yield search


def arrays_in(path):
    """Every array of the file, read without any of automed's classes."""
    *_, fields = (arg for _, arg, _ in pickletools.genops(path.read_bytes()) if type(arg) is bytes)
    with np.load(io.BytesIO(fields), allow_pickle=False) as archive:
        return dict(archive)


def rows_found(result, path):
    """The training rows that lie in the file, as any of its pipelines' steps gives them."""
    model = pickle.loads(path.read_bytes())
    X = model.encoder.transform(result.folder.inputs.data().features)
    tables = [each for each in arrays_in(path).values() if each.ndim == 2]
    found = set()
    for pipeline in model.learner.pipelines:
        samples = Samples(X)
        for step in pipeline.transformers:
            samples = transformed(step, samples)
            for held in (*tables, *(each.T for each in tables)):
                if held.shape[1] == samples.X.shape[1] > 2:
                    is_equal = np.isclose(samples.X[:, None], held, atol=1e-4).all(axis=2)
                    found |= set(np.flatnonzero(is_equal.any(axis=1)))
    return found


@pytest.mark.parametrize("outcome", OUTCOMES)
@pytest.mark.parametrize("space", ["default", "quick"])
def test_the_winner_holds_no_row_and_nothing_with_an_entry_for_each(search, outcome, space):
    result = search(outcome, space=space)
    arrays = arrays_in(result.folder.model_path)
    assert b'"pickle"' not in arrays["model"].tobytes()
    assert not rows_found(result, result.folder.model_path)
    # Trees have as many nodes as chance gives them, in one dimension.
    shapes = [each.shape for each in arrays.values() if each.ndim > 1 and each.shape[-1] > 3]
    assert not [shape for shape in shapes if ROWS in shape]
    assert result.model.rows_held == result.summary.rows_held == 0


def test_a_trial_that_needs_rows_says_how_many_and_the_same_test_finds_them(search, caplog):
    result = search(space="default")
    knn = result.trials.query("study == 'final' and classifier == 'knn'")["trial"].min()
    model = export(str(result.path), Path("knn.pkl"), trial=knn)
    assert model.rows_held == len(rows_found(result, Path("knn.pkl"))) == ROWS
    assert f"holds {ROWS} training rows" in caplog.text
    assert f"rows_held={ROWS}" in repr(model)


@pytest.mark.parametrize(
    ("space", "least", "most"),
    [
        ({"classifier": "svm", "row_free": True}, 20, ROWS),
        ({"classifier": [SVC()]}, 20, ROWS - 1),
        ({"selector": [KernelPCA(3)], "classifier": "lda"}, ROWS, ROWS),
    ],
)
def test_an_own_space_may_need_rows_and_they_are_counted(search, space, least, most):
    assert least <= search(space=space, trials=1).model.rows_held <= most


def test_a_model_opens_after_a_class_has_moved_and_with_other_libraries(search, monkeypatch):
    result = search(space="default")
    content, features = result.folder.model_path.read_bytes(), result.folder.inputs.data().features
    names = {arg for _, arg, _ in pickletools.genops(content) if isinstance(arg, str)}
    assert {name for name in names if name.startswith("automed.")} == {"automed.model.predictor"}
    assert b"automed." not in arrays_in(result.folder.model_path)["model"].tobytes()
    assert b"sklearn" not in arrays_in(result.folder.model_path)["model"].tobytes()

    monkeypatch.setattr("automed.model.predictor.version", lambda _: "99")
    with np.errstate(all="raise", under="ignore"), warnings.catch_warnings(action="error"):
        risks = pickle.loads(content).predict_proba(features)
    np.testing.assert_allclose(risks, result.folder.outputs.table("fitted"), rtol=1e-9)


def test_every_kind_names_a_class():
    for name, path in stored.KINDS.items():
        assert f"{resolve_name(path).__module__}:{name}" == path


def test_export_gives_the_stored_model_and_says_how_far_a_refit_moves(search, caplog):
    folder = search(space="quick", seed=1).folder
    export(str(folder.path), Path("same.pkl"))
    assert Path("same.pkl").read_bytes() == folder.model_path.read_bytes()
    assert not caplog.records

    folder.model_path.write_bytes(b"damaged")
    export(str(folder.path), Path("again.pkl"))
    assert f"In {ROWS} rows its predictions moved by 0.000 on average" in caplog.text


@pytest.mark.filterwarnings("ignore:This model was made with")
def test_a_released_model_is_exported_as_it_is_or_without_its_rows(tmp_path, caplog, monkeypatch):
    archive = Path(__file__).parents[1] / "results" / "working-folder-2.tar.xz"
    shutil.unpack_archive(archive, tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    old = export("results/survival", Path("old.pkl"))
    assert Path("old.pkl").read_bytes() == Path("results/survival/model.pkl").read_bytes()
    assert old.rows_held == automed.SearchResult("results/survival").summary.rows > 0
    assert export("results/survival", Path("new.pkl"), anew=True).rows_held == 0
    assert "its predictions moved by 0.0" in caplog.text
