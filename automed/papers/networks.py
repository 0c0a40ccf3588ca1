"""The pathology paper's method: a network for each augmentation, split by image and by patient."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from automed.options import Training
from automed.papers.cohort import PaperCohort
from automed.papers.paper import MAIN
from automed.papers.reproduction import ReproductionRecord
from automed.papers.run import PaperResults, RunResult
from automed.results.storage import TrialFile, read_parquet, write_parquet
from automed.statistics.splits import Split, assign_folds, splits_of
from automed.training.finetuning import Advance, Finetuning
from automed.training.task import CropFile, TrainingTask

_FIFTHS = 5


@dataclass(frozen=True)
class NetworkRuns:
    """Trains the networks. Each one's test predictions are stored, so a stopped run resumes."""

    cohort: PaperCohort
    training: Training
    record: ReproductionRecord
    crops: Callable[[], CropFile]
    jobs: int
    advance: Advance

    def results(self, say: Callable[[str], None]) -> PaperResults:
        data = self.cohort.data
        count = self.cohort.paper.protocols[0].splits
        images = np.arange(len(data))
        own = []
        leak_free = []
        for number in range(count):
            folds = assign_folds(data.labels, images, _FIFTHS, self.cohort.seed + number)
            say(f"Training a network for each augmentation, on split {number + 1} by image.")
            own.append(self._run(f"protocol1-{number + 1}", splits_of(folds)[0], leaky=True))
        for number, split in enumerate(splits_of(self.record.folder.inputs.folds()[0])[:count], 1):
            say(f"Training a network for each augmentation, on split {number} by patient.")
            leak_free.append(self._run(f"leak_free-{number}", split, leaky=False))
        return PaperResults([own], leak_free)

    def notes(self, results: PaperResults) -> Iterator[str]:
        training = self.training
        count = len(results.leak_free)
        yield (
            f"The network is {training.backbone}, trained for at most {training.epochs} epochs. "
            f"AutoAugment tried {training.policies} policies ({training.sampler})."
        )
        yield (
            f"The last two columns are on {count} of the search's folds (--splits). The "
            "search had the frozen backbone's features, unless --features named others."
        )

    def _run(self, name: str, split: Split, leaky: bool) -> RunResult:
        data = self.cohort.data
        result = RunResult(len(split[0]))
        for model in self.cohort.paper.models:
            training = self.training.model_copy(update=model.steps)
            work = self.record.folder.scratch / self.record.fingerprint[:16]
            work /= f"{name}-{training.augment}"
            stored = work.with_suffix(".parquet")
            if not stored.is_file():
                write_parquet(stored, self._tested(training, split, leaky, work))
                shutil.rmtree(work, ignore_errors=True)
            risks = read_parquet(stored).to_numpy()[:, : len(data.classes)]
            result.held_out[model.name, MAIN] = data.held_out(split[1], risks, None)
        return result

    def _tested(self, training: Training, split: Split, leaky: bool, work: Path) -> pd.DataFrame:
        """The leaky protocol ignores patients, and chooses its policies on the test rows."""
        data = self.cohort.data
        seed = self.cohort.seed
        rest, test = split
        if leaky:
            groups = rest
        else:
            groups = data.groups[rest]
        is_validation = assign_folds(data.labels[rest], groups, _FIFTHS - 1, seed) == 0
        train = rest[~is_validation]
        validation = rest[is_validation]
        task = TrainingTask(
            self.crops(), data.labels, train, validation, "accuracy", seed, self.jobs
        )
        work.mkdir(parents=True, exist_ok=True)
        policies = TrialFile(work / "policies.jsonl")
        policies.mend()
        trained = Finetuning(task, training, work, policies, self.advance).run(
            test if leaky else None
        )
        self.record.log(work.name, [*policies, trained.trial])
        return task.outputs(trained.network, test)
