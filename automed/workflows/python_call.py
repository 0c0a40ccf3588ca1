"""From a call in Python, whose arguments may be DataFrames and estimators, to options."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from automed.errors import InputError
from automed.options import CohortOptions, SearchOptions
from automed.workflows.sources import Source

Parsed = TypeVar("Parsed", bound=CohortOptions)

_TABLES = ("test", "join", "test_join", "retest")
_HASH_DIGITS = 12


def python_call(
    dataset: Source | None, keywords: dict[str, Any], kind: type[Parsed]
) -> tuple[Source, Parsed]:
    """The data and the options. Among those, a name stands for each DataFrame and estimator."""
    frames: dict[Path, pd.DataFrame] = {}
    estimators: dict[str, Any] = {}
    plain = dict(keywords)
    for name, given in keywords.items():
        if name in _TABLES:
            plain[name] = _with_named_frames(name, given, frames)
        elif isinstance(given, pd.DataFrame):
            raise InputError(f"{name} takes no DataFrame. Only {', '.join(_TABLES)} do.")
        elif name == "comparator":
            plain[name] = _with_named_estimators(given, estimators)
    if isinstance(dataset, pd.DataFrame):
        options = kind.parse(plain).model_copy(update={"dataset": None})
    else:
        options = kind.parse(plain | {"dataset": dataset})
        dataset = dataset or options.source
    options.frames.update(frames)
    if isinstance(options, SearchOptions):
        options.estimators.update(estimators)
    return dataset, options


def _with_named_frames(keyword: str, given: Any, frames: dict[Path, pd.DataFrame]) -> Any:
    """One table, a list, or a dict of DataFrames by name. The frames are added to ``frames``."""
    if isinstance(given, pd.DataFrame):
        frames[Path(keyword)] = given
        return keyword
    if isinstance(given, list | tuple):
        given = {f"{keyword} {number}": each for number, each in enumerate(given, 1)}
    if not isinstance(given, Mapping):
        return given
    return [_with_named_frames(str(name), each, frames) for name, each in given.items()]


def _with_named_estimators(given: Any, estimators: dict[str, Any]) -> Any:
    """One comparator, a list, or a dict by name. The estimators are added to ``estimators``."""
    from joblib import hash as content_hash
    from sklearn.base import clone

    if hasattr(given, "fit"):
        given = [given]
    if isinstance(given, Mapping):
        named = list(given.items())
    elif isinstance(given, list | tuple):
        named = [(None, each) for each in given]
    else:
        return given
    texts = []
    for name, each in named:
        if hasattr(each, "fit"):
            name = str(name or type(getattr(each, "steps", [(None, each)])[-1][1]).__name__)
            if name in estimators:
                raise InputError(f"Two comparators are a {name}. Give them names, in a dict.")
            estimators[name] = each
            settings = content_hash(repr(clone(each).get_params()))[:_HASH_DIGITS]
            texts.append(f"{name} (estimator {settings})")
        elif name is None:
            texts.append(each)
        else:
            texts.append(f"{name}={each if isinstance(each, str) else ','.join(each)}")
    return texts
