"""Uploaded scans with their masks, measured as ``automed predict`` measures a manifest's row."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from automed.data import extracted
from automed.errors import InputError
from automed.imaging.extractor import Extractor
from automed.imaging.manifest import Manifest
from automed.imaging.measuring import measure_rows
from automed.imaging.rows import manifest_rows
from automed.model.predictor import Predictor
from automed.web.messages import ScanFile
from automed.web.uploads import Isolated, Measured, naming_the_image

# With such a line, a NRRD or MetaImage header would have the server read any of its own files.
_NAMES_A_FILE = re.compile(rb"(?i)ElementDataFile(?!\s*=\s*LOCAL\s)|data ?file\s*:")
_NOT_ON_THE_PAGE = re.compile(r" (Choose one with --region|Outline the lesion)\b.*")
_SUFFIX = re.compile(r"(\.nii)?\.[a-z0-9]{1,5}$")


class Scans(Isolated):
    """For a model of volumes, head scans, or several images a patient.

    Attributes
    ----------
    inputs : list of str
        The manifest's columns of files: the images, and then any masks.
    typed : list of str
        Its columns of text, for a region's name or a pixel size.
    columns : set of str
        The model's columns that are measured.
    """

    def __init__(self, model: Predictor) -> None:
        extractor = model.measuring
        super().__init__(partial(_ScanMeasurer, extractor))
        self.inputs = list(dict.fromkeys([*extractor.images, *extractor.masks]))
        self.typed = [name for name in (extractor.region_column, extractor.spacing) if name]
        by_set = extracted.columns_by_set(dict(extractor.sets), model.schema.columns)
        self.columns = {name for names in by_set.values() for name in names}

    def measure(
        self, files: Mapping[str, Sequence[ScanFile]], values: Mapping[str, str | None]
    ) -> Measured:
        for name in self.inputs:
            if not files.get(name):
                raise InputError(f"Choose the file or files for '{name}'.")
        typed = {name: (values.get(name) or "").strip() for name in self.typed}
        for name in (name for name in typed if not typed[name]):
            raise InputError(f"Fill in '{name}', which says what to measure.")
        # The readers need files. This process deletes them, even if the other one crashes.
        with tempfile.TemporaryDirectory() as folder, naming_the_image():
            cells = {
                name: _written(files[name], Path(folder, str(number)))
                for number, name in enumerate(self.inputs)
            }
            return self._call("measure", Path(folder), cells | typed)


def _written(files: Sequence[ScanFile], folder: Path) -> str:
    """The manifest's cell for one file, or for a folder of several. No name is the sender's."""
    folder.mkdir()
    for number, file in enumerate(files):
        if _NAMES_A_FILE.search(file.content):
            raise InputError("Its header names another file. Save it as one .nii.gz or .nrrd file.")
        suffix = _SUFFIX.search(file.name.lower())
        path = folder / f"{number}{suffix[0] if suffix else ''}"
        path.write_bytes(file.content)
    if len(files) > 1:
        return folder.name
    return f"{folder.name}/{path.name}"


class _ScanMeasurer:
    """The part of ``Scans`` that runs in the worker process."""

    def __init__(self, extractor: Extractor) -> None:
        self._extractor = extractor

    def measure(self, folder: Path, cells: dict[str, str]) -> Measured:
        manifest = Manifest("The upload", pd.DataFrame(cells, index=[1]), folder)
        (measured,) = measure_rows(manifest_rows(manifest, self._extractor), 1, None)
        if isinstance(measured, extracted.Failure):
            cause = _NOT_ON_THE_PAGE.sub("", measured.cause)
            raise InputError(f"{cause} Check that the scan and its mask are in the right fields.")
        digest, details, values = measured
        if details.pixel_size:
            values[self._extractor.spacing or extracted.PIXEL_SIZE] = details.pixel_size
        return Measured(digest, details.signature or None, values)
