"""Saved cases, and the log of their diagnoses."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from skimage.measure import points_in_poly

from automed.data.schema import Schema
from automed.outcomes.wording import Reading
from automed.serving.database import Database, now
from automed.serving.patients import PatientRows, same_images
from automed.tables.cells import TEXT, id_keys, spelling_key

EnteredFrom = Literal["page", "file"]

_LATEST = """
    cases LEFT JOIN diagnoses ON diagnoses.id =
        (SELECT max(id) FROM diagnoses WHERE case_id = cases.id AND id <= coalesce(:through, id))
"""
_SHOWN = "cases.id, saved, patient, generation, probabilities, called, warning, diagnosis"


class Prediction(Reading):
    """A reading, with the generation that made it and any warning."""

    generation: int
    warning: str


class SavedCase(Prediction):
    """A saved case, with the prediction that was made when it was saved."""

    id: int
    saved: str
    patient: str | None
    diagnosis: str | None


@dataclass(frozen=True)
class ConfirmedCases:
    """Cases with a diagnosis. ``since`` is the log entry of each one's first diagnosis."""

    ids: np.ndarray
    since: np.ndarray
    diagnoses: list[str]
    rows: PatientRows


class LatestDiagnosis(NamedTuple):
    """A case's id, its latest diagnosis, and where that was entered."""

    id: int
    diagnosis: str | None
    source: EnteredFrom | None


class NoSuchCase(LookupError):
    pass


class AlreadySaved(ValueError):
    pass


class CaseStore:
    """The cases in one ``cases.sqlite``. Each method is one transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def save_one(
        self,
        row: PatientRows,
        prediction: Prediction,
        diagnosis: str | None,
        outline: str | None,
        spacing: float | None,
    ) -> tuple[SavedCase, bool]:
        """Save a case from the page. Return it, and whether it is new.

        A repeated request gets the stored case. Any other copy of a case is refused.
        """
        (record,) = self._records(row, [prediction])
        with self._database.writing() as connection:
            if stored := self._matching(connection, row).get(row.keys[0]):
                case = stored.id
                if diagnosis and stored.diagnosis not in (None, diagnosis):
                    raise _already("These values are", _one(connection, case))
            else:
                for other, drawn in _with_same_image(connection, record):
                    if _is_same_lesion(outline, drawn):
                        raise _already("This image is", _one(connection, other))
                case = _insert(connection, record | {"outline": outline, "spacing": spacing})
            if diagnosis:
                _enter(connection, case, diagnosis, "page")
            return _one(connection, case), not stored

    def save_file(
        self, rows: PatientRows, predictions: Sequence[Prediction], diagnoses: Sequence[str]
    ) -> None:
        """Save all rows or none. A stored case keeps its id and its first prediction."""
        records = self._records(rows, predictions)
        with self._database.writing() as connection:
            stored = self._matching(connection, rows)
            for key, record, diagnosis in zip(rows.keys, records, diagnoses, strict=True):
                if key in stored:
                    case = stored[key].id
                else:
                    case = _insert(connection, record)
                _enter(connection, case, diagnosis, "file")

    def matching(self, rows: PatientRows) -> dict[str, LatestDiagnosis]:
        """The stored cases of these rows' patients, by ``rows.keys``."""
        with self._database.reading() as connection:
            return self._matching(connection, rows)

    def set_patient(self, case: int, patient: str, schema: Schema) -> SavedCase:
        """Correct a patient code. The key of the first code stays, to recognise its file's row."""
        with self._database.writing() as connection:
            first = _one(connection, case).patient
            edits = (
                "SELECT 1 FROM diagnoses WHERE case_id = ? GROUP BY diagnosis HAVING count() > 1"
            )
            if not connection.execute(edits, (case,)).fetchone():
                # An earlier release may have made the key from another spelling of the code.
                stored = connection.execute("SELECT features FROM cases WHERE id = ?", (case,))
                (key,) = PatientRows.of(self._conformed(stored.fetchone(), schema), first).keys
                connection.execute("UPDATE OR IGNORE cases SET key = ? WHERE id = ?", (key, case))
            connection.execute("UPDATE cases SET patient = ? WHERE id = ?", (patient, case))
            _log_change(connection, case)
            return _one(connection, case)

    def one(self, case: int) -> SavedCase:
        with self._database.reading() as connection:
            return _one(connection, case)

    def features(self, case: int, schema: Schema) -> pd.DataFrame:
        with self._database.reading() as connection:
            _one(connection, case)
            stored = connection.execute("SELECT features FROM cases WHERE id = ?", (case,))
            return self._conformed(stored.fetchone(), schema)

    def set_values(self, case: int, features: pd.DataFrame, prediction: Prediction) -> SavedCase:
        """Correct a case's values. Its first key stays, to recognise its file's row."""
        with self._database.writing() as connection:
            row = PatientRows.of(features, _one(connection, case).patient)
            other = self._matching(connection, row).get(row.keys[0])
            if other and other.id != case:
                raise _already("These values are", _one(connection, other.id))
            (record,) = self._records(row, [prediction])
            connection.execute(
                """UPDATE cases SET features = :features, probabilities = :probabilities,
                called = :called, warning = :warning WHERE id = :case""",
                record | {"case": case},
            )
            _log_change(connection, case)
            return _one(connection, case)

    def diagnose(self, case: int, diagnosis: str | None) -> SavedCase:
        with self._database.writing() as connection:
            _enter(connection, case, diagnosis, "page")
            return _one(connection, case)

    def delete(self, case: int) -> None:
        """Erase a case. The log keeps its number, so that the next retraining sees a change."""
        with self._database.writing() as connection:
            _enter(connection, case, None, "page")
            connection.execute("DELETE FROM cases WHERE id = ?", (case,))

    def listed(self, patient: str = "", open_only: bool = False) -> list[SavedCase]:
        """The cases, newest first. ``patient`` is any part of a code."""
        query = f"SELECT {_SHOWN} FROM {_LATEST} ORDER BY cases.id DESC"
        with self._database.reading() as connection:
            found = connection.execute(query, {"through": None}).fetchall()
        codes = [patient, *(row["patient"] or "" for row in found)]
        # Part of a code is matched as it was typed, and a whole code in any spelling.
        part, *typed = map(spelling_key, codes)
        whole, *keys = id_keys(pd.Series(codes)).to_pylist()
        return [
            _case(row)
            for row, code, key in zip(found, typed, keys, strict=True)
            if not (open_only and row["diagnosis"] is not None)
            and (part in code or (whole and whole in (key or "")))
        ]

    @property
    def log_end(self) -> int:
        """The number of the last entry in the log of diagnoses."""
        with self._database.reading() as connection:
            return connection.execute("SELECT coalesce(max(id), 0) FROM diagnoses").fetchone()[0]

    def confirmed(self, schema: Schema, through: int) -> ConfirmedCases:
        """The cases as they were diagnosed up to that place in the log, the oldest first."""
        query = f"""
            SELECT cases.*, diagnosis,
                (SELECT min(id) FROM diagnoses WHERE case_id = cases.id) AS since
            FROM {_LATEST} WHERE diagnosis IS NOT NULL ORDER BY cases.id
        """
        with self._database.reading() as connection:
            found = connection.execute(query, {"through": through}).fetchall()
        cases: list[dict] = [{"signature": None, **row} for row in found]  # Format 1 has none.
        names = "id", "since", "diagnosis", "features", "patient", "digest", "signature"
        ids, since, diagnoses, values, *codes = ([each[n] for each in cases] for n in names)
        rows = PatientRows.of(self._conformed(values, schema), *codes)
        return ConfirmedCases(np.array(ids, dtype=int), np.array(since, dtype=int), diagnoses, rows)

    def _records(
        self, rows: PatientRows, predictions: Sequence[Prediction]
    ) -> list[dict[str, object]]:
        values = rows.features[self._database.columns].to_numpy(dtype=object, na_value=None)
        codes = (
            each.to_numpy(dtype=object, na_value=None)
            for each in (rows.patients, rows.digests, rows.signatures)
        )
        return [
            {
                "key": key,
                "saved": now(),
                "patient": patient,
                "digest": digest,
                "signature": signature,
            }
            | prediction.model_dump(include={"called", "generation", "warning"})
            | {"probabilities": json.dumps(prediction.probabilities)}
            | {"features": json.dumps(row.tolist())}
            for key, patient, digest, signature, prediction, row in zip(
                rows.keys, *codes, predictions, values, strict=True
            )
        ]

    def _features(self, stored: Sequence[str]) -> pd.DataFrame:
        return pd.DataFrame(map(json.loads, stored), columns=self._database.columns)

    def _conformed(self, stored: Sequence[str], schema: Schema) -> pd.DataFrame:
        # Values were converted when saved. Only new categories need a common spelling.
        plain = Schema(schema.columns, schema.categories, schema.ranges)
        kinds = dict.fromkeys(schema.ranges, float) | dict.fromkeys(schema.categories, TEXT)
        return plain.conform(self._features(stored).astype(kinds))

    def _matching(
        self, connection: sqlite3.Connection, rows: PatientRows
    ) -> dict[str, LatestDiagnosis]:
        """The stored cases by key.

        Keys are also computed again: a patient code may have been corrected, or an earlier release
        may have normalised its spelling differently.
        """
        query = f"SELECT cases.id, diagnosis, source, key, patient FROM {_LATEST}"
        found = connection.execute(query, {"through": None}).fetchall()
        by_key = {row["key"]: LatestDiagnosis(*row[:3]) for row in found}
        wanted = set(id_keys(rows.patients[~pd.Index(rows.keys).isin(by_key)]).to_pylist())
        codes = id_keys(pd.Series([row["patient"] for row in found], dtype=TEXT)).to_pylist()
        if same := [row for row, code in zip(found, codes, strict=True) if code in wanted]:
            query = "SELECT features FROM cases WHERE id = ?"
            values = [connection.execute(query, (row["id"],)).fetchone()[0] for row in same]
            features = self._features(values).astype(rows.features.dtypes)
            keys = PatientRows.of(features, [row["patient"] for row in same]).keys
            return {
                key: LatestDiagnosis(*row[:3]) for key, row in zip(keys, same, strict=True)
            } | by_key
        return by_key


def _is_same_lesion(*outlines: str | None) -> bool:
    """Whether two outlines overlap by half of the smaller one. No outline means the whole image."""
    polygons = [np.array(json.loads(each)) for each in outlines if each]
    if len(polygons) < len(outlines):
        return True
    corners = np.concatenate(polygons)
    sides = np.linspace(corners.min(axis=0), corners.max(axis=0), 200).T
    grid = np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, 2)
    inside = np.array([points_in_poly(grid, polygon) for polygon in polygons])
    return bool(2 * inside.all(axis=0).sum() >= inside.sum(axis=1).min())


def _with_same_image(connection: sqlite3.Connection, record: dict[str, object]) -> list[tuple]:
    """The id and the outline of each case whose image is a copy of this record's."""
    if record["digest"] is None:
        return []
    query = "SELECT id, outline, digest, signature FROM cases WHERE digest IS NOT NULL"
    found = connection.execute(query).fetchall()
    own, *groups = same_images(
        *([each[n] for each in (record, *found)] for n in ("digest", "signature"))
    )
    return [row[:2] for row, group in zip(found, groups, strict=True) if group == own]


def _log_change(connection: sqlite3.Connection, case: int) -> None:
    """Repeat the case's diagnosis in the log, so that counts and retrainings see a change."""
    connection.execute(
        """INSERT INTO diagnoses (case_id, entered, source, diagnosis)
        SELECT case_id, ?, source, diagnosis FROM diagnoses WHERE case_id = ?
        ORDER BY id DESC LIMIT 1""",
        (now(), case),
    )


def _already(subject: str, case: SavedCase) -> AlreadySaved:
    return AlreadySaved(
        f"{subject} already case {case.id} (patient {case.patient or 'unknown'}, "
        f"{case.diagnosis or 'no diagnosis yet'}). Correct or delete that one under Cases."
    )


def _insert(connection: sqlite3.Connection, record: dict[str, object]) -> int:
    names = ", ".join(record)
    places = ", ".join(f":{name}" for name in record)
    return (
        connection.execute(f"INSERT INTO cases ({names}) VALUES ({places})", record).lastrowid or 0
    )


def _enter(
    connection: sqlite3.Connection, case: int, diagnosis: str | None, by: EnteredFrom
) -> None:
    if _one(connection, case).diagnosis != diagnosis:
        connection.execute(
            "INSERT INTO diagnoses (case_id, entered, source, diagnosis) VALUES (?, ?, ?, ?)",
            (case, now(), by, diagnosis),
        )


def _one(connection: sqlite3.Connection, case: int) -> SavedCase:
    query = f"SELECT {_SHOWN} FROM {_LATEST} WHERE cases.id = :case"
    if not (row := connection.execute(query, {"through": None, "case": case}).fetchone()):
        raise NoSuchCase(f"There is no case {case}. It may have been deleted.")
    return _case(row)


def _case(row: sqlite3.Row) -> SavedCase:
    return SavedCase(**dict(row) | {"probabilities": json.loads(row["probabilities"])})
