"""Keeps transformers from copying its whole key-value cache for every token that it writes.

On a CPU, that copying takes most of the time of a long batch. The library's static cache avoids it
too, but it reserves and attends over the whole token cap, which may be the model's whole context.
"""

from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

SPARE_TOKENS = 128


def grow_cache_in_place(model: Any) -> None:
    """`generate` still picks the cache. Sliding-window and recurrent layers stay as they are."""

    def replace_layers(module: object, arguments: object, keywords: dict[str, Any]) -> None:
        for cache in keywords.values():
            if isinstance(cache, DynamicCache):
                for place, layer in enumerate(cache.layers):
                    if type(layer) is DynamicLayer and not layer.get_seq_length():
                        cache.layers[place] = _Layer()

    model.register_forward_pre_hook(replace_layers, with_kwargs=True)


class _Layer(DynamicLayer):
    def __init__(self) -> None:
        super().__init__()
        self._key_buffer, self._value_buffer = _Buffer(), _Buffer()

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *rest: Any, **named: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        if self.get_seq_length():
            self.keys: torch.Tensor = self._key_buffer.join(self.keys, key_states)
            self.values: torch.Tensor = self._value_buffer.join(self.values, value_states)
        else:
            super().update(key_states, value_states, *rest, **named)
        return self.keys, self.values


class _Buffer:
    """Joins tensors along their tokens, as `torch.cat` would, but into room that it has kept."""

    def __init__(self) -> None:
        self._room = self._filled = torch.empty(0)

    def join(self, held: torch.Tensor, new: torch.Tensor) -> torch.Tensor:
        start = held.shape[-2]
        end = start + new.shape[-2]
        if held is not self._filled or end > self._room.shape[-2]:
            self._room = held.new_empty(*held.shape[:-2], end + SPARE_TOKENS, held.shape[-1])
            self._room[..., :start, :] = held
        self._room[..., start:end, :] = new
        self._filled = self._room[..., :end, :]
        return self._filled
