"""Running a paper's method beside a finished search, and storing its table and trials."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from automed.facts.estimates import WINNER
from automed.files import read_json, write_bytes, write_csv, write_json
from automed.papers.cohort import PaperCohort
from automed.papers.notes import notes_on
from automed.papers.run import PaperResults, PaperSamples, leak_free_runs, own_runs
from automed.papers.table import Reproduction, table_lines
from automed.processes import Worker, results_in_order
from automed.results.folder import ResultsFolder
from automed.results.storage import TrialFile
from automed.tuning.trial import Trial, trial_table

_RECORD = "reproduction.json"


@dataclass(frozen=True)
class ReproductionRecord:
    """A reproduction's files in its search's folder. ``fingerprint`` identifies its method."""

    folder: ResultsFolder
    fingerprint: str

    @property
    def trials(self) -> TrialFile:
        return TrialFile(self.folder.record / f"trials-paper-{self.fingerprint[:16]}.jsonl")

    def log(self, study: str, trials: Iterable[Trial]) -> None:
        """Add the trials that a stopped run has not logged already, numbered from 0."""
        self.trials.mend()
        logged = sum(trial.study == study for trial in self.trials)
        for number, trial in list(enumerate(trials))[logged:]:
            self.trials.append(replace(trial, study=study, number=number))

    def read(self) -> Reproduction | None:
        stored = stored_reproduction(self.folder)
        if stored and stored.fingerprint == self.fingerprint:
            return stored
        return None

    def write(self, reproduction: Reproduction) -> None:
        folder = self.folder
        write_json(folder.record / _RECORD, reproduction.model_dump(mode="json"))
        write_csv(folder.path / "reproduction.csv", reproduction.table())
        if trials := list(self.trials):
            write_csv(folder.path / "reproduction_trials.csv", trial_table(trials, folder.metric))
        text = "".join(f"{line}\n" for line in [f"{reproduction.title}.", *reproduction.notes])
        write_bytes(folder.path / "reproduction.txt", text.encode("utf-8"))


def stored_reproduction(folder: ResultsFolder) -> Reproduction | None:
    """None if there is none or it is damaged: it is then computed again."""
    try:
        return Reproduction.model_validate(read_json(folder.record / _RECORD))
    except (OSError, ValueError):
        return None


def run_pipelines(
    cohort: PaperCohort,
    samples: PaperSamples,
    record: ReproductionRecord,
    workers: Sequence[Worker],
    advance: Callable[[str, float, float], None],
) -> PaperResults:
    """Run the paper's models under each of its protocols, and then leak-free."""
    paper = cohort.paper
    protocols = {
        f"protocol{number}": own_runs(paper, protocol, samples)
        for number, protocol in enumerate(paper.protocols, 1)
    } | {"leak_free": leak_free_runs(paper, samples, record.folder.inputs.folds()[0])}
    runs = [(name, run) for name, each in protocols.items() for run in each]
    results: dict[str, list] = {name: [] for name in protocols}
    advance("The paper's method", 0, len(runs))
    for at, result in enumerate(results_in_order(workers, [run for _, run in runs])):
        name = runs[at][0]
        results[name].append(result)
        record.log(f"{name}-{len(results[name])}", result.trials)
        advance("The paper's method", at + 1, len(runs))
    *own, leak_free = results.values()
    return PaperResults(own, leak_free)


def tabulated(
    cohort: PaperCohort, results: PaperResults, record: ReproductionRecord, remarks: Iterable[str]
) -> Reproduction:
    """``remarks`` are further notes on how the method was run."""
    paper = cohort.paper
    data = cohort.data
    is_own = cohort.is_papers_own
    search = record.folder.outputs.held_out(test=cohort.test is not None)[WINNER]
    search = search.take(search.folds <= len(results.leak_free))
    reproduction = Reproduction(
        fingerprint=record.fingerprint,
        paper=paper.name,
        title=f"{paper.title} on {data.name}{'' if is_own else ', a stand-in'}",
        comparable=is_own,
        leaky=paper.protocols[0].leaks(patients_repeat=data.n_groups < len(data)),
        method="The paper's method",
        lines=table_lines(paper, results, search, str(data.positive) if is_own else None),
        notes=[],
    )
    notes = notes_on(reproduction, cohort, results, record.folder.summary, remarks)
    reproduction.notes = [" ".join(note.split()) for note in notes]
    return reproduction
