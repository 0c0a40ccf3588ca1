"""Writing the files for a manuscript, without losing what the author has typed into one."""

import hashlib
import itertools
from pathlib import Path

from automed.files import write_bytes
from automed.observer import Observer
from automed.reporting.report import write_blocks, write_report
from automed.results.folder import ResultsFolder
from automed.results.record import MANUSCRIPT, Record
from automed.tables.names import listing


def write_for_manuscript(folder: ResultsFolder, record: Record, observer: Observer) -> None:
    """The page, each figure and table as a file, and the Word document."""
    from automed.reporting.manuscript import as_docx

    document = write_report(record)
    lacking = write_blocks(document.blocks, folder.path / "figures", folder.path / "tables")
    warn_of_fonts(lacking, observer)
    path = folder.path / MANUSCRIPT
    written = folder.record / "manuscript.sha256"
    if path.is_file() and not (written.is_file() and written.read_bytes() == _digest(path)):
        names = (path.with_stem(f"manuscript-edited-{number}") for number in itertools.count(1))
        kept = path.rename(next(name for name in names if not name.exists()))
        observer.warn(f"{MANUSCRIPT} had been edited. That version is now {kept}.")
    write_bytes(path, as_docx(document))
    write_bytes(written, _digest(path))


def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).hexdigest().encode("ascii")


def warn_of_fonts(lacking: list[str], observer: Observer) -> None:
    if lacking:
        observer.warn(
            f"No installed font has every character in {listing(lacking)}. Use the SVG files, or "
            "install a font such as Noto Sans CJK."
        )
