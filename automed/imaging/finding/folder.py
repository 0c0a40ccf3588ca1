"""What a folder holds, as a manifest. Of its DICOM files, only the headers are read."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path, PurePosixPath

import pandas as pd

from automed.errors import InputError
from automed.imaging.cohorts import class_folders, has_named_masks, visible_files
from automed.imaging.finding.cases import Case, Found
from automed.imaging.finding.columns import (
    Candidates,
    counts_text,
    doubts,
    irregular,
    mask_candidates,
    name_columns,
    scan_candidates,
)
from automed.imaging.finding.dicom_export import DicomExport
from automed.imaging.finding.volume_files import VOLUME_SUFFIX, paired, volume_file
from automed.imaging.io.headers import Header, read_header
from automed.imaging.io.volumes import format_of
from automed.imaging.manifest import CHOICES, Finding, Manifest, left_out
from automed.imaging.rows import row_faults
from automed.processes import results_in_order, worker_processes
from automed.tables.names import counted, listing

_MOST_FILES_A_TASK = 500
_MOST_FILES_A_PATIENT = 12
_FEWEST_TASKS = 20
_FILES_FOR_WORKERS = 3000  # Fewer are read before a process has started.
_COMPANIONS = (".img", ".raw", ".zraw")  # They hold the voxels of a header beside them.

# A DICOM file, a volume with whether it is a mask, why it cannot be read, or any other file.
Content = Header | tuple[Found, bool] | str | None


def folder_manifest(root: Path, finding: Finding) -> Manifest:
    """Volumes get a row for each examination. 2D images get their class from their folder."""
    files = [PurePosixPath(path.as_posix()) for path in visible_files(root)]
    may_be_classes = finding.may_be_classes and not _has_patient_folders(files)
    if may_be_classes and has_named_masks(files):
        return class_folders(root)
    headers, unreadable = {}, []
    scans: list[Found] = []
    masks: list[Found] = []
    for path, content in zip(files, _contents(root, files, finding), strict=True):
        if isinstance(content, Header):
            headers[path] = content
        elif isinstance(content, str):
            unreadable.append(f"{path} ({content})")
        elif content:
            (masks if content[1] else scans).append(content[0])
    export = DicomExport(root, headers)
    if not (export.holds_volumes or masks or (scans and not may_be_classes)):
        return class_folders(root)

    cases, orphans = list(export.cases), list(export.orphans)
    if masks:
        scans += [scan for case in export.unmasked for scan in case.scans]
    else:
        outlined = {case.stated_patient for case in cases} - {""}
        cases += [case for case in export.unmasked if case.stated_patient not in outlined]
    if scans:
        by_name, lone_masks = paired(scans, masks)
        cases += by_name
        orphans += lone_masks
    if not cases:
        raise InputError(
            f"{root} holds masks, such as {masks[0].path}, but no scan for them. Give the folder "
            "that holds both."
        )
    notes = left_out("masks whose scan was not found", [str(path) for path in orphans])
    notes += left_out("files that cannot be read", unreadable)
    return _manifest(
        root, sorted(cases, key=lambda case: (case.place, case.stated_patient)), finding, notes
    )


def _has_patient_folders(files: list[PurePosixPath]) -> bool:
    """Whether the top folders each hold a few volumes, where a class would hold many."""
    names = defaultdict(set)
    for file in files:
        if len(file.parts) == 2 and VOLUME_SUFFIX.search(file.name) and file.suffix != ".dcm":
            names[file.parts[0]].add(file.name)
    if len(names) < 2 or (most := max(map(len, names.values()))) > _MOST_FILES_A_PATIENT:
        return False
    return len(names) >= max(3, most / 2) or len(set(map(frozenset, names.values()))) == 1


def _contents(root: Path, files: list[PurePosixPath], finding: Finding) -> Iterator[Content]:
    size = min(len(files) // _FEWEST_TASKS + 1, _MOST_FILES_A_TASK)
    tasks = [partial(_read, root, files[at : at + size]) for at in range(0, len(files), size)]
    with ExitStack() as running:
        parts: Iterator[list[Content]] = (task() for task in tasks)
        if finding.jobs > 1 and len(files) >= _FILES_FOR_WORKERS:
            parts = results_in_order(running.enter_context(worker_processes(finding.jobs)), tasks)
        for number, part in enumerate(parts):
            finding.progress(number * size + len(part), len(files))
            yield from part


def _read(root: Path, files: list[PurePosixPath]) -> list[Content]:
    contents: list[Content] = []
    for path in files:
        try:
            with row_faults():
                content: Content = read_header(root / path)
                if (
                    not content
                    and path.suffix.lower() not in _COMPANIONS
                    and format_of(root / path)
                ):
                    content = volume_file(root, path)
        except InputError as error:
            content = str(error)
        contents.append(content)
    return contents


def _manifest(root: Path, cases: list[Case], finding: Finding, notes: tuple[str, ...]) -> Manifest:
    table = name_columns(cases, root.resolve().name)
    scans = scan_candidates(cases, finding.series)
    masks = mask_candidates(cases, scans, finding.region)
    candidates = scans | masks
    for column, by_case in candidates.items():
        table[column] = [own[0].cell if len(own) == 1 else None for own in by_case]
    questions = doubts(candidates, table["patient"].tolist())
    if questions:
        table[CHOICES] = [
            " ; ".join(f"{each.name}: {each.cell}" for own in row if len(own) > 1 for each in own)
            for row in zip(*candidates.values(), strict=True)
        ]
    counts = [len(own[0].regions) for by_case in masks.values() for own in by_case if own]
    patients = table["patient"].nunique()
    return Manifest(
        root.resolve().name,
        table,
        root,
        id="patient" if patients == len(table) else None,
        notes=(
            *_found(cases, candidates, table),
            *irregular(candidates, table["patient"].tolist()),
            *notes,
        ),
        question=" ".join(questions),
        needs_region=not finding.region and 2 * sum(count > 1 for count in counts) > len(counts),
    )


def _found(cases: list[Case], candidates: Candidates, table: pd.DataFrame) -> Iterator[str]:
    masked = sum(bool(case.masks) for case in cases)
    yield (
        f"Found {counted(len(cases), 'examination')} of "
        f"{counted(table['patient'].nunique(), 'patient')}, {masked:,} with a mask. Columns: "
        f"{listing(candidates, 12)}."
    )
    if regions := counts_text((n for m in case.masks for n in m.regions) for case in cases):
        yield f"Regions, with their examinations: {regions}."
    if names := counts_text((m.name for m in case.masks if not m.regions) for case in cases):
        yield f"Mask files, by name: {names}."
    used = {each for by_case in candidates.values() for own in by_case for each in own}
    unused = ([s.name for s in (*case.scans, *case.others) if s not in used] for case in cases)
    if others := counts_text(unused):
        yield f"Other series, which --series can choose: {others}."
    if "folder" in table:
        yield (
            "The column 'folder' has the folders above the patients. If they are hospitals, search "
            "with --site folder; if they are classes, with --target folder."
        )
