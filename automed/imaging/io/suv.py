"""PET values as standardised uptake (SUV) by body weight, by QIBA's rules.

Where a header leaves it open, the series is refused with the name of the field: a wrong SUV would
look like any other number.
"""

from collections.abc import Sequence
from datetime import datetime, time, timedelta
from typing import NamedTuple

import numpy as np
from pydicom import Dataset
from pydicom.valuerep import DT

from automed.errors import InputError
from automed.imaging.feature_set import Note
from automed.imaging.io.attributes import number


class _Private(NamedTuple):
    """A maker's own field. Its block may stand anywhere in the group, under the creator's name."""

    group: int
    creator: str
    element: int


_PHILIPS_SUV = _Private(0x7053, "Philips PET Private Group", 0x00)
_PHILIPS_ACTIVITY = _PHILIPS_SUV._replace(element=0x09)
_SCAN_START = {
    "GE": _Private(0x0009, "GEMS_PETD_01", 0x0D),
    "SIEMENS": _Private(0x0071, "SIEMENS MED PT", 0x22),
}
_FIRST_BLOCK = 0x10
_DAY = 86400
_EARLY = 600  # Seconds by which a scan may start before the injection.
_SAME_TIME = 60  # Seconds.
_MOST_HALF_LIVES = 10


def suv_factors(slices: Sequence[Dataset]) -> np.ndarray:
    """What to multiply each slice's rescaled values by."""
    corrections = slices[0].get("CorrectedImage")
    if corrections and "ATTN" not in corrections:
        raise _refusal("it is not corrected for attenuation (CorrectedImage)")
    starts = [_time(one, "AcquisitionDate", "AcquisitionTime") for one in slices]
    earliest = min(filter(None, starts), default=None)
    return np.array([_factor(one, earliest) for one in slices])


def suv_notes(header: Dataset) -> list[Note]:
    """A note if the conversion needed more than the plain fields in their usual places."""
    fields = {"PHILIPS": _PHILIPS_SUV, **_SCAN_START}
    is_moved = (field := fields.get(_vendor(header))) and _block(header, field) != _FIRST_BLOCK
    plain = _parsed(_tracer(header).get("RadiopharmaceuticalStartDateTime"))
    is_timed = header.get("Units") != "GML" and header.get("DecayCorrection") != "ADMIN"
    if is_moved or (is_timed and plain and plain != _stated_injection(header)):
        return [Note.PET_HEADER]
    return []


def _factor(header: Dataset, earliest: datetime | None) -> float:
    units = header.get("Units")
    if units == "GML":
        kind = header.get("SUVType") or "BW"
        if kind == "BW":
            return 1
        return _weight(header) / _reference_mass(header, kind)
    if units == "BQML":
        return _per_becquerel(header, earliest)
    if units == "CNTS" and _vendor(header) == "PHILIPS":
        if factor := float(_private(header, _PHILIPS_SUV) or 0):
            return factor
        if factor := float(_private(header, _PHILIPS_ACTIVITY) or 0):
            return factor * _per_becquerel(header, earliest)
    named = {"CNTS": "counts (CNTS)", "CM2ML": "SUV by body surface (CM2ML)", None: "not stated"}
    raise _refusal(f"its Units are {named.get(units or None, 'neither BQML nor GML')}")


def _reference_mass(header: Dataset, kind: str) -> float:
    """The lean or ideal mass in kg by which the scanner normalised."""
    weight = _weight(header)
    height = _stated(header, "PatientSize")
    if height < 3:
        height *= 100
    squared = (weight / height) ** 2
    index = weight / (height / 100) ** 2
    lean_woman = 1.07 * weight - 148 * squared
    masses = {
        "LBM": (1.1 * weight - 120 * squared, lean_woman),
        "LBMJAMES128": (1.1 * weight - 128 * squared, lean_woman),
        "LBMJANMA": (9270 * weight / (6680 + 216 * index), 9270 * weight / (8780 + 244 * index)),
        "IBW": (48 + 1.06 * (height - 152), 45.5 + 0.91 * (height - 152)),
    }
    if kind not in masses:
        raise _refusal("its SUVType is not by body weight, lean mass or ideal weight")
    man, woman = masses[kind]
    by_sex = {"M": man, "F": woman, "O": (man + woman) / 2}
    if header.get("PatientSex") not in by_sex:
        raise _refusal("it lacks PatientSex")
    return by_sex[header.PatientSex]


def _per_becquerel(header: Dataset, earliest: datetime | None) -> float:
    tracer = _tracer(header)
    dose = _stated(tracer, "RadionuclideTotalDose")
    # No dose is this small in Bq, so it is in MBq.
    if dose < 1e4:
        dose *= 1e6
    if header.get("DecayCorrection") != "ADMIN":
        half_life = _stated(tracer, "RadionuclideHalfLife")
        moment = _moment_of_values(header, earliest, half_life)
        dose /= 2 ** (_since_injection(header, moment, half_life) / half_life)
    return 1000 * _weight(header) / dose


def _moment_of_values(header: Dataset, earliest: datetime | None, half_life: float) -> datetime:
    """The time at which the activity was as the slice states it."""
    correction = header.get("DecayCorrection")
    vendor = _vendor(header)
    if correction not in ("START", "NONE"):
        raise _refusal("it lacks DecayCorrection")
    if correction == "START":
        if start := _parsed(_private(header, _SCAN_START.get(vendor))):
            return start
        series = _time(header, "SeriesDate", "SeriesTime")
        # A series that was reconstructed again is dated after its slices.
        if series and (earliest is None or series <= earliest):
            return series
    moment = _time(header, "AcquisitionDate", "AcquisitionTime")
    if moment is None:
        raise _refusal("it lacks AcquisitionDate or AcquisitionTime")
    seconds = 0.0
    if correction == "NONE" or vendor != "GE":  # To when the activity had its mean in the frame.
        decay = np.log(2) * _stated(header, "ActualFrameDuration") / 1000 / half_life
        seconds = half_life * np.log2(decay / -np.expm1(-decay))
    if correction == "START":
        seconds -= _stated(header, "FrameReferenceTime", least=-1) / 1000
    return moment + timedelta(seconds=seconds)


def _tracer(header: Dataset) -> Dataset:
    return (header.get("RadiopharmaceuticalInformationSequence") or [Dataset()])[0]


def _stated_injection(header: Dataset) -> datetime | None:
    """The injection's date and time, on the scanner's clock. Two fields may state its time."""
    tracer = _tracer(header)
    text = str(tracer.get("RadiopharmaceuticalStartDateTime") or "")
    if (injection := _parsed(text)) is None:
        return None
    own_zone = DT(text.replace(":", "")).utcoffset()
    scan_zone = DT(f"200001010000{header.get('TimezoneOffsetFromUTC') or ''}").utcoffset()
    if own_zone is not None and scan_zone is not None:
        injection += scan_zone - own_zone
    local = _parsed(f"{injection:%Y%m%d}{tracer.get('RadiopharmaceuticalStartTime') or ''}")
    if local is None or abs((local - injection).total_seconds()) <= _SAME_TIME:
        return injection
    if injection.time() == time.min or (own_zone is not None and scan_zone is None):
        return local
    raise _refusal("its RadiopharmaceuticalStartDateTime and RadiopharmaceuticalStartTime disagree")


def _since_injection(header: Dataset, moment: datetime, half_life: float) -> float:
    tracer = _tracer(header)
    injection = _stated_injection(header)
    is_short_lived = _MOST_HALF_LIVES * half_life < _DAY
    if is_short_lived and (clock := tracer.get("RadiopharmaceuticalStartTime")):
        injection = injection or _parsed(f"{moment:%Y%m%d}{clock}")
    if injection is None:
        raise _refusal("it lacks RadiopharmaceuticalStartDateTime")
    seconds = (moment - injection).total_seconds()
    if is_short_lived:  # The clock is enough, and anonymisers shift some dates but not others.
        seconds = (seconds + _EARLY) % _DAY - _EARLY
    if not -_EARLY <= seconds <= _MOST_HALF_LIVES * half_life:
        raise _refusal("its RadiopharmaceuticalStartTime does not fit the time of the scan")
    return seconds


def _weight(header: Dataset) -> float:
    weight = _stated(header, "PatientWeight")
    # Some consoles write grams.
    if weight >= 1000:
        return weight / 1000
    return weight


def _stated(header: Dataset, keyword: str, least: float = 0) -> float:
    if (value := number(header, keyword, least)) <= least:
        raise _refusal(f"it lacks {keyword}")
    return value


def _vendor(header: Dataset) -> str:
    name = str(header.get("Manufacturer") or "").upper()
    return next((each for each in ("GE", "SIEMENS", "PHILIPS") if name.startswith(each)), "")


def _block(header: Dataset, field: _Private) -> int:
    """Anonymisers may remove the creator's name, and leave its fields in the first block."""
    try:
        return header.private_block(field.group, field.creator).block_start >> 8
    except KeyError:
        return _FIRST_BLOCK


def _private(header: Dataset, field: _Private | None) -> str:
    if field is None:
        return ""
    element = header.get((field.group, _block(header, field) << 8 | field.element))
    if element is None or element.value is None:
        return ""
    if isinstance(element.value, bytes):
        return element.value.decode("latin-1").strip("\0 ")
    return str(element.value).strip()


def _time(header: Dataset, date: str, clock: str) -> datetime | None:
    day = header.get(date) or header.get("SeriesDate") or "20000101"  # Anonymisers empty dates.
    if not header.get(clock):
        return None
    return _parsed(f"{day}{header.get(clock)}")


def _parsed(text: object) -> datetime | None:
    digits = str(text or "").replace(":", "")
    try:
        if digits[:12].isdecimal() and len(digits) >= 12:
            return DT(digits).replace(tzinfo=None)
        return None
    except ValueError:
        return None


def _refusal(cause: str) -> InputError:
    return InputError(
        f"This PET series cannot be converted to SUV: {cause}. Export it again with that field, "
        "or convert it and give it as NIfTI."
    )
