"""Examples and reward functions for verl."""

from collections.abc import Mapping
from math import isfinite
from typing import Any

from reasoning_audits.core.errors import UsageError
from reasoning_audits.core.options import require_known
from reasoning_audits.core.reasoning import read_markers
from reasoning_audits.core.rows import JsonObject, Row
from reasoning_audits.integrations.completions import answer_in_text
from reasoning_audits.integrations.rewards import REWARDS, strict
from reasoning_audits.integrations.training import Gold, example_columns

__all__ = [
    "dense_reward",
    "format_reward",
    "lenient_dense_reward",
    "lenient_reward",
    "strict_reward",
    "weighted_reward",
]

ANSWER_KEY = "reasoning_audits_answer"
"""Where in `extra_info` this package's reward managers put the answer that they read."""


def training_example(row: Row, index: int, *, system: str | None = None) -> dict[str, Any]:
    gold = Gold.of(row)
    columns = example_columns(gold.suite, row, system)
    return {
        "data_source": f"reasoning_audits/{gold.suite.name}",
        "prompt": columns.pop("prompt"),
        "ability": "reasoning",
        "reward_model": {"style": "rule", "ground_truth": gold.text},
        "extra_info": {"index": index, "split": row["split"], **columns},
    }


def strict_reward(
    data_source: str, solution_str: str, ground_truth: str, extra_info: object = None, **given: Any
) -> float:
    """1 for a right answer in the format that the prompt asks for, and 0 for anything else."""
    return strict(Gold.read(ground_truth), _answer(solution_str, extra_info, given))


def dense_reward(
    data_source: str, solution_str: str, ground_truth: str, extra_info: object = None, **given: Any
) -> dict[str, float]:
    """1 for a right answer, and less for work that is right as far as it goes."""
    return _with_accuracy("dense", ground_truth, _answer(solution_str, extra_info, given))


def lenient_reward(
    data_source: str, solution_str: str, ground_truth: str, extra_info: object = None, **given: Any
) -> dict[str, float]:
    """1 if the last complete answer is right, whatever text stands around it."""
    return _with_accuracy("lenient", ground_truth, _answer(solution_str, extra_info, given))


def lenient_dense_reward(
    data_source: str, solution_str: str, ground_truth: str, extra_info: object = None, **given: Any
) -> dict[str, float]:
    """The dense reward of the last complete answer, whatever text stands around it."""
    return _with_accuracy("lenient_dense", ground_truth, _answer(solution_str, extra_info, given))


def format_reward(
    data_source: str, solution_str: str, ground_truth: str, extra_info: object = None, **given: Any
) -> dict[str, float]:
    """1 for any answer in the right format, and 0.5 for one that only lenient reading finds."""
    return _with_accuracy("format", ground_truth, _answer(solution_str, extra_info, given))


def weighted_reward(
    data_source: str, solution_str: str, ground_truth: str, extra_info: object = None, **given: Any
) -> dict[str, float]:
    """verl takes one function, so this sums the others by `weights`, and reports each of them."""
    weights = _read_weights(given.get("weights"))
    gold, answer = Gold.read(ground_truth), _answer(solution_str, extra_info, given)
    paid = {name: reward(gold, answer) for name, reward in REWARDS.items()}
    score = sum(weight * paid[name] for name, weight in weights.items())
    return {"score": score, "acc": paid["strict"], **paid}


def _answer(text: str, extra_info: object, settings: JsonObject) -> str:
    if isinstance(extra_info, Mapping) and ANSWER_KEY in extra_info:
        return str(extra_info[ANSWER_KEY])
    markers = read_markers(settings.get("reasoning_markers"))
    return answer_in_text(text, markers, settings.get("reasoning_opened"))


def _with_accuracy(name: str, ground_truth: str, answer: str) -> dict[str, float]:
    """verl trains on `score`. Without an `acc` beside it, it would report that as the accuracy."""
    gold = Gold.read(ground_truth)
    return {"score": REWARDS[name](gold, answer), "acc": strict(gold, answer)}


def _read_weights(weights: object) -> Mapping[str, float]:
    if not isinstance(weights, Mapping) or not weights:
        raise UsageError(
            "weighted_reward needs weights. Add a setting such as "
            "'+reward.custom_reward_function.reward_kwargs.weights={lenient_dense:1,format:0.1}'."
        )
    require_known("reward", map(str, weights), REWARDS)
    for name, weight in weights.items():
        if not isinstance(weight, int | float) or not isfinite(weight):
            raise UsageError(f"The weight of {name} must be a number, not {weight!r}.")
    return weights
