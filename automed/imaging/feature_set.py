"""The contract that every feature set fulfils, and the registry of sets by name."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Generic, TypeVar

from automed.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    from matplotlib.axes import Axes

Sample = TypeVar("Sample")

# Import paths, so that naming one set does not load the libraries of the others.
FEATURE_SETS = {
    "radiomics": "automed.imaging.radiomics.general:RADIOMICS",
    "mammography": "automed.imaging.radiomics.mammography:MAMMOGRAPHY",
    "thyroid": "automed.imaging.radiomics.thyroid:THYROID",
    "cranial": "automed.imaging.cranial:CRANIAL",
    "cranial-paper": "automed.imaging.cranial:CRANIAL_PAPER",
}


@dataclass(frozen=True)
class Case:
    """One manifest row with the extraction's settings: all that features may depend on."""

    image: Path | bytes  # A file or a folder, known to exist, or an upload's content.
    mask: Path | str | None = None  # A file, or polygons as JSON text.
    spacing: float | None = None  # The side of a pixel, from a manifest column.
    up: str | None = None  # The axes of a surface scan as the user typed them; None if not given.
    front: str | None = None


@dataclass(frozen=True)
class FeatureSet(Generic[Sample]):
    """How a case becomes numbers.

    ``load`` and ``features`` raise ``InputError`` for a case that they cannot use. It is listed
    with its row and file, and the other rows go on. Sets that have the same ``load`` function
    share one loaded sample.
    """

    name: str
    version: int  # Raise it whenever a value changes: caches and exported models depend on it.
    load: Callable[[Case], Sample]
    features: Callable[[Sample], dict[str, float]]  # Same keys, same order, for every sample.
    draw: Callable[[Sample, Axes], None]  # One tile of the preview.
    content: Callable[[Sample], np.ndarray]  # Decoded pixels or points; equal ones mark copies.


def feature_set(name: str) -> FeatureSet:
    if name not in FEATURE_SETS:
        raise InputError(
            f"There is no feature set {name!r}. Choose from {', '.join(FEATURE_SETS)}."
        )
    return resolve_name(FEATURE_SETS[name])
