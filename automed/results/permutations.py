"""A search's permutation test. It resumes from the values that the folder already has."""

from collections.abc import Sequence

from automed.assessment.comparison import PermutationTest
from automed.assessment.held_out import HeldOut
from automed.assessment.permutations import Design, shuffled_values
from automed.files import read_json, write_json
from automed.observer import Observer
from automed.processes import Worker
from automed.results.folder import ResultsFolder
from automed.results.storage import reading


def permutation_test(
    folder: ResultsFolder,
    workers: Sequence[Worker],
    n_trials: int,
    winner: HeldOut,
    observer: Observer,
) -> PermutationTest | None:
    settings, path = folder.header.settings, folder.record / "permutations.json"
    if not settings.permutations:
        return None
    values: list[float | None] = []
    if path.is_file():
        with reading(path):
            values = read_json(path)["values"]
    design = Design(n_trials, settings.folds, settings.repeats, settings.outer == "site")
    observer.advance("Permutations", len(values), settings.permutations)
    for value in shuffled_values(workers, design, range(len(values), settings.permutations)):
        values.append(value)
        write_json(path, {"values": values})
        observer.advance("Permutations", len(values), settings.permutations)
    return PermutationTest.of(winner, values)
