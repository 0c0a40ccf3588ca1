"""Finding a backbone's files, and keeping torch out of the main process on a Mac.

The files are in a folder, in Hugging Face's cache, or on its hub. On a Mac, torch and LightGBM load
two OpenMP runtimes, and a process that runs both crashes or hangs.
"""

import hashlib
import os
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib.util import find_spec
from multiprocessing import Pipe
from operator import methodcaller
from pathlib import Path, PureWindowsPath
from typing import Any, Protocol, TypeVar

import numpy as np

from automed.errors import InputError, brief
from automed.processes import WorkerProcess

CONFIG, PREPROCESSING = "config.json", "preprocessor_config.json"
_FILES = [CONFIG, PREPROCESSING, "model*.safetensors", "model.safetensors.index.json"]
_SECONDS_TO_ANSWER = 5
_NEEDED = f"{CONFIG}, {PREPROCESSING} and model.safetensors"
_REVISIONS = {
    "microsoft/resnet-18": "65a5785d9156231087c481e0c7dd33a5ff6f7e3e",
    "microsoft/resnet-50": "34c2154c194f829b11125337b98c8f5f9965ff19",
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
}

Result = TypeVar("Result")
_building = threading.Lock()  # transformers cannot build two models at once.


os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # Read when the hub's client is imported.


def need_deep_extra() -> None:
    if not (find_spec("torch") and find_spec("transformers")):
        raise InputError(
            'Networks need torch and transformers. Run pip install ".[deep]" in the automed '
            "checkout."
        )


def backbone_folder(source: str, revision: str = "") -> Path:
    """``source`` is a folder, or a name on the hub with an optional ``@revision``."""
    need_deep_extra()
    if _is_on_hub(source):
        name, _, typed = source.partition("@")
        return _from_hub(name, revision or typed or _REVISIONS.get(name))
    folder = Path(source).resolve()
    if not _is_whole(folder):
        raise InputError(f"{folder} holds no model. Put the backbone's {_NEEDED} there.")
    return folder


def revision_of(source: str, folder: Path) -> str:
    """The hub's commit, so that a stored model gets the same files even if the hub changes."""
    if not _is_on_hub(source):
        return ""
    return folder.name


def _is_on_hub(source: str) -> bool:
    return not (source.startswith((".", "/")) or PureWindowsPath(source).drive)


@cache
def _from_hub(source: str, revision: str | None) -> Path:
    """Find the model in the cache, and download it only if it is not there."""
    from huggingface_hub import errors, snapshot_download

    download = partial(snapshot_download, source, revision=revision, allow_patterns=_FILES)
    try:
        with suppress(errors.LocalEntryNotFoundError):
            cached = Path(download(local_files_only=True))
            if _is_whole(cached):
                return cached
        _check_on_hub(source, revision)
        return Path(download())
    except InputError:
        raise
    except errors.RevisionNotFoundError:
        raise InputError(
            f"Hugging Face has no revision {revision} of {source}. Check it, or copy the model "
            "from the cache of the machine that first used it."
        ) from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise InputError(
            f"{source} is neither a folder nor a model that Hugging Face gives you. Check the "
            "name, such as hf:microsoft/resnet-18; a gated model needs `hf auth login`."
        ) from None
    except Exception as error:  # The client's own errors, and those of its HTTP library.
        raise InputError(
            f"{source} could not be downloaded from Hugging Face ({brief(error)}). Check the name "
            f"and the connection, or put its {_NEEDED} in a folder: hf:FOLDER."
        ) from None


def _check_on_hub(source: str, revision: str | None) -> None:
    """Check the model first, with a timeout: a download itself has none."""
    from huggingface_hub import model_info

    listed = model_info(source, revision=revision, timeout=_SECONDS_TO_ANSWER).siblings or []
    names = {file.rfilename for file in listed}
    if PREPROCESSING not in names or not any(name.endswith(".safetensors") for name in names):
        raise InputError(
            f"{source} is not a transformers image model with safetensors weights. "
            "Choose one that is, such as hf:microsoft/resnet-18."
        )


def _is_whole(folder: Path) -> bool:
    return (folder / CONFIG).is_file() and any(folder.glob("model*.safetensors"))


@cache
def weights_number(folder: Path) -> int:
    """A number that changes with the weights and with how images are scaled for them."""
    digest = hashlib.sha256()
    for path in sorted([*folder.glob("*.safetensors"), *folder.glob(PREPROCESSING)]):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return int(digest.hexdigest()[:8], 16)


class Embedder(Protocol):
    def embed(self, crops: Sequence[np.ndarray], with_middle: bool = False) -> np.ndarray: ...


def keeps_torch_apart() -> bool:
    return sys.platform == "darwin" and "torch" not in sys.modules


def run_apart(job: Callable[..., Result], *callbacks: Callable[..., None]) -> Result:
    """``job(*callbacks)``. On a Mac the job runs in a worker, and its callbacks still run here."""
    if not keeps_torch_apart():
        return job(*callbacks)
    received, sent = Pipe(duplex=False)
    relays = [partial(_send, sent, at) for at in range(len(callbacks))]
    with WorkerProcess() as worker:
        future = worker.submit(partial(job, *relays))
        while not future.done() or received.poll():
            if received.poll(0.1):
                at, arguments = received.recv()
                callbacks[at](*arguments)
        return future.result()


def _send(connection: Any, at: int, *arguments: Any) -> None:
    connection.send((at, arguments))


class LazyEmbedder:
    """A network that is built on first use.

    All threads share it, except on a Mac, where each thread has a worker process.
    """

    def __init__(self, build: Callable[[], Embedder]) -> None:
        self._build = build
        self._workers = threading.local()
        self._network: Embedder | None = None

    def embed(self, crops: Sequence[np.ndarray], with_middle: bool = False) -> np.ndarray:
        if not keeps_torch_apart():
            with _building:
                self._network = self._network or self._build()
            return self._network.embed(crops, with_middle)
        if not hasattr(self._workers, "process"):
            self._workers.process = WorkerProcess(self._build)  # It ends with its thread.
        return self._workers.process.run(methodcaller("embed", crops, with_middle))
