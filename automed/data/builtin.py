"""Data sets that need no file and no network."""

import numpy as np
import pandas as pd

BUILT_IN = {
    "wdbc": "Wisconsin Diagnostic Breast Cancer: 569 patients, 30 measurements of cell nuclei",
}
TARGET = "diagnosis"


def built_in_table(name: str) -> pd.DataFrame:
    from sklearn.datasets import load_breast_cancer

    data = {"wdbc": load_breast_cancer}[name]()
    rows = np.arange(1, len(data.target) + 1)
    table = pd.DataFrame(data.data, columns=data.feature_names.tolist(), index=rows)
    return table.assign(**{TARGET: data.target_names[data.target]})
