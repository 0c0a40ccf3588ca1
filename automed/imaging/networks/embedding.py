"""A frozen backbone's embedding as a feature set."""

from __future__ import annotations

import threading
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from automed.imaging.feature_set import Batches, FeatureSet
from automed.imaging.lesion import Lesion, lesion_set
from automed.imaging.networks.crops import outlined_crop
from automed.imaging.networks.hub import backbone_folder, weights_number

if TYPE_CHECKING:
    from automed.imaging.networks.backbone import Frozen

_DEFINITION = 1  # Raise it when the crop or the pooling changes.
LOADING = threading.Lock()  # transformers cannot build two models at once.


def embedding_set(name: str, source: str) -> FeatureSet[Lesion]:
    folder = backbone_folder(source)

    def embed(crops: list[np.ndarray]) -> list[dict[str, float]]:
        with LOADING:
            network = frozen(folder)
        vectors = network.embed(crops, with_middle=True).tolist()
        return [{str(at): value for at, value in enumerate(vector)} for vector in vectors]

    return network_set(name, weights_number(folder), Batches(outlined_crop, embed))


def network_set(name: str, weights: int, batches: Batches) -> FeatureSet[Lesion]:
    """Its version covers the weights, so other weights never feed an old model."""

    def features(lesion: Lesion) -> dict[str, float]:
        return batches.run([batches.prepare(lesion)])[0]

    return replace(lesion_set(name, _DEFINITION * 10**10 + weights, features), batches=batches)


@lru_cache(maxsize=4)
def frozen(folder: Path) -> Frozen:
    from automed.imaging.networks.backbone import Frozen

    return Frozen(folder)
