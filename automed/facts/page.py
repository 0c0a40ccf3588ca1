"""What the reading page shows of an outcome, so that the page itself knows none."""

from pydantic import BaseModel, Field


class PageFields(BaseModel):
    """How the page presents one model's predictions.

    A row of a predicted table is shown by the highest of its ``figure_columns``, and by its
    ``decision_column``. ``is_share`` says that this figure is a probability, and ``no_cases`` why
    the page saves no cases, if it does not.
    """

    titles: dict[str, str] = Field(description="The title of each class or horizon.")
    positive: str | None = Field(default=None, description="The class or horizon whose risk leads.")
    survival: bool = Field(
        default=False, description="Whether the outcome is the time to an event."
    )
    no_cases: str | None
    is_share: bool
    figure_heading: str
    figure_columns: list[str]
    decision_heading: str | None = None
    decision_column: str | None = None
    result_columns: list[str]


class Reading(BaseModel):
    """``probabilities`` are calibrated, and ``called`` is the class at the model's threshold.

    A survival model gives the risk by each horizon, the risk group, and a ``risk_score``.
    """

    probabilities: dict[str, float]
    called: str
    risk_score: float | None = None


class ShownReading(BaseModel):
    """One prediction as the page lays it out.

    ``figure`` is the headline, and ``words`` follow it. With a ``threshold``, it is drawn as a bar
    with that mark. ``earlier_risks`` are listed, and ``shares`` are drawn as bars. ``decision`` is
    a sentence in three parts, of which the second is bold. ``explained`` names what the SHAP values
    add up to.
    """

    figure: float
    words: str
    threshold: float | None = None
    earlier_risks: dict[str, float] = {}
    shares: dict[str, float] = {}
    decision: tuple[str, str, str] | None = None
    explained: str
