"""Times RLtools' PPO and SAC, which compile to C++ on the first run of each workload."""

import ctypes
import hashlib
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import rltools

from .protocol import STEP_LIMIT, Job, print_result, read_job


class UnitActions(gym.Wrapper[Any, Any, Any, Any]):
    """Offers the [-1, 1] actions that RLtools demands, at less cost than RescaleAction."""

    def __init__(self, env: gym.Env[Any, Any], scale: np.ndarray) -> None:
        super().__init__(env)
        self.action_space = gym.spaces.Box(-1, 1, scale.shape)
        self._scale = scale

    def step(self, action: np.ndarray) -> Any:
        """Step with the action stretched to the environment's symmetric bounds."""
        return self.env.step(action * self._scale)


def make_env(env_id: str) -> gym.Env[Any, Any]:
    """Return the environment, wrapped only if its bounds require it."""
    env = gym.make(env_id, disable_env_checker=True)
    assert isinstance(env.action_space, gym.spaces.Box)
    scale = env.action_space.high
    return env if np.all(scale == 1) else UnitActions(env, scale)


def translate(job: Job) -> dict[str, Any]:
    """Return the job's settings as RLtools' compile-time parameters."""
    settings = job.settings
    (width,) = set(settings["hidden"])
    parameters: dict[str, Any] = {"N_ENVIRONMENTS": job.envs, "STEP_LIMIT": STEP_LIMIT}
    for network in ("ACTOR", "CRITIC"):
        parameters[f"{network}_HIDDEN_DIM"] = width
        parameters[f"{network}_NUM_LAYERS"] = len(settings["hidden"]) + 1  # counts the output
        parameters[f"{network}_ACTIVATION_FUNCTION"] = settings["activation"].upper()
    if job.algorithm == "ppo":
        return parameters | {
            "ON_POLICY_RUNNER_STEPS_PER_ENV": settings["rollout"],
            "BATCH_SIZE": settings["batch_size"],
            "N_EPOCHS": settings["epochs"],
        }
    interval = round(1 / (settings["updates_per_step"] * job.envs))
    return parameters | {
        "ACTOR_BATCH_SIZE": settings["batch_size"],
        "CRITIC_BATCH_SIZE": settings["batch_size"],
        "ACTOR_TRAINING_INTERVAL": interval,
        "CRITIC_TRAINING_INTERVAL": interval,
        "CRITIC_TARGET_UPDATE_INTERVAL": interval,
        "REPLAY_BUFFER_CAP": settings["buffer_size"],
        "N_WARMUP_STEPS": settings["warmup"],
    }


def describe_blas() -> str:
    """Name the BLAS that RLtools links to, refusing one that would slow it down unnoticed."""
    if sys.platform != "linux":
        return "platform default"
    try:
        get_config = ctypes.CDLL("libblas.so").openblas_get_config
    except (OSError, AttributeError):
        sys.exit("RLtools needs OpenBLAS as the system BLAS (Debian: libopenblas-dev)")
    get_config.restype = ctypes.c_char_p
    return str(get_config().decode())


def build(job: Job, make: Callable[[], gym.Env[Any, Any]]) -> Any:
    """Return the compiled algorithm."""
    parameters = translate(job)
    # RLtools keeps one build per name, so a shared name would recompile at every switch.
    build_key = repr((job.env, parameters, sys.prefix, sys.version))
    return getattr(rltools, job.algorithm.upper())(
        make,
        interface_name=hashlib.sha256(build_key.encode()).hexdigest()[:16],
        enable_evaluation=False,
        force_blas=True,
        **parameters,
    )


def main() -> None:
    """Run the job on the command line."""
    job = read_job()
    blas = describe_blas()
    state = build(job, partial(make_env, job.env)).State(0)
    cycle_steps = job.envs * job.settings.get("rollout", 1)
    stopwatch = job.stopwatch()
    steps = 0
    while stopwatch.keep_going(steps):
        state.step()
        steps += cycle_steps
    print_result(stopwatch, ["rltools"], BLAS=blas)


if __name__ == "__main__":
    main()
