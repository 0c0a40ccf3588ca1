"""Doubts about a table that only its owner can settle, each with the answer that is safe."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from automed.errors import InputError

Answers = Mapping[str, Any]  # By option. A list is added to what the option has; text replaces it.


class Question(NamedTuple):
    """What was found and its evidence, the options that settle it safely, and the alternative."""

    finding: str
    answer: Answers
    otherwise: str = ""
    reasons: Mapping[str, str] = {}  # By column, where the finding is about several.

    def __str__(self) -> str:
        suggested = " ".join(flags_of(self.answer))
        return f"{self.finding} Suggested: {suggested}. {self.otherwise}".strip()


class OpenQuestions(InputError):
    """The table needs answers before it can be used. It is an ``InputError``.

    Attributes
    ----------
    questions : list
        Each has a ``finding``, a suggested ``answer``, and what to do ``otherwise``.
    answers : dict
        The arguments to add or change. With them, the same call asks nothing more.

    Examples
    --------
    >>> import automed, numpy as np, pandas as pd
    >>> table = pd.DataFrame({"age": np.arange(60) * 7 % 41, "ill": [0, 1] * 30})
    >>> try:
    ...     automed.search(table.assign(code=table["ill"]), target="ill", dry_run=True)
    ... except automed.OpenQuestions as stop:
    ...     stop.answers
    {'drop': ['code']}
    """

    def __init__(self, *questions: Question) -> None:
        super().__init__(numbered(questions))
        self.questions = list(questions)
        self.answers: dict[str, Any] = {}
        for question in questions:
            self.answers |= changed_by(question.answer, self.answers)


def ask(questions: Iterable[Question]) -> None:
    """Stop if there are any."""
    if found := list(questions):
        raise OpenQuestions(*found)


def numbered(questions: Iterable[Question]) -> str:
    first, *others = questions
    if not others:
        return str(first)
    items = (f"{number}. {each}" for number, each in enumerate([first, *others], 1))
    heading = f"The data raise {1 + len(others)} questions. Each assumes the answers before it."
    return "\n\n".join([heading, *items])


def changed_by(answers: Answers, given: Mapping[str, Any]) -> dict[str, Any]:
    """The new value of each option that the answers change.

    >>> changed_by({"drop": ["b"], "site": "centre"}, {"drop": "a", "target": "y"})
    {'drop': ['a', 'b'], 'site': 'centre'}
    """
    changed = dict(answers)
    for name, values in answers.items():
        if isinstance(values, list):
            before = given.get(name) or []
            if isinstance(before, str | int | float):
                before = [before]
            changed[name] = list(dict.fromkeys([*before, *values]))
    return changed


def flags_of(answers: Answers) -> Iterator[str]:
    """
    >>> print(*flags_of({"drop": ["a", "b"], "missing": ["-99", "bmi=0"], "no_group": True}))
    --drop "a,b" --missing=-99 --missing "bmi=0" --no-group
    """
    for name, value in answers.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            yield flag
        elif name == "missing":
            yield from (_with_value(flag, code) for code in value)
        elif isinstance(value, list):
            yield _with_value(flag, ",".join(value))
        else:
            yield _with_value(flag, value)


def _with_value(flag: str, value: str) -> str:
    if value.startswith("-"):
        return f"{flag}={value}"
    return f'{flag} "{value}"'
