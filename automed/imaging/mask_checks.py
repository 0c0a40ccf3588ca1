"""What is suspicious about a volume's mask or geometry. Such a row is measured, and flagged."""

from collections.abc import Mapping
from enum import StrEnum

import numpy as np
from scipy import ndimage

from automed.imaging.feature_set import Details
from automed.imaging.region import Image, Region

_AIR = -750  # Hounsfield units. Even most ground-glass nodules are denser.
_FEWEST_TO_COMPARE = 10
_FAR = 3.5  # In robust standard deviations (Iglewicz and Hoaglin, 1993).
_OTHER_VOLUME, _OTHER_SPACING = 5, 2  # The least factors from the median that count.
_RARE = 0.1


class Doubt(StrEnum):
    """The most serious come first."""

    AIR = "The mask lies in air or in aerated lung"
    OWN_SLICES = (
        "The mask has the scan's origin but fewer slices, and fills its first and last, so it may "
        "lie on the wrong slices"
    )
    NO_GEOMETRY = (
        "The scan states no position or spacing, unlike the others, so its sizes may be wrong"
    )
    VOLUME = "The region's volume is far from the others'"
    SPACING = "The voxel size is far from the others'"
    PIECES = "The mask is in several pieces"
    EDGE = "The mask touches the edge of the scan, which may cut it"


def doubts_about(region: Region, drawn: Image | None) -> tuple[Doubt, ...]:
    """``drawn`` is the mask on its own grid, if its file has one."""
    found = {Doubt.NO_GEOMETRY: region.image.is_bare}
    if region.mask is not None:
        inside = region.mask[region.box]
        ends = zip(region.box, region.mask.shape, strict=True)
        found |= {
            Doubt.AIR: np.mean(region.values[region.box][inside] < _AIR) > 0.5,
            Doubt.OWN_SLICES: drawn is not None and _has_only_its_slices(drawn, region.image),
            Doubt.PIECES: ndimage.label(inside, np.ones((3, 3, 3)))[1] > 1,
            Doubt.EDGE: any(side.start == 0 or side.stop == length for side, length in ends),
        }
    return tuple(doubt for doubt in Doubt if found.get(doubt))


def _has_only_its_slices(mask: Image, image: Image) -> bool:
    """As when a program saves the slices with tumour under the whole scan's header."""
    assert mask.origin is not None
    shape = np.array(image.values.shape)
    first = image.indices(mask.origin).round(1)
    last = image.indices(mask.positions(np.array(mask.values.shape) - 1)).round(1)
    is_at_corner = ((first == 0) | (first == shape - 1)).all()
    whole_axes = np.sum(np.abs(last - first) == shape - 1)
    return bool(is_at_corner and whole_axes == 2 and mask.values[0].any() and mask.values[-1].any())


def doubts_in_cohort(rows: Mapping[int, Details]) -> dict[int, list[Doubt]]:
    """Each row's own doubts, and those that only the other rows can show. The worst come first."""
    found = {number: set(details.doubts) for number, details in rows.items()}
    if all(Doubt.NO_GEOMETRY in own for own in found.values()):
        found = {number: own - {Doubt.NO_GEOMETRY} for number, own in found.items()}
    if len(rows) >= _FEWEST_TO_COMPARE and all(details.sides for details in rows.values()):
        sizes = np.log([[details.size or 1] for details in rows.values()])
        sides = np.log([sorted(details.sides) for details in rows.values()])
        numbers = np.array(list(rows))
        for doubt, logs, factor in (
            (Doubt.VOLUME, sizes, _OTHER_VOLUME),
            (Doubt.SPACING, sides, _OTHER_SPACING),
        ):
            for number in numbers[_are_outlying(logs, factor)]:
                found[number].add(doubt)
    ranked = {
        number: [each for each in Doubt if each in own] for number, own in found.items() if own
    }
    order = sorted(ranked, key=lambda number: [each not in ranked[number] for each in Doubt])
    return {number: ranked[number] for number in order}


def _are_outlying(logs: np.ndarray, factor: float) -> np.ndarray:
    """A second common protocol is no outlier."""
    gaps = np.abs(logs - np.median(logs, axis=0))
    limits = np.maximum(_FAR * 1.4826 * np.median(gaps, axis=0), np.log(factor))
    are_far = (gaps > limits + 1e-6).any(axis=1)
    return are_far & (are_far.mean() <= _RARE)
