"""Times Stable-Baselines3 and sb3-contrib."""

import sys
from contextlib import closing
from functools import partial
from typing import Any

import ale_py
import gymnasium as gym
import torch
from sb3_contrib import TRPO, RecurrentPPO
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv

from .protocol import STEP_LIMIT, Job, print_result, read_job
from .stopwatch import Stopwatch

ACTIVATIONS = {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU}


class TimeCycles(BaseCallback):
    """Reads the stopwatch as a rollout starts, which is just after an update."""

    def __init__(self, stopwatch: Stopwatch) -> None:
        super().__init__()
        self._stopwatch = stopwatch
        self._keep_going = True

    def _on_rollout_start(self) -> None:
        self._keep_going = self._stopwatch.keep_going(self.model.num_timesteps)

    def _on_step(self) -> bool:
        return self._keep_going


def make_env(job: Job) -> gym.Env[Any, Any]:
    """Return one copy of the environment, with the standard preprocessing for Atari."""
    if not job.env.startswith("ALE/"):
        return gym.make(job.env, disable_env_checker=True)
    gym.register_envs(ale_py)
    # The wrapper reads the screen itself, so ask ALE for its cheapest image.
    game = gym.make(job.env, frameskip=1, obs_type="grayscale", disable_env_checker=True)
    frames = gym.wrappers.AtariPreprocessing(game, frame_skip=4, screen_size=84)
    return gym.wrappers.FrameStackObservation(frames, job.settings["history"])


def make_vec_env(job: Job) -> VecEnv:
    """Return all the copies, in this process or in one process each."""
    factories = [partial(make_env, job)] * job.envs
    if not job.env_processes:
        return DummyVecEnv(factories)
    # Forking saves importing PyTorch once per copy.
    return SubprocVecEnv(factories, start_method="fork" if sys.platform == "linux" else None)


def make_model(job: Job, env: VecEnv) -> BaseAlgorithm:
    """Return SB3's algorithm with the job's settings."""
    settings = job.settings
    policy = "CnnPolicy" if job.env.startswith("ALE/") else "MlpPolicy"
    network = {"net_arch": settings["hidden"], "activation_fn": ACTIVATIONS[settings["activation"]]}
    common = {"env": env, "batch_size": settings["batch_size"], "seed": 0, "device": "cpu"}
    if job.algorithm in ("dqn", "sac"):
        return {"dqn": DQN, "sac": SAC}[job.algorithm](
            policy,
            buffer_size=settings["buffer_size"],
            learning_starts=settings["warmup"],
            train_freq=round(1 / (settings["updates_per_step"] * job.envs)),
            gradient_steps=1,
            policy_kwargs=network,
            **common,
        )
    common["n_steps"] = settings["rollout"]
    if job.algorithm == "trpo":
        return TRPO(
            policy,
            cg_max_steps=settings["cg_steps"],
            n_critic_updates=settings["epochs"],
            policy_kwargs=network,
            **common,
        )
    common["n_epochs"] = settings["epochs"]
    if settings.get("memory") == "lstm":
        network["lstm_hidden_size"] = settings["memory_size"]
        return RecurrentPPO("MlpLstmPolicy", policy_kwargs=network, **common)
    return PPO(policy, policy_kwargs=network, **common)


def main() -> None:
    """Run the job on the command line."""
    job = read_job()
    stopwatch = job.stopwatch()
    with closing(make_vec_env(job)) as env:
        make_model(job, env).learn(STEP_LIMIT, TimeCycles(stopwatch), log_interval=None)
    print_result(stopwatch, ["stable-baselines3", "sb3-contrib", "torch"])


if __name__ == "__main__":
    main()
