"""Each option solves a task that the same agent fails without it.

These are trials of `benchmarks/learning`, mostly made smaller.
"""

from dataclasses import replace

import pytest

from benchmarks.learning.trials import load_trials
from tests.thorough import quick

TRIALS = {trial.name: trial for trial in load_trials() if trial.suite == "options"}
SMALL = {"hidden": [32], "memory_size": 16}
SOON = {"delay": 2}
REPLAY = SMALL | {"steps": 5000, "batch_size": 32, "sequence": 4, "burn_in": 1}
# For each: changes to the task, and to the settings.
QUICK = {
    "ppo-lstm": (SOON, SMALL | {"steps": 10_000}),
    "dqn-lstm": (SOON, REPLAY),
    "sac-lstm": (SOON, REPLAY),
    "ppo-history": (SOON, SMALL | {"steps": 10_000}),
    "dqn-history": (SOON, REPLAY),
    "sac-history": (SOON, REPLAY),
    "curiosity": ({}, {}),
    "parameter-noise": ({}, {}),
    "prioritized": ({}, {}),
    "feudal-goals": ({}, {}),
}


@pytest.mark.parametrize("name", quick(TRIALS, "dqn-lstm"))
@pytest.mark.usefixtures("optimized")
def test_the_option_makes_the_difference(name):
    trial, (task, settings) = TRIALS[name], QUICK[name]
    trial = replace(trial, env_args=trial.env_args | task, settings=trial.settings | settings)

    def differs(seed):
        score = trial.run(seed)
        return score.mean >= trial.mark and score.control < trial.mark / 2

    # As in a trial, one seed in five may fail. Which one depends on the compiler's last bits.
    assert differs(0) or all(map(differs, range(1, 5)))
