"""The forms that a setting takes in a search space: a value, a list to choose from, or a range."""

from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    model_validator,
)


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def _number(value: Any) -> Any:
    """YAML 1.1 reads 1e-3 as text."""
    try:
        return float(value) if isinstance(value, str) and value[:1] in "+-.0123456789" else value
    except ValueError:
        return value


class Range(Strict):
    """Whole numbers if both ends are whole."""

    low: Annotated[int | float, BeforeValidator(_number)]
    high: Annotated[int | float, BeforeValidator(_number)]
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("low must not exceed high, and must be above 0 with log")
        return self


def _form(value: Any) -> str:
    if isinstance(value, dict | Range):
        return "[range]"
    return "[list]" if isinstance(value, list) else "[value]"


Value = Annotated[bool | int | float | str | None, BeforeValidator(_number)]
Setting = Annotated[
    Annotated[Range, Tag("[range]")]
    | Annotated[list[Value], Field(min_length=1), Tag("[list]")]
    | Annotated[Value, Tag("[value]")],
    Discriminator(_form),
]


def extremes(setting: Any) -> list[Any]:
    """The ends of a range, or every value that can be chosen."""
    if isinstance(setting, Range):
        return [setting.low, setting.high]
    return setting if isinstance(setting, list) else [setting]
