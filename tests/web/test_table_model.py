"""A real server on a released results folder, behind a token."""

import io
import pickle
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pandas as pd
import pytest
from playwright.sync_api import expect

from automed import InputError
from automed.web.server import serve
from automed.web.settings import Settings
from automed.workflows.observer import Observer
from automed.workflows.predict import PredictOptions, predict
from benchmarks.reading_page import served

pytestmark = pytest.mark.filterwarnings("ignore:This model was made with")
TOKEN = "a-token-for-these-tests"
VALUES = {"size": 2.1304, "age": 40, "noise": "-0,4821", "side": "Left "}  # Row 1 of new.csv.


@pytest.fixture(scope="module")
def working(tmp_path_factory, unpack):
    return unpack(tmp_path_factory.mktemp("table"))


@pytest.fixture(scope="module")
def server(working):
    arguments = "study", "--frozen", "--every", 1, "--max-upload", 1
    with served(working, *arguments, AUTOMED_TOKEN=TOKEN) as server:
        server.client.headers["Authorization"] = f"Bearer {TOKEN}"
        yield server


def test_form_file_and_command_give_the_number_that_was_released(server, working):
    new, out = working / "study" / "new.csv", working / "scored.csv"
    expected = pd.read_csv(new)["expected"]
    reading = server.client.post("predict", json={"values": VALUES}).json()
    assert reading["risk"] == pytest.approx(expected[0])
    assert (reading["generation"], reading["drivers"][0]["feature"]) == (1, "size")
    answer = server.client.post("predict/table?format=csv", content=new.read_bytes())
    predict(working / "study", new, out, PredictOptions(), Observer())
    assert answer.content.decode("utf-8-sig") == out.read_text(encoding="utf-8")
    assert pd.read_csv(out)["probability"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("path", "sent", "message"),
    [
        ("predict", {"json": {"values": VALUES | {"age": "old"}}}, "column 'age': 'old'"),
        ("predict", {"json": {"values": {"size": 1}}}, "lacks columns .*age, noise, side"),
        ("predict", {"json": {"values": VALUES, "image": "AAAA"}}, "takes no images"),
        ("predict", {"json": {"value": VALUES}}, "value: unknown key"),
        ("predict", {"content": b"\xff{"}, "The request"),
        ("cases", {"json": {"values": VALUES, "patient": " n/a"}}, "a patient code"),
        ("cases", {"json": {"values": VALUES, "patient": "A", "diagnosis": "x"}}, "one of benign"),
        ("predict/table", {"content": b""}, "The file is empty"),
        ("predict/table", {"content": pickle.dumps(VALUES)}, "^The file"),
    ],
)
def test_wrong_input_is_answered_with_its_cause(server, path, sent, message):
    answer = server.client.post(path, **sent)
    assert answer.status_code == 422
    assert pd.Series([answer.json()["detail"]]).str.contains(message).all(), answer.text


@pytest.mark.parametrize(
    "wrap", [bytes, lambda content: iter([content])], ids=["stated", "chunked"]
)
def test_an_oversized_upload_is_refused_whether_or_not_it_states_its_size(server, wrap):
    for path in ("predict", "predict/table"):
        answer = server.client.post(path, content=wrap(bytes(3_000_000)))
        assert answer.status_code == 413
        assert "over the limit of 1 MB" in answer.json()["detail"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "clinic.example"}, 403),
        ({"Host": "127.0.0.1.example:1"}, 403),
        ({"Origin": "http://clinic.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Authorization": ""}, 401),
        ({"Authorization": f"Bearer {TOKEN[:-1]}"}, 401),
    ],
)
def test_foreign_hosts_origins_and_tokens_are_refused(server, headers, status):
    answer = server.client.get("cases", headers=headers)
    assert answer.status_code == status
    assert "default-src 'none'" in answer.headers["Content-Security-Policy"]


def test_the_server_does_not_start_unsafely_or_on_a_taken_port(working):
    with pytest.raises(InputError, match=r"needs a token. Set AUTOMED_TOKEN"):
        Settings(host="clinic.example")
    with pytest.raises(InputError, match="too short"):
        Settings(token="1234")
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="in use"):
        serve(working / "study", Settings(port=taken.getsockname()[1]), Observer())
    with pytest.raises(InputError, match="not a results folder"):
        serve(working, Settings(port=0), Observer())


def test_twenty_clients_at_once_lose_no_case_and_a_frozen_model_stays(server, working):
    def work(client):
        saved = {}
        with httpx.Client(headers=server.client.headers, verify=False, trust_env=False) as own:
            for number in range(4):
                case = {
                    "patient": f"C{client}-{number}",
                    "values": VALUES | {"size": client + number / 10},
                }
                first, again = (
                    own.post(f"{server.url}/api/cases", json=case, timeout=60) for _ in "12"
                )
                assert first.raise_for_status().json() == again.json()
                url = f"{server.url}/api/cases/{first.json()['id']}/diagnosis"
                changed = own.put(url, json={"diagnosis": "Benign"}, timeout=60).raise_for_status()
                saved[case["patient"]] = changed.json()
        return saved

    with ThreadPoolExecutor(20) as pool:
        saved = {code: case for own in pool.map(work, range(20)) for code, case in own.items()}
    listed = server.client.get("cases", params={"patient": "c", "limit": 1000}).json()["cases"]
    assert {case["patient"]: case for case in listed} == saved
    assert [case["diagnosis"] for case in listed] == ["benign"] * 80
    status = server.client.get("status").json()
    assert (status["newly_confirmed"], status["generations"], status["every"]) == (80, 1, None)


def test_the_page_takes_a_token_a_form_and_a_file_and_keeps_text_as_text(server, working, visit):
    page, code = visit(server), "=1<img src=x>"
    page.fill("#token", TOKEN)
    page.keyboard.press("Enter")
    for name, value in VALUES.items():
        page.locator("#fields").get_by_label(name).fill(str(value))
    page.keyboard.press("Enter")
    expect(page.locator("#risk")).to_have_text("54.5%")
    page.locator("#fields").get_by_label("side").fill("both")
    expect(page.locator("#risk")).to_have_count(0)
    page.click("#predict")
    expect(page.locator("#warning")).to_contain_text("a category not seen in training: side")
    page.fill("#patient", code)
    page.click("#save button")
    expect(page.locator("#saved")).to_contain_text(code)

    page.set_input_files("#batch-file", working / "study" / "new.csv")
    expect(page.locator("#batch-rows tbody tr").first).to_contain_text("EX-scan000x54.5%")
    page.set_input_files(
        "#batch-file", {"name": "a", "mimeType": "text/csv", "buffer": bytes(2 * 10**6)}
    )
    expect(page.locator("#batch-problem")).to_contain_text("over the limit of 1.0 MB")

    page.click("nav >> text=Cases")
    expect(page.locator("#case-rows tbody tr").first).to_contain_text(code)
    with page.expect_download() as started:
        page.click("#cases-download")
    cases = pd.read_csv(io.BytesIO(Path(started.value.path()).read_bytes()))
    assert cases["patient"].iloc[-1] == f"'{code}"
    page.click("nav >> text=API")
    expect(page.get_by_role("heading", name="POST /api/predict/table")).to_be_visible()
