"""A radiomics model of made-up lesions, with pixel sizes and ages, read in a real browser."""

import io
import json
import os
import sqlite3
from contextlib import chdir, closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pydicom
import pytest
from PIL import Image
from playwright.sync_api import expect

import automed
from automed.imaging.extractor import Extractor
from automed.model.predictor import load_model
from automed.observer import Observer
from automed.options import PredictOptions
from automed.web.uploads import Uploads, _Measurer
from automed.workflows.predict import predict
from automed.workflows.update import rollback
from benchmarks.reading_page import CLASSES, made_up_lesion, served, write_lesions
from benchmarks.reading_page import findings as image_findings

pytestmark = pytest.mark.slow

PNG, OUTLINE = made_up_lesion(1001)
NAME = "Hidden^Name"


@pytest.fixture(scope="module")
def working(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lesions")
    write_lesions(folder / "manifest.csv", range(30))
    listed = pd.read_csv(folder / "manifest.csv").rename(columns={"diagnosis": "histology"})
    listed = listed.assign(pixel=np.linspace(0.09, 0.11, 30), age=np.arange(30) * 7 % 23 + 40)
    listed.to_csv(folder / "manifest.csv", index=False)
    quick = {
        "space": "quick",
        "trials": 4,
        "folds": 2,
        "jobs": 1,
        "spacing": "pixel",
        "keep": "age",
    }
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        automed.search(
            "manifest.csv", features="radiomics", target="histology", out="study", **quick
        )
    return folder


@pytest.fixture(scope="module")
def server(working):
    with served(working, "study", "--every", 41, "--jobs", 1) as server:
        yield server


def findings(image, outline, **more):
    return image_findings(image, outline, **{"spacing": 0.1, "values": {"age": 50}} | more)


def as_dicom(png, pixels=None, **fields):
    dataset, file = pydicom.Dataset(), io.BytesIO()
    dataset.update({"PatientName": NAME, "PixelSpacing": [0.1, 0.1]} | fields)
    dataset.SOPClassUID = pydicom.uid.UltrasoundImageStorage
    pixels = np.asarray(Image.open(io.BytesIO(png))) if png else pixels
    dataset.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize)
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def blank(side):
    Image.new("1", (side, side)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def open_image(page, content):
    expect(page.locator("#imaging")).to_be_visible()
    page.set_input_files("#image-file", {"name": NAME, "mimeType": "image/png", "buffer": content})


def begin_case(page, content):
    open_image(page, content)
    expect(page.locator("#drop-hint")).to_be_hidden()
    page.locator("#fields").get_by_label("age").fill("50")
    page.fill("#spacing", "0.1")


def draw(page, points):
    page.locator("#canvas").scroll_into_view_if_needed()
    start, *rest = on_screen(page, points)
    page.mouse.move(*start)
    page.mouse.down()
    for x, y in rest:
        page.mouse.move(x, y)
    page.mouse.up()


def colour_at(page, point):
    """Of the canvas, at an offset from its centre in hundredths of its height."""
    read = """(canvas, [x, y]) => [...canvas.getContext("2d").getImageData(
        canvas.width / 2 + x * canvas.height / 100, canvas.height * (0.5 + y / 100), 1, 1).data]"""
    return page.locator("#canvas").evaluate(read, point)


def on_screen(page, points, zoom=1):
    page.locator("#canvas").scroll_into_view_if_needed()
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
        (findings(PNG, OUTLINE, spacing=None), "needs the size of a pixel"),
        ({"outline": OUTLINE}, "needs an image"),
    ],
)
def test_an_unusable_image_or_outline_is_answered_with_its_cause(server, body, message):
    answer = server.client.post("predict", json=body)
    assert answer.status_code == 422
    assert message in answer.json()["detail"]


def test_an_uploaded_manifest_never_makes_the_server_open_its_files(server, working):
    listed = pd.read_csv(working / "manifest.csv").drop(columns="age")
    answer = server.client.post("predict/table", content=listed.to_csv())
    assert "opens no file that a table names" in answer.json()["detail"]


def test_noise_is_flagged_and_a_lesion_is_not(server):
    noise = np.random.default_rng(0).integers(256, size=(96, 96), dtype=np.uint8)
    Image.fromarray(noise).save(file := io.BytesIO(), "PNG")
    usual, strange = (
        server.client.post("predict", json=findings(image, OUTLINE)).json()["warning"]
        for image in (PNG, file.getvalue())
    )
    assert (usual, strange.partition(";")[0]) == ("", "as a whole unlike the training cases")


def test_a_pixel_size_outside_the_training_range_is_flagged(server, working):
    sizes = [0.033, 0.1, 0.33]
    flagged = "the pixel size {} is outside the training range, 0.09 to 0.11"
    expected = [flagged.format(0.033), "", flagged.format(0.33)]
    answers = [server.client.post("predict", json=findings(PNG, OUTLINE, spacing=s)) for s in sizes]
    assert [each.json()["warning"].partition(";")[0] for each in answers] == expected
    assert [
        each.partition(";")[0] for each in scored(working, OUTLINE, sizes)["warning"]
    ] == expected


def scored(working, outline, sizes):
    (working / "new.png").write_bytes(PNG)
    listed = {"image": "new.png", "mask": json.dumps(outline), "pixel": sizes, "age": 50}
    pd.DataFrame(listed).to_csv(working / "new.csv")
    with chdir(working):
        paths = map(Path, ["study", "new.csv", "scored.csv"])
        return predict(*paths, PredictOptions(jobs=1), Observer())


def test_a_headers_millimetres_go_only_to_a_model_that_learned_from_them():
    extractor, outline = Extractor.create("radiomics", mask="mask"), json.dumps(OUTLINE)
    in_pixels = _Measurer(replace(extractor, in_pixels=True), {"radiomics.morph_area_mesh_px"})
    in_millimetres = _Measurer(extractor, {"radiomics.morph_area_mesh"})
    png, dicom = (in_pixels.measure(each, outline, None).values for each in (PNG, as_dicom(PNG)))
    assert dicom == pytest.approx(png, nan_ok=True)
    assert (in_pixels.needs().spacing, in_millimetres.needs().spacing) == (None, "millimetres")
    stated = in_millimetres.measure(as_dicom(PNG), outline, None).values
    assert stated["automed_pixel_size"] == pytest.approx(0.1)


def test_predict_and_the_page_read_a_calibrated_dicom_alike_for_a_model_of_pixels(
    working, in_process
):
    (working / "new.dcm").write_bytes(as_dicom(PNG))
    listed = pd.DataFrame({"image": ["new.dcm"], "mask": json.dumps(OUTLINE)})
    small = {"space": "quick", "trials": 2, "folds": 2, "jobs": 1}
    with in_process(working):
        model = automed.search(
            "manifest.csv", features="radiomics", target="histology", **small
        ).model
        risks = model.predict_proba(listed)
    with closing(Uploads(model)) as uploads:
        for content in (as_dicom(PNG), PNG):
            values = uploads.measure(content, json.dumps(OUTLINE), None).values
            assert model.predict_proba(pd.DataFrame([values])) == pytest.approx(risks)


def test_a_jpeg_copy_of_a_training_image_is_no_new_patient(server, working):
    listed = pd.read_csv(working / "manifest.csv")
    Image.open(working / listed["image"][3]).save(copy := io.BytesIO(), "JPEG", quality=85)
    body = findings(copy.getvalue(), made_up_lesion(3)[1], patient="J1", diagnosis=CLASSES[1])
    case = server.client.post("cases", json=body).json()["id"]
    assert server.client.get("cases").json()["known"] == [case]
    original = findings(*made_up_lesion(3), patient="J2")
    assert server.client.post("cases", json=original).status_code == 409
    server.client.delete(f"cases/{case}").raise_for_status()


def test_a_drag_keeps_every_point_and_a_stray_click_adds_none(server, visit):
    page = visit(server)
    begin_case(page, PNG)
    angles = np.linspace(0, 2 * np.pi, 150)
    circle = 48 + 10 * np.column_stack([np.cos(angles), np.sin(angles)])
    draw(page, circle)
    page.mouse.click(*on_screen(page, [[5, 5]])[0])
    np.testing.assert_allclose(outline_sent(page), circle, atol=0.3)


def test_a_damaged_jpeg_ls_file_is_answered_with_a_message(server):
    dataset = pydicom.dcmread(io.BytesIO(as_dicom(PNG)))
    dataset.compress(pydicom.uid.JPEGLSLossless)
    for rows in (50, 200):
        dataset.Rows = rows
        dataset.save_as(file := io.BytesIO())
        answer = server.client.post("display", content=file.getvalue())
        assert "This image cannot be used" in answer.json()["detail"]
    assert server.client.post("predict", json=findings(PNG, OUTLINE)).status_code == 200


def test_a_decoder_that_kills_its_process_costs_one_request(working):
    with closing(Uploads(load_model(working / "study" / "model.pkl"))) as uploads:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("automed.web.uploads.methodcaller", lambda *_: lambda _: os._exit(1))
            with pytest.raises(automed.InputError, match="crashed"):
                uploads.display(blank(8))
        assert uploads.display(blank(8)).levels.shape[:2] == (8, 8)


def test_the_display_has_the_dicom_window_the_true_shape_and_a_contrast_control(server, visit):
    pixels = np.tile(np.array([0, 1000, 1100, 4000], np.uint16).repeat(24), (48, 1))
    dicom = as_dicom(None, pixels, WindowCenter=1000, WindowWidth=400, PixelSpacing=[0.2, 0.1])
    png = server.client.post("display", content=dicom).content
    assert np.asarray(Image.open(io.BytesIO(png)))[0, ::24] == pytest.approx(
        [0, 128, 191, 255], abs=2
    )
    begin_case(page := visit(server), dicom)

    def greys():
        return [colour_at(page, [x, 45])[0] for x in (-40, -10, 10, 40)]

    assert greys() == pytest.approx([0, 128, 191, 255], abs=2)
    assert [colour_at(page, [x, 0])[3] for x in (48, 52)] == [255, 0]  # A square, not 2 by 1.
    page.fill("#contrast", "-1")
    assert greys() == pytest.approx([64, 128, 134, 255], abs=2)
    page.click("#reset-window")
    draw(page, [[12, 12], [84, 12], [84, 84]])
    np.testing.assert_allclose(outline_sent(page), [[12, 5.8], [84, 5.8], [84, 41.8]], atol=0.5)


def test_an_outline_drawn_past_its_start_is_the_same_lesion_and_is_shaded(server, visit):
    begin_case(page := visit(server), PNG)
    inside, plain = [-8, 5], colour_at(page, [-8, 5])
    draw(page, OUTLINE[::2] + OUTLINE[::2][:20])
    drawn = outline_sent(page)
    twice, once = (
        server.client.post("predict", json=findings(PNG, points)).json()["risk"]
        for points in (
            drawn,
            drawn[: 1 + int(np.argmin(np.hypot(*(np.array(drawn[5:]) - drawn[0]).T))) + 5],
        )
    )
    assert twice == pytest.approx(once, abs=0.03)
    assert colour_at(page, inside)[0] > plain[0] + 10


def test_the_next_image_clears_the_last_patient_but_the_first_clears_nothing(server, visit):
    page = visit(server)
    age = page.locator("#fields").get_by_label("age")
    age.focus()
    row = "scan.png\t[]\tP9\t\t0.1\t61"  # As in the manifest.
    paste = """(field, text) => { const clipboardData = new DataTransfer();
        clipboardData.setData("text", text);
        field.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true})) }"""
    age.evaluate(paste, row)
    expect(age).to_have_value("61")
    open_image(page, PNG)
    expect(page.locator("#drop-hint")).to_be_hidden()
    expect(age).to_have_value("61")
    page.fill("#spacing", "0.1")
    open_image(page, made_up_lesion(7)[0])
    expect(age).to_have_value("")
    expect(page.locator("#spacing")).to_have_value("")


def test_one_lesion_is_one_case_and_a_second_lesion_is_another(server):
    png, left = made_up_lesion(2002)[0], np.array([[10, 10], [40, 12], [38, 40], [12, 42]])

    def save(outline, patient, diagnosis):
        case = findings(png, outline.tolist(), patient=patient, diagnosis=diagnosis)
        return server.client.post("cases", json=case)

    first = save(left, "P-070", "benign").json()["id"]
    for copy in [(left + 2, "P-070"), (left, "P-070"), (left, "Q1")]:
        answer = save(*copy, "malignant")
        assert answer.status_code == 409
        assert f"already case {first} (patient P-070, benign)" in answer.json()["detail"]
    second = save(left + 45, "P-070", "malignant").raise_for_status().json()["id"]
    for case in (first, second):
        server.client.delete(f"cases/{case}").raise_for_status()


def test_clicks_keys_zoom_and_undo_put_points_where_they_are_seen(server, visit):
    page, corners = visit(server), [[30, 30], [60, 32], [58, 61], [31, 59]]
    open_image(page, b"not an image")
    expect(page.locator("#findings-problem")).to_contain_text("not a readable DICOM, PNG")
    begin_case(page, PNG)
    page.click("#predict")
    expect(page.locator("#findings-problem")).to_contain_text("The outline is empty")
    expect(page.locator("#findings-problem")).to_be_in_viewport(ratio=1)
    page.click("#zoom-in")
    for x, y in on_screen(page, [*corners, [20, 20], [20, 70]], zoom=1.25):
        page.mouse.click(x, y)
    page.click("#undo")
    for focused in ("#spacing", "#fit"):
        page.locator(focused).press("Control+z")
    expect(page.locator("#spacing")).to_have_value("0.1")
    page.locator("#canvas").press("Enter")
    np.testing.assert_allclose(outline_sent(page), [*corners[:3], [47.5, 47.5]], atol=0.3)


def test_a_reader_outlines_reads_confirms_and_sees_a_retraining(server, working, visit):
    # Lesions that are typical of their class, so that neither generation wins by luck.
    typical = [
        n for n in range(100, 300) if np.random.default_rng(n).normal() * (n % 2 - 0.5) > 0.2
    ]
    for seed in typical[:40]:
        case = findings(*made_up_lesion(seed), patient=f"P{seed}", diagnosis=CLASSES[seed % 2])
        server.client.post("cases", json=case).raise_for_status()
    page = visit(server)
    expect(page.locator("#status")).to_contain_text("at 41 newly confirmed patients: 40 so far")
    begin_case(page, as_dicom(PNG))
    draw(page, OUTLINE)
    drawn = outline_sent(page)

    risk = scored(working, drawn, [0.1])["probability"].item()
    assert server.client.post("predict", json=findings(PNG, drawn)).json()["risk"] == risk
    expect(page.locator(".headline")).to_have_text(f"{risk:.1%} risk of histology = malignant")
    expect(page.locator(".driver").first).to_contain_text("percentile")

    page.fill("#patient", "P1001")
    page.click("#save button")
    expect(page.locator("#saved")).to_contain_text("Saved as case")
    case = server.client.get("cases").json()["cases"][0]["id"]
    page.click("nav >> text=Cases")
    page.get_by_label(f"Diagnosis of case {case}").select_option("malignant")
    page.click("nav >> text=Model")
    cautions = server.client.get("model").json()["cautions"]
    assert cautions
    expect(page.locator("#about strong")).to_have_text(cautions)
    expect(page.locator("#status")).to_contain_text("Generation 2 is being trained", timeout=60_000)
    assert server.client.post("predict", json=findings(PNG, drawn)).json()["generation"] == 1
    expect(page.locator("#status")).not_to_contain_text("being trained", timeout=180_000)
    expect(page.locator("#status")).to_contain_text("Generation 2 is current")
    second, first = page.locator("#generation-rows tbody tr").all()
    expect(second).to_contain_text("Not worse: on 41 new patients its AUC differed by")
    expect(first.locator("td").nth(5)).to_have_text("41")
    assert server.client.post("predict", json=findings(PNG, drawn)).json()["generation"] == 2

    page.click("nav >> text=Read")
    expect(page.locator("#result")).to_contain_text("From generation 1")
    expect(page.locator("#estimate")).to_contain_text("Generation 1,")
    begin_case(page, (other := made_up_lesion(1002))[0])
    draw(page, other[1][::3])
    page.click("#predict")
    expect(page.locator("#result")).to_contain_text("From generation 2")
    expect(page.locator("#news")).to_contain_text("Generation 2 takes over")
    rollback(working / "study", None, Observer())
    expect(page.locator("#news")).to_contain_text("Generation 1 is current again")
    page.fill("#patient", "P1002")
    page.click("#save button")
    read = f"with {page.inner_text('#risk')} for histology = malignant from generation 2"
    expect(page.locator("#saved")).to_contain_text(read)
    assert server.client.post("predict", json=findings(PNG, drawn)).json()["risk"] == risk
    file = working / "study" / "cases.sqlite"
    with closing(sqlite3.connect(file)) as cases:
        query = "SELECT outline, generation FROM cases WHERE id = ?"
        stored = cases.execute(query, (case,)).fetchone()
    assert (json.loads(stored[0]), stored[1]) == (drawn, 1)
    assert NAME.encode() not in file.read_bytes()
