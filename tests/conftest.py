import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

import automed.tracking  # noqa: F401  Turns telemetry off before any test imports MLflow.
from automed.files import read_json
from automed.tuning.workers import inline_worker

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
_QUIET += ["--no-first-run", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets, which may not be shipped with the project."""
    folder = Path(os.environ.get("AUTOMED_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real data sets are absent: set AUTOMED_DATA to their folder")
    return folder


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Enter a working folder that 0.1.0 left, moved from /path/to/study. Its searches by name."""
    shutil.unpack_archive(Path(__file__).parent / "results" / "working-folder-1.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    return read_json(Path("searches.json"))


@pytest.fixture(scope="session")
def in_process():
    """Enter a folder, where searches run in this process and without MLflow."""

    @contextmanager
    def enter(folder):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(folder)
            patch.setattr("automed.tuning.workers.process_workers", lambda p, _: inline_worker(p))
            patch.setattr("automed.workflows.search.tracking", lambda *_: nullcontext())
            yield

    return enter


@pytest.fixture(scope="session")
def run():
    """Run ``automed`` in a folder as a user would, and check how it ends."""

    def run(folder, *arguments, status=0, env=None):
        done = subprocess.run(
            [sys.executable, "-m", "automed", *map(str, arguments)],
            cwd=folder,
            env={k: v for k, v in os.environ.items() if k != "MLFLOW_TRACKING_URI"} | (env or {}),
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        assert "The report could not be written" not in done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def make_cohort():
    """Two rows a patient, with a category, gaps, and a signal in ``size``."""

    def make(patients=40, seed=0, prefix="PT"):
        random = np.random.default_rng(seed)
        patient = np.repeat(np.arange(patients), 2)
        ill = random.permutation(np.arange(patients) % 5 < 2)[patient]
        return pd.DataFrame(
            {
                "case": [f"{prefix}-scan{row:03}x" for row in range(len(patient))],
                "patient": [f"{prefix}{number:04}" for number in patient],
                "size": (random.normal(size=len(ill)) + 1.8 * ill).round(4),
                "age": np.where(random.random(len(ill)) < 0.1, np.nan, 40 + patient * 7 % 31),
                "noise": random.normal(size=len(ill)).round(4),
                "side": random.choice(["left", "right"], len(ill)),
                "diagnosis": np.where(ill, "malignant", "benign"),
            }
        )

    return make


@pytest.fixture(scope="session")
def free_port():
    def find():
        with socket.socket() as listener:
            listener.bind(("127.0.0.1", 0))
            return listener.getsockname()[1]

    return find


@pytest.fixture(scope="session")
def wait_until():
    def wait(condition):
        give_up = time.monotonic() + 180
        while not condition():
            assert time.monotonic() < give_up, "it never happened"
            time.sleep(0.01)

    return wait


@pytest.fixture(scope="session")
def make_slides():
    """A manifest of colour images, two a patient. The ill patients' are redder."""

    def make(folder, patients=20, seed=0, prefix="PT"):
        random, rows = np.random.default_rng(seed), []
        folder.mkdir(parents=True, exist_ok=True)
        for number in range(2 * patients):
            ill, name = number // 2 % 2, f"{prefix}-{number:03}x.png"
            pixels = random.integers(60, 150, (40, 56, 3)) + np.array([70 * ill, 0, 0])
            Image.fromarray(pixels.astype(np.uint8)).save(folder / name)
            rows.append((name, f"{prefix}{number // 2:04}", "malignant" if ill else "benign"))
        manifest = folder / f"{prefix}.csv"
        pd.DataFrame(rows, columns=["image", "patient", "diagnosis"]).to_csv(manifest, index=False)
        return manifest

    return make


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    """The folder of a real ResNet with random weights, small enough to train in a second."""
    import torch
    from transformers import ResNetConfig, ResNetModel

    torch.manual_seed(0)
    sizes = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]}
    config = ResNetConfig(layer_type="basic", downsample_in_first_stage=True, **sizes)
    folder = tmp_path_factory.mktemp("Backbones") / "Tiny"
    ResNetModel(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ["chromium", "google-chrome", "chrome"])), None)
    if found is None:
        pytest.skip("there is no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=_QUIET)


@pytest.fixture
def visit(browser):
    """Opens a server's page. No script may fail, and nothing may be asked of another host."""
    faults, context = [], browser.new_context(viewport={"width": 1280, "height": 800})

    def visit(server, path="", token=None):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda sent: server.url in sent.url or faults.append(sent.url))
        if token:
            page.add_init_script(f"sessionStorage.token = {token!r}")
        page.goto(server.url + path)
        return page

    yield visit
    context.close()
    assert faults == []
