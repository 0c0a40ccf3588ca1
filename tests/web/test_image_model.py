"""A radiomics model of made-up lesions, read in a real browser."""

import io
import json
import sqlite3
from contextlib import chdir, closing
from pathlib import Path

import numpy as np
import pandas as pd
import pydicom
import pytest
from PIL import Image
from playwright.sync_api import expect

import automed
from automed.workflows.observer import Observer
from automed.workflows.predict import PredictOptions, predict
from automed.workflows.update import rollback
from benchmarks.reading_page import CLASSES, findings, made_up_lesion, served, write_lesions

PNG, OUTLINE = made_up_lesion(1001)
NAME = "Hidden^Name"


@pytest.fixture(scope="module")
def working(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lesions")
    write_lesions(folder / "manifest.csv", range(30))
    quick = {"space": "quick", "trials": 4, "folds": 2, "jobs": 1}
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        automed.search(
            "manifest.csv", features="radiomics", target="diagnosis", out="study", **quick
        )
    return folder


@pytest.fixture(scope="module")
def server(working):
    with served(working, "study", "--every", 41, "--jobs", 1) as server:
        yield server


def as_dicom(png):
    dataset, file = pydicom.Dataset(), io.BytesIO()
    dataset.PatientName, dataset.PixelSpacing = NAME, [0.1, 0.1]
    dataset.SOPClassUID = pydicom.uid.UltrasoundImageStorage
    dataset.set_pixel_data(np.asarray(Image.open(io.BytesIO(png))), "MONOCHROME2", 8)
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def blank(side):
    Image.new("1", (side, side)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def open_image(page, content):
    expect(page.locator("#imaging")).to_be_visible()
    page.set_input_files("#image-file", {"name": NAME, "mimeType": "image/png", "buffer": content})


def on_screen(page, points, zoom=1):
    box = page.locator("#canvas").bounding_box()
    centre = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
    return centre + (np.array(points) + 0.5 - 48) * zoom * box["height"] / 96


def outline_sent(page):
    with page.expect_request("**/api/predict") as sent:
        page.click("#predict")
    return sent.value.post_data_json["outline"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (findings(b"%PDF-1.7 a report", OUTLINE), "not a readable DICOM, PNG, JPEG"),
        (findings(PNG[:20], OUTLINE), "This image cannot be used"),
        (findings(PNG[:500], OUTLINE), "cannot be decoded"),
        (findings(PNG, []), "The outline is empty"),
        (findings(PNG, [[5, 5], [6, 5], [6, 6]]), "too small"),
        (findings(PNG, np.add(OUTLINE, 500).tolist()), "outside the image"),
        (findings(blank(7000), OUTLINE), "over the limit of 40 million pixels"),
        ({"outline": OUTLINE}, "needs an image"),
    ],
)
def test_an_unusable_image_or_outline_is_answered_with_its_cause(server, body, message):
    answer = server.client.post("predict", json=body)
    assert answer.status_code == 422
    assert message in answer.json()["detail"]


def test_an_uploaded_manifest_never_makes_the_server_open_its_files(server, working):
    answer = server.client.post("predict/table", content=(working / "manifest.csv").read_bytes())
    assert "opens no file that a table names" in answer.json()["detail"]


def test_noise_is_flagged_and_a_lesion_is_not(server):
    noise = np.random.default_rng(0).integers(256, size=(96, 96), dtype=np.uint8)
    Image.fromarray(noise).save(file := io.BytesIO(), "PNG")
    usual, strange = (
        server.client.post("predict", json=findings(image, OUTLINE)).json()["warning"]
        for image in (PNG, file.getvalue())
    )
    assert (usual, strange.partition(";")[0]) == ("", "as a whole unlike the training cases")


def test_clicks_keys_zoom_and_undo_put_points_where_they_are_seen(server, visit):
    page, corners = visit(server), [[30, 30], [60, 32], [58, 61], [31, 59]]
    open_image(page, b"not an image")
    expect(page.locator("#findings-problem")).to_contain_text("not a readable DICOM, PNG")
    open_image(page, PNG)
    expect(page.locator("#drop-hint")).to_be_hidden()
    page.click("#predict")
    expect(page.locator("#findings-problem")).to_contain_text("The outline is empty")
    page.click("#zoom-in")
    for x, y in on_screen(page, corners, zoom=1.25):
        page.mouse.click(x, y)
    page.click("#undo")
    page.locator("#canvas").press("Enter")
    np.testing.assert_allclose(outline_sent(page), [*corners[:3], [47.5, 47.5]], atol=0.3)


def test_a_reader_outlines_reads_confirms_and_sees_a_retraining(server, working, visit):
    for seed in range(100, 140):
        case = findings(*made_up_lesion(seed), patient=f"P{seed}", diagnosis=CLASSES[seed % 2])
        server.client.post("cases", json=case).raise_for_status()
    page = visit(server)
    expect(page.locator("#status")).to_contain_text("40 of 41")
    open_image(page, as_dicom(PNG))
    expect(page.locator("#drop-hint")).to_be_hidden()
    start, *rest = on_screen(page, OUTLINE)
    page.mouse.move(*start)
    page.mouse.down()
    for x, y in rest:
        page.mouse.move(x, y)
    page.mouse.up()
    drawn = outline_sent(page)

    (working / "new.png").write_bytes(PNG)
    pd.DataFrame({"image": ["new.png"], "mask": [json.dumps(drawn)]}).to_csv(working / "new.csv")
    with chdir(working):
        paths = map(Path, ["study", "new.csv", "scored.csv"])
        risk = predict(*paths, PredictOptions(jobs=1), Observer())["probability"].item()
    assert server.client.post("predict", json=findings(PNG, drawn)).json()["risk"] == risk
    expect(page.locator("#risk")).to_have_text(f"{risk:.1%}")
    expect(page.locator(".driver").first).to_contain_text("percentile")

    page.fill("#patient", "P1001")
    page.click("#save button")
    expect(page.locator("#saved")).to_contain_text("Saved as case 41")
    page.click("nav >> text=Cases")
    page.get_by_label("Diagnosis of case 41").select_option("malignant")
    page.click("nav >> text=Model")
    expect(page.locator("#status")).to_contain_text("Generation 2 is being trained", timeout=60_000)
    assert server.client.post("predict", json=findings(PNG, drawn)).json()["generation"] == 1
    expect(page.locator("#status")).to_contain_text("Generation 2 is answering", timeout=180_000)
    second, first = page.locator("#generation-rows tbody tr").all()
    expect(second).to_contain_text("Not worse: on 41 new patients")
    expect(first.locator("td").nth(5)).to_have_text("41")
    assert server.client.post("predict", json=findings(PNG, drawn)).json()["generation"] == 2

    rollback(working / "study", None, Observer())
    assert server.client.post("predict", json=findings(PNG, drawn)).json()["risk"] == risk
    file = working / "study" / "cases.sqlite"
    with closing(sqlite3.connect(file)) as cases:
        stored = cases.execute("SELECT outline, generation FROM cases WHERE id = 41").fetchone()
    assert (json.loads(stored[0]), stored[1]) == (drawn, 1)
    assert NAME.encode() not in file.read_bytes()
