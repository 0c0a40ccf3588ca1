"""``automed predict``: an exported model on new rows or images."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from automed.data.extracted import EXTRACTION
from automed.data.joining import join_file
from automed.data.names import find_column, listing, match_names
from automed.data.reading import read_table
from automed.errors import InputError
from automed.files import check_csv_output, write_csv
from automed.imaging.extractor import Extractor
from automed.imaging.manifest import open_manifest
from automed.results.folder import check_not_a_result
from automed.results.predictor import Predictor, load_model
from automed.workflows.extract import measure
from automed.workflows.observer import Observer
from automed.workflows.options import ImageOptions


class PredictOptions(ImageOptions):
    id: str | None = None
    join: Path | None = None
    on: str | None = None


def predict(
    model_path: Path, source: Path, out: Path, options: PredictOptions, observer: Observer
) -> pd.DataFrame:
    """Write a row for every row of ``source``; one whose image is unusable gets only the cause."""
    check_csv_output(out, model_path, source, options.join)
    check_not_a_result(out)
    model = load_model(model_path)
    listed, table, causes = _read(model, source, options, observer)
    if options.join:
        table, unmatched = join_file(table, options.join, options.on, source.name)
        if ids := unmatched.get(source.name):
            observer.warn(f"Ids of {source.name} that {options.join.name} lacks: {listing(ids)}.")
    predictions = model.predict_table(table, source.name).convert_dtypes().reindex(listed.index)
    predictions.loc[list(causes), "warning"] = list(causes.values())
    predictions.insert(0, "id", _ids(model, listed, options.id, source.name))
    write_csv(out, predictions)
    observer.say(f"Wrote {len(table):,} predictions to {out}.")
    if flagged := predictions["warning"].ne("").sum():
        observer.warn(f"Rows with a warning in that file: {flagged:,}.")
    return predictions


def _read(
    model: Predictor, source: Path, options: PredictOptions, observer: Observer
) -> tuple[pd.DataFrame, pd.DataFrame, dict[int, str]]:
    """All rows, those of them that have features, and why the others have none."""
    if model.extractor is None:
        table = read_table(source, options.sheet)
        return table, table, {}
    manifest = open_manifest(str(source), options.data, options.sheet)
    if EXTRACTION in manifest.table:
        for text in manifest.table[EXTRACTION].dropna().unique():
            if not set(model.extractor.sets) <= set(Extractor.from_json(text).sets):
                raise InputError(
                    f"{source.name} holds other feature sets or versions than the model learned "
                    "from. Give the manifest of the images instead."
                )
        return manifest.table, manifest.table, {}
    columns = options.model_dump(
        include={"image", "mask", "spacing", "up", "front"}, exclude_none=True
    )
    extraction = measure(manifest, replace(model.extractor, **columns), options.n_jobs, observer)
    causes = {failure.row: failure.cause for failure in extraction.failures}
    return manifest.table, extraction.table, causes


def _ids(model: Predictor, table: pd.DataFrame, given: str | None, source: str) -> pd.Series:
    """The column that was named, else the one that training used, else the file's row numbers."""
    if given:
        return table[find_column(given, table.columns, "--id", source)]
    usual = [model.id_column, model.extractor and model.extractor.image, "id"]
    found = match_names([name for name in usual if isinstance(name, str)], table.columns)
    return next((table[found[name]] for name in usual if name in found), table.index.to_series())
