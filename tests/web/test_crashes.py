import itertools
import threading
from contextlib import suppress

import httpx
import psutil
import pytest

from automed.serving.history import ModelHistory
from benchmarks.reading_page import served

pytestmark = pytest.mark.slow


def test_kill_9_loses_no_acknowledged_case_and_the_retraining_goes_on(
    tmp_path, unpack, make_cohort, wait_until
):
    quick = "classifier: {logistic: {C: {low: 0.1, high: 10.0}}}"
    (unpack(tmp_path) / "study" / "record" / "space.yaml").write_text(quick, encoding="utf-8")
    trials = tmp_path / "study" / "generations" / "2" / "record" / "trials.jsonl"
    new, acknowledged = make_cohort(3, seed=1, prefix="NEW").fillna(50).to_dict("records"), []

    def keep_saving(server):
        with suppress(httpx.TransportError):
            for number in itertools.count():
                case = {"patient": f"OPEN{number}", "values": new[0]}
                acknowledged.append(server.client.post("cases", json=case).json()["patient"])

    with served(tmp_path, "study", "--every", 3, "--jobs", 1) as server:
        for row in new:
            case = {"patient": row["patient"], "diagnosis": row["diagnosis"], "values": row}
            server.client.post("cases", json=case).raise_for_status()
        wait_until(lambda: trials.is_file() and trials.read_bytes().count(b"\n") >= 3)
        saving = threading.Thread(target=keep_saving, args=[server])
        saving.start()
        wait_until(lambda: len(acknowledged) >= 5)
        children = server.process.children(recursive=True)
        server.process.kill()
        saving.join()
        wait_until(lambda: not any(map(is_alive, children)))
    finished = trials.read_bytes().rpartition(b"\n")[0]
    assert ModelHistory(tmp_path / "study").generations.all()[-1].state == "training"

    with served(tmp_path, "study", "--jobs", 1) as server:
        kept = server.client.get("cases", params={"limit": 1000}).json()["cases"]
        assert set(acknowledged) <= {case["patient"] for case in kept}
        # Only files are watched until then: the retraining gives way to whatever else is busy.
        wait_until((trials.parent / "tracked.json").is_file)
        wait_until(lambda: not server.client.get("status").json()["retraining"])
        _, second = server.client.get("generations").json()
    assert (second["state"], second["patients"]) == ("rejected", 23)
    assert trials.read_bytes().startswith(finished)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
