"""The named regions of a mask, and how their names are compared."""

import re
from collections.abc import Iterable
from typing import NamedTuple

ALTERNATIVES = "|"  # Stands between several spellings of one region.


def name_key(name: str) -> str:
    """
    >>> name_key("GTV-1") == name_key("gtv_1") == name_key("Gtv 1")
    True
    """
    return re.sub(r"[\s_-]", "", name.casefold())


def separate_regions(text: str, held: Iterable[Iterable[str]]) -> list[str]:
    """The regions that ``--region`` lists, given the names that each mask holds.

    Names with commas between are spellings of one region, unless most masks hold several of them.

    >>> separate_regions("GTV,gtv1", [["GTV", "Lung"], ["GTV-1"]])
    ['GTV|gtv1']
    >>> separate_regions("GTV,Lung", [["GTV", "Lung"]]), separate_regions("1,2", [])
    (['GTV', 'Lung'], ['1', '2'])
    """
    words = [word.strip() for word in text.split(",") if word.strip()]
    if len(words) < 2 or ALTERNATIVES in text or re.fullmatch(r"[\d\s,+]+", text):
        return words
    counts = []
    for names in held:
        keys = set(map(name_key, names))
        if name_key(text) in keys:
            return [text]
        counts.append(len(keys & set(map(name_key, words))))
    if 2 * sum(count > 1 for count in counts) > sum(count > 0 for count in counts):
        return words
    return [ALTERNATIVES.join(words)]


class Segment(NamedTuple):
    number: int
    name: str = ""
    layer: int = 0

    def __str__(self) -> str:
        if self.name:
            return f"{self.name} ({self.number})"
        return str(self.number)


def segments_of(header: dict[str, str]) -> list[Segment]:
    """Those in a 3D Slicer file's header.

    Old files state neither label nor layer: each segment then has a layer of its own.
    """
    segments: list[Segment] = []
    numbers = (re.fullmatch(r"Segment(\d+)_Name", key) for key in header)
    for key in (f"Segment{n}" for n in sorted(int(each[1]) for each in numbers if each)):
        label = header.get(f"{key}_LabelValue", 1)
        layer = header.get(f"{key}_Layer", len(segments))
        segments.append(Segment(int(label), header[f"{key}_Name"], int(layer)))
    return segments
