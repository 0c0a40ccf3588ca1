"""Head shape from a CT or a surface scan: the feature sets ``cranial`` and ``cranial-paper``."""

from dataclasses import replace

import numpy as np

from automed.imaging.cranial.head import Head, load_head
from automed.imaging.cranial.indices import (
    descriptors,
    draw_head,
    nine_indices,
    paper_copy_features,
)
from automed.imaging.feature_set import FeatureSet

__all__ = ["CRANIAL", "CRANIAL_PAPER", "Head", "load_head", "paper_copy_features"]


def _paper_features(head: Head) -> dict[str, float]:
    return nine_indices(head.vault.outline)


def _all_features(head: Head) -> dict[str, float]:
    return _paper_features(head) | descriptors(head.vault)


def _points(head: Head) -> np.ndarray:
    return head.points


CRANIAL = FeatureSet(
    name="cranial",
    version=1,
    load=load_head,
    features=_all_features,
    draw=draw_head,
    content=_points,
)
CRANIAL_PAPER = replace(CRANIAL, name="cranial-paper", features=_paper_features)
