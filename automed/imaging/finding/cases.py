"""What a folder was found to hold: scans and masks, and which of them are one patient's."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from automed.imaging.manifest import SERIES_MARK
from automed.imaging.region import Image

_MOST_HOSPITALS = 20
_FEW_PATIENTS, _MOST_VISITS = 5, 3


@dataclass(eq=False)
class Found:
    """A scan or a mask.

    Attributes
    ----------
    path : PurePosixPath
        Its file, or the folder of its slices, from the root.
    name : str
        What it shows: a series' description, or the part of a file's name that is no id.
    grid : Image, optional
        Its voxels' places, without their values.
    series : str
        Its UID, if its folder holds other series too.
    regions : list of str
        The names of a mask's regions.
    drawn_on : Found, optional
        The one scan that a mask is known to belong to.
    """

    path: PurePosixPath
    name: str = ""
    grid: Image | None = None
    modality: str = ""
    patient: str = ""
    series: str = ""
    regions: list[str] = field(default_factory=list)
    drawn_on: "Found | None" = None

    @property
    def cell(self) -> str:
        return SERIES_MARK.join(filter(None, [self.path.as_posix(), self.series]))


@dataclass(eq=False)
class Case:
    """One examination. ``place`` has the names of its folders, from the root.

    ``others`` are further series on which its masks could be laid.
    """

    place: tuple[str, ...]
    scans: list[Found]
    masks: list[Found]
    others: list[Found] = field(default_factory=list)

    @property
    def stated_patient(self) -> str:
        return self.scans[0].patient


def patient_level(places: Sequence[tuple[str, ...]]) -> int:
    """The depth of the folders that name patients, and not their hospitals or their visits.

    >>> patient_level([("A", "P1", "CT"), ("A", "P2", "CT"), ("B", "P3", "CT")])
    1
    """
    counts = [len(set(names)) for names in zip(*places, strict=False)] or [0]
    for level, count in enumerate(counts):
        has_few_each = count >= _FEW_PATIENTS and len(places) <= _MOST_VISITS * count
        if count > _MOST_HOSPITALS or has_few_each:
            return level
    return counts.index(max(counts))
