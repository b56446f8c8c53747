"""A tokenizer and weights in memory. Only this file and its cache need transformers and torch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from threading import Event
from typing import Any

import torch
import transformers
from jinja2 import TemplateError

from reasoning_audits.core.errors import UsageError
from reasoning_audits.core.rows import JsonObject
from reasoning_audits.models.local.batching import Prompt
from reasoning_audits.models.local.cache import grow_cache_in_place
from reasoning_audits.models.local.checkpoint import Checkpoint
from reasoning_audits.models.sampling import Sampling

_UNSTATED_CONTEXT = 32_768
_FILTERS = {
    "top_k": transformers.TopKLogitsWarper,
    "top_p": transformers.TopPLogitsWarper,
    "min_p": transformers.MinPLogitsWarper,
}


class Network:
    def __init__(self, checkpoint: Checkpoint, sampling: Sampling) -> None:
        self._name = checkpoint.location
        self._tokenizer = _load("tokenizer", transformers.AutoTokenizer, checkpoint)
        self._check_template(sampling)  # before the long download
        self._model = _load_weights(checkpoint)
        device, precision = self._model.device.type, str(self._model.dtype).removeprefix("torch.")
        if device == "cpu":
            grow_cache_in_place(self._model)
        self.runs_on = f"transformers, {device}, {precision}"
        config = self._model.config.get_text_config()
        self.context: int = getattr(config, "max_position_embeddings", None) or _UNSTATED_CONTEXT

        own = self._model.generation_config.to_diff_dict()
        ends = own.get("eos_token_id")
        ends = [*(ends if isinstance(ends, list) else [ends]), self._tokenizer.eos_token_id]
        self.end_ids = frozenset(end for end in ends if end is not None)
        chosen = {**own, **sampling.extra_body}
        own_temperature = own.get("temperature", 1.0) if own.get("do_sample") else 0.0
        self._temperature = (
            own_temperature if sampling.temperature is None else sampling.temperature
        )
        self._filters = [kind(chosen[name]) for name, kind in _FILTERS.items() if chosen.get(name)]
        # `generate` only takes the best score. _Sampler and _Finisher do the rest, row by row.
        self._model.generation_config = transformers.GenerationConfig(
            repetition_penalty=float(chosen.get("repetition_penalty", 1.0)), pad_token_id=0
        )

    def _check_template(self, sampling: Sampling) -> None:
        if not self._tokenizer.chat_template:
            raise UsageError(
                f"{self._name} has no chat template, so it is probably a base model. "
                "Use its instruct version, or save a chat_template.jinja beside its tokenizer."
            )
        if sampling.reasoning_effort and "reasoning_effort" not in str(
            self._tokenizer.chat_template
        ):
            raise UsageError(
                f"The chat template of {self._name} ignores --reasoning-effort. Leave it out."
            )

    def render(self, messages: Sequence[JsonObject], variables: JsonObject) -> str:
        try:
            prompt: str = self._tokenizer.apply_chat_template(
                messages, add_generation_prompt=True, tokenize=False, **variables
            )
        except TemplateError as error:
            raise UsageError(
                f"The chat template of {self._name} refuses the messages: {error}"
            ) from None
        return prompt

    def tokenize(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def detokenize(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(ids), clean_up_tokenization_spaces=False))

    def write(
        self, prompts: Sequence[Prompt], finished: Callable[[int, list[int]], object], stop: Event
    ) -> None:
        width = max(len(prompt.ids) for prompt in prompts)
        samplers = []
        if self._temperature > 0:
            samplers.append(_Sampler(prompts, self._temperature, self._filters))
        self._generate(
            [prompt.ids for prompt in prompts],
            max_new_tokens=max(prompt.max_tokens for prompt in prompts),
            logits_processor=samplers,
            stopping_criteria=[_Finisher(prompts, width, self.end_ids, finished, stop)],
        )

    def weigh(self, ids: list[int], wanted: Sequence[int]) -> dict[int, float]:
        output = self._generate(
            [ids], max_new_tokens=1, output_logits=True, return_dict_in_generate=True
        )
        logprobs = output.logits[0][0].float().log_softmax(-1)
        return {token: float(logprobs[token]) for token in wanted if logprobs[token].isfinite()}

    def _generate(self, rows: Sequence[list[int]], **settings: object) -> Any:
        width = max(map(len, rows))
        # A repetition penalty also counts padding, so a row is padded with a token that it has.
        ids = [row[:1] * (width - len(row)) + row for row in rows]
        mask = [[0] * (width - len(row)) + [1] * len(row) for row in rows]
        with _naming_lack_of_memory():
            return self._model.generate(
                input_ids=torch.tensor(ids, device=self._model.device),
                attention_mask=torch.tensor(mask, device=self._model.device),
                **settings,
            )


class _Sampler:
    """Draws each row's token from the row's own seed, so that no reply depends on its batch."""

    def __init__(self, prompts: Sequence[Prompt], temperature: float, filters: list[Any]) -> None:
        self._temperature = temperature
        self._filters = filters
        self._dice = [torch.Generator() for _ in prompts]
        for dice, prompt in zip(self._dice, prompts, strict=True):
            dice.manual_seed(dice.seed() if prompt.seed is None else prompt.seed % 2**64)

    def __call__(self, ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        scores = (scores - scores.amax(-1, keepdim=True)) / max(self._temperature, 1e-6)
        for narrow in self._filters:
            scores = narrow(ids, scores)
        below = scores.softmax(-1).cumsum(-1)
        draws = torch.cat([torch.rand(1, generator=dice) for dice in self._dice]).to(below.device)
        drawn = torch.searchsorted(below, (1 - draws[:, None]) * below[:, -1:])
        return torch.zeros_like(scores).scatter_(1, drawn, 1.0)


class _Finisher:
    """Hands each reply over when it ends, so that it is stored while the batch goes on."""

    def __init__(
        self,
        prompts: Sequence[Prompt],
        width: int,
        end_ids: frozenset[int],
        finished: Callable[[int, list[int]], object],
        stop: Event,
    ) -> None:
        self._caps = [prompt.max_tokens for prompt in prompts]
        self._done = [False] * len(prompts)
        self._width = width
        self._end_ids = end_ids
        self._finished = finished
        self._stop = stop

    def __call__(self, ids: torch.Tensor, scores: object, **_: object) -> torch.Tensor:
        written = ids.shape[1] - self._width
        for place, token in enumerate(ids[:, -1].tolist()):
            if not self._done[place] and (token in self._end_ids or written >= self._caps[place]):
                self._done[place] = True
                self._finished(place, ids[place, self._width :].tolist())
        done = [each or self._stop.is_set() for each in self._done]
        return torch.tensor(done, device=ids.device)


def _load_weights(checkpoint: Checkpoint) -> Any:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if torch.backends.mps.is_available():
        device = "mps"
    spread = device == "cuda" and find_spec("accelerate") is not None
    model, loading = _load(
        "weights",
        transformers.AutoModelForCausalLM,
        checkpoint,
        # Most processors are slow in half precision, and its rounding varies with the batch.
        dtype=torch.float32 if device == "cpu" else "auto",
        device_map="auto" if spread else None,
        output_loading_info=True,
    )
    if missing := sorted(loading["missing_keys"]):  # transformers would fill them with noise
        raise UsageError(
            f"{checkpoint.location} lacks {len(missing):,} of the model's tensors, such as "
            f"{missing[0]}. Check that it is a whole text-generation model."
        )
    return model if spread else model.to(device)


def _load(what: str, kind: Any, checkpoint: Checkpoint, **settings: object) -> Any:
    revision = {"revision": checkpoint.revision} if checkpoint.on_hub else {}
    try:
        return kind.from_pretrained(
            checkpoint.location, trust_remote_code=False, **revision, **settings
        )
    except Exception as error:  # each file format and each architecture has errors of its own
        cause = " ".join(str(error).split())[:400]
        raise UsageError(
            f"transformers {transformers.__version__} cannot load the {what} of "
            f"{checkpoint.location}: {cause}"
        ) from None


@contextmanager
def _naming_lack_of_memory() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "out of memory" in str(error) or "can't allocate memory" in str(error):
            raise MemoryError from None
        raise
