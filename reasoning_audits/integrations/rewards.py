"""What an answer earns, from 0 to 1, whichever trainer asks. The reasoning is already off."""

from collections.abc import Callable, Mapping

from reasoning_audits.core.verdicts import LENIENT, Status
from reasoning_audits.integrations.training import Gold

Reward = Callable[[Gold, str], float]

WRAPPED_ANSWER = 0.5


def strict(gold: Gold, answer: str) -> float:
    return float(gold.suite.score(gold.row, answer).correct)


def dense(gold: Gold, answer: str) -> float:
    return gold.suite.partial_credit(gold.row, answer)


def lenient(gold: Gold, answer: str) -> float:
    verdict = gold.suite.score(gold.row, answer)
    return float(verdict.parts.get(LENIENT, verdict.correct))


def lenient_dense(gold: Gold, answer: str) -> float:
    return dense(gold, gold.suite.lenient_answer(gold.row, answer) or "")


def well_formed(gold: Gold, answer: str) -> float:
    if gold.suite.score(gold.row, answer).status is not Status.INVALID:
        return 1.0
    return WRAPPED_ANSWER if gold.suite.lenient_answer(gold.row, answer) else 0.0


REWARDS: Mapping[str, Reward] = {
    "strict": strict,
    "dense": dense,
    "lenient": lenient,
    "lenient_dense": lenient_dense,
    "format": well_formed,
}
