import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn import calibration, inspection, metrics
from sklearn.model_selection import cross_val_score

import automed
from automed.observer import Observer
from automed.options import PredictOptions
from automed.serving.served_model import ServedModel
from automed.workflows.predict import predict, predict_upload

pytestmark = pytest.mark.slow

HEADER = "size,age,noise,side"
ROWS = ["0.5,50,0.1,left", "2.5,61,-0.3,right", "1.5,44,0.7,left"]


@pytest.fixture(scope="module")
def study(tmp_path_factory, make_cohort):
    folder = tmp_path_factory.mktemp("predict")
    table = make_cohort().drop(columns=["case", "patient"])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        settings = {"space": "quick", "trials": 2, "folds": 2, "jobs": 1, "out": folder / "study"}
        # The positive class sorts first, which is not scikit-learn's order.
        return automed.search(table, target="diagnosis", positive="benign", **settings)


@pytest.fixture(params=["folder", "pickle", "upload"])
def predicted(request, study, tmp_path, caplog):
    def predicted(*lines):
        new = tmp_path / "new.csv"
        new.write_text("\n".join(lines), encoding="utf-8")
        if request.param == "upload":
            table = predict_upload(ServedModel(study.folder, 1), new.read_bytes())
            return table, " ".join(table.attrs["notes"])
        model = study.path if request.param == "folder" else study.path / "model.pkl"
        return predict(model, new, tmp_path / "out.csv", PredictOptions(), Observer()), caplog.text

    return predicted


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("id", {"id": ["1", "2", "3"]}),
        ("surgeon_id", {"row": [2, 3, 4], "surgeon_id": ["1", "2", "3"]}),
        ("Fallnummer", {"row": [2, 3, 4], "Fallnummer": ["1", "2", "3"]}),
    ],
)
def test_rows_come_out_under_their_own_ids(predicted, name, expected):
    table, _ = predicted(
        f"{HEADER},volume,{name}", *(f"{r},0.{n},{n}" for n, r in enumerate(ROWS, 1))
    )
    assert table.iloc[:, : table.columns.get_loc("probability")].to_dict("list") == expected


@pytest.mark.parametrize("predicted", ["folder", "pickle"], indirect=True)
def test_an_infinite_value_and_an_empty_column_are_named(predicted):
    _, notes = predicted(HEADER, "inf,50,0.1,", *(f"1.{n},44,0.7," for n in range(5)))
    assert "read as missing: size 1 ('inf')" in notes
    assert "empty in all of new.csv: side." in notes


def test_every_row_comes_out_and_doubtful_ones_are_flagged(predicted):
    whole = predicted(HEADER, *ROWS)[0]
    rows = ["P1,-,-,-,", f"P2,{ROWS[1]}", "P3,44,0.7,left", "P4,0.5,50,0.1,links", "P5"]
    table, notes = predicted("New patients", f"id,{HEADER}", *rows)
    assert table["id"].tolist() == ["P1", "P2", "P3", "P4", "P5"]
    assert table["probability"].isna().tolist() == [False, False, True, False, True]
    assert table["probability"].iloc[1] == pytest.approx(whole["probability"].iloc[1])
    causes = ["4 of its 4 values are missing", "^$", "too few cells", "not seen.*side", "too few"]
    assert all(table["warning"].str.contains(cause).iloc[at] for at, cause in enumerate(causes))
    assert "titles, units or totals: 1." in notes


def test_the_model_warns_in_python_of_rows_that_it_cannot_use(study):
    frame = pd.DataFrame({"size": [1, np.nan], "age": np.nan, "noise": np.nan, "side": None})
    with pytest.warns(UserWarning, match="cannot fully use: 1 .*4 of its 4 values"):
        study.model.predict_proba(frame)


def test_the_estimator_works_with_scikit_learns_tools(study, make_cohort):
    model = pickle.loads((study.path / "model.pkl").read_bytes())
    new, estimator = make_cohort(seed=1), model.estimator
    X, y = new[model.needed], new["diagnosis"]
    assert model.classes == ["malignant", "benign"]
    assert estimator.classes_.tolist() == ["benign", "malignant"]
    auc = metrics.roc_auc_score(y == "benign", model.predict_proba(X)[:, 1])
    assert auc > 0.8
    assert metrics.get_scorer("roc_auc")(estimator, X, y) == pytest.approx(auc)
    assert estimator.score(X.to_numpy(), y) == np.mean(model.predict(X) == y)

    lost = inspection.permutation_importance(estimator, X, y, scoring="neg_log_loss", n_repeats=2)
    assert X.columns[lost.importances_mean.argmax()] == "size"
    malignant = inspection.partial_dependence(estimator, X, ["size"], grid_resolution=3).average[0]
    assert malignant[0] < malignant[-1]

    axes, positive = Figure().subplots(5), {"pos_label": estimator.pos_label_}
    roc = metrics.RocCurveDisplay.from_estimator(estimator, X, y, ax=axes[0], **positive)
    assert roc.roc_auc == pytest.approx(auc)
    metrics.PrecisionRecallDisplay.from_estimator(estimator, X, y, ax=axes[1], **positive)
    metrics.ConfusionMatrixDisplay.from_estimator(estimator, X, y, ax=axes[2])
    calibration.CalibrationDisplay.from_estimator(estimator, X, y, ax=axes[3], **positive)
    inspection.PartialDependenceDisplay.from_estimator(
        estimator, X, ["side"], categorical_features=["side"], ax=axes[4]
    )
    with pytest.raises(automed.InputError, match="cannot be fitted again"):
        cross_val_score(estimator, X, y, error_score="raise")


def test_a_result_gives_its_held_out_predictions(study):
    written = pd.read_csv(study.path / "predictions.csv", dtype={"id": str})
    pd.testing.assert_frame_equal(study.predictions, written, check_dtype=False)
    assert study.test_predictions is None
