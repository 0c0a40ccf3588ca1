"""The column that names each row's hospital."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from automed.data.audit.rows import MAJORITY, within
from automed.data.samples import UNKNOWN_SITE
from automed.errors import InputError
from automed.questions import Question
from automed.tables.cells import as_text, mapped, matches, spelling_key, usual_spellings
from automed.tables.levels import is_degree
from automed.tables.names import listing, words

_OWN_NUMBERING = 0.3  # Of a site's ids, this share at other sites is more than referrals explain.
_HOSPITAL = (
    r"hospital|h[oô]pital|ospedale|krankenhaus|klinikum|klinik|ziekenhuis|szpital|hastane|clinic"
    r"|institution|institute|cent(er|re|ro)|centrum|zentrum|医院|中心|병원|病院|больница"
)
_SUFFIX = r"( ?(id|no|nr|number|code|name))?"
_PLAIN = re.compile(
    rf"((study|trial|source|treating|recruiting|medical|clinical|info) )?({_HOSPITAL}){_SUFFIX}"
    rf"|(study|trial|source|scan|imaging|acquisition|hospital) site{_SUFFIX}|site (id|no|number)"
)
_UNCLEAR = re.compile(rf"(site|sitio|sede|standort|cohort){_SUFFIX}")
_NAMES_HOSPITAL = r"hospital|h[oô]pital|ospedale|krankenhaus|klinikum|ziekenhuis|医院|병원|病院"
_CODE = re.compile(r".*\d.*|[A-Z]{1,6}|\w|(?i:site|cent(er|re))[ _-]?\w")
_BODY = (
    r"tong|zunge|l[ae]ngu|tonsil|am[iy]gdal|[fh]ar[iy]n|lar[iy]n|glott?i|\boral|mouth|palat|sinus"
    r"|neck|brain|frontal|temporal|lung|pulm|poumon|lobe|breast|mamma|liver|leber|pancrea|stomach"
    r"|gastri|sophag|\bcolon\b|rect[ua]|sigmoid|kidney|renal|bladder|prostat|cervi|ovar|skin|bone"
    r"|femur|tibia|trunk|limb|extremit|pelvi|abdom|\b(left|right|upper|lower|proximal|distal)\b"
)

_FEWEST_SHARED_IDS = 5  # Fewer may be referred patients, however small the site.
_ROWS_A_SITE = 8  # On average. A column with smaller groups is more likely a patient's number.
_FEW_SITES = 3  # So many are allowed even in a tiny table.
_PLACES_SHOWN = 4

_SITES_SHOWN = 10


def find_site(table: pd.DataFrame, taken: set[str]) -> str | None:
    """The column whose heading and values both plainly name hospitals."""
    for name in table.columns:
        is_named = name not in taken and _PLAIN.fullmatch(words(name))
        if is_named and _divides(table[name]) and _are_hospitals(name, site_names(table[name])):
            return name
    return None


def _are_hospitals(heading: str, sites: np.ndarray) -> bool:
    """Whether the values are codes or proper names. A centre may also be necrotic or solid."""
    names = set(sites) - {UNKNOWN_SITE}
    if names == {"0", "1"}:  # Admitted or not.
        return False
    if all(_CODE.fullmatch(name) or _names_a_hospital(name) for name in names):
        return True
    is_unmistakable = not re.search(r"cent|zentr|[ck]lini[ck]\b|中心", words(heading))
    return is_unmistakable and not any(map(_describes, names))


def _describes(value: str) -> bool:
    """Whether a value says how much, or what kind of hospital."""
    return is_degree(value) or (value.islower() and bool(re.search(_NAMES_HOSPITAL, value)))


def _names_a_hospital(value: str) -> bool:
    """With a capital, unlike "other hospital"."""
    return bool(re.search(_NAMES_HOSPITAL, value, re.IGNORECASE)) and not value.islower()


def site_questions(table: pd.DataFrame, names: list[str], source: str) -> Iterator[Question]:
    """Ask about the first of these features that may name hospitals, by its heading or values."""
    first = table.iloc[0][names].dropna()
    by_values = set(first.index[matches(as_text(first), _NAMES_HOSPITAL)])
    for name in names:
        by_heading = _PLAIN.fullmatch(words(name)) or _UNCLEAR.fullmatch(words(name))
        if not ((by_heading or name in by_values) and _divides(table[name])):
            continue
        places = sorted(set(site_names(table[name])) - {UNKNOWN_SITE})
        in_body = np.mean([bool(re.search(_BODY, place, re.IGNORECASE)) for place in places])
        if (by_heading and in_body <= MAJORITY) or all(map(_names_a_hospital, places)):
            yield Question(
                f"In {source}, column '{name}' ({listing(places, _PLACES_SHOWN)}) may name "
                "hospitals, and then patients should be compared within each.",
                {"site": name},
                f'If it describes the patient, use --keep "{name}".',
            )
            return


def site_names(column: pd.Series) -> np.ndarray:
    cells = as_text(column)
    usual = usual_spellings(cells)
    names = mapped(cells, lambda text: usual[spelling_key(text)]).fill_null(UNKNOWN_SITE)
    return names.to_numpy(zero_copy_only=False)


def at_site(table: pd.DataFrame, column: str, site: str, source: str) -> np.ndarray:
    """Which rows ``--test-site`` holds out."""
    sites = site_names(table[column])
    names = sorted(set(sites))
    held = np.isin(sites, [name for name in names if spelling_key(name) == spelling_key(site)])
    if held.all() or not held.any():
        raise InputError(
            f"--test-site {site} must be one of two or more sites, but column '{column}' of "
            f"{source} holds {listing(names, _SITES_SHOWN)}."
        )
    return held


def by_site(key: np.ndarray, sites: np.ndarray | None) -> np.ndarray:
    """A key in which equal ids at different sites differ."""
    if sites is None:
        return key
    local = within(key, pd.factorize(sites)[0])
    return np.where(key < 0, -1, np.unique(local, return_inverse=True)[1])


def often_shared(key: np.ndarray, sites: np.ndarray) -> bool:
    """Whether so many of some site's ids occur elsewhere that it may have its own numbering."""
    known = pd.DataFrame({"id": key, "site": sites}).query("id >= 0").drop_duplicates()
    shared = known["id"].duplicated(keep=False).groupby(known["site"]).agg(["mean", "sum"])
    return bool(((shared["mean"] >= _OWN_NUMBERING) & (shared["sum"] >= _FEWEST_SHARED_IDS)).any())


def _divides(column: pd.Series) -> bool:
    """Whether a column makes a few groups. "Hospital number" or "centre" in mm do not."""
    cells = as_text(column)
    is_amount = matches(cells, r"^-?\d*[.,]\d+$|^(yes|no|true|false)$").any()
    return (
        2 <= len(usual_spellings(cells)) <= max(len(column) / _ROWS_A_SITE, _FEW_SITES)
        and not is_amount
    )
