"""A real ``automed serve`` to measure or test, and made-up images to give it."""

import base64
import io
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage.draw import polygon2mask

CLASSES = ["benign", "malignant"]


@dataclass(frozen=True)
class Server:
    url: str
    process: psutil.Popen
    client: httpx.Client


@contextmanager
def served(folder: Path, *arguments: object, **environment: str) -> Iterator[Server]:
    """``automed serve`` on a free port of loopback, started in ``folder``."""
    command = [sys.executable, "-m", "automed", "serve", *map(str, arguments), "--port", "0"]
    own = {"MLFLOW_TRACKING_URI": "", "AUTOMED_TOKEN": ""}
    with tempfile.TemporaryFile("w+", encoding="utf-8") as errors:
        process = psutil.Popen(
            command,
            cwd=folder,
            env=os.environ | own | environment,
            stdout=subprocess.PIPE,
            stderr=errors,
            encoding="utf-8",
        )
        try:
            found = (re.search(r"http://\S+(?=/ )", line) for line in process.stdout)
            if url := next(filter(None, found), None):
                with httpx.Client(base_url=f"{url[0]}/api", timeout=120, trust_env=False) as client:
                    yield Server(url[0], process, client)
        finally:
            if process.poll() is None:
                process.terminate()
            process.communicate()
        errors.seek(0)
        if "Traceback" in (said := errors.read()) or not url:
            raise RuntimeError(f"The server failed:\n{said}")


def made_up_lesion(seed: int, side: int = 96) -> tuple[bytes, list[list[float]]]:
    """A dark patch in speckle, as a PNG, and its outline. Odd seeds tend to be ragged and tall."""
    random, angles = np.random.default_rng(seed), np.linspace(0, 2 * np.pi, 60, endpoint=False)
    illness = np.clip(seed % 2 + random.normal(scale=0.35), 0.05, None)
    waves = [np.sin(k * angles + random.uniform(0, 7)) * random.random() for k in range(3, 10)]
    radii = (
        side * random.uniform(0.13, 0.2) * (1 + (0.015 + 0.06 * illness) * np.sum(waves, axis=0))
    )
    outline = np.c_[1.25 * radii * np.cos(angles), (0.75 + 0.25 * illness) * radii * np.sin(angles)]
    outline = (outline + side * random.uniform(0.45, 0.55, 2)).round(1)
    inside = gaussian_filter(polygon2mask((side, side), outline[:, ::-1]) * 1.0, side / 150)
    layers = gaussian_filter(random.normal(size=(side, side)), (side / 70, side / 9))
    echo = (1 + 0.25 * layers / layers.std()).clip(0.3) * np.linspace(1, 0.5, side)[:, None]
    speckle = np.hypot(*gaussian_filter(random.normal(size=(2, side, side)), (0, 0.7, 1.8)))
    pixels = (
        125 * (echo * (1 - random.uniform(0.7, 0.9) * inside) * speckle / speckle.mean()) ** 0.7
    )
    png = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(png, "PNG")
    return png.getvalue(), outline.tolist()


def write_lesions(manifest: Path, seeds: range, side: int = 96) -> None:
    rows = []
    for seed in seeds:
        png, outline = made_up_lesion(seed, side)
        (manifest.parent / f"scan-{seed}.png").write_bytes(png)
        rows.append([f"scan-{seed}.png", json.dumps(outline), f"P{seed}", CLASSES[seed % 2]])
    table = pd.DataFrame(rows, columns=["image", "mask", "patient", "diagnosis"])
    table.to_csv(manifest, index=False)


def findings(image: bytes, outline: object = None, **more: object) -> dict[str, object]:
    return {"image": base64.b64encode(image).decode(), "outline": outline} | more
