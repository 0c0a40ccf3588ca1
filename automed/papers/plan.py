"""The runs of a reproduction: under the paper's own protocols, and leak-free."""

from dataclasses import dataclass, replace

import numpy as np

from automed.outcomes.base import HeldOut
from automed.papers.paper import MAIN, Paper, Protocol
from automed.papers.preparation import divided
from automed.papers.run import ProtocolRun, RunResult
from automed.statistics.splits import Split, splits_of
from automed.tuning.problem import Problem


@dataclass(frozen=True)
class PaperSamples:
    """The data's own rows, then any copies, then any official test rows.

    ``origins`` has the index of each row's original. Official test rows have no entry.
    """

    problem: Problem
    origins: np.ndarray

    @property
    def official_test(self) -> np.ndarray:
        return np.arange(len(self.origins), len(self.problem.labels))


@dataclass(frozen=True)
class PaperResults:
    """``own`` has a list of results for each protocol, and ``leak_free`` one for each fold."""

    own: list[list[RunResult]]
    leak_free: list[RunResult]

    def repeats(self, model: str, label: str) -> list[HeldOut]:
        found = (result.held_out.get((model, label)) for each in self.own for result in each)
        return [held_out for held_out in found if held_out]

    def joined(self, model: str) -> HeldOut:
        parts = [result.held_out[model, MAIN] for result in self.leak_free]
        return HeldOut.join(
            [replace(part, folds=part.folds * fold) for fold, part in enumerate(parts, 1)]
        )


def own_runs(paper: Paper, protocol: Protocol, samples: PaperSamples) -> list[ProtocolRun]:
    problem = samples.problem
    divisible = protocol.grouped(problem)
    every = np.arange(len(samples.origins))
    if protocol.test_share is None or len(samples.official_test):
        return [ProtocolRun(paper, protocol, problem.seed, (every, samples.official_test))]
    seeds = [problem.seed_for("split", number) for number in range(protocol.splits)]
    return [
        ProtocolRun(paper, protocol, seed, divided(divisible, every, protocol.test_share, seed))
        for seed in seeds
    ]


def leak_free_runs(paper: Paper, samples: PaperSamples, folds: np.ndarray) -> list[ProtocolRun]:
    """On the search's ``folds``. A copy trains with its original, and is never scored."""
    splits: list[Split] = [
        (np.flatnonzero(np.isin(samples.origins, train)), held) for train, held in splits_of(folds)
    ]
    if len(samples.official_test):
        splits = [(np.arange(len(samples.origins)), samples.official_test)]
    protocol = paper.protocols[0].leak_free()
    return [ProtocolRun(paper, protocol, samples.problem.seed, split) for split in splits]
