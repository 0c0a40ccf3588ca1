"""What all options share: how one is declared, checked and grouped, and read from a config file."""

import difflib
import os
from collections import Counter
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from automed.errors import InputError, first_mistake
from automed.options.column_roles import COLUMNS, with_column_roles
from automed.questions import Answers, changed_by

_NOT_GIVEN = ("", "null", "~")

Item = TypeVar("Item")
Text = Annotated[str, BeforeValidator(str)]  # Python callers may give a number, a bool or a path.


def read_config(path: Path, names: Collection[str], paths: Collection[str]) -> dict[str, Any]:
    """The file's options as text, as if typed as flags. Those in ``paths`` start at its folder."""
    if not path.is_file():
        raise InputError(f"There is no file {path} (--config).")
    try:
        # Without types, since YAML would take the key `on` and the class `yes` for True.
        node = yaml.compose(path.read_bytes(), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(node, yaml.MappingNode):
        raise InputError(f"{path} must have a line for each option, such as `target: diagnosis`.")
    keys = [str(key.value).lstrip("-").replace("-", "_") for key, _ in node.value]
    for key, count in Counter(keys).items():
        if key not in names:
            close = difflib.get_close_matches(key, names, n=1)
            hint = "The command's help lists them."
            if close:
                hint = f"Did you mean {close[0]}?"
            raise InputError(f"{path}: this command has no option '{key}'. {hint}")
        if count > 1:
            raise InputError(f"{path}: '{key}' is given twice. Keep one, or write a list: [a, b].")
    values = yaml.BaseLoader("").construct_document(node).values()

    def from_folder(text: str) -> str:
        # A bare word may be a name, such as wdbc, so it stays as it is.
        is_path = Path(text).suffix or {"/", "\\"} & set(text) or text in (".", "..")
        if is_path:
            return os.path.normpath(path.parent / Path(text).expanduser())
        return text

    return {
        key: _each(value, from_folder) if key in paths else value
        for key, value in zip(keys, values, strict=True)
        if value not in _NOT_GIVEN
    }


def config_text(values: dict[str, Any], paths: Collection[str], folder: Path) -> str:
    """The YAML that ``read_config`` turns back into these options, if it lies in ``folder``."""

    def from_folder(text: str) -> str:
        if Path(text).is_absolute() or not Path(text).exists():
            return text
        try:
            relative = Path(os.path.relpath(text, folder)).as_posix()
        except ValueError:  # On another drive.
            return Path(text).resolve().as_posix()
        if "/" in relative:
            return relative
        return f"./{relative}"

    shown = {k: _each(value, from_folder) if k in paths else value for k, value in values.items()}
    if not shown:
        return "{}\n"
    return yaml.safe_dump(shown, allow_unicode=True, sort_keys=False)


def _each(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [_each(item, change) for item in value]
    if isinstance(value, str):
        return change(value)
    return value


def _one_or_several(given: Any) -> Any:
    if isinstance(given, str | Path | int | float):
        return [given]
    return given


def _split_at_commas(given: Any) -> list[str]:
    parts = (part.strip() for item in _one_or_several(given) for part in str(item).split(","))
    return [part for part in parts if part]


# Both kinds of flag may be repeated. Any other flag is refused if it is given twice.
Several = Annotated[tuple[Item, ...], BeforeValidator(_one_or_several)]
CommaList = Annotated[tuple[Item, ...], BeforeValidator(_split_at_commas)]


def option(default: Any, help: str, metavar: str = "", takes: str = "", **rules: Any) -> Any:
    """A field. ``metavar`` names its value in ``--help``; ``rules`` are Pydantic's, such as ``ge``.

    In a config file, a value whose metavar has FILE or DIR is a path from that file's folder.
    ``takes`` names one more type that the Python keyword takes.
    """
    about: dict[str, Any] = {"metavar": metavar, "takes": takes}
    return Field(default, description=help, json_schema_extra=about, **rules)


class Options(BaseModel):
    """A class with a ``title`` is a group in ``--help``, and a command inherits its groups."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True
    )
    title: ClassVar[str] = ""
    command: ClassVar[str] = ""
    first_flags: ClassVar[tuple[str, ...]] = ()  # A long --help shows these before its groups.

    @classmethod
    def offered(cls) -> set[str]:
        """The fields that users of this command may set. The others keep their defaults."""
        return set(cls.model_fields)

    @classmethod
    def groups(cls) -> dict[str, list[str]]:
        """The offered fields under their titles, in the order of the bases."""
        groups: dict[str, list[str]] = {}
        left = cls.offered()
        for base in cls.__mro__:
            if issubclass(base, Options) and vars(base).get("title"):
                names = [name for name in base.model_fields if name in left]
                left = left - set(names)
                groups.setdefault(base.title, []).extend(names)
        assert not left, f"{left} must be declared in a class with a title"
        titles = sorted(groups, key=lambda title: title == "Running")
        return {title: groups[title] for title in titles if groups[title]}

    @classmethod
    def metavar(cls, name: str) -> str:
        about = cls.model_fields[name].json_schema_extra
        if not isinstance(about, dict):
            return ""
        return str(about["metavar"])

    @classmethod
    def takes_several(cls, name: str) -> bool:
        annotation = cls.model_fields[name].annotation
        return tuple in map(get_origin, (annotation, *get_args(annotation)))

    @classmethod
    def paths(cls) -> set[str]:
        """The fields that hold, or may hold, the path of a file or folder."""
        return {n for n in cls.model_fields if {"FILE", "DIR"} & set(cls.metavar(n).split("|"))}

    @classmethod
    def with_config(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Flags or keywords, over the options of their ``config`` file. ``None`` is unset."""
        given = {name: value for name, value in given.items() if value is not None}
        if not (config := given.get("config")):
            return given
        names = cls.offered() - {"config"}
        if "predictors" in names:
            names.add(COLUMNS)
        return read_config(Path(config), names, cls.paths()) | given

    @classmethod
    def parse(cls, given: dict[str, Any]) -> Self:
        """Build from flags or keywords, and any ``config`` file."""
        values = cls.with_config(given)
        config = given.get("config")
        if COLUMNS in values:
            values = with_column_roles(values, values.pop(COLUMNS), config)
        try:
            return cls(**values)
        except ValidationError as error:
            key, mistake = first_mistake(error)
            name = key.partition(".")[0]
            if given.get(name) is not None:
                place = flag(name)
            else:
                place = f"{config}: {name}"
            raise InputError(f"{place}: {mistake.removeprefix('Value error, ')}.") from None

    def answered(self, answers: Answers) -> Self:
        changed = changed_by(answers, dict(self))
        return self.model_copy(
            update={k: tuple(v) if isinstance(v, list) else v for k, v in changed.items()}
        )


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def fields_of(*groups: type[Options]) -> set[str]:
    return {name for group in groups for name in group.model_fields}
