"""``automed predict``: an exported model on new rows or images."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from automed.data.extracted import EXTRACTION
from automed.data.schema import blanked_cells, blanked_text
from automed.errors import InputError
from automed.files import check_csv_output, write_csv
from automed.imaging.manifest import open_manifest
from automed.model.predictor import Predictor, load_model
from automed.observer import Observer
from automed.options import PredictOptions
from automed.results.folder import ResultsFolder, check_not_a_result
from automed.serving.history import current_folder, root_of
from automed.serving.served_model import ServedModel
from automed.tables.cells import as_text, matches
from automed.tables.joining import join_files
from automed.tables.names import counted, find_column, listing, match_names, words
from automed.tables.numbers import plain_numbers
from automed.tables.reading import read_table, read_upload
from automed.workflows.extract import READING_OPTIONS, measure
from automed.workflows.manifest import finding_for

_UPLOAD = "The file"
_SHORT = "too few cells, so values may be in the wrong columns. Keep an empty cell for each gap."
_MOST_CARRIED = 3
_ROWS_TO_SHOW_UNIQUE = 20
_ROWS_TO_SHOW_EMPTY = 5


def predict(
    model_path: Path, source: Path, out: Path, options: PredictOptions, observer: Observer
) -> pd.DataFrame:
    """Write a prediction for every row of ``source``. A row that fails gets only the cause.

    For a results folder, the current generation is used, as on the reading page.
    """
    check_not_a_result(out)
    check_csv_output(out, "warning", model_path, source, *options.join)
    served = None
    if model_path.is_dir():
        served = ServedModel(*current_folder(model_path))
    if served:
        model = served.predictor
    else:
        model = load_model(model_path)
    if served is None:
        _warn_if_replaced(model_path, observer)
    listed, table, causes = read_new_rows(model, source, options, observer)
    predictions = _every_row(served or model, listed, table, causes, options.id, source.name)
    write_csv(out, predictions)
    observer.say(f"Wrote {counted(len(listed) - len(causes), 'prediction')} to {out}.")
    for line in _gap_lines(model, table, source.name):
        observer.warn(line)
    if flagged := predictions["warning"].ne("").sum():
        observer.warn(f"Rows with a warning in that file: {flagged:,}.")
    return predictions


def _gap_lines(model: Predictor, table: pd.DataFrame, source: str) -> Iterator[str]:
    """The columns that have no value at all, and the cells that were read as missing."""
    found = match_names(model.needed, table.columns)
    cells = table[list(found.values())].set_axis(list(found), axis=1)
    is_filled = cells.notna().to_numpy(bool)
    if len(cells) >= _ROWS_TO_SHOW_EMPTY and len(empty := cells.columns[~is_filled.any(axis=0)]):
        yield f"The model uses columns that are empty in all of {source}: {listing(empty, 10)}."
    names = list(found)
    if not model.schema.missing:  # Without codes, a finite number is never lost.
        names = cells.columns[(is_filled & np.isnan(plain_numbers(cells)[0])).any(axis=0)].tolist()
    if names and (blanked := blanked_cells(table, model.schema.only(names).conform(table, source))):
        yield blanked_text(blanked, source)


def predict_upload(served: ServedModel, content: bytes) -> pd.DataFrame:
    """The same for a table in memory, with the reader's notes in ``attrs["notes"]``.

    It never opens a file that the table names.
    """
    listed = read_upload(content, _UPLOAD, served.predictor.needed)
    served.predictor.check_extraction(listed, _UPLOAD)
    if served.predictor.extractor and not set(served.predictor.needed) & set(listed.columns):
        raise InputError(
            "This model measures images, and the page opens no file that a table names. Run "
            "automed predict on the manifest."
        )
    notes = listed.attrs.pop("notes", [])
    predictions = _every_row(served, listed, *_whole_rows(listed), None, _UPLOAD)
    predictions.attrs["notes"] = notes
    return predictions


def read_new_rows(
    model: Predictor, source: Path, options: PredictOptions, observer: Observer
) -> tuple[pd.DataFrame, pd.DataFrame, dict[int, str]]:
    """All rows, those of them that have features, and why the others have none."""
    listed, table, causes = _read(model, source, options, observer)
    notes = listed.attrs.get("notes", [])
    joined = join_files(table, options.join, options.on, source.name)
    table = joined.table
    if joined.lacking:
        files = " or ".join(path.name for path in options.join)
        observer.warn(f"Ids of {source.name} that {files} lacks: {listing(joined.lacking)}.")
    for note in dict.fromkeys(notes + table.attrs.get("notes", [])):
        observer.warn(note)
    return listed, table, causes


def _every_row(
    scorer: ServedModel | Predictor,
    listed: pd.DataFrame,
    table: pd.DataFrame,
    causes: dict[int, str],
    id_column: str | None,
    source: str,
) -> pd.DataFrame:
    """A row for each that is ``listed``, in order. Those not in ``table`` get only their cause."""
    if isinstance(scorer, ServedModel):
        model = scorer.predictor
    else:
        model = scorer
    if table.empty:
        row, cause = next(iter(causes.items()))
        raise InputError(f"No row of {source} can be predicted. Row {row}: {cause}")
    predictions = scorer.predict_table(table, source).convert_dtypes().reindex(listed.index)
    predictions.loc[list(causes), "warning"] = list(causes.values())
    ids = _ids(model, listed, id_column, source)
    result = pd.concat(
        [ids.drop(columns=predictions.columns, errors="ignore"), predictions], axis=1
    )
    result.insert(result.shape[1] if "id" in ids else 0, "row", listed.index)
    return result


def _whole_rows(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[int, str]]:
    """The complete rows, and a cause for each short row, whose values may be shifted."""
    short = table.attrs.get("short_rows", [])
    return table.drop(index=short), dict.fromkeys(short, _SHORT)


def _warn_if_replaced(path: Path, observer: Observer) -> None:
    folder = ResultsFolder(path.parent)
    if path != folder.model_path or not folder.is_finished:
        return
    study = root_of(folder.path)
    try:
        current, number = current_folder(study)
    except InputError as error:  # The model that was asked for does not need the cases.
        observer.warn(str(error))
        return
    if not current.path.samefile(folder.path):
        observer.warn(
            f"{path} is not the current model of {study}: generation {number} is. Give the folder "
            "in place of the file to use that one."
        )


def _read(
    model: Predictor, source: Path, options: PredictOptions, observer: Observer
) -> tuple[pd.DataFrame, pd.DataFrame, dict[int, str]]:
    if model.extractor is None:
        table = read_table(source, options.sheet, model.needed, active=True)
        return table, *_whole_rows(table)
    finding = finding_for(options, observer, model.extractor)
    manifest = open_manifest(str(source), options.data, options.sheet, True, finding)
    if EXTRACTION in manifest.table:
        model.check_extraction(manifest.table, source.name)
        return manifest.table, *_whole_rows(manifest.table)
    columns = options.model_dump(include=READING_OPTIONS, exclude_none=True)
    extraction = measure(manifest, replace(model.measuring, **columns), options.n_jobs, observer)
    causes = {failure.row: failure.cause for failure in extraction.failures}
    return manifest.table, extraction.table, causes


def _ids(model: Predictor, table: pd.DataFrame, given: str | None, source: str) -> pd.DataFrame:
    """The columns that identify each row in the output, besides its number.

    ``id`` is the column of ``--id``, that of training, or the only one with "id" in its name if its
    values are unique. Without one, the first identifying columns are carried, unique ones first.
    """
    if given:
        return table[find_column(given, table.columns, "--id", source)].to_frame("id")
    usual = [model.id_column, model.extractor and model.extractor.images[0], "id"]
    found = match_names([name for name in usual if isinstance(name, str)], table.columns)
    if ids := [found[name] for name in usual if name in found]:
        return table[ids[0]].to_frame("id")
    unused = table.columns.drop(list(match_names(model.schema.columns, table.columns).values()))
    named = [name for name in unused if "id" in words(name).split() and _is_label(table[name])]
    # In a few rows, a surgeon's id is unique too.
    if len(named) == 1 and len(table) >= _ROWS_TO_SHOW_UNIQUE and table[named[0]].is_unique:
        return table[named[0]].to_frame("id")
    distinct = table[unused].nunique().sort_values(ascending=False, kind="stable")
    varied = (n for n in distinct.index[distinct > len(table) / 4] if _is_label(table[n]))
    carried = dict.fromkeys([*islice(varied, _MOST_CARRIED), *named])
    return table[[name for name in carried if name != "row"]]


def _is_label(column: pd.Series) -> bool:
    """Whether a column can name rows, as a measurement with decimals cannot."""
    return not matches(as_text(column), r"^[-+]?\d*[.,]\d+(e[-+]?\d+)?$").any()
