"""Examples and reward functions for TRL's `GRPOTrainer`."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from reasoning_audits.core.errors import UsageError
from reasoning_audits.core.reasoning import Markers, read_markers
from reasoning_audits.core.rows import JsonObject, Row
from reasoning_audits.integrations import rewards
from reasoning_audits.integrations.completions import Tokenizer, answer_in_text, answer_in_tokens
from reasoning_audits.integrations.training import Gold, example_columns

__all__ = [
    "Rewards",
    "dense_reward",
    "format_reward",
    "lenient_dense_reward",
    "lenient_reward",
    "strict_reward",
    "training_example",
]

Turn = str | Sequence[JsonObject]
"""A prompt or a completion: text, or in a conversational dataset its messages."""
Golds = Sequence[str | None] | None
Paid = list[float | None]


def training_example(row: Row, *, system: str | None = None) -> dict[str, Any]:
    """TRL shows the model `prompt`, and hands the other columns to the reward functions."""
    gold = Gold.of(row)
    return {**example_columns(gold.suite, row, system), "gold": gold.text}


@dataclass(frozen=True)
class Rewards:
    """The reward functions for one model.

    With its `tokenizer`, they read each completion from its token ids, and learn from the chat
    template whether it starts inside a reasoning block. Give them the trainer's
    `chat_template_kwargs` too. Without a tokenizer, they read the text that TRL decoded.
    """

    tokenizer: Tokenizer | None = None
    _: KW_ONLY
    chat_template_kwargs: JsonObject | None = None
    reasoning_markers: Markers | None = None
    reasoning_opened: bool | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "reasoning_markers", read_markers(self.reasoning_markers))
        if self.tokenizer is None:
            if self.chat_template_kwargs:
                raise UsageError("chat_template_kwargs needs the tokenizer. Pass that too.")
        elif not hasattr(self.tokenizer, "apply_chat_template"):
            raise UsageError("Rewards takes a tokenizer. Load it with AutoTokenizer.")
        elif self.reasoning_opened is not None:
            raise UsageError("The tokenizer's template settles reasoning_opened. Leave it out.")

    def strict_reward(self, completions: Sequence[Turn], gold: Golds = None, **batch: Any) -> Paid:
        """1 for a right answer in the format that the prompt asks for, and 0 for anything else."""
        return self._pay(rewards.strict, completions, gold, batch)

    def dense_reward(self, completions: Sequence[Turn], gold: Golds = None, **batch: Any) -> Paid:
        """1 for a right answer, and less for work that is right as far as it goes."""
        return self._pay(rewards.dense, completions, gold, batch)

    def lenient_reward(self, completions: Sequence[Turn], gold: Golds = None, **batch: Any) -> Paid:
        """1 if the last complete answer is right, whatever text stands around it."""
        return self._pay(rewards.lenient, completions, gold, batch)

    def lenient_dense_reward(
        self, completions: Sequence[Turn], gold: Golds = None, **batch: Any
    ) -> Paid:
        """The dense reward of the last complete answer, whatever text stands around it."""
        return self._pay(rewards.lenient_dense, completions, gold, batch)

    def format_reward(self, completions: Sequence[Turn], gold: Golds = None, **batch: Any) -> Paid:
        """1 for any answer in the right format, and 0.5 for one that only lenient reading finds."""
        return self._pay(rewards.well_formed, completions, gold, batch)

    def _pay(
        self, reward: rewards.Reward, completions: Sequence[Turn], golds: Golds, batch: JsonObject
    ) -> Paid:
        if golds is None or len(golds) != len(completions):
            raise UsageError(
                "Each completion needs its value from the gold column. Make the examples with "
                "training_example or `project --format trl`, and keep remove_unused_columns off."
            )
        if self.tokenizer is not None and not {"prompts", "completion_ids"} <= batch.keys():
            raise UsageError("With a tokenizer, pass prompts and completion_ids, as TRL does.")
        # TRL takes None to mean that an example from another dataset is not for this function.
        return [
            None
            if gold is None
            else reward(Gold.read(gold), self._answer(completion, batch, place))
            for place, (completion, gold) in enumerate(zip(completions, golds, strict=True))
        ]

    def _answer(self, completion: Turn, batch: JsonObject, place: int) -> str:
        used_tools = not isinstance(completion, str) and len(completion) > 1
        if self.tokenizer is None or used_tools:  # the ids would hold the tools' output too
            return answer_in_text(_text(completion), self.reasoning_markers, self.reasoning_opened)
        prompt, ids = batch["prompts"][place], batch["completion_ids"][place]
        if not isinstance(prompt, str):
            variables = self.chat_template_kwargs or {}
            prompt = self.tokenizer.apply_chat_template(
                prompt, add_generation_prompt=True, tokenize=False, **variables
            )
        return answer_in_tokens(self.tokenizer, prompt, ids, self.reasoning_markers)


def _text(completion: Turn) -> str:
    if isinstance(completion, str):
        return completion
    replies = [message for message in completion if message["role"] == "assistant"]
    return (replies[-1].get("content") or "") if replies else ""


_FROM_TEXT = Rewards()
strict_reward = _FROM_TEXT.strict_reward
dense_reward = _FROM_TEXT.dense_reward
lenient_reward = _FROM_TEXT.lenient_reward
lenient_dense_reward = _FROM_TEXT.lenient_dense_reward
format_reward = _FROM_TEXT.format_reward
