"""How often the reading page's two safeguards are right: ``python -m benchmarks.safeguards``."""

import io
import json
import tempfile
from collections.abc import Callable
from contextlib import chdir
from typing import Any

import numpy as np
import pandas as pd
import skimage.data
from PIL import Image
from scipy.special import expit, ndtr

import automed
from automed.data.dataset import Dataset
from automed.data.schema import Schema
from automed.outcomes.base import HeldOut
from automed.outcomes.class_models import from_shares
from automed.outcomes.classes import Classes, class_predictions
from automed.serving.generations import decide
from automed.serving.served_model import Novelty
from automed.statistics.splits import assign_folds, splits_of
from automed.web.uploads import Uploads
from benchmarks import tables
from benchmarks.ledger import Ledger
from benchmarks.reading_page import CLASSES, made_up_lesion
from benchmarks.serving import ULTRASOUND, ultrasound_manifest

_FEATURES, _OLD = 20, 250
_SHIFT = np.full(_FEATURES, 1.75 / np.sqrt(_FEATURES))  # The best possible AUC is 0.89.
_OWN_NOISE = 0.3  # Two searches never give quite the same ranking.
_PHOTOS = "astronaut brick camera chelsea coffee coins grass gravel moon rocket"


def promotions(new: int, noise: float, runs: int) -> dict[str, float]:
    """Linear discriminants of 250 patients and of ``new`` more, the second with this ``noise``."""
    random = np.random.default_rng(0)

    def fitted(X: np.ndarray, y: np.ndarray, noise: float) -> tuple[Callable, float]:
        ill, well = X[y == 1].mean(axis=0), X[y == 0].mean(axis=0)
        axis = (ill - well) / np.linalg.norm(ill - well)

        def risks(rows: np.ndarray) -> np.ndarray:
            scores = (rows - (ill + well) / 2) @ axis + noise * random.normal(size=len(rows))
            return from_shares(expit(scores)[:, None])

        return risks, ndtr(axis @ _SHIFT / np.sqrt(2 + 2 * noise**2))

    outcomes = []
    for _ in range(runs):
        y = (random.random(_OLD + new) < 0.4).astype(int)
        X, rows = random.normal(size=(len(y), _FEATURES)) + y[:, None] * _SHIFT, np.arange(len(y))
        folds, held_out = assign_folds(y, rows, 5, seed=0), np.empty((len(y), 2))
        for rest, held in splits_of(folds):
            held_out[held] = fitted(X[rest], y[rest], noise)[0](X[held])
        current, auc = fitted(X[:_OLD], y[:_OLD], _OWN_NOISE)
        candidate = HeldOut(
            Classes([0, 1]), rows, folds, rows, class_predictions(y, held_out)
        ).take(rows[_OLD:])
        verdict = decide(candidate, current(X[_OLD:]), [*CLASSES], new / len(y))
        outcomes.append((fitted(X, y, noise)[1] - auc, verdict.accepted))
    return dict(zip(("true_difference", "accepted"), np.mean(outcomes, axis=0), strict=True))


def _flagged(training: Dataset, features: pd.DataFrame) -> list[bool]:
    novelty = Novelty(Schema.learn(training.features), training)
    return [bool(warning) for warning in novelty.warnings(features.reset_index(drop=True))]


def false_alarms(data: Dataset) -> float:
    splits = splits_of(assign_folds(data.labels, data.groups, 5, seed=1))
    flags = [_flagged(data.take(rest), data.features.iloc[held]) for rest, held in splits]
    return float(np.concatenate(flags).mean())


def _on_table(table: str) -> dict[str, float]:
    X, y = (part[:2000] for part in tables.load("check", table))
    rows = np.arange(len(y))
    data = Dataset(table, Schema.learn(X).conform(X), y, Classes(sorted(set(y))), rows, rows)
    return {"false_alarms": false_alarms(data)}


def _on_ultrasound() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as temporary, chdir(temporary):
        result = automed.search(ultrasound_manifest(), space="quick", trials=1, **ULTRASOUND)
        data, uploads = result.folder.inputs.data(), Uploads(result.model)
    random = np.random.default_rng(1)

    def measured(pixels: np.ndarray, seed: int) -> dict[str, float]:
        Image.fromarray(pixels).save(png := io.BytesIO(), "PNG")
        outline = made_up_lesion(seed, min(pixels.shape[:2]))[1]
        return uploads.measure(png.getvalue(), json.dumps(outline), 0.008).values

    others = {
        "photos": [getattr(skimage.data, name)() for name in _PHOTOS.split()] * 4,
        "noise": [random.integers(top, size=(400, 500), dtype="u1") for top in range(60, 256, 10)],
    }
    return {"false_alarms": false_alarms(data)} | {
        kind: np.mean(_flagged(data, pd.DataFrame(map(measured, images, range(len(images))))))
        for kind, images in others.items()
    }


def main() -> None:
    for new in (100, 300):
        for noise in (0.0, 0.33, 0.85, 1.3):
            Ledger("promotion").once(promotions, new=new, noise=noise, runs=1000)
    Ledger("novelty").once(lambda table: _on_ultrasound(), table="ultrasound")
    for table in tables.catalogue("check").index:
        Ledger("novelty").once(_on_table, table=table)


if __name__ == "__main__":
    main()
