"""Chat templates that open the reasoning, and markers that trainers drop as they decode."""

import re

import pytest

from reasoning_audits import UsageError, load_rows
from reasoning_audits.core.reasoning import REASONING_FORMATS
from reasoning_audits.integrations import trl, verl
from reasoning_audits.integrations.rewards import REWARDS

ROW = load_rows("skeleton", "development")[0]
EXAMPLE = trl.training_example(ROW)
RIGHT, GOLD = f"Answer: {ROW['answer']}", EXAMPLE["gold"]
NAMES = [f"{name}_reward" for name in REWARDS]
SPECIAL = re.compile(r"(<[^<>]+>)")


class Tokenizer:
    """Its ids are pieces of text, and any piece in angle brackets is a special token."""

    def __init__(self, opens=""):
        self.opens = opens

    def apply_chat_template(self, messages, add_generation_prompt, tokenize, enable_thinking=True):
        closes = "" if enable_thinking else "\n</think>\n\n"
        return f"{messages[-1]['content']}<turn>{self.opens}{closes}"

    def decode(self, ids, skip_special_tokens=False, **_):
        return "".join(id for id in ids if not (skip_special_tokens and SPECIAL.fullmatch(id)))


def paid(rewards, *written, name="strict_reward", prompt=EXAMPLE["prompt"]):
    """Calls a reward as `GRPOTrainer` does."""
    return getattr(rewards, name)(
        prompts=[prompt] * len(written),
        completions=[[{"role": "assistant", "content": SPECIAL.sub("", text)}] for text in written],
        completion_ids=[list(filter(None, SPECIAL.split(text))) for text in written],
        gold=[GOLD] * len(written),
    )


@pytest.mark.parametrize("name", NAMES)
def test_an_answer_inside_reasoning_that_the_template_opened_earns_0(name):
    written = f"Maybe.\n{RIGHT}", f"Maybe.\n{RIGHT}<eos>", "", f"Hm.</think>{RIGHT}<eos>"
    assert paid(trl.Rewards(Tokenizer("<think>\n")), *written, name=name) == [0, 0, 0, 1]
    assert paid(trl.Rewards(Tokenizer()), *written, name=name) == [1, 1, 0, 1]


def test_the_templates_variables_and_a_plain_text_prompt_settle_whether_it_is_open():
    off = trl.Rewards(Tokenizer("<think>\n"), chat_template_kwargs={"enable_thinking": False})
    assert paid(off, RIGHT) == [1]
    assert paid(trl.Rewards(Tokenizer()), RIGHT, prompt="Well?<think>") == [0]


@pytest.mark.parametrize("block", REASONING_FORMATS.values(), ids=REASONING_FORMATS)
def test_markers_that_are_special_tokens_are_read_from_the_ids(block):
    rest = f"Hm.{block.margin}{block.ends}{block.resumes}{RIGHT}<an unknown end>"
    assert paid(trl.Rewards(Tokenizer()), block.opens + rest) == [1]
    assert paid(trl.Rewards(Tokenizer(block.opens)), rest, f"Hm.\n{RIGHT}") == [1, 0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", NAMES)
def test_the_format_can_be_stated_in_place_of_a_tokenizer(name):
    stated = {"reasoning_opened": True, "reasoning_markers": ["((", "))"]}
    texts = [f"Hm.\n{RIGHT}", f"Hm.)){RIGHT}", f"Hm.</think>{RIGHT}"]
    assert getattr(trl.Rewards(**stated), name)(texts, [GOLD] * 3) == [0, 1, 1]
    results = [getattr(verl, name)("", text, GOLD, **stated) for text in texts]
    assert [each if name == "strict_reward" else each["score"] for each in results] == [0, 1, 1]


def test_verls_stripped_text_pays_gpt_oss_and_warns_of_gemma():
    assert verl.strict_reward("", f"analysisHm.assistantfinal{RIGHT}", GOLD) == 1
    assert verl.strict_reward("", f"analysisHm.\n{RIGHT}", GOLD) == 0
    with pytest.warns(UserWarning, match="verl_manager"):
        assert verl.strict_reward("", f"thought\nHm{RIGHT}", GOLD) == 0
    assert verl.strict_reward("", f"thought\nHm{RIGHT}", GOLD, {verl.ANSWER_KEY: RIGHT}) == 1


def test_after_a_tool_call_only_the_last_reply_counts():
    turns = [{"role": "assistant", "content": "Let me ask."}, {"role": "tool", "content": RIGHT}]
    batch = {"prompts": [EXAMPLE["prompt"]], "completion_ids": [["Let me ask.\n", RIGHT]]}
    assert trl.Rewards(Tokenizer()).strict_reward([turns], [GOLD], **batch) == [0]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: trl.Rewards("Qwen/Qwen3-0.6B"), "takes a tokenizer"),
        (lambda: trl.Rewards(chat_template_kwargs={"a": 1}), "needs the tokenizer"),
        (lambda: trl.Rewards(Tokenizer(), reasoning_opened=True), "Leave it out"),
        (lambda: trl.Rewards(reasoning_markers="<think>"), "opens the reasoning"),
        (lambda: trl.Rewards(Tokenizer()).strict_reward([RIGHT], [GOLD]), "completion_ids"),
        (lambda: verl.strict_reward("", RIGHT, GOLD, reasoning_opened="no"), "true or false"),
    ],
)
def test_a_wrong_set_up_is_named(mistake, message):
    with pytest.raises(UsageError, match=message):
        mistake()
