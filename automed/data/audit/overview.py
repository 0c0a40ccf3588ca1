"""The columns that are used, in a few lines, so that a user can see one that should not be."""

import re
from collections import Counter

from automed.data.audit.ranks import numeric_codes
from automed.data.dataset import Dataset
from automed.statistics.columns import best_first

_FEWEST_IN_FAMILY = 4
_MOST_FAMILIES = 12
_STRONGEST = 5


def families(names: list[str]) -> dict[str, int]:
    """Each name, or a family's shared beginning with ``*``, and how many columns it stands for.

    >>> families(["age", "f1", "f2", "f3", "f4", *(f"glcm_{letter}" for letter in "abcdefgh")])
    {'age': 1, 'f*': 4, 'glcm_*': 8}
    """
    if len(names) <= _MOST_FAMILIES:
        return dict.fromkeys(names, 1)
    parts = [re.findall(r"[^\W\d_]+[\W_]*|\d+[\W_]*|[\W_]+", name) for name in names]
    for depth in (3, 2, 1):
        starts = [
            ["".join(each[:end]) for end in range(min(depth, len(each) - 1), 0, -1)]
            or [""] * name.isdigit()
            for name, each in zip(names, parts, strict=True)
        ]
        sizes = Counter(longest for own in starts for longest in own[:1])
        folded = Counter(
            next((f"{start}*" for start in own if sizes[start] >= _FEWEST_IN_FAMILY), name)
            for name, own in zip(names, starts, strict=True)
        )
        if sum(size > 1 for size in folded.values()) <= _MOST_FAMILIES and len(folded) <= 40:
            break
    return dict(folded)


def strongest(data: Dataset) -> dict[str, float]:
    """The columns with the best headline metric of their own, over all rows."""
    matrix, is_text = numeric_codes(data.features)
    values = data.outcome.strengths_alone(matrix, is_text, data.labels)
    best = best_first(data.outcome.headline_metric.sign * values)[:_STRONGEST]
    return {data.features.columns[at]: round(float(values[at]), 3) for at in best}
