"""A model of volumes on the page, and a page that outlives its server."""

import base64
import pickle
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from playwright.sync_api import expect

import automed
from benchmarks.reading_page import served

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def working(tmp_path_factory, in_process):
    folder, rows = tmp_path_factory.mktemp("scans"), []
    random, distances = np.random.default_rng(0), np.linalg.norm(np.indices((14,) * 3) - 7, axis=0)
    for number in range(17):
        mask = distances < 3.3 + 1.5 * (number % 2) + random.random()
        scan = random.normal(40 * mask, 30).astype(np.int16)
        names = f"scan{number}.nii.gz", f"mask{number}.nrrd"
        for name, values in zip(names, (scan, mask.astype(np.uint8)), strict=True):
            sitk.WriteImage(sitk.GetImageFromArray(values), str(folder / name))
        rows.append((*names, 40 + number * 7 % 23, ["benign", "malignant"][number % 2]))
    table = pd.DataFrame(rows, columns=["image", "mask", "age", "diagnosis"])
    table[:16].to_csv(folder / "manifest.csv", index=False)
    table[16:].to_csv(folder / "new.csv", index=False)
    small = {"space": "quick", "trials": 2, "folds": 2, "jobs": 1, "keep": "age", "out": "study"}
    with in_process(folder):
        automed.search("manifest.csv", target="diagnosis", features="radiomics", **small)
    return folder


@pytest.fixture(scope="module")
def server(working):
    with served(working, "study", "--frozen") as server:
        yield server


def test_the_page_takes_a_scan_and_its_mask_and_gives_the_models_risk(server, working, visit):
    with chdir(working):
        model = pickle.loads((working / "study" / "model.pkl").read_bytes())
        new = pd.read_csv("new.csv")
        risk = model.predict_proba(new)[0, 1]
    page = visit(server)
    expect(page.locator("#fields input")).to_have_count(1)
    page.click("#predict")
    expect(page.locator("#findings-problem")).to_contain_text(
        "Choose the file or files for 'image'"
    )
    for column in ("image", "mask"):
        page.locator("#scans").get_by_label(column).set_input_files(working / new[column][0])
    page.locator("#fields").get_by_label("age").fill(str(new["age"][0]))
    with page.expect_response("**/api/predict", timeout=120_000) as answer:
        page.click("#predict")
    assert answer.value.json()["risk"] == pytest.approx(risk)
    assert "scan16" not in answer.value.request.post_data
    page.fill("#patient", "P16")
    page.click("#save button")
    expect(page.locator("#saved")).to_contain_text("Saved as case 1")


def test_an_uploaded_header_never_makes_the_server_open_its_files(server, working):
    header = f"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 4 4 4\ndata file: {working}/new.csv\n"
    file = {"name": "../a.nrrd", "content": base64.b64encode(header.encode()).decode()}
    answer = server.client.post("predict", json={"scans": {"image": [file], "mask": [file]}})
    assert "names another file" in answer.json()["detail"]


@pytest.mark.filterwarnings("ignore:This model was made with")
def test_the_page_follows_a_server_that_comes_back_with_another_study(
    server, visit, tmp_path, unpack
):
    with served(unpack(tmp_path), "study", "--frozen") as other:
        page = visit(other)
        expect(page.locator("#fields input")).to_have_count(4)
        # From now on the same address answers for the model of scans.
        page.route(
            "**/api/**",
            lambda route: route.fulfill(
                response=route.fetch(url=route.request.url.replace(other.url, server.url))
            ),
        )
        expect(page.locator("#scans")).to_be_visible(timeout=20_000)
        expect(page.locator("#fields input")).to_have_count(1)
        page.unroute_all(behavior="ignoreErrors")
