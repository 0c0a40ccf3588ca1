"""How many different searches have used the same rows, counted in the working folder.

The count outlives the results folders, so deleting an unlucky search does not lower it.
"""

from automed.files import WORKING, write_bytes
from automed.results.summary import Header, Summary, Uses

_LEDGER = WORKING / "uses"


def note_use(header: Header) -> Uses:
    for key in filter(None, (header.rows_key, header.test_key)):
        write_bytes(_LEDGER / key / f"{header.fingerprint[:16]}.txt", b"")
    return Uses(rows=_count(header.rows_key), test=_count(header.test_key))


def uses_now(header: Header, summary: Summary) -> Uses:
    """Never fewer than when the search ended, as its folder may have come from elsewhere."""
    return Uses(
        rows=max(summary.uses.rows, _count(header.rows_key)),
        test=max(summary.uses.test, _count(header.test_key)),
    )


def _count(key: str | None) -> int:
    return len(list((_LEDGER / key).glob("[0-9a-f]*.txt"))) if key else 0
