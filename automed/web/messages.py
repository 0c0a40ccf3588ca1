"""The requests and responses of the API."""

from typing import Annotated, Literal

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, StringConstraints

from automed.facts.estimates import Estimate
from automed.model.explanation import Drivers
from automed.outcomes.wording import PageFields, ShownReading
from automed.serving.cases import Prediction, SavedCase
from automed.serving.generations import Generation

Point = tuple[float, float]
Code = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=64),
    Field(description="A code, never a name. Cases with one code are one patient."),
]


class RequestBody(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class ScanFile(RequestBody):
    name: str = Field(description="Only its ending is used, such as .nii.gz.")
    content: Base64Bytes


class PatientInput(RequestBody):
    """One patient: an image, the values of the model's fields, or both, as the model needs."""

    values: dict[str, str | None] = Field({}, description="By field. Null or empty is unknown.")
    image: Base64Bytes | None = Field(None, description="A DICOM, PNG or JPEG file, in base64.")
    outline: list[Point] | None = Field(
        None,
        max_length=20_000,
        description="[[x, y], ...] around the lesion. [0, 0] is the top left pixel's centre.",
    )
    spacing: float | None = Field(None, gt=0, description="The side of a pixel, if it is needed.")
    scans: dict[str, list[ScanFile]] = Field(
        {}, description="For a model of scans: by each of its `scans`, one file or a DICOM series."
    )


class CaseValues(RequestBody):
    values: dict[str, str | None] = Field(description="By field. Null or empty is unknown.")


class Diagnosis(RequestBody):
    diagnosis: str | None = Field(description="One of the classes, or null if it is not known.")


class PatientCode(RequestBody):
    patient: Code


class NewCase(PatientInput):
    patient: Code
    diagnosis: str | None = Field(None, description="The confirmed class, if it is known.")
    generation: int | None = Field(
        None, ge=1, description="The generation whose prediction was read. Default: the current."
    )


class PastedRow(RequestBody):
    text: str = Field(description="One row copied from a spreadsheet, with or without headings.")


class ExplainedPrediction(Drivers, Prediction):
    """A prediction and its explanation.

    ``risk`` is that of the positive class, or by the last horizon. With more classes it is null.

    ``base``, the effects of the ``drivers`` and ``other_effects`` add up to it or, if it is null,
    to the highest probability.
    """

    risk: float | None
    shown: ShownReading


class CaseList(BaseModel):
    """A page of cases. ``known`` has the confirmed ones whose patients do not count as new.

    ``total`` counts all that match the filters, and ``older`` those after this page.
    """

    total: int
    older: int
    cases: list[SavedCase]
    known: list[int]


class FormField(BaseModel):
    name: str
    kind: Literal["number", "date", "category"]
    range: list[float] | None = None
    categories: list[str] | None = None


class ImageNeeds(BaseModel):
    """What an image must come with.

    ``spacing`` is ``typed`` if it is always needed, in the unit of ``spacing_column``. It is
    ``millimetres`` if it is needed only for a file that does not state it.
    """

    outline: bool
    spacing: Literal["typed", "millimetres"] | None
    spacing_column: str | None
    spacing_range: list[float] | None


class ModelInfo(PageFields):
    """``estimate`` has 95% intervals, and comes from that many held-out ``patients``.

    ``target`` is the outcome's column, and ``outcome_name`` what the report calls it.
    ``scans`` names the files that a model of volumes needs.
    A request whose header ``Study`` is not ``study`` is refused, with status 412.
    ``unused`` are the fields that a signature leaves out, which serve only for retraining.
    """

    study: str
    dataset: str
    generation: int
    description: str
    target: str
    outcome_name: str
    classes: list[str]
    threshold: float | None
    patients: int
    estimate: Estimate
    cautions: list[str]
    metrics: dict[str, str] = Field(description="The titles of the main metrics.")
    fine_tuned: bool
    image: ImageNeeds | None
    scans: list[str]
    fields: list[FormField]
    unused: list[str]
    max_upload_bytes: int


class Status(BaseModel):
    """``every`` is null on a server that never retrains. ``news`` is the last one's result."""

    generation: int
    generations: int
    retraining: bool
    newly_confirmed: int
    every: int | None
    news: str | None


class GenerationInfo(Generation):
    """A generation. ``since`` is its performance on confirmed patients that it has not seen."""

    current: bool
    patients: int | None = None
    estimate: Estimate | None = None
    patients_since: int | None = None
    since: Estimate | None = None


class ErrorMessage(BaseModel):
    detail: str
