"""The cache that grows in place, beside transformers' own."""

import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from reasoning_audits.models.local.cache import SPARE_TOKENS, grow_cache_in_place  # noqa: E402

TOKENS = SPARE_TOKENS + 10
SIZES = {
    "vocab_size": 50,
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "initializer_range": 0.3,
}
FAMILIES = {
    "llama": {},
    "gemma3_text": {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 8},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
}


def model_of(family):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **SIZES, **FAMILIES[family])
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def logits(model, **settings):
    ids = torch.tensor([[0, 0, 7, 8], [3, 4, 5, 6]])
    written = model.generate(
        ids,
        attention_mask=ids.clamp(max=1),
        max_new_tokens=TOKENS,
        eos_token_id=None,
        output_logits=True,
        return_dict_in_generate=True,
        **settings,
    )
    return torch.stack(written.logits)


@pytest.mark.parametrize(
    ("family", "settings"),
    [*((family, {}) for family in FAMILIES), ("llama", {"num_beams": 2})],  # beams reorder a cache
)
def test_the_logits_are_the_same(family, settings):
    model = model_of(family)
    expected = logits(model, **settings)
    grow_cache_in_place(model)
    torch.testing.assert_close(logits(model, **settings), expected)


def test_the_cache_is_copied_only_when_its_room_runs_out():
    model, kept = model_of("llama"), []
    grow_cache_in_place(model)
    model.register_forward_hook(
        lambda module, arguments, output: kept.append(output.past_key_values.layers[0].keys)
    )
    logits(model)
    assert len(kept) == TOKENS
    assert len({keys.data_ptr() for keys in kept}) == 3  # the prompt's, and two with room
