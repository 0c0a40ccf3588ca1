"""What every input becomes before it is searched."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

Label = str | int


@dataclass(frozen=True)
class Dataset:
    """Labelled rows, ready to learn from.

    ``features`` holds float columns and text columns, both with NaN for missing. ``labels`` are
    positions in ``classes``; of two classes the positive one is last. Rows with the same number
    in ``groups`` (one patient, or copies) never go to different sides of a split. ``carried``
    holds, as text, the columns that were read but are not features.
    """

    name: str
    features: pd.DataFrame
    labels: np.ndarray
    classes: list[Label]
    ids: np.ndarray
    groups: np.ndarray
    sites: np.ndarray | None = None
    views: dict[str, list[str]] = field(default_factory=dict)
    carried: pd.DataFrame | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def positive(self) -> Label | None:
        return self.classes[1] if len(self.classes) == 2 else None

    @property
    def n_groups(self) -> int:
        return len(np.unique(self.groups))

    def take(self, rows: np.ndarray) -> Self:
        """The same data set with only the rows at these positions."""
        return replace(
            self,
            features=self.features.iloc[rows].reset_index(drop=True),
            labels=self.labels[rows],
            ids=self.ids[rows],
            groups=self.groups[rows],
            sites=None if self.sites is None else self.sites[rows],
            carried=None
            if self.carried is None
            else self.carried.reindex(rows).reset_index(
                drop=True
            ),  # Without columns it has no rows.
        )
