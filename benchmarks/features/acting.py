"""One greedy action for one observation: `policy.act` against Stable-Baselines3's `predict`."""

import json
import sys
import timeit
from collections.abc import Callable, Iterator
from statistics import median
from typing import Any

import gymnasium as gym

from ..speed.peers import ensure_installed
from ..speed.processes import run_command

FLOOR = 5
_ENVS, _ROUNDS = ("CartPole-v1", "Pendulum-v1"), 3


def time_acting() -> Iterator[tuple[str, ...]]:
    pythons = {"paceline": sys.executable, "sb3": ensure_installed("sb3")}
    rounds = [
        [
            json.loads(run_command([python, "-m", __name__, side]))
            for side, python in pythons.items()
        ]
        for _ in range(_ROUNDS)
    ]
    for env in _ENVS:
        ours, theirs = (median(pair[side][env] for pair in rounds) for side in (0, 1))
        ratios = [pair[1][env] / pair[0][env] for pair in rounds]
        ratio = f"{median(ratios):.1f}x ({min(ratios):.1f}-{max(ratios):.1f}), floor {FLOOR}x"
        yield env, f"{ours:.1f} µs", f"SB3 {theirs:.1f} µs: {ratio}"


def _paceline(env: str) -> Callable[[Any], Any]:
    import paceline as pl

    policy = pl.train(env, preset="none", steps=1, save=False, quiet=True).policy
    _, memory = policy.act(policy.observation_space.sample())
    return lambda observation: policy.act(observation, memory)


def _sb3(env: str) -> Callable[[Any], Any]:
    from stable_baselines3 import PPO

    model = PPO("MlpPolicy", env, device="cpu")
    return lambda observation: model.predict(observation, deterministic=True)


def _microseconds(side: str, env: str) -> float:
    act, (observation, _) = {"paceline": _paceline, "sb3": _sb3}[side](env), gym.make(env).reset()
    return median(timeit.repeat(lambda: act(observation), number=1000, repeat=5)) * 1000


if __name__ == "__main__":
    print(json.dumps({env: _microseconds(sys.argv[1], env) for env in _ENVS}))
