"""Which attempts make up the two middle columns of a reproduction."""

from dataclasses import dataclass, replace

import numpy as np

from automed.assessment.held_out import HeldOut
from automed.data.splits import Split, splits_of
from automed.papers.attempt import Attempt, Outcome
from automed.papers.paper import MAIN, Paper, Protocol
from automed.papers.rows import divided
from automed.tuning.problem import Problem


@dataclass(frozen=True)
class Rows:
    """The data's own rows, then any copies, then any official test rows.

    ``origins`` gives the own row behind each row that is not an official test row.
    """

    problem: Problem
    origins: np.ndarray

    @property
    def official_test(self) -> np.ndarray:
        return np.arange(len(self.origins), len(self.problem.labels))


@dataclass(frozen=True)
class Outcomes:
    """``own`` has a list for each of the paper's protocols, and ``leak_free`` a fold each."""

    own: list[list[Outcome]]
    leak_free: list[Outcome]

    def repeats(self, model: str, label: str) -> list[HeldOut]:
        found = (outcome.held_out.get((model, label)) for each in self.own for outcome in each)
        return [held_out for held_out in found if held_out]

    def joined(self, model: str) -> HeldOut:
        parts = [outcome.held_out[model, MAIN] for outcome in self.leak_free]
        return HeldOut.join(
            [replace(part, folds=part.folds * fold) for fold, part in enumerate(parts, 1)]
        )


def own_attempts(paper: Paper, protocol: Protocol, rows: Rows) -> list[Attempt]:
    problem = rows.problem
    divisible = protocol.grouped(problem)
    every = np.arange(len(rows.origins))
    if protocol.test_share is None or len(rows.official_test):
        return [Attempt(paper, protocol, problem, (every, rows.official_test))]
    seeds = [problem.seed_for("split", number) for number in range(protocol.splits)]
    return [
        Attempt(
            paper,
            protocol,
            replace(problem, seed=seed),
            divided(divisible, every, protocol.test_share, seed),
        )
        for seed in seeds
    ]


def leak_free_attempts(paper: Paper, rows: Rows, folds: np.ndarray) -> list[Attempt]:
    """On the search's ``folds``. A copy trains with its original, and is never scored."""
    splits: list[Split] = [
        (np.flatnonzero(np.isin(rows.origins, train)), held) for train, held in splits_of(folds)
    ]
    if len(rows.official_test):
        splits = [(np.arange(len(rows.origins)), rows.official_test)]
    protocol = paper.protocols[0].leak_free()
    return [Attempt(paper, protocol, rows.problem, split) for split in splits]
