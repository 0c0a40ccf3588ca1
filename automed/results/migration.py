"""Opening the folders that earlier releases stored. tests/results holds archives of them."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from automed.facts.estimates import FORMAT
from automed.outcomes.class_wording import class_lines

# The defaults of format 1, which did not record which settings the user gave.
_SETTINGS_1 = {
    **{"space": "default", "metric": "roc_auc", "trials": None, "time": None, "seed": 0},
    **{"folds": 5, "repeats": 1, "threshold": "youden", "view": [], "comparator": []},
    **{"max_features": None, "augment": "manual", "backbone": "resnet18", "epochs": 30},
    **{"learning_rate": 1e-4, "policies": 48, "sampler": "tpe"},
}
_SPACE_1 = {
    **{"trials": 50, "folds": 5, "sampler": "random", "scaler": {"standard": {}}, "portfolio": []},
    **{step: {"none": {}} for step in ("fences", "selector", "resampler")},
    "order": ["fences", "selector", "scaler", "resampler"],
    "stacks": [{"share": 0.5, "per_family": 8, "meta": "mean"}],
}


def upgraded(path: Path, content: dict[str, Any]) -> dict[str, Any]:
    """The content of a results folder's JSON file in today's format. The file is not changed."""
    if path.name == "search.json" and content["settings"].get("sampler") == "adaptive":
        content["settings"]["sampler"] = None  # No option any more. The stored space still says it.
    format = content.get("format", FORMAT)
    if format == FORMAT:
        return content
    if path.name == "search.json":
        if format == 1:
            content = _header_of_format_1(content, path.with_name("space.yaml"))
        content["audit"] = _audit_of_format_2(content["audit"])
    if path.name == "summary.json":
        if format == 1 and content.get("patient_level"):
            content["command"] = "finetune"
        for cohort in content.get("cohorts", {}).values():
            if cohort["evaluation"]:
                cohort["evaluation"]["format"] = FORMAT
    return content | {"format": FORMAT}


def _audit_of_format_2(audit: dict[str, Any]) -> dict[str, Any]:
    """It stored lines only for a time to event, and had no other outcome but classes."""
    if audit.get("outcome_lines"):
        return audit | {"known_when": "when follow-up begins"}
    fields = ("target", "class_counts", "positive", "positive_guessed")
    lines = class_lines(*(audit[name] for name in fields))
    return audit | {"outcome_lines": lines, "known_when": "before the diagnosis"}


def _header_of_format_1(header: dict[str, Any], space_file: Path) -> dict[str, Any]:
    settings = header["settings"] | (header.get("training") or {})
    given = [name for name, value in settings.items() if value != _SETTINGS_1[name]]
    with suppress(OSError, yaml.YAMLError, AttributeError):  # Whatever needs that file names it.
        space = yaml.safe_load(space_file.read_bytes())
        given += [f"space.{name}" for name, value in space.items() if value != _SPACE_1.get(name)]
    audit = header.pop("understanding")
    if column := audit["group_column"]:
        by_stem = any("differ only in their last number" in note for note in audit["notes"])
        rule = {"column": column, "stem": (0, -1) if by_stem else None, "evidence": "by its name"}
        audit["patient_columns"] = [rule]
    return header | {"audit": audit, "version": "0.1.0", "engine": 1, "given": given}


def upgraded_trial(trial: dict[str, Any]) -> dict[str, Any]:
    """A line of a trial log. Those of format 1 do not state their kind."""
    if "kind" in trial:
        return trial
    params = {("feature_set" if key == "view" else key): v for key, v in trial["params"].items()}
    kind = "pipeline"
    if trial["study"] == "policy":
        kind = "policy"
    elif "backbone" in params:
        kind = "network"
    elif "meta" in params:
        kind = "stack"
        if params["meta"] == "mean" and params["share"] < 0.005:  # A share of one pipeline.
            params["meta"] = "best"
    return trial | {"params": params, "kind": kind}


def upgraded_space(space: dict[str, Any], name: str) -> dict[str, Any]:
    """A stored search space. Format 1 knew a signature by its name, and compared no methods."""
    return {"signature": name == "signature", "comparison": False} | space


def upgraded_dataset(about: dict[str, Any]) -> dict[str, Any]:
    """A ``dataset.json``. Format 2 named the site's column only for harmonising."""
    if "site" in about.get("harmonisation", {}):
        about["site_column"] = about["harmonisation"].pop("site")
    return about
