"""What the API's routes do with a study's models and cases."""

import csv
import io
import json
from contextlib import suppress
from functools import lru_cache

import numpy as np
import pandas as pd

from automed.data.schema import Schema
from automed.errors import InputError
from automed.facts.cohort import class_titles
from automed.facts.estimates import WINNER
from automed.reporting.findings import cautions, headline, is_doubtful
from automed.serving.cases import SavedCase
from automed.serving.generations import Generation
from automed.serving.history import ModelHistory
from automed.serving.patients import PatientRows
from automed.serving.served_model import ServedModel
from automed.tables.cells import TEXT, id_keys
from automed.tables.names import listing, match_names, unique_names
from automed.web import messages
from automed.web.guard import ServerSettings
from automed.web.uploads import Uploads, takes_images

_REMEDY = "Copy the row together with the headings above it."


def pasted_values(
    text: str, fields: list[str], needed: list[str], layout: list[str], target: str
) -> dict[str, str]:
    """A value for every field, which is empty if the row has none.

    ``layout`` has the training file's columns. Without headings, a row must have exactly those,
    those without the ``target``, or the fields alone.

    >>> pasted_values("P7\\t61\\t\\n", ["age", "size"], [], ["id", "ill", "age", "size"], "ill")
    {'age': '61', 'size': ''}
    """
    try:
        read = csv.reader(io.StringIO(text, newline=""), delimiter="\t")
        rows = [row for row in read if any(map(str.strip, row))]
    except csv.Error as error:
        raise InputError(f"Nothing was pasted ({error}). {_REMEDY}") from None
    if len(rows) == 1:
        headings = _layout_of(rows[0], fields, layout, target)
    elif len(rows) == 2 and len(rows[0]) == len(rows[1]):
        headings = unique_names(rows[0])
    else:
        raise InputError(f"Nothing was pasted: this is not one patient's row. {_REMEDY}")
    cells = dict(zip(headings, rows[-1], strict=False))
    found = match_names(fields, headings)
    if missing := [name for name in fields if name in needed and name not in found]:
        raise InputError(f"Nothing was pasted: no heading says {listing(missing)}. {_REMEDY}")
    return {name: cells[found[name]].strip() if name in found else "" for name in fields}


def _layout_of(cells: list[str], fields: list[str], layout: list[str], target: str) -> list[str]:
    for headings in (layout, [name for name in layout if name != target], fields):
        if len(headings) == len(cells):
            return headings
    known = ""
    if layout:
        known = f" and the training file {len(layout):,} columns"
    raise InputError(
        f"Nothing was pasted: the row has {len(cells):,} cells, but the form has {len(fields):,} "
        f"fields{known}. {_REMEDY}"
    )


class Service:
    """Answers the API's requests for one results folder."""

    def __init__(self, history: ModelHistory, settings: ServerSettings) -> None:
        self.history = history
        self._settings = settings
        self.frozen = settings.frozen or history.is_fine_tuned or bool(history.outcome.no_cases)
        served = history.served()
        self._uploads = None
        if takes_images(served.predictor):
            self._uploads = Uploads(served.predictor)
        self._image = self._image_needs(served)
        self._since_training = lru_cache(256)(history.since_training)
        blank = pd.DataFrame(np.nan, [0], served.predictor.schema.columns)
        features = served.predictor.schema.conform(blank)
        target = history.root.header.audit.target
        columns = list(served.predictor.predicted_columns(features))
        self._page = history.outcome.page_fields(
            target, class_titles(history.classes, target), columns
        )
        self._reading(served, features, blank)  # Fills the caches.

    def close(self) -> None:
        if self._uploads:
            self._uploads.close()

    @property
    def uploads(self) -> Uploads:
        if self._uploads is None:
            raise InputError("This model takes no images. Give it the values of its fields.")
        return self._uploads

    def read(self, findings: messages.PatientInput) -> messages.ExplainedPrediction:
        served = self.history.served()
        features, given, _ = self._features(served, findings)
        return self._reading(served, features, given)

    def save(self, case: messages.NewCase) -> tuple[SavedCase, bool]:
        """The stored case, and whether it is new."""
        self.history.check_takes_cases()
        patient = checked_code(case.patient)
        diagnosis = self.class_named(case.diagnosis)
        served = self.history.served(case.generation)
        features, given, digest = self._features(served, case)
        row = PatientRows.of(features, patient, digest)
        (prediction,) = served.predictions(features, given)
        outline = None
        if self._image and self._image.outline:
            outline = _outline(case)
        return self.history.cases.save_one(row, prediction, diagnosis, outline, case.spacing)

    def pasted(self, text: str) -> dict[str, str]:
        audit = self.history.root.header.audit
        model = self.history.served().predictor
        fields = self._field_names(model.schema.columns)
        # The extraction added these, so the user's spreadsheet does not have them.
        sets = []
        if model.extractor:
            sets = [f"{name}." for name, _ in model.extractor.sets]
        added: tuple[str, ...] = ()
        if self._uploads:
            added = ("automed_", *sets)
        layout = [name for name in audit.columns if not name.startswith(added)]
        return pasted_values(text, fields, model.needed, layout, audit.target)

    def _field_names(self, columns: list[str]) -> list[str]:
        return [name for name in columns if not (self._uploads and name in self._uploads.columns)]

    def class_named(self, diagnosis: str | None) -> str | None:
        if not diagnosis:
            return None
        names = self.history.classes
        try:
            return names[
                self.history.outcome.parse(pd.DataFrame({"given": [diagnosis]}), "given", "")[0]
            ]
        except InputError:
            raise InputError(f"The diagnosis must be one of {listing(names, 50)}.") from None

    def model(self, generation: int | None = None) -> messages.ModelInfo:
        served = self.history.served(generation)
        header = self.history.root.header
        schema = served.predictor.schema
        summary = served.folder.summary
        fields = [_form_field(name, schema) for name in self._field_names(schema.columns)]
        target = header.audit.target
        outcome = summary.outcome
        doubt = []
        if is_doubtful(summary):
            doubt = [headline(summary, target)]
        return messages.ModelInfo(
            dataset=header.dataset,
            generation=served.generation,
            description=served.predictor.description,
            target=target,
            classes=self.history.classes,
            **dict(self._page),
            metrics={name: outcome.metrics[name].title for name in outcome.key_metrics},
            threshold=served.predictor.threshold,
            patients=len(np.unique(served.folder.outputs.held_out()[WINNER].groups)),
            estimate=summary.estimate,
            cautions=[*doubt, *cautions(summary, summary.uses)],
            fine_tuned=self.history.is_fine_tuned,
            image=self._image,
            fields=fields,
            unused=sorted({field.name for field in fields} - set(served.predictor.needed)),
            max_upload_bytes=self._settings.max_upload * 10**6,
        )

    def status(self) -> messages.Status:
        return messages.Status(
            generation=self.history.generations.current,
            generations=len(self.history.generations.all()),
            retraining=self.history.generations.unfinished is not None,
            newly_confirmed=self.history.newly_confirmed(),
            every=None if self.frozen else self._settings.every,
        )

    def records(self) -> list[messages.GenerationInfo]:
        current = self.history.generations.current
        through = self.history.cases.log_end
        return [self._record(each, current, through) for each in self.history.generations.all()]

    def _record(
        self, generation: Generation, current: int, through: int
    ) -> messages.GenerationInfo:
        record = messages.GenerationInfo(**dict(generation), current=generation.number == current)
        folder = self.history.folder(generation.number)
        if generation.state in ("accepted", "rejected") and folder.is_finished:
            record.patients = folder.summary.groups
            record.estimate = folder.summary.estimate
            with suppress(InputError):  # An old model may not open under newer libraries.
                since = self._since_training(generation.number, through)
                record.patients_since, record.since = since
        return record

    def _reading(
        self, served: ServedModel, features: pd.DataFrame, given: pd.DataFrame
    ) -> messages.ExplainedPrediction:
        (prediction,) = served.predictions(features, given)
        outcome = self.history.outcome
        return messages.ExplainedPrediction(
            **dict(prediction),
            **dict(served.drivers(features)),
            risk=outcome.leading_risk(prediction),
            shown=outcome.shown(prediction, served.predictor.threshold, self._page),
        )

    def _features(
        self, served: ServedModel, given: messages.PatientInput
    ) -> tuple[pd.DataFrame, pd.DataFrame, str | None]:
        """The model's columns, the table that they came from, and the digest of any image."""
        table = pd.DataFrame(given.values, index=[1], dtype=TEXT)
        digest = None
        if given.image is not None:
            digest, measured = self.uploads.measure(given.image, _outline(given), given.spacing)
            typed = table.drop(columns=list(measured), errors="ignore")
            table = pd.concat([typed, pd.DataFrame(measured, index=[1])], axis=1)
        elif self._uploads and not self._uploads.columns <= set(given.values):
            raise InputError("This model needs an image. Give a DICOM, PNG or JPEG file.")
        return (
            served.predictor.schema.conform(table, "The form", served.predictor.needed),
            table,
            digest,
        )

    def _image_needs(self, served: ServedModel) -> messages.ImageNeeds | None:
        if self._uploads is None or served.predictor.extractor is None:
            return None
        return messages.ImageNeeds(
            outline=self._uploads.outlined,
            spacing=self._uploads.spacing,
            spacing_column=served.predictor.extractor.spacing,
            spacing_range=served.pixel_size_range,
        )


def _form_field(name: str, schema: Schema) -> messages.FormField:
    if name in schema.categories:
        return messages.FormField(name=name, kind="category", categories=schema.categories[name])
    if schema.styles.get(name) == "date":
        return messages.FormField(name=name, kind="date")
    return messages.FormField(name=name, kind="number", range=schema.ranges[name])


def checked_code(patient: str) -> str:
    if id_keys(pd.Series([patient])).null_count:
        raise InputError("Give the case a patient code. A placeholder such as n/a is not a code.")
    return patient


def _outline(findings: messages.PatientInput) -> str | None:
    if len(findings.outline or []) >= 3:
        return json.dumps(findings.outline)
    return None
