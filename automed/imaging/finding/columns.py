"""From the cases of a folder to a manifest's columns, with what is left in doubt."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from automed.errors import InputError
from automed.imaging.finding.cases import Case, Found, patient_level
from automed.imaging.finding.volume_files import has_voxels_of
from automed.imaging.io.region_names import ALTERNATIVES, name_key, separate_regions
from automed.imaging.manifest import numbered
from automed.tables.names import counted, listing

Candidates = dict[str, list[list[Found]]]  # By column and case. One is right, and several a doubt.

_NAMES_SHOWN = 15


def name_columns(cases: list[Case], root_name: str) -> pd.DataFrame:
    """Each case's ``patient``, their folder if it has another name, and the ``folder`` above."""
    places = [case.place for case in cases]
    level = patient_level(places)
    own = ["".join(place[level : level + 1]) for place in places]
    stated = [case.stated_patient for case in cases]
    # An anonymiser may give everyone one id.
    is_stated = all(stated) and 2 * len(set(stated)) > len(set(own))
    table = numbered([{"patient": name or root_name} for name in (stated if is_stated else own)])
    if is_stated and own != stated and len(set(own)) >= len(set(stated)) > 1:
        table["patient_folder"] = own
    elif is_stated and own != stated:
        level += 1
    above = ["/".join(place[:level]) for place in places]
    if len(set(above)) > 1:
        shared = len(_common_start(places))
        table["folder"] = ["".join(place[shared : shared + 1]) for place in places]
    visits = ["/".join(place[level + 1 :]) for place in places]
    if table["patient"].duplicated().any() and len(set(visits)) > 1:
        table["visit"] = visits
    return table


def _common_start(places: list[tuple[str, ...]]) -> list[str]:
    start = []
    for names in zip(*places, strict=False):
        if len(set(names)) > 1:
            break
        start.append(names[0])
    return start


def scan_candidates(cases: list[Case], series: str | None) -> Candidates:
    """The series that were asked for, or else the sequences that most cases have."""
    if series:
        words = [word.strip() for word in series.split(",") if word.strip()]
        found = {word: [_named([*c.scans, *c.others], word) for c in cases] for word in words}
        for word in (word for word in words if not any(found[word])):
            names = counts_text([each.name for each in (*c.scans, *c.others)] for c in cases)
            raise InputError(f"No series is called {word!r}. Give --series one of {names}.")
        return _as_columns("image", found)
    usual = _usual_names([case.scans for case in cases])
    # An export has many series that nobody wants, so a mask must show which are meant.
    are_meant = any(
        not case.scans[0].modality or any(mask.drawn_on or mask.grid for mask in case.masks)
        for case in cases
    )
    if len(usual) > 1 and are_meant:
        return _as_columns(
            "image", {name: [_same_name(c.scans, name) for c in cases] for name in usual}
        )
    return {"image": [_likeliest(case, usual) for case in cases]}


def _likeliest(case: Case, usual: list[str]) -> list[Found]:
    grids = [mask.grid for mask in case.masks if mask.grid]
    scans = [s for s in case.scans if s.grid and any(has_voxels_of(s.grid, g) for g in grids)]
    scans = scans or case.scans
    if len(usual) == 1:
        return _same_name(scans, usual[0]) or scans
    return scans


def mask_candidates(cases: list[Case], scans: Candidates, region: str | None) -> Candidates:
    """One mask for all sequences, one for each, or a file for each region that was asked for."""
    if not any(case.masks for case in cases):
        return {}
    masks = [case.masks for case in cases]
    regions = separate_regions(region or "", ([mask.name for mask in own] for own in masks))
    by_file = {each: [_same_name(own, each) for own in masks] for each in regions}
    if len(regions) > 1 and all(map(any, by_file.values())):
        return _as_columns("mask", by_file)
    masks = [_holding(own, ALTERNATIVES.join(regions)) or own for own in masks]
    by_scan = {
        column.replace("image", "mask", 1): [
            [mask for mask in own if mask.drawn_on in chosen]
            for own, chosen in zip(masks, by_case, strict=True)
        ]
        for column, by_case in scans.items()
    }
    if all(2 * sum(map(bool, by_case)) > len(cases) for by_case in by_scan.values()):
        return {
            column: [
                own or [m for m in every if not m.drawn_on]
                for own, every in zip(by_case, masks, strict=True)
            ]
            for column, by_case in by_scan.items()
        }
    return {"mask": masks}


def _holding(masks: list[Found], region: str) -> list[Found]:
    """The masks that have the first of these spellings that any has."""
    for key in map(name_key, filter(None, re.split(r"[|+]", region))):
        if found := [m for m in masks if key in map(name_key, m.regions or [m.name])]:
            return found
    return []


def _usual_names(by_case: list[list[Found]]) -> list[str]:
    spelled = {name_key(each.name): each.name for own in by_case for each in own}
    counts = Counter(key for own in by_case for key in {name_key(each.name) for each in own})
    return [spelled[key] for key in sorted(counts) if 2 * counts[key] > len(by_case)]


def _same_name(found: list[Found], spellings: str) -> list[Found]:
    for key in map(name_key, spellings.split(ALTERNATIVES)):
        if same := [each for each in found if name_key(each.name) == key]:
            return same
    return []


def _named(scans: list[Found], spellings: str) -> list[Found]:
    """By the whole description, or else by the modality, or else by a part of the description."""
    keys = [name_key(each) for each in spellings.split(ALTERNATIVES)]
    return (
        _same_name(scans, spellings)
        or [scan for scan in scans if name_key(scan.modality) in keys]
        or [scan for scan in scans if any(key in name_key(scan.name) for key in keys)]
    )


def _as_columns(kind: str, by_name: Candidates) -> Candidates:
    if len(by_name) == 1:
        return dict(zip([kind], by_name.values(), strict=True))
    return {
        f"{kind}_" + re.sub(r"\W+", "_", name.partition(ALTERNATIVES)[0]).strip("_"): by_case
        for name, by_case in by_name.items()
    }


def counts_text(names_by_case: Iterable[Iterable[str]]) -> str:
    """
    >>> counts_text([["GTV", "Lung"], ["Lung"]])
    'Lung (2), GTV (1)'
    """
    counts = Counter(name for names in names_by_case for name in dict.fromkeys(names) if name)
    return listing((f"{name} ({count:,})" for name, count in counts.most_common()), _NAMES_SHOWN)


def irregular(candidates: Candidates, patients: Sequence[str]) -> Iterator[str]:
    """Who lacks a column's file, and whose has another name than most."""
    for column, by_case in candidates.items():
        named = list(zip(patients, by_case, strict=True))
        if lacking := [patient for patient, own in named if not own]:
            yield f"No {column} was found for {listing(lacking)}."
        chosen = [
            (patient, own[0]) for patient, own in named if len(own) == 1 and not own[0].regions
        ]
        for usual in _usual_names([[each] for _, each in chosen]):
            odd = [
                f"{p} ({each.name})" for p, each in chosen if name_key(each.name) != name_key(usual)
            ]
            if odd:
                yield f"Check the {column} of {listing(odd)}: most are called {usual}."


def doubts(candidates: Candidates, patients: Sequence[str]) -> list[str]:
    """A sentence for each column in which some patients have several candidates."""
    sentences = []
    for column, by_case in candidates.items():
        unclear = [(name, own) for name, own in zip(patients, by_case, strict=True) if len(own) > 1]
        if not unclear:
            continue
        what, flag = "series", "--series"
        if column.startswith("mask"):
            what, flag = "masks", "--region"
        names = [[each.name for each in own] for _, own in unclear]
        who = f"{counted(len(unclear), 'patient')} ({listing(name for name, _ in unclear)})"
        sentence = f"For {who}, several {what} fit: {counts_text(names)}."
        if any(len(set(own)) > 1 for own in names) and not unclear[0][1][0].regions:
            first = Counter(name for own in names for name in own).most_common(1)[0][0]
            sentence += f' Choose by name, as in {flag} "{first}".'
        sentences.append(sentence)
    return sentences
