"""What the API's routes do with a study's models and cases."""

import json
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from automed.errors import InputError
from automed.facts.estimates import WINNER
from automed.reporting.verdict import all_warnings
from automed.serving.cases import SavedCase
from automed.serving.generations import Generation
from automed.serving.history import ModelHistory
from automed.serving.patients import PatientRows
from automed.serving.served_model import ServedModel
from automed.tables.cells import TEXT, id_keys
from automed.tables.names import listing
from automed.web import messages
from automed.web.form import Paster, check_not_empty, form_field, typed_features
from automed.web.guard import ServerSettings
from automed.web.scans import Scans
from automed.web.uploads import Measured, Uploads, takes_images


class Service:
    """Answers the API's requests for one results folder."""

    def __init__(self, history: ModelHistory, settings: ServerSettings) -> None:
        self.history = history
        self._settings = settings
        self.frozen = settings.frozen or history.is_fine_tuned or bool(history.outcome.no_cases)
        served = history.served()
        self.study = history.root.header.search_id
        self._uploads = None
        self._scans = None
        if takes_images(served.predictor):
            self._uploads = Uploads(served.predictor)
        elif served.predictor.extractor:
            self._scans = Scans(served.predictor)
        self._measurer = self._uploads or self._scans
        self._image = self._image_needs(served)
        self._since_training = lru_cache(256)(history.since_training)
        blank = pd.DataFrame(np.nan, [0], served.predictor.schema.columns)
        features = served.predictor.schema.conform(blank)
        names = history.root.names
        columns = list(served.predictor.predicted_columns(features))
        self._page = history.outcome.in_unit(names.time_unit).page_fields(
            names.outcome, names.titles, columns
        )
        self._reading(served, features, blank)  # Fills the caches.

    def close(self) -> None:
        if self._measurer:
            self._measurer.close()

    @property
    def uploads(self) -> Uploads:
        if self._uploads is None:
            raise InputError("This model takes no 2D image. Give it its fields, and any scans.")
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
        features, given, image = self._features(served, case)
        row = PatientRows.of(features, patient, image and image.digest, image and image.signature)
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
        if self._measurer:
            added = ("automed_", *sets)
        layout = [name for name in audit.columns if not name.startswith(added)]
        classes = [] if self.history.outcome.no_cases else self.history.classes
        return Paster(model.schema, fields, model.needed, layout, audit.target, classes).values(
            text
        )

    def case_values(self, case: int) -> dict[str, str]:
        """The values that were typed for a saved case, as the form would show them."""
        schema = self.history.served().predictor.schema
        features = self.history.cases.features(case, schema)
        names = [name for name in self._field_names(schema.columns) if name in features]
        return {name: _as_typed(features[name].iloc[0], schema.styles.get(name)) for name in names}

    def correct_values(self, case: int, values: dict[str, str | None]) -> SavedCase:
        """Its prediction is made again, by the generation that made the first."""
        if unknown := sorted(values.keys() - self.case_values(case).keys()):
            raise InputError(f"A case has no field {listing(unknown)} that can be corrected.")
        served = self.history.served(self.history.cases.one(case).generation)
        schema = served.predictor.schema
        features = self.history.cases.features(case, schema)
        typed = schema.only([name for name in schema.columns if name in values])
        table = pd.DataFrame(values, index=[1], dtype=TEXT)
        features = features.assign(**typed_features(typed, table, typed.columns))
        check_not_empty(features, served.predictor.needed)
        (prediction,) = served.predictions(features, features)
        return self.history.cases.set_values(case, features, prediction)

    def _field_names(self, columns: list[str]) -> list[str]:
        names = [
            name for name in columns if not (self._measurer and name in self._measurer.columns)
        ]
        return list(dict.fromkeys([*(self._scans.typed if self._scans else []), *names]))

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
        fields = [form_field(name, schema) for name in self._field_names(schema.columns)]
        target = header.audit.target
        outcome = summary.outcome
        names = self.history.root.names
        return messages.ModelInfo(
            study=self.study,
            dataset=header.dataset,
            generation=served.generation,
            description=served.predictor.description,
            target=target,
            outcome_name=names.outcome,
            classes=self.history.classes,
            **dict(self._page),
            metrics={name: outcome.metrics[name].title for name in outcome.key_metrics},
            threshold=served.predictor.threshold,
            patients=len(np.unique(served.folder.outputs.held_out()[WINNER].groups)),
            estimate=summary.estimate,
            cautions=all_warnings(summary, names),
            fine_tuned=self.history.is_fine_tuned,
            image=self._image,
            scans=self._scans.inputs if self._scans else [],
            fields=fields,
            unused=sorted(
                {field.name for field in fields}
                & set(schema.columns) - set(served.predictor.needed)
            ),
            max_upload_bytes=self._settings.max_upload * 10**6,
        )

    def status(self) -> messages.Status:
        finished = [each for each in self.history.generations.all() if each.verdict]
        return messages.Status(
            generation=self.history.generations.current,
            generations=len(self.history.generations.all()),
            retraining=self.history.generations.unfinished is not None,
            newly_confirmed=self.history.newly_confirmed(),
            every=None if self.frozen else self._settings.every,
            news=finished[-1].announcement() if finished else None,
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
    ) -> tuple[pd.DataFrame, pd.DataFrame, Measured | None]:
        """The model's columns, the table that they came from, and what any image gave."""
        table = pd.DataFrame(given.values, index=[1], dtype=TEXT)
        measured = None
        has_features = self._measurer is not None and self._measurer.columns <= set(given.values)
        if given.image is not None:
            measured = self.uploads.measure(given.image, _outline(given), given.spacing)
        elif self._scans and (given.scans or not has_features):
            measured = self._scans.measure(given.scans, given.values)
        elif self._uploads and not has_features:
            raise InputError("This model needs an image. Give a DICOM, PNG or JPEG file.")
        if measured:
            typed = table.drop(columns=list(measured.values), errors="ignore")
            table = pd.concat([typed, pd.DataFrame(measured.values, index=[1])], axis=1)
        features = typed_features(served.predictor.schema, table, served.predictor.needed)
        check_not_empty(features, served.predictor.needed)
        return features, table, measured

    def _image_needs(self, served: ServedModel) -> messages.ImageNeeds | None:
        if self._uploads is None or served.predictor.extractor is None:
            return None
        return messages.ImageNeeds(
            outline=self._uploads.outlined,
            spacing=self._uploads.spacing,
            spacing_column=served.predictor.extractor.spacing,
            spacing_range=served.pixel_size_range,
        )


def checked_code(patient: str) -> str:
    if id_keys(pd.Series([patient])).null_count:
        raise InputError("Give the case a patient code. A placeholder such as n/a is not a code.")
    return patient


def _outline(findings: messages.PatientInput) -> str | None:
    if len(findings.outline or []) >= 3:
        return json.dumps(findings.outline)
    return None


def _as_typed(value: Any, style: str | None) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, str):
        return value
    if style == "date":
        return str(np.datetime64(round(value), "D"))
    text = np.format_float_positional(value, trim="-")
    if style in ("decimal comma", "thousands point"):
        return text.replace(".", ",")
    return text
