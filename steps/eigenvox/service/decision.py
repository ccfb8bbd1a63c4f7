"""From a score to a verdict: where the threshold lies, and why."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from eigenvox.backend.calibration import Ratios
from eigenvox.backend.scoring import REJECT_SCORE
from eigenvox.errors import EigenvoxError
from eigenvox.evaluation.metrics import Costs
from eigenvox.options import options_of
from eigenvox.settings import DecisionSettings

LEAST_TEST_SECONDS = 0.5
# More speech is unlikely to turn a ratio below this, or a trial whose two sides both have this many seconds.
HOPELESS_RATIO, AMPLE_SECONDS = -2, 20
FEWEST_FALSE_ACCEPTS = 10  # A rate that rests on fewer held-out errors is a guess.
MOST_FALSE_ACCEPTS = 0.9  # A threshold that lets in more of the held-out impostors checks nothing.

ADAPT = "Adapt the model to this site with `eigenvox adapt`."
RETRAIN = "This model has no channel protection. Train it again with ./run.sh to get that."
UNFAMILIAR = (
    f"The recordings have a line, room or kind of voice that the model hardly knows, so it is more cautious. {ADAPT}"
)
OFF_SITE = "The recordings are unlike the site's, so the model is more cautious. Try the model as it was before."
FLAWED = f"The recording is {{}}, which can make strangers sound alike. {RETRAIN} Or run `eigenvox adapt`."
NOT_SPEECH = f"The recording holds tones, music or pulsing noise, which this model takes for speech. {RETRAIN}"


@dataclass(frozen=True)
class Verdict:
    score: float  # a natural-log likelihood ratio, if the model is calibrated
    threshold: float | None  # None if the model is not calibrated and none was given; then nothing is accepted
    speech_seconds: float
    doubt: str = ""  # why the model cannot judge this pair, and what to do; with one, nothing is accepted
    advice: str = ""  # how the model could judge it better
    needs_more_speech: bool = False  # It is a rejection that more speech could turn.
    left_out: tuple[tuple[float, float], ...] = ()  # the start and end of each stretch of another voice, in seconds

    @property
    def enough_speech(self) -> bool:
        return self.speech_seconds >= LEAST_TEST_SECONDS

    @property
    def accepted(self) -> bool:
        is_judged = self.enough_speech and not self.doubt
        return is_judged and self.threshold is not None and self.score >= self.threshold

    def __bool__(self) -> bool:
        """So that `if verifier.verify(...)` cannot let everyone in."""
        return self.accepted


def more_speech_could_turn(verdict: Verdict, enrolled_seconds: float) -> bool:
    is_short = min(verdict.speech_seconds, enrolled_seconds) < AMPLE_SECONDS
    is_near = verdict.threshold is not None and HOPELESS_RATIO < verdict.score < verdict.threshold
    return not verdict.enough_speech or (is_short and is_near and not verdict.doubt)


def with_rivals(verdicts: Mapping[str, Verdict], decision: DecisionSettings) -> dict[str, Verdict]:
    """To be named, a speaker must be likelier than a stranger and all the other enrolled speakers together.

    A threshold or a false-accept rate that the caller gave stays as it is.
    """
    if decision.threshold is not None or decision.false_accept_rate is not None:
        return dict(verdicts)
    rivals = np.array([verdict.score for verdict in verdicts.values()]) + math.log(
        decision.false_accept_cost / decision.miss_cost
    )
    before, after = (np.logaddexp.accumulate(np.r_[-np.inf, order[:-1]]) for order in (rivals, rivals[::-1]))
    return {
        name: verdict
        if verdict.threshold is None
        else replace(verdict, threshold=float(np.logaddexp(verdict.threshold, others)))
        for (name, verdict), others in zip(verdicts.items(), np.logaddexp(before, after[::-1]), strict=True)
    }


def in_closed_set(ranking: Mapping[str, Verdict]) -> dict[str, Verdict]:
    """The speaker is known to be one of these, so the first is named whatever its score."""
    (name, best), *others = ranking.items()
    above_best = math.nextafter(best.score, math.inf)
    named = replace(best, threshold=best.score, doubt="", advice=best.doubt or best.advice)
    return {name: named} | {other: replace(verdict, threshold=above_best) for other, verdict in others}


class Threshold(NamedTuple):
    value: float | None
    grounds: str


def choose_threshold(decision: DecisionSettings, calibration: Ratios | None, enrolments: int = 1) -> Threshold:
    """A stranger gets a chance at every enrolment, so the prior or the false-accept rate is shared among them."""
    for option in options_of(DecisionSettings):
        if (value := getattr(decision, option.name)) is not None:
            option.parse(str(value))  # Python callers get the checks of the command line.
    rate, costs = decision.false_accept_rate, Costs(decision.miss_cost, decision.false_accept_cost, decision.prior)
    usual = type(decision)()
    has_costs = costs != Costs(usual.miss_cost, usual.false_accept_cost, usual.prior)
    if has_costs + (rate is not None) + (decision.threshold is not None) > 1:
        raise EigenvoxError("give only one of --threshold, --false-accept-rate, and the prior with its costs")
    among = f", shared among {enrolments} enrolments" if enrolments > 1 else ""
    if decision.threshold is not None:
        chosen = Threshold(decision.threshold, "as given")
    elif rate is not None:
        chosen = Threshold(_for_rate(rate, calibration, enrolments), f"false-accept rate {rate:g}{among}")
    elif calibration:
        grounds = f"prior {decision.prior:g}{among}, miss cost {decision.miss_cost:g}, "
        grounds += f"false-accept cost {decision.false_accept_cost:g}"
        chosen = Threshold(costs.threshold + math.log(enrolments), grounds)
    else:
        return Threshold(None, "")
    lowest = calibration.threshold_for(MOST_FALSE_ACCEPTS) if calibration else REJECT_SCORE
    if chosen.value is not None and chosen.value < lowest:
        raise EigenvoxError(
            f"a threshold of {chosen.value:.2f} ({chosen.grounds}) would accept almost everyone: "
            f"it must be above {lowest:.2f}"
        )
    return chosen


def _for_rate(rate: float, calibration: Ratios | None, enrolments: int) -> float:
    if not calibration or not calibration.impostor_trials:
        raise EigenvoxError(
            "this model holds no held-out trials to find a false-accept rate from: "
            "give --threshold, recalibrate it on labelled trials, or train it again with --calibrate true"
        )
    if rate < (least := FEWEST_FALSE_ACCEPTS * enrolments / calibration.impostor_trials):
        advice = f"give --false-accept-rate {1.05 * least:.2g} or more, or " if least < 0.45 else ""
        raise EigenvoxError(
            f"the model's {calibration.impostor_trials} impostor trials are too few to set a rate of {rate:g}"
            f"{f' among {enrolments} enrolments' if enrolments > 1 else ''}: {advice}give --threshold"
        )
    return calibration.threshold_for(rate / enrolments)
