"""Who may write to a results folder, and how its lost files are made again.

One process writes at a time, and only for the folder's own search.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from automed.errors import InputError
from automed.facts.estimates import BEST_SINGLE, WINNER
from automed.files import write_csv
from automed.results.folder import OUTPUTS, PREDICTION_FILES, ResultsFolder, locked
from automed.results.identity import ENGINE, Request, can_resume, why_not_resumed
from automed.results.storage import DamagedFile, prediction_table, write_model
from automed.results.working_folder import note_folder
from automed.tables.names import listing
from automed.workflows.refit import read_network, refit


@contextmanager
def claim(folder: ResultsFolder, request: Request) -> Iterator[None]:
    """Lock the folder for a search, which may be new, unfinished or finished."""
    _check_free(folder, request)
    with locked(folder):
        _check_free(folder, request)
        if not folder.is_started:
            write_model(folder.header_path, request.header)
        note_folder(folder)
        if folder.is_finished:
            repair(folder)
        if not folder.is_finished:
            for unfinished in [*folder.path.glob(".part-*"), *folder.record.rglob(".part-*")]:
                unfinished.unlink()
        yield


def _check_free(folder: ResultsFolder, request: Request) -> None:
    if folder.path.is_file():
        raise InputError(f"{folder.path} is a file. Give --out a folder.")
    if not (folder.is_started or folder.inputs.exist):
        for name in (name for name in OUTPUTS if (folder.path / name).exists()):
            raise InputError(f"{folder.path} already holds a {name}. Choose another --out.")
    elif not request.is_in(folder):
        raise InputError(
            f"{folder.path} holds a search with other data or settings, which is left as it is. "
            "Choose another --out."
        )
    elif not can_resume(folder):
        raise InputError(f"{why_not_resumed(folder)} To start again, choose another --out.")


def check_record(folder: ResultsFolder) -> None:
    """Raise an error that names every file of the record that cannot be read."""
    if damaged := _damaged(folder):
        raise DamagedFile.of(*damaged)


def repair(folder: ResultsFolder) -> None:
    """Rebuild lost output files from the record.

    If files of the record itself are lost, the search is reopened. It then resumes from its trial
    log, as after a crash, and writes every file again.
    """
    say = logging.getLogger(__name__).warning
    header = folder.header
    damaged = _damaged(folder)
    importance = folder.record / "importance.parquet"  # `automed report` measures it again.
    if importance in damaged:
        damaged.remove(importance)
        importance.unlink()
    if damaged and header.engine != ENGINE:
        raise InputError(
            f"Missing or damaged: {listing(map(str, damaged))}. Only automed {header.version} can "
            "make the same files. Restore them from a backup, or search again with a new --out."
        )
    if damaged:
        say("Missing or damaged, and made again: %s.", listing(map(str, damaged)))
        folder.summary_path.replace(folder.record / "summary-before-repair.json")
        return
    if not (path := folder.path / "trials.csv").exists():
        write_csv(path, folder.trial_table())
    if (methods := folder.summary.methods) and not folder.comparison_path.exists():
        write_csv(folder.comparison_path, methods.table())
    for test in _parts(folder):
        if not (path := folder.path / PREDICTION_FILES[test]).exists():
            data = folder.inputs.data(test)
            held_out = folder.outputs.held_out(test)
            write_csv(path, prediction_table(data, held_out[WINNER], test))
    # A complete model is kept, even if it does not load here. Every pickle ends with b".".
    if not (folder.model_path.is_file() and folder.model_path.read_bytes().endswith(b".")):
        say("Missing or damaged, and made again: %s.", folder.model_path)
        refit(folder).save(folder.model_path)


def _damaged(folder: ResultsFolder) -> list[Path]:
    damaged: list[Path] = []
    for read in _readers(folder):
        try:
            read()
        except DamagedFile as error:
            damaged += error.paths
    return list(dict.fromkeys(damaged))


def _readers(folder: ResultsFolder) -> Iterator[Callable[[], object]]:
    inputs, outputs = folder.inputs, folder.outputs
    yield from (folder.check_trial_logs, inputs.schema, inputs.folds)
    for test in _parts(folder):
        yield from (partial(inputs.data, test), partial(outputs.held_out, test))
    yield from (partial(outputs.table, path.stem) for path in folder.record.glob("*.parquet"))
    if folder.header.training:
        yield partial(read_network, folder)
        yield from (partial(outputs.required_table, name) for name in ("epochs", "outputs"))
        return
    yield from (inputs.space, partial(outputs.required_table, "selected"))
    yield from (partial(outputs.recipe, model) for model in (WINNER, BEST_SINGLE))
    for view in folder.header.settings.views:
        if view.name in folder.summary.views:  # Format 1 has no recipe for a view.
            yield partial(outputs.recipe, view.recipe)


def _parts(folder: ResultsFolder) -> list[bool]:
    """The values of ``test`` for which there are data."""
    if folder.header.audit.test_rows:
        return [False, True]
    return [False]
