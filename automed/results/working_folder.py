"""The searches of the working folder, and how many of them have used the same rows.

The count is stored outside the results folders, so deleting a search does not lower it.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

from automed.errors import InputError
from automed.facts.estimates import Uses
from automed.files import WORKING, write_bytes
from automed.results.folder import ResultsFolder
from automed.results.record import Header, Summary

RESULTS = Path("results")
_INDEX = WORKING / "searches"
_LEDGER = WORKING / "uses"


def note_folder(folder: ResultsFolder) -> None:
    write_bytes(_INDEX / f"{folder.header.search_id}.txt", str(folder.path).encode("utf-8"))


def known_folders(warn: Callable[[str], None] = lambda _: None) -> Iterator[ResultsFolder]:
    """The finished searches that were started here and can be read."""
    listed = {Path(entry.read_text("utf-8", "replace")) for entry in _INDEX.glob("*.txt")}
    folders = map(ResultsFolder, sorted([*listed, *RESULTS.glob("*")]))
    finished = (each for each in folders if each.summary_path.is_file() and each.record.is_dir())
    for folder in {each.path.resolve(): each for each in finished}.values():
        try:
            _ = folder.header, folder.summary
        except (InputError, PermissionError) as error:
            warn(f"{folder.path} is left out. {error}")
        else:
            yield folder


def note_use(header: Header) -> Uses:
    rows, test = (note_rows_used(header, k) if k else 0 for k in (header.rows_key, header.test_key))
    return Uses(rows=rows, test=test)


def note_rows_used(header: Header, key: str) -> int:
    """Count this search among those that have used the rows with this key."""
    write_bytes(_LEDGER / key / f"{header.fingerprint[:16]}.txt", b"")
    return _count(key)


def uses_now(header: Header, summary: Summary) -> Uses:
    """The current counts. They are at least the stored ones, as the folder may have been moved."""
    return Uses(
        rows=max(summary.uses.rows, _count(header.rows_key)),
        test=max(summary.uses.test, _count(header.test_key)),
    )


def _count(key: str | None) -> int:
    if not key:
        return 0
    return len(list((_LEDGER / key).glob("[0-9a-f]*.txt")))
