"""Every option, in the groups that ``--help`` shows.

``Settings`` and ``Training`` decide a result, so they are stored with it and identify it.
"""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, PrivateAttr, field_validator

from automed.options.base import CommaList, Options, Several, Text, option

Sampler = Literal["tpe", "ppo", "random"]  # Of augmentation policies.
SAMPLERS = ("tpe", "random")  # Of pipelines.
FEWEST_PATIENTS = 5  # Of each class, for nested folds.
# Among the comparators, a Python caller's estimator stands as its name and a hash of its settings.
OWN_MODEL = re.compile(r"(.+) \(estimator [0-9a-f]+\)")


class Files(Options):
    title = "Files"

    sheet: str | None = option(None, "The workbook's sheet.", "NAME")
    join: Several[Path] = option((), "Another table to merge by id.", "FILE", takes="DataFrame")
    on: Several[str] = option(
        (), "The id columns of --join, if they are unclear: COLUMN or LEFT=RIGHT.", "COLUMN"
    )

    # The DataFrames of a Python caller, by the names that stand for them among the paths.
    _frames: dict[Path, Any] = PrivateAttr(default_factory=dict)

    @property
    def frames(self) -> dict[Path, Any]:
        return self._frames


class ColumnOptions(Options):
    title = "Columns and patients"

    target: str | None = option(
        None, "The column to predict: a diagnosis, grade, measurement or event.", "COLUMN"
    )
    positive: Text | None = option(
        None, "The positive class, or the value that marks the event.", "CLASS"
    )
    outcome: Literal["classes", "continuous", "ordinal"] | None = option(
        None, "What the target holds. Without it, a column of many numbers is continuous."
    )
    order: CommaList[str] = option(
        (), "The target's grades, lowest first: mild,moderate,severe.", "GRADES"
    )
    id: str | None = option(None, "The column that names each row.", "COLUMN")
    group: str | None = option(None, "The column that names each row's patient.", "COLUMN")
    no_group: bool = option(False, "Treat each row as a different patient.")
    predictors: CommaList[str] = option(
        (), "Use only these columns: age,stage or 'lab_*'. Leaks are still checked.", "COLUMNS"
    )
    drop: CommaList[str] = option((), "Columns to leave out: a,b or 'shape_*'.", "COLUMNS")
    keep: CommaList[str] = option((), "Columns to use even if the checks drop them.", "COLUMNS")
    categorical: CommaList[str] = option((), "Columns whose numbers are categories.", "COLUMNS")
    numeric: CommaList[str] = option(
        (), "Columns of numbers with some text: <0.1 is 0.1, and words are missing.", "COLUMNS"
    )
    decimal: Literal["point", "comma"] | None = option(
        None, "The decimal mark, where 1,234 or 1.234 leaves it open."
    )
    missing: CommaList[str] = option(
        (), "Codes for a missing value: --missing=-999, or 'COLUMN=98|99' for one column.", "VALUES"
    )


class TimeToEvent(Options):
    title = "Time to event"

    duration: str | None = option(
        None, "The column with the length of follow-up. Of a,b, the first with a value.", "COLUMNS"
    )
    start: str | None = option(
        None, "The column with the first date of follow-up. --duration then has the last.", "COLUMN"
    )
    censored: CommaList[str] = option(
        (), "The target's values that mean no event yet. Others are competing events.", "VALUES"
    )
    horizon: CommaList[float] = option(
        (), "Times at which to give risks, in that column's unit: 730,1825.", "TIMES"
    )

    @field_validator("duration", mode="before")
    @classmethod
    def _from_list(cls, given: Any) -> Any:
        if isinstance(given, list | tuple):
            return ",".join(map(str, given))
        return given


class Cohorts(Options):
    title = "Sites and external tests"

    site: str | None = option(None, "The column that names the hospital.", "COLUMN")
    test: Several[Path] = option(
        (), "An external cohort, scored once at the end.", "FILE", takes="DataFrame"
    )
    test_site: Several[str] = option((), "A site to hold out as an external cohort.", "SITE")
    test_join: Several[Path] = option(
        (), "The external cohort's own file for --join.", "FILE", takes="DataFrame"
    )
    test_where: str | None = option(
        None, "Hold out the rows that meet a condition: 'year>=2020'.", "CONDITION"
    )
    test_ids: Literal["distinct"] | None = option(
        None, "Equal ids in the two cohorts belong to different people."
    )


class TableOptions(Files, ColumnOptions, TimeToEvent, Cohorts):
    @property
    def forced(self) -> tuple[str, ...]:
        """Columns that are always features. Unlike those of ``keep``, they are still audited."""
        return ()

    @property
    def fewest_patients(self) -> int:
        """Of a class, below which the command cannot use it."""
        return 0

    @property
    def stated_outcome(self) -> str | None:
        """The kind of outcome, unless the target's values are to decide."""
        return self.outcome

    @property
    def unit_of_dates(self) -> str:
        """In which to count the time between two dates."""
        return "days"


class Images(Options):
    title = "Images"

    features: str | None = option(
        None,
        "Feature sets, with commas between; `automed datasets` lists them.",
        "SETS",
        examples=["radiomics"],
    )
    data: Path | None = option(None, "A public cohort's download, or the images' folder.", "DIR")
    image: str | None = option(
        None,
        "The manifest's image column, if it is not 'image'; t1,t2 for several sequences.",
        "COLUMN",
    )
    mask: str | None = option(
        None, "The manifest's mask column, if it is not 'mask'; a,b for several regions.", "COLUMN"
    )
    region: str | None = option(
        None,
        "The part of each mask to measure: a label, a name, or a column of them. With commas, "
        "several spellings or several regions.",
        "NAME",
    )
    ring: CommaList[Annotated[float, Field(gt=0, le=100)]] = option(
        (), "Also measure the tissue within so many millimetres around each mask: 3,5.", "MM"
    )
    series: str | None = option(
        None,
        "In a folder of scans, the series to take, by description or modality: T2,ADC.",
        "NAMES",
    )
    window: CommaList[float] = option(
        (), "The values that a network sees as black and as white: -1000,400.", "LOW,HIGH"
    )
    settings: Path | None = option(
        None, "Resampling, bins and filters for radiomics, or a PyRadiomics parameter file.", "FILE"
    )
    spacing: str | None = option(None, "The manifest's column of pixel sizes.", "COLUMN")
    up: str | None = option(None, "A surface scan's upward axis, such as y or -z.", "AXIS")
    front: str | None = option(None, "A surface scan's forward axis.", "AXIS")

    @field_validator("window")
    @classmethod
    def _has_two_ends(cls, ends: tuple[float, ...]) -> tuple[float, ...]:
        if ends and not (len(ends) == 2 and ends[0] < ends[1]):
            raise ValueError("give the lowest and the highest value, as in --window=-1000,400")
        return ends


class View(NamedTuple):
    """One ``--view NAME=PATTERNS``. ``number`` counts from 1, and ``folder`` holds its files."""

    name: str
    patterns: str
    number: int
    folder: str

    @property
    def recipe(self) -> str:
        return f"view-{self.number}"


def sampler_mistake(name: str) -> str:
    if name == "adaptive":
        return "adaptive was removed, as it did no better than random; leave it out to get tpe"
    return f"choose from {', '.join(SAMPLERS)}"


class Search(Options):
    title = "Search"

    space: Text = option(
        "default",
        "quick, default, thorough, signature or a YAML file.",
        "NAME|FILE",
        takes="dict",
        examples=["quick", "thorough", "signature"],
    )
    max_features: int | None = option(None, "The most terms in a signature, if not 10.", ge=1)
    force: CommaList[str] = option((), "Columns that every model keeps: age,stage.", "COLUMNS")
    trials: int | None = option(None, "Pipelines to try in each study.", ge=1)
    sampler: Literal["tpe", "random"] | None = option(
        None, "How pipelines are chosen. Without it: as the space says, usually tpe."
    )
    time: float | None = option(None, "Seconds for the whole command.", "SECONDS", gt=0)

    @field_validator("sampler", mode="before")
    @classmethod
    def _known_sampler(cls, name: Any) -> Any:
        if name == "adaptive":
            raise ValueError(sampler_mistake(name))
        return name


class Scoring(Options):
    title = "Scoring"

    metric: str = option(
        "roc_auc", "What trials are ranked by.  [default: the AUC, R2 or C-index]", "NAME"
    )
    threshold: str = option(
        "youden", "youden, a risk, sensitivity=0.95 or specificity=0.9.", "RULE"
    )
    seed: int = option(0, "The same seed gives the same result.", ge=0, lt=2**31)


class ValidationOptions(Options):
    title = "Validation and comparisons"

    folds: int | None = option(None, "Outer folds. Without it: 10, or 5 above 2,000 rows.", ge=2)
    repeats: int = option(1, "Times to repeat the outer folds.", ge=1)
    outer: Literal["patients", "site"] = option(
        "patients", "What each outer fold holds out: some patients, or one whole site."
    )
    permutations: int = option(0, "Searches on shuffled outcomes, which give a p-value.", ge=0)
    view: Several[str] = option(
        (), "Also search only some columns: 'clinical=age,lab_*'.", "NAME=COLUMNS", takes="dict"
    )
    comparator: Several[str] = option(
        (),
        "A column with a reader's score, to compare with. 'BIRADS>=4a' also sets its cut-off.",
        "COLUMN",
        takes="BaseEstimator",
    )

    @field_validator("view", "comparator", mode="before")
    @classmethod
    def _from_dict(cls, given: Any) -> Any:
        """Python callers and config files may give ``view={"clinical": ["age", "sex"]}``."""
        if not isinstance(given, dict):
            return given
        texts = []
        for name, columns in given.items():
            if not isinstance(columns, str):
                columns = ",".join(columns)
            texts.append(f"{name}={columns}")
        return texts

    @property
    def readings(self) -> list[str]:
        """The comparators that are columns."""
        return [given for given in self.comparator if not OWN_MODEL.fullmatch(given)]

    @property
    def views(self) -> list[View]:
        views: list[View] = []
        for number, given in enumerate(self.view, 1):
            name, _, patterns = given.partition("=")
            folder = "views/" + re.sub(r"[^\w-]+", "_", name.strip())[:60]
            if folder.casefold() in (view.folder.casefold() for view in views):
                folder += f"-{number}"
            views.append(View(name.strip(), patterns.strip(), number, folder))
        return views


PERTURB = "perturb"


class FoldSteps(Options):
    title = "Steps inside the folds"

    harmonise: Literal["combat"] | None = option(None, "Remove each site's effect on the features.")
    adjust: CommaList[str] = option(
        (), "The columns to harmonise, if not the image features.", "COLUMNS"
    )
    preserve: CommaList[str] = option(
        (), "Columns, such as age, whose effect harmonising must keep.", "COLUMNS"
    )
    retest: Text | None = option(
        None,
        "A second reader's or scan's measurements, or masks, for some rows. Or perturb, to make "
        "them from the images.",
        "FILE",
        takes="DataFrame",
    )
    min_icc: float = option(0.75, "Drop the features whose ICC is lower.", "ICC", ge=0, le=1)


class Settings(Search, Scoring, ValidationOptions, FoldSteps):
    pass


class Training(Options):
    title = "Network training"

    augment: Literal["none", "manual", "auto"] = option(
        "manual", "How training images are varied. auto searches for a policy."
    )
    backbone: str = option("resnet18", "resnet18, resnet50, dinov2, hf:NAME or hf:FOLDER.", "NAME")
    epochs: int = option(30, "The most passes over the images.", ge=1)
    learning_rate: float = option(1e-4, "The backbone's learning rate.", gt=0, lt=1)
    policies: int = option(48, "Augmentation policies to try.", ge=1)
    sampler: Sampler = option("tpe", "How the policies are chosen.")


class Presentation(Options):
    title = "The report"

    describe: CommaList[str] = option((), "Columns for Table 1, features or not.", "COLUMNS")
    subgroup: CommaList[str] = option(
        (), "Columns to score the model by, or cuts such as 'age>=65'.", "COLUMNS"
    )
    model_name: str = option("automed", "The model's name in figures and tables.", "NAME")
    outcome_name: str | None = option(None, "The outcome's name, if not its column's.", "NAME")
    time_unit: str | None = option(
        None, "The unit of --duration, such as months. With dates, the unit to count in.", "UNIT"
    )
    class_name: Several[str] = option(
        (), "A class's name in figures: '1=Recurrence'.", "CLASS=NAME", takes="dict"
    )

    @field_validator("class_name", mode="before")
    @classmethod
    def _from_names(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return [f"{k}={v}" for k, v in given.items()]
        return given


class ReportOptions(Presentation):
    title = "The report"

    patient: str | None = option(None, "The held-out patient of the SHAP waterfall.", "ID")
