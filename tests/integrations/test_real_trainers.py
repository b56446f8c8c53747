"""TRL's GRPO trainer, and verl's configuration and reward manager, on the documented settings."""

import json
import os
import subprocess

import pytest
from support.commands import REPOSITORY

ENVIRONMENT = REPOSITORY / ".venv-trainers"
FAMILIES = ["qwen3_5_think", "deepseek_r1_distill", "gemma4", "gptoss"]
# For a right answer, a fenced one, one with wrong results, and one that is still reasoning.
EXPECTED = {
    "strict_reward": [1, 0, 0, 0],
    "dense_reward": [1, 0, 0.8, 0],
    "lenient_reward": [1, 1, 0, 0],
    "lenient_dense_reward": [1, 1, 0.8, 0],
    "format_reward": [1, 0.5, 1, 0],
}


@pytest.fixture(scope="module")
def paid(tmp_path_factory):
    if not (ENVIRONMENT / "installed").exists():
        pytest.skip("TRL and verl were not tried: run `make .venv-trainers/installed`")
    folder = tmp_path_factory.mktemp("trainers")
    # Without -P, TRL would take support/vllm.py for the real vLLM.
    command = [ENVIRONMENT / "bin/python", "-P", "tests/support/trainers.py", folder]
    variables = {**os.environ, "HF_DATASETS_CACHE": str(folder / "cache")}
    subprocess.run(command, cwd=REPOSITORY, env=variables, check=True)
    return json.loads((folder / "paid.json").read_text())


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("trainer", ["trl", "verl"])
def test_each_reward_pays_as_documented(paid, trainer, family):
    for name, expected in EXPECTED.items():
        assert paid[trainer][family][name] == pytest.approx(expected), name


@pytest.mark.parametrize("family", FAMILIES)
def test_verl_takes_weights_and_the_dapo_manager(paid, family):
    assert paid["verl"][family]["weighted_reward"] == pytest.approx([1.1, 1.05, 0.9, 0])
    assert paid["verl"][family]["dapo"] == EXPECTED["strict_reward"]


def test_verls_own_manager_goes_wrong_where_the_docs_say_it_does(paid):
    assert {family: paid["verl"][family]["naive"] for family in FAMILIES} == {
        "qwen3_5_think": [1, 0, 0, 1],
        "deepseek_r1_distill": [0, 0, 0, 1],
        "gemma4": [0, 0, 0, 0],
        "gptoss": [1, 0, 0, 0],
    }
