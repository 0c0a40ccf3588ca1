"""Networks as feature sets: a frozen backbone's embedding, and a fine-tuned network's classes."""

from __future__ import annotations

import hashlib
import tempfile
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from automed.imaging.extractor import Extractor
from automed.imaging.feature_set import Batches, FeatureSet
from automed.imaging.loading import region_set
from automed.imaging.networks.crops import (
    Preprocessing,
    crop,
    needs_more_than_mean_and_std,
    outlined_crops,
)
from automed.imaging.networks.hub import (
    Embedder,
    LazyEmbedder,
    backbone_folder,
    need_deep_extra,
    revision_of,
    weights_number,
)
from automed.imaging.region import Region
from automed.statistics.columns import Distance

_DEFINITION = 10**10  # Added to the version when the crop, scaling or pooling changes.

HEAD = "head.safetensors"
_NAME = "network"


@lru_cache(maxsize=16)
def _prepared(folder: Path, weights: int) -> tuple[int, int]:
    """The side of the crops, and the version. ``weights`` also covers the settings' file."""
    definition = _DEFINITION * needs_more_than_mean_and_std(folder)
    return Preprocessing.read(folder).side, definition + weights


def embedding_set(name: str, source: str, revision: str = "") -> FeatureSet[Region]:
    folder = backbone_folder(source, revision)
    side, version = _prepared(folder, weights_number(folder))

    def embed(crops: list[np.ndarray]) -> list[dict[str, float]]:
        by_plane = network.embed([plane for own in crops for plane in own], with_middle=True)
        ends = np.cumsum([len(own) for own in crops])[:-1]
        vectors = [own.mean(axis=0).tolist() for own in np.split(by_plane, ends)]
        return [{str(at): value for at, value in enumerate(vector)} for vector in vectors]

    network = frozen(folder)
    batches = Batches(partial(outlined_crops, side=side), embed)
    return replace(network_set(name, version, batches), revision=revision_of(source, folder))


def network_set(name: str, weights: int, batches: Batches) -> FeatureSet[Region]:
    """A feature set whose version depends on the weights, so a model refuses other weights."""

    def features(region: Region) -> dict[str, float]:
        return batches.run([batches.prepare(region)])[0]

    return replace(region_set(name, _DEFINITION + weights, features), batches=batches)


@lru_cache(maxsize=4)
def frozen(folder: Path) -> Embedder:
    return LazyEmbedder(partial(load_frozen, folder))


def load_frozen(folder: Path) -> Embedder:
    from automed.imaging.networks.backbone import FrozenBackbone

    return FrozenBackbone(folder)


@dataclass(frozen=True)
class TunedNetwork:
    """The files of a saved backbone and its head. They load on any device.

    The head has the class layer (``weight``, ``bias``) and the fields of a ``Distance``.
    """

    files: dict[str, bytes] = field(repr=False)

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls({path.name: path.read_bytes() for path in sorted(folder.iterdir())})

    def outputs(self, crops: list[np.ndarray]) -> list[dict[str, float]]:
        """Each class's uncalibrated probability, then the distance from the training images."""
        backbone, head = self._loaded
        vectors = backbone.embed(crops, with_middle=True).astype(float)
        return [_outputs(vector, head) for vector in vectors]

    @cached_property
    def features(self) -> FeatureSet:
        need_deep_extra()
        digest = hashlib.sha256()
        for content in self.files.values():
            digest.update(content)
        return network_set(_NAME, int(digest.hexdigest()[:8], 16), Batches(crop, self.outputs))

    @cached_property
    def _loaded(self) -> tuple[Embedder, dict[str, np.ndarray]]:
        from safetensors.numpy import load

        return LazyEmbedder(partial(_unpacked, self.files)), load(self.files[HEAD])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.files,)


def _unpacked(files: dict[str, bytes]) -> Embedder:
    # Windows cannot delete a file whose weights are still mapped into memory.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        return load_frozen(Path(folder))


def _outputs(embedding: np.ndarray, head: dict[str, np.ndarray]) -> dict[str, float]:
    last_layer = embedding[: head["weight"].shape[1]]
    probabilities = softmax(head["weight"] @ last_layer + head["bias"])
    distance = Distance(**{each.name: head[each.name] for each in fields(Distance)})
    named = {f"class_{at}": value for at, value in enumerate(probabilities.tolist())}
    return named | {"distance from the training images": float(distance(embedding[None])[0])}


@dataclass(frozen=True, kw_only=True)
class TunedExtractor(Extractor):
    network: TunedNetwork

    @classmethod
    def of(cls, network: TunedNetwork, reading: Extractor) -> Self:
        """An extractor for the network that uses the same manifest columns as ``reading``."""
        sets = ((network.features.name, network.features.version),)
        settings = {each.name: getattr(reading, each.name) for each in fields(Extractor)}
        return replace(cls(**settings, network=network), sets=sets, spacing=None, revisions=())

    def _feature_set(self, name: str) -> FeatureSet:
        return self.network.features
