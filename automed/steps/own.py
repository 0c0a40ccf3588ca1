"""A user's own steps: estimator objects, and classes in a file beside the search space."""

import base64
import sys
from collections.abc import Iterable, Mapping
from importlib import import_module
from importlib.machinery import PathFinder
from typing import Any

import cloudpickle

from automed.renamed import unpickled


def as_text(estimator: Any) -> str:
    """An unfitted copy as text, which a results folder can store and any worker can open."""
    from sklearn.base import clone

    return base64.b64encode(cloudpickle.dumps(clone(estimator, safe=False))).decode("ascii")


def made_from(text: str, settings: Mapping[str, Any], seed: int) -> Any:
    """A new copy with these settings. Any ``random_state`` that was left open gets the seed."""
    estimator = unpickled(base64.b64decode(text))
    own = estimator.get_params() if hasattr(estimator, "get_params") else {}
    seeds = {key: seed for key in own if key.endswith("random_state") and own[key] is None}
    return estimator.set_params(**(seeds | dict(settings))) if seeds or settings else estimator


def found_in(folder: str, imports: Iterable[str]) -> list[str]:
    """The top-level modules of these ``module:Class`` paths that lie in the folder."""
    names = {path.partition(":")[0].partition(".")[0] for path in imports} - {""}
    specs = (PathFinder.find_spec(name, [folder]) for name in sorted(names))
    return [spec.name for spec in specs if spec and spec.origin]


def make_importable(folder: str | None) -> None:
    if folder and folder not in sys.path:
        sys.path.append(folder)  # Last, so that no file there can replace a library.


def embed_in_pickles(folder: str | None, imports: Iterable[str]) -> None:
    """Let an exported model carry the folder's classes, so that it opens without their file."""
    make_importable(folder)
    for name in found_in(folder, imports) if folder else []:
        cloudpickle.register_pickle_by_value(import_module(name))
