"""Real kills. Whatever happens, the same command ends with what an undisturbed one gives."""

import json
import random
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from functools import partial

import pandas as pd
import psutil
import pytest

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals"),
]
SEARCH = ["search", "--dataset", "cohort.csv", "--target", "diagnosis"]
SEARCH += ["--space", "quick", "--trials", "120", "--folds", "3"]


def start(folder, *more, prefix=(), out="out"):
    command = [*prefix, sys.executable, "-m", "automed", *SEARCH, "--out", out, *more]
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    # Tests that run in the background would hand down an ignored Ctrl-C.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return psutil.Popen(command, cwd=folder, preexec_fn=heed_ctrl_c, **options)


def logged(folder):
    path = folder / "out" / "record" / "trials.jsonl"
    return path.read_bytes().split(b"\n")[:-1] if path.exists() else []


def outcome(out):
    trials = pd.read_csv(out / "trials.csv").drop(columns="seconds").to_csv()
    estimate = json.loads((out / "summary.json").read_bytes())["estimate"]
    return trials, estimate, (out / "predictions.csv").read_bytes()


def runs_by_status(folder):
    with closing(sqlite3.connect(folder / "mlflow.db")) as database:
        return dict(database.execute("SELECT status, COUNT(*) FROM runs GROUP BY status"))


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def working(tmp_path, make_cohort):
    make_cohort().to_csv(tmp_path / "cohort.csv", index=False)
    return tmp_path


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, make_cohort, run):
    folder = tmp_path_factory.mktemp("undisturbed")
    make_cohort().to_csv(folder / "cohort.csv", index=False)
    run(folder, *SEARCH, "--out", "out", "--jobs", 1)
    return outcome(folder / "out"), len(logged(folder))


def test_kills_ctrl_c_and_a_full_disk_lose_nothing(working, undisturbed, run, wait_until):
    expected, n_trials = undisturbed
    chance, kept = random.Random(0), []

    def interrupt(when, how):
        nonlocal kept
        search = start(working, "--jobs", "1")
        wait_until(lambda: when(search) or search.poll() is not None)
        family = search.children(recursive=True)
        search.send_signal(how)
        errors = search.communicate(timeout=20)[1]
        wait_until(lambda: all(map(is_gone, family)))
        assert logged(working)[: len(kept)] == kept
        kept = logged(working)
        return search.returncode, errors

    def after(count):
        return lambda _: len(logged(working)) >= count

    def creating_the_database(search):
        if len(logged(working)) > 20:  # Else every trial could be done before MLflow has loaded.
            search.suspend()
        if not (working / "mlflow.db.lock").exists():
            return False
        search.suspend()
        time.sleep(chance.uniform(0.2, 0.6))
        return True

    assert interrupt(creating_the_database, signal.SIGKILL)[0] == -signal.SIGKILL
    status, errors = interrupt(after(len(kept) + chance.randrange(1, 40)), signal.SIGINT)
    assert (status, errors.count("\n")) == (1, 1), errors
    assert "run the same command" in errors
    assert interrupt(after(len(kept) + chance.randrange(1, 40)), signal.SIGKILL)[0] < 0

    # A limit on file size fails a write half-way, as a full disk does.
    room = (working / "out" / "record" / "trials.jsonl").stat().st_size + 20_000
    limit = f"import os, resource, sys; resource.setrlimit(resource.RLIMIT_FSIZE, ({room},) * 2)"
    full = start(
        working, prefix=[sys.executable, "-c", f"{limit}; os.execv(sys.argv[1], sys.argv[1:])"]
    )
    assert "the disk is full" in full.communicate()[1]

    interrupt(lambda _: (working / "out" / "trials.csv").exists(), signal.SIGKILL)
    run(working, *SEARCH, "--out", "out", "--jobs", 2)
    assert outcome(working / "out") == expected
    assert logged(working)[: len(kept)] == kept
    assert len(logged(working)) == n_trials
    assert runs_by_status(working) == {"FINISHED": n_trials + 1}


def test_two_searches_at_once_both_finish_though_a_worker_is_killed(
    working, undisturbed, wait_until
):
    searches = [start(working, "--jobs", "1"), start(working, "--jobs", "1", out="other")]
    wait_until(lambda: len(logged(working)) > 20)
    workers = [
        child
        for child in searches[0].children()
        if any("_libsvm" in region.path for region in child.memory_maps())
    ]
    assert workers
    workers[0].kill()
    assert [search.communicate()[1] for search in searches] == ["", ""]
    assert outcome(working / "out") == outcome(working / "other") == undisturbed[0]
    assert runs_by_status(working) == {"FINISHED": 2 * (undisturbed[1] + 1)}
