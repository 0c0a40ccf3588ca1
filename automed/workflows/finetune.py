"""``automed finetune``: from images to a network, its test result and a results folder."""

import shutil
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from automed.data.audit.record import Audit
from automed.data.dataset import Dataset
from automed.data.loading import BUILT_IN, Cohort
from automed.errors import InputError
from automed.files import write_csv
from automed.imaging.feature_set import BACKBONES, backbone_source, usual_name
from automed.imaging.networks.hub import need_deep_extra
from automed.observer import Observer, PythonObserver
from automed.options import FinetuneOptions, Settings, Training
from automed.options.base import fields_of
from automed.options.groups import FEWEST_PATIENTS, Scoring
from automed.options.keywords import with_keywords
from automed.outcomes.classes import Classes
from automed.outcomes.threshold import ThresholdRule
from automed.papers.published import published_on
from automed.results.folder import ResultsFolder
from automed.results.identity import Request, already_finished
from automed.statistics.splits import TEST, TRAIN, VALIDATION, patients_per_class, three_parts
from automed.tables.names import listing
from automed.tracking.writer import tracking
from automed.training.finetuning import Finetuning
from automed.training.task import CropFile, TrainingTask
from automed.workflows.claiming import claim
from automed.workflows.describing import conclude, restore_report
from automed.workflows.extract import write_failures
from automed.workflows.python_call import python_call
from automed.workflows.recording import record_network
from automed.workflows.result import SearchResult
from automed.workflows.sources import Source, image_rows, open_images, write_config


@with_keywords(FinetuneOptions)
def finetune(dataset: Source | None = None, **options: Any) -> SearchResult | Audit:
    """Fine-tune a pretrained network on images, and test it on patients that it has not seen.

    Parameters
    ----------
    dataset : str, Path or DataFrame
        A manifest of images, a folder with a sub-folder for each class, or a public cohort's name.
    **options

    Returns
    -------
    SearchResult
        The finished fine-tuning. With ``dry_run=True``, only the audit of the data.

    Raises
    ------
    InputError
        If the data or an argument cannot be used. The message names the cause and the remedy.

    Examples
    --------
    >>> from pathlib import Path
    >>> import numpy as np
    >>> from PIL import Image
    >>> import automed
    >>> for number, pixels in enumerate(np.random.default_rng(0).random((12, 32, 32))):
    ...     folder = Path("slides", ["benign", "malignant"][number % 2])
    ...     folder.mkdir(parents=True, exist_ok=True)
    ...     Image.fromarray(np.uint8(255 * pixels)).save(folder / f"{number}.png")
    >>> automed.finetune("slides", epochs=10, jobs=1, dry_run=True).class_counts
    {'benign': 6, 'malignant': 6}
    """
    source, parsed = python_call(dataset, options, FinetuneOptions)
    return finetune_dataset(source, parsed, PythonObserver(FinetuneOptions), time.time())


def finetune_dataset(
    source: Source, options: FinetuneOptions, observer: Observer, started: float
) -> SearchResult | Audit:
    rule = ThresholdRule.parse(options.threshold)
    training = training_of(options)
    Classes.numbered(2).search_metric(options.metric)
    if isinstance(source, str) and source in BUILT_IN:
        raise InputError("finetune learns from images alone. For columns, use automed search.")
    cohort = _open(source, options, training, observer)
    data = cohort.train
    data.outcome.check_threshold(rule)
    parts = _parts(data, options.seed, observer)
    if options.dry_run:
        return cohort.audit
    settings = Settings(**options.model_dump(include=fields_of(Scoring), exclude_unset=True))
    request = Request(cohort, settings, training=training)
    published_on(request.header)
    folder = request.folder(options.out)

    with claim(folder, request), tracking(folder, options.upload_artifacts, observer.advance):
        if folder.is_finished:
            observer.say(already_finished(folder))
            restore_report(folder, options, observer)
        else:
            write_config(folder, options)
            folder.inputs.write(cohort, np.where(parts == TEST, 0, -1)[None])
            write_csv(folder.path / "split.csv", pd.DataFrame({"id": data.ids, "part": parts}))
            write_failures(folder.path / "failures.csv", cohort.failures, observer)
            _train(folder, cohort, parts, options.n_jobs, observer, started)
        shutil.rmtree(folder.scratch, ignore_errors=True)
    return SearchResult(folder.path)


def training_of(options: Any) -> Training:
    """The training settings among any command's options."""
    given = options.model_dump(include=set(Training.model_fields), exclude_unset=True)
    typed = given.pop("backbone", Training().backbone)
    backbone = usual_name(typed)
    if not backbone_source(backbone) and ("/" in typed or Path(typed).is_dir()):
        backbone = usual_name(f"hf:{typed}")
    if not backbone_source(backbone):
        raise InputError(
            f"There is no backbone {backbone!r}. Use {', '.join(BACKBONES)} or hf:NAME."
        )
    need_deep_extra()
    return Training(backbone=backbone, **given)


def cropped(cohort: Cohort, folder: ResultsFolder, jobs: int, observer: Observer) -> CropFile:
    """The cohort's images, followed by those of any external test."""
    crops = CropFile(folder.scratch / "crops.bin")
    rows = image_rows(cohort)
    for done in crops.write(rows, jobs):
        observer.advance("Cropping", done, len(rows))
    return crops


def _open(
    source: Source, options: FinetuneOptions, training: Training, observer: Observer
) -> Cohort:
    """Load the images with the frozen backbone's features, for the audit and the baseline."""
    cohort = open_images(
        source, options.model_copy(update={"features": training.backbone}), observer
    )
    audit = cohort.audit
    audit.left_out = dict.fromkeys(audit.left_out, "the network sees only the images")
    for line in audit.lines():
        observer.say(line)
    return cohort


def _parts(data: Dataset, seed: int, observer: Observer) -> np.ndarray:
    counts = patients_per_class(data.labels, data.groups)
    parts = three_parts(data.labels, data.groups, seed)

    def lacking(part: str) -> list[str]:
        return [str(n) for at, n in enumerate(data.classes) if at not in data.labels[parts == part]]

    # Beside two classes that fill every part, a rare subtype may do with fewer.
    if np.sort(counts)[-2] < FEWEST_PATIENTS or lacking(TRAIN):
        raise InputError(
            f"Class '{data.classes[counts.argmin()]}' has too few patients ({counts.min()}): the "
            f"split needs {FEWEST_PATIENTS}. Add patients, or merge or leave out that class."
        )
    for part in (VALIDATION, TEST):
        if names := lacking(part):
            observer.warn(f"Too few patients for the {part} part to have any of: {listing(names)}.")
    return parts


def _train(
    folder: ResultsFolder,
    cohort: Cohort,
    parts: np.ndarray,
    jobs: int,
    observer: Observer,
    started: float,
) -> None:
    header = folder.header
    labels = cohort.train.labels
    assert header.training is not None
    if folder.trials.unread() or any(folder.scratch.glob("checkpoint*")):
        observer.say("Resuming from where it stopped.")
    folder.trials.mend()
    train, validation = (np.flatnonzero(parts == part) for part in (TRAIN, VALIDATION))
    crops = cropped(cohort, folder, jobs, observer)
    settings = header.settings
    task = TrainingTask(crops, labels, train, validation, settings.metric, settings.seed, jobs)
    trained = Finetuning(
        task, header.training, folder.scratch, folder.trials, observer.advance
    ).run()
    summary = record_network(folder, cohort, parts, task, trained)
    conclude(folder, summary, started)
