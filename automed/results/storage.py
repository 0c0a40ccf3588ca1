"""The kinds of file in a results folder, and hashes of data."""

import base64
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
import yaml
from pydantic import BaseModel

from automed.data.dataset import Dataset, Harmonisation, Retests
from automed.data.samples import Encoder
from automed.errors import InputError
from automed.facts.estimates import FORMAT
from automed.files import read_json, replacing, write_json
from automed.outcomes import stored_outcome
from automed.outcomes.base import HeldOut, Outcome
from automed.outcomes.metric import Predictions
from automed.results.migration import upgraded, upgraded_dataset, upgraded_trial
from automed.tables.names import listing
from automed.tuning.trial import Trial

Stored = TypeVar("Stored", bound=BaseModel)


class DamagedFile(InputError):
    paths: tuple[Path, ...] = ()

    @classmethod
    def of(cls, *paths: Path) -> Self:
        remedy = "run the search's command again, which rebuilds what it can"
        if paths[0].name == "search.json":  # Without it, no command knows the folder as its own.
            remedy = "search again with a new --out"
        names = listing(map(str, paths))
        error = cls(f"Missing or damaged: {names}. Restore it from a backup, or {remedy}.")
        error.paths = paths
        return error


@contextmanager
def reading(path: Path, *more_errors: type[Exception]) -> Iterator[Path]:
    """Turn the errors of reading a missing or damaged file into one that names it."""
    malformed = (OSError, ValueError, LookupError, TypeError, AttributeError, yaml.YAMLError)
    try:
        yield path
    except (InputError, PermissionError):
        raise
    except malformed + more_errors:
        raise DamagedFile.of(path) from None


def write_model(path: Path, content: BaseModel) -> None:
    write_json(path, content.model_dump(mode="json"))


def read_model(path: Path, kind: type[Stored]) -> Stored:
    with reading(path):
        content = read_json(path)
        if content.get("format", FORMAT) > FORMAT:
            raise InputError(f"{path} comes from a newer automed. Upgrade to open it.")
        return kind.model_validate(upgraded(path, content))


def digest(*parts: object) -> str:
    """A hash of arrays of numbers and of anything that JSON can hold."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype.kind in "biuf":
            hashed.update(np.ascontiguousarray(part, dtype="<f8").data)
        else:
            hashed.update(json.dumps(part, default=list).encode("utf-8"))
    return hashed.hexdigest()


def data_digest(data: Dataset) -> str:
    encoder = Encoder.of(data.features)
    values = np.nan_to_num(encoder.transform(data.features), nan=np.inf)  # NaNs differ in bits.
    columns = list(data.features.columns), encoder.levels, data.feature_sets
    groups = pd.factorize(data.groups)[0]  # How patients are numbered does not matter.
    again = data.retests
    retests: tuple[np.ndarray, ...] = ()
    if again:
        retests = (again.rows, again.values.fillna(np.inf).to_numpy())
    return digest(
        values,
        columns,
        *_label_columns(data.labels).values(),
        data.classes,
        data.ids,
        groups,
        data.sites,
        *(value for name, value in data.outcome.settings.items() if name != "kind"),
        *retests,
    )


def rows_digest(data: Dataset) -> str:
    """Equal for the same patients and diagnoses, whatever the columns, order or positive class."""
    names = data.outcome.label_texts(data.labels)
    return digest(sorted(zip(map(str, data.ids), names, strict=True)))


def write_dataset(folder: Path, data: Dataset) -> None:
    rows = pd.DataFrame({"id": data.ids, **_label_columns(data.labels), "group": data.groups})
    if data.sites is not None:
        rows["site"] = data.sites
    write_parquet(folder / "rows.parquet", rows)
    write_parquet(folder / "features.parquet", data.features)
    write_parquet(folder / "carried.parquet", pd.DataFrame(data.carried))
    about: dict[str, Any] = {"name": data.name, "classes": data.classes, "views": data.feature_sets}
    if retests := data.retests:
        write_parquet(folder / "retests.parquet", retests.values)
        about["retests"] = {"rows": retests.rows.tolist(), "min_icc": retests.min_icc}
    if data.harmonisation:
        about["harmonisation"] = asdict(data.harmonisation)
    if data.site_column:
        about["site_column"] = data.site_column
    write_json(folder / "dataset.json", about | {"outcome": data.outcome.settings})


def read_dataset(folder: Path) -> Dataset:
    rows = read_parquet(folder / "rows.parquet")
    about = _about(folder)
    retests = None
    if again := about.get("retests"):
        values = read_parquet(folder / "retests.parquet")
        retests = Retests(np.array(again["rows"]), values, again["min_icc"])
    return Dataset(
        name=about["name"],
        features=read_parquet(folder / "features.parquet"),
        labels=_labels(rows),
        outcome=read_outcome(folder),
        ids=rows["id"].to_numpy(dtype=object),
        groups=rows["group"].to_numpy(),
        sites=rows["site"].to_numpy(dtype=object) if "site" in rows else None,
        carried=read_parquet(folder / "carried.parquet"),
        feature_sets=about["views"],
        retests=retests,
        harmonisation=Harmonisation(**about["harmonisation"]) if "harmonisation" in about else None,
        site_column=about.get("site_column"),
    )


def read_outcome(folder: Path) -> Outcome:
    about = _about(folder)
    return stored_outcome(about["classes"], about.get("outcome", {}))


def _about(folder: Path) -> dict:
    with reading(folder / "dataset.json") as path:
        return upgraded_dataset(read_json(path))


def _label_columns(labels: np.ndarray) -> dict[str, np.ndarray]:
    """One column, or one for each field of a structured array."""
    return {f"label.{name}": labels[name] for name in labels.dtype.names or ()} or {"label": labels}


def _labels(table: pd.DataFrame) -> np.ndarray:
    if "label" in table:
        return table["label"].to_numpy()
    fields = table.filter(like="label.").rename(columns=lambda name: name.removeprefix("label."))
    return np.asarray(fields.to_records(index=False))


def write_held_out(path: Path, models: dict[str, HeldOut]) -> None:
    tables = []
    for name, held_out in models.items():
        predictions = held_out.predictions
        columns = {
            "model": name,
            "row": held_out.rows,
            "fold": held_out.folds,
            "group": held_out.groups,
            **_label_columns(held_out.labels),
            "call": predictions.predicted_classes,
            "inflation": held_out.inflation or np.nan,
            "final_call": -1,
        }
        if held_out.final_classes is not None:
            columns["final_call"] = held_out.final_classes
        if held_out.is_within_sites:
            columns["site"] = predictions.sites
        tables.append(
            pd.DataFrame(predictions.predicted).add_prefix("probability_").assign(**columns)
        )
    write_parquet(path, pd.concat(tables))


def read_held_out(path: Path) -> dict[str, HeldOut]:
    outcome = read_outcome(path.parent)
    by_model = read_parquet(path).groupby("model", sort=False)
    return {str(name): _held_out(table, outcome) for name, table in by_model}


def _held_out(table: pd.DataFrame, outcome: Outcome) -> HeldOut:
    predicted = table.filter(like="probability_").to_numpy()
    predictions = Predictions(_labels(table), predicted, table["call"].to_numpy())
    if "site" in table:
        predictions = replace(predictions, sites=table["site"].to_numpy())
    rows, folds, groups = (table[name].to_numpy() for name in ("row", "fold", "group"))
    held_out = HeldOut(outcome, rows, folds, groups, predictions)
    if "inflation" not in table:  # Format 1 has neither of these.
        return held_out
    if not np.isnan(inflation := table["inflation"].iloc[0]):
        held_out = replace(held_out, inflation=inflation)
    if table["final_call"].iloc[0] >= 0:
        held_out = replace(held_out, final_classes=table["final_call"].to_numpy())
    return held_out


def read_parquet(path: Path) -> pd.DataFrame:
    with reading(path):
        return pd.read_parquet(path)


def write_parquet(path: Path, table: pd.DataFrame) -> None:
    with replacing(path) as temporary:
        table.to_parquet(temporary, index=False, use_dictionary=False, write_statistics=False)


def prediction_table(data: Dataset, held: HeldOut, test: bool = False) -> pd.DataFrame:
    """Held-out predictions in the order of the rows."""
    predicted = held.predictions
    table = pd.DataFrame(
        {"id": data.ids[held.rows], "fold": "test" if test else held.folds, "group": held.groups}
        | data.outcome.label_columns(predicted.labels)
        | data.outcome.prediction_columns(predicted.predicted, predicted.predicted_classes)
    )
    if test and len(set(names := data.cohort_names)) > 1:
        table["cohort"] = names[held.rows]
    return table.iloc[np.argsort(held.rows, kind="stable")].reset_index(drop=True)


class TrialFile:
    """The trial log: a line of JSON for each finished trial, only ever appended to."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._read_up_to = 0

    def __iter__(self) -> Iterator[Trial]:
        return iter(TrialFile(self.path).unread())

    def unread(self) -> list[Trial]:
        """The trials since the last call. An incomplete last line is not read."""
        trials: list[Trial] = []
        if not self.path.exists():
            return trials
        with self.path.open("rb") as file:
            file.seek(self._read_up_to)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                with suppress(ValueError, KeyError, TypeError):  # That trial is then run again.
                    trials.append(_from_line(line))
                self._read_up_to += len(line)
        return trials

    def mend(self) -> None:
        """Remove an incomplete last line, which a crash can leave, before more are appended."""
        self.unread()
        with self.path.open("ab") as file:
            file.truncate(self._read_up_to)

    def append(self, trial: Trial) -> None:
        with self.path.open("ab") as file:
            file.write(_to_line(trial))


def _to_line(trial: Trial) -> bytes:
    values = base64.b64encode(trial.predictions.astype("<f4").tobytes()).decode("ascii")
    predictions = {"shape": trial.predictions.shape, "float32": values}
    return json.dumps(vars(trial) | {"predictions": predictions}).encode("utf-8") + b"\n"


def _from_line(line: bytes) -> Trial:
    fields = upgraded_trial(json.loads(line))
    stored = fields.pop("predictions")
    values = np.frombuffer(base64.b64decode(stored["float32"]), dtype="<f4")
    return Trial(**fields, predictions=values.reshape(stored["shape"]))
