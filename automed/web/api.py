"""The routes of the JSON API. Their docstrings are its documentation."""

import json
from typing import Annotated, Any, Literal

import pandas as pd
from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response

from automed.files import csv_text
from automed.serving.cases import SavedCase
from automed.web import messages
from automed.web.service import Service, checked_code
from automed.workflows.predict import predict_upload

router = APIRouter(
    prefix="/api",
    responses={422: {"model": messages.ErrorMessage, "description": "The cause and the remedy."}},
)
_FILE: dict[str, Any] = {
    "requestBody": {
        "description": "The file itself, not a form.",
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}
_CSV: dict[int | str, Any] = {200: {"content": {"text/csv": {}}}}
_COPY: dict[int | str, Any] = {
    409: {"model": messages.ErrorMessage, "description": "Already a case."}
}
_PNG: dict[int | str, Any] = {200: {"content": {"image/png": {}, "application/octet-stream": {}}}}


async def _service(request: Request) -> Service:
    service = request.app.state.service
    if request.headers.get("study", service.study) != service.study:
        raise HTTPException(412, "The server now has another study. Load the page again.")
    return service


async def _content(request: Request) -> bytes:
    """The raw body, in memory. A form's upload would go to the disk with its DICOM header."""
    return await request.body()


TheService = Annotated[Service, Depends(_service)]
File = Annotated[bytes, Depends(_content)]
CaseId = Annotated[int, Path(ge=1, lt=2**63)]
GenerationNumber = Annotated[int | None, Query(ge=1, description="Default: the current one.")]


@router.get("/model")
def model(service: TheService, generation: GenerationNumber = None) -> messages.ModelInfo:
    """The current model, its estimate, and what it needs to be given."""
    return service.model(generation)


@router.post("/predict")
def predict(findings: messages.PatientInput, service: TheService) -> messages.ExplainedPrediction:
    """The prediction for one patient, and what drove it. Nothing is stored."""
    return service.read(findings)


@router.post("/predict/table", openapi_extra=_FILE, responses=_CSV)
def predict_table(
    content: File,
    service: TheService,
    format: Literal["json", "csv"] = "json",
    generation: GenerationNumber = None,
) -> Response:
    """A prediction for each row of a CSV, Excel or Parquet file. Nothing is stored. The header
    `Notes` is a JSON list of what was noticed in reading the file."""
    table = predict_upload(service.history.served(generation), content)
    notes = json.dumps([note[:400] for note in table.attrs.pop("notes", [])[:10]])
    if format == "csv":
        return _csv(table, "predictions.csv", Notes=notes)
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    return Response(json.dumps(rows), headers={"Notes": notes}, media_type="application/json")


@router.post("/paste")
def paste(row: messages.PastedRow, service: TheService) -> dict[str, str]:
    """A copied row as `values`, matched by its headings or by the training file's layout."""
    return service.pasted(row.text)


@router.post("/display", openapi_extra=_FILE, response_class=Response, responses=_PNG)
def display(
    content: File, service: TheService, format: Literal["png", "levels"] = "png"
) -> Response:
    """An image to outline on: a PNG in its DICOM window, or its raw little-endian 16-bit levels.
    The header `Pixel-Spacing` has the millimetres that the file states, down and across. `Display`
    has the `shape` and `window` of the levels, and the `aspect`, a pixel's height over its width.
    """
    shown = service.uploads.display(content)
    about = {"shape": shown.levels.shape, "window": shown.window, "aspect": shown.aspect}
    headers = {"Pixel-Spacing": json.dumps(shown.spacing), "Display": json.dumps(about)}
    if format == "png":
        return Response(shown.png(), headers=headers, media_type="image/png")
    return Response(shown.levels.tobytes(), headers=headers, media_type="application/octet-stream")


@router.post("/cases", status_code=201, responses=_COPY)
def save_case(case: messages.NewCase, service: TheService, response: Response) -> SavedCase:
    """Save a case with its prediction. It is on the disk before the answer is sent. Sending it
    again gives the stored case, with the header `Already-Saved: true`. The same lesion under
    another outline, code or diagnosis is refused."""
    saved, is_new = service.save(case)
    response.headers["Already-Saved"] = json.dumps(not is_new)
    return saved


@router.get("/cases")
def list_cases(
    service: TheService,
    patient: str = "",
    unconfirmed: bool = False,
    before: int | None = None,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> messages.CaseList:
    """Saved cases, the newest first. `patient` is any part of a code. For the next page, give the
    last id as `before`: unlike `offset`, it skips nothing when cases change meanwhile."""
    cases = service.history.cases.listed(patient, unconfirmed)
    rest = [case for case in cases if before is None or case.id < before][offset:]
    shown = rest[:limit]
    known = service.history.known_cases()
    return messages.CaseList(
        total=len(cases),
        older=len(rest) - len(shown),
        cases=shown,
        known=[case.id for case in shown if case.id in known],
    )


@router.get("/cases.csv", response_class=Response, responses=_CSV)
def download_cases(service: TheService) -> Response:
    """Every case with its prediction and its diagnosis."""
    rows = [
        case.model_dump(exclude={"probabilities"})
        | {f"probability_{name}": value for name, value in case.probabilities.items()}
        for case in reversed(service.history.cases.listed())
    ]
    columns = ["id", "saved", "patient", "diagnosis", "called", "generation"]
    columns += [*(f"probability_{name}" for name in service.history.classes), "warning"]
    return _csv(pd.DataFrame(rows, columns=columns), "cases.csv")


@router.put("/cases/{id}/diagnosis")
def diagnose(id: CaseId, given: messages.Diagnosis, service: TheService) -> SavedCase:
    """Enter, correct or take back a case's confirmed diagnosis."""
    return service.history.cases.diagnose(id, service.class_named(given.diagnosis))


@router.put("/cases/{id}/patient")
def correct_code(id: CaseId, given: messages.PatientCode, service: TheService) -> SavedCase:
    """Correct a case's patient code."""
    schema = service.history.served().predictor.schema
    return service.history.cases.set_patient(id, checked_code(given.patient), schema)


@router.get("/cases/{id}/values")
def case_values(id: CaseId, service: TheService) -> messages.CaseValues:
    """The values of a case's fields. Those that were measured on an image are not among them."""
    return messages.CaseValues.model_validate({"values": service.case_values(id)})


@router.put("/cases/{id}/values", responses=_COPY)
def correct_values(id: CaseId, given: messages.CaseValues, service: TheService) -> SavedCase:
    """Correct some or all of those values. The case's prediction is then made again."""
    return service.correct_values(id, given.values)


@router.delete("/cases/{id}", status_code=204)
def delete_case(id: CaseId, service: TheService) -> None:
    """Delete a case. Generations that have already learned from it keep their copy."""
    service.history.cases.delete(id)


@router.get("/status")
def status(service: TheService) -> messages.Status:
    """The current generation, and how near the next retraining is."""
    return service.status()


@router.get("/generations")
def generations(service: TheService) -> list[messages.GenerationInfo]:
    """Each generation, why it was accepted or rejected, and its performance since."""
    return service.records()


def _csv(table: pd.DataFrame, name: str, **headers: str) -> Response:
    headers["Content-Disposition"] = f'attachment; filename="{name}"'
    return Response(csv_text(table).encode("utf-8-sig"), media_type="text/csv", headers=headers)
