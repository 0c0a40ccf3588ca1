"""The ``columns`` of a config file, which give each column a role and a type."""

from typing import Any

from automed.errors import InputError
from automed.questions import changed_by

COLUMNS = "columns"
PREDICTOR = "predictor"
IGNORED = "ignored"
NUMBER = "number"
CATEGORY = "category"
DATE = "date"

# The option that each role stands for.
ROLES = {
    "target": "target",
    "duration": "duration",
    "start": "start",
    "patient": "group",
    "id": "id",
    "site": "site",
    PREDICTOR: "predictors",
    IGNORED: None,
}
TYPES = {NUMBER: "numeric", CATEGORY: "categorical", DATE: None, "text": None}


def with_column_roles(options: dict[str, Any], columns: Any, source: object) -> dict[str, Any]:
    """The options, with those that the roles and types stand for. One that is given wins.

    >>> columns = {"y": {"role": "target"}, "side": {"role": "predictor", "type": "category"}}
    >>> with_column_roles({"seed": 1}, columns, "study.yaml")
    {'target': 'y', 'predictors': ['side'], 'seed': 1, 'categorical': ['side']}
    """
    if not isinstance(columns, dict):
        raise InputError(f"{source}: {COLUMNS} needs lines such as `age: {{role: predictor}}`.")
    named: dict[str, list[str]] = {}
    typed: dict[str, list[str]] = {}
    for name, entry in columns.items():
        role, kind = _role_and_type(entry, f"{source}, column '{name}'")
        if option := ROLES[role]:
            named.setdefault(option, []).append(name)
        if role == PREDICTOR and (option := TYPES.get(kind)):
            typed.setdefault(option, []).append(name)
    if "predictors" not in named:
        raise InputError(f"{source}: no column has the role {PREDICTOR}. Give it to one or more.")
    stated: dict[str, Any] = dict(named)
    for role, option in ROLES.items():
        if option in named and option not in ("predictors", "duration"):
            first, *others = named[option]
            if others:
                raise InputError(
                    f"{source}: both '{first}' and '{others[0]}' have the role {role}. Make one "
                    f"of them {IGNORED}."
                )
            stated[option] = first
    return stated | options | changed_by(typed, options)


def _role_and_type(entry: Any, place: str) -> tuple[str, str]:
    if not isinstance(entry, dict):
        entry = {"role": entry}
    role = str(entry.get("role", "")).strip().lower()
    kind = str(entry.get("type", "")).strip().lower()
    if unknown := entry.keys() - {"role", "type", "reason"}:
        raise InputError(f"{place}: '{min(unknown)}' is unknown. Use role, type and reason.")
    if role not in ROLES:
        raise InputError(f"{place}: the role '{role}' is unknown. Use {', '.join(ROLES)}.")
    if kind and kind not in TYPES:
        raise InputError(f"{place}: the type '{kind}' is unknown. Use {', '.join(TYPES)}.")
    return role, kind
