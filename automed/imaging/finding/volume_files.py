"""NIfTI, NRRD and MetaImage files: which are masks, and which scans they belong to.

The voxels tell a mask from a scan. The words that two paths share, and that few others have, tell
whose they are. Their geometry must agree.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from automed.errors import InputError
from automed.imaging.finding.cases import Case, Found
from automed.imaging.io.segmentations import region_names
from automed.imaging.io.volumes import first_slice, read_volume_file
from automed.imaging.region import Image, whole_labels

VOLUME_SUFFIX = re.compile(r"(\.seg)?\.(nii(\.gz)?|nrrd|nhdr|mh[ad]|hdr|dcm)$", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]+")
_CHANNEL = re.compile(r"(?<=_)\d{4}$")  # In nnU-Net's folders of images.
_MORE_THAN_ONE_PATIENT, _MOST_SEQUENCES = 3, 6
_RAREST = 3  # So many of a mask's words find the scans to compare it with.

Words = frozenset[str]


def volume_file(root: Path, path: PurePosixPath) -> tuple[Found, bool] | None:
    """The file, and whether it is a mask. Of most scans, the first slice is enough to tell."""
    if (grid := first_slice(root / path)) is None:
        return None
    regions = region_names(root / path)
    is_mask = bool(regions) or (
        _has_labels(grid.values[0])
        and _has_labels(read_volume_file(root / path, False).image.values)
    )
    grid = replace(grid, values=np.broadcast_to(False, grid.values.shape))
    return Found(path, grid=grid, regions=regions), is_mask


def _has_labels(values: np.ndarray) -> bool:
    """Whether the values are whole numbers from 0, of which most equal their neighbour."""
    flat = values.ravel()
    if flat.min() < -0.5:
        return False
    marked = np.flatnonzero(flat[:-1] > 0.5)
    labels = whole_labels(flat[marked])
    if not len(marked):
        return not whole_labels(flat.max(keepdims=True)).item() % 1
    is_level = np.mean(flat[marked] == flat[marked + 1]) >= 0.5 or np.ptp(labels) == 0
    return bool(is_level and not (labels % 1).any())


def _names(path: PurePosixPath) -> list[str]:
    folders = [name.replace("imagesTs", "imagesTr") for name in path.parts[:-1]]
    return [*folders, VOLUME_SUFFIX.sub("", path.name)]


def _words(path: PurePosixPath) -> Words:
    """Each word and long number, and each beginning of a name, which keeps their order."""
    names = _names(path)
    if path.parent.name.startswith("imagesT"):
        names[-1] = _CHANNEL.sub("", names[-1])
    found = set()
    for name in map(str.casefold, names):
        words = _WORD.findall(name)
        found |= {*words, *re.findall(r"\d{3,}", name)}
        found |= {" ".join(words[:count]) for count in range(2, len(words) + 1)}
    return frozenset(found)


@dataclass(eq=False)
class _Group:
    words: Words  # Those that all its files have.
    scans: list[Found]
    masks: list[Found]


def paired(scans: list[Found], masks: list[Found]) -> tuple[list[Case], list[PurePosixPath]]:
    """Every scan in a case, and the masks that belong to none."""
    words = {each: _words(each.path) for each in (*scans, *masks)}
    groups = _without_strangers(_around_masks(scans, masks, words), words)
    if len(groups) < 2 and min(len(scans), len(masks)) >= _MORE_THAN_ONE_PATIENT:
        return _by_whole_names(scans, masks) or _one_case_each(groups, scans, masks, words)
    return _one_case_each(groups, scans, masks, words)


def _one_case_each(
    groups: list[_Group], scans: list[Found], masks: list[Found], words: dict[Found, Words]
) -> tuple[list[Case], list[PurePosixPath]]:
    used = {each for group in groups for each in (*group.scans, *group.masks)}
    roles = {word for group in groups for scan in group.scans for word in words[scan] - group.words}
    unmasked = defaultdict(list)
    for scan in (scan for scan in scans if scan not in used):
        unmasked[words[scan] - roles].append(scan)
    groups += [_Group(shared, own, []) for shared, own in unmasked.items()]
    everywhere = Words.intersection(*(words[scan] for scan in scans))
    cases = [_case(group, everywhere) for group in _joined_by_folder(groups)]
    return cases, [mask.path for mask in masks if mask not in used]


def _around_masks(
    scans: list[Found], masks: list[Found], words: dict[Found, Words]
) -> list[_Group]:
    """A mask's group has the scans that share most with it.

    A mask whose own scan is absent shares only its hospital's words, which other groups have too.
    """
    counts = Counter(word for each in words.values() for word in each)
    with_word = defaultdict(list)
    for scan in scans:
        for word in words[scan]:
            with_word[word].append(scan)
    groups: dict[Words, _Group] = {}
    for mask in masks:
        rare = sorted(words[mask] & with_word.keys(), key=lambda word: (counts[word], word))
        near = list(dict.fromkeys(scan for word in rare[:_RAREST] for scan in with_word[word]))
        shared = {scan: words[scan] & words[mask] for scan in near or scans}
        best = max(shared.values(), key=lambda each: math.fsum(1 / counts[word] for word in each))
        own = [scan for scan in shared if shared[scan] >= best]
        group = groups.setdefault(best, _Group(best, own, []))
        group.masks.append(mask)
        if len(own) == 1:
            mask.drawn_on = own[0]
    narrowest: dict[Found, Words] = {}
    for group in sorted(groups.values(), key=lambda group: len(group.scans), reverse=True):
        narrowest |= dict.fromkeys(group.scans, group.words)
    for wider in [
        each for each in groups.values() if any(narrowest[s] != each.words for s in each.scans)
    ]:
        del groups[wider.words]
        if len(owners := {narrowest[scan] for scan in wider.scans} - {wider.words}) == 1:
            owner = groups.get(owners.pop())
            if owner and owner.scans[0].path.parent == wider.masks[0].path.parent:
                owner.masks += wider.masks
    return list(groups.values())


def _without_strangers(groups: list[_Group], words: dict[Found, Words]) -> list[_Group]:
    """A lone mask of B/2 is not that of a lone scan of A/2: both have words that name others."""
    naming = {word for group in groups for word in group.words}
    own = {
        group: [
            Words.intersection(*(words[each] for each in files)) - group.words
            for files in (group.scans, group.masks)
        ]
        for group in groups
    }
    counts = Counter(word for sides in own.values() for side in sides for word in side)
    naming -= {word for word, count in counts.items() if 2 * count > len(groups)}
    return [group for group in groups if not all(side & naming for side in own[group])]


def _by_whole_names(
    scans: list[Found], masks: list[Found]
) -> tuple[list[Case], list[PurePosixPath]] | None:
    """For names without separators, such as P1mask: without their common ending, or by number."""
    names = _without_ending(scans) | _without_ending(masks)
    numbers = {each: tuple(map(int, re.findall(r"\d+", name))) for each, name in names.items()}
    for key in (names, numbers):
        by_key = {key[scan]: scan for scan in scans}
        lone = [mask.path for mask in masks if key[mask] not in by_key]
        if len(by_key) == len(scans) and 2 * len(lone) < len(masks):
            cases = {scan: Case((*scan.path.parts[:-1], names[scan]), [scan], []) for scan in scans}
            for mask in (mask for mask in masks if key[mask] in by_key):
                cases[by_key[key[mask]]].masks.append(mask)
            return list(cases.values()), lone
    if len(scans) > _MOST_SEQUENCES:
        raise InputError(
            f"The names of the masks, such as {masks[0].path}, do not show which scan each belongs "
            "to. Put each patient's files in a folder of their own, or write a manifest."
        )
    return None


def _without_ending(files: list[Found]) -> dict[Found, str]:
    names = [_names(each.path)[-1] for each in files]
    endings = (names[0][at:] for at in range(len(names[0])) if not names[0][at].isdigit())
    ending = next((each for each in endings if all(name.endswith(each) for name in names)), "")
    return {each: name.removesuffix(ending) for each, name in zip(files, names, strict=True)}


def _joined_by_folder(groups: list[_Group]) -> list[_Group]:
    """Where each patient has a folder with the same names in it, those names are sequences."""
    by_folder = defaultdict(list)
    for group in groups:
        by_folder[group.scans[0].path.parent].append(group)
    roles = [
        tuple(
            word
            for word in _WORD.findall(_names(group.scans[0].path)[-1].casefold())
            if word not in _words(folder)
        )
        for folder, own in by_folder.items()
        for group in own
    ]
    recurring = [
        role for role, count in Counter(roles).items() if count > max(len(by_folder) / 2, 1)
    ]
    are_words = all(re.search(r"[^\W\d]", "".join(role)) for role in recurring)
    is_common = 2 * sum(role in recurring for role in roles) > len(roles)
    if not (are_words and is_common and len(recurring) <= 2 * len(by_folder)):
        return groups
    return [
        _Group(
            _words(folder),
            [scan for group in own for scan in group.scans],
            [mask for group in own for mask in group.masks],
        )
        for folder, own in by_folder.items()
    ]


def _case(group: _Group, everywhere: Words) -> Case:
    for each in (*group.scans, *group.masks):
        own = [
            w
            for name in _names(each.path)
            for w in _WORD.findall(name)
            if w.casefold() not in group.words
        ]
        if each.path.parent.name.startswith("imagesT"):
            each.name = "".join(_CHANNEL.findall(_names(each.path)[-1]))
        each.name = each.name or "_".join([w for w in own if w.casefold() not in everywhere] or own)
    scans = _fitting(group.scans, group.masks)
    spans = (_span(name, group.words) for name in _names(scans[0].path))
    others = [scan for scan in group.scans if scan not in scans]
    return Case(tuple(filter(None, spans)), scans, group.masks, others)


def _span(name: str, words: Words) -> str:
    """The part of a name from the first to the last of these words."""
    found = [each for each in _WORD.finditer(name) if each[0].casefold() in words]
    found = found or [each for each in re.finditer(r"\d+", name) if each[0] in words]
    if not found:
        return ""
    return name[found[0].start() : found[-1].end()]


def _fitting(scans: list[Found], masks: list[Found]) -> list[Found]:
    """The scans that a mask lies in. Of DICOM series, those with a mask's own voxels come first."""
    grids = [mask.grid for mask in masks if mask.grid]
    placed = [(scan, scan.grid) for scan in scans if scan.grid]
    same = [
        scan
        for scan, grid in placed
        if scan.modality and any(has_voxels_of(grid, g) for g in grids)
    ]
    return same or [scan for scan, grid in placed if _meets_any(grid, grids)] or scans


def has_voxels_of(first: Image, second: Image) -> bool:
    ours, theirs = (sorted(each.spacing or ()) for each in (first, second))
    return np.allclose(ours, theirs, rtol=0.01) and _meets_any(first, [second])


def _meets_any(grid: Image, others: Iterable[Image]) -> bool:
    low, high = _extent(grid)
    return any((start < high).all() and (low < end).all() for start, end in map(_extent, others))


def _extent(grid: Image) -> tuple[np.ndarray, np.ndarray]:
    reaches = grid.steps * np.array(grid.values.shape)[:, None]
    return grid.origin + reaches.clip(None, 0).sum(axis=0), grid.origin + reaches.clip(0).sum(
        axis=0
    )
