"""A signature as one page that calculates its risks, and needs no network."""

from automed.facts.cohort import Names
from automed.facts.signature import Calculator
from automed.options import Presentation
from automed.reporting.findings import DISCLAIMER
from automed.reporting.report import TEMPLATES
from automed.reporting.verdict import all_warnings
from automed.results.record import Summary


def calculator_page(
    calculator: Calculator, summary: Summary, given: Presentation, target: str
) -> str:
    names = Names.of(given, summary.classes, target)
    outcome = summary.outcome
    return TEMPLATES.get_template("calculator.html").render(
        calculator=calculator,
        data=calculator.model_dump(mode="json", exclude={"estimate"}),
        # As a list, since JavaScript would put whole-number keys first.
        hazards=list(getattr(calculator.formula, "hazards", {}).values()),
        titles=calculator.formula.output_titles(names.titles),
        names=names,
        summary=summary,
        metric=outcome.headline_metric.title,
        estimate=(calculator.estimate or {}).get(outcome.headline),
        warnings=all_warnings(summary, names),
        disclaimer=DISCLAIMER,
    )
