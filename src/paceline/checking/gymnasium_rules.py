"""Gymnasium's own checks, of the spaces and of reset().

Not `check_env` as a whole: its steps ignore masks, and it warns of infinite bounds and of actions
outside [-1, 1], which do no harm here.
"""

import re
import warnings

import gymnasium as gym
from gymnasium.utils import env_checker, passive_env_checker

from paceline.checking.report import Report

_RULES = (
    lambda env: passive_env_checker.check_action_space(env.action_space),
    lambda env: passive_env_checker.check_observation_space(env.observation_space),
    env_checker.check_reset_return_info_deprecation,
    env_checker.check_reset_seed_determinism,
    env_checker.check_reset_options,
)
_FIXED_SEED = "not different when different seeds"
_CURE = (
    "Follow Gymnasium's interface, which other tools rely on: reset(self, *, seed=None, "
    "options=None) begins with super().reset(seed=seed), and each bound is below the other."
)


def check_gymnasium_rules(env: gym.Env, report: Report) -> None:
    for rule in _RULES:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            complaints = []
            try:
                rule(env.unwrapped)
            except Exception as error:  # play went well, so training would too
                complaints.append(str(error))
        for warning in caught:  # the environment's own warnings are not Gymnasium's
            if "env_checker" in warning.filename:
                complaints.append(re.sub(r"\x1b\[\d+m|WARN: ", "", str(warning.message)))
        for complaint in complaints:
            if _FIXED_SEED in complaint:
                report.error(
                    "seed",
                    "The seed is ignored: np_random ends up the same whichever seed is given.",
                    "Call super().reset(seed=seed) with the seed that reset() was given.",
                )
            else:
                report.warn("gymnasium", f"Gymnasium's checker says: {complaint}", _CURE)
