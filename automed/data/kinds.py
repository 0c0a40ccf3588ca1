"""Which features a machine measured, and which are clinical: what a doctor would write down."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from automed.data.dataset import Dataset
from automed.tables.names import words

_DEMOGRAPHIC = {"age", "sex", "gender", "年龄", "性别"}

# IBSI's families and filters, as PyRadiomics, LIFEx, MIRP and 3D Slicer spell them.
_RADIOMIC = re.compile(
    r"glcm|gl[rs][lz]m|glzlm|gl?dm\b|gldzm|ng[tl]dm|first ?order|wavelet|log sigma|\blbp|gabor"
    r"|\bshape(2 ?d)? |radiomic|^rad \d|^(morph|ih|ivh|cm|rlm|szm|dzm|ngt|ngl) "
    r"|skewness|kurtosis|voxel|general info|cent(er|re) of mass|\b[hl]{3}\b"
)
_FEWEST_NUMBERED = 3  # As in f1, f2, f3.
_FEWEST_IN_FAMILY = 4
_MOST_CLINICAL = 50  # With more unrelated names than this, a table is one of genes or the like.
_MOST_TYPED_DIGITS = 3
_MOST_GRADES = 10
_ROWS_TO_LOOK_AT = 200


def is_demographic(name: str) -> bool:
    return bool(_DEMOGRAPHIC & {*words(name).split()})


def image_features(data: Dataset) -> list[str]:
    """The columns that automed extracted or, in a table from elsewhere, those of radiomics."""
    if data.feature_sets:
        return [name for columns in data.feature_sets.values() for name in columns]
    numeric = data.features[data.predictors].select_dtypes("number")
    return [name for name in numeric if _RADIOMIC.search(f"{words(name)} ")]


def machine_features(data: Dataset) -> list[str]:
    """The image features, and any other series of measurements.

    A series is numbered, or its names share a first or last word and its values have more digits
    than people type.
    """
    found = set(image_features(data))
    if not data.feature_sets:
        numeric = data.features[data.predictors].select_dtypes("number").head(_ROWS_TO_LOOK_AT)
        others = numeric.loc[:, (numeric.nunique() > _MOST_GRADES) & ~numeric.columns.isin(found)]
        found |= _in_series(others)
    return [name for name in data.predictors if name in found]


def clinical_columns(data: Dataset) -> list[str]:
    measured = set(machine_features(data))
    return [name for name in data.predictors if name not in measured]


def _in_series(table: pd.DataFrame) -> set[str]:
    is_computed = dict(zip(table.columns, _are_computed(table.to_numpy(float)), strict=True))
    numbered = defaultdict(list)
    families = defaultdict(list)
    names = [name for name in table.columns if not is_demographic(name)]
    for name in names:
        if re.search(r"\d", name):
            numbered[re.sub(r"\d+", "#", name)].append(name)
        if len(parts := words(name).split()) > 1:
            families[parts[0], "first"].append(name)
            families[parts[-1], "last"].append(name)
    found = {name for each in numbered.values() if len(each) >= _FEWEST_NUMBERED for name in each}
    for members in families.values():
        if len(members) >= _FEWEST_IN_FAMILY and np.mean([is_computed[n] for n in members]) > 0.5:
            found.update(members)
    if len(names) - len(found) > _MOST_CLINICAL:
        found.update(name for name in names if is_computed[name])
    return found


def _are_computed(values: np.ndarray) -> np.ndarray:
    """Whether most of each column's values have more significant digits than people type."""
    sizes = np.abs(np.nan_to_num(values))
    exponents = np.floor(np.log10(np.where(sizes > 0, sizes, 1))) + 1 - _MOST_TYPED_DIGITS
    scaled = sizes / 10**exponents
    is_long = ~np.isclose(scaled, scaled.round(), rtol=0, atol=1e-3)
    return is_long.sum(axis=0) > np.count_nonzero(sizes, axis=0) / 2
