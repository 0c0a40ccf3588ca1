"""``--dry-run --out study.yaml``: the whole reading of a table, as a config file to edit."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import yaml

from automed import __version__
from automed.data.audit.record import Audit
from automed.data.audit.roles import category_role
from automed.data.loading import Cohort
from automed.errors import InputError
from automed.files import write_bytes
from automed.observer import Observer
from automed.options import SearchOptions
from automed.options.column_roles import CATEGORY, COLUMNS, DATE, IGNORED, NUMBER, PREDICTOR, ROLES
from automed.questions import OpenQuestions, Question
from automed.tables import numbers
from automed.tables.dates import read_dates
from automed.workflows.sources import Source, is_named, open_without_comparators

_IN_COLUMNS = {*ROLES.values(), "drop", "categorical", "numeric"}  # Options that the roles replace.


def is_study_file(options: SearchOptions) -> bool:
    if options.out is None or options.out.suffix.lower() not in (".yaml", ".yml"):
        return False
    if not options.dry_run:
        raise InputError(f"--out {options.out} is no folder. To write that file, add --dry-run.")
    return True


def write_study(source: Source, options: SearchOptions, observer: Observer) -> Audit:
    """Any questions get their suggested answers, so that the file runs as it is."""
    assert options.out is not None
    path = options.out
    questions: list[Question] = []
    try:
        cohort = open_without_comparators(source, options, observer)
    except OpenQuestions as stop:
        observer.warn(f"{stop}\n\n{path} has the suggested answers. Check them there.\n")
        questions = stop.questions
        options = options.answered(stop.answers)
        cohort = open_without_comparators(source, options, observer)
    content = _text(cohort, options, questions, path).encode("utf-8")
    is_own_config = options.config and options.config.resolve() == path.resolve()
    if path.exists() and not is_own_config and path.read_bytes() != content:
        raise InputError(
            f"{path} exists, and may hold your edits. Delete it, or use another --out."
        )
    write_bytes(path, content)
    observer.say(f"Wrote {path}. Check it, and then run: automed search --config {path}")
    return cohort.audit


def _text(cohort: Cohort, options: SearchOptions, questions: list[Question], path: Path) -> str:
    stated = {name: value for name, value in options.stated().items() if name not in _IN_COLUMNS}
    lacking = "".join(f" --{name.replace('_', '-')} FILE" for name in options.in_memory())
    lines = [
        f"# Made by automed {__version__}. Paths start at this file's folder. To search:",
        f"#   automed search --config {path.name}{lacking}",
        f"# Roles: {', '.join(ROLES)}. A predictor is still checked for leaks,",
        f"# unless `keep` lists it. Its type is {NUMBER}, {CATEGORY} or {DATE}.",
    ]
    if stated:
        lines.append(options.as_yaml(stated, path.parent, is_named(options)).rstrip())
    entries = {COLUMNS: dict(_entries(cohort, options, questions))}
    lines.append(
        yaml.safe_dump(
            entries, allow_unicode=True, sort_keys=False, default_flow_style=None, width=10**6
        )
    )
    return "\n".join(lines)


def _entries(
    cohort: Cohort, options: SearchOptions, questions: list[Question]
) -> Iterator[tuple[str, dict[str, str]]]:
    audit, schema = cohort.audit, cohort.schema
    roles = _roles(cohort, options)
    reasons = audit.left_out | {audit.target: "the outcome"}
    for question in questions:
        reasons |= {
            name: question.reasons.get(name, question.finding)
            for name in question.answer.get("drop", [])
        }
    for rule in audit.patient_columns:
        reasons[rule.column] = f"rows with {rule} are one patient ({rule.evidence})"
    for name in _in_order(audit.columns, list(cohort.train.outcome.own_columns)):
        if name in schema.categories:
            kind = CATEGORY
            reason = f"{len(schema.categories[name]):,} categories"
        elif name in schema.ranges:
            kind = NUMBER
            reason = "from {:g} to {:g}".format(*schema.ranges[name])
        else:
            kind = _unused_type(cohort, name)
            yield name, {"role": roles.get(name, IGNORED), "type": kind, "reason": reasons[name]}
            continue
        if schema.styles.get(name) == "date":
            kind, reason = DATE, "counted in days"
        if name in audit.gaps:
            reason += f"; {audit.gaps[name]:,} missing"
        yield name, {"role": PREDICTOR, "type": kind, "reason": reason}


def _in_order(names: list[str], follow_up: list[str]) -> list[str]:
    """The table's order, but of several durations the first in the file counts first."""
    ordered = iter(follow_up)
    return [next(ordered) if name in follow_up else name for name in names]


def _roles(cohort: Cohort, options: SearchOptions) -> dict[str | None, str]:
    audit = cohort.audit
    roles = {audit.id_column: "id", audit.site_column: "site", audit.target: "target"}
    # The role patient is final, so it stands only where that column alone gives the patients.
    rule = audit.patient_rule
    is_alone = len(audit.patient_columns) == 1 and not audit.look_alikes
    if rule and (options.group or (is_alone and not rule.is_part)):
        roles[rule.column] = "patient"
    return roles | cohort.train.outcome.own_roles


def _unused_type(cohort: Cohort, name: str) -> str:
    """The type of a column that is no feature."""
    carried = cohort.train.carried
    if carried is None or name not in carried:
        return CATEGORY
    column = carried[name].dropna()
    if len(column) and (readings := read_dates(column)) and np.isfinite(readings[0]).mean() > 0.5:
        return DATE
    parsed = numbers.parse(column)
    if parsed.odd.sum() < np.isfinite(parsed.values).sum():
        return NUMBER
    if category_role(parsed.cells):
        return "text"
    return CATEGORY
