"""Column names: making them unique, finding the one a user means, and listing them."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from automed.errors import InputError


def unique_names(headings: Iterable[object]) -> list[str]:
    """Clean names. Repeated and blank ones are named as pandas does, so its frames match.

    >>> unique_names(["", " age ", "age", 7])
    ['Unnamed: 0', 'age', 'age.1', '7']
    """
    plain = [
        " ".join(unicodedata.normalize("NFC", str(heading)).split()) or f"Unnamed: {position}"
        for position, heading in enumerate(headings)
    ]
    taken = set(plain)
    repeats = dict[str, int]()
    names = []
    for name in plain:
        unique = name
        while name in repeats and unique in taken:
            repeats[name] += 1
            unique = f"{name}.{repeats[name]}"
        repeats.setdefault(name, 0)
        taken.add(unique)
        names.append(unique)
    return names


def words(name: str) -> str:
    """The name as lower-case words.

    >>> words("PatientID"), words("follow-up (months)")
    ('patient id', 'follow up months')
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.sub(r"[\W_]+", " ", spaced).strip().casefold()


def match_names(wanted: Sequence[str], names: Iterable[str]) -> dict[str, str]:
    """The column for each wanted name: exact, or the only match without case and spaces."""
    present = set(names)
    found = {name: name for name in wanted if name in present}
    if len(found) < len(wanted):
        alike: dict[str, list[str]] = {}
        for name in present - found.keys():
            alike.setdefault(_loosely(name), []).append(name)
        for name in wanted:
            if name not in found and len(alike.get(_loosely(name), [])) == 1:
                found[name] = alike.pop(_loosely(name))[0]
    return found


def has_most(wanted: Sequence[str], names: Iterable[str]) -> bool:
    return len(match_names(wanted, names)) > len(wanted) / 2


def find_column(wanted: str, names: Iterable[str], flag: str, source: str) -> str:
    names = list(names)
    if found := match_names([wanted], names):
        return found[wanted]
    if close := difflib.get_close_matches(wanted, names, n=3):
        hint = f"Did you mean {listing(close)}?"
    elif names[:1] == ["0"]:
        hint = f"It has no header row, so its columns are named 0 to {names[-1]}."
    else:
        hint = f"Its columns are {listing(names, 12)}."
    raise InputError(f"{source} has no column '{wanted}' ({flag}). {hint}")


def expand(patterns: Iterable[str], names: Sequence[str], flag: str, source: str) -> set[str]:
    """The columns that names and wildcards stand for. Brackets are plain characters."""
    present = set(names)
    chosen = set()
    for pattern in rejoined(patterns, names):
        if pattern in present:
            chosen.add(pattern)
        elif not {"*", "?"} & set(pattern) or match_names([pattern], present):
            chosen.add(find_column(pattern, names, flag, source))
        else:
            wildcard = pattern.casefold().replace("[", "[[]")
            matching = [name for name in names if fnmatchcase(name.casefold(), wildcard)]
            if not matching:
                raise InputError(f"No column of {source} matches '{pattern}' ({flag}).")
            chosen.update(matching)
    return chosen


def rejoined(parts: Iterable[str], names: Iterable[str]) -> list[str]:
    """A list that was split at every comma, with the names that hold a comma whole again.

    >>> rejoined(["age", "Weight", "kg", "Weight", "kg=0"], ["age", "Weight, kg"])
    ['age', 'Weight, kg', 'Weight, kg=0']
    """
    left = list(parts)
    with_commas = {_loosely(name): name for name in names if "," in name}
    if not with_commas:
        return left
    most = 1 + max(name.count(",") for name in with_commas)
    whole = []
    while left:
        for count in range(min(most, len(left)), 0, -1):
            text = ",".join(left[:count])
            name, equals, value = text.rpartition("=")
            if _loosely(text) in with_commas:
                text = with_commas[_loosely(text)]
                break
            if _loosely(name) in with_commas:
                text = with_commas[_loosely(name)] + equals + value
                break
        whole.append(text)
        del left[:count]
    return whole


def listing(items: Iterable[object], most: int = 5) -> str:
    """
    >>> listing("abcd", most=2)
    'a, b and 2 more'
    """
    texts = [str(item) for item in items]
    more = ""
    if len(texts) > most:
        more = f" and {len(texts) - most:,} more"
    return ", ".join(texts[:most]) + more


def joined(names: Sequence[str], word: str = "and") -> str:
    """
    >>> joined(["a"]), joined(["a", "b", "c"])
    ('a', 'a, b and c')
    """
    *others, last = names
    if not others:
        return last
    return f"{', '.join(others)} {word} {last}"


def _loosely(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name)).casefold()


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
