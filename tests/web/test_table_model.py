"""A real server on a released results folder, behind a token."""

import io
import os
import pickle
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pandas as pd
import pytest
from playwright.sync_api import expect

from automed import InputError
from automed.observer import Observer
from automed.options import PredictOptions
from automed.web.guard import ServerSettings
from automed.web.server import serve
from automed.workflows.predict import predict
from benchmarks.reading_page import served

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:This model was made with")]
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
    effects = sum(each["effect"] for each in reading["drivers"]) + reading["other_effects"]
    assert reading["base"] + effects == pytest.approx(reading["risk"])
    answer = server.client.post("predict/table?format=csv", content=new.read_bytes())
    predict(working / "study", new, out, PredictOptions(), Observer())
    assert answer.content.decode("utf-8-sig") == out.read_text(encoding="utf-8")
    assert pd.read_csv(out)["probability"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("path", "sent", "message"),
    [
        ("predict", {"json": {"values": VALUES | {"age": "old"}}}, "field 'age' says 'old'"),
        ("predict", {"json": {"values": dict.fromkeys(VALUES, "")}}, "Every field"),
        ("predict", {"json": {"values": {"size": 1}}}, "No value is given for age, noise, side"),
        ("predict", {"json": {"values": VALUES, "image": "AAAA"}}, "takes no 2D image"),
        ("predict", {"json": {"value": VALUES}}, "value: unknown key"),
        ("predict", {"content": b"\xff{"}, "The request"),
        ("cases", {"json": {"values": VALUES, "patient": " n/a"}}, "a patient code"),
        ("cases", {"json": {"values": VALUES, "patient": "A", "diagnosis": "x"}}, "one of benign"),
        ("cases", {"json": {"values": VALUES, "patient": "A", "generation": 2}}, "never been"),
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
        ServerSettings(host="clinic.example")
    with pytest.raises(InputError, match="too short"):
        ServerSettings(token="1234")
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="in use"):
        serve(working / "study", ServerSettings(port=taken.getsockname()[1]), Observer())
    with pytest.raises(InputError, match="not a results folder"):
        serve(working, ServerSettings(port=0), Observer())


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
    expect(page.locator("#token")).to_be_visible()
    for _ in range(3):
        page.keyboard.press("Escape")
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
    expect(page.locator("#batch-rows tbody tr").first).to_contain_text("EX-scan000x254.5%")
    page.set_input_files(
        "#batch-file", {"name": "a", "mimeType": "text/csv", "buffer": bytes(2 * 10**6)}
    )
    expect(page.locator("#batch-problem")).to_contain_text("over the limit of 1.0 MB")

    page.click("nav >> text=Cases")
    expect(page.locator("#case-rows input").first).to_have_value(code)
    with page.expect_download() as started:
        page.click("#cases-download")
    cases = pd.read_csv(io.BytesIO(Path(started.value.path()).read_bytes()))
    assert cases["patient"].iloc[-1] == f"'{code}"


def paste(page, text):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    page.locator("#fields").get_by_label("age").press("Control+v")


def predicted(page, size=2.1304):
    paste(page, f"{size}\t40\t-0.4821\tleft")
    expect(page.locator("#fields").get_by_label("size")).to_have_value(str(size))
    page.click("#predict")
    expect(page.locator("#save")).to_be_visible()


def test_a_pasted_row_leaves_nothing_of_the_last_and_a_refused_one_changes_nothing(server, visit):
    page = visit(server, token=TOKEN)
    predicted(page, size=3)
    paste(page, "id\tSide\tnoise\tage\tsize\r\n17\tleft\t-0.4821\t\t2.1304\r\n")
    expect(page.locator("#filled")).to_contain_text("3 of 4")
    values = page.locator("#fields input").evaluate_all("all => all.map(each => each.value)")
    assert values == ["2.1304", "", "-0.4821", "left"]
    paste(page, "17\t2.1304\t40\t-0.4821\tleft")
    expect(page.locator("#findings-problem")).to_contain_text("the row has 5 cells")
    expect(page.locator("#findings-problem")).to_be_in_viewport(ratio=1)
    paste(page, "17\t2.1304\t40\t-0.4821")
    expect(page.locator("#findings-problem")).to_contain_text("the cells may be shifted")
    expect(page.locator("#filled")).to_contain_text("3 of 4")


def test_a_failed_save_stays_in_view_after_the_next_patient_and_can_be_repeated(server, visit):
    page, held = visit(server, token=TOKEN), []
    predicted(page, size=1.5)
    page.route("**/api/cases", lambda route: held.append(route), times=1)
    page.fill("#patient", "P-070")
    page.click("#save button")
    expect(page.locator("#notices")).to_contain_text("Saving patient P-070")
    page.click("#next")
    predicted(page, size=1.6)
    page.fill("#patient", "P071")
    held[0].abort()
    failure = page.get_by_text("Patient P-070 was NOT saved")
    expect(failure).to_be_in_viewport(ratio=1)
    leaving = "!dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    assert page.evaluate(leaving)
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#saved")).to_contain_text("of patient P-070")
    expect(failure).to_have_count(0)
    assert not page.evaluate(leaving)
    expect(page.locator("#patient")).to_have_value("P071")

    (case,) = server.client.get("cases", params={"patient": "P070"}).json()["cases"]
    predicted(page, size=1.5)
    page.fill("#patient", "p070")
    page.click("#save button")
    expect(page.locator("#saved")).to_contain_text(f"This is already case {case['id']}")


def test_confirming_cases_skips_none_and_a_code_can_be_corrected(server, visit):
    cases = [{"patient": f"Z{n}", "values": VALUES | {"size": n / 7}} for n in range(55)]
    ids = [server.client.post("cases", json=case).json()["id"] for case in cases]
    page = visit(server, "#cases", TOKEN)
    page.fill("#case-search", "z")
    page.check("#unconfirmed")
    expect(page.locator("#case-count")).to_have_text("55 cases")
    for case in ids[-3:]:
        page.get_by_label(f"Diagnosis of case {case}").select_option("benign")
        expect(page.locator("#case-changed")).to_have_text(
            f"The diagnosis of case {case} is saved."
        )
    page.click("#older")
    expect(page.locator("#case-rows td:first-child")).to_have_text([*map(str, ids[4::-1])])
    code = page.get_by_label(f"Patient code of case {ids[0]}")
    for typed, said in [("n/a", "#notices >> text=was not saved"), ("Y1", "text=is saved")]:
        code.fill(typed)
        code.press("Enter")
        expect(page.locator(said)).to_be_in_viewport(ratio=1)
    assert server.client.get("cases", params={"patient": "Y1"}).json()["cases"][0]["id"] == ids[0]


def test_a_cases_values_can_be_corrected(server, visit):
    wrong, right = VALUES | {"size": 21.304}, VALUES | {"age": 41}
    case = server.client.post("cases", json={"patient": "V1", "values": wrong}).json()["id"]
    page = visit(server, "#cases", TOKEN)
    page.get_by_label(f"Values of case {case}", exact=True).click()
    dialog = page.locator("dialog")
    expect(dialog.get_by_label("size")).to_have_value("21.304")
    dialog.get_by_label("age").fill("41")
    for typed, said in [("big", "dialog >> text=says 'big'"), ("2.1304", "text=are saved")]:
        dialog.get_by_label("size").fill(typed)
        dialog.get_by_role("button", name="Save values").click()
        expect(page.locator(said)).to_be_visible()
    (stored,) = server.client.get("cases", params={"patient": "V1"}).json()["cases"]
    reading = server.client.post("predict", json={"values": right}).json()
    assert stored["probabilities"] == pytest.approx(reading["probabilities"])
    again = server.client.post("cases", json={"patient": "V1", "values": right})
    assert (again.json()["id"], again.headers["Already-Saved"]) == (case, "true")


def test_an_upload_keeps_its_unique_column_and_its_row(server):
    table = pd.DataFrame([VALUES] * 24).assign(MRN=range(5001, 5025), **{"Surgeon ID": "S1"})
    rows = server.client.post("predict/table", content=table.to_csv(index=False)).json()
    assert list(rows[1].items())[:3] == [("row", 3), ("MRN", "5002"), ("Surgeon ID", "S1")]


def test_the_last_upload_is_shown_with_its_notes_and_downloaded(server, working, visit):
    page, held = visit(server, token=TOKEN), []
    page.route("**/api/predict/table", lambda route: held.append(route), times=1)
    expect(page.locator("#batch")).to_be_visible()
    with page.expect_request("**/api/predict/table"):
        page.set_input_files("#batch-file", large := working / "study" / "new.csv")
    small = working / "small.csv"
    small.write_text("A title\n" + "\n".join(large.read_text("utf-8").splitlines()[:3]), "utf-8")
    page.set_input_files("#batch-file", small)
    expect(page.locator("#batch-notes")).to_contain_text("skipped")
    with page.expect_event("requestfinished", lambda sent: sent.url.endswith("table")):
        held[0].fulfill(json=[{"id": "late", "generation": 1}], headers={"Notes": "[]"})
    small.write_bytes(large.read_bytes())
    with page.expect_download() as started:
        page.click("#batch-download")
    assert len(pd.read_csv(io.BytesIO(Path(started.value.path()).read_bytes()))) == 2
    expect(page.locator("#batch-summary")).to_contain_text("2 rows of small.csv")


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("sh")), reason="needs curl and sh")
def test_the_api_page_asks_for_the_token_and_its_examples_run(server, working, visit):
    page = visit(server, "/docs")
    page.fill("#token", TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator("pre")).to_have_count(14)
    environment = os.environ | {"AUTOMED_TOKEN": TOKEN, "no_proxy": "*"}
    for command in page.locator("pre").all_inner_texts():
        script = ["sh", "-c", f"{command} --fail-with-body"]
        done = subprocess.run(script, cwd=working / "study", env=environment, capture_output=True)
        assert done.returncode == 0, (command, done.stdout)
