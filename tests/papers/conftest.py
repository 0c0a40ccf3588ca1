import numpy as np
import pytest

from automed.data.samples import Samples
from automed.outcomes.classes import Classes
from automed.papers.paper import load_paper
from automed.tuning.problem import Problem
from automed.tuning.space_files import load_space

_FEW_TREES = {
    f"{name}.n_estimators": 5 for name in ("random_forest", "adaboost", "gbdt", "xgboost")
}
_SMALL = _FEW_TREES | {"bpso.n_generations": 8, "bpso.n_particles": 10, "lasso.cv": 3}


@pytest.fixture
def small():
    """A paper, and a problem of these rows for it, with every costly setting turned down."""

    def make(name, X, labels, groups=None):
        paper = load_paper(name)
        protocols = [each.model_copy(update={"splits": 2}) for each in paper.protocols]
        changed = {"settings": paper.settings | _SMALL, "grid": min(paper.grid, 2)}
        paper = paper.model_copy(update=changed | {"protocols": protocols})
        space = load_space(paper.space).adapted(len(X)).model_copy(update={"folds": 3})
        groups = np.arange(len(X)) if groups is None else groups
        return paper, Problem(
            Samples(X, labels, groups), Classes.numbered(2), {}, space, "accuracy", 0
        )

    return make


@pytest.fixture
def random():
    return np.random.default_rng(0)
