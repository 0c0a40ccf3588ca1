"""The time to an event, as an outcome of the engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from automed.errors import InputError
from automed.facts.estimates import VIEW, WINNER, Label, split_key
from automed.facts.formulas import CoxFormula, Term
from automed.facts.performance import OutcomeFacts
from automed.facts.signature import HAZARD_RATIOS
from automed.options import TableOptions
from automed.outcomes.base import HeldOut, LinearForm, Outcome, Regression
from automed.outcomes.follow_up import Coding, Times
from automed.outcomes.labels import label_keys
from automed.outcomes.metric import Metric, Predictions
from automed.outcomes.survival_metrics import horizons_of, risk_groups, survival_metrics
from automed.outcomes.survival_models import (
    LOG_HAZARDS,
    AbsoluteRisks,
    HazardUpdate,
    RiskScorer,
    as_modelled,
)
from automed.outcomes.survival_wording import RISK_GROUPS, SurvivalWording
from automed.outcomes.threshold import ThresholdRule
from automed.statistics.calibration import Events
from automed.statistics.regression import FLAT, LogRatios, cox_ratios, sample_size_for_survival
from automed.statistics.splits import count_patients, patients_per_class, second_largest
from automed.statistics.survival import (
    follow_up,
    from_structured,
    incidence,
    is_case,
    is_censored,
    martingale_residuals,
    time_text,
)
from automed.tables.names import listing, match_names

FEWEST_EVENTS = 10
_FEWEST_BY_A_HORIZON = 3
_ENOUGH_WITHOUT_EVENT = 20
_ANOTHER_UNIT = 3.5  # Weeks and months, the closest of the usual units, differ by 4.3.


@dataclass(frozen=True)
class Survival(SurvivalWording, Outcome):
    """``names`` has the event column's other values, then the event's value.

    A prediction has a risk score, which is a log relative hazard, and then the risk at each of
    the ``horizons``. Its decision is the risk group. ``event``, ``censored`` and ``competing`` give
    the usual spelling of the event column's values, by spelling key, and so does ``unclear``. The
    time is in ``duration`` or else in ``other_durations``. With ``start``, those hold its end, and
    dates are counted in ``date_unit``. With ``by_incidence``, the score is one of the cumulative
    incidence, beside competing events.
    """

    duration: str = "time"
    horizons: Sequence[float] = ()
    event: dict[str, str] = field(default_factory=dict)
    censored: dict[str, str] = field(default_factory=dict)
    competing: dict[str, str] = field(default_factory=dict)
    time_unit: str = ""
    unclear: dict[str, str] = field(default_factory=dict)
    other_durations: Sequence[str] = ()
    start: str | None = None
    date_unit: str = ""
    by_incidence: bool = False

    kind = "survival"
    effects = HAZARD_RATIOS
    headline = "c_index"
    baseline = {"scaler": "standard", "classifier": "cox"}
    scale = LOG_HAZARDS
    estimator_class = "automed.model.estimators:FittedSurvival"

    @classmethod
    def is_asked_for(cls, options: TableOptions) -> bool:
        for flag in ("horizon", "start", "censored"):
            if getattr(options, flag) and not options.duration:
                raise InputError(f"--{flag} needs --duration COLUMN.")
        return bool(options.duration)

    @classmethod
    def named_columns(cls, options: TableOptions) -> list[str]:
        return [*str(options.duration).split(","), *filter(None, [options.start])]

    @classmethod
    def learn(cls, table: pd.DataFrame, target: str, options: TableOptions, source: str) -> Self:
        """Without ``--horizon``, there is one near the median of the times."""
        times = Times.learn(
            table, str(options.duration), options.start, options.unit_of_dates, source
        )
        if target in times.columns:
            raise InputError(f"Column '{target}' cannot be both --target and --duration.")
        coding = Coding.learn(
            table[target], times.read(table, source), source, options.positive, options.censored
        )
        others = " or ".join([*coding.censored.values(), *coding.competing.values()])
        self = cls(
            [others or "censored", *coding.event.values()],
            times.ends[0],
            other_durations=times.ends[1:],
            start=times.start,
            date_unit=times.unit,
            time_unit=times.unit,
            by_incidence=bool(coding.competing),
            **vars(coding),
        )
        unusable = self.unusable_rows(table, target, source, options.keep)
        labels = self.parse(table[~np.any(list(unusable.values()), axis=0)], target, source)
        check_events(labels, f"Column '{target}' of {source}")
        for horizon in options.horizon:
            _check_horizon(horizon, labels, f"'{self.duration}' of {source}")
        horizons = sorted(set(map(float, options.horizon))) or [_usual_horizon(labels)]
        return replace(self, horizons=horizons)

    @property
    def times(self) -> Times:
        return Times([self.duration, *self.other_durations], self.start, self.date_unit)

    def unusable_rows(
        self, table: pd.DataFrame, target: str, source: str, keep: Sequence[str]
    ) -> dict[str, np.ndarray]:
        keys = pd.Series(label_keys(table[target]).to_pylist())
        is_clear = ~keys.isin(self.unclear).to_numpy()
        is_event = ~keys.isin(self.censored).to_numpy()
        lacks_time = np.zeros(len(table), dtype=bool)
        lacks_time[is_clear] = ~self.times.usable(table[is_clear], is_event[is_clear], source, keep)
        return {
            f"Outcome unclear: {' or '.join(self.unclear.values())}": ~is_clear,
            "No follow-up time, or a negative one": lacks_time,
        }

    @property
    def own_columns(self) -> dict[str, str]:
        reasons = {"duration": "the time to the event", "start": "the start of follow-up"}
        return {name: reasons[role] for name, role in self.own_roles.items()}

    @property
    def own_roles(self) -> dict[str, str]:
        roles = dict.fromkeys(self.times.ends, "duration")
        if self.start:
            roles[self.start] = "start"
        return roles

    def follow_up_times(self, labels: np.ndarray) -> dict[str, np.ndarray]:
        return {self.duration: labels["time"]}

    def time_scale(self, labels: np.ndarray) -> dict[str, float]:
        time = labels["time"]
        scale = {"median": np.median(time), "per_event": time.sum() / (labels["event"].sum() + 1)}
        return {name: float(f"{value:.2g}") for name, value in scale.items()}

    def check_time_scale(
        self, labels: np.ndarray, trained: Mapping[str, float], source: str, keep: Sequence[str]
    ) -> None:
        """A longer study has longer times, and a healthier cohort more time for each event.

        Only another unit multiplies both.
        """
        if not trained.get("median") or match_names([self.duration], keep):
            return
        own = self.time_scale(labels)
        ratios = np.array([own[name] / trained[name] for name in trained])
        if ratios.min() >= _ANOTHER_UNIT or ratios.max() <= 1 / _ANOTHER_UNIT:
            raise InputError(
                f"'{self.duration}' seems to be in another unit in {source}: its median is about "
                f"{own['median']:g}, against {trained['median']:g} in training, and the time for "
                f"each event is {ratios[1]:.2g} times as long. Give it in the training table's "
                f'unit. If it already is, use --keep "{self.duration}".'
            )

    def in_unit(self, time_unit: str | None) -> Self:
        return replace(self, time_unit=self.date_unit or time_unit or "")

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        return survival_metrics(self.horizons, self.time_unit, self.by_incidence)

    @property
    def key_metrics(self) -> tuple[str, ...]:
        last = horizons_of(self.horizons)[-1]
        return "c_index", "uno_c", last.key("auc"), last.key("brier")

    @property
    def compared_metrics(self) -> tuple[str, ...]:
        timed = (each.key(name) for each in horizons_of(self.horizons) for name in ("auc", "brier"))
        return "c_index", *timed

    @property
    def settings(self) -> dict[str, Any]:
        names = ("duration", "event", "censored", "competing")
        fields = {name: getattr(self, name) for name in names}
        rare = ("unclear", "other_durations", "start", "date_unit", "by_incidence")
        fields |= {name: getattr(self, name) for name in rare if getattr(self, name)}
        if self.date_unit:
            fields["time_unit"] = self.date_unit
        return {"kind": self.kind, "horizons": list(self.horizons)} | fields

    def parse(self, table: pd.DataFrame, target: str, source: str) -> np.ndarray:
        keys = pd.Series(label_keys(table[target]).to_pylist())
        known = self.censored | self.event | self.competing
        # Training rows that all had the event cannot say how censoring is written.
        others = keys[~keys.isin(known)]
        if others.nunique(dropna=False) > (0 if self.censored else 1):
            row = others.index[0]
            raise InputError(
                f"{source}, row {table.index[row]}: '{table[target].iloc[row]}' is not among the "
                f"training rows' values of '{target}' ({listing(known.values(), 10)}). Use the "
                "same codes in both."
            )
        event = keys.isin(self.event)
        competing = keys.isin(self.competing)
        return follow_up(event, self.times.read(table, source), competing)

    def categories(self, labels: np.ndarray) -> np.ndarray:
        return labels["event"].astype(int)

    def strata(self, labels: np.ndarray) -> np.ndarray:
        """The event or, where nearly every row has it, whether it came in the earlier half."""
        event, time = labels["event"], labels["time"]
        if np.sum(~event) < min(_ENOUGH_WITHOUT_EVENT, event.sum() / 2):
            middle = np.median(time[event])
            event = event & (time <= middle if middle < time.max() else time < middle)
        return event.astype(int)

    @property
    def positive(self) -> Label:
        return self.names[1]

    def count_scarce(self, labels: np.ndarray, groups: np.ndarray) -> int:
        return count_patients(groups[labels["event"]])

    def count_comparable(self, labels: np.ndarray, groups: np.ndarray) -> int:
        return second_largest(patients_per_class(self.strata(labels), groups))

    def sample_size(
        self, labels: np.ndarray, groups: np.ndarray, parameters: int, nagelkerke: float
    ) -> int:
        event_share = self.count_scarce(labels, groups) / count_patients(groups)
        return sample_size_for_survival(parameters, event_share, nagelkerke)

    def described_columns(self, labels: np.ndarray) -> list[pd.Series]:
        return [
            pd.Series(labels["time"], name=f"Observed time ({self.time_unit or self.duration})")
        ]

    @classmethod
    def has_form_of(cls, y: np.ndarray) -> bool:
        return y.dtype.names is not None

    @classmethod
    def selection_target(cls, labels: np.ndarray) -> np.ndarray:
        return martingale_residuals(from_structured(labels))

    def selector_labels(self, labels: np.ndarray) -> np.ndarray:
        return as_modelled(labels, self.by_incidence)

    def label_texts(self, labels: np.ndarray) -> np.ndarray:
        pairs = zip(*self.label_columns(labels).values(), strict=True)
        return np.array([f"{event} at {time_text(time)}" for time, event in pairs])

    def events(self, predictions: Predictions) -> dict[str, Events]:
        horizons = horizons_of(self.horizons, self.time_unit)
        return {time_text(each.time): each.events(predictions) for each in horizons}

    def facts(self, models: Mapping[str, HeldOut]) -> OutcomeFacts:
        winner = models[WINNER]
        facts = OutcomeFacts(
            introduction=self.follow_up_text(winner.labels, winner.groups),
            risk_groups=risk_groups(
                winner, self.horizons, self.time_unit or self.duration, bool(self.competing)
            ),
        )
        views = [key for key in models if split_key(key)[0] == VIEW]
        for horizon in horizons_of(self.horizons):
            time = time_text(horizon.time)
            if views:
                facts.timed_roc[time] = [horizon.roc(key, models[key]) for key in [WINNER, *views]]
            if not horizon.events(winner.predictions).are_mixed:
                facts.warnings.append(
                    f"There is no calibration at {self.time_title(time)}: these patients' "
                    "follow-up ends sooner, or none had the event by then."
                )
        return facts

    def prior(self, labels: np.ndarray) -> np.ndarray:
        rate = (labels["event"].sum() + 0.5) / (labels["time"].sum() or 1)
        return np.r_[np.log(rate), incidence(labels).at(self.horizons)]

    def fit_learner(
        self, model: Any, X: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None
    ) -> RiskScorer:
        return RiskScorer.fit(model, X, as_modelled(labels, self.by_incidence))

    def calibrate(
        self, predicted: np.ndarray, labels: np.ndarray, groups: np.ndarray
    ) -> AbsoluteRisks:
        return AbsoluteRisks.fit(predicted, labels, self.horizons, self.by_incidence)

    def recalibrate(
        self, predicted: np.ndarray, labels: np.ndarray, groups: np.ndarray, with_slope: bool
    ) -> HazardUpdate:
        for horizon in self.horizons:
            if not (horizon <= labels["time"].max() and is_case(labels, horizon).any()):
                raise InputError(
                    f"The model predicts the risk at {time_text(horizon)}, but this cohort has no "
                    f"event by then, or no longer follow-up. Check the unit of '{self.duration}'."
                )
        return HazardUpdate.fit(predicted, labels, self.horizons, with_slope)

    def check_threshold(self, rule: ThresholdRule) -> None:
        if rule != ThresholdRule():
            raise InputError(
                "--threshold does not apply with --duration: the two risk groups are cut at the "
                "training rows' median score. Leave it out."
            )

    def threshold(self, rule: ThresholdRule, predictions: Predictions) -> float:
        """The score from which a row is in the high-risk group."""
        return float(np.median(predictions.predicted[:, 0]))

    def risks(self, predicted: np.ndarray) -> np.ndarray:
        return predicted[:, 1:]

    def page_scores(self, predicted: np.ndarray) -> np.ndarray:
        return predicted[:, -1:]

    def plain_ratios(
        self, terms: np.ndarray, labels: np.ndarray, groups: np.ndarray
    ) -> list[LogRatios]:
        return [cox_ratios(terms, as_modelled(labels, self.by_incidence), groups, prior_sd=FLAT)]

    def linear_form(self, learner: RiskScorer, calibration: AbsoluteRisks) -> LinearForm:
        cox = learner.model
        return LinearForm(
            calibration.slope * cox.coef_[:, None],
            -calibration.slope * np.r_[calibration.centre + cox.centre_ @ cox.coef_],
            replace(calibration, centre=0.0, slope=1.0),
        )

    def formula(self, terms: list[Term], form: LinearForm, threshold: float | None) -> CoxFormula:
        assert isinstance(form.link, AbsoluteRisks)
        return CoxFormula(
            intercept=form.intercepts[0],
            terms=terms,
            hazards=dict(zip(map(time_text, self.horizons), form.link.hazards, strict=True)),
            power=form.link.power,
            threshold=threshold or 0,
        )

    def regressions(
        self, terms: np.ndarray, coefficients: np.ndarray, labels: np.ndarray, groups: np.ndarray
    ) -> list[Regression]:
        refitted = cox_ratios(terms, as_modelled(labels, self.by_incidence), groups)
        return [Regression(str(self.positive), coefficients[0], refitted)]

    def label_columns(self, labels: np.ndarray) -> dict[str, np.ndarray]:
        """The event is 1, a competing event 2, and censoring 0."""
        return {"time": labels["time"], "event": labels["event"] + 2 * labels["competing"]}

    def prediction_columns(
        self, predicted: np.ndarray, predicted_classes: np.ndarray
    ) -> dict[str, np.ndarray]:
        risks = {h.key("risk"): predicted[:, h.column] for h in horizons_of(self.horizons)}
        group = np.array(RISK_GROUPS)[predicted_classes]
        return {"risk_score": predicted[:, 0], **risks, "risk_group": group}


def check_events(labels: np.ndarray, where: str) -> None:
    event, time = labels["event"], labels["time"]
    if event.sum() < FEWEST_EVENTS:
        raise InputError(
            f"{where} has too few events ({event.sum()}): a model needs {FEWEST_EVENTS} or more. "
            "Check which value is the event, or add patients or follow-up."
        )
    if time[event].min() == time.max():
        raise InputError(
            f"{where} has every event at the very end of follow-up ({time_text(time.max())}), so "
            "no event came sooner than another. Check the column with the times."
        )


def _check_horizon(horizon: float, labels: np.ndarray, where: str) -> None:
    given = f"--horizon {time_text(horizon)}"
    time = labels["time"]
    if not (horizon < time.max() or (time[is_censored(labels)] == horizon).any()):
        raise InputError(
            f"{given} is beyond follow-up: nobody in {where} was followed for longer than "
            f"{time_text(time.max())}. Give an earlier time, in that column's unit."
        )
    if (count := is_case(labels, horizon).sum()) < _FEWEST_BY_A_HORIZON:
        middle = time_text(np.median(time[labels["event"]]))
        raise InputError(
            f"{given} is too early: {where} has too few events by then ({count}), and half of them "
            f"come by {middle}. Give a later time, in that column's unit."
        )


def _usual_horizon(labels: np.ndarray) -> float:
    """The median time with two significant digits, among the times that can be a horizon."""
    time = labels["time"]
    middle = max(np.median(time[time < time.max()]), np.median(time[labels["event"]]))
    for horizon in (float(f"{middle:.2g}"), middle):
        if 0 < horizon < time.max() and is_case(labels, horizon).any():
            return float(horizon)
    return float(time[time < time.max()].max())
