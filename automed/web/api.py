"""The routes of the JSON API. Their docstrings are its documentation."""

import json
from typing import Annotated, Any, Literal

import pandas as pd
from fastapi import APIRouter, Depends, Path, Query, Request, Response

from automed.files import csv_text
from automed.serving.cases import Case
from automed.web import messages
from automed.web.desk import Desk
from automed.workflows.predict import predict_upload

router = APIRouter(
    prefix="/api",
    responses={422: {"model": messages.Problem, "description": "The cause and the remedy."}},
)
_FILE: dict[str, Any] = {
    "requestBody": {
        "description": "The file itself, not a form.",
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}
_CSV: dict[int | str, Any] = {200: {"content": {"text/csv": {}}}}
_PNG: dict[int | str, Any] = {200: {"content": {"image/png": {}}}}


async def _desk(request: Request) -> Desk:
    return request.app.state.desk


async def _content(request: Request) -> bytes:
    """In memory: a form's upload would be spooled to the disk, DICOM header and all."""
    return await request.body()


TheDesk = Annotated[Desk, Depends(_desk)]
File = Annotated[bytes, Depends(_content)]
CaseId = Annotated[int, Path(ge=1, lt=2**63)]


@router.get("/model")
def model(desk: TheDesk) -> messages.Model:
    """The current model, its estimate, and what it needs to be given."""
    return desk.model()


@router.post("/predict")
def predict(findings: messages.Findings, desk: TheDesk) -> messages.Reading:
    """The prediction for one patient, and what drove it. Nothing is stored."""
    return desk.read(findings)


@router.post("/predict/table", openapi_extra=_FILE, responses=_CSV)
def predict_table(
    content: File, desk: TheDesk, format: Literal["json", "csv"] = "json"
) -> Response:
    """A prediction for each row of a CSV, Excel or Parquet file. Nothing is stored."""
    table = predict_upload(desk.lineage.reader(), content)
    if format == "csv":
        return _csv(table, "predictions.csv")
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    return Response(json.dumps(rows), media_type="application/json")


@router.post("/display", openapi_extra=_FILE, response_class=Response, responses=_PNG)
def display(content: File, desk: TheDesk) -> Response:
    """An image as a PNG to outline on. The header Pixel-Spacing has the millimetres that its file
    states, down and across."""
    png, spacing = desk.uploads.display(content)
    return Response(png, media_type="image/png", headers={"Pixel-Spacing": json.dumps(spacing)})


@router.post("/cases", status_code=201)
def save_case(case: messages.NewCase, desk: TheDesk) -> Case:
    """Save a case with its prediction. It is on the disk before the answer is sent, and sending it
    again makes no second case."""
    return desk.save(case)


@router.get("/cases")
def list_cases(
    desk: TheDesk,
    patient: str = "",
    unconfirmed: bool = False,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> messages.CaseList:
    """Saved cases, the newest first. `patient` is any part of a code."""
    cases = desk.lineage.cases.listed(patient, unconfirmed)
    shown, known = cases[offset : offset + limit], desk.lineage.known_cases()
    return messages.CaseList(
        total=len(cases), cases=shown, known=[case.id for case in shown if case.id in known]
    )


@router.get("/cases.csv", response_class=Response, responses=_CSV)
def download_cases(desk: TheDesk) -> Response:
    """Every case with its prediction and its diagnosis."""
    rows = [
        case.model_dump(exclude={"probabilities"})
        | {f"probability_{name}": value for name, value in case.probabilities.items()}
        for case in reversed(desk.lineage.cases.listed())
    ]
    columns = ["id", "saved", "patient", "diagnosis", "called", "generation"]
    columns += [*(f"probability_{name}" for name in desk.lineage.classes), "warning"]
    return _csv(pd.DataFrame(rows, columns=columns), "cases.csv")


@router.put("/cases/{id}/diagnosis")
def diagnose(id: CaseId, given: messages.Diagnosis, desk: TheDesk) -> Case:
    """Enter, correct or take back a case's confirmed diagnosis."""
    return desk.lineage.cases.diagnose(id, desk.class_named(given.diagnosis))


@router.delete("/cases/{id}", status_code=204)
def delete_case(id: CaseId, desk: TheDesk) -> None:
    """Delete a case. Generations that have already learned from it keep their copy."""
    desk.lineage.cases.delete(id)


@router.get("/status")
def status(desk: TheDesk) -> messages.Status:
    """The current generation, and how near the next retraining is."""
    return desk.status()


@router.get("/generations")
def generations(desk: TheDesk) -> list[messages.Record]:
    """Each generation, why it did or did not take over, and how it has done since."""
    return desk.records()


def _csv(table: pd.DataFrame, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(csv_text(table).encode("utf-8-sig"), media_type="text/csv", headers=headers)
