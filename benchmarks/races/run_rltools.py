"""Trains with RLtools until the mark."""

import time
from typing import Any

import gymnasium as gym

from ..speed.runners.protocol import Job
from ..speed.runners.run_rltools import build, make_env
from .race import FinishLine, print_result, read_entry


class Watch(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gym.Env[Any, Any], line: FinishLine) -> None:
        super().__init__(env)
        self._line, self._return = line, 0.0

    def step(self, action: Any) -> Any:
        outcome = self.env.step(action)
        self._return += float(outcome[1])
        if outcome[2] or outcome[3]:
            self._line.add(self._return)
            self._return = 0.0
        return outcome


def main() -> None:
    race, rival, seed = read_entry()
    line = FinishLine(race)
    job = Job(race.env, rival.algorithm, rival.envs, rival.settings, 0, 0, False)
    state = build(job, lambda: Watch(make_env(race.env), line)).State(seed)
    started = time.perf_counter()
    for _ in range(rival.steps):
        state.step()
        if line.crossed:
            break
    print_result(line, time.perf_counter() - started)


if __name__ == "__main__":
    main()
