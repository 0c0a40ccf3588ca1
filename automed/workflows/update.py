"""``automed update`` and ``rollback``: train a study's next generation, or return to an earlier."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from automed.assessment.nested import check_enough_patients
from automed.data.intake import find_target
from automed.errors import InputError
from automed.observer import Observer
from automed.options import SearchOptions, UpdateOptions
from automed.options.groups import SAMPLERS
from automed.outcomes.labels import label_keys
from automed.results.identity import Request, can_resume
from automed.serving.generations import Decision, Generation
from automed.serving.history import GENERATIONS, ModelHistory
from automed.serving.retraining import compared_with_rival, merged_cohort, save_table
from automed.tables.names import listing
from automed.workflows.predict import read_new_rows
from automed.workflows.search import search_cohort


def update(path: Path, source: Path | None, options: UpdateOptions, observer: Observer) -> None:
    """Save the file's rows as confirmed cases, and retrain if any diagnosis is new."""
    history = ModelHistory(path)
    history.check_takes_cases()
    if history.is_fine_tuned:
        raise InputError(
            f"{path} holds a fine-tuned network, which learns from images and not from stored "
            "features. Run automed finetune on all images, old and new."
        )
    if source is not None:
        add_cases(history, source, options, observer)
    with _retraining_lock(history, observer):
        if was_stopped := history.generations.unfinished is not None:
            observer.say(retrain(history, options.jobs, observer).announcement())
        last = history.generations.all()[-1]
        if history.cases.log_end > last.through or (last.state == "failed" and not was_stopped):
            last = retrain(history, options.jobs, observer)
            if last.state == "failed":
                raise InputError(last.announcement())
            observer.say(last.announcement())
        elif not was_stopped:
            observer.say(f"No diagnosis is new since generation {last.number}: nothing to learn.")
    current = history.generations.current
    observer.say(f"Generation {current} is current, in {history.folder(current).path}.")


def add_cases(
    history: ModelHistory, source: Path, options: UpdateOptions, observer: Observer
) -> None:
    """Save the file's rows that have a diagnosis."""
    listed, table, _ = read_new_rows(history.served().predictor, source, options, observer)
    target = options.target or history.root.header.audit.target
    target = find_target(table if options.join else listed, target, source.name)
    has_diagnosis = label_keys(table[target]).is_valid().to_numpy(zero_copy_only=False)
    if not has_diagnosis.any():
        raise InputError(f"Column '{target}' of {source.name} holds no diagnoses (--target).")
    if not has_diagnosis.all():
        observer.say(f"Rows without a diagnosis, left out: {listing(table.index[~has_diagnosis])}.")
    labels = history.outcome.parse(table[has_diagnosis], target, source.name)
    diagnoses = np.array(history.classes, dtype=object)[labels]
    lines, warnings = save_table(
        history, table[has_diagnosis], diagnoses, options.group, source.name
    )
    observer.say("\n".join(lines))
    for warning in warnings:
        observer.warn(warning)


def retrain_if_due(path: Path, every: int, jobs: int | None) -> Generation | None:
    """What the server runs in another process."""
    history = ModelHistory(path)
    observer = Observer()
    with _retraining_lock(history, observer):
        if not history.is_retraining_due(every):
            return None
        return retrain(history, jobs, observer)


def retrain(history: ModelHistory, jobs: int | None, observer: Observer) -> Generation:
    """Resume the unfinished generation, or begin the next. The caller holds the lock."""
    generation = history.generations.unfinished or history.generations.begin(history.cases.log_end)
    try:
        _search(history, generation, jobs, observer)
        verdict = compared_with_rival(history, generation)
    except InputError as error:
        return history.generations.conclude(generation, Decision(reason=str(error)), failed=True)
    return history.generations.conclude(generation, verdict)


def _search(
    history: ModelHistory, generation: Generation, jobs: int | None, observer: Observer
) -> None:
    header = history.root.header
    folder = history.folder(generation.number)
    cohort = merged_cohort(history, generation)
    check_enough_patients(cohort.train)
    # Views, comparators and other methods are only compared, and cases have no readings.
    settings = header.settings.model_dump(exclude={"view", "comparator", "permutations", "outer"})
    options = SearchOptions.parse(settings | {"out": folder.path, "jobs": jobs})
    space = history.root.inputs.space().model_copy(update={"comparison": False})
    if space.sampler not in SAMPLERS:
        space = space.model_copy(update={"sampler": "tpe"})
    if folder.is_started and not (
        Request(cohort, options.search_settings, space).is_in(folder) and can_resume(folder)
    ):
        shutil.rmtree(folder.path)  # Since it was stopped, a case was deleted or automed upgraded.
    search_cohort(cohort, space, options, observer, time.time(), writes_config=False)


@contextmanager
def _retraining_lock(history: ModelHistory, observer: Observer) -> Iterator[None]:
    """Allow one retraining at a time. The lock is released if its process is killed."""
    lock = FileLock(history.root.path / GENERATIONS / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        observer.say(f"Waiting for the retraining that is running in {history.root.path}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def rollback(path: Path, number: int | None, observer: Observer) -> None:
    history = ModelHistory(path)
    number = history.generations.to_return_to(number)
    history.served(number)  # A model that does not open must not become current.
    history.generations.switch(number)
    observer.say(f"Generation {number} is current, in {history.folder(number).path}.")
