"""Every page's commands and Python run in their order, with smaller budgets and nothing else."""

import re
from pathlib import Path

import numpy as np
import pytest

import paceline as pl
from tests.cli.calling import paceline

ROOT = Path(__file__).parents[2]
BUDGETS = {"steps": 600, "trials": 2, "seeds": 1}
CART = "paceline train jax/CartPole-v1 --algo a2c --out"
BOAT = """
from gymnasium import make

def Boat(wind=0):
    return make("CartPole-v1")
"""
# For each page, the commands whose results it takes for granted.
PAGES = {
    "README.md": [],
    "docs/training.md": [],
    "docs/metrics.md": [f"{CART} runs/cart"],
    "docs/environments.md": [],
    "docs/checking.md": [],
    "docs/checkpoints.md": [],
    "docs/evaluating.md": [
        "paceline train CartPole-v1 --algo a2c --out runs/cart",
        f"{CART} runs/other",
    ],
    "docs/plotting.md": [f"{CART} runs/{name}" for name in ("cart", "ppo", "sac")],
    "docs/tuning.md": [],
    "docs/deploying.md": [f"{CART} runs/plain", "paceline export runs/plain policy.npz"],
    "docs/scaling.md": [],
}
# The tests of the clients, the server and a user's own algorithm follow these.
ELSEWHERE = {"algorithms", "architecture", "serving", "protocol", "benchmarks"}


def run(command):
    command = command.partition("  #")[0].removeprefix("paceline ")
    if command.startswith(("train", "tune")):
        command += f" --steps {BUDGETS['steps']}"
    if command.startswith("tune"):
        command += " --trials 2 --seeds 1"
    result = paceline(command.replace("--seeds 5", "--seeds 2"))
    assert result.status == 0, f"{command}\n{result.err}"


def within_budget(function):
    def call(*arguments, **options):
        cut = {name: BUDGETS[name] for name in ("trials", "seeds") if name in options}
        return function(*arguments, **options | cut | {"steps": BUDGETS["steps"]})

    return call


def test_no_page_is_left_out():
    pages = {path.stem for path in (ROOT / "docs").glob("*.md")}
    assert pages - ELSEWHERE == {Path(page).stem for page in PAGES} - {"README"}


@pytest.mark.usefixtures("quick_compiles")
@pytest.mark.parametrize("page", PAGES)
def test_a_page(page, monkeypatch):
    if "evaluating" in page:
        pytest.importorskip("mujoco")
    Path("env.py").write_text(BOAT)
    for name in ("train", "tune"):
        monkeypatch.setattr(pl, name, within_budget(getattr(pl, name)))
    for command in PAGES[page]:
        run(command)
    names = {"pl": pl, "observation": np.zeros(4), "mask": None, "run": "runs/cart"}
    exec(BOAT, names)
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text(), re.S):
        for command in re.findall(r"^(?:# )?(paceline .*)", block, re.M):
            run(command)
        if language == "python":
            exec(block, names)
