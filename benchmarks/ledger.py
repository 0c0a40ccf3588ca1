"""Measurements kept as they finish, so that a stopped benchmark goes on where it was."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

RESULTS = Path(__file__).parent / "results"


class Ledger:
    def __init__(self, name: str) -> None:
        RESULTS.mkdir(exist_ok=True)
        self.path = RESULTS / f"{name}.jsonl"
        self.path.touch()

    def rows(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.path.read_text(encoding="utf-8").splitlines()]

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows())

    def once(self, measure: Callable[..., dict[str, Any]], **case: Any) -> None:
        """Record ``measure(**case)`` unless this case is already there."""
        if any(case.items() <= row.items() for row in self.rows()):
            return
        line = json.dumps(case | measure(**case))
        print(line, flush=True)
        with self.path.open("a", encoding="utf-8") as file:
            file.write(line + "\n")
