"""Every page's commands and Python run in their order, with smaller budgets and on free ports.

The tables of settings, and the links, are checked against what they describe.
"""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

import paceline as pl
from paceline.agents.registry import ALGORITHMS, agent_class
from paceline.runs.config import ServeSettings
from tests.cli.calling import paceline
from tests.thorough import quick

ROOT = Path(__file__).parents[2]
BUDGETS = {"steps": 600, "trials": 2, "seeds": 1}
CART = "paceline train jax/CartPole-v1 --algo a2c --out"
BOAT = """
from gymnasium import make

def Boat():
    return make("CartPole-v1")
"""
# Stands in for the client that the RELAAX page launches. The server's own tests speak its protocol.
FILES = {"env.py": BOAT, "environment/training.py": ""}
# For each page, the commands whose results it takes for granted.
PAGES = {
    "README.md": [],
    "docs/getting-started.md": [],
    "docs/from-stable-baselines3.md": [],
    "docs/from-relaax.md": [],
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
SLOW = {f"docs/{name}.md" for name in ("training", "evaluating", "tuning", "scaling")}
NEEDS = {"evaluating": "mujoco", "scaling": "ray", "deploying": "onnx", "getting-started": "onnx"}
# The tests of the clients, the server and a user's own algorithm follow these.
ELSEWHERE = {"algorithms", "architecture", "serving", "protocol", "benchmarks"}


def run(command):
    command = command.partition("  #")[0].removeprefix("paceline ")
    if command.startswith(("train", "tune")):
        command += f" --steps {BUDGETS['steps']}"
    if command.startswith("tune"):
        command += " --trials 2 --seeds 1"
    if command.startswith("serve"):
        command = re.sub(r"-port \d+", "-port 0", command) + " --port 0 --time-limit 2m"
        command = command.replace('"python ', f'"{shlex.quote(sys.executable)} ')
    result = paceline(command.replace("--seeds 5", "--seeds 2"))
    assert result.status == 0, f"{command}\n{result.err}"


def within_budget(function):
    def call(*arguments, **options):
        cut = {name: BUDGETS[name] for name in ("trials", "seeds") if name in options}
        return function(*arguments, **options | cut | {"steps": BUDGETS["steps"]})

    return call


def read(page):
    return (ROOT / page).read_text("utf-8")


def section(page, heading):
    return read(page).partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


def table(text):
    """The cells of each row, without the headings."""
    rows = [line.split("|")[1:-1] for line in text.splitlines() if line.startswith("|")]
    assert rows[2:]
    return rows[2:]


def names_in(text):
    return set(re.findall(r"`(\w+)`", text))


def test_no_page_is_left_out():
    pages = {path.stem for path in (ROOT / "docs").glob("*.md")}
    assert pages - ELSEWHERE == {Path(page).stem for page in PAGES} - {"README"}


@pytest.mark.parametrize("page", quick(PAGES, *PAGES.keys() - SLOW))
def test_a_page(page, monkeypatch):
    if package := NEEDS.get(Path(page).stem):
        pytest.importorskip(package)
    for file, text in FILES.items():
        Path(file).parent.mkdir(exist_ok=True)
        Path(file).write_text(text)
    for name in ("train", "tune"):
        monkeypatch.setattr(pl, name, within_budget(getattr(pl, name)))
    for command in PAGES[page]:
        run(command)
    names = {"pl": pl, "observation": np.zeros(4), "mask": None, "run": "runs/cart"}
    exec(BOAT, names)
    for language, block in re.findall(r"```(sh|python|toml)\n(.*?)```", read(page), re.S):
        for command in re.findall(r"^(?:# )?(paceline .*)", block.replace("\\\n", ""), re.M):
            run(command)
        if language == "toml":
            Path("paceline.toml").write_text(block)
        if language == "python" and "stable_baselines3" not in block:
            exec(block, names)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_setting_of_an_algorithm_is_described(algorithm):
    shared = section("docs/algorithms.md", "Shared settings")
    rows = table(section("docs/algorithms.md", "Each algorithm's paper and own settings"))
    own = {row[0].strip(" `"): row[2] for row in rows}
    own["ddpg"] += own["td3"]
    assert set(agent_class(algorithm).names()) <= names_in(shared + own[algorithm])


@pytest.mark.parametrize(
    ("page", "heading", "column"),
    [("docs/from-stable-baselines3.md", "Arguments", 2), ("docs/from-relaax.md", "Settings", 1)],
)
def test_what_another_framework_s_settings_become_exists(page, heading, column):
    known = {name for algorithm in ALGORITHMS for name in agent_class(algorithm).names()}
    known |= set(ServeSettings.names())
    assert names_in("".join(row[column] for row in table(section(page, heading)))) <= known


def test_every_link_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", read(page)):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", read(target).lower(), re.M)
                anchors = {re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings}
                assert anchor in anchors, f"{page.name} links to {path}#{anchor}"
