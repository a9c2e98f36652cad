"""The algorithm that `docs/architecture.md` shows trains, and its run opens again."""

import json
import re
from pathlib import Path

import pytest

import paceline as pl
from tests.envs.processes import output_of

DOCS = Path(__file__).parents[2] / "docs"


def example(page, start):
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    return next(block for block in blocks if start in block)


def test_an_own_algorithm_over_an_own_encoder_trains_evaluates_and_loads():
    Path("mine.py").write_text(example("architecture.md", "class MyPPO"))
    Path("encoder.py").write_text(example("algorithms.md", "class MyEncoder"))
    code = ("--algo", "mine.py:MyPPO", "--encoder", "encoder.py:MyEncoder", "--json")
    training = (
        "train",
        "jax/CartPole-v1",
        "--steps",
        "30k",
        "--set",
        "kl_weight=2",
        "--out",
        "run",
    )
    output_of("-m", "paceline", *training, *code)
    assert json.loads(output_of("-m", "paceline", "eval", "run", *code))["mean"] > 100

    with pytest.raises(pl.UsageError, match="never imports code"):
        pl.load("run")
    assert (
        pl.load("run", agent="mine.py:MyPPO", encoder="encoder.py:MyEncoder").agent.kl_weight == 2
    )
