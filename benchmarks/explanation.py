"""Time and error of SHAP values beside the shap package: ``python -m benchmarks.explanation``."""

import tempfile
import time
from contextlib import chdir
from typing import Any

import numpy as np
import pandas as pd
import shap

import automed
from automed.data.loading import TARGET, built_in_table
from automed.workflows.report import MOST_EXPLAINED, explain_held_out
from benchmarks.ledger import Ledger

_PEER_ROWS, _PEER_BACKGROUND = 2, 50


def _wide() -> pd.DataFrame:
    """Synthetic: 1,000 features in 40 correlated families, of which five decide the class."""
    random = np.random.default_rng(1)
    X = random.normal(size=(500, 40))[:, np.arange(1000) % 40] + random.normal(size=(500, 1000))
    ill = X[:, 0] + X[:, 1] - X[:, 2] + X[:, 3] * X[:, 4] + random.normal(size=500) > 0
    return pd.DataFrame(X).add_prefix("f").assign(**{TARGET: ill})


def _measure(table: str, cohort: str) -> dict[str, Any]:
    rows = _wide() if table == "wide" else built_in_table(table).sample(frac=1, random_state=0)
    test = "test.csv" if cohort == "external" else None
    with tempfile.TemporaryDirectory() as temporary, chdir(temporary):
        rows[:MOST_EXPLAINED].to_csv("test.csv", index=False)
        result = automed.search(rows[MOST_EXPLAINED:], target=TARGET, test=test, jobs=1)
        started = time.perf_counter()
        ours = explain_held_out(result.folder, np.arange(MOST_EXPLAINED), lambda *_: None)
        figures = {"seconds": time.perf_counter() - started}
        if test is None:
            return figures
        model, data = result.model, result.folder.inputs.data
        training, X = (model.encoder.transform(data(part).features) for part in (False, True))
    peer = shap.PermutationExplainer(
        lambda X: model.outcome.scores(model.learner.predict(X))[:, 0],
        shap.maskers.Independent(training, _PEER_BACKGROUND),
        seed=0,
    )
    # The fewest evaluations that it accepts, or its default. The first call compiles it.
    settings = {"max_evals": max(2 * X.shape[1] + 1, 500), "silent": True}
    peer(training[:1], **settings)
    started = time.perf_counter()
    theirs = peer(X[:_PEER_ROWS], **settings).values
    peer_seconds = (time.perf_counter() - started) * MOST_EXPLAINED / _PEER_ROWS
    theirs = pd.DataFrame(theirs, columns=model.schema.columns)[ours.features.columns]
    agreement = np.corrcoef(theirs.to_numpy().ravel(), ours.values[:_PEER_ROWS].ravel())[0, 1]
    faster = peer_seconds / figures["seconds"]
    return figures | {"peer_seconds": peer_seconds, "faster": faster, "correlation": agreement}


def main() -> None:
    for table in ("wide", "wdbc"):
        for cohort in ("external", "folds"):
            Ledger("explanation").once(_measure, table=table, cohort=cohort)


if __name__ == "__main__":
    main()
