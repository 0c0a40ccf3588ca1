"""Numbers from a DICOM header, which may be absent, empty or garbled."""

import numpy as np
from pydicom import Dataset


def numbers(dataset: Dataset, keyword: str) -> np.ndarray:
    """An attribute's values. There are none if it is absent, empty or not numeric."""
    try:
        value = dataset.get(keyword)
        found = np.array([] if value is None else value, dtype=float, ndmin=1)
    except (ValueError, TypeError):
        return np.empty(0)
    return found[np.isfinite(found)]


def number(dataset: Dataset, keyword: str, default: float) -> float:
    return float(next(iter(numbers(dataset, keyword)), default))
