"""Options as the keywords of a Python function: its signature, its docstring and its errors."""

import functools
import inspect
import re
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from types import UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    ParamSpec,
    Protocol,
    TypeVar,
    Union,
    cast,
    get_args,
    get_origin,
    overload,
)

from automed.errors import InputError
from automed.options.base import Options
from automed.questions import OpenQuestions, changed_by

Fields = ParamSpec("Fields")
Result = TypeVar("Result", covariant=True)

# A flag and the word after it. Text in backticks is a whole command, and is not changed.
_FLAG = re.compile(
    r"`[^`]*`|(?<![\w-])--([a-z][a-z-]*)(?: ([\w*]+(?:[=,/][\w*]+)*)|(?: \"([^\"]*)\"|=(-[\d.]+)))?"
)


class WithKeywords(Protocol[Fields, Result]):
    """Lets an editor complete the keywords. At run time they take more types than the fields."""

    @overload
    def __call__(self, dataset: Any, /, *args: Fields.args, **kwargs: Fields.kwargs) -> Result: ...
    @overload
    def __call__(self, dataset: Any = None, **options: Any) -> Result: ...


def with_keywords(
    declared: Callable[Fields, Options],
) -> Callable[[Callable[..., Result]], WithKeywords[Fields, Result]]:
    """Spell out the ``**options`` of ``function(dataset, **options)``, and document them."""
    options = cast(type[Options], declared)
    names = [name for group in options.groups().values() for name in group if name != "dataset"]

    def decorate(function: Callable[..., Result]) -> WithKeywords[Fields, Result]:
        @functools.wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Result:
            try:
                if unknown := [name for name in keywords if name not in (*names, "dataset")]:
                    raise InputError(f"{function.__name__}() has no argument '{unknown[0]}'.")
                return function(*arguments, **keywords)
            except OpenQuestions as stop:
                stop.answers = changed_by(stop.answers, options.with_config(keywords))
                listed = ", ".join(f"{name}={value!r}" for name, value in stop.answers.items())
                message = as_arguments(str(stop), options)
                stop.args = (f"{message}\n\nTo go on as suggested, call it again with:\n{listed}",)
                raise
            except InputError as error:
                error.args = (as_arguments(str(error), options),)
                raise

        signature = inspect.signature(function)
        keywords = [_keyword(name, options) for name in names]
        parameters = [signature.parameters["dataset"], *keywords]
        call.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        described = "".join(_described(keyword, options) for keyword in keywords)
        call.__doc__ = (inspect.getdoc(function) or "").replace("**options\n", described)
        return cast(WithKeywords[Fields, Result], call)

    return decorate


def as_arguments(message: str, options: type[Options]) -> str:
    """Reword a message about flags for a Python caller.

    >>> from automed.options import SearchOptions
    >>> as_arguments("Use --no-group or --group COLUMN, and --space quick.", SearchOptions)
    "Use `no_group=True` or `group=COLUMN`, and `space='quick'`."
    """

    def reword(found: re.Match[str]) -> str:
        name = (found[1] or "").replace("-", "_")
        word = found[2] or ""
        if (field := options.model_fields.get(name)) is None:
            return found[0]
        if value := found[3] or found[4]:
            return f"`{name}={value!r}`"
        rest = word and f" {word}"
        if field.annotation is bool:
            return f"`{name}=True`{rest}"
        if word.isupper() or word.isdigit():
            return f"`{name}={word}`"
        if word in (*(field.examples or ()), *choices(field.annotation)) or {"=", "*"} & set(word):
            return f"`{name}={word!r}`"
        return f"`{name}`{rest}"

    return _FLAG.sub(reword, message)


def choices(annotation: Any) -> list[str]:
    """The values of a ``Literal``, wherever in the type it stands."""
    if get_origin(annotation) is Literal:
        return list(map(str, get_args(annotation)))
    return [value for part in get_args(annotation) for value in choices(part)]


def _keyword(name: str, options: type[Options]) -> inspect.Parameter:
    field = options.model_fields[name]
    kind = None
    if name in options.paths() and field.annotation is str:
        kind = str | Path
    kind = kind or _accepted(field.annotation)
    takes = cast(dict[str, Any], field.json_schema_extra)["takes"]
    if takes == "dict":
        kind |= dict[str, Any]
    elif takes:
        kind |= type(takes, (), {})  # Only its name, as this package loads no numerical library.
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=kind
    )


def _accepted(annotation: Any) -> Any:
    """The types that a caller may give for a field."""
    origin = get_origin(annotation)
    parts = get_args(annotation)
    if origin is Annotated:
        return _accepted(parts[0])
    if origin in (Union, UnionType):
        return functools.reduce(lambda a, b: a | b, map(_accepted, parts))
    if origin is tuple:
        return _accepted(parts[0]) | cast(Any, Sequence)[_accepted(parts[0])]
    if annotation is Path:
        return str | Path
    return annotation


def _described(keyword: inspect.Parameter, options: type[Options]) -> str:
    kind = re.sub(r"\b[a-z_.]+\.", "", inspect.formatannotation(keyword.annotation))
    kind = re.sub(r"^Optional\[(.*)\]$", r"\1 | None", kind)
    text = as_arguments(options.model_fields[keyword.name].description or "", options)
    body = textwrap.fill(text, 88, initial_indent="    ", subsequent_indent="    ")
    return f"{keyword.name} : {kind}, default={keyword.default!r}\n{body}\n"
