"""What a search predicts, and how its predictions are made, combined and measured.

A new outcome is a subclass of ``Outcome`` with a line in ``OUTCOMES``.
"""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from automed.errors import InputError
from automed.facts.estimates import Label
from automed.options import TableOptions
from automed.outcomes.base import Outcome

# The first is the default. Each loads on first use, so that predicting a diagnosis needs no Cox.
OUTCOMES = {
    "classes": "automed.outcomes.classes:Classes",
    "survival": "automed.outcomes.survival:Survival",
    "ordinal": "automed.outcomes.ordinal:Ordinal",
    "continuous": "automed.outcomes.continuous:Continuous",
}
USUAL_KIND: str = next(iter(OUTCOMES))


def outcome_asked_for(options: TableOptions, target: pd.Series | None = None) -> type[Outcome]:
    """The kind of outcome that the options select or, failing that, that the ``target`` holds."""
    asked = [kind for kind in _kinds() if kind.is_asked_for(options)]
    if len(asked) > 1:
        raise InputError(
            f"The options ask for two kinds of outcome, {asked[0].kind} and {asked[1].kind}. Give "
            "only one of --duration, --order and --outcome."
        )
    if not asked and target is not None:
        asked = [kind for kind in _kinds() if kind.is_held_by(target)]
    return next(iter(asked or _kinds()))


def _kinds() -> list[type[Outcome]]:
    return [resolve_name(path) for path in OUTCOMES.values()]


def stored_outcome(names: list[Label], settings: Mapping[str, Any]) -> Outcome:
    """The outcome of a results folder or a model. Those of format 1 have no ``settings``."""
    fields = dict(settings)
    return resolve_name(OUTCOMES[fields.pop("kind", USUAL_KIND)])(names, **fields)


def selection_target(y: ArrayLike) -> np.ndarray:
    """What a selector regresses on, for ``y`` in any form that an estimator's ``fit`` takes."""
    y = np.asarray(y)
    kind = next((kind for kind in _kinds() if kind.has_form_of(y)), _kinds()[0])
    return kind.selection_target(y)
