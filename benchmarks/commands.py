"""``python -m benchmarks commands``: the wait at each command, beside release 0.2.0.

Cold is a command's first run after installing, when its kernels are compiled. Warm is the next.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.ledger import Ledger

_PROJECT = Path(__file__).parents[1]
_RELEASE = "5e8e320"
_START = "import sys; sys.path.insert(0, {!r}); from automed.cli import main; main()"
SIZES = {"small": (200, 30, 20), "large": (5000, 500, 500)}  # Rows, features and images.
_SEARCH = "search --dataset train.csv --target ill"
# In order, as later ones use the results of earlier ones. RUN keeps the two runs' results apart.
COMMANDS = {
    "--help": "--help",
    "datasets": "datasets",
    "search --dry-run": f"{_SEARCH} --dry-run",
    "search": f"{_SEARCH} --trials 24 --folds 3 --out studyRUN",
    "predict": "predict studyRUN/model.pkl new.csv",
    "evaluate": "evaluate studyRUN new.csv",
    "report": "report studyRUN",
    "export": "export studyRUN",
    "recalibrate": "recalibrate studyRUN new.csv",
    "compare": "compare study1 study2",
    "leaderboard": "leaderboard",
    "manifest": "manifest images --out manifestRUN.csv",
    "extract": "extract images",
}
_NEW = ("recalibrate", "manifest")  # Release 0.2.0 lacks them.


def write_inputs(folder: Path, rows: int, columns: int, images: int) -> None:
    random = np.random.default_rng(0)
    for name in ("train.csv", "new.csv"):
        table = pd.DataFrame(random.normal(size=(rows, columns)).round(4)).add_prefix("x")
        table["ill"] = 1 * (table.iloc[:, :4].sum(axis=1) > 1.5 * random.normal(size=rows))
        table.to_csv(folder / name, index=False)
    disc = Image.fromarray(np.hypot(*np.ogrid[-128:128, -128:128]) < 50)
    for number in range(images):
        path = folder / "images" / "ab"[number % 2] / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(256, size=(256, 256), dtype=np.uint8)).save(path)
        disc.save(path.with_stem(f"{number}_mask"))


def cold_and_warm(folder: Path, source: Path, command: str) -> tuple[float, float]:
    seconds = []
    with tempfile.TemporaryDirectory() as kernels:
        for run in "12":
            shutil.rmtree(folder / ".automed" / "features", ignore_errors=True)
            words = COMMANDS[command].replace("RUN", run).split()
            started = time.perf_counter()
            subprocess.run(
                [sys.executable, "-c", _START.format(str(source)), *words],
                cwd=folder,
                env=os.environ | {"NUMBA_CACHE_DIR": kernels},
                check=True,
                stdout=subprocess.DEVNULL,
            )
            seconds.append(time.perf_counter() - started)
    return seconds[0], seconds[1]


def every_command(size: str, release: Path) -> dict[str, dict[str, dict[str, float]]]:
    """The two versions take turns, each in a working folder of its own."""
    measured: dict[str, dict[str, float]] = {command: {} for command in COMMANDS}
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        for folder in (ours, theirs):
            write_inputs(Path(folder), *SIZES[size])
        for command, own in measured.items():
            own["cold"], own["warm"] = cold_and_warm(Path(ours), _PROJECT, command)
            if command not in _NEW:
                own["0.2.0 cold"], own["0.2.0 warm"] = cold_and_warm(Path(theirs), release, command)
    return {"seconds": measured}


def main() -> None:
    with tempfile.TemporaryDirectory() as release:
        archive = Path(release, "source.zip")
        subprocess.run(["git", "archive", "-o", archive, _RELEASE], cwd=_PROJECT, check=True)
        shutil.unpack_archive(archive, release)
        subprocess.run([sys.executable, "-m", "compileall", "-q", release], check=True)
        for size in SIZES:
            Ledger("commands").once(partial(every_command, release=Path(release)), size=size)
    for run in Ledger("commands").rows():
        print(run["size"], pd.DataFrame(run["seconds"]).T.round(2).to_string(), sep="\n")
