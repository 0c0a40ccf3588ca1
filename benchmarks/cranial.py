"""Speed, memory, steadiness and accuracy of the head-shape features, in CPU time on one core.

python -m benchmarks.cranial ct
python -m benchmarks.cranial surfaces MANIFEST    (columns image and diagnosis; y up, z front)
python -m benchmarks.cranial figure docs/images/head-shape.png
"""

import json
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pydicom
from scipy.spatial.transform import Rotation
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from automed.imaging.cranial import CRANIAL
from automed.imaging.cranial.head import Shell, aligned_head
from automed.imaging.cranial.indices import nine_indices
from automed.imaging.cranial.points import read_surface
from automed.imaging.feature_set import ImageInput
from benchmarks.cranial_figure import draw_definitions
from tests.imaging.cranial.conftest import write_series


def measure(path: Path) -> dict[str, float]:
    return CRANIAL.features(CRANIAL.load(ImageInput(path)))


def cpu_seconds(function: Callable[[Path], Any], path: Path) -> tuple[float, Any]:
    start = time.process_time()
    result = function(path)
    return time.process_time() - start, result


def only_read(folder: Path) -> list[np.ndarray]:
    return [pydicom.dcmread(path).pixel_array for path in folder.iterdir()]


def ct() -> dict[str, float]:
    """300 slices of 512 x 512 pixels, against pydicom reading the same pixels."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = write_series(Path(temporary), levels=np.linspace(-90, 90, 300), size=512)
        rounds = [[cpu_seconds(job, folder)[0] for job in (only_read, measure)] for _ in range(3)]
        tracemalloc.start()
        features = measure(folder)
        peak = tracemalloc.get_traced_memory()[1]
    peer, ours = np.median(rounds, axis=0)
    return {
        "seconds": ours,
        "pydicom_seconds": peer,
        "ratio": ours / peer,
        "peak_megabytes": peak / 1e6,
        "CI (80 by construction)": features["CI"],
    }


def surfaces(manifest: str) -> dict[str, Any]:
    table = pd.read_csv(manifest)
    paths = [Path(manifest).parent / name for name in table["image"]]
    seconds, rows = zip(*(cpu_seconds(measure, path) for path in paths), strict=True)
    features = pd.DataFrame(rows)
    return {
        "median_milliseconds": 1000 * np.median(seconds),
        "CI_moves": _steadiness(paths, features["CI"].to_numpy()),
        "accuracy": _accuracies(features, table["diagnosis"]),
    }


def _steadiness(paths: list[Path], originals: np.ndarray) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    changes = {
        "turned 20 degrees": Rotation.from_euler("z", 20, degrees=True).apply,
        "half of the points": lambda points: points[rng.random(len(points)) < 0.5],
    }
    result = {}
    for name, change in changes.items():
        clouds = (change(read_surface(path, "y", "z")) for path in paths)
        heads = (aligned_head(points, Shell(points).mirror_plane()) for points in clouds)
        moves = np.abs([nine_indices(head.vault.outline)["CI"] for head in heads] - originals)
        result[name] = {"median": np.median(moves), "most": moves.max(), "over_1": sum(moves > 1)}
    return result


def _accuracies(features: pd.DataFrame, diagnosis: pd.Series) -> dict[str, float]:
    """Untuned models, so that plain cross-validation is a fair estimate."""
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=5, random_state=0)
    return {
        f"{name}, {task}, {type(model).__name__}": cross_val_score(
            make_pipeline(StandardScaler(), model), columns, labels, cv=folds
        ).mean()
        for name, columns in {"cranial": features, "cranial-paper": features.iloc[:, :9]}.items()
        for task, labels in {"all classes": diagnosis, "abnormal": diagnosis != "control"}.items()
        for model in (SVC(), LogisticRegression(max_iter=1000))
    }


if __name__ == "__main__":
    jobs: dict[str, Callable] = {"ct": ct, "surfaces": surfaces, "figure": draw_definitions}
    with threadpool_limits(1):
        print(json.dumps(jobs[sys.argv[1]](*sys.argv[2:]), indent=1, default=int))
