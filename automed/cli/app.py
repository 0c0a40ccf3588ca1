"""The command-line program: each command's flags, and a message and status for each error."""

import errno
import functools
import inspect
import logging
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated, Any, NoReturn, get_type_hints

import typer
from typer.core import TyperCommand, TyperGroup
from typer.models import ArgumentInfo

from automed import __version__
from automed.cli import commands
from automed.cli.shell import command_line
from automed.errors import InputError
from automed.garbage import collect_garbage_rarely
from automed.questions import OpenQuestions, changed_by

if TYPE_CHECKING:
    from automed.options import Options


_UNSHOWN = ("None", "()", "False")

_COMMANDS: dict[str, Callable[..., None]] = {
    command.__name__: command
    for command in (
        commands.search,
        commands.finetune,
        commands.report,
        commands.compare,
        commands.leaderboard,
        commands.ui,
        commands.export,
        commands.predict,
        commands.evaluate,
        commands.recalibrate,
        commands.serve,
        commands.update,
        commands.rollback,
        commands.manifest,
        commands.extract,
        commands.reproduce,
        commands.datasets,
    )
}


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(args=list(args))
        for parameter, count in Counter(given).items():
            if count > 1 and not (parameter.multiple or getattr(parameter, "is_flag", True)):
                ctx.fail(f"{parameter.opts[0]} is given {count} times, but takes one value.")
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            plain = "Options"
            if parameter.param_type_name == "argument":
                plain = "Arguments"
            if record := parameter.get_help_record(ctx):
                title = getattr(parameter, "rich_help_panel", None) or plain
                groups.setdefault(title, []).append(record)
        for title, records in groups.items():
            with formatter.section(title):
                formatter.write_dl(records)


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """The command with a flag for each field of its parameter ``options``, if it has one."""
    own = dict(inspect.signature(command).parameters)
    if own.pop("options", None) is None:
        return command
    import automed.options

    options = get_type_hints(command, localns=vars(automed.options))["options"]
    titles = dict.fromkeys(options.first_flags, "To begin with")
    for title, names in options.groups().items():
        titles |= {name: title for name in names if name not in titles}
    flags = [_flag(name, title, options) for name, title in titles.items()]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        given = {each.name: arguments.pop(each.name) for each in flags}
        given = {name: value for name, value in given.items() if value not in (False, [])}
        try:
            command(options=options.parse(given), **arguments)
        except OpenQuestions as stop:
            changed = changed_by(stop.answers, options.with_config(given))
            given |= {n: ",".join(v) if isinstance(v, list) else v for n, v in changed.items()}
            again = command_line([command.__name__, *_typed(own, arguments, given)])
            raise InputError(f"{stop}\n\nTo go on as suggested, run:\n{again}") from None

    parameters = [*own.values(), *flags]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _typed(
    own: dict[str, inspect.Parameter], arguments: dict[str, Any], flags: dict[str, Any]
) -> Iterator[str]:
    """The words that give a command its ``own`` arguments and its flags."""
    from automed.options.base import flag

    for name, value in (arguments | flags).items():
        if name in own and isinstance(own[name].annotation.__metadata__[0], ArgumentInfo):
            yield str(value)
        elif value is True:
            yield flag(name)
        elif value not in (None, False):
            for each in value if isinstance(value, list) else [value]:
                if str(each).startswith("-"):
                    yield f"{flag(name)}={each}"
                else:
                    yield from (flag(name), str(each))


def _flag(name: str, title: str, options: type["Options"]) -> inspect.Parameter:
    """One flag. Its value stays text, so the options validate it as they do a config file's."""
    from automed.options.base import flag
    from automed.options.keywords import choices

    field = options.model_fields[name]
    several = options.takes_several(name)
    help = field.description or ""
    if several:
        help += " May be repeated."
    if str(field.default) not in _UNSHOWN and "[default:" not in help:
        help += f"  [default: {field.default}]"
    metavar = options.metavar(name) or "|".join(choices(field.annotation)) or "N"
    is_switch = field.annotation is bool
    kind: Any = bool if is_switch else (list[str] if several else str) | None
    about = typer.Option(
        flag(name), help=help, metavar=None if is_switch else metavar, rich_help_panel=title
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if is_switch else None,
        annotation=Annotated[kind, about],
    )


class _Program(TyperGroup):
    """Lists the commands by their summaries alone, and builds only the one that is called."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, _, rest = super().resolve_command(ctx, args)
        alone = typer.Typer(add_completion=False, rich_markup_mode=None)
        alone.command(name, cls=Command)(_with_plain_errors(with_flags(_COMMANDS[str(name)])))
        return name, typer.main.get_command(alone), rest


app = typer.Typer(
    cls=_Program,
    help="AutoML for medical diagnosis studies. For research: it is not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _stop(message: str, status: int) -> NoReturn:
    print(message, file=sys.stderr)
    raise typer.Exit(status)


def _with_plain_errors(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        try:
            command(**arguments)
        except InputError as error:
            _stop(f"Error: {error}", 2)
        except KeyboardInterrupt:
            _stop("Stopped. Finished work is kept: run the same command to continue.", 1)
        except MemoryError as error:
            _stop(f"Error: out of memory. {error} Run the same command with fewer --jobs.", 1)
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            name = error.filename2 or error.filename
            _stop(f"Error: {name}: {error.strerror}. Close it elsewhere, or use another path.", 2)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            _stop("Error: the disk is full. Free some space, and run the same command again.", 1)

    return run


for _name, _command in _COMMANDS.items():
    app.command(_name, help=_command.__doc__)(lambda: None)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"automed {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    logging.basicConfig(format="%(message)s")
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"


def main() -> None:
    # On Windows, redirected output would otherwise fail on text such as Chinese.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    collect_garbage_rarely()
    app()
