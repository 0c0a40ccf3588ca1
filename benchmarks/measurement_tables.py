"""The real tables with a measurement or a grade as their outcome, and their folds."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from benchmarks.tables import DATA

CONTINUOUS, ORDINAL = DATA / "continuous", DATA / "ordinal"


def entries(folder: Path) -> pd.DataFrame:
    index = pd.read_csv(folder / "index.csv", dtype=str, keep_default_na=False)
    return index.set_index(index["file"].str.removesuffix(".csv.gz"))


def load(folder: Path, name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """Grades are numbered from 0."""
    about = entries(folder).loc[name]
    table = pd.read_csv(folder / about["file"])
    y = table.pop(about["target"])
    if "levels" in about:
        y = pd.Series(pd.Index(about["levels"].split(";")).get_indexer(y.astype(str)))
    return table, y.to_numpy()


def case(
    folder: Path, name: str, fold: int
) -> tuple[pd.DataFrame, np.ndarray, pd.DataFrame, np.ndarray]:
    """The features and outcomes of the training rows, and then those of the test rows."""
    X, y = load(folder, name)
    train, test = list(KFold(3, shuffle=True, random_state=0).split(y))[fold]
    return X.iloc[train], y[train], X.iloc[test], y[test]


def peer_scores() -> pd.DataFrame:
    """The R² of scikit-learn's models by table, as measured once on the same folds."""
    return pd.read_csv(CONTINUOUS / "peer_scores.csv").pivot_table("r2", "table", "method")
