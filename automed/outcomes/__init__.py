"""What a search predicts, and how its predictions are made, combined and measured.

A new outcome is a subclass of ``Outcome`` with a line in ``OUTCOMES``.
"""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from automed.facts.estimates import Label
from automed.options import TableOptions
from automed.outcomes.base import Outcome

# The first is the default. Each loads on first use, so that predicting a diagnosis needs no Cox.
OUTCOMES = {
    "classes": "automed.outcomes.classes:Classes",
    "survival": "automed.outcomes.survival:Survival",
}
USUAL_KIND: str = next(iter(OUTCOMES))


def outcome_asked_for(options: TableOptions) -> type[Outcome]:
    """The kind of outcome that the options select."""
    kinds: list[type[Outcome]] = [resolve_name(path) for path in OUTCOMES.values()]
    return next((kind for kind in kinds if kind.is_asked_for(options)), kinds[0])


def stored_outcome(names: list[Label], settings: Mapping[str, Any]) -> Outcome:
    """The outcome of a results folder or a model. Those of format 1 have no ``settings``."""
    fields = dict(settings)
    return resolve_name(OUTCOMES[fields.pop("kind", USUAL_KIND)])(names, **fields)


def selection_target(y: ArrayLike) -> np.ndarray:
    """What a selector regresses on, for ``y`` in any form that an estimator's ``fit`` takes."""
    kinds: list[type[Outcome]] = [resolve_name(path) for path in OUTCOMES.values()]
    y = np.asarray(y)
    kind = next((kind for kind in kinds if kind.has_form_of(y)), kinds[0])
    return kind.selection_target(y)
