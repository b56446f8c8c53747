"""Stand-ins for a model, made from functions that guess a row's labels."""

from collections.abc import Callable, Iterable, Mapping

from reasoning_audits.core.asking import Reply, Request
from reasoning_audits.core.dice import Dice
from reasoning_audits.core.errors import UsageError
from reasoning_audits.core.rows import Row
from reasoning_audits.core.suite import Baseline
from reasoning_audits.hidden_programs.behavior import Label
from reasoning_audits.hidden_programs.labels import answer_line

Guesser = Callable[[Row, Dice], Iterable[bool]]
"""From a row's public columns, whether each question ends PRESENT."""


def baseline_among(guessers: Mapping[str, Guesser], name: str, suite: str) -> Baseline:
    if name not in guessers:
        choices = ", ".join(f"baseline:{each}" for each in guessers)
        raise UsageError(f"The {suite} suite has no baseline {name!r}. Choose from: {choices}.")

    def answer(request: Request, row: Row, dice: Dice) -> Reply:
        return Reply(answer_line(map(Label.of, guessers[name](row, dice))))

    return answer
