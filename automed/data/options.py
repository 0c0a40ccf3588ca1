"""What a user may say about a table."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, field_validator


class TableOptions(BaseModel):
    """Each field is the command-line flag of the same name."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    target: str | None = None
    positive: str | None = None
    group: str | None = None
    no_group: bool = False
    id: str | None = None
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    sheet: str | None = None
    join: Path | None = None
    on: str | None = None
    site: str | None = None
    test: Path | None = None
    test_site: str | None = None
    test_ids: Literal["distinct"] | None = None

    @field_validator("positive", mode="before")
    @classmethod
    def _label_as_text(cls, label: object) -> str | None:
        return None if label is None else str(label)
