"""Finding a backbone's files: in a folder, in Hugging Face's cache, or on its hub."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path, PureWindowsPath

from automed.errors import InputError, brief

CONFIG, PREPROCESSING = "config.json", "preprocessor_config.json"
_FILES = [CONFIG, PREPROCESSING, "model*.safetensors", "model.safetensors.index.json"]
_SECONDS_TO_ANSWER = 5
_NEEDED = f"{CONFIG}, {PREPROCESSING} and model.safetensors"

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # Read when the hub's client is imported.


def need_deep_extra() -> None:
    if not (find_spec("torch") and find_spec("transformers")):
        raise InputError(
            'Networks need torch and transformers. Run pip install ".[deep]" in the automed '
            "checkout."
        )


def backbone_folder(source: str) -> Path:
    need_deep_extra()
    if not (source.startswith((".", "/")) or PureWindowsPath(source).drive):
        return _from_hub(source)
    folder = Path(source).resolve()
    if not _is_whole(folder):
        raise InputError(f"{folder} holds no model. Put the backbone's {_NEEDED} there.")
    return folder


@cache
def _from_hub(source: str) -> Path:
    """The hub is asked only for a model that is not on this machine yet."""
    from huggingface_hub import errors, snapshot_download

    try:
        with suppress(errors.LocalEntryNotFoundError):
            cached = Path(snapshot_download(source, allow_patterns=_FILES, local_files_only=True))
            if _is_whole(cached):
                return cached
        _check_on_hub(source)
        return Path(snapshot_download(source, allow_patterns=_FILES))
    except InputError:
        raise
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


def _check_on_hub(source: str) -> None:
    """A download would wait without limit for a hub that does not answer."""
    from huggingface_hub import model_info

    listed = model_info(source, timeout=_SECONDS_TO_ANSWER).siblings or []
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
